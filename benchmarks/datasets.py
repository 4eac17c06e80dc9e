"""The public data sets, found through the `ELMAN_DATA` directory."""

import os
from pathlib import Path

import pandas as pd

# name: (file, text column, label column)
DATASETS = {
    "book": ("book.csv", "surname", "nationality"),
    "cities": ("cities.csv.gz", "city", "country"),
    "origins": ("origins.csv.gz", "surname", "origin"),
    "nana": ("nana.csv.gz", "name", "nationality"),
}


def get_data_directory() -> Path:
    if "ELMAN_DATA" not in os.environ:
        raise SystemExit(
            "Set ELMAN_DATA to the data directory; docs/benchmarks.md lists its files."
        )
    return Path(os.environ["ELMAN_DATA"])


def read_dataset(name: str) -> pd.DataFrame:
    """Return the columns `text`, `label`, `weight` and `split`."""
    file, text, label = DATASETS[name]
    rows = pd.read_csv(get_data_directory() / "benchmarks" / file, dtype=str, keep_default_na=False)
    rows["weight"] = rows["weight"].astype(float) if "weight" in rows else 1.0
    return rows.rename(columns={text: "text", label: "label"})
