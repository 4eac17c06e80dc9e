"""The sparse table against Kneser-Ney models that are counted with dictionaries."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from numpy.testing import assert_allclose

import elman
from elman.training.language_models import table
from elman.training.language_models.table import create_logit_function
from tests.inference.cpu.reference import hash_ids, list_ngrams
from tests.training.builders import build_dataset, count_models


def fit_models(texts, labels, max_order, weights=None, **overrides):
    dataset = build_dataset(texts, labels, weights)
    return dataset, count_models(dataset, counted=max_order, **overrides).models


def build_kneser_ney(texts, max_order, alphabet):
    """A function from a text to its log-probability."""
    counts, before = Counter(), defaultdict(set)
    for text in (f"^{text}$" for text in texts):
        for stop in range(1, len(text) + 1):
            for start in range(max(stop - max_order, 0), stop):
                counts[text[start:stop]] += 1
                if start and stop - start < max_order:
                    before[text[start:stop]].add(text[start - 1])
    counts = {ngram: len(before[ngram]) or count for ngram, count in counts.items()}

    def probability(context, character):
        lower = probability(context[1:], character) if context else 1 / alphabet
        following = [count for ngram, count in counts.items() if ngram[:-1] == context]
        spare = 0.1 + sum(0.8 * count**0.7 for count in following)
        count = counts.get(context + character, 0)
        return (count - 0.8 * count**0.7 + spare * lower) / (0.1 + sum(following))

    def score(text):
        text = f"^{text}$"
        contexts = ((text[max(at - max_order + 1, 0) : at], text[at]) for at in range(1, len(text)))
        return sum(np.log(probability(*step)) for step in contexts)

    return score


@pytest.mark.parametrize("max_order", [2, 3, 4])
def test_logits_are_the_mean_of_two_kneser_ney_models(max_order):
    random = np.random.default_rng(max_order)
    odds = {"x": [0.6, 0.3, 0.1], "y": [0.1, 0.3, 0.6], "z": [0.3, 0.4, 0.3]}
    groups = {
        label: sorted({"".join(random.choice(list("abc"), 7, p=p)) for _ in range(150)})
        for label, p in odds.items()
    }
    texts = [text for group in groups.values() for text in group]
    labels = [label for label, group in groups.items() for _ in group]
    dataset, models = fit_models(texts, labels, max_order)
    asked = dataset.train.texts[::25]
    expected = np.zeros((len(asked), 3))
    for code, label in enumerate(dataset.classes):
        for step in (1, -1):
            score = build_kneser_ney([text[::step] for text in groups[label]], max_order, 7)
            expected[:, code] += [score(text[::step]) / 2 for text in texts[::25]]
    found = create_logit_function(models, dataset)(asked) / (2 * table.LOGIT_SCALE)
    # The table leaves out what is the same for all texts of a class, or all classes of a text.
    difference = found - expected
    difference -= difference.mean(axis=0) + difference.mean(axis=1)[:, None] - difference.mean()
    assert np.ptp(expected - expected.mean(axis=1)[:, None]) > 3
    assert_allclose(difference, 0, atol=0.15)  # values have 8 bits


def test_no_stored_n_gram_belongs_to_one_text_or_is_a_whole_text(sample):
    texts, labels = [*sample[0], "Li", "Li", "Zzyzx", "Zzyzx"], [*sample[1], *sample[1][-2:] * 2]
    labels[-1] = labels[0]
    dataset, models = fit_models(texts, labels, 6)
    holders = defaultdict(set)
    for text in dataset.train.texts:
        tokens = dataset.encoded.take(np.array([text])).tokens.tolist()
        for ngram in list_ngrams(tokens, 6):
            holders[hash_ids(ngram) >> 32].add(text)
    shared = {key for key, texts in holders.items() if len(texts) > 1}
    assert set(models.keys.tolist()) <= shared
    assert len(models.keys) > 0.9 * len(shared)  # a term that rounds to 0 is dropped


def test_a_heavier_row_is_stronger_evidence():
    texts, labels = ["abab", "cdcd", "abba", "cddc"] * 2, ["x"] * 4 + ["y"] * 4
    dataset, models = fit_models(texts, labels, 3, weights=[9, 1, 9, 1, 1, 9, 1, 9])
    predicted = create_logit_function(models, dataset)(dataset.train.texts[:4]).argmax(axis=1)
    assert [dataset.classes[code] for code in predicted] == ["x", "y", "x", "y"]


def test_many_rows_are_sampled(sample, monkeypatch):
    whole = fit_models(*sample, 3)[1]
    monkeypatch.setattr(table, "_MAX_TOKENS", 1000)
    assert 0 < len(fit_models(*sample, 3)[1].keys) < 0.7 * len(whole.keys)


def test_texts_that_share_nothing_train_without_language_models():
    texts, labels = ["aa", "b", "cc", "d"], ["x", "x", "y", "y"]
    model = elman.train(texts, labels, epochs=30, settings={"units": 32})
    assert model.model.network.language_models is None
    assert model.predict(texts).label == labels


def test_pruned_table_fits_its_budget_and_keeps_the_informative_ngrams(words):
    dataset, models = fit_models(*words(ski=200, nen=200), 6, language_model_bytes=200)
    logits = create_logit_function(models, dataset)(dataset.train.texts)
    arrays = models.keys, models.sizes, models.labels, models.values
    assert 150 < sum(array.nbytes for array in arrays) <= 200
    assert (logits.argmax(axis=1) == dataset.train.labels).all()
