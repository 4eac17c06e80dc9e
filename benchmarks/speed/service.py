"""The HTTP service over loopback, beside the library doing the same job."""

import json
from collections.abc import Iterator
from functools import partial

import pyarrow as pa

import elman
from benchmarks.service_load import connect, post, server
from benchmarks.speed.inputs import sample_full_names
from benchmarks.speed.timing import Row, format_row, time_interleaved


def predict_json(model: elman.Classifier, names: list[str]) -> str:
    return json.dumps(list(model.predict(names, top=3).to_records(names, ranked=True)))


def measure_service() -> Iterator[Row]:
    model = elman.load()
    with server("world") as (_, port), connect(port) as connection:
        for count, round_count in ((1, 200), (100_000, 3)):
            names = sample_full_names(400_000)[:count]
            body = json.dumps({"texts": names, "top": 3})
            runners = {
                "service": partial(post, connection, "/v1/predict", body),
                "library": partial(predict_json, model, names),
            }
            served, direct = time_interleaved(runners, round_count).values()
            job = f"`POST /v1/predict`, top 3 of {count:,}"
            yield format_row(job, served, "the library and `json`", direct)
        rows = "".join(f'"{name}",{2000 + index % 20}\n' for index, name in enumerate(names))
        columns = {"name": names, "year": [2000 + index % 20 for index in range(len(names))]}
        runners = {
            "service": partial(post, connection, "/v1/shares?by=year", f"name,year\n{rows}"),
            "library": partial(model.shares, pa.table(columns), "name", by="year"),
        }
        served, direct = time_interleaved(runners, 3).values()
        yield format_row("`POST /v1/shares`, 100,000 rows", served, "the library", direct)
