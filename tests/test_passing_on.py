"""A column that `with_shap` or `linear_shap` only passes on stays as it was, whatever its type."""

from datetime import time, timedelta
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import regimelens as rl


def doubled(rows):
    return 2 * np.asarray(rows["x"], dtype=float)


@pytest.fixture(params=["with_shap", "linear_shap"])
def extend(request):
    """Adds `shap_x`, which is twice `x`."""
    if request.param == "linear_shap":
        return lambda rows: rl.linear_shap({"x": 2}, rows, background={"x": 0}, prefix="shap_")
    return lambda rows: rl.with_shap(rows, doubled, features=["x"], background=np.zeros((1, 1)))


def exactly(relation, names):
    """Each cell as text and as its sort key, which together tell any two apart."""
    forms = (f"""CAST("{x}" AS VARCHAR), create_sort_key("{x}", 'ASC NULLS LAST')""" for x in names)
    return relation.project(", ".join(forms)).fetchall()


def test_every_type_of_duckdb_stays_as_it_was(connection, extend):
    connection.execute("SET TimeZone = 'UTC'")
    connection.execute(
        "CREATE TABLE t AS SELECT row_number() OVER () AS x, * FROM test_all_types()"
    )
    table = connection.table("t")
    plain = [x for x in table.columns[1:] if x not in {"union", "geometry", "tuple"}]
    for names in (plain, table.columns[1:]):
        rows = table.project(", ".join(f'"{name}"' for name in ["x", *names]))
        result = extend(rows)
        assert result.types[: len(rows.types)] == rows.types
        assert exactly(result, names) == exactly(rows, names)
        assert result.project("shap_x").fetchall() == [(2,), (4,), (6,)]


UNION = "UNION(a INTEGER, b VARCHAR, c INTEGER)"


@pytest.mark.parametrize(
    ("dtype", "cells", "look"),
    [
        (
            "VARIANT",
            ["1::UTINYINT", "'1'", "{a: [1, 2], b: DATE '2020-01-01'}", "NULL"],
            "variant_typeof(c)",
        ),
        ("VARIANT[]", ["[1::VARIANT, '1'::VARIANT]", "[]"], "variant_typeof(c[1])"),
        (UNION, ["union_value(c := 1)", "'1'", "union_value(a := NULL::INT)"], "union_tag(c)"),
        (f"MAP(INT, {UNION})", ["MAP {1: union_value(c := 1)}"], "union_tag(c[1])"),
        ("VARCHAR COLLATE NOCASE", ["'Ab'", "'aB'", "'Ab'"], "c = 'AB'"),
        ("JSON", ["""'{"a":  1}'""", "'null'", "NULL"], "c.a"),
        ("VARCHAR[]", ["""['NULL', NULL, '', ' a ', '\\', '''', '"']"""], "c[1] IS NULL"),
        ("TIMESTAMPTZ", ["'1800-01-01 00:00Z'", "'2024-11-03 09:30Z'", "'infinity'"], "year(c)"),
    ],
)
def test_what_text_does_not_show_stays_too(connection, extend, dtype, cells, look):
    connection.execute(f"CREATE TABLE t (x DOUBLE, c {dtype})")
    for cell in cells:
        connection.execute(f"INSERT INTO t VALUES (3, {cell})")
    rows = connection.table("t")
    result = extend(rows)
    assert result.types[:2] == rows.types
    assert exactly(result, ["c"]) == exactly(rows, ["c"])
    assert result.project(f"{look}, shap_x").fetchall() == rows.project(f"{look}, 6").fetchall()


def test_rows_beside_a_variant_keep_their_order_and_their_own_values(connection, extend):
    connection.execute("CREATE TABLE t AS SELECT i, i * 7919 % 1000 AS x FROM range(200000) r(i)")
    stored = extend(connection.sql("SELECT x, i::VARIANT AS i FROM t"))
    found = stored.project("x, CAST(i AS BIGINT) AS i, shap_x").fetchnumpy()
    assert (found["i"] == np.arange(200_000)).all()
    assert (found["shap_x"] == 2 * found["x"]).all()
    unordered = extend(connection.sql("SELECT max(x) AS x, i::VARIANT AS v FROM t GROUP BY i"))
    assert unordered.aggregate("count(*), bool_and(shap_x = 2 * x)").fetchall() == [(200_000, True)]


def test_rows_that_differ_at_each_reading_are_never_given_the_values_of_others(connection):
    rows = connection.sql("SELECT random() AS x, range::VARIANT AS v FROM range(9)")
    result = rl.with_shap(rows, doubled, features=["x"], background=np.zeros((1, 1)))
    with pytest.raises(duckdb.Error, match="Store it in a table first"):
        result.fetchall()


@pytest.mark.parametrize("lazy", [False, True])
def test_every_type_of_polars_stays_as_it_was(extend, lazy):
    rows = pl.DataFrame(
        {
            "x": [1.0, 2.0],
            "enum": pl.Series(["b", None], dtype=pl.Enum(["b", "a"])),
            "wide": pl.Series([2**100, None], dtype=pl.Int128),
            "array": pl.Series([[1, None], None], dtype=pl.Array(pl.Int8, 2)),
            "struct": [{"a": b"\xff", "t": time(1)}, None],
            "span": [timedelta(-1), None],
            "null": [None, None],
            "object": pl.Series([{1}, len], dtype=pl.Object),
        }
    )
    result = extend(rows.lazy() if lazy else rows).lazy().collect()
    assert result.select(rows.columns).schema == rows.schema
    assert result.select(*rows.columns, "shap_x").rows() == [(*x, 2 * x[0]) for x in rows.rows()]


def test_every_type_of_pandas_and_arrow_stays_as_it_was(extend):
    frame = pd.DataFrame(
        {
            "x": [1.0, 2.0],
            "mixed": [1, "1"],
            "period": pd.period_range("2024-01", periods=2, freq="M"),
            "band": pd.cut([1, 9], 2),
            "sparse": pd.arrays.SparseArray([0, 1]),
            "complex": [1j, 2],
            "money": [Decimal("0.10"), None],
        }
    ).set_axis(["same", "same"])
    pd.testing.assert_frame_equal(extend(frame)[frame.columns], frame)
    kinds = pa.array([0, 1], pa.int8())
    table = pa.table(
        {
            "x": [1.0, 2.0],
            "union": pa.UnionArray.from_sparse(kinds, [pa.array([1, 1]), pa.array(["1", "1"])]),
            "map": pa.array([[("a", 1)], None], pa.map_(pa.string(), pa.int8())),
            "id": pa.array([b"0" * 16, None], pa.uuid()),
            "span": pa.array([(1, 2, 3), None], pa.month_day_nano_interval()),
        }
    )
    assert extend(table).select(table.column_names).equals(table)


@pytest.mark.xdist_group("spark")
def test_every_type_of_spark_stays_as_it_was(spark, extend):
    from pyspark.ml.functions import array_to_vector
    from pyspark.sql.functions import array

    rows = spark.sql(
        """SELECT CAST(id AS DOUBLE) AS x,
            parse_json(IF(id = 0, '{"a": [1, 2.50]}', '"1"')) AS variant,
            array(parse_json('1')) AS variants,
            collate('Ab', 'UTF8_LCASE') AS collated,
            INTERVAL '1-2' YEAR TO MONTH AS months,
            INTERVAL '1 02:03' DAY TO MINUTE AS minutes,
            make_interval(1, 2, 3) AS calendar,
            map('k', array(named_struct('a', 1, 'b', NULL))) AS nested,
            TIMESTAMP '1500-01-01 00:00:00' AS old,
            CAST('12345678901234567890.12' AS DECIMAL(38, 2)) AS money,
            CAST(X'FF' AS STRING) AS bytes,
            NULL AS nothing
        FROM range(2)"""
    )
    rows = rows.withColumn("vector", array_to_vector(array("x")))
    result = extend(rows)
    assert result.dtypes[: len(rows.columns)] == rows.dtypes
    shown = [f"hex(CAST({name} AS STRING))" for name in rows.columns]
    assert (
        result.selectExpr(*shown, "shap_x").collect() == rows.selectExpr(*shown, "2 * x").collect()
    )
