"""Read Arrow IPC files (Feather version 2) and streams."""

from collections.abc import Iterable, Iterator
from typing import BinaryIO

import pyarrow as pa

from elman.tables.formats import Format
from elman.tables.schemas import conform_batch
from elman.tables.table import Layout, Table, translate_arrow_errors

FILE_SIGNATURE = b"ARROW1\0\0"
STREAM_SIGNATURE = b"\xff\xff\xff\xff"


def read_arrow(name: str, file: BinaryIO, *, is_stream: bool) -> Table:
    """Open a stream, or a seekable file. One of its record batches is in memory at a time."""
    options = pa.ipc.IpcReadOptions(use_threads=False)
    with translate_arrow_errors(name, "an Arrow"):
        if is_stream:
            batches = reader = pa.ipc.open_stream(file, options=options)
        else:
            reader = pa.ipc.open_file(file, options=options)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        validated = _validate_batches(name, batches)
        return Table(
            name, schema=reader.schema, batches=validated, layout=Layout(format=Format.ARROW)
        )


def _validate_batches(name: str, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    with translate_arrow_errors(name, "an Arrow"):
        for batch in batches:
            batch.validate(full=True)  # kernels trust offsets and UTF-8
            yield from conform_batch(name, batch, batch.schema)
