"""The options for person names and priors give the same rows in every frame library and file."""

import warnings
from pathlib import Path

import dask
import dask.dataframe as dd
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import elman
from elman.analysis import annotation, annotator
from elman.cli.main import run
from elman.errors import InputWarning
from elman.frames import frame_annotator


def combine_names(given_names, surnames):
    return [f"{given} {surname}" for given in given_names.split() for surname in surnames.split()]


INTERFACES = ["cli", "arrow", "pandas", "polars", "lazy", "reader", "duckdb", "dask", "spark"]
AUTHOR_LISTS = {
    "Tanabe K.; Nowak P.; Rossi M.G.": ["Tanabe K.", "Nowak P.", "Rossi M.G."],
    "Park, Jennifer": ["Park, Jennifer"],
    None: [None],
    "Lakeside Study Group": ["Lakeside Study Group"],
    "Zoë Müller and José Muñoz": ["Zoë Müller", "José Muñoz"],
}
KOREAN = combine_names(
    "Ji-hoon Min-jun Seo-yeon Ha-eun Dong-hyun Ji-woo Sung-min Hye-jin Jae-won Eun-ji",
    "Kim Park Choi Jeong Yoon Kwon Hwang Seo Ahn Ryu",
)
ENGLISH = combine_names(
    "Margaret Nigel Graham Alison Trevor Wendy Keith Heather Clive Shirley",
    "Smith Taylor Wright Walker Wood Clarke Hall Baker Hill Cox",
)


@pytest.fixture(scope="module")
def world():
    return elman.load(threads=1)


@pytest.fixture(params=INTERFACES)
def annotate(request, world, tmp_path, monkeypatch, capsys):
    """Annotate a dict of columns in small batches, and return a dict of columns."""
    monkeypatch.setattr(annotation, "_MAX_ADDED_CELLS", 100)
    monkeypatch.setattr(annotation, "_MAX_REPEATED_BYTES", 100)
    for module in (annotator, frame_annotator):
        monkeypatch.setattr(module, "BATCH_ROWS", 7)

    def annotate_file(path, column, **options):
        output, flags = str(tmp_path / "out.parquet"), []
        for name, value in options.items():
            for each in value if isinstance(value, list) else [value]:
                flags += [f"--{name.replace('_', '-')}", *([] if each is True else [str(each)])]
        status = run(["annotate", path, "--column", column, "-o", output, *flags])
        assert status == 0, capsys.readouterr().err
        return pq.read_table(output)

    def annotate_columns(columns, column, **options):
        table, path = pa.table(columns), str(tmp_path / "in.parquet")
        pq.write_table(table, path, row_group_size=3)
        options["prefix"] = "p"
        match request.param:
            case "cli":
                result = annotate_file(path, column, **options)
            case "arrow":
                result = world.annotate(table, column, **options)
            case "pandas":
                result = world.annotate(table.to_pandas(), column, **options).reset_index(drop=True)
            case "polars":
                result = world.annotate(pl.DataFrame(table), column, **options)
            case "lazy":
                lazy = world.annotate(pl.scan_parquet(path), column, **options)
                result = lazy.collect(engine="streaming")
            case "reader":
                result = world.annotate(table.to_reader(3), column, **options).read_all()
            case "duckdb":
                relation = pytest.importorskip("duckdb").connect().read_parquet(path)
                result = world.annotate(relation, column, **options)
            case "dask":
                with dask.config.set({"scheduler": "sync", "dataframe.convert-string": False}):
                    frame = dd.from_pandas(table.to_pandas(), npartitions=3)
                    lazy = world.annotate(frame, column, **options)
                    result = lazy.compute().reset_index(drop=True)
                assert result.dtypes.equals(lazy.dtypes)
            case "spark":
                frame = request.getfixturevalue("spark").read.parquet(path)
                result = world.annotate(frame, column, **options).toArrow()
        return pa.table(result).to_pydict()

    return annotate_columns


def predict_columns(world, texts, **options):
    return pa.table(world.predict(texts, **options).to_columns("p")).to_pydict()


def test_given_names_and_details(world, annotate):
    data = {"first": ["Ji-hoon", "Margaret", None, "Ana"], "last": ["Lee", "Lee", "Rossi", None]}
    result = annotate(data, "last", given="first", details=True)
    assert result == data | predict_columns(world, data["last"], given=data["first"], details=True)
    assert result["p"][:3] == ["Korean", "English", "Italian"]
    assert result["p_given"][:3] == ["Ji-hoon", "Margaret", None]


def test_name_format(annotate):
    result = annotate(
        {"name": ["Martin Thomas"]}, "name", name_format="surname-first", details=True
    )
    assert (result["p_surname"], result["p_given"]) == (["Martin"], ["Thomas"])


def test_explode_gives_one_row_per_person(world, annotate):
    cells = list(AUTHOR_LISTS) * 4
    result = annotate({"id": range(len(cells)), "authors": cells}, "authors", explode=True)
    rows = [
        (row, cell, name, position)
        for row, cell in enumerate(cells)
        for position, name in enumerate(AUTHOR_LISTS[cell], 1)
    ]
    names = ["id", "authors", "p_name", "p_position"]
    expected = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
    expected |= predict_columns(world, expected["p_name"])
    assert list(result.items()) == list(expected.items())


def test_explode_without_rows_keeps_the_columns(annotate):
    result = annotate({"authors": pa.array([], pa.string())}, "authors", explode=True)
    assert list(result) == ["authors", "p_name", "p_position", "p", "p_probability", "p_status"]


def test_explode_splits_list_cells(annotate):
    cells = [["Kenta Tanabe", "Nowak, Piotr"], None, [], ["Zoë Müller"]]
    result = annotate({"id": range(4), "authors": cells}, "authors", explode=True)
    assert result["id"] == [0, 0, 1, 2, 3]
    assert result["p_name"] == ["Kenta Tanabe", "Nowak, Piotr", None, None, "Zoë Müller"]


def test_groups(world, annotate, tmp_path):
    groups = {label: "Asia" if label == "Korean" else "elsewhere" for label in world.classes}
    path = Path(tmp_path, "groups.csv")
    pd.DataFrame({"label": list(groups), "group": list(groups.values())}).to_csv(path, index=False)
    result = annotate({"name": ["Ji-hoon Kim", "Rossi"]}, "name", groups=str(path))
    assert result["p"] == ["Asia", "elsewhere"]


def test_auto_prior_is_estimated_from_all_rows(world, annotate):
    names = ["Lee", *ENGLISH[:10], *KOREAN * 2, "Lee"]
    result = annotate({"name": names}, "name", prior="auto")
    expected = world.predict(names, prior="auto")
    assert result["p"] == expected.label
    assert result["p_probability"] == pytest.approx(expected.probability.tolist(), abs=1e-5)
    assert result["p"][0] == result["p"][-1] == "Korean"
    assert result["p_probability"][0] > world.predict("Lee").probability[0] + 0.05


@pytest.mark.filterwarnings("ignore:.*were merged")
@pytest.mark.parametrize("explode", [False, True])
def test_auto_prior_by_group(world, annotate, explode):
    rows = [("Seoul", name) for name in KOREAN] + [(None, name) for name in ENGLISH]
    rows += [("seoul ", "Lee"), (None, "Lee"), (None, "Wood A.; Cox B.; Smith C.")]
    cities, names = zip(*rows[::2], *rows[1::2], strict=True)
    data = {"city": cities, "year": [2020] * len(rows), "name": names}
    options = {"explode": True} if explode else {}
    result = annotate(data, "name", prior="auto", by=["city", "year"], coverage=0.9, **options)
    assert len(result["p"]) == len(rows) + 2 * explode
    people = ["Wood A.", "Cox B.", "Smith C."] if explode else []
    groups = {"seoul ": ["Lee", *KOREAN], None: ["Lee", *ENGLISH, *people]}
    found = {
        city: probability
        for city, name, probability in zip(
            result["city"], result["name"], result["p_probability"], strict=True
        )
        if name == "Lee"
    }
    expected = {
        city: world.predict(names, prior="auto").probability[0] for city, names in groups.items()
    }
    assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "year"}, "prior='auto'"),
        ({"given": "name"}, "column of surnames"),
        ({"given": "absent"}, "no column 'absent'"),
        ({"given": "year", "explode": True}, "Omit one"),
        ({"given": "year", "name_format": "surname"}, "already separates"),
    ],
)
def test_conflicting_options_are_refused_eagerly(world, options, message):
    with pytest.raises(elman.ElmanError, match=message):
        world.annotate(pl.LazyFrame({"name": ["Li"], "year": [1]}), "name", **options)


@pytest.mark.parametrize("option", ["explode", "details"])
def test_name_options_need_a_name_model(book_model, option):
    with pytest.raises(elman.ElmanError, match=f"{option}=True needs a model"):
        book_model.annotate(pa.table({"name": ["Li"]}), "name", **{option: True})


def test_pandas_explode_repeats_the_index(world):
    frame = pd.DataFrame({"authors": ["Li X.; Xu Y.", "Rossi"]}, index=["b", "a"])
    assert list(world.annotate(frame, "authors", explode=True).index) == ["b", "b", "a"]


@pytest.mark.parametrize("library", ["pandas", "lazy", "reader", "dask"])
@pytest.mark.parametrize(("cell", "advice"), [("n/a", "name_format"), ("Li X.; Xu Y.", "explode")])
def test_a_column_warns_once_however_many_batches_it_has(world, library, cell, advice):
    table = pa.table({"name": [cell] * 60})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        match library:
            case "pandas":
                world.annotate(table.to_pandas(), "name")
                assert caught[0].filename == __file__
            case "lazy":
                lazy = pl.concat([pl.LazyFrame(table)] * 6)
                world.annotate(lazy, "name").collect(engine="streaming")
            case "reader":
                world.annotate(table.to_reader(10), "name").read_all()
            case "dask":
                frame = dd.from_pandas(table.to_pandas(), npartitions=6)
                world.annotate(frame, "name").compute(scheduler="threads")
    (message,) = [str(each.message) for each in caught if each.category is InputWarning]
    assert advice in message


def test_an_unused_given_name_column_is_reported(world):
    frame = pd.DataFrame({"First name": ["Ji-hoon"], "Last name": ["Lee"]})
    with pytest.warns(InputWarning, match="given='First name'"):
        world.annotate(frame, "Last name")
    with warnings.catch_warnings():
        warnings.simplefilter("error", InputWarning)
        world.annotate(frame, "Last name", given="First name")
        world.annotate(frame, "Last name", name_format="surname")


def test_polars_expression_equals_predict(world):
    frame = pl.DataFrame({"first": ["Ji-hoon", None, "Ana"], "last": [" lee", "Rossi", None]})
    options = {"top": 2, "details": True}
    expression = world.predict_expression(
        pl.col("last").str.strip_chars(), given="first", **options
    )
    result = frame.lazy().select(expression).unnest("prediction").collect()
    expected = world.predict(["lee", "Rossi", None], given=frame["first"], **options).to_arrow()
    assert list(result.to_dict(as_series=False).items()) == list(expected.to_pydict().items())
    with pytest.raises(elman.ElmanError, match="use predict"):
        world.predict_expression(["Rossi"])


def test_polars_expression_estimates_a_prior_per_window(world):
    names = [*KOREAN, "Lee", *ENGLISH, "Lee"]
    frame = pl.LazyFrame({"name": names, "city": [0] * 101 + [1] * 101})
    expression = world.predict_expression("name", prior="auto").over("city")
    result = frame.select(expression.struct.field("probability")).collect(engine="streaming")
    expected = [
        world.predict(part, prior="auto").probability for part in (names[:101], names[101:])
    ]
    assert result["probability"].to_list() == pytest.approx([*expected[0], *expected[1]], abs=1e-5)


def test_explode_keeps_arrow_view_types(world):
    frame = pl.DataFrame({"authors": [["Li X.", "Xu Y."]], "title": ["Clay"], "s": [{"b": b"x"}]})
    table = frame.to_arrow(compat_level=pl.CompatLevel.newest())
    result = world.annotate(table, "authors", explode=True).select([0, 1, 2])
    assert result.equals(pa.concat_tables([table, table]))
