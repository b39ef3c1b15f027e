"""Cutting patches out of an image, straight into the 2D LSTM's windows."""

import numpy as np

from texpipe.kernels.jit import helper, kernel


@helper
def _mirror(position: float, last: int) -> float:
    if 0 <= position <= last:
        return position
    return abs((position + last) % (2 * last) - last) if last else 0.0


@helper
def _sample_line(
    image: np.ndarray,
    rows: int,
    stride: int,
    y: float,
    x: float,
    dy: float,
    dx: float,
    line: np.ndarray,
    each_band: tuple[int, ...],
) -> None:
    bands = len(each_band)
    count = len(line) // bands
    within = min(y, y + dy * count, x, x + dx * count) >= 0
    within &= max(y, y + dy * count) < rows - 1 and max(x, x + dx * count) < stride - 1
    for i in range(count):
        at_y, at_x, right, below = y + dy * i, x + dx * i, bands, stride * bands
        if not within:
            at_y, at_x = _mirror(at_y, rows - 1), _mirror(at_x, stride - 1)
            right, below = right * (at_x < stride - 1), below * (at_y < rows - 1)
        row, column = int(at_y), int(at_x)
        down, across = np.float32(at_y - row), np.float32(at_x - column)
        for k in range(bands):
            at = (row * stride + column) * bands + k
            upper, lower = image[np.uint64(at)], image[np.uint64(at + below)]
            upper += across * (image[np.uint64(at + right)] - upper)
            lower += across * (image[np.uint64(at + below + right)] - lower)
            line[np.uint64(i * bands + k)] = upper + down * (lower - upper)


@kernel
def cut(
    pixels: np.ndarray,
    shapes: np.ndarray,
    placements: np.ndarray,
    height: int,
    width: int,
    window: int,
    windows: np.ndarray,
    each_band: tuple[int, ...],
) -> None:
    """Fill zeroed `windows`, shaped (patches, cells, inputs), with bilinear samples.

    `pixels` is (pixels, bands): images one after another, where each row of `shapes` gives a
    patch's image as (first pixel, height, width). A placement is (top, left, a, b): the patch's
    pixel (y, x) is the image's (top + a y + b x, left + a x - b y). Images mirror at their edges.
    The length of `each_band` is a constant, so numba unrolls over it.
    """
    bands, flat = len(each_band), pixels.reshape(-1)
    columns, line = -(-width // window), np.empty(width * bands, np.float32)
    for patch in range(len(windows)):
        first, rows, stride = shapes[patch]
        top, left, a, b = placements[patch]
        image, out = flat[first * bands :], windows[patch].reshape(-1)
        aligned = a == 1 and b == 0 and top == int(top) and left == int(left)
        plain = aligned and 0 <= top <= rows - height and 0 <= left <= stride - width
        for y in range(height):
            values = image[((int(top) + y) * stride + int(left)) * bands :] if plain else line
            if not plain:
                _sample_line(image, rows, stride, top + a * y, left - b * y, b, a, line, each_band)
            for column in range(columns):
                cell, source = y // window * columns + column, np.uint64(column * window * bands)
                target = np.uint64(cell * windows.shape[2] + y % window * window * bands)
                for k in range(np.uint64(min(window, width - column * window) * bands)):
                    out[target + k] = values[source + k]
