"""Which levels' series over time part most from that of all rows."""

import warnings

import numpy as np

from .moments import Floats

# The standard deviation of a normal value, in medians of its magnitude.
_MEDIANS = 1.4826


@np.errstate(all="ignore")
def parting(own: Floats, whole: Floats) -> float:
    """The largest single or lasting step in any gap between two matrices of periods × series.

    It is in standard errors, and only puts levels in order. NaN is a period without a value.
    """
    gap = own - whole
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        steps = np.abs(np.diff(gap, axis=0))
        # A series that seldom moves has a median step of 0.
        usual = np.fmax(_MEDIANS * np.nanmedian(steps, axis=0), np.nanmean(steps, axis=0))
        sums = np.nancumsum(gap - np.nanmean(gap, axis=0), axis=0)[:-1]
    before = np.arange(1, len(gap))[:, None]
    lasting = np.abs(sums) * np.sqrt(2 / before + 2 / before[::-1])
    return float(np.nan_to_num(np.fmax(steps, lasting) / usual, posinf=0).max(initial=0))
