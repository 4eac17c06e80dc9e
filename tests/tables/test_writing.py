import csv
import gzip
import io

import numpy as np
import pyarrow as pa
import pytest

from elman.errors import ElmanError, TableError
from elman.tables import open_table, open_table_writer


def test_layout_and_cells_round_trip(annotate):
    content = 'sep=;\r\nTitle\r\n\r\nid;name\r\n007;"a;b"\r\n=1+1\r\n\r\n'
    assert annotate(content).decode().split("\r\n") == [
        *("sep=;", "Title", "", "id;name;label;p", '007;"a;b";Irish;0.250000'),
        *("=1+1;;Irish;0.250000", ";;Irish;0.250000", ""),
    ]


def test_probabilities_follow_the_files_decimal_comma(annotate):
    assert annotate("name;n\nLee;1,5\n").endswith(b"Lee;1,5;Irish;0,250000\n")


@pytest.mark.parametrize(
    ("text", "saved", "written"),
    [
        ("id,name\n1,Müller\n", "utf-8", "utf-8"),
        ("id,name\n1,Müller\n", "utf-8-sig", "utf-8-sig"),
        ("id;name\n1;Müller\n", "cp1252", "utf-8-sig"),
        ("sep=;\nid;name\n1;Müller\n", "cp1252", "cp1252"),
        ("id\tname\n1\tMüller\n", "utf-16", "utf-16"),
    ],
)
def test_the_encoding_is_one_that_excel_opens(annotate, text, saved, written):
    assert annotate(text.encode(saved)) == annotate(text).decode().encode(written)


def test_the_extension_decides_the_format(annotate):
    assert annotate("a\tb\n", "in.tsv", "out.csv", header_row=1) == b"a,b,label,p\n"
    assert (
        gzip.decompress(annotate("a,b\n", output="OUT.TSV.GZ", header_row=1)) == b"a\tb\tlabel\tp\n"
    )
    with pytest.raises(TableError, match=r"\.xls is not an output format"):
        annotate("a,b\n", output="out.xls", header_row=1)


@pytest.mark.parametrize("output", ["out.csv", "out.xlsx", "out.parquet"])
def test_a_header_alone_gains_the_added_columns(annotate, read, output):
    assert read(annotate("id,name", output=output), output) == [["id", "name", "label", "p"]]


def test_formulas_are_escaped_in_non_csv_input(annotate):
    result = annotate("=1+1\n@x\n-5\n-\n-a\nLee\n", "in.txt", label="+cmd", p=None)
    rows = list(csv.reader(io.StringIO(result.decode())))[1:]
    assert rows == [[text, "'+cmd", ""] for text in ("'=1+1", "'@x", "-5", "-", "'-a", "Lee")]


def test_probabilities_have_six_decimals():
    values = np.append(np.random.default_rng(0).random(2000), [0, 1, 0.9999999]).astype("float32")
    file = io.BytesIO()
    with open_table_writer(file, like=None) as writer:
        added = pa.array([0.5, *values, None, np.nan], pa.float32())[1:]
        writer.write(pa.record_batch({"n": range(len(added))}), {"p": added})
    cells = [row["p"] for row in csv.DictReader(io.StringIO(file.getvalue().decode()))]
    assert cells == [*(f"{value:.6f}" for value in values), "", ""]


def test_names_must_not_clash(annotate):
    with pytest.raises(TableError, match=r"already has a column 'label'.*prefix="):
        annotate("name,label\nLee,x\n")
    with pytest.raises(TableError, match="several columns named 'a'"):
        annotate("a,a\n1,2\n", output="out.jsonl", header_row=1)


@pytest.mark.parametrize("role", ["like", "protect"])
def test_the_input_is_not_overwritten(tmp_path, role):
    path, link = tmp_path / "in.csv", tmp_path / "link.csv"
    path.write_text("name\nLee\n")
    link.symlink_to(path)
    with (
        open_table(path) as table,
        pytest.raises(TableError, match="is the input itself"),
        open_table_writer(link, **{"like": None, role: table}),
    ):
        pass


@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".xlsx", ".parquet", ".jsonl"])
@pytest.mark.filterwarnings("error")
def test_an_interrupted_job_leaves_the_old_file(tmp_path, read, suffix):
    path = tmp_path / f"out{suffix}"

    def write(name, error=None):
        with open_table_writer(path, like=None) as writer:
            writer.write(pa.record_batch({"name": [name], "share": [0.125]}))
            if error:
                raise error

    write("Lee")
    with pytest.raises(KeyboardInterrupt):
        write("Kim", KeyboardInterrupt)
    assert list(tmp_path.iterdir()) == [path]
    assert read(path.read_bytes(), path.name) == [["name", "share"], ["Lee", "0.125"]]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet", "out.jsonl.gz"])
@pytest.mark.filterwarnings("error")
def test_a_full_disk_is_reported(name):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(28, "No space left on device")

    with (
        pytest.raises(ElmanError, match=f"{name}: No space left"),
        open_table_writer(Full(), name=name, like=None) as writer,
    ):
        writer.write(pa.record_batch({"name": ["Lee"]}))


def test_new_table_follows_the_dialect():
    file = io.BytesIO()
    with (
        open_table(io.BytesIO(b"Title\r\nname;n\r\nLee;1,5\r\n")) as table,
        open_table_writer(file, like=None, dialect=table.layout) as writer,
    ):
        writer.write(pa.record_batch({"group": ["=A1"]}), {"share": pa.array([0.25], "float32")})
    assert file.getvalue() == b"group;share\r\n'=A1;0,250000\r\n"
