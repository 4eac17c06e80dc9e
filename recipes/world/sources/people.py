"""Sources of full names: encyclopedias, athletes, candidates and authors."""

import csv
import io
import pickle
import re
import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import PurePosixPath
from typing import NoReturn

import pandas as pd

from recipes.world.downloads import Files, split_lines
from recipes.world.sources.records import Person
from recipes.world.spelling import detect_script, to_title_case
from recipes.world.tables import Label, label_country, read_table

_ORIGIN_OF_DEMONYM = {
    "Welsh": "Welsh",
    "Basque": "Basque",
    "Catalan": "Catalan",
    "Tibetan": "Tibetan",
    "Tamil": "Indian",
    "Congolese": "Central African",
}
_BRITISH_TEAMS = {
    "eng": Label("English", "GB"),
    "sco": Label("English", "GB"),
    "wal": Label("Welsh", "GB"),
    "nir": Label("", "GB"),
}
_CAMELLIA_COUNTRIES = {
    "chinese": "CN",
    "indian": "IN",
    "japanese": "JP",
    "korean": "KR",
    "pakistani": "PK",
    "vietnamese": "VN",
}
_CAMELLIA_NATIVE_COLUMNS = ["Entity", "hi", "ml", "gu"]


class DataUnpickler(pickle.Unpickler):
    """Loads built-in containers, strings and numbers; a pickle can run code only by a global."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(
            f"The pickle imports {module}.{name}; imports are not allowed."
        )


def read_nana(files: Files) -> Iterator[Person]:
    """Yield each of NaNa's full names once per nationality."""
    labels = {}
    for row in read_table("demonyms"):
        origin, country = label_country(row["country"])
        labels[row["demonym"]] = Label(_ORIGIN_OF_DEMONYM.get(row["demonym"], origin), country)
    for content in files.values():
        for full_name, demonyms in DataUnpickler(io.BytesIO(content)).load().items():
            yield from (Person(full_name, labels[demonym]) for demonym in demonyms)


def read_openfootball(files: Files) -> Iterator[Person]:
    """Yield the players; the file name gives the country."""
    for path, content in files.items():
        team = PurePosixPath(path).name.split(".")[0]
        label = _BRITISH_TEAMS.get(team) or label_country(team.upper())
        for line in map(str.strip, split_lines(content)):
            full_name, comma, _ = line.partition(",")
            if comma and line[0] not in "=#":
                yield Person(full_name, label)


def query_arabic_names(files: Files, query: str) -> list[tuple[str, ...]]:
    """Run `query` on an in-memory copy of arabic-name-romanizer's database."""
    rows = []
    for content in files.values():
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.deserialize(content)
            rows += connection.execute(query).fetchall()
    return rows


def read_arabic_people(files: Files) -> Iterator[Person]:
    """Yield each Wikidata person in Latin and in (orthographically normalised) Arabic script."""
    query = """SELECT arabic_key, MIN(latin), country FROM full_names
        WHERE source = 'wikidata' AND latin_lang = 'en' GROUP BY arabic_key, country"""
    for arabic, latin, country in query_arabic_names(files, query):
        label = label_country(country)
        yield Person(latin, label)
        if label.origin != "Somali":  # Somali is written in Latin script
            yield Person(arabic, label)


def read_malaysian_candidates(files: Files) -> Iterator[Person]:
    """Yield the three-word Chinese names: surname first, in Hokkien or Cantonese spelling."""
    for content in files.values():
        for row in csv.DictReader(split_lines(content)):
            words = row["name"].split()
            # One vowel cluster per word excludes Western given names, such as Michael.
            is_syllabic = all(re.fullmatch("(?i)[^aeiou]*[aeiou]+[^aeiou]*", w) for w in words)
            if row["ethnicity"] == "Chinese" and len(words) == 3 and is_syllabic:
                yield Person(row["name"], Label("Chinese", "MY"), (" ".join(words[1:]), words[0]))


def read_indian_candidates(files: Files) -> Iterator[Person]:
    """Yield the candidates, without those whose names contain an alias or a title."""
    excluded = re.compile(r"\b(ALIAS|URF|DR|ADV|ADVOCATE|PROF|COMRADE|ER|SMT|SHRI)\b|@|/")
    for content in files.values():
        for row in csv.DictReader(split_lines(content), delimiter=";"):
            if not excluded.search(full_name := row["Candidate"].upper()):
                yield Person(to_title_case(full_name.replace(".", ". ")), label_country("IN"))


def read_camellia_columns(files: Files, prefix: str) -> Iterator[tuple[list[str], Label]]:
    """Yield the native-script columns of the workbooks whose names start with `prefix`."""
    for path, content in files.items():
        if PurePosixPath(path).name.startswith(prefix):
            label = label_country(_CAMELLIA_COUNTRIES[PurePosixPath(path).parent.name])
            sheet = pd.read_excel(io.BytesIO(content), engine="calamine", dtype=str)
            for column in sheet.columns.intersection(_CAMELLIA_NATIVE_COLUMNS):
                yield sheet[column].dropna().str.strip().tolist(), label


def read_camellia_authors(files: Files, japanese_surnames: Collection[str]) -> Iterator[Person]:
    """Yield the authors. Han and Hangul names are unspaced, with the surname first."""
    for full_names, label in read_camellia_columns(files, "authors"):
        for name in full_names:
            if detect_script(name) not in ("Han", "Hangul", "Hiragana", "Katakana"):
                yield Person(name, label)
            elif label.origin == "Japanese":
                prefixes = (name[:end] for end in range(len(name) - 1, 0, -1))
                if surname := next(filter(japanese_surnames.__contains__, prefixes), ""):
                    yield Person(name, label, (name.removeprefix(surname).strip(), surname))
            elif len(name) in (2, 3):
                yield Person(name, label, (name[1:], name[0]))
