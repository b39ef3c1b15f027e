"""Two threads of the local cluster against one, on heavy jobs, in a process that is warm."""

import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

import texpipe
from benchmarks.inputs import write_set
from benchmarks.measure import compare


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        few, tiny = (write_set(shape, 1, folder) for shape in ("30 images", "32x32"))
        many = write_set("20 classes", 10, folder)
        model, textons = (
            texpipe.train(few, m, store=folder / "warm") for m in ("jet-covariance", "jet-texton")
        )
        huge = np.tile(Image.open(few.parent / "0-0.png"), (80, 80))
        tifffile.imwrite(scan := folder / "huge.tif", huge, tile=(512, 512))
        texpipe.map(model, huge[:200, :200], store=folder / "warm")
        texpipe.evaluate(
            few, "lstm2d", splits=1, settings={"lstm2d.budget": 64}, store=folder / "warm"
        )
        jobs = {
            "map, 10,240 pixels square": lambda **at: texpipe.map(model, scan, **at),
            "label that one image": lambda **at: texpipe.predict(model, scan, **at),
            "  with jet-texton": lambda **at: texpipe.predict(textons, scan, **at),
            "one split of lstm2d": lambda **at: texpipe.evaluate(few, "lstm2d", splits=1, **at),
            "evaluate 200 classes": lambda **at: texpipe.evaluate(many, "jet-covariance", **at),
            "evaluate 5,000 of 32x32": lambda **at: texpipe.evaluate(tiny, "jet-covariance", **at),
        }
        for title, job in jobs.items():
            seconds = []
            for workers in 2, 1:
                began = time.perf_counter()
                job(workers=workers, store=tempfile.mkdtemp(dir=folder))
                seconds.append(time.perf_counter() - began)
            compare(f"{title} (one thread)", *seconds, "s", 1.8)
