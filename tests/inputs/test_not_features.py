"""Base values and raw inputs are never ranked in silence, nor a feature left out in silence."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression

import regimelens as rl
from tests.support import by_regime, close, read

X, Y = np.random.default_rng(0).normal(size=(2, 2000))
FIRST = np.arange(2000) < 1000
# The leaders swap, which moves half the importance.
SWAP = pl.DataFrame(
    {"r": np.where(FIRST, "a", "b"), "x": X * np.where(FIRST, 3, 1), "y": Y * np.where(FIRST, 1, 3)}
)
BASE = pl.lit(150.0)
SPELLINGS = ["base_values", "(Intercept)", "expected value", "Base.Value", "<BIAS>", "BaseValue"]


def importances(frame, names):
    return {r: {x: own[x].abs().mean() for x in names} for (r,), own in frame.group_by("r")}


def test_known_spellings_of_the_base_value_do_not_hide_a_swap(engine):
    rows = SWAP.with_columns(BASE.alias(name) for name in SPELLINGS)
    stability = engine.summarize(rows, backend="polars").stability()
    assert stability["verdict"].to_list() == ["changed"]
    assert engine.importance(rows) == close(importances(SWAP, "xy"))


@pytest.mark.parametrize("name", SPELLINGS)
def test_they_are_known_behind_an_affix_and_in_a_long_table(name):
    rows = SWAP.with_columns(BASE.alias(name))
    marked = rows.rename(lambda x: x if x == "r" else f"phi_{x}")
    for data, layout in [
        (marked, rl.layouts.columns(prefix="phi_")),
        (rows.unpivot(index="r", variable_name="feature"), rl.layouts.long()),
    ]:
        found = rl.per_regime_importance(data, layout, regime="r")
        assert by_regime(found) == close(importances(SWAP, "xy"))


def test_any_other_constant_is_named(engine):
    rows = SWAP.with_columns(phi0=-BASE, unused=0.0)
    for call in (engine.summarize, engine.importance):
        with pytest.raises(rl.RegimelensError, match=r"'phi0' would be ranked.*constant"):
            call(rows)
        call(rows, features=["x", "y", "phi0"])


@pytest.mark.parametrize(
    ("call", "named", "advice"),
    [
        (lambda f: rl.summarize(f.drop("r").to_numpy(), regime=f["r"]), "x2", "where the bias is"),
        (lambda f: rl.per_regime_importance(f.filter(r="a"), regime="r"), "phi0", "the others"),
        (lambda f: rl.detect_breaks(f, time=range(2000)), "phi0", "the others"),
        (
            lambda f: rl.summarize(f.with_columns(phi0=BASE + pl.Series(FIRST)), regime="r"),
            "phi0",
            "the others",
        ),
        (
            lambda f: rl.per_regime_importance(
                f.select("r", v=pl.concat_list("phi0", "x", "y")).lazy(),
                rl.layouts.vector("v", ["x", "y"], bias="last"),
                regime="r",
            ),
            "x",
            "where the bias is",
        ),
        (
            lambda f: rl.summarize(
                f.with_row_index().unpivot(index=["r", "index"], variable_name="feature"),
                regime="r",
                features=rl.layouts.long(row="index"),
            ),
            "phi0",
            "its lines",
        ),
    ],
    ids=["array", "one regime", "breaks", "a model per regime", "bias at the other end", "long"],
)
def test_a_constant_is_named_wherever_it_stands(call, named, advice):
    with pytest.raises(rl.RegimelensError, match=f"'{named}' would be ranked.*constant.*{advice}"):
        call(SWAP.with_columns(phi0=BASE))


def test_equal_means_or_an_even_start_are_no_constant(quick_engine):
    late = np.r_[np.ones(1200), np.tile([0.0, 5.0], 400)]
    rows = SWAP.with_columns(r=pl.lit("a"), sign=np.sign(X), late=late)
    assert quick_engine.importance(rows)["a"]["sign"] == 1


@pytest.mark.parametrize("name", ["expected_value", "bias"])
def test_a_models_own_input_or_group_may_be_named_like_a_base_value(name):
    inputs = SWAP.rename({"x": name})
    model = LinearRegression().fit(inputs.drop("r"), inputs[name] + 2 * inputs["y"])
    found = rl.per_regime_importance(rl.with_shap(inputs, model), regime="r")
    assert found["feature"].to_list() == [name, "y"]
    model = LinearRegression().fit(SWAP.drop("r"), X)
    grouped = rl.with_shap(SWAP, model, groups={name: ["x"]})
    assert rl.per_regime_importance(grouped, regime="r")["feature"].to_list() == [name, "y"]


def test_linear_shap_keeps_other_floats_apart(engine):
    rows, coef = SWAP.with_columns(price=1000 + X), {"x": 2, "y": -1}
    with pytest.raises(rl.RegimelensError, match=r"'price' would pass through.*prefix='shap_'"):
        rl.linear_shap(coef, engine.frame(rows))
    kept = rl.linear_shap(coef, engine.frame(rows), prefix="shap_")
    assert read(kept).drop("shap_x", "shap_y").equals(rows)
    values = SWAP.with_columns((pl.col(x) - pl.col(x).mean()) * coef[x] for x in coef)
    found = rl.per_regime_importance(kept, rl.layouts.columns(prefix="shap_"), regime="r")
    assert by_regime(found) == close(importances(values, "xy"))
    with pytest.raises(rl.RegimelensError, match="two columns named 'shap_x'"):
        rl.linear_shap({"x": 1}, kept, prefix="shap_")


@pytest.mark.parametrize("name", ["X_EXPLANATION", "x_shap", "SHAP_X"])
def test_inputs_beside_marked_values_are_left_out(name):
    found = rl.per_regime_importance(SWAP.rename({"y": name}), regime="r")
    assert found["feature"].str.to_lowercase().to_list() == ["x"]
    assert found["a"].item() == pytest.approx(np.abs(Y[FIRST]).mean())


def test_two_models_values_in_one_frame_are_not_ranked_together():
    model = LinearRegression().fit(SWAP.drop("r"), X)
    both = rl.with_shap(rl.with_shap(SWAP, model, prefix="old_"), model, prefix="new_")
    with pytest.raises(rl.RegimelensError, match="prefixes 'old_', 'new_'"):
        rl.summarize(both, regime="r")


def test_a_column_of_nothing_is_a_missing_feature(engine):
    rows = pa.table({"r": ["a", "a"], "x": [1.0, -3.0], "y": pa.nulls(2)})
    for features in (None, ["x", "y"]):
        with pytest.raises(rl.RegimelensError, match=r"Missing values .* in 'y' \(2\)"):
            engine.importance(rows, features)
    assert engine.importance(rows, missing="zero") == {"a": {"x": 2, "y": 0}}


@pytest.mark.parametrize("gap", [None, pd.NA, np.nan])
def test_so_is_a_pandas_column_of_any_kind_of_gap(gap):
    rows = pd.DataFrame({"r": "a", "x": [1.0, -3.0], "y": pd.Series([gap, gap], dtype=object)})
    with pytest.raises(rl.RegimelensError, match=r"Missing values .* in 'y' \(2\)"):
        rl.summarize(rows, regime="r")
    for role in ("time", "weight", "cluster"):
        with pytest.raises(rl.RegimelensError, match=f"2 rows with a missing {role}"):
            rl.summarize(rows, regime="r", **{role: "y"})
