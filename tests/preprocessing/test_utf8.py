import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from elman import ElmanError
from elman.preprocessing.utf8 import to_column, to_utf8
from elman.runtime.batching import split_batches

TEXTS = ["Rossi", None, "", "김", "a\0b", "NA", "a name of more than twelve bytes", None, "Li"]
CONTAINERS = {
    "list": list,
    "tuple": tuple,
    "iterator": iter,
    "numpy objects": lambda texts: np.array(texts, object),
    "numpy strings": lambda texts: np.array(texts, np.dtypes.StringDType(na_object=None)),
    "pandas": pd.Series,
    "pandas objects": lambda texts: pd.Series(texts, dtype=object),
    "pandas python strings": lambda texts: pd.Series(texts, dtype="string[python]"),
    "pandas arrow": lambda texts: pd.Series(texts, dtype=pd.ArrowDtype(pa.string())),
    "pandas categories": lambda texts: pd.Series(texts, dtype="category"),
    "pandas index": pd.Index,
    "pandas array": pd.array,
    "pandas odd labels": lambda texts: pd.Series(texts, index=["columns"] * len(texts)),
    "polars": lambda texts: pl.Series(texts, dtype=pl.String),
    "polars categories": lambda texts: pl.Series(texts, dtype=pl.Categorical),
    "arrow": pa.array,
    "arrow views": lambda texts: pa.array(texts, pa.string_view()),
    "arrow bytes": lambda texts: pa.array(texts, pa.binary()),
    "arrow dictionary": lambda texts: pa.array(texts, pa.string()).dictionary_encode(),
    "arrow slice": lambda texts: pa.array(["x"] * 11 + texts + ["y"], pa.large_string())[11:-1],
    "arrow chunks": lambda texts: pa.chunked_array([texts[:2], [], texts[2:]], pa.string()),
}


def read_strings(values):
    return to_utf8(to_column(values)).to_strings()


@pytest.mark.parametrize("texts", [TEXTS, [None, None], []], ids=["mixed", "missing", "none"])
@pytest.mark.parametrize("container", CONTAINERS)
def test_every_kind_of_column_reads_alike(container, texts):
    assert read_strings(CONTAINERS[container](texts)) == [text or "" for text in texts]


def test_an_arrow_column_without_chunks():
    assert read_strings(pa.chunked_array([], pa.string())) == []


@pytest.mark.parametrize("value", ["Tanaka", b"Tanaka", np.str_("Tanaka"), np.array("Tanaka")])
def test_a_bare_text_is_one_row(value):
    assert read_strings(value) == ["Tanaka"]


def test_missing_values_are_empty_and_others_read_as_shown():
    assert read_strings([None, float("nan"), np.float32("nan"), pd.NA, pd.NaT]) == [""] * 5
    assert read_strings([3, 3.0, 2.5, True, b"\xff"]) == ["3", "3", "2.5", "True", "\ufffd"]
    assert read_strings(None) == [""]


@pytest.mark.parametrize(
    "values",
    [
        pd.DataFrame({"a": ["x"]}),
        pl.DataFrame({"a": ["x"]}),
        pa.table({"a": ["x"]}),
        {"a": "x"},
        {"x", "y"},
        [["x", "y"]],
        np.array([["x"], ["y"]]),
    ],
    ids=lambda values: type(values).__module__ + "." + type(values).__name__,
)
def test_what_is_not_one_ordered_column_is_refused(values):
    with pytest.raises(ElmanError, match="one column"):
        read_strings(values)


@pytest.mark.parametrize("rows", [0, 1, 7, 8, 100])
def test_batches_cover_the_rows_evenly(rows):
    parts = [range(rows)[part] for part in split_batches(rows, 7)]
    assert [row for part in parts for row in part] == list(range(rows))
    assert all(0 < len(part) <= min(7, len(parts[0]) + 1) for part in parts)


@pytest.mark.parametrize("values", [object(), pl.col("a"), [object()], pa.array([["a"]])])
def test_an_object_is_not_converted_with_str(values):
    with pytest.raises(ElmanError, match="of type"):
        read_strings(values)


def test_arrow_scalars_are_read_as_their_values():
    assert read_strings(list(pa.array(["Rossi", None]))) == ["Rossi", ""]
