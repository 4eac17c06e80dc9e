"""Blend a text's stored label counts into its probabilities; see `elman.model.count_table`."""

from typing import NamedTuple

import numpy as np

from elman.kernels.jit import allocation_free_kernel, drop_field_names
from elman.kernels.packing import allocate_aligned_zeros
from elman.kernels.simd import LANES, disable_unrolling, load, prefetch, store
from elman.model.count_table import COUNT_VALUES, CountTable
from elman.preprocessing.hashing import get_bucket, hash_tokens
from elman.runtime.array_types import Array, Float32Array

_PREFETCH_DISTANCE = 8  # in texts


class _Buckets(NamedTuple):
    bounds: Array  # uint32: bucket `i` is `entries[bounds[i]:bounds[i + 1]]`
    entries: Array
    counts: Array
    bits: int
    concentration: float


class CountTableBlender:
    def __init__(self, table: CountTable) -> None:
        bounds = np.zeros(len(table.sizes) + 1, np.uint32)
        np.cumsum(table.sizes, dtype=np.uint32, out=bounds[1:])
        # One more item, so that the start of an empty last bucket can be prefetched.
        entries = allocate_aligned_zeros((len(table.entries) + 1,), np.uint32)
        counts = allocate_aligned_zeros((len(table.counts) + 1,), np.uint8)
        entries[:-1], counts[:-1] = table.entries, table.counts
        self._buckets = drop_field_names(
            _Buckets(bounds, entries, counts, table.bits, table.concentration)
        )

    def blend(self, tokens: Array, starts: Array, out: Float32Array) -> None:
        """Update `out` (texts, padded classes) in place."""
        _blend_counts(tokens, starts, self._buckets, np.empty(len(out), np.uint64), out)


@allocation_free_kernel
def _blend_counts(
    tokens: Array, starts: Array, buckets: _Buckets, hashes: Array, out: Float32Array
) -> None:
    disable_unrolling()
    bounds, entries, counts, bits, concentration = buckets
    for row in range(len(out)):
        hashes[row] = hash_tokens(tokens, starts[row], starts[row + 1])
        prefetch(bounds, get_bucket(hashes[row], len(bounds) - 1))
    for row in range(len(out)):
        bucket = get_bucket(hashes[min(row + _PREFETCH_DISTANCE, len(out) - 1)], len(bounds) - 1)
        prefetch(entries, bounds[bucket])
        prefetch(entries, bounds[bucket + 1])
        prefetch(counts, bounds[bucket])
        bucket = get_bucket(hashes[row], len(bounds) - 1)
        tag = (np.int64(hashes[row]) & 0xFFFFFFFF) >> bits
        start, stop, total = bounds[bucket], bounds[bucket + 1], np.float32(0)
        for k in range(start, stop):
            if entries[k] >> bits == tag:
                total += COUNT_VALUES[counts[k]]
        if total > 0:
            scale = 1 / (total + concentration)
            for j in range(0, out.shape[1], LANES):
                store(out, row, j, load(out, row, j) * (concentration * scale))
            for k in range(start, stop):
                if entries[k] >> bits == tag:
                    out[row, entries[k] & (1 << bits) - 1] += COUNT_VALUES[counts[k]] * scale
