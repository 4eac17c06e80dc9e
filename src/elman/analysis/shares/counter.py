"""Count rows by group and text, in memory proportional to the number of distinct pairs."""

from collections.abc import Sequence

import numpy as np

from elman.errors import ElmanError
from elman.limits import MAX_GROUPS
from elman.preprocessing.deduplication import TextFactorizer
from elman.preprocessing.utf8 import Utf8Array
from elman.runtime.array_types import Array


class GroupFactorizer:
    """Indexes raw groups, the combinations of exact key values, in order of first appearance."""

    def __init__(self, key_count: int) -> None:
        self._keys = [TextFactorizer() for _ in range(key_count)]
        self._groups = TextFactorizer()
        self._first_rows = [np.zeros(0, np.int64)]
        self._row_count = 0

    def factorize(self, keys: Sequence[Utf8Array], row_count: int) -> Array:
        """Return the raw group of each of a batch's rows. `keys` has one array per column."""
        if not keys or not row_count:
            return np.zeros(row_count, np.int64)
        indices = [each.factorize(key) for each, key in zip(self._keys, keys, strict=True)]
        # A row's value indices are factorized as one byte string.
        data = np.stack(indices, axis=1, dtype=np.int32).view(np.uint8)
        data.flags.writeable = False
        offsets, known_count = np.arange(row_count + 1) * data.shape[1], self._groups.count
        groups = self._groups.factorize(Utf8Array(data.ravel(), offsets[:-1], offsets[1:]))
        if self._groups.count > MAX_GROUPS:
            raise ElmanError(
                f"There are more than {MAX_GROUPS:,} groups. Group by a column with fewer values."
            )
        new_rows = np.flatnonzero(groups >= known_count)
        first_rows = new_rows[np.unique(groups[new_rows], return_index=True)[1]]
        self._first_rows.append(self._row_count + first_rows)
        self._row_count += row_count
        return groups

    def get_first_rows(self) -> Array:
        """Return each raw group's first row, counted over all batches."""
        return np.concatenate(self._first_rows)

    def get_values(self) -> list[tuple[str, ...]]:
        """Return each raw group's key values."""
        if not self._keys:
            return [()]
        values = [key.texts().to_strings() for key in self._keys]
        indices = self._groups.texts().data.view(np.int32).reshape(-1, len(values)).tolist()
        return [tuple(map(list.__getitem__, values, group)) for group in indices]


class PairCounter:
    """Sums counts by (group, index) pair."""

    def __init__(self) -> None:
        self._parts = [(np.zeros(0, np.int64), np.zeros(0))]

    def add(self, groups: Array, indices: Array, counts: Array | None) -> None:
        """Add a batch. `counts` defaults to 1 per row."""
        self._parts.append(_sum_by_key(groups << 32 | indices, counts))
        # Merging only when the new parts outgrow the merged one keeps the time near linear.
        if sum(len(keys) for keys, _ in self._parts) > 4 * len(self._parts[0][0]):
            self._merge_parts()

    def get_pairs(self) -> tuple[Array, Array, Array]:
        """Return the groups, indices and counts of the distinct pairs, sorted."""
        self._merge_parts()
        keys, counts = self._parts[0]
        return keys >> 32, keys & 0xFFFFFFFF, counts

    def _merge_parts(self) -> None:
        parts = [part for part in self._parts if len(part[0])] or self._parts[:1]
        if len(parts) > 1:
            parts = [_sum_by_key(*map(np.concatenate, zip(*parts, strict=True)))]
        self._parts = parts


def _sum_by_key(keys: Array, counts: Array | None) -> tuple[Array, Array]:
    if counts is None:
        distinct_keys, row_counts = np.unique(keys, return_counts=True)
        return distinct_keys, row_counts.astype(np.float64)
    order = np.argsort(keys, kind="stable")  # merges runs that are already sorted
    keys = keys[order]
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    return keys[starts], np.add.reduceat(counts[order], starts)
