"""Save and load a model as one versioned, checksummed safetensors file.

Arrays are tensors named by the path of their fields' stored keys, such as
`network.readers.0.steps`, and everything else is JSON under the metadata key `elman`.
"""

import dataclasses
import errno
import hashlib
import io
import json
import os
import stat
import types
import typing
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import safetensors
import safetensors.numpy

from elman.errors import ModelFileError
from elman.model.count_table import get_label_bit_count
from elman.model.model import Model
from elman.model.validation import validate_model
from elman.runtime.array_types import Array
from elman.runtime.atomic_write import InputFile, atomic_write
from elman.runtime.stored_fields import get_stored_key

FORMAT_VERSION = 5
# From the fifth byte: the upper half of the header's length, then the start of the header.
_SIGNATURE = bytes(4) + b'{"__metadata__":{"elman"'
_CONTENT_ERRORS = (
    safetensors.SafetensorError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
    OverflowError,
    RecursionError,
)


def save_model(
    model: Model, path: str | os.PathLike[str], *, sources: Iterable[InputFile] = ()
) -> None:
    """Write `model` atomically, with permissions no wider than those of `sources`."""
    data = serialize_model(model)
    with atomic_write(path, sources=sources) as file:
        file.write(data)


def serialize_model(model: Model) -> bytes:
    """Validate `model`, and return the bytes of its file."""
    validate_model(model)
    tensors: dict[str, Array] = {}
    return serialize_tensors(_flatten_value(model, "", tensors), tensors)


def serialize_tensors(
    description: Any, tensors: dict[str, Array], *, version: int = FORMAT_VERSION
) -> bytes:
    checksum = _compute_checksum(description, tensors)
    header = {"format": version, "sha256": checksum, "model": description}
    return safetensors.numpy.save(tensors, {"elman": json.dumps(header, sort_keys=True)})


def load_model(path: str | os.PathLike[str]) -> Model:
    """Raise ModelFileError for an empty, truncated, foreign, newer or damaged file."""
    path = Path(path)
    try:
        if not stat.S_ISREG(path.stat().st_mode):  # safetensors maps the file into memory
            raise OSError(errno.EINVAL, "it is not a regular file")
        with path.open("rb") as file:
            return _read_model(file, str(path), partial(safetensors.numpy.load_file, path))
    except OSError as error:
        raise ModelFileError(
            f"Cannot open the model {path}: {error.strerror or error}. "
            "Give the path of a model file, or 'world' for the bundled one."
        ) from error


def deserialize_model(data: bytes) -> Model:
    """Read the bytes of a model file, with the checks of `load_model`."""
    return _read_model(io.BytesIO(data), "The model data", partial(safetensors.numpy.load, data))


def _read_model(file: BinaryIO, name: str, load_tensors: Callable[[], dict[str, Array]]) -> Model:
    """Read the header from `file` and tensors with `load_tensors`. `name` is for errors."""
    size = file.seek(0, os.SEEK_END)
    if size == 0:
        raise ModelFileError(f"{name} is empty. Copy or train the model again.")
    file.seek(0)
    start = file.read(4 + len(_SIGNATURE))
    if not _SIGNATURE.startswith(start[4:]):
        raise ModelFileError(
            f"{name} is not an elman model. Make one with `elman train`, or with "
            "`elman import-book` from the book's checkpoint."
        )
    try:
        header = _read_header(file, int.from_bytes(start[:8], "little"), size)
        if header["format"] > FORMAT_VERSION:
            raise ModelFileError(
                f"{name} comes from a newer elman: it has format {header['format']}, and this "
                f"release reads up to {FORMAT_VERSION}. Upgrade elman."
            )
        if header["format"] not in range(1, FORMAT_VERSION + 1):
            raise ValueError(f"format is {header['format']}; expected 1 to {FORMAT_VERSION}")
        tensors = load_tensors()
        if header["sha256"] != _compute_checksum(header["model"], tensors):
            raise ValueError("its checksum does not match")
        _migrate_description(header["model"], header["format"])
        model: Model = _build_value(Model, header["model"], "", tensors)
        validate_model(model)
    except ModelFileError:
        raise
    except EOFError:
        raise ModelFileError(
            f"{name} is truncated: it ends early, after {size:,} bytes. "
            "Copy or train the model again."
        ) from None
    except _CONTENT_ERRORS as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ModelFileError(
            f"{name} is damaged: {cause}. Copy or train the model again."
        ) from error
    return model


def _read_header(file: BinaryIO, header_size: int, file_size: int) -> Any:
    """Return the `elman` metadata. Raise EOFError if the header or a tensor ends past the file."""
    if 8 + header_size > file_size:
        raise EOFError
    file.seek(8)
    entries = json.loads(file.read(header_size))
    metadata = entries.pop("__metadata__")
    if any(8 + header_size + entry["data_offsets"][1] > file_size for entry in entries.values()):
        raise EOFError
    return json.loads(metadata["elman"])


def _migrate_description(description: Any, version: int) -> None:
    """Add the fields that an earlier format lacks."""
    if version < 2:
        description["network"]["language_models"] = None
        description["calibration"]["mixing"] = None
    if version < 3 and (models := description["network"]["language_models"]):
        models["arbiter"] = None
    if version < 4 and (known := description["known"]):
        known.update(bits=get_label_bit_count(len(description["classes"])), public=False)
    if version < 5:
        description.update(reads_names=False, full_names=None, settings="")


def _compute_checksum(description: Any, tensors: dict[str, Array]) -> str:
    names = sorted(tensors)
    layout = [(name, tensors[name].dtype.name, tensors[name].shape) for name in names]
    digest = hashlib.sha256(json.dumps([description, layout], sort_keys=True).encode())
    for name in names:
        digest.update(tensors[name].reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _flatten_value(value: Any, path: str, tensors: dict[str, Array]) -> Any:
    """Move the arrays in `value` to `tensors`, and return the rest as JSON data."""
    if dataclasses.is_dataclass(value):
        description = {}
        for field in dataclasses.fields(value):
            key, part = get_stored_key(field), getattr(value, field.name)
            if isinstance(part, np.ndarray):
                tensors[path + key] = np.ascontiguousarray(part)
            else:
                description[key] = _flatten_value(part, f"{path}{key}.", tensors)
        return description
    if isinstance(value, tuple):
        return [
            _flatten_value(part, f"{path}{index}.", tensors) for index, part in enumerate(value)
        ]
    return value


def _build_value(annotation: Any, description: Any, path: str, tensors: dict[str, Array]) -> Any:
    """The inverse of `_flatten_value`, which also checks each value against its declared type."""
    annotation = Model if annotation == "Model" else annotation  # a forward reference
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (types.UnionType, typing.Union):
        return (
            None if description is None else _build_value(arguments[0], description, path, tensors)
        )
    if origin is tuple and isinstance(description, list):
        parts = enumerate(description)
        return tuple(_build_value(arguments[0], part, f"{path}{i}.", tensors) for i, part in parts)
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        values = {}
        for field in dataclasses.fields(annotation):
            key = get_stored_key(field)
            values[field.name] = (
                tensors[path + key]
                if _is_array(field.type)
                else _build_value(field.type, description[key], f"{path}{key}.", tensors)
            )
        return annotation(**values)
    if annotation is float and type(description) is int:  # JSON has one kind of number
        return float(description)
    if type(description) is not annotation:
        expected = getattr(annotation, "__name__", annotation)
        raise TypeError(f"{path[:-1]} has type {type(description).__name__}; expected {expected}")
    if isinstance(description, str):
        description.encode()  # JSON can hold half a surrogate pair, which nothing can print
    return description


def _is_array(annotation: Any) -> bool:
    return typing.get_origin(annotation) in (np.ndarray, typing.get_origin(Array))
