"""Parquet output keeps its input's values and compression. ELMAN_SPARK=1 runs the Spark test."""

import csv
import datetime
import io
import json
import os
import subprocess
import sys
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from elman.tables import open_table

SPARK_KEY = b"org.apache.spark.sql.parquet.row.metadata"
MOMENTS = [datetime.datetime(9999, 12, 31), datetime.datetime(1600, 1, 1), None]


def write_parquet(table, **options):
    file = io.BytesIO()
    pq.write_table(table, file, **options)
    return file.getvalue()


def write_int96(**columns):
    table = pa.table(columns)
    return write_parquet(table, use_deprecated_int96_timestamps=True, store_schema=False)


@pytest.fixture
def annotate_parquet(annotate):
    return lambda content: io.BytesIO(annotate(content, "in.parquet", "out.parquet"))


def test_int96_dates_do_not_overflow(annotate, annotate_parquet):
    content = write_int96(until=MOMENTS, history=[MOMENTS, [], None])
    result = pq.read_table(annotate_parquet(content))
    assert result["until"].to_pylist() == result["history"][0].as_py() == MOMENTS
    assert b"9999-12-31 00:00:00" in annotate(content, "in.parquet")


def test_int96_nanoseconds_are_kept_or_named(annotate_parquet):
    precise = pa.array([1_700_000_000_123_456_789, 1, None], pa.timestamp("ns"))
    nested = pa.ListArray.from_arrays([0, 1, 2, 3], precise)
    for column in (precise, nested):
        result = pq.ParquetFile(annotate_parquet(write_int96(at=column)))
        assert result.read()["at"].to_pylist() == column.to_pylist()
        assert result.schema[0].physical_type == "INT96"
    with open_table(io.BytesIO(write_int96(at=precise, until=MOMENTS))) as table:
        assert "truncated to microseconds" in table.notes[0]


@pytest.mark.parametrize(
    "compression", ["none", "gzip", "zstd", "lz4", {"name": "gzip", "tags.list.element": "zstd"}]
)
def test_compression_is_kept(annotate_parquet, compression):
    def read_codecs(file):
        group = pq.read_metadata(file).row_group(0)
        return [group.column(index).compression for index in range(group.num_columns)]

    content = write_parquet(pa.table({"name": ["Lee"], "tags": [["a"]]}), compression=compression)
    first, second = read_codecs(io.BytesIO(content))
    assert read_codecs(annotate_parquet(content)) == [first, second, first, first]


def test_schema_copies_list_the_added_columns_or_are_removed(annotate_parquet):
    field = {"name": "name", "type": "string", "nullable": True, "metadata": {"comment": "kept"}}
    metadata = {SPARK_KEY: json.dumps({"type": "struct", "fields": [field]})}
    metadata |= {"parquet.avro.schema": "{}", "pandas": "not JSON", "owner": "me"}
    content = write_parquet(pa.table({"name": ["Lee"]}, metadata=metadata))
    result = pq.read_metadata(annotate_parquet(content)).metadata
    assert result.keys() == {SPARK_KEY, b"owner", b"ARROW:schema"}
    own, *added = json.loads(result[SPARK_KEY])["fields"]
    assert own == field
    assert [(each["name"], each["type"]) for each in added] == [("label", "string"), ("p", "float")]


@pytest.mark.parametrize("label", ["name", 0])
def test_pandas_reads_its_index_and_the_added_columns(annotate_parquet, label):
    frame = pd.DataFrame({label: ["Lee", "Kim"]}, index=pd.Index([7, 3], name="id"))
    result = pd.read_parquet(annotate_parquet(frame.to_parquet()))
    assert list(result.columns) == [str(label), "label", "p"]
    assert result["label"].to_dict() == {7: "Irish", 3: "Irish"}


def test_decimals_and_durations_keep_their_values_as_text(annotate):
    table = pa.table(
        {
            "amount": pa.array([Decimal(0), Decimal("-1E-8")], pa.decimal128(18, 8)),
            "seconds": pa.array([-21_600, 108_000], pa.duration("s")),
            "nanoseconds": pa.array([1, -1_500_000_000], pa.duration("ns")),
            "time": pa.array([1, 0], pa.time64("ns")),
        }
    )
    expected = [
        ["0.00000000", "-6:00:00", "0:00:00.000000001", "00:00:00.000000001"],
        ["-0.00000001", "30:00:00", "-0:00:01.5", "00:00:00.000000000"],
    ]
    lines = annotate(write_parquet(table), "in.parquet").decode().splitlines()
    assert [row[:4] for row in csv.reader(lines[1:])] == expected
    lines = annotate(write_parquet(table), "in.parquet", "out.jsonl").splitlines()
    assert [list(json.loads(line).values())[:4] for line in lines] == expected


SPARK_PROGRAM = """
from pathlib import Path
from pyspark.sql import SparkSession
from elman.cli.main import run

builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
builder.config("spark.driver.host", "127.0.0.1").config("spark.driver.bindAddress", "127.0.0.1")
spark = builder.getOrCreate()
frame = spark.sql('''
    SELECT 'Rossi' surname, timestamp'9999-12-31' until, array(timestamp'0001-01-01 01:02:03') log,
    timestamp_ntz'1950-01-01 01:02:03.5' local, 1.5BD amount, map('a', date'1500-01-01') dates
''')
frame.write.parquet("in", compression="zstd")
(source,) = Path("in").glob("*.parquet")
assert run(["annotate", str(source), "--column", "surname", "-o", "out.parquet"]) == 0
result = spark.read.parquet("out.parquet")
assert result.dtypes[:6] == frame.dtypes, result.dtypes
expected = frame.selectExpr("to_json(struct(*))").first()
assert result.select(frame.columns).selectExpr("to_json(struct(*))").first() == expected
label, probability, status = result.select(result.columns[6:]).first()
assert (label, status) == ("Italian", "ok") and 0.5 < probability <= 1
"""


@pytest.mark.skipif(os.environ.get("ELMAN_SPARK") != "1", reason="ELMAN_SPARK is not 1")
def test_spark_reads_every_column_of_its_annotated_file(tmp_path):
    # A subprocess, since Spark replaces the SIGINT handler and its JVM outlives the session.
    command = [sys.executable, "-c", SPARK_PROGRAM]
    environment = {**os.environ, "SPARK_LOCAL_IP": "127.0.0.1"}
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
