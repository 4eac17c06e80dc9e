"""Update the copies of a schema that Spark, pandas and others store in Parquet metadata.

Readers prefer their own copy to the file's schema, so a stale one hides added columns.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

_SPARK_TYPES = {
    pa.string(): "string",
    pa.large_string(): "string",
    pa.bool_(): "boolean",
    pa.int32(): "integer",
    pa.int64(): "long",
    pa.float32(): "float",
    pa.float64(): "double",
}
# Without these keys, their readers use the file's own schema.
_REMOVED_KEYS = {
    b"org.apache.spark.sql.parquet.row.attributes",
    b"parquet.avro.schema",
    b"avro.schema",
    b"iceberg.schema",
    b"parquet.proto.descriptor",
    b"thrift.descriptor",
    b"pig.schema",
    b"huggingface",
}


def update_metadata(
    metadata: Mapping[bytes, bytes], added: Sequence[pa.Field]
) -> dict[bytes, bytes]:
    """Return `metadata` with `added` in each schema copy, or without a copy that cannot be."""
    if not added:
        return dict(metadata)
    updated = {key: value for key, value in metadata.items() if key not in _REMOVED_KEYS}
    updaters = {
        b"org.apache.spark.sql.parquet.row.metadata": _add_spark_fields,
        b"pandas": _add_pandas_columns,
    }
    for key in updaters.keys() & updated.keys():
        try:
            schema = json.loads(updated[key])
            updaters[key](schema, added)
            updated[key] = json.dumps(schema).encode()
        except (ValueError, LookupError, TypeError):
            del updated[key]
    return updated


def _add_spark_fields(schema: Any, added: Sequence[pa.Field]) -> None:
    for field in added:
        kind = _SPARK_TYPES[getattr(field.type, "value_type", field.type)]
        schema["fields"] += [{"name": field.name, "type": kind, "nullable": True, "metadata": {}}]


def _add_pandas_columns(schema: Any, added: Sequence[pa.Field]) -> None:
    for field in added:
        is_number = pa.types.is_floating(field.type)
        kind = f"float{field.type.bit_width}" if is_number else "object"
        names = {"name": field.name, "field_name": field.name}
        schema["columns"] += [{**names, "pandas_type": kind, "numpy_type": kind, "metadata": None}]
    # pandas would parse the added names as integers or tuples, like the other column labels.
    levels = schema.get("column_indexes", [])
    if len(levels) > 1 or any(level["numpy_type"] not in ("object", "str") for level in levels):
        schema["column_indexes"] = []
