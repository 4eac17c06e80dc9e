"""Write an Excel workbook of one sheet, where text is always text and never a formula."""

import datetime
import io
import math
import re
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, BinaryIO

import pyarrow as pa
import xlsxwriter

from elman.errors import TableError
from elman.tables.cells import format_cell_value, to_python_values
from elman.tables.table import Layout

EXCEL_ROWS = 1_048_576
EXCEL_COLUMNS = 16_384
EXCEL_CELL_CHARACTERS = 32_767

_EPOCH = datetime.datetime(1899, 12, 31)
_DAY = datetime.timedelta(days=1)
_NUMBER_FORMATS = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}


class WorkbookWriter:
    """Buffers rows until `finish`, in `temporary_directory` or, if that is None, in memory."""

    def __init__(
        self, name: str, file: BinaryIO, *, layout: Layout, temporary_directory: str | None
    ) -> None:
        self._name = name
        self._file = file
        self._title_rows = layout.title_rows
        self._buffer = io.BytesIO()  # so that a failing `file` leaves no half-closed archive
        options = (
            {"constant_memory": True, "tmpdir": temporary_directory}
            if temporary_directory
            else {"in_memory": True}
        )
        self._workbook = xlsxwriter.Workbook(self._buffer, {**options, "use_zip64": True})
        title = re.sub(r"[\[\]:*?/\\\x00-\x1f]", " ", layout.sheet or "")[:31].strip("'")
        self._sheet = self._workbook.add_worksheet(title or None)
        self._formats = {
            kind: self._workbook.add_format({"num_format": pattern})
            for kind, pattern in _NUMBER_FORMATS.items()
        }
        self._row = 0

    def write(self, names: Sequence[str], columns: Sequence[pa.Array]) -> None:
        if self._row == 0:
            check_sheet_size(self._name, column_count=max(map(len, [names, *self._title_rows])))
            for index, (name, column) in enumerate(zip(names, columns, strict=True)):
                # Excel shows a date that does not fit its column as ####.
                min_width = 20 if pa.types.is_temporal(column.type) else 12
                self._sheet.set_column(index, index, min(max(len(name) + 2, min_width), 40))
            for row in [*self._title_rows, names]:
                self._write_row(row)
        check_sheet_size(self._name, row_count=self._row + len(columns[0]))
        for row in zip(*map(to_python_values, columns), strict=True):
            self._write_row(row)

    def finish(self) -> None:
        try:
            self._workbook.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from error  # the OSError that it wraps
        self._file.write(self._buffer.getbuffer())

    def abort(self) -> None:
        """Close the temporary file."""
        if self._sheet.row_data_fh is not None:
            with suppress(OSError):
                self._sheet.row_data_fh.close()

    def _write_row(self, values: Sequence[Any]) -> None:
        for column, value in enumerate(values):
            if isinstance(value, str):
                self._write_text(column, value)
            elif value is None or value != value:
                continue
            elif isinstance(value, bool):
                self._sheet.write_boolean(self._row, column, value)
            elif is_exact_number(value):
                self._sheet.write_number(self._row, column, value)
            elif style := self._get_date_format(value):
                self._sheet.write_number(self._row, column, _compute_serial(value), style)
            else:
                self._write_text(column, format_cell_value(value))
        self._row += 1

    def _write_text(self, column: int, text: str) -> None:
        check_text_length(self._name, text, row=self._row + 1)
        if text.startswith("<r>") and text.endswith("</r>"):
            # XlsxWriter would take it for its own markup and leave it unescaped.
            self._sheet.write_rich_string(self._row, column, text[0], text[1], text[2:])
        elif text:
            self._sheet.write_string(self._row, column, text)

    def _get_date_format(self, value: object) -> object:
        """Return the cell format of a date or time; None if it has a zone or precedes 1900."""
        if getattr(value, "tzinfo", None) or getattr(value, "year", 1900) < 1900:
            return None
        kinds = type(value).__mro__
        return next((self._formats[kind] for kind in kinds if kind in self._formats), None)


def check_sheet_size(name: str, *, row_count: int = 0, column_count: int = 0) -> None:
    """Raise `TableError` if a count exceeds the sheet size of Excel."""
    if row_count > EXCEL_ROWS:
        raise _build_limit_error(name, "the table has too many rows", EXCEL_ROWS)
    if column_count > EXCEL_COLUMNS:
        raise _build_limit_error(name, "the table has too many columns", EXCEL_COLUMNS)


def check_text_length(name: str, text: str, *, row: int) -> None:
    """Raise `TableError` if `text` exceeds `EXCEL_CELL_CHARACTERS`."""
    if len(text) > EXCEL_CELL_CHARACTERS:
        problem = f"row {row} has a cell of {len(text):,} characters"
        raise _build_limit_error(name, problem, EXCEL_CELL_CHARACTERS)


def _build_limit_error(name: str, problem: str, limit: int) -> TableError:
    return TableError(
        f"Cannot write {name}: {problem}, and Excel holds at most {limit:,}. "
        "Write to a .csv or .parquet file instead."
    )


def _compute_serial(value: datetime.date | datetime.time | datetime.timedelta) -> float:
    """Return Excel's serial number. XlsxWriter's own conversion drops the date 1900-01-01."""
    if isinstance(value, datetime.timedelta):
        return value / _DAY
    if isinstance(value, datetime.time):
        return (datetime.datetime.combine(_EPOCH, value) - _EPOCH) / _DAY
    if not isinstance(value, datetime.datetime):
        value = datetime.datetime.combine(value, datetime.time())
    days = (value.date() - _EPOCH.date()).days + _compute_serial(value.time())
    return days + 1 if days >= 60 else days  # Excel counts a 29 February in 1900


def is_exact_number(value: object) -> bool:
    """Return whether `value` is a number that fits the 15 significant digits of Excel."""
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, Decimal):
        return Decimal(f"{float(value):.15g}") == value
    return isinstance(value, int) and abs(value) < 10**15
