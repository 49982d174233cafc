"""Summaries against closed forms, and the same on every engine."""

from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import regimelens as rl
from tests.support import assert_same, dependence_of, read, record_of, series

DATA = series()
METHODS = ["importance", "global_importance", "sample_sizes", "stability", "changes", "rows_needed"]


def assert_same_summary(found, expected):
    for method in METHODS:
        assert_same(getattr(found, method)(), getattr(expected, method)())


def test_estimates_match_numpy(engine):
    table = read(engine.summarize(DATA, time="t").importance())
    assert table["regime"].unique(maintain_order=True).to_list() == ["calm", "boom", "crisis"]
    for (regime,), own in table.partition_by("regime", as_dict=True).items():
        x = DATA.filter(r=regime).select(*"abcd").to_numpy()
        mean = np.abs(x).mean(axis=0)
        expected = [mean, mean / mean.sum(), stats.rankdata(-mean), x.mean(0), x.std(0, ddof=1)]
        found = own.select("importance", "share", "rank", "signed_mean", "std").to_numpy().T
        np.testing.assert_allclose(found, expected, rtol=1e-10)


def test_a_single_row_counts_towards_the_pooled_importance(engine):
    summary = engine.summarize({"r": ["A", "A", "B"], "x": [1.0, -3.0, 4.0]})
    assert read(summary.importance())["importance"].to_list() == [2, 4]
    assert read(summary.global_importance()).rows() == [("x", pytest.approx(8 / 3), 1, 1)]
    assert read(summary.sample_sizes()).rows() == [("A", 2, True, None), ("B", 1, True, None)]


def test_opposite_signs_have_importance_and_no_mean(engine):
    table = read(engine.summarize({"r": ["A", "A"], "x": [2.0, -2.0]}).importance())
    assert table.select("importance", "signed_mean").rows() == [(2, 0)]


@pytest.mark.parametrize(
    "times",
    [
        pl.col("t"),
        pl.col("t").dt.replace_time_zone("UTC").dt.convert_time_zone("Asia/Tokyo"),
        pl.col("t").dt.date(),
        pl.int_range(pl.len()) - 700,
        (pl.int_range(pl.len()) / 7).sqrt(),
    ],
    ids=["timestamps", "instants", "dates", "integers", "floats"],
)
def test_with_time_all_engines_give_the_same_intervals(engine, times):
    data = DATA.with_columns(t=times)
    shuffled = data.sample(fraction=1, shuffle=True, seed=1)
    assert_same_summary(
        engine.summarize(shuffled, time="t"), rl.summarize(data, regime="r", time="t")
    )


@pytest.mark.parametrize("clusters", [40, 700])
@pytest.mark.parametrize("dtype", [pl.Int16, pl.Float64, pl.String])
def test_with_clusters_all_engines_give_the_same_intervals(engine, clusters, dtype):
    data = DATA.with_columns(t=(pl.int_range(pl.len()) % clusters - 9).cast(dtype))
    ours = engine.summarize(data, cluster="t").importance()
    assert_same(ours, rl.summarize(data, regime="r", cluster="t").importance())


def test_equal_clusters_give_the_t_interval_of_their_means():
    x = np.random.default_rng(0).lognormal(size=(20, 5))
    summary = rl.summarize(x.reshape(-1, 1), regime=["a"] * 100, cluster=np.repeat(range(20), 5))
    found = summary.importance(confidence=0.9).iloc[0]
    error = stats.sem(x.mean(axis=1))
    reach = np.exp(stats.t.ppf(0.95, 19) * error / x.mean())
    assert (found.importance_low, found.importance_high) == pytest.approx(
        (x.mean() / reach, x.mean() * reach)
    )
    assert found.n_effective == pytest.approx(min(100, x.var(ddof=1) / error**2))
    needed = 100 * (stats.norm.ppf(0.975) * error / (0.05 * x.mean())) ** 2
    assert summary.rows_needed(0.05).rows_needed[0] == np.ceil(needed)


def test_arrays_take_roles_as_values():
    values = DATA.select(*"abcd").to_numpy()
    summary = rl.summarize(
        values, features=list("abcd"), regime=DATA["r"].to_list(), time=DATA["t"].to_numpy()
    )
    assert isinstance(summary.importance(), pd.DataFrame)
    assert_same_summary(summary, rl.summarize(DATA, regime="r", time="t"))


def test_tables_are_computed_and_in_the_callers_library(engine):
    frame = engine.frame(DATA)
    summary = rl.summarize(frame, regime="r", time="t")
    kinds = {type(getattr(summary, name)()) for name in [*METHODS, "stability_matrix", "to_frame"]}
    assert kinds == {pl.DataFrame if engine.name == "lazy" else type(frame)}


def test_a_repeated_call_gives_the_same_intervals(engine):
    frame = engine.frame(DATA.drop("t"))
    assert_same_summary(rl.summarize(frame, regime="r"), rl.summarize(frame, regime="r"))


@pytest.mark.parametrize("stray", [datetime(1, 1, 2), datetime(1970, 1, 1), datetime(9999, 12, 30)])
def test_a_stray_timestamp_does_not_collapse_the_slices(stray):
    calm = DATA.filter(r="calm")
    strayed = calm.with_columns(t=pl.when(pl.int_range(pl.len()) == 0).then(stray).otherwise("t"))
    clean, found = (rl.summarize(rows, regime="r", time="t") for rows in (calm, strayed))
    assert found.to_frame()["block"].n_unique() >= 256
    assert found.sample_sizes()["n_effective"][0] == pytest.approx(
        clean.sample_sizes()["n_effective"][0], rel=0.2
    )


def test_dropped_rows_leave_the_summary_of_the_rest(engine):
    row = pl.int_range(pl.len())
    holed = DATA.with_columns(a=pl.when(row >= 600).then("a"), t=pl.when(row != 1000).then("t"))
    with pytest.raises(rl.RegimelensError, match="1 row with a missing time in 't'"):
        engine.summarize(holed, time="t", missing="zero")
    with pytest.warns(rl.RegimelensWarning, match="1 row with a missing time.*600 rows"):
        summary = engine.summarize(holed, time="t", missing="drop")
    assert_same(
        summary.importance(), rl.summarize(holed.drop_nulls(), regime="r", time="t").importance()
    )
    assert record_of(summary).dropped == 601


def test_the_only_date_column_is_the_time(engine):
    assert_same_summary(engine.summarize(DATA), rl.summarize(DATA, regime="r", time="t"))
    assert dependence_of(engine.summarize(DATA, time=False)) == []


def test_so_is_a_datetime_index():
    frame = DATA.to_pandas().set_index("t").rename_axis(None)
    assert_same_summary(rl.summarize(frame, regime="r"), rl.summarize(DATA, regime="r", time="t"))
    assert_same_summary(
        rl.summarize(frame, regime="r", time=frame.index), rl.summarize(DATA, regime="r", time="t")
    )


def test_printing_keeps_a_name_as_text():
    summary = rl.summarize(DATA.rename({"c": "<b>\x1b[31m"}), regime="r", time="t")
    assert "<b>\\x1b[31m" in repr(summary)
    assert "&lt;b&gt;" in summary._repr_html_()


@pytest.mark.parametrize(
    ("options", "message"),
    [({"cluster": ["t", "z"]}, "no column 'z'"), ({"time": "r"}, "Time must be dates")],
)
def test_bad_roles_are_refused(options, message):
    with pytest.raises(rl.RegimelensError, match=message):
        rl.summarize(DATA, regime="r", **options)


DEGENERATE = {
    "all zero": DATA.with_columns(pl.col(*"abcd") * 0),
    "constant": DATA.with_columns(a=0.1, b=0.7, c=-0.3, d=0.0),
    "one feature": DATA.select("t", "r", "a"),
    "one row each": DATA.unique("r", maintain_order=True),
    "one timestamp": DATA.with_columns(t=pl.col("t").first()),
    "one regime is zero": DATA.filter(pl.col("r") != "boom").with_columns(
        pl.col(*"abcd") * (pl.col("r") == "calm")
    ),
}


@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_input_gives_nulls_and_no_verdict(quick_engine, case):
    summary = quick_engine.summarize(DEGENERATE[case], time="t")
    stability = read(summary.stability())
    assert set(stability["verdict"]) == {
        "changed" if case == "one regime is zero" else "inconclusive"
    }
    assert stability["p_value"].is_null().all()
    assert read(summary.changes())["changed"].is_null().all()
    for method in METHODS:
        floats = read(getattr(summary, method)()).select(pl.selectors.float())
        assert not floats.select(pl.any_horizontal(False, ~pl.all().is_finite()).any()).item()
    if case not in ("one feature", "one regime is zero"):
        assert read(summary.importance())["importance_low"].is_null().all()
    testable = {"one feature": "No change of note", "one regime is zero": "What drives the model"}
    assert testable.get(case, "Could not tell") in repr(summary).splitlines()[1]


def test_one_regime_has_no_pairs(engine):
    summary = engine.summarize(DATA.filter(r="calm"), time="t")
    assert read(summary.stability()).shape == (0, 17)
    assert read(summary.changes()).shape == (0, 17)


def test_an_unused_feature_spoils_nothing():
    table = rl.summarize(DATA.with_columns(e=0.0), regime="r", time="t").stability()
    expected = rl.summarize(DATA, regime="r", time="t").stability()
    assert_same(
        *(t.select("regime_a", "regime_b", "p_value", "verdict") for t in (table, expected))
    )


def test_a_rare_feature_is_unreliable_however_many_rows_there_are():
    values = np.random.default_rng(0).normal(size=(5000, 2))
    values[5:, 1] = 0
    table = rl.summarize(values, regime=np.zeros(5000)).importance()
    assert table.reliable.tolist() == [True, False]


def test_the_upper_bound_of_a_rare_feature_covers_what_the_sample_missed():
    """A value of 1 comes once in 1,000 rows, so a third of these regimes never meet it."""
    rng = np.random.default_rng(0)
    values = np.c_[rng.choice([-1.0, 1.0, 0.5], 300_000), rng.random(300_000) < 0.001]
    rare = rl.summarize(values, regime=np.arange(300_000) // 1000).importance()[1::2]
    assert (rare.importance == 0).sum() > 90
    assert (rare.importance_high >= 0.001).all()
    # The exact binomial bound for no success in 1,000 trials.
    exact = stats.binomtest(0, 1000, alternative="less").proportion_ci().high
    np.testing.assert_allclose(rare.importance_high[rare.importance == 0], exact, rtol=0.15)


def test_a_block_without_weight_leaves_a_tiny_spread_intact(engine):
    steps = np.arange(6) / 8192
    data = {"r": ["a"] * 6, "t": [0, 0, 1, 1, 2, 2], "x": 1e4 + steps, "w": [0.0, 0, 1, 1, 1, 1]}
    found = read(engine.summarize(data, time="t", weight="w").importance())
    assert found["std"][0] == pytest.approx(np.std(steps[2:], ddof=1), rel=1e-6)
