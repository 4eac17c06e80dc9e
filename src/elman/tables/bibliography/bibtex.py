"""Read BibTeX and biblatex files with bibtexparser."""

import logging
import re
from collections.abc import Iterator
from functools import partial

import bibtexparser
import pyarrow as pa
from bibtexparser.middlewares.names import split_multiple_persons_names
from bibtexparser.model import Entry, ParsingFailedBlock, String

from elman.errors import TableError
from elman.limits import MAX_ROW_BYTES
from elman.tables.bibliography.fields import STANDARD_COLUMNS, select_standard_fields
from elman.tables.formats import Format
from elman.tables.records import Chunk, TextInput, build_batch, read_records
from elman.tables.table import Layout, Table

_SOURCES = {
    "year": ("year", "date"),
    "title": ("title",),
    "source": ("journal", "journaltitle", "booktitle", "school", "institution", "publisher"),
    "doi": ("doi",),
}
_RENAMED_FIELDS = {*STANDARD_COLUMNS, "key"} - {"year", "title", "doi"}
_DELIMITER = re.compile(r'[{}"](?<!\\.)')
_BARE_WORD = re.compile(r'[^{}"#=%\n]*[^{}"#=%\s]')
_CONCATENATION = re.compile(r"\s*(#\s*|(%.*\s*)*+\Z)")
_TIE = re.compile(r"(?<!\\)~")

# Syntax errors are raised, so the library need not also print them.
logging.getLogger("bibtexparser").addHandler(logging.NullHandler())


def read_bibtex(text: TextInput) -> Table:
    """Open a file as the standard columns, `key`, and one column for each field."""
    layout = Layout(format=Format.BIBLIOGRAPHY)
    return read_records(text, partial(_parse_chunk, text.name), boundary=None, layout=layout)


def _parse_chunk(name: str, chunk: Chunk) -> pa.RecordBatch:
    entries = list(_parse_entries(name, chunk.text.decode()))
    fields_by_key = {entry.key: fields for entry, fields in entries}
    rows = []
    for entry, fields in entries:
        parent = fields_by_key.get(fields.get("crossref", ""), {})
        inherited = {each: parent[each] for each in ("year", "date", "booktitle") if each in parent}
        row = select_standard_fields(inherited | fields, _SOURCES)
        people, groups = _split_authors(fields.get("author", ""))
        row |= {"authors": "; ".join(people) or None, "group_authors": "; ".join(groups) or None}
        row |= {"type": entry.entry_type.lower(), "key": entry.key}
        for field, value in fields.items():
            row.setdefault(f"bibtex_{field}" if field in _RENAMED_FIELDS else field, value)
        rows.append(row)
    return build_batch(name, rows)


def _parse_entries(name: str, text: str) -> Iterator[tuple[Entry, dict[str, str]]]:
    """Yield each entry with its evaluated fields. Exports often repeat a key or a field."""
    strings: dict[str, str] = {}
    for block in bibtexparser.parse_string(text, parse_stack=[]).blocks:
        while isinstance(block, ParsingFailedBlock) and block.ignore_error_block is not None:
            block = block.ignore_error_block
        try:
            if isinstance(block, ParsingFailedBlock):
                raise ValueError(block.error)
            if isinstance(block, String):
                strings[block.key.lower()] = _evaluate_value(block.value, strings)
            elif isinstance(block, Entry):
                yield block, _evaluate_fields(block, strings)
        except ValueError as error:
            raise TableError(
                f"{name}, line {(block.start_line or 0) + 1}: the entry is not valid BibTeX. "
                "Check its braces, quotes and commas."
            ) from error


def _evaluate_fields(entry: Entry, strings: dict[str, str]) -> dict[str, str]:
    fields: dict[str, str] = {}
    for field in entry.fields:
        key = field.key.rpartition("\n")[2].strip().lower()  # without comment lines above it
        if not key.startswith("%") and key not in fields:  # BibTeX uses the first
            fields[key] = " ".join(_evaluate_value(field.value, strings).split())
    return fields


def _evaluate_value(value: str, strings: dict[str, str]) -> str:
    """Return the text of a raw field value; raise `ValueError` if it is malformed.

    bibtexparser's middleware neither evaluates `#` nor detects a missing comma between fields.
    """
    parts, position = [], 0
    while position < len(value):
        if value[position] in '{"':
            end = _find_closing_delimiter(value, position) + 1
            parts.append(value[position + 1 : end - 1])
        elif word := _BARE_WORD.match(value, position):
            end = word.end()
            parts.append(strings.get(word[0].lower(), word[0]))
        else:
            raise ValueError(value)
        if not (operator := _CONCATENATION.match(value, end)):
            raise ValueError(value)
        position = operator.end()
        if sum(map(len, parts)) > MAX_ROW_BYTES:  # @string definitions can grow exponentially
            raise ValueError("the value is too long")
    return "".join(parts)


def _find_closing_delimiter(text: str, start: int) -> int:
    """Return the index that closes the brace or quote at `start`, or `len(text)` if none does."""
    depth = 0
    closing = "}" if text[start] == "{" else '"'
    for match in _DELIMITER.finditer(text, start + 1):
        if match[0] == closing and depth == 0:
            return match.start()
        depth += (match[0] == "{") - (match[0] == "}")
    return len(text)


def _split_authors(names: str) -> tuple[list[str], list[str]]:
    """Return the people, and the corporate authors: names that one pair of braces encloses."""
    people, groups = [], []
    for name in split_multiple_persons_names(names):
        if name.startswith("{") and _find_closing_delimiter(name, 0) == len(name) - 1:
            groups.append(name[1:-1])
        elif name != "others":
            people.append(_TIE.sub(" ", name))
    return people, groups
