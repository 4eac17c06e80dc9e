"""The n-gram bag and the language models, laid out for `elman.inference.cpu.ngram_sums`."""

from typing import NamedTuple

import numpy as np

from elman.inference.cpu.trigram_tables import build_trigram_tables
from elman.kernels.jit import StaticSize, allocation_free_kernel
from elman.kernels.packing import allocate_aligned_zeros, pad_columns
from elman.kernels.row_sums import get_row_layout
from elman.kernels.simd import disable_unrolling
from elman.kernels.sparse_rows import GROUP_SIZE
from elman.model.network import LanguageModels, NgramBag
from elman.runtime.array_types import Array, Float32Array

OVERFLOW = -(1 << 31)  # the reference that continues a look-up in the next bucket
_BUCKET_CAPACITY = GROUP_SIZE - 1


class NgramTables(NamedTuple):
    """An order of 0 means that the model lacks that part.

    A bucket is one cache line: `GROUP_SIZE - 1` keys, a spare column, their references, and the
    reference of all other keys. A positive reference is a row of `dense_rows`, a negative one is
    minus an index of `sparse_rows`, and 0 means that the key is absent.
    """

    bag_rows: Array
    bag_order: int
    bag_layout: StaticSize
    buckets: Array  # int32 (`bucket_count` + spares for overflow, 2 * GROUP_SIZE)
    bucket_count: int
    dense_rows: Array  # int8, for n-grams that many classes have
    dense_layout: StaticSize
    sparse_rows: Array  # int32: an entry count, then as many entries, `value << 16 | class`
    unseen: Float32Array
    model_order: int
    trigram_size: int
    trigram_bag_rows: Array
    trigram_model_rows: Array


def get_max_sparse_size(column_count: int) -> int:
    """Return the entry count up to which a sparse row is faster to add than a dense one."""
    return 0 if column_count <= 32 else GROUP_SIZE * max(column_count // 128, 1)


def build_ngram_tables(
    bag: NgramBag | None, models: LanguageModels | None, vocabulary_size: int
) -> NgramTables:
    bag_rows = pad_columns(bag.table.values if bag else np.zeros((1, 1), np.int8))
    unseen = pad_columns((models.unseen if models else np.zeros(1, np.float32))[None])
    sizes = models.sizes if models else np.zeros(0, np.uint8)
    max_sparse_size = get_max_sparse_size(unseen.shape[1])
    is_sparse = sizes <= max_sparse_size
    sparse_count = int(np.count_nonzero(is_sparse))
    entry_count = int((sizes * is_sparse).sum(dtype=np.int64))
    bucket_count = 2 * len(sizes) // _BUCKET_CAPACITY + 1
    spare_count = len(sizes) // _BUCKET_CAPACITY + 1  # never touched, unless keys cluster
    dense_rows = allocate_aligned_zeros((1 + len(sizes) - sparse_count, unseen.shape[1]), np.int8)
    tables = NgramTables(
        bag_rows,
        bag.max_order if bag else 0,
        get_row_layout(bag_rows),
        allocate_aligned_zeros((bucket_count + spare_count, 2 * GROUP_SIZE), np.int32),
        bucket_count,
        dense_rows,
        get_row_layout(dense_rows),
        allocate_aligned_zeros((1 + sparse_count + entry_count + GROUP_SIZE,), np.int32),
        unseen,
        models.max_order if models else 0,
        *build_trigram_tables(bag, models, vocabulary_size),
    )
    if models:
        source = _StoredRows(models.keys, sizes, models.labels, models.values, max_sparse_size)
        _insert_rows(source, tables.buckets, bucket_count, dense_rows, tables.sparse_rows)
    return tables


class _StoredRows(NamedTuple):
    keys: Array
    sizes: Array
    labels: Array
    values: Array
    max_sparse_size: int


@allocation_free_kernel
def _insert_rows(
    source: _StoredRows, buckets: Array, bucket_count: int, dense_rows: Array, sparse_rows: Array
) -> None:
    """Keys ascend, and so do their home buckets, so the buckets are filled in order."""
    disable_unrolling()
    keys, sizes, labels, values, max_sparse_size = source
    start = bucket = used_count = 0
    dense_count = sparse_end = 1
    for index in range(len(keys)):
        size, home = int(np.int64(sizes[index])), int(np.int64(keys[index])) * bucket_count >> 32
        if size > max_sparse_size:
            for k in range(np.uint64(start), np.uint64(start + size)):
                dense_rows[dense_count, labels[k]] = values[k]
            reference, dense_count = dense_count, dense_count + 1
        else:
            reference, sparse_rows[sparse_end] = -sparse_end, size
            for k in range(size):
                sparse_rows[sparse_end + 1 + k] = values[start + k] << 16 | labels[start + k]
            sparse_end += size + 1
        start += size
        if home > bucket:
            bucket, used_count = home, 0
        elif used_count == _BUCKET_CAPACITY:
            buckets[bucket, 2 * GROUP_SIZE - 1] = OVERFLOW
            bucket, used_count = bucket + 1, 0
        buckets[bucket, used_count] = keys[index]
        buckets[bucket, GROUP_SIZE + used_count] = reference
        used_count += 1
