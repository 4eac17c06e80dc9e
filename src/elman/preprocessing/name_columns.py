"""Read a column in batches, optionally joined with a column of given names."""

from collections.abc import Callable
from typing import Any

import numpy as np

from elman.errors import ElmanError, Parameter
from elman.kernels.jit import kernel
from elman.preprocessing.utf8 import Utf8Array, to_column, to_utf8
from elman.runtime.array_types import Array

# Separates a surname from its given names in one text. Valid UTF-8 never contains it.
COLUMN_SEPARATOR = b"\xff"
_SEPARATOR_BYTE = COLUMN_SEPARATOR[0]

ReadRows = Callable[[slice], Utf8Array]


def open_column(values: Any) -> tuple[int, ReadRows]:
    """Return the row count of any sequence, column or `Utf8Array`, and a reader of its slices."""
    if isinstance(values, Utf8Array):
        return len(values.starts), values.take
    column = to_column(values)
    return len(column), lambda rows: to_utf8(column[rows])


def open_name_columns(row_count: int, read_surnames: ReadRows, given: Any) -> ReadRows:
    """Return a reader of surnames joined with the parallel sequence `given`."""
    given_count, read_given = open_column(given)
    if given_count != row_count:
        raise ElmanError(
            Parameter("given"),
            f" has {given_count:,} values for {row_count:,} surnames. Give one per surname.",
        )
    return lambda rows: join_name_columns(read_surnames(rows), read_given(rows))


def join_name_columns(surnames: Utf8Array, given_names: Utf8Array) -> Utf8Array:
    """Return one text per row, which a full-name predictor reads as the two columns."""
    sizes = surnames.stops - surnames.starts + 1 + given_names.stops - given_names.starts
    stops = np.cumsum(sizes)
    data = np.empty(int(sizes.sum()), np.uint8)
    _join_rows(surnames, given_names, data)
    data.flags.writeable = False
    return Utf8Array(data, stops - sizes, stops)


@kernel
def _join_rows(surnames: Utf8Array, given_names: Utf8Array, data: Array) -> None:
    end = 0
    for row in range(len(surnames.starts)):
        for position in range(surnames.starts[row], surnames.stops[row]):
            data[end] = surnames.data[position]
            end += 1
        data[end] = _SEPARATOR_BYTE
        end += 1
        for position in range(given_names.starts[row], given_names.stops[row]):
            data[end] = given_names.data[position]
            end += 1
