"""Small jobs beside importing the libraries that they need, and what a first run compiles."""

import itertools
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.inputs import write_set
from benchmarks.measure import TEXPIPE, best_times, note

# xarray loads dask.array, and numba loads scipy.linalg, on first use.
TO_LABEL = (
    "dask.array, fsspec, imagecodecs, numba, PIL.Image, pydantic, rich.progress, scipy.linalg, "
    "typer, xarray, zarr"
)
TO_EVALUATE = f"{TO_LABEL}, distributed, scipy.optimize"


def run(*command):
    return subprocess.run([*map(str, command)], check=True, capture_output=True, text=True)


def measure(name, arguments, libraries, folder):
    code = f"import {libraries}"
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
        measure(
            "evaluate 30 images",
            fresh("evaluate", source),
            f"{TO_EVALUATE}, dask_ml.cluster",
            folder,
        )
        measure(
            "  jet-covariance alone",
            fresh("evaluate", source, "--method", "jet-covariance"),
            TO_EVALUATE,
            folder,
        )
        measure(
            "label one image", fresh("predict", model, source.parent / "0-0.png"), TO_LABEL, folder
        )
