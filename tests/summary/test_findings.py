"""Findings name what was done to the data, and nothing else."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import regimelens as rl
from benchmarks import findings as simulations
from benchmarks.calibration import rates
from regimelens._analysis import Obstacle
from regimelens._api import review_of
from tests.summary.cases import one, regimes
from tests.support import assert_same, findings_of, read, series


@pytest.mark.parametrize(
    ("factors", "expected"),
    [
        (1, [("none", None)]),
        (1.15, [("none", None)]),
        (10, [("size", None)]),
        (0.1, [("size", None)]),
        (0, [("size", None)]),
        (one(0, 3), [("feature", "x0")]),
        (one(7, 3), [("feature", "x7")]),
        (one(7, 0), [("feature", "x7")]),
        (one(3, -1), [("prediction", "x3")]),
        (one(6, -1), [("direction", "x6")]),
        (one(3, -3), [("feature", "x3")]),
        (one(7, 30, 3), [("size", None), ("feature", "x7")]),
        (one(0, 1, 10), [("size", None), ("shares", None)]),
        (np.tile([1.2, 0.85], 4), [("shares", None)]),
    ],
)
def test_one_cause_gives_one_finding(factors, expected):
    lines = regimes(factors).findings().select("kind", "feature").rows()
    # That the mean prediction moved too answers another question.
    assert ([x for x in lines if x[0] != "prediction"] or lines) == expected


def test_the_numbers_are_those_of_the_rows():
    rng = np.random.default_rng(1)
    a, b = (rng.normal(size=(3000, 3)) + 1 for _ in range(2))
    b *= [3, -1, 1]
    summary = rl.summarize(np.r_[a, b], regime=pl.Series([0] * 3000 + [1] * 3000))
    grew, turned = summary.findings().to_dicts()
    before, after = np.abs(a[:, 0]).mean(), np.abs(b[:, 0]).mean()
    assert (grew["before"], grew["after"], grew["change"]) == pytest.approx(
        (before, after, after / before)
    )
    assert grew["change_low"] < 3 < grew["change_high"]
    welch = stats.ttest_ind(b[:, 1], a[:, 1], equal_var=False).confidence_interval()
    assert turned["change"] == pytest.approx(b[:, 1].mean() - a[:, 1].mean())
    assert (turned["change_low"], turned["change_high"]) == pytest.approx(welch, abs=0.01)


def test_what_appears_is_found_too():
    assert regimes(one(2, 0)).findings(baseline=1).select("feature", "before", "change").rows() == [
        ("x2", 0, None)
    ]
    assert regimes(0, mean=0).findings(baseline=1).select("kind", "before").rows() == [("size", 0)]


def test_a_constant_that_steps_is_found():
    values = np.random.default_rng(0).normal(size=(400, 3))
    values[:, 1] = np.repeat([0.1, 0.9], 200)
    names = rl.layouts.shap(["x0", "x1", "x2"])
    summary = rl.summarize(values, regime=np.arange(400) // 200, features=names)
    assert summary.findings().kind.tolist() == ["prediction", "feature"]
    assert summary.findings().feature.tolist() == ["x1", "x1"]


def test_a_rare_feature_that_a_regime_did_not_meet_has_not_died():
    values = np.random.default_rng(0).normal(size=(4000, 3))
    values[100:, 2] = 0
    summary = rl.summarize(values, regime=np.arange(4000) // 2000, cluster=np.arange(4000) // 100)
    assert summary.findings().feature.isna().all()


def test_features_that_are_each_too_noisy_can_still_move_together():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(800, 200)) * (rng.random((800, 200)) < 0.08)
    values[400:] *= 1.6
    assert rl.summarize(values, regime=np.arange(800) // 400).findings().kind.tolist() == ["size"]


@pytest.mark.parametrize(
    ("factors", "start", "expected"),
    [
        (one(2, 3), 1000, ("feature", "x2")),
        (one(2, 30), 1000, ("feature", "x2")),
        (one(2, 10), 1500, ("feature", "x2")),
        (one(2, 0), 500, ("feature", "x2")),
        (10, 1000, ("size", None)),
        (0, 500, ("size", None)),
    ],
)
@pytest.mark.parametrize("baseline", [0, 1])
def test_a_step_within_a_regime_does_not_hide_in_its_own_noise(factors, start, expected, baseline):
    stepped = np.where(np.arange(2000)[:, None] >= start, factors, 1)
    (found,) = findings_of(regimes(stepped, time=np.arange(4000)), baseline)
    assert (found.kind, found.feature) == expected
    assert found.uneven


def test_an_estimate_that_moved_far_is_never_passed_over():
    summary = regimes(
        np.where(np.arange(2000)[:, None] >= 1980, one(0, 300), 1), time=np.arange(4000)
    )
    assert "`x0`" in summary.findings()["text"].item()
    assert "No change" not in repr(summary)


def test_a_frozen_model_is_judged_by_the_noise_of_the_live_one():
    values = np.random.default_rng(0).normal(size=(400, 3))
    values[200:] = [50, 0.8, 0.8]
    assert rl.summarize(values, regime=np.arange(400) // 200).findings().feature[0] == "x0"


def test_a_long_tail_of_trivial_features_is_not_most_of_the_model():
    values = np.random.default_rng(0).normal(size=(4000, 12)) * np.repeat([1, 0.002], [3, 9])
    values[2000:, [0, *range(3, 12)]] *= 3
    table = rl.summarize(values, regime=np.arange(4000) // 2000).findings()
    assert (set(table.kind), table.feature[0]) == ({"feature"}, "x0")


def test_a_negligible_feature_is_not_worth_a_finding():
    values = np.random.default_rng(0).normal(size=(4000, 3)) * [1, 1, 1e-6]
    values[2000:, 2] *= 5
    assert rl.summarize(values, regime=np.arange(4000) // 2000).findings().kind.tolist() == ["none"]


def test_the_change_that_would_have_shown_mostly_does():
    def findings(seed, factor):
        values = np.random.default_rng(seed).normal(size=(120, 5))
        values[60:, 0] *= factor
        return findings_of(rl.summarize(values, regime=np.arange(120) // 60))

    needed = findings(0, 1)[0].hidden
    seen = [
        np.mean(["x0" in {f.feature for f in findings(s, x)} for s in range(60)])
        for x in (needed, 1.3)
    ]
    assert seen[0] > 0.6
    assert seen[1] < 0.3


@pytest.mark.parametrize(
    ("summary", "reason"),
    [
        (lambda: regimes(1, rows=2), Obstacle.TOO_FEW_ROWS),
        (lambda: regimes(1, time=np.arange(4000) // 2000), Obstacle.TOO_FEW_ROWS),
        (
            lambda: rl.summarize(np.ones((40, 2)), regime=[0, 1] * 20, backend="polars"),
            Obstacle.NO_VARIATION,
        ),
        (
            lambda: rl.summarize(np.zeros((40, 2)), regime=[0, 1] * 20, backend="polars"),
            Obstacle.ALL_ZERO,
        ),
    ],
)
def test_what_cannot_be_tested_says_so(summary, reason):
    (found,) = findings_of(summary())
    assert (found.obstacle, summary().findings()["tested"].item()) == (reason, False)


def test_a_slow_drift_is_named_in_the_printed_summary():
    """The first feature's share goes from 20% to 42%, in steps that are each too small."""
    growth = np.linspace(0.25, 0.724, 12) / 0.25
    values = np.random.default_rng(0).normal(size=(12, 2000, 5))
    values[..., 0] *= growth[:, None]
    months = np.repeat([f"2024-{month:02}" for month in range(1, 13)], 2000)
    summary = rl.summarize(values.reshape(-1, 5), regime=months)
    assert set(summary.findings(consecutive=True).kind[:-1]) == {"none"}
    ((pair, finding),) = review_of(summary).found
    assert (pair.labels, finding.feature) == (("2024-01", "2024-12"), "x0")
    assert "2024-01 → 2024-12" in repr(summary)


def test_every_engine_finds_the_same(engine):
    found = read(engine.summarize(series(), time="t").findings(consecutive=True))
    assert found.select("kind", "feature").rows() == [("none", None), ("feature", "c")]
    assert_same(found, rl.summarize(series(), regime="r", time="t").findings(consecutive=True))


@pytest.mark.parametrize("method", ["findings", "changes", "stability"])
def test_a_list_of_labels_is_one_baseline(engine, method):
    rows = series().with_columns(pl.col("r").replace_strict({"calm": 1, "boom": 2, "crisis": 3}))
    joined = rows.with_columns(r=pl.when(r=3).then(pl.lit("3")).otherwise(pl.lit("1 + 2")))
    expected = getattr(rl.summarize(joined, regime="r", time="t"), method)(baseline="1 + 2")
    assert_same(getattr(engine.summarize(rows, time="t"), method)(baseline=[2, 1]), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_ratio": 0.8}, "at least 1"),
        ({"baseline": []}, "empty"),
        ({"baseline": np.array([0, 7])}, "'7'"),
        ({"baseline": [0, 1]}, "none to compare"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(rl.RegimelensError, match=message):
        regimes(1).findings(**options)


def test_clustered_rows_seldom_give_a_false_finding():
    design = simulations.Design("clusters", 20)
    assert rates(simulations.no_change, design, 100)["any finding"] <= 6


def test_a_long_tail_that_holds_most_of_the_importance_is_not_negligible():
    values = np.random.default_rng(0).normal(size=(200, 15_000))
    labels = np.arange(200) // 100
    assert rl.summarize(values[:20], regime=labels[::10]).findings().kind.tolist() == ["none"]
    values[:, 0] *= 5000
    values[100:, 1:] *= 2
    assert rl.summarize(values, regime=labels).findings().kind[0] == "size"
