"""The record types that the readers yield."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from recipes.world.spelling import clean_name
from recipes.world.tables import Label

GIVEN, SURNAME = ROLES = ("given", "surname")


class Entry(NamedTuple):
    """A given name or surname as a source spells it, with a count in that source's unit."""

    name: str
    role: str
    label: Label
    frequency: int = 1


class Person(NamedTuple):
    """A full name as a source prints it."""

    full_name: str
    label: Label
    parts: tuple[str, str] | None = None  # (given, surname), if the source determines them
    is_verbatim: bool = True  # False if the spelling is reconstructed; never held out then


def create_list_entries(names: Iterable[str], role: str, label: Label) -> Iterator[Entry]:
    """Yield each distinct name once: duplicates in a plain list do not indicate frequency."""
    return (Entry(name, role, label) for name in dict.fromkeys(map(clean_name, names)))
