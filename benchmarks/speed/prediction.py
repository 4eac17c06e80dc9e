"""The bundled model from Python, beside fastText."""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial

import duckdb
import polars as pl
import pyarrow as pa

import elman
from benchmarks.baselines import train_fasttext
from benchmarks.people import read_people
from benchmarks.speed.inputs import read_corpus, sample_real_surnames, splice_surnames
from benchmarks.speed.timing import (
    ELMAN,
    Row,
    format_duration,
    format_row,
    make_command,
    time_interleaved,
    time_runner,
)
from elman.sklearn import ElmanClassifier

NAME_COUNT = 200_000


def predict_labels(model: elman.Classifier, names: object, **options: object) -> object:
    result = model.predict(names, **options)
    return result.label, result.probability


def measure_surnames() -> Iterator[Row]:
    model, two_threads = elman.load(threads=1), elman.load(threads=2)
    training_rows = read_corpus().sample(NAME_COUNT, random_state=0).assign(weight=1.0)
    baseline = train_fasttext(training_rows, epochs=1, rate=0.5)
    for kind, names in (
        ("spliced", splice_surnames(NAME_COUNT)),
        ("real", sample_real_surnames(NAME_COUNT)),
    ):
        lowercase = [name.lower() for name in names]
        one, two, fasttext = time_interleaved(
            {
                "one": partial(predict_labels, model, names),
                "two": partial(predict_labels, two_threads, names),
                "fastText": partial(baseline.predict, lowercase),
            }
        ).values()
        yield format_row(f"{NAME_COUNT:,} distinct {kind} surnames", one, "fastText", fasttext)
    yield format_row("... on two threads", two, "one thread", one)

    for size, call_count in ((1, 2000), (1000, 20)):
        batches = [slice(start, start + size) for start in range(0, size * call_count, size)]
        seconds = time_interleaved(
            {
                "elman": lambda b=batches: [predict_labels(model, names[rows]) for rows in b],
                "fastText": lambda b=batches: [baseline.predict(lowercase[rows]) for rows in b],
            }
        )
        own, fasttext = (total / call_count for total in seconds.values())
        yield format_row(f"... in calls of {size:,}, per call", own, "fastText", fasttext)

    estimator = ElmanClassifier(base=model, epochs=1, threads=1)
    estimator.fit(names[:690], model.classes * 10)
    own, listed = time_interleaved(
        {"": partial(estimator.predict, names), "list": partial(predict_labels, model, names)}
    ).values()
    yield format_row("... through `ElmanClassifier`", own, "`predict`", listed)


def measure_full_names() -> Iterator[Row]:
    """Each interface and option, beside `predict` on a list of the same real names."""
    model, players = elman.load(threads=1), read_people("chess", "test")
    names, table = players.name.tolist(), pa.table({"name": players.name})
    pandas, polars = table.to_pandas(), pl.from_arrow(table)
    players["group"] = players.index % 2
    players["verified"] = players.origin.where(players.index % 100 == 0)
    runners = {
        "": partial(predict_labels, model, names),
        "`given=`": partial(predict_labels, model, players.surname, given=players.given),
        "`details=True`": partial(predict_labels, model, names, details=True),
        '`prior="auto"`': partial(predict_labels, model, names, prior="auto"),
        "`coverage=0.9`": partial(predict_labels, model, names, coverage=0.9),
        "`parse_names`": partial(elman.parse_names, names),
        "`annotate`, pandas": partial(model.annotate, pandas, "name"),
        "`annotate`, Polars": partial(model.annotate, polars, "name"),
        "`annotate`, Arrow": partial(model.annotate, table, "name"),
        "`annotate`, Arrow stream": lambda: model.annotate(table.to_reader(), "name").read_all(),
        "`annotate`, DuckDB": lambda: model.annotate(
            duckdb.from_arrow(table), "name"
        ).to_arrow_table(),
        "`predict_expression`": lambda: polars.select(model.predict_expression("name")),
        "`evaluate`": partial(model.evaluate, names, players.origin),
        "`shares`": partial(model.shares, players, "name"),
        "`shares`, `verified=`": partial(model.shares, players, "name", verified="verified"),
        "`compare`": partial(model.compare, players, "name", by="group"),
    }
    seconds = time_interleaved(runners)
    listed = seconds.pop("")
    yield f"{len(names):,} real full names in a list", format_duration(listed), "", ""
    for title, own in seconds.items():
        yield format_row(f"... {title}", own, "the list", listed)
    own, listed = time_interleaved(
        {"": partial(model.explain, names[0]), "one": partial(model.predict, names[0])}, 50
    ).values()
    yield format_row("`explain`, one full name", own, "`predict`", listed)


def measure_startup() -> Iterator[Row]:
    imports = make_command(sys.executable, "-c", "import numpy, numba")
    for name in ("Nakamoto", "Park, Jennifer"):
        command = (ELMAN, "predict", name)
        own, baseline = time_interleaved({"": make_command(*command), "imports": imports}).values()
        yield format_row(f'`elman predict "{name}"`', own, "importing NumPy and Numba", baseline)
        with tempfile.TemporaryDirectory() as directory:
            first = time_runner(make_command(*command, NUMBA_CACHE_DIR=directory), 1)
        yield "... the first time, which compiles", format_duration(first), "", ""
