"""Real clusters on this machine. Spark needs Java, and runs only with ELMAN_SPARK=1."""

import dask
import dask.dataframe as dd
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client, LocalCluster

import elman
from elman.cli.main import run


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def path(texts, tmp_path_factory):
    path = tmp_path_factory.mktemp("frames") / "names.parquet"
    pq.write_table(pa.table({"id": range(len(texts)), "surname": texts}), path)
    return str(path)


@pytest.mark.parametrize("interface", ["cli", "pandas", "polars", "lazy", "arrow", "dask", "spark"])
def test_every_interface_gives_the_same_predictions_as_a_list(
    request, tiny_model, tiny_model_path, texts, path, tmp_path, interface
):
    def annotate(frame):
        return tiny_model.annotate(frame, "surname", top=2, probabilities=True, coverage=0.8)

    match interface:
        case "cli":
            output = str(tmp_path / "out.parquet")
            options = ["--top", "2", "--probabilities", "--coverage", "0.8"]
            assert run(["annotate", path, "-m", str(tiny_model_path), "-o", output, *options]) == 0
            result = pq.read_table(output)
        case "pandas":
            result = annotate(pd.read_parquet(path))
        case "polars":
            result = annotate(pl.read_parquet(path))
        case "lazy":
            result = annotate(pl.scan_parquet(path)).collect()
        case "arrow":
            result = annotate(pq.read_table(path))
        case "dask":
            request.getfixturevalue("client")
            result = annotate(dd.read_parquet(path).repartition(npartitions=3)).compute()
            result = result.reset_index(drop=True)
        case "spark":
            frame = request.getfixturevalue("spark").read.parquet(path).repartition(3)
            result = annotate(frame).toArrow().sort_by("id")

    predictions = tiny_model.predict(texts, top=2, probabilities=True, coverage=0.8)
    expected = pq.read_table(path).to_pydict()
    expected |= pa.table(predictions.to_columns("surname_origin")).to_pydict()
    assert list(pa.table(result).to_pydict().items()) == list(expected.items())


def test_each_dask_worker_gets_the_model_and_builds_its_engine_once(client, tiny_model, texts):
    def start_counting(dask_worker):
        from elman.inference.cpu.engine import Engine
        from elman.inference.scoring import Scorer

        dask_worker.built = []
        for kind in (Scorer, Engine):

            def record_init(self, *arguments, original=kind.__init__):
                dask_worker.built.append(type(self).__name__)
                original(self, *arguments)

            kind.__init__ = record_init

    def get_built():
        return list(client.run(lambda dask_worker: dask_worker.built).values())

    client.run(start_counting)
    frame = dd.from_pandas(pd.DataFrame({"surname": texts}), npartitions=8)
    lazy = tiny_model.annotate(frame, "surname")
    assert isinstance(lazy, dd.DataFrame)
    assert lazy.divisions == frame.divisions
    assert get_built() == [[], []]
    result = lazy.compute()
    assert result.dtypes.equals(lazy.dtypes)
    assert all(kinds in ([], ["Scorer", "Engine"]) for kinds in get_built())
    assert any(get_built())


def test_dask_tells_models_and_options_apart(tiny_model, book_model, texts):
    pandas = pd.DataFrame({"surname": pd.Categorical(texts)}, [1] * len(texts))
    frame = dd.from_pandas(pandas, npartitions=4, sort=False)
    cases = [(tiny_model, 0.0), (book_model, 0.0), (tiny_model, 0.3)]
    lazy = [
        model.annotate(frame, "surname", min_probability=threshold) for model, threshold in cases
    ]
    for (model, threshold), result in zip(
        cases, dd.compute(*lazy, scheduler="threads"), strict=True
    ):
        expected = model.annotate(pandas, "surname", min_probability=threshold)
        pd.testing.assert_frame_equal(result.iloc[:, 1:], expected.iloc[:, 1:])
    nothing = tiny_model.annotate(frame[frame["surname"] == "absent"], "surname")
    assert nothing.compute(scheduler="sync").shape == (0, 4)


@pytest.mark.filterwarnings("ignore::elman.errors.InputWarning")
def test_dask_shares_equal_arrow_shares(tiny_model, path):
    with dask.config.set(scheduler="sync"):
        shares = tiny_model.shares(dd.read_parquet(path).repartition(npartitions=3), "surname")
        shares = shares.compute() if isinstance(shares, dd.DataFrame) else shares
    expected = tiny_model.shares(pq.read_table(path), "surname")
    assert list(shares["label"]) == expected["label"].to_pylist()
    assert list(shares["share"]) == pytest.approx(expected["share"].to_pylist(), abs=1e-6)


def test_spark_keeps_odd_columns_and_scores_once(spark, tiny_model, capsys):
    frame = spark.sql("select 'Rossi' as `last.na``me`, map('a', 1) as x, interval 1 month as x")
    result = tiny_model.annotate(frame, "last.na`me")
    assert result.schema.fields[:3] == frame.schema.fields
    assert result.drop("x").first()[1] == tiny_model.predict("Rossi").label[0]
    result.explain()
    assert capsys.readouterr().out.count("elman(") == 1
    with pytest.raises(elman.ElmanError, match="prefix="):
        tiny_model.annotate(frame, "last.na`me", prefix="X")
