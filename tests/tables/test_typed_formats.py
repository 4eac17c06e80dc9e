"""Workbooks, Parquet and JSON Lines: formats whose cells have types."""

import datetime
import io
import json
import tempfile
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from elman.errors import TableError
from elman.preprocessing.utf8 import cell_to_text
from elman.tables import (
    get_text_column,
    get_weight_column,
    open_table,
    open_table_writer,
    source,
)
from elman.tables.excel import writer as workbook_writer

DAY, MOMENT = datetime.datetime(2024, 3, 1), datetime.datetime(2024, 3, 1, 12, 30)


def serialize_parquet(table):
    file = io.BytesIO()
    pq.write_table(table, file, row_group_size=2)
    return file.getvalue()


def load_sheet(content):
    return openpyxl.load_workbook(io.BytesIO(content)).active


def test_workbook_cells_keep_their_types(annotate, workbook):
    rows = [
        ["id", "name", "mixed"],
        [1, "00042", 2.5],
        [None, None, None],
        *([2, "Lee", value] for value in (True, "3", 4, DAY, MOMENT, datetime.time(9, 5), "#N/A")),
    ]
    sheet = load_sheet(annotate(workbook(People=[["Title"], [], *rows]), "in.xlsx", "out.xlsx"))
    assert sheet.title == "People"
    assert sheet["A1"].value == "Title"
    result = [list(row) for row in sheet.iter_rows(min_row=3, values_only=True)]
    assert result == [[*rows[0], "label", "p"], *([*row, "Irish", 0.25] for row in rows[1:])]
    assert sheet["C6"].value is True


def test_text_stays_text_in_a_workbook(annotate):
    texts = ["=1+1", "007", "http://example.org", "<r>a&b</r>", "{=A1}", " padded "]
    sheet = load_sheet(annotate("\n".join(["name", *texts]), output="out.xlsx"))
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:]] == [(t, "s") for t in texts]


def test_workbook_numbers_read_as_shown(read, workbook):
    content = workbook(A=[["n", "mixed"], [3, 3], [4, 0.1], [None, DAY]])
    assert read(content, "in.xlsx")[1:] == [["3", "3"], ["4", "0.1"], ["", "2024-03-01"]]


def test_sheets_are_chosen_by_name_number_or_column(read, workbook):
    content = workbook(Empty=[], Notes=[["about"], ["us"]], Data={"B3": "who", "B4": "Lee"})
    for options in ({"sheet": "data"}, {"sheet": "3"}, {"expected_columns": ["who"]}):
        assert read(content, "in.xlsx", **options) == [["", "who"], ["", "Lee"]]
    assert read(content, "in.xlsx", header_row=1) == [["about"], ["us"]]
    with pytest.raises(TableError, match=r"no sheet 'X'.*'Empty', 'Notes', 'Data'"):
        read(content, "in.xlsx", sheet="X")


def test_a_wrong_column_is_answered_with_the_likely_sheet(workbook):
    content = workbook(Notes=[["Exported"]], Staff=[["Title"], ["id", "Last Name"], [1, "Lee"]])
    message = r"sheet 'Staff' are: 'id', 'Last Name'\. sheet= chooses among 'Notes', 'Staff'"
    with (
        open_table(io.BytesIO(content), name="in.xlsx", expected_columns=["surname"]) as table,
        pytest.raises(TableError, match=message),
    ):
        table.find_column("surname")


def test_oversize_workbooks_are_refused(read, workbook, monkeypatch):
    with pytest.raises(TableError, match="1,048,576 rows and 16,384 columns"):
        read(workbook(A={"A1": "name", "XFD1048576": 1}), "in.xlsx")
    monkeypatch.setattr(source, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(TableError, match="unpacks to over"):
        read(workbook(A=[["name"]]), "in.xlsx")


def test_what_excel_cannot_hold_is_refused(annotate, monkeypatch):
    with pytest.raises(TableError, match=r"row 2 has a cell of 40,000 characters.*\.csv"):
        annotate("name\n" + "x" * 40_000, output="out.xlsx")
    monkeypatch.setattr(workbook_writer, "EXCEL_ROWS", 3)
    annotate("name\na\nb", output="out.xlsx")
    with pytest.raises(TableError, match=r"too many rows.*\.parquet"):
        annotate("name\na\nb\nc", output="out.xlsx")


def test_too_many_rows_are_refused_when_the_writer_opens(monkeypatch):
    monkeypatch.setattr(workbook_writer, "EXCEL_ROWS", 300_000)
    content = io.BytesIO(b"id,surname\n" + b"1,Rossi\n" * 300_000)
    with (
        open_table(content, name="in.csv") as table,
        pytest.raises(TableError, match="too many rows"),
        open_table_writer(io.BytesIO(), name="out.xlsx", like=table),
    ):
        pytest.fail("the rows would be scored")


def test_read_ahead_keeps_every_row():
    expected = [str(number) for number in range(300_000)]
    content = "id,surname\n" + "".join(f"{number},Rossi\n" for number in expected)
    for row_limit in (10, 200_000, 300_000):
        with open_table(io.BytesIO(content.encode()), name="in.csv") as table:
            assert min(row_limit + 1, 300_000) <= table.read_ahead(row_limit) <= 300_000
            assert pa.Table.from_batches(table.iterate_batches())["id"].to_pylist() == expected


@pytest.mark.parametrize(
    "array",
    [
        pa.array([True, False, None]),
        pa.array([True, None]).dictionary_encode(),
        pa.array([3.0, 0.1, -0.0, 1e20, 1e-7, float("nan"), float("inf"), None]),
        pa.array([2**63, 0, None], pa.uint64()),
        pa.array([Decimal("0E-8"), Decimal("1.5"), None]),
        pa.array([DAY.date(), None]),
        pa.array([DAY, MOMENT, None]),
        pa.array([MOMENT.time(), None]),
        pa.array([MOMENT - DAY, None]),
        pa.array([b"Lee", b"\xff", None]),
        pa.nulls(2),
    ],
    ids=lambda array: str(array.type),
)
def test_text_column_agrees_with_cell_to_text(array):
    texts = get_text_column(pa.record_batch({"x": array}), 0).to_pylist()
    assert texts == [cell_to_text(value) or None for value in array.to_pylist()]


@pytest.mark.parametrize("values", [[["Lee"]], [{"name": "Lee"}]])
def test_nested_columns_are_refused_as_text(read, values):
    with pytest.raises(TableError, match=r"'x' holds values of type (list|struct)"):
        read(serialize_parquet(pa.table({"x": values})), "in.parquet")
    with pytest.raises(TableError, match="'x' holds JSON lists or objects"):
        read(json.dumps({"x": values[0]}) + '\n{"x": "Kim"}', "in.jsonl")


def test_an_upload_never_touches_the_disk(annotate, workbook, monkeypatch):
    content = workbook(A=[["name"], ["Lee"]])
    for function in ("mkstemp", "mkdtemp"):
        monkeypatch.delattr(tempfile, function)
    assert annotate(content, "in.xlsx", "out.xlsx").startswith(b"PK")


@pytest.fixture
def typed_table():
    columns = {
        "name": pa.array(["=Lee", None, "Kim"]).dictionary_encode(),
        "id": pa.array([2**60 + 1, 2, None], pa.uint64()),
        "real": pa.array([3.0, 0.1, float("inf")], pa.float32()),
        "price": [Decimal("1.10"), None, Decimal("-2.00")],
        "when": pa.array([MOMENT, None, DAY], pa.timestamp("ns", "UTC")),
        "tags": [["a"], [], None],
    }
    return pa.table(columns, metadata={"owner": "me"})


def test_parquet_keeps_types_and_metadata(annotate, typed_table):
    result = pq.read_table(
        io.BytesIO(annotate(serialize_parquet(typed_table), "in.parquet", "out.parquet"))
    )
    assert (
        result.select(range(6)).schema.types
        == pq.read_schema(io.BytesIO(serialize_parquet(typed_table))).types
    )
    assert result.select(range(6)).to_pylist() == typed_table.to_pylist()
    assert result.schema.metadata[b"owner"] == b"me"
    assert result["p"].type == pa.float32()
    assert result["label"].to_pylist() == ["Irish"] * 3


def test_parquet_converts_to_other_formats(annotate, read, typed_table):
    big, when = str(2**60 + 1), "2024-03-01 12:30:00+00:00"
    rows = read(annotate(serialize_parquet(typed_table), "in.parquet"))
    assert rows[1][:6] == ["'=Lee", big, "3", "1.10", when, '["a"]']
    assert [rows[2][2], rows[3][3]] == ["0.1", "-2.00"]
    sheet = load_sheet(annotate(serialize_parquet(typed_table), "in.parquet", "out.xlsx"))
    assert [cell.value for cell in sheet[2][:6]] == ["=Lee", big, 3, 1.1, when, '["a"]']
    first = json.loads(
        annotate(serialize_parquet(typed_table), "in.parquet", "out.jsonl").splitlines()[0]
    )
    assert list(first.values())[:6] == ["=Lee", 2**60 + 1, 3, "1.10", when, ["a"]]


def test_json_values_round_trip(annotate):
    records = [
        {"name": "Lee", "x": 1, "y": 1},
        {"name": None, "x": "1", "y": 2.5},
        {"x": {"deep": [1, None]}, "late": 10**30},
    ]
    lines = "\n".join(map(json.dumps, records))
    result = annotate(lines, "in.jsonl", "out.jsonl", p=0.1)
    empty = dict.fromkeys(["name", "x", "y", "late"])
    assert result.decode().splitlines() == [
        json.dumps(empty | record | {"label": "Irish", "p": 0.1}) for record in records
    ]
    assert annotate(json.dumps(records, indent=1), "in.json") == annotate(lines, "standard input")
    table = pq.read_table(io.BytesIO(annotate(lines, "in.jsonl", "out.parquet")))
    assert table["y"].to_pylist() == [1, 2.5, None]
    assert table["x"].to_pylist() == ["1", "1", '{"deep": [1, null]}']


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("in.jsonl", '{"a": 1}\n{"a": \n', "line 2: this is not valid JSON"),
        ("in.jsonl", '{"a": 1}\n"Lee"\n', "line 2: each row needs to be an object"),
        ("in.jsonl", '{"a": 1, "a": 2}', "same key twice"),
        ("in.jsonl", '{"a": "\\ud800"}', "unpaired Unicode surrogate"),
        ("in.parquet", "name\nLee\n", "not a Parquet file"),
        ("in.xlsx", "name\nLee\n", "not a workbook"),
        ("in.xlsx", "PK\x03\x04 cut off", "damaged"),
    ],
)
def test_damaged_files_name_the_cause(read, name, content, message):
    with pytest.raises(TableError, match=message):
        read(content, name)


def test_a_workbook_weight_typed_as_text_is_not_guessed(workbook):
    with open_table(io.BytesIO(workbook(A=[["n"], [1.234], ["1,5"], ["1.200"]]))) as table:
        assert list(get_weight_column(table, table.peek_batch()[:2], 0)) == [1.234, 1.5]
        with pytest.raises(TableError, match=r"row 4.*could be thousands"):
            get_weight_column(table, table.peek_batch(), 0)


def test_formulas_are_reported(workbook):
    with open_table(io.BytesIO(workbook(A=[["name", "n"], ["Lee", "=1+1"]]))) as table:
        assert "has formulas" in table.notes[0]
