"""Locate the header among the first rows of a sheet or a text file."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from elman.errors import Message, Parameter, TableError
from elman.tables.column_names import is_surname_header
from elman.tables.header_scores import score_header_row
from elman.tables.table import check_column_count, normalize_column_name

SAMPLE_ROWS = 200

_MAX_CANDIDATE_ROWS = 10
_MAX_FULL_TITLE_ROWS = 3
_DECISIVE_SCORE = 3
_LETTER = re.compile(r"[^\W\d_]")

_Rows = Sequence[Sequence[str]]


@dataclass(frozen=True, kw_only=True)
class HeaderOptions:
    """What the caller stated about the header. `header_row` counts from 1."""

    expected_columns: Sequence[str] = ()
    no_header: bool = False
    header_row: int | None = None

    def __post_init__(self) -> None:
        if self.header_row is None:
            return
        if self.no_header:
            raise TableError(
                "Pass ",
                Parameter("no_header", True),
                " or ",
                Parameter("header_row"),
                ", not both.",
            )
        if not 1 <= self.header_row <= SAMPLE_ROWS:
            raise TableError(
                Parameter("header_row", self.header_row),
                f" is out of range; it must be from 1 to {SAMPLE_ROWS}.",
            )

    def get_list_column_name(self) -> str:
        """Return the name of a single column without a header. A number can only be 1."""
        name = next(iter(self.expected_columns), "text")
        return "1" if name.isdecimal() else name


class Header(NamedTuple):
    """The column names. `rows[:title_row_count]` is the title and `rows[body_start:]` the data."""

    columns: list[str]
    title_row_count: int
    body_start: int
    notes: list[str]


def locate_header(
    name: str, rows: _Rows, options: HeaderOptions, *, first_row_number: int = 1
) -> Header | None:
    """Return the header of the table whose first `rows` are given, or None if all are blank.

    Raises `TableError` if the header is ambiguous. With `no_header`, the columns are named by
    position from 1; a single column gets the first expected name, or `text`.
    """
    if not any(map(get_row_extent, rows)):
        return None
    check_column_count(name, max(map(len, rows[: (find_full_row(rows) or 0) + 1])))
    if options.no_header:
        columns = [str(number) for number in range(1, max(map(len, rows)) + 1)]
        if len(columns) == 1:
            columns = [options.get_list_column_name()]
        return Header(columns, 0, 0, [])
    if options.header_row is not None:
        index = options.header_row - first_row_number
        if not (0 <= index < len(rows) and get_row_extent(rows[index])):
            raise TableError(
                f"{name} has no column names in row {options.header_row}. Correct ",
                Parameter("header_row"),
                ".",
            )
    else:
        candidates, is_certain = _find_candidates(rows, options.expected_columns)
        if not is_certain:
            raise _build_ambiguity_error(name, rows, candidates, first_row_number)
        index = candidates[0]
    notes = _describe_title(name, rows, index, first_row_number + index)
    return Header(list(rows[index]), index, index + 1, notes)


def find_named_header(rows: _Rows, expected_columns: Sequence[str]) -> int | None:
    """Return the first row with the most `expected_columns`, or else a surname header."""
    names = {normalize_column_name(name) for name in expected_columns}
    if names:
        hits = [len(names.intersection(map(normalize_column_name, row))) for row in rows]
    else:
        # Below the first full row such a word is data.
        above = rows[: (find_full_row(rows) or 0) + 3]
        hits = [any(map(is_surname_header, row)) for row in above]
    max_hits = max(hits, default=0)
    if not max_hits:
        return None
    matches = [index for index, count in enumerate(hits) if count == max_hits]
    # A title may equal the column name; the header under it is wider.
    if len(matches) > 1 and get_row_extent(rows[matches[0]]) == 1 < get_row_extent(
        rows[matches[1]]
    ):
        following = [row for row in rows[matches[0] + 1 : matches[1]] if get_row_extent(row) > 1]
        return matches[0] if following else matches[1]
    return matches[0]


def find_full_row(rows: _Rows) -> int | None:
    """Return the first row with at least the modal extent, or None if all rows are blank."""
    extents = [get_row_extent(row) for row in rows]
    filled = [index for index, width in enumerate(extents) if width]
    wide = [index for index in filled if extents[index] > 1]
    if not wide:
        return filled[0] if filled else None
    # A few cells that hold a comma do not turn the rest of a single column into a title.
    above = filled.index(wide[0])
    if len(wide) == 1 or 2 * len(wide) <= max(above - 1, len(filled) - above):
        return filled[0]
    counts = Counter(extents[index] for index in wide)
    modal_extent = max(counts, key=lambda width: (counts[width], width))
    full = [index for index in wide if extents[index] >= modal_extent]
    # A line such as "Exported, 1 May" may be full, but a blank row and a wider row follow it.
    if len(full) > 1 and extents[full[1]] > extents[full[0]] and not extents[full[1] - 1]:
        return full[1]
    return full[0]


def get_row_extent(row: Sequence[str]) -> int:
    """Return the number of cells up to the last one that is not blank."""
    return next((index + 1 for index in reversed(range(len(row))) if row[index].strip()), 0)


def _describe_title(name: str, rows: _Rows, header: int, number: int) -> list[str]:
    """Return a note if there is text above `rows[header]`, whose row number is `number`."""
    if not any(map(get_row_extent, rows[:header])):
        return []
    return [
        Message(
            f"{name}: the header is row {number}; what is above it is taken as a title, which is "
            "not scored and is omitted from Parquet and JSON Lines output. If that is wrong, pass ",
            Parameter("header_row"),
            " or ",
            Parameter("no_header", True),
            ".",
        )
    ]


def _find_candidates(rows: _Rows, expected_columns: Sequence[str]) -> tuple[list[int], bool]:
    """Return the indices of the possible header rows, and whether the first is certain."""
    first_full = find_full_row(rows) or 0
    named = find_named_header(rows, expected_columns)
    if named is not None:
        if _is_named_header(rows, named, first_full, expected_columns):
            return [named], True
        return [first_full], False

    min_extent = min(get_row_extent(rows[first_full]), 2)
    indices = [index for index, row in enumerate(rows) if get_row_extent(row) >= min_extent]
    indices = indices[: indices.index(first_full) + _MAX_CANDIDATE_ROWS]
    scores = {index: score_header_row(rows, index) for index in indices}
    best = max(indices, key=lambda index: (scores[index], index == first_full))
    if scores[best] <= 0:
        return [first_full], False
    if best > first_full:
        is_decisive = scores[best] >= _DECISIVE_SCORE or _is_title_end(rows[best - 1])
        if is_decisive and not _follows_data_rows(rows, best):
            return [best], True
        return [first_full, best], False
    following = next((index for index in indices if index > best), None)
    # A title as wide as the table is followed by the header, with only blank rows between.
    if following and scores[following] == scores[best] and rows[following] != rows[best]:
        return [best, following], scores[best] >= _DECISIVE_SCORE
    return [best], True


def _is_named_header(
    rows: _Rows, index: int, first_full: int, expected_columns: Sequence[str]
) -> bool:
    """Return whether the row with an expected name is the header, not data with that value."""
    names = {normalize_column_name(name) for name in expected_columns}.intersection(
        map(normalize_column_name, rows[index])
    )
    if names and not any(map(_LETTER.search, names)):
        return score_header_row(rows, index) > 0 and not _follows_data_rows(rows, index)
    if index <= first_full or not get_row_extent(rows[index - 1]):
        return True
    return score_header_row(rows, index) >= 0 and not _follows_data_rows(rows, index)


def _is_title_end(row: Sequence[str]) -> bool:
    """Return whether `row` is blank or a comment."""
    return not get_row_extent(row) or row[0].startswith("#")


def _follows_data_rows(rows: _Rows, index: int) -> bool:
    """Return whether the rows directly above `rows[index]` resemble data more than a title."""
    start = index
    while start and get_row_extent(rows[start - 1]) >= get_row_extent(rows[index]):
        start -= 1
    return index - start > _MAX_FULL_TITLE_ROWS or any(
        score_header_row(rows, above) < 0 for above in range(start, index)
    )


def _build_ambiguity_error(
    name: str, rows: _Rows, candidates: Sequence[int], first_row_number: int
) -> TableError:
    parts: list[str | Parameter] = [f"{name}: cannot determine the header. "]
    for index in candidates:
        cells = ", ".join(repr(cell[:40]) for cell in rows[index][:6])
        number = first_row_number + index
        parts += [f"If row {number} ({cells}) holds the column names, pass "]
        parts += [Parameter("header_row", number), ". "]
    parts += ["If every row is data, pass ", Parameter("no_header", True)]
    if any(get_row_extent(row) > 1 for row in rows):
        parts.append("; the columns are then named 1, 2 and so on")
    return TableError(*parts, ".")
