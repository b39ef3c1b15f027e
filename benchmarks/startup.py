"""Small jobs beside importing the libraries that they load, and what a first run compiles."""

import itertools
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.inputs import write_set
from benchmarks.measure import TEXPIPE, best_times, note


def run(*command):
    return subprocess.run([*map(str, command)], check=True, capture_output=True, text=True)


def libraries(arguments):
    """Every other module than texpipe's own that a job loads."""
    log = run(sys.executable, "-X", "importtime", "-m", "texpipe", *arguments).stderr
    names = re.findall(r"^import time: .*\| +([\w.]+)$", log, re.M)
    return [name for name in dict.fromkeys(names) if not name.startswith("texpipe")]


def measure(name, arguments, folder):
    # A module that was only tried is in the log too.
    code = (
        f"for name in {libraries(arguments())}:\n try: __import__(name)\n except ImportError: pass"
    )
    ours, imports = best_times(
        lambda: run(*TEXPIPE, *arguments()), partial(run, sys.executable, "-c", code), repeats=4
    )
    verdict = "" if ours <= 1.5 * imports else "  MISSED"
    note(
        name,
        f"{ours:.2f} s, {ours / imports:.2f}x the imports' {imports:.2f} s (target 1.5x){verdict}",
    )
    caches = (tempfile.mkdtemp(dir=folder) for _ in itertools.count())
    [cold] = best_times(
        lambda: run("env", f"NUMBA_CACHE_DIR={next(caches)}", *TEXPIPE, *arguments()), repeats=1
    )
    note("  compiling, in a first run", f"{cold - ours:.1f} s more")


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        source, model = write_set("30 images", 1, folder), folder / "m.zarr"

        def fresh(*arguments):
            return lambda: [*arguments, "--store", tempfile.mkdtemp(dir=folder)]

        run(*TEXPIPE, *fresh("train", source, "--model", model)())
        measure("evaluate 30 images", fresh("evaluate", source), folder)
        measure(
            "  jet-covariance alone",
            fresh("evaluate", source, "--method", "jet-covariance"),
            folder,
        )
        measure("label one image", fresh("predict", model, source.parent / "0-0.png"), folder)
