"""Read RIS, Web of Science and MEDLINE files with rispy."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import rispy

from elman.errors import TableError
from elman.tables.bibliography.fields import select_standard_fields
from elman.tables.formats import Format
from elman.tables.records import Chunk, TextInput, build_batch, read_records
from elman.tables.table import Layout, Table

_Record = dict[str, Any]  # by lower-case tag: a string, or a list of them

# rispy cannot continue a repeated tag on the next line, so lines are unfolded first.
_RIS_CONTINUATION = re.compile(r"\n(?![A-Z][A-Z0-9]  -)\s*?(?=\S|\n[A-Z][A-Z0-9]  -|\Z)")
_RIS_IRREGULAR_TAG = re.compile(r"\n([A-Z][A-Z0-9])(?!  -( |\n))[ \xa0]{1,3}[-–—][ \xa0]")
_MEDLINE_CONTINUATION = re.compile(r"\n {4,}")
_TAG = re.compile(r"[A-Z][A-Z0-9]{1,3}")
_MEDLINE_DOI = re.compile(r"(\S+) \[doi\]")
_WOS_LIST_TAGS = frozenset({"AU", "AF", "BA", "BF", "BE", "CA", "GP", "CR", "C1"})


class _InvalidTagError(Exception):
    """Not a `KeyError`, which rispy would handle."""


class _LowerCaseTags(dict[str, str]):
    """A rispy mapping that accepts every well-formed tag."""

    def __missing__(self, tag: str) -> str:
        if not _TAG.fullmatch(tag or ""):
            raise _InvalidTagError
        self[tag] = tag.lower()
        return self[tag]


class _MedlineParser(rispy.RisParser):  # type: ignore[misc]
    START_TAG = "PMID"

    def parse_line(self, line: str) -> tuple[str, str]:
        return (line[:4].rstrip() if line[4:5] == "-" else line.strip()), line[6:].strip()


def _parse_text(parser: Any, text: str, list_tags: frozenset[str] = frozenset()) -> list[_Record]:
    """Return the records of `text`, or an empty list if a line has no valid tag."""
    options = {"list_tags": list_tags, "enforce_list_tags": bool(list_tags), "ignore": {""}}
    try:
        return list(
            parser(mapping=_LowerCaseTags(), delimiter_tags_mapping={}, **options).parse(text)
        )
    except _InvalidTagError:
        return []


def _parse_ris(text: str) -> list[_Record]:
    text = _RIS_IRREGULAR_TAG.sub(r"\n\1  - ", text.replace(" \n", "\n"))
    records = _parse_text(rispy.RisParser, _RIS_CONTINUATION.sub(" ", text))
    for record in records:
        # EndNote marks a corporate author with a trailing comma or a doubled one.
        names = record.get("au") or record.get("a1") or []
        for name in [names] if isinstance(names, str) else names:
            is_group = ",," in name or (name.endswith(",") and name.count(",") == 1)
            column = "group_authors" if is_group else "authors"
            record.setdefault(column, []).append(name.replace(",,", ",").rstrip(","))
    return records


def _parse_wos(text: str) -> list[_Record]:
    return _parse_text(rispy.WokParser, text, _WOS_LIST_TAGS)


def _parse_medline(text: str) -> list[_Record]:
    text = _MEDLINE_CONTINUATION.sub(" ", text.replace(" \n    ", "\n    "))
    # The format has no end tag.
    records = _parse_text(_MedlineParser, text.replace("\nPMID-", "\nER  -\nPMID-") + "\nER  -")
    for record in records:
        identifiers = "; ".join(_join_values(record.get(tag, "")) for tag in ("lid", "aid"))
        if doi := _MEDLINE_DOI.search(identifiers):
            record["doi"] = doi[1]
    return records


class _Dialect(NamedTuple):
    parse: Callable[[str], list[_Record]]
    record_start: str
    sources: Mapping[str, Sequence[str]]  # by standard column: its tags, in order of preference


DIALECTS = {
    "RIS": _Dialect(
        _parse_ris,
        "\nTY  -",
        {
            "year": ("py", "y1", "da"),
            "title": ("ti", "t1"),
            "source": ("jf", "t2", "jo", "ja", "j2", "bt"),
            "doi": ("do",),
            "type": ("ty",),
        },
    ),
    "Web of Science": _Dialect(
        _parse_wos,
        "\nPT ",
        {
            "authors": ("af", "au"),
            "year": ("py", "ey", "ea"),
            "title": ("ti",),
            "source": ("so",),
            "doi": ("di",),
            "type": ("dt", "pt"),
            "group_authors": ("ca", "gp"),
        },
    ),
    "MEDLINE": _Dialect(
        _parse_medline,
        "\nPMID-",
        {
            "authors": ("fau", "au"),
            "year": ("dp",),
            "title": ("ti", "bti"),
            "source": ("jt", "ta", "bti"),
            "type": ("pt",),
            "group_authors": ("cn",),
        },
    ),
}


def read_tagged(text: TextInput, format_name: str) -> Table:
    """Open a file in one of `DIALECTS`: the standard columns, then one for each tag."""
    dialect = DIALECTS[format_name]
    return read_records(
        text,
        partial(_parse_chunk, text.name, dialect),
        boundary=dialect.record_start.encode(),
        layout=Layout(format=Format.BIBLIOGRAPHY),
    )


def _parse_chunk(name: str, dialect: _Dialect, chunk: Chunk) -> pa.RecordBatch:
    text = "\n" + chunk.text.decode().replace("\ufeff", "")  # concatenated files keep their BOMs
    records = dialect.parse(text)
    if len(records) != text.count(dialect.record_start):
        # rispy drops or merges a record without an end tag.
        line = chunk.first_line
        for index, part in enumerate(text.split(dialect.record_start)):
            if index and not dialect.parse(dialect.record_start + part):
                break
            line += part.count("\n") + bool(index)
        raise TableError(
            f"{name}, line {line}: the record does not end with an ER line, or has a line without "
            "a tag or indentation. The file may be truncated or edited; export it again."
        )
    rows = []
    for record in records:
        fields = {
            tag: each if type(each) is str else "; ".join(each) for tag, each in record.items()
        }
        rows.append(select_standard_fields(fields, dialect.sources) | fields)
    return build_batch(name, rows)


def _join_values(values: str | list[str]) -> str:
    return values if isinstance(values, str) else "; ".join(values)
