"""Shares of tables, frames and lists."""

import datetime
import io
from dataclasses import replace
from pathlib import Path

import dask.dataframe as dd
import narwhals as nw
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import elman
from elman import Classifier, ElmanError
from elman.analysis.shares import estimate_table_shares
from elman.errors import InputWarning
from elman.limits import MAX_GROUPS
from elman.tables import open_table

AUTHORS = Path(__file__).parents[3] / "examples" / "authors.csv"
NUMBERS = ["share", "low", "high", "names"]
TEAMS = ["Sales ", "sales", "Sales", "Sales\xa0", "Zu\u0308rich", "Zürich", "Zürich\u200b", " ", ""]

pytestmark = pytest.mark.filterwarnings("ignore::elman.errors.InputWarning")


@pytest.fixture(scope="module")
def authors():
    return pd.read_csv(AUTHORS, keep_default_na=False)


@pytest.fixture(scope="module")
def by_year(tiny_model, authors):
    return tiny_model.shares(authors, "surname", by="year")


def estimate_csv(model, text, **options):
    with open_table(io.BytesIO(text.encode()), name="list.csv", header_row=1) as table:
        return estimate_table_shares(model.scorer, table, 0, **options)


def test_each_group_lists_all_labels_by_descending_share(tiny_model, by_year):
    assert list(by_year) == ["year", "label", *NUMBERS]
    assert len(by_year) == 4 * len(tiny_model.classes)
    years = by_year.groupby("year")
    assert years.share.sum().tolist() == pytest.approx([1] * 4)
    assert years.names.first().tolist() == [320, 350, 390, 440]
    assert years.share.is_monotonic_decreasing.all()


def test_top_label_of_single_origin_group_is_that_origin(tiny_model, sample):
    frame = pd.DataFrame({"name": sample[0], "origin": sample[1]})
    top_labels = tiny_model.shares(frame, "name", by="origin").groupby("origin").label.first()
    assert all(top_labels[origin] == origin for origin in ("Finnish", "Italian", "Polish"))


def test_group_result_is_independent_of_other_groups_row_order_and_threads(
    tiny_model, authors, by_year
):
    alone = tiny_model.shares(authors[authors.year == 2022], "surname")
    assert alone.equals(by_year[by_year.year == 2022].drop(columns="year").reset_index(drop=True))
    shuffled = authors.sample(frac=1, random_state=0)
    for threads in (1, 3):
        model = Classifier(tiny_model.model, threads=threads)
        assert model.shares(shuffled, "surname", by="year").equals(by_year)


@pytest.mark.parametrize(
    "kind",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        pa.RecordBatch.from_pandas,
        lambda frame: pl.from_pandas(frame).lazy(),
        lambda frame: dd.from_pandas(frame, npartitions=3),
    ],
)
def test_result_has_input_frame_type(tiny_model, authors, by_year, kind):
    frame = kind(authors)
    result = tiny_model.shares(frame, "surname", by=["year"])
    assert type(result) is type(frame)
    result = result.compute() if isinstance(result, dd.DataFrame) else result
    result = pa.table(result) if isinstance(result, pa.RecordBatch) else result
    result = nw.from_native(result).lazy().collect().to_pandas()
    pd.testing.assert_frame_equal(result, by_year, check_dtype=False)


def test_lists_columns_and_tables_agree(tiny_model, authors, by_year):
    expected = tiny_model.shares(authors, "surname")
    assert tiny_model.shares(authors.surname).equals(expected)
    assert tiny_model.shares(authors[["surname"]]).equals(expected)
    assert tiny_model.shares(authors[["year", "surname", "year"]], "surname").equals(expected)
    assert tiny_model.shares(iter(authors.surname)).to_pandas().equals(expected)
    table = estimate_csv(tiny_model, AUTHORS.read_text("utf-8"), by=[1]).to_arrow().to_pandas()
    assert table.astype({"year": int}).equals(by_year)


def test_spellings_of_one_name_and_weights_are_repeats(tiny_model):
    expected = tiny_model.shares(pd.Series(["Rossi"] * 4 + ["Wang"]))
    spellings = pd.Series(["Rossi", "ROSSI", " rossi", "Wang", "Rossi"])
    assert tiny_model.shares(spellings).equals(expected)
    counted = pd.DataFrame({"name": ["Rossi", "Wang", "Smith"], "count": [4, 1, 0]})
    assert tiny_model.shares(counted, "name", weight="count").equals(expected)
    table = estimate_csv(tiny_model, counted.to_csv(index=False), weight=1)
    assert table.to_arrow().to_pandas().equals(expected)


def test_region_and_group_shares_are_sums_of_class_shares(tiny_model, authors):
    regions = {label: "AB"[label < "H"] for label in tiny_model.classes}
    model = Classifier(replace(tiny_model.model, regions=tuple(regions.values())))
    labels = model.shares(authors, "surname")
    expected = labels.groupby(labels.label.map(regions)).share.sum().to_dict()
    result = model.shares(authors, "surname", level="region").set_index("label").share
    assert result.to_dict() == pytest.approx(expected)
    grouped = tiny_model.shares(authors, "surname", groups=regions)
    assert grouped.equals(model.shares(authors, "surname", level="region"))
    renamed = dict(zip(tiny_model.classes[::-1], tiny_model.classes, strict=True))
    permuted = tiny_model.shares(authors, "surname", groups=renamed)
    assert permuted.low[:5].tolist() == pytest.approx(labels.low[:5].tolist())


@pytest.mark.parametrize(
    "values",
    [
        [2.5, None, 1.0, 2.5],
        ["b", None, "a", "b"],
        ["b", None, 1, "b"],
        [True, None, False, True],
        pd.Categorical(["b", None, "a", "b"]),
        pd.array([10, None, 9, 10], "Int64"),
        pd.to_datetime(["2024-01-01", None, "2023-01-01", "2024-01-01"]),
        [datetime.date(2024, 1, 1), None, datetime.date(2023, 1, 1), datetime.date(2024, 1, 1)],
    ],
)
def test_groups_keep_their_type_and_missing_ones_come_last(tiny_model, values):
    frame = pd.DataFrame(
        {"name": ["Rossi", "Wang", "Smith", "Kaya"], 7: values}, index=[5, 5, 1, 0]
    )
    groups = tiny_model.shares(frame, "name", by=7).iloc[:: len(tiny_model.classes)]
    assert groups.names.tolist() == [1, 2, 1]
    assert groups[7].reset_index(drop=True).equals(frame[7].iloc[[2, 0, 1]].reset_index(drop=True))


def test_unscored_rows_and_small_groups_are_reported(tiny_model, sample):
    rows = [f"{name},10,x" for name in sample[0][:40] + ["Rossi"] * 40]
    rows += ["Wang,9,x", ",9,x", "Wang,9,y", "12345,,x"]
    result = estimate_csv(tiny_model, "\n".join(["name,a,b", *rows]), by=[1, 2])
    assert result.groups == [("9", "x"), ("9", "y"), ("10", "x"), ("", "x")]
    assert result.names.tolist() == [1, 1, 80, 0]
    assert list(result.to_arrow().to_pylist()[-1].values()) == ["", "x", None, None, None, None, 0]
    parts = ["1 empty, 1 unknown_characters", "1 of 4 groups, no text", "2 of 4", "one name has"]
    assert all(part in note for part, note in zip(parts, result.notes, strict=True))
    with pytest.warns(InputWarning) as caught:
        assert tiny_model.shares(["Rossi", None])["names"][0].as_py() == 1
    assert [warning.filename for warning in caught] == [__file__] * 2
    assert [str(warning.message) for warning in caught] == estimate_csv(
        tiny_model, "name,a\nRossi,1\n,1\n"
    ).notes


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame,
        lambda frame: frame.astype({"team": "category"}),
        pl.from_pandas,
        pa.Table.from_pandas,
        pa.RecordBatch.from_pandas,
        lambda frame: pl.from_pandas(frame).lazy(),
        lambda frame: dd.from_pandas(frame, npartitions=3),
    ],
)
def test_group_spellings_are_merged_and_reported(tiny_model, sample, convert):
    frame = pd.DataFrame({"name": sample[0][: len(TEAMS)], "team": TEAMS})
    with pytest.warns(InputWarning) as caught:
        result = tiny_model.shares(convert(frame), "name", by="team")
    assert "'Sales' = 'sales' = 'Sales ' = 'Sales\\xa0'" in str(caught[0].message)
    assert caught[0].filename == __file__
    result = result.compute() if isinstance(result, dd.DataFrame) else result
    result = pa.table(result) if isinstance(result, pa.RecordBatch) else result
    result = nw.from_native(result).lazy().collect().to_pandas()
    clean = frame.assign(team=["Sales"] * 4 + ["Zürich"] * 3 + [""] * 2)
    expected = tiny_model.shares(clean, "name", by="team")
    assert result.to_dict("list") == expected.to_dict("list")
    assert expected.team.unique().tolist() == ["Sales", "Zürich", ""]


def test_a_value_has_its_most_frequent_spelling_in_every_group(tiny_model):
    rows = ["Rossi,UK,1", "Wang,uk,2", "Smith,uk,3", "Kaya,Uk ,3"]
    for ordered_rows in (rows, rows[::-1]):
        result = estimate_csv(
            tiny_model, "\n".join(["name,country,wave", *ordered_rows]), by=[1, 2]
        )
        assert result.groups == [("uk", "1"), ("uk", "2"), ("uk", "3")]
        assert result.keys["country"].to_pylist() == ["uk"] * 3
        assert result.names.tolist() == [1, 1, 2]
        assert "'country'" in result.notes[0]


def test_spark_group_spellings_are_merged(tiny_model, spark):
    frame = spark.createDataFrame([("Rossi", team) for team in TEAMS], ["name", "team"])
    with pytest.warns(InputWarning) as caught:
        result = tiny_model.shares(frame, "name", by="team").collect()
    assert {row.team: row.names for row in result} == {"Sales": 4, "Zürich": 3, "": 2}
    assert any("merged" in str(warning.message) for warning in caught)


@pytest.mark.parametrize("name_format", ["auto", "surname"])
@pytest.mark.parametrize("text", ["Chen.", "Rossi\ufe0f", "NA", "Harbor View Holdings LLC"])
def test_shares_explain_and_evaluate_score_as_predict_does(text, name_format):
    model = elman.load()
    expected = model.predict(text, probabilities=True, name_format=name_format)
    explanation = model.explain(text, name_format=name_format)
    assert (explanation.status, explanation.label) == (expected.status[0], expected.label[0])
    evaluation = model.evaluate([text], [expected.label[0] or "Irish"], name_format=name_format)
    assert evaluation.unscored_rows == 1 - evaluation.accuracy == (expected.label[0] is None)
    if expected.label[0] is None:
        with pytest.raises(ElmanError, match=f"1 {expected.status[0]}"):
            model.shares([text], name_format=name_format)
    else:
        shares = model.shares(pd.Series([text]), name_format=name_format).set_index("label").share
        assert shares.idxmax() == expected.label[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Name the column"),
        ({"column": "nom"}, "no column 'nom'.*'name'"),
        ({"column": "name", "by": "label"}, "its own column 'label'"),
        ({"column": "name", "by": ["id", "id"]}, "twice"),
        ({"column": "name", "by": "id"}, "more than 20,000 groups"),
        ({"column": "name", "weight": "label"}, "numbers of 0 or more"),
        ({"column": "name", "weight": "huge"}, "must count rows"),
        ({"column": "name", "count": "all"}, "one of 'each'"),
        ({"column": "name", "given": ["Anna"]}, "column name"),
        ({"column": "name", "level": "region"}, "no level"),
        ({"column": "id"}, "20,001 unknown_characters"),
    ],
)
def test_invalid_options_are_rejected(tiny_model, options, message):
    frame = pd.DataFrame(
        {"name": "Rossi", "id": range(MAX_GROUPS + 1), "label": "a", "huge": 1e300}
    )
    with pytest.raises(ElmanError, match=message):
        tiny_model.shares(frame, **options)


def test_missing_rows_frame_or_held_out_sample_are_rejected(tiny_model):
    with pytest.raises(ElmanError, match="no rows"):
        tiny_model.shares([])
    with pytest.raises(ElmanError, match="no rows"):
        estimate_csv(tiny_model, "name,year\n", by=[1])
    with pytest.raises(ElmanError, match="Pass the frame"):
        tiny_model.shares(["Rossi"], by="year")
    with pytest.raises(ElmanError, match="no held-out sample"):
        Classifier(replace(tiny_model.model, held_out=None)).shares(["Rossi"])


@pytest.mark.parametrize("bad", [-1.0, None])
@pytest.mark.parametrize("kind", ["polars", "dask"])
def test_invalid_weight_in_lazy_frame_is_rejected(tiny_model, kind, bad):
    def build_lazy_frame(weights):
        rows = {"name": ["Rossi", "Rossi", "Nowak"], "count": weights}
        return pl.LazyFrame(rows) if kind == "polars" else dd.from_pandas(pd.DataFrame(rows), 2)

    good = tiny_model.shares(build_lazy_frame([5.0, 2.0, 3.0]), "name", weight="count")
    assert set((good.collect() if kind == "polars" else good.compute())["names"]) == {10}
    with pytest.raises(ElmanError, match="numbers of 0 or more"):
        tiny_model.shares(build_lazy_frame([5.0, bad, 3.0]), "name", weight="count")
