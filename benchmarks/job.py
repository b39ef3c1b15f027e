"""The main command beside the assembled script."""

import sys
import tempfile
from pathlib import Path

import xarray as xr

from benchmarks.measure import TEXPIPE, THREADS, compare, data_folder, note, run_command


def note_stages(store):
    [run] = Path(store).glob("runs/*")
    results = xr.open_zarr(run)
    each = 1e3 * results["seconds"].mean("split").squeeze().to_series() / results.sizes["image"]
    note("  an image, a split", ", ".join(f"{stage} {ms:.2f} ms" for stage, ms in each.items()))


def curet():
    if not (source := data_folder("curet-grey")).exists():
        return note("CUReT-47", f"absent: there is no {source}")
    with tempfile.TemporaryDirectory() as store:
        options = "--method jet-texton --splits 6 --train-per-class 46 --set jet-texton.k=19"
        ours = run_command(*TEXPIPE, "evaluate", source, *options.split(), "--store", store)
        note_stages(store)
    peer = run_command(sys.executable, "-m", "benchmarks.peers", source, 6, 46, THREADS, 19)
    compare(f"CUReT-47, 6 splits, {THREADS} threads", ours.seconds, peer.seconds, "s", 2)
    note("  peak memory", f"{ours.peak_bytes / 1e9:.2f} GB, peer {peer.peak_bytes / 1e9:.2f} GB")


def kth_tips():
    source = data_folder("kth-tips-grey")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def evaluate(store, splits):
            options = f"--method jet-texton --splits {splits} --train-per-class 40".split()
            places = "--store", folder / store, "--out", folder / "out.zarr"
            return run_command(*TEXPIPE, "evaluate", source, *options, *places)

        evaluate("compile", 4)
        ours = evaluate("store", 50)
        note_stages(folder / "store")
        accuracy = float(xr.open_zarr(folder / "out.zarr")["accuracy"].mean())
        size = sum(file.stat().st_size for file in (folder / "store").rglob("*"))
        again = min(evaluate("store", 50).seconds for _ in range(3))
        peer = run_command(sys.executable, "-m", "benchmarks.peers", source, 50, 40, THREADS, 12)

        compare(f"KTH-TIPS, 50 splits, {THREADS} threads", ours.seconds, peer.seconds, "s", 2)
        note("  accuracy", f"{accuracy:.2%}, peer {float(peer.output):.2%}")
        memory = f"{ours.peak_bytes / 1e9:.2f} GB (target 1.5), peer {peer.peak_bytes / 1e9:.2f} GB"
        note("  peak memory", memory)
        note("  store", f"{size / 1e6:.0f} MB")
        note("  unchanged rerun", f"{again:.2f} s, {again / ours.seconds:.1%} (target 15%)")


def main():
    kth_tips()
    curet()
