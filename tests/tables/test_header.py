"""The header is located correctly or reported as ambiguous; no data row becomes the header."""

import io

import pytest

from elman.errors import TableError
from elman.tables import open_table

ROWS = [["Bianchi", "2019"], ["Sato", "2"], ["Mensah", "2021"], ["Horvat", "2021"]]


@pytest.fixture(params=["csv", "xlsx"])
def read_rows(request, read, workbook):
    """Read `rows` after saving them in each format that has a header row."""

    def read_rows(rows, **options):
        if request.param == "xlsx":
            return read(workbook(A=rows), "in.xlsx", **options)
        return read("\n".join(map(",".join, rows)), **options)

    return read_rows


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [row[:1] for row in ROWS],
        [["Bianchi", "NA"], *ROWS[1:]],
        [["Bianchi", "Turin"], ["Sato", "Kobe"], ["Mensah", "Accra"]],
        [["Bianchi", "Author"], ["Sato", "Editor"], ["Mensah", "Author"]],
        [["Bianchi", "b@example.org"], ["Sato", "s@example.org"]],
        [["van dam"], ["Sato"], ["Mensah"]],
        [["Bianchi"]],
    ],
)
def test_headerless_table_requires_no_header(read_rows, rows):
    with pytest.raises(TableError, match=r"header_row=1.*no_header=True"):
        read_rows(rows)
    columns = ["1", "2"] if len(rows[0]) == 2 else ["text"]
    assert read_rows(rows, no_header=True) == [columns, *rows]
    assert read_rows(rows, header_row=1) == rows


@pytest.mark.parametrize("column", ["2", "2019", "Mensah"])
def test_data_row_containing_the_column_name_is_not_the_header(read_rows, column):
    with pytest.raises(TableError, match="no_header=True"):
        read_rows(ROWS, expected_columns=[column])


@pytest.mark.parametrize(
    ("header", "expected_columns"),
    [
        (["Author", "Year"], []),
        (["Szerző", "Év"], []),
        (["surname", "2020"], []),
        (["Szerző", "2020"], ["szerző"]),
        (["Author", "2020"], []),
    ],
)
def test_header_is_recognised(read_rows, header, expected_columns):
    assert read_rows([header, *ROWS], expected_columns=expected_columns) == [header, *ROWS]


@pytest.mark.parametrize(
    "title",
    [
        [["Quarterly report", "Printed 3 June"], []],
        [["Quarterly report", "Printed 3 June"]],
        [["Author list", "Printed 3 June"], []],
        [["Source:", "Registry"], ["Rows:", "4"], []],
    ],
)
@pytest.mark.parametrize("expected_columns", [[], ["author"]])
def test_full_width_title_is_not_the_header(read_rows, title, expected_columns):
    table = [["Author", "Year"], *ROWS]
    assert read_rows([*title, *table], expected_columns=expected_columns) == table


def test_two_possible_headers_are_both_shown(read_rows):
    rows = [["Jelentés", "Június"], [], ["Szerző", "Év"], *ROWS]
    with pytest.raises(TableError, match=r"'Jelentés'.*header_row=1.*'Szerző'.*header_row=3"):
        read_rows(rows)
    assert read_rows(rows, header_row=3) == rows[2:]


def test_title_note_names_the_outputs_that_omit_it():
    with open_table(io.BytesIO(b"Report\n\nsurname,year\nSato,2020\n")) as table:
        assert "omitted from Parquet and JSON Lines" in table.notes[0]


@pytest.mark.parametrize("output", ["out.csv", "out.jsonl", "out.parquet", "out.xlsx"])
def test_no_header_writes_every_row(annotate, read, output):
    written = annotate("\n".join(map(",".join, ROWS)), output=output, no_header=True)
    assert [row[:2] for row in read(written, output, expected_columns=["label"])[1:]] == ROWS


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"header_row": 0}, "out of range"),
        ({"header_row": 9}, "no column names in row 9"),
        ({"header_row": 1, "no_header": True}, "not both"),
        ({"separator": "::"}, "one ASCII character"),
        ({"separator": '"'}, "one ASCII character"),
    ],
)
def test_invalid_options_are_rejected(read_rows, options, message):
    with pytest.raises(TableError, match=message):
        read_rows(ROWS, **options)


def test_header_options_are_rejected_for_json(read):
    with pytest.raises(TableError, match=r"is JSON\. Leave out no_header="):
        read('{"surname": "Sato"}', "in.jsonl", no_header=True)


def test_list_header_is_recognised_unless_disabled(read):
    assert read("Surname\nSato\n", "in.txt") == [["Surname"], ["Sato"]]
    assert read("Surname\nSato\n", "in.txt", no_header=True) == [["text"], ["Surname"], ["Sato"]]


def test_comment_lines_are_a_title(read):
    assert read("# Exported today\nAuthor\nSato\n") == [["Author"], ["Sato"]]


@pytest.mark.parametrize("placeholder", ["inf", "#DIV/0!", "#N/A", "-"])
def test_placeholder_in_the_first_data_row_is_not_a_header(read, placeholder):
    rows = [["Szerző", "Év"], ["Sato", placeholder], *ROWS]
    assert read("\n".join(map(",".join, rows))) == rows


@pytest.mark.parametrize("name", ["in.csv", "in.txt"])
def test_single_column_is_never_column_two(read, name):
    assert read("Sato\nHorvat\n", name, expected_columns=["2"], no_header=True)[0] == ["1"]


def test_ambiguous_header_error_lists_the_sheets(read, workbook):
    with pytest.raises(TableError, match="sheet= chooses among 'About', 'Data'"):
        read(workbook(About=[["Exported today"]], Data=[["Author", "Year"], *ROWS]), "in.xlsx")
