"""Choose the text and label columns when the user has not named them."""

import re
from collections.abc import Collection

from elman.errors import Message, Parameter, TableError
from elman.tables.cells import format_column
from elman.tables.column_names import (
    find_given_name_columns,
    find_name_columns,
    is_given_name_header,
    is_surname_header,
)
from elman.tables.formats import Format
from elman.tables.table import Table, normalize_column_name
from elman.tables.weights import is_number

_SAMPLE_ROWS = 5_000
_LETTER = re.compile(r"[^\W\d_]")


def choose_text_column(
    table: Table, name: str | None, *, exclude: Collection[int] = (), reads_names: bool = True
) -> int:
    """Return the index of the column `name` or, if it is None, infer the column of texts.

    :param exclude: the indices of columns with another use, such as grouping.
    :param reads_names: whether the model reads person names, so that a column called `name` or
        `author` is preferred to other columns of text.
    """
    if name is not None:
        return table.find_column(name)
    candidates = _list_candidates(table, exclude)
    index = _find_only_text_column(table, candidates)
    if index is None and reads_names:
        index = _find_name_column(table, candidates)
    if index is None:
        raise TableError(
            f"Which column of {table.name} holds the text? Pass ",
            Parameter("column"),
            ". ",
            table.describe_columns(),
        )
    if reads_names and is_given_name_header(table.columns[index]):
        raise TableError(
            f"The column {table.columns[index]!r} of {table.name} seems to hold given names, but "
            "the model needs surnames or full names. Name their column with ",
            Parameter("column"),
            ". ",
            table.describe_columns(),
        )
    if table.first_row > 1 or len(table.columns) > 1:  # no note for a plain list
        table.notes.append(f"Using the column {table.columns[index]!r}.")
    return index


def find_given_column(table: Table, surname_index: int) -> int | None:
    """Return the index of the given names that belong to the column `surname_index`, if any.

    The result is for suggestions: a prediction never depends on a column that was not named.
    """
    indices = find_given_name_columns(table.columns, table.columns[surname_index])
    if len(indices) != 1 or not _is_text_column(table, indices[0]):
        return None
    head = table.peek_batch().slice(0, _SAMPLE_ROWS)
    columns = (format_column(head.column(index)).to_pylist() for index in (surname_index, *indices))
    # In most rows, a column of full names contains the other column.
    is_contained = [
        surname.casefold() in given.casefold() or given.casefold() in surname.casefold()
        for surname, given in zip(*columns, strict=True)
        if surname and given
    ]
    return indices[0] if 2 * sum(is_contained) < len(is_contained) else None


def suggest_given_column(table: Table, surname_index: int) -> None:
    """Add a note that names the `given` option, if `find_given_column` finds a column."""
    index = find_given_column(table, surname_index)
    if index is not None:
        advice = Message("Pass ", Parameter("given", table.columns[index]), " to use them.")
        table.notes.append(Message(f"{table.name} has given names, which add accuracy. ", advice))


def choose_text_and_label(
    table: Table, column: str | None, label: str | None, *, exclude: Collection[int] = ()
) -> tuple[int, int]:
    """Return the indices of the text and label columns; infer each that is not named.

    A `split` column and the indices in `exclude` are never inferred.
    """
    text_index = None if column is None else table.find_column(column)
    label_index = None if label is None else table.find_column(label)
    if text_index is not None and label_index is not None:
        if text_index == label_index:
            raise TableError(
                Parameter("column"),
                " and ",
                Parameter("label"),
                f" both name {column!r}; give two different columns. ",
                table.describe_columns(),
            )
        return text_index, label_index

    splits = [
        index for index, name in enumerate(table.columns) if normalize_column_name(name) == "split"
    ]
    candidates = _list_candidates(table, {text_index, label_index, *splits, *exclude})
    if text_index is None:
        text_index = _find_only_text_column(table, candidates)
    if text_index is None and label_index is None:
        text_index = _find_higher_cardinality_column(table, candidates)
    named = {normalize_column_name(table.columns[index]): index for index in candidates}
    if text_index is None:
        text_index = named["text"] if "text" in named else _find_name_column(table, candidates)
    others = [index for index in candidates if index != text_index]
    if label_index is None and text_index is not None:
        label_index = others[0] if len(others) == 1 else named.get("label")
    if text_index is None or label_index is None or label_index == text_index:
        missing = Message(Parameter("label" if column else "column"))
        if not column and not label:
            missing = Message(missing, " and ", Parameter("label"))
        raise TableError(
            f"Which columns of {table.name} hold the text and its label? Pass ",
            missing,
            ". ",
            table.describe_columns(),
        )
    table.notes.append(
        f"Using the column {table.columns[text_index]!r} as the text and "
        f"{table.columns[label_index]!r} as its label."
    )
    return text_index, label_index


def _list_candidates(table: Table, exclude: Collection[int | None]) -> list[int]:
    """Return the indices not in `exclude`, except unnamed columns without text."""
    return [
        index
        for index, name in enumerate(table.columns)
        if index not in exclude and (name.strip() or _is_text_column(table, index))
    ]


def _find_only_text_column(table: Table, candidates: list[int]) -> int | None:
    if table.layout.format is Format.FASTTEXT and table.default_column in candidates:
        return table.default_column
    if len(candidates) == 1:
        return candidates[0]
    found = [index for index in candidates if is_surname_header(table.columns[index])] or [
        index for index in candidates if _is_text_column(table, index)
    ]
    return found[0] if len(found) == 1 else None


def _find_name_column(table: Table, candidates: list[int]) -> int | None:
    if table.default_column in candidates:
        return table.default_column
    indices = find_name_columns(
        {index: table.columns[index] for index in candidates if _is_text_column(table, index)}
    )
    return indices[0] if len(indices) == 1 else None


def _find_higher_cardinality_column(table: Table, candidates: list[int]) -> int | None:
    """Of two candidates, return the one with at least 3 times as many distinct values."""
    if len(candidates) != 2:
        return None
    counts = {index: len(set(sample_texts(table, index))) for index in candidates}
    fewer, more = sorted(candidates, key=counts.__getitem__)
    return more if counts[more] >= 3 * counts[fewer] and _is_text_column(table, more) else None


def _is_text_column(table: Table, index: int) -> bool:
    """Return whether most non-blank sampled cells contain letters and are not numbers."""
    cells = sample_texts(table, index)
    words = [cell for cell in cells if _LETTER.search(cell) and not is_number(cell)]
    return 2 * len(words) > len(cells)


def sample_texts(table: Table, index: int) -> list[str]:
    """Return the non-blank cells among the first rows of a column, without consuming them."""
    cells = format_column(table.peek_batch().column(index).slice(0, _SAMPLE_ROWS)).to_pylist()
    return [cell.strip() for cell in cells if cell and cell.strip()]
