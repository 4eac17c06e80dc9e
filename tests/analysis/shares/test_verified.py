"""Prediction-powered shares, against the ppi-python package."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

from elman import ElmanError
from elman.analysis.shares.sample import GroupSample, VerifiedRows
from elman.analysis.shares.verified import estimate_with_labels
from elman.errors import InputWarning
from tests.analysis.shares.synthetic import (
    PRIOR,
    SHIFTED_SHARES,
    TablePredictor,
    sample_held_out,
    sample_probabilities,
)

pytestmark = pytest.mark.filterwarnings("ignore::elman.errors.InputWarning")


@pytest.fixture
def frame(sample):
    rows = pd.DataFrame({"name": sample[0], "truth": sample[1]}).sample(400, random_state=0)
    return rows.assign(truth=rows.truth[:150], team=[1, 2] * 200)


@pytest.mark.parametrize("sharpness", [0.2, 1, 3])
def test_estimate_and_variance_match_ppi_python(sharpness):
    rng = np.random.default_rng(0)
    posteriors, labels = sample_probabilities(rng, PRIOR, 3000, sharpness=sharpness)
    verified = VerifiedRows(np.arange(300), labels[:300], np.ones(300))
    estimate, variance = estimate_with_labels(
        posteriors, GroupSample(np.arange(3000), np.ones(3000), None, verified)
    )
    arguments = np.eye(6)[labels[:300]], *np.split(posteriors.astype(float), [300])
    low, high = ppi_mean_ci(*arguments, alpha=0.05)
    assert estimate == pytest.approx(ppi_mean_pointestimate(*arguments), abs=1e-4)  # ddof differs
    without_pseudo_errors = variance - 2 / 300**2
    assert 2 * 1.959964 * np.sqrt(without_pseudo_errors) == pytest.approx(high - low, rel=1e-3)


def test_intervals_cover_although_the_model_is_wrong():
    rng, is_covered = np.random.default_rng(1), []
    held_out = sample_held_out(rng, 300)
    for _ in range(60):
        probabilities, labels = sample_probabilities(rng, SHIFTED_SHARES, 1000)
        verified = [f"c{label}" for label in labels[:200]] + [None] * 800
        predictor = TablePredictor(probabilities[:, [0, 1, 2, 5, 3, 4]], held_out)
        result = predictor.estimate_shares(verified=verified)
        assert result.share.sum() == pytest.approx(1)
        is_covered.append((result.low <= SHIFTED_SHARES) & (result.high >= SHIFTED_SHARES))
    assert np.mean(is_covered) > 0.93


def test_fully_verified_list_gives_its_true_shares(tiny_model, frame):
    rows = frame.dropna()
    result = tiny_model.shares(rows.name, verified=rows.truth.str.upper()).set_index("label").share
    expected = rows.truth.value_counts(normalize=True)
    assert result[expected.index].tolist() == pytest.approx(expected.tolist())
    grouped = tiny_model.shares(rows, "name", verified="truth", groups={"Polish": "Slavic"})
    assert grouped.set_index("label").share["Slavic"] == pytest.approx(expected["Polish"])


def test_repeats_missing_markers_and_lazy_frames_change_nothing(tiny_model, frame):
    expected = tiny_model.shares(frame, "name", verified="truth").drop(columns="names")
    repeated = pl.from_pandas(pd.concat([frame.fillna("NA")] * 3)).lazy()
    result = tiny_model.shares(repeated, "name", verified="truth").collect().to_pandas()
    pd.testing.assert_frame_equal(result[list(expected)], expected, check_dtype=False, atol=1e-3)


def test_comparison_subtracts_verified_shares(tiny_model, frame):
    shares = tiny_model.shares(frame, "name", by="team", verified="truth")
    shares = shares.pivot(index="label", columns="team", values="share")
    result = tiny_model.compare(frame, "name", by="team", verified="truth")
    assert result.difference.tolist() == pytest.approx(
        (shares[2] - shares[1])[result.label].tolist()
    )


def test_missing_and_unknown_labels_are_reported(tiny_model, frame):
    partial = frame.assign(truth=frame.truth.where(frame.team == 1))
    with pytest.warns(InputWarning, match="1 of 2 groups, no row is verified"):
        tiny_model.shares(partial, "name", by="team", verified="truth")
    with pytest.raises(ElmanError, match="no label in the group '2'"):
        tiny_model.compare(partial, "name", by="team", verified="truth")
    for value, message in (("", "no label on any row"), ("Martian", "'Martian'")):
        with pytest.raises(ElmanError, match=message):
            tiny_model.shares(frame.assign(truth=value), "name", verified="truth")
    with pytest.raises(ElmanError, match="1 values for 2 texts"):
        tiny_model.shares(["Rossi", "Wang"], verified=["Italian"])
