"""Prediction-powered shares (PPI++), from true labels for a random sample of the rows.

Angelopoulos, Duchi and Zrnic, "PPI++: Efficient Prediction-Powered Inference", 2023.
"""

import numpy as np

from elman.analysis.shares.sample import GroupSample, compute_moments, compute_record_covariance
from elman.errors import ElmanError, Parameter
from elman.inference.label_tables import LabelMatcher
from elman.inference.postprocessing import LabelLevel
from elman.inference.predictor import Predictor
from elman.preprocessing.deduplication import TextFactorizer
from elman.preprocessing.labels import normalize_label
from elman.preprocessing.utf8 import Utf8Array
from elman.runtime.array_types import Array, Float32Array

_MISSING_MARKERS = ("", "na", "n/a", "#n/a", "nan", "null", "none")
_PSEUDO_ERROR_COUNT = 2  # one unseen error in each direction, as in Bonett and Price's interval


class VerifiedLabelParser:
    """Converts cells to indices into `level.labels`. A cell is such a label, or a class."""

    def __init__(self, predictor: Predictor, level: LabelLevel) -> None:
        self._predictor, self._level = predictor, level

    def parse(self, cells: Utf8Array) -> Array:
        """Return each cell's label index, or -1 where it is blank."""
        labels, classes = LabelMatcher(self._level.labels), LabelMatcher(self._predictor.classes)

        def parse_cell(text: str) -> int:
            if (index := classes.find_index(text)) is not None:
                return int(self._level.groups[index])
            if (index := labels.find_index(text)) is not None:
                return index
            if normalize_label(text) in _MISSING_MARKERS:
                return -1
            raise ElmanError(
                Parameter("verified"),
                f" has the label {text[:60]!r}, which is no {self._level.target} of this model. "
                "`elman info` lists the model's labels.",
            )

        factorizer = TextFactorizer()
        indices = factorizer.factorize(cells)
        return np.array(list(map(parse_cell, factorizer.texts().to_strings())), np.int64)[indices]


def estimate_with_labels(posteriors: Float32Array, sample: GroupSample) -> tuple[Array, Array]:
    """Return the PPI++ estimate of each label's share, and its variance, clustered by name.

    `posteriors` is (names, labels), and `sample.verified` must be present.
    """
    assert sample.verified is not None
    members, member_indices = np.unique(sample.verified.members, return_inverse=True)
    label_counts = np.zeros((len(members), posteriors.shape[1]))
    np.add.at(label_counts, (member_indices, sample.verified.labels), sample.verified.counts)
    verified_counts, row_count = label_counts.sum(axis=1), sample.counts.sum()
    verified_count = verified_counts.sum()
    other_counts = sample.counts.copy()
    other_counts[members] -= verified_counts
    other_counts[other_counts < 1e-9 * sample.counts] = 0  # rounding of fractional weights
    other_weights = other_counts / (other_counts.sum() or 1)

    true_mean = label_counts.sum(axis=0) / verified_count
    verified_mean = verified_counts @ posteriors[members] / verified_count
    other_mean = compute_moments(posteriors, other_weights).first
    # Each verified name's term in the mean of the true labels, and in that of the predictions.
    true_terms = (label_counts - np.outer(verified_counts, true_mean)) / verified_count
    deviations = posteriors[members] - verified_mean
    predicted_terms = deviations * (verified_counts / verified_count)[:, None]

    overall = compute_moments(posteriors, sample.counts / row_count)
    predicted_variance = overall.sum_squared_deviations(overall.first).sum()
    power = 0.0  # λ, which minimizes the sum of the variances
    if other_counts.any() and predicted_variance > 1e-12:
        slope = (true_terms * deviations).sum() / predicted_variance
        power = float(np.clip(slope * other_counts.sum() / row_count, 0, 1))

    other_terms = (posteriors[members] - other_mean) * other_weights[members, None]
    member_terms = true_terms + power * (other_terms - predicted_terms)
    other_weights[members] = 0
    other_variance = compute_moments(posteriors, other_weights**2).sum_squared_deviations(
        other_mean
    )
    other_variance += compute_record_covariance(posteriors, other_mean, sample)
    effective_count = verified_count**2 / (verified_counts @ verified_counts)
    variance = np.square(member_terms).sum(axis=0) + power**2 * other_variance
    variance += _PSEUDO_ERROR_COUNT / effective_count**2
    return true_mean + power * (other_mean - verified_mean), variance
