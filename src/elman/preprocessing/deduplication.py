"""Factorize texts, so that each distinct text is scored once."""

from typing import NamedTuple

import numpy as np

from elman.kernels.jit import allocation_free_kernel
from elman.kernels.simd import disable_unrolling, prefetch
from elman.limits import MAX_TEXT_CHARACTERS
from elman.preprocessing.hashing import extend_hash, get_bucket
from elman.preprocessing.utf8 import Utf8Array
from elman.runtime.array_types import Array

# A text with more bytes is too long whatever follows, so the rest need not be kept.
_MAX_STORED_BYTES = 4 * MAX_TEXT_CHARACTERS + 4


class _HashTable(NamedTuple):
    """Open addressing over the texts `data[bounds[i]:bounds[i + 1]]`."""

    data: Array
    bounds: Array
    slots: Array  # int64: the high half of a text's hash << 32 | its index + 1; 0 if free


class TextFactorizer:
    """Assigns indices 0, 1, 2, ... in order of first appearance, comparing exact bytes."""

    def __init__(self) -> None:
        self.count = 0
        self._data = np.empty(0, np.uint8)
        self._bounds = np.zeros(1, np.int64)
        self._slots = np.zeros(0, np.int64)

    @property
    def bytes(self) -> int:
        return int(self._bounds[self.count])

    def texts(self, first: int = 0) -> Utf8Array:
        """Return the distinct texts from index `first`."""
        data = self._data[: self.bytes]
        data.flags.writeable = False
        return Utf8Array(
            data, self._bounds[first : self.count], self._bounds[first + 1 : self.count + 1]
        )

    def reserve(self, rows: int) -> None:
        """Ensure capacity for `rows` more texts."""
        self._bounds = ensure_capacity(self._bounds, self.count + 1, self.count + rows + 1)
        if 3 * (self.count + rows) >= 2 * len(self._slots):
            self._slots = np.zeros(4 * self.count + 2 * rows + 1, np.int64)
            self._insert_texts(self.texts(), 0)

    def factorize(self, texts: Utf8Array) -> Array:
        size = int(np.minimum(texts.stops - texts.starts, _MAX_STORED_BYTES).sum())
        self._data = ensure_capacity(self._data, self.bytes, self.bytes + size)
        self.reserve(len(texts.starts))
        return self._insert_texts(texts, self.count)

    def _insert_texts(self, texts: Utf8Array, count: int) -> Array:
        indices = np.empty(len(texts.starts), np.int64)
        table = _HashTable(self._data, self._bounds, self._slots)
        self.count = _insert_texts(texts, table, count, indices)
        return indices


def ensure_capacity(array: Array, used: int, needed: int) -> Array:
    """Return `array`, or a copy of its first `used` rows with capacity for `needed`."""
    if needed <= len(array):
        return array
    larger = np.empty((max(needed, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[:used] = array[:used]
    return larger


@allocation_free_kernel
def _insert_texts(texts: Utf8Array, table: _HashTable, count: int, indices: Array) -> int:
    """Fill `indices`, inserting new texts after the first `count`. Return the new count."""
    disable_unrolling()
    data, starts, stops = texts
    stored, bounds, slots = table
    for row in range(len(indices)):
        state = np.uint64(0)
        for position in range(starts[row], min(stops[row], starts[row] + _MAX_STORED_BYTES)):
            state = extend_hash(state, data[position] + 1)
        indices[row] = np.int64(state)
    for row in range(len(indices)):
        prefetch(slots, get_bucket(np.uint64(indices[min(row + 16, len(indices) - 1)]), len(slots)))
        start, size = starts[row], min(stops[row] - starts[row], _MAX_STORED_BYTES)
        tag, slot = indices[row] >> 32, int(get_bucket(np.uint64(indices[row]), len(slots)))
        while slots[slot]:
            index = (slots[slot] & 0xFFFFFFFF) - 1
            if slots[slot] >> 32 == tag and bounds[index + 1] - bounds[index] == size:
                difference = 0
                for k in range(size):
                    difference |= data[start + k] ^ stored[bounds[index] + k]
                if not difference:
                    break
            slot = slot + 1 if slot + 1 < len(slots) else 0
        else:
            index = count
            count += 1
            slots[slot] = tag << 32 | count
            for k in range(size):
                stored[bounds[index] + k] = data[start + k]
            bounds[count] = bounds[index] + size
        indices[row] = index
    return count
