"""The DuckDB macros, and the examples that use nothing but SQL."""

import re
from pathlib import Path

import duckdb
import polars as pl
import pytest

import regimelens as rl
from tests.support import assert_same, series

ROOT = Path(__file__).parents[2]


@pytest.fixture
def con(connection):
    rl.sql.install(connection)
    return connection


def test_macros_match_python_on_tables_views_and_files(con, tmp_path):
    frame = series(90).with_columns(pl.col("a").cast(pl.Float32), tie=-pl.col("b"), bias=3.0)
    frame = frame.rename({"r": "regime", "c": "it's \"{{`\\%$--;", "d": "features"}).sort("regime")
    frame.write_parquet(path := tmp_path / "shap.parquet")
    con.execute(f"CREATE TABLE totals AS FROM '{path}'; CREATE VIEW v AS FROM totals")
    summary = rl.summarize(frame, regime="regime", time=False)
    answers = {
        "per_regime_importance": summary.importance(),
        "per_regime_rankings": summary.importance(),
        "regime_sample_sizes": summary.sample_sizes(),
        "regime_stability": summary.stability(),
    }
    for source in ("totals", "v", path):
        for macro, expected in answers.items():
            found = con.sql(f"FROM {macro}('{source}', 'regime')").pl()
            assert_same(found, expected[found.columns], rel=1e-10)


def test_features_are_selected(con):
    con.execute("CREATE TABLE t AS SELECT 'a' r, i id, -2.0 x, 1.0 y FROM range(3) s(i)")
    found = con.sql("FROM per_regime_rankings('t', 'r', features := ['x'])").fetchall()
    assert found == [("a", "x", 2.0, 1.0)]


@pytest.mark.parametrize(
    ("columns", "arguments", "message"),
    [
        ("'a' r, nullif(i, 1) * 0.5 x", "", "missing values .* in x"),
        ("'a' r, 'nan'::DOUBLE x", "", "missing values .* in x"),
        ("NULL::TEXT r, 0.5 x", "", "3 rows have a missing label"),
        ("i r, 0.5 x", "", "1 observation"),
        ("'a' r, 0.5 x, i id", "", "id is an integer"),
        ("'a' r, 0.5 x, '0.5' y", "", "y is text"),
        ("'a' r, 0.5 x", ", features := ['x', 'z']", r"no feature column \[z\]"),
    ],
)
def test_doubtful_tables_fail(con, columns, arguments, message):
    con.execute(f"CREATE TABLE t AS SELECT {columns} FROM range(3) s(i)")
    with pytest.raises(duckdb.Error, match=message):
        con.sql(f"FROM per_regime_rankings('t', 'r'{arguments})").fetchall()


def as_the_shell_runs_it(script):
    return re.sub(r"(?m)^\.read (.+)$", lambda line: (ROOT / line[1]).read_text(), script)


def test_the_example_script(connection):
    script = as_the_shell_runs_it((ROOT / "examples/regimes.sql").read_text())
    assert connection.execute(script).fetchall() == [("calm", "crisis", -0.5, "unstable")]


def test_the_example_in_the_docs(connection):
    (script,) = re.findall(r"(?s)```sql\n(.*?)```", (ROOT / "docs/sql.md").read_text())
    assert connection.execute(as_the_shell_runs_it(script)).fetchall() == [
        ("calm", "rate", 3.0, 1.0),
        ("calm", "size", 1.0, 2.0),
        ("crisis", "size", 3.0, 1.0),
        ("crisis", "rate", 0.5, 2.0),
    ]
