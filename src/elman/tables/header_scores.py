"""Score a row as a header, from its words and from its contrast with the rows below."""

import re
from collections import Counter
from collections.abc import Sequence

from elman.tables.column_names import is_full_name_header, is_surname_header
from elman.tables.table import normalize_column_name

# Words that are also common surnames (Page, Price, Day, Last) are excluded.
_HEADER_WORDS = {
    *(
        "first",
        "given",
        "surname",
        "lastname",
        "nachname",
        "apellido",
        "cognome",
        "nazwisko",
        "фамилия",
    ),
    *("name", "firstname", "fullname", "forename", "author", "person", "people", "who", "customer"),
    *("employee", "student", "member", "participant", "patient", "inventor", "candidate", "text"),
    *("string", "word", "input", "value", "label", "class", "category", "kind", "type", "target"),
    *("origin", "language", "country", "nationality", "city", "address", "email", "title", "id"),
    *("code", "year", "date", "count", "weight", "share", "group", "team", "split", "description"),
    *("nom", "prénom", "nombre", "nome", "naam", "namn", "navn", "nimi", "vorname", "autor"),
    *("auteur", "autore", "soyad", "soyadı", "příjmení", "sukunimi", "etternavn", "efternavn"),
    *("имя", "фио", "прізвище", "姓", "姓名", "氏名", "名前", "이름", "성명", "الاسم"),
}
# What stands in for a number: a missing-value marker, a spreadsheet error or punctuation.
_PLACEHOLDER = re.compile(r"n/?a|nan|-?inf(inity)?|null|none|unknown|missing|\\n|#\S+[!?a]|\W*")
_WORD = re.compile(r"[^\W\d_]+")
# A number, date, time, numbered identifier, email address, URL or boolean.
_TYPED_VALUE = re.compile(
    r"[^\w]*\d[\d\W]*([et][\d\W]+z?)?|[a-z]{1,3}[-_]?\d{2,}|[^\s@]+@\S+|https?://\S+|true|false"
)
_MAX_HEADER_WORDS = 3
_MIN_CATEGORICAL_ROWS = 8
_MAX_SCORED_COLUMNS = 30


def score_header_row(rows: Sequence[Sequence[str]], index: int) -> int:
    """Return the evidence on `rows[index]`: positive for a header, negative for data."""
    cells = [cell.strip() for cell in rows[index][:_MAX_SCORED_COLUMNS]]
    body = [row for row in rows[index + 1 :] if row != rows[index]]  # a header may be repeated
    columns = [
        [row[column].strip() for row in body if column < len(row) and row[column].strip()]
        for column in range(len(cells))
    ]
    score = sum(map(_score_cell, cells, columns))
    if sum(map(bool, cells)) > 1:
        score += _has_distinct_case(cells, columns)
        score += score == 0 and any(map(_is_outside_categories, cells, columns))
    return score


def _score_cell(cell: str, values: Sequence[str]) -> int:
    """Return the evidence that `cell` is the name of a column with these non-blank `values`."""
    text = normalize_column_name(cell)
    if _PLACEHOLDER.fullmatch(text):
        return 0
    typed_count = sum(bool(_TYPED_VALUE.fullmatch(value.lower())) for value in values)
    is_typed_column = 2 * typed_count > len(values)
    if _TYPED_VALUE.fullmatch(text):
        # pandas names columns 0, 1, ...; 0 above text is such a name.
        return -1 if is_typed_column or not values else int(text == "0")
    if cell in values:
        return -1
    words = _WORD.findall(text)
    known_count = sum(bool({word, word.removesuffix("s")} & _HEADER_WORDS) for word in words)
    if is_surname_header(cell) or is_full_name_header(cell) or known_count == len(words) > 0:
        return 2 + is_typed_column
    is_identifier = "_" in cell and not any("_" in value for value in values)
    has_header_word = known_count > 0 and len(words) <= _MAX_HEADER_WORDS
    return (is_identifier or has_header_word) + is_typed_column


def _has_distinct_case(cells: Sequence[str], columns: Sequence[Sequence[str]]) -> bool:
    """Return whether the row is all lower case above a column in which no value is."""
    return "".join(cells).islower() and any(
        cell.islower() and values and all(value != value.lower() for value in values)
        for cell, values in zip(cells, columns, strict=True)
    )


def _is_outside_categories(cell: str, values: Sequence[str]) -> bool:
    """Return whether every one of `values` recurs and `cell` is none of them."""
    counts = Counter(values)
    return (
        len(values) >= _MIN_CATEGORICAL_ROWS
        and min(counts.values()) > 2
        and bool(cell)
        and cell not in counts
    )
