"""The results of `shares` and `compare`."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from elman.runtime.array_types import Array
from elman.runtime.arrow_buffers import build_label_array, build_numeric_array

SHARE_COLUMNS = ("label", "share", "low", "high", "names")
MIN_ADJUSTED_SHARE = 0.01  # of two groups together, for a label to get an adjusted p-value


@dataclass(frozen=True)
class Shares:
    """`share`, `low` and `high` are (groups, labels), and NaN for a group with no scored row."""

    target: str
    labels: tuple[str, ...]
    groups: list[tuple[str, ...]]  # each group's values as text, sorted
    share: Array
    low: Array
    high: Array
    names: Array  # each group's scored rows
    unscored: dict[str, float]  # omitted rows, by status
    notes: list[str]  # warnings about the input
    keys: dict[str, pa.Array]  # a table's `by` columns, with one value per group

    def get_row_indices(self) -> tuple[Array, Array]:
        """Return each output row's group and label, largest share first; -1 for no label."""
        labels = np.argsort(-self.share, axis=1, kind="stable")
        is_output = (self.names[:, None] > 0) | (np.arange(len(self.labels)) == 0)
        groups = np.nonzero(is_output)[0]
        return groups, np.where(self.names[groups] > 0, labels[is_output], -1)

    def to_arrow(self) -> pa.Table:
        """Return the columns `[by…,] label, share, low, high, names`."""
        groups, labels = self.get_row_indices()
        columns = {name: key.take(build_numeric_array(groups)) for name, key in self.keys.items()}
        columns["label"] = build_label_array(labels, self.labels).dictionary_decode()
        for name in ("share", "low", "high"):
            columns[name] = build_numeric_array(getattr(self, name)[groups, labels])
        return pa.table(columns | {"names": build_numeric_array(self.names[groups])})


@dataclass(frozen=True)
class Comparison:
    """The arrays are (groups, labels), and NaN for the reference and a group with no scored row."""

    shares: Shares
    reference: int  # an index into `shares.groups`
    difference: Array
    low: Array
    high: Array
    p_value: Array
    p_adjusted: Array  # by Holm's method, over all groups; NaN under `MIN_ADJUSTED_SHARE`

    @property
    def notes(self) -> list[str]:
        return self.shares.notes

    def get_row_indices(self) -> tuple[Array, Array]:
        """Return each output row's group and label, largest absolute difference first."""
        groups = np.flatnonzero(~np.isnan(self.difference[:, 0]))
        labels = np.argsort(-np.abs(self.difference[groups]), axis=1, kind="stable")
        return np.repeat(groups, labels.shape[1]), labels.ravel()

    def to_arrow(self) -> pa.Table:
        """Return `group, reference, label, difference, low, high, p_value, p_adjusted`."""
        groups, labels = self.get_row_indices()
        columns = {}
        for key in self.shares.keys.values():
            columns["group"] = key.take(build_numeric_array(groups))
            references = np.full(len(groups), self.reference)
            columns["reference"] = key.take(build_numeric_array(references))
        columns["label"] = build_label_array(labels, self.shares.labels).dictionary_decode()
        for name in ("difference", "low", "high", "p_value", "p_adjusted"):
            columns[name] = build_numeric_array(getattr(self, name)[groups, labels])
        return pa.table(columns)
