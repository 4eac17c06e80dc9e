"""Open an uploaded table, find its columns, and preview each reading of an ambiguous one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, BinaryIO

from elman.errors import ElmanError, Message, Parameter, TableError
from elman.service.responses import Choice
from elman.service.schemas import ColumnQuery, TableQuery
from elman.service.worker import TaskContext
from elman.tables import Table, choose_text_column, open_table
from elman.tables.cells import format_column
from elman.tables.source import Source

_READER_OPTIONS = {"sheet", "encoding", "separator", "no_header", "header_row"}
_PREVIEW_ROWS, _PREVIEW_CHARACTERS = 4, 80
_MAX_CHOICE_COLUMNS = 4
_MAX_COMPARED_WORDS = 5_000
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_WORD_SEPARATOR = re.compile(r'[\s,;|"{}]')


class UploadError(TableError):
    """A `TableError` with extra keys for the error response."""

    response_fields: dict[str, Any]


@contextmanager
def open_upload(
    query: TableQuery, context: TaskContext, expected_columns: Iterable[str | None] = ()
) -> Iterator[Table]:
    """Open the request's table, and report how much of it has been read as the job's progress."""
    name, options = query.get_file_name(), query.model_dump(include=_READER_OPTIONS)
    try:
        with open_table(
            context.body, expected_columns=expected_columns, name=name, **options
        ) as table:
            context.get_progress = lambda: table.get_progress()
            yield table
    except TableError as error:
        upload_error = UploadError(error.message)
        choices = _preview_choices(error.message, context.body, name, options)
        fields = {"choices": choices, "sheets": _list_sheets(context.body)}
        upload_error.response_fields = {key: value for key, value in fields.items() if value}
        raise upload_error from error.__cause__


def get_preview_rows(table: Table) -> list[list[str]]:
    head = table.peek_batch().slice(0, _PREVIEW_ROWS)
    columns = (format_column(head.column(index)).to_pylist() for index in range(head.num_columns))
    return [
        [(cell or "")[:_PREVIEW_CHARACTERS] for cell in row] for row in zip(*columns, strict=True)
    ]


def find_column(query: ColumnQuery, table: Table, parameter: str) -> int | None:
    """Return the index that the query's `parameter` or `<parameter>_index` selects, if any."""
    name, index = getattr(query, parameter), getattr(query, f"{parameter}_index")
    if name is not None and index is not None:
        raise ElmanError(
            "Pass ", Parameter(parameter), " or ", Parameter(f"{parameter}_index"), ", not both."
        )
    if index is not None:
        return _check_column_index(table, index)
    return None if name is None else table.find_column(name)


def find_group_columns(query: ColumnQuery, table: Table) -> list[int]:
    by_index = (_check_column_index(table, index) for index in query.by_index)
    return [*map(table.find_column, query.by), *by_index]


def find_text_column(
    query: ColumnQuery, table: Table, context: TaskContext, exclude: Sequence[int | None]
) -> int:
    """Return the query's column of texts, or infer it among the columns not in `exclude`."""
    predictor, index = context.scorer.predictor, find_column(query, table, "column")
    if index is None:
        excluded = [each for each in exclude if each is not None]
        index = choose_text_column(table, None, exclude=excluded, reads_names=predictor.reads_names)
    return index


def _check_column_index(table: Table, index: int) -> int:
    if not 0 <= index < len(table.columns):
        raise TableError(f"There is no column {index}, counting from 0. ", table.describe_columns())
    return index


def _list_sheets(body: BinaryIO) -> list[str]:
    from elman.tables.excel.reader import list_sheet_names

    return list_sheet_names(body)


def _list_parameters(message: str) -> Iterator[Parameter]:
    for part in message.parts if isinstance(message, Message) else ():
        yield from [part] if isinstance(part, Parameter) else _list_parameters(part)


def _preview_choices(
    message: Message, body: BinaryIO, name: str, options: dict[str, Any]
) -> list[Choice]:
    """Preview the file under each option value that `message` offers, if it offers several."""
    offered = [each for each in _list_parameters(message) if each.value is not None]
    encodings = [str(each.value) for each in offered if each.name == "encoding"]
    if len(encodings) > 1:
        return _preview_encodings(encodings, body, name)
    choices = []
    for key, value in (each for each in offered if each.name in ("header_row", "no_header")):
        choice_options: dict[str, Any] = {**options, key: value}
        body.seek(0)
        with suppress(TableError), open_table(body, name=name, **choice_options) as table:
            rows = [row[:_MAX_CHOICE_COLUMNS] for row in get_preview_rows(table)]
            columns = table.columns[:_MAX_CHOICE_COLUMNS]
            choices.append(Choice(options={key: value}, columns=columns, rows=rows))
    return choices if len(choices) > 1 else []


def _preview_encodings(encodings: list[str], body: BinaryIO, name: str) -> list[Choice]:
    """Preview the words that the encodings decode differently, wherever they are in the file."""
    body.seek(0)
    content = b"".join(Source(name, body).iterate_blocks())
    word_lists = [_list_non_ascii_words(content.decode(each, "replace")) for each in encodings]
    common_words = set.intersection(*map(set, word_lists))
    choices = []
    for encoding, words in zip(encodings, word_lists, strict=True):
        rows = [[word] for word in words if word not in common_words][: _PREVIEW_ROWS + 2]
        choices.append(Choice(options={"encoding": encoding}, columns=[], rows=rows))
    return choices


def _list_non_ascii_words(text: str) -> list[str]:
    words: dict[str, None] = {}
    for match in islice(_NON_ASCII.finditer(text), _MAX_COMPARED_WORDS):
        start, end = match.span()
        before = _WORD_SEPARATOR.split(text[max(start - 20, 0) : start])[-1]
        after = _WORD_SEPARATOR.split(text[end : end + 20])[0]
        words[f"{before}{match[0]}{after}"[:_PREVIEW_CHARACTERS]] = None
    return list(words)
