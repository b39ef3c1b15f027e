"""The few smallest of many float32 values, by counting: a sort's branches cannot be predicted.

Values are followed by infinities, up to whole lanes.
"""

import numpy as np

from texpipe.kernels.jit import helper
from texpipe.kernels.lanes import WIDTH, if_less, load, splat, store, total


@helper
def _rank(values: np.ndarray, size: int, value: float) -> int:
    less = splat(0)
    for at in range(0, size, WIDTH):
        less = less + if_less(load(values, at), value, 1.0, 0.0)
    return int(total(less))


@helper
def _limit(values: np.ndarray, size: int, count: int, minima: np.ndarray) -> float:
    """At least `count` values are no larger than this, and usually few more."""
    groups, limit = len(minima), np.inf
    if size <= groups:
        return limit
    for group in range(0, groups, WIDTH):
        low = load(values, group)
        for at in range(group + groups, size, groups):
            low = if_less(load(values, at), low, load(values, at), low)
        store(minima, group, low)
    for low in minima:
        limit = min(limit, low if _rank(minima, groups, low) >= count - 1 else np.inf)
    return limit


@helper
def take_smallest(
    values: np.ndarray,
    size: int,
    first: int,
    minima: np.ndarray,
    numbers: np.ndarray,
    out_numbers: np.ndarray,
    out_values: np.ndarray,
) -> None:
    """Fill the outputs in ascending order, numbering from `first`; of equals, the earlier first.

    `out_numbers` starts as -1. `values` is overwritten, as are `numbers`, which is as long, and
    `minima`, which has whole lanes for about twice the outputs.
    """
    count, kept = len(out_numbers), np.uint64(0)
    limit = _limit(values, size, count, minima)
    for i in range(np.uint64(size)):
        value = values[i]
        values[kept], numbers[kept] = value, first + np.int64(i)
        kept += np.uint64(not value > limit)
    store(values, np.int64(kept), splat(np.inf))
    for i in range(kept):
        place = _rank(values, np.int64(kept), values[i])
        while place < count and out_numbers[place] >= 0:
            place += 1
        if place < count:
            out_numbers[place], out_values[place] = numbers[i], values[i]
