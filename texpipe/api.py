"""The verbs. Each settles its arguments and hands over to the pipeline."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd
import xarray as xr

from texpipe.errors import TexpipeError
from texpipe.images.sources import as_source
from texpipe.locations import Location, absolute
from texpipe.pipeline.evaluation import run_evaluation, run_ingest
from texpipe.pipeline.history import open_history
from texpipe.pipeline.job import open_store, plain_errors, run_job
from texpipe.pipeline.settings import Settings, load_settings
from texpipe.pipeline.views import image_table, lazy_responses, split_histograms
from texpipe.store.cleanup import collect_garbage
from texpipe.store.datasets import check_replaceable, check_writable, open_dataset
from texpipe.store.imageset import ImageSet
from texpipe.store.runs import finished_runs


@plain_errors()
def evaluate(
    source: Any,
    method: str | Sequence[str] | None = None,
    *,
    splits: int | None = None,
    train_per_class: int | None = None,
    seed: int | None = None,
    protocol: str | None = None,
    out: Location | None = None,
    settings: Mapping[str, Any] | None = None,
    config: Location | None = None,
    store: Location | None = None,
    scheduler: Any = None,
    workers: int | None = None,
) -> xr.Dataset:
    """Measure how accurately methods classify labelled images, over repeated splits.

    `source` is a folder of class folders, a manifest, an archive, `Images` or an xarray object.
    `settings`, such as `{"jet-texton.sigma": 1}`, override those in the `config` file.
    `scheduler` is a dask scheduler's address or a `Client`; by default `workers` threads run.
    The results are returned, kept in the store, and written to `out` if that is given.
    Bad input raises `TexpipeError`.
    """
    chosen = load_settings(
        config,
        settings,
        method=method,
        splits=splits,
        train_per_class=train_per_class,
        seed=seed,
        protocol=protocol,
    )
    source, opened = as_source(source), open_store(store)
    if out is not None:
        out = absolute(out)
        if f"{out}/".startswith(f"{opened.url}/"):
            raise TexpipeError(f"{out} is inside the store, which texpipe alone writes to.")
        check_replaceable(out, "result")
        check_writable(out)
    return run_job(partial(run_evaluation, source, chosen, out), source, opened, scheduler, workers)


@plain_errors()
def ingest(
    source: Any,
    *,
    settings: Mapping[str, Any] | None = None,
    config: Location | None = None,
    store: Location | None = None,
    scheduler: Any = None,
    workers: int | None = None,
) -> xr.Dataset:
    """Decode a source into the store, and return what was understood of each image."""
    return image_table(_ingest(source, load_settings(config, settings), store, scheduler, workers))


@plain_errors()
def jets(
    source: Any,
    *,
    sigma: float | None = None,
    settings: Mapping[str, Any] | None = None,
    config: Location | None = None,
    store: Location | None = None,
    scheduler: Any = None,
    workers: int | None = None,
) -> xr.DataArray:
    """The Weber-normalised jets as a lazy array over (image, filter, y, x).

    Smaller images and masked pixels are padded with NaN.
    """
    chosen = load_settings(config, settings, **{"jet_texton.sigma": sigma})
    images = _ingest(source, chosen, store, scheduler, workers)
    return lazy_responses(images, chosen.section("jet-texton")).rename("jets")


def _ingest(
    source: Any, settings: Settings, store: Location | None, scheduler: Any, workers: int | None
) -> ImageSet:
    source = as_source(source)
    work = partial(run_ingest, source, settings)
    return run_job(work, source, open_store(store), scheduler, workers)


@plain_errors()
def histograms(
    results: xr.Dataset | Location,
    split: int = 0,
    method: str | None = None,
    *,
    store: Location | None = None,
) -> xr.DataArray:
    """One split's texton frequencies over (image, texton), from the store that made the results."""
    if not isinstance(results, xr.Dataset):
        results = open_dataset(absolute(results), "result")
    return split_histograms(open_store(store or results.attrs["store"]), results, method, split)


@plain_errors()
def runs(*, store: Location | None = None) -> pd.DataFrame:
    """A row for each method of each finished run, oldest first."""
    about = ["run", "started", "name", "source", "images"]
    rows = [
        [*(run[name] for name in about), method, accuracy]
        for run in finished_runs(open_store(store))
        for method, accuracy in run["mean_accuracy"].items()
    ]
    return pd.DataFrame(rows, columns=[*about, "method", "accuracy"])


@plain_errors()
def history(name: Location, *, store: Location | None = None) -> xr.Dataset:
    """The accuracies and timings of a data set, by name or source, along a `run` dimension."""
    return open_history(open_store(store), os.fspath(name))


@plain_errors()
def gc(*, store: Location | None = None) -> int:
    """Free cached work, and return how many bytes that was."""
    return collect_garbage(open_store(store))
