"""Detect the format of a table and open it."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple

from elman.errors import Parameter, TableError
from elman.tables import arrow_ipc
from elman.tables.bibliography.columns import resolve_export_columns
from elman.tables.bibliography.detection import detect_tagged_format, read_bibliography
from elman.tables.csv.reader import parse_separator, read_text
from elman.tables.datasets import list_files, open_dataset
from elman.tables.decoding import Utf8Stream
from elman.tables.fasttext import is_fasttext, read_fasttext
from elman.tables.formats import EXTENSIONS, Format
from elman.tables.header import HeaderOptions
from elman.tables.json_lines import read_json
from elman.tables.records import TextInput
from elman.tables.signatures import reject_other_formats
from elman.tables.source import ZIP_SIGNATURE, Source, make_read_error
from elman.tables.statistical import read_statistical
from elman.tables.table import Table

_WORKBOOK_SIGNATURES = (ZIP_SIGNATURE, b"\xd0\xcf\x11\xe0")
_STATISTICAL_SIGNATURES = {
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "SPSS": rb"\$FL[23]@\(#\)",
}
_JSON_START = re.compile(rb'\s*(\[\s*)?\{\s*"')

_Path = str | os.PathLike[str]


class _ReadOptions(NamedTuple):
    header: HeaderOptions
    sheet: str | None
    encoding: str | None
    separator: str | None

    def get_layout_options(self) -> dict[str, object]:
        """Return the options that apply only to delimited text, by parameter name."""
        return {
            "no_header": self.header.no_header,
            "header_row": self.header.header_row,
            "separator": self.separator,
        }


@contextmanager
def open_table(
    source: _Path | Sequence[_Path] | BinaryIO,
    *,
    expected_columns: Iterable[str | None] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    no_header: bool = False,
    header_row: int | None = None,
    separator: str | None = None,
    name: str | None = None,
) -> Iterator[Table]:
    """Open a table. Bad or ambiguous input raises `TableError`, here or during iteration.

    :param source: a path, "-" for standard input, a directory of Parquet files, a sequence of
        those, or a buffered binary file, which is left open. Nothing is written to disk.
    :param expected_columns: the names that the user gave, the text's first, to locate the header.
    :param sheet: a name, or a number from 1.
    :param no_header: whether every row is data; the columns are then named "1", "2" and so on.
    :param header_row: the number of the header row, from 1.
    :param separator: one character, or "tab".
    :param name: the name of the source in messages, which also supplies its extension.
    """
    header = HeaderOptions(
        expected_columns=[each for each in expected_columns if each],
        no_header=no_header,
        header_row=header_row,
    )
    separator = None if separator is None else parse_separator(separator)
    open_file = partial(_open_file, options=_ReadOptions(header, sheet, encoding, separator))
    with ExitStack() as stack:
        if isinstance(source, str | os.PathLike):
            source = [source]
        if not isinstance(source, Sequence):
            table = stack.enter_context(open_file(source, name=name or "the input"))
        elif not source:
            raise TableError("The list of files is empty. Name at least one.")
        else:
            paths = [os.fspath(each) for each in source]
            files = [file for path in paths for file in list_files(path)]
            if [file.path for file in files] == paths[:1]:
                table = stack.enter_context(open_file(paths[0], name=name))
            else:
                name = name or (paths[0] if len(paths) == 1 else f"the {len(files):,} files")
                table = open_dataset(name, files, open_file, stack)
        if table.default_column is None:
            resolve_export_columns(table)
        yield table


@contextmanager
def _open_file(
    source: str | BinaryIO, *, options: _ReadOptions, name: str | None = None
) -> Iterator[Table]:
    with ExitStack() as stack:
        if source == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise TableError("Nothing is piped to standard input. Pipe a table or name a file.")
            file, name = sys.stdin.buffer, name or "standard input"
        elif isinstance(source, str):
            name = name or source
            try:
                file = stack.enter_context(Path(source).open("rb"))
            except OSError as error:
                raise make_read_error(name, error) from error
        else:
            file = source
        content = Source(name or "", file)
        table = _read_binary_format(content, options) or _read_text_format(content, options)
        with suppress(OSError):  # a file in memory has no descriptor
            table.file_statuses.append(os.fstat(file.fileno()))
        yield table


def _read_binary_format(source: Source, options: _ReadOptions) -> Table | None:
    """Dispatch on the content first, then the extension: files may be misnamed or unnamed."""
    name, head = source.name, source.head
    if head.startswith(_WORKBOOK_SIGNATURES):
        from elman.tables.excel.reader import read_workbook

        _reject_options(name, "a workbook", separator=options.separator)
        file = source.open_seekable()
        return read_workbook(name, file, header_options=options.header, sheet=options.sheet)
    if options.sheet is not None:
        raise TableError(
            f"{name} is not a workbook, so it has no sheets. Leave out ", Parameter("sheet"), "."
        )
    if head.startswith((arrow_ipc.FILE_SIGNATURE, arrow_ipc.STREAM_SIGNATURE)):
        _reject_options(name, "an Arrow file", **options.get_layout_options())
        is_stream = head.startswith(arrow_ipc.STREAM_SIGNATURE)
        file = source.open_stream() if is_stream else source.open_seekable()
        return arrow_ipc.read_arrow(name, file, is_stream=is_stream)
    if head.startswith(b"PAR1\x15") or EXTENSIONS.get(source.extension) is Format.PARQUET:
        from elman.tables.parquet import read_parquet

        _reject_options(name, "a Parquet file", **options.get_layout_options())
        return read_parquet(name, source.open_seekable())
    for program, signature in _STATISTICAL_SIGNATURES.items():
        if re.match(signature, head):
            _reject_options(name, f"in {program} format", **options.get_layout_options())
            file = source.open_seekable()
            return read_statistical(name, file, program=program, encoding=options.encoding)
    if source.extension in (".xlsx", ".ods"):
        raise TableError(
            f"{name} is damaged or is not a workbook. If it is text, rename it to end in .csv."
        )
    return None


def _read_text_format(source: Source, options: _ReadOptions) -> Table:
    name, extension = source.name, source.extension
    reject_other_formats(name, source.head)
    stream = Utf8Stream(name, source.iterate_blocks(), options.encoding)
    blocks = iter(stream)
    head = next(blocks)
    reject_other_formats(name, head)  # decoded, for UTF-16 and byte-order marks
    blocks = chain([head], blocks)

    def reread_blocks() -> Iterator[bytes]:
        source.rewind()
        return iter(Utf8Stream(name, source.iterate_blocks(), options.encoding))

    text = TextInput(name, blocks, reread_blocks if source.can_rewind else None)
    layout_options = options.get_layout_options()
    is_json_name = extension == ".json" or EXTENSIONS.get(extension) is Format.JSON_LINES
    if is_json_name or _JSON_START.match(head):
        _reject_options(name, "JSON", **layout_options)
        table = read_json(text, head)
    elif format_name := detect_tagged_format(head, extension):
        _reject_options(name, f"in {format_name} format", **layout_options)
        table = read_bibliography(text, format_name)
    elif is_fasttext(head) and not any(layout_options.values()):
        table = read_fasttext(name, blocks)
    else:
        table = read_text(
            name,
            blocks,
            header_options=options.header,
            separator=options.separator,
            codec=stream.codec,
            may_be_list=extension == ".txt",
        )
    if table.row_count is None:
        table.get_progress = source.get_progress
    table.notes[:0] = stream.notes
    stream.notes = table.notes  # the codec may be detected in a later block
    return table


def _reject_options(name: str, description: str, **options: object) -> None:
    """Raise if one of `options`, none of which applies to this format, is set."""
    for option, value in options.items():
        if value:
            raise TableError(f"{name} is {description}. Leave out ", Parameter(option), ".")
