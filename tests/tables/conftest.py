"""Short ways to read and annotate tables held in memory."""

import io

import openpyxl
import pyarrow as pa
import pytest

from elman.tables import get_text_column, open_table, open_table_writer


def open_content(content):
    """Return text, bytes or a binary file as a binary file."""
    content = content.encode() if isinstance(content, str) else content
    return io.BytesIO(content) if isinstance(content, bytes) else content


@pytest.fixture
def read():
    """The header and rows as text, with "" for missing cells."""

    def read(content, name="in.csv", **options):
        with open_table(open_content(content), name=name, **options) as table:
            rows = [table.columns]
            for batch in table.iterate_batches():
                columns = [get_text_column(batch, i).to_pylist() for i in range(batch.num_columns)]
                rows += [[cell or "" for cell in row] for row in zip(*columns, strict=True)]
        return rows

    return read


@pytest.fixture
def annotate():
    """The bytes of the output, with the same `label` and probability `p` added to each row."""

    def annotate(content, name="in.csv", output="out.csv", *, label="Irish", p=0.25, **options):
        result = io.BytesIO()
        with (
            open_table(open_content(content), name=name, **options) as table,
            open_table_writer(result, name=output, like=table) as writer,
        ):
            for batch in table.iterate_batches():
                labels = pa.array([label] * len(batch), pa.string()).dictionary_encode()
                writer.write(batch, {"label": labels, "p": pa.array([p] * len(batch), "float32")})
        return result.getvalue()

    return annotate


@pytest.fixture
def workbook():
    """The bytes of a workbook with these sheets, each a list of rows or a dict of cells."""

    def workbook(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, content in sheets.items():
            sheet = book.create_sheet(title)
            if isinstance(content, dict):
                for address, value in content.items():
                    sheet[address] = value
            else:
                for row in content:
                    sheet.append(row)
        file = io.BytesIO()
        book.save(file)
        return file.getvalue()

    return workbook
