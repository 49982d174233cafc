"""Regimes that share times or clusters are compared on them."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import regimelens as rl
from benchmarks import findings as simulations
from benchmarks.calibration import rates
from tests.support import assert_same, dependence_of, read, series

PANEL = series().with_columns(
    r=pl.int_range(1800) % 2, t=pl.int_range(1800) // 30, id=pl.int_range(1800) // 2 % 15
)


def versions(a, b, role="cluster"):
    ids = np.tile(np.arange(len(a)), 2)
    return rl.summarize(np.r_[a, b], regime=pl.Series(np.repeat([0, 1], len(a))), **{role: ids})


def test_shared_clusters_give_the_paired_t_interval():
    rng = np.random.default_rng(0)
    a = rng.lognormal(size=(200, 1))
    b = a * rng.uniform(0.9, 1.2, (200, 1))
    line = versions(a, b).changes().row(0, named=True)
    reach = stats.ttest_rel(b[:, 0] / b.mean(), a[:, 0] / a.mean()).confidence_interval().high
    assert (line["ratio_low"], line["ratio_high"]) == pytest.approx(
        b.mean() / a.mean() * np.exp([-reach, reach])
    )


@pytest.mark.parametrize("role", ["cluster", "time"])
@pytest.mark.parametrize("factor", [1, 10])
def test_identical_models_have_unchanged_shares(role, factor):
    a = np.random.default_rng(0).lognormal(size=(300, 20))
    summary = versions(a, (a * factor).astype("float32"), role)
    assert summary.stability()["verdict"].item() == ("unchanged" if factor == 1 else "changed")
    assert not summary.changes()["changed"].any()
    assert summary.findings()["kind"].to_list() == (
        ["none"] if factor == 1 else ["prediction", "size"]
    )


def test_regimes_that_share_nothing_are_independent_samples():
    a, b = np.random.default_rng(0).lognormal(size=(2, 100, 1))
    summary = rl.summarize(np.r_[a, b], regime=np.arange(200) // 100, cluster=np.arange(200))
    welch = stats.ttest_ind(b[:, 0] / b.mean(), a[:, 0] / a.mean(), equal_var=False)
    line = summary.changes().iloc[0]
    assert line.ratio_high / line.ratio == pytest.approx(np.exp(welch.confidence_interval().high))


def test_a_short_regime_within_a_long_one_keeps_its_own_noise():
    values = np.random.default_rng(0).normal(size=(20_060, 2))
    labels, times = np.r_[[0] * 20_000, [1] * 60], np.r_[np.arange(20_000), 500 + np.arange(60)]
    within, apart = (
        rl.summarize(values, regime=labels, time=times + later * labels).changes()
        for later in (0, 2**20)
    )
    np.testing.assert_allclose(within.ratio_high, apart.ratio_high)


def test_the_variances_of_a_panel_add():
    def squared_error(**blocks):
        summary = rl.summarize(PANEL, regime="r", features=["a"], **blocks)
        line = summary.rows_needed(0.001).row(0, named=True)
        return line["rows_needed"]

    both = squared_error(time="t", cluster="id")
    apart = squared_error(time="t") + squared_error(time=False, cluster="id")
    assert both == pytest.approx(apart, abs=2)


@pytest.mark.parametrize("layout", ["wide", "long"])
def test_a_panel_is_the_same_on_every_engine_and_in_storage(engine, layout):
    rows = PANEL.with_columns(id=pl.when(pl.int_range(1800) != 5).then("id"))
    options = {"time": "t", "cluster": "id", "missing": "drop"}
    expected = rl.summarize(rows.drop_nulls(), regime="r", **options)
    if layout == "long":
        rows = rows.with_row_index("n").cast({"n": pl.Int64}).unpivot(index=["n", "r", "t", "id"])
        options["features"] = rl.layouts.long(feature="variable", row="n")
    with pytest.warns(rl.RegimelensWarning, match="Dropped 1 row with a missing time in 't' or cl"):
        found = engine.summarize(rows, **options)
    for summary in (found, rl.Summary.from_frame(found.to_frame())):
        assert read(summary.sample_sizes())["n_observations"].to_list() == [900, 899]
        assert_same(summary.changes(), expected.changes())
    assert dependence_of(found) == ["t", "id"]


def test_parts_of_a_panel_merge_and_a_lost_margin_is_refused():
    whole, *parts = (
        rl.summarize(rows, regime="r", time="t", cluster="id")
        for rows in (PANEL, PANEL[:777], PANEL[777:])
    )
    assert_same(parts[1].merge(parts[0]).stability(), whole.stability())
    with pytest.raises(rl.RegimelensError, match="1 of its 2 margins"):
        rl.Summary.from_frame(whole.to_frame().filter(margin=1))


def test_several_columns_make_one_id(engine):
    rows = PANEL.drop("t").with_columns(shop=pl.col("id") // 4, till=(pl.col("id") % 4).cast(str))
    found = engine.summarize(rows.drop("id"), cluster=["shop", "till"])
    expected = rl.summarize(rows.drop("shop", "till"), regime="r", cluster="id")
    assert_same(found.changes(), expected.changes())


@pytest.mark.parametrize("case", ["same rows", "opposite shocks"])
def test_shared_blocks_give_few_false_alarms(case):
    found = rates(simulations.shared_blocks, case, 60)
    assert found["a share changed"] <= 10
    assert 92 <= found["ratio covers"] <= 98
    assert case != "same rows" or found["sees × 1.05"] >= 90


def test_the_bounds_on_a_shift_are_tight_and_cover():
    found = rates(simulations.shift_bounds, simulations.Design("independent", 20), 40)
    assert min(found["covers 0%"], found["covers 2%"], found["covers 8%"]) >= 90
    assert 7 < found["mean low"] < 8 < found["mean high"] < 9
