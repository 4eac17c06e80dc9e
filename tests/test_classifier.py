import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import elman
from tests.processes import ROOT, run_python

SAVED = ROOT / "tests" / "data" / "format1_known.elman"


@pytest.fixture(params=["tiny_model", "book_model"])
def model(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("repeats", [1, 30])
@pytest.mark.parametrize(
    "texts",
    [["Singh", "Singh", "García", "Garcia"], ["Rossi", "", "Tanaka", "Rossi", "???", "Kowalski"]],
)
def test_each_row_equals_its_text_alone(model, texts, repeats):
    alone = [model.predict(text).to_arrow().to_pylist() for text in texts]
    assert model.predict(texts * repeats).to_arrow().to_pylist() == [r for [r] in alone] * repeats


@pytest.mark.parametrize("repeats", [1, 30])
def test_statuses(model, repeats):
    rows = [(text, "empty") for text in (None, float("nan"), pd.NA, "", "  ")]
    rows += [(text, "ok") for text in ("NA", "NULL", "None", "Nan", "True", "a" * 1000)]
    rows += [(text, "unknown_characters") for text in ("12345", "🙂", "\ud800")]
    rows += [("a" * 100_000, "too_long"), ("Rossi", "ok")]
    texts, statuses = map(list, zip(*rows * repeats, strict=True))
    result, scored = model.predict(texts), np.array(statuses) == "ok"
    assert result.status == statuses
    assert [label is not None for label in result.label] == scored.tolist()
    assert_array_equal(np.isnan(result.probability), ~scored)
    probabilities = model.predict_proba(texts)
    assert (probabilities.dtype, probabilities.shape[1]) == (np.float32, len(model.classes))
    assert np.isnan(probabilities[~scored]).all()
    assert_allclose(probabilities[scored].sum(axis=1), 1, atol=1e-5)


def test_no_texts(model):
    assert model.predict([]).label == []
    assert model.predict([], top=2).to_arrow().num_rows == 0
    assert model.predict_proba([]).shape == (0, len(model.classes))


def test_the_same_text_gives_the_same_numbers(model):
    assert len({model.predict_proba("Tanaka").tobytes() for _ in range(100)}) == 1


@pytest.mark.parametrize(
    "group",
    [
        ["IVANOV", "ivanov", " Ivanov "],
        ["O'Brien", "O’Brien"],
        ["Müller", "Mu\u0308ller"],
        ["Yılmaz", "YILMAZ"],
    ],
)
def test_one_result_per_spelling_group(tiny_model, group):
    assert tiny_model.predict(group).status == ["ok"] * len(group)
    assert len({row.tobytes() for row in tiny_model.predict_proba(group)}) == 1


def test_the_book_recipe_keeps_case(book_model):
    assert not np.array_equal(*book_model.predict_proba(["Rossi", "rossi"]))


@pytest.mark.parametrize("text", ["García López", "Garcia-Smith", "van der Berg", "Smith Jr."])
def test_every_part_counts(tiny_model, text):
    parts = text.replace("-", " ").split()
    assert len({row.tobytes() for row in tiny_model.predict_proba([text, *parts])}) == 1 + len(
        parts
    )


def test_top_labels_are_the_most_probable_in_order(model, sample):
    result, probabilities = model.predict(sample[0], top=99), model.predict_proba(sample[0])
    order = np.argsort(-probabilities, axis=1, kind="stable")
    assert result.top_labels == np.array(model.classes)[order].tolist()
    assert_array_equal(result.top_probabilities, np.take_along_axis(probabilities, order, axis=1))


def test_uncertain_rows_keep_their_probability(tiny_model, sample):
    plain = tiny_model.predict(sample[0])
    cut = float(np.median(plain.probability))
    result = tiny_model.predict(sample[0], min_probability=cut)
    assert_array_equal(result.probability, plain.probability)
    assert result.status == ["uncertain" if p < cut else "ok" for p in plain.probability]
    assert [label is None for label in result.label] == (plain.probability < cut).tolist()


def test_a_prior_follows_bayes_rule(tiny_model, sample):
    counts = np.arange(1.0, len(tiny_model.classes) + 1)
    expected = tiny_model.predict_proba(sample[0]) * counts / tiny_model.model.prior
    result = tiny_model.predict_proba(
        sample[0], prior=dict(zip(tiny_model.classes, counts, strict=True))
    )
    assert_allclose(result, expected / expected.sum(axis=1, keepdims=True), atol=1e-6)


def test_a_region_adds_up_its_classes(tiny_model, sample):
    regions = ("West",) * 3 + ("East",) * (len(tiny_model.classes) - 3)
    model = elman.Classifier(replace(tiny_model.model, regions=regions))
    classes, texts = model.predict_proba([*sample[0], ""]), [*sample[0], ""]
    expected = np.stack([classes[:, 3:].sum(axis=1), classes[:, :3].sum(axis=1)], axis=1)
    assert model.regions == ["East", "West"]
    assert_allclose(model.predict_proba(texts, level="region"), expected, atol=1e-5)
    assert model.predict("", level="region").label == [None]


def test_sets_start_with_the_label_and_grow_with_coverage(tiny_model, sample):
    small, large = (tiny_model.predict([*sample[0], ""], coverage=c) for c in (0.5, 0.9))
    assert small.sets[-1] is None
    for label, few, many in zip(small.label[:-1], small.sets, large.sets, strict=False):
        assert few[0] == label
        assert many[: len(few)] == few
    assert small.sets != large.sets


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"top": 0}, "top"),
        ({"min_probability": 1.5}, "0 to 1"),
        ({"min_probability": float("nan")}, "0 to 1"),
        ({"coverage": 90}, "0.9"),
        ({"level": "region"}, "no level"),
        ({"prior": {"Martian": 1}}, "Martian"),
        ({"prior": {"Polish": -1}}, "at least 0"),
    ],
)
def test_bad_options_are_named(tiny_model, options, message):
    with pytest.raises(elman.ElmanError, match=message):
        tiny_model.predict("Rossi", **options)


def test_importing_and_predicting_stay_light():
    script = f"""
import sys, threading, elman
print(sorted({{"torch", "pandas", "numba", "pyarrow"}} & set(sys.modules)))
print(elman.load({str(SAVED)!r}).predict(["Kowalski"] * 100).label[0])
print(sorted({{"torch", "pandas", "pyarrow", "rich"}} & set(sys.modules)), threading.active_count())
"""
    assert run_python("-c", script).splitlines() == ["[]", "Polish", "[] 1"]


def test_kernels_run_where_no_cache_directory_is_writable(tmp_path):
    # Unlike permissions, a file with the cache directory's name also stops root.
    package = tmp_path / "elman"
    ignored = shutil.ignore_patterns("__pycache__", "*.elman")
    shutil.copytree(ROOT / "src" / "elman", package, ignore=ignored)
    for directory in (package / "preprocessing", tmp_path):
        (directory / "__pycache__").touch()
    script = """
from elman import classifier
from elman.preprocessing import utf8
print(classifier.__file__, utf8.to_utf8(["a", "b"]).to_strings(), sep="\\n")
"""
    blocked = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], tmp_path / "__pycache__")
    output = run_python("-c", script, PYTHONPATH=tmp_path, **blocked)
    assert output.splitlines() == [str(package / "classifier.py"), "['a', 'b']"]
    assert not list(tmp_path.rglob("*.nbi"))
