"""The table of readers, and the questions that it answers about any model."""

import functools
from importlib import import_module
from typing import Any

from ..._base import RegimelensError, fork_safe
from .._rows.matrix import Categories
from .._rows.tables import Rows
from .classes import library_of
from .model import Model
from .reader import Reader

# Each is a module of this package that defines `READER`. The first that fits a model is taken.
# They are listed by name because a reader of wrappers comes back to this table for what is inside.
_MODULES = (
    *("xgboost", "lightgbm", "catboost", "spark"),
    *("wrappers", "pipelines", "delegates", "committees", "sklearn", "functions"),
)


@functools.cache
def all_readers() -> tuple[Reader, ...]:
    """The readers in order. None of them imports its library before it meets a model of it."""
    return tuple(import_module(f".{name}", __package__).READER for name in _MODULES)


def reader_of(model: Any) -> Reader:
    """The first reader that recognises an object. The last one recognises all."""
    return next(reader for reader in all_readers() if reader.recognises(model))


@fork_safe
def read_model(model: Any) -> Model:
    """Find the function to explain, its scale, and any shortcut that is exact for it."""
    require_fitted(model)
    for reader in all_readers():
        if reader.recognises(model) and reader.can_read(model):
            return reader.read(model)
    raise RegimelensError(
        f"The model is a {type(model).__name__}, which has no predict method and cannot be "
        "called. Pass a fitted model, or a function from rows to predictions."
    )


def is_booster(model: Any) -> bool:
    """Whether this is a model of a boosting library, or of a subclass."""
    return reader_of(model).is_booster


def read_booster(model: Any) -> Model | None:
    """Read a booster's trees, whatever a subclass does with their sum. None for other models."""
    reader = reader_of(model)
    return reader.read(model) if reader.is_booster else None


def is_from_a_library(model: Any) -> bool:
    """Whether a library in the table defines the model's own class."""
    return any(reader.library == library_of(model) for reader in all_readers())


def is_fitted(model: Any) -> bool:
    """Whether this is a fitted model, and not a class or a model that has yet to be fitted."""
    return not isinstance(model, type) and reader_of(model).is_fitted(model)


def require_fitted(model: Any) -> None:
    """Refuse a model that has not been fitted."""
    if not is_fitted(model):
        raise RegimelensError("The model is not fitted. Call its fit method first.")


def learnt_categories(model: Any, rows: Rows) -> dict[int, Categories]:
    """What the model learnt of each input that it takes as labels."""
    return reader_of(model).categories(model, rows)
