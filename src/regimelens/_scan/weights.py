"""Weights so large or so small that their squares leave float64. Their scale does not matter."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from .._base.errors import RegimelensError, listing
from .._base.limits import MAX_MAGNITUDE
from .._plan.plan import Plan
from .._stats.moments import Floats

T = TypeVar("T")
# A power of two changes no digit, and this one brings any float well within the limits.
_STEP = 2.0**640


class _ExtremeWeightsError(RegimelensError):
    """The scan must be made again, with every weight multiplied by `factor`."""

    def __init__(self, labels: Sequence[Any], factor: float) -> None:
        self.factor = factor
        super().__init__(
            f"The weights of {listing(labels)} are too far in size from the others to be squared. "
            "Divide each regime's weights by their largest."
        )


def check_weights(totals: Floats, labels: Sequence[Any], *, squared: bool) -> None:
    """Raise unless each regime's sum of weights can be used, and if need be `squared`."""
    if idle := [labels[i] for i in np.flatnonzero(totals == 0).tolist()]:
        raise RegimelensError(f"The weights of {listing(idle)} are all zero. Leave those rows out.")
    most = MAX_MAGNITUDE if squared else MAX_MAGNITUDE**2
    for odd, factor in ((totals > most, 1 / _STEP), (totals < 1 / most, _STEP)):
        if odd.any():
            raise _ExtremeWeightsError([labels[i] for i in np.flatnonzero(odd).tolist()], factor)


def with_usable_weights(plan: Plan, carry_out: Callable[[Plan], T]) -> T:
    """Carry a plan out, and a second time with other weights if the first were extreme."""
    try:
        return carry_out(plan)
    except _ExtremeWeightsError as extreme:
        rescaled = replace(plan, weight_factor=extreme.factor)
    return carry_out(rescaled)
