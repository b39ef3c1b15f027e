"""Arguments in, progress and tables out. Heavy libraries are imported inside the commands."""

import sys

from texpipe.cli.commands import app
from texpipe.cli.terminal import harmless
from texpipe.errors import TexpipeError


def main() -> None:
    try:
        app(prog_name="texpipe")
    except TexpipeError as error:
        sys.exit(f"Error: {harmless(str(error))}")
