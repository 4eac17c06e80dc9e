"""Format the library's messages with the service's parameter syntax."""

import json
from collections.abc import Callable, Iterable
from urllib.parse import quote

from elman.errors import Parameter

PARAMETER_FORMAT_KEY = "elman.format_parameter"  # in the ASGI scope; query syntax by default
NOTES_HEADER = "elman-notes"
MAX_NOTES_HEADER_BYTES = 3_000  # nginx buffers 4 kB of response headers by default
_MAX_HEADER_NOTE_LENGTH = 400  # characters

PAGE_CONTROL_LABELS = {
    "column": "Column to label",
    "given": "Given names",
    "by": "Group by",
    "name_format": "Read as",
    "count": "Several people in a cell",
    "verified": "Verified labels",
    "reference": "Compare with",
    "groups": "Own groups",
    "explode": "One row per person",
    "details": "Parts of each name",
    "prior": "Adapt to this list’s mix",
    "top": "Labels per row",
    "min_probability": "Minimum probability",
    "coverage": "Prediction sets",
    "prefix": "Prefix of added columns",
}
_PAGE_VALUE_LABELS = {
    Parameter("name_format", "surname"): "Surname only",
    Parameter("name_format", "given-first"): "Given name first",
    Parameter("name_format", "surname-first"): "Surname first",
}

ParameterFormatter = Callable[[Parameter], str]


def format_query_parameter(parameter: Parameter) -> str:
    """Format `parameter` as in a query string: `encoding=cp1252`, `no_header=true` or `sheet=`."""
    value = "" if parameter.value is None else parameter.value
    text = str(value).lower() if isinstance(value, bool) else str(value)
    escaped = (quote(char) if char in "&#+%" or char.isspace() else char for char in text)
    return f"{parameter.name}={''.join(escaped)}"


def format_json_key(parameter: Parameter) -> str:
    """Format `parameter` as in a JSON body: `"level": "region"` or `"level"`."""
    if parameter.value is None:
        return f'"{parameter.name}"'
    return f'"{parameter.name}": {json.dumps(parameter.value, ensure_ascii=False, default=str)}'


def format_page_control(parameter: Parameter) -> str:
    """Format `parameter` as a control of the page: `the setting “Read as: Surname only”`."""
    label = PAGE_CONTROL_LABELS.get(parameter.name, parameter.name.replace("_", " ").capitalize())
    if parameter.value is None or parameter.value is True or parameter.name == "prior":
        return f"the setting “{label}”"
    return f"the setting “{label}: {_PAGE_VALUE_LABELS.get(parameter, parameter.value)}”"


def encode_notes_header(notes: Iterable[str]) -> str:
    """Return `notes` as a JSON array in printable ASCII, truncated to `MAX_NOTES_HEADER_BYTES`."""
    limit = _MAX_HEADER_NOTE_LENGTH
    kept = [note if len(note) <= limit else f"{note[:limit]}…" for note in notes]
    note_count, value = len(kept), json.dumps(kept)
    while len(value) > MAX_NOTES_HEADER_BYTES:
        kept.pop()
        value = json.dumps([*kept, f"{note_count - len(kept)} more notes did not fit."])
    return value
