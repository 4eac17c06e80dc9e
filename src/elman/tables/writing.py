"""Write a table, with added columns, in the format of the destination's extension."""

import gzip
import os
import stat
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, cast

import pyarrow as pa

from elman.errors import Parameter, TableError
from elman.runtime.atomic_write import InputFile, atomic_write, make_write_error
from elman.tables import probabilities
from elman.tables.csv.writer import TextWriter, choose_output_layout
from elman.tables.formats import EXTENSIONS, Format, get_extension
from elman.tables.json_lines import JsonLinesWriter
from elman.tables.table import Layout, Table

if TYPE_CHECKING:
    from elman.tables.excel.copier import WorkbookCopier
    from elman.tables.excel.inspection import SheetOrigin
    from elman.tables.excel.writer import WorkbookWriter

_WriteColumns = Callable[[Sequence[str], Sequence[pa.Array]], None]


class TableWriter:
    """Appends batches to the output that `open_table_writer` opened.

    After the `open_table_writer` block, `notes` names what the output did not keep of its input.
    Entries put in `metadata` before the first `write` are stored in a Parquet output.
    """

    def __init__(
        self,
        name: str,
        format: Format,
        layout: Layout,
        write: _WriteColumns,
        notes: list[str],
        metadata: dict[bytes, bytes],
    ) -> None:
        self.notes = notes
        self.metadata = metadata
        self._name = name
        self._output_format = format
        self._decimal_mark = layout.decimal_mark or "."
        self._write = write
        self.started = False

    def write(self, batch: pa.RecordBatch, added: Mapping[str, pa.Array] | None = None) -> None:
        """Write the batch's columns, then `added`. Every call must bring the same columns.

        Added float32 columns are probabilities: outside Parquet they get six decimals.
        """
        added = added or {}
        if any(len(column) != batch.num_rows for column in added.values()):
            raise ValueError(f"Added columns need {batch.num_rows} rows, as the batch has.")
        if not self.started:
            self._check_names(batch.schema.names, list(added))
            self.started = True
        columns = [*batch.columns, *map(self._round_probabilities, added.values())]
        self._write([*batch.schema.names, *added], columns)

    def _round_probabilities(self, column: pa.Array) -> pa.Array:
        if column.type != pa.float32() or self._output_format is Format.PARQUET:
            return column
        if self._output_format is Format.DELIMITED:
            return probabilities.format_probabilities(column, self._decimal_mark)
        return probabilities.round_probabilities(column)

    def _check_names(self, input_names: list[str], added: list[str]) -> None:
        if clashes := [name for name in added if name in input_names]:
            raise TableError(
                f"The table already has a column {clashes[0]!r}. Pass ",
                Parameter("prefix"),
                " to give the added columns other names.",
            )
        repeated = [name for name, count in Counter(input_names).items() if count > 1]
        if repeated and self._output_format in (Format.PARQUET, Format.JSON_LINES):
            raise TableError(
                f"{self._name} cannot hold several columns named {repeated[0]!r}. "
                "Rename them, or write to a .csv or .xlsx file."
            )


@contextmanager
def open_table_writer(
    destination: str | os.PathLike[str] | BinaryIO | None,
    *,
    like: Table | None,
    name: str | None = None,
    protect: Table | None = None,
    dialect: Layout | None = None,
    adds_rows: bool = False,
) -> Iterator[TableWriter]:
    """Open a path, standard output (None or "-"), or a binary file called `name`.

    `like` is the table whose rows are written and whose layout is kept; None starts afresh.
    Neither its file nor that of `protect` is ever overwritten. A path appears whole when the
    block ends, or not at all. With a file passed in, nothing is written to disk. `adds_rows`
    means that an input row may be written several times, so that a workbook cannot be copied.
    Without `like`, delimited text gets the separator, decimal mark, encoding and line ending of
    `dialect`.
    """
    destination = None if destination == "-" else destination
    if isinstance(destination, str | os.PathLike):
        name = name or os.fspath(destination)
    display_name = name or ("standard output" if destination is None else "the output")
    format = _get_output_format(name or "")
    statuses = [status for table in (like, protect) if table for status in table.file_statuses]
    if _is_input(destination, statuses):
        raise TableError(f"{display_name} is the input itself. Choose another output file name.")

    try:
        with ExitStack() as stack:
            file = _open_destination(destination, stack, statuses)
            if display_name.lower().endswith(".gz"):
                compressed = gzip.GzipFile("", "wb", compresslevel=4, fileobj=file, mtime=0)
                file = cast(BinaryIO, stack.enter_context(compressed))
            layout = like.layout if like else dialect or Layout(format=Format.DELIMITED)
            layout = layout if like else replace(layout, title_rows=())
            finish, notes = None, _describe_losses(display_name, format, like)
            metadata: dict[bytes, bytes] = {}
            if format is Format.PARQUET:
                from elman.tables.parquet import ParquetWriter

                parquet = ParquetWriter(file, like, metadata)
                stack.callback(parquet.abort)
                write: _WriteColumns = parquet.write
                finish = parquet.finish
            elif format is Format.WORKBOOK:
                on_disk = isinstance(destination, str | os.PathLike)
                workbook = _open_workbook(
                    display_name, file, like, notes, stack, on_disk=on_disk, adds_rows=adds_rows
                )
                stack.callback(workbook.abort)
                write, finish = workbook.write, workbook.finish
            elif format is Format.JSON_LINES:
                write = JsonLinesWriter(file).write
            else:
                source = like.name if like else ""
                layout = choose_output_layout(layout, source=source, destination=name)
                copied_count = (
                    len(like.columns) if like and layout.format is Format.DELIMITED else 0
                )
                write = TextWriter(
                    display_name, file, layout=layout, copied_count=copied_count
                ).write
            writer = TableWriter(display_name, format, layout, write, notes, metadata)
            yield writer
            if like and not writer.started:
                writer.write(like.peek_batch().slice(0, 0))
            if finish:
                finish()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise make_write_error(display_name, error) from error


def _open_workbook(
    name: str,
    file: BinaryIO,
    like: Table | None,
    notes: list[str],
    stack: ExitStack,
    *,
    on_disk: bool,
    adds_rows: bool,
) -> "WorkbookCopier | WorkbookWriter":
    """Return a writer that copies the .xlsx package of `like`, or else one for a new workbook."""
    from elman.tables.excel import writer as workbook_writer

    layout = like.layout if like else Layout(format=Format.DELIMITED)
    if like and layout.format is Format.WORKBOOK:
        from elman.tables.excel.copier import WorkbookCopier

        origin = cast("SheetOrigin | None", like.origin)
        if origin and origin.summary.part is not None and not adds_rows:
            return WorkbookCopier(name, file, table=like, origin=origin, notes=notes)
        notes.append(
            f"{name} has only the values of the sheet {layout.sheet!r}, hidden cells included. "
            "Formats, formulas and other sheets are kept only if the input is one .xlsx file and "
            "no rows are added."
        )
    if like:  # refuse too many rows now, before any is scored
        row_count = like.read_ahead(workbook_writer.EXCEL_ROWS)
        row_count += len(layout.title_rows) + 1
        workbook_writer.check_sheet_size(name, row_count=row_count)
    temporary_directory = stack.enter_context(tempfile.TemporaryDirectory()) if on_disk else None
    return workbook_writer.WorkbookWriter(
        name, file, layout=layout, temporary_directory=temporary_directory
    )


def _describe_losses(name: str, format: Format, like: Table | None) -> list[str]:
    """Return a note if a workbook's hidden cells become visible in another format."""
    if like is None or not like.has_hidden_cells or format is Format.WORKBOOK:
        return []
    return [f"The hidden rows and columns of {like.name} are visible in {name}."]


def _get_output_format(name: str) -> Format:
    suffix = get_extension(name)
    if suffix and suffix not in EXTENSIONS:
        raise TableError(
            f"Cannot write {name}: {suffix} is not an output format. "
            "End the name in .csv, .tsv, .xlsx, .parquet or .jsonl."
        )
    return EXTENSIONS.get(suffix, Format.DELIMITED)


def _open_destination(
    destination: str | os.PathLike[str] | BinaryIO | None,
    stack: ExitStack,
    sources: Sequence[InputFile],
) -> BinaryIO:
    if isinstance(destination, str | os.PathLike):
        return stack.enter_context(atomic_write(destination, sources=sources))
    if destination is None:
        sys.stdout.flush()
        destination = sys.stdout.buffer
    stack.callback(destination.flush)
    return destination


def _is_input(
    destination: str | os.PathLike[str] | BinaryIO | None, inputs: Sequence[os.stat_result]
) -> bool:
    """Return whether `destination` has the inode of an input, as links and redirections do."""
    if not inputs:
        return False
    try:
        if isinstance(destination, str | os.PathLike):
            status = Path(destination).stat()
        else:
            status = os.fstat((destination or sys.stdout).fileno())
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and any(os.path.samestat(status, each) for each in inputs)
