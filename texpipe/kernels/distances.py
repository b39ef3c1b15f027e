"""All distances between two sets of float32 rows whose length is a multiple of `WIDTH`."""

import numpy as np

from texpipe.kernels.jit import kernel
from texpipe.kernels.lanes import WIDTH, fma, load, splat, total

_HELD_ROWS = 8


@kernel
def squared_distances(a: np.ndarray, b: np.ndarray, chi_square: bool) -> np.ndarray:
    """The sums of (x - y)², each term divided by x + y for chi-square."""
    length = a.shape[1]
    if b.shape[1] != length:
        raise ValueError("the rows differ in length")
    out = np.empty((len(a), len(b)), np.float32)
    for first in range(0, len(a), _HELD_ROWS):
        for j in range(len(b)):
            for i in range(first, min(first + _HELD_ROWS, len(a))):
                running = splat(0)
                for at in range(0, length, WIDTH):
                    x, y = load(a, i * length + at), load(b, j * length + at)
                    gap = x - y
                    running = fma(gap, gap / (x + y + 1e-30) if chi_square else gap, running)
                out[i, j] = total(running)
    return out
