"""OpenAlex works as JSON: API responses, arrays of works, or one work a line."""

import re
from typing import Any

_WORK_ID = re.compile(rb'"id"\s*:\s*"https?:\\?/\\?/openalex\.org\\?/W\d')
_AUTHORSHIPS = re.compile(rb'"authorships"\s*:\s*\[\s*\{\s*"(author|author_position)"')


def has_works(head: bytes) -> bool:
    """Return whether the JSON that starts with `head` holds OpenAlex works with their authors."""
    return b'"authorships"' in head and bool(_WORK_ID.search(head) or _AUTHORSHIPS.search(head))


def get_works(value: object) -> list[object]:
    """Return the works of an API response, or else `value` itself."""
    results = value.get("results") if isinstance(value, dict) else None
    return results if isinstance(results, list) else [value]


def add_standard_fields(work: dict[str, Any]) -> dict[str, Any]:
    """Return `work` with the fields `authors`, `year` and `source`, unless it has its own."""
    authorships = work.get("authorships")
    names = (
        _get_field(each, "author", "display_name") or _get_field(each, "raw_author_name")
        for each in (authorships if isinstance(authorships, list) else ())
    )
    standard = {
        "authors": "; ".join(name for name in names if isinstance(name, str)) or None,
        "year": work.get("publication_year"),
        "source": _get_field(work, "primary_location", "source", "display_name"),
    }
    return standard | work


def _get_field(value: object, *path: str) -> object:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
