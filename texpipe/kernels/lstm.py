"""The 2D LSTM's forward and backward passes, one patch at a time, with hidden units in the lanes.

A patch is a grid of windows, as rows in reading order. With `units` the hidden size rounded up to
whole vectors, and `cells` and `sources` rounded up to multiples of `ROWS`:

    windows    (patches, cells, at least sources, and room for the last h as whole vectors)
    matrix     (4, sources, 5 * units)   by scan direction; gates in the order i, f1, f2, g, o
    peepholes  (4, 9, units)             for i, f1, f2, o; then the five gates' biases
    output     (classes, 4 * units + 1)  its last column is the bias

A cell's sources are its window's inputs, then h of its neighbours in the column and in the row.
The backward pass writes those h beside the inputs, so that one product gives the matrix's
gradient. Padding holds zeros, and its gradient is zero.
"""

from typing import Any

import numpy as np

from texpipe.kernels.jit import helper, kernel
from texpipe.kernels.lanes import (
    MANY_REGISTERS,
    WIDTH,
    fma,
    if_less,
    load,
    registers,
    repeat,
    splat,
    store,
)

ROWS = 5
GATES = 5
# Vectors of a product's row, and cells of the backward pass, that share their loads.
_ACROSS, _CELLS = (GATES, 4) if MANY_REGISTERS else (1, 2)

# One element for each vector of hidden units. Its length is part of its type, and so a constant.
Vectors = tuple[int, ...]
Weights = tuple[np.ndarray, np.ndarray, np.ndarray]


@helper
def _clip(x: Any, limit: Any) -> Any:
    """NaN passes through, so that divergence shows in the loss."""
    return if_less(x, -limit, -limit, if_less(limit, x, limit, x))


@helper
def _scaled_tanh(x: Any, z: float) -> Any:
    """tanh(x / z) / z, from a minimax rational fit that is within 3e-6 of tanh everywhere."""
    x = _clip(x, 7.0 * z)
    s, w = x * x, z * z
    odd = fma(fma(s, 0.027607743 / w, 15.995693), s, 864.22465 * w)
    even = fma(s + 148.03114 * w, s, 3205.7802 * w * w)
    return x * fma(odd, s, 7024.9492 * w * w) / fma(even, s, 7024.9795 * w * w * w)


@helper
def _tanh(x: Any) -> Any:
    return _scaled_tanh(x, 1.0)


@helper
def _sigmoid(x: Any) -> Any:
    return _scaled_tanh(x, 2.0) + 0.5


@helper
def _aligned(size: int) -> np.ndarray:
    """Uninitialised float32 that starts on a cache line, so that each vector fills just one."""
    spare = np.empty(size + 16, np.float32)
    start = (64 - np.int64(spare.ctypes.data) % 64) // 4
    return spare[start : start + size]


@kernel
def _multiply(
    a: np.ndarray, row_step: int, step: int, depth: int, b: np.ndarray, c: np.ndarray, add: bool
) -> None:
    """c = a @ b, or c += it. `a` is read by its steps, so it may be transposed."""
    rows, columns = c.shape
    sums = registers()
    for column in range(0, columns, _ACROSS * WIDTH):
        for row in range(0, rows, ROWS):
            out = row * columns + column
            for r in range(ROWS):
                for v in range(_ACROSS):
                    sums[r * _ACROSS + v] = (
                        load(c, out + r * columns + v * WIDTH) if add else splat(0)
                    )
            for k in range(depth):
                for r in range(ROWS):
                    factor = repeat(a, (row + r) * row_step + k * step)
                    for v in range(_ACROSS):
                        term = load(b, k * columns + column + v * WIDTH)
                        sums[r * _ACROSS + v] = fma(factor, term, sums[r * _ACROSS + v])
            for r in range(ROWS):
                for v in range(_ACROSS):
                    store(c, out + r * columns + v * WIDTH, sums[r * _ACROSS + v])


@kernel
def _scan_order(height: int, width: int, outside: int) -> tuple[np.ndarray, np.ndarray]:
    """Each direction's cells, diagonal by diagonal, and where each diagonal starts.

    A cell is listed with the two neighbours before it and the two after it. The cells of one
    diagonal are independent, which lets the processor overlap their work.
    """
    order = np.empty((4, height * width, 5), np.int64)
    starts = np.zeros(height + width, np.int64)
    for direction in range(4):
        down, right = 1 - 2 * (direction // 2), 1 - 2 * (direction % 2)
        place = 0
        for diagonal in range(height + width - 1):
            for i in range(max(0, diagonal - width + 1), min(height, diagonal + 1)):
                j = diagonal - i
                y, x = i if down > 0 else height - 1 - i, j if right > 0 else width - 1 - j
                cell = order[direction, place, 0] = y * width + x
                order[direction, place, 1] = cell - down * width if i else outside
                order[direction, place, 2] = cell - right if j else outside
                order[direction, place, 3] = cell + down * width if i < height - 1 else outside
                order[direction, place, 4] = cell + right if j < width - 1 else outside
                place += 1
            starts[diagonal + 1] = place
    return order, starts


@kernel
def _forward(
    order: np.ndarray,
    starts: np.ndarray,
    recurrent: np.ndarray,
    peepholes: np.ndarray,
    hidden: int,
    forget: float,
    gates: np.ndarray,
    states: np.ndarray,
    collapsed: np.ndarray,
    vectors: Vectors,
) -> None:
    """One direction. `gates` comes in as the inputs' contribution, and leaves activated.

    `states` is (cells + 1, 3, units): c, tanh(c) and h, with zeros for outside the grid.
    """
    units = len(vectors) * WIDTH
    collapsed[:] = 0
    for diagonal in range(len(starts) - 1):
        first, last = starts[diagonal], starts[diagonal + 1]
        for place in range(first, last):
            cell = order[place, 0]
            for u in range(0, units, WIDTH):
                at = cell * GATES * units + u
                i = load(gates, at) + load(peepholes, 4 * units + u)
                f1 = load(gates, at + units) + load(peepholes, 5 * units + u)
                f2 = load(gates, at + 2 * units) + load(peepholes, 6 * units + u)
                g = load(gates, at + 3 * units) + load(peepholes, 7 * units + u)
                o = load(gates, at + 4 * units) + load(peepholes, 8 * units + u)
                for n in range(2):
                    source = (order[place, 1 + n] * 3 + 2) * units
                    for k in range(hidden):
                        h, row = repeat(states, source + k), (n * hidden + k) * GATES * units + u
                        i = fma(h, load(recurrent, row), i)
                        f1 = fma(h, load(recurrent, row + units), f1)
                        f2 = fma(h, load(recurrent, row + 2 * units), f2)
                        g = fma(h, load(recurrent, row + 3 * units), g)
                        o = fma(h, load(recurrent, row + 4 * units), o)
                c1 = load(states, order[place, 1] * 3 * units + u)
                c2 = load(states, order[place, 2] * 3 * units + u)
                store(gates, at, fma(load(peepholes, u), c1 + c2, i))
                store(gates, at + units, fma(load(peepholes, units + u), c1, f1))
                store(gates, at + 2 * units, fma(load(peepholes, 2 * units + u), c2, f2))
                store(gates, at + 3 * units, g)
                store(gates, at + 4 * units, o)
        for place in range(first, last):
            for u in range(0, units, WIDTH):
                at = order[place, 0] * GATES * units + u
                i, g = _sigmoid(load(gates, at)), _tanh(load(gates, at + 3 * units))
                f1 = _sigmoid(load(gates, at + units))
                f2 = _sigmoid(load(gates, at + 2 * units))
                c1 = load(states, order[place, 1] * 3 * units + u)
                c2 = load(states, order[place, 2] * 3 * units + u)
                c = fma(fma(f1, c1, f2 * c2), forget, i * g)
                store(gates, at, i)
                store(gates, at + units, f1)
                store(gates, at + 2 * units, f2)
                store(gates, at + 3 * units, g)
                store(states, order[place, 0] * 3 * units + u, c)
        for place in range(first, last):
            for u in range(0, units, WIDTH):
                at, state = order[place, 0] * GATES * units + u, order[place, 0] * 3 * units + u
                c = load(states, state)
                o = _sigmoid(fma(load(peepholes, 3 * units + u), c, load(gates, at + 4 * units)))
                squashed = _tanh(c)
                store(gates, at + 4 * units, o)
                store(states, state + units, squashed)
                store(states, state + 2 * units, o * squashed)
                store(collapsed, u, fma(o, squashed, load(collapsed, u)))


@kernel
def _backward(
    order: np.ndarray,
    starts: np.ndarray,
    transposed: np.ndarray,
    peepholes: np.ndarray,
    hidden: int,
    forget: float,
    limit: float,
    gates: np.ndarray,
    states: np.ndarray,
    from_output: np.ndarray,
    flows: np.ndarray,
    windows: np.ndarray,
    inputs: int,
    peephole_gradient: np.ndarray,
    vectors: Vectors,
) -> None:
    """One direction. `gates` leaves as the errors of the gates' inputs, clipped to `limit`.

    `flows` is (cells + 1, 4, units): what a cell sends back to its neighbours' c, then their h.
    `transposed` is the recurrent weights as (5 * units, 2, units).
    """
    units, sums = len(vectors) * WIDTH, registers()
    for diagonal in range(len(starts) - 2, -1, -1):
        first, last = starts[diagonal], starts[diagonal + 1]
        for place in range(first, last):
            cell, below, beside = order[place, 0], order[place, 3] * 4, order[place, 4] * 4
            for u in range(0, units, WIDTH):
                at, state = cell * GATES * units + u, cell * 3 * units + u
                dh = load(flows, (below + 2) * units + u) + load(flows, (beside + 3) * units + u)
                dh = dh + load(from_output, u)
                o, squashed = load(gates, at + 4 * units), load(states, state + units)
                do = _clip(dh * squashed * (o - o * o), limit)
                dc = load(flows, below * units + u) + load(flows, (beside + 1) * units + u)
                dc = fma(dh * o, 1.0 - squashed * squashed, dc)
                dc = fma(do, load(peepholes, 3 * units + u), dc)
                store(gates, at + 4 * units, do)
                _accumulate(peephole_gradient, 3 * units + u, do, load(states, state))

                i, g = load(gates, at), load(gates, at + 3 * units)
                di = _clip(dc * g * (i - i * i), limit)
                store(gates, at, di)
                store(gates, at + 3 * units, _clip(dc * i * (1.0 - g * g), limit))
                for n in range(2):
                    gate = (1 + n) * units
                    f = load(gates, at + gate)
                    before = load(states, order[place, 1 + n] * 3 * units + u)
                    carried = dc * f * forget
                    df = _clip(carried * before * (1.0 - f), limit)
                    store(gates, at + gate, df)
                    _accumulate(peephole_gradient, u, di, before)
                    _accumulate(peephole_gradient, gate + u, df, before)
                    carried = fma(
                        di, load(peepholes, u), fma(df, load(peepholes, gate + u), carried)
                    )
                    store(flows, (cell * 4 + n) * units + u, carried)
            for k in range(0, GATES * units, WIDTH):
                _accumulate(
                    peephole_gradient, 4 * units + k, load(gates, cell * GATES * units + k), 1.0
                )
            for n in range(2):
                for u in range(0, units, WIDTH):
                    h = load(states, (order[place, 1 + n] * 3 + 2) * units + u)
                    store(windows, cell * windows.shape[1] + inputs + n * hidden + u, h)
        for place in range(first, last, _CELLS):
            for u in range(0, units, WIDTH):
                # Two sums for each cell: what it sends to its neighbour in the column, and the row.
                for s in range(2 * _CELLS):
                    sums[s] = splat(0)
                for gate in range(GATES):
                    for k in range(gate * units, gate * units + hidden):
                        for s in range(2 * _CELLS):
                            cell = order[min(place + s // 2, last - 1), 0]
                            weight = load(transposed, (2 * k + s % 2) * units + u)
                            sums[s] = fma(repeat(gates, cell * GATES * units + k), weight, sums[s])
                for s in range(2 * _CELLS):
                    cell = order[min(place + s // 2, last - 1), 0]
                    store(flows, (cell * 4 + 2 + s % 2) * units + u, sums[s])


@helper
def _accumulate(total: np.ndarray, offset: int, a: Any, b: Any) -> None:
    store(total, offset, fma(a, b, load(total, offset)))


@kernel
def run(
    windows: np.ndarray,
    height: int,
    width: int,
    weights: Weights,
    inputs: int,
    hidden: int,
    vectors: Vectors,
    forget: float,
    targets: np.ndarray,
    limit: float,
    gradient: Weights,
) -> np.ndarray:
    """Each patch's log probabilities.

    If `targets`, shaped (patches, classes), is not empty, the gradient of the summed
    cross-entropy is added to `gradient`.
    """
    matrix, peepholes, output = weights
    patches, padded, stride = windows.shape
    cells, units, classes = height * width, len(vectors) * WIDTH, len(output)
    order, starts = _scan_order(height, width, padded)
    gates = _aligned(4 * padded * GATES * units).reshape(4, padded, -1)
    states = _aligned(4 * (padded + 1) * 3 * units).reshape(4, -1, 3, units)
    flows = _aligned((padded + 1) * 4 * units).reshape(-1, 4, units)
    states[:, padded] = flows[padded] = 0
    collapsed = np.full(4 * units + 1, cells, np.float32)
    from_output = np.empty(4 * units, np.float32)
    transposed = _aligned(4 * GATES * units * 2 * units).reshape(4, -1, 2, units)
    transposed[:] = 0
    for d, n, u in np.ndindex(4, 2, hidden):
        for k in range(GATES * units):
            transposed[d, k, n, u] = matrix[d, inputs + n * hidden + u, k]

    result = np.zeros((patches, classes))
    for patch in range(patches):
        x, logits = windows[patch], result[patch]
        for d in range(4):
            _multiply(x, stride, 1, inputs, matrix[d], gates[d], False)
            network = matrix[d, inputs:], peepholes[d], hidden, forget
            work = gates[d], states[d], collapsed[d * units : (d + 1) * units]
            _forward(order[d], starts, *network, *work, vectors)
        for k in range(len(collapsed)):
            for c in range(classes):
                logits[c] += output[c, k] * collapsed[k]
        logits -= logits.max()
        logits -= np.log(np.exp(logits).sum())
        if not len(targets):
            continue

        from_output[:] = 0
        for c in range(classes):
            error = np.exp(logits[c]) - targets[patch, c]
            # Such errors move nothing, and their products would be slow subnormal numbers.
            error = np.float32(0 if abs(error) < 1e-10 else error)
            for k in range(len(collapsed)):
                gradient[2][c, k] += error * collapsed[k]
            for k in range(len(from_output)):
                from_output[k] += error * output[c, k]
        # The last direction's work is still in the cache.
        for d in range(3, -1, -1):
            reverse = transposed[d], peepholes[d], hidden, forget, limit
            back = gates[d], states[d], from_output[d * units :], flows, x, inputs, gradient[1][d]
            _backward(order[d], starts, *reverse, *back, vectors)
            _multiply(x, 1, stride, cells, gates[d], gradient[0][d], True)
    return result
