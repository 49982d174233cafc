"""scikit-learn's conventions, which estimators, pipelines, wrappers and their methods follow."""

from collections.abc import Sequence
from typing import Any

from ..._base import RegimelensError, listing
from .._rows.adapters import labels_via_pandas, without_arrow
from .._rows.matching import are_placeholders, placeholders
from .classes import classes_of, inherits, library_of, predicts_as
from .reader import Adapter
from .readers import is_booster, read_booster, reader_of


def is_wrapper(model: Any) -> bool:
    """Whether this is a frozen model or a fitted search, for which another estimator predicts."""
    return inherits(model, "sklearn", "FrozenEstimator") or hasattr(model, "best_estimator_")


def wrapped_by(wrapper: Any) -> Any:
    """The estimator directly inside a frozen model or a search."""
    if inherits(wrapper, "sklearn", "FrozenEstimator"):
        return wrapper.estimator
    return wrapper.best_estimator_


def unwrapped(model: Any) -> Any:
    """The estimator that predicts for a search or a frozen model, or else the model itself."""
    return unwrapped(wrapped_by(model)) if is_wrapper(model) else model


def last_step(model: Any) -> Any:
    """The estimator that has the last word in a pipeline, a search or a frozen model."""
    model = unwrapped(model)
    return last_step(model.steps[-1][1]) if inherits(model, "sklearn", "Pipeline") else model


def members_of(model: Any) -> list[Any]:
    """The estimators to which a wrapper of scikit-learn hands its rows as they are."""
    if not predicts_as(model, "sklearn"):
        return []
    if inherits(model, "sklearn", "BaseThresholdClassifier"):
        return [getattr(model, "estimator_", model.estimator)]
    several = ("_BaseVoting", "_BaseStacking", "_MultiOutputEstimator", "OneVsRestClassifier")
    return list(getattr(model, "estimators_", ())) if inherits(model, "sklearn", *several) else []


def fitted_names(model: Any) -> list[str] | None:
    """The columns that a model or a transformer was fitted on, if it knows them."""
    if booster := read_booster(model):
        return booster.names
    if library_of(model) == "sklearn" and hasattr(model, "best_estimator_"):
        return fitted_names(model.best_estimator_)
    names = getattr(model, "feature_names_in_", None)
    if names is not None:
        _refuse_crossed_columns(model, [*map(str, names)])
        return [str(name) for name in names]
    return placeholders(model.n_features_in_) if hasattr(model, "n_features_in_") else None


def _refuse_crossed_columns(wrapper: Any, names: list[str]) -> None:
    """Frozen members may have been fitted on other columns than the wrapper hands them."""
    for member in map(unwrapped, members_of(wrapper)):
        own = fitted_names(member) if reader_of(member).ignores_names else None
        if not own or are_placeholders(own) or are_placeholders(names):
            continue
        if spelt_alike(own) != spelt_alike(names):
            raise RegimelensError(
                f"This {type(wrapper).__name__} takes the columns {listing(names)}, and hands "
                f"them by position to a member that was fitted on {listing(own)}, so its "
                "predictions are wrong. Fit all members on the same columns in the same order, "
                "or pass a function that gives each member its own."
            )


def spelt_alike(names: Sequence[str]) -> tuple[str, ...]:
    """Names of columns that can be compared: LightGBM spells a space as an underscore."""
    return tuple(name.replace(" ", "_") for name in names)


def refuse_labels(owner: Any) -> None:
    """Refuse a `predict` that returns names of things, which only look like numbers."""
    model = last_step(owner)
    if inherits(model, "sklearn", "ClusterMixin", "BaseMixture"):
        raise RegimelensError(
            f"{type(model).__name__} predicts the number of a cluster, which measures nothing. "
            "Pass a function for membership of one, such as lambda X: model.predict(X) == 2."
        )
    if inherits(model, "sklearn", "OutlierMixin"):
        raise RegimelensError(
            f"{type(model).__name__} predicts the label -1 or 1. Pass the model itself, to explain "
            "its outlier score."
        )
    # A label of 0 or 1 is also the indicator of a class.
    if classes_of(model) not in (None, [0, 1]) and not reader_of(model).predicts_scores(model):
        raise RegimelensError(
            f"{type(model).__name__} predicts a class label, which measures nothing. Pass the "
            "model itself with output=, or a function such as lambda X: model.predict(X) == label."
        )


def estimator_adapter(model: Any) -> Adapter:
    """Put rows in a form that scikit-learn takes, and any booster inside the model too."""
    if library_of(model) != "sklearn":
        return lambda rows: rows
    if any(map(is_booster, model.get_params().values())):
        return labels_via_pandas
    return without_arrow
