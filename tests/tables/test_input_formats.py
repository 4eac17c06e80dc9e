"""Each container and format gives the rows of the equivalent CSV file."""

import bz2
import gzip
import io
import json
import lzma
import random
import zipfile

import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

from elman.errors import TableError
from elman.tables import records, source, statistical
from elman.tables.excel import ods

CSV = "surname,year,score\nMüller,2019,1.5\n김,2021,\n".encode()
COLUMNS = {"surname": ["Müller", "김"], "year": [2019, 2021], "score": [1.5, None]}


class Pipe(io.BytesIO):
    def seekable(self):
        return False


def build_zip(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def build_ipc(open_writer, **options):
    table, file = pa.table(COLUMNS), io.BytesIO()
    with open_writer(file, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=1)
    return file.getvalue()


def format_ods_cell(value, attributes=""):
    if value is None:
        return "<table:covered-table-cell/>"
    kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
    content = f"<text:p>{value}</text:p>"
    return f"<table:table-cell office:value-type={kind} {attributes}>{content}</table:table-cell>"


def build_ods(*rows, last_row_repeats=1):
    namespaces = " ".join(
        f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"'
        for each in ("office", "table", "text")
    )
    padding = '<table:table-cell table:number-columns-repeated="1000"/>'
    repeats = [*[1] * (len(rows) - 1), last_row_repeats, 1_000_000]
    body = "".join(
        f'<table:table-row table:number-rows-repeated="{count}">{row}{padding}</table:table-row>'
        for row, count in zip([*rows, ""], repeats, strict=True)
    )
    content = (
        f"<office:document-content {namespaces}><office:body><office:spreadsheet>"
        f'<table:table table:name="A">{body}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    mime_type = "application/vnd.oasis.opendocument.spreadsheet"
    return build_zip(
        {"mimetype": mime_type, "META-INF/manifest.xml": "<a/>", "content.xml": content}
    )


COMPRESSORS = {
    "gzip": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda content: pa.compress(content, "zstd", asbytes=True),
    "zip": lambda content: build_zip({"d/in.csv": content, "__MACOSX/d/._in.csv": b"\0"}),
}
ODS_ROWS = [COLUMNS, *zip(*COLUMNS.values(), strict=True)]
FILES = {
    **{name: compress(CSV) for name, compress in COMPRESSORS.items()},
    "zstd_frames": COMPRESSORS["zstd"](CSV[:9]) + COMPRESSORS["zstd"](CSV[9:]),
    "arrow_file": build_ipc(pa.ipc.new_file, compression="lz4"),
    "arrow_stream": build_ipc(pa.ipc.new_stream),
    "zipped_arrow": build_zip({"in.arrow": build_ipc(pa.ipc.new_file)}),
    "ods": build_ods(*("".join(map(format_ods_cell, row)) for row in ODS_ROWS)),
}


@pytest.mark.parametrize("format_name", FILES)
@pytest.mark.parametrize("file_type", [io.BytesIO, Pipe])
@pytest.mark.parametrize("block_bytes", [40, source.BLOCK_BYTES])
def test_format_gives_the_rows_of_the_csv(read, monkeypatch, format_name, file_type, block_bytes):
    monkeypatch.setattr(source, "BLOCK_BYTES", block_bytes)
    assert read(file_type(FILES[format_name]), "standard input") == read(CSV)


@pytest.mark.parametrize("format_name", FILES)
def test_truncated_file_is_rejected(read, format_name):
    with pytest.raises(TableError, match="damaged"):
        read(FILES[format_name][:-12])


@pytest.mark.parametrize("compression", COMPRESSORS)
def test_limits_apply_after_decompression(read, monkeypatch, compression):
    monkeypatch.setattr(source, "MAX_UNPACKED_BYTES", 10_000)
    with pytest.raises(TableError, match="unpacks to over"):
        read(COMPRESSORS[compression](b'[{"a": 1}' + b" " * 20_000 + b"]"))


def test_extension_is_that_of_the_decompressed_file(read):
    expected = [["text"], ["Lee, Ann"]]
    assert read(build_zip({"names.txt": "Lee, Ann\n"}), "in.zip") == expected
    assert read(lzma.compress(b"Lee, Ann\n"), "names.txt.xz") == expected


def test_zip_of_several_files_lists_them(read):
    with pytest.raises(TableError, match=r"2 files \('a.csv', 'b.csv'\)"):
        read(build_zip({"a.csv": CSV, "b.csv": CSV}))


def test_ods_merged_cell_fills_its_rows(read):
    merged = format_ods_cell("A", 'table:number-rows-spanned="2"')
    cells = [format_ods_cell("team"), merged, format_ods_cell(None)]
    names = map(format_ods_cell, ("surname", "Lee", "Kim"))
    rows = read(build_ods(*map(str.__add__, cells, names)))
    assert rows[1:] == [["A", "Lee"], ["A", "Kim"]]


def test_ods_repeats_count_towards_the_cell_limit(read, monkeypatch):
    monkeypatch.setattr(ods, "MAX_SHEET_CELLS", 1_000)
    with pytest.raises(TableError, match="span over 1,000 cells"):
        read(build_ods(format_ods_cell("surname"), format_ods_cell("Lee"), last_row_repeats=1_000))


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_stata_and_spss_give_labelled_values(read, tmp_path, monkeypatch, write):
    frame = pd.DataFrame(COLUMNS).assign(team=[1, 2])
    write(frame, tmp_path / "data", variable_value_labels={"team": {1: "North"}})
    content = (tmp_path / "data").read_bytes()
    rows = read(content, "standard input")
    assert [row[:3] for row in rows] == read(CSV)
    assert [row[3] for row in rows] == ["team", "North", "2"]
    with pytest.raises(TableError, match="damaged"):
        read(content[: len(content) // 2])
    monkeypatch.setattr(statistical, "MAX_SHEET_CELLS", 7)
    with pytest.raises(TableError, match="over 7 cells"):
        read(content)


@pytest.mark.parametrize("file_type", [io.BytesIO, Pipe])
@pytest.mark.parametrize("cache_bytes", [1, 10**6])
def test_json_lines_may_add_keys_and_types_late(annotate, monkeypatch, file_type, cache_bytes):
    monkeypatch.setattr(source, "BLOCK_BYTES", 50)
    monkeypatch.setattr(records, "CACHE_BYTES", cache_bytes)
    rows = [*[{"a": 1, "b": None}] * 30, *[{}] * 40, {"a": "x", "b": 2.5}, {"a": [1], "c": True}]
    content = gzip.compress("".join(json.dumps(row) + "\n" for row in rows).encode())
    output = annotate(file_type(content), "in.jsonl.gz", "out.jsonl")
    added = {"label": "Irish", "p": 0.25}
    assert list(map(json.loads, output.splitlines())) == [
        dict.fromkeys("abc") | row | added for row in rows
    ]


def test_json_lines_file_has_no_size_limit(read, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 100)
    monkeypatch.setattr(source, "MAX_UNPACKED_BYTES", 500)
    assert len(read('{"a": "Lee"}\n' * 200)) == 201
    with pytest.raises(TableError, match="line 201: this is not valid JSON"):
        read('{"a": "Lee"}\n' * 200 + "{")


@pytest.mark.parametrize("format_name", FILES)
def test_corrupted_file_gives_rows_or_a_table_error(annotate, format_name):
    generator, error_count = random.Random(0), 0
    for _ in range(30):
        content = bytearray(FILES[format_name])
        for _ in range(4):
            content[generator.randrange(8, len(content))] = generator.randrange(256)
        try:
            annotate(bytes(content), output="out.jsonl")
        except TableError:
            error_count += 1
    assert error_count > 0
