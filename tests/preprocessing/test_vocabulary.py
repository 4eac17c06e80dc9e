import numpy as np
import pytest

from elman.preprocessing.normalization import normalize_texts
from elman.preprocessing.status import STATUSES
from elman.preprocessing.utf8 import to_utf8
from elman.preprocessing.vocabulary import Vocabulary


def test_ids_follow_the_characters_between_boundary_tokens():
    tokens, starts, _ = Vocabulary("ba", fold=True).encode(to_utf8(["Ab\U0010ffff", "", "B"]))
    assert starts.tolist() == [0, 5, 7, 10]
    assert tokens[:10].tolist() == [2, 5, 4, 1, 3, 2, 3, 2, 4, 3]


def test_an_unfolded_vocabulary_tells_cases_apart():
    assert Vocabulary("aA", fold=False).encode(to_utf8(["Aa"])).tokens[1:3].tolist() == [5, 4]


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("ab", "ok"),
        ("a1", "ok"),
        ("a12", "unknown_characters"),
        ("🙂", "unknown_characters"),
        ("- . -", "unknown_characters"),
        ("1-2-a", "unknown_characters"),
        ("a. ' .", "ok"),
        ("ậ", "ok"),
        (" ", "empty"),
        ("1" * 1001, "too_long"),
    ],
    ids=lambda value: value[:20],
)
def test_only_letters_count_as_known_or_unknown(text, status):
    assert STATUSES[Vocabulary("ab-", fold=True).encode(to_utf8([text])).status[0]] == status


def test_extending_keeps_old_ids_and_adds_the_commonest_first():
    texts = normalize_texts(to_utf8(["xyy", "qqqq", "aa", ""]), fold=True)
    extended = Vocabulary("ba", fold=True).extend_with(texts, np.array([True, False, True, True]))
    assert (extended.characters, len(extended)) == ("bayx", 8)
