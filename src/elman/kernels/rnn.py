"""Kernels for training: the recurrence and its backpropagation through time.

Sequences are packed as in torch: longest first, with step `t` of sequence `i` in row
`offsets[t] + i`. Inputs with no columns mean that the input projection is precomputed, and an
initial state with no rows means zeros. A call covers the sequences from `low` up to `high`, so that
threads can divide a batch.
"""

from typing import NamedTuple

import numpy as np

from elman.kernels.gemm import add_product, set_product
from elman.kernels.jit import kernel
from elman.kernels.packing import PANEL_WIDTH
from elman.kernels.simd import LANES, load, maximum, select_if_greater, store, tanh
from elman.runtime.array_types import Array

BLOCK = 48  # rows per GEMM call, so that they stay in the cache


class PackedBatch(NamedTuple):
    inputs: Array
    initial: Array
    offsets: Array
    input_matrix: Array  # W_ih
    matrix: Array  # W_hh
    relu: bool
    states: Array


class GradientBuffers(NamedTuple):
    states: Array  # given
    initial: Array  # zeros on entry
    inputs: Array  # not computed if it has no rows


@kernel
def _allocate_zeros(rows: int, columns: int) -> Array:
    memory = np.zeros(rows * columns + 16, np.float32)
    start = -np.int64(memory.ctypes.data) % 64 // 4  # of a cache line
    return memory[start : start + rows * columns].reshape(rows, columns)


@kernel
def _pack_panels(matrix: Array) -> Array:
    """`pack_panels` inside a kernel; in NumPy it would take a sixth of a small batch's time."""
    depth, columns = matrix.shape
    count = -(-columns // PANEL_WIDTH)
    panels = _allocate_zeros(count * depth, PANEL_WIDTH).reshape(count, depth, PANEL_WIDTH)
    for panel in range(count):
        left = np.uint64(panel * PANEL_WIDTH)
        for step in range(depth):
            for k in range(np.uint64(min(PANEL_WIDTH, columns - panel * PANEL_WIDTH))):
                panels[panel, step, k] = matrix[step, left + k]
    return panels


@kernel
def run_forward(batch: PackedBatch, bias: Array, low: int, high: int) -> None:
    """Fill `batch.states` with h[t] = f(x[t] W_ih' + bias + h[t-1] W_hh')."""
    inputs, initial, offsets, input_matrix, matrix, relu, states = batch
    width = states.shape[1]
    input_panels, panels = _pack_panels(input_matrix.T), _pack_panels(matrix.T)
    for t in range(len(offsets) - 1):
        previous_states = states[offsets[t - 1] :] if t else initial
        end = min(offsets[t + 1] - offsets[t], high)
        for first in range(low, end, BLOCK):
            start = offsets[t] + first
            size, block = min(BLOCK, end - first), states[start:]
            if inputs.shape[1]:
                for i in range(size):
                    for j in range(0, width, LANES):
                        store(block, i, j, load(bias, 0, j))
                add_product(block, None, inputs[start:], None, size, input_panels, None)
            if len(previous_states):
                add_product(block, None, previous_states[first:], None, size, panels, None)
            for i in range(size):
                for j in range(0, width, LANES):
                    value = load(block, i, j)
                    store(block, i, j, maximum(value, 0.0) if relu else tanh(value))


@kernel
def run_backward(
    batch: PackedBatch, buffers: GradientBuffers, low: int, high: int
) -> tuple[Array, Array, Array]:
    """Fill `buffers`, and return the gradients of W_ih, W_hh and the bias."""
    inputs, initial, offsets, input_matrix, matrix, relu, states = batch
    gradients, recurrent_gradients, input_gradients = buffers
    width, columns = states.shape[1], inputs.shape[1]
    input_panels, panels = _pack_panels(input_matrix), _pack_panels(matrix)
    bias_gradient = _allocate_zeros(1, width)
    input_weight_gradient = _allocate_zeros(columns, width)
    weight_gradient = _allocate_zeros(width, width)
    # The gradients of a block's input projections, in both layouts.
    block = _allocate_zeros(BLOCK, width)
    flat_panels = _allocate_zeros(width // PANEL_WIDTH * BLOCK, PANEL_WIDTH)
    block_panels = flat_panels.reshape(-1, BLOCK, PANEL_WIDTH)
    for t in range(len(offsets) - 2, -1, -1):
        previous_states = states[offsets[t - 1] :] if t else initial
        end = min(offsets[t + 1] - offsets[t], high)
        for first in range(low, end, BLOCK):
            start = offsets[t] + first
            size = min(BLOCK, end - first)
            terms = block if columns else input_gradients[start:]
            for i in range(size):
                for j in range(0, width, LANES):
                    state = load(states, start + i, j)
                    gradient = load(gradients, start + i, j)
                    gradient += load(recurrent_gradients, first + i, j)
                    if relu:
                        gradient = select_if_greater(state, 0.0, gradient)
                    else:
                        gradient = gradient * (1.0 - state * state)
                    store(terms, i, j, gradient)
                    store(flat_panels, j // PANEL_WIDTH * BLOCK + i, j % PANEL_WIDTH, gradient)
                    store(bias_gradient, 0, j, load(bias_gradient, 0, j) + gradient)
            if len(previous_states):
                set_product(recurrent_gradients[first:], None, terms, None, size, panels, None)
                previous = previous_states[first : first + size].T
                add_product(weight_gradient, None, previous, None, width, block_panels, None)
            if columns:
                block_inputs = inputs[start : start + size].T
                add_product(
                    input_weight_gradient, None, block_inputs, None, columns, block_panels, None
                )
            if columns and len(input_gradients):
                set_product(input_gradients[start:], None, terms, None, size, input_panels, None)
    return input_weight_gradient.T.copy(), weight_gradient.T.copy(), bias_gradient[0]


@kernel
def pool_forward(states: Array, offsets: Array, pooled: Array) -> None:
    """Raise `pooled[i]` to the largest state of sequence `i`, unit by unit."""
    for t in range(len(offsets) - 1):
        for i in range(offsets[t + 1] - offsets[t]):
            for j in range(0, states.shape[1], LANES):
                store(pooled, i, j, maximum(load(pooled, i, j), load(states, offsets[t] + i, j)))


@kernel
def pool_backward(
    states: Array, offsets: Array, pooled: Array, gradients: Array, out: Array
) -> None:
    """Route each unit's gradient to the step that set its maximum."""
    for t in range(len(offsets) - 1):
        for i in range(offsets[t + 1] - offsets[t]):
            for j in range(0, states.shape[1], LANES):
                gradient = load(gradients, i, j)
                masked = select_if_greater(
                    load(pooled, i, j), load(states, offsets[t] + i, j), gradient
                )
                store(out, offsets[t] + i, j, gradient - masked)
