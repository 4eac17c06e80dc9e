"""Alternative Latin spellings. Frames have `name`, `origin`, `script` and `person_count`."""

import unicodedata

import numpy as np
import pandas as pd

UNACCENTED_RATE = 0.45  # the proportion of an accented name's occurrences that lack the accents
DIGRAPH_RATE = 0.15
DIGRAPH_ORIGINS = ["German", "Danish", "Norwegian", "Swedish"]
JOINED_PARTICLE_RATE = 0.1  # O'Brien as OBrien
# How Ji-hoon is written, by separator. Each syllable also counts alone, at SYLLABLE_RATE.
SEPARATOR_RATES = {"-": 0.4, "": 0.35, " ": 0.25}
SYLLABLE_RATE = 0.25

_ASCII_LETTERS = {"ł": "l", "ø": "o", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "ð": "d", "þ": "th"}
_UNACCENTED = str.maketrans(
    _ASCII_LETTERS | {"ə": "a", "ħ": "h"} | dict.fromkeys(map(chr, range(0x300, 0x370)))
)
_DIGRAPHS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})


def remove_accents(name: str) -> str:
    """Return the lower-case Latin `name` in ASCII letters."""
    return unicodedata.normalize("NFD", name).translate(_UNACCENTED)


def scale_counts(rows: pd.DataFrame, factor: float | pd.Series, **columns: object) -> pd.DataFrame:
    """Return `rows` with `person_count` multiplied by `factor` and `columns` replaced."""
    return rows.assign(person_count=rows.person_count * factor, **columns)


def add_unaccented_spellings(rows: pd.DataFrame) -> pd.DataFrame:
    """Move part of each accented Latin name's count to its spellings without accents."""
    is_accented = (rows.script == "Latin") & ~rows.name.map(str.isascii).astype(bool)
    accented = rows[is_accented]
    uses_digraphs = accented.origin.isin(DIGRAPH_ORIGINS)
    germanic = accented[uses_digraphs]
    digraphs = germanic.name.map(lambda name: remove_accents(name.translate(_DIGRAPHS)))
    parts = [
        rows[~is_accented],
        scale_counts(accented, 1 - UNACCENTED_RATE - DIGRAPH_RATE * uses_digraphs),
        scale_counts(accented, UNACCENTED_RATE, name=accented.name.map(remove_accents)),
        scale_counts(germanic, DIGRAPH_RATE, name=digraphs),
    ]
    return pd.concat(parts, ignore_index=True)


def add_joined_particles(rows: pd.DataFrame) -> pd.DataFrame:
    """Move part of the count of each name that starts with a short word to its one-word form."""
    has_particle = (rows.script == "Latin") & rows.name.str.match("[a-z]{1,3}[' -].")
    joined = rows[has_particle]
    parts = [
        scale_counts(rows, 1 - JOINED_PARTICLE_RATE * has_particle),
        scale_counts(
            joined, JOINED_PARTICLE_RATE, name=joined.name.str.replace("[' -]", "", regex=True)
        ),
    ]
    return pd.concat(parts, ignore_index=True)


def add_separator_variants(rows: pd.DataFrame) -> pd.DataFrame:
    """Distribute each hyphenated given name's count over SEPARATOR_RATES and its two parts."""
    is_hyphenated = (rows.script == "Latin") & rows.name.str.fullmatch("[^ -]{2,}-[^ -]{2,}")
    hyphenated = rows[is_hyphenated]
    parts = [rows[~is_hyphenated]]
    for separator, rate in SEPARATOR_RATES.items():
        parts.append(
            scale_counts(hyphenated, rate, name=hyphenated.name.str.replace("-", separator))
        )
    syllables = scale_counts(hyphenated, SYLLABLE_RATE, name=hyphenated.name.str.split("-"))
    return pd.concat([*parts, syllables.explode("name")], ignore_index=True)


def sample_compounds(
    rows: pd.DataFrame, count: int, generator: np.random.Generator
) -> pd.DataFrame:
    """Return double surnames, labelled with the origins of both parts. `rows` needs `weight`."""
    simple = rows[(rows.script == "Latin") & rows.name.str.isalpha()]
    weights = simple.weight * simple.person_count**0.5  # favours frequent names, sublinearly
    iberian_factor = 1 + 5 * simple.origin.isin(["Spanish", "Portuguese"])

    def sample_rows(size: int, weights: pd.Series) -> pd.DataFrame:
        return simple.sample(
            size, replace=True, weights=weights, random_state=generator, ignore_index=True
        )

    def join_names(first: pd.DataFrame, second: pd.DataFrame) -> pd.Series:
        return first.name + generator.choice([" ", "-"], len(first)) + second.name

    same_origin = sample_rows(count, weights * iberian_factor)
    same_origin = same_origin.sort_values("origin", kind="stable", ignore_index=True)
    shuffled = same_origin.groupby("origin").sample(frac=1, random_state=generator)
    first, second = (sample_rows(count // 3, weights) for _ in range(2))
    mixed = join_names(first, second)
    parts = [
        same_origin.assign(name=join_names(same_origin, shuffled.reset_index(drop=True))),
        first.assign(name=mixed),
        second.assign(name=mixed),
    ]
    return pd.concat(parts, ignore_index=True)
