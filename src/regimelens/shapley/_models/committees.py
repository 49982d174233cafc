"""Estimators of scikit-learn whose output is a weighted sum of their members' outputs.

The sum is of predictions or of probabilities. A member that has a fast solver only before a link,
such as a boosted classifier, therefore leaves the wrapper without one.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._stats import Floats
from .._rows.adapters import null_text_as_nan
from .._rows.matrix import to_matrix
from . import sklearn
from .estimators import members_of, unwrapped
from .members import NoShortcutError, as_array, common_names, read_members, reader_of_wrappers
from .model import Model, Sum, Term
from .pipeline_steps import knows_none


def _voting(wrapper: Any) -> Model:
    members = read_members(wrapper)
    whole = _handing_rows_on(wrapper, members)
    weights = np.array(wrapper._weights_not_none or [1] * len(members), np.float64)
    weights /= weights.sum()
    if whole.classes is None:
        return _summing(whole, members, _of_regressors(members, weights))
    if any(len(member.classes or ()) != len(whole.classes) for member in members):
        raise NoShortcutError
    # The wrapper adds columns by position, whatever a member calls its classes.
    numbered = [replace(member, classes=[*range(len(whole.classes))]) for member in members]
    return _summing(whole, members, _of_classifiers(numbered, weights, len(whole.classes)))


def _bagging(wrapper: Any) -> Model:
    members = [
        member.after(functools.partial(_take, columns), columns)
        for member, columns in zip(
            read_members(wrapper, wrapper.estimators_), wrapper.estimators_features_, strict=True
        )
    ]
    whole = replace(sklearn.READER.read(wrapper), transform=as_array)
    weights = np.full(len(members), 1 / len(members))
    if whole.classes is None:
        return _summing(whole, members, _of_regressors(members, weights))
    return _summing(whole, members, _of_classifiers(members, weights, len(whole.classes)))


def _take(columns: NDArray[np.intp], rows: Any) -> Any:
    return rows[:, columns]


def _stacking(wrapper: Any) -> Model:
    members, (final,) = read_members(wrapper), read_members(wrapper, [wrapper.final_estimator_])
    # The coefficients of a pipeline belong to what its steps make of the members' predictions.
    if final.coefficients is None or final.sources is not None or final.scale != "prediction":
        raise NoShortcutError
    if any(each.fast_outputs != 1 for each in (*members, final)):
        raise NoShortcutError
    weights, direct = np.split(final.coefficients[0], [len(members)])
    terms = _of_regressors(members, weights)[0].terms
    if wrapper.passthrough:
        inputs = Model(
            lambda rows: to_matrix(rows) @ direct,
            description=final.description,
            coefficients=direct[None],
        )
        terms.append(Term(inputs))
    intercept = final.predict(np.zeros_like(final.coefficients))[0, 0]
    whole = _handing_rows_on(wrapper, members)
    return _summing(whole, [*members, final], [Sum(terms, intercept)])


def _handing_rows_on(wrapper: Any, members: list[Model]) -> Model:
    """A wrapper by its own predictions. Missing text means what it does to the pipelines in it."""
    whole = replace(sklearn.READER.read(wrapper), names=common_names(wrapper, members))
    has_steps = any(member.sources is not None for member in members)
    if has_steps and not any(knows_none(unwrapped(each)) for each in members_of(wrapper)):
        return whole.after(null_text_as_nan, None)
    return whole


def _of_regressors(members: Sequence[Model], weights: Floats) -> list[Sum]:
    width = members[0].fast_outputs or 0
    if any(member.scale != "prediction" or member.fast_outputs != width for member in members):
        raise NoShortcutError
    pairs = list(zip(members, weights, strict=True))
    outputs = [None] if width == 1 else range(width)
    return [Sum([Term(member, output, weight) for member, weight in pairs]) for output in outputs]


def _of_classifiers(members: Sequence[Model], weights: Floats, classes: int) -> list[Sum]:
    """The members know the classes by number. One that never met a class adds nothing to it."""
    if any(member.scale != "probability" for member in members):
        raise NoShortcutError
    pairs = list(zip(members, weights, strict=True))
    return [
        Sum([Term(each, label, weight) for each, weight in pairs if label in (each.classes or ())])
        for label in range(classes)
    ]


def _summing(whole: Model, parts: list[Model], sums: list[Sum]) -> Model:
    return replace(whole, sums=sums, precision=max(part.precision for part in parts))


READER = reader_of_wrappers(
    {
        "VotingRegressor": _voting,
        "VotingClassifier": _voting,
        "BaggingRegressor": _bagging,
        "BaggingClassifier": _bagging,
        "StackingRegressor": _stacking,
    }
)
