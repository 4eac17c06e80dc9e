"""Build the corpus of labelled names from the pinned sources of sources.csv.

    python -m recipes.world.corpus -o surnames.csv.gz

A label records where a name's bearers live, their citizenship or their language. It suggests
where the name comes from, and establishes nobody's nationality or ethnicity.
"""

import argparse
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from recipes.world.downloads import Files, SourceError, fetch_source
from recipes.world.full_names import NameSplitter, tokenize_given_names
from recipes.world.sources import faker_locales, lists, olympics, people, registers, wikidata
from recipes.world.sources.records import GIVEN, SURNAME, Entry, Person
from recipes.world.spelling import clean_name, detect_script, fold_name
from recipes.world.tables import SOURCES, Label

NAME_COLUMNS = ["name", "role", "origin", "country", "script", "count", "source"]
PERSON_COLUMNS = ["name", "given", "surnames", "origin", "country", "script", "is_verbatim"]
MIGRANT_SOURCE = "ssa_united_states"  # the only source whose rows have no origin
DEFAULT_CACHE = Path("build/world/downloads")


class Corpus(NamedTuple):
    """Counts of different sources have different units and must not be added."""

    names: pd.DataFrame  # NAME_COLUMNS; one row per name, role, origin, country and source
    people: pd.DataFrame  # PERSON_COLUMNS and `source`; `names` includes their counts
    spellings: pd.DataFrame  # see `wikidata.read_native_spellings`


def get_default_mirror() -> Path | None:
    """Return $ELMAN_DATA/world/upstream if that directory exists."""
    data = os.environ.get("ELMAN_DATA")
    return mirror if data and (mirror := Path(data, "world/upstream")).is_dir() else None


def load_corpus(
    cache: Path, mirror: Path | None = None, *, without: Collection[str] = ()
) -> Corpus:
    """Read the sources. See `downloads.fetch_source` for `cache` and `mirror`.

    The sources named in `without` are not read, so they influence no other source: without
    ine_nationality, ine_spain keeps its foreign names; without nana, openfootball keeps the
    players that both contain.
    """
    if unknown := sorted(set(without) - set(SOURCES)):
        raise ValueError(f"No such sources: {unknown}. Choose from {', '.join(SOURCES)}.")
    files = {
        name: {} if name in without else fetch_source(source, cache, mirror)
        for name, source in SOURCES.items()
    }
    entries = _read_entries(files)
    person_table = _read_people(files, entries)
    tables = [_tabulate_entries(rows, source) for source, rows in entries.items()]
    names = pd.concat([*tables, count_name_parts(person_table)], ignore_index=True)
    spellings = wikidata.read_native_spellings(files["wikidata_spellings"])
    return Corpus(names.astype({"count": int}), person_table, spellings)


def build_corpus(
    cache: Path, mirror: Path | None = None, *, without: Collection[str] = ()
) -> pd.DataFrame:
    """Return the surname rows of `load_corpus`, with the name in the column `surname`."""
    names = load_corpus(cache, mirror, without=without).names
    return names[names.role == SURNAME].drop(columns="role").rename(columns={"name": "surname"})


def count_name_parts(person_table: pd.DataFrame) -> pd.DataFrame:
    """Return NAME_COLUMNS for the given names and surnames of `person_table`."""
    entries = defaultdict(list)
    columns = ["given", "surnames", "origin", "country", "source"]
    for given, surnames, origin, country, source in person_table[columns].to_numpy(object):
        label = Label(origin, country)
        entries[source] += [
            Entry(word, GIVEN, label) for word in tokenize_given_names(given, origin)
        ]
        entries[source] += [Entry(surname, SURNAME, label) for surname in surnames]
    tables = [_tabulate_entries(rows, source) for source, rows in entries.items()]
    return pd.concat(tables or [pd.DataFrame(columns=NAME_COLUMNS)], ignore_index=True)


def _tabulate_entries(entries: Iterable[Entry], source: str) -> pd.DataFrame:
    """Clean the names and sum duplicates. One character is an initial, except in Han and Hangul."""
    counts: Counter[tuple[str, str, Label]] = Counter()
    for text, role, label, frequency in entries:
        counts[text, role, label] += frequency
    rows = []
    for (text, role, label), count in counts.items():
        if (label.origin or source == MIGRANT_SOURCE) and (name := clean_name(text)):
            script = detect_script(name)
            if script and (len(name) > 1 or script in ("Han", "Hangul")):
                rows.append((name, role, *label, script, count, source))
    table = pd.DataFrame(rows, columns=NAME_COLUMNS)
    keys = [column for column in NAME_COLUMNS if column != "count"]
    return table.groupby(keys, as_index=False)["count"].sum()[NAME_COLUMNS]


def _read_entries(files: dict[str, Files]) -> dict[str, list[Entry]]:
    foreigners = list(registers.read_ine_nationality(files["ine_nationality"]))
    entries = {
        "wikidata": wikidata.read_wikidata(files["wikidata"]),
        "wiktionary": lists.read_wiktionary(files["wiktionary"]),
        "faker": faker_locales.read_faker(files["faker"]),
        "mimesis": lists.read_mimesis(files["mimesis"]),
        "pesel_poland": lists.read_pesel_poland(files["pesel_poland"]),
        "serbian": lists.read_name_lines(files["serbian"], country="RS"),
        "pythainlp": lists.read_name_lines(files["pythainlp"], country="TH"),
        "lk_candidates": lists.read_lk_candidates(files["lk_candidates"]),
        "arabic_names": lists.read_algerian_names(files["arabic_names"]),
        "camellia": lists.read_camellia_given_names(files["camellia"]),
        "geez": lists.read_geez(files["geez"]),
        "ine_nationality": foreigners,
        "ine_spain": registers.read_ine_spain(files["ine_spain"], foreigners),
        "dvv_finland": registers.read_dvv_finland(files["dvv_finland"]),
        "given_registers": registers.read_given_registers(files["given_registers"]),
        MIGRANT_SOURCE: registers.read_given_registers(files[MIGRANT_SOURCE]),
        "georgian_voters": registers.read_georgian_voters(files["georgian_voters"]),
        "japanese_names": registers.read_japanese_names(files["japanese_names"]),
        "sinonym": registers.read_sinonym(files["sinonym"]),
    }
    return {source: list(rows) for source, rows in entries.items()}


def _read_people(files: dict[str, Files], entries: dict[str, list[Entry]]) -> pd.DataFrame:
    japanese_surnames = {entry.name for entry in entries["japanese_names"] if entry.role == SURNAME}
    readers = {
        "nana": people.read_nana(files["nana"]),
        "openfootball": people.read_openfootball(files["openfootball"]),
        "arabic_names": people.read_arabic_people(files["arabic_names"]),
        "my_candidates": people.read_malaysian_candidates(files["my_candidates"]),
        "in_candidates": people.read_indian_candidates(files["in_candidates"]),
        "camellia": people.read_camellia_authors(files["camellia"], japanese_surnames),
    }
    sources = {
        source: [person for person in reader if person.label.origin]
        for source, reader in readers.items()
    }
    words = (
        Entry(word, "", person.label)
        for person in chain(sources["nana"], sources["openfootball"])
        for word in person.full_name.split()
    )
    # Registers are omitted, because several have no accents.
    accented = (entries[source] for source in ("wikidata", "wiktionary", "faker", "pesel_poland"))
    restorer = olympics.AccentRestorer(chain(words, *accented))
    sources["olympics"] = list(olympics.read_olympics(files["olympics"], restorer))
    return pd.DataFrame(_split_distinct_people(sources), columns=[*PERSON_COLUMNS, "source"])


def _split_distinct_people(sources: dict[str, list[Person]]) -> Iterator[tuple[object, ...]]:
    """Skip a person whose origin, first given name and surname occur in an earlier source."""
    splitter = NameSplitter(person[:2] for person in chain(*sources.values()))
    seen: set[tuple[str, str]] = set()
    for source, source_people in sources.items():
        keys = set()
        for full_name, label, parts, is_verbatim in source_people:
            given, surnames = (
                (parts[0], [parts[1]]) if parts else splitter.split_name(full_name, label)
            )
            if given and surnames:
                key = label.origin, fold_name(given.split()[0] + surnames[0])
                if key not in seen:
                    keys.add(key)
                    script = detect_script(surnames[0])
                    yield full_name, given, surnames, *label, script, is_verbatim, source
        seen |= keys


def main() -> None:
    parser = argparse.ArgumentParser(description="Write the corpus's labelled surnames.")
    add = parser.add_argument
    add("-o", "--output", type=Path, required=True, help="CSV file to write; .gz compresses it")
    add("--cache", type=Path, default=DEFAULT_CACHE, help="download directory (%(default)s)")
    add("--mirror", type=Path, default=get_default_mirror(), help="has OWNER/REPOSITORY copies")
    add("--without", nargs="+", default=(), choices=SOURCES, metavar="ID", help="sources to omit")
    options = parser.parse_args()
    try:
        surnames = build_corpus(options.cache, options.mirror, without=options.without)
    except SourceError as error:
        raise SystemExit(str(error)) from error
    surnames.to_csv(options.output, index=False)
    print(f"Wrote {len(surnames):,} rows to {options.output}")


if __name__ == "__main__":
    main()
