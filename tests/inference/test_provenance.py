import hashlib
import json
import re
import shutil
from importlib.metadata import version

import elman
from tests.processes import ROOT

OLD_MODEL_PATH = ROOT / "tests" / "data" / "format1_float.elman"


def hash_file(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_hash_is_that_of_the_file_in_any_format():
    assert elman.load(OLD_MODEL_PATH).scorer.provenance.sha256 == hash_file(OLD_MODEL_PATH)


def test_unsaved_model_has_the_hash_of_its_future_file(tiny_model, tiny_model_path):
    assert tiny_model.scorer.provenance.sha256 == hash_file(tiny_model_path)


def test_hash_describes_the_loaded_model_after_its_file_is_replaced(tiny_model_path, tmp_path):
    path = shutil.copy(tiny_model_path, tmp_path / "model.elman")
    model = elman.load(path)
    elman.load(OLD_MODEL_PATH).save(path)
    assert model.scorer.provenance.sha256 == hash_file(tiny_model_path)


def test_only_name_models_get_the_caveat(book_model):
    assert "nationality" in elman.load().scorer.provenance.format_methods()
    assert "nationality" not in book_model.scorer.provenance.format_methods()


def test_citation_file_matches_the_package(book_model):
    text = (ROOT / "CITATION.cff").read_text(encoding="utf-8")
    fields = dict(re.findall(r'^(title|version): (".*")$', text, re.M))
    assert json.loads(fields["version"]) == elman.__version__ == version("elman")
    assert json.loads(fields["title"]) in book_model.scorer.provenance.format_citation()
