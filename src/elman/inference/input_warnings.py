"""Warnings about a column of texts, derived from the statuses of all its rows."""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from elman.errors import InputWarning, Message, Parameter
from elman.preprocessing.status import STATUSES


class _Rule(NamedTuple):
    """A status gets a warning from `min_count` rows, if they exceed `fraction` of those filled."""

    min_count: int
    fraction: float
    advice: str


_RULES = {
    "unknown_characters": _Rule(
        5,
        0.5,
        "consist of characters that the model was not trained on. "
        "Check the column and the file's encoding.",
    ),
    "not_a_name": _Rule(
        5,
        0.5,
        Message(
            "are not person names. Check the column, or pass ",
            Parameter("name_format", "surname"),
            " to score every text.",
        ),
    ),
    "multiple_names": _Rule(
        1,
        0.05,
        Message(
            "list several people, and have no label. To get one row per person, use annotate with ",
            Parameter("explode", True),
            ".",
        ),
    ),
}


def get_status_warnings(status_counts: Mapping[str, float]) -> list[str]:
    """Return a message for each status that suggests that the wrong input was given."""
    return list(_apply_rules(status_counts).values())


def _apply_rules(status_counts: Mapping[str, float]) -> dict[str, str]:
    row_count = sum(count for status, count in status_counts.items() if status != "empty")
    return {
        status: Message(f"{count:,.12g} of {row_count:,.12g} texts ", rule.advice)
        for status, rule in _RULES.items()
        if (count := status_counts.get(status, 0)) >= rule.min_count
        and count > rule.fraction * row_count
    }


def describe_given_column(name: object) -> str:
    """Return the message for a column of given names that was not passed."""
    return Message(
        f"The column {name!r} appears to hold given names, which make predictions more accurate. ",
        "Pass ",
        Parameter("given", name),
        " to use them.",
    )


class StatusMonitor:
    """Sums the statuses of a lazy frame's batches, and warns once per status."""

    def __init__(self) -> None:
        # Every key exists from the start, so threads can update the counts while others read them.
        self.status_counts = Counter(dict.fromkeys(STATUSES, 0))
        self._reported: dict[str, str] = {}

    def get_new_warnings(self) -> list[str]:
        """Return the warnings about the rows so far that no earlier call has returned."""
        return [
            message
            for status, message in _apply_rules(self.status_counts).items()
            if self._reported.setdefault(status, message) is message
        ]


def emit_warnings(messages: Iterable[str], *, stacklevel: int = 2) -> None:
    """Issue each message as an `InputWarning`. `stacklevel` counts from this function's caller."""
    for message in messages:
        warnings.warn(str(message), InputWarning, stacklevel=stacklevel + 1)
