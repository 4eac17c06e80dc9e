"""Predictions from full names. The expected origins are model-labelled."""

import random
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

import elman
from elman.names.parser import KNOWN_ORDER
from elman.names.people import split_people
from elman.names.plain_words import find_plain_words
from elman.preprocessing.utf8 import to_utf8


@pytest.fixture(scope="module")
def world():
    return elman.load()


@pytest.mark.parametrize(
    ("text", "origin"),
    [
        ("Jennifer Kowalski", "Polish"),
        ("Yilmaz, Michael", "Turkish"),
        ("David Tanaka", "Japanese"),
        ("Ji-hoon Lee", "Korean"),
        ("Margaret Lee", "English"),
        ("Wai Man Lee", "Chinese"),
        ("Raquel Martin", "Spanish"),
        ("Thierry Martin", "French"),
        ("សុខ ចាន់", "Khmer"),
        ("အောင် ကျော်", "Burmese"),
        ("አበበ ተስፋዬ", "Ethiopian"),
        ("முருகன் சுப்பிரமணியம்", "Indian"),
        ("شہباز چوہدری", "Pakistani"),
    ],
)
def test_full_name_has_expected_origin(world, text, origin):
    assert world.predict(text).label == [origin]


def test_hokkien_surnames_are_chinese(world):
    top_labels = world.predict(["Teo", "Chua", "Yap", "Tay"], top=2).top_labels
    assert all("Chinese" in labels for labels in top_labels)


def test_columns_follow_the_documented_formula(world):
    model, parameters = world.model, world.model.full_names
    surnames, given_names = ["Lee", "Martin", "Zyxbergson"], ["Margaret", "Raquel", "Qwenda"]
    surname = elman.Classifier(replace(model, reads_names=False, full_names=None))
    given = elman.Classifier(parameters.given).predict_proba(given_names).astype(float)
    mixing = (given @ parameters.mobility)[:, None]
    expected = (
        model.prior
        * np.exp(parameters.structure[KNOWN_ORDER, 1, 1])
        * (surname.predict_proba(surnames) / model.prior) ** parameters.exponents[0]
        * ((1 - mixing) * given / model.prior + mixing) ** parameters.exponents[2]
    )
    expected *= (1 - parameters.noise_rate) / expected.sum(axis=1, keepdims=True)
    expected += parameters.noise_rate * model.prior
    np.testing.assert_allclose(
        world.predict_proba(surnames, given=given_names), expected, atol=1e-5
    )


def test_initials_and_missing_given_names_leave_the_surname_unchanged(world):
    expected = world.predict_proba(["Kowalczyk"] * 4)
    texts = ["Kowalczyk J.", "J. R. Kowalczyk", "Kowalczyk, JR", "Dr. Kowalczyk"]
    np.testing.assert_array_equal(world.predict_proba(texts), expected)
    actual = world.predict_proba(["Kowalczyk"] * 4, given=[None, "NA", "J.", "Unknown"])
    np.testing.assert_array_equal(actual, expected)


def test_a_surname_column_is_never_split(world):
    result = world.predict(["Anna Nowak", None], given=["", "Ji-hoon"], details=True)
    assert (result.given, result.surname) == ([None, "Ji-hoon"], ["Anna Nowak", None])
    assert result.label[1] == "Korean"


def test_a_part_of_unknown_characters_is_ignored(world):
    result = world.predict(["ຄຳ Kowalski", "ຄຳ ສີ"])
    assert (result.label, result.status[1]) == (["Polish", None], "unknown_characters")


def test_known_tells_whether_the_surname_is_in_the_count_table(world):
    result = world.predict(["Anna Kowalski", "Anna Zyxqwertski", "NA"], details=True)
    assert result.known == [True, False, None]


def test_sets_use_the_held_out_sample_of_each_kind(world):
    texts, model = ["Lee", "Margaret Lee"], world.model
    sample = model.full_names.held_out
    wrong = replace(sample, labels=(sample.labels + 1) % len(model.classes))
    changed = elman.Classifier(replace(model, full_names=replace(model.full_names, held_out=wrong)))
    before, after = (each.predict(texts, coverage=0.9).sets for each in (world, changed))
    assert after[0] == before[0]
    assert len(after[1]) > 2 * len(before[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"given": ["Anna", "Eva"]}, "2 values for 1 surnames"),
        ({"given": ["Anna"], "name_format": "surname"}, "already separates"),
        ({"name_format": "last-first"}, "must be one of"),
    ],
)
def test_invalid_options_are_refused(world, options, message):
    with pytest.raises(elman.ElmanError, match=message):
        world.predict(["Nowak"], **options)


@pytest.mark.parametrize(
    "options", [{"given": ["Anna"]}, {"details": True}, {"name_format": "given-first"}]
)
def test_other_models_refuse_full_name_options(tiny_model, options):
    with pytest.raises(elman.ElmanError, match="parses full names"):
        tiny_model.predict(["Nowak"], **options)


def test_plain_words_get_the_result_of_the_parser(world):
    generator = random.Random(1)
    alphabet = [*"aaeilnorsNA'-?é¼ЖÃœع", "\u0301", "\u0640"]
    texts = ["".join(generator.choices(alphabet, k=generator.randint(1, 6))) for _ in range(5_000)]
    texts = [text for text in texts if text.strip("\u0640")]
    texts += ["Unknown", "Null", "NULL", "van", "Dr", "LLC"]
    assert 1_000 < find_plain_words(to_utf8(texts)).sum() < 4_000
    plain, parsed = (
        world.predict([text + end for text in texts], probabilities=True) for end in ("", "*")
    )
    assert plain.status == parsed.status
    np.testing.assert_array_equal(plain.probabilities, parsed.probabilities)


def test_invalid_utf8_gets_a_status(world):
    values = [b"\xe1( Rossi", b"Anna \xf0\x90((", b"\xff\xff", b"Li\xffAnna\xffEva"]
    assert len(world.predict(pa.array(values, pa.binary()).view(pa.string())).status) == 4


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("Tanabe K.; Nowak P.; Rossi M.G.", ["Tanabe K.", "Nowak P.", "Rossi M.G."]),
        ("Ito, Ken (100001); Lis, Jan (100002); Lakeside Study Group", ["Ito, Ken", "Lis, Jan"]),
        ("Rossi M, Nowak P, Li X, et al.", ["Rossi M", "Nowak P", "Li X"]),
        ("Rossi, M., Nowak, P., & Li, X.", ["Rossi, M.", "Nowak, P.", "Li, X."]),
        ("Anna Rossi, Piotr Nowak", ["Anna Rossi", "Piotr Nowak"]),
        ('M{\\"u}ller, Eva and Lis, Jan and others', ["Müller, Eva", "Lis, Jan"]),
        ("Ruiz Díaz, María José", ["Ruiz Díaz, María José"]),
        ("Da Silva, Josimar Ribeiro", ["Da Silva, Josimar Ribeiro"]),
        ("Pereira Lima, Ignacio Marrero", ["Pereira Lima, Ignacio Marrero"]),
        ("Eva Berg; Nesterov; Lakeside Hospital", ["Eva Berg", "Nesterov"]),
        ("Smith JA 3rd, Rossi M, Jones K 2nd.", ["Smith JA", "Rossi M", "Jones K"]),
        ("Rossi, M., Suharto, Kumar, A.", ["Rossi, M.", "Suharto", "Kumar, A."]),
        ("Iyer R., Kumar, Singh A.", ["Iyer R.", "Kumar", "Singh A."]),
        ("Rossi M.\r\nZhang W.\r\nSuharto", ["Rossi M.", "Zhang W.", "Suharto"]),
        ("['Maria Rossi', 'Piotr Nowak']", ["Maria Rossi", "Piotr Nowak"]),
        ("Maria Rossi / Wei Zhang", ["Maria Rossi", "Wei Zhang"]),
        ("张伟、李娜", ["张伟", "李娜"]),
        ("Rossi M; Food and Drug Administration; Wang L", ["Rossi M", "Wang L"]),
        ("Rossi, M and Lakeside Study Group and Council, M", ["Rossi, M", "Council, M"]),
        ("Maria\nRossi", ["Maria\nRossi"]),
        ("Monroy G., Javier A.", ["Monroy G., Javier A."]),
        ("", [""]),
    ],
)
def test_a_list_of_people_is_split(world, cell, expected):
    names, offsets = split_people(world.predictor, to_utf8(["Li", cell, "Wu; Xu"]))
    assert names.to_strings() == ["Li", *expected, "Wu", "Xu"]
    assert offsets.tolist() == [0, 1, 1 + len(expected), 3 + len(expected)]
