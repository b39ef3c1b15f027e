"""Summaries of models, and of what they said."""

from collections import Counter

import numpy as np
import xarray as xr

from texpipe.errors import some
from texpipe.pipeline.model import Model
from texpipe.reporting.summary import CLASSES_SHOWN, Section, Table, percent, skipped_note


def model_summary(model: Model) -> list[Section]:
    about = model.about
    sections: list[Section] = [
        f"Trained {about['method']} on {sum(about['training_images']):,} images in "
        f"{len(model.classes)} classes."
    ]
    if about["held_out_accuracy"] is not None:
        sections.append(
            f"It got {percent(about['held_out_accuracy'])} of the images that were held out for "
            "calibration right. For an accuracy to rely on, use `evaluate`."
        )
    return [*sections, *about["notes"], *skipped_note(about["skipped"])]


def prediction_summary(predictions: xr.Dataset) -> list[Section]:
    labels, novel = predictions["label"].values, predictions["is_novel"].values
    rows = [
        [
            label,
            f"{count:,}",
            percent(predictions["confidence"].values[labels == label].mean()),
            f"{novel[labels == label].sum():,}",
        ]
        for label, count in Counter(labels.tolist()).most_common(CLASSES_SHOWN)
    ]
    sections: list[Section] = [f"Labelled {len(labels):,} image{'s' * (len(labels) != 1)}."]
    if rows:
        sections.append(Table("Labels", ["Class", "Images", "Mean confidence", "Novel"], rows))
    if novel.any():
        order = np.argsort(-predictions["novelty"].values)[: novel.sum()]
        sections.append(f"Unlike every class: {some(predictions['path'].values[order], 10)}")
    return [*sections, *skipped_note(predictions.attrs["skipped"])]


def map_summary(found: xr.Dataset) -> list[Section]:
    area, names, about = found["area"].values, found["class_name"].values, found.attrs
    largest = np.argsort(-area, kind="stable")[: min(np.count_nonzero(area), CLASSES_SHOWN)]
    return [
        f"Mapped {about['source']} in cells of {about['cell']} pixels, from windows of "
        f"{about['window']}.",
        Table("Classes", ["Class", "Area"], [[str(names[i]), percent(area[i])] for i in largest]),
    ]
