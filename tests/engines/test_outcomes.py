"""The loss, the slopes and the bridge on every engine, against NumPy and scikit-learn."""

import lightgbm
import numpy as np
import polars as pl
import pytest
from scipy import special
from sklearn import metrics

import regimelens as rl
from tests.support import assert_same, read

NAMES = ["shap_a", "shap_b", "shap_c"]
LINKS = {"minutes": lambda score: score, "log-odds": special.expit, "log": np.exp}
LOSSES = {
    "minutes": metrics.mean_squared_error,
    "log-odds": metrics.log_loss,
    "log": metrics.mean_poisson_deviance,
}
BASE = 0.5


def rows(scale, count=400):
    """Correlated values that shift in the second regime, and outcomes of which some are to come."""
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(count, 3)) + rng.normal(size=(count, 1))) * [0.5, 0.3, 0.2]
    values[count // 2 :, 0] += 0.6
    truth = LINKS[scale](BASE + values @ [1, 0.2, 1])
    drawn = {"minutes": rng.normal, "log-odds": lambda p: rng.binomial(1, p), "log": rng.poisson}
    frame = pl.DataFrame(values, NAMES).with_columns(
        r=pl.Series(np.repeat(["a", "b"], count // 2)),
        t=np.arange(count) // 4,
        w=rng.uniform(0.5, 2, count),
        y=drawn[scale](truth),
        shap_base_value=BASE,
    )
    return frame.with_columns(y=pl.when(pl.int_range(count) % 9 > 0).then("y"))


def check(summary, frame, scale, weight=None):
    performance, slopes = read(summary.performance()), read(summary.slopes())
    means = []
    for name in ("a", "b"):
        own = frame.filter(r=name)
        predicted = LINKS[scale](BASE + own[NAMES].to_numpy().sum(axis=1))
        means.append(np.average(predicted, weights=weight and own[weight]))
        known = own["y"].is_not_null().to_numpy()
        own, predicted = own.filter(known), predicted[known]
        y, w = own["y"].to_numpy(), own[weight].to_numpy() if weight else np.ones(len(own))
        expected = {
            "n_outcomes": len(own),
            "loss": LOSSES[scale](y, predicted, sample_weight=w),
            "mean_absolute_error": metrics.mean_absolute_error(y, predicted, sample_weight=w),
            "mean_prediction": np.average(predicted, weights=w),
            "bias": np.average(predicted - y, weights=w),
        }
        found = performance.filter(regime=name).select(*expected).row(0, named=True)
        assert found == pytest.approx(expected, rel=1e-9)
        # A slope is how the outcome follows a feature, over how the prediction does.
        design = np.c_[np.ones(len(y)), own[NAMES].to_numpy()] * np.sqrt(w)[:, None]
        follows = np.linalg.lstsq(design, np.c_[y, predicted] * np.sqrt(w)[:, None])[0][1:]
        found = slopes.filter(regime=name).sort("feature")["slope"]
        np.testing.assert_allclose(found, follows[:, 0] / follows[:, 1], rtol=1e-8)
    *steps, total = read(summary.bridge())["change"]
    assert total == pytest.approx(means[1] - means[0], rel=1e-9)
    assert sum(steps) == pytest.approx(total, abs=1e-12)


@pytest.mark.parametrize(("scale", "weight"), [("minutes", None), ("log-odds", "w"), ("log", None)])
def test_each_scale_has_its_loss_slopes_and_bridge(engine, scale, weight):
    frame, about = rows(scale), {"scale": scale}
    summary = engine.summarize(frame, time="t", weight=weight, outcome="y", about=about)
    check(summary, frame, scale, weight)


def test_two_margins_count_each_row_once(quick_engine):
    frame = rows("log-odds").with_columns(pl.col("y").cast(pl.Boolean), id=pl.col("t") % 13)
    options = {"time": "t", "cluster": "id", "outcome": "y", "about": {"scale": "log-odds"}}
    check(quick_engine.summarize(frame, **options), rows("log-odds"), "log-odds")


def test_merged_stored_and_regrouped_summaries_give_those_of_all_rows():
    frame = rows("log-odds")
    options = {"time": "t", "weight": "w", "outcome": "y", "about": {"scale": "log-odds"}}
    parts = [rl.summarize(part, regime="r", **options) for part in (frame[:132], frame[132:])]
    merged = rl.Summary.from_frame(parts[0].merge(parts[1]).to_frame())
    check(merged, frame, "log-odds", "w")
    quarters = rl.summarize(frame, regime=pl.col("t") // 25, **options)
    check(quarters.regroup({0: "a", 1: "a", 2: "b", 3: "b"}), frame, "log-odds", "w")


def classified(classes):
    rng = np.random.default_rng(0)
    inputs = pl.DataFrame(rng.normal(size=(600, 2)), ["u", "v"])
    place = np.digitize(inputs["u"] + rng.normal(size=600), [-0.5, 0.5][: len(classes) - 1])
    labels = np.array(classes)[place]
    model = lightgbm.LGBMClassifier(n_estimators=5, verbose=-1).fit(inputs.to_pandas(), labels)
    return model, inputs.with_columns(y=labels, r=pl.lit("a"))


@pytest.mark.parametrize("classes", [["bad", "good"], [3, 5, 8]])
def test_a_models_own_labels_are_outcomes(engine, classes):
    model, frame = classified(classes)
    output = classes[1] if len(classes) > 2 else None
    summary = engine.summarize(frame, model=model, outcome="y", output=output)
    chance = model.predict_proba(frame["u", "v"].to_pandas())[:, 1]
    expected = metrics.log_loss(frame["y"] == classes[1], chance)
    assert read(summary.performance())["loss"][0] == pytest.approx(expected, rel=1e-9)


def test_other_labels_are_named(quick_engine):
    model, frame = classified(["bad", "good"])
    frame = frame.with_columns(y=pl.when(pl.col("u") > 2).then(pl.lit("pending")).otherwise("y"))
    with pytest.raises(rl.RegimelensError, match="'pending', but the classes are 'bad', 'good'"):
        quick_engine.summarize(frame, model=model, outcome="y")


def test_a_model_gives_what_its_shap_columns_give(quick_engine):
    model, frame = classified([0, 1])
    direct = quick_engine.summarize(frame, model=model, outcome="y")
    explained = quick_engine.summarize(rl.with_shap(frame, model), outcome="y")
    assert_same(explained.performance(), direct.performance())


@pytest.mark.parametrize(
    ("scale", "options", "words"),
    [
        ("log-odds", {}, "log-odds or to a probability"),
        ("log", {}, "logarithm of the prediction"),
        ("log", {"about": {"scale": "log-odds"}}, "outcomes are 0 or 1"),
        ("minutes", {"about": {"scale": "log"}}, "counts or amounts"),
        ("minutes", {"features": NAMES[:2], "base": BASE}, "Without 'shap_c'"),
        ("minutes", {"outcome": "r"}, "neither numbers nor truth values"),
    ],
)
def test_outcomes_that_could_be_misread_are_refused(scale, options, words):
    with pytest.raises(rl.RegimelensError, match=words):
        rl.summarize(rows(scale), regime="r", time="t", **{"outcome": "y"} | options)


def test_outcomes_need_the_base_value():
    with pytest.raises(rl.RegimelensError, match="base="):
        rl.summarize(rows("minutes").drop("shap_base_value"), regime="r", outcome="y")


def test_past_the_limit_on_products_the_loss_is_still_given():
    values = np.random.default_rng(0).normal(size=(40, 1001))
    summary = rl.summarize(values, regime=[0] * 40, outcome=values.sum(axis=1) - 2, base=0)
    assert read(summary.performance())["loss"][0] == pytest.approx(4)
    assert "Which feature stopped working was left out" in repr(summary)
    with pytest.raises(rl.RegimelensError, match="1,000 features in memory"):
        summary.slopes()
