"""The values of a `split` column."""

from typing import Any

import numpy as np

from elman.errors import ElmanError
from elman.preprocessing.deduplication import TextFactorizer
from elman.preprocessing.labels import normalize_label
from elman.preprocessing.utf8 import to_column, to_utf8
from elman.runtime.array_types import Array

TRAIN, VALIDATION, TEST = range(3)
_CODES = {"": -1, "train": TRAIN, "training": TRAIN, "test": TEST, "testing": TEST}
_CODES |= dict.fromkeys(["val", "valid", "validation", "dev"], VALIDATION)


def encode_splits(values: Any) -> Array:
    """TRAIN, VALIDATION or TEST for each row; -1 where it is blank."""
    factorizer = TextFactorizer()
    indices = factorizer.factorize(to_utf8(to_column(values)))
    names = factorizer.texts().to_strings()
    for name in names:
        if normalize_label(name) not in _CODES:
            raise ElmanError(
                f"The split column holds {name[:40]!r}; it may hold train, val and test. "
                "Correct it, or rename the column if it means something else."
            )
    return np.asarray(
        np.array([_CODES[normalize_label(name)] for name in names], np.int64)[indices]
    )
