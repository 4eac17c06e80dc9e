import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from elman.preprocessing.deduplication import TextFactorizer
from elman.preprocessing.normalization import normalize_texts
from elman.preprocessing.status import OK, TOO_LONG
from elman.preprocessing.utf8 import to_utf8


def check_against_dictionary(batches):
    factorizer, seen = TextFactorizer(), {}
    for batch in batches:
        known, expected = len(seen), [seen.setdefault(text, len(seen)) for text in batch]
        assert factorizer.factorize(to_utf8(batch)).tolist() == expected
        assert factorizer.texts(known).to_strings() == list(seen)[known:]
    assert factorizer.texts().to_strings() == list(seen)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.lists(st.text("aA é\0", max_size=4), max_size=30), max_size=6))
def test_indices_follow_first_appearance(batches):
    check_against_dictionary(batches)


def test_indices_survive_growth():
    random = np.random.default_rng(0)
    sizes = (1, 10, 1000, 3, 50_000, 20_000)
    check_against_dictionary([random.integers(60_000, size=n).astype(str).tolist() for n in sizes])


def test_overlong_texts_are_cut_but_stay_overlong():
    factorizer = TextFactorizer()
    indices = factorizer.factorize(to_utf8(["🙂" * 1000, "🙂" * 1001, "a" * 1_000_000]))
    assert factorizer.bytes < 20_000
    assert normalize_texts(factorizer.texts(), fold=True).status[indices].tolist() == [
        OK,
        *[TOO_LONG] * 2,
    ]
