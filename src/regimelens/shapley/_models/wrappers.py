"""A search or a frozen model, whose output is that of the estimator inside it."""

from typing import Any

from .classes import inherits, library_of, predicts_as
from .estimators import estimator_adapter, is_wrapper, wrapped_by
from .members import by_shortcut
from .model import Model
from .reader import Reader
from .readers import is_fitted, learnt_categories, read_model


def _can_read(wrapper: Any) -> bool:
    """A subclass of another estimator may keep a `best_estimator_` without predicting by it."""
    hands_on = inherits(wrapper, "sklearn", "BaseSearchCV", "FrozenEstimator")
    return hands_on and predicts_as(wrapper, "sklearn")


def _read(wrapper: Any) -> Model:
    if library_of(wrapper) == "sklearn":
        return read_model(wrapped_by(wrapper))
    return by_shortcut(wrapper, lambda wrapper: read_model(wrapped_by(wrapper)))


READER = Reader(
    library="sklearn",
    recognises=is_wrapper,
    can_read=_can_read,
    read=_read,
    is_fitted=lambda wrapper: is_fitted(wrapped_by(wrapper)),
    adapter=estimator_adapter,
    categories=lambda wrapper, rows: learnt_categories(wrapped_by(wrapper), rows),
)
