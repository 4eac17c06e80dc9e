"""The small models behind the `tiny_model` and `book_model` fixtures.

`python -m tests.fixture_models DIRECTORY` saves them. With `ELMAN_TEST_MODELS=DIRECTORY` the
fixtures load those files, so that tests can run in an environment without torch.
"""

import csv
import os
import sys
from pathlib import Path

import elman

SURNAMES_PATH = Path(__file__).parent.parent / "examples" / "surnames.csv"
TRAINING_OPTIONS = {
    "tiny": {
        "epochs": 4,
        "threads": 1,
        "settings": {"units": 32, "step_buckets": 256, "gram_buckets": 2048, "batch": 32},
    },
    "book": {"recipe": "book", "epochs": 3, "threads": 1},
}


def read_sample():
    """Return the surnames and origins of every fourth row of the example table."""
    with SURNAMES_PATH.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))[::4]
    return [row["surname"] for row in rows], [row["origin"] for row in rows]


def train_model(name):
    return elman.train(*read_sample(), target="origin", **TRAINING_OPTIONS[name])


def load_or_train_model(name):
    if directory := os.environ.get("ELMAN_TEST_MODELS"):
        return elman.load(Path(directory) / f"{name}.elman", threads=1)
    return train_model(name)


if __name__ == "__main__":
    for name in TRAINING_OPTIONS:
        train_model(name).save(Path(sys.argv[1]) / f"{name}.elman")
