"""Fine-tuning keeps a base's public count table. Labels here are unrelated to spelling."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import elman
from elman.model.count_table import CountTable, compute_text_hashes
from elman.preprocessing.utf8 import to_utf8
from elman.training.dataset import prepare_dataset
from tests.inference.cpu.reference import Reference

RANDOM = np.random.default_rng(0)
TEXTS = np.array(["".join(letters) for letters in RANDOM.choice(list("abdgmru"), (1500, 10))])
CODES = RANDOM.integers(6, size=len(TEXTS))
OWN, OTHERS = slice(400), slice(400, None)


@pytest.fixture
def base(train, words):
    """Its network never saw TEXTS, so only the counts know their classes."""
    model = train(*words(**dict.fromkeys("abcdef", 10)), epochs=1).model
    hashes = compute_text_hashes(model.vocabulary.encode(to_utf8(TEXTS.tolist())))
    counts = np.full(len(TEXTS), 30.0)
    count_table = CountTable.from_counts(
        hashes, CODES, counts, classes=6, concentration=1.0, public=True
    )
    return elman.Classifier(replace(model, count_table=count_table))


def measure_accuracy(model, labels, rows):
    return np.mean(np.array(model.predict(TEXTS[rows]).label) == labels[rows])


@pytest.mark.parametrize("names", ["abcdef", "ABCDEF", "zyxwvu", "xxxyyy", "abxxxx"])
def test_counts_follow_labels_that_are_kept_renamed_or_grouped(train, base, names, tmp_path):
    labels = np.array(list(names))[CODES]
    model = train(TEXTS[OWN], labels[OWN], base=base)
    assert measure_accuracy(model, labels, OTHERS) > 0.99
    documented = Reference(tmp_path / "trained.elman").probabilities(TEXTS[-20:].tolist())
    assert_allclose(model.predict_proba(TEXTS[-20:]), documented, atol=1e-4)


def test_counts_survive_a_need_for_more_label_bits(train, base):
    labels = np.array(list("abcdef"))[CODES]
    extra = [f"n{k}" for k in range(40) for _ in range(3)]
    texts = [f"{label}{'u' * (k % 3)}" for k, label in enumerate(extra)]
    model = train([*TEXTS[OWN], *texts], [*labels[OWN], *extra], base=base)
    assert measure_accuracy(model, labels, OTHERS) > 0.99


@pytest.mark.parametrize("names", ["ab", "xy"])
def test_counts_that_say_nothing_of_the_new_labels_do_no_harm(train, base, names):
    labels = np.where([text[-1] in "abd" for text in TEXTS], *names)
    model = train(TEXTS[:1000], labels[:1000], base=base, epochs=10)
    assert measure_accuracy(model, labels, slice(1000, None)) > 0.98


def test_counts_are_dropped_for_a_class_that_the_user_splits(train, base):
    """Without held-out rows, so that only the training rows can tell."""
    labels = np.array(list("abcdef"))[CODES]
    split = np.flatnonzero((CODES[OWN] == 0) & np.char.endswith(TEXTS[OWN], "u"))
    labels[split] = "x"
    model = train(TEXTS[OWN], labels[OWN], base=base, hold_out=0, epochs=20)
    alone = elman.Classifier(replace(model.model, count_table=None))
    assert measure_accuracy(model, labels, split) == measure_accuracy(alone, labels, split) > 0.5
    assert measure_accuracy(model, labels, 400 + np.flatnonzero(CODES[OTHERS] > 0)) > 0.9


@pytest.mark.parametrize("is_held_out", [False, True])
def test_single_contradicting_row_is_learnt_and_other_counts_stay(train, base, is_held_out):
    labels = np.array(list("abcdef"))[CODES]
    dataset = prepare_dataset(
        TEXTS[OWN], labels[OWN], None, None, base.model.vocabulary, validation_fraction=0.1, seed=0
    )
    rows = dataset.validation if is_held_out else dataset.train
    row = rows.texts[np.argmax(rows.labels == 0)]
    labels[row] = "b"
    model = train(TEXTS[OWN], labels[OWN], base=base)
    assert model.predict(TEXTS[row]).label == ["b"]
    assert "Not learnt" not in model.model.card
    assert measure_accuracy(model, labels, 400 + np.flatnonzero(CODES[OTHERS] > 0)) > 0.99

    # The entries missing from the base's table do not single out the contradicting text.
    removed_count = len(
        np.setdiff1d(base.model.count_table.hashes(), model.model.count_table.hashes())
    )
    assert 0.04 < removed_count / np.sum(CODES == 0) < 0.17


def test_table_keeps_every_text_when_no_row_contradicts_it(train, base):
    model = train(TEXTS[OWN], np.array(list("abcdef"))[CODES][OWN], base=base).model
    assert set(model.count_table.hashes()) == set(base.model.count_table.hashes())


def test_sixteen_rows_swap_two_labels_of_the_bundled_model():
    italian = ["Rossi", "Bianchi", "Ferrari", "Esposito", "Romano", "Colombo", "Ricci", "Greco"]
    polish = ["Nowak", "Kowalski", "Wojcik", "Kaminski", "Mazur", "Zielinski", "Wozniak", "Dudek"]
    labels = ["Polish"] * 8 + ["Italian"] * 8
    model = elman.train(italian + polish, labels, base="world", threads=1)
    assert model.predict(italian + polish).label == labels


def test_contradictions_that_are_not_learnt_are_reported(train, base):
    labels = np.array(list("abcdef"))[CODES][OWN]
    labels[:4] = np.array(list("bcdefa"))[CODES[:4]]
    rates = dict.fromkeys(["dense_rate", "recurrent_rate", "step_rate", "gram_rate"], 0.0)
    model = train(TEXTS[OWN], labels, base=base, epochs=1, settings=rates)
    error_count = np.sum(np.array(model.predict(TEXTS[:4]).label) != labels[:4])
    assert f"Not learnt: {error_count} of the 4 training texts" in model.model.card


def test_the_held_out_sample_is_scored_with_the_counts(train, base):
    model = train(TEXTS[OWN], np.array(list("abcdef"))[CODES][OWN], base=base).model
    assert (model.held_out.probabilities().argmax(axis=1) == model.held_out.labels).mean() > 0.95


def test_remembered_rows_replace_the_counts_and_are_not_passed_on(train, base):
    labels = np.array(list("abcdef"))[CODES]
    labels[:8] = np.array(list("bcdefa"))[CODES[:8]]
    model = train(np.tile(TEXTS[OWN], 2), np.tile(labels[OWN], 2), base=base, remember=True)
    assert measure_accuracy(model, labels, slice(8)) == 1
    assert measure_accuracy(model, labels, OTHERS) > 0.99
    assert train(TEXTS[OTHERS], labels[OTHERS], base=model, epochs=1).model.count_table is None


def test_without_held_out_rows_the_counts_are_still_used(train, base):
    labels = np.array(list("abcdef"))[CODES]
    assert (
        measure_accuracy(train(TEXTS[OWN], labels[OWN], base=base, hold_out=0), labels, OTHERS)
        > 0.9
    )


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_one_class_may_have_nearly_all_the_weight(train, base):
    labels = np.array(list("abbbbb"))[CODES][:40]
    model = train(TEXTS[:40], labels, weights=np.where(labels == "b", 1e12, 1), base=base)
    assert_allclose(model.predict_proba(TEXTS).sum(axis=1), 1, rtol=1e-5)
