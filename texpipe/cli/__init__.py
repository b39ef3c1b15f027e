"""Arguments in, progress and tables out. Heavy libraries are imported inside the commands."""

import atexit
import gc
import sys

from texpipe.cli.commands import app
from texpipe.cli.terminal import harmless
from texpipe.errors import TexpipeError


def main() -> None:
    # The libraries make a million objects that live to the end. Searching those for cycles, again
    # and again and once more at exit, would be a fifth of a small job.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="texpipe")
    except TexpipeError as error:
        sys.exit(f"Error: {harmless(str(error))}")
