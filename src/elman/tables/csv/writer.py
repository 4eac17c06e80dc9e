"""Write CSV and TSV in the dialect of the input."""

import codecs
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from elman.errors import TableError
from elman.runtime.arrow_buffers import build_string_array, get_string_buffers, get_validity_mask
from elman.tables.cells import format_column, format_row
from elman.tables.csv.kernels import PADDING_BYTES, ColumnCells, join_cells, needs_quotes
from elman.tables.formats import Format, get_extension
from elman.tables.table import Layout

_FORMULA_START = np.isin(np.arange(256), list(b"=+-@\t\r"))
# A number, a duration, or a sign alone.
_NON_FORMULA = r"^[+-]?([0-9]+[.,]?[0-9]*([eE][+-]?[0-9]+)?|inf|[0-9]+(:[0-9]{2}){2}(\.[0-9]+)?)?$"


def choose_output_layout(layout: Layout, *, source: str, destination: str | None) -> Layout:
    """Return the layout for text written to `destination`; None is standard output."""
    suffix = get_extension(destination or "")
    separator = layout.separator or ("\t" if suffix == ".txt" else ",")
    if suffix in (".tsv", ".tab"):
        separator = "\t"
    elif suffix == ".csv" and separator == "\t" and get_extension(source) != ".csv":
        separator = ","
    same = separator == layout.separator

    if destination is None:
        encoding = "utf-8"
    elif same and layout.encoding.startswith("utf-16") and separator == "\t":
        encoding = "utf-16"  # Excel splits on tabs only in UTF-16
    elif same and layout.separator_line and not layout.encoding.startswith("utf"):
        encoding = layout.encoding  # Excel ignores a byte-order mark before `sep=`
    elif layout.encoding != "utf-8" or layout.format is Format.WORKBOOK:
        encoding = "utf-8-sig"  # Excel needs the mark to recognise UTF-8
    else:
        encoding = "utf-8"
    return replace(
        layout,
        separator=separator,
        separator_line=same and layout.separator_line,
        encoding=encoding,
    )


class TextWriter:
    """Writes delimited text. Formulas are escaped, except in the first `copied_count` columns."""

    def __init__(self, name: str, file: BinaryIO, *, layout: Layout, copied_count: int) -> None:
        self._name = name
        self._file = file
        self._layout = layout
        self._copied_count = copied_count
        self._encoder = codecs.getincrementalencoder(layout.encoding)()
        self._started = False

    def write(self, names: Sequence[str], columns: Sequence[pa.Array]) -> None:
        if not self._started:
            self._started = True
            if self._layout.separator_line:
                self._write_encoded(
                    f"sep={self._layout.separator}{self._layout.line_ending}".encode()
                )
            for row in self._layout.title_rows:
                self._write_row(row, copied_count=len(row) if self._copied_count else 0)
            self._write_row(names, copied_count=self._copied_count)
        texts = [
            format_column(column) if index < self._copied_count else _escape_formulas(column)
            for index, column in enumerate(columns)
        ]
        self._write_cells(texts, len(texts))

    def _write_row(self, values: Sequence[object], *, copied_count: int) -> None:
        cells = format_row(values)
        self._write_cells(
            [cells[:copied_count], _escape_formulas(cells[copied_count:])], len(cells)
        )

    def _write_cells(self, parts: Sequence[pa.Array], columns: int) -> None:
        """Write the cells of `parts`, which are in column-major order."""
        cells = pa.concat_arrays([*parts, build_string_array([" " * PADDING_BYTES])])
        rows = (len(cells) - 1) // max(columns, 1)
        if rows == 0:
            return
        data, offsets = get_string_buffers(cells)
        separator = ord(self._layout.separator or ",")
        bounds = pairwise(offsets[:-1:rows])
        is_unquoted = np.array(
            [not needs_quotes(data, start, stop, separator) for start, stop in bounds]
        )
        text = np.empty(2 * len(data) + 4 * len(cells), np.uint8)
        size = join_cells(
            ColumnCells(
                data, _view_as_words(data), offsets, get_validity_mask(cells)[:-1], is_unquoted
            ),
            separator,
            self._layout.line_ending == "\r\n",
            text,
            _view_as_words(text),
        )
        self._write_encoded(text[:size].data)

    def _write_encoded(self, text: bytes | memoryview) -> None:
        if self._layout.encoding != "utf-8":
            try:
                text = self._encoder.encode(str(text, "utf-8"))
            except UnicodeEncodeError as error:
                raise TableError(
                    f"Cannot write {error.object[error.start]!r} to {self._name} in the input's "
                    f"encoding, {self._layout.encoding}. Write to an .xlsx file instead."
                ) from error
        self._file.write(text)


def _view_as_words(data: NDArray[np.uint8]) -> NDArray[np.uint64]:
    """Return a view whose element `i` is `data[i : i + 8]` as a uint64."""
    return np.ndarray(len(data) - 7, np.uint64, data, strides=1)


def _escape_formulas(column: pa.Array) -> pa.Array:
    """Return `column` as strings, with an apostrophe before each spreadsheet formula."""
    if pa.types.is_dictionary(column.type):
        return _escape_formulas(column.dictionary).take(column.indices)
    texts = format_column(column)
    data, offsets = get_string_buffers(texts)
    starts = offsets[:-1][offsets[:-1] < offsets[1:]]
    if not _FORMULA_START[data[starts]].any():
        return texts
    marked = pc.replace_substring_regex(texts, r"^([=+\-@\t\r])", r"'\1", max_replacements=1)
    return pc.if_else(pc.match_substring_regex(texts, _NON_FORMULA), texts, marked)
