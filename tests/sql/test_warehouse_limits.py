"""What BigQuery, Snowflake and PostgreSQL allow, and how much leaves a database."""

import polars as pl
import pytest

import regimelens as rl
from tests.sql.conftest import ON_BIGQUERY
from tests.support import assert_same, series

TEMPLATES = {"importance": {}, "stability": {}, "changes": {"baseline": "a"}}
TEMPLATES["summary"] = {"time": "t", "cluster": "id", "types": {"t": "instant", "id": "text"}}


def rendered(template, dialect, count, **options):
    features = [f"feature_{number:017}" for number in range(count)]
    options |= TEMPLATES[template]
    return rl.sql.render(
        template, dialect=dialect, table="risk.shap", regime="r", features=features, **options
    )


@pytest.mark.parametrize("missing", ["raise", "drop", "zero"])
@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize("count", [280, 300, 1000])
def test_a_thousand_features_fit_a_view_and_a_statement(template, missing, count):
    options = {"missing": missing, "weight": "w"}
    assert len(rendered(template, "bigquery", count, **options)) <= 256_000
    assert len(rendered(template, "snowflake", count, **options).encode()) <= 1_000_000


def test_longer_sql_is_refused_with_the_limit_and_a_remedy():
    with pytest.warns(rl.RegimelensWarning, match="view is 256,000. Store its result as a table"):
        rendered("summary", "bigquery", 3000)
    for dialect, limit in {"bigquery": "1,024,000", "snowflake": "1,000,000"}.items():
        with pytest.raises(rl.RegimelensError, match=f"is {limit}.*a long table"):
            rendered("summary", dialect, 8000)


def test_a_regime_of_floats(db):
    frame = series(40).select("a", "b", r=pl.int_range(40) % 2 + 0.1, t=pl.int_range(40))
    table, summary = db.store(frame), rl.summarize(frame, regime="r", time="t")
    for template, expected in {
        "rankings": summary.importance(),
        "stability": summary.stability(),
    }.items():
        found = db.run(template, table, features=["a", "b"], types={})
        assert_same(found, expected[found.columns])
    stored = rl.Summary.from_frame(db.run("summary", table, time="t"))
    assert_same(stored.importance(), summary.importance())
    assert_same(
        db.summarize(table, time=False, features=["a"]).sample_sizes()[:, :2],
        summary.sample_sizes()[:, :2],
    )


@pytest.mark.parametrize("db", ["duckdb", "postgres", ON_BIGQUERY], indirect=True)
def test_an_array_of_floats_is_no_feature(db):
    table, array = db.store(series(30).select("r", "a")), "ARRAY[a, a]"
    name = f'"{table}"' if db.dialect == "postgres" else table
    found = db.summarize(None, query=f"SELECT *, {array} AS embedding FROM {name}")
    assert found.global_importance()["feature"].to_list() == ["a"]


def test_too_many_regimes_are_refused(postgres, connection):
    query = "SELECT i AS r, 0.5 AS x FROM generate_series(0, 100000) AS t (i)"
    for con in (postgres.connection, connection):
        with pytest.raises(rl.RegimelensError, match="more than 100,000 regimes"):
            rl.sql.summarize(con, query=query, regime="r")


def test_one_line_for_each_block_leaves_the_database(postgres, postgres_server):
    import psycopg

    lines = []

    class Counting(psycopg.Cursor):
        def execute(self, *arguments):
            super().execute(*arguments)
            lines.append(self.rowcount)

    table = postgres.store(series(16_000))
    with psycopg.connect(**postgres_server, user="owner", cursor_factory=Counting) as con:
        summary = rl.sql.summarize(con, table, regime="r", time="t")
    assert max(lines) == len(summary.to_frame()) / 4 <= 3 * 512


def test_rows_that_are_alike_still_fill_every_bucket(postgres):
    table = postgres.store({"r": "a", "x": [1.0, 2.0] * 2000})
    postgres.connection.execute(f'CREATE VIEW "{table}v" AS TABLE "{table}"')
    for source in (table, f"{table}v"):
        assert len(postgres.summarize(source).to_frame()) == 64


def test_postgres_keeps_microseconds_and_reads_a_uuid_as_text(postgres):
    times = pl.datetime(2099, 12, 31, 23, 59, 59, 999_900) + pl.duration(
        microseconds=pl.int_range(200)
    )
    frame = series(200).select("a", t=times)
    query = f"SELECT *, CAST(md5('a') AS UUID) AS r FROM \"{postgres.store(frame)}\""
    found = postgres.summarize(None, query=query, time="t").to_frame()
    assert found["block"].to_list() == frame["t"].dt.epoch("us").to_list()
    assert found["regime"][0] == "0cc175b9-c0f1-b6a8-31c3-99e269772661"


def test_names_that_postgres_cuts_to_the_same_are_refused():
    options = {"dialect": "postgres", "table": "t", "regime": "r"}
    rl.sql.render("importance", features=["x" * 62 + "ab", "x" * 62 + "bb"], **options)
    with pytest.raises(rl.RegimelensError, match="cannot tell"):
        rl.sql.render("importance", features=["x" * 63 + "a", "x" * 63 + "b"], **options)


def test_small_partitions_still_fill_the_buckets(postgres):
    run = postgres.connection.execute
    run("CREATE TEMP TABLE daily (day INT, r TEXT, x FLOAT) PARTITION BY LIST (day)")
    for day in range(30):
        run(f"CREATE TEMP TABLE daily_{day} PARTITION OF daily FOR VALUES IN ({day})")
    run("INSERT INTO daily SELECT day, 'a', sin(day) FROM generate_series(0, 29) AS day")
    assert len(postgres.summarize("daily", features=["x"], where="day > 0").to_frame()) > 12


def test_a_domain_of_a_domain_is_a_feature(postgres):
    postgres.connection.execute(
        """CREATE DOMAIN score AS FLOAT; CREATE DOMAIN shap_score AS score;
        CREATE TEMP TABLE scores AS SELECT 'a' r, CAST(-2 AS shap_score) x, 0.5 y"""
    )
    assert postgres.summarize("scores").global_importance()[:, :2].rows() == [("x", 2), ("y", 0.5)]


def test_a_mistyped_table_does_not_abort_the_transaction(postgres):
    with postgres.connection.transaction():
        with pytest.raises(rl.RegimelensError, match="does not exist"):
            postgres.summarize("absent")
        assert postgres.connection.execute("SELECT 1").fetchall() == [(1,)]


def test_linear_shap_of_a_thousand_features_runs_on_postgres(postgres):
    names = [f"x{number}" for number in range(1000)]
    table = postgres.store({name: [1.0, 3.0] for name in names})
    postgres.connection.execute("SET jit = off")
    found = postgres.run("linear_shap", table, coef=dict.fromkeys(names, 2))
    assert found.rows() == [(-2,) * 1000, (2,) * 1000]
