"""How often each word is a given name or a surname, for weighting the parses of a full name."""

import unicodedata

import pandas as pd


def compute_role_frequencies(given: pd.DataFrame, surnames: pd.DataFrame) -> pd.DataFrame:
    """Return `word` (case-folded NFC), and its occurrences per million people in each role.

    The arguments have `name` and `mass`. A name of several words ("de rossi") is one entry.
    """
    columns = {}
    for role, rows in (("given", given), ("surname", surnames)):
        words = rows.name.map(lambda name: unicodedata.normalize("NFC", name.casefold()))
        columns[role] = 1e6 * rows.mass.groupby(words.rename("word")).sum()
    return pd.DataFrame(columns).fillna(0).astype("float32").reset_index()
