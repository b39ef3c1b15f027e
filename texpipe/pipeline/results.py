"""The results dataset: each variable is declared once, with its dimensions and meaning."""

from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from texpipe.pipeline.protocols import TEST, TRAIN
from texpipe.store.imageset import ImageSet
from texpipe.store.records import Record

PACKAGES = ("texpipe", "numpy", "numba", "dask", "dask-ml", "scikit-learn", "xarray", "zarr")

_EACH = ("method", "split")
VARIABLES = {
    "accuracy": (_EACH, "fraction of test images classified correctly"),
    "balanced_accuracy": (_EACH, "mean recall of the tested classes"),
    "confusion": ((*_EACH, "true_label", "predicted_label"), "number of test images"),
    "predicted": ((*_EACH, "image"), "index into predicted_label; -1 where not tested"),
    "is_test": (("split", "image"), "whether the image was tested"),
    "is_train": (("split", "image"), "whether the image was trained on"),
    "seconds": ((*_EACH, "stage"), "compute time; work that splits share is divided among them"),
    "textons": ((*_EACH, "texton", "filter"), "learned textons, class by class"),
    "patch_accuracy": (_EACH, "fraction of test patches classified correctly"),
    "training_loss": ((*_EACH, "progress"), "mean cross-entropy of the training patches"),
}
COORDINATES = {
    "method": (("method",), "method"),
    "split": (("split",), "number of the split"),
    "stage": (("stage",), "stage of the method"),
    "true_label": (("true_label",), "true class"),
    "predicted_label": (("predicted_label",), "predicted class"),
    "path": (("image",), "the image's path in its source"),
    "label": (("image",), "the image's class"),
    "group": (("image",), "the image's group; empty if it has none"),
    "digest": (("image",), "hash of the image's pixels"),
    "progress": (("progress",), "fraction of the training done"),
}


def package_versions() -> dict[str, str]:
    return {name: version(name) for name in PACKAGES}


def build_results(
    images: ImageSet, roles: np.ndarray, outcomes: dict[str, list[Record]], **attributes: Any
) -> xr.Dataset:
    """`outcomes` holds, for each method, a record for each split."""
    records = list(outcomes.values())
    classes, is_test = len(images.classes), roles == TEST
    shape = len(records), len(roles)
    stages = list(dict.fromkeys(name for splits in records for name in splits[0].facts))

    predicted = np.full((*shape, len(images)), -1, np.int16)
    confusion = np.zeros((*shape, classes, classes), np.int32)
    for method, split in np.ndindex(shape):
        guesses = records[method][split].arrays["predicted"]
        predicted[method, split, is_test[split]] = guesses
        np.add.at(confusion[method, split], (images.labels[is_test[split]], guesses), 1)
    right, tested = confusion.diagonal(axis1=2, axis2=3), confusion.sum(axis=3)

    variables = {
        "accuracy": right.sum(axis=2) / tested.sum(axis=2),
        "balanced_accuracy": (right / np.maximum(tested, 1)).sum(axis=2) / (tested > 0).sum(axis=2),
        "confusion": confusion,
        "predicted": predicted,
        "is_test": is_test,
        "is_train": roles == TRAIN,
        "seconds": np.array(
            [[[r.facts.get(name, 0.0) for name in stages] for r in splits] for splits in records]
        ),
    }
    for name in {name for splits in records for name in splits[0].arrays} - {"predicted"}:
        variables[name] = _padded(records, name)
    coordinates = {
        "method": text(list(outcomes)),
        "split": np.arange(len(roles)),
        "stage": text(stages),
        "true_label": text(images.classes),
        "predicted_label": text(images.classes),
        **{name: images.column(name) for name in ("path", "label", "group")},
        "digest": text(images.table["digest"].astype(str).tolist()),
    }
    if "training_loss" in variables:
        points = variables["training_loss"].shape[2]
        coordinates["progress"] = np.arange(1, points + 1) / points
    return xr.Dataset(
        declared(variables, VARIABLES), declared(coordinates, COORDINATES), attributes
    )


def text(values: list[str]) -> np.ndarray:
    """zarr has no stable type for fixed-width strings."""
    return np.array(values, dtype=object)


def declared(values: dict[str, Any], table: dict[str, Any]) -> dict[str, Any]:
    return {
        name: (dimensions, values[name], {"long_name": meaning})
        for name, (dimensions, meaning) in table.items()
        if name in values
    }


def _padded(records: list[list[Record]], name: str) -> np.ndarray:
    """A variable that only some methods have, or in different sizes, with NaN elsewhere."""
    present = {
        (method, split): record.arrays[name]
        for method, splits in enumerate(records)
        for split, record in enumerate(splits)
        if name in record.arrays
    }
    sizes = [max(sizes) for sizes in zip(*(array.shape for array in present.values()), strict=True)]
    dtype = np.result_type(*present.values())
    padded = np.full((len(records), len(records[0]), *sizes), np.nan, dtype)
    for (method, split), array in present.items():
        padded[method, split, ...][tuple(map(slice, array.shape))] = array
    return padded
