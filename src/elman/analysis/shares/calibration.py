"""What a model's held-out sample shows about it: class biases and confusion rates."""

import numpy as np

from elman.analysis.shares.sample import MIN_PROBABILITY
from elman.inference.postprocessing import LabelLevel
from elman.model.calibration import HeldOutSample
from elman.runtime.array_types import Array, Float32Array

_ITERATION_COUNT = 30


class HeldOutCalibration:
    """Uses only sums by class, so a sample whose rows are averages serves as well.

    `factors` is (classes,). With probabilities multiplied by it and renormalized, their mean over
    the held-out rows, weighted to the prior, is the prior. EM is biased otherwise.
    """

    def __init__(self, held_out: HeldOutSample, prior: Float32Array, level: LabelLevel) -> None:
        class_count, labels = len(prior), held_out.labels.astype(np.intp)
        totals = np.bincount(labels, held_out.weights, class_count)
        fractions = held_out.weights / np.maximum(totals, 1e-300)[labels]  # of the row's class
        probabilities = np.maximum(held_out.probabilities(), np.float32(MIN_PROBABILITY))
        self._level, self._seen = level, np.flatnonzero(totals)
        self.factors = np.ones(class_count, np.float32)
        self.factors[self._seen] = _fit_factors(
            probabilities[:, self._seen], fractions * prior[labels], prior[self._seen]
        )
        probabilities *= self.factors
        probabilities *= (fractions / probabilities.sum(axis=1))[:, None]

        # The mean probabilities of each class include one pseudo-row that predicts the prior.
        squared_fractions = np.bincount(labels, fractions**2, class_count)
        self._prior_weights = np.where(totals > 0, squared_fractions / (1 + squared_fractions), 1)
        self._label_prior = level.sum_by_label(prior)
        order = np.argsort(labels, kind="stable")
        starts = np.searchsorted(labels[order], self._seen)
        class_means = np.add.reduceat(probabilities[order], starts)
        self._confusion = np.array([level.sum_by_label(row) for row in class_means])
        self._confusion *= 1 - self._prior_weights[self._seen, None]
        self._recall = self._prior_weights * self._label_prior[level.groups]
        self._recall[self._seen] += self._confusion[
            np.arange(len(starts)), level.groups[self._seen]
        ]

    def compute_error_rates(self, class_shares: Array) -> Array:
        """Return (2, labels): the expected false positives and false negatives, per row."""
        predicted = class_shares[self._seen] @ self._confusion
        predicted += (class_shares @ self._prior_weights) * self._label_prior
        actual = self._level.sum_by_label(class_shares)
        true_positives = self._level.sum_by_label(class_shares * self._recall)
        return np.array([predicted - true_positives, actual - true_positives])


def _fit_factors(probabilities: Float32Array, weights: Array, prior: Float32Array) -> Array:
    """Fit class factors by iterative scaling, with one pseudo-row per class at the factor 1."""
    weights = weights * weights.sum() / (weights @ weights)  # they sum to the effective row count
    actual_counts = prior * weights.sum() / prior.sum()
    factors = np.ones(len(prior), np.float32)
    for _ in range(_ITERATION_COUNT):
        expected_counts = (weights / (probabilities @ factors)).astype(np.float32) @ probabilities
        factors = ((actual_counts + 1) / (expected_counts + 1)).astype(np.float32)
    return factors
