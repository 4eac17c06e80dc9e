"""Shares and comparisons of a data frame or a sequence, returned as the same kind of frame."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Unpack

import narwhals as nw
import numpy as np
import pyarrow as pa

from elman.analysis.shares.aggregation import ShareAggregator, validate_by_names
from elman.analysis.shares.collector import Batch, NameCollector, ShareOptions
from elman.analysis.shares.tables import read_batch_texts
from elman.errors import ElmanError, Message, Parameter
from elman.inference.input_warnings import emit_warnings
from elman.inference.scoring import Scorer
from elman.preprocessing.utf8 import Utf8Array, cell_to_text, to_column, to_utf8
from elman.runtime.array_types import Array
from elman.runtime.batching import split_batches
from elman.tables.cells import can_hold_lists, format_column
from elman.tables.table import find_column_index

_BATCH_SIZE = 131_072
_STACK_LEVEL = 3  # the caller of `Classifier.shares` or `Classifier.compare`
_INVALID_WEIGHTS = Message(
    Parameter("weight"), " must name a column of numbers of 0 or more, with none missing."
)


class _Columns(NamedTuple):
    """Column names, which in pandas need not be strings."""

    text: Any
    keys: list[Any]
    given: Any
    weight: Any
    verified: Any


class _AggregatedFrame(NamedTuple):
    aggregator: ShareAggregator
    frame: nw.DataFrame[Any]  # the rows that were read
    source_rows: Array  # (`by` columns, groups): a row of `frame` with each group's value
    columns: _Columns
    to_input_type: Callable[[nw.DataFrame[Any]], Any]

    def build_result(self, table: pa.Table, keys: dict[Any, tuple[int, Array]]) -> Any:
        """Prepend a column for each item of `keys`, which is a `by` column and each row's group.

        The values are taken from the frame, so that they keep their types.
        """
        parts = []
        for name, (index, groups) in keys.items():
            column = self.frame.select(nw.col(self.columns.keys[index]).alias(name))
            parts.append(nw.maybe_reset_index(column[self.source_rows[index, groups]]))
        result = nw.from_arrow(table, backend=self.frame.implementation)
        return self.to_input_type(
            nw.concat([*parts, result], how="horizontal") if parts else result
        )


def estimate_frame_shares(
    scorer: Scorer,
    data: Any,
    column: str | None,
    *,
    by: str | Sequence[str] | None = None,
    given: Any = None,
    weight: str | None = None,
    verified: Any = None,
    **options: Unpack[ShareOptions],
) -> Any:
    """See `Classifier.shares`."""
    keys: list[Any] = [] if by is None else list(by) if isinstance(by, list | tuple) else [by]
    columns = _Columns(column, keys, given, weight, verified)
    if _is_frame(data):
        validate_by_names(keys)
        aggregated = _aggregate_frame(scorer, data, columns, options)
        shares = aggregated.aggregator.shares
        validate_by_names(aggregated.columns.keys)
        emit_warnings(shares.notes, stacklevel=_STACK_LEVEL)
        groups = shares.get_row_indices()[0]
        key_groups = {key: (index, groups) for index, key in enumerate(aggregated.columns.keys)}
        return aggregated.build_result(shares.to_arrow(), key_groups)
    if column is not None or keys or weight is not None:
        raise _make_sequence_error(data)
    shares = _aggregate_sequence(scorer, data, given, verified, options).shares
    emit_warnings(shares.notes, stacklevel=_STACK_LEVEL)
    series = nw.from_native(data, series_only=True, pass_through=True)
    if isinstance(series, nw.Series):
        return nw.from_arrow(shares.to_arrow(), backend=series.implementation).to_native()
    return shares.to_arrow()


def compare_frame_groups(
    scorer: Scorer,
    data: Any,
    column: str | None,
    *,
    by: str | Sequence[str],
    reference: Any = None,
    given: str | None = None,
    weight: str | None = None,
    verified: str | None = None,
    **options: Unpack[ShareOptions],
) -> Any:
    """See `Classifier.compare`."""
    keys = list(by) if isinstance(by, list | tuple) else [by]
    if len(keys) != 1 or by is None:
        raise ElmanError(Parameter("by"), f" must name one column, got {by!r}.")
    if not _is_frame(data):
        raise _make_sequence_error(data)
    aggregated = _aggregate_frame(
        scorer, data, _Columns(column, keys, given, weight, verified), options
    )
    comparison = aggregated.aggregator.compare_groups(reference)
    emit_warnings(comparison.notes, stacklevel=_STACK_LEVEL)
    groups = comparison.get_row_indices()[0]
    references = np.full(len(groups), comparison.reference)
    key_groups = {"group": (0, groups), "reference": (0, references)}
    return aggregated.build_result(comparison.to_arrow(), key_groups)


def _is_frame(data: Any) -> bool:
    return (
        isinstance(data, pa.RecordBatch)
        or nw.dependencies.is_pandas_dataframe(data)
        or nw.dependencies.is_dask_dataframe(data)
        or isinstance(nw.from_native(data, pass_through=True), nw.DataFrame | nw.LazyFrame)
    )


def _make_sequence_error(data: Any) -> ElmanError:
    return ElmanError(
        Parameter("column"),
        ", ",
        Parameter("by"),
        " and ",
        Parameter("weight"),
        f" name columns of a frame, but this is a {type(data).__name__}. Pass the frame.",
    )


def _aggregate_sequence(
    scorer: Scorer, texts: Any, given: Any, verified: Any, options: ShareOptions
) -> ShareAggregator:
    collector = NameCollector(
        scorer, [], has_given=given is not None, has_verified=verified is not None, **options
    )
    _add_columns(collector, texts, given, verified)
    return ShareAggregator(collector)


def _aggregate_frame(
    scorer: Scorer, data: Any, columns: _Columns, options: ShareOptions
) -> _AggregatedFrame:
    is_dask = nw.dependencies.is_dask_dataframe(data)  # narwhals leaves Dask to a plug-in
    is_record_batch = isinstance(data, pa.RecordBatch)
    if is_record_batch:
        data = pa.table(data)
    is_pandas_like = is_dask or nw.dependencies.is_pandas_dataframe(data)
    names = list(data.columns) if is_pandas_like else nw.from_native(data).collect_schema().names()
    columns = _resolve_columns(names, columns)
    collector = NameCollector(
        scorer,
        columns.keys,
        has_given=columns.given is not None,
        has_verified=columns.verified is not None,
        **options,
    )
    if is_pandas_like and not data.columns.is_unique:
        data = data.loc[:, data.columns.isin([columns.text, *columns.keys, *columns[2:]])]
    source = nw.from_native(data._meta if is_dask else data)
    if columns.weight is not None and not source.collect_schema()[columns.weight].is_numeric():
        raise ElmanError(_INVALID_WEIGHTS)
    if isinstance(source, nw.DataFrame) and not is_dask:
        frame = source
    else:
        count_name = nw.generate_temporary_column_name(8, names)
        frame = (_count_dask_rows if is_dask else _count_lazy_rows)(data, columns, count_name)
        columns = columns._replace(weight=count_name)

    def to_input_type(result: nw.DataFrame[Any]) -> Any:
        if is_dask:
            from dask.dataframe import from_pandas

            return from_pandas(result.to_native(), 1)
        if isinstance(source, nw.LazyFrame):
            session = getattr(data, "sparkSession", None)
            return result.lazy(source.implementation, session=session).to_native()
        native = result.to_native()
        return native.combine_chunks().to_batches()[0] if is_record_batch else native

    texts, given, verified = (
        None if name is None else frame.get_column(name).to_native()
        for name in (columns.text, columns.given, columns.verified)
    )
    keys = [frame.get_column(name) for name in columns.keys]
    weights = None if columns.weight is None else _read_weights(frame.get_column(columns.weight))
    _add_columns(collector, texts, given, verified, keys=keys, weights=weights)
    aggregator = ShareAggregator(collector)
    source_rows = collector.group_factorizer.get_first_rows()[aggregator.source_groups]
    return _AggregatedFrame(aggregator, frame, source_rows, columns, to_input_type)


def _resolve_columns(names: Sequence[Any], columns: _Columns) -> _Columns:
    """Replace each of `columns` by the one of `names` that it matches."""
    if columns.text is None and len(names) != 1:
        listed = ", ".join(map(repr, names[:40]))
        raise ElmanError(f"Name the column of text. The frame has: {listed}.")

    def resolve_name(name: Any) -> Any:
        if np.ndim(name) and not isinstance(name, tuple):
            raise ElmanError(f"Expected a column name of the frame, got a {type(name).__name__}.")
        return None if name is None else names[find_column_index(names, name, source="The frame")]

    text = resolve_name(names[0] if columns.text is None else columns.text)
    return _Columns(text, list(map(resolve_name, columns.keys)), *map(resolve_name, columns[2:]))


def _list_distinct_columns(columns: _Columns) -> list[Any]:
    names = [*columns.keys, columns.text, columns.given, columns.verified]
    return [name for name in dict.fromkeys(names) if name is not None]


def _count_lazy_rows(data: Any, columns: _Columns, count_name: str) -> nw.DataFrame[Any]:
    """Collect the distinct rows with their summed weights. An invalid weight sums to -inf."""
    weight = nw.lit(1.0) if columns.weight is None else nw.col(columns.weight).cast(nw.Float64)
    counts = nw.when(weight >= 0).then(weight).otherwise(-np.inf).alias(count_name)
    grouped = nw.from_native(data).with_columns(counts).group_by(*_list_distinct_columns(columns))
    result: nw.DataFrame[Any] = grouped.agg(nw.col(count_name).sum()).collect()
    return result


def _count_dask_rows(data: Any, columns: _Columns, count_name: str) -> nw.DataFrame[Any]:
    """Do as `_count_lazy_rows` does, for a Dask frame."""
    counts = 1
    if columns.weight is not None:
        weights = data[columns.weight].astype(float)
        counts = weights.where(weights >= 0, -np.inf)
    data = data.assign(**{count_name: counts})
    if data[columns.text].dtype.kind == "O":  # lists are not hashable
        texts = data[columns.text].map(_join_list, meta=(columns.text, object))
        data[columns.text] = texts
    grouped = data.groupby(_list_distinct_columns(columns), dropna=False, observed=True)
    sums = grouped[count_name].sum().compute()
    result: nw.DataFrame[Any] = nw.from_native(sums.reset_index(name=count_name), eager_only=True)
    return result


def _add_columns(
    collector: NameCollector,
    texts: Any,
    given: Any,
    verified: Any,
    *,
    keys: Sequence[nw.Series[Any]] = (),
    weights: Array | None = None,
) -> None:
    texts = to_column(texts)
    given, verified = (None if each is None else to_column(each) for each in (given, verified))
    for name, values in (("given", given), ("verified", verified)):
        if values is not None and len(values) != len(texts):
            raise ElmanError(
                Parameter(name), f" has {len(values):,} values for {len(texts):,} texts."
            )
    reads_names = collector.scorer.predictor.reads_names
    for rows in split_batches(len(texts), _BATCH_SIZE):
        collector.add(
            Batch(
                _read_name_cells(texts[rows]) if reads_names else to_utf8(texts[rows]),
                [_read_keys(key[rows]) for key in keys],
                None if weights is None else weights[rows],
                None if given is None else to_utf8(given[rows]),
                None if verified is None else to_utf8(verified[rows]),
            )
        )


def _read_name_cells(cells: Any) -> Utf8Array:
    """Read the result of `to_column`, in which a cell may be a list of names."""
    if isinstance(cells, list | tuple):
        has_lists = not {list, np.ndarray}.isdisjoint(map(type, cells))
        return to_utf8(list(map(_join_list, cells)) if has_lists else cells)
    if not can_hold_lists(cells.type):
        return to_utf8(cells)
    return read_batch_texts(pa.record_batch({"texts": cells.combine_chunks()}), 0, join_lists=True)


def _join_list(cell: Any) -> Any:
    if not isinstance(cell, list | np.ndarray):
        return cell
    return "; ".join(filter(None, map(cell_to_text, cell)))


def _read_keys(values: nw.Series[Any]) -> Utf8Array:
    """Convert a `by` column to text. Numbers and dates are formatted once per distinct value."""
    if not (values.dtype.is_numeric() or values.dtype.is_temporal()):
        return to_utf8(to_column(values.to_native()))
    return to_utf8(to_column(format_column(values.to_arrow().dictionary_encode())))


def _read_weights(values: nw.Series[Any]) -> Array:
    weights = values.cast(nw.Float64).to_numpy()
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ElmanError(_INVALID_WEIGHTS)
    return weights
