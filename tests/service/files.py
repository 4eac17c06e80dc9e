"""Build uploads and parse responses."""

import csv
import io

import openpyxl


def build_csv(columns, *, delimiter=","):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([columns, *zip(*columns.values(), strict=True)])
    return file.getvalue().encode()


def build_workbook(**rows_by_sheet):
    book, file = openpyxl.Workbook(write_only=True), io.BytesIO()
    for title, rows in rows_by_sheet.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def parse_csv(content, **options):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig")), **options))


def parse_csv_response(response, **options):
    assert response.status_code == 200, response.text
    return parse_csv(response.content, **options)


BIBTEX = rb"""
@article{a, author = {Tanaka, Yuko and M{\"u}ller, J{\"u}rgen}, year = {2020}, title = {One}}
@article{b, author = {Rossi, Giulia}, year = {2021}, title = {Two}}
"""
AMBIGUOUS_ENCODING = "surname\nSzymański\nWójcik\n".encode("cp1250")
AMBIGUOUS_HEADER = b"Kowalski,2021\nRossi,2022\nTanaka,2022\n"
