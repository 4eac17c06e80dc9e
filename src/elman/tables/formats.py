"""The table formats and their file extensions."""

from enum import Enum, auto
from pathlib import PurePath


class Format(Enum):
    DELIMITED = auto()
    LIST = auto()
    JSON_LINES = auto()
    PARQUET = auto()
    WORKBOOK = auto()
    ARROW = auto()
    BIBLIOGRAPHY = auto()
    FASTTEXT = auto()
    STATISTICAL = auto()


EXTENSIONS = {
    ".csv": Format.DELIMITED,
    ".tsv": Format.DELIMITED,
    ".tab": Format.DELIMITED,
    ".txt": Format.DELIMITED,
    ".jsonl": Format.JSON_LINES,
    ".ndjson": Format.JSON_LINES,
    ".parquet": Format.PARQUET,
    ".pq": Format.PARQUET,
    ".xlsx": Format.WORKBOOK,
}


def get_extension(name: str) -> str:
    """Return the lower-case extension of a file name, ignoring `.gz`."""
    return PurePath(name.lower().removesuffix(".gz")).suffix
