"""NumPy to Arrow and back through buffers, as pyarrow's own conversions import pandas."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from elman.runtime.array_types import Array


def build_numeric_array(values: Array, valid: NDArray[np.bool_] | None = None) -> pa.Array:
    """Wrap numbers, null where `valid` is false, or by default where they are NaN."""
    bitmap = _pack_bitmap(values == values if valid is None else valid)
    data = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [bitmap, data])


def wrap_string_buffers(
    data: NDArray[np.uint8], offsets: NDArray[np.int32], valid: NDArray[np.bool_] | None = None
) -> pa.Array:
    """Wrap UTF-8 bytes, where string `i` is `data[offsets[i] : offsets[i + 1]]`."""
    buffers = [_pack_bitmap(valid), pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)


def build_string_array(texts: Sequence[str]) -> pa.Array:
    """A string array from a list."""
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return wrap_string_buffers(np.frombuffer(b"".join(encoded), np.uint8), offsets)


def build_label_array(codes: Array, names: Sequence[str]) -> pa.Array:
    """`names[code]`, dictionary-encoded; -1 becomes null."""
    indices = build_numeric_array(np.maximum(codes, 0, dtype=np.int32), codes >= 0)
    return pa.DictionaryArray.from_arrays(indices, build_string_array(names), safe=False)


def join_labels(codes: Array, names: Sequence[str], separator: str) -> pa.Array:
    """The names in each row of `codes` as one text; a row of -1 becomes null."""
    members = codes >= 0
    offsets = np.concatenate([[0], np.cumsum(members.sum(axis=1))]).astype(np.int32)
    labels = build_label_array(codes[members], names).dictionary_decode()
    lists = pa.ListArray.from_arrays(
        build_numeric_array(offsets, np.append(members[:, 0], True)), labels
    )
    return pc.binary_join(lists, build_string_array([separator])[0])


def get_numeric_values(array: pa.Array, dtype: type[np.generic]) -> Array:
    """A view of an array's numbers. Those under nulls are arbitrary."""
    buffer = array.buffers()[1] or b""
    return np.frombuffer(buffer, dtype, array.offset + len(array))[array.offset :]


def get_string_buffers(array: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """Views of a string array's data and offsets."""
    if len(array) == 0:
        return np.zeros(0, np.uint8), np.zeros(1, np.int32)
    _, offsets, data = array.buffers()
    return (
        np.frombuffer(data or b"", np.uint8),
        np.frombuffer(offsets, np.int32, array.offset + len(array) + 1)[array.offset :],
    )


def get_validity_mask(array: pa.Array) -> NDArray[np.bool_]:
    """True where the array is not null."""
    if array.null_count in (0, len(array)):
        return np.full(len(array), array.null_count == 0)
    bits = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(np.bool_)


def _pack_bitmap(valid: NDArray[np.bool_] | None) -> pa.Buffer | None:
    if valid is None or valid.all():
        return None
    return pa.py_buffer(np.packbits(valid, bitorder="little"))
