import numpy as np
import pytest

from elman.preprocessing.vocabulary import Vocabulary
from elman.training.dataset import prepare_dataset


def split_texts(texts, labels, splits=None, *, fold=True, seed=0):
    """The examples, and the texts of their training, validation and test rows."""
    dataset = prepare_dataset(
        texts, labels, None, splits, Vocabulary("", fold), validation_fraction=0.1, seed=seed
    )
    parts = (dataset.train, dataset.validation, dataset.test)
    return dataset, [dataset.raw.take(rows.texts).to_strings() for rows in parts]


@pytest.mark.parametrize("fold", [True, False])
def test_no_text_is_in_two_splits_in_any_spelling(words, fold):
    texts, labels = words(ski=300, nen=300)
    spellings = [*texts, *map(str.upper, texts), *(f" {text}" for text in texts)]
    _, (train, validation, _) = split_texts(spellings, labels + labels[::-1] + labels, fold=fold)
    assert len(train) + len(validation) == len(spellings)
    assert 0.05 < len(validation) / len(spellings) < 0.15
    assert {text.strip().lower() for text in train}.isdisjoint(map(str.lower, validation))


@pytest.mark.parametrize("seed", range(5))
def test_small_classes_are_never_held_out(words, seed):
    texts, _ = words(ski=300)
    dataset, _ = split_texts(texts, np.arange(300) // 3, seed=seed)
    assert (len(dataset.train), len(dataset.classes)) == (300, 100)


def test_a_split_column_is_obeyed():
    texts, labels = ["ab", "ba", "aa", "bb", "zz", "q"], ["x", "y", "x", "y", "new", "x"]
    dataset, parts = split_texts(texts, labels, ["train", "Train ", "val", "test", "test", None])
    assert parts == [["ab", "ba"], ["aa"], ["bb", "zz"]]
    assert (dataset.classes, dataset.test.labels.tolist()) == (("x", "y"), [1, -1])
    assert dataset.vocabulary.characters == "ab"
    assert dataset.notes == ["Skipped 1 row with no split."]


def test_the_commonest_texts_are_never_held_out(words):
    texts, labels = words(ski=300, nen=300)
    common = slice(None, None, 6)
    _, (_, validation, _) = split_texts(texts + texts[common] * 20, labels + labels[common] * 20)
    assert validation
    assert set(validation).isdisjoint(texts[common])


def test_texts_that_could_not_be_scored_are_trained_on_instead_of_held_out():
    texts = [chr(0x4E00 + k) for k in range(400)]
    found = prepare_dataset(
        texts, ["x", "y"] * 200, None, None, Vocabulary("", True), validation_fraction=0.1, seed=0
    )
    assert (len(found.train), len(found.vocabulary.characters)) == (400, 400)
    assert "trained on instead" in found.notes[0]
