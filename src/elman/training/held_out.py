"""Build a model's held-out sample, in which no row is that of a validation text.

A stored probability vector would identify its text, since anyone can compute that text's
prediction. So the sample is synthetic. It keeps what prediction sets and shares use: the
distribution of the true label's probability, and each label's mean probabilities.
"""

import hashlib

import numpy as np

from elman.model.calibration import HeldOutSample
from elman.runtime.array_types import Array
from elman.training.rows import Rows

MIN_SAMPLE_ROWS = 20
_MIN_LABEL_ROWS = 10  # a rarer label gets the other classes' mean probabilities over all rows
_RANK_NOISE = 2.0  # in units of the mean distance between the ranks of one label's rows
_LOGIT_NOISE, _MAX_LOGIT_NOISE = 30.0, 0.3  # the first is divided by the number of rows
_EPSILON = 1e-7


def build_held_out_sample(probabilities: Array, rows: Rows, max_rows: int) -> HeldOutSample | None:
    """Return at most `max_rows` synthetic rows, or None if there are too few `rows`."""
    if min(len(rows), max_rows) < MIN_SAMPLE_ROWS:
        return None
    # Seeded by the data: with the public `seed`, anyone could repeat the draws and undo them.
    random = np.random.default_rng(list(hashlib.sha256(probabilities.tobytes()).digest()))
    indices, weights = _select_rows(probabilities, rows, max_rows)
    labels, others = rows.labels[indices], probabilities[indices].astype(np.float64)
    label_cells = np.arange(len(labels)), labels
    true_probabilities, others[label_cells] = others[label_cells], 0
    label_counts = np.bincount(labels)
    mean_weights = (np.bincount(labels, weights) / np.maximum(label_counts, 1))[labels]

    # Rank swapping: each row takes two numbers from a row of similar rank, of any label.
    keys = true_probabilities + (true_probabilities >= others.max(axis=1))
    order = np.argsort(keys, kind="stable")
    quantiles = np.empty(len(labels))
    quantiles[order] = _compute_midpoints(weights[order])
    quantiles += random.normal(size=len(labels)) * np.minimum(_RANK_NOISE / label_counts[labels], 1)
    ranking = np.argsort(-np.abs(1 - np.abs(quantiles)), kind="stable")  # reflected into [0, 1]
    donors = np.empty(len(labels), np.int64)
    donors[ranking] = order[
        _find_quantiles(weights[order], _compute_midpoints(mean_weights[ranking]))
    ]
    runner_up_fractions = others.max(axis=1) / (others.sum(axis=1) + 1e-30)
    noise = min(_LOGIT_NOISE / len(labels), _MAX_LOGIT_NOISE)
    true_probabilities = _perturb_logits(true_probabilities[donors], noise, random)
    runner_up_fractions = _perturb_logits(runner_up_fractions[donors], noise, random)

    synthetic, pooled_profile = np.empty_like(others), weights @ others + 1e-30
    for label in np.flatnonzero(label_counts):
        members = random.permutation(np.flatnonzero(labels == label))
        is_common = len(members) >= _MIN_LABEL_ROWS
        profile = weights[members] @ others[members] + 1e-30 if is_common else pooled_profile.copy()
        profile[label] = 0
        synthetic[members] = _distribute_mass(
            1 - true_probabilities[members], runner_up_fractions[members], profile / profile.sum()
        )
    synthetic[label_cells] = true_probabilities
    order = np.lexsort((true_probabilities, labels))
    return HeldOutSample.from_probabilities(synthetic[order], labels[order], mean_weights[order])


def _select_rows(probabilities: Array, rows: Rows, max_rows: int) -> tuple[Array, Array]:
    """Return the indices and weights of a systematic sample, by the true label's probability.

    A simple random sample would move the coverage of prediction sets by half a point.
    """
    if len(rows) <= max_rows:
        return np.arange(len(rows)), rows.weights / rows.weights.mean()
    order = np.argsort(probabilities[np.arange(len(rows)), rows.labels], kind="stable")
    indices = order[_find_quantiles(rows.weights[order], _compute_midpoints(np.ones(max_rows)))]
    return indices, np.ones(max_rows)


def _distribute_mass(masses: Array, runner_up_fractions: Array, profile: Array) -> Array:
    """Return one row per entry of `masses`, such that their sum is proportional to `profile`.

    Each row gives its `runner_up_fractions` to one class, drawn by systematic sampling.
    """
    peaks = masses * runner_up_fractions
    runner_ups = _find_quantiles(profile, _compute_midpoints(peaks))
    tail = profile * masses.sum() - np.bincount(runner_ups, peaks, len(profile))
    tail = np.maximum(tail, 0.01 * profile * masses.sum())
    result = np.outer(masses - peaks, tail / tail.sum())
    result[np.arange(len(masses)), runner_ups] += peaks
    return result


def _compute_midpoints(weights: Array) -> Array:
    """Return the quantile at the middle of each entry of `weights`."""
    return np.asarray((np.cumsum(weights) - weights / 2) / weights.sum())


def _find_quantiles(weights: Array, quantiles: Array) -> Array:
    """Return the index of the entry of `weights` that each of `quantiles` falls in."""
    totals = np.cumsum(weights)
    return np.asarray(np.searchsorted(totals, quantiles * totals[-1]).clip(max=len(weights) - 1))


def _perturb_logits(values: Array, noise: float, random: np.random.Generator) -> Array:
    values = np.clip(values, 1e-30, 1 - _EPSILON)
    odds = values / (1 - values) * np.exp(random.normal(0, noise, len(values)))
    return np.asarray(odds / (1 + odds))
