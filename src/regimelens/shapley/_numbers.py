"""Turn what a caller or a model hands over into float64, or say why it cannot be."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base import RegimelensError, counted
from .._stats import Floats

# The relative rounding of one step of a model's arithmetic. Doubles get room for our own as well.
SINGLE = 2.0**-23
DOUBLE = 2.0**-48


def floats(values: Any, what: str) -> Floats:
    """Convert to float64, refusing what NumPy would convert by losing or inventing something."""
    try:
        array = np.asarray(values)
        if np.ma.is_masked(values):
            raise TypeError("found masked entries")
        if array.dtype.kind not in "biufO":
            raise TypeError(f"found the type {array.dtype}")
        if array.dtype.kind == "O" and any(isinstance(cell, str) for cell in array.flat):
            raise TypeError("found text")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise RegimelensError(f"{what} must be real numbers: {error}.") from error


def finite(values: Any, what: str) -> Floats:
    """Convert to float64, refusing None, NaN and infinities."""
    array = floats(values, what)
    if not np.isfinite(array).all():
        bad = array[~np.isfinite(array)]
        raise RegimelensError(
            f"{what} must be finite, but {counted(bad.size, 'value')} of {array.size:,} "
            f"did not pass, the first being {bad[0]}. Remove or fill what is missing or infinite."
        )
    return array


def single(values: NDArray[Any]) -> NDArray[np.float32]:
    """A copy in float32, in which too large a number is infinite, as it is to a model."""
    with np.errstate(over="ignore"):
        return values.astype(np.float32)
