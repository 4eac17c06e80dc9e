"""A prediction depends on the text and the model alone, to the last bit."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from elman import Classifier
from elman.inference import scoring
from tests.inference.cpu import networks

TEXTS = [*networks.make_hard_texts(), "", "?", "a" * 1001]
MAKERS = {
    "book": lambda: networks.make_book_pair(33, 17)[1],
    "float": lambda: networks.make_classifier(
        networks.make_default_module().export(networks.BLEND)
    ),
    "integer": lambda: networks.make_quantized_classifier(64, 19),
}


@pytest.fixture(scope="module", params=MAKERS)
def classifier(request):
    return MAKERS[request.param]()


@pytest.fixture(scope="module")
def alone(classifier):
    return np.concatenate([classifier.predict_proba(text) for text in TEXTS])


@pytest.mark.parametrize("size", [2, 7, 25, 63, 64, 1000])
def test_batch_size_and_order(classifier, alone, size):
    order = np.random.default_rng(size).permutation(len(TEXTS))
    for first in range(0, len(order), size):
        rows = order[first : first + size]
        assert_array_equal(classifier.predict_proba([TEXTS[row] for row in rows]), alone[rows])


@pytest.mark.parametrize("threads", [1, 3])
def test_threads_and_more_texts_than_one_run_takes(classifier, alone, threads):
    letters = networks.LETTERS[:42]
    fillers = [a + b + c for a in letters for b in letters for c in letters]
    together = Classifier(classifier.model, threads=threads).predict_proba([*fillers, *TEXTS])
    assert_array_equal(together[len(fillers) :], alone)
    assert_array_equal(together[: len(fillers) : 97], classifier.predict_proba(fillers[::97]))


def test_results_survive_repeated_cache_eviction(classifier, alone, monkeypatch):
    monkeypatch.setattr(scoring, "_CACHE_BYTES", 8_000)
    job, random = classifier.scorer.create_job(probabilities=True), np.random.default_rng(0)
    for size in (500, 64, 3, 900):
        rows = random.integers(len(TEXTS), size=size)
        assert_array_equal(job.predict([TEXTS[row] for row in rows]).probabilities, alone[rows])
