"""Seeded random tables. Set ELMAN_FUZZ_RUNS for a longer search."""

import csv
import datetime
import gzip
import io
import os
import random
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from elman.errors import TableError
from elman.tables import source
from elman.tables.csv import reader as text_reader

RUNS = int(os.environ.get("ELMAN_FUZZ_RUNS", "300"))
FRAGMENTS = [*"abé김🙂01 ,;|\t\"'=-\n\r\\", "\r\n", "NA", "00042", "1e5", "name", "sep=;"]
OUTPUTS = ["out.csv", "out.tsv", "out.jsonl", "out.parquet", "out.xlsx"]


def generate_csv(generator):
    """Rows padded to the header's width, and their text with short rows left short."""
    header = [f"c{index}" for index in range(generator.randint(0, 4))]
    header.insert(generator.randint(0, len(header)), "who")
    rows = [header] + [
        ["".join(generator.choices(FRAGMENTS, k=generator.randint(0, 5))) for _ in header]
        for _ in range(generator.randint(0, 30))
    ]
    for row in rows[1:]:
        if generator.random() < 0.2:
            del row[generator.randint(0, len(row)) :]
    separator = generator.choice(",;\t|") if len(header) > 1 else ","
    quoting = generator.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows(rows)
    return [row + [""] * (len(header) - len(row)) for row in rows], text.getvalue(), separator


def test_random_tables_round_trip(annotate, read, monkeypatch):
    # Tiny blocks put a boundary inside every kind of cell, character and line break.
    monkeypatch.setattr(text_reader, "SAMPLE_LINES", 1)
    ambiguous_count = 0
    for seed in range(RUNS // 3):
        generator = random.Random(seed)
        rows, text, separator = generate_csv(generator)
        monkeypatch.setattr(source, "BLOCK_BYTES", generator.choice([40, 61, 10_000]))
        codec = generator.choice(["utf-8", "utf-8-sig", "utf-16"])
        options = {"expected_columns": ["who"], "encoding": codec}
        try:
            written = annotate(text.encode(codec), **options)
        except TableError as error:
            if "which also read as" not in str(error):
                raise
            ambiguous_count += 1
            continue
        decoded = written.decode("utf-16" if written[:1] == b"\xff" else "utf-8-sig")
        result = csv.reader(io.StringIO(decoded, newline=""), delimiter=separator, strict=True)
        assert [row[:-2] for row in result] == rows, seed
        output = OUTPUTS[2 + seed % 3]
        if len(rows) > 1:
            written = annotate(text.encode(codec), output=output, **options)
            result = read(written, output, expected_columns=["who"], encoding="utf-8")
            assert [row[:-2] for row in result] == rows, seed
    assert ambiguous_count < RUNS // 12


def mutate_bytes(content, generator):
    data = bytearray(content)
    for _ in range(generator.randint(1, 4)):
        start = generator.randrange(len(data) + 1)
        fragments = [b"", generator.randbytes(1), generator.choice(FRAGMENTS).encode(), b"9" * 9]
        fragment = generator.choice([*fragments, data[start : start + 20] * 2])
        data[start : start + generator.choice([0, len(fragment), len(fragment), 30])] = fragment
    return bytes(data if generator.random() < 0.9 else data[: generator.randrange(len(data) + 1)])


def mutate_archive_member(archive, generator):
    """Damage one part of a workbook while its checksums stay right."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(archive)) as old, zipfile.ZipFile(result, "w") as new:
        member = generator.choice([*old.namelist(), *["xl/worksheets/sheet1.xml"] * 10])
        for name in old.namelist():
            content = old.read(name)
            new.writestr(name, mutate_bytes(content, generator) if name == member else content)
    return result.getvalue()


@pytest.mark.filterwarnings("error")
def test_damaged_tables_give_a_result_or_a_clear_error(annotate, workbook):
    text = 'Title\nid;name\n1;"Mü\nller"\n\n2,5;García\n3\n'
    lines = b'{"name": "Lee", "x": [1, {"y": 2.5}]}\n{"name": "\\u00e9", "x": 3, "z": true}\n'
    rows = [["name", "x"], ["Lee", 1.5], ["Kim", datetime.date(2024, 3, 1)], [None, True]]
    parquet = io.BytesIO()
    columns = {"name": ["Lee", None], "day": [rows[2][1], None], "tags": [[1.5], []]}
    pq.write_table(pa.table(columns), parquet, compression="none")
    samples = [
        ("in.csv", text.encode(), mutate_bytes),
        ("in.txt", text.replace(";", "\t").encode("utf-16"), mutate_bytes),
        ("in.csv.gz", gzip.compress(text.encode("cp1252"), mtime=0), mutate_bytes),
        (
            "in.ris",
            b"TY  - JOUR\nAU  - Lee,\n A\nAU  - Kim\nPY  - 2020\nER  - \n" * 2,
            mutate_bytes,
        ),
        ("in.ciw", b"PT J\nAU Lee, A\n   Kim, B\nTI a\n   b\nER\n" * 2, mutate_bytes),
        ("in.nbib", b"PMID- 1\nFAU - Lee,\n      A\nLID - 10.1/a [doi]\n\n" * 2, mutate_bytes),
        (
            "in.bib",
            b'@string{a="b"}\n' + b"@misc{k, author={Lee and {X}}, year=a}\n" * 2,
            mutate_bytes,
        ),
        ("in.jsonl", lines, mutate_bytes),
        ("in.parquet", parquet.getvalue(), mutate_bytes),
        ("in.xlsx", workbook(A=rows), mutate_bytes),
        ("in.xlsx", workbook(A=rows), mutate_archive_member),
    ]
    results = 0
    for seed in range(RUNS):
        generator = random.Random(seed)
        name, content, mutate = generator.choice(samples)
        try:
            annotate(mutate(content, generator), name, generator.choice(OUTPUTS))
        except TableError:
            continue
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
        results += 1
    assert 0.1 * RUNS < results < 0.9 * RUNS
