"""Prior, level and coverage, apart and together, against plain NumPy."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

from elman import Classifier, ElmanError
from elman.model.calibration import HeldOutSample, compute_conformal_threshold

SURNAMES = Path(__file__).parent.parent.parent / "examples" / "surnames.csv"
ASIA = ("Chinese", "Indian", "Turkish")
PRIOR = {"Italian": 5, "Spanish": 3, "Indian": 2}

pytestmark = pytest.mark.filterwarnings("ignore::elman.errors.InputWarning")


@pytest.fixture(scope="module")
def held_out_rows():
    """Two halves of the rows that the tiny model never saw."""
    with SURNAMES.open(encoding="utf-8", newline="") as file:
        rows = [row for index, row in enumerate(list(csv.reader(file))[1:]) if index % 4]
    return np.array(rows[::2]).T, np.array(rows[1::2]).T


@pytest.fixture(scope="module")
def model(tiny_model, held_out_rows):
    texts, labels = held_out_rows[0]
    codes = np.array([tiny_model.classes.index(label) for label in labels])
    held_out = HeldOutSample.from_probabilities(
        tiny_model.predict_proba(texts), codes, np.ones(len(codes))
    )
    regions = tuple(get_region(label) for label in tiny_model.classes)
    return Classifier(replace(tiny_model.model, held_out=held_out, regions=regions))


def get_region(label):
    return "Asia" if label in ASIA else "South" if label in ("Italian", "Spanish") else "North"


def apply_bayes_rule(model, texts, shares):
    values = model.predict_proba(texts) * shares / model.model.prior
    return values / values.sum(axis=1, keepdims=True)


def sum_by_region(model, values):
    return values @ np.array([[get_region(c) == r for r in model.regions] for c in model.classes])


def test_prior_and_level_follow_bayes_rule(model, held_out_rows):
    texts, counts = held_out_rows[1][0][:200], np.arange(1.0, len(model.classes) + 1)
    prior = dict(zip(model.classes, counts, strict=True))
    expected = apply_bayes_rule(model, texts, counts)
    assert model.predict_proba(texts, prior=prior) == pytest.approx(expected, abs=1e-5)
    regional = model.predict_proba(texts, prior=prior, level="region")
    assert regional == pytest.approx(sum_by_region(model, expected), abs=1e-5)
    plain = sum_by_region(model, model.predict_proba(texts))
    assert model.predict_proba(texts, level="region") == pytest.approx(plain, abs=1e-5)


def test_a_prior_of_regions_keeps_proportions_within_them(model):
    prior, own = {"Asia": 0.7, "North": 0.2, "South": 0.1}, model.model.prior
    totals = dict(zip(model.regions, sum_by_region(model, own), strict=True))
    shares = own * [prior[get_region(label)] / totals[get_region(label)] for label in model.classes]
    expected = apply_bayes_rule(model, ["Rossi", "Wang"], shares)
    assert model.predict_proba(["Rossi", "Wang"], prior=prior) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("level", [None, "region"])
@pytest.mark.parametrize("kind", [list, pd.Series, pl.Series])
def test_the_result_of_shares_is_a_prior(model, held_out_rows, kind, level):
    texts = held_out_rows[1][0][:100].tolist()
    shares = model.shares(kind(texts), level=level)
    plain = model.shares(texts, level=level).to_pydict()
    prior = dict(zip(plain["label"], plain["share"], strict=True))
    expected = model.predict_proba(texts, prior=prior)
    assert np.array_equal(model.predict_proba(texts, prior=shares), expected)
    assert np.array_equal(model.predict_proba(texts, prior=pd.Series(prior)), expected)


@pytest.mark.parametrize("level", [None, "region"])
@pytest.mark.parametrize("prior", [None, PRIOR])
@pytest.mark.parametrize("coverage", [0.7, 0.9])
def test_sets_cover_the_population_that_the_prior_describes(
    model, held_out_rows, coverage, prior, level
):
    texts, labels = held_out_rows[1]
    weights = np.array(
        [prior.get(each, 0) / (labels == each).sum() if prior else 1 for each in labels]
    )
    truths = [get_region(label) if level else label for label in labels]
    result = model.predict(texts, coverage=coverage, prior=prior, level=level)
    covered = np.average(
        [t in s for t, s in zip(truths, result.sets, strict=True)], weights=weights
    )
    # No set is empty, so coverage cannot fall below the accuracy.
    accuracy = np.average(np.array(result.label) == truths, weights=weights)
    assert covered == pytest.approx(max(coverage, accuracy), abs=0.08 if prior else 0.045)


def test_set_is_prefix_of_ranking_and_independent_of_batch(model, held_out_rows):
    texts = [*held_out_rows[1][0][:100], None, "12345"]
    options = {"coverage": 0.9, "prior": PRIOR}
    result = model.predict(texts, top=len(model.classes), **options)
    assert result.sets[-2:] == [None, None]
    assert len({len(members) for members in result.sets[:-2]}) > 1
    for text, members, ranked in zip(texts[:-2], result.sets, result.top_labels, strict=False):
        assert members == ranked[: len(members)] == model.predict(text, **options).sets[0]


def test_uncertain_rows_keep_their_probability_and_set(model):
    result = model.predict("Marin", min_probability=1.0, coverage=0.9, level="region")
    assert (result.label, result.status) == ([None], ["uncertain"])
    assert result.probability[0] == model.predict("Marin", level="region").probability[0]
    assert set(result.sets[0]) <= set(model.regions)


def test_the_threshold_is_the_split_conformal_quantile():
    rng = np.random.default_rng(0)
    probabilities, labels = rng.dirichlet(np.ones(8), 198), rng.integers(8, size=198)
    is_correct = probabilities.argmax(axis=1) == labels
    scores = np.sort(np.where(is_correct, np.inf, probabilities[np.arange(198), labels]))[::-1]
    expected = scores[int(np.ceil(0.9 * 199)) - 1]
    assert compute_conformal_threshold(probabilities, labels, np.ones(198), 0.9) == expected
    assert compute_conformal_threshold(probabilities, labels, np.full(198, 7.0), 0.9) == expected
    assert (
        compute_conformal_threshold(probabilities[:5], labels[:5], np.ones(5), 0.9) == 0
    )  # too few rows for the guarantee


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"coverage": 90}, "between 0 and 1"),
        ({"coverage": float("nan")}, "between 0 and 1"),
        ({"level": "continent"}, "no level 'continent'"),
        ({"top": 0}, "at least 1"),
        ({"min_probability": 50}, "from 0 to 1"),
        ({"prior": {"Martian": 1}}, "'Martian'"),
        ({"prior": {}}, "not all 0"),
        ({"prior": {"Italian": -1, "Spanish": 2}}, "at least 0"),
        ({"prior": {"Italian": "most"}}, "must be numbers"),
        ({"prior": {"Italian": float("inf")}}, "must be numbers"),
        ({"prior": "prior.csv"}, "mapping from label to share"),
        ({"prior": pd.DataFrame({"label": ["Italian"] * 2, "share": 0.5})}, "several rows"),
    ],
)
def test_invalid_options_are_rejected(model, options, message):
    with pytest.raises(ElmanError, match=message):
        model.predict("Rossi", **options)


def test_sets_need_a_held_out_sample(model):
    with pytest.raises(ElmanError, match="no held-out sample"):
        Classifier(replace(model.model, held_out=None)).predict("Rossi", coverage=0.9)
