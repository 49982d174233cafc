"""`method=` gives the values of `explain` with that method, wherever a model is taken."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge

import regimelens as rl

CELLS = np.random.default_rng(0).normal(size=(100, 2)) @ [[1, 1], [0, 1]]
INPUTS = pl.DataFrame(CELLS, ["a", "b"])
ROWS = INPUTS.with_columns(r=pl.int_range(100) // 50)
FOREST = RandomForestRegressor(3, max_depth=4, random_state=0).fit(INPUTS, CELLS.prod(axis=1))
RIDGE = Ridge().fit(INPUTS, CELLS.sum(axis=1))

each_method = pytest.mark.parametrize(
    ("model", "method"),
    [(FOREST, "tree_path_dependent"), (FOREST, "exact"), (RIDGE, "linear"), (RIDGE, "exact")],
)


def summarize(rows, **options):
    return rl.summarize(rows, regime="r", **options)


def diagnose(rows, **options):
    return rl.diagnose(rows, regime="r", baseline=0, bins=3, **options)


def test_the_methods_of_the_forest_give_different_values():
    paths, exact = (rl.explain(FOREST, INPUTS, method=x).values for x in ("auto", "exact"))
    assert np.abs(paths - exact).max() > 0.1


@each_method
@pytest.mark.parametrize("rows", [ROWS, ROWS.lazy()], ids=["eager", "lazy"])
def test_with_shap_and_summarize_use_the_method(model, method, rows):
    expected = rl.explain(model, INPUTS, method=method).values
    explained = rl.with_shap(rows, model, method=method).lazy().collect()
    assert_allclose(explained.select("shap_a", "shap_b"), expected, atol=1e-12)
    summary = summarize(rows, model=model, method=method, backend="polars")
    assert summary.about["method"] == method
    found = summary.importance().sort("regime", "feature")["importance"]
    assert_allclose(found, np.abs(expected).reshape(2, 50, 2).mean(axis=1).ravel())


@each_method
def test_diagnose_uses_the_method(model, method):
    explanation = rl.explain(model, INPUTS, method=method)
    stored = ROWS.with_columns(shap_a=explanation.values[:, 0], shap_b=explanation.values[:, 1])
    options = {"model": model, "method": method, "backend": "polars"}
    expected = diagnose(stored).split().sort("feature")["change"]
    for diagnosis in (
        diagnose(ROWS, **options),
        diagnose(stored, **options),
        rl.diagnose(explanation, regime=ROWS["r"], baseline=0, bins=3, **options),
    ):
        assert_allclose(diagnosis.split().sort("feature")["change"], expected)


@pytest.mark.parametrize("call", [summarize, diagnose])
def test_a_method_without_a_model_is_refused(call):
    with pytest.raises(rl.RegimelensError, match="method= needs a model"):
        call(ROWS, method="exact")


@pytest.mark.parametrize("call", [summarize, diagnose, rl.with_shap])
@pytest.mark.parametrize(("method", "message"), [("fast", "Use one of"), ("linear", "not apply")])
def test_a_method_that_is_unknown_or_does_not_apply_is_refused(call, method, message):
    with pytest.raises(rl.RegimelensError, match=message):
        call(ROWS, model=FOREST, method=method)
