"""A model file holds nothing for an n-gram or a character of a single training text."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import elman
from elman.preprocessing.utf8 import to_utf8
from elman.training.shared_ngrams import find_shared_ngrams
from tests.fixture_models import SURNAMES_PATH

BEGIN, END = 2, 3


def encode(model, text):
    return [BEGIN, *(4 + model.vocabulary.characters.find(letter) for letter in text), END]


def compute_bucket(tokens, bucket_count):
    """The hash of docs/model-format.md."""
    state = 0
    for token in tokens:
        state = ((state ^ state >> 32) + token) * 0x9E3779B97F4A7C15 % 2**64
    return (state >> 32) * bucket_count >> 32


def list_ngrams(tokens, max_order):
    starts = range(len(tokens))
    ngrams = {tuple(tokens[start : start + n + 1]) for start in starts for n in range(max_order)}
    return ngrams - {(BEGIN,), (END,)}


def find_nonzero_rows(table):
    return set(np.flatnonzero(table.values.any(axis=1)).tolist())


@pytest.mark.parametrize("min_text_count", [2, 4])
def test_only_rows_of_shared_ngrams_are_nonzero(train, words, min_text_count):
    texts, labels = words(ski=30, nen=30)
    settings = {"units": 32, "gram_buckets": 50_000, "step_buckets": 9_000, "orders": 3}
    settings |= {"min_text_count": min_text_count, "gram_dropout": 0, "step_dropout": 0}
    # Repeated rows, in another case or with another label, are still one text.
    rows = [*texts, *map(str.upper, texts)], labels + labels[::-1]
    model = train(*rows, settings=settings, hold_out=0, quantise=False).model
    sequences, offset = [encode(model, text) for text in texts], len(model.vocabulary)

    def find_expected_rows(ngram_sets, bucket_count):
        counts = Counter(ngram for ngrams in ngram_sets for ngram in ngrams)
        shared = [ngram for ngram, count in counts.items() if count >= min_text_count]
        return {compute_bucket(ngram, bucket_count) for ngram in shared}

    ngram_bag = model.network.ngram_bag
    expected = find_expected_rows(
        [list_ngrams(each, ngram_bag.max_order) for each in sequences], 50_000
    )
    assert find_nonzero_rows(ngram_bag.table) == expected
    for direction, sign in zip(model.network.directions, (-1, 1), strict=True):
        # Latest token first, with the boundary repeated.
        padded = [[*each[::sign][1:], each[::sign][-1]] for each in sequences]
        step_ngrams = [
            {tuple(each[start : start + n]) for start in range(len(each) - 2) for n in (2, 3)}
            for each in padded
        ]
        found = {row - offset for row in find_nonzero_rows(direction.table) if row >= offset}
        assert found == find_expected_rows(step_ngrams, 9_000)


def test_shared_ngram_counts_leave_out_other_texts(tiny_model):
    texts = tiny_model.predictor.encode(to_utf8(["abc", "abd", "abc e"]))
    shared = find_shared_ngrams(texts, np.array([0, 1, 1]), max_order=4)
    assert shared.counts.tolist() == [0, 4, 2, 1, 0]  # ^ $ a b; ^a ab; ^ab


def test_fine_tuning_leaves_the_rows_of_rare_ngrams_unchanged(train, words):
    settings = {"units": 32, "gram_buckets": 200_000}
    base = train(*words(ski=20, nen=20, xyz=2), settings=settings, hold_out=0, quantise=False)
    texts, labels = words(ski=20, nen=20)
    tuned = train([*texts, "zyxxyz"], [*labels, "ski"], base=base, hold_out=0, quantise=False)
    before, after = (each.model.network.ngram_bag.table.values for each in (base, tuned))
    rows = [compute_bucket(each, 200_000) for each in list_ngrams(encode(base.model, "zyxxyz"), 5)]
    assert (before != after).any()
    assert (before[rows] == after[rows]).all()


def test_vocabulary_omits_a_single_texts_character_unless_it_is_needed(train, words):
    texts, labels = words(ski=10, nen=10)
    rows = [*texts, "bab☃ski", "王"], [*labels, "ski", "nen"]
    model = train(*rows, hold_out=0)
    assert set(model.model.vocabulary.characters) == set("".join(texts)) | {"王"}
    assert set(model.predict(rows[0]).status) == {"ok"}


def test_nonzero_rows_reveal_membership_no_better_than_confidence():
    rows = pd.read_csv(SURNAMES_PATH, keep_default_na=False)
    rows["surname"] = rows["surname"].str.lower()
    rows = rows[rows["surname"].str.fullmatch("[a-z]+")].drop_duplicates("surname")
    is_member = np.random.default_rng(0).random(len(rows)) < 0.8
    splits = np.where(is_member, "train", "test")
    classifier = elman.train(rows["surname"], rows["origin"], splits=splits, hold_out=0, threads=1)
    ngram_bag = classifier.model.network.ngram_bag
    is_nonzero = ngram_bag.table.values.any(axis=1)

    def compute_nonzero_share(text):
        ngrams = list_ngrams(encode(classifier.model, text), ngram_bag.max_order)
        return is_nonzero[[compute_bucket(ngram, len(is_nonzero)) for ngram in ngrams]].mean()

    table_auc = roc_auc_score(is_member, rows["surname"].map(compute_nonzero_share))
    confidence_auc = roc_auc_score(is_member, classifier.predict_proba(rows["surname"]).max(axis=1))
    assert table_auc <= min(confidence_auc, 0.69)
