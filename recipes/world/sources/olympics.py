"""Olympic athletes. The rows up to 2016 have lost their non-ASCII letters: José is Jos."""

import io
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator

import pandas as pd

from recipes.world.downloads import Files
from recipes.world.sources.records import Entry, Person
from recipes.world.spelling import detect_script
from recipes.world.tables import label_country, read_table

LAST_CORRUPTED_YEAR = 2016
MAX_ACCENT_RATE = 0.2  # above this, an origin's unrecognised words are too often corrupted


class AccentRestorer:
    """Maps a word without its non-ASCII letters to the origin's most frequent matching word."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        counts: Counter[tuple[str, str]] = Counter()
        for entry in entries:
            counts[entry.label.origin, entry.name] += entry.frequency
        self._words: dict[tuple[str, str], str] = {}
        self._word_counts: Counter[str] = Counter()
        self._accented_counts: Counter[str] = Counter()
        for (origin, word), _ in counts.most_common():
            if word.isascii() or detect_script(word) == "Latin":
                self._words.setdefault((origin, word.encode("ascii", "ignore").decode()), word)
                self._word_counts[origin] += 1
                self._accented_counts[origin] += not word.isascii()

    def restore_name(self, full_name: str, origin: str) -> str:
        """Return the restored name, or "" if an unrecognised word is likely to be corrupted."""
        is_strict = self._accented_counts[origin] > MAX_ACCENT_RATE * self._word_counts[origin]
        words = [
            self._words.get((origin, word), "" if is_strict else word) for word in full_name.split()
        ]
        return " ".join(words) if all(words) else ""


def read_olympics(files: Files, restorer: AccentRestorer) -> Iterator[Person]:
    """Yield each athlete once per country, without nicknames and married names."""
    countries = {row["ioc_code"]: row["country"] for row in read_table("ioc_codes")}
    for content in files.values():
        athletes = _load_r_data(content).sort_values("year", ascending=False, kind="stable")
        athletes = athletes[athletes.noc.isin(list(countries))].dropna(subset="name")
        athletes = athletes.drop_duplicates(["name", "noc"])
        for text, ioc_code, year in athletes[["name", "noc", "year"]].itertuples(index=False):
            label = label_country(countries[ioc_code])
            full_name = re.sub(r'\s*(".*?"|\(.*?\)|,.*)', "", text)
            if year > LAST_CORRUPTED_YEAR:
                yield Person(full_name, label)
            else:
                yield Person(restorer.restore_name(full_name, label.origin), label, None, False)


def _load_r_data(content: bytes) -> pd.DataFrame:
    import rdata  # only this source needs it

    with warnings.catch_warnings(action="ignore"):  # about tibble classes that it does not convert
        (table,) = rdata.read_rda(io.BytesIO(content)).values()
    return table.rename(columns=str)
