"""Sources that list the names of a language or a country, without frequencies."""

import csv
import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import PurePosixPath

from recipes.world.downloads import Files, split_lines
from recipes.world.sources.people import query_arabic_names, read_camellia_columns
from recipes.world.sources.records import GIVEN, ROLES, SURNAME, Entry, create_list_entries
from recipes.world.spelling import to_title_case
from recipes.world.tables import Label, label_country, read_table

# Mimesis's locales whose last two letters are not the code of their country.
_MIMESIS_COUNTRIES = {
    "cs": "CZ", "da": "DK", "el": "GR", "fa": "IR", "ja": "JP",
    "kk": "KZ", "ko": "KR", "sv": "SE", "uk": "UA", "zh": "CN",
}  # fmt: skip


def read_wiktionary(files: Files) -> Iterator[Entry]:
    """Yield each name once for each language in languages.csv that lists it; no country."""
    origins = {row["language"]: row["origin"] for row in read_table("languages")}
    for path, content in files.items():
        if origin := origins.get(PurePosixPath(path).parent.name):
            role = SURNAME if path.endswith("surnames.csv") else GIVEN
            rows = csv.DictReader(split_lines(content))
            # A second colon marks a topic category, not a language's names.
            names = (row["name"] for row in rows if row["parent_cmtitle"].count(":") < 2)
            yield from create_list_entries(names, role, Label(origin, ""))


def read_mimesis(files: Files) -> Iterator[Entry]:
    """Yield each locale's names, of all genders. The Icelandic surnames are patronymics."""
    for path, content in files.items():
        locale, lists = PurePosixPath(path).parent.name, json.loads(content)
        label = label_country(_MIMESIS_COUNTRIES.get(locale, locale[-2:].upper()))
        for key, role in (("surnames", SURNAME), ("names", GIVEN)):
            names = lists.get(key, [])
            if isinstance(names, dict):
                names = chain.from_iterable(names.values())
            yield from create_list_entries(names, role, label)


def read_pesel_poland(files: Files) -> Iterator[Entry]:
    """Yield the most frequent surnames in Poland, those of Ukrainian residents included."""
    surnames = chain.from_iterable(map(json.loads, files.values()))
    return create_list_entries(map(to_title_case, surnames), SURNAME, label_country("PL"))


def read_name_lines(files: Files, *, country: str) -> Iterator[Entry]:
    """Yield one name per line: given names from person_names_* files, surnames from the others."""
    for path, content in files.items():
        role = GIVEN if "person_names" in path else SURNAME
        yield from create_list_entries(split_lines(content), role, label_country(country))


def read_algerian_names(files: Files) -> Iterator[Entry]:
    """Yield the French spellings of Algerian names in arabic-name-romanizer's database."""
    query = "SELECT DISTINCT latin, role FROM units WHERE source = 'dzirinames'"
    for name, role in query_arabic_names(files, query):
        if role in ROLES:
            yield Entry(name, role, label_country("DZ"))


def read_camellia_given_names(files: Files) -> Iterator[Entry]:
    """Yield the given names in native scripts."""
    for names, label in read_camellia_columns(files, "names-"):
        yield from create_list_entries(names, GIVEN, label)


def read_geez(files: Files) -> Iterator[Entry]:
    """Yield Ethiopic personal names, and the ASCII spellings of those that have one."""
    names = []
    for path, content in files.items():
        for cells in (line.split("\t") for line in split_lines(content)):
            if "SGC-SingleNames" in path:
                names += cells[::2]
            elif cells[1:2] in (["Male"], ["Female"], ["Both"]):
                names.append(cells[0])
    return create_list_entries(names, GIVEN, label_country("ET"))


def read_lk_candidates(files: Files) -> Iterator[Entry]:
    """Yield the words of each distinct Sri Lankan candidate's name; the last is the surname."""
    label = label_country("LK")
    candidates = {
        " ".join(result["candidate"].replace(".", " ").split())
        for content in files.values()
        for electorate in json.loads(content)["results"]
        for result in electorate["single_results"]
    }
    for candidate in sorted(candidates):
        if match := re.search(r"(?:\b([Dd]e))? ([A-Z][a-z]{2,})$", candidate):
            yield Entry(f"de {match[2]}" if match[1] else match[2], SURNAME, label)
            for word in re.findall(r"\b[A-Z][a-z]{3,}\b", candidate[: match.start()]):
                yield Entry(word, GIVEN, label)
