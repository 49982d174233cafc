"""A plain function from rows to predictions, or a bound method of a model."""

from collections.abc import Callable
from typing import Any

from .classes import classes_of, describe
from .estimators import fitted_names, refuse_labels
from .model import Model
from .reader import Reader
from .readers import is_from_a_library, reader_of, require_fitted

_METHOD_SCALES = {
    "predict_proba": "probability",
    "predict_log_proba": "log",
    "decision_function": "raw score",
}


def _read(function: Callable[[Any], Any]) -> Model:
    """A bound method such as `model.predict_proba` still tells us the columns and classes."""
    owner = getattr(function, "__self__", None)
    name = getattr(function, "__name__", type(function).__name__)
    scale = _METHOD_SCALES.get(name, "prediction")
    if owner is None:
        return Model(function, description=f"function {name}", is_function=True, scale=scale)
    require_fitted(owner)
    if name == "predict":
        refuse_labels(owner)
    # One-against-one scores belong to pairs of classes.
    pairwise = scale == "raw score" and getattr(owner, "decision_function_shape", "") == "ovo"
    adapt = reader_of(owner).adapter(owner)
    return Model(
        lambda rows: function(adapt(rows)),
        description=f"{describe(owner)}.{name}",
        is_library_code=is_from_a_library(owner),
        scale=scale,
        names=fitted_names(owner),
        classes=None if pairwise or scale == "prediction" else classes_of(owner),
    )


READER = Reader(recognises=lambda model: True, can_read=callable, read=_read)
