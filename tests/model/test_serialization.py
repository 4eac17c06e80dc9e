import errno
import json
import os
import pickle
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal

import elman
from elman.errors import ModelFileError
from elman.model.serialization import (
    FORMAT_VERSION,
    deserialize_model,
    serialize_model,
    serialize_tensors,
)
from tests.inference.cpu.reference import Reference
from tests.processes import ROOT, get_numba_cache_directory, run_python

SAVED = ROOT / "tests" / "data" / f"format{FORMAT_VERSION}_names.elman"
DATA = SAVED.read_bytes()


@pytest.fixture
def get_load_error(tmp_path):
    def message(data):
        path = tmp_path / "mine.elman"
        path.write_bytes(data)
        with pytest.raises(ModelFileError, match=r"mine\.elman") as caught:
            elman.load(path)
        return str(caught.value).removeprefix(str(path))

    return message


@pytest.mark.parametrize("name", ["tiny_model", "book_model"])
def test_a_loaded_model_equals_the_saved_one_and_outlives_its_file(name, sample, request, tmp_path):
    model, path = request.getfixturevalue(name), tmp_path / "modèle"
    model.save(path)
    loaded = elman.load(str(path))
    path.write_bytes(b"")
    assert (loaded.classes, loaded.target) == (model.classes, "origin")
    assert loaded.model.card == model.model.card
    assert_array_equal(loaded.predict_proba(sample[0]), model.predict_proba(sample[0]))


def test_an_empty_file(get_load_error):
    assert "is empty" in get_load_error(b"")


@pytest.mark.parametrize("size", [1, 8, 20, 500, len(DATA) // 2, len(DATA) - 1])
def test_a_truncated_file(get_load_error, size):
    assert f"is truncated: it ends early, after {size:,} bytes" in get_load_error(DATA[:size])


@pytest.mark.parametrize(
    "data",
    [
        b"hello\n",
        b"surname,origin\nRossi,Italian\n" * 9,
        pickle.dumps({"weights": [1, 2]}),
        safetensors.numpy.save({"weights": np.ones(3)}),
        safetensors.numpy.save({"weights": np.ones(3)}, {"format": "pt"}),
    ],
    ids=["short", "table", "pickle", "tensors", "tensors with metadata"],
)
def test_a_foreign_file(get_load_error, data):
    assert "is not an elman model" in get_load_error(data)


def test_a_newer_file(get_load_error):
    header = json.dumps({"format": FORMAT_VERSION + 1, "anything": "else"})
    assert "newer elman" in get_load_error(
        safetensors.numpy.save({"x": np.ones(1)}, {"elman": header})
    )


@pytest.mark.parametrize(
    "data",
    [
        DATA[:-1] + bytes([DATA[-1] ^ 1]),
        DATA.replace(b"Polish", b"Polska"),
        DATA.replace(b'format\\": %d' % FORMAT_VERSION, b'format\\": 0'),
        DATA + b"\n",
    ],
    ids=["weight", "label", "format", "tail"],
)
def test_a_damaged_file(get_load_error, data):
    assert "is damaged" in get_load_error(data)


@pytest.mark.parametrize("name", ["missing.elman", "."])
def test_a_path_that_is_no_file(tmp_path, name):
    with pytest.raises(ModelFileError, match="Cannot open the model"):
        elman.load(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("network.readers.1.table.values", lambda table: table[:-1]),
        ("network.readers.0.weights.values", lambda weights: weights * 0 + 17),
        ("network.readers.0.steps", lambda scales: scales * 0),
        ("network.output.bias", lambda bias: bias * np.nan),
        ("network.grams.table.values", lambda table: table[:0]),
        ("network.language_models.keys", lambda keys: keys[::-1].copy()),
        ("network.language_models.arbiter.hidden.bias", lambda bias: bias[1:]),
        ("network.language_models.arbiter.output.values", lambda rows: rows[1:]),
        ("network.language_models.sizes", lambda sizes: sizes * 0),
        ("network.language_models.labels", lambda labels: labels + 1),
        ("calibration.mixing.shares", lambda matrix: matrix * 2),
        ("known.entries", lambda entries: entries | 3),
        ("held_out.labels", lambda labels: labels - 1),
        ("held_out.log_probabilities", lambda logs: -logs),
        ("full_names.given.network.output.bias", lambda bias: bias[1:]),
        ("full_names.roles.codes", lambda codes: codes[1:]),
        ("full_names.structure", lambda structure: structure[1:]),
        ("full_names.mobility", lambda mobility: mobility + 1),
    ],
)
def test_invalid_tensor_is_named_despite_a_matching_checksum(get_load_error, name, change):
    saved = Reference(SAVED)
    tensors = saved.tensors | {name: change(saved.tensors[name])}
    message = get_load_error(serialize_tensors(saved.model, tensors))
    assert f"tensor {name} " in message
    assert "; expected " in message


@pytest.mark.parametrize("bits", [-1, 1, 32])
def test_count_table_labels_must_fit_their_bits(get_load_error, bits):
    saved = Reference(SAVED)
    saved.model["known"]["bits"] = bits
    message = get_load_error(serialize_tensors(saved.model, saved.tensors))
    assert f"is damaged: known.bits is {bits}; expected 2 to 24." in message


def test_bytes_are_the_file_and_are_validated():
    assert serialize_model(deserialize_model(DATA)) == DATA
    with pytest.raises(ModelFileError, match="is truncated"):
        deserialize_model(DATA[:-1])


def test_mutated_files_are_refused_or_run_within_bounds(tmp_path):
    """Set ELMAN_FUZZ_RUNS for a longer search."""
    runs = int(os.environ.get("ELMAN_FUZZ_RUNS", 500))
    checked = {"NUMBA_BOUNDSCHECK": 1, "NUMBA_CACHE_DIR": get_numba_cache_directory("checked")}
    outcomes = json.loads(
        run_python("-m", "tests.inference.cpu.fuzzing", runs, tmp_path, **checked)
    )
    assert outcomes["used"] > runs / 20
    assert outcomes["refused"] > runs / 2


def test_a_failed_save_leaves_the_old_file(tiny_model, tmp_path, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "mine.elman"
    path.write_bytes(DATA)
    with pytest.raises(ValueError, match="the length of classes is 1"):
        elman.Classifier(replace(tiny_model.model, classes=("only",))).save(path)
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(elman.ElmanError, match="Free some space"):
        tiny_model.save(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], DATA)
