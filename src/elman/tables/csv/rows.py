"""Parse blocks of delimited text into record batches."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from elman.errors import TableError
from elman.limits import MAX_ROW_BYTES, MAX_TABLE_COLUMNS
from elman.runtime.arrow_buffers import build_numeric_array, get_string_buffers, wrap_string_buffers
from elman.tables.csv import kernels
from elman.tables.decoding import count_lines
from elman.tables.table import get_batch_size


@dataclass(frozen=True)
class Rows:
    """The complete rows of a text, in the arrays that `kernels.split_cells` fills."""

    cells: pa.Array
    first_cells: NDArray[np.int32]
    starts: NDArray[np.int32]
    stop_reason: int
    stop_position: int

    def __len__(self) -> int:
        return len(self.starts) - 1

    def get_first_rows(self, count: int) -> list[list[str]]:
        """Return the first `count` rows, truncated to `MAX_TABLE_COLUMNS + 1` cells."""
        bounds = self.first_cells[: count + 1].tolist()
        return [
            self.cells[start : min(stop, start + MAX_TABLE_COLUMNS + 1)].to_pylist()
            for start, stop in pairwise(bounds)
        ]


def split_rows(
    text: bytes, separator: str | None, *, quoted: bool = True, at_end: bool = False
) -> Rows:
    """Split text as far as its last line break. Without a separator a row is one cell."""
    size = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
    data = np.empty(size + 1, np.uint8)
    offsets, first_cells, starts = (np.empty(size + 1, np.int32) for _ in range(3))
    count, reason, position = kernels.split_cells(
        np.frombuffer(text, np.uint8, size),
        ord(separator) if separator else kernels.NO_BYTE,
        kernels.QUOTE if quoted else kernels.NO_BYTE,
        at_end,
        kernels.CellBuffers(data, offsets, first_cells, starts),
    )
    cells = wrap_string_buffers(data, offsets[: first_cells[count] + 1])
    return Rows(cells, first_cells[: count + 1], starts[: count + 1], reason, position)


def read_batches(
    name: str,
    blocks: Iterator[bytes],
    *,
    schema: pa.Schema,
    separator: str | None,
    quoted: bool,
    line: int,
) -> Iterator[pa.RecordBatch]:
    """Yield the rows of `blocks`, which start at `line`, padded with nulls to the schema."""
    pending = b""
    for block in chain(filter(None, blocks), [b""]):
        text = pending + block
        if not block and text and not text.endswith((b"\n", b"\r")):
            text += b"\n"
        rows = split_rows(text, separator, quoted=quoted, at_end=not block)
        syntax_error = find_syntax_error(rows, len(text), width=len(schema), at_end=not block)
        used = int(rows.starts[-1])
        line_count = count_lines(text[:used])
        if not syntax_error and line_count > len(rows):
            syntax_error = _find_merged_rows(
                text[:used], rows, separator=separator, width=len(schema)
            )
        if syntax_error:
            position, problem = syntax_error
            raise TableError(f"{name}, line {line + count_lines(text[:position])}: {problem}")
        step = get_batch_size(len(schema))
        for start in range(0, len(rows), step):
            bounds = rows.first_cells[start : start + step + 1]
            yield pa.RecordBatch.from_arrays(
                _gather_columns(rows, bounds, len(schema)), schema=schema
            )
        line += line_count
        pending = text[used:]


def find_syntax_error(rows: Rows, size: int, *, width: int, at_end: bool) -> tuple[int, str] | None:
    """Return the byte offset and description of the first error in `rows`, if any."""
    # Separators after the last column lose nothing, so only cells with content count.
    _, offsets = get_string_buffers(rows.cells)
    counts = np.diff(rows.first_cells)
    overfull_rows = np.flatnonzero(counts > width)
    overfull_rows = overfull_rows[
        offsets[rows.first_cells[overfull_rows + 1]]
        > offsets[rows.first_cells[overfull_rows] + width]
    ]
    if len(overfull_rows):
        return int(rows.starts[overfull_rows[0]]), (
            f"the row has {counts[overfull_rows[0]]} cells but the header has {width}. "
            "Put quotes around a cell that holds the separator, or name the extra column."
        )
    oversize = np.flatnonzero(np.diff(rows.starts, append=size) > MAX_ROW_BYTES)
    if rows.stop_reason == kernels.STRAY_QUOTE or (
        rows.stop_reason == kernels.UNCLOSED_QUOTE and (at_end or len(rows) in oversize)
    ):
        return rows.stop_position, (
            'a quote (") opens a cell and is not closed at the end of it. '
            'Close it or remove it; inside quotes, write a quote as "".'
        )
    if len(oversize):
        return int(rows.starts[oversize[0]]), (
            f"the row is longer than the limit of {MAX_ROW_BYTES:,} bytes. Shorten or remove it."
        )
    return None


def _find_merged_rows(
    text: bytes, rows: Rows, *, separator: str | None, width: int
) -> tuple[int, str] | None:
    """Return the position and description of a multi-line row whose lines are each a full row.

    Two literal quotes, such as ditto marks, in a file written without quoting give such a row.
    """
    data = np.frombuffer(text, np.uint8)
    is_line_end = data == kernels.LINE_FEED
    is_line_end |= (data == kernels.RETURN) & ~np.append(is_line_end[1:], False)
    line_starts = np.append(0, np.flatnonzero(is_line_end) + 1)
    separators = np.flatnonzero(data == (ord(separator) if separator else kernels.NO_BYTE))
    if separator != "\t":  # a comma before a space is punctuation
        separators = separators[data[separators + 1] != kernels.SPACE]
    is_full_line = np.diff(np.searchsorted(separators, line_starts)) == width - 1
    first_lines = np.searchsorted(line_starts, rows.starts)
    line_counts = np.diff(first_lines)
    full_line_counts = np.diff(np.append(0, np.cumsum(is_full_line))[first_lines])
    min_line_count = 2 if width > 1 else 3  # a single column has no separators as evidence
    merged = np.flatnonzero((line_counts >= min_line_count) & (full_line_counts == line_counts))
    if not len(merged):
        return None
    line_count = line_counts[merged[0]]
    return int(rows.starts[merged[0]]), (
        f'a quote (") opens a cell of {line_count} lines, which also read as {line_count} rows. '
        'If they are rows, remove the quote or write its cell as """text". '
        "If they are one cell, save the table as .xlsx, Parquet or JSON Lines."
    )


def _gather_columns(rows: Rows, bounds: NDArray[np.int32], width: int) -> list[pa.Array]:
    firsts, counts = bounds[:-1], np.diff(bounds)
    return [
        rows.cells.take(build_numeric_array(firsts + index, counts > index))
        for index in range(width)
    ]
