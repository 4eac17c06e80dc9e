"""The prior that `prior="auto"` estimates."""

import pickle

import numpy as np
import pytest

from elman.analysis.shares.auto_prior import PriorEstimator
from elman.inference.scoring import Scorer
from elman.preprocessing.utf8 import to_utf8
from tests.analysis.shares.synthetic import (
    PRIOR,
    SHIFTED_SHARES,
    TablePredictor,
    sample_probabilities,
)


def test_each_group_gets_a_prior_that_raises_accuracy():
    rng = np.random.default_rng(0)
    shifted, labels = sample_probabilities(rng, SHIFTED_SHARES, 3000)
    probabilities = np.vstack([shifted, sample_probabilities(rng, PRIOR, 3000)[0]])
    estimator = PriorEstimator(Scorer(TablePredictor(probabilities, None), 1), ["team"])
    for start, team in ((0, "A"), (1500, "a "), (3000, "b"), (4500, "b")):
        texts = list(map(str, range(start, start + 1500)))
        estimator.add(to_utf8(texts), [to_utf8([team] * 1500)])
    priors = pickle.loads(pickle.dumps(estimator.estimate()))
    assert priors.find_groups([to_utf8(["b", "a ", "unseen", "A"])]).tolist() == [1, 0, 2, 0]
    assert "merged" in priors.warnings[0]
    assert priors.probabilities[1:] == pytest.approx(np.array([PRIOR, PRIOR]), abs=0.02)
    adapted = shifted * list(priors.get_prior(0).values()) / PRIOR
    accuracies = [np.mean(each.argmax(axis=1) == labels) for each in (shifted, adapted)]
    assert accuracies[1] > accuracies[0] + 0.03


@pytest.mark.parametrize("texts", [[], ["", "12345"], ["Rossi"] * 1000])
def test_too_few_distinct_names_keep_the_models_prior(tiny_model, texts):
    estimator = PriorEstimator(tiny_model.scorer)
    estimator.add(to_utf8(texts))
    assert estimator.estimate().probabilities[0] == pytest.approx(tiny_model.predictor.prior)


@pytest.mark.parametrize("size", [5, 19, 60])
def test_short_list_of_one_origin_does_not_override_clear_names(world, sample, size):
    italian = [text for text, label in zip(*sample, strict=True) if label == "Italian"][:size]
    clear = ["Thierry Martin", "Carmen Romero", "Hiroshi Tanaka", "Ioana Popescu"]
    result = world.predict([*clear, *italian], prior="auto")
    assert result.label[: len(clear)] == world.predict(clear).label


def test_subsampled_list_gives_nearly_the_same_prior_in_any_order(monkeypatch):
    probabilities = sample_probabilities(np.random.default_rng(1), SHIFTED_SHARES, 20_000)[0]
    counts = np.ones(20_000)
    counts[probabilities[:, 5].argmax()] = 5000  # must survive the sampling with its count

    def estimate_prior(rows):
        estimator = PriorEstimator(Scorer(TablePredictor(probabilities, None), 1))
        estimator.add(to_utf8(list(map(str, rows))), counts=counts[rows])
        return estimator.estimate().probabilities[0]

    rows = np.arange(20_000)
    expected = estimate_prior(rows)
    monkeypatch.setattr("elman.analysis.shares.auto_prior._MAX_NAME_COUNT", 2000)
    assert 0 < np.abs(estimate_prior(rows) - expected).max() < 0.02
    assert np.array_equal(estimate_prior(rows[::-1]), estimate_prior(rows))
