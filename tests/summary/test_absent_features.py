"""A feature that some periods lack is not known there, and is never taken for zero."""

import numpy as np
import polars as pl
import pytest

import regimelens as rl
from regimelens._analysis import CameOrWent
from regimelens._words import ABSENT
from tests.support import assert_same, findings_of

VALUES = np.random.default_rng(0).normal(size=(1800, 5)) * [5, 4, 3, 2, 1]
ROWS = pl.DataFrame(VALUES, schema=list("abcde")).with_columns(
    t=pl.int_range(1800), r=pl.int_range(1800) // 600
)
# `a` arrives in the second period, and `e` is gone in the third.
HAS = ["bcde", "abcde", "abcd"]


def scan(regimes, features):
    rows = ROWS.filter(pl.col("r").is_in(regimes))
    return rl.summarize(rows, regime="r", time="t", features=list(features))


@pytest.fixture(scope="module")
def summary():
    tables = [scan([regime], features).to_frame() for regime, features in enumerate(HAS)]
    return rl.Summary.from_frame(pl.concat(tables))


def test_each_regime_is_as_if_scanned_alone(summary):
    alone = [scan([regime], features) for regime, features in enumerate(HAS)]
    table = summary.importance()
    assert_same(table.drop_nulls("importance"), pl.concat(x.importance() for x in alone))
    absent = table.filter(pl.col("importance").is_null())
    assert absent.select("regime", "feature").rows() == [(0, "a"), (2, "e")]
    assert absent.drop("regime", "feature", "reliable").null_count().row(0) == (2,) * 12
    assert_same(summary.rows_needed(top_k=2), pl.concat(x.rows_needed(top_k=2) for x in alone))


def test_a_pair_is_compared_on_the_features_that_both_have(summary):
    common = scan([0, 2], "bcd")
    columns = ["spearman_rho", "rho_low", "ndcg", "share_shift", "magnitude_ratio"]
    assert_same(summary.stability()[1][columns], common.stability()[columns])
    assert summary.stability_matrix()["2"][0] == common.stability()["spearman_rho"][0]
    changes = summary.changes().filter(regime_a=0, regime_b=2)
    assert_same(
        changes.drop_nulls("ratio").drop("p_value", "changed"),
        common.changes().drop("p_value", "changed"),
    )
    lost = changes.row(by_predicate=pl.col("feature") == "e", named=True)
    assert lost["importance_a"] == pytest.approx(np.abs(VALUES[:600, 4]).mean())
    assert [lost[x] for x in ("importance_b", "ratio", "share_change", "changed")] == [None] * 4


def test_the_findings_are_the_arrival_and_the_loss(summary):
    found = summary.findings(consecutive=True)
    assert found.select("kind", "feature").rows() == [("feature", "a"), ("feature", "e")]
    assert (found["before"][0], found["after"][1]) == (None, None)
    assert {type(each) for each in findings_of(summary, consecutive=True)} == {CameOrWent}


def test_an_overall_share_is_of_all_rows(summary):
    shares = dict(summary.global_importance().select("feature", "share").rows())
    absent = np.abs(VALUES[:600, 0]).sum() + np.abs(VALUES[1200:, 4]).sum()
    whole = np.abs(VALUES).sum() - absent
    assert shares["a"] == pytest.approx(np.abs(VALUES[600:, 0]).sum() / whole)


def test_pooling_over_an_absence_invents_no_zeros(summary):
    overall = dict(summary.global_importance().select("feature", "importance").rows())
    assert overall["a"] == pytest.approx(np.abs(VALUES[600:, 0]).mean())
    with pytest.warns(rl.RegimelensWarning, match="`a`"):
        pooled = summary.regroup({0: "early", 1: "early", 2: "late"})
    early = pooled.importance().filter(regime="early").drop_nulls("importance")
    expected = scan([0, 1], "bcde").regroup({0: "early", 1: "early"}).importance()
    assert_same(early, expected)
    assert_same(rl.Summary.from_frame(pooled.to_frame()).importance(), pooled.importance())


def test_figures_and_the_report_leave_a_gap(summary, tmp_path):
    cells = np.array(rl.plot.heatmap(summary, measure="magnitude").data[0].z, dtype=float)
    assert (np.isnan(cells).sum(), np.sum(cells == 0)) == (2, 0)
    for draw in (rl.plot.importance, rl.plot.changes):
        marks = next(draw(summary).select_traces({"hoverinfo": "text"}))
        assert marks.x.count(None) == 1
    page = rl.report(summary, tmp_path / "report.html", tables=tmp_path).read_text("utf-8")
    assert ABSENT in page
