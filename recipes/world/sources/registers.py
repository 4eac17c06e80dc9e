"""Sources that count the bearers of each name in a population."""

import csv
import io
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

import pandas as pd

from recipes.world.downloads import Files, split_lines
from recipes.world.sources.records import GIVEN, SURNAME, Entry
from recipes.world.spelling import detect_script, to_title_case
from recipes.world.tables import label_country, read_table

MIN_GIVEN_NAME_COUNT = 5  # rarer entries of the registers are mostly typos and immigrants' names
CHINESE_SAMPLE_SIZE = 25_000
SINGLE_CHARACTER_RATE = 0.2  # of Chinese given names


def read_ine_nationality(files: Files) -> Iterator[Entry]:
    """Yield the first surnames of Spain's foreign residents, by nationality.

    The register has almost no accents, and is biased towards those who move to Spain: the most
    frequent names of Italian nationals there are Latin American.
    """
    countries = {
        f"apellidos-{row['name']}.xls.csv": row["country"] for row in read_table("ine_countries")
    }
    for path, content in files.items():
        label = label_country(countries.get(PurePosixPath(path).name, ""))
        for row in csv.reader(split_lines(content)):
            # ".." marks a suppressed count.
            if row[0].isdigit() and (count := row[4].replace(".", "")):
                yield Entry(to_title_case(row[1]), SURNAME, label, int(count))


def read_ine_spain(files: Files, foreigners: Iterable[Entry]) -> Iterator[Entry]:
    """Yield the first surnames of at least 50 of Spain's residents.

    A name is excluded if half its bearers or more are `foreigners` not labelled Spanish.
    """
    foreign_counts: Counter[str] = Counter()
    for entry in foreigners:
        if entry.label.origin != "Spanish":
            foreign_counts[entry.name] += entry.frequency
    for _, name, count, *_ in _read_rows(files.values()):
        surname = to_title_case(name)
        if int(count) >= 50 and 2 * foreign_counts[surname] < int(count):
            yield Entry(surname, SURNAME, label_country("ES"), int(count))


def read_dvv_finland(files: Files) -> Iterator[Entry]:
    """Yield Finland's surnames of at least 20 bearers, Swedish and immigrant ones included."""
    for surname, count in _read_rows(files.values()):
        yield Entry(surname, SURNAME, label_country("FI"), int(count))


def read_given_registers(files: Files) -> Iterator[Entry]:
    """Yield each word of the given names of residents or newborns; immigrants are included."""
    for path, content in files.items():
        label = label_country(PurePosixPath(path).name[:2].upper())
        for name, *_, count in _read_rows([content]):
            if count.strip().isdigit() and int(count) >= MIN_GIVEN_NAME_COUNT:
                for word in to_title_case(name).split():
                    yield Entry(word, GIVEN, label, int(count))


def read_georgian_voters(files: Files) -> Iterator[Entry]:
    """Yield the given names of Georgia's voters, Azeri and Armenian citizens included."""
    for content in files.values():
        sheet = pd.read_excel(io.BytesIO(content), engine="calamine", usecols=["name", "count"])
        for name, count in sheet[sheet["count"] >= 50].dropna().itertuples(index=False):
            yield Entry(name, GIVEN, label_country("GE"), int(count))


def read_japanese_names(files: Files) -> Iterator[Entry]:
    """Yield surnames in kanji with their counts, and given names in kanji and hiragana."""
    label = label_country("JP")
    for path, content in files.items():
        for row in _read_rows([content]):
            if "last_name" in path:
                yield Entry(row[0], SURNAME, label, int(row[1]))
            else:
                yield from (Entry(name, GIVEN, label) for name in (row[0], *row[2:]))


def read_sinonym(files: Files) -> Iterator[Entry]:
    """Yield Han surnames per million people, and given names sampled from character frequencies.

    Each sampled given name is yielded in Han characters, and every third one in pinyin too.
    """
    label = label_country("CN")
    for path, content in files.items():
        rows = [row for row in _read_rows([content]) if detect_script(row[0]) == "Han"]
        if "familyname" in path:
            for surname, per_million in rows:
                yield Entry(surname, SURNAME, label, max(1, round(float(per_million))))
            continue
        yield from (Entry(row[0], GIVEN, label) for row in rows)
        generator = random.Random(0)
        weights = [float(row[2]) for row in rows]
        sample = generator.choices(rows, weights, k=2 * CHINESE_SAMPLE_SIZE)
        for index in range(CHINESE_SAMPLE_SIZE):
            length = 1 if generator.random() < SINGLE_CHARACTER_RATE else 2
            characters = sample[2 * index : 2 * index + length]
            yield Entry("".join(row[0] for row in characters), GIVEN, label)
            if index % 3 == 0:
                yield Entry("".join(row[1].rstrip("012345") for row in characters), GIVEN, label)


def _read_rows(contents: Iterable[bytes]) -> Iterator[list[str]]:
    return csv.reader(line for content in contents for line in split_lines(content))
