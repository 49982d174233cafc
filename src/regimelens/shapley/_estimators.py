"""Recognise a model: a booster, a scikit-learn estimator or pipeline, or a plain function."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from regimelens._base.errors import RegimelensError
from regimelens._base.forks import fork_safe
from regimelens._stats.moments import Floats
from regimelens.shapley._boosters import is_booster, read_booster
from regimelens.shapley._conform import (
    for_sklearn,
    labels_via_pandas,
    null_text_as_nan,
    without_arrow,
)
from regimelens.shapley._matrix import to_matrix_if_frame
from regimelens.shapley._model import Model, classes_of, describe, inherits, library_of, unnamed
from regimelens.shapley._numbers import DOUBLE, SINGLE, finite
from regimelens.shapley._pipelines import knows_none, trace
from regimelens.shapley._trees.ensemble import Ensemble, UnreadableError
from regimelens.shapley._trees.from_sklearn import reader_for

_LINEAR_MODULES = tuple(
    f"sklearn.{name}"
    for name in ("linear_model", "svm", "discriminant_analysis", "cross_decomposition")
)
_BOOSTED = ("BaseGradientBoosting", "BaseHistGradientBoosting")
_METHOD_SCALES = {
    "predict_proba": "probability",
    "predict_log_proba": "log",
    "decision_function": "raw score",
}


@fork_safe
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


def is_fitted(model: Any) -> bool:
    """Whether a model has been fitted. One that cannot say is taken to be."""
    if isinstance(model, type):
        return False
    if inherits(model, "catboost", "CatBoost"):
        return bool(model.is_fitted())
    if library_of(model) == "sklearn" and hasattr(model, "steps"):
        return True  # Its last step is checked in turn.
    if hasattr(model, "__sklearn_is_fitted__"):
        return bool(model.__sklearn_is_fitted__())
    if library_of(model) == "sklearn" and inherits(model, "sklearn", "BaseEstimator"):
        return any(name.endswith("_") for name in vars(model))
    return True


def _require_fitted(model: Any) -> None:
    if not is_fitted(model):
        raise RegimelensError("The model is not fitted. Call its fit method first.")


def _names(model: Any) -> list[str] | None:
    if booster := read_booster(model):
        return booster.names
    if library_of(model) == "sklearn" and hasattr(model, "best_estimator_"):
        return _names(model.best_estimator_)
    names = getattr(model, "feature_names_in_", None)
    if names is not None:
        return [str(name) for name in names]
    return unnamed(model.n_features_in_) if hasattr(model, "n_features_in_") else None


def _function(function: Callable[[Any], Any]) -> Model:
    """A bound method such as `model.predict_proba` still tells us the columns and classes."""
    owner = getattr(function, "__self__", None)
    name = getattr(function, "__name__", type(function).__name__)
    scale = _METHOD_SCALES.get(name, "prediction")
    if owner is None:
        return Model(function, description=f"function {name}", is_function=True, scale=scale)
    _require_fitted(owner)
    if name == "predict":
        _refuse_labels(owner)
    # One-against-one scores belong to pairs of classes.
    pairwise = scale == "raw score" and getattr(owner, "decision_function_shape", "") == "ovo"
    return Model(
        _fed(function, owner),
        description=f"{describe(owner)}.{name}",
        scale=scale,
        names=_names(owner),
        classes=None if pairwise or scale == "prediction" else classes_of(owner),
    )


def _fed(method: Callable[[Any], Any], owner: Any) -> Callable[[Any], Any]:
    """Hand a method its rows in a form that any booster behind it survives."""
    if inherits(owner, "xgboost", "Booster"):
        import xgboost

        names = owner.feature_names
        return lambda rows: method(
            xgboost.DMatrix(labels_via_pandas(rows), feature_names=names, enable_categorical=True)
        )
    parts = [owner, *(owner.get_params().values() if library_of(owner) == "sklearn" else ())]
    if any(map(is_booster, parts)):
        return lambda rows: method(labels_via_pandas(rows))
    if library_of(owner) == "sklearn":
        return lambda rows: method(without_arrow(rows))
    return method


def unwrapped(model: Any) -> Any:
    """The estimator that predicts for a search or a frozen model, or else the model itself."""
    if inherits(model, "sklearn", "FrozenEstimator"):
        return unwrapped(model.estimator)
    return unwrapped(model.best_estimator_) if hasattr(model, "best_estimator_") else model


def last_step(model: Any) -> Any:
    """The estimator that has the last word in a pipeline, a search or a frozen model."""
    model = unwrapped(model)
    return last_step(model.steps[-1][1]) if inherits(model, "sklearn", "Pipeline") else model


def _refuse_labels(owner: Any) -> None:
    """Refuse a `predict` that returns names of things, which only look like numbers."""
    model = last_step(owner)
    if inherits(model, "sklearn", "ClusterMixin", "BaseMixture"):
        raise RegimelensError(
            f"{type(model).__name__} predicts the number of a cluster, which measures nothing. "
            "Pass a function for membership of one, such as lambda X: model.predict(X) == 2."
        )
    if inherits(model, "sklearn", "OutlierMixin"):
        raise RegimelensError(
            f"{type(model).__name__} predicts the label -1 or 1. Pass the model itself, to explain "
            "its outlier score."
        )
    # A label of 0 or 1 is also the indicator of a class, and a bare CatBoost predicts scores.
    if classes_of(model) not in (None, [0, 1]) and describe(model) != "catboost.CatBoost":
        raise RegimelensError(
            f"{type(model).__name__} predicts a class label, which measures nothing. Pass the "
            "model itself with output=, or a function such as lambda X: model.predict(X) == label."
        )


def _pipeline(pipeline: Any) -> Model:
    """Explain the raw columns, on the scale that the last step alone would have."""
    last = read_model(pipeline.steps[-1][1])
    steps = [step for _, step in pipeline.steps[:-1] if step not in (None, "passthrough")]
    if not steps:
        return last

    names = _names(steps[0])
    sources = None if names is None else trace(steps, np.arange(len(names)))
    traced = sources is not None and len(sources) == len(last.names or ())
    # To steps that learnt NaN as missing, None would be one more category, and an unknown one.
    as_nan = traced and not any(map(knows_none, steps))

    def prepared(rows: Any) -> Any:
        rows = without_arrow(null_text_as_nan(rows) if as_nan else rows)
        return functools.reduce(lambda rows, step: step.transform(rows), steps, rows)

    whole = Model(
        lambda rows: last.function(prepared(rows)),
        description=f"{describe(pipeline)} ending in {last.description}",
        scale=last.scale,
        names=names,
        classes=last.classes,
    )
    if sources is None or not traced:
        return whole
    return replace(
        last,
        function=whole.function,
        description=whole.description,
        names=names,
        transform=lambda rows: last.transform(prepared(rows)),
        sources=sources if last.sources is None else sources[last.sources],
    )


def _estimator(model: Any) -> Model:
    classes, coefficients = classes_of(model), _coefficients(model)
    function, scale = _output(model, linear=coefficients is not None)
    pairwise = getattr(model, "decision_function_shape", "") == "ovo" and len(classes or ()) > 2
    read = reader_for(model) if library_of(model) == "sklearn" else None
    numeric = read is not None or coefficients is not None
    single = coefficients is not None and model.coef_.dtype == np.float32
    # One that was fitted on an array would warn of a frame's names, at every batch.
    adapted = for_sklearn if hasattr(model, "feature_names_in_") else to_matrix_if_frame

    @functools.cache
    def trees() -> tuple[Ensemble | None, str | None]:
        try:
            return read(model) if read else None, None
        except UnreadableError as error:
            return None, str(error)

    return Model(
        (lambda rows: function(adapted(rows))) if numeric else _fed(function, model),
        description=describe(model),
        scale=scale,
        names=_names(model),
        classes=None if pairwise and scale == "raw score" else classes,
        precision=SINGLE if single else DOUBLE,
        coefficients=coefficients,
        ensemble=lambda: trees()[0],
        pathless=lambda: trees()[1],
    )


def _output(model: Any, *, linear: bool) -> tuple[Callable[[Any], Any], str]:
    """The number to explain, before any link, and its scale."""
    classes = classes_of(model)
    if classes and (linear or inherits(model, "sklearn", *_BOOSTED)):
        logistic = getattr(model, "loss", None) == "log_loss" or inherits(
            model, "sklearn", "LogisticRegression", "LinearDiscriminantAnalysis"
        )
        return model.decision_function, "log-odds" if logistic and len(
            classes
        ) == 2 else "raw score"
    if hasattr(model, "predict_proba"):
        return model.predict_proba, "probability"
    if inherits(model, "sklearn", "IsolationForest"):
        return lambda rows: np.log(-model.score_samples(rows)), "log"
    if hasattr(model, "decision_function") and (
        classes or inherits(model, "sklearn", "OutlierMixin")
    ):
        return model.decision_function, "raw score"
    if classes:
        raise RegimelensError(
            "The classifier gives labels but no probabilities or scores. Pass a function that "
            "returns a number, such as lambda X: model.predict(X) == label."
        )
    _refuse_labels(model)
    if _has_log_link(model):
        return lambda rows: np.log(model.predict(rows)), "log"
    return model.predict, "prediction"


def _coefficients(model: Any) -> Floats | None:
    """Trust `coef_` only on classes known to be linear: elsewhere it can mean anything."""
    if not type(model).__module__.startswith(_LINEAR_MODULES) or not hasattr(model, "coef_"):
        return None
    if inherits(model, "sklearn", "BaseSVC") and len(model.classes_) > 2:
        return None  # Its coefficients are per pair of classes, and its scores count votes.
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
