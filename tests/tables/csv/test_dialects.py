"""Separators, quoting dialects, nested values and files that are not tables."""

import csv
import io
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from elman.errors import TableError
from elman.tables import choose_text_column, get_text_column, open_table, source
from elman.tables.csv import reader as text_reader


@pytest.mark.parametrize(
    ("option", "separator"), [("tab", "\t"), ("\\t", "\t"), (":", ":"), (" ", " "), (",", ",")]
)
@pytest.mark.parametrize("name", ["in.csv", "in.txt"])
def test_separator_option_overrides_detection(read, option, separator, name):
    rows = [["who;what", "note", "year"], ["de Wit;x", "", "2020"]]
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(rows)
    assert read(text.getvalue(), name, separator=option) == rows


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
@pytest.mark.parametrize("cells", [('"Wet sand', "Loam", 'Rods of 2"'), ('"', '"')])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_literal_quotes_do_not_merge_rows(read, separator, cells, ending):
    lines = [f"surname{separator}title", *(f"Sato{separator}{cell}" for cell in cells)]
    with pytest.raises(TableError, match=f"line 2: .* also read as {len(cells)} rows"):
        read(ending.join(lines))


def test_multi_line_address_is_one_cell(read):
    assert read('surname,address\nSato,"1 High St\nKobe, Japan"')[1:] == [
        ["Sato", "1 High St\nKobe, Japan"]
    ]


@pytest.mark.parametrize("block_bytes", [23, source.BLOCK_BYTES])
def test_backslash_escaped_quotes_are_unescaped(read, monkeypatch, block_bytes):
    monkeypatch.setattr(source, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(text_reader, "SAMPLE_LINES", 1)
    titles = ["Loam", 'ON "WET" SAND; A NOTE', '"Wet"', 'Rods of 2"', 'a "b"\nc', "C:\\data"]
    generator = random.Random(0)
    for _ in range(50):
        rows = [["surname", "title"], *(["Sato", title] for title in generator.sample(titles, 4))]
        lines = [";".join('"' + cell.replace('"', '\\"') + '"' for cell in row) for row in rows]
        assert read("\n".join(lines)) == rows


def test_backslash_is_literal_in_valid_csv(read):
    assert read('name,path\n"a\\""b","C:\\"\n')[1] == ['a\\"b', "C:\\"]


@pytest.mark.parametrize(
    ("content", "description"),
    [
        ("%0 Journal Article\n%A Sato, K\n", "EndNote"),
        ("HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!" + "0" * 30, "SAS transport"),
        (b"\xc1\xe2\xc3\xc9\xc9" + b"@" * 35 + b"ASCII SPSS PORT FILE\r\n", "SPSS portable"),
        ("% comment\n@RELATION people\n", "ARFF"),
        ("-- comment\nCREATE TABLE people (surname text);\n", "SQL"),
        ("BEGIN:VCARD\nN:Sato;Ken\n", "vCard"),
        ("{\\rtf1\\ansi Sato\\par}", "RTF"),
        ("%PDF-1.4\n", "PDF"),
    ],
)
@pytest.mark.parametrize("name", ["in.txt", "standard input"])
def test_other_formats_are_rejected_by_name(read, content, description, name):
    with pytest.raises(TableError, match=f"is an? {description}"):
        read(content, name)


def serialize_parquet(values):
    file = io.BytesIO()
    pq.write_table(pa.table({"surname": values}), file)
    return file.getvalue()


@pytest.mark.parametrize("column", [None, "surname"])
@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"surname": {"0": "Sato", "1": "Horvat"}, "year": {"0": 1, "1": 2}}).encode(),
        b'{"id": 1, "surname": ["Sato", "Horvat"]}\n',
        b'{"surname": "Sato"}\n{"surname": ["Horvat"]}\n',
        serialize_parquet([["Sato", "Horvat"]]),
        serialize_parquet([{"family": "Sato"}]),
    ],
    ids=["pandas_columns", "json_list", "json_mixed", "parquet_list", "parquet_struct"],
)
def test_nested_text_column_is_rejected(content, column):
    with open_table(io.BytesIO(content)) as table, pytest.raises(TableError, match="surname"):
        get_text_column(table.peek_batch(), choose_text_column(table, column))


def test_tie_between_separators_is_rejected(read):
    with pytest.raises(TableError, match=r"'name,id', 'year' with separator=';'.*separator=','"):
        read("name,id;year\nLee,a;2020\n")


@pytest.mark.parametrize(
    ("line", "cells"),
    [
        ("Lee;1,5", ["Lee", "1,5"]),
        ("Lee; Kim,Cork", ["Lee; Kim", "Cork"]),
        ("a,b\tc", ["a,b", "c"]),
    ],
)
def test_punctuation_is_no_rival_separator(read, line, cells):
    assert read(f"{line}\n{line}\n", no_header=True)[1:] == [cells, cells]


def test_trailing_separators_do_not_favour_another_separator(read):
    assert read("author\tyear\nLee, A\t2020\t\nKim, B\t2021\t\n")[1] == ["Lee, A", "2020"]
