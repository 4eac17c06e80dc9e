import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from elman.errors import TableError
from elman.tables import datasets, open_table, open_table_writer


def read_rows(source, **options):
    with open_table(source, **options) as table:
        return pa.Table.from_batches(table.iterate_batches()).to_pylist()


def write_files(directory, **contents):
    paths = [directory / name.replace("_", ".") for name in contents]
    for path, content in zip(paths, contents.values(), strict=True):
        path.write_text(content)
    return paths


def test_hive_partitions_become_columns(tmp_path):
    rows = [
        {"surname": "Sato", "year": 2019, "code": "02134", "town": "São Paulo/SP"},
        {"surname": "Lee", "year": 2021, "code": "7", "town": None},
    ]
    pq.write_to_dataset(pa.Table.from_pylist(rows), tmp_path, ["year", "code", "town"])
    (tmp_path / "link").symlink_to(tmp_path)
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "README.md").write_text("About")
    assert read_rows(tmp_path) == rows


def test_parts_are_read_in_numeric_order_with_unified_types(tmp_path):
    pq.write_table(
        pa.table({"n": pa.array([2], pa.int32()), "x": [None]}), tmp_path / "p.2.parquet"
    )
    pq.write_table(pa.table({"x": ["a"], "n": [10], "late": [True]}), tmp_path / "p.10")
    assert read_rows(tmp_path) == [
        {"n": 2, "x": None, "late": None},
        {"n": 10, "x": "a", "late": True},
    ]


@pytest.mark.parametrize("max_open_files", [1, 100])
def test_files_are_matched_by_column_name(tmp_path, monkeypatch, max_open_files):
    monkeypatch.setattr(datasets, "_MAX_OPEN_FILES", max_open_files)
    paths = write_files(tmp_path, a_csv="surname,id\nSato,1\n", b_tsv="id\tsurname\n2\tLee\n")
    assert read_rows(paths) == [{"surname": "Sato", "id": "1"}, {"surname": "Lee", "id": "2"}]


def test_bibliographies_in_different_formats_share_the_standard_columns(tmp_path):
    ris, bibtex = "TY  - JOUR\nAU  - Sato, K\nER  - \n", "@misc{a, author={Lee, A}, year=2020}"
    rows = read_rows(write_files(tmp_path, a_ris=ris, b_bib=bibtex))
    assert [(row["authors"], row["year"]) for row in rows] == [
        ("Sato, K", None),
        ("Lee, A", "2020"),
    ]


def test_different_headers_are_rejected(tmp_path):
    paths = write_files(tmp_path, a_csv="surname,id\nSato,1\n", b_csv="name,id\nLee,2\n")
    with pytest.raises(TableError, match=r"Only one of .* has the column 'name'"):
        read_rows(paths)


def test_no_input_file_is_overwritten(tmp_path):
    paths = write_files(tmp_path, a_csv="surname\nSato\n", b_csv="surname\nLee\n")
    with (
        open_table(paths) as table,
        pytest.raises(TableError, match="is the input itself"),
        open_table_writer(paths[1], like=table),
    ):
        pass


def test_unreadable_directories_name_the_cause(tmp_path):
    with pytest.raises(TableError, match="without Parquet files"):
        read_rows(tmp_path)
    pq.write_table(pa.table({"surname": ["Sato"]}), tmp_path / "a.parquet")
    pq.write_table(pa.table({"surname": [["Sato"]]}), tmp_path / "b.parquet")
    with pytest.raises(TableError, match="incompatible types"):
        read_rows(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(TableError, match="Delta Lake"):
        read_rows(tmp_path)
