"""From a chart's windows to one score, which is above 1 for as long as a change lasts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .moments import Bools, Floats

# An alarm goes on while a period is this part as far out as the last that raised it.
_STILL_OUT = 2 / 3
# A change has ended once a period is under this part as far out as those before, and so many
# standard deviations nearer.
_BACK, _CLEARLY = 1 / 3, 3


class Window(NamedTuple):
    """The mean of the last few periods, for each period after the reference and each series.

    Attributes:
        length: The most periods that it covers.
        score: The mean over its limit: beyond ±1 is significant.
        shift: The mean departure, on the log scale.
        reach: The departure that, held through a full window, would touch the limit.
    """

    length: int
    score: Floats
    shift: Floats
    reach: Floats


def lasting_scores(
    windows: Sequence[Window], scale: Floats, repairs: Bools, least: float
) -> Floats:
    """Each series' largest score, of the windows whose shift is large enough and has not ended.

    Clipping leaves even a huge change close to a window's limit, where it would flicker, so an
    alarm's score is kept while each next period is nearly as far out. Once a series is back, the
    windows that still hold the change are passed over. Neither adds a first alarm, so the chance of
    a false one stays.
    """
    single, short = windows[0].shift, windows[1].shift
    lengths = np.array([window.length for window in windows])[:, None]
    candidates = np.stack([_score(window, single, short, least) for window in windows], axis=1)
    scores, raised_at = np.zeros(single.shape), np.ones(single.shape[1])
    fresh = np.full(single.shape[1], np.inf)
    for period, shift in enumerate(single):
        was_alarm = scores[period - 1] > 1
        if was_alarm.any():
            recent = short[period - 1]
            before = np.sign(recent) * np.fmin(abs(single[period - 1]), abs(recent))
            is_back = (shift / before < _BACK) & (abs(before - shift) > _CLEARLY * scale[period])
            fresh[was_alarm & is_back] = 0
        fresh = np.ones_like(fresh) if repairs[period] else fresh + 1
        own = np.max(candidates[period], axis=0, where=lengths <= fresh, initial=0)
        stays = was_alarm & (shift / raised_at >= _STILL_OUT) & (np.abs(shift) >= least)
        scores[period] = np.where(stays & (own <= 1), scores[period - 1], own)
        raised_at = np.where(own > 1, shift, raised_at)
    return scores


def _score(window: Window, single: Floats, short: Floats, least: float) -> Floats:
    lately = np.fmax(single / window.shift, short / window.shift)
    lasts = (np.abs(window.shift) >= least) & (lately >= _BACK) & ~np.isnan(single)
    return np.where(lasts, np.abs(window.score), 0)
