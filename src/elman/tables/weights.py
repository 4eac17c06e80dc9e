"""Parse a column of weights, with any decimal mark and thousands separator."""

import math
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from elman.errors import TableError
from elman.runtime.arrow_buffers import get_numeric_values, get_validity_mask
from elman.tables.cells import format_column, get_text_column, to_python_values
from elman.tables.formats import Format
from elman.tables.table import Table

_PLAIN = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,\s'’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_DECIMAL = re.compile(r"[+-]?\d+([.,])\d+")


def get_weight_column(table: Table, batch: pa.RecordBatch, index: int) -> NDArray[np.float64]:
    """Return the weights of the current batch of `table`, shape (rows,); 0 for blank rows.

    Raises `TableError`, with the row and value, for anything but a finite number of 0 or more.
    """
    encoded = get_text_column(batch, index).dictionary_encode()
    texts = encoded.dictionary.to_pylist()
    marks: dict[str, str | None] = dict.fromkeys(texts, ".")
    strings = texts  # only cells stored as text depend on a locale
    if table.layout.format not in (Format.DELIMITED, Format.LIST):
        cells_as_stored = (
            () if _is_numeric(batch.column(index).type) else to_python_values(batch.column(index))
        )
        strings = [cell for cell in cells_as_stored if isinstance(cell, str)]
    marks |= dict.fromkeys(strings, _resolve_decimal_mark(table, index, strings))
    parsed = np.array([*(parse_number(text, marks[text]) for text in texts), math.nan])
    codes = np.where(
        get_validity_mask(encoded), get_numeric_values(encoded.indices, np.int32), len(texts)
    )
    weights: NDArray[np.float64] = parsed[codes]
    invalid_rows = np.flatnonzero(~((weights >= 0) & np.isfinite(weights)))
    columns = [format_column(column) for column in batch.columns] if len(invalid_rows) else []
    for row in invalid_rows.tolist():
        cells = [(column[row].as_py() or "").strip() for column in columns]
        if any(cells):
            raise TableError(
                f"{table.name}, row {table.first_row + row}, column {table.columns[index]!r}: "
                f"{_describe_invalid_weight(cells[index])}"
            )
    weights[invalid_rows] = 0
    return weights


def _is_numeric(data_type: pa.DataType) -> bool:
    return bool(pa.types.is_integer(data_type) or pa.types.is_floating(data_type))


def _resolve_decimal_mark(table: Table, index: int, texts: Sequence[str]) -> str | None:
    """Return the decimal mark of column `index`, given its next `texts`, or None if ambiguous.

    Raises if `texts` contradict the mark with which an earlier batch was read.
    """
    punctuated = [text.strip() for text in texts if "." in text or "," in text]
    seen = table.seen_decimal_marks.setdefault(index, set())
    seen.update(filter(None, map(_infer_decimal_mark, punctuated)))
    if seen:
        mark = next(iter(seen)) if len(seen) == 1 else None
    elif table.layout.separator == "\t" or table.layout.format is Format.WORKBOOK:
        mark = None  # spreadsheets write these in any locale
    else:
        mark = table.layout.decimal_mark

    if index in table.assumed_decimal_marks:
        assumed_mark, value = table.assumed_decimal_marks[index]
        if mark != assumed_mark:
            raise TableError(
                f"{table.name}, column {table.columns[index]!r}: {_describe_invalid_weight(value)}"
            )
    elif mark and (first_ambiguous := next(filter(_AMBIGUOUS.fullmatch, punctuated), None)):
        table.assumed_decimal_marks[index] = mark, first_ambiguous
    return mark


def _infer_decimal_mark(text: str) -> str | None:
    """Return the decimal mark that the number `text` implies, if it implies one."""
    if _AMBIGUOUS.fullmatch(text):
        return None
    if grouped := _GROUPED.fullmatch(text):
        if grouped[1] in ".,":
            return "," if grouped[1] == "." else "."
    elif not _PLAIN.fullmatch(text):
        return None
    return next((mark for mark in ".," if mark in text), None)


def parse_number(text: str, mark: str | None) -> float:
    """Return the number in `text`, or NaN. The decimal `mark` disambiguates forms like 1.234."""
    text = text.strip()
    if ambiguous := _AMBIGUOUS.fullmatch(text):
        return float(text.replace(",", ".")) if ambiguous[1] == mark else math.nan
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    return float(text.replace(",", ".")) if _PLAIN.fullmatch(text) else math.nan


def is_number(text: str) -> bool:
    """Return whether `text` is a number in any locale."""
    return bool(_PLAIN.fullmatch(text) or _GROUPED.fullmatch(text))


def detect_decimal_mark(rows: Sequence[Sequence[str]]) -> str | None:
    """Return the decimal mark of the unambiguous numbers in `rows`, if there is exactly one."""
    cells = (cell.strip() for row in rows for cell in row)
    unambiguous = (_DECIMAL.fullmatch(cell) for cell in cells if not _AMBIGUOUS.fullmatch(cell))
    marks = {match[1] for match in unambiguous if match}
    return marks.pop() if len(marks) == 1 else None


def _describe_invalid_weight(value: str) -> str:
    if not value:
        return "the weight is missing. Fill it in; 0 leaves the row out."
    if ambiguous := _AMBIGUOUS.fullmatch(value):
        return (
            f"the weight {value!r} could be thousands or a decimal. "
            f"Write {value.replace(ambiguous[1], '')} for thousands; add a 0 for a decimal."
        )
    return f"the weight {value[:60]!r} is not a number of 0 or more. Correct it."
