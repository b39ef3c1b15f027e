"""Inner products of float32 rows whose length is a multiple of `WIDTH`.

Unlike BLAS, each product is the same to the last bit whatever rows are computed beside it.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from texpipe.kernels.jit import helper, kernel
from texpipe.kernels.lanes import MANY_REGISTERS, WIDTH, fma, load, registers, splat, total

# This many rows stay in the first-level cache while the other array streams past them.
_HELD_ROWS = 16
_SIDE = 4 if MANY_REGISTERS else 2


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
def _square(
    a: np.ndarray, i: int, a_rows: int, b: np.ndarray, j: int, b_rows: int, length: int, out: Any
) -> None:
    """Set `_SIDE` rows and columns of `out`, from (i, j) on. Past the end, the last row repeats."""
    sums = registers()
    for place in range(_SIDE * _SIDE):
        sums[place] = splat(0)
    for at in range(0, length, WIDTH):
        for r in range(_SIDE):
            left = load(a, min(i + r, a_rows - 1) * a.shape[1] + at)
            for c in range(_SIDE):
                right = load(b, min(j + c, b_rows - 1) * b.shape[1] + at)
                sums[r * _SIDE + c] = fma(left, right, sums[r * _SIDE + c])
    for r in range(_SIDE):
        for c in range(_SIDE):
            row, column = np.uint64(min(i + r, a_rows - 1)), np.uint64(min(j + c, b_rows - 1))
            out[row, column] = total(sums[r * _SIDE + c])


@kernel
def cross_products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a @ b.T"""
    if a.shape[1] != b.shape[1]:
        raise ValueError("the rows differ in length")
    out = np.empty((len(a), len(b)), np.float32)
    for first in range(0, len(a), _HELD_ROWS):
        for j in range(0, len(b), _SIDE):
            for i in range(first, min(first + _HELD_ROWS, len(a)), _SIDE):
                _square(a, i, len(a), b, j, len(b), a.shape[1], out)
    return out


@kernel
def own_products(a: np.ndarray, rows: int, length: int, out: np.ndarray) -> None:
    """The lower triangle of x @ x.T, for x = a[:rows, :length]."""
    for i in range(0, rows, _SIDE):
        for j in range(0, i + 1, _SIDE):
            _square(a, i, rows, a, j, rows, length, out)
