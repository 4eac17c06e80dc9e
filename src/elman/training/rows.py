"""Weighted, labelled rows that refer to their texts by index."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from elman.runtime.array_types import Array

HEAVY_WEIGHT_RATIO = 8.0  # a text is heavy when its rows weigh this many times the median text's


@dataclass(frozen=True)
class Rows:
    texts: Array  # indices into `Dataset.raw` and `Dataset.encoded`
    labels: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.texts)

    def take(self, indices: Any) -> "Rows":
        return Rows(self.texts[indices], self.labels[indices], self.weights[indices])

    def concatenate(self, other: "Rows") -> "Rows":
        return Rows(
            np.concatenate([self.texts, other.texts]),
            np.concatenate([self.labels, other.labels]),
            np.concatenate([self.weights, other.weights]),
        )

    def select_majority_labels(self) -> "Rows":
        """Return one row for each text that has a label with over half of its weight."""
        rows = self.merge_duplicates()
        return rows.take(2 * rows.weights > np.bincount(rows.texts, rows.weights)[rows.texts])

    def assign_folds(self, fold_count: int) -> Array:
        """Return each row's fold. Texts are assigned at random, since labels may alternate."""
        texts, ranks = np.unique(self.texts, return_inverse=True)
        return np.asarray(np.random.default_rng(0).permutation(len(texts))[ranks] % fold_count)

    def merge_duplicates(self) -> "Rows":
        """Return one row per pair of text and label, with their weights added."""
        class_count = int(self.labels.max(initial=0)) + 1
        pairs, groups = np.unique(self.texts * class_count + self.labels, return_inverse=True)
        return Rows(pairs // class_count, pairs % class_count, np.bincount(groups, self.weights))


def reweight_rows(rows: Rows) -> Rows:
    """Return the rows of one epoch, with weights around 1.

    A heavy text counts by the square root of its weight, and its labels keep their proportions.
    A row that is still heavy is split into copies.
    """
    rows = rows.merge_duplicates()
    totals = np.bincount(rows.texts, rows.weights)
    median = np.median(totals[totals > 0])
    damping = np.minimum(1, (HEAVY_WEIGHT_RATIO * median / totals[rows.texts]) ** 0.5)
    weights = rows.weights / median * damping
    weights /= min(weights.mean(), 2.0)
    copies = np.ceil(weights / (4 * weights.mean())).astype(np.int64)
    reweighted = Rows(rows.texts, rows.labels, weights / copies)
    return reweighted.take(np.repeat(np.arange(len(rows)), copies))
