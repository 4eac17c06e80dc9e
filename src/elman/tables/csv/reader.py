"""Read CSV, TSV and plain lists, inferring the dialect from the first rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import pyarrow as pa

from elman.errors import Message, Parameter, TableError
from elman.limits import MAX_ROW_BYTES
from elman.tables import header
from elman.tables.column_names import is_full_name_header, is_surname_header
from elman.tables.csv.rows import Rows, find_syntax_error, read_batches, split_rows
from elman.tables.decoding import count_lines
from elman.tables.formats import Format
from elman.tables.header import HeaderOptions
from elman.tables.header_scores import score_header_row
from elman.tables.table import Layout, Table, normalize_column_name
from elman.tables.weights import detect_decimal_mark

SAMPLE_LINES = 10 * header.SAMPLE_ROWS  # a row may span lines

_SEPARATOR_LINE = re.compile(rb'"?sep=([\t!#-~])"?[,;\t ]*(\r\n|\n|\r)', re.IGNORECASE)
_SEPARATORS = ("\t", ";", ",", "|")
_PUNCTUATION = re.compile(rb"[,;|] |(?<=\d),(?=\d)")  # as in "Lee, Ann" and "1,5"
_WEB_OF_SCIENCE_HEADER = re.compile(rb"PT\tAU(\t[A-Z][A-Z0-9])+")
_QUOTED_AUTHORS = re.compile(rb'[\r\n][A-Z]\t"')
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t"}


@dataclass(frozen=True)
class _DialectCandidate:
    """The first rows, split by one candidate separator."""

    separator: str | None
    rows: Rows
    sample: list[list[str]]
    header: int | None
    named: bool

    @property
    def width(self) -> int:
        return 0 if self.header is None else len(self.sample[self.header])

    def compute_score(self) -> tuple[bool, bool, int]:
        """Return a sort key: has an expected column, has several columns, has regular rows."""
        body = self.sample[self.header :]
        # Blank cells after the last column are ignored.
        counts = [max(min(len(row), self.width), header.get_row_extent(row)) for row in body]
        even = sum((count == self.width) + (1 < count <= self.width) for count in counts)
        return self.named, self.width > 1, even if self.width > 1 else self.separator is None


def parse_separator(separator: str) -> str:
    """Return the character that the `separator` option stands for."""
    character = _SEPARATOR_NAMES.get(separator.lower(), separator)
    if not re.fullmatch(r"[\x01-\x7f]", character) or character in '"\r\n':
        raise TableError(
            Parameter("separator"),
            " must be tab or one ASCII character other than a quote or a line break; "
            f"got {separator[:20]!r}.",
        )
    return character


def read_text(
    name: str,
    blocks: Iterator[bytes],
    *,
    header_options: HeaderOptions,
    separator: str | None,
    codec: str,
    may_be_list: bool,
) -> Table:
    """Open UTF-8 `blocks`, which came from a file in `codec`."""
    text, at_end = _read_prefix(blocks)
    declared = _SEPARATOR_LINE.match(text)
    line = 2 if declared else 1
    if declared:
        text, separator = text[declared.end() :], separator or declared[1].decode()
    quoted = True
    if _WEB_OF_SCIENCE_HEADER.match(text) and not (separator or header_options.no_header):
        separator, header_options = "\t", replace(header_options, header_row=1)
        quoted = bool(_QUOTED_AUTHORS.search(text))  # only after a spreadsheet has saved it
    present = [each for each in _SEPARATORS if each.encode() in text]
    candidates = [
        _read_sample(
            text, each, header_options, first_row_number=line, at_end=at_end, quoted=quoted
        )
        for each in ([separator] if separator else [*present, None])
    ]
    best, *rivals = _choose_candidates(candidates, text)
    ending = "\r\n" if b"\r\n" in text[: text.find(b"\n") + 1] else "\n"

    is_list = not (separator or header_options.header_row or _is_table(best))
    if may_be_list and is_list:
        layout = Layout(format=Format.LIST, encoding=codec, line_ending=ending)
        table = _read_list(name, text, blocks, header_options=header_options, layout=layout)
        if best.width > 1:
            advice = Message("If it has columns, pass ", Parameter("separator"), ".")
            table.notes.append(Message(f"Read {name} as a list, one text a line. ", advice))
        return table
    if rivals:
        raise _build_separator_error(name, [best, *rivals])
    if best.width <= 1 and not best.named:
        # A syntax error that hides the header must not make a table look empty, or one column wide.
        for candidate in candidates:
            if syntax_error := find_syntax_error(
                candidate.rows, len(text), width=len(text), at_end=at_end
            ):
                offset, problem = syntax_error
                raise TableError(f"{name}, line {line + count_lines(text[:offset])}: {problem}")
    located = header.locate_header(name, best.sample, header_options, first_row_number=line)
    if located is None:
        raise TableError(
            f"{name} is empty, or blank for its first {header.SAMPLE_ROWS} rows. "
            "It needs a header and a row for each text."
        )

    body = int(best.rows.starts[located.body_start])
    schema = pa.schema([(column, pa.string()) for column in located.columns])
    table = Table(
        name,
        schema=schema,
        batches=read_batches(
            name,
            chain([text[body:]], blocks),
            schema=schema,
            separator=best.separator,
            quoted=quoted,
            line=line + count_lines(text[:body]),
        ),
        layout=Layout(
            format=Format.DELIMITED,
            title_rows=best.sample[: located.title_row_count],
            has_header=not header_options.no_header,
            separator=best.separator,
            separator_line=bool(declared),
            decimal_mark=detect_decimal_mark(best.sample) if best.separator == ";" else ".",
            encoding=codec,
            line_ending=ending,
        ),
        first_row=line + located.body_start,
    )
    table.notes += located.notes
    return table


def _read_prefix(blocks: Iterator[bytes]) -> tuple[bytes, bool]:
    """Return enough text for the header sample, and whether it is the whole file."""
    text = b""
    for block in blocks:
        text += block
        if len(text) > MAX_ROW_BYTES or count_lines(text) > SAMPLE_LINES:
            return text, False
    return (text if not text or text.endswith((b"\n", b"\r")) else text + b"\n"), True


def _read_sample(
    text: bytes,
    separator: str | None,
    options: HeaderOptions,
    *,
    first_row_number: int,
    at_end: bool,
    quoted: bool,
) -> _DialectCandidate:
    rows = split_rows(text, separator, quoted=quoted, at_end=at_end)
    sample = rows.get_first_rows(header.SAMPLE_ROWS)
    named = (
        None if options.no_header else header.find_named_header(sample, options.expected_columns)
    )
    index = header.find_full_row(sample) if named is None else named
    if options.header_row and 0 <= options.header_row - first_row_number < len(sample):
        index = options.header_row - first_row_number
    return _DialectCandidate(separator, rows, sample, index, named is not None)


def _choose_candidates(candidates: list[_DialectCandidate], text: bytes) -> list[_DialectCandidate]:
    """Return the best candidate, followed by any that split `text` equally well."""
    best = max(candidates, key=_DialectCandidate.compute_score)
    if best.width <= 1 or best.separator == "\t":  # cells rarely contain tabs
        return [best]
    tied = [each for each in candidates if each.compute_score() == best.compute_score()]
    if len(tied) > 1:
        separators = _PUNCTUATION.sub(b"", text)
        tied = [each for each in tied if (each.separator or "").encode() in separators] or tied
    return tied


def _build_separator_error(name: str, candidates: list[_DialectCandidate]) -> TableError:
    parts: list[str | Parameter] = []
    for each in candidates:
        cells = ", ".join(repr(cell[:40]) for cell in each.sample[each.header or 0][:6])
        parts += [f"{cells} with ", Parameter("separator", each.separator), "; "]
    return TableError(
        f"{name}: the separator is ambiguous. The first row reads ", *parts[:-1], ". Pass one."
    )


def _is_table(candidate: _DialectCandidate) -> bool:
    """Return whether a .txt file has columns. "Smith, John" is one line of a list."""
    if candidate.header is None or header.get_row_extent(candidate.sample[candidate.header]) < 2:
        return False
    if candidate.named or candidate.separator == "\t":
        return True
    return score_header_row(candidate.sample, candidate.header) > 1


def _read_list(
    name: str,
    text: bytes,
    blocks: Iterator[bytes],
    *,
    header_options: HeaderOptions,
    layout: Layout,
) -> Table:
    expected = header_options.expected_columns
    column, line = header_options.get_list_column_name(), 1
    rows = split_rows(text, None, quoted=False)
    if len(rows) and not header_options.no_header:
        first = rows.get_first_rows(1)[0][0]
        if (
            normalize_column_name(first) == normalize_column_name(column)
            if expected
            else is_surname_header(first) or is_full_name_header(first)
        ):
            column, line, text = first, 2, text[rows.starts[1] :]
    layout = replace(layout, has_header=line > 1)
    schema = pa.schema([(column, pa.string())])
    batches = read_batches(
        name, chain([text], blocks), schema=schema, separator=None, quoted=False, line=line
    )
    return Table(name, schema=schema, batches=batches, layout=layout, first_row=line)
