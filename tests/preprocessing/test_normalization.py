import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from elman.preprocessing.labels import normalize_label
from elman.preprocessing.normalization import normalize_texts
from elman.preprocessing.status import EMPTY, OK, TOO_LONG
from elman.preprocessing.utf8 import Utf8Array, to_utf8
from tests.inference.cpu.reference import fold_text

TRICKY = "aIiİıΣσςάΆᾴßẞﬃ㍿김ǆ \t\u00a0\u200d\0’´–\u0301\u0307\u0323\u0327\u05b0\u3099"
text_lists = st.lists(st.text(st.sampled_from(TRICKY) | st.characters(codec="utf-8"), max_size=12))
repeatable = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def normalize_strings(texts, *, fold=True):
    result = normalize_texts(to_utf8(texts), fold=fold)
    return [result.characters(row) for row in range(len(texts))]


def get_statuses(texts, *, fold=True):
    return normalize_texts(to_utf8(texts), fold=fold).status.tolist()


@repeatable
@given(text_lists)
def test_folding_matches_the_documented_rules(texts):
    expected = list(map(fold_text, texts))
    assert normalize_strings(texts) == expected
    assert get_statuses(texts) == [OK if text else EMPTY for text in expected]


def test_every_character_of_the_basic_plane():
    texts = [f"a{chr(point)}\u0323" for point in range(0x10000) if not 0xD800 <= point < 0xE000]
    assert normalize_strings(texts) == list(map(fold_text, texts))


def test_case_and_unicode_form_never_matter_for_letters():
    letters = [chr(point) for point in range(0x3000) if chr(point).isalpha()]
    expected = normalize_strings(letters)
    assert normalize_strings([letter.upper() for letter in letters]) == expected
    assert normalize_strings([letter.lower() for letter in letters]) == expected
    assert (
        normalize_strings([unicodedata.normalize("NFD", letter) for letter in letters]) == expected
    )


@repeatable
@given(text_lists)
def test_unfolded_text_stays_as_typed(texts):
    assert normalize_strings(texts, fold=False) == [text if text.strip() else "" for text in texts]


@pytest.mark.parametrize(
    ("expected", "spellings"),
    [
        ("ivanov", ["IVANOV", " Ivanov ", "\ufeffIva\u00adnov\r\n", "Ｉｖａｎｏｖ", "Iva\0nov"]),
        ("o'brien", ["O'Brien", "O’Brien", "O`Brien", "O´Brien", "OʼBrien"]),
        ("a-b c", ["A–B  C", "a‑b\u00a0c", "a−b\tc"]),
        ("mu\u0308ller", ["Müller", "MU\u0308LLER"]),
        ("yilmaz", ["Yılmaz", "YILMAZ", "YİLMAZ"]),
        ("παπαδοπουλοσ", ["Παπαδόπουλος", "ΠΑΠΑΔΟΠΟΥΛΟΣ"]),
        ("e\u0323\u0302", ["ệ", "ê\u0323", "ẹ\u0302"]),
        ("strauss", ["Strauß", "STRAUSS"]),
    ],
)
def test_spellings_that_are_one_text(expected, spellings):
    assert set(normalize_strings(spellings)) == {expected}


@pytest.mark.parametrize("fold", [True, False])
@pytest.mark.parametrize("character", ["a", "ᾂ", "🙂", "\u0301"])
def test_the_limit_counts_characters(character, fold):
    texts = [character * 1000, character * 1001, character * 100_000, "a"]
    assert get_statuses(texts, fold=fold) == [OK, TOO_LONG, TOO_LONG, OK]
    assert normalize_strings(texts, fold=fold)[1:] == ["", "", "a"]


def test_half_a_surrogate_pair_is_a_replacement_character():
    assert normalize_strings(["a\ud800b", "\udfff"]) == ["a\ufffdb", "\ufffd"]


@repeatable
@given(st.lists(st.binary(max_size=8) | st.sampled_from([b"\xc3", b"\xf0\x9f", b"\xff" * 5])))
def test_invalid_utf8_stays_within_its_own_row(cells):
    cells = [part for cell in cells for part in (cell, "É".encode())]
    bounds = np.cumsum([0, *map(len, cells)])
    data = np.frombuffer(b"".join(cells), np.uint8)
    result = normalize_texts(Utf8Array(data, bounds[:-1], bounds[1:]), fold=True)
    texts = [result.characters(row) for row in range(len(cells))]
    assert result.starts[-1] <= len(result.tokens)
    assert set(texts[1::2]) <= {"e\u0301"}
    assert "".join(texts).encode().decode() == "".join(texts)


def test_label_keys_keep_accents_and_words():
    assert (
        normalize_label(" South  KOREAN ")
        == normalize_label("south korean")
        != normalize_label("South African")
    )
    assert normalize_label("Cafe\u0301") == normalize_label("CAFÉ") != normalize_label("cafe")
