import gzip
import hashlib
import json
from importlib.resources import files

import numpy as np
import pytest

from elman.analysis.explanation import explain_text


def post_predict(client, **body):
    response = client.post("/v1/predict", json=body)
    assert response.status_code == 200, response.text
    return response.json()["predictions"]


def test_predictions_match_the_library(client, model):
    texts = ["Rossi", "", "Tanaka", None, "Rossi", "🙂", "x" * 1001, "Müller"]
    rows, expected = post_predict(client, texts=texts, top=3), model.predict(texts, top=3)
    assert [row["text"] for row in rows] == texts
    assert [row["label"] for row in rows] == expected.label
    assert [row["status"] for row in rows] == expected.status
    found = np.array([row["probability"] for row in rows], float)
    np.testing.assert_allclose(found, expected.probability, atol=1e-6)
    assert [each["label"] for each in rows[0]["top"]] == expected.top_labels[0]
    assert rows[1]["top"] == []
    assert post_predict(client, texts=[]) == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_byte_order_mark_is_accepted(client, encoding):
    body = '\ufeff{"texts": ["Müller"]}'.encode(encoding)
    response = client.post("/v1/predict", content=body)
    assert response.json()["predictions"] == post_predict(client, texts=["Müller"])


def test_options_reach_the_model(client, model, sample):
    options = {"level": "region", "coverage": 0.9, "prior": {"Early": 1, "Late": 5}}
    texts = sample[0][:50]
    rows = post_predict(client, texts=texts, min_probability=0.8, **options)
    expected = model.predict(texts, min_probability=0.8, **options)
    assert [row["label"] for row in rows] == expected.label
    assert [row["set"] for row in rows] == expected.sets


def test_a_worker_gives_the_same_answers(client, sample):
    texts = sample[0][:500]
    small = post_predict(client, texts=texts, top=2)
    assert post_predict(client, texts=texts * 30, top=2) == small * 30
    packed = gzip.compress(json.dumps({"texts": texts, "top": 2}).encode())
    assert client.post("/v1/predict", content=packed).json()["predictions"] == small


@pytest.mark.parametrize(
    ("body", "expected_message"),
    [
        (b"", "Invalid JSON"),
        (b'{"texts": ["a"', "Invalid JSON"),
        (b'{"texts": ["\xff"]}', "Invalid JSON"),
        (b"[" * 5000, "Invalid JSON"),
        (b'{"texts": "Rossi"}', "texts:"),
        (b'{"texts": ["a", 5]}', "texts.1:"),
        (b'{"texts": [], "top": 0}', "top:"),
        (b'{"texts": [], "topp": 2}', "topp:"),
        (b'{"texts": ["a"], "level": "planet"}', "no level 'planet'"),
        (b"\x1f\x8b nonsense", "gzip"),
        (b'{"texts": ["a"], "given": []}', '"given" has 0 items'),
    ],
    ids=range(11),
)
def test_bad_bodies_are_explained(client, body, expected_message):
    response = client.post("/v1/predict", content=body)
    assert response.status_code == 422
    assert expected_message in response.json()["detail"]


@pytest.mark.parametrize("text", ["Nakamoto", "", "x" * 2000], ids=len)
def test_explanation_matches_the_library(client, model, text):
    response = client.post("/v1/explain", json={"text": text, "level": "region"})
    assert response.json() == explain_text(model.scorer, text, level="region").to_dict()


def test_health_and_descriptions(client, model):
    assert client.get("/health").json() == {"status": "ok"}
    model_info = client.get("/v1/model").json()
    assert (model_info["labels"], model_info["regions"]) == (model.classes, ["Early", "Late"])
    body = client.get("/openapi.json").json()["paths"]["/v1/predict"]["post"]["requestBody"]
    assert body["content"]["application/json"]["schema"]["required"] == ["texts"]


@pytest.mark.parametrize("repeat_count", [1, 4_000], ids=["inline", "in a worker"])
def test_name_options_match_the_library(world_client, world_model, repeat_count):
    texts, given = (
        ["Lee", "Lee", "Martin"] * repeat_count,
        ["Ji-hoon", "Margaret", None] * repeat_count,
    )
    options = {"given": given, "details": True, "prior": "auto"}
    rows = post_predict(world_client, texts=texts, **options)
    expected = world_model.predict(texts, **options)
    assert [row["label"] for row in rows] == expected.label
    assert [row["given"] for row in rows] == given
    np.testing.assert_allclose(
        [row["probability"] for row in rows], expected.probability, atol=1e-6
    )


def test_explain_returns_parts_in_own_groups(world_client):
    body = {"text": "Tanaka Yuko", "name_format": "surname-first", "groups": {"Japanese": "Japan"}}
    result = world_client.post("/v1/explain", json=body).json()
    assert result["label"] == "Japan"
    assert [(part["role"], part["text"]) for part in result["parts"]] == [
        ("given", "Yuko"),
        ("surname", "Tanaka"),
    ]


def test_model_info_has_the_hash_of_the_model_file(world_client):
    model_info = world_client.get("/v1/model").json()
    content = files("elman").joinpath("pretrained", "world.elman").read_bytes()
    assert model_info["sha256"] == hashlib.sha256(content).hexdigest()
    assert model_info["sha256"] in model_info["citation"]
