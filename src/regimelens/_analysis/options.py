"""The options that several analyses share, and their checks."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from .._base import RegimelensError


@dataclass(frozen=True)
class Thresholds:
    """What counts as a change. `Summary.findings` gives the meanings."""

    tolerance: float = 0.05
    min_ratio: float = 1.25
    confidence: float = 0.95

    def __post_init__(self) -> None:
        fraction(self.tolerance, "tolerance")
        check_min_ratio(self.min_ratio)
        fraction(self.confidence, "confidence")


def fraction(value: Any, name: str) -> float:
    """Check that an option lies strictly between 0 and 1."""
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise RegimelensError(f"{name} must be a fraction between 0 and 1, not {value!r}.")
    return float(value)


def check_min_ratio(min_ratio: Any) -> None:
    """Check the least factor that counts as a change."""
    if not isinstance(min_ratio, Real) or not 1 <= float(min_ratio) < np.inf:
        raise RegimelensError(f"min_ratio must be a number of at least 1, not {min_ratio!r}.")


def check_bands(bands: tuple[float, float]) -> None:
    """Check the thresholds of rho."""
    if np.shape(bands) != (2,) or not 1 >= bands[0] >= bands[1] >= -1:
        raise RegimelensError(f"bands must be two falling values of rho, not {bands!r}.")
