"""Annotate a data frame, and return the same type. Frame libraries are imported on demand."""

from collections.abc import Callable
from typing import Any

import pyarrow as pa
from narwhals import dependencies

from elman.analysis.annotation import check_distinct_columns
from elman.analysis.annotator import Annotator, ColumnIndices
from elman.errors import ElmanError
from elman.frames.frame_annotator import FrameAnnotator
from elman.frames.local import annotate_arrow, annotate_pandas, annotate_polars
from elman.frames.remote import annotate_dask, annotate_spark
from elman.frames.streams import annotate_duckdb, annotate_reader
from elman.inference.input_warnings import describe_given_column, emit_warnings
from elman.inference.postprocessing import PredictionOptions
from elman.inference.scoring import Scorer
from elman.tables.column_names import find_given_name_columns, find_name_columns, is_surname_header
from elman.tables.table import find_column_index


def annotate_frame(
    scorer: Scorer,
    frame: Any,
    column: Any,
    *,
    given: Any = None,
    by: Any = None,
    explode: bool = False,
    prefix: str | None = None,
    options: PredictionOptions,
) -> Any:
    """Return `frame` with prediction columns appended. See `Classifier.annotate`."""
    names, annotate = _inspect_frame(frame)

    def find_index(name: Any) -> int:
        return find_column_index(names, name, source="The frame")

    if by is None:
        by = []
    elif not isinstance(by, list | tuple) or (isinstance(by, tuple) and by in names):
        by = [by]
    indices = ColumnIndices(
        find_index(column), None if given is None else find_index(given), [*map(find_index, by)]
    )
    check_distinct_columns(indices)
    column = names[indices.text]
    levels = column if isinstance(column, tuple) else (column,)  # a pandas `MultiIndex` has several
    annotator = Annotator.create(
        scorer,
        options,
        column_name="_".join(filter(None, map(str, levels))),
        prefix=prefix,
        has_given=given is not None,
        by_names=[str(names[index]) for index in indices.by],
        explode=explode,
    )
    state = FrameAnnotator(annotator, indices)
    state.check_new_names({name[0] if isinstance(name, tuple) else name for name in names})
    result = annotate(state, frame)
    warnings = [*state.annotator.warnings, *state.monitor.get_new_warnings()]
    if annotator.can_use_given and (given_name := _find_given_column(names, column)):
        warnings.append(describe_given_column(given_name))
    emit_warnings(warnings, stacklevel=3)
    return result


def _find_given_column(names: list[Any], column: Any) -> str | None:
    """Match by name alone, so both names must be unambiguous: "name" may hold full names."""
    if not isinstance(column, str) or not is_surname_header(column):
        return None
    candidates = [name for name in names if isinstance(name, str)]
    found = [candidates[index] for index in find_given_name_columns(candidates, column)]
    return found[0] if len(found) == 1 and not find_name_columns({0: found[0]}) else None


def _inspect_frame(frame: Any) -> tuple[list[Any], Callable[[FrameAnnotator, Any], Any]]:
    """Return the column names of `frame`, and the function that annotates its type."""
    if dependencies.is_pandas_dataframe(frame):
        return list(frame.columns), annotate_pandas
    if dependencies.is_polars_dataframe(frame) or dependencies.is_polars_lazyframe(frame):
        return frame.collect_schema().names(), annotate_polars
    if isinstance(frame, pa.Table | pa.RecordBatch):
        return frame.column_names, annotate_arrow
    if isinstance(frame, pa.RecordBatchReader):
        return frame.schema.names, annotate_reader
    if dependencies.is_duckdb_relation(frame):
        return frame.columns, annotate_duckdb
    if dependencies.is_dask_dataframe(frame):
        return list(frame.columns), annotate_dask
    if dependencies.is_pyspark_connect_dataframe(frame):
        raise ElmanError(
            "Spark Connect cannot broadcast the model. Use a classic Spark session, or call "
            "`annotate` on each batch inside `mapInArrow`."
        )
    if dependencies.is_pyspark_dataframe(frame):
        return frame.columns, annotate_spark
    raise ElmanError(
        "annotate takes a pandas, Polars, Arrow, DuckDB, Dask or Spark table, "
        f"got a {type(frame).__name__}. For a list or one column, use predict."
    )
