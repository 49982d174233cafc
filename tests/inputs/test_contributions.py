"""Raw arrays of the tree libraries, against shap's reading of the same models."""

import catboost
import lightgbm
import numpy as np
import pytest
import shap
import xgboost
from sklearn.ensemble import RandomForestClassifier

import regimelens as rl

X = np.random.default_rng(0).normal(size=(200, 3)) * [3, 2, 1]
NAMES, LABELS = ["x", "y", "z"], ["a"] * 200


def contributions(library, y):
    if library == "xgboost":
        model = xgboost.XGBClassifier(n_estimators=5, n_jobs=1).fit(X, y)
        return model, model.get_booster().predict(xgboost.DMatrix(X), pred_contribs=True)
    if library == "lightgbm":
        model = lightgbm.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1).fit(X, y)
        return model, model.booster_.predict(X, pred_contrib=True)
    if library == "catboost":
        model = catboost.CatBoostClassifier(5, verbose=0, allow_writing_files=False).fit(X, y)
        return model, model.get_feature_importance(catboost.Pool(X), type="ShapValues")
    model = RandomForestClassifier(5, random_state=0).fit(X, y)
    return model, shap.TreeExplainer(model).shap_values(X)


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost", "shap"])
@pytest.mark.parametrize("classes", [2, 3, 4])
def test_real_output_with_as_many_classes_as_features_or_one_more(library, classes):
    model, raw = contributions(library, np.argsort(np.argsort(X.sum(axis=1))) * classes // 200)
    expected = np.abs(shap.TreeExplainer(model)(X).values).mean(axis=0)
    layout = getattr(rl.layouts, library)(NAMES)

    def found(output):
        return rl.per_regime_importance(raw, layout, LABELS, output=output)["a"]

    if expected.ndim == 1:
        np.testing.assert_allclose(found(None), expected, rtol=1e-5)
        return
    np.testing.assert_allclose(found(1), expected[:, 1], rtol=1e-5)
    np.testing.assert_allclose(found("sum"), expected.sum(axis=1), rtol=1e-5)
    with pytest.raises(rl.RegimelensError, match=f"for {classes} classes"):
        found(None)


@pytest.mark.parametrize("shape", [(200, 3, 4), (200, 3, 3), (200, 5, 4)])
def test_an_ambiguous_axis_is_never_guessed(shape):
    with pytest.raises(rl.RegimelensError, match="which axis"):
        rl.per_regime_importance(np.ones(shape), NAMES, LABELS, output=0)


def test_a_wrong_shape_is_explained():
    with pytest.raises(rl.RegimelensError, match=r"XGBoost gives shape \(n, 4\) or \(n, K, 4\)"):
        rl.per_regime_importance(X, rl.layouts.xgboost(NAMES), LABELS)


def test_summed_classes_have_no_sign():
    raw = np.array([[[-1.0, 1], [-3, 3]]] * 4)
    table = rl.summarize(
        raw, features=rl.layouts.shap(["x", "y"]), regime=[0] * 4, output="sum"
    ).importance()
    assert table.importance.tolist() == [2, 6]
    assert table.signed_mean.isna().all()
