"""The recurrence for inference. Texts with a common prefix share its states."""

from typing import NamedTuple

import numpy as np

from elman.kernels.gemm import set_product
from elman.kernels.jit import StaticSize, allocation_free_kernel, inlined, make_static_size
from elman.kernels.packing import (
    PANEL_WIDTH,
    allocate_aligned_zeros,
    pack_padded_panels,
    pad_columns,
)
from elman.kernels.simd import (
    LANES,
    load,
    load_static_row,
    load_sum,
    maximum,
    minimum,
    prefetch,
    store,
    store_row_maximum,
    tanh,
)
from elman.model.model import Model
from elman.preprocessing.hashing import fill_step_ngrams
from elman.preprocessing.vocabulary import BEGIN, END
from elman.runtime.array_types import Array

ROW_BITS = 16  # a sort key ends with the row index, so a call takes at most 2^16 texts
_KEY_TOKENS = 7
_TREE_BYTES = 350_000  # of one depth's states and products: they stay in the second-level cache
_PREFETCH_DISTANCE = 24  # in nodes
_ROW_MASK = (1 << ROW_BITS) - 1


class RecurrenceTables(NamedTuple):
    """The directions' parameters, with the hidden size padded to whole panels."""

    table: Array  # the directions' input tables, one after the other
    panels: Array  # (directions, ...)
    vectors: Array  # (directions, 3, width): weight scales, table scales, 1 / state scales
    vocabulary_size: int
    is_book: bool
    clip_value: float
    panel_count: StaticSize
    order_count: StaticSize


class RecurrenceWorkspace(NamedTuple):
    """One depth of the prefix tree."""

    states: Array  # (capacity, width)
    maxima: Array  # (2 * capacity, width): of this depth and the previous one
    products: Array  # float32 (capacity, width)
    table_rows: Array  # (capacity, orders)
    indices: Array  # (4, capacity)


def build_recurrence_tables(model: Model) -> RecurrenceTables:
    network, directions = model.network, model.network.directions
    is_book = network.recipe == "book"
    tables = [part.table.dequantize() if is_book else part.table.values for part in directions]
    table = pad_columns(np.concatenate(tables))
    vectors = [
        np.stack((part.weights.scales, part.table.scales, 1 / part.state_scales))
        for part in directions
    ]
    return RecurrenceTables(
        table,
        _stack_aligned([pack_padded_panels(part.weights.values) for part in directions]),
        _stack_aligned([pad_columns(rows) for rows in vectors]),
        len(model.vocabulary),
        is_book,
        network.clip_value,
        make_static_size(table.shape[1] // PANEL_WIDTH),
        make_static_size(network.orders),
    )


def _stack_aligned(arrays: list[Array]) -> Array:
    out = allocate_aligned_zeros((len(arrays), *arrays[0].shape), arrays[0].dtype)
    return np.stack(arrays, out=out)


def allocate_recurrence_workspace(tables: RecurrenceTables) -> RecurrenceWorkspace:
    width, dtype = tables.table.shape[1], tables.table.dtype
    capacity = _TREE_BYTES // (max(width, 64) * 8) + 1
    return RecurrenceWorkspace(
        allocate_aligned_zeros((capacity, width), dtype),
        allocate_aligned_zeros((2 * capacity, width), dtype),
        allocate_aligned_zeros((capacity, width), np.float32),
        np.empty((capacity, len(tables.order_count)), np.int64),
        np.empty((4, capacity), np.int64),
    )


@allocation_free_kernel
def compute_prefix_keys(tokens: Array, starts: Array, keys: Array) -> None:
    """Fill `keys`, so that sorting row 0 groups texts by prefix, and row 1 by suffix."""
    for direction_index in range(len(keys)):
        for row in range(keys.shape[1]):
            length = starts[row + 1] - starts[row] - 1
            boundary, stride = starts[row] + length * direction_index, 1 - 2 * direction_index
            key = 0
            for t in range(1, _KEY_TOKENS + 1):
                key = key << 6 | tokens[boundary + stride * min(t, length)] & 63
            keys[direction_index, row] = key << ROW_BITS | row


@inlined
def _descend_tree(
    tokens: Array, indices: Array, active_count: int, stride: int, is_book: bool
) -> tuple[int, int, int]:
    """Move `texts[:active_count]` one level down the prefix tree; those that end go to `finished`.

    A text is position << 32 | row << 16 | its node, and a node is position << 32 | its index in
    `parents`. Return the counts of remaining texts, nodes and parents. There is no branch, since
    lengths and shared prefixes are unpredictable.
    """
    texts, finished, nodes, parents = indices[0], indices[1], indices[2], indices[3]
    closing = END if stride > 0 else BEGIN
    remaining_count = node_count = parent_count = 0
    last_parent = last_token = -1
    for i in range(active_count):
        text = texts[i]
        position, parent = text >> 32, text & _ROW_MASK
        token = tokens[np.uint64(position)]
        # The book's network reads the closing token; the default one stops before it.
        last = token if is_book else tokens[np.uint64(position + stride * (token != closing))]
        parents[np.uint64(parent_count)] = parent
        parent_count += parent != last_parent
        nodes[np.uint64(node_count)] = position << 32 | parent_count - 1
        node_count += (parent != last_parent) | (token != last_token)
        last_parent, last_token = parent, token
        moved = text + (stride << 32) - parent + node_count - 1
        texts[np.uint64(remaining_count)] = finished[np.uint64(i - remaining_count)] = moved
        remaining_count += last != closing
    return remaining_count, node_count, parent_count


@allocation_free_kernel
def run_recurrence(
    tokens: Array,
    starts: Array,
    keys: Array,
    tables: RecurrenceTables,
    workspace: RecurrenceWorkspace,
    features: Array,
) -> None:
    """Fill `features[row]` with each direction's pooled state, visiting rows in `keys` order.

    The book's network also reads the boundary tokens, uses tanh, and keeps its last state; its
    table is already scaled. The default network keeps each unit's largest ReLU state.
    """
    table, panels, vectors, vocabulary_size, is_book, clip_value, panel_count, order_count = tables
    states, maxima, products, table_rows, indices = workspace
    count, width, orders = keys.shape[1], len(panel_count) * PANEL_WIDTH, len(order_count)
    # Neither test is ever true. They make the strides compile-time constants.
    if table.shape[1] != width or table_rows.shape[1] != orders or vectors.shape[2] != width:
        return
    if states.shape[1] != width or maxima.shape[1] != width or products.shape[1] != width:
        return
    table_size, capacity = len(table) // len(keys), len(states)
    texts, finished, nodes, parents = indices[0], indices[1], indices[2], indices[3]

    for direction_index in range(len(keys)):
        input_table = table[direction_index * table_size :]
        matrix, constants = panels[direction_index], vectors[direction_index]
        stride = 1 if direction_index == 0 else -1
        for batch_start in range(0, count, capacity):
            active_count, depth = min(capacity, count - batch_start), 0
            for i in range(active_count):
                row = keys[direction_index, batch_start + i] & _ROW_MASK
                first = starts[row + direction_index] - direction_index + stride * (not is_book)
                texts[i] = first << 32 | row << ROW_BITS
                prefetch(tokens, first)
            for j in range(0, width, LANES):
                store(states, 0, j, 0.0)
                store(maxima, 0, j, 0.0)
            while active_count:
                old_half, new_half = capacity * (depth & 1), capacity * (~depth & 1)
                depth += 1
                remaining_count, node_count, parent_count = _descend_tree(
                    tokens, indices, active_count, stride, is_book
                )
                for node in range(node_count):
                    position = nodes[node] >> 32
                    fill_step_ngrams(
                        tokens,
                        position,
                        position - stride * depth,
                        stride,
                        vocabulary_size,
                        table_size - vocabulary_size,
                        table_rows,
                        node,
                    )
                set_product(products, None, states, parents, parent_count, matrix, constants)
                for node in range(node_count):
                    ahead = min(node + _PREFETCH_DISTANCE, node_count - 1)
                    for order in range(1, orders):
                        prefetch(input_table, table_rows[ahead, order])
                    if node < active_count - remaining_count:
                        prefetch(features, finished[node] >> ROW_BITS & _ROW_MASK)
                    rows = load_static_row(table_rows, node, order_count)
                    parent_index = nodes[node] & _ROW_MASK
                    for j in range(0, width, LANES):
                        projection = load_sum(input_table, rows, j)
                        recurrent = load(products, parent_index, j)
                        if is_book:
                            store(states, node, j, tanh(projection + recurrent))
                        else:
                            term = projection * load(constants, 1, j) + recurrent
                            state = maximum(term * load(constants, 2, j), 0.0)
                            store(states, node, j, minimum(state, clip_value))
                if not is_book:  # a separate pass: a wide load stalls on recent narrow stores
                    for node in range(node_count):
                        parent = parents[nodes[node] & _ROW_MASK]
                        store_row_maximum(
                            maxima, new_half + node, 0, states, node, maxima, old_half + parent
                        )
                pooled, offset = (states, 0) if is_book else (maxima, new_half)
                for i in range(active_count - remaining_count):
                    row = finished[i] >> ROW_BITS & _ROW_MASK
                    leaf = offset + (finished[i] & _ROW_MASK)
                    column = direction_index * width  # the maximum of a row and itself is a copy
                    store_row_maximum(features, row, column, pooled, leaf, pooled, leaf)
                active_count = remaining_count
