import bz2
import gzip
import io
import json
import lzma
import sys
import tempfile
from functools import partial

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from elman.service import table_tasks
from elman.service.schemas import AnnotateQuery
from elman.service.worker import TaskContext
from tests.service.files import BIBTEX, build_csv, build_workbook, parse_csv_response


def test_columns(client):
    found = client.post("/v1/columns", content="id;surname\n007;Rossi\n").json()
    assert (found["columns"], found["text_column"]) == (["id", "surname"], 1)
    assert (found["rows"], found["output"]) == ([["007", "Rossi"]], "csv")
    assert (
        client.post("/v1/columns?header_row=1", content="a,b\nx,y\n").json()["text_column"] is None
    )
    listed = client.post("/v1/columns?format=txt", content="Rossi\nvan der Berg\n").json()
    assert listed["rows"] == [["Rossi"], ["van der Berg"]]


def test_annotate_keeps_the_table(client, model):
    content = "id;name;name\n007;x;Müller\n1e5;y;\n".encode("cp1252")
    response = client.post("/v1/annotate?column_index=2&encoding=cp1252&prefix=p", content=content)
    header, first, second = parse_csv_response(response, delimiter=";")
    assert header == ["id", "name", "name", "p", "p_probability", "p_status"]
    assert first[:4] == ["007", "x", "Müller", model.predict("Müller").label[0]]
    assert second == ["1e5", "y", "", "", "", "empty"]
    assert response.headers["content-disposition"] == 'attachment; filename="elman.csv"'


def test_workbooks_and_parquet_keep_their_format(client, model):
    label = model.predict("Rossi", level="region").label[0]
    response = client.post(
        "/v1/annotate?level=region", content=build_workbook(people=[["surname"], ["Rossi"]])
    )
    sheet = openpyxl.load_workbook(io.BytesIO(response.content)).active
    assert (sheet["B1"].value, sheet["B2"].value) == ("surname_region", label)
    pq.write_table(pa.table({"surname": ["Rossi"]}), file := io.BytesIO())
    response = client.post("/v1/annotate?level=region", content=file.getvalue())
    assert pq.read_table(io.BytesIO(response.content))["surname_region"].to_pylist() == [label]


def test_name_options_match_the_library(world_client, world_model):
    columns = {"last": ["Lee", "Lee", "Martin"] * 9, "first": ["Ji-hoon", "Margaret", ""] * 9}
    columns["team"] = list("ab") * 13 + ["a"]
    groups = {"Korean": "Asia", "English": "Europe"}
    options = {"given": "first", "by": "team", "prior": "auto", "details": True, "top": 2}
    query = options | {"column": "last", "groups": json.dumps(groups), "output": "parquet"}
    response = world_client.post("/v1/annotate", params=query, content=build_csv(columns))
    with pytest.warns(UserWarning, match="other"):
        expected = world_model.annotate(pa.table(columns), "last", groups=groups, **options)
    assert pq.read_table(io.BytesIO(response.content)).to_pylist() == expected.to_pylist()
    assert "other" in response.headers["elman-notes"]


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_a_bibliography_is_exploded(world_client, compress):
    response = world_client.post("/v1/annotate?explode=true&prefix=p", content=compress(BIBTEX))
    header, *rows = parse_csv_response(response)
    assert [row[header.index("p")] for row in rows] == ["Japanese", "German", "Italian"]


def test_columns_suggests_the_given_names(world_client):
    content = "First name,Last name\nYuko,Tanaka\nMarco,Rossi\n"
    layout = world_client.post("/v1/columns", content=content).json()
    assert (layout["text_column"], layout["given_column"]) == (1, 0)


def test_a_table_of_groups_is_converted(client):
    response = client.post("/v1/groups", content="group;label\nCeltic;Irish\nCeltic;Scottish\n")
    assert response.json() == {"groups": {"Irish": "Celtic", "Scottish": "Celtic"}}


@pytest.mark.parametrize("option", ["groups", "prior"])
def test_an_option_is_never_opened_as_a_path(client, model, tmp_path, option):
    path = tmp_path / "table.csv"
    path.write_text(f"label,group,share\n{model.classes[0]},a,1\n")
    responses = [
        client.post("/v1/annotate", params={option: str(path)}, content="surname\nRossi\n"),
        client.post("/v1/predict", json={"texts": ["Rossi"], option: str(path)}),
    ]
    assert [response.status_code for response in responses] == [422, 422]


@pytest.mark.parametrize(
    ("address", "content", "expected_message"),
    [
        ("/v1/columns", b"", "is empty"),
        ("/v1/columns", b"PK\x03\x04 cut short", "damaged"),
        ("/v1/annotate?header_row=1", b"a,b\nx,y\n", "column="),
        ("/v1/annotate?column_index=2&header_row=1", b"a,b\nx,y\n", "no column 2"),
        ("/v1/shares?by_index=-1&header_row=1", b"a,b\nx,y\n", "no column -1"),
        ("/v1/columns?encoding=idna", "surname\nMüller\n".encode(), "idna"),
        ("/v1/annotate?colum=a", b"a\nx\n", "colum:"),
        ("/v1/annotate?column=a", b"a,b\n" + b"x,y\n" * 300_000 + b"x,y,z\n", "line 300002"),
    ],
    ids=range(8),
)
def test_bad_tables_are_explained(client, address, content, expected_message):
    response = client.post(address, content=content)
    assert response.status_code == 422
    assert expected_message in response.json()["detail"]


def test_header_and_separator_options_reach_the_reader(client):
    def read_columns(query):
        return client.post(f"/v1/columns?{query}", content="Rossi|a,b\nLi|c,d\nXu|e,f\n").json()

    assert read_columns("separator=|&no_header=true")["rows"][0] == ["Rossi", "a,b"]
    assert read_columns("separator=,&header_row=2")["columns"] == ["Li|c", "d"]


def test_a_form_upload_is_rejected_with_advice(client):
    response = client.post("/v1/annotate", files={"file": b"surname\nRossi\n"})
    assert response.status_code == 415
    assert "--data-binary" in response.json()["detail"]


@pytest.mark.parametrize("output", ["xlsx", "csv", "parquet", "jsonl"])
def test_a_workbook_never_reaches_the_disk(model, monkeypatch, tmp_path, output):
    content = build_workbook(people=[["surname"], *[["Rossi"]] * 50])
    task = partial(table_tasks.run_annotate_task, AnnotateQuery(output=output, prior="auto"))
    task(
        TaskContext(model.scorer, io.BytesIO(content), io.BytesIO())
    )  # imports and kernels do open files
    opened = []
    watching = [True]
    sys.addaudithook(lambda event, details: watching and event == "open" and opened.append(details))
    for name in ("TMPDIR", "TEMP", "TMP"):  # for native code, which the hook cannot see
        monkeypatch.setenv(name, str(tmp_path / "missing"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    try:
        assert (
            task(TaskContext(model.scorer, io.BytesIO(content), io.BytesIO())).extension == output
        )
    finally:
        watching.clear()
    assert opened == []
