"""Trace each column that a pipeline's steps produce back to the one column that it comes from."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .classes import inherits, library_of, predicts_as

Sources = NDArray[np.intp]

_ONE_TO_ONE = {
    *("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Binarizer"),
    *("PowerTransformer", "QuantileTransformer", "OrdinalEncoder"),
}


def is_plain_pipeline(model: Any) -> bool:
    """Whether this is a pipeline that predicts as scikit-learn's or imbalanced-learn's does."""
    return inherits(model, "sklearn", "Pipeline") and predicts_as(model, "sklearn", "imblearn")


def steps_of(pipeline: Any) -> list[Any]:
    """The steps that run in predicting. The samplers of imbalanced-learn run only in fitting."""
    *steps, last = (step for _, step in pipeline.steps)
    if inherits(pipeline, "imblearn", "Pipeline"):
        steps = [step for step in steps if not hasattr(step, "fit_resample")]
    return [*steps, last]


def trace(steps: Sequence[Any], sources: Sources) -> Sources | None:
    """The source of each column after the steps, given that of each before them.

    None means that a step may mix columns or rows. Only scikit-learn's own classes are trusted not
    to: a subclass may transform in its own way.
    """
    for step in steps:
        if step is None or step == "passthrough":
            continue
        if library_of(step) != "sklearn" or (traced := _trace_step(step, sources)) is None:
            return None
        sources = traced
    return sources


def knows_none(step: Any) -> bool:
    """Whether a step, or one inside it, learnt None as a category or as the mark of a gap."""
    if type(step).__name__ == "FrozenEstimator":
        return knows_none(step.estimator)
    lists = (getattr(step, name, ()) for name in ("steps", "transformers_", "transformer_list"))
    return (
        getattr(step, "missing_values", np.nan) is None
        or any(label is None for labels in getattr(step, "categories_", ()) for label in labels)
        or any(knows_none(entry[1]) for entries in lists for entry in entries)
    )


def encoder_labels(step: Any, sources: Sources) -> dict[int, list[Hashable]]:
    """The labels that the encoders in a step learnt, by source, as far as those can be traced."""
    found: dict[int, list[Hashable]] = defaultdict(list)
    for encoder, given in _leaves(step, sources):
        if len(learnt := getattr(encoder, "categories_", ())) == len(given):
            for source, labels in zip(given.tolist(), learnt, strict=True):
                found[source] += [x for x in labels.tolist() if x is not None and x == x]
    return {source: labels for source, labels in found.items() if labels}


def _leaves(step: Any, sources: Sources) -> Iterator[tuple[Any, Sources]]:
    """Each step that holds no others, with the sources of its columns."""
    is_pipeline = is_plain_pipeline(step)
    if library_of(step) != "sklearn" and not is_pipeline:
        return
    kind = type(step).__name__
    if is_pipeline:
        for inner in steps_of(step):
            yield from _leaves(inner, sources)
            if (traced := trace([inner], sources)) is None:
                return
            sources = traced
    elif kind == "FrozenEstimator":
        yield from _leaves(step.estimator, sources)
    elif getattr(step, "n_features_in_", len(sources)) == len(sources):
        if (parts := _parts(step, sources)) is None:
            yield step, sources
        for part, given in parts or ():
            yield from _leaves(part, given)


def _parts(step: Any, sources: Sources) -> list[tuple[Any, Sources]] | None:
    """The steps that this one runs side by side, if it does, each with its columns' sources."""
    kind = type(step).__name__
    if kind == "ColumnTransformer":
        columns = step._transformer_to_input_indices
        return [(part, sources[columns[name]]) for name, part, _ in step.transformers_]
    if kind == "FeatureUnion":
        return [(part, sources) for _, part in step.transformer_list]
    return None


def _trace_step(step: Any, sources: Sources) -> Sources | None:
    kind = type(step).__name__
    if kind == "Pipeline":
        return trace([inner for _, inner in step.steps], sources)
    if kind == "FrozenEstimator":
        return trace([step.estimator], sources)
    if getattr(step, "n_features_in_", len(sources)) != len(sources):
        return None
    if (parts := _parts(step, sources)) is not None:
        return _side_by_side(parts)
    if kind == "FunctionTransformer":
        elementwise = isinstance(step.func, np.ufunc) and step.func.signature is None
        return sources if step.func is None or (elementwise and not step.kw_args) else None
    if kind == "SimpleImputer":
        # A column that was empty in training has no statistic, and is dropped.
        filled = np.array([statistic == statistic for statistic in step.statistics_])
        flagged = step.indicator_.features_ if step.add_indicator else []
        return np.concatenate([sources[filled | step.keep_empty_features], sources[flagged]])
    if kind == "MissingIndicator":
        return np.asarray(sources[step.features_])
    if inherits(step, "sklearn", "SelectorMixin"):
        return np.asarray(sources[step.get_support()])
    widths = _widths(step, kind)
    return None if widths is None else np.repeat(sources, widths)


def _side_by_side(parts: list[tuple[Any, Sources]]) -> Sources | None:
    traced = [trace([part], given) for part, given in parts if part != "drop" and len(given)]
    known = [sources for sources in traced if sources is not None]
    return np.concatenate(known) if known and len(known) == len(traced) else None


def _widths(step: Any, kind: str) -> Any:
    """How many columns a step makes of each: one number for all, or one for each."""
    if kind in _ONE_TO_ONE:
        return 1
    if kind == "TargetEncoder":
        return len(step.classes_) if step.target_type_ == "multiclass" else 1
    if kind == "KBinsDiscretizer":
        return 1 if step.encode == "ordinal" else step.n_bins_
    if kind == "SplineTransformer":
        return step.n_features_out_ // step.n_features_in_
    if kind != "OneHotEncoder":
        return None
    widths = np.array([len(categories) for categories in step.categories_])
    for position, rare in enumerate(getattr(step, "infrequent_categories_", [])):
        widths[position] -= 0 if rare is None else len(rare) - 1  # They share one column.
    if step.drop_idx_ is not None:
        widths -= [dropped is not None for dropped in step.drop_idx_]
    return widths
