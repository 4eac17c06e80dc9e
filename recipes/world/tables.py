"""The recipe's tables: its pinned sources, and the model-labelled mappings to origins."""

import csv
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple


@dataclass(frozen=True)
class Source:
    """One row of sources.csv."""

    id: str
    kind: str  # "pypi" or "github"
    location: str  # package name, or owner/repository
    pin: str  # version or commit
    paths: str  # regular expression matching the whole path of each file used
    sha256: str  # see downloads.compute_checksum
    licence: str
    labelled_by: str
    count_unit: str


class Label(NamedTuple):
    """An origin and the ISO 3166 code of the country it was read from; either may be empty."""

    origin: str
    country: str


def read_table(name: str) -> list[dict[str, str]]:
    """Return the rows of the table `name`.csv beside this file, every cell as text."""
    with Path(__file__).with_name(f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


SOURCES = {row["id"]: Source(**row) for row in read_table("sources")}

# These origins share a country with others, so a country alone never implies them.
_NOT_IMPLIED = {"Welsh", "Basque", "Catalan"}
_ORIGIN_OF_COUNTRY = {
    country: row["origin"]
    for row in read_table("origins")
    if row["origin"] not in _NOT_IMPLIED
    for country in row["countries"].split()
}


def label_country(country: str) -> Label:
    """Label a country; its origin is empty where surnames are too mixed to have one (US, BE)."""
    return Label(_ORIGIN_OF_COUNTRY.get(country, ""), country)
