"""Explanations that come cut into regimes: shap's `Cohorts`, or a mapping from label to one."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from .._base import RegimelensError, listing
from .._sums import About, check_comparable

_SHARED = ("feature_names", "scale", "output")


class Cohorts(NamedTuple):
    """All the cohorts' rows as one explanation, each row's label, and each cohort's origin."""

    explanation: Any
    labels: Any
    origins: Mapping[Any, About]


def as_cohorts(data: Any) -> Cohorts | None:
    """Join the cohorts, if that is what this is."""
    parts = data.cohorts if type(data).__name__ == "Cohorts" else data
    if not isinstance(parts, Mapping) or not parts:
        return None
    if not all(hasattr(part, "base_values") for part in parts.values()):
        return None
    if any(np.ndim(part.values) < 2 for part in parts.values()):
        raise RegimelensError(
            "These cohorts have no rows left. Pass them before any mean is taken."
        )
    (label, first), *_ = parts.items()
    for other, part in parts.items():
        if odd := [name for name, fact in _facts(part).items() if fact != _facts(first)[name]]:
            raise RegimelensError(
                f"The cohorts {listing([label, other])} differ in {listing(odd)}. Explain all "
                "the same way."
            )
    joined = SimpleNamespace(
        values=np.concatenate([part.values for part in parts.values()]),
        base_values=None,
        **_facts(first),
    )
    origins = {label: About.of_explanation(part) for label, part in parts.items()}
    check_comparable(origins.values())
    sizes = [len(part.values) for part in parts.values()]
    return Cohorts(joined, np.fromiter(parts, dtype=object).repeat(sizes), origins)


def _facts(explanation: Any) -> dict[str, Any]:
    """What cohorts must share to be one table."""
    facts = {name: np.array(getattr(explanation, name, None), object).tolist() for name in _SHARED}
    return facts | {"shape": explanation.values.shape[1:]}
