"""Evaluating features and a classifier on some splits."""

import time
from functools import partial

import numpy as np

from texpipe.methods.base import Arrays, Descriptor
from texpipe.methods.recipes import Recipe
from texpipe.methods.textons import Dictionary
from texpipe.pipeline.descriptors import submit_descriptors
from texpipe.pipeline.histograms import submit_histograms
from texpipe.pipeline.job import Job
from texpipe.pipeline.outcomes import commit_outcome
from texpipe.pipeline.splits import Split
from texpipe.pipeline.stages import stage
from texpipe.pipeline.vectors import Vectors

QUERIES_A_TASK = 1024

Fitted = tuple[dict[str, Arrays], float]


def evaluate_recipe(job: Job, recipe: Recipe, splits: list[Split], name: str) -> None:
    features, title = recipe.features, f"{name}: classify"
    if isinstance(features, Dictionary):
        futures = submit_histograms(job, features, splits, name)
    else:
        assert isinstance(features, Descriptor)
        futures = submit_descriptors(job, features, splits, name)
    for split, vectors in futures:
        # Ahead of further features, so that each split's vectors soon leave memory.
        submit = partial(job.cluster.submit, title, priority=1)
        fitted = submit(_fit, recipe, split, vectors)
        parts = [
            submit(_predict, recipe, split, start, vectors, fitted, priority=2)
            for start in range(0, len(split.test), QUERIES_A_TASK)
        ]
        submit(_commit, recipe, split, vectors, parts, priority=3)
    stage(title, partial(job.cluster.finish, title))


def _fit(recipe: Recipe, split: Split, vectors: Vectors) -> Fitted:
    began = time.perf_counter()
    learned = recipe.fit(vectors.values[split.train], split.images.labels[split.train])
    return learned, time.perf_counter() - began


def _predict(
    recipe: Recipe, split: Split, start: int, vectors: Vectors, fitted: Fitted
) -> tuple[np.ndarray, float]:
    began, (learned, fitting) = time.perf_counter(), fitted
    scores = recipe.scores(learned, vectors.values[split.test[start : start + QUERIES_A_TASK]])
    return scores.argmax(axis=1), time.perf_counter() - began + (0 if start else fitting)


def _commit(
    recipe: Recipe, split: Split, vectors: Vectors, parts: list[tuple[np.ndarray, float]]
) -> None:
    predicted = np.concatenate([labels for labels, _ in parts])
    seconds = vectors.seconds | {"classify": sum(seconds for _, seconds in parts)}
    commit_outcome(recipe, split, predicted, vectors.kept, seconds)
