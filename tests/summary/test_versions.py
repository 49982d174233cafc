"""Versions of a model as regimes, against each one's own SHAP values."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss
from sklearn.tree import DecisionTreeRegressor

import regimelens as rl
from tests.support import assert_same, findings_of, read

X = pl.DataFrame(np.random.default_rng(0).normal(size=(600, 3)), [*"abc"])
ROWS = X.with_columns(t=pl.int_range(600), half=pl.int_range(600) // 300)
MAGNITUDES = np.abs(X.to_numpy() - X.to_numpy().mean(axis=0)).mean(axis=0)


@cache
def linear(*coefficients):
    columns = X[:, : len(coefficients)]
    return LinearRegression().fit(columns, columns.to_numpy() @ coefficients)


def refits(*first_coefficients):
    return [linear(each, 1, 1) for each in first_coefficients]


def line(table, **where):
    return read(table).filter(**where).row(0, named=True)


def test_versions_are_regimes_in_the_order_given_and_are_paired(quick_engine):
    models = {"old": linear(2, 1, 1), "new": linear(2.04, 1, 1)}
    summary = rl.summarize(quick_engine.frame(X), model=models)
    assert read(summary.sample_sizes())["regime"].to_list() == ["old", "new"]
    change = line(summary.changes(), feature="a")
    assert change["importance_a"] == pytest.approx(2 * MAGNITUDES[0])
    # On the same rows, the ratio of two linear effects has no error at all.
    assert (change["ratio_low"], change["ratio_high"]) == pytest.approx((1.02, 1.02), abs=1e-5)


def test_versions_within_other_regimes_keep_their_order_and_models_when_stored():
    models = {"old": refits(2, 2.1, 2.2), "new": linear(3, 1)}
    summary = rl.summarize(ROWS, regime="half", time="t", model=models)
    for each in (summary, rl.Summary.from_frame(summary.to_frame().reverse())):
        assert each.sample_sizes()["regime"].to_list() == [
            "0 / old",
            "0 / new",
            "1 / old",
            "1 / new",
        ]
        assert_same(each.changes(), summary.changes())
        assert_same(each.findings(), summary.findings())
    gone = summary.findings(baseline="0 / old").filter(regime_b="0 / new", feature="c")
    assert np.isnan(gone["after"].fill_null(np.nan).item())


def test_versions_are_compared_on_the_same_rows_and_each_over_the_periods():
    def pairs(table):
        return table.select("regime_a", "regime_b").unique(maintain_order=True).rows()

    years = ["2023", "2024", "2025"]
    # These names would be put the other way round if they were taken for periods.
    models = {"2021": refits(2, 4), "2020": linear(3, 1, 1)}
    assert pairs(rl.summarize(X, model=models).findings()) == [("2021", "2020")]
    rows = X.with_columns(pl.col("a") * np.repeat([1, 1, 2], 200), year=np.repeat(years, 200))
    summary = rl.summarize(rows, regime="year", model=models)
    assert pairs(summary.findings()) == [(f"{year} / 2021", f"{year} / 2020") for year in years]
    assert str(summary).startswith("Summary of 600 rows")
    # The same two fits in both years cancel, however much they differ from each other.
    found = summary.findings(consecutive=True).filter(kind="feature", feature="a")
    assert pairs(found) == [(f"2024 / {name}", f"2025 / {name}") for name in models]


def test_a_history_refuses_versions(tmp_path):
    summary = rl.summarize(ROWS, regime="half", time="t", model={"only": linear(2, 1)})
    with pytest.raises(rl.RegimelensError, match="follows one model"):
        rl.History(tmp_path).add(summary)


def test_a_weaker_version_that_knows_it_is_worse_and_did_not_meet_harder_cases():
    rows = X.with_columns(y=3 * X["a"] + 3 * X["b"] + X["c"] > 0)
    old, new = (LogisticRegression().fit(X[:, :width], rows["y"]) for width in (2, 1))
    summary = rl.summarize(rows, model={"old": old, "new": new}, outcome="y")
    loss = summary.findings().row(0, named=True)
    assert loss["kind"] == "loss"
    assert loss["after"] == pytest.approx(log_loss(rows["y"], new.predict_proba(X[:, :1])))


def test_summaries_of_other_rows_merge():
    options = {"model": {"old": refits(2, 2.1, 2.2), "new": refits(3, 3.1)}, "background": X}
    whole = rl.summarize(ROWS, time="t", **options)
    first, second = (rl.summarize(own, time="t", **options) for own in ROWS.iter_slices(300))
    assert_same(first.merge(second).changes(), whole.changes())


def test_the_fits_importances_are_averaged_and_not_their_values():
    found = line(rl.summarize(X, model={"only": refits(2, -2)}).importance(), feature="a")
    assert (found["importance"], found["signed_mean"]) == pytest.approx((2 * MAGNITUDES[0], 0))
    assert found["std"] == pytest.approx(2 * X["a"].std())


def test_the_variance_between_fits_gives_welchs_interval():
    old, new = np.array([1.8, 1.9, 2, 2.1, 2.2]), np.array([2.15, 2.7, 3, 3.3, 3.85])
    summary = rl.summarize(X, model={"old": refits(*old), "new": refits(*new)})
    welch = stats.ttest_ind(new / new.mean(), old / old.mean(), equal_var=False)
    change = line(summary.changes(), feature="a")
    found = np.log([change["ratio_low"], change["ratio_high"]]) - np.log(1.5)
    np.testing.assert_allclose(found, welch.confidence_interval(), rtol=1e-4)


def test_a_single_fit_is_taken_to_vary_as_the_other_versions_fits_do():
    new = np.array([2.4, 2.7, 3, 3.3, 3.6])
    summary = rl.summarize(X, model={"old": linear(2, 1, 1), "new": refits(*new)})
    reach = stats.t(4).ppf(0.975) * np.std(new / 3, ddof=1) * np.sqrt(1 + 1 / 5)
    assert line(summary.changes(), feature="a")["ratio_high"] == pytest.approx(
        1.5 * np.exp(reach), 1e-4
    )


@pytest.mark.parametrize("time", [False, "t"])
def test_a_step_within_the_fits_spread_is_a_finding_only_between_single_fits(time):
    def findings(old, new):
        return findings_of(rl.summarize(ROWS, time=time, model={"old": old, "new": new}))

    first, *_ = findings(linear(2, 1, 1), linear(3, 1, 1))
    assert (first.feature, first.of_single_fits) == ("a", True)
    assert not any(x.is_change for x in findings(linear(2, 1, 1), refits(1.5, 2.5, 3, 3.5, 4.5)))
    first, *_ = findings(refits(1.9, 2, 2.1), refits(2.9, 3, 3.1))
    assert (first.feature, first.of_single_fits) == ("a", False)


def test_a_tree_gets_the_background_that_another_version_needs():
    tree = DecisionTreeRegressor(max_depth=4, random_state=0).fit(X, X["a"] * X["b"])
    rows = X[:80]
    summary = rl.summarize(rows.lazy(), model={"tree": tree, "line": linear(2, 1)})
    expected = np.abs(rl.explain(tree, rows, background=rows).values).mean(axis=0)
    found = read(summary.importance()).filter(regime="tree").sort("feature")["importance"]
    np.testing.assert_allclose(found, expected)


def test_versions_explain_the_same_sample_and_are_judged_by_the_outcomes():
    rows = X.with_columns(y=2 * pl.col("a") + pl.col("b") + 1.1 * pl.col("c"))
    models = {"old": linear(2, 1, 1), "new": linear(1, 1, 1)}
    summary = rl.summarize(rows, model=models, outcome="y", sample=200)
    assert line(summary.changes(), feature="a")["ratio"] == pytest.approx(0.5)
    assert summary.findings()["kind"][0] == "loss"


def test_different_scales_are_refused_and_the_advice_works():
    logistic = LogisticRegression().fit(X, X["a"] > 0)
    with pytest.raises(rl.RegimelensError, match=r"different scales.*predict_proba"):
        rl.summarize(X, model={"old": logistic, "new": logistic.predict_proba})
    with pytest.raises(rl.RegimelensError, match="different scales"):
        rl.summarize(X, model={"old": logistic, "new": linear(1, 1)}, about={"scale": "euros"})
    models = {"old": logistic.predict_proba, "new": lambda rows: logistic.predict_proba(rows)[:, 1]}
    summary = rl.summarize(X[:60], model=models, about={"scale": "probability"})
    np.testing.assert_allclose(summary.changes()["ratio"], 1)


def test_fits_that_explain_different_classes_are_refused():
    fits = [LogisticRegression().fit(X, np.where(X["a"] > 0, "late", x)) for x in ("due", "paid")]
    with pytest.raises(rl.RegimelensError, match="different outputs"):
        rl.summarize(X, model={"only": fits})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rl.summarize(ROWS, regime="half", model=refits(1, 2)), "Give its fits a name"),
        (lambda: rl.summarize(X, model={"old": []}), "no list may be empty"),
        (lambda: rl.summarize(X, model={"old": [linear(1, 1), linear(1, 1, 1)]}), "Only some fits"),
        (lambda: rl.with_shap(X, {"old": linear(1, 1)}), "takes one model"),
        (lambda: rl.diagnose(ROWS, regime="half", baseline=0, model={"a": 1}), "takes one model"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(rl.RegimelensError, match=message):
        call()
