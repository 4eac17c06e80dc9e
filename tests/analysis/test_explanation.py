import json
import unicodedata

import pytest

import elman
from elman import ElmanError
from elman.analysis.explanation import MAX_SPANS


@pytest.mark.parametrize("name", ["tiny_model", "book_model"])
def test_values_equal_predictions_of_shortened_texts(request, name):
    model, text = request.getfixturevalue(name), "Kowalski"
    result, prediction = model.explain(text), model.predict(text, top=5)
    assert [entry.label for entry in result.top] == prediction.top_labels[0]
    assert (result.label, result.probability) == (prediction.label[0], prediction.probability[0])
    code = model.classes.index(result.label)
    for index, span in enumerate(result.characters):
        ablated = model.predict_proba(text[:index] + text[index + 1 :])[0, code]
        assert span.effect == pytest.approx(result.probability - ablated, abs=1e-6)
        assert span.effect * span.log_odds >= 0
        assert span.belief == model.predict_proba(text[: index + 1])[0, code]
        assert span.leader == model.predict(text[: index + 1]).label[0]
    assert result.characters[-1].belief == result.probability


def test_combining_mark_joins_its_base_character(tiny_model):
    composed, decomposed = (
        tiny_model.explain(unicodedata.normalize(form, "Müller")) for form in ("NFC", "NFD")
    )
    assert decomposed.characters[1].text == "u\u0308"
    assert [p.effect for p in composed.characters] == [p.effect for p in decomposed.characters]


@pytest.mark.parametrize("text", ["a", " Rossi ", "ab" * 499, "Rossi" + " " * 500, "\u0301ab\0"])
def test_spans_are_bounded_and_concatenate_to_the_text(tiny_model, text):
    data = json.loads(json.dumps(tiny_model.explain(text).to_dict(), allow_nan=False))
    assert "".join(span["text"] for span in data["characters"]) == text
    assert len(data["characters"]) <= MAX_SPANS


@pytest.mark.parametrize(
    ("text", "status"),
    [(None, "empty"), (" ", "empty"), ("🙂", "unknown_characters"), ("a" * 100_000, "too_long")],
    ids=range(4),
)
def test_an_unscored_text_has_only_its_status(tiny_model, text, status):
    result = tiny_model.explain(text)
    assert (result.status, result.label, result.top, result.characters) == (status, None, [], [])


def test_list_argument_raises(tiny_model):
    with pytest.raises(ElmanError, match="one text"):
        tiny_model.explain(["Rossi"])


@pytest.fixture(scope="module")
def world():
    return elman.load()


@pytest.mark.parametrize("text", ["Dr. Jennifer A. Kowalski", "Kowalski, Jennifer"])
@pytest.mark.parametrize(
    "options",
    [{}, {"level": "region"}, {"groups": {"Polish": "Slavic", "Czech": "Slavic"}}],
    ids=["classes", "regions", "groups"],
)
@pytest.mark.filterwarnings("ignore::elman.errors.InputWarning")
def test_each_part_has_the_prediction_from_it_alone(world, text, options):
    result = world.explain(text, top=2, **options)
    assert result.label == world.predict(text, **options).label[0]
    assert [(part.text, part.role) for part in result.parts] == [
        ("Jennifer", "given"),
        ("Kowalski", "surname"),
    ]
    expected = world.predict("Kowalski", top=2, probabilities=True, **options)
    given, surname = result.parts
    assert [entry.label for entry in surname.top] == expected.top_labels[0]
    code = list(expected.classes).index(result.label)
    assert surname.support == pytest.approx(expected.probabilities[0, code], abs=1e-6)
    if not options:
        given_model = elman.Classifier(world.model.full_names.given)
        assert given.top[0].label == given_model.predict("Jennifer").label[0]
    assert given.support < surname.support


def test_parts_follow_name_format(world, tiny_model):
    parts = world.explain("Martin Thomas", name_format="surname-first").parts
    assert {part.role: part.text for part in parts} == {"surname": "Martin", "given": "Thomas"}
    assert world.explain("Martin Thomas", name_format="surname").parts == []
    assert tiny_model.explain("Martin Thomas").parts == []


def test_unscorable_part_has_no_evidence(world):
    result = world.explain("Kowalski, ᚠᚢᚦᚨᚱᚲ")
    assert [(part.support, part.top) for part in result.parts if part.role == "given"] == [
        (None, [])
    ]
    json.dumps(result.to_dict(), allow_nan=False)
