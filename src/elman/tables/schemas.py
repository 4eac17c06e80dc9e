"""Unify the schemas of the chunks of one file, or of several files."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from elman.errors import TableError
from elman.tables.cells import build_array, build_common_type, to_python_values
from elman.tables.table import get_batch_size


def unify_schemas(name: str, schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Return every column of `schemas`, in order of appearance, with a type for all its values."""
    types_by_column: dict[str, dict[pa.DataType, None]] = {}
    for schema in schemas:
        for field in schema:
            types_by_column.setdefault(field.name, {})[field.type] = None
    return pa.schema(
        (column, _unify_types(name, column, [each for each in types if each != pa.null()]))
        for column, types in types_by_column.items()
    )


def _unify_types(name: str, column: str, types: list[pa.DataType]) -> pa.DataType:
    if len(types) <= 1:
        return types[0] if types else pa.null()
    if common_type := build_common_type(types):
        return common_type
    decoded = [each.value_type if pa.types.is_dictionary(each) else each for each in types]
    try:
        schemas = [pa.schema([(column, each)]) for each in decoded]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowException as error:
        raise TableError(
            f"The column {column!r} of {name} has the incompatible types "
            f"{', '.join(map(str, types))}. Read the files one at a time."
        ) from error


def conform_batch(name: str, batch: pa.RecordBatch, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """Yield the rows of `batch` in a result of `unify_schemas`; absent columns are null."""
    batch_size = get_batch_size(len(schema))
    for start in range(0, batch.num_rows, batch_size):
        rows = batch.slice(start, batch_size)
        if rows.schema == schema:
            yield rows
            continue
        arrays = dict(zip(rows.schema.names, rows.columns, strict=True))
        missing = pa.nulls(rows.num_rows)
        columns = [_cast_array(name, arrays.get(field.name, missing), field) for field in schema]
        yield pa.record_batch(columns, schema=schema)


def _cast_array(name: str, array: pa.Array, field: pa.Field) -> pa.Array:
    if array.type == field.type:
        return array
    if pa.types.is_union(field.type):
        return build_array(to_python_values(array), field.type)
    if array.type == pa.null():
        return pa.nulls(len(array), field.type)
    try:
        return array.cast(field.type)
    except pa.ArrowException as error:
        raise TableError(
            f"The column {field.name!r} of {name} cannot be converted to {field.type} ({error}). "
            "Read the files one at a time."
        ) from error
