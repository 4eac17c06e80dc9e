"""Read one sheet of a workbook, keeping the type of each cell."""

import datetime
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO, TypeAlias

import pyarrow as pa
from python_calamine import (
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from elman.errors import Message, Parameter, TableError
from elman.tables import header
from elman.tables.cells import build_spreadsheet_array, format_cell_value
from elman.tables.excel.inspection import (
    CellRange,
    SheetOrigin,
    SheetSummary,
    XlsSource,
    XlsxSource,
    check_cell_count,
)
from elman.tables.excel.ods import CONTENT_PART, OdsSource
from elman.tables.formats import Format
from elman.tables.table import Layout, Table, get_batch_size, normalize_column_name

_Rows: TypeAlias = list[list[Any]]


def read_workbook(
    name: str, file: BinaryIO, *, header_options: header.HeaderOptions, sheet: str | None
) -> Table:
    """Read `sheet`; by default the first sheet with an expected column, or else with cells."""
    with translate_workbook_errors(name):
        source = _inspect_file(name, file)
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as workbook:
            titles = workbook.sheet_names
            title, rows = _choose_sheet(name, workbook, header_options.expected_columns, sheet)
            sheet_index = titles.index(title)
            summary = source.get_summary(sheet_index) if rows else SheetSummary()
            merges = summary.merges
            if "merges" in summary.features:
                merges = workbook.get_sheet_by_name(
                    title, load_merged_cells=True
                ).merged_cell_ranges
        has_serials = "negative numbers" in summary.features
        if (
            has_serials
            and not isinstance(source, OdsSource)
            and (time_cells := _find_time_cells(rows))
        ):
            for row, column, value in source.read_negative_times(sheet_index, time_cells):
                rows[row][column] = value
    sample = _sample_rows(rows)
    try:
        located = header.locate_header(name, sample, header_options)
    except TableError as error:
        if len(titles) == 1:
            raise
        raise TableError(
            error.message,
            f" This is the sheet {title!r}; ",
            Parameter("sheet"),
            f" chooses among {_format_titles(titles)}.",
        ) from error
    if located is None:
        raise TableError(
            f"The sheet {title!r} of {name} is empty, or blank for its first "
            f"{header.SAMPLE_ROWS} rows. Choose one with ",
            Parameter("sheet"),
            f": {_format_titles(titles)}.",
        )
    _fill_merged_rows(rows, merges, located.body_start)
    body = rows[located.body_start :]
    columns = [
        build_spreadsheet_array([_get_cell_value(row[column]) for row in body])
        for column in range(len(located.columns))
    ]
    whole = pa.Table.from_arrays(columns, names=located.columns)
    above = [[_get_cell_value(cell) for cell in row] for row in rows[: located.title_row_count]]
    table = Table(
        name,
        schema=whole.schema,
        batches=iter(whole.to_batches(get_batch_size(len(columns))) if body else []),
        layout=Layout(
            format=Format.WORKBOOK,
            title_rows=above,
            has_header=not header_options.no_header,
            sheet=title,
        ),
        first_row=located.body_start + 1,
        row_count=len(body),
    )
    table.sheets = titles
    table.has_hidden_cells = "hidden cells" in summary.features
    merge_edges = [right + 1 for _, (bottom, right) in merges if bottom >= located.title_row_count]
    table.origin = SheetOrigin(
        file=file,
        sheet_index=sheet_index,
        summary=summary,
        header_row=located.body_start or None,
        first_data_row=located.body_start + 1,
        last_column=max(len(rows[0]), summary.column_count, *merge_edges),
    )
    if sheet is None and len(titles) > 1:
        table.notes.append(
            Message(
                f"Read only the sheet {title!r} of {name}. ",
                Parameter("sheet"),
                f" chooses among {_format_titles(titles)}.",
            )
        )
    if "formulas" in summary.features:
        table.notes.append(f"{name} has formulas; their last saved results are read, as values.")
    table.notes += located.notes
    return table


def _inspect_file(name: str, file: BinaryIO) -> XlsxSource | XlsSource | OdsSource:
    if file.read(2) != b"PK":
        return XlsSource(name, file)
    archive = zipfile.ZipFile(file)
    is_ods = CONTENT_PART in archive.namelist()
    return OdsSource(name, archive) if is_ods else XlsxSource(name, archive)


def list_sheet_names(file: BinaryIO) -> list[str]:
    """Return the sheet names of a workbook, or an empty list for any other or unreadable file."""
    try:
        file.seek(0)
        with translate_workbook_errors(""):
            _inspect_file("", file)
            file.seek(0)
            with CalamineWorkbook.from_filelike(file) as workbook:
                return list(workbook.sheet_names)
    except TableError:
        return []


def _choose_sheet(
    name: str, workbook: CalamineWorkbook, expected_columns: Sequence[str], sheet: str | None
) -> tuple[str, _Rows]:
    titles = workbook.sheet_names
    if sheet is not None:
        matches = [
            title
            for title in titles
            if normalize_column_name(title) == normalize_column_name(sheet)
        ] or [title for number, title in enumerate(titles, 1) if str(number) == sheet]
        if not matches:
            raise TableError(
                f"{name} has no sheet {sheet!r}. Its sheets are: {_format_titles(titles)}."
            )
        title = sheet if sheet in matches else matches[0]
        return title, _read_rows(name, workbook, title)
    visible = [
        each.name
        for each in workbook.sheets_metadata
        if each.typ == SheetTypeEnum.WorkSheet and each.visible == SheetVisibleEnum.Visible
    ]
    first = surnames = None
    for title in visible:
        rows = _read_rows(name, workbook, title)
        sample = _sample_rows(rows)
        if header.find_named_header(sample, expected_columns) is not None:
            return title, rows
        if surnames is None and header.find_named_header(sample, []) is not None:
            surnames = title, rows  # a mistyped column was most likely meant for this sheet
        if rows and first is None:
            first = title, rows
    return surnames or first or (titles[0], [])


def _read_rows(name: str, workbook: CalamineWorkbook, title: str) -> _Rows:
    sheet = workbook.get_sheet_by_name(title, load_merged_cells=False)
    if sheet.end is None:
        return []
    check_cell_count(name, sheet.end[0] + 1, sheet.end[1] + 1)
    return sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)


def _sample_rows(rows: _Rows) -> list[list[str]]:
    return [
        [format_cell_value(_get_cell_value(cell)) for cell in row]
        for row in rows[: header.SAMPLE_ROWS]
    ]


def _get_cell_value(cell: object) -> object:
    return cell.value if isinstance(cell, CellError) else cell


def _find_time_cells(rows: _Rows) -> list[tuple[int, int]]:
    return [
        (row_index, column_index)
        for row_index, row in enumerate(rows)
        for column_index, cell in enumerate(row)
        if type(cell) is datetime.time
    ]


def _fill_merged_rows(rows: _Rows, merges: Sequence[CellRange], body_start: int) -> None:
    """Copy the value of each merged range of the body down the range's first column."""
    next_rows: dict[int, int] = {}  # by column; overlapping ranges would take quadratic time
    for (top, column), (bottom, _) in sorted(merges):
        if max(body_start, next_rows.get(column, 0)) <= top < len(rows) and column < len(rows[0]):
            next_rows[column] = bottom + 1
            for row in rows[top + 1 : bottom + 1]:
                if row[column] in (None, ""):
                    row[column] = rows[top][column]


def _format_titles(titles: Sequence[str]) -> str:
    return ", ".join(map(repr, titles))


@contextmanager
def translate_workbook_errors(name: str) -> Iterator[None]:
    """Turn an error from parsing the workbook `name` into a `TableError`."""
    try:
        yield
    except (TableError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # zipfile raises many kinds; a Rust panic is no Exception
        raise TableError(
            f"{name} is damaged or is not a workbook ({str(error)[:200]}). "
            "Open it in a spreadsheet program and save it again as .xlsx."
        ) from error
