"""The fixtures were pickled by elman 0.1, from format4_known.elman and examples/surnames.csv."""

import json
import pickle

import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import elman
from elman.model.serialization import serialize_model
from tests.processes import ROOT, run_python

DATA = ROOT / "tests" / "data"
SCRIPT = ROOT / "scripts" / "migrate_pickle.py"


def migrate_pickle(name, directory):
    run_python(SCRIPT, DATA / name, directory / name)
    return pickle.loads((directory / name).read_bytes())


def test_classifier_keeps_its_model_and_thread_count(tmp_path):
    classifier = migrate_pickle("classifier_0.1.pickle", tmp_path)
    expected = elman.load(DATA / "format4_known.elman")
    assert serialize_model(classifier.model) == serialize_model(expected.model)
    assert classifier.scorer.threads == 1


def test_pipeline_keeps_its_predictions_and_parameters(tmp_path):
    pipeline = migrate_pickle("pipeline_0.1.pickle", tmp_path)
    expected = json.loads((DATA / "pipeline_0.1.json").read_text())
    assert pipeline.predict(expected["texts"]).tolist() == expected["labels"]
    assert_allclose(pipeline.predict_proba(expected["texts"]), expected["probabilities"], atol=1e-5)
    assert clone(pipeline)[-1].epochs == 3


def test_existing_output_is_not_overwritten(tmp_path):
    (tmp_path / "new").write_text("content")
    with pytest.raises(AssertionError, match="new exists"):
        run_python(SCRIPT, DATA / "classifier_0.1.pickle", tmp_path / "new")
    assert (tmp_path / "new").read_text() == "content"
