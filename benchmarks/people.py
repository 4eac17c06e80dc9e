"""The lists of real people on which full names are measured."""

import os
from functools import cache
from pathlib import Path

import pandas as pd


@cache
def read_people(source: str, split: str) -> pd.DataFrame:
    """Return one split of `$ELMAN_DATA/people/SOURCE.csv.gz`."""
    if "ELMAN_DATA" not in os.environ:
        raise SystemExit("Set ELMAN_DATA to the data directory; see docs/benchmarks.md.")
    path = Path(os.environ["ELMAN_DATA"], "people", f"{source}.csv.gz")
    rows = pd.read_csv(path, keep_default_na=False)
    return rows[rows.split == split].reset_index(drop=True)


def read_people_lists(split: str) -> dict[str, pd.DataFrame]:
    """Return the four lists by title, each with the columns `name` and `origin`."""
    politicians = read_people("politicians", split)
    is_latin = politicians.script == "Latin"
    return {
        "Chess players": read_people("chess", split),
        "Politicians, Latin script": politicians[is_latin],
        "Politicians, native scripts": politicians[~is_latin],
        "Journal editors": read_people("editors", split),
    }
