"""Training, prediction and maps as flows. As in `evaluate`, the annotations make the form."""

from typing import Any

import xarray as xr
from prefect import flow

from texpipe import api
from texpipe.flows.tasks import attach, call
from texpipe.pipeline.model import Model
from texpipe.reporting.models import map_summary, model_summary, prediction_summary


@flow(name="train", persist_result=False, validate_parameters=False)
def train(
    source: str,
    method: str | None = None,
    model: str | None = None,
    seed: int | None = None,
    settings: dict[str, Any] | None = None,
    config: str | None = None,
    store: str | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
) -> Model:
    """Fit a method on all the images, and save the model.

    Args:
        source: A folder of class folders, a manifest CSV or an archive, as a path or URL.
        method: By default jet-covariance.
        model: Where to save the model. An earlier one there is replaced.
    """
    trained = call(api.train, ["model"], **locals())
    attach("summary", model_summary(trained))
    return trained


@flow(name="predict", persist_result=False, validate_parameters=False)
def predict(
    model: str,
    source: str,
    out: str | None = None,
    only_new: bool = False,
    settings: dict[str, Any] | None = None,
    config: str | None = None,
    store: str | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
) -> xr.Dataset:
    """Label images with a model.

    Args:
        model: A saved model.
        source: An image, a folder, a manifest CSV or an archive, as a path or URL.
        out: The CSV to write.
        only_new: Leave out the files that `out` lists, and add the others to it.
    """
    predictions = call(api.predict, ["out"], **locals())
    attach("summary", prediction_summary(predictions))
    return predictions


@flow(name="map", persist_result=False, validate_parameters=False)
def map(
    model: str,
    image: str,
    out: str | None = None,
    overlay: str | None = None,
    window: int | None = None,
    step: int | None = None,
    block: int | None = None,
    settings: dict[str, Any] | None = None,
    config: str | None = None,
    store: str | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
) -> xr.Dataset:
    """Label every part of one large image.

    Args:
        model: A saved model.
        image: An image file or a zarr dataset, as a path or URL.
        out: The zarr dataset to write.
        overlay: The PNG to write. By default beside `out`.
        window: In pixels. By default the size of the training images.
        step: From one window to the next, in pixels. By default half a window.
        block: The side of one task's work, in pixels. It changes no answer.
    """
    found = call(api.map, ["out", "overlay"], **locals())
    attach("summary", map_summary(found))
    return found
