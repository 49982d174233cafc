"""The DuckDB macros, and the examples that use nothing but SQL."""

import re
import subprocess
import sys
from pathlib import Path

import duckdb
import polars as pl
import pytest

import regimelens as rl
from regimelens._plan.locating import BIAS_NAMES
from tests.sql.warehouses import described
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
        ("'a' r, 0.5 x, i customer", "", "customer is an integer"),
        ("'a' r, 0.5 x, '0.5' y", "", "y is text"),
        ("'a' r, 0.5 x", ", features := ['x', 'z']", r"no feature column \[z\]"),
        ("'a' r, 0.5 x", ", features := ['z']", r"no feature column \[z\]"),
        ("'a' r", "", "no numeric columns"),
        ("'a' regime, 0.5 x", "", 'Column "r" .* not found'),
    ],
)
def test_doubtful_tables_fail(con, columns, arguments, message):
    con.execute(f"CREATE TABLE t AS SELECT {columns} FROM range(3) s(i)")
    with pytest.raises(duckdb.Error, match=message):
        con.sql(f"FROM per_regime_rankings('t', 'r'{arguments})").fetchall()


@pytest.mark.parametrize("macro", ["per_regime_importance", "regime_sample_sizes"])
def test_a_wrong_table_or_column_is_named(con, macro):
    con.execute("CREATE TABLE t AS SELECT 1 r, 0.5 x FROM range(3)")
    for arguments, message in {"'tt', 'r'": "name tt does not", "'t', 'rr'": '"rr"'}.items():
        with pytest.raises(duckdb.Error, match=message):
            con.sql(f"FROM {macro}({arguments})").fetchall()
    assert (
        con.sql(f"FROM {macro}('t', 'R')").fetchall()
        == con.sql(f"FROM {macro}('t', 'r')").fetchall()
    )


def test_every_name_of_the_bias_is_left_out(con):
    biases = ", ".join(f'1.5 AS "{name.upper()}"' for name in BIAS_NAMES)
    con.execute(f"CREATE TABLE t AS SELECT 'a' r, 0.5 x, {biases} FROM range(3)")
    assert con.sql("FROM per_regime_importance('t', 'r')").fetchall() == [("a", "x", 0.5)]


def test_changes_match_python(con):
    frame = series(90).drop("t").with_columns(r=pl.col("r").str.len_chars() + pl.int_range(90) % 2)
    frame = frame.with_columns(d=pl.when(r=5).then(0.0).otherwise("d")).sort("r")
    con.from_arrow(frame.to_arrow()).create("t")
    found = con.sql("FROM regime_changes('t', 'r', 5)").pl()
    assert_same(found, described(frame, 5)[found.columns])
    with pytest.raises(duckdb.Error, match=r"no regime 9\. Write the baseline like"):
        con.sql("SELECT feature FROM regime_changes('t', 'r', 9)").fetchall()


@pytest.mark.parametrize("way", ["pipe", "command"])
def test_a_saved_view_works_when_the_shell_reopens_its_file(tmp_path, way):
    def run(program, *arguments, script=None):
        command = [Path(sys.executable).with_name(program), *arguments]
        options = {"capture_output": True, "text": True, "check": True, "cwd": tmp_path}
        return subprocess.run(command, input=script, **options).stdout

    if way == "pipe":
        run("duckdb", "-bail", "risk.duckdb", script=run("regimelens", "sql", "macros"))
    else:
        run("regimelens", "sql", "install", "risk.duckdb")
    rows = "SELECT i < 2 AS calm, i + 0.5 AS rate FROM range(4) t(i)"
    view = "SELECT feature, ratio FROM regime_changes('shap', 'calm', true)"
    run("duckdb", "risk.duckdb", f"CREATE TABLE shap AS {rows}; CREATE VIEW moved AS {view}")
    assert (
        run("duckdb", "-readonly", "-csv", "risk.duckdb", "FROM moved")
        == "feature,ratio\nrate,3.0\n"
    )


def test_macros_are_kept_only_on_request(tmp_path):
    listed = (
        "SELECT count(*) FROM duckdb_functions() WHERE NOT internal AND function_name[1] <> '_'"
    )
    for persistent, kept in ((False, 0), (True, 5)):
        with duckdb.connect(tmp_path / "risk.duckdb") as con:
            rl.sql.install(con, persistent=persistent)
        with duckdb.connect(tmp_path / "risk.duckdb") as con:
            assert con.sql(listed).fetchall() == [(kept,)]


def as_the_shell_runs_it(script):
    return re.sub(r"(?m)^\.read (.+)$", lambda line: (ROOT / line[1]).read_text(), script)


def test_the_example_script(connection):
    script = as_the_shell_runs_it((ROOT / "examples/regimes.sql").read_text())
    assert connection.execute(script).fetchall() == [("calm", "crisis", -0.5, "unstable")]


def test_the_example_in_the_docs(con):
    (script,) = re.findall(r"(?s)```sql\n(.*?)```", (ROOT / "docs/sql.md").read_text())
    assert con.execute(script).fetchall() == [
        ("calm", "rate", 3.0, 1.0),
        ("calm", "size", 1.0, 2.0),
        ("crisis", "size", 3.0, 1.0),
        ("crisis", "rate", 0.5, 2.0),
    ]
