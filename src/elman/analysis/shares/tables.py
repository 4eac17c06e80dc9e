"""Shares and comparisons of a table file. Columns are given as indices."""

from collections.abc import Sequence
from typing import Unpack

import pyarrow as pa

from elman.analysis.shares.aggregation import ShareAggregator, validate_by_names
from elman.analysis.shares.collector import Batch, NameCollector, ShareOptions
from elman.analysis.shares.results import Comparison, Shares
from elman.inference.scoring import Scorer
from elman.preprocessing.utf8 import Utf8Array, to_column, to_utf8
from elman.runtime.arrow_buffers import build_numeric_array
from elman.tables import Table, get_text_column, get_weight_column
from elman.tables.cells import flatten_union


def estimate_table_shares(
    scorer: Scorer,
    table: Table,
    column: int,
    *,
    by: Sequence[int] = (),
    given: int | None = None,
    weight: int | None = None,
    verified: int | None = None,
    **options: Unpack[ShareOptions],
) -> Shares:
    """Read `table` once, and estimate its shares as `Classifier.shares` does."""
    validate_by_names([table.columns[index] for index in by])
    return _aggregate_table(scorer, table, column, by, given, weight, verified, options).shares


def compare_table_groups(
    scorer: Scorer,
    table: Table,
    column: int,
    *,
    by: int,
    reference: str | None = None,
    given: int | None = None,
    weight: int | None = None,
    verified: int | None = None,
    **options: Unpack[ShareOptions],
) -> Comparison:
    """Read `table` once, and compare its groups as `Classifier.compare` does."""
    aggregator = _aggregate_table(scorer, table, column, [by], given, weight, verified, options)
    return aggregator.compare_groups(reference)


def read_batch_texts(batch: pa.RecordBatch, index: int, *, join_lists: bool = False) -> Utf8Array:
    return to_utf8(to_column(get_text_column(batch, index, join_lists=join_lists)))


def _aggregate_table(
    scorer: Scorer,
    table: Table,
    column: int,
    by: Sequence[int],
    given: int | None,
    weight: int | None,
    verified: int | None,
    options: ShareOptions,
) -> ShareAggregator:
    collector = NameCollector(
        scorer,
        [table.columns[index] for index in by],
        has_given=given is not None,
        has_verified=verified is not None,
        **options,
    )
    key_parts: list[list[pa.Array]] = [[] for _ in by]
    row_count = 0
    for batch in table.iterate_batches():
        collector.add(
            Batch(
                read_batch_texts(batch, column, join_lists=scorer.predictor.reads_names),
                [read_batch_texts(batch, index) for index in by],
                None if weight is None else get_weight_column(table, batch, weight),
                None if given is None else read_batch_texts(batch, given),
                None if verified is None else read_batch_texts(batch, verified),
            )
        )
        first_rows = collector.group_factorizer.get_first_rows() - row_count
        new_rows = build_numeric_array(first_rows[first_rows >= 0])
        for parts, index in zip(key_parts, by, strict=True):
            if len(new_rows) or not parts:
                parts.append(_take_rows(batch.column(index), new_rows))
        row_count += batch.num_rows
    keys = [flatten_union(pa.concat_arrays(parts)) for parts in key_parts]
    return ShareAggregator(collector, keys)


def _take_rows(values: pa.Array, rows: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(values.type):  # each batch has its own dictionary
        values = values.dictionary_decode()
    return (values.cast(pa.string()) if values.type == pa.string_view() else values).take(rows)
