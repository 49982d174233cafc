"""Intervals and rank sets within one regime."""

from typing import Any

import numpy as np
from scipy import special

from .moments import Bools, Floats, Ints
from .profile import Profile
from .ranks import TIE
from .variance import MOST_WAVES, MarginErrors, Variance, holm

Interval = tuple[Floats, Floats]


def around(estimate: Floats | float, relative: Variance, alpha: float) -> Interval:
    """A t interval on the log scale; NaN where nothing varies."""
    reach = np.exp(np.where(relative.value > 0, relative.half_width(alpha), np.nan))
    return estimate / reach, estimate * reach


@np.errstate(all="ignore")
def importance_interval(regime: Profile, alpha: float) -> Interval:
    """The interval of each importance."""
    mean = regime.importance
    low, high = around(mean, regime.variance.over(mean), alpha)
    low, high = _from_zero(regime, low, high)
    high = np.maximum(high, mean + regime.allowance)
    return np.maximum(low - regime.bracket.below, 0), high + regime.bracket.above


@np.errstate(all="ignore")
def share_interval(regime: Profile, alpha: float) -> Interval:
    """The interval of each share."""
    share, total = regime.share, regime.total
    odds = around(share / (1 - share), regime.share_variance.over(share * (1 - share)), alpha)
    low, high = _from_zero(regime, 1 / (1 + 1 / odds[0]), 1 / (1 + 1 / odds[1]))
    high = np.maximum(high, (regime.importance + regime.allowance) / (total + regime.allowance))
    # What the brackets leave open may all go to the other features, or all to this one.
    below, above = regime.bracket.below, regime.bracket.above
    return (
        np.maximum(low * total - below, 0) / (total + above.sum() - above - below),
        np.minimum((high * total + above) / (total - below.sum() + below + above), 1),
    )


def _from_zero(regime: Profile, low: Floats, high: Floats) -> Interval:
    """A feature that was zero throughout starts from [0, 0], for the sparse guard to widen."""
    unseen = (regime.importance == 0) & (regime.errors is not None)
    return np.where(unseen, 0, low), np.where(unseen, 0, high)


@np.errstate(all="ignore")
def rank_set(
    regime: Profile, alpha: float, *, simultaneous: bool, only: Ints | None = None
) -> Interval:
    """The best and the worst rank that each feature may truly have.

    The work grows as the square of the features. Sets that hold each on its own may be asked for
    `only` some, and the others' are then NaN.
    """
    count = len(regime.importance)
    if regime.errors is None:
        return np.full(count, np.nan), np.full(count, np.nan)
    tests = max(count * (count - 1) // 2 if simultaneous else count - 1, 1)
    margins = regime.errors.margins
    step = max(2**20 // (count * MOST_WAVES), 1) if margins[0].waves is not None else 256
    asked = np.arange(count) if only is None or simultaneous else only
    strips = [asked[start : start + step] for start in range(0, len(asked), step)]
    # A gap beyond this many standard errors is significant at every step of Holm's procedure.
    most_df = sum(len(margin.blocks) for margin in margins)
    certain: Any = -special.stdtrit(np.arange(1.0, most_df + 1), alpha / tests / 2)
    p_values = (_gap_p_values(regime, regime.errors, strip, alpha, certain) for strip in strips)
    if simultaneous:
        square = np.concatenate(list(p_values))
        upper = np.triu(np.ones(square.shape, dtype=bool), 1)
        apart: Bools = np.zeros_like(upper)
        apart[upper] = holm(square[upper]) <= alpha
        apart |= apart.T
    else:
        apart = np.concatenate([holm(strip) <= alpha for strip in p_values])
    above = regime.importance > regime.importance[asked, None]
    is_known, (best, worst) = ~np.isnan(regime.importance), np.full((2, count), np.nan)
    best[asked] = 1 + (apart & above).sum(axis=1)
    worst[asked] = is_known.sum() - (apart & ~above).sum(axis=1)
    return np.where(is_known, best, np.nan), np.where(is_known, worst, np.nan)


def _gap_p_values(
    regime: Profile, errors: MarginErrors, strip: Ints, alpha: float, certain: Floats
) -> Floats:
    """Test a strip of features against all. Clear cases get 0 or 1: the t distribution is slow."""
    own, other = regime.importance[strip, None], regime.importance

    def of_lower(per_feature: Floats) -> Floats:
        return np.where(own < other, per_feature[strip, None], per_feature)

    below = regime.bracket.below
    gap = np.abs(own - other) - of_lower(regime.bracket.above)
    gap -= np.where(own < other, below, below[strip, None])
    possible = gap > np.maximum(of_lower(regime.allowance), TIE * np.maximum(own, other))
    variance = errors.gap_variance(strip)
    t = np.where(possible, gap / np.sqrt(variance.value), 0)
    p_values = np.where(t > certain[variance.df.astype(int) - 1], 0.0, 1.0)
    close = (p_values == 1) & (t > -special.ndtri(alpha / 2))
    p_values[close] = Variance(variance.value[close], variance.df[close]).p_value(gap[close])
    p_values[np.arange(len(strip)), strip] = np.nan
    p_values[np.isnan(gap)] = np.nan
    return p_values
