import pytest

from tests.service.files import AMBIGUOUS_ENCODING, AMBIGUOUS_HEADER, build_workbook


@pytest.mark.parametrize("ascii_row_count", [0, 400_000], ids=["at the start", "after a block"])
def test_an_ambiguous_encoding_is_previewed(client, ascii_row_count):
    content = AMBIGUOUS_ENCODING.replace(b"\n", b"\n" + b"Ruiz\n" * ascii_row_count, 1)
    response = client.post("/v1/shares", content=content)
    assert response.status_code == 422
    previews = {each["options"]["encoding"]: each["rows"] for each in response.json()["choices"]}
    assert previews["cp1250"] == [["Szymański"]]
    assert previews["cp1252"] == [["Szymañski"]]


def test_each_header_choice_gives_its_preview(client):
    choices = client.post("/v1/columns", content=AMBIGUOUS_HEADER).json()["choices"]
    assert [each["options"] for each in choices] == [{"header_row": 1}, {"no_header": True}]
    for choice in choices:
        layout = client.post(
            "/v1/columns", params=choice["options"], content=AMBIGUOUS_HEADER
        ).json()
        assert (layout["columns"], layout["rows"]) == (choice["columns"], choice["rows"])


def test_other_errors_offer_no_choices(client):
    response = client.post("/v1/columns?encoding=utf-8", content=AMBIGUOUS_ENCODING)
    assert list(response.json()) == ["detail"]


def test_sheets_are_listed_on_success_and_on_error(client):
    content = build_workbook(blank=[], people=[["surname"], ["Rossi"]])
    layout = client.post("/v1/columns", content=content).json()
    assert (layout["sheets"], layout["sheet"]) == (["blank", "people"], "people")
    response = client.post("/v1/columns?sheet=blank", content=content)
    assert (response.status_code, response.json()["sheets"]) == (422, ["blank", "people"])


@pytest.mark.parametrize("content", [b"", b"\x1f\x8b damaged"], ids=["empty", "damaged gzip"])
def test_errors_use_the_name_from_the_options_header(client, content):
    headers = {"Elman-Options": "name=Z%C3%BCrich+staff.csv"}
    response = client.post("/v1/columns", content=content, headers=headers)
    assert response.json()["detail"].startswith("Zürich staff.csv ")
