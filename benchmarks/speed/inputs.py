"""The names and tables that the speed benchmarks run on."""

from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.datasets import get_data_directory
from benchmarks.people import read_people


@cache
def read_corpus() -> pd.DataFrame:
    rows = pd.read_csv(get_data_directory() / "world" / "surnames.csv.gz", keep_default_na=False)
    return rows[rows.origin != ""].rename(columns={"surname": "text", "origin": "label"})


@cache
def sample_real_surnames(count: int) -> list[str]:
    """Return distinct Latin surnames of the corpus, in random order."""
    surnames = read_corpus().query("script == 'Latin'").text
    return surnames[~surnames.str.lower().duplicated()].sample(count, random_state=0).tolist()


@cache
def splice_surnames(count: int) -> list[str]:
    """Return distinct invented surnames, each the halves of two real ones."""
    real = [name for name in sample_real_surnames(400_000) if name.isalpha()]
    pairs = np.random.default_rng(0).integers(len(real), size=(count * 3 // 2, 2)).tolist()
    spliced = (real[a][: len(real[a]) // 2] + real[b][len(real[b]) // 2 :] for a, b in pairs)
    return list({name.lower(): name for name in spliced}.values())[:count]


@cache
def sample_full_names(count: int) -> list[str]:
    """Return "Surname, Given" with real parts, paired at random."""
    players, generator = read_people("chess", "test").query("given != ''"), np.random.default_rng(0)
    surnames, given = (generator.choice(players[part], count) for part in ("surname", "given"))
    return (surnames + ", " + given).tolist()


def build_people_table(row_count: int) -> pa.Table:
    """Return an id, one of 400,000 full names by Zipf's law, and one of 20 years."""
    generator, names = np.random.default_rng(0), sample_full_names(400_000)
    frequencies = 1 / np.arange(1, len(names) + 1)
    indices = generator.choice(len(names), row_count, p=frequencies / frequencies.sum())
    years = generator.integers(2000, 2020, row_count)
    return pa.table(
        {"id": np.arange(row_count), "name": pa.array(names).take(indices), "year": years}
    )
