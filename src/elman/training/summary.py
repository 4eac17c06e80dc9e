"""The training summary, which is stored as the model's card."""

import numpy as np

from elman.model.model import Model
from elman.runtime.array_types import Array
from elman.training.context import TrainingContext
from elman.training.dataset import Dataset
from elman.training.pipeline import TrainingResult
from elman.training.prediction import predict_class_indices
from elman.training.rows import Rows

_MAX_LISTED_LABELS = 5


def format_summary(
    result: TrainingResult, dataset: Dataset, base: Model | None, context: TrainingContext
) -> str:
    """Return a Markdown list of what was skipped, the accuracies, and what limits them."""
    model, verb = result.model, "Fine-tuned" if base else "Trained"
    outcome = f"kept epoch {result.best_epoch}" if result.best_epoch else "no epoch finished"
    if context.stop.is_set():
        outcome = f"interrupted, {outcome}"
    lines = [
        *dataset.notes,
        f"{verb} on {len(dataset.train):,} rows in {len(model.classes):,} classes; {outcome}.",
    ]
    if len(result.validation):
        predicted = result.probabilities.argmax(axis=1)
        lines += _describe_accuracy("validation", result.validation, predicted, dataset)
    if len(dataset.test):
        predicted = predict_class_indices(model, dataset, dataset.test, context.thread_count)
        lines += _describe_accuracy("test", dataset.test, predicted, dataset)
    row_counts = np.bincount(dataset.validation.labels, minlength=len(model.classes))
    if not len(dataset.validation):
        lines.append("No rows were held out, so probabilities are not calibrated.")
    elif missing := [model.classes[index] for index in np.flatnonzero(row_counts == 0)]:
        lines.append(
            f"Not validated, for lack of validation rows: {len(missing):,} of "
            f"{len(model.classes):,} classes ({_format_labels(missing)})."
        )
    if base:
        indices = model.find_class_indices(base.classes)
        if lost := [
            name for name, index in zip(base.classes, indices, strict=True) if index is None
        ]:
            lines.append(
                f"The model predicts only your labels, and lacks {len(lost):,} of the base model's "
                f"({_format_labels(lost)}). To keep a label, give rows that have it."
            )
        lines.append("The licence and credits of the model that it started from apply to it too.")
    if rows := result.contradictions:
        predicted = predict_class_indices(model, dataset, rows, context.thread_count)
        if error_count := np.count_nonzero(predicted != rows.labels):
            lines.append(
                f"Not learnt: {error_count:,} of the {len(rows):,} training texts whose label "
                "contradicts the base model. The `remember` option stores their labels."
            )
    return "\n".join(f"- {line}" for line in lines)


def _describe_accuracy(split: str, rows: Rows, predicted: Array, dataset: Dataset) -> list[str]:
    is_correct = (predicted == rows.labels) & (predicted >= 0)
    majority_label = int(dataset.prior.argmax())
    accuracy = np.average(is_correct, weights=rows.weights)
    baseline = np.average(rows.labels == majority_label, weights=rows.weights)
    weighted = " (weighted)" if rows.weights.min() != rows.weights.max() else ""
    lines = [
        f"Accuracy on {len(rows):,} {split} rows{weighted}: {accuracy:.1%}. Majority baseline "
        f"(always {dataset.classes[majority_label]!r}): {baseline:.1%}."
    ]
    is_new = ~np.isin(rows.texts, dataset.train.texts)
    if overlap_count := np.count_nonzero(~is_new):
        line = (
            f"{overlap_count:,} of the {split} rows have a text that is also in the training rows."
        )
        if is_new.any():
            accuracy = np.average(is_correct[is_new], weights=rows.weights[is_new])
            line += f" Accuracy on the other {np.count_nonzero(is_new):,}: {accuracy:.1%}."
        lines.append(line)
    return lines


def _format_labels(labels: list[str]) -> str:
    listed = ", ".join(map(repr, labels[:_MAX_LISTED_LABELS]))
    return f"{listed}, ..." if len(labels) > _MAX_LISTED_LABELS else listed
