"""NRS's small positive definite systems, solved by Cholesky with one query in each lane."""

from typing import Any

import numpy as np

from texpipe.kernels.jit import helper, kernel
from texpipe.kernels.lanes import WIDTH, fma, if_less, load, repeat, sqrt, store

# Keeps a system regular when a query equals repeated training vectors, or all are zero.
_RIDGE = 1e-12
_TINY = 1e-150


@helper
def _penalty(multiplier: float, distance: Any, norms: Any) -> Any:
    return multiplier * distance + _RIDGE * norms + _TINY


@helper
def _solve(factor: np.ndarray, penalty: np.ndarray, solution: np.ndarray) -> None:
    """Solve a lower triangle of n rows, packed in `factor`, with `penalty` added to its diagonal.

    Row n carries the right-hand side, so that factoring leaves the forward solution there.
    One more row lets the loop take rows in pairs.
    """
    n = len(penalty)
    last = n * (n + 1) // 2
    factor[last + n :] = 0
    for j in range(n):
        row_j = j * (j + 1) // 2 * WIDTH
        floor = load(penalty, j * WIDTH)
        pivot = load(factor, row_j + j * WIDTH) + floor
        for k in range(0, j * WIDTH, WIDTH):
            pivot = pivot - load(factor, row_j + k) * load(factor, row_j + k)
        inverse = 1.0 / sqrt(if_less(pivot, floor, floor, pivot))
        store(factor, row_j + j * WIDTH, inverse)
        for i in range(j + 1, n + 1, 2):
            upper = i * (i + 1) // 2 * WIDTH
            lower = upper + (i + 1) * WIDTH
            a = load(factor, upper + j * WIDTH) * -1.0
            b = load(factor, lower + j * WIDTH) * -1.0
            for k in range(0, j * WIDTH, WIDTH):
                known = load(factor, row_j + k)
                a = fma(load(factor, upper + k), known, a)
                b = fma(load(factor, lower + k), known, b)
            store(factor, upper + j * WIDTH, a * inverse * -1.0)
            store(factor, lower + j * WIDTH, b * inverse * -1.0)
    for i in range(n - 1, -1, -1):
        value = load(factor, (last + i) * WIDTH)
        for k in range(i + 1, n):
            value = value - load(factor, (k * (k + 1) // 2 + i) * WIDTH) * load(solution, k * WIDTH)
        store(solution, i * WIDTH, value * load(factor, (i * (i + 1) // 2 + i) * WIDTH))


@kernel
def squared_residuals(
    gram: np.ndarray,
    products: np.ndarray,
    query_norms: np.ndarray,
    multiplier: float,
    weights: np.ndarray,
) -> np.ndarray:
    """|y - X a|^2 for each query y, where (X'X + multiplier * diag|y - x|^2) a = X'y.

    `gram` holds X'X, shaped (1, n, n), or (queries, n, n) where each query has its own X.
    `products` holds X'y, shaped (queries, n), and `query_norms` holds y'y.
    `weights`, shaped (n, WIDTH), is left with a for the last `WIDTH` queries.
    """
    queries, n = products.shape
    shared = len(gram) == 1
    factor = np.zeros(((n + 2) * (n + 3) // 2, WIDTH))
    penalty = np.empty((n, WIDTH))
    result = np.empty(queries + WIDTH)
    last = n * (n + 1) // 2

    for start in range(0, queries, WIDTH):
        if shared:
            for i in range(n):
                for j in range(i + 1):
                    store(factor, (i * (i + 1) // 2 + j) * WIDTH, repeat(gram, i * n + j))
        for lane in range(WIDTH):
            q = min(start + lane, queries - 1)
            result[start + lane] = query_norms[q]
            for i in range(n):
                row = i * (i + 1) // 2
                if not shared:
                    for j in range(i + 1):
                        factor[row + j, lane] = gram[q, i, j]
                norms = factor[row + i, lane] + query_norms[q]
                distance = max(norms - 2 * products[q, i], 0.0)
                penalty[i, lane] = _penalty(multiplier, distance, norms)
                factor[last + i, lane] = products[q, i]
        _solve(factor, penalty, weights)

        # |y - Xa|^2 = y'y - a'X'y - a' diag(penalty) a, and a'X'y is the forward solution squared.
        residual = load(result, start)
        for i in range(n - 1, -1, -1):
            value, weight = load(factor, (last + i) * WIDTH), load(weights, i * WIDTH)
            residual = residual - value * value - load(penalty, i * WIDTH) * weight * weight
        store(result, start, if_less(residual, 0.0, 0.0, residual))
    return result[:queries]


@kernel
def residuals_in_few_features(
    vectors: np.ndarray,
    queries: np.ndarray,
    asker: np.ndarray,
    near: np.ndarray,
    multiplier: float,
    n: int,
) -> np.ndarray:
    """`local_residuals` for vectors whose `n` features are fewer than a query's members.

    With P the penalties, the residual r itself solves (I + X P^-1 X') r = y, which is n by n.
    """
    pairs, most = near.shape
    factor, ones = np.zeros(((n + 2) * (n + 3) // 2, WIDTH)), np.ones((n, WIDTH))
    members, query = np.zeros((n + 1, most + 1, WIDTH)), np.empty((n, WIDTH))
    error, result = np.empty((n, WIDTH)), np.empty(pairs + WIDTH)
    step, zero = (most + 1) * WIDTH, load(factor, 0)
    for start in range(0, pairs, WIDTH):
        for lane in range(WIDTH):
            for d in range(n):
                query[d, lane] = queries[asker[min(start + lane, pairs - 1)], d]
                factor[n * (n + 1) // 2 + d, lane] = query[d, lane]
        for m in range(most):
            for lane in range(WIDTH):
                row = near[min(start + lane, pairs - 1), m]
                for d in range(n):
                    # An absent member is the zero vector, which adds nothing.
                    members[d, m, lane] = vectors[row, d] if row >= 0 else 0
            distance = norms = zero
            for d in range(n):
                x, y = load(members, d * step + m * WIDTH), load(query, d * WIDTH)
                distance, norms = fma(x - y, x - y, distance), fma(x, x, fma(y, y, norms))
            scale = 1.0 / sqrt(_penalty(multiplier, distance, norms))
            for at in range(m * WIDTH, n * step, step):
                store(members, at, load(members, at) * scale)
        for i in range(n):
            for j in range(0, i + 1, 2):
                a = b = zero
                for at in range(0, most * WIDTH, WIDTH):
                    x = load(members, i * step + at)
                    a = fma(x, load(members, j * step + at), a)
                    b = fma(x, load(members, (j + 1) * step + at), b)
                store(factor, (i * (i + 1) // 2 + j) * WIDTH, a)
                if j < i:
                    store(factor, (i * (i + 1) // 2 + j + 1) * WIDTH, b)
        _solve(factor, ones, error)
        squared = zero
        for at in range(0, n * WIDTH, WIDTH):
            squared = fma(load(error, at), load(error, at), squared)
        store(result, start, squared)
    return result[:pairs]
