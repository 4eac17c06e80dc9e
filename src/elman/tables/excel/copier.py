"""Copy an .xlsx package, with columns added to one sheet. Nothing is written to disk."""

import io
import re
import shutil
import zipfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import BinaryIO

import pyarrow as pa
from lxml import etree
from xlsxwriter.utility import xl_col_to_name

from elman.runtime.batching import split_batches
from elman.tables.cells import format_cell_value, to_python_values
from elman.tables.excel import package
from elman.tables.excel.inspection import SheetOrigin
from elman.tables.excel.package import WORKBOOK_PART, Element
from elman.tables.excel.reader import translate_workbook_errors
from elman.tables.excel.sheet_appender import SheetAppender, escape_text, format_cell
from elman.tables.excel.writer import check_sheet_size, check_text_length, is_exact_number
from elman.tables.table import Table

_CONTENT_TYPES_PART = "[Content_Types].xml"
_WORKBOOK_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"
# Excel refuses an .xlsx file with macros, and any change invalidates a signature.
_DROPPED_PARTS = {
    "macros": re.compile(r"vbaProject|vbaData", re.IGNORECASE),
    "digital signature": re.compile(r"_xmlsignatures/", re.IGNORECASE),
}
_RANGE = re.compile(r"(.*?)(\$?)([A-Z]+)(\$?\d+)")  # groups 2 to 4 are the last cell
_CHUNK_CELLS = 4_096
_MAX_CELL_BYTES = 200  # an estimate, which decides only whether the sheet needs ZIP64


class WorkbookCopier:
    """Writes the workbook that `table` was read from, with the columns that follow its own.

    What the copy does not keep is appended to `notes`.
    """

    def __init__(
        self, name: str, file: BinaryIO, *, table: Table, origin: SheetOrigin, notes: list[str]
    ) -> None:
        self._name = name
        self._file = file
        self._table = table
        self._origin = origin
        self._next_row = origin.first_data_row
        self._names: Sequence[str] = ()
        self._appender: SheetAppender | None = None
        self._edited_parts: dict[str, Element] = {}
        self._streams = ExitStack()
        self._source = zipfile.ZipFile(origin.file)
        self._buffer = io.BytesIO()  # so that a failing `file` leaves no half-closed archive
        self._archive = zipfile.ZipFile(self._buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=3)
        self._notes = notes
        notes += [
            f"{name} does not keep the {feature} of {table.name}."
            for feature, pattern in _DROPPED_PARTS.items()
            if any(map(pattern.search, self._source.namelist()))
        ]
        if origin.header_row is None:
            notes.append("The sheet has no header row, so the added columns have no names.")

    def write(self, names: Sequence[str], columns: Sequence[pa.Array]) -> None:
        input_count = len(self._table.columns)
        if len(names) == input_count:
            return
        with translate_workbook_errors(self._table.name):
            appender = self._appender or self._start_sheet(names[input_count:])
            added = columns[input_count:]
            for rows in split_batches(len(columns[0]), max(_CHUNK_CELLS // len(added), 64)):
                cells = list(zip(*(self._format_cells(each[rows]) for each in added), strict=True))
                appender.append_rows(self._next_row, cells)
                self._next_row += len(cells)

    def finish(self) -> None:
        with translate_workbook_errors(self._table.name):
            if self._appender:
                self._appender.finish()
            self._streams.close()
            self._remove_dropped_references()
            written = set(self._archive.namelist())
            for part in dict.fromkeys(self._source.namelist()):
                if part not in written and not part.endswith("/") and not _is_dropped(part):
                    self._copy_part(part)
            self._archive.close()
        self._file.write(self._buffer.getbuffer())

    def abort(self) -> None:
        """Close the archive now, or the garbage collector would fail to."""
        with suppress(OSError, ValueError):
            self._streams.close()
            self._archive.close()

    def _start_sheet(self, names: Sequence[str]) -> SheetAppender:
        origin, self._names = self._origin, names
        row_count = self._table.row_count or 0
        check_sheet_size(self._name, column_count=origin.last_column + len(names))
        for name in names:
            check_text_length(self._name, name, row=origin.header_row or 1)
        # File type detection expects the content types to be the first member.
        self._write_content_types()
        part = self._source.getinfo(origin.summary.part or "")
        size = part.file_size + row_count * len(names) * _MAX_CELL_BYTES
        output = self._archive.open(part.filename, "w", force_zip64=size >= 2**31)
        self._appender = SheetAppender(
            self._streams.enter_context(self._source.open(part)),
            self._streams.enter_context(output),
            names=names,
            first_column=origin.last_column + 1,
            last_row=origin.first_data_row + row_count - 1,
            edit_worksheet=self._extend_filters,
        )
        if origin.header_row is not None:
            self._appender.append_header(origin.header_row)
        return self._appender

    def _format_cells(self, column: pa.Array) -> list[str | None]:
        values = to_python_values(column)
        cells: dict[object, str | None] = {}
        for value in set(values):
            if value is None or value != value:
                continue
            if isinstance(value, int | float) and is_exact_number(value):
                cells[value] = format_cell(value)
            else:
                text = format_cell_value(value)
                check_text_length(self._name, text, row=self._next_row + values.index(value))
                cells[value] = format_cell(text)
        return list(map(cells.get, values))

    def _extend_filters(self, worksheet: Element) -> None:
        """Extend the filter or table around the data, so that sorting moves the added cells too."""
        is_sortable = True
        for auto_filter in worksheet.iterfind("{*}autoFilter"):
            if self._is_adjacent(auto_filter):
                self._extend_ranges(auto_filter)
                self._extend_filter_name()
            else:
                is_sortable = False
        sheet_part = self._origin.summary.part or ""
        for part in package.read_relationships(self._source, sheet_part, "table").values():
            table = package.parse_part(self._source, part)
            if self._is_adjacent(table) and self._add_table_columns(table):
                self._extend_ranges(table)
                self._edited_parts[part] = table
            else:
                is_sortable = False
        if not is_sortable:
            self._notes.append(
                f"A table or filter in {self._name} does not include the added columns. "
                "Extend it before sorting, or its rows will move without them."
            )

    def _is_adjacent(self, element: Element) -> bool:
        """Whether the range `ref` starts in the header row and ends before the added columns."""
        corners = re.findall(r"([A-Z]+)\$?(\d+)", element.get("ref", ""))
        return (
            bool(corners)
            and int(corners[0][1]) == self._origin.header_row
            and package.parse_column(corners[-1][0]) == self._origin.last_column
        )

    def _extend_ranges(self, element: Element) -> None:
        for each in element.iter("{*}table", "{*}autoFilter", "{*}sortState"):
            if each.get("ref"):
                each.set("ref", self._extend_range(each.get("ref")))

    def _extend_range(self, reference: str) -> str:
        match = _RANGE.fullmatch(reference)
        if match is None:
            return reference
        start = match[1] if match[1].endswith(":") else f"{reference}:"
        letters = xl_col_to_name(self._origin.last_column + len(self._names) - 1)
        return f"{start}{match[2]}{letters}{match[4]}"

    def _extend_filter_name(self) -> None:
        workbook = package.parse_part(self._source, WORKBOOK_PART)
        key = ("_xlnm._FilterDatabase", str(self._origin.sheet_index))
        for name in workbook.iterfind("{*}definedNames/{*}definedName"):
            if (name.get("name"), name.get("localSheetId")) == key:
                name.text = self._extend_range(name.text or "")
                self._edited_parts[WORKBOOK_PART] = workbook

    def _add_table_columns(self, table: Element) -> bool:
        """Add the names to `table` and return True, unless Excel would reject the result."""
        columns = table.find("{*}tableColumns")
        names = [*(each.get("name") for each in columns), *map(escape_text, self._names)]
        if (
            table.get("tableType", "worksheet") != "worksheet"  # bound to external data
            or table.get("headerRowCount") == "0"
            or len({name.casefold() for name in names}) < len(names)
            or max(map(len, self._names)) > 255
        ):
            return False
        first_id = max(int(each.get("id")) for each in columns) + 1
        for identifier, name in enumerate(names[len(columns) :], first_id):
            etree.SubElement(columns, columns[0].tag, id=str(identifier), name=name)
        columns.set("count", str(len(columns)))
        return True

    def _write_content_types(self) -> None:
        types = package.parse_part(self._source, _CONTENT_TYPES_PART)
        for each in list(types):
            if _is_dropped(each.get("PartName", "")):
                types.remove(each)
            elif each.get("ContentType", "").endswith(".main+xml"):  # also .xlsm and templates
                each.set("ContentType", _WORKBOOK_TYPE)
        with self._archive.open(_CONTENT_TYPES_PART, "w") as output:
            output.write(package.serialize_part(types))

    def _remove_dropped_references(self) -> None:
        if _CONTENT_TYPES_PART not in self._archive.namelist():
            self._write_content_types()
        listings = map(package.get_relationships_part, ("", WORKBOOK_PART))
        for part in set(listings).intersection(self._source.namelist()):
            relationships = package.parse_part(self._source, part)
            kept = [each for each in relationships if not _is_dropped(each.get("Target", ""))]
            if len(kept) < len(relationships):
                relationships[:] = kept
                self._edited_parts[part] = relationships

    def _copy_part(self, part: str) -> None:
        with self._archive.open(part, "w") as output:
            if part in self._edited_parts:
                output.write(package.serialize_part(self._edited_parts[part]))
            else:
                with self._source.open(part) as source:
                    shutil.copyfileobj(source, output)


def _is_dropped(part: str) -> bool:
    return any(pattern.search(part) for pattern in _DROPPED_PARTS.values())
