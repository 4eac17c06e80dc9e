"""Clean a column of labels into classes."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from elman.errors import ElmanError
from elman.limits import MAX_CLASSES
from elman.preprocessing.deduplication import TextFactorizer
from elman.preprocessing.labels import normalize_label
from elman.preprocessing.utf8 import Utf8Array, cell_to_text, to_column, to_utf8
from elman.runtime.array_types import Array

_LIST_TYPES = (list, tuple, set, frozenset, np.ndarray)


@dataclass(frozen=True)
class Labels:
    classes: tuple[str, ...]
    codes: Array  # -1 for a blank label
    merged: list[list[str]]  # spellings that became one class, under the first


def flatten_labels(labels: Any) -> tuple[Utf8Array, Array]:
    """Return the labels of all rows in order, and each row's label count.

    A row may hold a list of labels. An empty list counts as one blank label.
    """
    column = to_column(labels)
    if isinstance(column, list | tuple):
        has_lists = not set(map(type, column)).isdisjoint(_LIST_TYPES)
    elif has_lists := hasattr(column.type, "value_field"):
        column = column.to_pylist()
    if not has_lists:
        return to_utf8(column), np.ones(len(column), np.int64)
    rows = [_list_distinct_labels(cell) for cell in column]
    return to_utf8(list(chain.from_iterable(rows))), np.array(list(map(len, rows)), np.int64)


def _list_distinct_labels(cell: Any) -> list[str]:
    texts = map(cell_to_text, cell if isinstance(cell, _LIST_TYPES) else [cell])
    by_key = {normalize_label(text): text for text in texts}
    return [text for key, text in sorted(by_key.items()) if key] or [""]


def clean_labels(column: Utf8Array) -> Labels:
    """Merge labels that differ only in case or spaces, under the commonest spelling."""
    distinct = TextFactorizer()
    spelling_indices = distinct.factorize(column)
    if distinct.count > 4 * MAX_CLASSES:
        raise _make_class_count_error(distinct.count, len(spelling_indices))
    spellings = distinct.texts().to_strings()
    groups: dict[str, list[int]] = {}
    for index in np.argsort(-np.bincount(spelling_indices), kind="stable").tolist():
        groups.setdefault(normalize_label(spellings[index]), []).append(index)
    groups.pop("", None)
    named = sorted((" ".join(spellings[group[0]].split()), group) for group in groups.values())
    codes = np.full(distinct.count, -1)
    for code, (_, group) in enumerate(named):
        codes[group] = code
    merged = [[spellings[index] for index in group] for _, group in named if len(group) > 1]
    return Labels(tuple(name for name, _ in named), codes[spelling_indices], merged)


def _make_class_count_error(classes: int, rows: int) -> ElmanError:
    return ElmanError(
        f"There are {classes:,} different labels in {rows:,} rows, so the label column looks like "
        f"an id. Choose a column whose values repeat, with at most {MAX_CLASSES:,} classes."
    )


def validate_classes(classes: tuple[str, ...], codes: Array) -> None:
    """Raise if there are fewer than two classes, or the labels look like identifiers."""
    if len(classes) < 2:
        found = f"only {classes[0]!r}, which is one class" if classes else "none"
        raise ElmanError(f"Training needs rows of at least two labels, and found {found}.")
    alone = np.count_nonzero(np.bincount(codes) == 1)
    if len(classes) > MAX_CLASSES or (len(classes) > 10 and alone > 0.8 * len(codes)):
        raise _make_class_count_error(len(classes), len(codes))
