"""Whole commands on files, start-up included."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import xlsxwriter

from benchmarks.speed.inputs import build_people_table, sample_full_names
from benchmarks.speed.timing import ELMAN, Row, format_row, measure_command

_COPY_CSV = "import sys, pyarrow.csv as c; c.write_csv(c.read_csv(sys.argv[1]), sys.argv[2])"
_COPY_PARQUET = (
    "import sys, pyarrow.parquet as p; p.write_table(p.read_table(sys.argv[1]), sys.argv[2])"
)
_COPY_WITH_PANDAS = "import sys, pandas as p; p.{}.to_parquet(sys.argv[2])"
_COPY_WORKBOOK = """
import sys, python_calamine, xlsxwriter
rows = python_calamine.CalamineWorkbook.from_path(sys.argv[1]).get_sheet_by_index(0).to_python()
with xlsxwriter.Workbook(sys.argv[2], {"constant_memory": True}) as book:
    sheet = book.add_worksheet()
    for index, row in enumerate(rows):
        sheet.write_row(index, 0, row)
"""
_PARSERS = {
    "ris": "import sys, rispy; rispy.load(open(sys.argv[1]))",
    "bib": "import sys, bibtexparser; bibtexparser.parse_file(sys.argv[1])",
    "csv": "import sys, pandas; pandas.read_csv(sys.argv[1])",
}


def compare_commands(job: str, command: tuple, baseline: str, baseline_command: tuple) -> Row:
    """Run each command twice, unless it is slow, and keep its better time."""
    results = []
    for arguments in (command, baseline_command):
        result = measure_command(*arguments)
        results.append(result if result[0] > 4 else min(result, measure_command(*arguments)))
    (seconds, megabytes), (baseline_seconds, _) = results
    return format_row(job, seconds, baseline, baseline_seconds, f", {megabytes:,.0f} MB")


def compare_with_copy(job: str, source: Path, target: Path, script: str, *options: str) -> Row:
    command = (ELMAN, "annotate", source, "--column", "name", "-o", target, *options)
    return compare_commands(job, command, "a copy", (sys.executable, "-c", script, source, target))


def measure_large_tables(directory: Path) -> Iterator[Row]:
    source, target = directory / "people.csv", directory / "out.csv"
    for row_count in (1_000, 10_000_000, 1_000_000):
        pa.csv.write_csv(table := build_people_table(row_count), source)
        yield compare_with_copy(f"`annotate`, {row_count:,} CSV rows", source, target, _COPY_CSV)
        if row_count == 10_000_000:
            pa.parquet.write_to_dataset(table, directory / "parts", partition_cols=["year"])
            paths = directory / "parts", directory / "out.parquet"
            yield compare_with_copy("... as a Parquet directory", *paths, _COPY_PARQUET)
    annotate = (ELMAN, "annotate", source, "--column", "name", "-o", target)
    yield compare_commands(
        "... `--prior auto`", (*annotate, "--prior", "auto"), "without", annotate
    )
    for command_name in ("shares", "compare"):
        command = (ELMAN, command_name, source, "--column", "name", "--by", "year", "-o", target)
        yield compare_commands(f"... `{command_name} --by year`", command, "`annotate`", annotate)


def measure_formats(directory: Path) -> Iterator[Row]:
    table, target = build_people_table(100_000), directory / "out.parquet"
    with xlsxwriter.Workbook(source := directory / "people.xlsx") as book:
        sheet = book.add_worksheet()
        for index, name in enumerate(table.column_names):
            sheet.write_column(0, index, [name, *table[name].to_pylist()])
    job = "`annotate`, 100,000 rows of .xlsx"
    yield compare_with_copy(job, source, directory / "out.xlsx", _COPY_WORKBOOK)
    frame = table.to_pandas()
    for suffix, write, read in (
        ("arrow", frame.to_feather, "read_feather(sys.argv[1])"),
        ("csv.xz", lambda path: frame.to_csv(path, index=False), "read_csv(sys.argv[1])"),
        ("csv.zip", lambda path: frame.to_csv(path, index=False), "read_csv(sys.argv[1])"),
        ("dta", lambda path: frame.to_stata(path, version=118), "read_stata(sys.argv[1])"),
        (
            "jsonl",
            lambda path: frame.to_json(path, orient="records", lines=True),
            "read_json(sys.argv[1], lines=True)",
        ),
    ):
        write(source := directory / f"people.{suffix}")
        yield compare_with_copy(f"... of .{suffix}", source, target, _COPY_WITH_PANDAS.format(read))


def format_record(suffix: str, index: int, authors: list[str]) -> str:
    title, year = f"Invented paper {index}", 2000 + index % 20
    if suffix == "ris":
        author_lines = "".join(f"AU  - {author}\n" for author in authors)
        return f"TY  - JOUR\n{author_lines}TI  - {title}\nPY  - {year}\nER  - \n\n"
    if suffix == "bib":
        fields = {"author": " and ".join(authors), "title": title, "year": year}
        body = "".join(f"  {key} = {{{value}}},\n" for key, value in fields.items())
        return f"@article{{key{index},\n{body}}}\n\n"
    header = "" if index else "Author full names,Title,Year\n"
    return f'{header}"{"; ".join(authors)}",{title},{year}\n'


def measure_bibliographies(directory: Path) -> Iterator[Row]:
    """100,000 records of four authors, from 150,000 distinct people."""
    names, target = sample_full_names(400_000)[:150_000], directory / "out.csv"
    authors = [[names[(4 * row + k) % len(names)] for k in range(4)] for row in range(100_000)]
    for suffix, parser in _PARSERS.items():
        source = directory / f"papers.{suffix}"
        source.write_text("".join(format_record(suffix, *record) for record in enumerate(authors)))
        yield compare_commands(
            f"`shares --by year`, 100,000 records of .{suffix}",
            (ELMAN, "shares", source, "--by", "year", "-o", target),
            "parsing it",
            (sys.executable, "-c", parser, source),
        )
    command = (ELMAN, "annotate", source, "--explode", "-o", target)
    copy = (sys.executable, "-c", _COPY_CSV, source, target)
    yield compare_commands("... `annotate --explode`", command, "a copy", copy)


def measure_files() -> Iterator[Row]:
    for measure in (measure_large_tables, measure_formats, measure_bibliographies):
        with tempfile.TemporaryDirectory() as directory:
            yield from measure(Path(directory))
