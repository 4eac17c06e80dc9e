"""Stream a worksheet's XML, with cells appended to its rows."""

import copy
import re
from collections.abc import Callable, Iterator, Sequence
from typing import IO
from xml.sax.saxutils import escape, quoteattr

from lxml import etree
from xlsxwriter.utility import xl_col_to_name

from elman.tables.excel.package import (
    PARSER_OPTIONS,
    Element,
    enumerate_cells,
    parse_column,
    serialize_part,
)

# What XML cannot hold or would normalize, and an underscore that would start an escape.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_BUFFERED_ROWS = 512
_COLUMN_WIDTHS = (12, 40)  # minimum and maximum, in characters


def escape_text(text: str) -> str:
    """Return `text` as an ST_Xstring, in which `_x000D_` is a carriage return."""
    return _ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def format_cell(value: str | float | None) -> str | None:
    """Return the XML of a cell from after its reference on. Text is never a formula."""
    if value is None or value == "":
        return None
    if isinstance(value, str):
        text = escape(escape_text(value))
        return f' t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'
    if isinstance(value, bool):
        return f' t="b"><v>{value:d}</v></c>'
    return f"><v>{value!r}</v></c>"


class SheetAppender:
    """Copies `source` to `output`, adding the columns `names` from column number `first_column`.

    :param edit_worksheet: edits the root element after the last row; only its changes to elements
        that follow `sheetData` are written.
    """

    def __init__(
        self,
        source: IO[bytes],
        output: IO[bytes],
        *,
        names: Sequence[str],
        first_column: int,
        last_row: int,
        edit_worksheet: Callable[[Element], None],
    ) -> None:
        self._output = output
        self._edit_worksheet = edit_worksheet
        self._names = names
        self._columns = range(first_column, first_column + len(names))
        self._letters = [xl_col_to_name(number - 1) for number in self._columns]
        self._events = etree.iterparse(
            source, events=("start",), tag=("{*}sheetData", "{*}row"), **PARSER_OPTIONS
        )
        _, self._sheet_data = next(self._events)
        worksheet = copy.deepcopy(self._sheet_data.getparent())
        self._extend_dimension(worksheet, last_row)
        self._define_columns(worksheet)
        output.write(_split_at_rows(worksheet)[0])
        # Rows are serialized inside this element, so that none repeats the namespace declarations.
        self._buffer = etree.Element(self._sheet_data.tag, nsmap=self._sheet_data.nsmap)
        self._rows = self._read_rows()
        self._next_row = next(self._rows, None)

    def append_header(self, number: int) -> None:
        """Add the names to row `number`, in the style of that row's last cell with content."""
        self._copy_rows_before(number)
        cells = self._next_row[1].iterfind("{*}c") if self._next_row else ()
        styles = [cell.get("s", "0") for cell in cells if len(cell)]
        style = f" s={quoteattr(styles[-1])}" if styles else ""
        self.append_rows(number, [[f"{style}{format_cell(name) or '/>'}" for name in self._names]])

    def append_rows(self, first_number: int, rows: Sequence[Sequence[str | None]]) -> None:
        """Add results of `format_cell` to consecutive rows, from row `first_number` on."""
        markup = [f"<sheetData xmlns={quoteattr(etree.QName(self._buffer).namespace or '')}>"]
        for number, cells in enumerate(rows, first_number):
            markup.append(f'<row r="{number}">')
            markup += [
                f'<c r="{letters}{number}"{cell}'
                for letters, cell in zip(self._letters, cells, strict=True)
                if cell
            ]
            markup.append("</row>")
        self._copy_rows_before(first_number)
        added_rows = list(etree.fromstring("".join(markup) + "</sheetData>"))
        for number, added in enumerate(added_rows, first_number):
            if self._next_row is None or self._next_row[0] > number:  # blank rows are not stored
                self._buffer.append(added)
            else:
                row = self._next_row[1]
                self._insert_cells(row, number, added)
                self._buffer.append(row)
                self._next_row = next(self._rows, None)
        self._flush_rows()

    def finish(self) -> None:
        """Copy the remaining rows and the elements that follow them."""
        self._copy_rows_before(float("inf"))
        worksheet = self._sheet_data.getparent()
        self._edit_worksheet(worksheet)
        self._output.write(_split_at_rows(worksheet)[1])

    def _read_rows(self) -> Iterator[tuple[int, Element]]:
        """Yield each numbered row once the parser is past it, when it is safe to move."""
        number, previous = 0, None
        for _, row in self._events:
            if row.getparent() is not self._sheet_data:  # such as the anchor of a form control
                continue
            if previous is not None:
                yield number, previous
            next_number = int(row.get("r", number + 1))
            if next_number <= number:
                raise ValueError(f"row {next_number} is stored after row {number}")
            number, previous = next_number, row
        if previous is not None:
            yield number, previous

    def _copy_rows_before(self, number: float) -> None:
        row_count = 0
        while self._next_row is not None and self._next_row[0] < number:
            self._buffer.append(self._next_row[1])
            self._next_row = next(self._rows, None)
            row_count += 1
            if row_count % _BUFFERED_ROWS == 0:
                self._flush_rows()
        self._flush_rows()

    def _flush_rows(self) -> None:
        if len(self._buffer):
            markup = etree.tostring(self._buffer, encoding="UTF-8")
            self._output.write(markup[markup.index(b">") + 1 : markup.rindex(b"</")])
            self._buffer.clear()

    def _insert_cells(self, row: Element, number: int, added: Element) -> None:
        row.attrib.pop("spans", None)  # an optional hint, which would now be too narrow
        reference = row[-1].get("r") if len(row) else None
        if reference and parse_column(reference.rstrip("0123456789")) < self._columns.start:
            row.extend(added)
            return
        index = 0
        for column, cell in enumerate_cells(row):
            cell.set("r", f"{xl_col_to_name(column - 1)}{number}")
            if column < self._columns.start:
                index += 1
            elif column in self._columns:  # only formatted
                if cell.find("{*}f") is not None:
                    raise ValueError(f"the formula in {cell.get('r')} has no cell reference")
                row.remove(cell)
        row[index:index] = list(added)

    def _extend_dimension(self, worksheet: Element, last_row: int) -> None:
        for dimension in worksheet.iterfind("{*}dimension"):
            corners = re.findall(r"([A-Za-z]+)\$?(\d+)", dimension.get("ref", "")) or [("A", "1")]
            column = max(parse_column(corners[-1][0]), self._columns[-1])
            row = max(int(corners[-1][1]), last_row)
            dimension.set("ref", f"{''.join(corners[0])}:{xl_col_to_name(column - 1)}{row}")

    def _define_columns(self, worksheet: Element) -> None:
        """Give the added columns their own widths, so that a hidden range does not cover them."""
        namespace = self._sheet_data.tag.removesuffix("sheetData")
        definitions = worksheet.find("{*}cols")
        if definitions is None:
            definitions = etree.SubElement(worksheet, f"{namespace}cols")
            worksheet.find("{*}sheetData").addprevious(definitions)
        for definition in list(definitions):
            first, last = int(definition.get("min")), int(definition.get("max"))
            definitions.remove(definition)
            before = first, min(last, self._columns.start - 1)
            after = max(first, self._columns.stop), last
            for low, high in (before, after):
                if low <= high:
                    attributes = {**definition.attrib, "min": str(low), "max": str(high)}
                    etree.SubElement(definitions, definition.tag, attributes)
        for number, name in zip(self._columns, self._names, strict=True):
            width = min(max(len(name) + 2, _COLUMN_WIDTHS[0]), _COLUMN_WIDTHS[1])
            attributes = {"min": str(number), "max": str(number), "width": str(width)}
            etree.SubElement(definitions, f"{namespace}col", attributes, customWidth="1")
        definitions[:] = sorted(definitions, key=lambda each: int(each.get("min")))


def _split_at_rows(worksheet: Element) -> list[bytes]:
    """Return the XML before and after the rows. The parser has removed all other comments."""
    worksheet.find("{*}sheetData")[:] = [etree.Comment("rows")]
    return serialize_part(worksheet).split(b"<!--rows-->")
