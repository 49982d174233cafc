"""Compare a tree model's values with those of its library, and with the definition."""

import lightgbm
import numpy as np
import xgboost
from sklearn import ensemble, tree

import regimelens as rl
from tests.shapley.examples import tree_model
from tests.shapley.reference import assert_close, by_intervention, shap


def fit(library, depth, seed, rows, target, weights=None):
    common = {"max_depth": depth, "random_state": seed}
    if library in ("xgboost", "lightgbm"):
        free = {"min_child_samples": 1, "num_leaves": 60} if library == "lightgbm" else {}
        model = tree_model(library, n_estimators=3, subsample=0.8, **common, **free)
    elif library == "histogram":
        model = tree_model(library, max_iter=3, min_samples_leaf=1, **common)
    elif library == "boosting":
        model = ensemble.GradientBoostingRegressor(n_estimators=3, subsample=0.8, **common)
    else:
        model = tree.DecisionTreeRegressor() if library == "tree" else tree_model(library)
    return model.set_params(**common).fit(rows, target, sample_weight=weights)


def own_values(model, rows):
    """Path-dependent values from the model's library or from shap, with the base value last."""
    if isinstance(model, xgboost.XGBModel):
        matrix = xgboost.DMatrix(rows, missing=model.missing, enable_categorical=True)
        return model.get_booster().predict(matrix, pred_contribs=True)
    if isinstance(model, lightgbm.LGBMModel):
        return model.booster_.predict(rows, pred_contrib=True)
    explainer = shap.TreeExplainer(model)
    values = explainer.shap_values(rows, check_additivity=False)
    return np.column_stack([values, np.full(len(rows), explainer.expected_value)])


def precision(model):
    return 1e-5 if isinstance(model, xgboost.XGBModel) else 1e-9


def predictor(model):
    return model.booster_.predict if isinstance(model, lightgbm.LGBMModel) else model.predict


def assert_as_library(model, rows, given=None):
    ours = rl.explain(model, rows if given is None else given)
    assert ours.method == "tree_path_dependent"
    both = np.column_stack([ours.values, ours.base_values])
    assert_close(both, own_values(model, rows), precision(model))


def assert_as_defined(model, rows, background, groups=None):
    named = groups and {f"g{number}": group for number, group in enumerate(groups)}
    ours = rl.explain(model, rows, background=background, groups=named)
    predict = predictor(model)
    expected = by_intervention(predict, rows, background, groups)
    both = np.column_stack([expected, np.full(len(rows), predict(background).mean())])
    assert_close(np.column_stack([ours.values, ours.base_values]), both, precision(model))
