"""Generate invented_scopus.csv: a Scopus export whose authors, titles and journal are invented.

Given names and surnames are paired at random from Faker's lists (MIT). Authors recur across
papers, and the mix of origins changes linearly from the first year to the last.

    pip install Faker==40.83.0
    python examples/make_bibliography.py
"""

import csv
import importlib
import random
from collections import Counter
from pathlib import Path
from typing import NamedTuple

YEARS = range(2017, 2025)
PAPERS_PER_YEAR = 150
NEW_AUTHOR_PROBABILITY = 0.6
LOCALE_WEIGHTS = {  # in the first year, and in the last
    "zh_CN": (10, 30),
    "en_IN": (5, 12),
    "en_GB": (32, 16),
    "de_DE": (20, 9),
    "it_IT": (10, 10),
    "es_ES": (9, 9),
    "fr_FR": (8, 8),
    "ja_JP": (6, 6),
}


class Author(NamedTuple):
    given: str
    surname: str
    id: int


def list_names(locale: str, position: str) -> list[str]:
    """Return the locale's "first" or "last" names in Latin script."""
    provider = importlib.import_module(f"faker.providers.person.{locale}").Provider
    romanized = getattr(provider, f"{position}_romanized_names", None)
    return sorted(romanized or getattr(provider, f"{position}_names"))


def main() -> None:
    generator = random.Random(0)
    names = {key: (list_names(key, "first"), list_names(key, "last")) for key in LOCALE_WEIGHTS}
    authors: dict[str, list[Author]] = {locale: [] for locale in LOCALE_WEIGHTS}

    def draw_author(locale: str) -> Author:
        if authors[locale] and generator.random() > NEW_AUTHOR_PROBABILITY:
            return generator.choice(authors[locale])
        given, surname = map(generator.choice, names[locale])
        authors[locale].append(Author(given, surname, 10**10 + sum(map(len, authors.values()))))
        return authors[locale][-1]

    rows = [["Authors", "Author full names", "Title", "Year", "Source title"]]
    for year in YEARS:
        fraction = (year - YEARS[0]) / (len(YEARS) - 1)
        weights = [first + fraction * (last - first) for first, last in LOCALE_WEIGHTS.values()]
        counts: Counter[str] = Counter()
        for _ in range(PAPERS_PER_YEAR):
            locales = generator.choices(list(LOCALE_WEIGHTS), weights, k=generator.randint(1, 6))
            team = {draw_author(locale): locale for locale in locales}
            counts.update(team.values())
            short_names = "; ".join(f"{author.surname} {author.given[0]}." for author in team)
            full_names = "; ".join(f"{a.surname}, {a.given} ({a.id})" for a in team)
            title = f"Invented paper {len(rows)}"
            rows.append([short_names, full_names, title, str(year), "Invented Journal"])
        print(year, *(f"{key} {counts[key] / counts.total():.1%}" for key in LOCALE_WEIGHTS))
    path = Path(__file__).with_name("invented_scopus.csv")
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    main()
