"""Fine-tuning the bundled model on full names."""

import itertools

import numpy as np
import pytest

import elman

NAMES = {
    "Italian": ("Giuseppe Francesca Lorenzo Chiara Matteo", "Rossi Bianchi Ferrari Esposito Ricci"),
    "Polish": (
        "Wojciech Agnieszka Grzegorz Katarzyna Zbigniew",
        "Nowak Kowalski Mazur Wozniak Dudek",
    ),
    "Korean": ("Ji-hoon Min-jun Seo-yeon Hyun-woo Eun-ji", "Kim Choi Jeong Yoon Kwon"),
    "English": ("Margaret Nigel Graham Gillian Trevor", "Smith Taylor Wright Walker Wood"),
}
# Each pair has one surname, so only the given names can tell them apart.
UNSEEN = {
    "Sung-min Lee": "Korean",
    "Geoffrey Lee": "English",
    "Lombardi, Gianluca": "Italian",
    "Dr. Przemyslaw Szymanski": "Polish",
}
ROWS = [
    (given, surname, label)
    for label, parts in NAMES.items()
    for given, surname in itertools.product(*map(str.split, parts))
]
GIVEN, SURNAMES, LABELS = map(list, zip(*ROWS, strict=True))
FULL_NAMES = list(map("{} {}".format, GIVEN, SURNAMES))


@pytest.fixture(scope="module")
def world():
    return elman.load(threads=1)


@pytest.fixture(scope="module")
def tuned(world, tmp_path_factory):
    path = tmp_path_factory.mktemp("tuned") / "tuned.elman"
    elman.train(FULL_NAMES, LABELS, base=world, epochs=2, hold_out=0.3, threads=1).save(path)
    return elman.load(path)


def test_result_reads_full_names_and_has_a_sample_of_each_kind(tuned):
    result = tuned.predict(list(UNSEEN), coverage=0.9)
    assert result.label == list(UNSEEN.values())
    assert tuned.predict(["Lee", "Lee"], given=["Sung-min", "Geoffrey"]).label == [
        "Korean",
        "English",
    ]
    assert len(tuned.model.held_out.labels) == len(tuned.model.full_names.held_out.labels) >= 20


def test_given_column_gives_the_same_model_as_whole_names(world, tuned):
    model = elman.train(
        SURNAMES, LABELS, given=GIVEN, base=world, epochs=2, hold_out=0.3, threads=1
    )
    expected = tuned.predict_proba(list(UNSEEN))
    np.testing.assert_allclose(model.predict_proba(list(UNSEEN)), expected, atol=0.05)


@pytest.mark.parametrize("texts", [FULL_NAMES, SURNAMES], ids=["full names", "surnames"])
def test_renamed_and_grouped_labels_inherit_the_given_name_model(world, texts):
    names = {
        "Italian": "continental",
        "Polish": "continental",
        "Korean": "KR",
        "English": "English",
    }
    model = elman.train(texts, [names[label] for label in LABELS], base=world, epochs=2, threads=1)
    assert model.predict(list(UNSEEN)).label == [names[label] for label in UNSEEN.values()]


def test_new_labels_are_learnt_from_given_names(world):
    women = {"Francesca", "Chiara", "Agnieszka", "Katarzyna", "Margaret", "Gillian"}
    model = elman.train(FULL_NAMES, [given in women for given in GIVEN], base=world, threads=1)
    assert model.predict(["Chiara Lombardi", "Lorenzo Lombardi"]).label == ["True", "False"]


def test_users_labels_overrule_the_base(world):
    exceptions = {"Giovanni Moretti": "Polish", "Stanislaw Lewandowski": "English"}
    texts, labels = [*FULL_NAMES, *exceptions], [*LABELS, *exceptions.values()]
    model = elman.train(texts, labels, base=world, epochs=2, threads=1)
    assert model.predict(texts).label == labels


def test_names_are_scored_whole_without_reads_names(world):
    model = elman.train(
        FULL_NAMES, LABELS, base=world, reads_names=False, epochs=1, threads=1
    ).model
    assert (model.reads_names, model.full_names) == (False, None)


def test_given_is_refused_without_a_full_name_base():
    with pytest.raises(elman.ElmanError, match="given= needs a base model that parses full names"):
        elman.train(SURNAMES, LABELS, given=GIVEN)
