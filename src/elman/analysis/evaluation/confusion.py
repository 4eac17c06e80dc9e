"""A sparse confusion matrix, and the per-class scores that derive from it."""

import numpy as np

from elman.analysis.evaluation.result import ClassScores, Confusion, ConfusionMatrix
from elman.analysis.evaluation.true_labels import TrueLabels
from elman.limits import MAX_CLASSES
from elman.runtime.array_types import Array

_MAX_MATRIX_LABELS = 72
_KEY_BASE = MAX_CLASSES + 1


class SparseConfusion:
    """Accumulates the weight of each (true, predicted) pair of indices into `labels`.

    The predicted index is -1 if the row is unscored, or if another of its labels was predicted.
    `labels` may grow between calls.
    """

    def __init__(self, labels: list[str]) -> None:
        self._labels = labels
        self._truth = self._predicted = np.zeros(0, np.int64)
        self._weights: Array = np.zeros(0)
        self._predicted_totals = np.zeros(len(labels))

    def add_rows(
        self, truth: TrueLabels, predicted: Array, is_correct: Array, weights: Array
    ) -> None:
        """Accumulate a batch. `predicted`, `is_correct` and `weights` have one entry per row."""
        class_count = len(self._predicted_totals)
        self._predicted_totals += np.bincount(predicted + 1, weights, class_count + 1)[1:]
        predicted = predicted[truth.rows]
        predicted[is_correct[truth.rows] & (predicted != truth.codes)] = -1
        keys = np.append(self._truth, truth.codes) * _KEY_BASE
        keys, inverse = np.unique(
            keys + np.append(self._predicted, predicted) + 1, return_inverse=True
        )
        self._truth, self._predicted = keys // _KEY_BASE, keys % _KEY_BASE - 1
        self._weights = np.bincount(inverse, np.append(self._weights, weights[truth.rows]))

    def _sum_by_label(self) -> tuple[Array, Array, Array]:
        """Return each label's support and predicted weight, and the labels that have either."""
        support = np.bincount(self._truth, self._weights, len(self._labels))
        predicted = np.pad(self._predicted_totals, (0, len(support) - len(self._predicted_totals)))
        order = np.lexsort((-predicted, -support))
        return support, predicted, order[(support + predicted)[order] > 0]

    def compute_class_scores(self) -> dict[str, ClassScores]:
        """Score each label that is true or predicted of some row, by descending support."""
        *totals, codes = self._sum_by_label()
        correct_weights = self._weights * (self._truth == self._predicted)
        totals.append(np.bincount(self._truth, correct_weights, len(self._labels)))
        rows = zip(codes, np.stack(totals, axis=1)[codes].tolist(), strict=True)
        return {
            self._labels[code]: ClassScores(
                precision=min(correct / (predicted or 1), 1.0),
                recall=correct / (support or 1),
                f1=min(2 * correct / (support + predicted), 1.0),
                support=support,
                predicted=predicted,
            )
            for code, (support, predicted, correct) in rows
        }

    def list_confusions(self, count: int) -> list[Confusion]:
        """Return the `count` off-diagonal pairs with the largest weights."""
        support, _, _ = self._sum_by_label()
        pairs = np.flatnonzero((self._predicted >= 0) & (self._predicted != self._truth))
        return [
            Confusion(
                label=self._labels[self._truth[pair]],
                predicted=self._labels[self._predicted[pair]],
                support=float(self._weights[pair]),
                share=float(self._weights[pair] / support[self._truth[pair]]),
            )
            for pair in pairs[np.argsort(-self._weights[pairs], kind="stable")[:count]]
        ]

    def build_matrix(self) -> ConfusionMatrix:
        """Return the dense matrix of the most frequent labels."""
        support, _, codes = self._sum_by_label()
        codes = codes[:_MAX_MATRIX_LABELS]
        row_count = np.count_nonzero(support[codes])
        indices = np.full(len(self._labels) + 1, len(codes))  # the last entry maps the code -1
        indices[codes] = np.arange(len(codes))
        cells = np.zeros((len(codes) + 1, len(codes) + 1))
        np.add.at(cells, (indices[self._truth], indices[self._predicted]), self._weights)
        labels = [self._labels[code] for code in codes]
        return ConfusionMatrix(labels[:row_count], labels, cells[:row_count].tolist())
