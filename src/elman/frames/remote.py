"""Frames that workers compute: Dask and Spark.

The model is sent separately from the tasks, so each worker process builds its engine once.
"""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from elman.frames.frame_annotator import FrameAnnotator
from elman.frames.local import annotate_pandas


def annotate_dask(state: FrameAnnotator, frame: Any) -> Any:
    from dask.dataframe.dispatch import make_meta
    from dask.delayed import delayed

    if state.annotator.needs_priors:
        indices = state.indices.to_list()
        names = list(dict.fromkeys(frame.columns[index] for index in indices))
        row_counts = frame[names].groupby(names, dropna=False, observed=True).size().compute()
        distinct = row_counts.index.to_frame(index=False)
        columns = [distinct[frame.columns[index]] for index in indices]
        state.estimate_priors(columns, row_counts.to_numpy())
    return frame.map_partitions(
        _annotate_partition,
        delayed(state.copy_for_workers(), traverse=False),
        meta=annotate_pandas(state, make_meta(frame)),
    )


def _annotate_partition(partition: Any, state: FrameAnnotator) -> Any:
    result = annotate_pandas(state, partition)
    state.emit_batch_warnings()
    return result


def annotate_spark(state: FrameAnnotator, frame: Any) -> Any:
    """Only the columns that the model reads leave the JVM."""
    from pyspark.sql import functions
    from pyspark.sql.pandas.types import from_arrow_type

    state.check_new_names({name.lower() for name in frame.columns}, ignore_case=True)
    quoted_names = [frame.columns[index].replace("`", "``") for index in state.indices.to_list()]
    inputs = [frame[f"`{name}`"] for name in quoted_names]
    # As text, a timestamp in `by` is the same on the driver and on the workers.
    inputs[1:] = [column.cast("string") for column in inputs[1:]]
    inputs = [column.alias(f"_{number}") for number, column in enumerate(inputs)]
    if state.annotator.needs_priors:
        *columns, row_counts = frame.groupBy(*inputs).count().toArrow().columns
        state.estimate_priors(columns, row_counts.to_numpy())
    broadcast = frame.sparkSession.sparkContext.broadcast(state.copy_for_workers())

    def elman(batches: Iterator[pa.Array]) -> Iterator[pa.Array]:  # named for Spark's query plans
        for structs in batches:
            added = broadcast.value.compute_columns(structs.flatten())
            broadcast.value.emit_batch_warnings()
            yield added.to_nested_array()

    empty = state.get_empty_result()
    annotate = functions.arrow_udf(elman, from_arrow_type(empty.to_nested_array().type))
    nested = annotate(functions.struct(*inputs))
    if state.annotator.explode:
        return frame.select("*", functions.inline(nested))
    return frame.select("*", *(nested[name].alias(name) for name in empty.table.column_names))
