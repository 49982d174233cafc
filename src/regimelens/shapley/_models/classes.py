"""What the class of an object tells, found without importing its library."""

from collections.abc import Hashable
from typing import Any

from ..._base import RegimelensError


def inherits(model: Any, library: str, *names: str) -> bool:
    """Test for a library's class by name, so that the library need not be imported."""
    return any(
        kind.__name__ in names and kind.__module__.partition(".")[0] == library
        for kind in type(model).__mro__
    )


def library_of(model: Any) -> str:
    """The package that defines the model's own class. A subclass may predict in its own way."""
    return type(model).__module__.partition(".")[0]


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
