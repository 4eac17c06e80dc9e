"""The columns that every tagged format has."""

import re
from collections.abc import Mapping, Sequence

STANDARD_COLUMNS = ("authors", "year", "title", "source", "doi", "type", "group_authors")

_YEAR = re.compile(r"(?<!\d)\d{4}(?!\d)")


def select_standard_fields(
    fields: Mapping[str, str], sources: Mapping[str, Sequence[str]]
) -> dict[str, str | None]:
    """Return, for each standard column, the first non-empty of its `sources` in `fields`."""
    record: dict[str, str | None] = dict.fromkeys(STANDARD_COLUMNS)
    for column, keys in sources.items():
        for key in keys:
            if value := fields.get(key):
                record[column] = value
                break
    if year := _YEAR.search(record["year"] or ""):
        record["year"] = year[0]
    return record
