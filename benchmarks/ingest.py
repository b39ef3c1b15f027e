"""Ingest beside bare threaded decoding of the same files. Ours includes starting the cluster."""

import itertools
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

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


def measure(name, files):
    with tempfile.TemporaryDirectory() as folder:
        manifest = Path(folder, "set.csv")
        manifest.write_text("path,label\n" + "".join(f"{f},{f.parent.name}\n" for f in files))
        ours = partial(ingest, manifest, folder, itertools.count())
        times = best_times(ours, partial(decode, files))
    compare(f"ingest {name}, {len(files):,} files (Pillow)", *times, "s", 0.8)


def main():
    names = "kth-tips-grey", "kth-tips-colour9", "outex13", "vistex54"
    sets = {name: sorted(data_folder(name).rglob("*.png")) for name in names}
    for name, files in sets.items():
        measure(name, files)
    measure("all four", list(itertools.chain(*sets.values())))
