"""A data set's runs over time."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from texpipe.errors import TexpipeError
from texpipe.locations import absolute
from texpipe.store.datasets import open_dataset
from texpipe.store.records import Store
from texpipe.store.runs import finished_runs, run_location


def run_ids(store: Store, name: str) -> list[str]:
    """The runs of a data set, by its name or else its source, oldest first."""
    runs, source = finished_runs(store), absolute(name)
    named = [run["run"] for run in runs if run["name"] == name]
    return named or [run["run"] for run in runs if run["source"] == source]


def open_run(store: Store, run: str) -> xr.Dataset:
    return open_dataset(run_location(store, run), "result")


def open_history(store: Store, source: str) -> xr.Dataset:
    runs = [open_run(store, run) for run in run_ids(store, source)]
    if not runs:
        raise TexpipeError(f"The store {store.url} has no runs of {source}.")
    history = xr.concat(
        [run[["accuracy", "balanced_accuracy", "seconds"]].drop_encoding() for run in runs],
        dim="run",
        join="outer",
        combine_attrs="override",
    )
    history.attrs = {"name": source}
    started = [run.attrs["started"].removesuffix("+00:00") for run in runs]
    about = {name: [run.attrs[name] for run in runs] for name in ("run", "images", "fingerprint")}
    about["started"] = list(np.array(started, "datetime64[s]"))
    return history.assign_coords({name: ("run", values) for name, values in about.items()})


@dataclass(frozen=True)
class Comparison:
    """How a run differs from an earlier one. Changes in accuracy are fractions, by method."""

    previous_run: str
    added: list[str]
    changed: list[str]
    removed: list[str]
    accuracy_change: dict[str, float]
    # Only on the images that both runs tested, which sets new images' own difficulty aside.
    shared_change: dict[str, float]


def compare_with_previous(store: Store, results: xr.Dataset) -> Comparison | None:
    """With the last earlier run under the same name, if there is one."""
    earlier = [run for run in run_ids(store, results.attrs["name"]) if run < results.attrs["run"]]
    return compare(open_run(store, earlier[-1]), results) if earlier else None


def compare(previous: xr.Dataset, current: xr.Dataset) -> Comparison:
    before, after = (
        {
            path: (digest, label)
            for path, digest, label in zip(
                *(run[name].values.tolist() for name in ("path", "digest", "label")), strict=True
            )
        }
        for run in (previous, current)
    )
    overall, shared = {}, {}
    for method in current["method"].values.tolist():
        if method in previous["method"].values:
            then, now = previous.sel({"method": method}), current.sel({"method": method})
            overall[method] = float(now["accuracy"].mean() - then["accuracy"].mean())
            old, new = _success_rates(then), _success_rates(now)
            if both := sorted(old.keys() & new.keys()):
                shared[method] = float(np.mean([new[image] - old[image] for image in both]))
    return Comparison(
        previous_run=previous.attrs["run"],
        added=sorted(after.keys() - before.keys()),
        changed=sorted(
            path for path in after.keys() & before.keys() if after[path] != before[path]
        ),
        removed=sorted(before.keys() - after.keys()),
        accuracy_change=overall,
        shared_change=shared,
    )


def _success_rates(run: xr.Dataset) -> dict[tuple[str, str], float]:
    """For each tested picture and label, the share of its tests that it passed."""
    labels, predicted = run["label"].values.tolist(), run["predicted"].values
    index = {name: i for i, name in enumerate(run["predicted_label"].values.tolist())}
    right = (predicted == [index[label] for label in labels]).sum(axis=0)
    tests = (predicted >= 0).sum(axis=0)
    images = zip(run["digest"].values.tolist(), labels, strict=True)
    return {image: right[i] / tests[i] for i, image in enumerate(images) if tests[i]}
