"""Ingest beside bare threaded decoding of the same files. Ours includes starting the cluster."""

import itertools
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from PIL import Image

import texpipe
from benchmarks.measure import THREADS, best_times, compare, data_folder


def decode(files):
    with ThreadPoolExecutor(THREADS) as pool:
        for _ in pool.map(lambda file: np.asarray(Image.open(file)).shape, files):
            pass


def ingest(source, folder, count):
    texpipe.ingest(source, store=f"{folder}/{next(count)}")


def main():
    sources = {
        "kth-tips-grey": "kth-tips-grey/*/*.png",
        "kth-tips-colour9": "kth-tips-colour9/*/*.png",
        "outex13.csv": "outex13/*.png",
    }
    for name, pattern in sources.items():
        files = sorted(data_folder("").glob(pattern))
        with tempfile.TemporaryDirectory() as folder:
            ours = partial(ingest, data_folder(name), folder, itertools.count())
            times = best_times(ours, partial(decode, files))
        compare(f"ingest {name} (bare decoding)", *times, "s", 0.8)
