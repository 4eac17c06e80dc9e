"""Inspect an OpenDocument spreadsheet before calamine loads it.

A few bytes can repeat a cell or a row a million times, and calamine expands all sheets at once.
"""

import zipfile

from lxml import etree

from elman.errors import TableError
from elman.limits import MAX_SHEET_CELLS
from elman.tables.excel.inspection import SheetSummary
from elman.tables.excel.package import PARSER_OPTIONS, Element
from elman.tables.source import check_unpacked_size

CONTENT_PART = "content.xml"

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
_SHEET, _ROW, _COLUMN = (f"{_TABLE}table{suffix}" for suffix in ("", "-row", "-column"))
_ROWS_REPEATED, _COLUMNS_REPEATED, _ROWS_SPANNED, _FORMULA, _VISIBILITY = (
    _TABLE + name
    for name in (
        *("number-rows-repeated", "number-columns-repeated", "number-rows-spanned"),
        *("formula", "visibility"),
    )
)


class OdsSource:
    """An .ods file whose size is within the limits."""

    def __init__(self, name: str, archive: zipfile.ZipFile) -> None:
        self._name = name
        self._summaries = [SheetSummary()]
        self._cell_count = self._row_count = self._row_index = self._repeated_bytes = 0
        check_unpacked_size(name, sum(member.file_size for member in archive.infolist()))
        if b"encryption-data" in archive.read("META-INF/manifest.xml"):
            raise TableError(f"{name} has a password. Save a copy without one.")
        with archive.open(CONTENT_PART) as part:
            for _, element in etree.iterparse(part, tag=(_SHEET, _ROW, _COLUMN), **PARSER_OPTIONS):
                summary = self._summaries[-1]
                if element.get(_VISIBILITY, "visible") != "visible":
                    summary.features.add("hidden cells")
                if element.tag == _ROW:
                    self._scan_row(element, summary)
                elif element.tag == _SHEET:
                    self._cell_count += self._row_count * summary.column_count
                    self._row_count = self._row_index = 0
                    self._summaries.append(SheetSummary())
                element.clear()

    def get_summary(self, sheet_index: int) -> SheetSummary:
        return self._summaries[sheet_index]

    def _scan_row(self, row: Element, summary: SheetSummary) -> None:
        row_repeats, column = max(int(row.get(_ROWS_REPEATED, 1)), 1), 0
        for cell in row:
            repeats = max(int(cell.get(_COLUMNS_REPEATED, 1)), 1)
            if (span := int(cell.get(_ROWS_SPANNED, 1))) > 1:
                first_row = self._row_index
                summary.merges.append(((first_row, column), (first_row + span - 1, column)))
            if cell.get(_FORMULA):
                summary.features.add("formulas")
            column += repeats
            if len(cell) or cell.get(_VALUE_TYPE) or cell.get(_FORMULA):
                summary.column_count = max(summary.column_count, column)
                self._row_count = self._row_index + row_repeats
                if repeats * row_repeats > 1:
                    self._repeated_bytes += repeats * row_repeats * sum(map(len, cell.itertext()))
        self._row_index += row_repeats
        check_unpacked_size(self._name, self._repeated_bytes)
        if self._cell_count + self._row_count * summary.column_count > MAX_SHEET_CELLS:
            raise TableError(
                f"The sheets of {self._name} span over {MAX_SHEET_CELLS:,} cells, the limit for an "
                ".ods file. Delete stray cells far from the tables, or save the sheet as CSV."
            )
