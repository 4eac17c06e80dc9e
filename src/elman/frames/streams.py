"""Streams of record batches: Arrow's `RecordBatchReader`, and DuckDB relations."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import pyarrow as pa

from elman.analysis.annotation import estimate_and_replay, open_spool, read_columns
from elman.analysis.annotator import BATCH_ROWS
from elman.frames.frame_annotator import FrameAnnotator
from elman.frames.local import annotate_arrow


def annotate_reader(state: FrameAnnotator, reader: pa.RecordBatchReader) -> pa.RecordBatchReader:
    """Return a reader that pulls one batch of `reader` per batch of its own."""
    schema = reader.schema
    for field in state.get_empty_result().table.schema:
        schema = schema.append(field)
    batches: Iterable[pa.RecordBatch] = reader
    stack = ExitStack()
    if state.annotator.needs_priors:
        spool = stack.enter_context(open_spool())
        state.annotator, batches = estimate_and_replay(
            state.annotator, state.indices, reader, spool
        )

    def annotate_batches() -> Iterator[pa.RecordBatch]:
        with stack:
            for batch in batches:
                annotated = annotate_arrow(state, batch)
                state.emit_batch_warnings()
                yield annotated

    return pa.RecordBatchReader.from_batches(schema, annotate_batches())


class _ArrowStreamSource:
    """An Arrow stream that restarts on each scan, so that a relation can run more than once."""

    def __init__(self, schema: pa.Schema, open_reader: Callable[[], pa.RecordBatchReader]) -> None:
        self._schema, self._open_reader = schema, open_reader

    def __arrow_c_schema__(self) -> Any:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self._open_reader().__arrow_c_stream__(requested_schema)


def annotate_duckdb(state: FrameAnnotator, relation: Any) -> Any:
    """Return a relation on a new connection: one that is streaming cannot run a second query."""
    import duckdb

    state.check_new_names({name.lower() for name in relation.columns}, ignore_case=True)
    names, types = relation.columns, relation.types
    # Arrow has no ENUM, BIT or TIMETZ. Such a column travels as text, unless it holds the names.
    connection = duckdb.connect()
    source = _cast_columns(relation, types, [f"input {index}" for index in range(len(names))])
    arrow_types = connection.from_arrow(source.limit(0).to_arrow_reader().read_all()).types
    transport_types = [
        each
        if each == arrow_types[index] or index == state.indices.text
        else duckdb.dtype("VARCHAR")
        for index, each in enumerate(types)
    ]
    source = _cast_columns(source, transport_types, source.columns)
    if state.annotator.needs_priors:
        batches = source.to_arrow_reader(BATCH_ROWS)
        state.annotator = state.annotator.estimate_priors(
            (read_columns(state.annotator, state.indices, batch), None) for batch in batches
        )
    result = connection.from_arrow(
        _ArrowStreamSource(
            annotate_reader(state, source.limit(0).to_arrow_reader()).schema,
            lambda: annotate_reader(state, source.to_arrow_reader(BATCH_ROWS)),
        )
    )
    added = slice(len(names), None)
    return _cast_columns(result, types + result.types[added], names + result.columns[added])


def _cast_columns(relation: Any, types: Sequence[Any], names: Sequence[str]) -> Any:
    """Select every column of `relation` by position, with the given types and names."""
    from duckdb import SQLExpression

    return relation.project(
        *(
            SQLExpression(f"#{number}").cast(data_type).alias(name)
            for number, (data_type, name) in enumerate(zip(types, names, strict=True), 1)
        )
    )
