"""The commands with `--db` and `--into`."""

import io
import json
from pathlib import Path

import duckdb
import polars as pl
import pytest

import regimelens as rl
from tests.sql import warehouses
from tests.support import assert_same, series

DATA = series(900)
PASSWORD = "s3cr@t/pass"
QUOTED = "s3cr%40t%2Fpass"


def address(server, login="owner"):
    return f"postgresql://{login}@{server['host']}:{server['port']}/{server['dbname']}"


class Place:
    """A database by its URL. DuckDB lets only one connection at a time have a file."""

    def __init__(self, url, postgres=None):
        self.url, self.postgres = url, postgres

    def store(self, frame):
        if self.postgres:
            return self.postgres.store(frame)
        with duckdb.connect("risk.duckdb") as con:
            return warehouses.DuckDB(con).store(frame)

    def read(self, table):
        query = f'SELECT * FROM "{table}"'
        if self.postgres:
            return pl.read_database(query, self.postgres.connection, infer_schema_length=None)
        with duckdb.connect("risk.duckdb") as con:
            return con.sql(query).pl()


@pytest.fixture(params=["duckdb", "postgres"])
def place(request, run):
    if request.param == "duckdb":
        return Place("duckdb:///risk.duckdb")
    server = request.getfixturevalue("postgres_server")
    return Place(address(server), request.getfixturevalue("postgres"))


@pytest.mark.parametrize(
    "command", ["importance", "sizes", "findings", "changes", "stability", "plan"]
)
def test_every_table_comes_from_a_database_and_goes_back(run, place, command):
    frame = DATA.with_columns(r=pl.col("r") + " it's 5%\\\n\"").rename({"a": "a'); --"})
    frame.write_parquet("shap.parquet")
    run(f"{command} shap.parquet --regime r -o expected.parquet")
    table = place.store(frame)
    for _ in range(2):
        run(f"{command} --db {place.url} --table {table} --regime r --into {table}_out")
    found, expected = place.read(f"{table}_out"), pl.read_parquet("expected.parquet")
    order = [name for name in expected.columns if expected[name].dtype == pl.String]
    assert_same(found.cast(expected.schema).sort(order), expected.sort(order))


def test_files_go_into_a_database_and_a_query_comes_out(run, place):
    DATA.write_csv("shap.csv")
    run(f"check shap.csv --regime r --baseline calm --db {place.url} --into gate", code=1)
    assert sorted(place.read("gate")["regime"]) == ["boom", "crisis"]
    query = f'SELECT r, a, t FROM "{place.store(DATA)}"'
    line = f"sizes --db {place.url} --regime r --format csv --where a>0 --query"
    found = pl.read_csv(io.StringIO(run(line, query).stdout))
    assert dict(found[:, :2].rows()) == dict(
        DATA.filter(pl.col("a") > 0)["r"].value_counts().rows()
    )


def test_nightly_parts_have_the_findings_of_one_scan(run, place):
    table = place.store(DATA)
    DATA.write_parquet("shap.parquet")
    add = (
        f"summarize --db {place.url} --table {table} --every 1mo --into {table}_s --append --where"
    )
    for nights in (
        "t < '2024-01-10'",
        "t >= '2024-01-10' AND t < '2024-02-03'",
        "t >= '2024-02-03'",
    ):
        run(add, nights)
    before = place.read(f"{table}_s")
    for again in ("t >= '2024-02-03'", "t >= '2024-02-02 20:00'", "TRUE"):
        assert "Nothing was added" in run(add, again, code=2).stderr
    assert len(place.read(f"{table}_s")) == len(before)
    stored = run(f"findings --db {place.url} --table {table}_s").stdout
    assert stored == run("findings shap.parquet --every 1mo").stdout


def test_a_part_that_sql_inserts_twice_is_refused(quick_db):
    table, con = quick_db.store(DATA), quick_db.connection
    options = {"dialect": quick_db.dialect, "table": table, "regime": "r", "time": "t"}
    options |= {"features": ["a", "b"], "types": {"t": "datetime"}}
    early, late = (
        rl.sql.render("summary", where=f"t {x} '2024-01-09'", **options) for x in ("<", ">=")
    )
    con.execute(f'CREATE TABLE "{table}_s" AS {early}; INSERT INTO "{table}_s" {late}')

    def opened():
        return rl.Summary.from_frame(pl.read_database(f'SELECT * FROM "{table}_s"', con))

    whole = rl.summarize(DATA, regime="r", time="t", features=["a", "b"])
    assert_same(opened().findings(), whole.findings())
    con.execute(f'INSERT INTO "{table}_s" {early}')
    with pytest.raises(rl.RegimelensError, match="same rows of 'calm' twice"):
        opened()


def test_the_monitor_reads_a_database(run, place):
    table = place.store(DATA.drop("r"))
    line = f"monitor store --db {place.url} --table {table} --every 1d --reference 30 --format json"
    assert len(json.loads(run(line, "--where", "t < '2024-01-11'").stdout)["added"]) == 10
    assert json.loads(run(line, "--where", "FALSE", code=3).stdout)["status"] == "no data"
    run(f"monitor store --reference 30 --db {place.url} --into days")
    assert place.read("days")["status"].to_list() == ["reference"] * 10


def test_another_table_is_not_written_over(run, place):
    table, other = place.store(DATA), place.store(DATA)
    line = f"sizes --db {place.url} --table {table} --regime r --into"
    assert "is the input" in run(line, table, code=2).stderr
    assert "has other columns" in run(line, other, code=2).stderr
    assert len(place.read(other)) == len(DATA)


@pytest.fixture(scope="module")
def analyst(postgres_server):
    """The URL of a role that may only read the schema `scores` and write to `results`."""
    import psycopg

    with psycopg.connect(**postgres_server, user="owner", autocommit=True) as con:
        warehouses.Postgres(con).create("scored", DATA)
        con.execute(
            f"""CREATE ROLE guarded; CREATE USER analyst PASSWORD '{PASSWORD}' IN ROLE guarded;
            CREATE SCHEMA scores; CREATE SCHEMA results; ALTER TABLE scored SET SCHEMA scores;
            GRANT USAGE ON SCHEMA scores TO analyst; GRANT SELECT ON scores.scored TO analyst;
            GRANT USAGE, CREATE ON SCHEMA results TO analyst"""
        )
    return address(postgres_server, f"analyst:{QUOTED}")


def test_a_narrow_role_writes_findings_and_a_failure_leaves_the_old_ones(run, analyst, postgres):
    line = f"findings --db {analyst} --table scores.scored --regime r --into"
    run(line, "results.findings")
    sql, texts = postgres.connection.execute, "SELECT text FROM results.findings"
    expected = rl.summarize(DATA, regime="r", time="t").findings()["text"]
    assert sorted(before := sql(texts).fetchall()) == [(text,) for text in sorted(expected)]
    assert "permission denied" in run(line, "scores.findings", code=2).stderr

    sql("CREATE VIEW results.board AS TABLE results.findings")
    sql("ALTER TABLE results.findings ADD CHECK (regime_b <> 'crisis') NOT VALID")
    assert "violates check constraint" in run(line, "results.findings", code=2).stderr
    assert sql(texts).fetchall() == before
    run(line, "results.findings", "--where", "r <> 'crisis'")
    assert sql("SELECT DISTINCT regime_b FROM results.board").fetchall() == [("boom",)]


def test_no_output_holds_the_password(run, analyst, postgres_server):
    rows = "--table scores.scored --regime r"
    said = run(f"report --db {analyst} {rows} -o page.html").output + Path("page.html").read_text()
    assert "127.0.0.1/postgres" in said
    for url in (
        analyst.replace(QUOTED, PASSWORD),
        analyst.replace(QUOTED, "s3cr@t"),
        analyst.replace(QUOTED, "s3crooked"),
        analyst.replace("postgresql", "nosuch"),
        analyst.replace("://", ":"),
        f"{analyst}_absent",
        f"{address(postgres_server, 'analyst')}?password=s3cr&nosuch=1",
    ):
        said += run(f"findings --db {url} {rows}", code=2).output
    said += run(f"findings {analyst} {rows}", code=2).output
    said += run(f"findings --db {analyst} --table absent --regime r", code=2).output
    assert "password authentication failed" in said
    assert "s3cr" not in said


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sizes --regime r", "Give FILES, or --db"),
        ("sizes --db duckdb:///risk.duckdb --regime r", "Give FILES, or --db"),
        ("sizes --db duckdb:///absent.duckdb --table t --regime r", "no database 'absent.duckdb'"),
        ("sizes shap.csv --regime r --into t", "--into needs --db"),
        ("sizes shap.csv --regime r --where a>0", "for the rows of a --db"),
        ("sizes shap.csv --regime r --db duckdb:///risk.duckdb", "--db is for --into"),
        ("sizes shap.csv --regime r --db duckdb:///risk.duckdb --into t -o t.csv", "place of -o"),
        ("summarize shap.csv --regime r", "Say where to write"),
        ("why --db duckdb:///risk.duckdb --table t --regime r --baseline calm", "none leaves"),
        ("sizes --db duckdb:///risk.duckdb --table t --regime r --decimal ,", "is for files"),
    ],
)
def test_bad_flags(run, line, message):
    DATA.write_csv("shap.csv")
    assert message in run(line, code=2).stderr
    assert not list(Path().glob("*.duckdb"))


def test_labels_are_not_rounded_to_the_type_of_an_old_table(run, place):
    step = pl.int_range(60) % 2
    labels = {"whole": step + 1, "half": step + 1.5, "code": step.cast(pl.String).str.zfill(2)}
    table = place.store(DATA[:60].select("a", **labels))
    line = f"summarize --db {place.url} --table {table} --features a --into {table}_s --regime"
    run(line, "whole")
    run(line, "half", "--replace", code=2)
    assert "would alter the labels '00', '01'" in run(line, "code", "--replace", code=2).stderr
    assert set(place.read(f"{table}_s")["regime"]) == {1, 2}


def test_long_decimal_labels_keep_their_digits(run, place):
    query = f"SELECT a, CAST('{10**20}' AS DECIMAL(30, 0)) + length(r) AS r FROM "
    query += f'"{place.store(DATA[::15])}"'
    run(f"summarize --db {place.url} --regime r --into digits --query", query)
    assert set(place.read("digits")["regime"]) == {10**20 + 4, 10**20 + 6}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sql install shap.csv", "nothing would be kept"),
        ("sql install absent/risk.duckdb", "Cannot open 'absent/risk.duckdb'"),
        ("sizes shap.csv --regime r --db duckdb:///:memory: --into t", "nothing would be kept"),
        ("sizes shap.csv --regime r --db duckdb:///risk.duckdb --into t.csv", "a file with -o"),
        ("monitor store --reference 30 --db duckdb:///risk.duckdb --into t --query=", "is empty"),
        ("sizes shap.csv --regime r --where=", "--where is empty"),
    ],
)
def test_no_success_is_claimed_for_what_did_not_happen(run, line, message):
    DATA[:9].write_csv("shap.csv")
    assert message in run(line, code=2).stderr


def test_postgres_does_not_cut_the_name_of_a_result(run, postgres_server):
    DATA[:9].write_csv("shap.csv")
    line = f"sizes shap.csv --regime r --db {address(postgres_server)} --into"
    run(line, f"public.{'é' * 31}x")
    assert "would cut" in run(line, "é" * 32, code=2).stderr
