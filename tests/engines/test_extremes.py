"""Numbers at the ends of float64 give the usual result or a refusal, and never a hang."""

import sys

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression

import regimelens as rl
from tests.conftest import ON_SPARK
from tests.support import assert_same, series

ROWS = series(600).with_columns(t=np.arange(600.0), w=np.random.default_rng(0).uniform(1, 3, 600))
LARGEST = sys.float_info.max


def weighing(scale):
    return ROWS.with_columns(pl.col("w") * scale)


@pytest.mark.parametrize("stray", [LARGEST, -LARGEST])
def test_a_time_at_the_end_of_the_floats_is_refused(engine, stray):
    with pytest.raises(rl.RegimelensError, match=r"time -?1.79769e\+308; the limit.*make it null"):
        engine.summarize(ROWS.with_columns(ROWS["t"].scatter(5, stray)), time="t", weight="w")


def test_times_too_close_to_divide_by_are_refused():
    with pytest.raises(rl.RegimelensError, match="closer than"):
        rl.detect_breaks(ROWS.with_columns(pl.col("t") * 5e-324), time="t", weight="w")


def test_a_stray_time_within_the_limit_is_just_the_last(quick_engine):
    near, far = (
        quick_engine.summarize(ROWS.with_columns(ROWS["t"].scatter(599, x)), time="t", weight="w")
        for x in (1e4, 1e139)
    )
    assert_same(far.importance(), near.importance())


@pytest.mark.parametrize("scale", [1e-170, 1e160])
def test_the_scale_of_the_weights_does_not_matter(engine, scale):
    options = {"regime": "r", "weight": "w", "time": "t", "backend": "polars"}
    found, usual = engine.summarize(weighing(scale), **options), rl.summarize(ROWS, **options)
    assert_same(found.importance(), usual.importance())
    assert_same(found.stability(), usual.stability())
    assert "changed" in found.stability()["verdict"]


@pytest.mark.parametrize("scale", [1e-305, 1e-170, 1e-139, 1e136, 1e160, 5e307])
def test_nor_does_it_for_any_other_entry_point(scale):
    model = LinearRegression().fit(ROWS.select("a", "b", "c"), ROWS["a"] + ROWS["c"])
    options = {"regime": "r", "weight": "w"}
    lines = {"index": ["r", "t", "w"], "variable_name": "feature"}
    for call in (
        lambda x: rl.per_regime_importance(x.drop("t"), **options),
        lambda x: rl.summarize(x, cluster="t", **options).findings().drop("text"),
        lambda x: rl.summarize(x, model=model, sample=80, **options).importance(),
        lambda x: rl.diagnose(x, model=model, baseline="calm", features=["a"], **options).split(),
        lambda x: rl.summarize(
            x.unpivot(**lines), features=rl.layouts.long(row="t"), **options
        ).importance(),
    ):
        assert_same(call(weighing(scale)), call(ROWS), 1e-7)


def test_extreme_weights_are_never_added_to_others_on_another_scale(tmp_path):
    def summary(rows):
        return rl.summarize(rows, regime="r", weight="w", time="t")

    tiny = weighing(1e-170)
    merged = summary(tiny[:400]).merge(summary(tiny[400:]))
    assert_same(merged.importance(), summary(ROWS).importance())
    with pytest.raises(rl.RegimelensError, match="of different sizes"):
        merged.merge(summary(ROWS))
    for store in (rl.Summary.to_frame, rl.History(tmp_path).add):
        with pytest.raises(rl.RegimelensError, match="cannot be stored"):
            store(merged)
    with pytest.raises(rl.RegimelensError, match="too far in size from the others"):
        summary(pl.concat([tiny[:300], ROWS[300:]]))


def test_json_in_duckdb_is_text(connection):
    rows = series(300).select("a", "b", r='"' + pl.col("r") + '"', id=pl.int_range(300) // 3)
    rows = rows.cast({"id": pl.String})
    relation = connection.from_arrow(rows.to_arrow()).project("a, b, r::JSON AS r, id::JSON AS id")
    found, expected = (rl.summarize(x, regime="r", cluster="id") for x in (relation, rows))
    assert_same(found.importance(), expected.importance())


@pytest.mark.parametrize("engine", ["duckdb", ON_SPARK], indirect=True)
def test_a_collation_does_not_mix_labels(engine):
    rows = series(3000).with_columns(
        r=pl.when(pl.int_range(3000) % 3 == 0).then(pl.col("r").str.to_uppercase()).otherwise("r")
    )
    frame = engine.frame(rows)
    if engine.name == "duckdb":
        frame = frame.project("* REPLACE (r COLLATE NOCASE AS r)")
    else:
        frame = frame.selectExpr("* EXCEPT (r)", "collate(r, 'UTF8_LCASE') AS r")
    found, expected = (
        rl.summarize(x, regime="r", time="t", backend="polars") for x in (frame, rows)
    )
    assert_same(found.importance(), expected.importance())


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP", "TIMESTAMPTZ"])
def test_an_infinite_label_is_missing(connection, kind):
    label = f"CAST(if(i < 20, 'infinity', '2024-01-01') AS {kind})"
    rows = connection.sql(f"SELECT {label} AS r, sin(i) AS x FROM range(60) t (i)")
    with pytest.warns(rl.RegimelensWarning, match="Dropped 20 rows"):
        sizes = rl.regime_sample_sizes(rows, regime="r", missing="drop", backend="polars")
    assert sizes["n_observations"].to_list() == [40]
