"""Hash each n-gram of a text once, and sum its rows of the bag and of the language models."""

import math
from typing import NamedTuple

import numpy as np

from elman.inference.cpu.ngram_tables import OVERFLOW, NgramTables, get_max_sparse_size
from elman.inference.cpu.trigram_tables import TRIGRAM_ORDER
from elman.kernels.jit import allocation_free_kernel, drop_field_names
from elman.kernels.row_sums import MAX_SUMMED_ROWS, add_rows, prefetch_row
from elman.kernels.simd import LANES, disable_unrolling, load, prefetch, store
from elman.kernels.sparse_rows import GROUP_SIZE, find_key, unpack_entries
from elman.preprocessing.hashing import extend_hash, get_bucket
from elman.runtime.array_types import Array, Float32Array

_ROW, _BAG_END, _KEY_END, _TRIGRAM_END, _DENSE_END = range(
    5
)  # columns of `NgramWorkspace.segments`


class NgramWorkspace(NamedTuple):
    indices: Array  # uint32: rows of each table, keys, and the sparse rows' offsets in the sums
    segments: Array
    entry_indices: Array
    entry_values: Float32Array


def allocate_ngram_workspace(tables: NgramTables) -> NgramWorkspace:
    ngram_count = 2 * MAX_SUMMED_ROWS  # of a round
    entry_count = ngram_count * get_max_sparse_size(tables.unseen.shape[1]) + GROUP_SIZE
    return NgramWorkspace(
        np.empty((6, ngram_count + 16), np.uint32),
        np.zeros((MAX_SUMMED_ROWS + 1, 5), np.int64),
        np.empty(entry_count, np.uint32),
        np.empty(entry_count, np.float32),
    )


def sum_ngrams(
    tokens: Array,
    starts: Array,
    tables: NgramTables,
    workspace: NgramWorkspace,
    bags: Float32Array,
    sums: Float32Array,
) -> None:
    """Fill `bags` with each text's bag vector, and `sums` with its language models' sums."""
    _sum_ngrams(
        tokens,
        starts,
        drop_field_names(tables),
        drop_field_names(workspace),
        bags,
        sums,
        sums.ravel(),
    )


@allocation_free_kernel
def _sum_ngrams(
    tokens: Array,
    starts: Array,
    tables: NgramTables,
    workspace: NgramWorkspace,
    bags: Float32Array,
    sums: Float32Array,
    flat_sums: Float32Array,
) -> None:
    """`flat_sums` is a one-dimensional view of `sums`.

    A text is divided into segments of at most `MAX_SUMMED_ROWS` n-grams. A round takes several
    segments through all passes, each of which prefetches for a later one. Unsigned indices avoid
    Numba's test for negative ones.
    """
    disable_unrolling()
    bag_table, bag_order, bag_layout, buckets, bucket_count = tables[:5]
    dense_table, dense_layout, sparse_table, unseen, model_order = tables[5:10]
    trigram_size, trigram_bag_table, trigram_model_table = tables[10:]
    indices, segments, entry_indices, entry_values = workspace
    bag_rows, trigram_rows, keys = indices[0], indices[1], indices[2]
    dense_rows, sparse_rows, sparse_offsets = indices[3], indices[4], indices[5]
    max_order, column_count = max(bag_order, model_order), sums.shape[1]
    segment_size = MAX_SUMMED_ROWS // max_order
    next_row, position = 0, starts[0]
    while next_row < len(sums):
        first_row = next_row
        segment_count = position_count = bag_count = key_count = trigram_count = 0
        while next_row < len(sums) and position_count < segment_size:
            start, stop = starts[next_row], starts[next_row + 1]
            if position == start:
                for j in range(0, bags.shape[1], LANES):
                    store(bags, next_row, j, 0.0)
                for j in range(0, unseen.shape[1], LANES):
                    store(sums, next_row, j, 0.0)
            end = min(position + segment_size, stop - 1)
            for first in range(position, end):
                a, b = tokens[np.uint64(first)], tokens[np.uint64(first + 1)]
                c = tokens[np.uint64(min(first + 2, stop - 1))]
                state, min_order = extend_hash(np.uint64(0), a), 1
                if max(max(a, b), c) < trigram_size:
                    trigram = (a * trigram_size + b) * trigram_size + c
                    trigram_rows[np.uint64(trigram_count)] = trigram
                    trigram_count += 1
                    prefetch_row(trigram_bag_table, trigram, bag_layout)
                    prefetch_row(trigram_model_table, trigram, dense_layout)
                    state, min_order = extend_hash(extend_hash(state, b), c), TRIGRAM_ORDER + 1
                elif first == start:  # a boundary token alone is no n-gram
                    min_order = 2
                for order in range(min_order, min(max_order, stop - first) + 1):
                    if order > 1:
                        state = extend_hash(state, tokens[np.uint64(first + order - 1)])
                    if order <= bag_order:
                        bag_row = get_bucket(state, len(bag_table))
                        bag_rows[np.uint64(bag_count)] = bag_row
                        prefetch_row(bag_table, bag_row, bag_layout)
                        bag_count += 1
                    if order <= model_order:
                        keys[np.uint64(key_count)] = state >> np.uint64(32)
                        prefetch_row(buckets, get_bucket(state, bucket_count), ())
                        key_count += 1
            segment_count, position_count = segment_count + 1, position_count + end - position
            record = segments[segment_count]
            record[_ROW], record[_TRIGRAM_END] = next_row, trigram_count
            record[_BAG_END], record[_KEY_END] = bag_count, key_count
            is_last = end == stop - 1
            next_row, position = next_row + is_last, end + is_last

        for k in range(key_count):
            key = np.int64(keys[k])
            bucket, reference = key * bucket_count >> 32, OVERFLOW
            while reference == OVERFLOW:
                column = GROUP_SIZE + find_key(buckets, bucket, key)
                reference = buckets[np.uint64(bucket), np.uint64(column)]
                bucket += 1
            keys[k] = reference  # the key is no longer needed

        dense_count = sparse_count = 0
        for segment in range(segment_count):
            previous, record = segments[segment], segments[segment + 1]
            row, start, stop = record[_ROW], previous[_TRIGRAM_END], record[_TRIGRAM_END]
            add_rows(bags, row, trigram_bag_table, trigram_rows, start, stop, bag_layout)
            add_rows(sums, row, trigram_model_table, trigram_rows, start, stop, dense_layout)
            offset = (row - first_row) * column_count
            for k in range(previous[_KEY_END], record[_KEY_END]):
                reference = int(np.int64(np.int32(keys[np.uint64(k)])))
                dense_rows[np.uint64(dense_count)] = reference
                sparse_rows[np.uint64(sparse_count)] = -reference
                sparse_offsets[np.uint64(sparse_count)] = offset
                dense_count += reference > 0
                sparse_count += reference < 0
                prefetch_row(dense_table, max(reference, 0), dense_layout)
                prefetch(sparse_table, max(-reference, 0))
                prefetch(sparse_table, max(-reference, 0) + GROUP_SIZE)
            record[_DENSE_END] = dense_count

        for segment in range(segment_count):
            previous, record = segments[segment], segments[segment + 1]
            row, start, stop = record[_ROW], previous[_DENSE_END], record[_DENSE_END]
            add_rows(
                bags, row, bag_table, bag_rows, previous[_BAG_END], record[_BAG_END], bag_layout
            )
            add_rows(sums, row, dense_table, dense_rows, start, stop, dense_layout)

        entry_count = 0
        for k in range(sparse_count):
            source, offset = np.int64(sparse_rows[k]), np.int64(sparse_offsets[k])
            size = sparse_table[np.uint64(source)]
            for j in range(0, size, GROUP_SIZE):
                unpack_entries(
                    entry_indices,
                    entry_values,
                    entry_count + j,
                    sparse_table,
                    source + 1 + j,
                    offset,
                )
            entry_count += size
        round_sums = flat_sums[first_row * column_count :]
        for k in range(entry_count):
            round_sums[entry_indices[k]] += entry_values[k]
        # Until here the sums are exact integers, so the order of the additions has no effect.
        for row in range(first_row, next_row):
            token_count = starts[row + 1] - starts[row]
            order = min(bag_order, token_count)
            ngram_count = order * (2 * token_count - order + 1) // 2 - 2
            scale, length = np.float32(1 / math.sqrt(ngram_count)), np.float32(token_count - 2)
            for j in range(0, bags.shape[1], LANES):
                store(bags, row, j, load(bags, row, j) * scale)
            for j in range(0, unseen.shape[1], LANES):
                store(sums, row, j, load(sums, row, j) + load(unseen, 0, j) * length)
