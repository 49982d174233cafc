"""A pipeline of scikit-learn, which is explained in its raw columns."""

import functools
from dataclasses import replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._rows.adapters import null_text_as_nan, without_arrow
from .._rows.labels import FIRST_ROWS, column_at, offered_labels
from .._rows.matrix import Categories
from .._rows.tables import Rows, native
from .classes import describe, inherits, library_of
from .estimators import estimator_adapter, fitted_names, last_step, members_of
from .members import by_shortcut, common_names
from .model import Model
from .pipeline_steps import encoder_labels, is_plain_pipeline, knows_none, steps_of, trace
from .reader import Reader, says_it_is_fitted
from .readers import is_booster, learnt_categories, read_model


def _read(pipeline: Any) -> Model:
    if library_of(pipeline) == "sklearn":
        return _through_steps(pipeline)
    return by_shortcut(pipeline, _of_subclass)


def _of_subclass(pipeline: Any) -> Model:
    """A sampler may have taken the names off the columns that the later steps were fitted on."""
    known = _through_steps(pipeline)
    return replace(known, names=common_names(pipeline, [known]))


def _through_steps(pipeline: Any) -> Model:
    """Explain the raw columns, on the scale that the last step alone would have."""
    # What the last step learnt does not identify the whole pipeline.
    last = replace(read_model(pipeline.steps[-1][1]), learnt=None)
    steps = [step for step in steps_of(pipeline)[:-1] if step not in (None, "passthrough")]
    if not steps:
        return last

    names = fitted_names(steps[0])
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
        is_library_code=True,
        scale=last.scale,
        softmax=last.softmax,
        names=names,
        classes=last.classes,
    )
    if sources is None or not traced:
        return whole
    known = last.after(prepared, sources)
    return replace(known, description=whole.description, is_library_code=True, names=names)


def _is_fitted(pipeline: Any) -> bool:
    """The last step is checked when it is read. A subclass answers for itself."""
    return library_of(pipeline) == "sklearn" or says_it_is_fitted(pipeline)


def _categories(pipeline: Any, rows: Rows) -> dict[int, Categories]:
    """The labels that the pipeline's encoders learnt, and those of its last step."""
    found = {}
    for position, labels in encoder_labels(pipeline, np.arange(rows.shape[1])).items():
        offered = offered_labels(column_at(rows, position)[:FIRST_ROWS])
        # A number may have been scaled or binned on its way to an encoder, but text has not.
        if any(isinstance(label, str) for label in labels + offered):
            found[position] = Categories(labels, numbers_are_codes=False)
    return _of_last_step(pipeline, rows) | found


def _of_last_step(pipeline: Any, rows: Rows) -> dict[int, Categories]:
    """The categories of a pipeline's last step, in the columns that reach it as labels."""
    last = last_step(pipeline)
    takes_labels = is_booster(last) or getattr(last, "is_categorical_", None) is not None
    if not takes_labels and not members_of(last):
        return {}
    known = read_model(pipeline)
    if not rows.shape[0] or (known.sources is None and len(steps_of(pipeline)) > 1):
        return {}
    with known.reading():
        features = nw.from_native(known.transform(native(rows[:1])), pass_through=True)
    if not isinstance(features, nw.DataFrame):
        return {}
    dtypes, sources = features.schema.dtypes(), known.sources
    return {
        position if sources is None else int(sources[position]): coding
        for position, coding in learnt_categories(last, features).items()
        if not dtypes[position].is_numeric()
    }


READER = Reader(
    library="sklearn",
    recognises=lambda model: inherits(model, "sklearn", "Pipeline"),
    can_read=is_plain_pipeline,
    read=_read,
    is_fitted=_is_fitted,
    adapter=estimator_adapter,
    categories=_categories,
)
