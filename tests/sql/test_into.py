"""`--into` loses no stored line, rounds no number and counts no row twice."""

from datetime import datetime, timedelta
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest

import regimelens as rl
from regimelens._scan.database.connection import Database
from regimelens._scan.database.quoting import Quoting
from regimelens._scan.database.write import writing
from tests.sql.test_commands import place  # noqa: F401

_rng = np.random.default_rng(0)
A_DAY, DAYS = 400, 12
_seconds = np.repeat(np.arange(DAYS), A_DAY) * 86_400 + _rng.integers(86_400, size=A_DAY * DAYS)
ROWS = pl.DataFrame(
    {
        "t": [datetime(2024, 1, 1) + timedelta(seconds=int(x)) for x in _seconds],
        "x": _rng.normal(size=A_DAY * DAYS),
        "y": _rng.normal(size=A_DAY * DAYS) * 1e-4,
    }
)


def days(first, last):
    return ROWS.filter(pl.col("t").dt.day().is_between(first, last))


class Nightly:
    """A table of summaries that does not exist yet."""

    def __init__(self, run, database):
        self.run, self.database = run, database
        self.name = f"{database.store(ROWS[:1]).lower()}_s"
        self.schema = "public" if database.postgres else "main"

    def write(self, rows, flags="", code=0):
        rows.write_parquet("rows.parquet")
        line = f"summarize rows.parquet --every 1mo --db {self.database.url} --into {self.name}"
        return self.run(f"{line} {flags}", code=code).stderr

    def sql(self, statement):
        if self.database.postgres:
            self.database.postgres.connection.execute(statement)
        else:
            with duckdb.connect("risk.duckdb") as con:
                con.execute(statement)

    def assert_holds(self, rows):
        summary = rl.Summary.from_frame(self.database.read(self.name))
        assert summary.sample_sizes()["n_observations"].to_list() == [len(rows)]
        found = dict(summary.importance().select("feature", "importance").rows())
        assert found == {x: pytest.approx(rows[x].abs().mean(), rel=1e-10) for x in "xy"}


@pytest.fixture
def table(run, place):  # noqa: F811
    return Nightly(run, place)


def test_a_stored_summary_is_replaced_only_when_asked(table):
    table.write(days(1, 4))
    table.write(days(1, 4))
    assert "--replace" in table.write(days(5, 5), code=2)
    table.write(days(5, 5), "--append")
    assert "--append" in table.write(days(5, 5), code=2)
    assert "not both" in table.write(days(6, 6), "--append --replace", code=2)
    table.assert_holds(days(1, 5))
    table.write(days(6, 6), "--replace")
    table.assert_holds(days(6, 6))


def test_the_input_is_known_under_any_name(run, table):
    table.write(days(1, 2))
    name, url = table.name, table.database.url
    table.sql(f"CREATE VIEW {name}_view AS SELECT * FROM {name}")
    inputs = [["--table", name], ["--table", f"{name}_view"], ["--query", f"SELECT * FROM {name}"]]
    if not table.database.postgres:
        inputs += [["--table", f"risk.{name.upper()}"], ["risk.duckdb", "--table", name]]
    for given in inputs:
        line = f"summarize --db {url} --every 1y --into {table.schema}.{name} --replace"
        assert "is the input" in run(line, *given, code=2).stderr
    table.assert_holds(days(1, 2))


def test_a_result_is_not_replaced_by_one_of_itself(run, table):
    name, url = table.name, table.database.url
    source = table.database.store(ROWS.with_columns(r=pl.lit("calm")))
    run(f"sizes --db {url} --table {source} --regime r --into {name}")
    run(f"sizes --db {url} --table {name} --regime regime --into {table.schema}.{name}", code=2)
    assert table.database.read(name)["n_observations"].to_list() == [len(ROWS)]


@pytest.mark.parametrize("kind", ["DECIMAL(18, 3)", "REAL", "INTEGER"])
def test_no_column_rounds_the_sums(table, kind):
    table.write(days(1, 1))
    table.sql(f"ALTER TABLE {table.name} ALTER COLUMN sum_signed TYPE {kind}")
    before = table.database.read(table.name)
    for flag in ("--append", "--replace"):
        refusal = table.write(days(2, 2), flag, code=2)
        # PostgreSQL itself refuses a fraction for an integer.
        assert "'sum_signed'" in refusal or "invalid input syntax for type integer" in refusal
    assert table.database.read(table.name).equals(before)


def test_no_column_rounds_a_result_but_whole_numbers_may_be_integers(run, table):
    ROWS.write_parquet("rows.parquet")
    line = f"importance rows.parquet --every 1mo --db {table.database.url} --into {table.name}"
    run(line)
    table.sql(f"ALTER TABLE {table.name} ALTER COLUMN rank TYPE INTEGER")
    run(line)
    table.sql(f"ALTER TABLE {table.name} ALTER COLUMN importance TYPE DECIMAL(18, 3)")
    assert "would round" in run(line, code=2).stderr


def test_neighbouring_days_are_new_in_any_order_and_repeated_ones_are_refused(table):
    for first, last in [(1, 1), (2, 6), (9, 9), (7, 8), (10, 10)]:
        table.write(days(first, last), "--append")
    for flags in ("--append", "--append --disjoint"):
        assert "would count twice" in table.write(days(7, 12), flags, code=2)
    rescored = days(7, 12).with_columns(pl.col("x") * 1.01)
    assert "--disjoint" in table.write(rescored, "--append", code=2)
    table.assert_holds(days(1, 10))


def test_other_rows_of_stored_days_are_added_when_told(table):
    table.write(ROWS[::2])
    assert "--disjoint" in table.write(ROWS[1::2], "--append", code=2)
    table.write(ROWS[1::2], "--append --disjoint")
    table.write(days(1, 1).with_columns(pl.col("t").dt.offset_by("20d")), "--append")
    table.assert_holds(pl.concat([ROWS, days(1, 1)]))


def in_earlier_format(table, version, lacking):
    for column in lacking:
        table.sql(f"ALTER TABLE {table.name} DROP COLUMN {column}")
    table.sql(f"UPDATE {table.name} SET format_version = {version}")


def test_a_table_of_format_2_is_added_to(table):
    table.write(days(1, 2))
    in_earlier_format(table, 2, ["about_fingerprint", "about_background_id"])
    table.write(days(3, 3), "--append")
    table.assert_holds(days(1, 3))


def test_a_table_without_the_sums_of_the_predictions_is_added_to(table):
    table.write(days(1, 2))
    table.sql(f"ALTER TABLE {table.name} DROP COLUMN sum_total_squares")
    table.write(days(3, 3), "--append")
    assert "sum_total_squares" not in table.database.read(table.name).columns
    table.assert_holds(days(1, 3))


def test_a_table_of_format_1_is_added_to_after_the_statements_that_are_shown(table):
    table.write(days(1, 2))
    columns = table.database.read(table.name).columns
    in_earlier_format(table, 1, columns[columns.index("margin") :])
    said = table.write(days(3, 3), "--append", code=2)
    table.sql(said[said.index("ALTER TABLE") :])
    table.write(days(3, 3), "--append")
    table.assert_holds(days(1, 3))


@pytest.mark.filterwarnings("ignore:Arrow output on a DB-API result")
def test_snowflake_creates_before_it_begins_so_that_a_failure_leaves_no_line(snowflake_connection):
    database = Database(snowflake_connection, Quoting("snowflake"))
    lines = pl.DataFrame({"regime": ["calm"], "importance": [0.00008]})

    def fail():
        with writing(database, "RESULT", lines) as target:
            target.insert()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert database.fetch("SELECT count(*) AS n FROM RESULT").item() == 0
    for _ in range(2):
        with writing(database, "RESULT", lines) as target:
            target.clear(None)
            target.insert()
    assert database.fetch("SELECT * FROM RESULT").rows() == lines.rows()


@pytest.mark.parametrize(
    "line",
    [
        "summarize rows.parquet --every 1d -o store/history.parquet",
        "summarize rows.parquet --every 1d -o link.parquet",
        "importance rows.parquet --every 1d -o store/other.parquet",
        "report rows.parquet --every 1d -o page.html --tables store/tables",
        "sizes rows.parquet --every 1d --db duckdb:///store/risk.duckdb --into sizes",
        "sql macros -o store/history.parquet",
    ],
)
def test_nothing_is_written_into_a_history(run, line):
    days(1, 2).write_parquet("rows.parquet")
    rl.History("store").add(rl.summarize(days(3, 4), regime=rl.periods("t", every="1d")))
    Path("link.parquet").symlink_to("store/history.parquet")
    before = {file: file.read_bytes() for file in Path("store").iterdir()}
    assert "history's folder" in run(line, code=2).stderr
    assert {file: file.read_bytes() for file in Path("store").iterdir()} == before


@pytest.mark.parametrize(("refusals", "code"), [(3, 0), (1000, 2)])
def test_a_file_that_is_open_on_windows_is_waited_for(run, monkeypatch, refusals, code):
    """Only Windows refuses to rename over an open file, so its refusal is imitated."""
    rename, answers = Path.replace, iter([True] * refusals)

    def as_on_windows(draft, target):
        if next(answers, False):
            raise PermissionError(13, "Access is denied")
        return rename(draft, target)

    days(1, 1).write_parquet("rows.parquet")
    Path("sizes.csv").write_text("old")
    monkeypatch.setattr(Path, "replace", as_on_windows)
    monkeypatch.setattr("regimelens._base.output._PAUSES", [0] * 8)
    run("sizes rows.parquet --every 1d -o sizes.csv", code=code)
    if code:
        assert Path("sizes.csv").read_text() == "old"
    else:
        assert pl.read_csv("sizes.csv")["n_observations"].to_list() == [A_DAY]
