"""An annotated .xlsx file is the input workbook with columns added."""

import csv
import datetime
import io
import re
import shutil
import subprocess
import zipfile

import openpyxl
import pyarrow as pa
import pytest
import xlsxwriter
import xlwt

from elman.errors import TableError
from elman.tables import open_table, open_table_writer
from elman.tables.excel import inspection

SHEET_PART = "xl/worksheets/sheet1.xml"
NAMES = ["Rossi", "Tanaka", "Nowak", "Smith", "Zhang", "Okafor"]


def build_workbook(edit=None, **options):
    """Return a workbook with `NAMES` in A2:A7, after `edit(book, sheet)`."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True, **options}) as book:
        sheet = book.add_worksheet("Staff")
        sheet.write_row(0, 0, ["surname", "team"], book.add_format({"bold": True}))
        sheet.write_column(1, 0, NAMES)
        if edit:
            edit(book, sheet)
    return file.getvalue()


def add_features(book, sheet):
    sheet.write_row(0, 2, ["postcode", "salary"], book.add_format({"bold": True}))
    sheet.merge_range("B2:B4", "A")
    sheet.merge_range("B5:B7", "B")
    sheet.write_column(1, 2, [2134] * 6, book.add_format({"num_format": "00000"}))
    for row in range(1, 7):
        sheet.write_formula(row, 3, f"=C{row + 1}*2", None, 4268)
    sheet.write_url("A2", "https://example.org/", string="Rossi")
    sheet.write_comment("A3", "A comment")
    sheet.set_column("D:XFD", None, None, {"hidden": True})
    sheet.set_row(3, None, None, {"hidden": True})
    sheet.autofilter("A1:D7")
    sheet.conditional_format("C2:C7", {"type": "data_bar", "data_bar_2010": True})
    chart = book.add_chart({"type": "bar"})
    chart.add_series({"values": "=Staff!$C$2:$C$7"})
    sheet.insert_chart("A10", chart)
    book.add_worksheet("Totals").write_formula("A1", "=SUM(Staff!D:D)", None, 25608)


def read_parts(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def replace_sheet_xml(content, transform):
    parts, file = read_parts(content), io.BytesIO()
    parts[SHEET_PART] = transform(parts[SHEET_PART])
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return file.getvalue()


def load_sheet(content, **options):
    return openpyxl.load_workbook(io.BytesIO(content), **options).worksheets[0]


def read_values(content):
    """Read-only mode relies on the sheet's stated dimension and on the order of its cells."""
    return [list(row) for row in load_sheet(content, read_only=True, data_only=True).values]


def annotate_with_notes(content, output="out.xlsx", **options):
    file = io.BytesIO()
    with (
        open_table(io.BytesIO(content), name="in", **options) as table,
        open_table_writer(file, name=output, like=table) as writer,
    ):
        for batch in table.iterate_batches():
            writer.write(batch, {"copy": batch.column(0)})
    return file.getvalue(), " ".join(writer.notes)


def test_other_parts_are_copied_byte_for_byte(annotate):
    content = build_workbook(add_features)
    before, after = read_parts(content), read_parts(annotate(content, "in.xlsx", "out.xlsx"))
    assert before.keys() == after.keys()
    changed = {name for name in before if before[name] != after[name]}
    assert changed == {SHEET_PART, "xl/workbook.xml", "[Content_Types].xml"}
    assert b"Staff!$A$1:$F$7" in after["xl/workbook.xml"]
    tails = [parts[SHEET_PART].partition(b"<mergeCells")[2] for parts in (before, after)]
    assert tails[0] == tails[1] != b""


@pytest.mark.filterwarnings("ignore:.*extension is not supported")  # by openpyxl
def test_the_annotated_sheet_keeps_its_features(annotate):
    content = build_workbook(add_features)
    result = annotate(content, "in.xlsx", "out.xlsx")
    added = [["label", "p"], *[["Irish", 0.25]] * 6]
    assert read_values(result) == [a + b for a, b in zip(read_values(content), added, strict=True)]
    sheet = load_sheet(result)
    assert (sheet["D2"].value, sheet["C2"].number_format) == ("=C2*2", "00000")
    assert sheet["A2"].hyperlink.target == "https://example.org/"
    assert sheet["F1"].font.b
    assert sheet.auto_filter.ref == "A1:F7"
    assert sheet.row_dimensions[4].hidden
    hidden = [(each.min, each.max) for each in sheet.column_dimensions.values() if each.hidden]
    assert hidden == [(4, 4), (7, 16_384)]


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_libreoffice_opens_the_copy(annotate, tmp_path):
    path = tmp_path / "out.xlsx"
    path.write_bytes(annotate(build_workbook(add_features), "in.xlsx", "out.xlsx", label="=1+1"))
    profile = f"-env:UserInstallation={tmp_path.as_uri()}/profile"
    as_displayed = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,false,true"
    command = ["soffice", profile, "--headless", "--convert-to", as_displayed, path]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=120)
    rows = list(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert rows[1] == ["Rossi", "A", "02134", "4268", "=1+1", "0.25"]


def test_an_excel_table_gains_the_added_columns():
    def add_table(book, sheet):
        sheet.add_table("A1:B7", {"columns": [{"header": "surname"}, {"header": "team"}]})

    result, notes = annotate_with_notes(build_workbook(add_table))
    (table,) = load_sheet(result).tables.values()
    assert (table.ref, table.autoFilter.ref, notes) == ("A1:C7", "A1:C7", "")
    assert table.column_names == ["surname", "team", "copy"]


def test_a_filter_that_cannot_be_extended_is_named():
    result, notes = annotate_with_notes(build_workbook(lambda _, sheet: sheet.autofilter("A1:A7")))
    assert load_sheet(result).auto_filter.ref == "A1:A7"
    assert "does not include the added columns" in notes


def test_macros_are_removed_and_named():
    content = build_workbook(lambda book, _: book.add_vba_project(io.BytesIO(b"code"), True))
    result, notes = annotate_with_notes(content)
    assert "does not keep the macros" in notes
    parts = read_parts(result)
    assert "xl/vbaProject.bin" in read_parts(content).keys() - parts.keys()
    assert b"macroEnabled" not in parts["[Content_Types].xml"]
    assert b"vbaProject" not in parts["xl/_rels/workbook.xml.rels"]


@pytest.mark.parametrize("text", ["=1+1", "007", "<a>&amp;]]>", " a\r\nb\x01", "_x0041_", "辻"])
def test_added_text_stays_text(annotate, read, text):
    result = annotate(build_workbook(), "in.xlsx", "out.xlsx", label=text)
    assert read(result, "out.xlsx")[1] == ["Rossi", "", text, "0.25"]
    assert load_sheet(result)["C2"].data_type == "s"


@pytest.mark.parametrize(
    "transform",
    [
        lambda xml: re.sub(rb' r="[A-Z]*\d+"', b"", xml),
        lambda xml: re.sub(rb"<(/?)(?=\w)", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x="),
        lambda xml: xml.replace(b"<row", b"\n <!-- </sheetData> -->\n <row"),
    ],
    ids=["no references", "namespace prefix", "comments"],
)
def test_other_valid_xml_gives_the_same_cells(annotate, transform):
    content = build_workbook()
    expected = read_values(annotate(content, "in.xlsx", "out.xlsx"))
    result = annotate(replace_sheet_xml(content, transform), "in.xlsx", "out.xlsx")
    assert read_values(result) == expected


def test_added_columns_overwrite_no_formula_or_merge():
    def add_neighbours(book, sheet):
        sheet.write_formula("C3", "=1+1", None, "")
        sheet.merge_range("B5:D5", "wide")
        sheet.write_row("E2", [None] * 3, book.add_format({"num_format": "yyyy"}))

    result, _ = annotate_with_notes(build_workbook(add_neighbours))
    assert [row[4] for row in read_values(result)] == ["copy", *NAMES]
    sheet = load_sheet(result)
    assert (sheet["C3"].value, sheet["G2"].number_format) == ("=1+1", "yyyy")


def test_rows_stay_aligned_across_gaps_and_chunks():
    def add_rows(book, sheet):
        for row in range(7, 9_000):
            if row % 7:
                sheet.write(row, 0, f"name {row}")
        sheet.write_blank(9_600, 0, None, book.add_format({"bold": True}))

    rows = read_values(annotate_with_notes(build_workbook(add_rows))[0])
    assert len(rows) == 9_601
    assert all(row[0] == row[2] for row in rows[1:])


def test_a_sheet_without_a_header_keeps_its_row_numbers(workbook):
    content = workbook(A=[[name] for name in NAMES])
    result, notes = annotate_with_notes(content, no_header=True)
    assert read_values(result) == [[name, name] for name in NAMES]
    assert "no header row" in notes


def test_only_the_chosen_sheet_changes(workbook):
    content = workbook(Notes=[["about"]], People=[["Title"], [], ["surname", "id"], ["Lee", 1]])
    book = openpyxl.load_workbook(io.BytesIO(annotate_with_notes(content, sheet="People")[0]))
    assert list(book["Notes"].values) == [("about",)]
    assert [cell.value for cell in book["People"]["C"]] == [None, None, "copy", "Lee"]


def test_merged_cells_give_their_value_to_each_row(read):
    rows = read(build_workbook(add_features), "in.xlsx")
    assert [row[1] for row in rows] == ["team", *"AAABBB"]


def test_hidden_cells_in_another_format_are_named():
    for content in (build_workbook(add_features), build_xls()):
        assert "hidden" in annotate_with_notes(content, "out.csv")[1]
    assert annotate_with_notes(build_workbook(), "out.csv")[1] == ""


TIMES = [(-0.25, "h:mm"), (-1.25, "[h]:mm"), (0.75, "h:mm"), (1.25, "[h]:mm"), (1.25, "h:mm")]
TIMES += [(-18_000, "yyyy-mm-dd")]
TIME_TEXTS = ["-6:00:00", "-30:00:00", "18:00:00", "30:00:00", "1900-01-01 06:00:00"]
TIME_TEXTS += [str(datetime.date(1899, 12, 30) - datetime.timedelta(18_000))]


def build_xls(sheet_count=1):
    book, file = xlwt.Workbook(), io.BytesIO()
    for index in range(sheet_count):
        sheet = book.add_sheet(f"Sheet {index}")
        for column, name in enumerate(["surname", "time", "team"]):
            sheet.write(0, column, name)
        for row, (name, (serial, code)) in enumerate(zip(NAMES, TIMES, strict=True), 1):
            sheet.write(row, 0, name)
            sheet.write(row, 1, serial, xlwt.easyxf(num_format_str=code))
        sheet.write_merge(1, 6, 2, 2, "A")
        sheet.col(1).hidden = True
    book.save(file)
    return file.getvalue()


def test_negative_and_early_times_keep_their_values(annotate):
    def add_times(book, sheet):
        for row, (serial, code) in enumerate(TIMES, 1):
            sheet.write(row, 1, serial, book.add_format({"num_format": code}))

    for content in (build_workbook(add_times), build_xls()):
        rows = csv.DictReader(annotate(content, "in").decode("utf-8-sig").splitlines())
        assert [list(row.values())[1] for row in rows] == TIME_TEXTS


def test_a_new_workbook_gets_excels_serial_numbers():
    moments = [(1900, 1, 1, 6), (1900, 2, 28), (1900, 3, 1), (2024, 3, 1, 12)]
    file = io.BytesIO()
    with open_table_writer(file, name="out.xlsx", like=None) as writer:
        writer.write(pa.record_batch({"when": [datetime.datetime(*each) for each in moments]}))
    serials = re.findall(rb'<c r="A\d" s="\d"><v>(.*?)<', read_parts(file.getvalue())[SHEET_PART])
    assert list(map(float, serials)) == [1.25, 59, 61, 45_352.5]


def test_xls_gives_its_values_and_names_the_rest():
    result, notes = annotate_with_notes(build_xls())
    assert [row[2:] for row in read_values(result)[1:]] == [["A", name] for name in NAMES]
    assert "only the values" in notes


def test_xls_sheets_count_towards_one_cell_limit(read, monkeypatch):
    monkeypatch.setattr(inspection, "MAX_SHEET_CELLS", 50)
    assert len(read(build_xls(2), "in.xls")) == 7
    with pytest.raises(TableError, match="span over 50 cells"):
        read(build_xls(3), "in.xls")
