"""Read formats in which any record may add a column: JSON Lines and tagged bibliographies.

The schema is known only after the last record, so the file is parsed once when it is opened. The
batches are cached, compressed; those beyond the size of the cache are parsed a second time.
"""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from elman.errors import TableError
from elman.limits import MAX_SHEET_CELLS
from elman.tables.cells import build_array
from elman.tables.decoding import count_lines
from elman.tables.schemas import conform_batch, unify_schemas
from elman.tables.source import check_unpacked_size
from elman.tables.table import Layout, Table, check_column_count, compress_batch, decompress_batch

CACHE_BYTES = 200_000_000


class TextInput(NamedTuple):
    """UTF-8 blocks. `reread` returns them again; it is None for a pipe."""

    name: str
    blocks: Iterator[bytes]
    reread: Callable[[], Iterator[bytes]] | None


class Chunk(NamedTuple):
    """Whole records, with LF line endings."""

    text: bytes
    first_line: int


def read_records(
    text: TextInput,
    parse_chunk: Callable[[Chunk], pa.RecordBatch],
    *,
    boundary: bytes | None,
    layout: Layout,
) -> Table:
    """Open `text`, in chunks that end with the LF that starts `boundary`; if None, in one."""
    name = text.name
    cache: deque[pa.Buffer] = deque()
    schema, row_count, cache_size, is_cached = pa.schema([]), 0, 0, True
    for chunk in _split_chunks(name, text.blocks, boundary):
        batch = parse_chunk(chunk)
        row_count += batch.num_rows
        schema = unify_schemas(name, [schema, batch.schema])
        check_column_count(name, len(schema) or 1)
        is_cached = text.reread is None or cache_size < CACHE_BYTES
        if is_cached:
            cache.append(compress_batch(batch))
            cache_size += cache[-1].size
        if text.reread is None:
            check_unpacked_size(name, cache_size)
    if not len(schema):
        raise TableError(f"{name} is empty, or has no record in its format. Export it again.")
    schema = pa.schema(
        field.with_type(pa.string()) if field.type == pa.null() else field for field in schema
    )

    def iterate_batches() -> Iterator[pa.RecordBatch]:
        cached_count = len(cache)
        while cache:
            yield from conform_batch(name, decompress_batch(cache.popleft()), schema)
        if text.reread is not None and not is_cached:
            for chunk in islice(_split_chunks(name, text.reread(), boundary), cached_count, None):
                yield from conform_batch(name, parse_chunk(chunk), schema)

    return Table(name, schema=schema, batches=iterate_batches(), layout=layout, row_count=row_count)


def build_batch(name: str, records: Sequence[Mapping[str, object]]) -> pa.RecordBatch:
    """Return a row for each record and a column for each key; without values, of type null."""
    keys = list({key: None for record in records for key in record})
    check_column_count(name, len(keys) or 1)
    if len(keys) * len(records) > MAX_SHEET_CELLS:
        raise TableError(
            f"{name} has {len(records):,} records of {len(keys):,} keys; the limit is "
            f"{MAX_SHEET_CELLS:,} cells. Split it, or save it as CSV or Parquet."
        )
    try:
        arrays = [build_array([record.get(key) for record in records]) for key in keys]
        arrays = [pa.nulls(len(each)) if each.null_count == len(each) else each for each in arrays]
        # The placeholder keeps the row count of a batch without columns.
        batch = pa.record_batch([pa.nulls(len(records)), *arrays], names=["", *keys])
    except UnicodeError as error:
        raise TableError(
            f"{name} holds an unpaired Unicode surrogate ({error}). Remove it."
        ) from error
    return batch.select(range(1, batch.num_columns))


def _split_chunks(name: str, blocks: Iterator[bytes], boundary: bytes | None) -> Iterator[Chunk]:
    pending: list[bytes] = []
    pending_size, line = 0, 1
    for block in blocks:
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if end := block.rfind(boundary) + 1 if boundary else 0:
            text = b"".join([*pending, block[:end]])
            yield Chunk(text, line)
            pending, pending_size, line = [], 0, line + count_lines(text)
        pending.append(block[end:])
        pending_size += len(block) - end
        check_unpacked_size(name, pending_size)
    if text := b"".join(pending):
        pending.clear()
        yield Chunk(text, line)
