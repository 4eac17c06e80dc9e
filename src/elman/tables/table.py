"""An open table: its schema, its record batches and its file layout."""

import os
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain

import pyarrow as pa

from elman.errors import Message, Parameter, TableError
from elman.limits import MAX_TABLE_COLUMNS
from elman.tables.formats import Format


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The properties of an input file that a writer reproduces."""

    format: Format
    title_rows: Sequence[Sequence[object]] = ()
    has_header: bool = True  # False if the column names are not from the file
    separator: str | None = None
    separator_line: bool = False  # Excel's `sep=;`
    decimal_mark: str | None = "."  # None where the file leaves it open
    encoding: str = "utf-8"
    line_ending: str = "\n"
    sheet: str | None = None


class Table:
    """A table that is read once, sequentially.

    `columns` holds the column names, and `notes` messages for the user. `first_row` is the 1-based
    row number of the start of the current batch. `progress()` returns the fraction read, or None.
    """

    def __init__(
        self,
        name: str,
        *,
        schema: pa.Schema,
        batches: Iterator[pa.RecordBatch],
        layout: Layout,
        first_row: int = 1,
        row_count: int | None = None,
    ) -> None:
        check_column_count(name, len(schema))
        self.name = name
        self.schema = schema
        self.columns: list[str] = schema.names
        self.layout = layout
        self.notes: list[str] = []
        self.sheets: Sequence[str] = ()  # all of a workbook's, including the one read
        self.has_hidden_cells = False
        self.default_column: int | None = None  # the text column, where the format defines one
        self.aliases: dict[str, int] = {}  # column indices by standard name, such as "year"
        self.first_row = first_row
        self.row_count = row_count
        self.file_statuses: list[os.stat_result] = []  # one for each file with a descriptor
        self.origin: object = None  # what a writer of the same format preserves, set by the reader
        self.get_progress: Callable[[], float | None] = self._get_row_fraction
        # By column index: the decimal mark assumed so far, and the first value that needed it.
        self.assumed_decimal_marks: dict[int, tuple[str, str]] = {}
        self.seen_decimal_marks: dict[int, set[str]] = {}
        self._batches = batches
        self._head: pa.RecordBatch | None = None
        self._rows_read = 0

    @property
    def file_status(self) -> os.stat_result | None:
        """The status of the input file; of several, the one with the fewest permissions."""
        return min(
            self.file_statuses, key=lambda each: (each.st_mode & 0o77).bit_count(), default=None
        )

    def find_column(self, name: str) -> int:
        """Return the index of the column `name`, as `find_column_index` matches it, or an alias."""
        if (key := normalize_column_name(name)) in self.aliases:
            return self.aliases[key]
        return find_column_index(self.columns, name, source=self.name, hint=self.describe_columns())

    def describe_columns(self) -> str:
        """List the columns and sheets. Pass the result as a message part, not in an f-string."""
        if len(self.sheets) > 1:
            return Message(
                f"The columns of the sheet {self.layout.sheet!r} are: ",
                f"{_format_names(self.columns)}. ",
                Parameter("sheet"),
                f" chooses among {', '.join(map(repr, self.sheets))}.",
            )
        return f"Its columns are: {_format_names(self.columns)}."

    def peek_batch(self) -> pa.RecordBatch:
        """Return the first batch without consuming it."""
        if self._head is None:
            self._head = next(self._batches, None)
        if self._head is None:
            columns = [pa.nulls(0, field.type) for field in self.schema]
            self._head = pa.RecordBatch.from_arrays(columns, schema=self.schema)
        return self._head

    def iterate_batches(self) -> Iterator[pa.RecordBatch]:
        """Yield every row in order, in batches of one schema; an empty table yields one batch."""
        for batch in chain([self.peek_batch()], self._batches):
            self._rows_read += batch.num_rows
            yield batch
            self.first_row += batch.num_rows

    def read_ahead(self, row_limit: int) -> int:
        """Return the row count, or a number above `row_limit`. Call it before iterating.

        An unknown count is found by reading; those batches stay in memory, compressed.
        """
        if self.row_count is not None:
            return self.row_count
        row_count: int = self.peek_batch().num_rows
        buffers = []
        while row_count <= row_limit and (batch := next(self._batches, None)) is not None:
            buffers.append(compress_batch(batch))
            row_count += batch.num_rows
        stored = map(decompress_batch, buffers)
        self._batches = chain(stored, self._batches)
        if row_count <= row_limit:
            self.row_count, self.get_progress = row_count, self._get_row_fraction
        return row_count

    def _get_row_fraction(self) -> float | None:
        return min(self._rows_read / self.row_count, 1.0) if self.row_count else None


def find_column_index(
    names: Sequence[object], name: object, *, source: str, hint: str | None = None
) -> int:
    """Return the index of `name` in `names`: an equal name, or else an equal normalized string.

    Raises `TableError` unless exactly one matches. The message starts with `source`, such as
    "The frame", and ends with `hint`, by default the list of names.
    """
    matches = [index for index, each in enumerate(names) if each == name]
    if not matches and isinstance(name, str):
        keys = [normalize_column_name(each) if isinstance(each, str) else None for each in names]
        matches = [index for index, key in enumerate(keys) if key == normalize_column_name(name)]
    if len(matches) == 1:
        return matches[0]
    hint = hint or f"Its columns are: {_format_names(names) or 'none'}."
    if matches:
        problem = f"{len(matches)} columns named {name!r}; rename all but one"
        raise TableError(f"{source} has {problem}. ", hint)
    raise TableError(f"{source} has no column {name!r}. ", hint)


def _format_names(names: Sequence[object]) -> str:
    shown = ", ".join(repr(name[:60] if isinstance(name, str) else name) for name in names[:40])
    return f"{shown} and {len(names) - 40} more" if len(names) > 40 else shown


def normalize_column_name(name: str) -> str:
    """Return `name` case-folded, in NFKC, without zero-width characters or extra spaces."""
    visible = unicodedata.normalize("NFKC", name).replace("\ufeff", "").replace("\u200b", "")
    return " ".join(visible.casefold().split())


def get_batch_size(column_count: int) -> int:
    """Return the number of rows per batch, which bounds the number of cells."""
    return min(131_072, 1_048_576 // max(column_count, 1))


def compress_batch(batch: pa.RecordBatch) -> pa.Buffer:
    """Return `batch` as an LZ4-compressed IPC stream."""
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with pa.ipc.new_stream(sink, batch.schema, options=options) as stream:
        stream.write_batch(batch)
    return pa.py_buffer(sink.getvalue().to_pybytes())  # without the sink's spare capacity


def decompress_batch(buffer: pa.Buffer) -> pa.RecordBatch:
    """Return the batch in a result of `compress_batch`."""
    options = pa.ipc.IpcReadOptions(use_threads=False)
    return pa.ipc.open_stream(buffer, options=options).read_next_batch()


def check_column_count(name: str, count: int) -> None:
    """Raise `TableError` if `count` is 0 or exceeds `MAX_TABLE_COLUMNS`."""
    if count == 0:
        raise TableError(f"{name} is empty. It needs a header and a row for each text.")
    if count > MAX_TABLE_COLUMNS:
        raise TableError(
            f"{name} has {count:,} columns; the limit is {MAX_TABLE_COLUMNS:,}. "
            "Save a copy with only the columns you need."
        )


@contextmanager
def translate_arrow_errors(name: str, description: str) -> Iterator[None]:
    """Raise `TableError` for an error from reading `name`. `description` is like "an Arrow"."""
    try:
        yield
    except TableError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        cause = " ".join(str(error).split())[:200]
        raise TableError(
            f"{name} is damaged or is not {description} file ({cause}). Get a fresh copy."
        ) from error
