"""Read and write Parquet in batches."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, repeat
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from elman.runtime.arrow_buffers import get_numeric_values, get_validity_mask
from elman.tables.cells import flatten_union
from elman.tables.formats import Format
from elman.tables.parquet_metadata import update_metadata
from elman.tables.table import Layout, Table, get_batch_size, translate_arrow_errors

_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4", "UNKNOWN": "LZ4"}  # UNKNOWN: Hadoop's LZ4
_LEGACY_CALENDAR_KEY = b"org.apache.spark.legacyINT96"  # applies only while the type is INT96


class ParquetOrigin(NamedTuple):
    """The storage options of an input file that its copy keeps."""

    codecs: list[str]  # of each leaf column; empty without row groups
    needs_int96: bool


def merge_origins(origins: Sequence[object]) -> ParquetOrigin:
    """Return the options for one file with the rows of several: the first codec, and any INT96."""
    valid = [each for each in origins if isinstance(each, ParquetOrigin)]
    codecs = next((each.codecs[:1] for each in valid if each.codecs), [])
    return ParquetOrigin(codecs, any(each.needs_int96 for each in valid))


def read_parquet(name: str, file: BinaryIO) -> Table:
    """Open a seekable Parquet file."""
    with translate_arrow_errors(name, "a Parquet"):
        # As nanoseconds, the default, INT96 timestamps overflow outside the years 1677 to 2262.
        reader = _open_reader(file, int96_unit="us")
        has_nanoseconds, overflows = _inspect_int96(file, reader)
        if has_nanoseconds and not overflows:
            reader = _open_reader(file, int96_unit="ns")
        metadata = reader.metadata
        table = Table(
            name,
            schema=reader.schema_arrow,
            batches=_read_batches(name, reader),
            layout=Layout(format=Format.PARQUET),
            row_count=metadata.num_rows,
        )
        leaves = range(metadata.num_columns if metadata.num_row_groups else 0)
        codecs = [metadata.row_group(0).column(index).compression for index in leaves]
        table.origin = ParquetOrigin(
            codecs=[_CODECS.get(codec, codec) for codec in codecs],
            # Spark reads nanoseconds only as INT96.
            needs_int96=(has_nanoseconds and not overflows)
            or _LEGACY_CALENDAR_KEY in (metadata.metadata or {}),
        )
    if has_nanoseconds and overflows:
        table.notes.append(
            f"{name} has INT96 timestamps with nanoseconds and others outside the years 1677 to "
            "2262. No Arrow type holds both, so they are truncated to microseconds."
        )
    return table


class ParquetWriter:
    """Writes a row group a batch, keeping the types, metadata and compression of `like`.

    `metadata` is read at the first `write`, and added to the key-value metadata of the file.
    """

    def __init__(self, file: BinaryIO, like: Table | None, metadata: dict[bytes, bytes]) -> None:
        self._metadata = metadata
        self._file = file
        self._input = like.schema if like else pa.schema([])
        origin = like.origin if like else None
        self._origin = origin if isinstance(origin, ParquetOrigin) else ParquetOrigin([], False)
        self._writer: pq.ParquetWriter | None = None

    def write(self, names: Sequence[str], columns: Sequence[pa.Array]) -> None:
        columns = [flatten_union(column) for column in columns]
        if self._writer is None:
            kept = {field.name: field for field in self._input}
            fields = [
                kept.get(name, pa.field(name, column.type)).with_type(column.type)
                for name, column in zip(names, columns, strict=True)
            ]
            added = [field for field in fields if field.name not in kept]
            metadata = update_metadata(self._input.metadata or {}, added) | self._metadata
            schema = pa.schema(fields, metadata)
            self._writer = pq.ParquetWriter(
                self._file,
                schema,
                compression=self._choose_compression(schema),
                use_deprecated_int96_timestamps=self._origin.needs_int96,
            )
        self._writer.write_batch(pa.RecordBatch.from_arrays(columns, schema=self._writer.schema))

    def _choose_compression(self, schema: pa.Schema) -> str | dict[str, str]:
        """Return the input's codec for each leaf column, and its commonest for added columns."""
        codecs = self._origin.codecs or ["SNAPPY"]
        if len(set(codecs)) == 1:
            return codecs[0]
        empty_file = pa.BufferOutputStream()  # only a written file gives the leaves' paths
        pq.write_metadata(schema, empty_file)
        leaves = pq.read_metadata(pa.BufferReader(empty_file.getvalue())).schema
        padded = chain(codecs, repeat(max(codecs, key=Counter(codecs).__getitem__)))
        return {leaf.path: codec for leaf, codec in zip(leaves, padded, strict=False)}

    def finish(self) -> None:
        if self._writer is not None:
            self._writer.close()

    def abort(self) -> None:
        """Close the writer before its file is closed, ignoring errors."""
        with suppress(OSError, pa.ArrowException):
            self.finish()


def _open_reader(file: BinaryIO, *, int96_unit: str) -> pq.ParquetFile:
    return pq.ParquetFile(
        file,
        buffer_size=65_536,  # otherwise a whole row group is read at once
        pre_buffer=False,
        page_checksum_verification=True,
        coerce_int96_timestamp_unit=int96_unit,
    )


def _inspect_int96(file: BinaryIO, reader: pq.ParquetFile) -> tuple[bool, bool]:
    """Return whether any INT96 value has nanoseconds, and whether any overflows in that unit."""
    has_nanoseconds = overflows = False
    indices = [index for index, leaf in enumerate(reader.schema) if leaf.physical_type == "INT96"]
    if not indices:
        return False, False
    row_groups, batch_size = range(reader.num_row_groups), get_batch_size(len(indices))
    streams = [
        each.reader.iter_batches(batch_size, row_groups, column_indices=indices, use_threads=False)
        for each in (reader, _open_reader(file, int96_unit="ns"))
    ]
    for batches in zip(*streams, strict=True):
        values = (_iterate_timestamps(batch.to_struct_array()) for batch in batches)
        for microseconds, nanoseconds in zip(*values, strict=True):
            # Both sides wrap modulo 2**64, so the comparison holds after an overflow too.
            has_nanoseconds |= bool((nanoseconds != microseconds * 1000).any())
            overflows |= bool((np.abs(microseconds) >= 2**63 // 1000).any())
    return has_nanoseconds, overflows


def _iterate_timestamps(array: pa.Array) -> Iterator[NDArray[np.int64]]:
    """Yield the non-null values of each timestamp leaf of `array`."""
    if pa.types.is_timestamp(array.type):
        yield get_numeric_values(array, np.int64)[get_validity_mask(array)]
    elif pa.types.is_struct(array.type):
        for child in array.flatten():
            yield from _iterate_timestamps(child)
    elif pa.types.is_nested(array.type):
        yield from _iterate_timestamps(array.values)


def _read_batches(name: str, reader: pq.ParquetFile) -> Iterator[pa.RecordBatch]:
    with translate_arrow_errors(name, "a Parquet"):
        rows = 0
        for batch in reader.iter_batches(get_batch_size(len(reader.schema)), use_threads=False):
            batch.validate(full=True)  # kernels trust offsets and UTF-8
            rows += batch.num_rows
            yield batch
        if rows != reader.metadata.num_rows:
            raise ValueError(f"{rows} rows were found of {reader.metadata.num_rows}")
