"""The service returns the library's errors and warnings, in its own parameter syntax."""

import json

import pytest

from elman.errors import Message, Parameter, render_message
from elman.service import messages

TEXTS = ["Rossi", "NULL", "NULL"]


def test_parameters_are_formatted_and_user_text_is_not():
    message = Message(
        "Column ' --by' is odd: ",
        Parameter("no_header", True),
        " ",
        Parameter("separator", "\t"),
        " ",
        Parameter("sheet"),
    )
    assert render_message(message, messages.format_query_parameter) == (
        "Column ' --by' is odd: no_header=true separator=%09 sheet="
    )
    assert render_message(message, messages.format_json_key) == (
        'Column \' --by\' is odd: "no_header": true "separator": "\\t" "sheet"'
    )


def test_the_notes_header_is_bounded_printable_ascii():
    notes = ["a\r\nSet-Cookie: b\x7f 王"]
    assert json.loads(messages.encode_notes_header(notes)) == notes
    value = messages.encode_notes_header(notes + ["王" * 5000] * 9)
    assert value.isascii()
    assert value.isprintable()
    assert len(value) <= messages.MAX_NOTES_HEADER_BYTES
    assert json.loads(value)[-1] == "8 more notes did not fit."


@pytest.mark.parametrize("repeat_count", [20, 8_000], ids=["one batch", "several batches"])
def test_predict_returns_the_library_warnings(client, model, repeat_count):
    texts = TEXTS * repeat_count
    warnings = model.scorer.create_job().predict(texts).warnings
    notes = client.post("/v1/predict", json={"texts": texts}).json()["notes"]
    assert notes == [render_message(warning, messages.format_json_key) for warning in warnings]
    assert '"name_format": "surname"' in notes[0]


def test_table_routes_return_notes_and_accept_name_format(client):
    content = "\n".join(["surname", *TEXTS * 20])
    response = client.post("/v1/annotate", content=content)
    assert response.text.count("not_a_name") == 40
    assert "name_format=surname" in " ".join(json.loads(response.headers["elman-notes"]))
    response = client.post("/v1/annotate?name_format=surname", content=content)
    assert "not_a_name" not in response.text
    shares = client.post("/v1/shares", content=content).json()
    assert shares["groups"][0]["names"] == 20
    assert "name_format=surname" in " ".join(shares["notes"])
    shares = client.post("/v1/shares?name_format=surname", content=content).json()
    assert shares["groups"][0]["names"] == 60


@pytest.mark.parametrize(("name_format", "status"), [("auto", "not_a_name"), ("surname", "ok")])
def test_text_routes_accept_name_format(client, name_format, status):
    response = client.post("/v1/predict", json={"texts": ["NULL"], "name_format": name_format})
    assert response.json()["predictions"][0]["status"] == status
    response = client.post("/v1/explain", json={"text": "NULL", "name_format": name_format})
    assert response.json()["status"] == status


def test_an_error_from_a_worker_keeps_its_parameters(client):
    response = client.post("/v1/columns?encoding=utf-8", content="Rossi,12\nTanaka,7\nNowak,9\n")
    assert response.status_code == 422
    assert "no_header=true" in response.json()["detail"]


def test_page_messages_name_controls_that_exist(client):
    page = client.get("/").text
    assert [label for label in messages.PAGE_CONTROL_LABELS.values() if label not in page] == []
    headers = {"Elman-Client": "page"}
    response = client.post("/v1/shares?header_row=1", content="a,b\nx,y\n", headers=headers)
    assert "the setting “Column to label”" in response.json()["detail"]
