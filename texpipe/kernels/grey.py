"""A weighted sum of each pixel's bands."""

import numpy as np

from texpipe.kernels.jit import helper, kernel


@helper
def _mix(values: np.ndarray, weights: np.ndarray, bands: int, out: np.ndarray) -> None:
    for pixel in range(len(out)):
        grey = np.float32(0)
        for band in range(bands):
            grey += np.float32(values[np.uint64(pixel * bands + band)]) * weights[band]
        out[pixel] = grey


@kernel
def mix_bands(values: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """`values` and `out` are flat."""
    # The compiler vectorises only over a number of bands that it knows.
    if len(weights) == 3:
        _mix(values, weights, 3, out)
    else:
        _mix(values, weights, len(weights), out)
