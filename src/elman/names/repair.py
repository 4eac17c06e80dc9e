"""Undo the encodings that exports leave in names: HTML, LaTeX and mojibake."""

import html
import re

import numpy as np

from elman.kernels.jit import allocation_free_kernel
from elman.names import characters
from elman.names.characters import (
    CHARACTER_CLASSES,
    IGNORABLE_CODE_POINTS,
    classify_block,
    is_mojibake,
)
from elman.preprocessing.name_columns import COLUMN_SEPARATOR
from elman.preprocessing.normalization import decode_code_point
from elman.preprocessing.utf8 import Utf8Array
from elman.runtime.array_types import Array

_DELETE_IGNORABLES = dict.fromkeys(IGNORABLE_CODE_POINTS)
_ENTITY = re.compile(r"&#?\w+;")
_TAG = re.compile(r"</?[a-z]+(\s[^<>]*)?/?>")
_MAX_ESCAPE_DEPTH = 3  # "&amp;amp;#39;"
_AMPERSAND, _LESS_THAN, _BACKSLASH, _BRACE, _SPACE = b"&<\\{ "
_COLUMN_SEPARATOR = COLUMN_SEPARATOR[0]


def repair_texts(texts: Utf8Array) -> Utf8Array:
    """Return `texts` as plain Unicode, all of whose characters are in `CHARACTER_CLASSES`."""
    rows = _find_damaged_rows(texts)
    if len(rows):
        texts = _repair_rows(texts, rows)
        _find_damaged_rows(texts.take(rows))  # classifies the new characters
    return texts


def _find_damaged_rows(texts: Utf8Array) -> Array:
    is_damaged = np.empty(len(texts.starts), np.bool_)
    unclassified = np.zeros(characters.BLOCK_COUNT, np.bool_)
    while not _mark_damaged_rows(texts, CHARACTER_CLASSES, unclassified, is_damaged):
        for block in np.flatnonzero(unclassified).tolist():
            classify_block(block)
    return np.flatnonzero(is_damaged)


@allocation_free_kernel
def _mark_damaged_rows(
    texts: Utf8Array, classes: Array, unclassified: Array, is_damaged: Array
) -> bool:
    """Return False if the blocks marked in `unclassified` must be classified first."""
    is_complete = classes[0] != characters.UNCLASSIFIED
    unclassified[0] = not is_complete
    for row in range(len(is_damaged)):
        position, stop, previous, is_suspect = texts.starts[row], texts.stops[row], 0, False
        while position < stop:
            code_point = int(np.int64(texts.data[np.uint64(position)]))
            position += 1
            if code_point >= 0x80 and code_point != _COLUMN_SEPARATOR:
                code_point, position = decode_code_point(texts.data, position - 1, stop)
                kind = classes[np.uint64(code_point)]
                is_suspect |= kind == characters.IGNORABLE or is_mojibake(previous, code_point)
                if kind == characters.UNCLASSIFIED:
                    unclassified[code_point // characters.BLOCK_SIZE], is_complete = True, False
            is_suspect |= (code_point == _BACKSLASH) | (code_point == _BRACE)
            is_suspect |= ((previous == _AMPERSAND) | (previous == _LESS_THAN)) & (
                code_point > _SPACE
            )
            previous = code_point
        is_damaged[row] = is_suspect
    return bool(is_complete)


def _repair_rows(texts: Utf8Array, rows: Array) -> Utf8Array:
    """Return `texts` with `rows` replaced by their repaired versions."""
    data = texts.data.data
    repaired = [
        COLUMN_SEPARATOR.join(
            repair_text(column.decode(errors="replace")).encode(errors="replace")
            for column in bytes(data[start:stop]).split(COLUMN_SEPARATOR)
        )
        for start, stop in zip(texts.starts[rows].tolist(), texts.stops[rows].tolist(), strict=True)
    ]
    first, last = int(texts.starts.min()), int(texts.stops.max())
    starts, stops = texts.starts - first, texts.stops - first
    bounds = np.cumsum([last - first, *map(len, repaired)])
    starts[rows], stops[rows] = bounds[:-1], bounds[1:]
    return Utf8Array(
        np.frombuffer(b"".join([data[first:last], *repaired]), np.uint8), starts, stops
    )


def repair_text(text: str) -> str:
    """Return `text` as plain Unicode. A text that would become empty is returned unchanged."""
    repaired = text
    for _ in range(_MAX_ESCAPE_DEPTH):
        repaired = _ENTITY.sub(lambda entity: html.unescape(entity[0]), repaired)
    repaired = _TAG.sub("", repaired)
    if not repaired.isascii():
        import ftfy

        repaired = ftfy.fix_encoding(repaired).translate(_DELETE_IGNORABLES)
    if "\\" in repaired or "{" in repaired:
        repaired = " ".join(_convert_latex(repaired))
    return repaired if repaired.strip() or not text.isascii() else text


def _convert_latex(text: str) -> list[str]:
    from pylatexenc.latex2text import LatexNodes2Text

    # "%" would start a comment, and "&" a table cell.
    escaped = re.sub(r"(?<!\\)([%&])", r"\\\1", text)
    try:
        return str(LatexNodes2Text().latex_to_text(escaped)).split()
    except Exception:  # malformed macros raise errors of many types
        return text.split()
