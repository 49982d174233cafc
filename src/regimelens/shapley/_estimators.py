"""Recognise a model: a booster, a scikit-learn estimator or pipeline, or a plain function."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from regimelens._errors import RegimelensError, require
from regimelens.shapley._boosters import read_booster
from regimelens.shapley._model import Model, classes_of, inherits, library_of, unnamed
from regimelens.shapley._numbers import Floats, finite

_LINEAR_MODULES = tuple(
    f"sklearn.{name}"
    for name in ("linear_model", "svm", "discriminant_analysis", "cross_decomposition")
)
_FORESTS = ("BaseDecisionTree", "ForestRegressor", "ForestClassifier")
_BOOSTED = ("BaseGradientBoosting", "BaseHistGradientBoosting")
_METHOD_SCALES = {
    "predict_proba": "probability",
    "predict_log_proba": "log",
    "decision_function": "raw score",
}


def read_model(model: Any) -> Model:
    """Find the function to explain, its scale, and any shortcut that is exact for it."""
    _require_fitted(model)
    if (booster := read_booster(model)) and not _overrides_prediction(model):
        return booster
    if library_of(model) == "sklearn":
        if inherits(model, "sklearn", "FrozenEstimator"):
            return read_model(model.estimator)
        if hasattr(model, "best_estimator_"):
            return read_model(model.best_estimator_)
        if inherits(model, "sklearn", "Pipeline"):
            return _pipeline(model)
    if hasattr(model, "predict") or hasattr(model, "predict_proba"):
        return _estimator(model)
    if callable(model):
        return _function(model)
    raise RegimelensError(
        f"The model is a {type(model).__name__}, which has no predict method and cannot be "
        "called. Pass a fitted model, or a function from rows to predictions."
    )


def _overrides_prediction(booster: Any) -> bool:
    """A subclass that clips or calibrates its output is no longer the sum of its trees."""
    methods = [getattr(booster, name, booster.predict) for name in ("predict", "predict_proba")]
    libraries = {method.__module__.partition(".")[0] for method in methods}
    return not libraries <= {"xgboost", "lightgbm", "catboost"}


def _require_fitted(model: Any) -> None:
    if isinstance(model, type):
        fitted = False
    elif inherits(model, "catboost", "CatBoost"):
        fitted = model.is_fitted()
    elif library_of(model) == "sklearn" and hasattr(model, "steps"):
        fitted = True  # Its last step is checked in turn.
    elif hasattr(model, "__sklearn_is_fitted__"):
        fitted = model.__sklearn_is_fitted__()
    else:
        fitted = library_of(model) != "sklearn" or any(name[-1] == "_" for name in vars(model))
    if not fitted:
        raise RegimelensError("The model is not fitted. Call its fit method first.")


def _names(model: Any) -> list[str] | None:
    if booster := read_booster(model):
        return booster.names
    names = getattr(model, "feature_names_in_", None)
    return None if names is None else [str(name) for name in names]


def _function(function: Callable[[Any], Any]) -> Model:
    """A bound method such as `model.predict_proba` still tells us the columns and classes."""
    owner = getattr(function, "__self__", None)
    _require_fitted(owner)
    scale = _METHOD_SCALES.get(getattr(function, "__name__", ""))
    if scale is None:
        return Model(function, names=_names(owner))
    # One-against-one scores belong to pairs of classes.
    pairwise = scale == "raw score" and getattr(owner, "decision_function_shape", "") == "ovo"
    return Model(function, scale, _names(owner), None if pairwise else classes_of(owner))


def _pipeline(pipeline: Any) -> Model:
    """Explain the raw columns, on the scale that the last step alone would have."""
    last = read_model(pipeline.steps[-1][1])
    steps = [step for _, step in pipeline.steps[:-1] if step not in (None, "passthrough")]
    if not steps:
        return last

    def function(rows: Any) -> Any:
        for step in steps:
            rows = step.transform(rows)
        return last.function(rows)

    return Model(function, last.scale, _names(steps[0]), last.classes)


def _estimator(model: Any) -> Model:
    classes, coefficients = classes_of(model), _coefficients(model)
    if classes and (coefficients is not None or inherits(model, "sklearn", *_BOOSTED)):
        logistic = getattr(model, "loss", None) == "log_loss" or inherits(
            model, "sklearn", "LogisticRegression", "LinearDiscriminantAnalysis"
        )
        scale = "log-odds" if logistic and len(classes) == 2 else "raw score"
        found = Model(model.decision_function, scale, _names(model), classes)
    elif hasattr(model, "predict_proba"):
        found = _function(model.predict_proba)
        found = replace(found, scale="probability", names=_names(model), classes=classes)
    elif classes and hasattr(model, "decision_function"):
        found = _function(model.decision_function)
    elif classes:
        raise RegimelensError(
            "The classifier gives labels but no probabilities or scores. Pass a function that "
            "returns a number, such as lambda X: model.predict(X) == label."
        )
    elif _has_log_link(model):
        found = Model(lambda rows: np.log(model.predict(rows)), "log", _names(model))
    else:
        found = Model(model.predict, names=_names(model))

    if found.names is None and hasattr(model, "n_features_in_"):
        found = replace(found, names=unnamed(model.n_features_in_))
    if library_of(model) == "sklearn" and inherits(model, "sklearn", *_FORESTS, *_BOOSTED):
        return replace(found, tree_shap=functools.partial(_tree_shap, model))
    return replace(found, coefficients=coefficients)


def _coefficients(model: Any) -> Floats | None:
    """Trust `coef_` only on classes known to be linear: elsewhere it can mean anything."""
    if not type(model).__module__.startswith(_LINEAR_MODULES) or not hasattr(model, "coef_"):
        return None
    if inherits(model, "sklearn", "BaseSVC") and len(model.classes_) > 2:
        return None  # Its coefficients are per pair of classes, and its scores count votes.
    if inherits(model, "sklearn", "OutlierMixin"):
        return None  # Its prediction is the sign of the linear score.
    coefficients = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
    return np.atleast_2d(finite(coefficients, "The model's coefficients"))


def _has_log_link(model: Any) -> bool:
    if library_of(model) != "sklearn":
        return False
    if inherits(model, "sklearn", "TweedieRegressor"):
        return bool(model.link == "log" or (model.link == "auto" and model.power > 0))
    if inherits(model, "sklearn", "HistGradientBoostingRegressor"):
        return model.loss in {"poisson", "gamma"}
    return inherits(model, "sklearn", "PoissonRegressor", "GammaRegressor")


def _tree_shap(model: Any, rows: Any) -> Floats:
    remedy = "Pass background= for exact interventional values instead."
    if np.any(getattr(model, "is_categorical_", None)):
        raise RegimelensError(f"shap reads this model's categorical splits as numeric. {remedy}")
    shap = require("shap", extra="shap", purpose="TreeSHAP for a scikit-learn model")
    try:
        explainer = shap.TreeExplainer(model, feature_perturbation="tree_path_dependent")
        values = explainer.shap_values(np.asarray(rows, dtype=np.float64), check_additivity=False)
    except (ValueError, AssertionError, NotImplementedError) as error:
        raise RegimelensError(f"shap cannot explain this model ({error}). {remedy}") from error
    values = np.atleast_3d(values)
    base = np.broadcast_to(explainer.expected_value, (len(values), 1, values.shape[2]))
    return np.concatenate([values, base], axis=1, dtype=np.float64)
