import duckdb
import polars as pl
import pyarrow as pa
import pytest

import regimelens as rl
from tests.support import by_regime

ROWS = "SELECT * FROM (VALUES ({a}, 1.0), ({a}, -3.0), ({b}, 4.0), ({b}, 4.0)) t(r, x)"


@pytest.mark.parametrize(
    "labels",
    [
        ("'a'", "'b'"),
        ("'a'::ENUM('a', 'b''s')", "'b''s'::ENUM('a', 'b''s')"),
        ("1.10::DECIMAL(5, 2)", "2::DECIMAL(5, 2)"),
        ("0.1::FLOAT", "0.2::FLOAT"),
        ("1::HUGEINT", "2::HUGEINT"),
        ("TIMESTAMPTZ '2024-11-03 08:30Z'", "TIMESTAMPTZ '2024-11-03 09:30Z'"),
        ("md5('a')::UUID", "md5('b')::UUID"),
        ("'\\xFF'::BLOB", "'b'::BLOB"),
    ],
)
def test_a_result_joins_to_the_relation_it_came_from(connection, labels):
    rows = connection.sql(ROWS.format(a=labels[0], b=labels[1]))
    sizes = rl.regime_sample_sizes(rows, regime="r")
    assert sizes.types[0] == rows.types[0]
    joined = rows.set_alias("a").join(sizes.set_alias("b"), "r = regime")
    assert joined.aggregate("sum(n_observations)").fetchall() == [(8,)]


def test_importance_joins_on_a_connection_that_is_not_the_default(connection):
    connection.execute("CREATE TABLE owners AS SELECT 'x' AS feature, 'risk' AS owner")
    importance = rl.per_regime_importance(connection.sql(ROWS.format(a=1, b=2)), regime="r")
    assert importance.join(connection.table("owners"), "feature").fetchall() == [
        ("x", 2, 4, "risk")
    ]
    assert connection.sql("SELECT * FROM duckdb_views() WHERE NOT internal").fetchall() == []


def test_a_locked_down_read_only_database_is_enough(tmp_path):
    with duckdb.connect(tmp_path / "db.duckdb") as con:
        con.execute("CREATE TABLE t AS " + ROWS.format(a=1, b=2))
    config = {"enable_external_access": False}
    with duckdb.connect(tmp_path / "db.duckdb", read_only=True, config=config) as con:
        assert rl.per_regime_importance(con.table("t"), regime="r").fetchall() == [("x", 2, 4)]


def stream(connection, **columns):
    table = pa.table({"r": list("aabb"), "x": [1.0, -3.0, 4.0, 4.0], **columns})
    return connection.from_arrow(table.to_reader(max_chunksize=1))


def test_a_stream_is_scanned_once(connection):
    importance = rl.per_regime_importance(stream(connection), regime="r")
    assert by_regime(rl.per_regime_rankings(importance)) == {"a": {"x": 1}, "b": {"x": 1}}
    assert by_regime(importance) == {"a": {"x": 2}, "b": {"x": 4}}
    assert rl.summarize(stream(connection), regime="r").global_importance().fetchall()[0][1] == 3


def test_a_stream_that_must_be_read_twice_says_so(connection):
    with pytest.raises(rl.RegimelensError, match="only once"):
        rl.summarize(stream(connection, t=[1, 2, 3, 4]), regime="r", time="t")
    with pytest.raises(rl.RegimelensError, match=r"Missing values .* in 'y'"):
        rl.per_regime_importance(stream(connection, y=[1.0, None, 1.0, 1.0]), regime="r")
    with pytest.raises(rl.RegimelensError, match=r"only once.*'note'"):
        rl.per_regime_importance(stream(connection, note=list("wxyz")), regime="r")


@pytest.mark.parametrize("held", ["{}", "[{}]", "array_value({})", "struct_pack(lag := [{}])"])
def test_an_interval_is_refused_as_a_label(connection, held):
    a, b = (held.format(f"INTERVAL {days} DAY") for days in (1, 2))
    rows = connection.sql(ROWS.format(a=a, b=b))
    with pytest.raises(rl.RegimelensError, match="INTERVAL cannot be a label"):
        rl.summarize(rows, regime="r")


def test_a_costly_lazy_plan_runs_once():
    seen = []

    def spy(batch):
        seen.append(len(batch))
        return batch

    lazy = pl.LazyFrame({"r": list("aabb"), "x": [1.0, -3.0, 4.0, 4.0]}).map_batches(spy)
    assert rl.per_regime_importance(lazy, regime="r").collect().rows() == [("x", 2, 4)]
    assert sum(seen) == 4


def test_a_matrix_keeps_every_digit_and_has_nulls_for_nan(connection):
    x = [0.1 + 0.2, 5e-324, 1.7e150]
    rows = connection.from_arrow(pa.table({"r": list("aabbcc"), "x": sorted(x * 2, key=x.index)}))
    assert rl.per_regime_importance(rows, regime="r").fetchall() == [("x", *x)]
    matrix = rl.summarize(rows.filter("r < 'c'"), regime="r").stability_matrix()
    assert matrix.fetchall() == [("a", None, None), ("b", None, None)]
