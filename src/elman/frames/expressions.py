"""Predictions as a Polars expression."""

from typing import Any

from elman.analysis.annotator import Annotator, ColumnIndices
from elman.errors import ElmanError
from elman.frames.frame_annotator import FrameAnnotator
from elman.inference.input_warnings import emit_warnings
from elman.inference.postprocessing import PredictionOptions
from elman.inference.predictions import get_short_column_name
from elman.inference.scoring import Scorer


def build_polars_expression(
    scorer: Scorer, texts: Any, given: Any, options: PredictionOptions
) -> Any:
    """Return a struct expression with the fields of `Predictions.to_arrow`."""
    import polars as pl

    inputs = [texts] if given is None else [texts, given]
    inputs = [pl.col(each) if isinstance(each, str) else each for each in inputs]
    if not all(isinstance(each, pl.Expr) for each in inputs):
        raise ElmanError(
            "predict_expression takes Polars expressions or column names. For values, use predict."
        )
    annotator = Annotator.create(
        scorer, options, column_name="", prefix="label", has_given=given is not None
    )
    emit_warnings(annotator.warnings, stacklevel=3)
    shared = FrameAnnotator(annotator, ColumnIndices(0, None if given is None else 1))
    empty = pl.Series(shared.get_empty_result().to_nested_array())
    names = [get_short_column_name(name) for name in empty.struct.fields]

    def predict_batch(structs: pl.Series) -> pl.Series:
        columns = structs.struct.unnest().get_columns()
        state = FrameAnnotator(annotator, shared.indices, shared.monitor)
        state.estimate_priors(columns)
        added = state.compute_columns(columns)
        state.emit_batch_warnings()
        return pl.Series(added.to_nested_array())

    structs = pl.struct(each.alias(str(number)) for number, each in enumerate(inputs))
    # An estimated prior needs the whole column, or under `over`, the whole group.
    is_elementwise = not annotator.needs_priors
    result = structs.map_batches(predict_batch, empty.dtype, is_elementwise=is_elementwise)
    return result.struct.rename_fields(names).alias("prediction")
