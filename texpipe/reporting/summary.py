"""Summaries as plain lines and tables, for the terminal and for Prefect's artifacts."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from texpipe.errors import some
from texpipe.pipeline.history import Comparison

CONFUSIONS_SHOWN = 5
CLASSES_SHOWN = 20


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]


Section = str | Table


def percent(fraction: float) -> str:
    return "-" if np.isnan(fraction) else f"{100 * fraction:.2f}%"


def evaluation_summary(results: xr.Dataset) -> list[Section]:
    sizes = Counter(results["label"].values.tolist())
    unequal = len(set(sizes.values())) > 1
    splits, attributes = results.sizes["split"], results.attrs
    sections: list[Section] = [
        f"{attributes['source']}: {results.sizes['image']:,} images in {len(sizes)} classes, "
        f"{splits} split{'s' * (splits > 1)} ({attributes['protocol']})",
        _accuracy_table(results, unequal),
    ]
    for method in results["method"].values:
        confusion = results["confusion"].sel({"method": method}).sum("split")
        if (table := _confusions_table(confusion, method)).rows:
            sections.append(table)
        if unequal:
            sections.append(_classes_table(confusion, method, sizes))
    return [*sections, *_notes(attributes), f"Results: {attributes['location']}"]


def _accuracy_table(results: xr.Dataset, unequal: bool) -> Table:
    rows = []
    for method in results["method"].values:
        one = results.sel({"method": method})
        accuracy = one["accuracy"].values
        row = {"Method": method, "Accuracy": percent(accuracy.mean())}
        if len(accuracy) > 1:
            row["Std. dev."] = f"{100 * accuracy.std(ddof=1):.2f}"
            row["Range"] = f"{percent(accuracy.min())} to {percent(accuracy.max())}"
        if unequal:
            row["Balanced"] = percent(one["balanced_accuracy"].values.mean())
        if "patch_accuracy" in one:
            row["Per patch"] = percent(one["patch_accuracy"].values.mean())
        rows.append(row)
    return Table("Mean accuracy", list(rows[0]), [list(row.values()) for row in rows])


def _confusions_table(confusion: xr.DataArray, method: str) -> Table:
    classes, counts = confusion["true_label"].values, confusion.values
    rates = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    np.fill_diagonal(rates, 0)
    worst = np.argsort(-rates, axis=None, kind="stable")[:CONFUSIONS_SHOWN]
    rows = [
        [classes[true], classes[taken], percent(rates[true, taken])]
        for true, taken in zip(*np.unravel_index(worst, rates.shape), strict=True)
        if rates[true, taken]
    ]
    return Table(f"Most confused: {method}", ["Class", "Taken for", "Of its tests"], rows)


def _classes_table(confusion: xr.DataArray, method: str, sizes: Counter[str]) -> Table:
    classes, counts = confusion["true_label"].values, confusion.values
    with np.errstate(invalid="ignore"):
        recall, precision = (counts.diagonal() / counts.sum(axis=axis) for axis in (1, 0))
    rows = [
        [classes[i], f"{sizes[classes[i]]:,}", percent(recall[i]), percent(precision[i])]
        for i in np.argsort(recall, kind="stable")[:CLASSES_SHOWN]
    ]
    return Table(
        f"Classes, worst first: {method}", ["Class", "Images", "Recall", "Precision"], rows
    )


def confusion_table(results: xr.Dataset, method: str) -> Table:
    """The matrix over all splits, cut to the classes with most errors where there are many."""
    confusion = results["confusion"].sel({"method": method}).sum("split")
    classes, counts = confusion["true_label"].values, confusion.values
    errors = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-errors, kind="stable")[:CLASSES_SHOWN])
    cut = f", the {len(shown)} classes with most errors" if len(shown) < len(classes) else ""
    # Numbered columns keep the table narrow enough for Prefect's page.
    numbers = [str(number + 1) for number in range(len(shown))]
    rows = [
        [n, classes[i], *map(str, counts[i, shown])] for n, i in zip(numbers, shown, strict=True)
    ]
    return Table(f"Confusion matrix: {method}{cut}", ["", "Class, taken for:", *numbers], rows)


def ingest_summary(images: xr.Dataset) -> list[Section]:
    def values(name: str) -> list[Any]:
        return images[name].values.tolist()

    sizes, groups = Counter(values("label")), Counter[str]()
    groups.update(
        label for label, group in {*zip(values("label"), values("group"), strict=True)} if group
    )
    shapes = (f"{w}x{h}" for w, h in zip(values("width"), values("height"), strict=True))
    depths = (f"{d}, white at {w:g}" for d, w in zip(values("dtype"), values("white"), strict=True))
    kinds = ({1: "grey", 3: "colour"}.get(bands, f"{bands} bands") for bands in values("bands"))
    sections: list[Section] = [
        f"{images.attrs['source']}: {images.sizes['image']:,} images in {len(sizes)} classes",
        Table(
            "Classes",
            ["Class", "Images", "Groups"],
            [[name, f"{sizes[name]:,}", f"{groups[name] or '-'}"] for name in sorted(sizes)],
        ),
        f"Sizes: {_tally(shapes)}",
        f"Depths: {_tally(depths)}",
        f"Bands: {_tally(kinds)}",
    ]
    if any(values("split")):
        sections.append(f"Fixed split: {_tally(values('split'))}")
    if masked := sum(values("masked")):
        sections.append(f"Masked: {masked:,}")
    return [*sections, *_notes(images.attrs), f"Store: {images.attrs['store']}"]


def _tally(values: Iterable[str]) -> str:
    return some(f"{value} ({count:,})" for value, count in Counter(values).most_common())


def skipped_note(skipped: dict[str, str]) -> list[str]:
    reasons = (f"{path} ({reason})" for path, reason in skipped.items())
    return [f"Skipped as unreadable: {some(reasons, 10)}"] if skipped else []


def _notes(attributes: dict[Any, Any]) -> list[str]:
    notes = [*attributes["notes"], *skipped_note(attributes["skipped"])]
    if attributes["passed_over"]:
        notes.append(f"Passed over: {some(attributes['passed_over'], 10)}")
    return notes


def runs_summary(runs: pd.DataFrame) -> list[Section]:
    rows = [
        [run["run"], run["name"], f"{run['images']:,}", run["method"], percent(run["accuracy"])]
        for run in runs.to_dict("records")
    ]
    header = ["Run (UTC)", "Data set", "Images", "Method", "Accuracy"]
    return [Table("Runs", header, rows) if rows else "The store has no runs."]


def comparison_summary(results: xr.Dataset, comparison: Comparison | None) -> list[Section]:
    name = results.attrs["name"]
    if comparison is None:
        return [f"{name}: this is its first run."]

    def points(change: float | None) -> str:
        return "-" if change is None else f"{100 * change:+.2f}"

    changes = comparison.accuracy_change, comparison.shared_change
    rows = [
        [method, percent(accuracy), *(points(change.get(method)) for change in changes)]
        for method, accuracy in results.attrs["mean_accuracy"].items()
    ]
    header = ["Method", "Accuracy", "Change, points", "On images that both runs tested"]
    files = {
        "Added": comparison.added,
        "Changed": comparison.changed,
        "Removed": comparison.removed,
    }
    return [
        Table(f"{name}, against run {comparison.previous_run}", header, rows),
        Table(
            "Images", ["", "Count", "Which"], [[k, str(len(v)), some(v)] for k, v in files.items()]
        ),
    ]
