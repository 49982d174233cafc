"""Rows from a filter, a query or a dbt model, over any kind of connection."""

import jinja2
import polars as pl
import pytest
import sqlalchemy

import regimelens as rl
from tests.support import assert_same, series

FRAME = series(120).select("r", "t", "a", "b")
KEPT = FRAME.filter(pl.col("a") > 0)


def quoted(db, name):
    return f"`{name}`" if db.dialect in ("bigquery", "spark") else f'"{name}"'


def test_a_filter_and_a_query_give_the_summary_of_their_rows(db):
    table, where = db.store(FRAME), f"{quoted(db, 'a')} > 0 -- the rest is noise"
    expected = rl.summarize(KEPT, regime="r", time="t").importance()
    assert_same(db.summarize(table, time="t", where=where).importance(), expected)
    query = f"SELECT * FROM {quoted(db, table)};"
    assert_same(db.summarize(None, time="t", query=query, where=where).importance(), expected)


def test_every_template_takes_a_filter(quick_db):
    whole, kept = quick_db.store(FRAME), quick_db.store(KEPT)
    for template, options in {"rankings": {}, "linear_shap": {"coef": {"b": 2}}}.items():
        found = quick_db.run(template, whole, where="a > 0", **options)
        assert_same(found, quick_db.run(template, kept, **options))
    found = quick_db.summarize(whole, time=False, where="a > 0").sample_sizes()
    assert found["n_observations"].sum() == len(KEPT)


def test_the_callers_sql_is_passed_on_unchanged(quick_db):
    table = quick_db.store(FRAME.with_columns(note=pl.lit("5% DOUBLE\n  {x}")))
    found = quick_db.summarize(table, time="t", where="note = '5% DOUBLE\n  {x}'")
    assert found.sample_sizes()["n_observations"].sum() == len(FRAME)
    with pytest.raises(rl.RegimelensError, match="no rows"):
        quick_db.summarize(table, time="t", where="FALSE")


@pytest.mark.parametrize("feature", ["x", "{{ ref('shap') }}"])
@pytest.mark.parametrize("rows", [{"ref": "it's"}, {"source": "raw.it's"}])
def test_dbt_reads_the_callers_jinja_and_no_name(connection, feature, rows):
    connection.execute(
        f"""CREATE TABLE "it's" AS SELECT 'a' r, i * 1.0 "{feature}", i FROM range(5) t(i)"""
    )
    model = rl.sql.render(
        "importance", dialect="duckdb", regime="r", features=[feature], where="i > {{ 2 }}", **rows
    )
    names = {"ref": lambda name: f'"{name}"', "source": lambda _, name: f'"{name}"'}
    compiled = jinja2.Template(model).render(names)
    assert connection.sql(compiled).fetchall() == [("a", feature, 3.5)]


def test_a_ref_given_as_a_table_is_refused():
    with pytest.raises(rl.RegimelensError, match="pass ref="):
        rl.sql.render("sample_sizes", dialect="duckdb", table="{{ ref('shap') }}", regime="r")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({}, "exactly one of"),
        ({"table": "t", "query": "SELECT 1"}, "exactly one of"),
        ({"table": "t", "where": " "}, "takes SQL as text"),
        ({"source": "shap"}, "source='scores.shap'"),
    ],
)
def test_the_rows_are_given_once(rows, message):
    with pytest.raises(rl.RegimelensError, match=message):
        rl.sql.render("sample_sizes", dialect="duckdb", regime="r", **rows)


@pytest.fixture
def alchemy(postgres_server):
    host, port, database = postgres_server.values()
    engine = sqlalchemy.create_engine(f"postgresql+psycopg://owner@{host}:{port}/{database}")
    yield engine
    engine.dispose()


def test_the_dialect_is_that_of_the_connection(real_db):
    found = rl.sql.summarize(real_db.connection, real_db.store(FRAME), regime="r", time="t")
    assert_same(found.importance(), rl.summarize(FRAME, regime="r", time="t").importance())


def test_an_engine_of_sqlalchemy(postgres, alchemy):
    found = rl.sql.summarize(alchemy, postgres.store(FRAME), regime="r", time="t")
    assert_same(found.importance(), rl.summarize(FRAME, regime="r", time="t").importance())
    assert alchemy.pool.checkedout() == 0
    with pytest.raises(rl.RegimelensError, match="no SQL for 'sqlite'"):
        rl.sql.summarize(other := sqlalchemy.create_engine("sqlite://"), "t", regime="r")
    other.dispose()


def test_the_callers_transaction_and_settings_stay_as_they_were(alchemy):
    with alchemy.connect() as con:
        run = con.exec_driver_sql
        run("CREATE TABLE unsaved AS SELECT 'a' r, i / 2.0 x FROM generate_series(1, 3) i")
        assert rl.sql.summarize(con, "unsaved", regime="r").importance()["importance"][0] == 1
        with pytest.raises(rl.RegimelensError, match="division by zero"):
            rl.sql.summarize(con, "unsaved", regime="r", features=["x"], where="1 / (x - 1) > 0")
        assert run("SELECT count(*), current_setting('enable_sort') FROM unsaved").one() == (
            3,
            "on",
        )
        con.rollback()
        assert run("SELECT to_regclass('unsaved')").scalar() is None


def test_settings_do_not_outlast_a_call_outside_a_transaction(postgres):
    postgres.summarize(postgres.store(FRAME), time="t")
    assert postgres.connection.info.transaction_status.name == "IDLE"
    assert postgres.connection.execute("SHOW enable_sort").fetchall() == [("on",)]
