"""K-means for textons: a quick start on a sample, then dask-ml's iterations."""

import threading
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

START_ITERATIONS = 20

# dask-ml takes its scheduler from dask's configuration, which all threads of a process share.
_scheduler_lock = threading.Lock()


def start_centres(points: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Nearly converged centres, shaped (k, dimensions), of points shaped (dimensions, n)."""
    from texpipe.kernels import kmeans

    points = np.ascontiguousarray(points)
    centres = kmeans.seed_centres(points, np.random.default_rng(seed).random(k))
    kmeans.lloyd(points, centres, START_ITERATIONS, tuple(range(len(points))))
    return centres


def final_centres(points: Any, start: np.ndarray, iterations: int, scheduler: Any) -> np.ndarray:
    """Run dask-ml from `start` over a dask array shaped (n, dimensions)."""
    import dask
    from dask_ml.cluster import KMeans

    # With any tolerance dask-ml may stop before it adopts its last update.
    model = KMeans(len(start), init=start, max_iter=iterations, tol=0)
    with (
        _scheduler_lock,
        _thread_pools().limit(limits=1),
        dask.config.set({"scheduler": scheduler, "optimization.fuse.active": False}),
    ):
        centres = model.fit(points).cluster_centers_
    # dask-ml moves a centre that attracts no point to the origin.
    return np.where(centres.any(axis=1, keepdims=True), centres, start)


def final_centres_of_each(
    samples: list[np.ndarray], starts: list[np.ndarray], iterations: int
) -> list[np.ndarray]:
    """`final_centres` for several samples shaped (dimensions, n), in this thread.

    A fit costs far more in building graphs than in arithmetic, so one serves them all. An extra
    coordinate sets the samples so far apart that no centre meets another sample's points.
    """
    import dask.array as da

    gap = 4 * len(samples[0]) * max(np.abs(sample).max() for sample in samples) + 1

    def set_apart(arrays: list[np.ndarray]) -> np.ndarray:
        places = np.repeat(gap * np.arange(1, len(arrays) + 1), [len(array) for array in arrays])
        return np.column_stack([np.concatenate(arrays), places.astype(np.float32)])

    points = np.ascontiguousarray(set_apart([sample.T for sample in samples]))
    lazy = da.from_array(points, chunks=-1, name=False)
    centres = final_centres(lazy, set_apart(starts), iterations, "synchronous")
    return np.split(centres[:, :-1], len(samples))


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
