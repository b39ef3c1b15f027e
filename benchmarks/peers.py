"""The same job, assembled from the fastest parts that an expert would reach for.

python -m benchmarks.peers FOLDER SPLITS TRAIN_PER_CLASS THREADS
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import faiss
import numpy as np
from threadpoolctl import threadpool_limits

SIGMA, SUPPORT, SAMPLE, MULTIPLIER = 0.5, 49, 20_000, 0.0025


def _filters():
    x = np.arange(-2, 3) / SIGMA
    gaussian = np.exp(-x * x / 2)
    second = (x * x - 1) * gaussian
    taps = [f / np.abs(f).sum() for f in (gaussian, x * gaussian, second - second.mean())]
    norm = 2 * np.maximum(np.outer(taps[0], taps[0]) - SUPPORT**-2, 0).sum()
    return [f.astype(np.float32) for f in taps], np.float32(1 / norm)


TAPS, ZERO_ORDER_SCALE = _filters()
ORDERS = (0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)


def opencv_jets(grey):
    """Shaped (6, pixels)."""
    jets = np.empty((6, *grey.shape), np.float32)
    for plane, (x, y) in zip(jets, ORDERS, strict=True):
        cv2.sepFilter2D(grey, -1, TAPS[x], TAPS[y], dst=plane, borderType=cv2.BORDER_REFLECT)
    jets[0] -= cv2.blur(grey, (SUPPORT, SUPPORT), borderType=cv2.BORDER_REFLECT)
    jets[0] *= ZERO_ORDER_SCALE
    jets = jets.reshape(6, -1)
    length = np.sqrt(np.einsum("ij,ij->j", jets, jets))
    jets *= np.log(1 + length / np.float32(0.03)) / np.maximum(length, np.float32(1e-20))
    return jets


def faiss_counts(images, textons):
    """`images` holds arrays shaped (pixels, 6)."""
    index = faiss.IndexFlatL2(textons.shape[1])
    index.add(textons)
    return np.array(
        [np.bincount(index.search(jets, 1)[1][:, 0], minlength=len(textons)) for jets in images]
    )


def numpy_residuals(classes, queries):
    norms, residuals = np.einsum("ij,ij->i", queries, queries), []
    for members in classes:
        gram, products = members @ members.T, queries @ members.T
        systems = np.repeat(gram[None], len(queries), axis=0)
        diagonal = np.arange(len(members))
        distances = norms[:, None] - 2 * products + gram.diagonal()
        systems[:, diagonal, diagonal] += MULTIPLIER * distances
        weights = np.linalg.solve(systems, products[..., None])[..., 0]
        residuals.append(norms + np.einsum("ij,ij->i", weights, weights @ gram - 2 * products))
    return np.sqrt(np.maximum(np.stack(residuals, axis=1), 0))


def whole_job(folder, splits, per_class, threads, textons):
    """Jets are computed once and held in memory, and the splits run on threads."""
    from sklearn.cluster import KMeans

    files = sorted(Path(folder).glob("*/*.png"))
    labels = np.unique([file.parent.name for file in files], return_inverse=True)[1]
    members = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]

    def load(file):
        grey = cv2.imread(str(file), cv2.IMREAD_GRAYSCALE).astype(np.float32)
        return np.ascontiguousarray(opencv_jets((grey - grey.mean()) / grey.std()).T)

    def one_split(seed):
        faiss.omp_set_num_threads(1)
        rng = np.random.default_rng(seed)
        train, centres = [rng.permutation(rows)[:per_class] for rows in members], []
        for rows in train:
            each = SAMPLE // per_class
            sample = np.concatenate([jets[i][rng.integers(len(jets[i]), size=each)] for i in rows])
            centres.append(
                KMeans(textons, n_init=1, random_state=seed).fit(sample).cluster_centers_
            )
        counts = faiss_counts(jets, np.concatenate(centres))
        vectors = np.sqrt(counts / counts.sum(axis=1, keepdims=True))
        test = np.setdiff1d(np.arange(len(files)), train)
        residuals = numpy_residuals([vectors[rows] for rows in train], vectors[test])
        return np.mean(residuals.argmin(axis=1) == labels[test])

    cv2.setNumThreads(1)
    # OpenMP's limit belongs to each thread.
    with (
        threadpool_limits(1),
        ThreadPoolExecutor(threads, initializer=threadpool_limits, initargs=(1,)) as pool,
    ):
        jets = list(pool.map(load, files))
        return np.mean(list(pool.map(one_split, range(splits))))


if __name__ == "__main__":
    print(whole_job(sys.argv[1], *map(int, sys.argv[2:])))
