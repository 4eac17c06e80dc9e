"""Evaluate a model on one split of a table of labelled texts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from elman.analysis.evaluation.evaluator import Evaluator
from elman.analysis.evaluation.result import Evaluation
from elman.errors import ElmanError, Parameter
from elman.preprocessing.splits import encode_splits
from elman.runtime.arrow_buffers import build_numeric_array
from elman.tables.labelled import LabelledTable


class SplitEvaluation(NamedTuple):
    evaluation: Evaluation
    split: str  # "train", "val", "test" or "all"
    notes: list[str]


def evaluate_table(
    evaluator: Evaluator,
    table: LabelledTable,
    *,
    split: str | None = None,
    on_progress: Callable[[float | None, str], None] = lambda fraction, detail: None,
) -> SplitEvaluation:
    """Add the rows of `split` to `evaluator`, and return the result.

    :param split: by default "test" if the table has a split column, or else "all".
    :param on_progress: called after each batch with the fraction read and a description.
    """
    split = split or ("test" if table.has_splits else "all")
    if split != "all" and not table.has_splits:
        raise ElmanError(f"{table.name} has no split column. Leave out ", Parameter("split"), ".")
    row_count = 0
    for batch in table.iterate_batches(on_progress):
        labels = batch.labels if batch.label_lists is None else batch.label_lists
        texts, given, weights = batch.texts, batch.given, batch.weights
        if split != "all":
            rows = np.flatnonzero(encode_splits(batch.splits) == encode_splits(split))
            indices = build_numeric_array(rows)
            texts, labels = texts.take(indices), labels.take(indices)
            given = None if given is None else given.take(indices)
            weights = None if weights is None else weights[rows]
        evaluator.add_rows(texts, labels, weights, given=given)
        row_count += len(texts)
    if split == "all":
        return SplitEvaluation(evaluator.compute_result(), split, [])
    if not row_count:
        raise ElmanError(
            f"The split column of {table.name} has no {split} rows. Pass ",
            Parameter("split", "all"),
            " to use every row.",
        )
    noun = "row" if row_count == 1 else "rows"
    note = f"Using the {row_count:,} {split} {noun} of the split column."
    return SplitEvaluation(evaluator.compute_result(), split, [note])
