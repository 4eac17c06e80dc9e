import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from elman.errors import TableError
from elman.tables import get_text_column, open_table
from elman.tables.labelled import LabelledTable

COLUMNS = {"text": ["Rossi", "da Costa", "", "Lee"], "label": [["it"], ["it", "pt"], [], []]}


def read_labelled(content, **options):
    options = {"column": None, "label": None, "weight": None} | options
    with open_table(io.BytesIO(content)) as table:
        (rows,) = LabelledTable(table, **options).iterate_batches(lambda *_: None)
    return rows


def serialize_parquet(columns):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        b"__label__it Rossi\n__label__it __label__pt da Costa\n\nLee\n",
        b"\xef\xbb\xbfRossi\t__label__it\r\n __label__it da  Costa __label__pt \r\n\r\nLee\r\n",
        serialize_parquet(COLUMNS | {"label": [["it"], ["it", None, "pt"], None, []]}),
        json.dumps(pa.table(COLUMNS).to_pylist()).replace('["it"]', '"it"').encode(),
    ],
    ids=["fasttext", "fasttext_labels_last", "parquet", "json"],
)
def test_rows_have_lists_of_labels(content):
    rows = read_labelled(content, label="label")
    assert rows.texts.to_pylist() == COLUMNS["text"]
    assert rows.label_lists.to_pylist() == COLUMNS["label"]
    assert rows.labels.to_pylist() == ["it", "it", None, None]


def test_fasttext_columns_need_no_options():
    assert read_labelled(b'__label__a "x, y\n').texts.to_pylist() == ['"x, y']


def test_given_column_is_neither_text_nor_label():
    content = b"first,surname,origin\nAnn,Lee,English\n"
    rows = read_labelled(content, given="first")
    assert [each[0].as_py() for each in (rows.given, rows.texts, rows.labels)] == [
        *("Ann", "Lee", "English")
    ]
    assert rows.label_lists is None
    with pytest.raises(TableError, match="is the text or label column"):
        read_labelled(content, given="first", column="first", label="origin")


@pytest.mark.parametrize(
    "content",
    [
        serialize_parquet({"authors": [["Ann Lee", None, "Jo Kim"], ["Sato"], None]}),
        b'{"authors": ["Ann Lee", "Jo Kim"]}\n{"authors": "Sato"}\n{"authors": null}\n',
    ],
    ids=["parquet", "json"],
)
def test_lists_of_names_are_joined_on_request(content):
    with open_table(io.BytesIO(content)) as table:
        texts = get_text_column(table.peek_batch(), 0, join_lists=True).to_pylist()
        assert texts == ["Ann Lee; Jo Kim", "Sato", ""]
        assert get_text_column(table.peek_batch()[1:], 0, join_lists=True).to_pylist() == texts[1:]


def test_lists_of_objects_are_never_joined():
    content = io.BytesIO(b'{"authors": [{"name": "Lee"}]}')
    with open_table(content) as table, pytest.raises(TableError, match="lists or objects"):
        get_text_column(table.peek_batch(), 0, join_lists=True)


def test_columns_called_text_and_label_need_no_options():
    rows = read_labelled(b'{"note": "a", "label": ["it", "pl"], "text": "Rossi"}')
    assert (rows.texts.to_pylist(), rows.labels.to_pylist()) == (["Rossi"], ["it"])
