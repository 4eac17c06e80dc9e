"""One group's shares and their 95% intervals. docs/shares.md derives the formulas."""

from typing import NamedTuple

import numpy as np

from elman.analysis.shares.calibration import HeldOutCalibration
from elman.analysis.shares.mixture import fit_posteriors
from elman.analysis.shares.sample import (
    MIN_PROBABILITY,
    GroupSample,
    ScoredNames,
    compute_moments,
    compute_record_covariance,
)
from elman.analysis.shares.verified import estimate_with_labels
from elman.inference.postprocessing import LabelLevel, require_held_out_sample
from elman.inference.predictor import Predictor
from elman.runtime.array_types import Array, Float32Array
from elman.runtime.batching import split_batches

Z_95 = 1.959964
# Fitted on the validation rows of benchmarks/shares.py. The first two scale the expected error of
# EM; the others are 95% bounds on a share's error, as multiples of the quantities that they name.
_EM_BIAS_FACTOR, _EM_NOISE_FACTOR = 0.3, 0.4
POSTERIOR_VARIANCE_FACTOR = 2.9
_FALSE_POSITIVE_FACTOR, _FALSE_NEGATIVE_FACTOR = 1.25, 0.3
_BLOCK_FLOATS = 500_000


class Estimate(NamedTuple):
    """One value per label. `variance` is NaN unless the group has verified rows."""

    share: Array
    low: Array
    high: Array
    variance: Array


class ShareEstimator:
    """Estimates any number of groups of one list, from any thread."""

    def __init__(self, predictor: Predictor, level: LabelLevel, names: ScoredNames) -> None:
        """Calibrate `names.ratios` in place, each by the held-out sample of its kind."""
        self._level, self._names = level, names
        self._prior = np.maximum(predictor.prior, np.float32(MIN_PROBABILITY))
        self._calibrations = {
            is_full_name: HeldOutCalibration(
                require_held_out_sample(predictor, "shares", full_names=is_full_name),
                self._prior,
                level,
            )
            for is_full_name in (False, True)
            if is_full_name in names.is_full_name
        }
        class_count = len(self._prior)
        self._block_size = max(_BLOCK_FLOATS // class_count, 1)
        factors = np.ones((2, class_count), np.float32)
        for is_full_name, calibration in self._calibrations.items():
            factors[int(is_full_name)] = calibration.factors
        for rows in split_batches(len(names.ratios), self._block_size):
            ratios = names.ratios[rows, :class_count]
            ratios *= factors[names.is_full_name[rows].astype(np.intp)]
            ratios /= (ratios * self._prior).sum(axis=1, keepdims=True)
        self._class_to_label = None
        if not np.array_equal(level.groups, np.arange(class_count)):
            is_member = level.groups[:, None] == np.arange(len(level.labels))
            self._class_to_label = is_member.astype(np.float32)

    def fit_label_posteriors(self, sample: GroupSample) -> Float32Array:
        """Return (names, labels): the probabilities under the sample's own fitted prior."""
        return self._merge_classes(self._fit_class_posteriors(sample))

    def estimate(self, sample: GroupSample) -> Estimate:
        """Return the shares of a group that has at least one name."""
        if sample.verified is not None:
            center, variance = estimate_with_labels(self.fit_label_posteriors(sample), sample)
            share, margin = np.maximum(center, 0), Z_95 * np.sqrt(variance)
            share /= share.sum()
            low, high = np.clip(center - margin, 0, share), np.clip(center + margin, share, 1)
            return Estimate(share, low, high, variance)

        fractions = sample.counts / sample.counts.sum()
        posteriors = self._fit_class_posteriors(sample)
        _, class_shares, squares = compute_moments(posteriors, fractions)
        top_classes = self._names.top_classes[sample.name_rows]
        counted_shares = np.bincount(top_classes, fractions, len(class_shares))
        posterior_variance = np.maximum(class_shares - squares, 0)
        weight = _compute_em_weight(
            class_shares - counted_shares, posterior_variance, len(fractions)
        )
        share = self._level.sum_by_label(weight * class_shares + (1 - weight) * counted_shares)
        share /= share.sum()
        posteriors = self._merge_classes(posteriors)
        lower_margin, upper_margin = self._compute_margins(sample, posteriors, class_shares, share)
        low, high = np.maximum(share - lower_margin, 0), np.minimum(share + upper_margin, 1)
        return Estimate(share, low, high, np.full(len(share), np.nan))

    def _fit_class_posteriors(self, sample: GroupSample) -> Float32Array:
        ratios = self._names.ratios.take(sample.name_rows, axis=0)
        return fit_posteriors(ratios, sample.counts, self._prior)

    def _merge_classes(self, probabilities: Float32Array) -> Float32Array:
        if self._class_to_label is None:
            return probabilities
        return np.asarray(probabilities @ self._class_to_label)

    def _compute_margins(
        self, sample: GroupSample, posteriors: Float32Array, class_shares: Array, share: Array
    ) -> tuple[Array, Array]:
        """Return the distances from `share` to its lower and upper bounds."""
        fractions = sample.counts / sample.counts.sum()
        _, em_share, squares = compute_moments(posteriors, fractions)
        clustered = compute_moments(posteriors, fractions**2)
        assignment_variance = np.maximum(clustered.first - clustered.second, 0)
        sampling_variance = assignment_variance + clustered.sum_squared_deviations(em_share)
        sampling_variance += compute_record_covariance(posteriors, em_share, sample)
        # One pseudo-observation gives an unseen label Kish's effective sample size.
        sample_size = em_share * (1 - em_share) + clustered.weight
        sample_size /= sampling_variance + clustered.weight**2
        lower_sampling, upper_sampling = _compute_wilson_margins(share, sample_size)

        false_positives, false_negatives = (
            self._compute_error_rates(sample, posteriors, em_share)
            + self._compute_held_out_error_rates(sample, class_shares)
        ) / 2
        assignment_margin = Z_95 * np.sqrt(assignment_variance)
        lower_terms = [
            lower_sampling,
            assignment_margin,
            np.maximum(share - em_share, 0),
            _FALSE_POSITIVE_FACTOR * false_positives,
        ]
        upper_terms = [
            upper_sampling,
            assignment_margin,
            np.maximum(em_share - share, 0),
            _FALSE_NEGATIVE_FACTOR * false_negatives,
            POSTERIOR_VARIANCE_FACTOR * (em_share - squares),
        ]
        return np.linalg.norm(lower_terms, axis=0), np.linalg.norm(upper_terms, axis=0)

    def _compute_error_rates(
        self, sample: GroupSample, posteriors: Float32Array, em_share: Array
    ) -> Array:
        """Return (2, labels): false positives and negatives, taking `posteriors` as the truth."""
        fractions = (sample.counts / sample.counts.sum()).astype(np.float32)
        predicted, true_positives = np.zeros((2, len(em_share)))
        for rows in split_batches(len(fractions), self._block_size):
            ratios = self._names.ratios[sample.name_rows[rows], : len(self._prior)]
            probabilities = self._merge_classes(ratios * self._prior)
            predicted += fractions[rows] @ probabilities
            true_positives += fractions[rows] @ (probabilities * posteriors[rows])
        return np.array([predicted - true_positives, em_share - true_positives])

    def _compute_held_out_error_rates(self, sample: GroupSample, class_shares: Array) -> Array:
        """Return the same rates from the held-out samples, weighted to the group's rows."""
        kind_counts = np.bincount(self._names.is_full_name[sample.name_rows], sample.counts, 2)
        rates = [
            kind_counts[int(is_full_name)] * calibration.compute_error_rates(class_shares)
            for is_full_name, calibration in self._calibrations.items()
        ]
        return np.asarray(np.sum(rates, axis=0) / kind_counts.sum())


def _compute_em_weight(correction: Array, posterior_variance: Array, name_count: int) -> float:
    """Return the weight of EM's `correction` to the counted shares: 0 within its own error."""
    distance = np.abs(correction).sum() / 2
    bias = _EM_BIAS_FACTOR * posterior_variance.sum()
    noise = _EM_NOISE_FACTOR * np.sqrt(posterior_variance / name_count).sum()
    error = np.hypot(bias, noise)
    return float(1 - (error / distance) ** 3) if distance > error else 0.0


def _compute_wilson_margins(share: Array, sample_size: Array) -> tuple[Array, Array]:
    """Return the distances from `share` to the bounds of Wilson's interval."""
    ratio = Z_95**2 / sample_size
    shift = ratio * (0.5 - share) / (1 + ratio)
    half_width = np.sqrt(ratio * share * (1 - share) + ratio**2 / 4) / (1 + ratio)
    return half_width - shift, half_width + shift
