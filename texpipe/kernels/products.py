"""Inner products of float32 rows whose length is a multiple of `WIDTH`.

Unlike BLAS, each product is the same to the last bit whatever rows are computed beside it.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from texpipe.kernels.jit import helper, kernel
from texpipe.kernels.lanes import WIDTH, fma, load, splat, total

# This many rows stay in the first-level cache while the other array streams past them.
_HELD_ROWS = 16


@register_jitable(forceinline=True)
def whole_lanes(count: int) -> int:
    return -(-count // WIDTH) * WIDTH


def blank_rows(count: int, length: int) -> np.ndarray:
    """float32 zeros, lengthened to whole lanes, and starting on a cache line."""
    size = count * whole_lanes(length)
    memory = np.zeros(size + WIDTH, np.float32)
    start = -memory.ctypes.data // memory.itemsize % WIDTH
    return memory[start : start + size].reshape(count, whole_lanes(length))


def padded(rows: np.ndarray) -> np.ndarray:
    out = blank_rows(*rows.shape)
    out[:, : rows.shape[1]] = rows
    return out


@helper
def _two_by_two(
    a: np.ndarray, i: int, next_i: int, b: np.ndarray, j: int, next_j: int, length: int
) -> Any:
    a0, a1, b0, b1 = i * a.shape[1], next_i * a.shape[1], j * b.shape[1], next_j * b.shape[1]
    p = q = r = s = splat(0)
    for at in range(0, length, WIDTH):
        u, v, x, y = load(a, a0 + at), load(a, a1 + at), load(b, b0 + at), load(b, b1 + at)
        p, q, r, s = fma(u, x, p), fma(u, y, q), fma(v, x, r), fma(v, y, s)
    return total(p), total(q), total(r), total(s)


@kernel
def cross_products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a @ b.T"""
    if a.shape[1] != b.shape[1]:
        raise ValueError("the rows differ in length")
    out = np.empty((len(a), len(b)), np.float32)
    for first in range(0, len(a), _HELD_ROWS):
        for j in range(0, len(b), 2):
            m = min(j + 1, len(b) - 1)
            for i in range(first, min(first + _HELD_ROWS, len(a)), 2):
                k = min(i + 1, len(a) - 1)
                p, q, r, s = _two_by_two(a, i, k, b, j, m, a.shape[1])
                out[np.uint64(i), np.uint64(j)], out[np.uint64(i), np.uint64(m)] = p, q
                out[np.uint64(k), np.uint64(j)], out[np.uint64(k), np.uint64(m)] = r, s
    return out


@kernel
def own_products(a: np.ndarray, rows: int, length: int, out: np.ndarray) -> None:
    """The lower triangle of x @ x.T, for x = a[:rows, :length]."""
    for i in range(0, rows, 2):
        k = min(i + 1, rows - 1)
        for j in range(0, i + 1, 2):
            m = min(j + 1, rows - 1)
            p, q, r, s = _two_by_two(a, i, k, a, j, m, length)
            out[np.uint64(i), np.uint64(j)], out[np.uint64(i), np.uint64(m)] = p, q
            out[np.uint64(k), np.uint64(j)], out[np.uint64(k), np.uint64(m)] = r, s
