import io

import pytest

from elman.errors import TableError
from elman.tables import (
    choose_text_and_label,
    choose_text_column,
    find_given_column,
    get_weight_column,
    open_table,
    source,
    suggest_given_column,
)


def open_text(text, **options):
    return open_table(io.BytesIO(text.encode()), name="in.csv", **options)


def read_weights(text):
    with open_text(text, expected_columns=["a"]) as table:
        return [
            value
            for batch in table.iterate_batches()
            for value in get_weight_column(table, batch, 1)
        ]


def test_find_prefers_the_exact_name():
    with open_text("Name,name, Last\u00a0 Name \na,b,c") as table:
        assert [table.find_column(name) for name in ("Name", "name", "last name")] == [0, 1, 2]
        with pytest.raises(TableError, match="2 columns named 'NAME'"):
            table.find_column("NAME")
        with pytest.raises(TableError, match=r"no column 'town'.*'Name', 'name'"):
            table.find_column("town")


@pytest.mark.parametrize(
    ("text", "index"),
    [
        ("code\n12", 0),
        ("id,who,born\n1e5,Lee,2001-02-03", 1),
        ("first,Last_Name,town\nAnn,Lee,Cork", 1),
        (",who\n0,Lee", 1),
    ],
)
def test_the_only_text_column_is_chosen(text, index):
    with open_text(text) as table:
        assert choose_text_column(table, None) == index
        assert sum(batch.num_rows for batch in table.iterate_batches()) == 1


@pytest.mark.parametrize("text", ["who,town\nLee,Cork", "surname,last name\nLee,Kim", "a,b\n1,2"])
def test_ambiguous_text_column_raises(text):
    with open_text(text) as table, pytest.raises(TableError, match=r"column=\. Its columns are"):
        choose_text_column(table, None)


@pytest.mark.parametrize(("column", "label"), [(None, None), ("word", None), (None, "kind")])
def test_text_and_label_ignore_split_and_weight(column, label):
    rows = "".join(f"{'ab'[i % 2]},train,{i},w{i}\n" for i in range(12))
    with open_text("kind,Split,n,word\n" + rows) as table:
        assert choose_text_and_label(table, column, label, exclude=[2]) == (3, 0)


@pytest.mark.parametrize(
    ("text", "column", "label", "message"),
    [
        ("a,b\nx,y\nz,w", None, None, "Pass column= and label="),
        ("a,b,c\nx,y,z", "a", None, r"Pass label=\."),
        ("a,b\nx,y", "a", "A", "both name"),
    ],
)
def test_ambiguous_text_and_label_raise(text, column, label, message):
    with open_text(text, header_row=1) as table, pytest.raises(TableError, match=message):
        choose_text_and_label(table, column, label)


def test_weights_in_each_spelling():
    assert read_weights('a,n\nx,1.234\n\nx, 2e3\nx,"1,234,567"') == [1.234, 0, 2e3, 1234567]
    assert read_weights('a,n\nx,"1,5"\nx,"1,234"') == [1.5, 1.234]
    assert read_weights("a\tn\nx\t1.234\nx\t0.25") == [1.234, 0.25]
    assert read_weights("a;n\nx;0,5\nx;1,234\nx;1.234,5\nx;1 000") == [0.5, 1.234, 1234.5, 1000]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("many", "'many' is not a number"),
        ("-1", "'-1' is not a number of 0 or more"),
        ("1e999", "'1e999' is not a number"),
        ("", "missing"),
        ("1.234", "'1.234' could be thousands"),
    ],
)
def test_a_bad_weight_names_its_row(cell, message):
    with pytest.raises(TableError, match=f"row 4, column 'n': the weight.* {message}"):
        read_weights(f"Title\na;n\nx;1\nx;{cell}\n")


@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
@pytest.mark.parametrize("values", [("1.500", "3,5"), ("3,5", "1.500"), ("1.500", "2.000.000")])
@pytest.mark.parametrize("rows_between", [0, 3_000])
def test_conflicting_decimal_marks_are_rejected(monkeypatch, separator, values, rows_between):
    monkeypatch.setattr(source, "BLOCK_BYTES", 1_000)
    cells = ["n", values[0], *["40"] * rows_between, values[1]]
    with pytest.raises(TableError, match=r"'1\.500' could be thousands"):
        read_weights("".join(f'a{separator}"{cell}"\n' for cell in cells))


def test_tab_separated_file_does_not_imply_a_decimal_point():
    with pytest.raises(TableError, match=r"row 2, .*'1\.500' could be thousands"):
        read_weights("a\tn\nx\t1.500\nx\t40")


@pytest.mark.parametrize(
    ("text", "index", "given_index"),
    [
        ("Town,Full Name\nCork,Ann Lee", 1, None),
        ("title,author,journal\nClay,Ann Lee,Soil", 1, None),
        ("company name,employee_name\nAcme,Ann Lee", 1, None),
        ("部署,氏名\n営業,山田太郎", 1, None),
        ("First,Last,Town\nAnn,Lee,Cork", 1, 0),
        ("Name,Vorname,Ort\nWeber,Jan,Bonn", 0, 1),
        ("Prénom,Nom,Ville\nLuc,Petit,Lyon", 1, 0),
        ("Nombre,Apellidos\nAna,Gil Soto", 1, 0),
        ("name,surname\nAnn Lee,Lee", 1, None),
        ("name,first name,town\nAnn Lee,Ann,Cork", 0, None),
        ("editor_first_name,author_first_name,author_last_name\nJo,Ann,Lee", 2, 1),
    ],
)
def test_name_and_given_columns_are_found(text, index, given_index):
    with open_text(text) as table:
        assert choose_text_column(table, None) == index
        assert find_given_column(table, index) == given_index
        suggest_given_column(table, index)
        assert ("given=" in table.notes[-1]) == (given_index is not None)


def test_name_headers_are_not_preferred_for_other_models():
    with open_text("title,author\nClay,Lee") as table, pytest.raises(TableError, match="Which"):
        choose_text_column(table, None, reads_names=False)


@pytest.mark.parametrize(
    "header",
    ["Nombre,Primer apellido,Segundo apellido", "Name,Surname1,Surname2", "name,last,town"],
)
def test_surname_column_is_preferred_to_a_name_column(header):
    with open_text(f"{header}\nMaria,García,López", header_row=1) as table:
        assert choose_text_column(table, None) == 1


@pytest.mark.parametrize("text", ["id,first_name\n1,Maria", "Name,Birth surname\nMaria,García"])
def test_given_names_are_never_chosen_as_the_text(text):
    with open_text(text, header_row=1) as table, pytest.raises(TableError, match="column="):
        choose_text_column(table, None)
