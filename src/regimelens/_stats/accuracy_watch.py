"""The series by which a monitor watches accuracy. Each has a line for each period with outcomes."""

import numpy as np

from .cycles import Cycles
from .families import Family
from .levels import fitted, matters
from .moments import Floats, Moments
from .performance import Errors
from .slopes import SlopeFit, covariances

# A period without any error must not be infinitely far from the others.
_LEAST_LOSS = 0.02
_TINY = 1e-150


def loss_family(errors: Errors, usual: Errors, cycles: Cycles, reference: int) -> Family:
    """The bias, and the logarithm of the loss that cases of the `usual` difficulty would have.

    The bias is scaled so that the least one that matters is about as large as a tenth more loss.
    """
    loss = 1 + (errors.excess - usual.excess) / np.maximum(usual.loss, _TINY)
    scale = np.maximum(2 * usual.scale, _TINY)
    series = np.column_stack([errors.bias / scale, np.log(loss.clip(_LEAST_LOSS))])
    # Only how much more noise a thin period has than others counts, so a rough guess will do.
    noise = np.array([np.fmin(usual.loss / scale / scale, 25), 2]) / errors.rows[:, None]
    return Family(np.zeros(1, dtype=int), series - fitted(series, cycles, reference), noise)


def slope_family(
    sums: Moments, usual: SlopeFit, rows: Floats, cycles: Cycles, reference: int
) -> Family | None:
    """The features' mean slope, and that of each that matters. None if none has a slope.

    One period is too small for a regression of its own, so each uses the reference's covariances.
    While the model is right, that gives 1 however the inputs have shifted.
    """
    watched = np.flatnonzero(matters(usual.spread) & ~np.isnan(usual.slope))
    if not len(watched):
        return None
    slopes = covariances(sums, "residual") @ usual.solver[watched].T
    series = np.column_stack([slopes.mean(axis=1), slopes])
    series = series - fitted(series, cycles, reference)
    # Below `SPARSE` in a usual period, this only widens the limits of thinner ones.
    typical = np.minimum(np.var(series[:reference], axis=0), 0.2) * np.median(rows[:reference])
    return Family(watched, series, typical / rows[:, None])
