"""Every verb, method and interface, at one size and at ten times that, each in a new process."""

import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import fsspec
import numpy as np
import tifffile
from PIL import Image

import texpipe
from benchmarks.inputs import write_set
from benchmarks.measure import TEXPIPE, note, run_command
from tests import servers


class Cell(NamedTuple):
    verb: str
    method: str
    interface: str
    shape: str
    quick: bool = False
    on_s3: bool = False
    splits: int | None = None


DEFAULT = "jet-covariance"
CELLS = [
    Cell("ingest", "", "cli", "32x32", quick=True),
    Cell("ingest", "", "flow", "4000x3000 colour"),
    Cell("evaluate", "", "cli", "30 images", quick=True),
    Cell("evaluate", DEFAULT, "python", "32x32"),
    Cell("evaluate", DEFAULT, "cli", "two classes", quick=True),
    Cell("evaluate", DEFAULT, "flow", "20 classes", quick=True),
    Cell("evaluate", DEFAULT, "cli", "masks"),
    Cell("evaluate", DEFAULT, "python", "16 bits", on_s3=True),
    Cell("evaluate", "jet-texton", "cli", "two classes"),
    Cell("evaluate", "jet-texton", "python", "20 classes", splits=1),
    Cell("evaluate", "mr8+nn", "python", "30 images", splits=1),
    Cell("evaluate", "patch+svm", "cli", "30 images", splits=1),
    Cell("evaluate", "lbp+nn", "python", "masks"),
    Cell("evaluate", "lstm2d", "cli", "30 images", splits=1),
    Cell("evaluate", "dinov2", "cli", "30 images"),
    Cell("train", DEFAULT, "cli", "4000x3000 colour", quick=True),
    Cell("train", "jet-texton", "python", "4000x3000 colour"),
    Cell("train", DEFAULT, "flow", "32x32"),
    Cell("predict", DEFAULT, "cli", "32x32", quick=True),
    Cell("predict", DEFAULT, "python", "4000x3000 colour"),
    Cell("predict", "jet-texton", "flow", "16 bits"),
    Cell("map", DEFAULT, "cli", "30 images", quick=True),
    Cell("map", "jet-texton", "flow", "30 images"),
    Cell("report", DEFAULT, "cli", "20 classes", quick=True, splits=2),
    Cell("report", DEFAULT, "python", "32x32", splits=1),
    Cell("runs", DEFAULT, "cli", "30 images", quick=True, splits=1),
]


def prepare(cell, times, folder, store):
    """The call's positional and named arguments, after making what it starts from."""
    source, out = write_set(cell.shape, times, folder), Path(tempfile.mkdtemp(dir=folder))
    job = {"method": cell.method or None, "splits": cell.splits, "store": store}
    if cell.verb in ("ingest", "evaluate"):
        return [source], job
    if cell.verb == "train":
        return [source], job | {"model": out / "m.zarr"}
    if cell.verb == "report":
        texpipe.evaluate(source, **job, out=out / "r.zarr")
        return [out / "r.zarr"], {"out": out / "r.html", "store": store}
    small = write_set(cell.shape, 1, folder)
    if cell.verb == "runs":
        for _ in range(3 * times):
            texpipe.evaluate(small, **job)
        return [], {"store": store}
    texpipe.train(small, cell.method, model=out / "m.zarr", store=store)
    if cell.verb == "predict":
        return [out / "m.zarr", source], {"out": out / "p.csv", "store": store}
    tiles = [np.tile(Image.open(small.parent / f"{label}-0.png"), (8, 8)) for label in range(3)]
    image = np.block([[tiles[(i + j) % 3] for i in range(2 * times)] for j in range(2)])
    tifffile.imwrite(out / "scan.tif", image, tile=(256, 256))
    return [out / "m.zarr", out / "scan.tif"], {"out": out / "map.zarr", "store": store}


def command(cell, positional, named):
    named = {key: v if isinstance(v, int) else str(v) for key, v in named.items() if v is not None}
    if cell.interface == "cli":
        options = [f"--{key}={value}" for key, value in named.items()]
        return ["env", "PREFECT_API_URL=", *TEXPIPE, cell.verb, *positional, *options]
    module = "texpipe.flows" if cell.interface == "flow" else "texpipe"
    return [
        sys.executable,
        "-c",
        f"import texpipe; {module}.{cell.verb}(*{[*map(str, positional)]}, **{named})",
    ]


def main(cells=CELLS):
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        os.environ |= servers.QUIET | {"PREFECT_HOME": str(folder / "prefect")}
        os.environ["PREFECT_API_URL"] = stack.enter_context(servers.prefect_server(folder))
        if any(cell.on_s3 for cell in cells):
            stack.enter_context(servers.moto_server(folder))
            fsspec.filesystem("s3").mkdir("stores")
        for number, cell in enumerate(cells):
            runs = []
            for times in 1, 10:
                store = f"{'s3://stores' if cell.on_s3 else folder}/store-{number}-{times}"
                runs.append(run_command(*command(cell, *prepare(cell, times, folder, store))))
            title = " | ".join(
                [
                    *cell[:3],
                    cell.shape + ", S3" * cell.on_s3 + f", {cell.splits} split" * bool(cell.splits),
                ]
            )
            figures = [f"{run.seconds:.1f} s, {run.peak_bytes / 1e9:.2f} GB" for run in runs]
            note(f"{title} | ", f"{' | '.join(figures)} | {runs[1].seconds / runs[0].seconds:.1f}")
