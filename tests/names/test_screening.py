"""Texts that are not one person's name, and punctuation that must not matter."""

import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import elman
from elman.errors import InputWarning

NOT_NAMES = [
    *["NA", "N/A", "n.a.", "NULL", "null", "None", "nan", "NaN", "<NA>", "\\N", "#N/A", "NA NA"],
    *["Unknown", "UNKNOWN", "[Anonymous]", "et al.", "[No author name available]", "Test User"],
    *["#REF!", "#DIV/0!", "#VALUE!", "(blank)", "Don't know", "No answer", "keine Angabe"],
    *["不明", "Неизвестно", "Dr.", "J. K.", "x", "x" * 50, "AB-1234", "FALSE"],
    *["Lakeside Study Group", "Harbor View Holdings LLC", "Harbor View, Inc.", "北京大学"],
    *["Smith & Sons Ltd", "Bank of Ruritania", "Centers for Rest and Recreation"],
    *["a@example.org", "https://example.org/smith", "221 Baker Street", "Via Roma 12"],
]
NAMES = [
    *["Na", "Null", "Nan", "NAN", "No", "O", "Street", "Blank", "Church", "Bank", "Li Na", "LI NA"],
    *["No Yong Ho", "Lois Lane", "Holland, Sandra", "Jane Doe, Lakeside University"],
    *["Anna Rossi <a@example.org>", "Wei Zhang 0012", "Research Professor Anna Rossi"],
]
LISTS = [
    "Tanabe K.; Nowak P.",
    "Anna Rossi and Piotr Nowak",
    "Rossi & Nowak",
    "Rossi M, Nowak P",
    "Rossi, M., Nowak, P.",
    "Rossi, Anna, Nowak, Piotr",
    "A. Rossi, P. Nowak, and X. Li",
    "Rossi, Anna | Nowak, Piotr",
    "; ".join(["Rossi, Anna"] * 3_000),
]


@pytest.fixture(scope="module")
def world():
    return elman.load()


@pytest.mark.parametrize(
    ("texts", "status"), [(NOT_NAMES, "not_a_name"), (NAMES, "ok"), (LISTS, "multiple_names")]
)
def test_status_of_each_kind_of_text(world, texts, status):
    assert [text[:50] for text in texts if world.predict(text).status != [status]] == []


def test_surname_format_scores_every_text(world):
    texts = [text for text in NOT_NAMES + LISTS if len(text) <= 1_000]
    assert set(world.predict(texts, name_format="surname").status) == {"ok"}


def test_other_models_score_markers(tiny_model):
    assert tiny_model.predict(["NA", "Unknown", "Harbor View LLC"]).status == ["ok"] * 3


@pytest.mark.parametrize("name_format", ["auto", "surname"])
@pytest.mark.parametrize(
    ("clean", "variants"),
    [
        ("Chen", ["Chen.", '"Chen"', "“Chen”", "'Chen'", "Chen*", "Chen†", "Chen,", "(Chen)"]),
        ("Rossi", ["Rossi\ufe0f", "Ros\u034fsi", "\u200bRossi", "Rossi¹", "Rossi12", "- Rossi"]),
        ("辻", ["辻\U000e0100", "「辻」"]),
        ("حداد", ["حـــداد"]),
        ("Müller", ["MÃ¼ller", "MÃœLLER", "M&uuml;ller", "M&amp;#252;ller", 'M{\\"u}ller']),
        ("van der Berg", ["van der Berg.", "<b>van der Berg</b>", "van der Berg Jr."]),
    ],
)
def test_stray_characters_do_not_change_the_result(world, clean, variants, name_format):
    expected, *actual = world.predict_proba([clean, *variants], name_format=name_format)
    assert [v for v, p in zip(variants, actual, strict=True) if not (p == expected).all()] == []


def test_a_column_of_markers_is_reported_over_all_rows(world):
    texts = ["Rossi"] * 6_000 + ["NULL"] * 7_000
    with pytest.warns(InputWarning, match="7,000 of 13,000 texts are not person names"):
        world.predict(texts)
    with pytest.warns(InputWarning, match="name_format='surname'"):
        world.annotate(pa.table({"name": texts}), "name")


def test_random_texts_get_the_same_result_alone_and_in_a_batch(world):
    generator = random.Random(0)
    fragments = [*" ,.;&()\"'-@\\{}1\0", "Li", "van", "J", "Dr", "and", "王", "김", "é", "Ã¼", "NA"]
    fragments += ["Anna", "Rossi", "\u0301", "\ud800", "LLC", "et al", "\ufe0f"]
    texts = ["".join(generator.choices(fragments, k=generator.randint(0, 12))) for _ in range(600)]
    together = world.predict(texts, probabilities=True)
    alone = [world.predict(text, probabilities=True) for text in texts]
    assert together.status == [result.status[0] for result in alone]
    np.testing.assert_array_equal(together.probabilities, [r.probabilities[0] for r in alone])


@pytest.mark.parametrize("source", ["chess", "politicians", "editors"])
def test_few_real_people_are_rejected(world, data_directory, source):
    names = pd.read_csv(data_directory / "people" / f"{source}.csv.gz", keep_default_na=False)[
        "name"
    ]
    assert world.predict(names).status_counts()["not_a_name"] <= len(names) / 1_000
