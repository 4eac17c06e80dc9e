"""Training data for the fastText baseline, sampled from the corpus that the models use."""

from pathlib import Path

import numpy as np
import pandas as pd

LINE_COUNT = 3_000_000
SURNAME_FIRST_RATE = 0.25
TWO_GIVEN_NAMES_RATE = 0.15
COUNT_EXPONENT = 0.75  # flattens the frequencies, so that rare names are sampled too
_UNSPACED_SCRIPTS = ("Han", "Hangul")


def write_fasttext_file(
    given: pd.DataFrame, surnames: pd.DataFrame, path: Path, *, line_count: int = LINE_COUNT
) -> None:
    """Write about `line_count` shuffled lines of "__label__Origin given surname", in lower case.

    Each origin and script is sampled in proportion to its surnames' `mass`. Both orders occur;
    Han and Hangul names are unspaced, with the surname first.
    """
    generator = np.random.default_rng(0)

    def sample_names(rows: pd.DataFrame, size: int) -> np.ndarray:
        weights = np.minimum(rows.person_count, rows.person_count**COUNT_EXPONENT).to_numpy()
        return generator.choice(rows.name.to_numpy(object), size, p=weights / weights.sum())

    given_groups = dict(iter(given.groupby(["origin", "script"])))
    lines_per_mass, lines = line_count / surnames.mass.sum(), []
    for (origin, script), rows in surnames.groupby(["origin", "script"]):
        if (given_rows := given_groups.get((origin, script))) is None:
            continue
        size = round(lines_per_mass * rows.mass.sum())
        first, second = (sample_names(given_rows, size) for _ in range(2))
        last = sample_names(rows, size)
        if script in _UNSPACED_SCRIPTS:
            texts = last + first
        else:
            has_second = generator.random(size) < TWO_GIVEN_NAMES_RATE
            first = np.where(has_second, first + " " + second, first)
            is_reversed = generator.random(size) < SURNAME_FIRST_RATE
            texts = np.where(is_reversed, last + " " + first, first + " " + last)
        lines.append(f"__label__{origin.replace(' ', '_')} " + texts + "\n")
    path.write_text("".join(generator.permutation(np.concatenate(lines))), encoding="utf-8")
