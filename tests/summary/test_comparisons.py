import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import ndcg_score

import regimelens as rl
from tests.support import assert_same, series

DATA = series()
SUMMARY = rl.summarize(DATA, regime="r", time="t")


def of_profiles(*profiles):
    values = np.repeat(profiles, 2, axis=0)
    return rl.summarize(values, regime=np.repeat(range(len(profiles)), 2))


def test_rho_of_a_leader_that_falls_to_last():
    line = of_profiles([3.0, 2, 1], [0, 2, 1]).stability().iloc[0]
    assert (line.spearman_rho, line.band, line.involves_small_regime) == (-0.5, "unstable", True)


def test_ndcg_of_a_reversed_ranking():
    line = of_profiles([0.7, 0.5, 0.05], [0.1, 0.2, 0.7]).stability().iloc[0]
    assert line.ndcg == pytest.approx(0.6876, abs=5e-5)
    assert line.magnitude_ratio == pytest.approx(1 / 1.25)
    assert line.share_shift == pytest.approx(0.7 - 0.04)


@pytest.mark.parametrize("seed", range(10))
def test_rho_and_ndcg_match_scipy_and_scikit_learn_with_ties(seed):
    a, b = np.random.default_rng(seed).integers(0, 5, (2, 9)).astype(float)
    summary = of_profiles(a, b)
    rho = stats.spearmanr(a, b).statistic
    assert summary.stability().spearman_rho[0] == pytest.approx(rho)
    assert summary.stability().ndcg[0] == pytest.approx(ndcg_score([a], [b]))
    np.testing.assert_allclose(summary.stability_matrix(), [[1, rho], [rho, 1]], atol=1e-15)


def test_a_band_begins_above_its_threshold():
    summary = of_profiles([4.0, 3, 2, 1], [3, 4, 1, 2])
    assert summary.stability()[["spearman_rho", "band"]].values.tolist() == [
        [0.6, "moderately stable"]
    ]
    assert summary.stability(bands=(0.5, 0.1)).band[0] == "stable"


@pytest.mark.parametrize(
    ("options", "pairs"),
    [
        ({}, [("calm", "boom"), ("calm", "crisis"), ("boom", "crisis")]),
        ({"consecutive": True}, [("calm", "boom"), ("boom", "crisis")]),
        ({"baseline": "boom"}, [("boom", "calm"), ("boom", "crisis")]),
    ],
)
def test_pairs(options, pairs):
    assert SUMMARY.stability(**options).select("regime_a", "regime_b").rows() == pairs
    assert (
        SUMMARY.changes(**options).filter(feature="a").select("regime_a", "regime_b").rows()
        == pairs
    )


def test_a_real_change_is_found_and_named():
    assert SUMMARY.stability(tolerance=0.15)["verdict"].to_list() == [
        "unchanged",
        "changed",
        "changed",
    ]
    line = (
        SUMMARY.changes().filter(regime_a="calm", regime_b="crisis", feature="c").row(0, named=True)
    )
    assert line["changed"]
    assert line["ratio_low"] < 6 < line["ratio_high"]
    assert SUMMARY.stability(tolerance=0.001)["verdict"][0] == "inconclusive"


def test_a_pairs_p_value_is_the_smallest_of_its_features():
    smallest = SUMMARY.changes().group_by("regime_a", "regime_b").agg(pl.col("p_value").min())
    assert_same(SUMMARY.stability().select(smallest.columns), smallest)


def test_rescaling_a_regime_changes_the_magnitude_and_not_the_shares():
    scale = pl.when(r="boom").then(12).otherwise(1)
    scaled = rl.summarize(DATA.with_columns(pl.col(*"abcd") * scale), regime="r", time="t")
    magnitudes = pl.selectors.starts_with("magnitude", "verdict")
    assert_same(scaled.stability().drop(magnitudes), SUMMARY.stability().drop(magnitudes))
    line = scaled.stability().row(0, named=True)
    assert line["verdict"] == "changed"
    assert line["magnitude_low"] < 12 < line["magnitude_high"]
    assert scaled.findings().select("kind", "change").row(0) == ("size", pytest.approx(12, 0.1))


def test_intervals_hold_their_estimates():
    triples = {
        "stability": [
            "rho_low spearman_rho rho_high",
            "share_shift_low share_shift share_shift_high",
        ],
        "changes": [
            "ratio_low ratio ratio_high",
            "share_change_low share_change share_change_high",
        ],
        "importance": ["share_low share share_high", "rank_best rank rank_worst"],
    }
    for method, columns in triples.items():
        for names in columns:
            assert (np.diff(getattr(SUMMARY, method)().select(names.split()).to_numpy()) >= 0).all()


@pytest.mark.parametrize("simultaneous", [False, True])
def test_rank_sets_match_paired_t_tests_with_holm(simultaneous):
    x = np.abs(np.random.default_rng(3).normal(size=(200, 1))) + np.random.default_rng(4).uniform(
        size=(200, 8)
    )
    x += np.arange(8) * 0.045
    table = rl.summarize(x, regime=["a"] * 200, cluster=range(200)).importance(
        simultaneous=simultaneous
    )

    def rejected(tests):
        ranked = sorted((stats.ttest_rel(x[:, j], x[:, k]).pvalue, j, k) for j, k in tests)
        stop = next((i for i, (p, *_) in enumerate(ranked) if p * (len(ranked) - i) > 0.05), None)
        return {frozenset(pair) for _, *pair in ranked[:stop]}

    every = [(j, k) for j in range(8) for k in range(j)]
    for j, line in table.iterrows():
        apart = rejected(every if simultaneous else [(j, k) for k in range(8) if k != j])
        signs = [x[:, k].mean() > x[:, j].mean() for k in range(8) if frozenset((j, k)) in apart]
        assert (line.rank_best, line.rank_worst) == (1 + sum(signs), 8 - signs.count(False))


def test_no_number_of_rows_settles_a_tie():
    tied = rl.summarize(DATA.with_columns(b=-pl.col("a")).filter(r="calm"), regime="r", time="t")
    assert tied.rows_needed(top_k=1)["rows_needed"].to_list() == [None]
    assert tied.rows_needed(top_k=2)["rows_needed"][0] < 900


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("changes", {"baseline": "lull"}, "no regime 'lull'. The regimes are: 'calm'"),
        ("changes", {"baseline": "calm", "consecutive": True}, "not both"),
        ("importance", {"confidence": 95}, "confidence must be a fraction"),
        ("stability", {"tolerance": 0}, "tolerance must be a fraction"),
        ("stability", {"bands": (0.3, 0.6)}, "two falling values"),
        ("rows_needed", {"top_k": 4}, "less than the 4 features"),
    ],
)
def test_bad_options_are_refused(method, options, message):
    with pytest.raises(rl.RegimelensError, match=message):
        getattr(SUMMARY, method)(**options)
