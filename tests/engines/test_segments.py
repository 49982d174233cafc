"""`by` splits the sums without changing them, on every engine."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression

import regimelens as rl
from tests.support import assert_same, read

ESTIMATES = ["regime", "feature", "importance", "share", "signed_mean", "std"]
OPTIONS = {"time": "t", "weight": "w", "outcome": "y", "base": 1}


def rows(count=900):
    """The level "b" comes only in the second regime, and some rows have no area or no tier."""
    rng = np.random.default_rng(0)
    later = np.arange(count) >= count // 2
    area = rng.choice(["a", 'it\'s / "odd"', "", None], count)
    x, z = rng.normal(size=(2, count))
    return pl.DataFrame(
        {
            "r": np.where(later, "new", "old"),
            "t": [datetime(2024, 1, 1) + timedelta(hours=hour) for hour in range(count)],
            "area": np.where(later & (rng.random(count) < 0.2), "b", area).tolist(),
            "tier": rng.choice([1, 20, None], count).tolist(),
            "w": rng.uniform(0.5, 2, count),
            "x": x,
            "shap_x": 2 * x,
            "shap_z": z,
            "y": 1 + 2 * x + z + rng.normal(size=count),
        }
    )


def check(summary, frame, **options):
    """Against scans without `by`: of all rows, and of those of some segments."""
    whole = rl.summarize(frame.drop("area", "tier"), regime="r", **options)
    for table in ("importance", "inputs", "performance", "slopes"):
        assert_same(getattr(summary, table)(), getattr(whole, table)())
    segments = [
        ({"area": "b"}, pl.col("area") == "b"),
        ({"area": None, "tier": 20}, pl.col("area").is_null() & (pl.col("tier") == 20)),
        ({"area": ["", 'it\'s / "odd"']}, pl.col("area").is_in(["", 'it\'s / "odd"'])),
        ({"tier": None}, pl.col("tier").is_null()),
    ]
    for levels, condition in segments:
        own = summary.segment(**levels)
        alone = rl.summarize(frame.filter(condition).drop("area", "tier"), regime="r", **options)
        assert_same(read(own.importance())[ESTIMATES], alone.importance()[ESTIMATES])
        assert_same(own.inputs(), alone.inputs())
        losses = ["regime", "n_outcomes", "loss", "bias"]
        assert_same(read(own.performance())[losses], alone.performance()[losses])


def test_the_whole_and_each_segment_are_as_if_scanned_alone(engine):
    check(engine.summarize(rows(), by=["area", "tier"], **OPTIONS), rows(), **OPTIONS)


def test_segments_survive_the_stored_table(quick_engine):
    stored = read(rl.summarize(rows(), regime="r", by=["area", "tier"], **OPTIONS).to_frame())
    shuffled = quick_engine.frame(stored.sample(fraction=1, shuffle=True, seed=0))
    check(rl.Summary.from_frame(shuffled), rows(), **OPTIONS)


@pytest.mark.parametrize("dependence", [{"time": False}, {"cluster": "id", "time": "t"}])
def test_the_intervals_of_the_whole_stay_the_same(dependence):
    frame = rows().with_columns(id=pl.int_range(900) % 300)
    options = {"regime": "r", "features": ["shap_x", "shap_z"], **dependence}
    assert_same(
        rl.summarize(frame, by="area", **options).changes(),
        rl.summarize(frame, **options).changes(),
    )


TYPED = pl.DataFrame(
    {
        "r": "a",
        "truth": [True, False, None, True],
        "number": [7.0, 0.5, float("nan"), 7.0],
        "day": [date(2024, 1, 31), date(2024, 2, 1), None, date(2024, 1, 31)],
        "shap_x": [1.0, 10.0, 100.0, 3.0],
    }
)
TYPED_OPTIONS = {"by": ["truth", "number", "day"], "features": ["shap_x"]}


def check_typed(summary):
    stored = read(summary.to_frame()).select("level_1", "level_2", "level_3")
    expected = {("true", "7", "2024-01-31"), ("false", "0.5", "2024-02-01"), (None, None, None)}
    assert set(stored.rows()) == expected
    own = summary.segment(truth=True, number=7, day=date(2024, 1, 31))
    assert read(own.importance())["importance"].to_list() == [2.0]


def test_levels_are_spelt_alike_everywhere(engine):
    check_typed(engine.summarize(TYPED, **TYPED_OPTIONS))


def test_a_long_table_whose_absent_values_are_zero(quick_engine):
    lines = pl.DataFrame(
        [(1, "a", "x", 2.0), (2, "a", "z", 4.0), (3, None, "x", 6.0), (4, None, "bias", 9.0)],
        ["id", "area", "feature", "value"],
        orient="row",
    ).with_columns(r=pl.lit("r"))
    layout = rl.layouts.long(feature="feature", value="value", row="id")
    summary = quick_engine.summarize(lines, features=layout, by="area", missing="zero")
    found = [read(summary.segment(area=x).importance())["importance"] for x in ("a", None)]
    assert [each.to_list() for each in found] == [[1, 2], [3, 0]]


def test_a_models_input_may_be_a_segment_too(quick_engine):
    frame = rows().select("r", "x", "y", tier=pl.col("tier").fill_null(0))
    inputs = frame.select("x", "tier").to_numpy()
    model = LinearRegression().fit(inputs, frame["y"])
    options = {"model": model, "features": ["x", "tier"], "background": inputs}
    summary = quick_engine.summarize(frame, by="tier", **options)
    own = frame.filter(tier=20, r="new")
    expected = (model.coef_[0] * (own["x"] - frame["x"].mean())).abs().mean()
    found = read(summary.segment(tier=20).importance()).filter(regime="new", feature="x")
    assert found["importance"].item() == pytest.approx(expected)
    sampled = [quick_engine.summarize(frame, by=by, sample=99, **options) for by in ("tier", None)]
    assert_same(*(each.importance() for each in sampled))


def test_versions_of_a_model_are_compared_within_segments():
    frame = rows().select("x", "area", in_a=pl.col("area").eq_missing("a").cast(pl.Float64))
    inputs = frame.select("x", "in_a").to_numpy()
    old, *new = (LinearRegression().fit(inputs, inputs @ [1, k]) for k in (0.1, 3, 3.1, 3.2))
    options = {"features": ["x", "in_a"], "background": inputs, "by": "area"}
    summary = rl.summarize(frame, model={"old": old, "new": new}, **options)
    found = summary.segment(area="a").importance().filter(regime="new", feature="in_a")
    assert found["importance"].item() == pytest.approx(3.1 * (1 - frame["in_a"].mean()))
    assert summary.locate().select("segment", "change").row(0) == ("area = a", pytest.approx(3))


def test_an_id_is_refused_as_such(quick_engine):
    frame = rows(1200).with_columns(customer=pl.int_range(1200))
    with pytest.raises(rl.RegimelensError, match=r"'customer' has over 1,000 .* an id .* cluster="):
        quick_engine.summarize(frame, by="customer")
