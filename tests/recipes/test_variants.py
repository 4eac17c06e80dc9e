"""Spellings made by rule. The expected ones are model-labelled."""

import pandas as pd
import pytest

from recipes.world.feminine import WOMEN, with_feminine_forms
from recipes.world.scripts import with_romanised


def rows_of(origin, people, script="Latin", bearers=0.0):
    rows = pd.DataFrame({"surname": list(people), "people": map(float, people.values())})
    return rows.assign(origin=origin, script=script, bearers=bearers)


def people_of(rows):
    return rows.groupby("surname").people.sum().to_dict()


@pytest.mark.parametrize(
    ("origin", "man", "women"),
    [
        ("Russian", "ivanov", "ivanova"),
        ("Russian", "pushkin", "pushkina"),
        ("Russian", "kovalevskiy", "kovalevskaya"),
        ("Ukrainian", "zelenskyi", "zelenska"),
        ("Ukrainian", "shevchenko", ""),
        ("Macedonian", "petrovski", "petrovska"),
        ("Polish", "nowicki", "nowicka"),
        ("Polish", "nowak", ""),
        ("Czech", "novák", "nováková"),
        ("Czech", "svoboda", "svobodová"),
        ("Czech", "jelínek", "jelínková"),
        ("Czech", "novotný", "novotná"),
        ("Czech", "krejčí", ""),
        ("Czech", "nováková", ""),
        ("Lithuanian", "kazlauskas", "kazlauskienė kazlauskaitė"),
        ("Lithuanian", "stankevičius", "stankevičienė stankevičiūtė"),
        ("Latvian", "bērziņš", "bērziņa"),
        ("Greek", "papadopoulos", "papadopoulou"),
        ("Greek", "ioannidis", "ioannidou"),
        ("Greek", "papadakis", "papadaki"),
        ("Icelandic", "jónsson", "jónsdóttir"),
        ("Swedish", "jonsson", ""),
        ("Central Asian", "lin", ""),
    ],
)
def test_feminine_forms(origin, man, women):
    shares = {name: WOMEN / len(women.split()) for name in women.split()}
    expected = shares | {man: 1 - sum(shares.values())}
    assert people_of(with_feminine_forms(rows_of(origin, {man: 1}))) == pytest.approx(expected)


@pytest.mark.parametrize(("before", "after"), [(10, 100 * WOMEN), (70, 70)])
def test_women_already_there_count(before, after):
    rows = with_feminine_forms(rows_of("Russian", {"orlov": 100 - before, "orlova": before}))
    assert people_of(rows) == pytest.approx({"orlov": 100 - after, "orlova": after})


@pytest.mark.parametrize(
    ("origin", "native", "latin"),
    [
        ("Ukrainian", "григоренко", "hryhorenko"),
        ("Russian", "григорьев", "grigorev"),
        ("Bulgarian", "първанов", "parvanov"),
        ("Greek", "παπαδόπουλος", "papadopoulos"),
        ("Armenian", "հարությունյան", "harutyunyan"),
        ("Georgian", "კალანდაძე", "kalandadze"),
    ],
)
def test_listed_names_are_romanised_and_counted_ones_are_not(origin, native, latin):
    rows = with_romanised(rows_of(origin, {native: 5}, script="Other", bearers=3.0))
    assert people_of(rows) == {native: 5, latin: 2}
