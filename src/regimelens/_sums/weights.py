"""Weights so large or so small that their squares leave float64.

Their scale does not matter to any result, so such rows are scanned again with all weights
multiplied by one factor. The sums are then on another scale than those of other scans.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._base import MAX_MAGNITUDE, RegimelensError, listing
from .._stats import Floats

T = TypeVar("T")
# A power of two changes no digit, and this one brings any float well within the limits.
_STEP = 2.0**640
_REMEDY = "Multiply all weights by one number that brings them near 1."
TOO_SMALL_TO_TEST = (
    "The weights in this summary were too small to be squared, so nothing can be tested. "
    "Make it again, with all weights multiplied by one number that brings them near 1."
)


class Bounds(NamedTuple):
    """The least and the greatest number that can be used."""

    least: float
    greatest: float


#: A single weight beyond these is too small to count, or puts its regime's total out of bounds.
OF_A_ROW = Bounds(1e-20 / MAX_MAGNITUDE, 10 * MAX_MAGNITUDE)


def bounds_of_total(*, squared: bool) -> Bounds:
    """Those of a regime's sum of weights, which may have to be `squared`."""
    greatest = MAX_MAGNITUDE if squared else MAX_MAGNITUDE**2
    return Bounds(1 / greatest, greatest)


class _ExtremeWeightsError(RegimelensError):
    """The scan must be made again, with every weight multiplied by `factor`."""

    def __init__(self, labels: Sequence[Any], factor: float) -> None:
        self.factor = factor
        super().__init__(
            f"The weights of {listing(labels)} are too far in size from the others to be squared. "
            "Divide each regime's weights by their largest."
        )


def check_weights(totals: Floats, labels: Sequence[Any], *, squared: bool) -> None:
    """Raise unless each regime's sum of weights can be used."""
    if idle := [labels[i] for i in np.flatnonzero(totals == 0).tolist()]:
        raise RegimelensError(f"The weights of {listing(idle)} are all zero. Leave those rows out.")
    least, greatest = bounds_of_total(squared=squared)
    for odd, factor in ((totals > greatest, 1 / _STEP), (totals < least, _STEP)):
        if odd.any():
            raise _ExtremeWeightsError([labels[i] for i in np.flatnonzero(odd).tolist()], factor)


def with_usable_weights(scan: Callable[[float], T]) -> T:
    """Scan with the weights multiplied by 1, and by another factor if they prove extreme."""
    try:
        return scan(1.0)
    except _ExtremeWeightsError as extreme:
        factor = extreme.factor
    return scan(factor)


def check_storable(factor: float) -> None:
    """Refuse sums that, once stored, would be merged with others on another scale."""
    if factor != 1:
        raise RegimelensError(
            "This summary cannot be stored, since the squares of its weights do not fit in a "
            f"float. {_REMEDY}"
        )


def check_same_scale(first: float, second: float) -> None:
    """Refuse to merge sums whose weights were multiplied by different factors."""
    if first != second:
        raise RegimelensError(
            "Cannot merge these summaries: their weights are extreme, and of different sizes. "
            f"{_REMEDY}"
        )
