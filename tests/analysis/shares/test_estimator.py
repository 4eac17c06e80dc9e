"""The statistics of shares, with a predictor whose true posteriors are known."""

import numpy as np
import pytest

from elman.analysis.shares.sample import GroupSample, Records, compute_record_covariance
from elman.model.calibration import HeldOutSample
from tests.analysis.shares.synthetic import (
    PRIOR,
    SHIFTED_SHARES,
    TablePredictor,
    sample_held_out,
    sample_probabilities,
)

pytestmark = pytest.mark.filterwarnings("ignore::elman.errors.InputWarning")

BIAS = np.array([3, 1, 1, 1, 0.2, 1])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def count_labels(probabilities):
    return np.bincount(probabilities.argmax(axis=1), minlength=6) / len(probabilities)


@pytest.mark.parametrize(
    ("size", "held_out_options", "model_options"),
    [
        (10, {}, {}),
        (2000, {}, {}),
        (3000, {"size": 100}, {"sharpness": 0.7}),
        (3000, {}, {"sharpness": 0.6}),
        (3000, {}, {"sharpness": 1.6}),
        (3000, {}, {"bias": BIAS}),
        (2000, {"shares": np.array([1.0, 1, 1, 1, 0, 0])}, {}),
    ],
)
def test_intervals_cover_true_shares(rng, size, held_out_options, model_options):
    is_covered = []
    for _ in range(30):
        truth = rng.dirichlet(np.ones(6))
        result = TablePredictor(
            sample_probabilities(rng, truth, size, **model_options)[0],
            sample_held_out(rng, **held_out_options, **model_options),
        ).estimate_shares()
        assert result.share.sum() == pytest.approx(1)
        assert (np.diff(result[["low", "share", "high"]], prepend=0, append=1) >= 0).all()
        is_covered.append((result.low <= truth) & (truth <= result.high))
    assert np.mean(is_covered) > 0.93


@pytest.mark.parametrize("options", [{}, {"sharpness": 1.6}, {"bias": BIAS}])
def test_error_on_shifted_list_is_under_half_that_of_counting(rng, options):
    probabilities = sample_probabilities(rng, SHIFTED_SHARES, 5000, **options)[0]
    result = TablePredictor(probabilities, sample_held_out(rng, **options)).estimate_shares()
    counting_error = np.abs(count_labels(probabilities) - SHIFTED_SHARES).sum()
    assert np.abs(result.share - SHIFTED_SHARES).sum() < counting_error / 2


def test_list_distributed_as_prior_gives_counted_labels(rng):
    probabilities = sample_probabilities(rng, PRIOR, 5000)[0]
    result = TablePredictor(probabilities, sample_held_out(rng)).estimate_shares()
    assert result.share.tolist() == pytest.approx(count_labels(probabilities))


def test_full_names_use_their_own_held_out_sample(rng):
    probabilities = sample_probabilities(rng, SHIFTED_SHARES, 500, bias=BIAS)[0]
    matching, other = sample_held_out(rng, bias=BIAS), sample_held_out(rng)
    expected = TablePredictor(probabilities, matching).estimate_shares()
    predictor = TablePredictor(probabilities, other)
    predictor.full_name_held_out = matching
    assert not np.allclose(predictor.estimate_shares().high, expected.high, atol=0.005)
    predictor.is_full_name = True
    assert predictor.estimate_shares().equals(expected)


def test_held_out_rows_may_be_averages(rng):
    probabilities, labels = sample_probabilities(rng, PRIOR, 3000, bias=BIAS)
    exact = HeldOutSample.from_probabilities(probabilities, labels, np.ones(3000))
    order = np.lexsort([probabilities[np.arange(3000), labels], labels]).reshape(-1, 5)
    averaged = HeldOutSample.from_probabilities(
        probabilities[order].mean(axis=1), labels[order[:, 0]], np.ones(600)
    )
    rows = sample_probabilities(rng, SHIFTED_SHARES, 3000, bias=BIAS)[0]
    result, expected = (TablePredictor(rows, each).estimate_shares() for each in (averaged, exact))
    assert result.to_numpy() == pytest.approx(expected.to_numpy(), abs=0.02)


def test_repeating_every_row_changes_neither_shares_nor_intervals(rng):
    probabilities = sample_probabilities(rng, SHIFTED_SHARES, 300)[0]
    predictor = TablePredictor(probabilities, sample_held_out(rng))
    once, repeated = (predictor.estimate_shares(np.arange(300).repeat(n)) for n in (1, 20))
    columns = ["share", "low", "high"]
    assert repeated[columns].to_numpy() == pytest.approx(once[columns].to_numpy(), abs=0.002)


def test_frequent_names_keep_their_own_labels(rng):
    probabilities = np.eye(6, dtype=np.float32)[[0, 3]] * 0.94 + 0.01
    predictor = TablePredictor(probabilities, sample_held_out(rng))
    share = predictor.estimate_shares(weight=[6000, 4000]).share
    assert share[["c0", "c3"]].tolist() == pytest.approx([0.6, 0.4], abs=0.05)


@pytest.mark.parametrize("size", [3, 21, 1000])
def test_perfect_model_gives_wilson_interval(rng, size):
    from scipy.stats import binomtest

    labels = np.append(np.zeros(size, int), np.arange(6).repeat(2000))
    probabilities = np.eye(6, dtype=np.float32)[labels] + rng.random((len(labels), 6), "f") * 1e-7
    held_out = HeldOutSample.from_probabilities(probabilities, labels, np.ones(len(labels)))
    result = TablePredictor(probabilities[:size], held_out).estimate_shares()
    expected = binomtest(size, size).proportion_ci(method="wilson").low
    assert [result.low["c0"], 1 - result.high["c1"]] == pytest.approx([expected] * 2, abs=0.001)


def test_small_lists_of_clear_names_get_informative_bounds(world):
    result = world.shares(["Giulia Rossi", "Marco Bianchi", "Francesca Esposito"]).to_pandas()
    assert result.label[0] == "Italian"
    assert 0.3 < result.low[0] < 0.5
    assert result.high[1:].max() < 0.7


def test_record_covariance_is_sum_over_pairs_of_coauthors(rng):
    values = np.sort(rng.random((9, 2), np.float32), axis=0)
    records = Records(np.array([0, 3, 5, 9]), np.arange(9), np.array([1.0, 2, 0.5]))
    counts, center = records.counts.repeat([3, 2, 4]), values.mean(axis=0).astype(float)
    terms = (values - center) * counts[:, None] / counts.sum()
    expected = (np.add.reduceat(terms, [0, 3, 5]) ** 2).sum(axis=0) - (terms**2).sum(axis=0)
    sample = GroupSample(np.arange(9), counts, records)
    assert compute_record_covariance(values, center, sample) == pytest.approx(expected)


def test_many_classes(rng):
    certain = np.eye(400, dtype=np.float32) * 0.99 + 0.01 / 400
    labels, rows = np.arange(400).repeat(3), rng.choice([3, 390], 500, p=[0.3, 0.7])
    held_out = HeldOutSample.from_probabilities(certain[labels], labels, np.ones(len(labels)))
    probabilities = certain[rows] + rng.random((500, 400), np.float32) * 1e-6
    predictor = TablePredictor(probabilities, held_out, np.full(400, 1 / 400, np.float32))
    expected = np.bincount(rows, minlength=400) / 500
    assert predictor.estimate_shares().share.tolist() == pytest.approx(expected, abs=0.01)
    difference = predictor.compare_groups(by=rows == 3).difference
    assert difference[["c3", "c390"]].tolist() == pytest.approx([1, -1], abs=0.02)
