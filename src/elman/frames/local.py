"""Frames in this process: pandas, Polars and Arrow."""

import math
from typing import Any

import pyarrow as pa

from elman.analysis.annotation import take_rows
from elman.analysis.annotator import get_source_rows
from elman.frames.frame_annotator import FrameAnnotator


def annotate_arrow(state: FrameAnnotator, frame: Any) -> Any:
    columns = [frame.column(index) for index in state.indices.to_list()]
    state.estimate_priors(columns)
    added, person_offsets = state.compute_columns(columns)
    if person_offsets is not None:
        frame = take_rows(frame, get_source_rows(person_offsets))
    for field, column in zip(added.schema, added.columns, strict=True):
        is_table = isinstance(frame, pa.Table)
        frame = frame.append_column(field, column if is_table else column.combine_chunks())
    return frame


def annotate_pandas(state: FrameAnnotator, frame: Any) -> Any:
    """Select by position, so the index and the other columns' names can be anything."""
    import pandas as pd

    columns = [frame.iloc[:, index] for index in state.indices.to_list()]
    state.estimate_priors(columns)
    table, person_offsets = state.compute_columns(columns)
    if person_offsets is not None:
        frame = frame.iloc[get_source_rows(person_offsets)]
    dtypes = {pa.string(): _get_pandas_string_dtype(), pa.bool_(): pd.BooleanDtype()}
    added = table.to_pandas(types_mapper=dtypes.get)
    added.index = frame.index
    if isinstance(frame.columns, pd.MultiIndex):
        blank_levels = [[""] * added.shape[1]] * (frame.columns.nlevels - 1)
        added.columns = pd.MultiIndex.from_arrays([added.columns, *blank_levels])
    added.columns.names = frame.columns.names
    result = pd.concat([frame, added], axis=1)
    result.attrs = frame.attrs
    return result


def _get_pandas_string_dtype() -> Any:
    """Return pandas 3's `str`. pandas 2 would use `object`, which has no type if all is missing."""
    import pandas as pd

    try:
        return pd.StringDtype("pyarrow", na_value=math.nan)
    except TypeError:  # pandas 2.2
        return pd.StringDtype("pyarrow_numpy")


def annotate_polars(state: FrameAnnotator, frame: Any) -> Any:
    import polars as pl

    indices = state.indices.to_list()
    if isinstance(frame, pl.DataFrame):
        columns = [frame.to_series(index) for index in indices]
        state.estimate_priors(columns)
        added, person_offsets = state.compute_columns(columns)
        if person_offsets is not None:
            frame = frame[get_source_rows(person_offsets)]
        return frame.hstack(pl.DataFrame(added))

    # Polars would read a name as a pattern, so columns are selected by index.
    inputs = [pl.nth(index).alias(str(number)) for number, index in enumerate(indices)]
    if state.annotator.needs_priors:
        *columns, row_counts = frame.group_by(inputs).len().collect().get_columns()
        state.estimate_priors(columns, row_counts.to_numpy())

    def annotate_batch(structs: pl.Series) -> pl.Series:
        added = state.compute_columns(structs.struct.unnest().get_columns())
        state.emit_batch_warnings()
        return pl.Series(added.to_nested_array())

    # One nested column, so that each batch is scored once.
    dtype = pl.Series(state.get_empty_result().to_nested_array()).dtype
    nested = pl.struct(inputs).map_batches(annotate_batch, dtype, is_elementwise=True)
    last_column = pl.nth(-1).meta.as_selector()
    result = frame.with_columns(nested.alias(state.annotator.prefix))
    return (result.explode(last_column) if state.annotator.explode else result).unnest(last_column)
