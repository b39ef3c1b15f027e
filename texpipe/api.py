"""The verbs. Each settles its arguments and hands over to the pipeline."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from texpipe.errors import TexpipeError
from texpipe.images.arrays import Images
from texpipe.images.options import ImageOptions
from texpipe.images.sources import as_source
from texpipe.locations import Location, absolute, replace_file
from texpipe.pipeline.evaluation import run_evaluation, run_ingest
from texpipe.pipeline.history import find_results, histories, open_history
from texpipe.pipeline.job import open_store, plain_errors, run_job
from texpipe.pipeline.mapping import run_map
from texpipe.pipeline.model import Model, open_model
from texpipe.pipeline.prediction import run_prediction
from texpipe.pipeline.settings import Settings, load_settings
from texpipe.pipeline.stages import stage
from texpipe.pipeline.training import method_to_train, run_training
from texpipe.pipeline.views import image_table, lazy_responses, split_histograms
from texpipe.store.cleanup import collect_garbage
from texpipe.store.datasets import check_own_file, check_replaceable, check_writable, open_dataset
from texpipe.store.imageset import ImageSet
from texpipe.store.predictions import read_earlier
from texpipe.store.records import Store
from texpipe.store.runs import finished_runs


@plain_errors()
def evaluate(
    source: Any,
    method: str | Sequence[str] | None = None,
    *,
    splits: int | None = None,
    train_per_class: int | Sequence[int] | None = None,
    seed: int | None = None,
    protocol: str | None = None,
    select: bool | None = None,
    out: Location | None = None,
    settings: Mapping[str, Any] | None = None,
    config: Location | None = None,
    store: Location | None = None,
    scheduler: Any = None,
    workers: int | None = None,
) -> xr.Dataset:
    """Measure how accurately methods classify labelled images, over repeated splits.

    `source` is a folder of class folders, a manifest, an archive, `Images` or an xarray object.
    `settings`, such as `{"jet-texton.sigma": 1}`, override those in the `config` file. A list of
    values sweeps a setting, and `select` chooses among them inside each training set.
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
        select=select or None,
    )
    source, opened = as_source(source), open_store(store)
    out = _destination(out, opened, partial(check_replaceable, kind="result"))
    return run_job(partial(run_evaluation, source, chosen, out), source, opened, scheduler, workers)


def _destination(out: Location | None, store: Store, check: Callable[[str], Any]) -> str | None:
    """Find out before the work whether its outcome may be written there."""
    if out is None:
        return None
    out = absolute(out)
    if f"{out}/".startswith(f"{store.url}/"):
        raise TexpipeError(f"{out} is inside the store, which texpipe alone writes to.")
    check(out)
    check_writable(out)
    return out


@plain_errors()
def train(
    source: Any,
    method: str | None = None,
    *,
    model: Location | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    config: Location | None = None,
    store: Location | None = None,
    scheduler: Any = None,
    workers: int | None = None,
) -> Model:
    """Fit a method, by default jet-covariance, on all the images, and save it at `model`."""
    chosen = load_settings(config, settings, method=method, seed=seed)
    method_to_train(chosen)
    source, opened = as_source(source), open_store(store)
    out = _destination(model, opened, partial(check_replaceable, kind="model"))
    return run_job(partial(run_training, source, chosen, out), source, opened, scheduler, workers)


@plain_errors()
def load_model(model: Location | Model) -> Model:
    """Open a saved model. That runs no code of its author's."""
    return model if isinstance(model, Model) else open_model(absolute(model))


@plain_errors()
def predict(
    model: Location | Model,
    source: Any,
    *,
    out: Location | None = None,
    only_new: bool = False,
    settings: Mapping[str, Any] | None = None,
    config: Location | None = None,
    store: Location | None = None,
    scheduler: Any = None,
    workers: int | None = None,
) -> xr.Dataset:
    """Label a file, a folder, an archive, a manifest, `Images`, or one or a list of arrays.

    `out` gets a CSV. With `only_new`, files that it already lists are left out, and the others are
    added to it. Of the settings, only those under `images` apply.
    """
    if only_new and out is None:
        raise TexpipeError("only_new needs `out`, whose rows say what is not new.")
    if isinstance(source, np.ndarray | list | tuple):
        source = Images([source] if isinstance(source, np.ndarray) and source.ndim < 4 else source)
    loaded, source, opened = load_model(model), as_source(source), open_store(store)
    options = _image_options(loaded, config, settings)
    work = partial(
        run_prediction, loaded, source, options, _destination(out, opened, read_earlier), only_new
    )
    return run_job(work, source, opened, scheduler, workers)


@plain_errors()
def map(
    model: Location | Model,
    image: Any,
    *,
    out: Location | None = None,
    overlay: Location | None = None,
    window: int | None = None,
    step: int | None = None,
    block: int | None = None,
    settings: Mapping[str, Any] | None = None,
    config: Location | None = None,
    store: Location | None = None,
    scheduler: Any = None,
    workers: int | None = None,
) -> xr.Dataset:
    """Label every part of one image: a file, a zarr dataset, an array or an xarray object.

    `out` gets the dataset, and `overlay` a PNG; by default that goes beside `out`. In pixels,
    `window` is by default the training images' size and `step` half of it. `block`, the work of one
    task, changes no answer.
    """
    loaded, opened = load_model(model), open_store(store)
    options = _image_options(loaded, config, settings).model_copy(update={"tile": None})
    image = absolute(image) if isinstance(image, str | os.PathLike) else image
    out = _destination(out, opened, partial(check_replaceable, kind="map"))
    overlay = overlay or (out and f"{out.removesuffix('.zarr')}.overlay.png")
    overlay = _destination(overlay, opened, check_own_file)
    work = partial(run_map, loaded, image, options, (window, step, block), out)
    found = run_job(work, image, opened, scheduler, workers)
    if overlay:
        from texpipe.figures.overlay import overlay_png

        stage("overlay", lambda _: replace_file(overlay, overlay_png(found)))
        found.attrs["overlay"] = overlay
    return found


def _image_options(
    model: Model, config: Location | None, settings: Mapping[str, Any] | None
) -> ImageOptions:
    """The model's own, but for those that are given."""
    given = load_settings(config, settings).images
    return model.image_options.model_copy(update=given.model_dump(exclude_unset=True))


@plain_errors()
def report(results: Any, out: Location, *, store: Location | None = None) -> str:
    """Write one HTML file about one or a list of results, and return where.

    Each is a dataset, its location, a run's id, or the name of a data set, for its newest run.
    """
    from texpipe.reporting.report import report_html

    opened = open_store(store)
    page = _destination(out, opened, check_own_file)
    assert page is not None
    given = results if isinstance(results, list | tuple) else [results]
    found = stage("read", lambda _: [find_results(opened, one) for one in given])
    if not found:
        raise TexpipeError("Give some results to report on.")
    stage("report", lambda _: replace_file(page, report_html(found, histories(opened, found))))
    return page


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
