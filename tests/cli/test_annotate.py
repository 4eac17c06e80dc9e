import csv
import hashlib
import io
import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import elman
from elman.analysis import annotation
from elman.tables import open_table, source
from elman.tables.cells import format_column

ADDED = ["surname_origin", "surname_origin_probability", "surname_origin_status"]


def parse_rows(text):
    return list(csv.reader(io.StringIO(text)))


def test_piped_table_gets_predictions_and_status_counts(cli):
    piped = b"id,surname\n00042,Nakamoto\n1e5,\n3.10,12345\n"
    status, out, err = cli("annotate", "-", stdin=piped)
    header, first, *others = parse_rows(out)
    assert (status, header) == (0, ["id", "surname", *ADDED])
    assert first[:3] == ["00042", "Nakamoto", "Japanese"]
    assert others == [["1e5", "", "", "", "empty"], ["3.10", "12345", "", "", "unknown_characters"]]
    assert err.splitlines() == [
        "Using the column 'surname'.",
        "Wrote 3 rows: 1 ok, 1 empty, 1 unknown_characters.",
    ]


@pytest.mark.parametrize("threads", [1, 2])
def test_every_option_matches_the_library_across_batches(
    cli, write_csv, monkeypatch, sample, threads
):
    monkeypatch.setattr(source, "BLOCK_BYTES", 2_000)
    monkeypatch.setattr(annotation, "_MAX_ADDED_CELLS", 3_000)
    texts = sample[0] * 2
    write_csv("in.csv", surname=texts)
    write_csv("prior.csv", label=["Italian", "Japanese"], share=[0.75, 0.25])
    options = "--top 2 --probabilities --min-probability 0.7 --coverage 0.8 --level region"
    options += f" --prior prior.csv --prefix p --threads {threads}"
    assert cli("annotate", "in.csv", "-o", "out.parquet", *options.split()).status == 0
    result = elman.load().predict(
        texts,
        top=2,
        probabilities=True,
        min_probability=0.7,
        coverage=0.8,
        level="region",
        prior={"Italian": 0.75, "Japanese": 0.25},
    )
    expected = {name: column.to_pylist() for name, column in result.to_columns("p").items()}
    assert pq.read_table("out.parquet").to_pydict() == {"surname": texts, **expected}


def test_a_table_without_rows_gets_the_columns(cli):
    assert parse_rows(cli("annotate", "-", stdin=b"id,surname\n").out) == [
        ["id", "surname", *ADDED]
    ]


def test_sheet_and_encoding(cli, get_error_message):
    Path("in.csv").write_bytes("surname\nИванов\n".encode("cp1251"))
    assert cli("annotate", "in.csv", "--encoding", "cp1251", "-o", "out.xlsx").status == 0
    again = ["annotate", "out.xlsx", "--column", "surname", "--sheet"]
    assert "--prefix" in get_error_message(*again, "1")
    assert "Absent" in get_error_message(*again, "Absent")
    assert parse_rows(cli(*again, "1", "--prefix", "second").out)[1][0] == "Иванов"


def test_no_input_is_overwritten(get_error_message, write_csv, tiny_model):
    paths = [write_csv("in.csv", surname=["Lee"]), write_csv("p.csv", label=["Irish"], share=[1])]
    tiny_model.save("model")
    for path in [*paths, Path("model")]:
        before = path.read_bytes()
        assert "input" in get_error_message(
            "annotate", "in.csv", "--prior", "p.csv", "-m", "model", "-o", path
        )
        assert path.read_bytes() == before


def test_an_error_deep_in_the_file_leaves_the_old_output(get_error_message, tmp_path):
    Path("in.csv").write_text("id,surname\n" + "1,Rossi\n" * 200_000 + "1,Rossi,extra\n")
    Path("out.csv").write_text("old")
    assert "200002" in get_error_message("annotate", "in.csv", "-o", "out.csv").replace(",", "")
    assert Path("out.csv").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.csv"]


PEOPLE = {"First name": ["Ji-hoon", "Margaret"], "Last name": ["Lee", "Lee"]}


def test_given_column_is_suggested_until_it_is_passed(cli, write_csv):
    write_csv("in.csv", **PEOPLE)
    _, out, err = cli("annotate", "in.csv")
    assert "--given 'First name'" in err
    assert parse_rows(out)[1][2:] == parse_rows(out)[2][2:]
    _, out, err = cli("annotate", "in.csv", "--given", "first name")
    assert "--given" not in err
    assert [row[2] for row in parse_rows(out)[1:]] == ["Korean", "English"]


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet", "jsonl"])
@pytest.mark.parametrize("path", ["in.csv", "in.xlsx"])
def test_details_reach_every_output_format(cli, write_csv, path, suffix):
    write_csv("in.csv", name=["Park, Jennifer", "n/a", "Qzxwv"], year=[1, 2, 3])
    assert cli("annotate", "in.csv", "-o", "in.xlsx").status == 0
    arguments = ["--column", "name", "--details", "--prefix", "p", "-o", f"out.{suffix}"]
    assert cli("annotate", path, *arguments).status == 0
    with open_table(f"out.{suffix}") as table:
        columns = [format_column(column).to_pylist() for column in table.peek_batch().columns[-3:]]
    assert table.columns[-3:] == ["p_given", "p_surname", "p_known"]
    assert [[cell or "" for cell in column] for column in columns] == [
        ["Jennifer", "", ""],
        ["Park", "", "Qzxwv"],
        ["true", "", "false"],
    ]


@pytest.mark.parametrize("path", ["in.csv", "in.xlsx"])
def test_parsed_names_are_never_formulas(cli, write_csv, path):
    openpyxl = pytest.importorskip("openpyxl")
    write_csv("in.csv", name=["=SUM(A1)", "Rossi"], year=[1, 2])
    assert cli("annotate", "in.csv", "--column", "name", "-o", "in.xlsx").status == 0
    arguments = ["annotate", path, "--column", "name", "--prefix", "p", "--details"]
    for options in (["--name-format", "surname"], ["--explode"]):
        assert cli(*arguments, *options, "-o", "out.xlsx").status == 0
        cells = [cell for row in openpyxl.load_workbook("out.xlsx").active.rows for cell in row]
        assert "f" not in {cell.data_type for cell in cells}
    header, first, _ = parse_rows(cli(*arguments, "--explode").out)
    assert first[header.index("p_name")] == "'=SUM(A1)"


def test_explode_writes_a_new_workbook_with_a_row_per_person(cli, write_csv):
    openpyxl = pytest.importorskip("openpyxl")
    workbook = openpyxl.Workbook()
    for row in [("Authors", "Year"), ("Tanabe K.; Nowak P.", 2022), ("Li X.; Xu Y.", "in press")]:
        workbook.active.append(row)
    workbook.save("in.xlsx")
    assert "--explode" in cli("annotate", "in.xlsx", "--column", "Authors").err
    status, _, err = cli(
        "annotate", "in.xlsx", "--column", "Authors", "--explode", "-o", "out.xlsx"
    )
    assert (status, "Wrote 4 rows" in err) == (0, True)
    rows = list(openpyxl.load_workbook("out.xlsx").active.values)
    assert [row[1:4] for row in rows[1:]] == [
        (2022, "Tanabe K.", 1),
        (2022, "Nowak P.", 2),
        ("in press", "Li X.", 1),
        ("in press", "Xu Y.", 2),
    ]


def test_auto_prior_reads_a_pipe_twice(cli, monkeypatch, sample):
    monkeypatch.setattr(source, "BLOCK_BYTES", 500)
    monkeypatch.setattr(annotation, "_MAX_SPOOL_MEMORY", 1_000)
    names = ["Lee", *sample[0]]
    piped = "id,surname\n" + "".join(f"{row:04},{name}\n" for row, name in enumerate(names))
    rows = parse_rows(cli("annotate", "-", "--prior", "auto", stdin=piped.encode()).out)
    expected = elman.load().predict(names, prior="auto")
    assert [row[:2] for row in rows] == parse_rows(piped)
    assert [float(row[3]) for row in rows[1:]] == pytest.approx(expected.probability, abs=1e-5)


def test_parquet_output_names_the_version_and_the_model(cli, write_csv, tiny_model_path):
    write_csv("in.csv", surname=["Rossi"])
    assert cli("annotate", "in.csv", "-m", tiny_model_path, "-o", "out.parquet").status == 0
    assert json.loads(pq.read_metadata("out.parquet").metadata[b"elman"]) == {
        "version": elman.__version__,
        "sha256": hashlib.sha256(tiny_model_path.read_bytes()).hexdigest(),
    }


def test_several_files_are_concatenated(cli, get_error_message, write_csv):
    write_csv("a.csv", surname=["Rossi"], year=[1])
    write_csv("b.csv", surname=["Tanaka", "Nowak"], year=[2, 3])
    write_csv("all.csv", surname=["Rossi", "Tanaka", "Nowak"], year=[1, 2, 3])
    assert cli("annotate", "a.csv", "b.csv").out == cli("annotate", "all.csv").out
    assert "input" in get_error_message("annotate", "a.csv", "b.csv", "-o", "b.csv")
