"""Parse the user's grouping of labels from a table file, a mapping or a frame, and match it."""

import os
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from elman.errors import ElmanError, Message, Parameter
from elman.inference.label_tables import LabelMatcher, find_columns, format_labels, get_label_items
from elman.inference.predictor import Predictor
from elman.preprocessing.labels import normalize_label
from elman.preprocessing.utf8 import cell_to_text
from elman.runtime.array_types import Array

DEFAULT_GROUP = "other"  # of the classes that a grouping omits
_GROUPS = Parameter("groups")


class MatchedGroups(NamedTuple):
    """`class_to_group` is (classes,): each class's index in `names`."""

    names: tuple[str, ...]
    class_to_group: Array
    warnings: list[str]


def parse_groups(groups: Any) -> dict[str, str] | None:
    """Return each label's group, from a path, a mapping, a Series or a frame; None for None.

    A file or frame has the columns `label` and `group`. A label with a blank group is omitted.
    """
    if groups is None:
        return None
    is_path = isinstance(groups, str | os.PathLike)
    items = _read_items(groups) if is_path else get_label_items(groups, ["group"])
    if items is None:
        raise ElmanError(
            _GROUPS,
            " must be a mapping from label to group, or a frame or a table file with the columns "
            "'label' and 'group'.",
        )
    parsed: dict[str, str] = {}
    for label_cell, group_cell in items:
        if isinstance(group_cell, list | tuple | set | dict):
            raise ElmanError(
                _GROUPS,
                f" maps each label to one group, but {label_cell!r} has a "
                f"{type(group_cell).__name__}. Write {{'Irish': 'Celtic', 'Welsh': 'Celtic'}}.",
            )
        label, group = cell_to_text(label_cell), " ".join(cell_to_text(group_cell).split())
        if group and not label.strip():
            raise ElmanError(_GROUPS, f" has the group {group[:60]!r} on a row with no label.")
        if group and normalize_label(parsed.setdefault(label, group)) != normalize_label(group):
            raise _make_conflict_error(label)
    return parsed


def match_groups(predictor: Predictor, groups: Any) -> MatchedGroups:
    """Match `groups`, in any form that `parse_groups` accepts, to the classes of `predictor`.

    A label is a class or a region, in any case and spacing; a class overrides its region. Omitted
    classes join `DEFAULT_GROUP`, with a warning. Groups keep the order of their first rows.
    """
    parsed = parse_groups(groups)
    if not parsed:
        raise ElmanError(_GROUPS, " is empty. Give at least one label and its group.")
    class_matcher = LabelMatcher(predictor.classes)
    region_keys = list(map(normalize_label, predictor.regions or ()))
    class_groups: dict[int, str] = {}
    region_groups: dict[str, str] = {}
    for label, group in parsed.items():
        group_key, index = normalize_label(group), class_matcher.find_index(label)
        if index is not None:
            stored_key = class_groups.setdefault(index, group_key)
        elif normalize_label(label) in region_keys:
            stored_key = region_groups.setdefault(normalize_label(label), group_key)
        else:
            raise ElmanError(
                _GROUPS,
                f" has the label {label[:60]!r}, which the model lacks. "
                "`elman info` lists the model's labels.",
            )
        if stored_key != group_key:
            raise _make_conflict_error(label)
    for index, region_key in enumerate(region_keys):
        if region_key in region_groups:
            class_groups.setdefault(index, region_groups[region_key])

    keys = [class_groups.get(index, DEFAULT_GROUP) for index in range(len(predictor.classes))]
    used_keys, names = set(keys), dict[str, str]()
    for group in (*parsed.values(), DEFAULT_GROUP):
        if normalize_label(group) in used_keys:
            names.setdefault(normalize_label(group), group)
    indices = {key: index for index, key in enumerate(names)}
    omitted = [label for index, label in enumerate(predictor.classes) if index not in class_groups]
    warnings: list[str] = []
    if omitted:
        warnings.append(
            Message(
                _GROUPS,
                f" omits {len(omitted):,} of the model's {len(keys):,} labels "
                f"({format_labels(omitted)}). They are in the group {names[DEFAULT_GROUP]!r}.",
            )
        )
    return MatchedGroups(tuple(names.values()), np.array([indices[key] for key in keys]), warnings)


def _read_items(path: str | os.PathLike[str]) -> Iterable[tuple[Any, ...]]:
    from elman.tables import get_text_column, open_table

    with open_table(path, expected_columns=["label"]) as table:
        indices = find_columns(table.columns, ["group"])
        if indices is None:
            raise ElmanError(
                f"The grouping {table.name} needs the columns 'label' and 'group'. ",
                table.describe_columns(),
            )
        items: list[tuple[Any, ...]] = []
        for batch in table.iterate_batches():
            items += zip(*(get_text_column(batch, i).to_pylist() for i in indices), strict=True)
    return items


def _make_conflict_error(label: str) -> ElmanError:
    return ElmanError(_GROUPS, f" puts {label[:60]!r} in several groups. Give each label one.")
