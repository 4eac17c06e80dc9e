"""Any sequence or column of text, as UTF-8 bytes that kernels can read."""

import datetime
import sys
from collections.abc import Iterable, Mapping, Set
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from elman.errors import ElmanError
from elman.kernels.jit import allocation_free_kernel
from elman.runtime.array_types import Array

_SCALAR_TYPES = (
    int,
    float,
    np.number,
    np.bool_,
    np.datetime64,
    datetime.date,
    datetime.time,
    datetime.timedelta,
)


class Utf8Array(NamedTuple):
    """Text `i` is `data[starts[i]:stops[i]]`. A missing text is empty."""

    data: Array  # uint8, read-only
    starts: Array  # int64
    stops: Array  # int64

    def take(self, rows: Any) -> "Utf8Array":
        return Utf8Array(self.data, self.starts[rows], self.stops[rows])

    def to_strings(self) -> list[str]:
        data, bounds = (
            self.data.tobytes(),
            zip(self.starts.tolist(), self.stops.tolist(), strict=True),
        )
        return [data[start:stop].decode(errors="replace") for start, stop in bounds]


def is_missing(value: object) -> bool:
    """Whether `value` is None, NaN, or one of pandas' markers."""
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return True
    return isinstance(value, float | np.floating) and bool(np.isnan(value))


def cell_to_text(value: object) -> str:
    """Convert a cell to text: "" if missing, "3" for 3.0, "True", ISO dates, plain decimals.

    Containers and arbitrary objects raise `ElmanError`.
    """
    if isinstance(value, str):
        return value
    if is_missing(value):
        return ""
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, Decimal):
        return "" if value.is_nan() else f"{value:f}"
    if isinstance(value, np.datetime64 | np.timedelta64) and np.isnat(value):
        return ""
    if isinstance(value, _SCALAR_TYPES):
        return str(value)
    if (pyarrow := sys.modules.get("pyarrow")) and isinstance(value, pyarrow.Scalar):
        return cell_to_text(value.as_py())
    raise ElmanError(
        f"Expected one text per row, got an object of type {type(value).__name__}. "
        "Pass one column of text."
    )


def to_column(values: Any) -> Any:
    """Return `values` as a list, a tuple or an Arrow chunked array; all three can be sliced."""
    if isinstance(values, list | tuple):
        return values
    if isinstance(values, np.ndarray):
        return np.atleast_1d(values).tolist()
    if isinstance(values, str | bytes | bytearray) or is_missing(values):
        return [values]
    # Checked on the type, since a pandas Series offers its index labels as attributes.
    if hasattr(type(values), "columns") or isinstance(values, Mapping | Set):
        raise ElmanError(f"Expected a sequence or one column, got a {type(values).__name__}.")
    if _is_arrow_backed(values):
        return _to_chunked_array(values)
    if not isinstance(values, Iterable):
        return [values]
    return values.tolist() if hasattr(values, "tolist") else list(values)


def _is_arrow_backed(values: Any) -> bool:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(values, pandas.Series):
        kind = getattr(values.dtype, "categories", values).dtype
        return getattr(kind, "storage", None) == "pyarrow"
    polars = sys.modules.get("polars")
    if polars and isinstance(values, polars.Series):
        return bool(values.dtype != polars.Object)  # Arrow would get the objects' addresses
    return hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__")


def _to_chunked_array(values: Any) -> Any:
    import pyarrow as pa

    # `chunked_array` would take each string of a pandas 2 Series for a chunk of characters.
    if not hasattr(type(values), "__arrow_c_stream__"):
        values = values if isinstance(values, pa.Array) else pa.array(values)
    column = pa.chunked_array([values] if isinstance(values, pa.Array) else values)
    if pa.types.is_dictionary(column.type) and column.type.value_type == pa.string_view():
        # Polars' categoricals: Arrow cannot decode a dictionary of views.
        return column.cast(pa.dictionary(column.type.index_type, pa.large_string()))
    return column


def to_utf8(column: Any) -> Utf8Array:
    """Read the result of `to_column`."""
    return (
        _encode_sequence(column) if isinstance(column, list | tuple) else _read_arrow_column(column)
    )


def _encode_sequence(texts: Any) -> Utf8Array:
    try:
        joined = "\0".join(texts)
    except TypeError:
        texts = [text if text.__class__ is str else cell_to_text(text) for text in texts]
        joined = "\0".join(texts)
    data = np.frombuffer(joined.encode(errors="surrogatepass"), np.uint8)
    starts, stops = np.empty(len(texts), np.int64), np.empty(len(texts), np.int64)
    if texts and not _split_at_zeros(data, starts, stops):  # a text holds a zero itself
        stops[:] = [len(text.encode(errors="surrogatepass")) for text in texts]
        sizes = stops.copy()
        stops[:] = np.cumsum(sizes + 1) - 1
        starts[:] = stops - sizes
    return Utf8Array(data, starts, stops)


@allocation_free_kernel
def _split_at_zeros(data: Array, starts: Array, stops: Array) -> bool:
    text = 0
    for position in range(len(data)):
        stops[text] = position
        text += data[position] == 0
        if text == len(stops):
            return False
    stops[text] = len(data)
    starts[0] = 0
    for row in range(text):
        starts[row + 1] = stops[row] + 1
    return True


def _read_arrow_column(column: Any) -> Utf8Array:
    import pyarrow as pa

    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if column.type not in (pa.string(), pa.large_string(), pa.string_view()):
        return _encode_sequence(column.to_pylist())
    column = column.cast(pa.large_string())
    array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    valid, offsets, data = array.buffers()
    rows = slice(array.offset, array.offset + len(array))
    bounds = np.frombuffer(offsets, np.int64)
    starts, stops = bounds[rows].copy(), bounds[1:][rows].copy()
    if array.null_count:
        bits = np.frombuffer(valid, np.uint8)[rows.start // 8 : rows.stop // 8 + 1]
        present = np.unpackbits(bits, bitorder="little")[rows.start % 8 :][: len(array)]
        stops = np.where(present, stops, starts)
    return Utf8Array(np.frombuffer(memoryview(data or b"").toreadonly(), np.uint8), starts, stops)
