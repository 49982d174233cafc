import numpy as np
import pandas as pd
import polars as pl
import pytest
import shap
from sklearn.linear_model import LinearRegression

import regimelens as rl
from tests.support import by_regime, read

DATA = {"r": ["a", "a", "b", "b"], "x": [0, 2, 4, 10], "^X.*$": [1.0, 1.0, 1.0, 5.0], "id": [7] * 4}
COEF = {"^X.*$": -0.1, "x": 3}


def test_the_closed_form_the_exact_path_and_shap_agree():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 4))
    model = LinearRegression().fit(X, X @ [3, -2, 0.5, 0] + rng.normal(size=2000))
    values = rl.linear_shap(model.coef_, X)
    theirs = shap.LinearExplainer(model, shap.maskers.Independent(X, max_samples=2000))(X).values
    exact = rl.explain(model, X[:20], background=X, method="exact").values
    np.testing.assert_allclose(values, theirs, atol=1e-9, rtol=0)
    np.testing.assert_allclose(values[:20], exact, atol=1e-9, rtol=0)
    predicted = model.predict(X)
    np.testing.assert_allclose(values.sum(axis=1), predicted - predicted.mean(), atol=1e-9, rtol=0)


def test_features_are_replaced_and_the_rest_passes_through(engine):
    frame = engine.frame(DATA)
    result = rl.linear_shap(COEF, frame)
    assert type(result) is type(frame)
    expected = DATA | {
        "x": [-12, -6, 0, 18],
        "^X.*$": pytest.approx([0.1, 0.1, 0.1, -0.3], rel=1e-14),
    }
    assert {column.name: column.to_list() for column in read(result)} == expected
    assert by_regime(rl.per_regime_importance(result, ["x"], regime="r"))["a"] == {"x": 9}


@pytest.mark.parametrize(
    "background",
    [
        {"x": 1, "^X.*$": 0},
        pd.DataFrame({"x": [0, 2], "^X.*$": [0, 0]}),
        np.array([[0, 0], [0, 2]]),
    ],
)
def test_the_background_sets_the_centre(engine, background):
    result = rl.linear_shap(pd.Series(COEF), engine.frame(DATA), background=background)
    assert read(result)["x"].to_list() == [-3, 3, 9, 27]


def test_with_given_means_a_lazy_frame_is_not_run():
    def explode(batch):
        raise AssertionError("the plan ran")

    lazy = pl.LazyFrame({"x": [1.0]}).map_batches(explode)
    assert isinstance(rl.linear_shap({"x": 2}, lazy, background={"x": 0}), pl.LazyFrame)


def test_the_callers_frame_is_not_changed():
    frame = pd.DataFrame({"x": [0.0, 2.0]}, index=["p", "q"])
    assert rl.linear_shap([2], frame).to_dict() == {"x": {"p": -2, "q": 2}}
    assert frame["x"].tolist() == [0, 2]


@pytest.mark.parametrize(
    ("coef", "data", "message"),
    [
        ([1, 2], DATA, "2 coefficients, but 3 numeric columns"),
        ({"z": 1}, DATA, "no column 'z'"),
        ({"r": 1}, DATA, "must be numeric"),
        ({"x": np.nan}, DATA, "coef must be finite"),
        ({"x": 1}, {"x": [1.0, None]}, "missing values in 'x'"),
    ],
)
def test_bad_input_is_refused(engine, coef, data, message):
    with pytest.raises(rl.RegimelensError, match=message):
        rl.linear_shap(coef, engine.frame(data))
