import pyarrow as pa
import pytest

import elman

duckdb = pytest.importorskip("duckdb")


def test_reader_pulls_one_batch_at_a_time(tiny_model):
    batch, pulled = pa.record_batch({"surname": ["Rossi", None]}, metadata={"k": "v"}), []
    batches = (pulled.append(index) or batch for index in range(3))
    reader = tiny_model.annotate(
        pa.RecordBatchReader.from_batches(batch.schema, batches), "surname"
    )
    assert isinstance(reader, pa.RecordBatchReader)
    assert (pulled, reader.schema.metadata) == ([], {b"k": b"v"})
    assert reader.read_next_batch().equals(tiny_model.annotate(batch, "surname"))
    assert pulled == [0]
    assert reader.read_all().num_rows == 4


def test_relation_is_lazy_repeatable_and_keeps_its_types(tiny_model):
    connection = duckdb.connect()
    connection.sql("""
        create table people as select
            'Rossi' as "last.name", 7::hugeint as big, uuid() as id, 'a'::enum('a', 'b') as kind,
            [1, 2] as numbers, 1.50 as price, interval 1 month as age, '{"a": 1}'::json as data,
            '101'::bit as flags, '12:00:00+02'::timetz as noon, ['1'::bit] as nested
    """)
    relation = connection.table("people")
    result = tiny_model.annotate(relation, "last.name", prefix="p")
    assert isinstance(result, duckdb.DuckDBPyRelation)
    assert result.columns == [*relation.columns, "p", "p_probability", "p_status"]
    assert result.types[:-3] == relation.types
    connection.sql("insert into people select * from people")
    assert [row[:-3] for row in result.fetchall()] == relation.fetchall()
    assert result.aggregate("p, count(*)").fetchall() == [(tiny_model.predict("Rossi").label[0], 2)]


def test_relation_may_repeat_a_column_name(tiny_model):
    relation = duckdb.connect().sql("select 'Li' as name, 1 as x, 2 as x")
    assert tiny_model.annotate(relation, "name").fetchall()[0][:3] == ("Li", 1, 2)


def test_relation_names_collide_in_any_case(tiny_model):
    with pytest.raises(elman.ElmanError, match="prefix="):
        tiny_model.annotate(duckdb.connect().sql("select 'Li' as name, 1 as P"), "name", prefix="p")
