import gzip
import io
import subprocess
import sys

import pytest

from elman.errors import TableError
from elman.limits import MAX_ROW_BYTES, MAX_TABLE_COLUMNS
from elman.tables import open_table, source

CLEAN = "id,name\n00042,Müller\n1e5,García López\n3.10,NA\n"
ROWS = [["id", "name"], ["00042", "Müller"], ["1e5", "García López"], ["3.10", "NA"]]


@pytest.mark.parametrize("expected_columns", [(), ["NAME"]])
@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.replace(",", separator) for separator in ",;\t|"),
        *(CLEAN.replace("\n", ending) for ending in ("\r\n", "\r")),
        *(CLEAN.encode(codec) for codec in ("utf-8-sig", "utf-16", "utf-16-le", "utf-32")),
        CLEAN.rstrip(),
        "sep=;\r\n" + CLEAN.replace(",", ";"),
        "Customers\n\n" + CLEAN,
        "Customers,\n,\n" + CLEAN,
        "Name\n" + CLEAN,
        "Customers, by town, 2024\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("NA", "NA,,"),
        CLEAN.replace("Müller", ' "Müller" '),
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
)
def test_saved_forms_read_as_the_clean_file(read, content, expected_columns):
    assert read(content, expected_columns=expected_columns) == ROWS


@pytest.mark.parametrize(
    ("codec", "names"),
    [
        ("cp1252", "Müller Schäfer Köhler Groß Krüger Weber"),
        ("cp949", "김민준 이서연 박지훈 최수빈 정예은 강도윤"),
        ("cp1251", "Иванов Смирнова Кузнецов Попова Соколов Лебедев"),
        ("cp1250", "Wiśniewski Wójcik Dąbrowski Kozłowski Szymański Woźniak"),
    ],
)
def test_code_pages_are_read_and_reported(read, codec, names):
    content = "\n".join(["name", *names.split()]).encode(codec)
    assert read(content) == [["name"], *([name] for name in names.split())]
    with open_table(io.BytesIO(content)) as table:
        assert content.decode(table.layout.encoding) == content.decode(codec)
        assert table.layout.encoding in table.notes[0]


def test_the_encoding_can_be_named(read):
    assert read("name\nMüller".encode("mac-roman"), encoding="mac-roman")[1] == ["Müller"]
    with pytest.raises(TableError, match="no text encoding 'base64'"):
        read(CLEAN, encoding="base64")


def test_short_blank_and_quoted_rows(read):
    content = 'a,b,c\n1\n\n"x\r\ny","say ""hi""",5"\n"Red" Adair,,\n'
    assert read(content)[1:] == [
        ["1", "", ""],
        ["", "", ""],
        ["x\r\ny", 'say "hi"', '5"'],
        ['"Red" Adair', "", ""],
    ]


@pytest.mark.parametrize("expected_columns", [(), ["name"]])
@pytest.mark.parametrize("index", [1, 2, 5])
def test_one_column_is_never_split(read, expected_columns, index):
    lines = ["name", "van der Berg", "", "Lee", "Kim"]
    lines.insert(index, "Smith, Jr.")
    assert read("\n".join(lines), expected_columns=expected_columns) == [[line] for line in lines]


def test_commas_in_every_cell_do_not_hide_the_semicolons(read):
    assert read("Name, first;Town\nLee, Ann;Cork")[1] == ["Lee, Ann", "Cork"]


def test_lists_have_no_header_but_excels_text_export_has(read):
    lines = [["Smith, John"], ['"Lee, Ann']]
    assert read('Smith, John\n"Lee, Ann', "in.txt") == [["text"], *lines]
    assert read('Smith, John\n"Lee, Ann', "in.txt", expected_columns=["who"]) == [["who"], *lines]
    assert read("Who\nLee\n", "in.txt", expected_columns=["who"]) == [["Who"], ["Lee"]]
    assert read(CLEAN.replace(",", "\t").encode("utf-16"), "in.txt") == ROWS


@pytest.mark.parametrize(
    ("syntax_error", "message"),
    [
        (b'1,"Lee\n2,Kim\n', "a quote"),
        (b'1,"Lee\n2,"Kim"\n', "a quote"),
        (b"1,Lee,Jr\n", "the row has 3 cells but the header has 2"),
        (b"1,M\xfcller\n", "the text is not valid utf-8"),
    ],
)
@pytest.mark.parametrize("block_bytes", [1001, 2**17])
def test_syntax_error_reports_its_line(read, monkeypatch, syntax_error, message, block_bytes):
    monkeypatch.setattr(source, "BLOCK_BYTES", block_bytes)
    with pytest.raises(TableError, match=f"in.csv, line 40002: {message}"):
        read(
            "nº,name\r\n".encode() + b'1,"Ros\nsi"\r\n' * 20_000 + syntax_error,
            expected_columns=["name"],
        )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ('id,"name\n1,Lee\n', "line 1: a quote"),
        ('Title\nid,"name\n1,Lee\n', "line 2: a quote"),
        ("id,name\n1,Lee,Jr\n2,Kim\n3,Li\n", "line 2: the row has 3 cells"),
        ("id,name\n1,Lee,Jr\n2,Kim\n", "line 2: the row has 3 cells"),
        ("name\n" + "x" * (MAX_ROW_BYTES + 1), "line 2: the row is longer"),
        ("x" * (2 * MAX_ROW_BYTES), "line 1: the row is longer"),
        ("a," * MAX_TABLE_COLUMNS + "a", "columns; the limit"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "incomplete gzip"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "is not text"),
        ("<html><table>", "web page"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_unreadable_files_name_the_cause(read, content, message):
    with pytest.raises(TableError, match=message):
        read(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(TableError, match=r"gone\.csv: No such"), open_table(tmp_path / "gone.csv"):
        pass


def test_a_long_cell_passes(read):
    assert read(f"id,name\n1,{'é' * 100_000}\n2,Lee")[1:] == [["1", "é" * 100_000], ["2", "Lee"]]


def test_rows_are_streamed(monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 20_000)
    with open_table(io.BytesIO(b"id,name\n" + b"1,Rossi\n" * 50_000)) as table:
        fractions = [table.get_progress() for _ in table.iterate_batches()]
    assert fractions[0] < 0.2
    assert fractions[-1] == 1


def test_a_gzipped_pipe_is_copied_without_pandas():
    code = (
        "import sys\n"
        "from elman.tables import open_table, open_table_writer\n"
        "with open_table('-') as table, open_table_writer(None, like=table) as writer:\n"
        "    for batch in table.iterate_batches(): writer.write(batch, {'copy': batch.column(0)})\n"
        "assert not {'pandas', 'xlsxwriter', 'pyarrow.parquet'} & set(sys.modules)"
    )
    packed = gzip.compress(b"id;name\n007;Lee\n")
    result = subprocess.run([sys.executable, "-c", code], input=packed, capture_output=True)
    assert (result.stdout, result.stderr) == (b"id;name;copy\n007;Lee;007\n", b"")
