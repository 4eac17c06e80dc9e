"""Test the differences between groups' shares. docs/shares.md derives the formulas."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from elman.analysis.shares.estimator import POSTERIOR_VARIANCE_FACTOR, Z_95, ShareEstimator
from elman.analysis.shares.sample import (
    GroupSample,
    Moments,
    compute_moments,
    compute_record_covariance,
)
from elman.runtime.array_types import Array, Float32Array
from elman.runtime.batching import split_batches

_RIDGE = 0.1  # bounds the amplification of a label that the model cannot tell from others
_MAX_JOINT_LABELS = 256  # whose confusion is inverted, at a cubic cost
_BLOCK_SIZE = 8_192


class Differences(NamedTuple):
    """Each array is (groups, labels), and NaN for a group with no name."""

    difference: Array
    variance: Array
    confusion: Array  # (labels,): the fraction of a label's rows that the model misassigns


class _GroupMoments(NamedTuple):
    by_fraction: Moments
    by_squared_fraction: Moments
    record_covariance: Array


def estimate_differences(
    estimator: ShareEstimator, samples: Sequence[GroupSample], reference: int
) -> Differences:
    """Return each group's mean score less that of group `reference`, with its variance.

    All groups are scored by one function of the name, so model error that they share cancels.
    """
    name_rows, members = np.unique(
        np.concatenate([sample.name_rows for sample in samples]), return_inverse=True
    )
    counts = np.bincount(members, np.concatenate([sample.counts for sample in samples]))
    scores = estimator.fit_label_posteriors(GroupSample(name_rows, counts))
    confusion = _invert_confusion(scores, counts / counts.sum())
    group_rows = np.split(members, np.cumsum([len(sample.counts) for sample in samples])[:-1])

    base_sample = samples[reference]
    base = _compute_group_moments(scores, base_sample, group_rows[reference])
    base_fractions = np.zeros(len(name_rows))
    base_fractions[group_rows[reference]] = base_sample.counts / base_sample.counts.sum()
    difference, variance = np.full((2, len(samples), scores.shape[1]), np.nan)
    for group, (sample, rows) in enumerate(zip(samples, group_rows, strict=True)):
        if not len(rows):
            continue
        own = _compute_group_moments(scores, sample, rows)
        products = sample.counts / sample.counts.sum() * base_fractions[rows]
        shared = compute_moments(scores, products, rows)
        # The moments weighted by (fraction in the group - fraction in the reference)².
        contrast = _combine_moments(
            [own.by_squared_fraction, base.by_squared_fraction, shared], [1, 1, -2]
        )
        sizes = np.array([len(rows), len(base_sample.counts)])
        pooled = _combine_moments([own.by_fraction, base.by_fraction], sizes / sizes.sum())
        difference[group] = own.by_fraction.first - base.by_fraction.first
        # The sandwich variance is too small where a label is rare, and the pooled one where its
        # names repeat most. The last term is half an unseen name in each group.
        variance[group] = np.maximum(
            contrast.sum_squared_deviations(pooled.first),
            contrast.weight * pooled.sum_squared_deviations(pooled.first),
        )
        variance[group] += own.record_covariance + base.record_covariance + (0.5 / sizes**2).sum()
    return Differences(difference, variance, confusion)


def compute_bounds(differences: Differences) -> tuple[Array, Array]:
    """Return 95% bounds. Model error scales a difference, so it never moves a bound across 0."""
    difference, variance, confusion = differences
    size, margin = np.abs(difference), Z_95 * np.sqrt(variance)
    inner = np.where(size > margin, (size - margin) / (1 + confusion), size - margin)
    outer = size + np.hypot(margin, POSTERIOR_VARIANCE_FACTOR * confusion * size)
    low, high = np.where(difference >= 0, [inner, outer], [-outer, -inner])
    return np.clip(low, -1, 1), np.clip(high, -1, 1)


def compute_p_values(differences: Differences) -> Array:
    """Return the two-sided p-values of the z-tests."""
    statistics = np.abs(differences.difference) / np.sqrt(2 * differences.variance)
    return np.reshape(list(map(math.erfc, statistics.ravel().tolist())), statistics.shape)


def adjust_p_values(p_values: Array) -> Array:
    """Apply Holm's correction to all of `p_values` that are not NaN."""
    order = np.argsort(p_values, axis=None)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(p_values.shape, np.nan)
    scaled = p_values.flat[order] * np.arange(len(order), 0, -1)
    adjusted.flat[order] = np.minimum(np.maximum.accumulate(scaled), 1)
    return adjusted


def _invert_confusion(posteriors: Float32Array, fractions: Array) -> Array:
    """Overwrite `posteriors` with scores whose mean is linear in the shares, with a slope near 1.

    Return each label's misassigned fraction.
    """
    _, shares, squares = compute_moments(posteriors, fractions)
    shares = np.maximum(shares, 1e-30)
    joint = np.argsort(-shares, kind="stable")[:_MAX_JOINT_LABELS]
    blocks = list(split_batches(len(posteriors), _BLOCK_SIZE))
    gram = np.zeros((len(joint), len(joint)))
    for rows in blocks:
        weighted = posteriors[rows, joint] * np.sqrt(fractions[rows, None])
        gram += weighted.T @ weighted
    confusion = gram / shares[joint, None]  # row k is the mean posterior of label k's names
    inverse = np.linalg.inv((1 - _RIDGE) * confusion + _RIDGE * np.eye(len(joint)))
    for rows in blocks:
        posteriors[rows, joint] = posteriors[rows, joint] @ inverse
    return np.asarray(np.maximum(1 - squares / shares, 0))


def _compute_group_moments(scores: Float32Array, sample: GroupSample, rows: Array) -> _GroupMoments:
    fractions = sample.counts / sample.counts.sum()
    by_fraction = compute_moments(scores, fractions, rows)
    return _GroupMoments(
        by_fraction,
        compute_moments(scores, fractions**2, rows),
        compute_record_covariance(scores, by_fraction.first, sample, rows),
    )


def _combine_moments(parts: Sequence[Moments], factors: Sequence[float] | Array) -> Moments:
    return Moments(*(np.dot(factors, field) for field in zip(*parts, strict=True)))
