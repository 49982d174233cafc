"""From a chart's windows to one score, which is above 1 for as long as a change lasts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .moments import Bools, Floats, Ints

# An alarm goes on while a period is this part as far out as the last that raised it.
_STILL_OUT = 2 / 3
# A change has ended once a period is under this part as far out as those before, and so many
# standard deviations nearer.
_BACK, _CLEARLY = 1 / 3, 3
# In so many periods a cause may drag a series along too gently for its return to show.
LONG_CAUSE = 7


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


class Endings(NamedTuple):
    """Where causes that other checks found came to an end. No window reaches back past one.

    Attributes:
        of_all: For each period, how long one had lasted that ended there and may have moved any
            series; else 0.
        of_each: Periods × series: one ended that was the series' own, so its alarm ends too.
    """

    of_all: Ints
    of_each: Bools


def lasting_scores(
    windows: Sequence[Window], scale: Floats, endings: Endings, least: float
) -> tuple[Floats, Ints]:
    """Each series' largest score, of the windows whose shift is large enough and has not ended.

    Clipping leaves even a huge change close to a window's limit, where it would flicker, so an
    alarm's score is kept while each next period is nearly as far out. Once a series is back, the
    windows that still hold its change are passed over, also in the series that it dragged along.
    Neither adds a first alarm, so the chance of a false one stays.

    Returns:
        The scores, and the most periods that each one rests on.
    """
    single, short = windows[0].shift, windows[1].shift
    lengths = np.array([window.length for window in windows])
    candidates = np.stack([_score(window, single, short, least) for window in windows], axis=1)
    scores, spans = np.zeros(single.shape), np.ones(single.shape, dtype=int)
    raised_at, fresh = np.ones(single.shape[1]), np.full(single.shape[1], lengths[-1])
    lasted = np.zeros(single.shape[1], dtype=int)
    for period, shift in enumerate(single):
        was_alarm = (scores[period - 1] > 1) & ~endings.of_each[period]
        lasted, ended_after = (lasted + 1) * was_alarm, int(endings.of_all[period])
        if was_alarm.any():
            recent = short[period - 1]
            before = np.sign(recent) * np.fmin(abs(single[period - 1]), abs(recent))
            is_back = _is_back(before, shift, scale[period])
            ended_after = max(ended_after, lasted.max(where=is_back, initial=0))
        restarts = endings.of_each[period] | (ended_after >= LONG_CAUSE)
        if ended_after:
            # A fault that keeps coming and going must not blind the series that it leaves alone.
            restarts |= _is_back(single[period - 1], shift, scale[period])
        fresh = np.where(restarts, 1, fresh + 1)
        usable = candidates[period] * (lengths[:, None] <= fresh)
        own = usable.max(axis=0)
        stays = was_alarm & (shift / raised_at >= _STILL_OUT) & (np.abs(shift) >= least)
        is_kept = stays & (own <= 1)
        scores[period] = np.where(is_kept, scores[period - 1], own)
        span = np.where(is_kept, spans[period - 1], lengths[usable.argmax(axis=0)])
        spans[period], raised_at = np.minimum(span, fresh), np.where(own > 1, shift, raised_at)
    return scores, spans


def _is_back(before: Floats, now: Floats, scale: Floats) -> Bools:
    return np.asarray((now / before < _BACK) & (abs(before - now) > _CLEARLY * scale))


def _score(window: Window, single: Floats, short: Floats, least: float) -> Floats:
    lately = np.fmax(single / window.shift, short / window.shift)
    lasts = (np.abs(window.shift) >= least) & (lately >= _BACK) & ~np.isnan(single)
    return np.where(lasts, np.nan_to_num(np.abs(window.score)), 0)
