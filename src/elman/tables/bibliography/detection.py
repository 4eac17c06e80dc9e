"""Recognise and open the tagged formats."""

import re

from elman.tables.records import TextInput
from elman.tables.table import Table

_HEAD_BYTES = 65_536
_SIGNATURES = {
    "Web of Science": rb"FN .*\nVR \d|(.*\n){0,3}PT [A-Z]\n[A-Z]{2} ",
    "RIS": rb"(.*\n){0,10}TY  - [A-Za-z]+\s",
    "MEDLINE": rb"PMID- ?\d",
    "BibTeX": (
        rb"((%.*|[^@,;\t\n]*)\n)*+"
        rb"@((?i:comment|preamble) ?\{|[A-Za-z]+ ?\{\s*[^\s,=]*\s*[,=])"
    ),
}
_EXTENSIONS = {".ris": "RIS", ".nbib": "MEDLINE", ".ciw": "Web of Science", ".bib": "BibTeX"}


def detect_tagged_format(head: bytes, extension: str) -> str | None:
    """Return the name of the format of the UTF-8 text that starts with `head`, if it is tagged."""
    head = head[:_HEAD_BYTES].lstrip().replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    matches = (name for name, pattern in _SIGNATURES.items() if re.match(pattern, head))
    return next(matches, _EXTENSIONS.get(extension))


def read_bibliography(text: TextInput, format_name: str) -> Table:
    """Open `text` in the format that `detect_tagged_format` returned."""
    if format_name == "BibTeX":
        from elman.tables.bibliography.bibtex import read_bibtex

        table = read_bibtex(text)
    else:
        from elman.tables.bibliography.tagged import read_tagged

        table = read_tagged(text, format_name)
    table.default_column = table.find_column("authors")
    return table
