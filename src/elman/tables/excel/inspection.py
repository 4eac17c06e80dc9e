"""Inspect a workbook file before calamine loads it, and read what calamine does not return.

Calamine allocates a sheet's whole rectangle, empty cells included, so sizes are checked first.
It also reduces a negative serial number in a date or time format to a time of day.
"""

import datetime
import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO, NamedTuple

from lxml import etree

from elman.errors import TableError
from elman.limits import MAX_SHEET_CELLS
from elman.tables.excel import package
from elman.tables.source import BLOCK_BYTES, check_unpacked_size

# The address of a cell that has content: `<c r="B2" s="1"/>` is only formatted.
_CELL_ADDRESS = re.compile(rb"""[<:]c\s[^<>]*?\br\s*=\s*["']([A-Za-z]+)(\d+)["'][^<>]*(?<!/)>""")
_FEATURE_MARKERS = {
    "formulas": (b"</f>", b"</x:f>"),
    "merges": (b"mergeCell",),
    "negative numbers": (b"v>-",),
    "hidden cells": (b'hidden="1"', b'hidden="true"'),
}
_BUILT_IN_DATE_FORMATS = {*range(14, 18), 22, *range(27, 32), 36, *range(50, 59)}
_FORMAT_LITERAL = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].')
_ENCRYPTED_STREAM = "EncryptedPackage".encode("utf-16-le")


CellRange = tuple[tuple[int, int], tuple[int, int]]  # (row, column) indices, inclusive


@dataclass
class SheetSummary:
    """What a scan of a sheet found. `features` holds keys of `_FEATURE_MARKERS`."""

    part: str | None = None  # only in an .xlsx file
    column_count: int = 0  # includes formulas without a saved value
    features: set[str] = field(default_factory=set)
    merges: list[CellRange] = field(default_factory=list)  # those that calamine does not return


class SheetOrigin(NamedTuple):
    """The location of a table in its workbook. Rows and columns are numbered from 1."""

    file: BinaryIO
    sheet_index: int
    summary: SheetSummary
    header_row: int | None
    first_data_row: int
    last_column: int  # of any cell or merged range beside the table


class XlsxSource:
    """An .xlsx or .xlsm file whose size is within the limits."""

    def __init__(self, name: str, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        members = self._archive.infolist()
        check_unpacked_size(name, sum(member.file_size for member in members))
        if package.WORKBOOK_PART not in self._archive.namelist():  # also .xlsb
            raise TableError(
                f"{name} is a zip archive but not an .xlsx or .ods workbook. "
                "Unpack it, or save the table as .xlsx or CSV."
            )
        self._summaries = {member.filename: self._scan_part(name, member) for member in members}

    def get_summary(self, sheet_index: int) -> SheetSummary:
        return self._summaries[package.find_sheet_part(self._archive, sheet_index)]

    def read_negative_times(
        self, sheet_index: int, cells: list[tuple[int, int]]
    ) -> Iterator[tuple[int, int, object]]:
        """Yield (row, column, value) for those of `cells` that hold a negative serial number."""
        columns_by_row = defaultdict(set)
        for row_index, column_index in cells:
            columns_by_row[row_index + 1].add(column_index + 1)
        date_styles = self._read_date_styles()
        properties = package.parse_part(self._archive, package.WORKBOOK_PART).find("{*}workbookPr")
        is_1904 = properties is not None and properties.get("date1904") in ("1", "true")
        with self._archive.open(package.find_sheet_part(self._archive, sheet_index)) as part:
            number = 0
            for _, row in etree.iterparse(part, tag="{*}row", **package.PARSER_OPTIONS):
                number = int(row.get("r", number + 1))
                columns = columns_by_row.get(number, ())
                for column, cell in package.enumerate_cells(row) if columns else ():
                    if column in columns and (text := cell.findtext("{*}v", "")).startswith("-"):
                        is_date = int(cell.get("s", 0)) in date_styles
                        value = _convert_serial(float(text), is_date=is_date, is_1904=is_1904)
                        yield number - 1, column - 1, value
                while row.getprevious() is not None:
                    del row.getparent()[0]

    def _read_date_styles(self) -> set[int]:
        """Return the indices of the cell styles whose number format shows a calendar date."""
        parts = package.read_relationships(self._archive, package.WORKBOOK_PART, "styles")
        styles = package.parse_part(self._archive, next(iter(parts.values()), "xl/styles.xml"))
        codes = {
            int(each.get("numFmtId")): each.get("formatCode")
            for each in styles.iterfind("{*}numFmts/{*}numFmt")
        }
        identifiers = (int(each.get("numFmtId", 0)) for each in styles.iterfind("{*}cellXfs/{*}xf"))
        return {
            index
            for index, identifier in enumerate(identifiers)
            if _is_date_format(identifier, codes.get(identifier))
        }

    def _scan_part(self, name: str, member: zipfile.ZipInfo) -> SheetSummary:
        summary, row_count, text = SheetSummary(member.filename), 0, b""
        with self._archive.open(member) as part:
            while block := part.read(BLOCK_BYTES):
                text = text[-1000:] + block
                for feature, markers in _FEATURE_MARKERS.items():
                    if feature not in summary.features and any(each in text for each in markers):
                        summary.features.add(feature)
                if addresses := _CELL_ADDRESS.findall(text):
                    letters, digits = zip(*addresses, strict=True)
                    row_count = max(row_count, *map(int, set(digits)))
                    columns = (package.parse_column(each.decode()) for each in set(letters))
                    summary.column_count = max(summary.column_count, *columns)
                    check_cell_count(name, row_count, summary.column_count)
        return summary


class XlsSource:
    """An .xls file whose size is within the limits. Calamine loads all of its sheets at once."""

    def __init__(self, name: str, file: BinaryIO) -> None:
        import xlrd

        check_unpacked_size(name, file.seek(0, io.SEEK_END))
        file.seek(0)
        content = file.read()
        try:
            self._book: Any = xlrd.open_workbook(
                file_contents=content,
                logfile=io.StringIO(),
                on_demand=True,
                ragged_rows=True,
                formatting_info=True,
                ignore_workbook_corruption=True,
            )
        except xlrd.XLRDError as error:
            if "encrypted" in str(error) or _ENCRYPTED_STREAM in content:
                raise TableError(f"{name} has a password. Save a copy without one.") from error
            raise
        self._features: list[set[str]] = []
        cell_count = 0
        for index in range(self._book.nsheets):
            sheet = self._book.sheet_by_index(index)
            cell_count += sheet.nrows * sheet.ncols
            if cell_count > MAX_SHEET_CELLS:
                raise TableError(
                    f"The sheets of {name} span over {MAX_SHEET_CELLS:,} cells, the limit for an "
                    ".xls file. Delete stray cells far from the tables, or save it as .xlsx."
                )
            features = {"merges"} if sheet.merged_cells else set()
            if any(
                each.hidden for each in (*sheet.rowinfo_map.values(), *sheet.colinfo_map.values())
            ):
                features.add("hidden cells")
            self._features.append(features | {"negative numbers"})  # not scanned for
            self._book.unload_sheet(index)

    def get_summary(self, sheet_index: int) -> SheetSummary:
        return SheetSummary(features=self._features[self._get_xlrd_index(sheet_index)])

    def _get_xlrd_index(self, sheet_index: int) -> int:
        return int(self._book._all_sheets_map[sheet_index])  # xlrd skips chart and macro sheets

    def read_negative_times(
        self, sheet_index: int, cells: list[tuple[int, int]]
    ) -> Iterator[tuple[int, int, object]]:
        """Yield (row, column, value) for those of `cells` that hold a negative serial number."""
        book = self._book
        sheet = book.sheet_by_index(self._get_xlrd_index(sheet_index))
        for row, column in cells:
            cell = sheet.cell(row, column)
            if cell.value < 0:
                identifier = book.xf_list[cell.xf_index].format_key
                is_date = _is_date_format(identifier, book.format_map[identifier].format_str)
                value = _convert_serial(cell.value, is_date=is_date, is_1904=book.datemode == 1)
                yield row, column, value


def check_cell_count(name: str, row_count: int, column_count: int) -> None:
    """Raise `TableError` if the sheet spans more than `MAX_SHEET_CELLS` cells."""
    if row_count * column_count > MAX_SHEET_CELLS:
        raise TableError(
            f"A sheet of {name} spans {row_count:,} rows and {column_count:,} columns; the limit "
            f"is {MAX_SHEET_CELLS:,} cells. Delete stray cells far from the table, or save it as "
            "CSV."
        )


def _is_date_format(identifier: int, code: str | None) -> bool:
    if code is None:
        return identifier in _BUILT_IN_DATE_FORMATS
    return bool(re.search("[yd]", _FORMAT_LITERAL.sub("", code), re.IGNORECASE))


def _convert_serial(serial: float, *, is_date: bool, is_1904: bool) -> object:
    """Return a negative serial number as a date before the epoch, or else as a duration."""
    try:
        duration = datetime.timedelta(milliseconds=round(serial * 86_400_000))
        if not is_date:
            return duration
        epoch = datetime.datetime(1904, 1, 1) if is_1904 else datetime.datetime(1899, 12, 30)
        return (epoch + duration).date() if serial.is_integer() else epoch + duration
    except OverflowError:
        return serial
