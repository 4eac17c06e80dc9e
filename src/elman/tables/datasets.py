"""Read several files, or a directory of Parquet files, as one table."""

import os
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from elman.errors import TableError
from elman.tables.formats import EXTENSIONS, Format
from elman.tables.parquet_metadata import update_metadata
from elman.tables.schemas import conform_batch, unify_schemas
from elman.tables.source import make_read_error
from elman.tables.table import Table

_MAX_OPEN_FILES = 100
_MAX_NOTES = 10
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
# These table formats keep the files of deleted and replaced rows beside the current ones.
_TRANSACTION_LOGS = {
    "_delta_log": "a Delta Lake",
    ".hoodie": "a Hudi",
    "metadata/*.metadata.json": "an Iceberg",
}


class DatasetFile(NamedTuple):
    path: str
    partition: dict[str, str | None]  # from the `key=value` directories above it


def list_files(path: str) -> list[DatasetFile]:
    """Return `path` itself or, if it is a directory, the Parquet files below it in name order."""
    root = Path(path)
    if path == "-" or not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir can raise)
        return [DatasetFile(path, {})]
    for pattern, description in _TRANSACTION_LOGS.items():
        if any(root.glob(pattern)):
            raise TableError(
                f"{path} is {description} table, whose files may hold deleted rows. "
                "Export its current rows as Parquet."
            )
    try:
        paths = list(_walk_directory(root))
    except OSError as error:
        raise make_read_error(str(error.filename), error) from error
    if not paths:
        raise TableError(f"{path} is a directory without Parquet files. Name the files to read.")
    return [DatasetFile(str(each), _parse_partition(each.relative_to(root))) for each in paths]


def _walk_directory(directory: Path) -> Iterator[Path]:
    for path in sorted(directory.iterdir(), key=_get_natural_sort_key):
        if path.name.startswith((".", "_")) and "=" not in path.name:
            continue
        if path.is_dir():
            if not directory.resolve().is_relative_to(path.resolve()):  # a cyclic link
                yield from _walk_directory(path)
        elif EXTENSIONS.get(path.suffix.lower()) is Format.PARQUET:
            yield path
        elif path.is_file():  # Hive writes no extension
            with path.open("rb") as file:
                is_parquet = file.read(4) == b"PAR1"
            if is_parquet:
                yield path


def _get_natural_sort_key(path: Path) -> list[str]:
    """Order part.2 before part.10."""
    parts = re.split(r"([0-9]+)", path.name)
    return [part.zfill(20) if index % 2 else part for index, part in enumerate(parts)]


def _parse_partition(path: Path) -> dict[str, str | None]:
    pairs = (part.split("=", 1) for part in path.parent.parts if "=" in part)
    return {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, value in pairs}


def open_dataset(
    name: str,
    files: Sequence[DatasetFile],
    open_file: Callable[[str], AbstractContextManager[Table]],
    stack: ExitStack,
) -> Table:
    """Return the rows of `files` in order, with their columns matched by name.

    Each file is opened now, for its schema. The first ones stay open in `stack`; the others are
    opened again when their rows are read.
    """
    partition_types = _infer_partition_types(files)
    first = stack.enter_context(open_file(files[0].path))
    opened = {0: first}
    schemas: dict[pa.Schema, None] = {}
    notes, statuses, row_counts, origins = [], [], [], []
    for index, file in enumerate(files):
        if 0 < index < _MAX_OPEN_FILES and first.layout.format is not Format.PARQUET:
            opened[index] = stack.enter_context(open_file(file.path))
        with nullcontext(opened[index]) if index in opened else open_file(file.path) as table:
            _check_columns(first, table)
            schemas[table.schema.remove_metadata()] = None
            notes += table.notes
            statuses += table.file_statuses
            row_counts.append(table.row_count)
            first.has_hidden_cells |= table.has_hidden_cells
            if table.layout.format is Format.PARQUET:
                origins.append(table.origin)

    schema = first.schema if len(schemas) == 1 else unify_schemas(name, schemas)
    for key, data_type in partition_types.items():
        if key not in schema.names:
            schema = schema.append(pa.field(key, data_type))
    if schema.types[: len(first.columns)] == first.schema.types:
        added = list(schema)[len(first.columns) :]
        schema = schema.with_metadata(update_metadata(first.schema.metadata or {}, added))
    completed_count = 0

    def iterate_batches() -> Generator[pa.RecordBatch, None, None]:
        nonlocal completed_count
        for index, file in enumerate(files):
            with (
                nullcontext(opened.pop(index)) if index in opened else open_file(file.path) as table
            ):
                for batch in table.iterate_batches():
                    for key, value in file.partition.items():
                        if key not in table.columns:
                            scalar = pa.scalar(value, pa.string()).cast(partition_types[key])
                            batch = batch.append_column(key, pa.repeat(scalar, len(batch)))
                    yield from conform_batch(table.name, batch, schema)
            completed_count += 1

    row_count = None if None in row_counts else sum(filter(None, row_counts))
    dataset = Table(
        name,
        schema=schema,
        batches=stack.enter_context(closing(iterate_batches())),
        layout=first.layout,
        first_row=first.first_row,
        row_count=row_count,
    )
    if row_count is None:
        dataset.get_progress = lambda: completed_count / len(files)
    if origins:
        from elman.tables.parquet import merge_origins

        dataset.origin = merge_origins(origins)
    dataset.notes, dataset.file_statuses = notes[:_MAX_NOTES], statuses
    dataset.default_column, dataset.has_hidden_cells = first.default_column, first.has_hidden_cells
    return dataset


def _infer_partition_types(files: Sequence[DatasetFile]) -> dict[str, pa.DataType]:
    """A key is an integer only if no value changes by it: 02134 stays a string."""
    is_integer: dict[str, bool] = {}
    for file in files:
        for key, value in file.partition.items():
            is_integer[key] = is_integer.get(key, True) and bool(_INTEGER.fullmatch(value or "0"))
    return {key: pa.int64() if each else pa.string() for key, each in is_integer.items()}


def _check_columns(first: Table, other: Table) -> None:
    """Raise unless the columns are the same, in any order, or the format has optional columns."""
    formats = {first.layout.format, other.layout.format}
    if formats <= {Format.BIBLIOGRAPHY} or formats <= {Format.JSON_LINES, Format.PARQUET}:
        return
    if difference := set(first.columns) ^ set(other.columns):
        raise TableError(
            f"Only one of {first.name} and {other.name} has the column {min(difference)!r}. "
            "Give the files the same columns, or read them one at a time."
        )
    if first.schema != other.schema and len(set(other.columns)) < max(
        len(first.columns), len(other.columns)
    ):
        raise TableError(f"{first.name} or {other.name} repeats a column name. Rename the column.")
