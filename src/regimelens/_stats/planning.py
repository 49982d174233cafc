"""How many rows a question would take, if further rows were like those seen."""

import numpy as np
from scipy import special

from .moments import Floats
from .profile import Profile
from .ranks import TIE
from .variance import Variance

POWER = 0.8


def rows_for_precision(regime: Profile, precision: float, alpha: float) -> float:
    """The rows that bring every varying feature's interval within ±`precision` of itself."""
    varies = regime.variance.value > 0
    if not varies.any() or regime.cut_bound.any():
        return np.nan
    # More rows do not narrow the bracket of sampled values.
    room = (precision * regime.importance - np.maximum(regime.bracket.below, regime.bracket.above))[
        varies
    ]
    if room.min() <= 0:
        return np.nan
    relative = np.max(regime.variance.value[varies] / room**2)
    return float(regime.rows * special.ndtri(alpha / 2) ** 2 * relative)


def rows_for_top(regime: Profile, k: int, alpha: float) -> float:
    """The rows that separate the `k` leading features from the rest. None settle a tie."""
    order = np.argsort(-regime.importance)[: np.count_nonzero(~np.isnan(regime.importance))]
    top, rest = order[:k], order[k:]
    gap = regime.bracket.low[top, None] - regime.bracket.high[rest]
    if (
        regime.errors is None
        or not len(rest)
        or regime.cut_bound.any()
        or gap.min() <= TIE * regime.importance[top[-1]]
    ):
        return np.nan
    hardest = max(
        np.max(regime.errors.gap_variance(top[i : i + 1]).value[0, rest] / gap[i] ** 2)
        for i in range(k)
    )
    z = -special.ndtri(alpha / (2 * (len(order) - 1))) + special.ndtri(POWER)
    return float(regime.rows * z**2 * hardest)


def noticeable(variance: Variance, chance: Floats | float, least: float) -> Floats:
    """The smallest change that a test at level `chance`, of at least `least`, is likely to see."""
    error, critical = np.sqrt(variance.value), -special.stdtrit(variance.df, np.asarray(chance) / 2)
    return np.asarray(np.maximum(critical * error, least) + special.ndtri(POWER) * error)
