import json
import re

import pyarrow as pa
import pytest

from tests.service.files import BIBTEX, build_csv, parse_csv_response

pytestmark = pytest.mark.filterwarnings("ignore::elman.errors.InputWarning")


def post_json(client, path, columns, **query):
    response = client.post(path, params=query, content=build_csv(columns))
    assert response.status_code == 200, response.text
    return response.json()


def list_share_rows(result):
    return [
        {"year": group["values"][0], **share, "names": group["names"]}
        for group in result["groups"]
        for share in group["shares"]
    ]


def assert_rows_match(rows, expected_table):
    expected = expected_table.select(list(rows[0])).to_pylist()
    assert rows == [pytest.approx(row) for row in expected]


def test_a_group_without_names_has_no_shares(client, model, sample):
    columns = {"surname": [*sample[0][:200], ""], "year": ["2020", "2021"] * 100 + ["2022"]}
    result = post_json(client, "/v1/shares", columns, by="year")
    expected = model.shares(pa.table(columns), "surname", by="year")
    assert_rows_match(list_share_rows(result), expected.slice(0, len(expected) - 1))
    assert result["groups"][-1] == {"values": ["2022"], "names": 0, "shares": []}
    assert any("1 empty" in note for note in result["notes"])


@pytest.mark.parametrize(
    "options",
    [
        {"column": "last", "given": "first"},
        {"column": "author", "name_format": "surname-first", "level": "region"},
        {"column": "team", "count": "fractional"},
        {"column": "author", "weight": "papers"},
        {"column": "author", "verified": "checked"},
        {"column": "author", "groups": {"Japanese": "Asia", "Italian": "Europe"}},
    ],
    ids=lambda options: list(options)[1],
)
def test_share_options_match_the_library(world_client, world_model, authors, options):
    names = authors["author"]
    columns = authors | {
        "first": [name.split()[0] for name in names],
        "last": [name.split()[1] for name in names],
        "team": [f"{name}; Piotr Nowak" for name in names],
        "papers": [1 + index % 3 for index in range(len(names))],
        "checked": ["Italian" if index % 2 else "" for index in range(len(names))],
    }
    query = {key: json.dumps(value) if key == "groups" else value for key, value in options.items()}
    result = post_json(world_client, "/v1/shares", columns, by="year", **query)
    assert_rows_match(
        list_share_rows(result), world_model.shares(pa.table(columns), by="year", **options)
    )


def test_compare_matches_the_library(world_client, world_model, authors):
    result = post_json(world_client, "/v1/compare", authors, by="year", reference="2021")
    expected = world_model.compare(pa.table(authors), "author", by="year", reference="2021")
    rows = [
        {"group": group["values"][0], "reference": result["reference"], **difference}
        for group in result["groups"]
        for difference in group["differences"]
    ]
    rows.sort(key=lambda row: (row["group"], row["label"]))
    assert_rows_match(rows, expected.sort_by([("group", "ascending"), ("label", "ascending")]))


def test_compare_needs_one_grouping_column(client, authors):
    response = client.post("/v1/compare", content=build_csv(authors))
    assert response.status_code == 422
    assert "by=" in response.json()["detail"]


def test_a_bibliography_counts_each_author(world_client):
    groups = world_client.post("/v1/shares?by=year", content=BIBTEX).json()["groups"]
    assert [(group["values"], group["names"]) for group in groups] == [(["2020"], 2), (["2021"], 1)]


@pytest.mark.parametrize("path", ["/v1/shares", "/v1/compare"])
def test_a_table_of_results_has_the_input_separator_and_six_decimals(client, authors, path):
    columns = authors | {"year": [f"={year}+1" for year in authors["year"]]}
    content = build_csv(columns, delimiter=";")
    response = client.post(f"{path}?column=author&by=year&output=csv", content=content)
    header, *rows = parse_csv_response(response, delimiter=";")
    assert all(re.fullmatch(r"-?\d([.,]\d{1,6})?", row[header.index("high")]) for row in rows)
    assert not any(row[0].startswith("=") for row in rows)


@pytest.mark.parametrize(
    ("path", "output", "signature"),
    [("/v1/shares", "pdf", b"%PDF"), ("/v1/compare", "png", b"\x89PNG")],
)
def test_a_figure_is_returned(world_client, authors, path, output, signature):
    query = {"by": "year", "output": output, "plot_label": "Japanese"}
    response = world_client.post(path, params=query, content=build_csv(authors))
    assert response.content.startswith(signature)
    assert response.headers["content-type"].endswith(output)
