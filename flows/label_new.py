"""Labelling the images that arrive in a folder. Copy it and make it yours."""

from texpipe import flows  # isort: skip  (it switches Prefect's telemetry off)

from prefect import flow
from prefect.states import Completed, State


@flow(name="label-new")
def label_new(
    model: str, folder: str, out: str, store: str | None = None, scheduler: str | None = None
) -> State:
    """Add a row to a CSV for each image of a folder that it does not list yet.

    The CSV is its own record, and is replaced whole or not at all, so a crash neither loses nor
    repeats a row.

    Args:
        model: A saved model.
        folder: Where images arrive, as a path or URL.
        out: The CSV.
        store: Where temporary work goes. By default TEXPIPE_STORE, or ~/.texpipe.
        scheduler: A dask scheduler's address. By default TEXPIPE_SCHEDULER, or a local cluster.
    """
    # A file that is still being copied must not hold up the others. The next run tries it again.
    settings = {"images.skip_unreadable": True}
    new = flows.predict(
        model, folder, out, only_new=True, settings=settings, store=store, scheduler=scheduler
    )
    novel, skipped = int(new["is_novel"].sum()), len(new.attrs["skipped"])
    message = f"Labelled {new.sizes['image']}, of which {novel} novel; could not label {skipped}."
    name = "FilesSkipped" if skipped else "NovelImages" if novel else "Completed"
    return Completed(name=name, message=message)
