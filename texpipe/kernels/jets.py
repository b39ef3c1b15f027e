"""The six derivative-of-Gaussian responses, and their Weber step, in one pass over an image.

`taps` is (3, at least radius + 1): the centre and right half of the correlation taps of orders 0
to 2.
"""

import math
from typing import Any

import numpy as np

from texpipe.kernels.jit import helper, kernel
from texpipe.kernels.lanes import (
    WIDTH,
    exponent,
    fma,
    if_less,
    load,
    mantissa,
    repeat,
    splat,
    sqrt,
    store,
)

_LN2 = math.log(2.0)
_ROOT2 = math.sqrt(2.0)


@helper
def log1p(x: Any) -> Any:
    """log(1 + x) for x >= 0, from the series of atanh, to float32's precision."""
    scaled = (x + 1.0) * _ROOT2
    power = exponent(scaled)
    # Below the first octave x itself is the excess over one, without the rounding of 1 + x.
    excess = if_less(power, 0.5, x, fma(mantissa(scaled), 1.0 / _ROOT2, -1.0))
    z = excess / (excess + 2.0)
    z2 = z * z
    series = fma(fma(fma(z2, 2.0 / 7.0, 2.0 / 5.0), z2, 2.0 / 3.0), z2, 2.0)
    return fma(power, _LN2, series * z)


@helper
def reflect(index: int, length: int) -> int:
    if 0 <= index < length:
        return index
    index %= 2 * length
    return index if index < length else 2 * length - 1 - index


@helper
def _slide_window(
    image: np.ndarray, y: int, reach: int, sums: np.ndarray, running: np.ndarray, means: np.ndarray
) -> None:
    """Row y's means over a square window. `sums` carries its column sums from row to row."""
    height, width = image.shape
    side = 2 * reach + 1
    entering, leaving = image[reflect(y + reach, height)], image[reflect(y - reach, height)]
    for x in range(width):
        sums[x] += entering[x]
    total = 0.0
    for x in range(width + 2 * reach):
        total += sums[np.uint64(reflect(x - reach, width))]
        running[np.uint64(x + 1)] = total
    ahead = running[side:]
    for x in range(width):
        means[x] = (ahead[x] - running[x]) * (1.0 / (side * side))
        sums[x] -= leaving[x]


@helper
def filter_down(
    rows: np.ndarray,
    row_start: np.ndarray,
    middle: int,
    start: int,
    stop: int,
    taps: np.ndarray,
    radius: int,
    columns: np.ndarray,
    at: int,
) -> None:
    """Filter down the rows around `row_start[middle]`, into three rows of `columns` from `at`."""
    first, second, stride = taps.shape[1], 2 * taps.shape[1], columns.shape[1]
    for x in range(start, stop, WIDTH):
        centre = load(rows, row_start[np.uint64(middle)] + x)
        smooth, slope, bend = centre * repeat(taps, 0), splat(0), splat(0)
        for k in range(1, radius + 1):
            before = load(rows, row_start[np.uint64(middle - k)] + x)
            after = load(rows, row_start[np.uint64(middle + k)] + x)
            smooth = fma(after + before, repeat(taps, k), smooth)
            slope = fma(after - before, repeat(taps, first + k), slope)
            # Differences from the centre make a flat region exactly zero.
            bend = fma(after + before - (centre + centre), repeat(taps, second + k), bend)
        store(columns, at + x, smooth)
        store(columns, at + stride + x, slope)
        store(columns, at + 2 * stride + x, bend)


@helper
def _beside(at: int, pixels: int, odd: int) -> int:
    return at + (pixels & 1) * odd + (pixels >> 1) if odd else at + pixels


@helper
def filter_across(columns: np.ndarray, at: int, odd: int, taps: np.ndarray, radius: int) -> Any:
    """The jets (j, jx, jy, jxx, jxy, jyy) of the pixels from `at` on.

    If `odd` is not 0, a row holds its even pixels first and its odd ones from `odd` on, and the
    jets are those of even pixels.
    """
    first, second, stride = taps.shape[1], 2 * taps.shape[1], columns.shape[1]
    centre = load(columns, at)
    j, jx, jxx, jxy = centre * repeat(taps, 0), splat(0), splat(0), splat(0)
    # Two loops, because the sums of all six would not fit in sixteen registers.
    for k in range(1, radius + 1):
        before, after = load(columns, _beside(at, -k, odd)), load(columns, _beside(at, k, odd))
        j = fma(after + before, repeat(taps, k), j)
        jx = fma(after - before, repeat(taps, first + k), jx)
        jxx = fma(after + before - (centre + centre), repeat(taps, second + k), jxx)
    jy = load(columns, stride + at) * repeat(taps, 0)
    jyy = load(columns, 2 * stride + at) * repeat(taps, 0)
    for k in range(1, radius + 1):
        left, right = stride + _beside(at, -k, odd), stride + _beside(at, k, odd)
        before, after = load(columns, left), load(columns, right)
        jy = fma(after + before, repeat(taps, k), jy)
        jxy = fma(after - before, repeat(taps, first + k), jxy)
        both = load(columns, stride + left) + load(columns, stride + right)
        jyy = fma(both, repeat(taps, k), jyy)
    return j, jx, jy, jxx, jxy, jyy


@kernel
def weber_jets(
    image: np.ndarray,
    top: int,
    bottom: int,
    taps: np.ndarray,
    reach: int,
    scale: float,
    contrast: float,
    out: np.ndarray,
) -> None:
    """Write the jets of rows `top` to `bottom` to `out`, shaped (6, pixels + WIDTH).

    The zero-order response loses the mean within `reach` pixels, if that is not 0, and is then
    multiplied by `scale`.
    The image is mirrored at its borders. Each row spills into the next, hence the slack in `out`.
    """
    height, width = image.shape
    radius = taps.shape[1] - 1
    stride = width + 2 * radius + WIDTH
    ring_rows = 2 * radius + 1
    ring = np.zeros((ring_rows, stride), np.float32)
    row_start = np.empty(ring_rows, np.int64)
    columns = np.zeros((3, stride), np.float32)
    plane = out.shape[1]
    sums, running = np.zeros(width), np.zeros(width + 2 * reach + 1)
    means = np.zeros(width + WIDTH, np.float32)
    for y in range(top - reach, top + reach):
        source = image[reflect(y, height)]
        for x in range(width):
            sums[x] += source[x]

    for incoming in range(top - radius, bottom + radius):
        source, target = image[reflect(incoming, height)], ring[incoming % ring_rows]
        inner = target[radius:]
        for x in range(width):
            inner[x] = source[x]
        for x in range(radius):
            target[x] = source[reflect(x - radius, width)]
            inner[width + x] = source[reflect(width + x, width)]
        y = incoming - radius
        if y < top:
            continue
        if reach:
            _slide_window(image, y, reach, sums, running, means)
        for k in range(ring_rows):
            row_start[k] = (y - radius + k) % ring_rows * stride

        filter_down(ring, row_start, radius, 0, width + 2 * radius, taps, radius, columns, 0)
        for x in range(0, width, WIDTH):
            j, jx, jy, jxx, jxy, jyy = filter_across(columns, x + radius, 0, taps, radius)
            j = (j - load(means, x)) * scale
            length = sqrt(j * j + jx * jx + jy * jy + jxx * jxx + jxy * jxy + jyy * jyy)
            gain = if_less(0.0, length, log1p(length * (1.0 / contrast)) / length, 0.0)
            pixel = (y - top) * width + x
            store(out, pixel, j * gain)
            store(out, plane + pixel, jx * gain)
            store(out, 2 * plane + pixel, jy * gain)
            store(out, 3 * plane + pixel, jxx * gain)
            store(out, 4 * plane + pixel, jxy * gain)
            store(out, 5 * plane + pixel, jyy * gain)
