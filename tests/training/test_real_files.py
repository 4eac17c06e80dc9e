"""Training on the shapes that real files come in."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from elman import ElmanError

both_recipes = pytest.mark.parametrize("recipe", ["default", "book"])


def measure_accuracy(model, texts, labels):
    return np.mean(np.array(model.predict(texts).label) == labels)


def test_fifty_rows_in_two_classes(train, words):
    model = train(*words(ski=25, nen=25), epochs=None, settings=None)
    assert measure_accuracy(model, *words(ski=50, nen=50)) > 0.95


def test_the_book_recipe_learns(train, words):
    model = train(*words(ski=100, nen=100), recipe="book", epochs=8)
    assert measure_accuracy(model, *words(ski=50, nen=50)) > 0.95


@pytest.mark.parametrize("remember", [False, True])
def test_four_rows(train, remember):
    texts, labels = ["Rossi", "Bianchi", "Nowak", "Kowalski"], ["it", "it", "pl", "pl"]
    model = train(texts, labels, epochs=None, settings=None, remember=remember)
    assert model.predict(texts).label == labels
    assert "not calibrated" in model.model.card
    with pytest.raises(ElmanError, match="no held-out sample"):
        model.predict(texts, coverage=0.9)


def test_two_thousand_classes(train):
    stems = [chr(0x4E00 + number) for number in range(2000)]
    texts = [stem * 2 + ending for stem in stems for ending in "abcd"]
    model = train(texts, [text[0] for text in texts], epochs=4, settings={"units": 32})
    assert model.classes == stems
    assert measure_accuracy(model, [stem * 2 for stem in stems], stems) > 0.5


def test_rare_classes_are_learned_and_a_single_example_keeps_its_class(train, words):
    model = train(*words(son=600, ski=12, nen=1), epochs=6)
    assert model.classes == ["nen", "ski", "son"]
    assert measure_accuracy(model, *words(son=50)) == 1
    assert measure_accuracy(model, *words(ski=50)) > 0.8


def test_one_text_under_several_labels(train, words):
    texts, labels = words(ski=60, nen=60)
    texts, labels = texts + ["Lee"] * 40, labels + ["ski"] * 30 + ["nen"] * 10
    assert train(texts, labels, epochs=10, hold_out=0).predict("Lee").label == ["ski"]
    labels[-40:] = ["nen"] * 30 + ["ski"] * 10
    assert train(texts, labels, epochs=10, hold_out=0).predict("Lee").label == ["nen"]


def test_other_scripts(train):
    texts = ["김", "王", "Иванов", "Παπαδόπουλος", "حداد"]
    model = train(texts * 4, list("abcde") * 4, epochs=30)
    assert model.predict([*texts, "ΠΑΠΑΔΟΠΟΥΛΟΣ", "Smith"]).label == [*"abcded", None]


@both_recipes
def test_broken_characters(train, recipe):
    texts = ["a\ud800", "b\udc00\0", b"\xff", "\U0010ffff"]
    model = train(texts, ["x", "x", "y\ud800", "y\ud800"], recipe=recipe)
    assert model.predict(texts).status == ["ok"] * 4


@both_recipes
def test_very_long_texts_among_short_ones(train, words, recipe):
    texts, labels = words(ski=100, nen=100)
    texts[::25] = [(text * 200)[-1000:] for text in texts[::25]]
    model = train([*texts, "a" * 1001], [*labels, "ski"], recipe=recipe, epochs=6)
    assert "Skipped 1 row with too long a text" in model.model.card
    assert measure_accuracy(model, texts, labels) > 0.95


def test_weights_decide_between_contradicting_rows(train, words):
    texts, labels = words(ski=60, nen=60)
    model = train(texts * 2, labels + labels[::-1], weights=[1] * 120 + [20] * 120)
    assert measure_accuracy(model, texts, labels[::-1]) > 0.95


@pytest.mark.parametrize("scale", [2.0**-1060, 2.0**1020])
def test_only_the_ratios_of_weights_matter(train, words, scale):
    texts, labels = words(ski=40, nen=40)
    weights = np.arange(80) % 3 + 1.0
    expected = train(texts, labels, weights=weights).predict_proba(texts)
    assert_array_equal(train(texts, labels, weights=weights * scale).predict_proba(texts), expected)


@both_recipes
@pytest.mark.parametrize("pattern", ["one huge", "one class tiny", "spread"])
def test_extreme_weights_give_a_valid_model(train, words, recipe, pattern):
    texts, labels = words(ski=150, nen=150)
    weights = {
        "one huge": [1e300] + [1] * 299,
        "one class tiny": [1] * 150 + [1e-300] * 150,
        "spread": 10 ** np.random.default_rng(0).uniform(-300, 300, 300),
    }[pattern]
    model = train(texts, labels, weights=weights, recipe=recipe, remember=True)
    assert_allclose(model.predict_proba(texts).sum(axis=1), 1, atol=1e-4)


def test_unusable_rows_are_skipped_and_counted(train, words):
    texts, labels = words(ski=10, nen=10)
    model = train(
        [*texts, "x", "y", "z", None, " ", "w"],
        [*labels, None, " ", float("nan"), "ski", "ski", "weightless"],
        weights=[1] * 25 + [0],
    )
    assert model.classes == ["nen", "ski"]
    assert not set("xyzw") & set(model.model.vocabulary.characters)
    for note in ("3 rows with a blank label", "2 rows with no text", "1 row with a weight of 0"):
        assert note in model.model.card


@pytest.mark.parametrize("column", [list, pd.Series, pl.Series])
def test_labels_merge_only_by_case_and_spaces(train, words, column):
    labels = ["South Korean", "South Korean", " south  KOREAN", "South African", "NA", "None"] * 3
    model = train(column(words(ski=18)[0]), column(labels))
    assert model.classes == ["NA", "None", "South African", "South Korean"]
    assert "Merged the labels 'South Korean', ' south  KOREAN'." in model.model.card


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["a", "A "] * 20, {}, "at least two labels, and found only 'a'"),
        ([None] * 40, {}, "found none"),
        (range(40), {}, "looks like an id"),
        (["a", "b"], {}, "40 texts but 2 labels"),
        (None, {"weights": [1]}, "weights"),
        (None, {"weights": [-1] * 40}, "0 or more"),
        (None, {"weights": [float("nan")] * 40}, "0 or more"),
        (None, {"weights": [0] * 40}, "all zero"),
        (None, {"splits": ["test"] * 40}, "found none"),
        (None, {"splits": ["fold 1"] * 40}, "fold 1"),
        (None, {"recipe": "lstm"}, "no recipe"),
        (None, {"preset": "slow"}, "no preset"),
        (None, {"recipe": "book", "preset": "fast"}, "only to the default recipe"),
        (None, {"device": "tpu"}, "no device"),
        (None, {"device": "cuda:99"}, "does not see"),
        (None, {"epochs": 0}, "epochs"),
        (None, {"seed": -1}, "seed"),
        (None, {"target": ""}, "target"),
        (None, {"settings": {"layers": 2}}, "no setting 'layers'"),
        (None, {"settings": {"units": 48}}, "32, 64"),
        (None, {"settings": {"gram_buckets": 0}}, "gram_buckets"),
    ],
)
def test_invalid_input_is_refused(train, words, labels, options, message):
    texts, valid_labels = words(ski=20, nen=20)
    with pytest.raises(ElmanError, match=message):
        train(texts, labels or valid_labels, **options)


def test_no_rows_and_too_many_classes(train):
    with pytest.raises(ElmanError, match="found none"):
        train([], [])
    with pytest.raises(ElmanError, match="at most 10,000 classes"):
        train(["a"] * 20_002, [*range(10_001)] * 2)


@pytest.mark.parametrize("column", [list, pd.Series, pl.Series])
def test_row_with_several_labels_trains_on_each(train, words, column):
    texts, labels = words(ski=30, nen=30)
    lists = [[label, "slavic", "slavic"] if label == "ski" else [label] for label in labels]
    model = train([*texts, "ab"], column([*lists, []]), hold_out=0)
    expected = train(texts[:30] * 2 + texts[30:], ["slavic"] * 30 + labels, hold_out=0)
    assert_array_equal(model.predict_proba(texts), expected.predict_proba(texts))
    assert "Rows with several labels (30)" in model.model.card
    assert "Skipped 1 row with a blank label" in model.model.card
