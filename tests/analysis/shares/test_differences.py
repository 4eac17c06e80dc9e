"""The statistics and the interface of `compare`."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

from elman import ElmanError
from elman.analysis.shares.differences import adjust_p_values
from tests.analysis.shares.synthetic import (
    PRIOR,
    SHIFTED_SHARES,
    TablePredictor,
    sample_held_out,
    sample_probabilities,
)

pytestmark = pytest.mark.filterwarnings("ignore::elman.errors.InputWarning")

COLUMNS = ["group", "reference", "label", "difference", "low", "high", "p_value", "p_adjusted"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def frame(sample):
    return pd.DataFrame({"name": sample[0][:90], "year": [2021, 2019, 2020] * 30})


@pytest.mark.parametrize("design", ["halves", "unequal", "people repeat", "rows split"])
def test_random_splits_are_rejected_at_most_at_nominal_rate(rng, design):
    probabilities = sample_probabilities(rng, SHIFTED_SHARES, 600, sharpness=2, bias=PRIOR)[0]
    predictor, p_values = TablePredictor(probabilities, sample_held_out(rng, 300)), []
    for _ in range(60):
        names = np.arange(600).repeat(
            1 if design in ("halves", "unequal") else rng.choice([1, 9], 600)
        )
        groups = rng.random(len(names)) < (0.05 if design == "unequal" else 0.5)
        groups = groups if design == "rows split" else groups[names]
        p_values.append(predictor.compare_groups(names, by=groups).p_value)
    assert np.mean(np.array(p_values) < 0.05) < 0.07
    assert 0.3 < np.median(p_values) < 0.7


def test_difference_is_corrected_for_confusion(rng):
    shares = np.array([[0.3, 0.3, 0.1, 0.1, 0.1, 0.1], [0.3, 0.2, 0.1, 0.1, 0.2, 0.1]])
    probabilities = np.vstack([sample_probabilities(rng, each, 20_000)[0] for each in shares])
    predictor = TablePredictor(probabilities, sample_held_out(rng))
    result = predictor.compare_groups(by=np.repeat([0, 1], 20_000))
    expected = shares[1] - shares[0]
    assert result.difference.tolist() == pytest.approx(expected, abs=0.012)
    assert result.difference.sum() == pytest.approx(0, abs=1e-5)
    assert ((result.low < expected) & (expected < result.high)).all()
    assert (result.p_adjusted < 0.05).tolist() == (expected != 0).tolist()


def test_perfect_model_gives_two_proportion_test(rng):
    from scipy.stats import chi2_contingency

    labels = np.repeat([0, 1, 0, 1], [940, 60, 915, 85])
    probabilities = np.eye(6, dtype=np.float32)[labels] + rng.random((2000, 6), "f") * 1e-7
    predictor = TablePredictor(probabilities, sample_held_out(rng))
    result = predictor.compare_groups(by=np.repeat([0, 1], 1000)).loc["c1"]
    expected = chi2_contingency([[940, 60], [915, 85]], correction=False).pvalue
    assert (result.difference, result.p_value) == pytest.approx((0.025, expected), rel=0.03)


def test_same_people_in_both_groups_differ_by_nothing(rng):
    predictor = TablePredictor(sample_probabilities(rng, PRIOR, 500)[0], sample_held_out(rng))
    result = predictor.compare_groups(np.tile(np.arange(500), 2), by=np.repeat([0, 1], 500))
    assert (result.difference == 0).all()
    assert result.high.between(0.001, 0.005).all()


def test_adjustment_is_holms():
    adjusted = adjust_p_values(np.array([[0.01, 0.04, np.nan], [0.03, 0.005, 0.6]]))
    np.testing.assert_allclose(adjusted, [[0.04, 0.09, np.nan], [0.09, 0.025, 0.6]])


def test_reference_defaults_to_first_group_and_swapping_negates(tiny_model, frame):
    result = tiny_model.compare(frame, "name", by="year")
    assert list(result) == COLUMNS
    assert (set(result.group), set(result.reference)) == ({2020, 2021}, {2019})
    assert ((result.low > 0) | (result.high < 0)).equals(result.p_value < 0.05)
    swapped = tiny_model.compare(frame, "name", by="year", reference="2021").query("group == 2019")
    expected = result.query("group == 2021")
    assert (-swapped[["difference", "high"]]).to_numpy() == pytest.approx(
        expected[["difference", "low"]].to_numpy()
    )


def test_lazy_frames_give_the_same_comparison(tiny_model, frame):
    expected = tiny_model.compare(frame, "name", by="year")
    polars = tiny_model.compare(pl.from_pandas(frame).lazy(), "name", by="year")
    dask = tiny_model.compare(dd.from_pandas(frame, 2), "name", by="year")
    for result in (polars.collect().to_pandas(), dask.compute()):
        pd.testing.assert_frame_equal(result, expected, check_dtype=False, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "year", "reference": 1999}, "'1999', but the groups.*'2019'"),
        ({"by": ["year", "team"]}, "one column"),
        ({"by": "team"}, "two groups"),
    ],
)
def test_invalid_comparisons_are_rejected(tiny_model, frame, options, message):
    with pytest.raises(ElmanError, match=message):
        tiny_model.compare(frame.assign(team="a"), "name", **options)
