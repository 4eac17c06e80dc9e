"""The EM kernel against plain NumPy."""

import numpy as np
import pytest

from elman.analysis.shares.mixture import fit_posteriors
from elman.kernels.packing import pad_columns
from tests.analysis.shares.synthetic import PRIOR, SHIFTED_SHARES, sample_probabilities


def test_posteriors_are_fixed_point_of_leave_one_out_em():
    rng = np.random.default_rng(0)
    ratios = sample_probabilities(rng, SHIFTED_SHARES, 60)[0] / PRIOR
    counts = rng.choice([1.0, 1, 4, 50], 60)
    weights, expected = counts**0.75, np.full(ratios.shape, 1 / 6)
    for row in list(range(60)) * 200:
        expected[row] = 0
        odds = ratios[row] * (weights[row] * 5 * PRIOR + weights @ expected)
        expected[row] = odds / odds.sum()
    assert fit_posteriors(pad_columns(ratios), counts, PRIOR) == pytest.approx(expected, abs=0.005)


def test_long_list_gives_maximum_likelihood_shares():
    ratios = sample_probabilities(np.random.default_rng(1), SHIFTED_SHARES, 20_000)[0] / PRIOR
    expected = np.full(6, 1 / 6)
    for _ in range(500):
        expected *= (1 / (ratios @ expected)) @ ratios / len(ratios)
    posteriors = fit_posteriors(pad_columns(ratios), np.ones(len(ratios)), PRIOR)
    assert posteriors.mean(axis=0) == pytest.approx(expected, abs=0.002)
