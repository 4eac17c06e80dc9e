import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from elman.model.calibration import compute_conformal_threshold
from elman.training.held_out import build_held_out_sample
from elman.training.rows import Rows


def draw_rows(seed, row_count, class_count=12):
    """Return calibrated probabilities, in which neighbouring classes are confused, and rows."""
    random = np.random.default_rng(seed)
    logits = random.normal(size=(row_count, class_count)) * 2
    probabilities = softmax(logits + np.roll(logits, 1, axis=1), axis=1).astype(np.float32)
    labels = (np.log(probabilities) + random.gumbel(size=logits.shape)).argmax(axis=1)
    return probabilities, Rows(np.arange(row_count), labels, np.ones(row_count))


def measure_coverage(sample, probabilities, rows, coverage, factors=1.0):
    """`factors` reweight the classes, as a prior does."""

    def reweight(values):
        return values * factors / (values * factors).sum(axis=1, keepdims=True)

    class_weights = np.broadcast_to(factors, probabilities.shape[1])
    threshold = compute_conformal_threshold(
        reweight(sample.probabilities()),
        sample.labels,
        sample.weights * class_weights[sample.labels],
        coverage,
    )
    probabilities = reweight(probabilities)
    is_covered = probabilities[np.arange(len(rows)), rows.labels] >= threshold
    is_covered |= probabilities.argmax(axis=1) == rows.labels
    return np.average(is_covered, weights=rows.weights * class_weights[rows.labels])


@pytest.mark.parametrize("coverage", [0.75, 0.9, 0.97])
@pytest.mark.parametrize("max_rows", [2000, 20_000])
def test_sample_keeps_the_coverage_of_weighted_rows(coverage, max_rows):
    probabilities, rows = draw_rows(0, 20_000)
    weights = np.random.default_rng(1).exponential(size=len(rows)) * (1 + 4 * (rows.labels == 0))
    rows = Rows(rows.texts, rows.labels, weights)
    sample = build_held_out_sample(probabilities, rows, max_rows)
    assert len(sample.labels) == max_rows
    assert measure_coverage(sample, probabilities, rows, coverage) == pytest.approx(
        coverage, abs=0.004
    )


def test_sample_keeps_coverage_under_another_prior():
    probabilities, rows = draw_rows(0, 10_000)
    sample = build_held_out_sample(probabilities, rows, 10_000)
    factors = np.exp(np.random.default_rng(0).normal(size=12) * 1.5)
    assert measure_coverage(sample, probabilities, rows, 0.9, factors) == pytest.approx(
        0.9, abs=0.015
    )


def test_small_samples_cover_on_average():
    population = draw_rows(99, 5000)
    samples = (build_held_out_sample(*draw_rows(seed, 40), 100) for seed in range(60))
    assert 0.89 < np.mean([measure_coverage(sample, *population, 0.9) for sample in samples]) < 0.94


@pytest.mark.parametrize("class_count", [2, 3, 12])
def test_sample_keeps_each_labels_mean_probabilities(class_count):
    probabilities, rows = draw_rows(0, 6000, class_count)
    sample = build_held_out_sample(probabilities, rows, 10_000)
    for label in range(class_count):
        expected = probabilities[rows.labels == label].mean(axis=0)
        assert_allclose(
            sample.probabilities()[sample.labels == label].mean(axis=0), expected, atol=0.004
        )


@pytest.mark.parametrize("row_count", [150, 1000])
def test_nearest_row_does_not_identify_validation_texts(row_count):
    probabilities, rows = draw_rows(0, 2 * row_count)
    is_member = np.arange(len(rows)) < row_count
    sample = build_held_out_sample(probabilities[is_member], rows.take(is_member), 10_000)
    for transform in (np.log, np.sqrt):
        distances = cdist(transform(probabilities), transform(sample.probabilities()), "cityblock")
        distances[rows.labels[:, None] != sample.labels] = 1e6
        assert roc_auc_score(is_member, -distances.min(axis=1)) < 0.5 + 1.6 / row_count**0.5


def test_too_few_rows_give_no_sample():
    assert build_held_out_sample(*draw_rows(0, 19), 100) is None
