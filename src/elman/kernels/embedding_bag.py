"""Kernels for training an embedding bag.

Bag `i` is `rows[ends[i]:ends[i + 1]]`, and entry `k` has the weight `weights[k]`.
"""

import math

from elman.kernels.jit import kernel
from elman.kernels.simd import LANES, load, prefetch, reduce_sum, splat, store
from elman.runtime.array_types import Array

_PREFETCH_DISTANCE = 16  # in table rows


@kernel
def sum_bags(table: Array, rows: Array, weights: Array, ends: Array, out: Array) -> None:
    fetched = 0
    for i in range(len(ends) - 1):
        while fetched < min(ends[i + 1] + _PREFETCH_DISTANCE, len(rows)):
            prefetch(table, rows[fetched])
            fetched += 1
        for j in range(0, table.shape[1], 2 * LANES):
            left = right = splat(0.0)
            for k in range(ends[i], ends[i + 1]):
                left += load(table, rows[k], j) * weights[k]
                right += load(table, rows[k], j + LANES) * weights[k]
            store(out, i, j, left)
            store(out, i, j + LANES, right)


@kernel
def apply_adagrad_step(
    table: Array,
    squares: Array,
    rows: Array,
    weights: Array,
    ends: Array,
    gradients: Array,
    learning_rate: float,
) -> None:
    """One Adagrad step, with one sum of mean squared gradients per table row."""
    width = table.shape[1]
    for i in range(len(ends) - 1):
        lanes = splat(0.0)
        for j in range(0, width, LANES):
            lanes += load(gradients, i, j) * load(gradients, i, j)
        square = reduce_sum(lanes) / width
        for k in range(ends[i], ends[i + 1]):
            squares[rows[k]] += square * weights[k] * weights[k]
    for i in range(len(ends) - 1):
        for k in range(ends[i], ends[i + 1]):
            prefetch(table, rows[min(k + _PREFETCH_DISTANCE, len(rows) - 1)])
            step = learning_rate * weights[k] / math.sqrt(squares[rows[k]])
            for j in range(0, width, LANES):
                store(table, rows[k], j, load(table, rows[k], j) - load(gradients, i, j) * step)
