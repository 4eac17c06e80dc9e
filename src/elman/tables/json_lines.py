"""Read and write JSON Lines. A JSON array of objects is also read."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import pyarrow as pa

from elman.errors import TableError
from elman.tables.bibliography import openalex
from elman.tables.cells import format_cell_value, to_python_values
from elman.tables.formats import Format
from elman.tables.records import Chunk, TextInput, build_batch, read_records
from elman.tables.table import Layout, Table

_NON_SPACE = re.compile(r"\S")
# An array, or an indented object.
_DOCUMENT_START = re.compile(rb"\s*(\[|\{[ \t]*[\r\n])")


def read_json(text: TextInput, head: bytes) -> Table:
    """Open JSON that starts with `head`. In JSON Lines, a blank line is a blank row."""
    is_document = bool(_DOCUMENT_START.match(head))
    is_works = openalex.has_works(head)
    # OpenAlex never repeats a key, and the check would double the time to parse its objects.
    decoder = json.JSONDecoder(object_pairs_hook=None if is_works else _build_object)

    def parse_chunk(chunk: Chunk) -> pa.RecordBatch:
        parse_values = _parse_documents if is_document else _parse_lines
        records = []
        for line, value in parse_values(text.name, chunk, decoder):
            for record in openalex.get_works(value) if is_works else [value]:
                if not isinstance(record, dict):
                    raise TableError(
                        f"{text.name}, line {line}: each row needs to be an object: "
                        '{"surname": "Rossi"}.'
                    )
                records.append(openalex.add_standard_fields(record) if is_works else record)
        return build_batch(text.name, records)

    boundary = None if is_document else b"\n"
    return read_records(
        text, parse_chunk, boundary=boundary, layout=Layout(format=Format.JSON_LINES)
    )


class JsonLinesWriter:
    """Writes an object a row. What JSON has no type for, such as a date, becomes text."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._encode = json.JSONEncoder(ensure_ascii=False, default=format_cell_value).encode

    def write(self, names: Sequence[str], columns: Sequence[pa.Array]) -> None:
        rows = zip(
            *([*map(_replace_non_finite, to_python_values(column))] for column in columns),
            strict=True,
        )
        lines = (self._encode(dict(zip(names, row, strict=True))) + "\n" for row in rows)
        # An unpaired surrogate can only be inside a string, where its escape is valid JSON.
        self._file.write("".join(lines).encode(errors="backslashreplace"))


def _parse_lines(
    name: str, chunk: Chunk, decoder: json.JSONDecoder
) -> Iterator[tuple[int, object]]:
    for line, text in enumerate(
        chunk.text.decode().removesuffix("\n").split("\n"), chunk.first_line
    ):
        try:
            yield line, decoder.decode(text) if text.strip() else {}
        except (ValueError, RecursionError) as error:
            raise _build_syntax_error(name, line, error) from error


def _parse_documents(
    name: str, chunk: Chunk, decoder: json.JSONDecoder
) -> Iterator[tuple[int, object]]:
    """Yield consecutive values that may span lines. An array stands for its items."""
    text, position, line = chunk.text.decode(), 0, 1
    while start := _NON_SPACE.search(text, position):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except (ValueError, RecursionError) as error:
            raise _build_syntax_error(name, getattr(error, "lineno", line), error) from error
        yield from ((line, item) for item in (value if isinstance(value, list) else [value]))
        position, line = end, line + text.count("\n", position, end)


def _build_syntax_error(name: str, line: int, error: Exception) -> TableError:
    return TableError(
        f"{name}, line {line}: this is not valid JSON ({getattr(error, 'msg', error)}). "
        "Give one whole object a line, or one array of objects."
    )


def _build_object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("an object has the same key twice")
    return record


def _replace_non_finite(value: object) -> object:
    """Replace NaN by None and infinities by strings, since JSON has neither."""
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, list | tuple):
        return [_replace_non_finite(item) for item in value]
    if isinstance(value, dict):
        return {key: _replace_non_finite(item) for key, item in value.items()}
    return value
