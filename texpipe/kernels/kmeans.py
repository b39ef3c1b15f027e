"""A deterministic start for K-means: k-means++ seeds, then Lloyd's iterations."""

import numpy as np

from texpipe.kernels.jit import kernel
from texpipe.kernels.nearest import Axes, nearest, score_rows


@kernel
def seed_centres(points: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """One centre for each uniform draw, chosen in proportion to squared distance."""
    dimensions, size = points.shape
    centres = np.empty((len(draws), dimensions), np.float32)
    weight, distance = np.ones(size, np.float32), np.empty(size, np.float32)
    for c in range(len(draws)):
        total = 0.0
        for i in range(size):
            total += weight[i]
        remaining, chosen = draws[c] * total, 0
        while chosen < size - 1 and remaining >= weight[chosen]:
            remaining -= weight[chosen]
            chosen += 1
        distance[:] = 0
        for d in range(dimensions):
            centre = centres[c, d] = points[d, chosen]
            for i in range(size):
                distance[i] += (points[d, i] - centre) * (points[d, i] - centre)
        for i in range(size):
            weight[i] = min(weight[i], distance[i]) if c else distance[i]
    return centres


@kernel
def lloyd(points: np.ndarray, centres: np.ndarray, iterations: int, axes: Axes) -> None:
    """Move the centres in place. One that attracts no point stays where it is."""
    size = points.shape[1]
    for _ in range(iterations):
        labels = nearest(points, score_rows(centres), axes)
        sums = np.zeros((len(centres), len(axes) + 1))
        for i in range(size):
            label = np.uint32(labels[i])
            sums[label, len(axes)] += 1
            for d in range(len(axes)):
                sums[label, d] += points[d, i]
        for c in range(len(centres)):
            if sums[c, len(axes)]:
                for d in range(len(axes)):
                    centres[c, d] = sums[c, d] / sums[c, len(axes)]
