"""An estimator of scikit-learn, or any other object with `predict` or `predict_proba`."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._base import RegimelensError
from ..._stats import Floats
from .._numbers import DOUBLE, SINGLE, finite
from .._rows.adapters import for_sklearn
from .._rows.matrix import Categories, to_matrix_if_frame
from .._rows.tables import Rows
from .classes import classes_of, describe, inherits, library_of, predicts_as
from .ensemble import Ensemble, UnreadableError
from .estimators import estimator_adapter, fitted_names, refuse_labels
from .model import Model
from .pipeline_steps import encoder_labels
from .reader import Reader, says_it_is_fitted
from .readers import is_from_a_library, reader_of
from .sklearn_trees import tree_reader

_LINEAR_MODULES = tuple(
    f"sklearn.{name}"
    for name in ("linear_model", "svm", "discriminant_analysis", "cross_decomposition")
)
_LOGISTIC = ("LogisticRegression", "LinearDiscriminantAnalysis")
_BOOSTED = ("BaseGradientBoosting", "BaseHistGradientBoosting")


def _read(model: Any) -> Model:
    classes, coefficients = classes_of(model), _coefficients(model)
    function, scale = _output(model, linear=coefficients is not None)
    pairwise = getattr(model, "decision_function_shape", "") == "ovo" and len(classes or ()) > 2
    read_trees = tree_reader(model) if _is_plain(model) else None
    is_single = coefficients is not None and model.coef_.dtype == np.float32
    if read_trees is None and coefficients is None:
        adapt = reader_of(model).adapter(model)
    elif hasattr(model, "feature_names_in_"):
        adapt = for_sklearn
    else:  # A model that was fitted on an array would warn of a frame's names, at every batch.
        adapt = to_matrix_if_frame

    @functools.cache
    def trees() -> tuple[Ensemble | None, str | None]:
        try:
            return read_trees(model) if read_trees else None, None
        except UnreadableError as error:
            return None, str(error)

    return Model(
        lambda rows: function(adapt(rows)),
        description=describe(model),
        is_library_code=is_from_a_library(model),
        scale=scale,
        softmax=scale == "raw score" and _is_multinomial(model),
        names=fitted_names(model),
        classes=None if pairwise and scale == "raw score" else classes,
        precision=SINGLE if is_single else DOUBLE,
        coefficients=coefficients,
        ensemble=lambda: trees()[0],
        pathless=lambda: trees()[1],
    )


def _is_plain(model: Any) -> bool:
    """Whether this is a fitted estimator that predicts by scikit-learn's code alone."""
    return predicts_as(model, "sklearn") and _has_learnt(model)


def _has_learnt(model: Any) -> bool:
    return any(name.endswith("_") for name in vars(model))


def _output(model: Any, *, linear: bool) -> tuple[Callable[[Any], Any], str]:
    """The number to explain, before any link, and its scale."""
    classes = classes_of(model)
    # A subclass's own probabilities need not follow from the scores that it inherits.
    boosted = inherits(model, "sklearn", *_BOOSTED) and not _has_own_probabilities(model)
    if classes and (linear or boosted):
        logistic = getattr(model, "loss", None) == "log_loss" or inherits(
            model, "sklearn", *_LOGISTIC
        )
        scale = "log-odds" if logistic and len(classes) == 2 else "raw score"
        return model.decision_function, scale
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
    refuse_labels(model)
    if _has_log_link(model):
        return lambda rows: np.log(model.predict(rows)), "log"
    return model.predict, "prediction"


def _has_own_probabilities(model: Any) -> bool:
    method = getattr(model, "predict_proba", None)
    return method is not None and not getattr(method, "__module__", "").startswith("sklearn.")


def _coefficients(model: Any) -> Floats | None:
    """Trust `coef_` only on classes known to be linear: elsewhere it can mean anything."""
    if not _is_plain(model) or not hasattr(model, "coef_"):
        return None
    modules = (kind.__module__ for kind in type(model).__mro__)
    if not next(name for name in modules if name.startswith("sklearn.")).startswith(
        _LINEAR_MODULES
    ):
        return None
    if inherits(model, "sklearn", "BaseSVC") and len(model.classes_) > 2:
        return None  # Its coefficients are per pair of classes, and its scores count votes.
    coefficients = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
    return np.atleast_2d(finite(coefficients, "The model's coefficients"))


def _is_multinomial(model: Any) -> bool:
    """Other classifiers of several classes set each against the rest."""
    if inherits(model, "sklearn", *_BOOSTED):
        return len(classes_of(model) or ()) > 2
    settings = {getattr(model, name, None) for name in ("solver", "multi_class")}
    return inherits(model, "sklearn", *_LOGISTIC) and settings.isdisjoint({"liblinear", "ovr"})


def _has_log_link(model: Any) -> bool:
    if not _is_plain(model):
        return False
    if inherits(model, "sklearn", "TweedieRegressor"):
        return bool(model.link == "log" or (model.link == "auto" and model.power > 0))
    if inherits(model, "sklearn", "HistGradientBoostingRegressor"):
        return model.loss in {"poisson", "gamma"}
    return inherits(model, "sklearn", "PoissonRegressor", "GammaRegressor")


def _predicts(model: Any) -> bool:
    return hasattr(model, "predict") or hasattr(model, "predict_proba")


def _is_fitted(model: Any) -> bool:
    is_estimator = library_of(model) == "sklearn" and inherits(model, "sklearn", "BaseEstimator")
    if is_estimator and not hasattr(model, "__sklearn_is_fitted__"):
        return _has_learnt(model)
    return says_it_is_fitted(model)


def _categories(model: Any, rows: Rows) -> dict[int, Categories]:
    """A tree model that takes categories keeps an encoder of its own."""
    if getattr(model, "is_categorical_", None) is None:
        return {}
    learnt = encoder_labels(getattr(model, "_preprocessor", None), np.arange(rows.shape[1]))
    return {
        position: Categories(labels, numbers_are_codes=False) for position, labels in learnt.items()
    }


READER = Reader(
    library="sklearn",
    recognises=lambda model: library_of(model) == "sklearn" or _predicts(model),
    can_read=_predicts,
    read=_read,
    is_fitted=_is_fitted,
    adapter=estimator_adapter,
    categories=_categories,
)
