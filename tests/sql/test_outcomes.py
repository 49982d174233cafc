"""The sums of predictions and outcomes in a database."""

import numpy as np
import polars as pl
import pytest

import regimelens as rl
from tests.engines.test_outcomes import NAMES, check, rows
from tests.support import read


def test_log_odds_with_weights(db):
    frame, about = rows("log-odds"), {"scale": "log-odds"}
    summary = db.summarize(db.store(frame), time="t", weight="w", outcome="y", about=about)
    check(summary, frame, "log-odds", "w")


@pytest.mark.parametrize("scale", ["minutes", "log"])
def test_the_other_scales(quick_db, scale):
    summary = quick_db.summarize(quick_db.store(rows(scale)), outcome="y", about={"scale": scale})
    check(summary, rows(scale), scale)


@pytest.mark.parametrize(("count", "has_slopes"), [(56, True), (57, False)])
def test_the_limit_on_products(quick_db, count, has_slopes):
    values = np.random.default_rng(0).normal(size=(80, count))
    frame = pl.DataFrame(values, [f"shap_{j}" for j in range(count)], orient="row")
    frame = frame.with_columns(r=pl.lit("a"), y=values.sum(axis=1) + values[:, 0])
    summary = quick_db.summarize(quick_db.store(frame), outcome="y", base=0)
    assert read(summary.performance())["loss"][0] == pytest.approx(np.mean(values[:, 0] ** 2))
    assert ("stopped working was left out" not in repr(summary)) == has_slopes
    if has_slopes:
        np.testing.assert_allclose(read(summary.slopes())["slope"], [2] + [1] * (count - 1))


def test_the_template(connection):
    connection.register("scored", rows("log-odds"))
    options = {"table": "scored", "regime": "r", "features": NAMES, "outcome": "y", "base": 0.5}
    query = rl.sql.render("summary", dialect="duckdb", about={"scale": "log-odds"}, **options)
    check(rl.Summary.from_frame(connection.sql(query)), rows("log-odds"), "log-odds")
