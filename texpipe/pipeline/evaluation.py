"""The order of the stages. The command line, Python and the flows all run this."""

from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

import xarray as xr

from texpipe.images.listing import Listing
from texpipe.images.sources import Source, list_source, source_name
from texpipe.methods.base import Learner
from texpipe.methods.recipes import Recipe
from texpipe.pipeline.cells import Cell, plan_cells
from texpipe.pipeline.classify import evaluate_recipes
from texpipe.pipeline.ingest import ingest
from texpipe.pipeline.job import Job
from texpipe.pipeline.learning import evaluate_learners
from texpipe.pipeline.outcomes import outcome_key
from texpipe.pipeline.protocols import check_class_sizes
from texpipe.pipeline.results import build_results, package_versions
from texpipe.pipeline.settings import Settings
from texpipe.pipeline.splits import Split
from texpipe.pipeline.stages import Report, stage
from texpipe.store.datasets import format_attributes, publish, serialise
from texpipe.store.imageset import ImageSet
from texpipe.store.records import make_key
from texpipe.store.runs import new_run_id, run_location


def run_ingest(
    source: Source, settings: Settings, job: Job, check: Callable[[Listing], None] | None = None
) -> ImageSet:
    def work(report: Report) -> ImageSet:
        listing = list_source(source, settings.images, job.scratch)
        if check:
            check(listing)
        return ingest(job, source_name(source), listing, settings.images, report)

    return stage("ingest", work)


def run_evaluation(source: Source, settings: Settings, out: str | None, job: Job) -> xr.Dataset:
    started = datetime.now(UTC)
    images = run_ingest(source, settings, job, partial(_check_before_decoding, settings))
    cells = stage("splits", lambda _: plan_cells(images, settings))
    computed = {name: _evaluate_method(job, name, cells) for name in settings.method}
    return stage("results", lambda _: _keep_results(settings, cells, computed, started, out))


def _check_before_decoding(settings: Settings, listing: Listing) -> None:
    """Where one file is one image, a listing already shows whether it can be split."""
    if settings.images.tile is None and settings.images.pages != "images":
        fixed = settings.protocol == "holdout" and any(entry.split for entry in listing.entries)
        sizes: Counter[str] = Counter()
        for entry in listing.entries:
            sizes[entry.label] += not fixed or entry.split == "train"
        for cell in settings.cells():
            check_class_sizes(sizes, cell.train_per_class, fixed)


def _evaluate_method(job: Job, name: str, cells: list[Cell]) -> int:
    """Compute what the store lacks, once however many cells ask for it; returns how much."""
    known = job.store.keys("outcomes")
    learners: list[tuple[Learner, Split]] = []
    by_features: dict[str, list[tuple[Recipe, Split]]] = {}
    for cell in cells:
        method = cell.settings.build(name)
        for split in cell.all_splits:
            if (key := outcome_key(method, split)) not in known:
                known.add(key)
                if isinstance(method, Learner):
                    learners.append((method, split))
                else:
                    features = make_key([m.features.early_identity() for m in method.members])
                    by_features.setdefault(features, []).append((method, split))
    if learners:
        evaluate_learners(job, learners, name)
    for number, work in enumerate(by_features.values(), 1):
        evaluate_recipes(
            job, work, name + f" ({number} of {len(by_features)})" * (len(by_features) > 1)
        )
    return len(learners) + sum(map(len, by_features.values()))


def _keep_results(
    settings: Settings,
    cells: list[Cell],
    computed: dict[str, int],
    started: datetime,
    out: str | None,
) -> xr.Dataset:
    images, run = cells[0].splits[0].images, new_run_id(started)
    location = run_location(images.store, run)
    results = build_results(settings, cells)
    results.attrs |= {
        **format_attributes("result"),
        **{
            name: images.about[name] for name in ("source", "fingerprint", "passed_over", "skipped")
        },
        "name": settings.name or images.about["source"],
        "run": run,
        "started": started.isoformat(timespec="seconds"),
        "store": images.store.url,
        "location": out or location,
        "settings": settings.provenance(),
        "versions": package_versions(),
        "protocol": cells[0].plan.protocol,
        "within_picture": cells[0].plan.within_picture,
        "notes": list(
            dict.fromkeys(images.about["notes"] + [n for c in cells for n in c.plan.notes])
        ),
        "splits_computed": computed,
        "images": len(images),
    }
    contents = serialise(results)
    images.store.check_present()
    for destination in (location, out) if out else (location,):
        publish(contents, destination, "result")
    return results
