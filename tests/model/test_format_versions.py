"""Saved models keep their predictions. tests/data/make_models.py makes those of a new format."""

import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose, assert_equal

import elman
from elman.model.serialization import FORMAT_VERSION
from tests.inference.cpu.reference import Reference

DATA = Path(__file__).parent.parent / "data"
KINDS = ("book", "float", "known")


def test_every_format_has_fixtures():
    for version in range(1, FORMAT_VERSION + 1):
        assert len(list(DATA.glob(f"format{version}_*.elman"))) == 3 + (version >= 5)


@pytest.mark.parametrize("path", sorted(DATA.glob("format*.elman")), ids=lambda path: path.stem)
def test_saved_predictions(path):
    model = elman.load(path)
    for line in path.with_suffix(".jsonl").read_text().splitlines():
        text, status, label, probabilities = json.loads(line)
        result = model.predict(text, probabilities=True)
        assert (result.status, result.label) == ([status], [label])
        if label:
            assert_allclose(result.probabilities[0], probabilities, atol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION))
def test_earlier_formats_are_saved_again_whole(version, kind, tmp_path):
    path = DATA / f"format{version}_{kind}.elman"
    elman.load(path).save(tmp_path / "again")
    before, after = Reference(path), Reference(tmp_path / "again")
    added = [after.model.pop(key) for key in ("reads_names", "full_names", "settings")]
    assert added == [False, None, ""]
    if version < 4 and (known := after.model["known"]):
        assert (known.pop("bits"), known.pop("public")) == (2, False)
    if version < 3 and (models := after.model["network"]["language_models"]):
        assert models.pop("arbiter") is None
    if version == 1:
        assert after.model["network"].pop("language_models") is None
        assert after.model["calibration"].pop("mixing") is None
    assert after.model == before.model
    assert_equal(after.tensors, before.tensors)


@pytest.mark.parametrize("kind", KINDS)
def test_the_documented_formulas_give_the_saved_predictions(kind):
    path = DATA / f"format{FORMAT_VERSION}_{kind}.elman"
    rows = map(json.loads, path.with_suffix(".jsonl").read_text().splitlines())
    texts, expected = zip(*((row[0], row[3]) for row in rows if row[3]), strict=True)
    assert_allclose(Reference(path).probabilities(texts), expected, atol=1e-5)


@pytest.mark.parametrize("kind", [*KINDS, "names"])
def test_saving_again_writes_the_same_format(kind, tmp_path):
    path = DATA / f"format{FORMAT_VERSION}_{kind}.elman"
    elman.load(path).save(tmp_path / "again")
    before, after = Reference(path), Reference(tmp_path / "again")
    assert after.model == before.model
    assert {n: t.tobytes() for n, t in after.tensors.items()} == {
        n: t.tobytes() for n, t in before.tensors.items()
    }
