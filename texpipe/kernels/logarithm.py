"""Logarithms of small covariance matrices, with one matrix in each lane."""

import numpy as np

from texpipe.kernels.jets import log1p
from texpipe.kernels.jit import helper, kernel
from texpipe.kernels.lanes import (
    WIDTH,
    bits_less,
    fma,
    if_less,
    load,
    magnitude,
    splat,
    sqrt,
    store,
)

# Columns count as orthogonal below this squared cosine.
_ORTHOGONAL = 1e-10
_MOST_SWEEPS = 16


@helper
def _dot(columns: np.ndarray, a: int, b: int, length: int) -> np.ndarray:
    result = splat(0)
    for at in range(0, length, WIDTH):
        result = fma(load(columns, a + at), load(columns, b + at), result)
    return result


@helper
def _cholesky(packed: np.ndarray, n: int, columns: np.ndarray) -> None:
    """The factor of the identity plus the matrices, column by column."""
    length = n * WIDTH
    for j in range(n):
        inverse = splat(0)
        for i in range(j):
            store(columns, j * length + i * WIDTH, inverse)
        for i in range(j, n):
            value = load(packed, (i * (i + 1) // 2 + j) * WIDTH)
            for k in range(0, j * length, length):
                value = value - load(columns, k + i * WIDTH) * load(columns, k + j * WIDTH)
            if i == j:
                value = if_less(value, 0.0, 0.0, value) + 1.0
                inverse = 1.0 / sqrt(value)
            store(columns, j * length + i * WIDTH, value * inverse)


@helper
def _sweep(columns: np.ndarray, n: int, norms: np.ndarray) -> bool:
    """One-sided Jacobi: turn each pair of columns until it is orthogonal. Says if any turned."""
    length, turned = n * WIDTH, False
    for i in range(n):
        store(norms, i * WIDTH, _dot(columns, i * length, i * length, length))
    for i in range(n - 1):
        for j in range(i + 1, n):
            a, b = load(norms, i * WIDTH), load(norms, j * WIDTH)
            product = _dot(columns, i * length, j * length, length)
            limit, squared = a * b * _ORTHOGONAL, product * product
            if not bits_less(limit, squared):
                continue
            turned, gap = True, (b - a) * 0.5
            tangent = product / (magnitude(gap) + sqrt(fma(gap, gap, squared)))
            # A lane that is done stays as it is, so it does not depend on the others.
            tangent = if_less(limit, squared, tangent * if_less(gap, 0.0, -1.0, 1.0), 0.0)
            cosine = 1.0 / sqrt(fma(tangent, tangent, 1.0))
            sine = cosine * tangent
            for at in range(0, length, WIDTH):
                x, y = load(columns, i * length + at), load(columns, j * length + at)
                store(columns, i * length + at, cosine * x - sine * y)
                store(columns, j * length + at, fma(sine, x, cosine * y))
            store(norms, i * WIDTH, a - tangent * product)
            store(norms, j * WIDTH, b + tangent * product)
    return turned


@kernel
def log_one_plus(triangles: np.ndarray, n: int) -> np.ndarray:
    """log(I + C) of positive semi-definite matrices. Both are rows of float32 lower triangles."""
    count, size = triangles.shape
    out, packed = np.empty_like(triangles), np.empty((size, WIDTH), np.float32)
    columns, norms = np.empty((n, n, WIDTH), np.float32), np.empty((n, WIDTH), np.float32)
    for start in range(0, count, WIDTH):
        for lane in range(WIDTH):
            source = triangles[min(start + lane, count - 1)]
            for at in range(size):
                packed[at, lane] = source[at]
        _cholesky(packed, n, columns)
        for _ in range(_MOST_SWEEPS):
            if not _sweep(columns, n, norms):
                break
        # Each column is now an eigenvector times the root of its eigenvalue.
        for k in range(n):
            value = load(norms, k * WIDTH)
            store(norms, k * WIDTH, log1p(if_less(value, 1.0, 1.0, value) - 1.0) / value)
        for i in range(n):
            for j in range(i + 1):
                value = splat(0)
                for k in range(n):
                    scaled = load(columns, (k * n + i) * WIDTH) * load(norms, k * WIDTH)
                    value = fma(scaled, load(columns, (k * n + j) * WIDTH), value)
                store(packed, (i * (i + 1) // 2 + j) * WIDTH, value)
        for lane in range(min(WIDTH, count - start)):
            target = out[start + lane]
            for at in range(size):
                target[at] = packed[at, lane]
    return out
