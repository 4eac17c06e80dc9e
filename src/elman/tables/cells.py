"""Convert Arrow columns to strings or Python values, and build mixed-type columns.

A workbook or JSON column may mix numbers, dates and strings. It is stored as an Arrow union, so
that each cell is written back with its type.
"""

import datetime
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from elman.errors import ElmanError, TableError
from elman.preprocessing.utf8 import cell_to_text
from elman.runtime.array_types import Array
from elman.runtime.arrow_buffers import (
    build_numeric_array,
    build_string_array,
    get_numeric_values,
    get_validity_mask,
)

_ARROW_TYPES = {
    str: pa.string(),
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    datetime.date: pa.date32(),
    datetime.datetime: pa.timestamp("us"),
    datetime.time: pa.time64("us"),
    datetime.timedelta: pa.duration("us"),
}
_CAST_TO_TEXT = (pa.large_string(), pa.string_view(), pa.bool_(), pa.date32(), pa.null())
_JSON = "json"  # the union's member for lists, objects and integers past 64 bits
_MEMBER_NAMES = {python_type: str(each) for python_type, each in _ARROW_TYPES.items()}
_MEMBER_TYPES = {**{str(each): each for each in _ARROW_TYPES.values()}, _JSON: pa.binary()}
_encode_json = json.JSONEncoder(check_circular=False, separators=(",", ":")).encode


def get_text_column(batch: pa.RecordBatch, index: int, *, join_lists: bool = False) -> pa.Array:
    """Return a column as a string array, null where missing, as `cell_to_text` converts it.

    Nested values raise `TableError`. With `join_lists`, a list of strings is joined by "; ".
    """
    array = batch.column(index)
    if join_lists and can_hold_lists(array.type):
        import pyarrow.compute as pc

        return pc.binary_join(get_list_column(batch, index), build_string_array(["; "])[0])
    with _translate_type_errors(batch, index):
        return _convert_scalars(array)


def get_list_column(batch: pa.RecordBatch, index: int) -> pa.ListArray:
    """Return a column of lists as `list<string>` without nulls. A scalar is a list of one."""
    array = batch.column(index)
    with _translate_type_errors(batch, index):
        if pa.types.is_union(array.type):
            rows = [each if isinstance(each, list) else [each] for each in to_python_values(array)]
            items = build_array(list(chain.from_iterable(rows)))
            row_indices = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        else:
            items = array.flatten()
            lengths = array.value_lengths().cast(pa.int64())
            counts = np.where(get_validity_mask(lengths), get_numeric_values(lengths, np.int64), 0)
            row_indices = np.repeat(np.arange(len(array)), counts)
        texts = _convert_scalars(items)
    return group_by_row(texts, row_indices, get_validity_mask(texts), len(array))


def group_by_row(items: pa.Array, row_indices: Array, mask: Array, row_count: int) -> pa.ListArray:
    """Return a list per row of the `items` selected by `mask`. `row_indices` is sorted."""
    offsets = np.searchsorted(row_indices[mask], np.arange(row_count + 1)).astype(np.int32)
    selected = items.take(build_numeric_array(np.flatnonzero(mask)))
    return pa.ListArray.from_arrays(build_numeric_array(offsets), selected)


def can_hold_lists(data_type: pa.DataType) -> bool:
    """Return whether `data_type` is a list type, or a union with JSON values."""
    if pa.types.is_union(data_type):
        return any(field.name == _JSON for field in data_type)
    return isinstance(data_type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


@contextmanager
def _translate_type_errors(batch: pa.RecordBatch, index: int) -> Iterator[None]:
    array = batch.column(index)
    try:
        yield
    except TableError:
        raise
    except ElmanError as error:
        data_type, advice = f"values of type {array.type}", ""
        if pa.types.is_union(array.type):
            data_type = "JSON lists or objects"
            advice = ' From pandas, save JSON with to_json(orient="records").'
        raise TableError(
            f"The column {batch.schema.names[index]!r} holds {data_type}, not one text per row. "
            f"Choose another column, or give each value its own row.{advice}"
        ) from error


def _convert_scalars(array: pa.Array) -> pa.Array:
    data_type = array.type
    if pa.types.is_dictionary(data_type):
        return _convert_scalars(array.dictionary).take(array.indices)
    if pa.types.is_integer(data_type) or data_type in (
        pa.string(),
        pa.large_string(),
        pa.string_view(),
    ):
        return format_column(array)
    if pa.types.is_nested(data_type) and not pa.types.is_union(data_type):
        raise ElmanError(f"{data_type} is a nested type.")
    indices = None
    if pa.types.is_primitive(data_type) and data_type not in (pa.null(), pa.float16()):
        # Convert each distinct value once.
        encoded = array.dictionary_encode()
        array, indices = encoded.dictionary, encoded.indices
    values = to_python_values(array)
    texts = pa.array([None if _is_missing(each) else cell_to_text(each) for each in values], "utf8")
    return texts if indices is None else texts.take(indices)


def format_column(array: pa.Array) -> pa.Array:
    """Return any array as the string array that a text file or a preview shows."""
    data_type = array.type
    if data_type == pa.string():
        return array
    if pa.types.is_dictionary(data_type):
        return format_column(array.dictionary).take(array.indices)
    if pa.types.is_integer(data_type) or data_type in _CAST_TO_TEXT:
        return array.cast(pa.string())
    values = to_python_values(array)
    return pa.array(
        [None if _is_missing(value) else format_cell_value(value) for value in values], pa.string()
    )


def format_cell_value(value: object) -> str:
    """Return `value` as text: 3 rather than 3.0, ISO dates, nested values as JSON."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, Decimal):
        return cell_to_text(value)
    if isinstance(value, datetime.timedelta):
        return _format_nanoseconds(1000 * (value // datetime.timedelta(microseconds=1)))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, list | dict | tuple):
        return json.dumps(value, ensure_ascii=False, default=format_cell_value)
    return str(value)


def _format_nanoseconds(nanoseconds: int) -> str:
    """Return a duration as spreadsheets show and parse it: -6:00:00, 30:00:00.5."""
    seconds, fraction = divmod(abs(nanoseconds), 10**9)
    sign = "-" if nanoseconds < 0 else ""
    decimals = f".{fraction:09}".rstrip("0") if fraction else ""
    return f"{sign}{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}{decimals}"


def to_python_values(array: pa.Array) -> list[Any]:
    """Return the cells of `array` as Python objects, None where missing."""
    data_type = array.type
    if data_type == pa.float32():  # via string, or 0.1 would become 0.10000000149
        array = array.cast(pa.string()).cast(pa.float64())
    try:
        if data_type in (pa.duration("ns"), pa.time64("ns")):  # raises rather than truncate
            array = array.cast(
                pa.duration("us") if pa.types.is_duration(data_type) else pa.time64("us")
            )
        values: list[Any] = array.to_pylist()
    except (ValueError, OverflowError, LookupError, pa.ArrowException):
        # Nanoseconds, the year 10000, a time zone that this machine lacks.
        if pa.types.is_duration(data_type):  # a cast to string would drop the unit
            scale = 1000 ** ("ns", "us", "ms", "s").index(data_type.unit)
            counts = array.cast(pa.int64()).to_pylist()
            return [None if each is None else _format_nanoseconds(each * scale) for each in counts]
        try:
            return list(array.cast(pa.string()).to_pylist())
        except (ValueError, pa.ArrowException) as error:
            raise TableError(
                f"A column of type {data_type} cannot be converted ({error}). "
                "Write the result to a .parquet file, or leave the column out."
            ) from error
    if pa.types.is_union(data_type) and can_hold_lists(data_type):  # its bytes are JSON
        return [json.loads(value) if isinstance(value, bytes) else value for value in values]
    return values


def build_array(values: Sequence[object], data_type: pa.DataType | None = None) -> pa.Array:
    """Return `values` as an array of their common type, or else as a dense union.

    :param data_type: a result of `build_common_type` that covers `values`; by default, inferred.
    """
    if data_type is None:
        python_types = set(map(type, values)) - {type(None)}
        names = {_MEMBER_NAMES.get(each, _JSON) for each in python_types}
        if int in python_types and _JSON in map(_get_member_name, values):
            names.add(_JSON)
        data_type = _build_union_type(names)
    if not pa.types.is_union(data_type):
        return pa.array(values, data_type)
    codes = {field.name: code for code, field in enumerate(data_type)}
    members: list[list[object]] = [[] for _ in codes]
    types, offsets = np.zeros(len(values), np.int8), np.zeros(len(values), np.int32)
    for row, value in enumerate(values):
        name = "" if value is None else _get_member_name(value)
        types[row] = code = codes.get(name, 0)
        offsets[row] = len(members[code])
        members[code].append(_encode_json(value).encode() if name == _JSON else value)
    children = [pa.array(each, field.type) for each, field in zip(members, data_type, strict=True)]
    return pa.UnionArray.from_dense(
        build_numeric_array(types), build_numeric_array(offsets), children, list(codes)
    )


def build_common_type(data_types: Iterable[pa.DataType]) -> pa.DataType | None:
    """Return the type for `build_array` that holds all `data_types`, or None if there is none."""
    names: set[str] = set()
    for each in data_types:
        names.update([field.name for field in each] if pa.types.is_union(each) else [str(each)])
    return _build_union_type(names) if names <= _MEMBER_TYPES.keys() else None


def _build_union_type(names: set[str]) -> pa.DataType:
    fields = [pa.field(name, each) for name, each in _MEMBER_TYPES.items() if name in names]
    if len(fields) > 1 or _JSON in names:
        return pa.dense_union(fields)
    return fields[0].type if fields else pa.string()


def build_spreadsheet_array(values: list[object]) -> pa.Array:
    """As `build_array`, for formats that store only floats: all-whole numbers become integers."""
    numbers = {
        row: value
        for row, value in enumerate(values)
        if isinstance(value, int | float) and not isinstance(value, bool)
    }
    is_whole = all(number % 1 == 0 and abs(number) < 2**53 for number in numbers.values())
    for row, number in numbers.items():
        values[row] = int(number) if is_whole else float(number)
    return build_array(values)


def flatten_union(array: pa.Array) -> pa.Array:
    """Cast a union array to a type that holds every cell, or else to string."""
    if not pa.types.is_union(array.type):
        return array
    data_types = {field.type for field in array.type}
    for narrow, wide in ((pa.int64(), pa.float64()), (pa.date32(), pa.timestamp("us"))):
        if data_types == {narrow, wide}:
            return format_column(array).cast(wide)
    return format_column(array)


def format_row(values: Sequence[object]) -> pa.Array:
    """Return a header or title row as a string array."""
    return build_string_array([format_cell_value(value) for value in values])


def _get_member_name(value: object) -> str:
    if type(value) is int and not -(2**63) <= value < 2**63:
        return _JSON
    return _MEMBER_NAMES.get(type(value), "null" if value is None else _JSON)


def _is_missing(value: object) -> bool:
    return value is None or value != value
