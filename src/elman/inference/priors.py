"""Parse a prior from a table file, a mapping, a Series or a frame, and match it to a model."""

import math
import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from elman.errors import ElmanError, Message, Parameter
from elman.inference.label_tables import LabelMatcher, find_columns, format_labels, get_label_items
from elman.inference.predictor import Predictor
from elman.preprocessing.labels import normalize_label
from elman.preprocessing.utf8 import cell_to_text
from elman.runtime.array_types import Array

_MIN_SHARE = 1e-6  # no class gets probability 0, so that a clear text can outweigh the prior
_MAX_MIXED_TOTAL = 1.01  # of percentages and fractions together, with a margin for rounding
_AMOUNT_COLUMNS = ("share", "count")
_PRIOR = Parameter("prior")


class PriorRow(NamedTuple):
    """One label's share or count. `amount` is 90 for "90%"."""

    label: str
    amount: float
    is_percentage: bool = False


class MatchedPrior(NamedTuple):
    """`factors` is (classes,): each class's share in the prior over its share in the model's."""

    factors: Array
    warnings: list[str]


def read_prior(path: str | os.PathLike[str] | None) -> dict[str, float] | str | None:
    """Read shares or counts by label from a table with the columns `label` and `share` or `count`.

    Return None and "auto" as they are.
    """
    if path is None:
        return None
    if path == "auto":
        return "auto"
    from elman.runtime.arrow_buffers import build_string_array
    from elman.tables import get_text_column, get_weight_column, open_table

    rows: list[PriorRow] = []
    with open_table(path, expected_columns=["label"]) as table:
        indices = find_columns(table.columns, _AMOUNT_COLUMNS)
        if indices is None:
            raise ElmanError(
                f"The prior {table.name} needs the columns 'label' and 'share' (or 'count'), "
                "as `elman shares` writes them. ",
                table.describe_columns(),
            )
        amount_index = indices[1]
        for batch in table.iterate_batches():
            labels, cells = (
                [(cell or "").strip() for cell in get_text_column(batch, index).to_pylist()]
                for index in indices
            )
            percent_flags = [cell.endswith("%") for cell in cells]
            if any(percent_flags):
                numbers = build_string_array([cell.removesuffix("%") for cell in cells])
                batch = batch.set_column(amount_index, "share", numbers)
            amounts = get_weight_column(table, batch, amount_index).tolist()
            rows += map(PriorRow, labels, amounts, percent_flags)
    return _collect_rows(rows)


def parse_prior(prior: Any) -> dict[str, float]:
    """Return shares or counts by label, from a mapping, a Series indexed by label, or a frame."""
    items = get_label_items(prior, _AMOUNT_COLUMNS)
    if items is None:
        raise ElmanError(
            "A prior is a mapping from label to share, "
            "or a frame with the columns 'label' and 'share' (or 'count')."
        )
    return _collect_rows([_parse_row(label, amount) for label, amount in items])


def match_prior(predictor: Predictor, prior: Any) -> MatchedPrior:
    """Match `prior`, in any form that `parse_prior` accepts, to the classes of `predictor`.

    Its labels are all classes or all regions, in any case and spacing. A region's classes keep
    their proportions. Omitted labels get a share of one in a million, and a warning.
    """
    amounts = parse_prior(prior)
    total = sum(amounts.values())
    if not 0 < total < math.inf:
        raise ElmanError("A prior's shares must be numbers of at least 0, and not all 0.")
    labels, class_to_label = np.unique(_select_level(predictor, amounts), return_inverse=True)
    matcher = LabelMatcher(labels.tolist())
    shares = np.full(len(labels), np.nan)
    for label, amount in amounts.items():
        index = matcher.find_index(label)
        if not np.isnan(shares[index]):
            raise _make_duplicate_error(label)
        shares[index] = amount / total
    factors = np.fmax(shares, _MIN_SHARE) / np.bincount(class_to_label, predictor.prior)
    omitted_labels = labels[np.isnan(shares)].tolist()
    warnings = [_describe_omissions(omitted_labels, len(labels))] if omitted_labels else []
    return MatchedPrior(factors[class_to_label], warnings)


def _parse_row(label: object, amount: Any) -> PriorRow:
    label_text = cell_to_text(label)
    if not label_text.strip() and not cell_to_text(amount).strip():
        return PriorRow("", 0.0)
    is_percentage = False
    if isinstance(amount, str):
        from elman.tables.weights import parse_number

        is_percentage = amount.strip().endswith("%")
        number = parse_number(amount.strip().removesuffix("%"), ".")
    else:
        try:
            number = float(amount)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
    if not 0 <= number < math.inf:
        raise ElmanError(
            "A prior's shares must be numbers of at least 0, "
            f"but {label_text[:60]!r} has {repr(amount)[:60]}."
        )
    return PriorRow(label_text, number, is_percentage)


def _collect_rows(rows: Sequence[PriorRow]) -> dict[str, float]:
    """Drop blank rows, reject repeated labels, and convert percentages to fractions."""
    amounts: dict[str, float] = {}
    for label, amount, is_percentage in rows:
        if label in amounts:
            raise _make_duplicate_error(label)
        if label.strip():
            amounts[label] = amount / 100 if is_percentage else amount
        elif amount:
            raise ElmanError(
                f"The prior has the amount {amount:g} on a row with no label. "
                "Add the label, or delete the row if it is a total."
            )
    is_mixed = len({row.is_percentage for row in rows if row.amount}) > 1
    if is_mixed and sum(amounts.values()) > _MAX_MIXED_TOTAL:
        raise ElmanError(
            "The prior mixes percentages with plain numbers, and they add up to over 100%. "
            "Write % on every row or on none."
        )
    return amounts


def _select_level(predictor: Predictor, labels: Iterable[str]) -> Sequence[str]:
    """Return each class's region if all `labels` are regions, or else the classes."""
    keys = {label: normalize_label(label) for label in labels}
    region_keys = set(map(normalize_label, predictor.regions or ()))
    if predictor.regions is not None and region_keys.issuperset(keys.values()):
        return predictor.regions
    class_keys = set(map(normalize_label, predictor.classes))
    unmatched = [label for label, key in keys.items() if key not in class_keys]
    if unknown := [label for label in unmatched if keys[label] not in region_keys]:
        raise ElmanError(
            f"The prior has the label {unknown[0][:60]!r}, which the model lacks. "
            "`elman info` lists the model's labels."
        )
    if unmatched:
        raise ElmanError(
            f"The prior mixes classes with regions such as {unmatched[0]!r}. Use one level."
        )
    return predictor.classes


def _make_duplicate_error(label: str) -> ElmanError:
    return ElmanError(
        f"The prior has {label[:60]!r} on several rows. Give each label once; "
        "if the prior describes several groups, keep one group's rows."
    )


def _describe_omissions(omitted_labels: Sequence[str], label_count: int) -> str:
    return Message(
        f"The prior omits {len(omitted_labels):,} of the model's {label_count:,} labels "
        f"({format_labels(omitted_labels)}). Each gets a share of one in a million, so it is "
        "almost never predicted. List every label in ",
        _PRIOR,
        ", with 0 for those that cannot occur.",
    )
