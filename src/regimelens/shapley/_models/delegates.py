"""Estimators of scikit-learn that take each of their outputs from one model inside them."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._rows.adapters import without_arrow
from .classes import classes_of
from .estimators import fitted_names
from .members import NoShortcutError, as_array, common_names, read_members, reader_of_wrappers
from .model import Model, Sum, Term


def _only_member(wrapper: Any) -> Model:
    """The wrapper decides the label, and leaves the scores alone."""
    (inner,) = read_members(wrapper)
    return replace(inner, names=common_names(wrapper, [inner]))


def _selection(wrapper: Any) -> Model:
    (inner,) = read_members(wrapper, [wrapper.estimator_])
    # From scikit-learn 1.10, the inner model may get a frame where `transform` gives an array.
    select = getattr(wrapper, "_transform_for_estimator", wrapper.transform)
    known = inner.after(lambda rows: select(without_arrow(rows)), np.flatnonzero(wrapper.support_))
    return replace(known, names=fitted_names(wrapper))


def _other_training_rows(wrapper: Any) -> Model:
    """The wrapper only chose the rows that the inner model was fitted on."""
    (inner,) = read_members(wrapper, [wrapper.estimator_])
    return replace(inner.after(as_array, None), names=fitted_names(wrapper))


def _one_for_each_output(wrapper: Any) -> Model:
    """Each output is a regressor's, or a binary classifier's for its second class."""
    members = read_members(wrapper)
    for member in members:
        width = 2 if member.scale == "probability" else 1
        if member.fast_outputs != width or member.scale != members[0].scale:
            raise NoShortcutError

    def outputs(rows: Any) -> Any:
        each = [np.reshape(member.function(rows), (rows.shape[0], -1)) for member in members]
        return np.column_stack([columns[:, -1] for columns in each])

    return Model(
        outputs,
        description=members[0].description,
        is_library_code=members[0].is_library_code,
        scale=members[0].scale,
        names=common_names(wrapper, members),
        precision=max(member.precision for member in members),
        sums=[Sum([Term(member)]) for member in members],
    )


def _one_against_rest(wrapper: Any) -> Model:
    classes = classes_of(wrapper)
    if len(wrapper.estimators_) == 1:
        return replace(_only_member(wrapper), classes=classes)
    known = _one_for_each_output(wrapper)
    # Among exclusive classes, a member's output is a score that the wrapper goes on to normalise.
    return replace(
        known, classes=classes, scale=known.scale if wrapper.multilabel_ else "raw score"
    )


READER = reader_of_wrappers(
    {
        "FixedThresholdClassifier": _only_member,
        "TunedThresholdClassifierCV": _only_member,
        "RFE": _selection,
        "RANSACRegressor": _other_training_rows,
        "SelfTrainingClassifier": _other_training_rows,
        "MultiOutputRegressor": _one_for_each_output,
        "MultiOutputClassifier": _one_for_each_output,
        "OneVsRestClassifier": _one_against_rest,
    }
)
