"""Fitting sparse counts to target probabilities."""

import numpy as np
from numpy.testing import assert_allclose

from recipes.world.count_table import fit_counts


def apply_fitted_counts(targets, predictions, weights, max_entries):
    rows, columns, values = fit_counts(targets, predictions, weights, max_entries)
    assert len(values) <= max_entries
    assert values.min() > 0
    counts = np.zeros_like(predictions)
    counts[rows, columns] = values
    return (counts + predictions) / (counts.sum(axis=1, keepdims=True) + 1)


def test_log_loss_decreases_with_max_entries():
    targets, predictions = np.random.default_rng(0).dirichlet(np.ones(6), (2, 300))
    results = [predictions] + [
        apply_fitted_counts(targets, predictions, np.ones(300), n) for n in (100, 400, 1000)
    ]
    losses = [(targets * np.log(targets / result)).sum(axis=1).mean() for result in results]
    assert losses == sorted(losses, reverse=True)
    assert losses[-1] < losses[0] / 20


def test_count_table_keeps_most_frequent_name_at_capacity():
    targets, predictions = np.array([[0.8, 0.1, 0.1]] * 2), np.full((2, 3), 1 / 3)
    assert_allclose(
        apply_fitted_counts(targets, predictions, np.array([1, 50]), 1),
        [predictions[0], targets[1]],
    )
