"""Exact nearest-centre search for many points against a few hundred centres.

Points are float32 columns, shaped (dimensions, points). A centre c is a row (-2c, |c|^2, index):
its score against a point is the squared distance less a constant. Ties go to the first centre.
`axes` is `tuple(range(dimensions))`: its length is part of its type, so numba unrolls over it.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from texpipe.kernels.jit import helper, kernel
from texpipe.kernels.lanes import (
    MANY_REGISTERS,
    WIDTH,
    bits_less,
    fma,
    if_less,
    load,
    magnitude,
    registers,
    repeat,
    splat,
    sqrt,
    store,
)
from texpipe.kernels.products import whole_lanes

Axes = tuple[int, ...]

_TILE = 512
_HELD_POINTS = 4 * _TILE
# A scan scores this many centres against this many vectors of points at a time.
_CENTRES = 4
_VECTORS = 2 if MANY_REGISTERS else 1
_CELL_POINTS = 200 * _VECTORS
_SAMPLE_STEP = 17
# Bounds are loosened by this share of the scores' size, far more than float32 rounds them.
_SLACK = 2e-5


@kernel
def score_rows(centres: np.ndarray) -> np.ndarray:
    count, dimensions = centres.shape
    rows = np.zeros((count, dimensions + 2), np.float32)
    for c in range(count):
        rows[c, dimensions + 1] = c
        for d in range(dimensions):
            rows[c, d] = -2 * centres[c, d]
            rows[c, dimensions] += centres[c, d] * centres[c, d]
    return rows


@helper
def _entry(rows: np.ndarray, candidates: np.ndarray, at: int, column: int, axes: Axes) -> Any:
    return repeat(rows, np.int64(candidates[np.uint64(at)]) * (len(axes) + 2) + column)


@helper
def _scan(
    tile: np.ndarray,
    size: int,
    rows: np.ndarray,
    candidates: np.ndarray,
    count: int,
    winners: np.ndarray,
    axes: Axes,
) -> None:
    """For each point of the tile, the best of `count` candidate rows."""
    for spare in range(count, count + _CENTRES - 1):
        candidates[spare] = candidates[count - 1]
    scores, best, winner = registers(), registers(), registers()
    for start in range(0, size, _VECTORS * WIDTH):
        for v in range(_VECTORS):
            best[v], winner[v] = splat(np.inf), splat(0)
        for at in range(0, count, _CENTRES):
            if not MANY_REGISTERS:
                # This store stops the compiler from hoisting the tile's loads out of the loop,
                # which would spill them to unaligned stack slots.
                winners[np.uint64(start)] = 0
            for s in range(_CENTRES * _VECTORS):
                scores[s] = _entry(rows, candidates, at + s // _VECTORS, len(axes), axes)
            for axis in range(len(axes)):
                for s in range(_CENTRES * _VECTORS):
                    x = load(tile, axis * _TILE + start + s % _VECTORS * WIDTH)
                    factor = _entry(rows, candidates, at + s // _VECTORS, axis, axes)
                    scores[s] = fma(x, factor, scores[s])
            for s in range(_CENTRES * _VECTORS):
                v = s % _VECTORS
                index = _entry(rows, candidates, at + s // _VECTORS, len(axes) + 1, axes)
                winner[v] = if_less(scores[s], best[v], index, winner[v])
                best[v] = if_less(scores[s], best[v], scores[s], best[v])
        for v in range(_VECTORS):
            store(winners, start + v * WIDTH, winner[v])


@kernel
def nearest(points: np.ndarray, rows: np.ndarray, axes: Axes) -> np.ndarray:
    """The index of the nearest centre for each point."""
    size = points.shape[1]
    labels = np.empty(size, np.int32)
    winners = np.empty(_TILE, np.float32)
    tile = np.zeros((len(axes), _TILE), np.float32)
    everyone = np.empty(len(rows) + _CENTRES, np.uint32)
    for c in range(len(rows)):
        everyone[c] = c
    for start in range(0, size, _TILE):
        filled = min(_TILE, size - start)
        for d in range(len(axes)):
            source = points[d, start:]
            for i in range(filled):
                tile[d, i] = source[i]
        _scan(tile, filled, rows, everyone, len(rows), winners, axes)
        target = labels[start:]
        for i in range(filled):
            target[i] = np.int32(winners[i])
    return labels


@kernel
def count_plain(
    points: np.ndarray, owner: int, rows: np.ndarray, counts: np.ndarray, axes: Axes
) -> None:
    """Add each point to counts[dictionary, owner, its nearest centre]. `points` may be a view."""
    for start in range(0, points.shape[1], _HELD_POINTS):
        held = np.empty((len(axes), min(_HELD_POINTS, points.shape[1] - start)), np.float32)
        for d in range(len(axes)):
            for i in range(held.shape[1]):
                held[d, i] = points[d, np.uint64(start + i)]
        for s in range(len(rows)):
            own = counts[s, owner]
            for label in nearest(held, rows[s], axes):
                own[np.uint64(label)] += 1


@helper
def _grow_tree(points: np.ndarray, depth: int, axes: Axes) -> tuple[np.ndarray, np.ndarray]:
    """A k-d tree in heap order that halves a sample at the mean of its widest axis."""
    sample = np.empty((-(-points.shape[1] // _SAMPLE_STEP), len(axes)), np.float32)
    node_of = np.empty(len(sample), np.uint32)
    for i in range(len(sample)):
        node_of[i] = 1
        for d in range(len(axes)):
            sample[i, d] = points[d, i * _SAMPLE_STEP]
    axis, threshold = np.zeros(1 << depth, np.uint32), np.zeros(1 << depth, np.float32)
    moments = np.zeros((1 << depth, 2 * len(axes) + 1), np.float32)
    for level in range(depth):
        for i in range(len(sample)):
            node = node_of[i]
            moments[node, 2 * len(axes)] += 1
            for d in range(len(axes)):
                moments[node, d] += sample[i, d]
                moments[node, len(axes) + d] += sample[i, d] * sample[i, d]
        for node in range(1 << level, 2 << level):
            members, widest = max(moments[node, 2 * len(axes)], 1), -np.inf
            for d in range(len(axes)):
                mean = moments[node, d] / members
                spread = moments[node, len(axes) + d] / members - mean * mean
                if spread > widest:
                    widest, axis[node], threshold[node] = spread, d, mean
        for i in range(len(sample)):
            node = node_of[i]
            node_of[i] = 2 * node + (sample[i, axis[node]] > threshold[node])
    return axis, threshold


@helper
def _sort_into_cells(points: np.ndarray, owner: np.ndarray, axes: Axes) -> Any:
    """Records (point, owner) in order of their cell, and where each cell ends."""
    size = points.shape[1]
    depth = int(np.log2(max(size / _CELL_POINTS, 1)) + 0.5)
    axis, threshold = _grow_tree(points, depth, axes)
    cell_of = np.empty(size, np.uint32)
    cell_of[:] = 1
    for start in range(0, size, _TILE):
        for _ in range(depth):
            for i in range(np.uint64(start), np.uint64(min(start + _TILE, size))):
                node = cell_of[i]
                cell_of[i] = 2 * node + (points[axis[node], i] > threshold[node])
    ends = np.zeros((2 << depth) + 1, np.uint32)
    for i in range(size):
        ends[cell_of[i] + np.uint32(1)] += 1
    for cell in range(1, len(ends)):
        ends[cell] += ends[cell - 1]
    records = np.empty((size, len(axes) + 1), np.float32)
    for i in range(size):
        place = ends[cell_of[i]]
        ends[cell_of[i]] += 1
        for d in range(len(axes)):
            records[place, d] = points[d, i]
        records[place, len(axes)] = owner[i]
    return records, ends[1 << depth : 2 << depth]


@helper
def _shortlist(
    columns: np.ndarray,
    box: np.ndarray,
    radius: float,
    slack: float,
    scores: np.ndarray,
    candidates: np.ndarray,
    axes: Axes,
) -> int:
    """List the centres that can be nearest somewhere in a cell; returns how many there are.

    The difference of two scores is linear in the point. So a centre that loses to the favourite
    at the cell's middle, by more than the difference can change within the cell, never wins.
    """
    padded = columns.shape[1]
    for start in range(0, padded, WIDTH):
        score = load(columns, len(axes) * padded + start)
        for d in range(len(axes)):
            score = fma(load(columns, d * padded + start), repeat(box, d), score)
        store(scores, start, score)
    lowest, where = load(scores, 0), splat(0)
    for start in range(WIDTH, padded, WIDTH):
        score = load(scores, start)
        where = if_less(score, lowest, start, where)
        lowest = if_less(score, lowest, score, lowest)
    store(scores, padded, lowest)
    store(scores, padded + WIDTH, where)
    lane, low = 0, scores[padded]
    for other in range(1, WIDTH):
        value = scores[np.uint64(padded + other)]
        lane, low = other if value < low else lane, min(low, value)
    favourite = np.int64(scores[padded + WIDTH + lane]) + lane

    count = 0
    for start in range(0, padded, WIDTH):
        over_box, squared = splat(0), splat(0)
        for d in range(len(axes)):
            slope = load(columns, d * padded + start) - repeat(columns, d * padded + favourite)
            over_box = fma(magnitude(slope), repeat(box, len(axes) + d), over_box)
            squared = fma(slope, slope, squared)
        over_ball = sqrt(squared) * radius
        reach = if_less(over_box, over_ball, over_box, over_ball)
        possible = bits_less(load(scores, start) - reach, low + slack)
        while possible:
            candidates[np.uint64(count)] = start + trailing_zeros(possible)
            count += 1
            possible &= possible - 1
    return count


@helper
def _enclose(tile: np.ndarray, size: int, box: np.ndarray, work: np.ndarray, axes: Axes) -> float:
    """Set `box` to the middle and half-widths of the tile's points; returns their radius."""
    for d in range(len(axes)):
        low = high = load(tile, d * _TILE)
        for start in range(WIDTH, size, WIDTH):
            value = load(tile, d * _TILE + start)
            low, high = if_less(value, low, value, low), if_less(high, value, value, high)
        store(work, 0, low)
        store(work, WIDTH, high)
        least, most = work[0], work[WIDTH]
        for lane in range(1, WIDTH):
            least, most = min(least, work[lane]), max(most, work[WIDTH + lane])
        box[0, d], box[1, d] = (most + least) / 2, (most - least) / 2
    farthest = splat(0)
    for start in range(0, size, WIDTH):
        squared = splat(0)
        for d in range(len(axes)):
            offset = load(tile, d * _TILE + start) - repeat(box, d)
            squared = fma(offset, offset, squared)
        farthest = if_less(farthest, squared, squared, farthest)
    store(work, 0, farthest)
    largest = work[0]
    for lane in range(1, WIDTH):
        largest = max(largest, work[lane])
    return np.sqrt(largest)


@kernel
def count_pruned(
    points: np.ndarray, owner: np.ndarray, rows: np.ndarray, counts: np.ndarray, axes: Axes
) -> None:
    """The same counts as `count_plain`, with an owner for each point, from far fewer distances.

    Points are sorted once into small cells, which then serve every dictionary in `rows`.
    """
    dictionaries, centres, _ = rows.shape
    padded = whole_lanes(centres)
    columns = np.zeros((dictionaries, len(axes) + 1, padded), np.float32)
    columns[:, len(axes)] = np.inf
    longest = 0.0
    for s in range(dictionaries):
        for c in range(centres):
            longest = max(longest, rows[s, c, len(axes)])
            for d in range(len(axes) + 1):
                columns[s, d, c] = rows[s, c, d]

    records, ends = _sort_into_cells(points, owner, axes)
    tile = np.zeros((len(axes), _TILE), np.float32)
    owners = np.empty(_TILE, np.uint32)
    box = np.empty((2, len(axes)), np.float32)
    winners, candidates = np.empty(_TILE, np.float32), np.empty(padded + _CENTRES, np.uint32)
    scores = np.empty(padded + 2 * WIDTH, np.float32)
    start = 0
    for end in ends:
        while start < end:
            size = min(_TILE, end - start)
            for i in range(whole_lanes(size)):
                record = np.uint64(start + min(i, size - 1))
                for d in range(len(axes)):
                    tile[d, i] = records[record, d]
                owners[i] = np.uint32(records[record, len(axes)])
            start += size
            radius = _enclose(tile, size, box, scores, axes)
            squared_norm = radius * radius
            for d in range(len(axes)):
                squared_norm += box[0, d] * box[0, d]
            slack = _SLACK * (squared_norm + longest) + 1e-30
            for s in range(dictionaries):
                count = _shortlist(columns[s], box, radius, slack, scores, candidates, axes)
                _scan(tile, size, rows[s], candidates, count, winners, axes)
                for i in range(size):
                    counts[s, owners[i], np.uint32(np.int32(winners[i]))] += 1
