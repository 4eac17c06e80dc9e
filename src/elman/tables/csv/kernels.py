"""Split delimited UTF-8 text into cells, and join cells into it.

pyarrow's reader cannot pad short rows and its writer quotes every string, hence these loops.
Byte positions are unsigned where that spares Numba its check for negative indices.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as unsigned
from numpy.typing import NDArray

from elman.kernels.jit import kernel

QUOTE, BACKSLASH, SPACE, LINE_FEED, RETURN = b'"\\ \n\r'
NO_BYTE = 0xFF  # never occurs in UTF-8, so it turns the separator or the quote off
PADDING_BYTES = 16
COMPLETE, UNCLOSED_QUOTE, STRAY_QUOTE = range(3)


class CellBuffers(NamedTuple):
    """The output of `split_cells`. Each array needs capacity for `len(text) + 1` entries.

    Cell `i` is `data[offsets[i] : offsets[i + 1]]`. Row `r` begins at byte `row_starts[r]` of the
    text and has the cells from `first_cells[r]` to `first_cells[r + 1]`.
    """

    data: NDArray[np.uint8]
    offsets: NDArray[np.int32]
    first_cells: NDArray[np.int32]
    row_starts: NDArray[np.int32]


class ColumnCells(NamedTuple):
    """Cells in column-major order. `data` needs `PADDING_BYTES` after the last cell."""

    data: NDArray[np.uint8]
    words: NDArray[np.uint64]  # element `i` is `data[i : i + 8]`
    offsets: NDArray[np.int32]
    valid: NDArray[np.bool_]
    is_unquoted: NDArray[np.bool_]  # by column: no cell needs quotes


@kernel
def split_cells(
    text: NDArray[np.uint8],
    separator: int,
    quote: int,
    at_end: bool,
    buffers: CellBuffers,
) -> tuple[int, int, int]:
    """Split `text`, which ends with a line break, into rows of unquoted cells.

    Returns the number of complete rows, the reason for stopping, and the position of the invalid
    cell. `at_end` is whether `text` ends the file.

    A quoted cell that is invalid under RFC 4180 is read again with backslash-escaped quotes.
    """
    data, offsets, first_cells, row_starts = buffers
    size = len(text)
    padding = NO_BYTE if separator == SPACE else SPACE
    position = written = cells = rows = 0
    offsets[0] = first_cells[0] = row_starts[0] = 0
    while position < size:
        start, cell_start = position, written
        while text[unsigned(position)] == padding:
            position += 1
        quoted = text[unsigned(position)] == quote
        if quoted:
            opening, spans = position, False
            while True:
                position += 1
                if position == size:
                    break
                byte = text[unsigned(position)]
                if byte == quote:
                    position += 1
                    if text[unsigned(position)] != quote:
                        break
                spans |= _ends_cell(byte, separator)
                data[unsigned(written)] = byte
                written += 1
            while position < size and text[unsigned(position)] == padding:
                position += 1
            unclosed = position == size
            if unclosed and not at_end:
                return rows, UNCLOSED_QUOTE, start
            if unclosed or not _ends_cell(text[unsigned(position)], separator):
                position, written = _copy_escaped_cell(text, opening, separator, data, cell_start)
                quoted = position >= 0
                if position == size or (unclosed and not quoted):
                    return rows, UNCLOSED_QUOTE, start
                # Text after the closing quote: `"Red" Adair` is one cell as typed, but a quote
                # that spans other cells was left open and has met the next one.
                if spans and not quoted:
                    return rows, STRAY_QUOTE, start
        if not quoted:
            position, written = start, cell_start
            while not _ends_cell(text[unsigned(position)], separator):
                data[unsigned(written)] = text[unsigned(position)]
                written += 1
                position += 1
        cells += 1
        offsets[cells] = written
        byte = text[unsigned(position)]
        position += 1
        if byte != separator:
            if byte == RETURN and position < size and text[position] == LINE_FEED:
                position += 1
            rows += 1
            first_cells[rows] = cells
            row_starts[rows] = position
    return rows, COMPLETE, size


@kernel
def _copy_escaped_cell(
    text: NDArray[np.uint8], opening: int, separator: int, data: NDArray[np.uint8], written: int
) -> tuple[int, int]:
    """Copy the cell whose quote is at `opening` to `data[written:]`, unescaping its quotes.

    Returns the positions after the cell in `text` and in `data`. The first is `len(text)` if the
    cell is unclosed, and -1 if its closing quote does not end it.
    """
    position = opening + 1
    while position < len(text):
        if text[position] == QUOTE:
            return (position + 1 if _ends_cell(text[position + 1], separator) else -1), written
        if text[position] == BACKSLASH and text[position + 1] == QUOTE:
            position += 1
        data[written] = text[position]
        written += 1
        position += 1
    return position, written


@kernel
def join_cells(
    cells: ColumnCells,
    separator: int,
    carriage_returns: bool,
    text: NDArray[np.uint8],
    text_words: NDArray[np.uint64],
) -> int:
    """Write `cells` to `text` as rows, with minimal quoting; return the number of bytes written.

    `text` needs capacity for `2 * len(data) + 4 * len(valid)` bytes. `text_words[i]` is
    `text[i : i + 8]`.
    """
    data, data_words, offsets, valid, is_unquoted = cells
    rows = len(valid) // len(is_unquoted)
    written = 0
    for row in range(rows):
        for column in range(len(is_unquoted)):
            cell = unsigned(column * rows + row)
            start = offsets[cell]
            stop = offsets[cell + unsigned(1)] if valid[cell] else start
            if is_unquoted[column] and stop - start <= PADDING_BYTES:
                # A fixed-size copy avoids the mispredicted exit of a variable-length loop.
                text_words[unsigned(written)] = data_words[unsigned(start)]
                text_words[unsigned(written + 8)] = data_words[unsigned(start + 8)]
                written += stop - start
            else:
                quoted = not is_unquoted[column] and needs_quotes(data, start, stop, separator)
                text[unsigned(written)] = QUOTE
                written += quoted
                for position in range(start, stop):
                    byte = text[unsigned(written)] = data[unsigned(position)]
                    text[unsigned(written + 1)] = QUOTE  # stays only if it doubles a quote
                    written += 1 + (byte == QUOTE)
                text[unsigned(written)] = QUOTE
                written += quoted
            text[unsigned(written)] = separator
            written += 1
        if carriage_returns:
            text[unsigned(written - 1)] = RETURN
            written += 1
        text[unsigned(written - 1)] = LINE_FEED
    return written


@kernel
def needs_quotes(data: NDArray[np.uint8], start: int, stop: int, separator: int) -> bool:
    """Return whether `data[start:stop]` contains a quote, a separator or a line break."""
    found = False
    for position in range(start, stop):
        byte = data[unsigned(position)]
        found |= _ends_cell(byte, separator) | (byte == QUOTE)
    return found


@kernel
def _ends_cell(byte: int, separator: int) -> bool:
    return (byte == separator) | (byte == LINE_FEED) | (byte == RETURN)
