"""Wikidata's name counts by citizenship, and its spellings in other scripts."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

import pandas as pd

from recipes.world.downloads import Files, split_lines
from recipes.world.sources.records import GIVEN, SURNAME, Entry
from recipes.world.spelling import detect_script
from recipes.world.tables import label_country

_NOT_A_NAME = re.compile(r"\b(of|family|dynasty|clan|house|surname|name)\b", re.IGNORECASE)


def read_wikidata(files: Files) -> Iterator[Entry]:
    """Yield names by citizenship; "Klimov/Klymov" gives both spellings the full count."""
    for path, content in files.items():
        file_name = PurePosixPath(path).name
        label = label_country(file_name[:2].upper())
        role = SURNAME if "surnames" in file_name else GIVEN
        for line in split_lines(content):
            text, _, count = line.rpartition(",")
            text = re.sub(r"\s*\(.*?\)", "", text.strip().strip('"'))
            # An unknown name is exported as a URL.
            if not count.strip().isdigit() or "://" in text or _NOT_A_NAME.search(text):
                continue
            for name in text.split("/"):
                if not (name.islower() and detect_script(name) == "Latin"):
                    yield Entry(name, role, label, int(count))


def read_native_spellings(files: Files) -> pd.DataFrame:
    """Return `script`, `latin` and `native`: each lower-case word's most frequent spelling.

    Some of the published pairs are misaligned; a check of the length ratio removes the worst.
    """
    rows = []
    for content in files.values():
        for line in split_lines(content):
            latin, spaced, frequency = line.split("\t")
            native = spaced.replace(" ", "")
            if 0.4 * len(latin) <= len(native) <= 1.5 * len(latin):
                rows.append((detect_script(native), latin, native, int(frequency)))
    rows.sort(key=lambda row: -row[3])
    table = pd.DataFrame([row[:3] for row in rows], columns=["script", "latin", "native"])
    return table.drop_duplicates(["script", "latin"], ignore_index=True)
