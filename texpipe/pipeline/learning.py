"""Evaluating an end-to-end learner: one task a split, which resumes from its checkpoint."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from texpipe.methods.base import Arrays, Learner, Training
from texpipe.pipeline.job import Job
from texpipe.pipeline.outcomes import commit_outcome
from texpipe.pipeline.splits import Split
from texpipe.pipeline.stages import stage
from texpipe.store.records import make_key


def evaluate_learners(job: Job, work: list[tuple[Learner, Split]], name: str) -> None:
    training, testing = f"{name}: train", f"{name}: classify"
    for learner, split in work:
        fitted = submit_training(job, learner, split, training)
        progress = job.cluster.progress_callback(testing)
        job.cluster.submit(testing, _test, learner, split, fitted, progress, priority=1)
    for title in (training, testing):
        stage(title, partial(job.cluster.finish, title))


def submit_training(job: Job, learner: Learner, split: Split, title: str) -> Any:
    """A future of the learned arrays and the seconds that they took."""
    progress = job.cluster.progress_callback(title)
    return job.cluster.submit(title, _train, learner, split, progress)


def _train(
    learner: Learner, split: Split, progress: Callable[[float], None]
) -> tuple[Arrays, float]:
    images, store, rows = split.images, split.images.store, split.train
    key = make_key(learner.early_identity(), split.train_key)
    checkpoint = store.read("checkpoints", key) if store.has("checkpoints", key) else None
    began = time.perf_counter() - (checkpoint.facts["seconds"] if checkpoint else 0)
    table = images.table[rows]
    training = Training(
        labels=images.labels[rows],
        sizes=np.stack([table["height"], table["width"]], axis=1),
        bands=int(table["bands"].max()),
        seed=split.seed_for("training"),
        read=lambda indices: images.read(rows[indices]),
        checkpoint=checkpoint.arrays if checkpoint else None,
        save=lambda state: store.write(
            "checkpoints", key, state, seconds=time.perf_counter() - began
        ),
        progress=progress,
    )
    learned = learner.fit(training)
    progress(1)
    return learned, time.perf_counter() - began


def _test(
    learner: Learner, split: Split, fitted: tuple[Arrays, float], progress: Callable[[float], None]
) -> None:
    began, (learned, training_seconds), images = time.perf_counter(), fitted, split.images
    predicted, patches_right = np.full(len(images), -1), np.zeros(len(images))
    tested = np.zeros(len(images), bool)
    tested[split.test] = True
    for done, block in enumerate(images.blocks, 1):
        rows = block[tested[block]]
        patches = learner.probabilities(learned, images.read(rows))
        for row, probabilities in zip(rows, patches, strict=True):
            predicted[row] = probabilities.mean(axis=0).argmax()
            patches_right[row] = np.mean(probabilities.argmax(axis=1) == images.labels[row])
        progress(done / len(images.blocks))
    kept = {
        "patch_accuracy": np.array(patches_right[split.test].mean()),
        "training_loss": learned["training_loss"],
    }
    seconds = {"train": training_seconds, "classify": time.perf_counter() - began}
    commit_outcome(learner, split, predicted[split.test], kept, seconds)
