"""What an object of scikit-learn has learnt, apart from how it runs and what it has cached."""

import inspect
from typing import Any

from .classes import inherits, library_of
from .estimators import unwrapped

# scikit-learn ends the name of what was learnt with an underscore, except for these.
_PRIVATE_FIT = {"_fit_X", "_y", "_predictors", "_baseline_prediction", "_preprocessor"}
# These say how an estimator runs, and can be set after fitting without changing a prediction.
_RUN_OPTIONS = {"n_jobs", "verbose", "memory", "warm_start", "random_state", "cache_size"}


def is_from_sklearn(value: Any) -> bool:
    """Whether scikit-learn defines the class, or the fitting that it inherits."""
    fitters = (kind for kind in type(value).__mro__ if "fit" in vars(kind))
    inherited = any(kind.__module__.startswith("sklearn.") for kind in fitters)
    return inherited or library_of(value) == "sklearn"


def learnt_state(value: Any) -> Any:
    """The parts of an object that decide its predictions."""
    if (inner := unwrapped(value)) is not value:
        return inner
    if inherits(value, "sklearn", "Tree"):
        return value.__getstate__()
    state = getattr(value, "__dict__", {})
    if inherits(value, "sklearn", "BaseEstimator"):
        kept = (inspect.signature(type(value)).parameters.keys() - _RUN_OPTIONS) | _PRIVATE_FIT
        state = {name: part for name, part in state.items() if name in kept or name.endswith("_")}
    return [type(value).__name__, state]
