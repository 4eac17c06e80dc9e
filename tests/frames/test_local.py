import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import elman
from elman.inference.scoring import Job

ADDED = ["surname_origin", "surname_origin_probability", "surname_origin_status"]
COLUMNS = {
    "pandas str": lambda texts: pd.Series(texts),  # `object` on pandas 2
    "pandas string": lambda texts: pd.Series(texts, dtype="string[python]"),
    "pandas pyarrow string": lambda texts: pd.Series(texts, dtype="string[pyarrow]"),
    "pandas pyarrow slice": lambda texts: pd.Series(["Li", *texts], dtype="string[pyarrow]")[1:],
    "pandas pyarrow category": lambda texts: pd.Series(texts, dtype="string[pyarrow]").astype(
        "category"
    ),
    "pandas pyarrow Index": lambda texts: pd.Index(texts, dtype="string[pyarrow]"),
    "pandas pyarrow array": lambda texts: pd.array(texts, dtype="string[pyarrow]"),
    "pandas arrow dictionary": lambda texts: pd.Series(
        texts, dtype=pd.ArrowDtype(pa.dictionary(pa.int32(), pa.string()))
    ),
    "pandas object": lambda texts: pd.Series(texts, dtype=object),
    "pandas arrow": lambda texts: pd.Series(texts, dtype=pd.ArrowDtype(pa.string())),
    "pandas category": lambda texts: pd.Series(texts, dtype="category"),
    "pandas object category": lambda texts: pd.Series(texts, dtype=object).astype("category"),
    "pandas odd index": lambda texts: pd.Series(texts, ["columns"] * len(texts)),
    "pandas Index": pd.Index,
    "numpy": lambda texts: np.array(texts, object),
    "polars": pl.Series,
    "polars category": lambda texts: pl.Series(texts, dtype=pl.Categorical),
    "polars enum": lambda texts: pl.Series(texts, dtype=pl.Enum(sorted({*texts} - {None}))),
    "polars object": lambda texts: pl.Series(texts, dtype=pl.Object),
    "arrow slice": lambda texts: pa.array(["Li", None, "Xu", *texts])[3:],
    "arrow view": lambda texts: pa.array(texts, pa.string_view()),
    "arrow chunks": lambda texts: pa.chunked_array([texts[:7], [], texts[7:]], pa.string()),
    "arrow dictionaries": lambda texts: pa.chunked_array(
        pa.array(part).dictionary_encode() for part in (texts[:7], texts[7:])
    ),
}
FRAMES = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "table": pa.table,
    "batch": pa.record_batch,
}


@pytest.fixture(params=FRAMES)
def make_frame(request):
    return FRAMES[request.param]


def to_table(frame):
    return pa.table(frame.collect() if isinstance(frame, pl.LazyFrame) else frame)


@pytest.mark.parametrize("kind", COLUMNS)
def test_every_kind_of_column_gives_the_same_predictions_as_a_list(tiny_model, texts, kind):
    found = tiny_model.predict(COLUMNS[kind](texts))
    assert found.to_arrow().equals(tiny_model.predict(texts).to_arrow())


@pytest.mark.filterwarnings("ignore::elman.errors.InputWarning")
@pytest.mark.parametrize("kind", [kind for kind in COLUMNS if kind.startswith("pandas")])
def test_every_pandas_dtype_gives_the_same_annotations_and_shares(tiny_model, texts, kind):
    frame, reference = pd.DataFrame({"surname": COLUMNS[kind](texts)}), pa.table({"surname": texts})
    labels = tiny_model.annotate(frame, "surname")["surname_origin"]
    assert pa.array(labels).to_pylist() == tiny_model.predict(texts).label
    shares = pa.table(tiny_model.shares(frame, "surname"))
    assert shares.to_pylist() == tiny_model.shares(reference, "surname").to_pylist()


def test_annotate_returns_the_input_type_with_columns_added(tiny_model, texts, make_frame):
    data = {"id": [f"{row:05}" for row in range(len(texts))], "surname": texts}
    frame = make_frame(data)
    result = tiny_model.annotate(frame, "surname")
    assert type(result) is type(frame)
    assert to_table(frame).to_pydict() == data
    expected = tiny_model.predict(texts).to_arrow().rename_columns(ADDED).to_pydict()
    assert list(to_table(result).to_pydict().items()) == [*data.items(), *expected.items()]


def test_options_add_their_columns(texts, make_frame):
    model = elman.load(threads=1)
    options = {"top": 2, "probabilities": True, "coverage": 0.8, "min_probability": 0.5}
    result = to_table(model.annotate(make_frame({"n": texts}), "n", level="region", **options))
    expected = model.predict(texts, level="region", **options).to_columns("n_region")
    assert result.drop_columns("n").to_pydict() == pa.table(expected).to_pydict()
    assert {"n_region_2", "n_region_set", f"n_region_p_{model.regions[0]}"} < {*result.schema.names}


@pytest.mark.parametrize("rows", [[], [None], [1.5, 2.0]])
def test_frames_without_text_keep_the_schema(tiny_model, make_frame, rows):
    result = to_table(tiny_model.annotate(make_frame({"surname": rows}), "surname"))
    usual = to_table(tiny_model.annotate(make_frame({"surname": ["Li"]}), "surname"))
    assert result.schema.types[1:] == usual.schema.types[1:]
    assert result["surname_origin"].to_pylist() == [None] * len(rows)


def test_a_name_collision_suggests_a_prefix(tiny_model, make_frame):
    frame = make_frame({"surname": ["Li"], "surname_origin_status": ["mine"]})
    with pytest.raises(elman.ElmanError, match=r"'surname_origin_status'.*prefix="):
        tiny_model.annotate(frame, "surname")
    result = to_table(tiny_model.annotate(frame, "surname", prefix="guess"))
    assert result.schema.names[2:] == ["guess", "guess_probability", "guess_status"]
    assert result["surname_origin_status"].to_pylist() == ["mine"]


@pytest.mark.parametrize("name", ["^a.*$", "*", "a.b c", ""])
def test_a_columns_name_is_never_a_pattern(tiny_model, make_frame, name):
    result = to_table(tiny_model.annotate(make_frame({name: ["Li"], "ab": ["1"]}), name))
    assert result.num_columns == 5
    assert result.column(4).to_pylist() == ["ok"]


def test_column_and_options_are_validated_eagerly(tiny_model, make_frame):
    frame = make_frame({"surname": ["Li"]})
    with pytest.raises(elman.ElmanError, match=r"no column 'name'.*'surname'"):
        tiny_model.annotate(frame, "name")
    with pytest.raises(elman.ElmanError, match="top= must be"):
        tiny_model.annotate(frame, "surname", top=0)


@pytest.mark.parametrize("value", [["Li"], pd.Series(["Li"]), {"surname": ["Li"]}])
def test_non_frame_error_suggests_predict(tiny_model, value):
    with pytest.raises(elman.ElmanError, match="use predict"):
        tiny_model.annotate(value, "surname")


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([7, 7, 1], name="surname"),
        pd.Index([np.nan, np.nan, 0.0]),
        pd.MultiIndex.from_tuples([("b", 1), ("b", 1), ("a", 2)], names=["x", "y"]),
        pd.date_range("2020-01-01", periods=3),
    ],
)
@pytest.mark.parametrize(
    ("columns", "column", "added"),
    [
        (pd.Index(["a", "surname", "a"], name="fields"), "surname", "surname_origin"),
        (pd.RangeIndex(3), 1, "1_origin"),
        (pd.Index([None, ("a", 1), 2.5]), ("a", 1), "a_1_origin"),
        (pd.CategoricalIndex(["a", "surname", "b"]), "surname", "surname_origin"),
        (
            pd.MultiIndex.from_tuples([("a", "x"), ("who", "last"), ("a", "y")], names=["p", "q"]),
            ("who", "last"),
            "who_last_origin",
        ),
    ],
)
def test_pandas_keeps_its_labels_and_types(tiny_model, index, columns, column, added):
    names = ["Rossi", None, "Tanaka"]
    data = {0: pd.array([1, None, 3], "Int64"), 1: pd.Categorical(names), 2: [{}, [], 1]}
    frame = pd.DataFrame(data, index).set_axis(columns, axis=1)
    frame.attrs["source"] = "survey"
    before = frame.copy()
    result = tiny_model.annotate(frame, column)
    assert list(result.columns[:3]) == list(columns)
    pd.testing.assert_frame_equal(result.iloc[:, :3].set_axis(columns, axis=1), before)
    assert (result.attrs, result.columns.names) == (before.attrs, columns.names)
    assert pa.array(result[added]).to_pylist() == tiny_model.predict(names).label
    result.iloc[0, 0] = 9
    pd.testing.assert_frame_equal(frame, before)
    with pytest.raises(elman.ElmanError, match="prefix="):
        tiny_model.annotate(result, column)


def test_an_ambiguous_column_is_refused(tiny_model):
    with pytest.raises(elman.ElmanError, match="2 columns named 'a'"):
        tiny_model.annotate(pd.DataFrame([["Li", "Xu"]], columns=["a", "a"]), "a")


def test_arrow_keeps_its_metadata_and_repeated_names(tiny_model):
    table = pa.table([[1], ["Li"], [2]], names=["a", "surname", "a"], metadata={"k": "v"})
    result = tiny_model.annotate(table, "surname")
    assert result.select([0, 1, 2]).equals(table, check_metadata=True)


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_lazy_polars_scores_each_row_once_and_only_when_collected(
    tiny_model, texts, monkeypatch, engine
):
    counts, predict = [], Job.predict
    monkeypatch.setattr(
        Job, "predict", lambda job, column: counts.append(len(column)) or predict(job, column)
    )
    prior = {tiny_model.classes[0]: 1.0, tiny_model.classes[1]: 1.0}
    lazy = tiny_model.annotate(pl.LazyFrame({"surname": texts}), "surname", prior=prior)
    assert lazy.collect_schema().names() == ["surname", *ADDED]
    assert sum(counts) == 0
    prior.clear()
    result = lazy.filter(pl.col("surname_origin_status") == "ok").collect(engine=engine)
    assert sum(counts) == len(texts)
    assert set(result["surname_origin"]) <= set(tiny_model.classes[:2])


def test_arrow_needs_no_other_frame_library(tiny_model_path):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["polars", "dask", "pyspark", "torch"]))
import elman, pyarrow
table = pyarrow.table({{"surname": ["Li"]}})
print(elman.load({str(tiny_model_path)!r}).annotate(table, "surname").num_columns)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "4\n"
