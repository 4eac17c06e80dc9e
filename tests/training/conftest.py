import numpy as np
import pytest

import elman

SIZES = {"units": 32, "step_buckets": 256, "gram_width": 32, "gram_buckets": 2048}


@pytest.fixture
def train(tmp_path):
    """`elman.train`, small and quick. What it returns has been saved and loaded."""

    def run(texts, labels, **options):
        defaults = {"epochs": 3, "threads": 1, "device": "cpu"}
        if "base" not in options and options.get("recipe") != "book":
            defaults["settings"] = SIZES
        elman.train(texts, labels, **defaults | options).save(tmp_path / "trained.elman")
        return elman.load(tmp_path / "trained.elman")

    return run


@pytest.fixture
def words():
    """Makes texts whose label is their ending: `words(ski=3)` is three that end in "ski"."""
    random = np.random.default_rng(0)

    def make(**counts):
        labels = [ending for ending, count in counts.items() for _ in range(count)]
        return ["".join(random.choice(list("abdgmru"), 6)) + label for label in labels], labels

    return make
