"""Read the frame that `shares` or `compare` returns, and select what to plot."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from elman.errors import ElmanError
from elman.preprocessing.labels import normalize_label
from elman.preprocessing.utf8 import cell_to_text
from elman.runtime.array_types import Array

_SHARE_COLUMNS = ("label", "share", "low", "high", "names")
_COMPARISON_COLUMNS = ("group", "reference", "label", "difference", "low", "high")
_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")
_DATE = re.compile(r"[12][0-9]{3}-[0-9]{2}(-[0-9]{2}([ T][0-9:.]+)?)?")


@dataclass(frozen=True)
class Estimates:
    """Shares, or differences from a reference group, for the groups that have scored rows."""

    key_names: list[str]
    groups: list[tuple[str, ...]]  # a value per key
    labels: list[str]
    values: Array  # (groups, labels, 3): estimate, low and high, in percent; NaN if absent
    sizes: Array  # each group's scored rows; 1 in a comparison
    reference: str | None  # None unless the values are differences

    def take_groups(self, indices: Any) -> "Estimates":
        groups = [self.groups[index] for index in indices]
        return replace(self, groups=groups, values=self.values[indices], sizes=self.sizes[indices])

    def take_labels(self, indices: Any) -> "Estimates":
        labels = [self.labels[index] for index in indices]
        return replace(self, labels=labels, values=self.values[:, indices])

    def compute_magnitudes(self) -> Array:
        """Return each label's share of the pooled groups, or its largest absolute difference."""
        values = np.nan_to_num(self.values[..., 0])
        if self.reference is None:
            return np.asarray(np.average(values, axis=0, weights=self.sizes))
        return np.asarray(np.abs(values).max(axis=0))

    def find_ordered_key(self) -> int | None:
        """Return the index of a key with at least 3 values, all numbers or all dates, or blank."""
        for index in range(len(self.key_names)):
            values = {group[index].strip() for group in self.groups} - {""}
            if len(values) >= 3 and parse_positions(list(values)) is not None:
                return index
        return None


def parse_positions(values: list[str]) -> Array | None:
    """Return `values` as floats or as ISO dates, or None if they are neither."""
    values = [value.strip() for value in values]
    if all(map(_NUMBER.fullmatch, values)):
        return np.array(values, float)
    try:
        return np.array(values, "datetime64[s]") if all(map(_DATE.fullmatch, values)) else None
    except ValueError:  # such as the season 2019-20
        return None


def read_estimates(frame: Any) -> Estimates:
    """Read a pandas, Polars or Arrow table with the columns of `shares` or `compare`."""
    names = list(getattr(frame, "column_names", getattr(frame, "columns", ())))
    is_shares = set(_SHARE_COLUMNS) <= set(names)
    if not is_shares and not set(_COMPARISON_COLUMNS) <= set(names):
        raise ElmanError(
            f"Expected the result of shares (columns {', '.join(_SHARE_COLUMNS)}) or of compare "
            f"({', '.join(_COMPARISON_COLUMNS)}); got a {type(frame).__name__} without them."
        )

    def read_column(name: str) -> list[Any]:
        column = frame[name]
        return column.to_pylist() if isinstance(column, pa.ChunkedArray) else list(column)

    key_names = names[: names.index("label")] if is_shares else ["group"]
    texts = [list(map(cell_to_text, read_column(name))) for name in ["label", *key_names]]
    value_names = "share" if is_shares else "difference", "low", "high"
    numbers = np.array([read_column(name) for name in value_names], float).T
    rows = np.flatnonzero(~np.isnan(numbers[:, 0]))
    if not len(rows):
        raise ElmanError("There is nothing to plot: the result has no row with an estimate.")
    labels: dict[str, int] = {}
    groups: dict[tuple[str, ...], int] = {}
    label_codes = [labels.setdefault(texts[0][row], len(labels)) for row in rows]
    keys = (tuple(column[row] for column in texts[1:]) for row in rows)
    group_codes = [groups.setdefault(key, len(groups)) for key in keys]
    if len(set(zip(group_codes, label_codes, strict=True))) < len(rows):
        raise ElmanError(
            "The result has several rows for one group and label. "
            "Keep every grouping column, before the column 'label'."
        )
    values = np.full((len(groups), len(labels), 3), np.nan)
    values[group_codes, label_codes] = 100 * numbers[rows]
    sizes = np.ones(len(groups))
    if is_shares:
        sizes[group_codes] = np.array(read_column("names"), float)[rows]
    reference = None if is_shares else cell_to_text(read_column("reference")[0])
    return Estimates(
        list(map(str, key_names)), list(groups), list(labels), values, sizes, reference
    )


def select_labels(estimates: Estimates, labels: Sequence[Any]) -> Estimates:
    """Keep `labels`, in the order given. They match after `normalize_label`."""
    indices = {normalize_label(label): index for index, label in enumerate(estimates.labels)}
    keys = _normalize_choices(labels, estimates.labels, "label")
    return estimates.take_labels([indices[key] for key in keys])


def select_groups(estimates: Estimates, values: Sequence[Any]) -> Estimates:
    """Filter each key that holds any of `values` to those values, in the order given."""
    available = list(dict.fromkeys(value for group in estimates.groups for value in group))
    ranks = {key: rank for rank, key in enumerate(_normalize_choices(values, available, "group"))}
    group_ranks = np.array(
        [[ranks.get(normalize_label(value), -1) for value in group] for group in estimates.groups]
    )
    group_ranks = group_ranks[:, (group_ranks >= 0).any(axis=0)]
    order = np.lexsort(group_ranks.T[::-1])
    indices = order[(group_ranks[order] >= 0).all(axis=1)]
    if not len(indices):
        raise ElmanError(f"Cannot plot {list(values)}: no group has this combination of values.")
    return estimates.take_groups(indices)


def _normalize_choices(choices: Sequence[Any], available: list[str], noun: str) -> list[str]:
    """Return the distinct normalized `choices`. Raise unless each is in `available`."""
    spellings = {normalize_label(text): text for text in available}
    keys = {normalize_label(text): text for text in map(cell_to_text, choices)}
    for key, text in keys.items():
        if key not in spellings:
            closest = difflib.get_close_matches(key, spellings, n=5, cutoff=0)
            listed = ", ".join(repr(spellings[match]) for match in closest)
            raise ElmanError(
                f"Cannot plot the {noun} {text!r}: the result has no estimate for it. "
                + (f"The closest are {listed}." if closest else "It is not grouped.")
            )
    return list(keys)
