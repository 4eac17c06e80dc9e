import json
import random
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import elman
from elman.cli.main import run
from elman.export import onnx_inputs, save_onnx
from elman.model.calibration import Calibration, TransitionMatrix

TOLERANCE = 1e-4
ODD = ["", None, "  ", "\t", "12345", "🙂", "x" * 1001, "O’Brien", "YILMAZ", "İnönü", "Smith\0Jr."]
ODD += ["Παπαδόπουλος", "김", "王", "van  der Berg ", "-", "a\u0301\u0323b", "Straße", "ﷺa", "Li1"]


@pytest.fixture(scope="module", params=["integers", "floats", "book", "world"])
def model(request, sample):
    if request.param == "world":
        return elman.load(threads=1)
    if request.param == "book":
        return request.getfixturevalue("book_model")
    integers = request.param == "integers"
    sizes = {"units": 32, "step_buckets": 256, "gram_buckets": 2048, "batch": 32}
    sizes |= {"arbiter_units": 32} if integers else {"orders": 1}
    texts, labels = sample
    trained = elman.train(  # the first names have two labels each
        texts + texts[:40],
        labels + labels[-40:],
        epochs=3,
        threads=1,
        settings=sizes,
        quantise=integers,
        remember=integers,
    )
    # Far from the identity, so that no term can be left out unnoticed.
    bias = np.linspace(-1, 1, len(trained.classes), dtype=np.float32)
    transition = (
        np.random.default_rng(0).dirichlet(np.ones(len(bias)), len(bias)).astype(np.float32)
    )
    calibration = Calibration(0.7, bias, 0.1, TransitionMatrix(transition) if integers else None)
    return elman.Classifier(replace(trained.model, calibration=calibration))


@pytest.fixture(scope="module")
def path(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("onnx") / "model.onnx"
    save_onnx(model, path)
    return path


@pytest.fixture(scope="module")
def session(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def read_metadata(session):
    metadata = session.get_modelmeta().custom_metadata_map
    return {key: json.loads(value) for key, value in metadata.items()}


def assert_agrees(session, model, texts):
    (probabilities,) = session.run(None, onnx_inputs(model, texts))
    np.testing.assert_allclose(
        probabilities,
        model.predict_proba(texts, name_format="surname"),
        rtol=0,
        atol=TOLERANCE,
        strict=True,
    )


@pytest.mark.parametrize(
    "texts", [["Li"], ["Papadopoulos"], "Li", ["Li", "Papadopoulos"] * 3 + ["A"], [], [None], ODD]
)
def test_any_batch_gives_the_engines_probabilities(session, model, texts):
    assert_agrees(session, model, texts)


def test_known_and_new_names_agree(session, model, sample):
    assert_agrees(session, model, sample[0] + [name[::-1] for name in sample[0]])


def test_every_length_agrees(session, model, sample):
    letters = "".join(sample[0])
    assert_agrees(session, model, [letters[n : 2 * n] for n in range(1, 80)])
    assert_agrees(session, model, [letters[:1000], "Li", letters[:300], "a" * 1000])


def test_the_file_is_valid_and_describes_the_model(path, session, model):
    onnx.checker.check_model(path, full_check=True)
    settings = read_metadata(session)
    assert (settings["classes"], settings["target"]) == (model.classes, model.target)
    description = session.get_modelmeta().description
    assert description.endswith(model.model.card)
    assert ("covers surnames only" in description) == (model.model.full_names is not None)


def test_tables_keep_their_type(path, model):
    stored = [onnx.numpy_helper.to_array(part) for part in onnx.load(path).graph.initializer]
    network = model.model.network
    for part in filter(None, [*network.directions, network.ngram_bag]):
        table = part.table.values
        assert any(each.dtype == table.dtype and np.array_equal(each, table) for each in stored)


def test_the_documented_rules_give_the_same_inputs(session, model, sample):
    page = (Path(__file__).parents[2] / "docs" / "onnx.md").read_text(encoding="utf-8")
    rules = {}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        if "def " in block:
            exec(block, rules)
    random_state = random.Random(0)
    pool = "abeinorsABI" * 12 + " -'.’–´\t\u200b\u0301\u0307\u0323\u0345ıİßΐάΣςǅﬃёЙ김王حٔ🙂¨㍿"
    noise = ["".join(random_state.choices(pool, k=random_state.randint(1, 12))) for _ in range(400)]
    texts, settings = [text or "" for text in ODD] + sample[0][::8] + noise, read_metadata(session)

    # The rules start from cleaned names.
    inputs = onnx_inputs(elman.Classifier(replace(model.model, reads_names=False)), texts)
    for row, text in enumerate(texts):
        ids = rules["token_ids"](text, settings)
        assert (ids is None) == (inputs["lengths"][row] == 0), text
        if ids is not None:
            expected = rules["inputs_of"](ids, settings)
            assert expected.keys() == inputs.keys()
            for name, values in expected.items():
                found = inputs[name][row]
                assert (found[: len(values)] if found.ndim else found).tolist() == values, text


def test_the_command_exports_and_never_overwrites_the_model(book_model, tmp_path, capsys):
    source, output = str(tmp_path / "book.elman"), str(tmp_path / "book.onnx")
    book_model.save(source)
    assert run(["export", "-m", source, "-o", source]) == 2
    assert "is an input" in capsys.readouterr().err
    Path(source).chmod(0o600)
    assert run(["export", "-m", source, "-o", output]) == 0
    assert Path(output).stat().st_mode & 0o077 == 0
    assert_agrees(onnxruntime.InferenceSession(output), book_model, ["Li", "Papadopoulos"])


def test_the_command_says_that_full_names_are_not_covered(tmp_path, capsys):
    source = Path(__file__).parent.parent / "data" / "format5_names.elman"
    assert run(["export", "-m", str(source), "-o", str(tmp_path / "names.onnx")]) == 0
    assert "covers surnames only" in capsys.readouterr().err
    session = onnxruntime.InferenceSession(tmp_path / "names.onnx")
    assert_agrees(session, elman.load(source), ["Dr. Rossi", "Anna Rossi", "N/A"])


def test_count_table_with_more_label_bits_than_the_classes_need(tmp_path):
    model = elman.load(Path(__file__).parent.parent / "data" / "format4_known.elman")
    save_onnx(model, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert_agrees(session, model, ["Kowalski", "Rossi", "Virtanen", "Unknown"])
