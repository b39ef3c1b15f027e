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
from texpipe.methods.textons import Dictionary
from texpipe.pipeline.classify import evaluate_recipe
from texpipe.pipeline.histograms import histograms_key
from texpipe.pipeline.ingest import ingest
from texpipe.pipeline.job import Job
from texpipe.pipeline.learning import evaluate_learner
from texpipe.pipeline.outcomes import outcome_key, read_outcome
from texpipe.pipeline.protocols import Plan, check_class_sizes, plan_splits
from texpipe.pipeline.results import build_results, package_versions
from texpipe.pipeline.settings import Settings
from texpipe.pipeline.splits import Split, commit_splits
from texpipe.pipeline.stages import Report, stage
from texpipe.store.datasets import format_attributes, publish, serialise
from texpipe.store.imageset import ImageSet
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
    plan = stage("splits", lambda _: plan_splits(images, settings))
    splits = commit_splits(images, plan.roles, settings.seed)

    computed = {}
    for name in settings.method:
        method, stored = settings.build(name), job.store.keys("outcomes")
        pending = [split for split in splits if outcome_key(method, split) not in stored]
        computed[name] = len(pending)
        if isinstance(method, Learner):
            evaluate_learner(job, method, pending, name)
        else:
            evaluate_recipe(job, method, pending, name)

    return stage("results", lambda _: _keep_results(settings, plan, splits, computed, started, out))


def _check_before_decoding(settings: Settings, listing: Listing) -> None:
    """Where one file is one image, a listing already shows whether it can be split."""
    if settings.images.tile is None and settings.images.pages != "images":
        fixed = settings.protocol == "holdout" and any(entry.split for entry in listing.entries)
        sizes: Counter[str] = Counter()
        for entry in listing.entries:
            sizes[entry.label] += not fixed or entry.split == "train"
        check_class_sizes(sizes, settings.train_per_class, fixed)


def _keep_results(
    settings: Settings,
    plan: Plan,
    splits: list[Split],
    computed: dict[str, int],
    started: datetime,
    out: str | None,
) -> xr.Dataset:
    images, run = splits[0].images, new_run_id(started)
    methods = {name: settings.build(name) for name in settings.method}
    outcomes = {name: [read_outcome(m, split) for split in splits] for name, m in methods.items()}
    location = run_location(images.store, run)
    results = build_results(
        images,
        plan.roles,
        outcomes,
        **format_attributes("result"),
        **{
            name: images.about[name] for name in ("source", "fingerprint", "passed_over", "skipped")
        },
        name=settings.name or images.about["source"],
        run=run,
        started=started.isoformat(timespec="seconds"),
        store=images.store.url,
        location=out or location,
        settings=settings.provenance(),
        versions=package_versions(),
        protocol=plan.protocol,
        within_picture=plan.within_picture,
        notes=images.about["notes"] + plan.notes,
        splits_computed=computed,
        histogram_keys={
            name: [histograms_key(dictionaries[0], split) for split in splits]
            for name, method in methods.items()
            if (dictionaries := _dictionaries(method))
        },
    )
    # Listing runs then needs only their attributes.
    means = results["accuracy"].values.mean(axis=1).tolist()
    results.attrs |= {
        "images": len(images),
        "mean_accuracy": dict(zip(methods, means, strict=True)),
    }
    contents = serialise(results)
    images.store.check_present()
    for destination in (location, out) if out else (location,):
        publish(contents, destination, "result")
    return results


def _dictionaries(method: Recipe | Learner) -> list[Dictionary]:
    members = method.members if isinstance(method, Recipe) else ()
    return [member.features for member in members if isinstance(member.features, Dictionary)]
