"""Stream a table through a model."""

import io
import tempfile
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import pairwise
from typing import IO, Any, NamedTuple, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from elman.analysis.annotator import Annotation, Annotator, ColumnIndices, get_source_rows
from elman.errors import ElmanError, Parameter
from elman.inference.input_warnings import describe_given_column, get_status_warnings
from elman.inference.postprocessing import PredictionOptions
from elman.inference.scoring import Scorer
from elman.runtime.array_types import Array
from elman.runtime.arrow_buffers import build_numeric_array, get_numeric_values
from elman.runtime.batching import split_batches
from elman.tables import Table, TableWriter, find_given_column, get_text_column

_MAX_ADDED_CELLS = 1_000_000  # per scored batch, which bounds memory for any number of columns
_MAX_REPEATED_BYTES = 16_000_000  # per written batch of the input rows that `explode` repeats
_MAX_SPOOL_MEMORY = 32_000_000


class AnnotationSummary(NamedTuple):
    status_counts: dict[str, int]  # of the output rows
    warnings: list[str]


def annotate_table(
    scorer: Scorer,
    table: Table,
    column_index: int,
    writer: TableWriter,
    *,
    given: int | None = None,
    by: Sequence[int] = (),
    explode: bool = False,
    prefix: str | None = None,
    spool_to_disk: bool = True,
    on_progress: Callable[[int], None] | None = None,
    **options: Unpack[PredictionOptions],
) -> AnnotationSummary:
    """Write every row of `table` with its predictions appended.

    :param given: the index of a column of given names.
    :param by: the indices of columns whose groups each get their own `prior="auto"`.
    :param explode: write one row per person. Open `writer` with `adds_rows=True`.
    :param prefix: the first added column's name; `<column>_<target>` by default.
    :param spool_to_disk: whether `prior="auto"` may keep the rows in a temporary file between its
        two passes. Otherwise they stay in memory, compressed.
    :param on_progress: called with the number of rows processed so far in the current pass.
    :param options: those of `Classifier.predict`.
    """
    indices = ColumnIndices(column_index, given, by)
    annotator = Annotator.create(
        scorer,
        options,
        column_name=table.columns[column_index].strip() or "text",
        prefix=prefix,
        has_given=given is not None,
        by_names=[table.columns[index] for index in by],
        explode=explode,
    )
    check_distinct_columns(indices)
    warnings = []
    if annotator.can_use_given and (index := find_given_column(table, column_index)) is not None:
        warnings.append(describe_given_column(table.columns[index]))
    writer.metadata.update(scorer.provenance.to_metadata())
    status_counts: Counter[str] = Counter()
    batches = _report_progress(table.iterate_batches(), on_progress)
    with ExitStack() as stack:
        if annotator.needs_priors:
            spool = stack.enter_context(open_spool() if spool_to_disk else io.BytesIO())
            annotator, batches = estimate_and_replay(annotator, indices, batches, spool)
            batches = _report_progress(batches, on_progress)
        for batch, annotation in _annotate_batches(annotator, indices, batches):
            for rows, added in align_rows(batch, annotation):
                writer.write(rows, added)
            status_counts.update(annotation.status_counts)
    warnings += [*annotator.warnings, *get_status_warnings(status_counts)]
    return AnnotationSummary(dict(status_counts), warnings)


def check_distinct_columns(indices: ColumnIndices) -> None:
    if indices.given == indices.text:
        raise ElmanError(
            Parameter("given"), " names the column of surnames. Name the column of given names."
        )


def read_columns(
    annotator: Annotator, indices: ColumnIndices, batch: pa.RecordBatch
) -> list[pa.Array]:
    """Return the columns of `batch` that `annotator` reads, as text."""
    join_lists = annotator.scorer.predictor.reads_names and not annotator.has_given
    texts = get_text_column(batch, indices.text, join_lists=join_lists)
    return [texts, *(get_text_column(batch, index) for index in indices.to_list()[1:])]


def open_spool() -> IO[bytes]:
    """Return a buffer that moves to an unnamed temporary file when it grows large."""
    return tempfile.SpooledTemporaryFile(_MAX_SPOOL_MEMORY)


def estimate_and_replay(
    annotator: Annotator,
    indices: ColumnIndices,
    batches: Iterable[pa.RecordBatch],
    spool: IO[bytes],
) -> tuple[Annotator, Iterator[pa.RecordBatch]]:
    """Estimate the priors from `batches`, and return the same batches, read back from `spool`."""
    options, sizes = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False), []

    def store_batches() -> Iterator[tuple[list[pa.Array], None]]:
        for batch in batches:
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, batch.schema, options=options) as stream:
                stream.write_batch(batch)
            try:
                sizes.append(spool.write(sink.getvalue()))
            except OSError as error:
                raise ElmanError(
                    Parameter("prior", "auto"),
                    f" cannot keep the rows in {tempfile.gettempdir()}: {error.strerror}. "
                    "Set TMPDIR to a directory with enough space.",
                ) from error
            yield read_columns(annotator, indices, batch), None

    estimated = annotator.estimate_priors(store_batches())
    spool.seek(0)
    return estimated, (pa.ipc.open_stream(spool.read(size)).read_next_batch() for size in sizes)


def align_rows(
    batch: pa.RecordBatch, annotation: Annotation
) -> Iterator[tuple[pa.RecordBatch, dict[str, pa.Array]]]:
    """Yield the input rows with their added columns. With `explode`, a row repeats per person."""
    if annotation.person_offsets is None or not batch.num_rows:
        yield batch, annotation.columns
        return
    source_rows = get_source_rows(annotation.person_offsets)
    for rows in _split_by_size(_estimate_row_bytes(batch)[source_rows], _MAX_REPEATED_BYTES):
        added = {name: column[rows] for name, column in annotation.columns.items()}
        yield take_rows(batch, source_rows[rows]), added


def take_rows(table: Any, rows: Array) -> Any:
    """Return `rows` of an Arrow table or record batch. Arrow's `take` lacks the view types."""
    schema = table.schema
    without_views = pa.schema([_replace_views(field) for field in schema])
    if without_views == schema:
        return table.take(build_numeric_array(rows))
    return table.cast(without_views).take(build_numeric_array(rows)).cast(schema)


def _replace_views(field: pa.Field) -> pa.Field:
    data_type = field.type
    if pa.types.is_struct(data_type):
        return field.with_type(pa.struct(map(_replace_views, data_type)))
    if pa.types.is_large_list(data_type):
        return field.with_type(pa.large_list(_replace_views(data_type.value_field)))
    if pa.types.is_list(data_type):
        return field.with_type(pa.list_(_replace_views(data_type.value_field)))
    if data_type == pa.string_view():
        return field.with_type(pa.large_string())
    return field.with_type(pa.large_binary()) if data_type == pa.binary_view() else field


def _annotate_batches(
    annotator: Annotator, indices: ColumnIndices, batches: Iterable[pa.RecordBatch]
) -> Iterator[tuple[pa.RecordBatch, Annotation]]:
    """Score in a background thread. I/O stays in this one, so Ctrl-C interrupts a blocked pipe."""
    job = annotator.create_job()
    column_count = len(annotator.annotate_nothing().columns)
    if annotator.options.get("coverage") is not None:
        column_count += len(job.postprocessor.level.labels)
    max_rows = max(_MAX_ADDED_CELLS // column_count, 1)

    def annotate_batch(batch: pa.RecordBatch) -> tuple[pa.RecordBatch, Annotation]:
        return batch, annotator.annotate(job, read_columns(annotator, indices, batch))

    max_pending = 1 if annotator.scorer.threads > 1 else 0
    pending: deque[Future[tuple[pa.RecordBatch, Annotation]]] = deque()
    with ThreadPoolExecutor(1) as executor:
        for batch in batches:
            # A table without rows still gets the added columns' names.
            slices = split_batches(max(batch.num_rows, 1), max_rows)
            if annotator.explode and batch.num_rows:
                person_counts = 1 + _estimate_row_bytes(batch.select([indices.text])) // 16
                slices = _split_by_size(person_counts, max_rows)
            for rows in slices:
                pending.append(executor.submit(annotate_batch, batch[rows]))
                if len(pending) > max_pending:
                    yield pending.popleft().result()
        for future in pending:
            yield future.result()


def _report_progress(
    batches: Iterable[pa.RecordBatch], on_progress: Callable[[int], None] | None
) -> Iterator[pa.RecordBatch]:
    row_count = 0
    for batch in batches:
        yield batch
        row_count += batch.num_rows
        if on_progress:
            on_progress(row_count)


def _estimate_row_bytes(batch: pa.RecordBatch) -> Array:
    """Return each row's size: exact for string columns, and the column's mean for others."""
    sizes = np.zeros(batch.num_rows, np.int64)
    for column in batch.columns:
        if column.type in (pa.string(), pa.large_string()):
            lengths = pc.binary_length(column).cast(pa.int64())
            sizes += get_numeric_values(lengths, np.int64).clip(0, column.nbytes)
        else:
            sizes += column.nbytes // batch.num_rows
    return sizes


def _split_by_size(sizes: Array, max_size: int) -> Iterator[slice]:
    """Yield consecutive slices, each of total size at most `max_size` plus its first element."""
    starts = np.flatnonzero(np.diff(np.cumsum(sizes) // max_size, prepend=-1)).tolist()
    return (slice(start, stop) for start, stop in pairwise([*starts, len(sizes)]))
