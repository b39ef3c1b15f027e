"""Two threads of the local cluster against one, in a process that is warm."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

import texpipe
from benchmarks.inputs import write_set
from benchmarks.measure import compare


def measure(title, job, folder, repeats):
    def seconds(workers):
        with tempfile.TemporaryDirectory(dir=folder) as store:
            began = time.perf_counter()
            job(workers=workers, store=store)
            return time.perf_counter() - began

    times = [[seconds(2), seconds(1)] for _ in range(repeats)]
    compare(f"{title} (one thread)", *np.min(times, axis=0), "s", 1.8)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        images = partial(write_set, folder=folder)
        few = images("30 images", 1)
        model, textons = (
            texpipe.train(few, m, store=folder / "warm") for m in ("jet-covariance", "jet-texton")
        )
        huge = np.tile(Image.open(few.parent / "0-0.png"), (80, 80))
        tifffile.imwrite(scan := folder / "huge.tif", huge, tile=(512, 512))

        def evaluate(shape, times, method, **options):
            return partial(texpipe.evaluate, images(shape, times), method, **options)

        short = {
            "map, 10,240 pixels square": partial(texpipe.map, model, scan),
            "label that one image": partial(texpipe.predict, model, scan),
            "  with jet-texton": partial(texpipe.predict, textons, scan),
            "one split of lstm2d": evaluate("30 images", 1, "lstm2d", splits=1),
            "evaluate 200 classes": evaluate("20 classes", 10, "jet-covariance"),
            "evaluate 5,000 of 32x32": evaluate("32x32", 1, "jet-covariance"),
        }
        for title, job in short.items():
            measure(title, job, folder, repeats=3)

        photos = images("4000x3000 colour", 10)
        heavy = {
            "evaluate 50,000 of 32x32": evaluate("32x32", 10, "jet-covariance"),
            "jet-texton, two classes of 10,000": evaluate("two classes", 10, "jet-texton"),
            "lstm2d, two splits of 300": evaluate("30 images", 10, "lstm2d", splits=2),
            "dinov2, 300": evaluate("30 images", 10, "dinov2"),
            "train on 20 of 4000x3000": partial(texpipe.train, photos),
            "  with jet-texton": partial(texpipe.train, photos, "jet-texton"),
        }
        texpipe.evaluate(few, "dinov2", splits=1, store=folder / "warm")
        for title, job in heavy.items():
            measure(title, job, folder, repeats=1)
