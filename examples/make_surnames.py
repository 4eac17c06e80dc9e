"""Remake surnames.csv and authors.csv from Faker's lists (MIT).

surnames.csv labels each name by its locale's country. authors.csv is an invented list of authors
whose mix of origins drifts from year to year.

Run it from the repository's root:  python -m examples.make_surnames
"""

import hashlib
from pathlib import Path

import pandas as pd

from recipes.world.corpus import DEFAULT_CACHE, build_corpus
from recipes.world.tables import SOURCES

COUNTRIES = ["CN", "DE", "ES", "FI", "FR", "GB", "HR", "HU", "IN", "IT", "PL", "TR"]
NAMES_PER_ORIGIN = 250
YEARS = [2021, 2022, 2023, 2024]
AUTHORS = {  # in each year
    "English": [120, 105, 90, 80],
    "German": [75, 70, 60, 50],
    "Chinese": [30, 55, 85, 120],
    "Indian": [15, 30, 50, 70],
    "Italian": [35, 35, 40, 40],
    "Spanish": [25, 30, 35, 45],
    "Polish": [20, 25, 30, 35],
}


def main() -> None:
    names = build_corpus(DEFAULT_CACHE, without=set(SOURCES) - {"faker"})
    names = names[names.country.isin(COUNTRIES) & (names.script == "Latin")]
    # A name listed under two origins has no one right answer.
    names = names.drop_duplicates("surname", keep=False)
    # Ordering by a hash is a shuffle that every version of every library repeats.
    names = names.sort_values("surname", key=lambda column: column.map(_compute_digest))
    sample = names.groupby("origin").head(NAMES_PER_ORIGIN)[["surname", "origin"]]
    sample.to_csv(Path(__file__).with_name("surnames.csv"), index=False, lineterminator="\n")
    _sample_authors(names).to_csv(
        Path(__file__).with_name("authors.csv"), index=False, lineterminator="\n"
    )


def _sample_authors(names: pd.DataFrame) -> pd.DataFrame:
    """Draw with replacement, so that names repeat as they do in real lists."""
    rows = []
    for origin, sizes in AUTHORS.items():
        pool = names.surname[names.origin == origin].tolist()
        for year, size in zip(YEARS, sizes, strict=True):
            for draw in range(size):
                digest = _compute_digest(f"{origin} {year} {draw}")
                rows.append((year, digest, pool[int(digest, 16) % len(pool)]))
    return pd.DataFrame(sorted(rows), columns=["year", "digest", "surname"])[["surname", "year"]]


def _compute_digest(surname: str) -> str:
    return hashlib.sha256(surname.encode()).hexdigest()


if __name__ == "__main__":
    main()
