"""Where the level of a series steps, if it does at all.

A slow series wanders, and a wander looks like a step. So every model of steps is fitted together
with AR(1) errors, and a step must improve on the best that persistence alone can do.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from .moments import Floats
from .persistence import step_products, whitened, without_spikes
from .variance import ROUNDING

# A period needs a few blocks to have intervals at all.
SHORTEST = 4
FEWEST_LINES = 3 * SHORTEST
MOST_BREAKS = 12
_PERSISTENCES = (0.0, 0.2, 0.4, 0.55, 0.7, 0.8, 0.87, 0.92, 0.96, 0.99)
# The first edge of a bump gains little until the second is found.
_PATIENCE = 2


def choose_breaks(series: Floats, alpha: float) -> list[int]:
    """The lines at which some column steps. Without a step, there is one with chance `alpha`."""
    series = without_spikes(series)
    series = series[:, np.ptp(series, axis=0) > ROUNDING * np.abs(series).max(axis=0)]
    length, count = series.shape
    if not count or length < FEWEST_LINES:
        return []
    series = (series - series.mean(axis=0)) / series.std(axis=0)

    def needed(breaks: Sequence[int]) -> float:
        """The gain that is significant in one of all the places and columns."""
        df = length - 2 * len(breaks) - 2
        t = special.stdtrit(df, alpha / (2 * count * length))
        return float(length * np.log1p(t**2 / df))

    breaks: list[int] = []
    misses = 0
    while misses < _PATIENCE and len(breaks) < min(MOST_BREAKS, length // SHORTEST - 1):
        gains = _gains(series, breaks)
        if not gains.any():
            break
        breaks.append(int(gains.argmax()))
        misses = 0 if gains.max() > needed(breaks) else misses + 1
    while breaks:
        worth = [_gains(series, [x for x in breaks if x != one])[one] for one in breaks]
        if min(worth) > needed(breaks):
            break
        del breaks[int(np.argmin(worth))]
    return sorted(breaks)


def _gains(series: Floats, breaks: Sequence[int]) -> Floats:
    """Twice the log likelihood that a step at each line adds to the column it helps most."""
    length = len(series)
    steps = np.arange(length)[:, None] >= [0, *breaks]
    without, including = np.inf, np.inf
    for phi in _PERSISTENCES:
        known = np.linalg.qr(whitened(steps.astype(float), phi)).Q
        # This factor makes sums of squares rank the likelihoods of different phi.
        white = whitened(series, phi) / (1 - phi**2) ** (0.5 / length)
        left = white - known @ (known.T @ white)
        squares = np.sum(left**2, axis=0)
        products, lengths = step_products(known, left, phi)
        explained = products**2 / lengths[:, None]
        without = np.minimum(without, squares)
        including = np.minimum(including, squares - explained)
    # A column that the steps fit exactly is left with rounding, which nothing may explain.
    floor = 1e-8 * length
    gains = length * np.log(np.maximum(without, floor) / np.maximum(including, floor)).max(axis=1)
    distance = np.abs(np.arange(length)[:, None] - [0, *breaks, length]).min(axis=1)
    return np.where(distance >= SHORTEST, gains, 0)
