"""What the class of an object tells, found without importing its library."""

from collections.abc import Hashable
from typing import Any

from ..._base import RegimelensError

PREDICTING = ("predict", "predict_proba", "predict_log_proba", "decision_function")
# A subclass may replace these methods, none of which runs when a fitted model predicts.
_APART_FROM_PREDICTING = {
    *("fit", "partial_fit", "_fit", "_run_search", "_validate_estimator", "_validate_y"),
    *("_get_estimator", "_set_oob_score_and_attributes", "_compute_oob_predictions"),
    *("score", "feature_importances_", "get_params", "set_params", "_more_tags"),
}


def inherits(model: Any, library: str, *names: str) -> bool:
    """Test for a library's class by name, so that the library need not be imported."""
    return any(
        kind.__name__ in names and kind.__module__.partition(".")[0] == library
        for kind in type(model).__mro__
    )


def library_of(model: Any) -> str:
    """The package that defines the model's own class. A subclass may predict in its own way."""
    return type(model).__module__.partition(".")[0]


def predicts_as(model: Any, *libraries: str) -> bool:
    """Whether a model runs only these libraries' code when it predicts.

    It does not if a subclass or the object itself adds a way to predict, or replaces any method
    that is not known to be harmless.
    """
    inherited: set[str] = set()
    own = {name for name, value in getattr(model, "__dict__", {}).items() if callable(value)}
    for kind in type(model).__mro__[:-1]:
        if kind.__module__.partition(".")[0] in libraries:
            inherited.update(vars(kind))
        else:
            own.update(name for name, value in vars(kind).items() if _is_code(name, value))
    replaced = own & {*inherited, *PREDICTING, "__getattribute__"}
    return bool(inherited) and replaced <= _APART_FROM_PREDICTING


def _is_code(name: str, value: Any) -> bool:
    """Whether this is a method or a property, apart from those that any subclass has of its own."""
    is_special = name.startswith("__") and name != "__getattribute__"
    is_routing = name.startswith("set_") and name.endswith("_request")
    return not is_special and not is_routing and (callable(value) or hasattr(value, "__get__"))


def describe(model: Any) -> str:
    """Name a model by its library and class."""
    return f"{library_of(model)}.{type(model).__name__}"


def classes_of(model: Any) -> list[Hashable] | None:
    """A classifier's labels as Python values."""
    classes = getattr(model, "classes_", None)
    if classes is None:
        return None
    labels = classes.tolist() if hasattr(classes, "tolist") else list(classes)
    if not all(isinstance(label, Hashable) for label in labels):
        raise RegimelensError(
            "The classifier has several targets. Pass a function that returns the "
            "probabilities of one, such as lambda X: model.predict_proba(X)[0]."
        )
    return labels or None
