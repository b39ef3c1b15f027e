"""NRS's small positive definite systems, solved by Cholesky with one query in each lane."""

import numpy as np

from texpipe.kernels.jit import kernel
from texpipe.kernels.lanes import WIDTH, fma, if_less, load, repeat, sqrt, store

# Keeps a system regular when a query equals repeated training vectors, or all are zero.
_RIDGE = 1e-12
_TINY = 1e-150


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
    # Row n carries the right-hand side, so that factoring also does the forward substitution.
    # One more row lets the loop take rows in pairs.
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
                penalty[i, lane] = multiplier * distance + _RIDGE * norms + _TINY
                factor[last + i, lane] = products[q, i]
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

        # |y - Xa|^2 = y'y - a'X'y - a' diag(penalty) a, and a'X'y is the forward solution squared.
        residual = load(result, start)
        for i in range(n - 1, -1, -1):
            value = load(factor, (last + i) * WIDTH)
            residual = residual - value * value
            for k in range(i + 1, n):
                value = value - load(factor, (k * (k + 1) // 2 + i) * WIDTH) * load(
                    weights, k * WIDTH
                )
            weight = value * load(factor, (i * (i + 1) // 2 + i) * WIDTH)
            store(weights, i * WIDTH, weight)
            residual = residual - load(penalty, i * WIDTH) * weight * weight
        store(result, start, if_less(residual, 0.0, 0.0, residual))
    return result[:queries]
