"""Recognise files that are not tables, and would otherwise be read as one text per line."""

import re

from elman.errors import TableError

_HEAD_BYTES = 4_096
_EXPORT = "Export the table as CSV, .xlsx or Parquet."
_EXPORT_RECORDS = "Export the records as RIS."

# Each pattern matches at the start of the content, after white space.
_SIGNATURES = (
    (rb"(?i:<(\?xml|!doctype|html|table))", "a web page or XML", "Save it as CSV or .xlsx."),
    (rb"HEADER RECORD\*{7}LIB|\*\*COMPRESSED\*\*", "a SAS transport file", _EXPORT),
    (rb"\x00{12}\xc2\xea\x81\x60", "a SAS data set", _EXPORT),
    (rb"(?s:.{0,200})SPSS PORT FILE|(?s:.{456,480})SPSSPORT", "an SPSS portable file", _EXPORT),
    (rb"RD[ABX][23]\r?\n|A\r?\n[23]\r?\n\d{6}\r?\n\d{6}\r?\n", "an R data file", _EXPORT),
    (rb"SQLite format 3\x00", "a SQLite database", _EXPORT),
    (rb"(?s:.{257})ustar[\x00 ]", "a tar archive", "Unpack it, and name the files to read."),
    (rb"ID;P[^\r\n]*\r?\n[A-Z]{1,2};", "a SYLK file", _EXPORT),
    (rb"TABLE\r?\n0,1\r?\n", "a DIF file", _EXPORT),
    (rb"(%.*\n\s*)*+(?i:@relation)\s", "an ARFF file", _EXPORT),
    (rb"(--.*\n\s*)*+(CREATE TABLE|INSERT INTO|DROP TABLE|PRAGMA) ", "a SQL script", _EXPORT),
    (rb"--\s+(--\s+)?(MySQL|MariaDB|PostgreSQL database) dump", "a SQL script", _EXPORT),
    (rb"%PDF-\d", "a PDF document", _EXPORT),
    (rb"\{\\rtf\d", "an RTF document", "Save it as plain text or CSV."),
    (rb"BEGIN:VCARD", "a vCard file", _EXPORT),
    (rb"0 HEAD\r?\n1 ", "a GEDCOM file", _EXPORT),
    (rb"%0 .*\n%[A-Z] ", "an EndNote tagged file", _EXPORT_RECORDS),
)


def reject_other_formats(name: str, head: bytes) -> None:
    """Raise `TableError`, naming the format, if `head` starts a file that is not a table."""
    head = head[:_HEAD_BYTES].lstrip()
    for pattern, description, remedy in _SIGNATURES:
        if re.match(pattern, head):
            raise TableError(f"{name} is {description}, which is not a supported table. {remedy}")
