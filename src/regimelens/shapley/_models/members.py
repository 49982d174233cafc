"""What the readers of wrappers share about the models inside one.

A wrapper is read through its members only if every one has a fast solver. Otherwise it is
explained by its own predictions, like any estimator. Either way it keeps its own description.

The default method of a sum of members is "linear" if all are linear, "tree_path_dependent" if all
are trees, and "exact" for a mixture. A subclass counts as its class of scikit-learn if it replaces
only methods such as `fit` and `score`, as imbalanced-learn's do.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw

from ..._base import RegimelensError
from .._rows.matching import are_placeholders
from .._rows.matrix import Categories
from .._rows.tables import Rows
from . import sklearn
from .classes import describe, inherits, predicts_as
from .estimators import fitted_names, members_of, spelt_alike
from .model import Model
from .reader import Reader
from .readers import learnt_categories, read_model


class NoShortcutError(Exception):
    """A wrapper's values cannot be had from its members."""


def reader_of_wrappers(shortcuts: Mapping[str, Callable[[Any], Model]]) -> Reader:
    """A reader of scikit-learn's classes of these names, each with the function that reads it."""

    def read(wrapper: Any) -> Model:
        if not predicts_as(wrapper, "sklearn"):
            return sklearn.READER.read(wrapper)
        name = next(name for name in shortcuts if inherits(wrapper, "sklearn", name))
        return by_shortcut(wrapper, shortcuts[name])

    return replace(
        sklearn.READER,
        recognises=lambda model: inherits(model, "sklearn", *shortcuts),
        read=read,
        categories=_categories,
    )


def by_shortcut(wrapper: Any, shortcut: Callable[[Any], Model]) -> Model:
    """Read a wrapper through its members if that gives it a fast solver."""
    try:
        known = shortcut(wrapper)
    except (NoShortcutError, RegimelensError):  # A wrapper can use a model that we refuse alone.
        return sklearn.READER.read(wrapper)
    if known.fast_outputs is None:
        return sklearn.READER.read(wrapper)
    return replace(known, description=describe(wrapper), learnt=None)


def read_members(wrapper: Any, estimators: Sequence[Any] | None = None) -> list[Model]:
    """Read some estimators, or else `members_of` the wrapper, and require fast solvers."""
    members = []
    for estimator in members_of(wrapper) if estimators is None else estimators:
        members.append(read_model(estimator))
        if members[-1].fast_outputs is None:
            raise NoShortcutError
    if not members:
        raise NoShortcutError
    return members


def common_names(wrapper: Any, members: list[Model]) -> list[str] | None:
    """The columns of a wrapper that hands its rows on as they are.

    Members are read by position, so all must take the same columns in the same order. Frozen ones
    need not.
    """
    lists = [names for names in (fitted_names(wrapper), *(m.names for m in members)) if names]
    named = [names for names in lists if not are_placeholders(names)]
    spellings = {spelt_alike(names) for names in named}
    if len(spellings) > 1 or len({len(names) for names in lists}) > 1:
        raise NoShortcutError
    return next(iter(named or lists), None)


def as_array(rows: Any) -> Any:
    """Rows as a wrapper hands them on if it takes them out of their frame."""
    frame = nw.from_native(rows, pass_through=True)
    return frame.to_numpy() if isinstance(frame, nw.DataFrame) else rows


def _categories(wrapper: Any, rows: Rows) -> dict[int, Categories]:
    try:
        common_names(wrapper, read_members(wrapper))
    except (NoShortcutError, RegimelensError):  # The members' positions may not be the wrapper's.
        return {}
    found: dict[int, Categories] = {}
    for estimator in members_of(wrapper):
        found |= learnt_categories(estimator, rows)
    return found
