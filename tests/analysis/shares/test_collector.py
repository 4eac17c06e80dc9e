"""Full names, given-name columns and cells of several people."""

import io

import dask
import dask.dataframe as dd
import narwhals as nw
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from elman import ElmanError
from elman.analysis.shares import estimate_table_shares
from elman.tables import open_table

pytestmark = pytest.mark.filterwarnings("ignore::elman.errors.InputWarning")

AUTHOR_LISTS = [
    ["Rossi, Giulia", "Tanaka, Hiroshi", "Kowalski, Piotr", "Bianchi, Marco"],
    ["Tanaka, Hiroshi"],
    ["Papadopoulos, Nikos", "Kowalski, Piotr"],
]
CELLS = ["; ".join(authors) for authors in AUTHOR_LISTS]
EXPECTED_COUNTS = {
    "each": {"Italian": 2, "Japanese": 2, "Polish": 2, "Greek": 1},
    "fractional": {"Italian": 0.5, "Japanese": 1.25, "Polish": 0.75, "Greek": 0.5},
    "first": {"Italian": 1, "Japanese": 1, "Greek": 1},
    "last": {"Italian": 1, "Japanese": 1, "Polish": 1},
}


def get_label_counts(result):
    rows = nw.from_native(result).lazy().collect().rows(named=True)
    return {row["label"]: row["share"] * row["names"] for row in rows if row["share"] > 0.01}


@pytest.mark.parametrize("count", EXPECTED_COUNTS)
def test_people_in_a_cell_count_as_the_mode_says(world, count):
    frame = pd.DataFrame({"authors": [*CELLS, "[No author name available]"], "year": 2020})
    expected = pytest.approx(EXPECTED_COUNTS[count], abs=0.05)
    assert get_label_counts(world.shares(frame, "authors", count=count)) == expected
    with open_table(io.BytesIO(frame.to_csv(index=False).encode()), name="a.csv") as table:
        result = estimate_table_shares(world.scorer, table, 0, by=[1], count=count)
    assert get_label_counts(result.to_arrow()) == expected
    assert result.unscored == {"not_a_name": 1}


@pytest.mark.parametrize("cells", [CELLS, AUTHOR_LISTS], ids=["text", "lists"])
@pytest.mark.parametrize(
    "convert", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table, dd.from_dict]
)
def test_every_frame_type_splits_text_and_list_cells(world, cells, convert):
    expected = world.shares(pd.Series(CELLS * 2), count="fractional")
    with dask.config.set({"dataframe.convert-string": cells is CELLS}):
        frame = convert({"authors": cells * 2}, *([2] if convert is dd.from_dict else []))
        result = world.shares(frame, count="fractional")
        result = result.compute() if convert is dd.from_dict else result
    result = nw.from_native(result).lazy().collect().to_pandas()
    pd.testing.assert_frame_equal(result, expected, check_dtype=False)


def test_spark_splits_list_cells_and_compares(world, spark):
    rows = [(authors, index % 2) for index, authors in enumerate(AUTHOR_LISTS)]
    frame = spark.createDataFrame(rows, ["authors", "team"])
    expected = pytest.approx(EXPECTED_COUNTS["each"], abs=0.05)
    assert get_label_counts(world.shares(frame, "authors")) == expected
    assert world.compare(frame, "authors", by="team").first().label == "Japanese"


def test_cell_of_3000_authors_is_split(world):
    result = world.shares(["; ".join(AUTHOR_LISTS[0] * 750)])
    expected = {"Italian": 1500, "Japanese": 750, "Polish": 750}
    assert get_label_counts(result) == pytest.approx(expected, rel=0.02)


def test_coauthors_of_one_origin_widen_the_intervals(world, sample):
    rows = pd.DataFrame({"name": sample[0], "origin": sample[1]}).query("name.str.isalpha()")
    rows = rows.groupby("origin").head(40).sort_values("origin")
    people = (rows.name + ", A.").tolist()
    records = ["; ".join(people[start : start + 10]) for start in range(0, len(people), 10)]
    separate, together = (world.shares(pd.Series(each)).iloc[0] for each in (people, records))
    assert together.share == pytest.approx(separate.share)
    assert together.high - together.low > 1.25 * (separate.high - separate.low)


def test_given_names_are_used_from_a_column_or_a_sequence(world):
    frame = pd.DataFrame({"surname": "Lee", "given": ["Ji-hoon", "Margaret", "Wai Man"]})
    expected = world.shares(frame, "surname", given="given")
    assert set(expected.label[:3]) == set(world.predict(frame.surname, given=frame.given).label)
    assert expected.share[2] > 0.15
    assert world.shares(frame.surname, given=frame.given).equals(expected)
    assert (
        world.shares(dd.from_pandas(frame, 2), "surname", given="given").compute().share[2] > 0.15
    )
    with open_table(io.BytesIO(frame.to_csv(index=False).encode()), name="a.csv") as table:
        result = estimate_table_shares(world.scorer, table, 0, given=1)
    assert result.to_arrow().to_pandas().equals(expected)


def test_verified_label_needs_one_person_per_cell(world):
    with pytest.raises(ElmanError, match="several people"):
        world.shares(CELLS, verified=["Italian", None, None])
    result = world.shares(CELLS, verified=["Italian", "Japanese", "Welsh"], count="first")
    assert get_label_counts(result) == pytest.approx({"Italian": 1, "Japanese": 1, "Welsh": 1})
    assert world.shares(CELLS, verified=[None, "Japanese", None])["names"][0].as_py() == 7
