"""Recognise the usual column names for people: surnames, given names, full names and authors."""

import re
from collections.abc import Iterable

from elman.tables.table import normalize_column_name


def _compile_names(*groups: str) -> re.Pattern[str]:
    """Return a pattern for the space-separated names, with an optional role before or after."""
    names = "|".join(" ".join(groups).split())
    return re.compile(f"(?P<before>{_ROLES})?(?:{names})(?P<after>{_ROLES})?")


# Names are compared without case, spaces and punctuation.
_ROLES = (
    "(?:author|inventor|person|customer|client|employee|student|member|participant|patient"
    "|candidate|applicant|player|contact|owner|voter|editor|researcher|respondent|donor)s?"
)
_SURNAME = _compile_names(
    "surnames? lastnames? familynames? lname namelast nachname familienname apellidos? cognome",
    "nomdefamille sobrenome achternaam nazwisko efternamn etternavn efternavn sukunimi příjmení",
    "primerapellido apellidopaterno apellido1 surname1 lastname1 cognoms? primercognom",
    "priezvisko prezime vezetéknév soyad soyadı επώνυμο фамилия прізвище 姓 姓氏 성씨",
)
_GIVEN_NAME = _compile_names(
    "firstnames? givennames? forenames? fname namefirst first given vornamen? pr[eé]noms? voornaam",
    "nombredepila primeironome imię imie förnamn fornavn etunimi jméno meno keresztnév имя імя 名",
)
_FULL_NAME = _compile_names(
    "fullnames? completename displayname vollständigername nomcomplet nombrecompleto nomecompleto",
    "nombreyapellidos? nomeecognome volledigenaam imięinazwisko adsoyad adısoyadı họvàtên họtên",
    "namalengkap ονοματεπώνυμο фио піб 姓名 氏名 성명 الاسمالكامل",
)
# Beside a surname column these hold given names; alone, full names.
_NAME = _compile_names(
    "names? nom nombres? nome naam namn navn nimi nama név adı όνομα 名前 名字 이름 الاسم نام שם"
)
_PERSON = re.compile(
    f"{_ROLES}|people|autor(?:en|es|e|i|zy)?|auteurs?|författare|yazar|авторы?|作者|著者|저자"
)
_TEXT_PATTERNS = (_SURNAME, _FULL_NAME, _NAME, _PERSON)


def is_surname_header(name: str) -> bool:
    """Return whether `name` is a usual column name for surnames."""
    return bool(_SURNAME.fullmatch(get_column_key(name)))


def is_given_name_header(name: str) -> bool:
    """Return whether `name` can only mean a column of given names."""
    return bool(_GIVEN_NAME.fullmatch(get_column_key(name)))


def is_full_name_header(name: str) -> bool:
    """Return whether `name` can only mean a column of full names."""
    return bool(_FULL_NAME.fullmatch(get_column_key(name)))


def find_name_columns(columns: dict[int, str]) -> list[int]:
    """Return the keys of the `columns` in the first class that has any.

    The classes are surname, full name, name, and person (such as author).
    """
    keys = {index: get_column_key(name) for index, name in columns.items()}
    if any(_GIVEN_NAME.fullmatch(key) or _NAME.fullmatch(key) for key in keys.values()):
        # "last" and "family" mean surnames only beside another name column.
        keys = {i: "surname" if key in ("last", "family") else key for i, key in keys.items()}
    for pattern in _TEXT_PATTERNS:
        if indices := [index for index, key in keys.items() if pattern.fullmatch(key)]:
            # Beside an unusual surname header, "Name" may hold only given names.
            is_ambiguous = pattern is _NAME and any(map(_SURNAME.search, keys.values()))
            return [] if is_ambiguous else indices
    return []


def find_given_name_columns(columns: Iterable[str], surname_column: str) -> list[int]:
    """Return the indices of the `columns` that may hold the given names of `surname_column`."""
    key = get_column_key(surname_column)
    surname = _SURNAME.fullmatch("surname" if key in ("last", "family") else key)
    chosen = surname or _NAME.fullmatch(key)  # "Name" beside "Vorname"
    if not chosen:
        return []
    keys = list(map(get_column_key, columns))
    for pattern in (_GIVEN_NAME, _NAME) if surname else (_GIVEN_NAME,):
        matches = enumerate(map(pattern.fullmatch, keys))
        if indices := [
            index for index, each in matches if each and each.groups() == chosen.groups()
        ]:
            return indices
    return []


def get_column_key(name: str) -> str:
    """Return `name` without case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", normalize_column_name(name))
