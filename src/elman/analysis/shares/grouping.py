"""Merge the group values that differ only in spelling, and sort the groups."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from elman.preprocessing.labels import normalize_label
from elman.runtime.array_types import Array

_NUMBER = re.compile(r"\s*-?\d+(\.\d+)?\s*")
_LISTED_COUNT = 5  # of merged values in a warning, and of each one's spellings


class Groups(NamedTuple):
    """The merged groups, sorted. A raw group is one combination of exact spellings."""

    values: list[tuple[str, ...]]  # each group's value in each column
    raw_to_group: Array  # (raw groups,)
    source_groups: Array  # (columns, groups): a raw group whose cell represents the value
    warnings: list[str]


def merge_groups(
    column_names: Sequence[str], raw_groups: Sequence[tuple[str, ...]], row_counts: Array
) -> Groups:
    """Merge values that differ only in case, spacing, Unicode form or invisible characters.

    `row_counts` has the rows of each raw group. Each column is merged on its own, so a value has
    one spelling in all groups.
    """
    sources = np.empty((len(raw_groups), len(column_names)), np.int64)
    warnings = []
    for column, name in enumerate(column_names):
        cells = [group[column] for group in raw_groups]
        variants = _group_spellings(cells, row_counts)
        cell_indices = {cell: index for index, cell in enumerate(cells)}
        source_of = {each: cell_indices[group[0]] for group in variants for each in group}
        sources[:, column] = [source_of[cell] for cell in cells]
        if merged := sorted(group for group in variants if len(group) > 1):
            warnings.append(_describe_merges(name, merged))
    values = [
        tuple(_normalize_blank(raw_groups[source][column]) for column, source in enumerate(row))
        for row in sources.tolist()
    ]
    raw_indices = {value: index for index, value in enumerate(values)}
    sorted_values = sorted(raw_indices, key=_make_sort_key)
    group_indices = {value: index for index, value in enumerate(sorted_values)}
    return Groups(
        values=sorted_values,
        raw_to_group=np.array([group_indices[value] for value in values], np.int64),
        source_groups=sources[[raw_indices[value] for value in sorted_values]].T,
        warnings=warnings,
    )


def normalize_value(value: str) -> str:
    """Return the key that all spellings of a group value share."""
    return normalize_label(_clean_value(value))


def _group_spellings(cells: Sequence[str], row_counts: Array) -> list[list[str]]:
    """Return each value's spellings: clean ones first, then by row count, in any row order."""
    counts: dict[str, float] = defaultdict(float)
    for cell, row_count in zip(cells, row_counts.tolist(), strict=True):
        counts[cell] += row_count
    cleaned = {cell: _clean_value(cell) for cell in counts}
    spellings = defaultdict(list)
    for cell in sorted(counts, key=lambda cell: (cell != cleaned[cell], -counts[cell], cell)):
        spellings[normalize_value(cell)].append(cell)
    return list(spellings.values())


def _clean_value(value: str) -> str:
    """Return `value` in NFC, without format characters such as U+200B or extra spaces."""
    if not value.isascii():
        visible = "".join(each for each in value if unicodedata.category(each) != "Cf")
        value = unicodedata.normalize("NFC", visible)
    return " ".join(value.split())


def _normalize_blank(value: str) -> str:
    return value if _clean_value(value) else ""


def _make_sort_key(values: tuple[str, ...]) -> list[tuple[int, float, str]]:
    """Sort numbers by size, then text, then blanks."""
    return [
        (0, float(value), value) if _NUMBER.fullmatch(value) else (1 if value else 2, 0.0, value)
        for value in values
    ]


def _describe_merges(column_name: str, merged: Sequence[Sequence[str]]) -> str:
    examples = [
        _join_first([_quote_spelling(spelling) for spelling in spellings], " = ")
        for spellings in merged
    ]
    return (
        f"In the column {column_name!r}, values that differ only in case, spacing or Unicode form "
        f"were merged into one group: {_join_first(examples, '; ')}."
    )


def _quote_spelling(spelling: str) -> str:
    """Escape a decomposed spelling, which would otherwise print like the composed one."""
    return (repr if unicodedata.is_normalized("NFC", spelling) else ascii)(spelling[:40])


def _join_first(items: Sequence[str], separator: str) -> str:
    remainder = [f"{len(items) - _LISTED_COUNT:,} more"] if len(items) > _LISTED_COUNT else []
    return separator.join([*items[:_LISTED_COUNT], *remainder])
