"""The parts of an .xlsx package (ECMA-376): their relationships, and cell references."""

import posixpath
import zipfile
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, TypeAlias
from urllib.parse import unquote

from lxml import etree

Element: TypeAlias = Any  # lxml has no type annotations

WORKBOOK_PART = "xl/workbook.xml"
PARSER_OPTIONS = {"resolve_entities": False, "remove_comments": True, "remove_pis": True}


def parse_part(archive: zipfile.ZipFile, part: str) -> Element:
    """Return the root element of the XML part named `part`."""
    return etree.fromstring(archive.read(part), etree.XMLParser(**PARSER_OPTIONS))


def serialize_part(root: Element) -> bytes:
    """Return the XML document whose root element is `root`."""
    return bytes(etree.tostring(root, encoding="UTF-8", xml_declaration=True, standalone=True))


def get_relationships_part(part: str) -> str:
    """Return the name of the part that lists the relationships of `part`."""
    directory, name = posixpath.split(part)
    return posixpath.join(directory, "_rels", f"{name}.rels")


def read_relationships(archive: zipfile.ZipFile, part: str, kind: str) -> dict[str, str]:
    """Return the target parts, by id, of the relationships of `part` whose type ends in `kind`."""
    names = {name.lower(): name for name in archive.namelist()}  # part names ignore case
    listing = names.get(get_relationships_part(part).lower())
    targets = {}
    for relationship in parse_part(archive, listing) if listing else ():
        if relationship.get("Type", "").endswith(f"/{kind}"):
            target = relationship.get("Target", "")
            path = posixpath.normpath(posixpath.join(posixpath.dirname(part), target))
            path = path.lstrip("/").lower()
            if name := names.get(path) or names.get(unquote(path)):
                targets[relationship.get("Id")] = name
    return targets


def find_sheet_part(archive: zipfile.ZipFile, sheet_index: int) -> str:
    """Return the part name of the worksheet at `sheet_index` in the workbook's order."""
    sheet = parse_part(archive, WORKBOOK_PART).findall("{*}sheets/{*}sheet")[sheet_index]
    (identifier,) = (value for key, value in sheet.items() if key.endswith("}id"))
    return read_relationships(archive, WORKBOOK_PART, "worksheet")[identifier]


def enumerate_cells(row: Element) -> Iterator[tuple[int, Element]]:
    """Yield each cell of `row` with its column number. Cell references are optional."""
    number = 0
    for cell in row.findall("{*}c"):
        reference = cell.get("r")
        number = parse_column(reference.rstrip("0123456789")) if reference else number + 1
        yield number, cell


@lru_cache(maxsize=16_384)
def parse_column(letters: str) -> int:
    """Return the number of the column `letters`: 1 for A, 27 for AA."""
    digits = [ord(letter) - 64 for letter in letters.upper()[:8]]
    return sum(digit * 26**power for power, digit in enumerate(reversed(digits)))
