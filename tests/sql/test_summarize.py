"""A summary made in the database has the intervals of one made in Python."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

import regimelens as rl
from regimelens._sums.storage import SCHEMA
from tests.inputs.others import assert_clean_or_refused
from tests.sql import warehouses
from tests.support import assert_same, series


def expect(db, frame, rel=1e-10, **options):
    options = {"regime": "r"} | options
    found, expected = db.summarize(db.store(frame), **options), rl.summarize(frame, **options)
    assert_same(found.importance(), expected.importance(), rel=rel)
    return found, expected


def test_time_slices_survive_a_stray_timestamp(db):
    frame = series(1200).select("t", "r", "a")
    frame[5, "t"] = datetime(1971, 1, 1)
    found, expected = expect(db, frame, time="t")
    assert found.to_frame()["block"].to_list() == expected.to_frame()["block"].to_list()


@pytest.mark.parametrize("seed", range(4))
def test_uneven_numeric_times(quick_db, seed):
    times = np.random.default_rng(seed).standard_cauchy(4000) ** 3
    expect(quick_db, series(4000).with_columns(t=times.round(seed * 2)), time="t")


@pytest.mark.parametrize("kind", [pl.Int64, pl.String])
def test_clusters(db, kind):
    ids = ((pl.int_range(600) % 290 - 100) * 10**12).cast(kind)
    found, expected = expect(db, series(600).select("r", "a", id=ids), cluster="id")
    assert_same(found.sample_sizes(), expected.sample_sizes())


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_panel_with_an_id_of_two_columns(db, weight):
    step = pl.int_range(240)
    ids = {"shop": step % 7 - 3, "till": (step % 3).cast(pl.String), "w": step % 4 + 0.5}
    frame = series(240).select("a", "b", r=(step % 2).cast(pl.String), t=step // 8, **ids)
    options = {"time": "t", "cluster": ["shop", "till"], "features": ["a", "b"], "weight": weight}
    found, expected = expect(db, frame, **options)
    assert_same(found.changes(), expected.changes())
    assert found.to_frame().filter(margin=2)["block"].n_unique() == 21


def test_independent_rows_repeat(db):
    table = db.store(series(200).select("r", "a"))
    first = db.summarize(table).importance()
    assert first["importance_low"].is_not_null().all()
    assert_same(db.summarize(table).importance(), first, rel=1e-10)


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_large_mean_does_not_cancel_the_spread(db, weight):
    step = pl.int_range(60)
    frame = series(60).select(
        "r", t=step // 6, x=1e4 + pl.col("a") * 2e-5, tiny=pl.col("b") * 1e-200
    )
    frame = frame.with_columns(w=step % 3 * 0.5)
    expect(db, frame, rel=1e-6, time="t", weight=weight, features=["x"])
    tiny = db.summarize(db.store(frame), time="t", weight=weight, features=["tiny"]).importance()
    expected = [
        np.average(own["tiny"].abs(), weights=own["w"] if weight else None)
        for own in frame.partition_by("r")
    ]
    assert tiny["importance"].to_list() == pytest.approx(expected, rel=1e-10, abs=0)


def test_dropped_rows_are_counted(quick_db):
    frame = series().drop("r")
    frame[3, "a"] = None
    years = rl.periods("t", {2: (None, "2024-01-31"), 1: ("2024-02-10", None)}, outside="drop")
    with pytest.warns(rl.RegimelensWarning, match="Dropped"):
        found, _ = expect(quick_db, frame, regime=years, missing="drop")
    assert found.to_frame()["n_dropped"][0] == 9 * 24 + 1
    assert found.sample_sizes()["regime"].to_list() == [2, 1]


def test_periods_stay_in_order_of_time_when_an_early_one_comes_late(quick_db):
    rows = series(90).select("a", t=pl.int_range(90), id=pl.int_range(90) % 9)
    regime = rl.periods("t", {"spring": (0, 29), "summer": (30, 59), "autumn": (60, None)})
    late, early = (
        quick_db.summarize(quick_db.store(part), regime=regime, features=["a"], cluster="id")
        for part in (rows[60:], rows[:60])
    )
    assert late.merge(early).sample_sizes()["regime"].to_list() == ["spring", "summer", "autumn"]


def test_the_template_has_the_columns_of_the_format(quick_db):
    further = ["sum_total_squares", "sum_base", "sum_predicted", "sum_predicted_squares"]
    found = quick_db.run("summary", quick_db.store(series(30)), time="t")
    assert found.columns == [*SCHEMA, *further]


def test_the_features_and_the_time_are_found(quick_db):
    frame = series(30).with_columns(id=pl.int_range(30), BiasTerm=1.0)
    found = quick_db.summarize(quick_db.store(frame), backend="pandas")
    assert sorted(found.global_importance().feature) == [*"abcd"]
    assert found.to_frame().block_column.unique().tolist() == ["t"]
    with pytest.raises(rl.RegimelensError, match="'a' is text, but mostly"):
        quick_db.summarize(quick_db.store(frame.cast({"a": pl.String})), time="t")
    with pytest.raises(rl.RegimelensError, match="no column 'z'"):
        quick_db.summarize(quick_db.store(frame), features=["z"])


def test_periods_that_were_detected_are_questioned(quick_db):
    frame = series().drop("r")
    breaks = rl.detect_breaks(frame, time="t", n_breaks=1)
    with pytest.warns(rl.RegimelensWarning, match="optimistic"):
        quick_db.summarize(quick_db.store(frame), breaks)


def test_the_template_says_how_the_values_were_made(db):
    about = {"scale": "log-odds", "output": 1, "model": "it's v2"}
    assert db.summarize(db.store(series(30)), time="t", about=about).about == about


def test_select_rights_are_enough(postgres, postgres_server):
    import psycopg

    table, secret = postgres.store(series(30)), postgres.store(series(30))
    postgres.connection.execute(f'CREATE USER reader; GRANT SELECT ON "{table}" TO reader')
    options = {"dialect": "postgres", "regime": "r", "time": "t"}
    with psycopg.connect(**postgres_server, user="reader") as con:
        con.read_only = True
        summary = rl.sql.summarize(con, f"public.{table}", **options)
        assert summary.sample_sizes()["n_observations"].to_list() == [15, 10, 5]
        with pytest.raises(rl.RegimelensError, match=r"(?s)permission denied.*WITH input_rows"):
            rl.sql.summarize(con, secret, **options)


@pytest.mark.parametrize("role", ["time", "cluster", "periods"])
def test_duckdb_instants_in_nanoseconds(connection, role):
    db = warehouses.DuckDB(connection)
    last = pl.col("t").dt.cast_time_unit("ns") - pl.duration(nanoseconds=1)
    frame = series(96).with_columns(last.dt.replace_time_zone("UTC"))
    options = {"regime": rl.periods("t", every="1d")} if role == "periods" else {role: "t"}
    _, expected = expect(db, frame, **options)
    table = db.store(frame)
    assert str(connection.table(table).types[0]) == "TIMESTAMPTZ_NS"
    stored = rl.Summary.from_frame(db.run("summary", table, **options))
    assert_same(stored.importance(), expected.importance())


def test_duckdb_instants_beyond_the_range_of_nanoseconds(connection):
    query = "SELECT unnest(['1500-01-01 00:00Z', '9999-01-01 00:00Z']::TIMESTAMPTZ[]) t, 0.5 x"
    found = rl.sql.summarize(connection, query=query, regime=rl.periods("t", every="1y"))
    assert found.sample_sizes()["regime"].to_list() == ["1500", "9999"]


def test_a_collation_does_not_deal_rows_between_spellings(quick_db):
    upper = pl.when(pl.int_range(2400) % 3 == 0).then(pl.lit("CALM")).otherwise(pl.lit("calm"))
    frame = series(2400).select("t", "a", r=upper)
    if quick_db.dialect == "postgres":
        quick_db.connection.execute("CREATE EXTENSION IF NOT EXISTS citext")
    label = {"duckdb": "r COLLATE NOCASE", "postgres": "CAST(r AS CITEXT)"}[quick_db.dialect]
    query = f'SELECT t, a, {label} AS r FROM "{quick_db.store(frame)}"'
    found = quick_db.summarize(None, query=query, time="t")
    assert_same(found.importance(), rl.summarize(frame, regime="r", time="t").importance())


def test_an_infinite_date_is_a_missing_label(quick_db):
    query = "SELECT CAST(unnest(ARRAY['2024-01-01', 'infinity']) AS DATE) AS r, 0.5 AS x"
    with pytest.warns(rl.RegimelensWarning, match="Dropped 1 row"):
        found = quick_db.summarize(None, query=query, missing="drop")
    assert found.sample_sizes()["regime"].to_list() == [date(2024, 1, 1)]


@pytest.mark.parametrize("scale", [1e-170, 1e160])
def test_the_scale_of_weights_does_not_matter(quick_db, scale):
    frame = series(60).select("t", "r", "a", w=pl.int_range(60) % 3 + 1.0)
    table, options = quick_db.store(frame.with_columns(pl.col("w") * scale)), {"weight": "w"}
    found = quick_db.summarize(table, time="t", **options)
    assert_same(found.changes(), rl.summarize(frame, regime="r", time="t", **options).changes())
    with pytest.raises(rl.RegimelensError, match="cannot be stored"):
        found.to_frame()
    with pytest.raises(rl.RegimelensError, match=r"said.*regimelens: the weights of \w+ are too"):
        quick_db.run("summary", table, time="t", **options)


def test_weights_may_decay_to_almost_nothing(quick_db):
    frame = series(74).select("t", "a", r=pl.lit("all"), w=(pl.int_range(74) * -10.0).exp())
    expect(quick_db, frame, time="t", weight="w")


def test_a_table_whose_squared_weights_were_lost_opens_with_a_warning():
    stored = rl.summarize(series(60), regime="r", time="t").to_frame()
    with pytest.warns(rl.RegimelensWarning, match="too small to be squared"):
        rl.Summary.from_frame(stored.with_columns(weight_squared=0.0))


def test_the_largest_float_is_refused_as_a_time(quick_db):
    times = [0.0, 0.25, 0.5, np.finfo(float).max]
    lines = quick_db.run("summary", quick_db.store({"r": "a", "t": times, "x": 0.5}), time="t")
    with pytest.raises(rl.RegimelensError, match=r"Found the time 1.79769e\+308"):
        rl.Summary.from_frame(lines)


@pytest.mark.parametrize("seed", range(13))
def test_other_columns_leave_the_clean_result_or_are_refused(quick_db, seed):
    def call(rows):
        table = quick_db.summarize(quick_db.store(rows)).importance().filter(regime="b")
        return dict(table.select("feature", "importance").rows())

    assert_clean_or_refused(call, seed)


def test_every_database_finds_a_total_and_dates_as_text(db):
    rows = series(90).with_columns(pl.col("t").dt.to_string("%Y-%m-%d %H:%M:%S"))
    found = db.summarize(db.store(rows)).importance()
    assert_same(found, rl.summarize(series(90), regime="r", time="t").importance())
    with pytest.raises(rl.RegimelensError, match="'score' would be ranked"):
        db.summarize(db.store(rows.with_columns(score=pl.sum_horizontal(*"abcd").exp())))


def test_dropping_never_removes_a_whole_regime(quick_db):
    rows = series(90).with_columns(a=pl.when(pl.col("r") != "crisis").then("a"))
    with pytest.raises(rl.RegimelensError, match="Every row of crisis"):
        quick_db.summarize(quick_db.store(rows), missing="drop")
