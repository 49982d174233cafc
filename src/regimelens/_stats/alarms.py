"""What to name when a chart passes its limit. One cause gives one alarm."""

from functools import cache
from typing import NamedTuple

import numpy as np

from .blocks import BLOCKS
from .breaks import choose_breaks
from .chart import WINDOWS, Chart
from .findings import NEGLIGIBLE
from .levels import Levels, Observed
from .moments import Bools, Floats, Ints
from .profile import LEAST_SUPPORT

# The share from which a feature that never mattered is news.
_ACTIVE_SHARE = 0.01
# Rare values add up in ordinary periods too, so pooled ones must be this many times the reference.
_ACTIVE_RATIO = 10
# Untested features that hold more than this share leave too little for a period to be called ok.
DOMINANT_SHARE = 0.5
# For so many periods a feature must stay outside all that the reference holds to be pointed out.
LASTING = 4
# From this share a feature is pointed out for a single period, if it moved by a factor that is
# nearer to twentyfold than to none.
_LEADING_SHARE, _FAR_AT_ONCE = 0.05, 20**0.5
# A doubt about the reference is repeated every night, so it must be rare.
_REFERENCE_ALPHA = 0.005


class Departure(NamedTuple):
    """What moved, and from which line on.

    Attributes:
        feature: The one that moved beyond the others; None if most features moved together.
        ratio: The total importance, or the feature's, over what was expected since then.
        typical: The same for the median feature.
        since: The first line of the change.
    """

    feature: int | None
    ratio: float
    typical: float
    since: int


@np.errstate(all="ignore")
def departures(
    observed: Observed, levels: Levels, chart: Chart, line: int, min_ratio: float
) -> list[Departure]:
    """The changes of importance on a line after the reference: any in size, then each feature's.

    A feature that moves far drags the mean along, and so seems to move all the others against it.
    The median tells which of them it was.
    """
    scores, least = chart.scores[line - chart.reference], np.log(min_ratio)
    if not (scores > 1).any():
        return []

    @cache
    def ratios_since(first: int) -> Ratios:
        return Ratios.of(observed, levels, slice(first, line + 1))

    def is_own(series: int) -> bool:
        """Whether the series would be past its limit if it were measured against the median."""
        lately = chart.lately(line, series)
        ratios, charted = ratios_since(lately), np.nanmean(levels.series[lately : line + 1, series])
        if not series:
            return bool(ratios.common / charted >= 0.5 and abs(ratios.common) >= least)
        beyond = ratios.beyond[series - 1]
        return bool(scores[series] * min(beyond / charted, 1.2) > 1 and abs(beyond) >= least)

    moved = [series for series in np.flatnonzero(scores > 1).tolist() if is_own(series)]
    if not moved:
        beyond = np.abs(ratios_since(chart.lately(line, int(scores.argmax()))).beyond)
        suspect = int(np.argmax(beyond * (scores[1:] + NEGLIGIBLE)))
        moved = [suspect + 1 if beyond[suspect] >= least / 2 else 0]
    found = []
    for series in moved:
        since = chart.onset(line, series, chart.lately(line, series))
        ratios = ratios_since(since)
        if not series and max(abs(ratios.common), abs(np.log(ratios.total))) >= least:
            found.append(Departure(None, ratios.total, ratios.typical, since))
        elif series and abs(ratios.beyond[series - 1]) >= least:
            feature, ratio = int(levels.watched[series - 1]), float(ratios.each[series - 1])
            found.append(Departure(feature, ratio, ratios.typical, since))
    return found


class Ratios(NamedTuple):
    """Importance over what was expected: of each watched feature, their median and their total."""

    each: Floats
    typical: float
    total: float

    @classmethod
    def of(cls, observed: Observed, levels: Levels, lines: slice) -> "Ratios":
        """Over some lines."""
        seen = observed.importance[lines, levels.watched]
        actual = np.nansum(seen, axis=0)
        expected = np.sum(levels.expected[lines], axis=0, where=~np.isnan(seen))
        each = np.where(np.isnan(seen[-1]), np.nan, actual / expected)
        known = np.sort(each[~np.isnan(each)])
        # Of two middle values, the one nearer to no change.
        typical = np.clip(1, known[(len(known) - 1) // 2], known[len(known) // 2])
        return cls(each, float(typical), float(actual.sum() / expected.sum()))

    @property
    def common(self) -> float:
        """The logarithm of the median feature's ratio."""
        return float(np.log(max(self.typical, NEGLIGIBLE)))

    @property
    def beyond(self) -> Floats:
        """That of each feature's ratio over the median one's; 0 for a feature that is absent."""
        return np.asarray(np.nan_to_num(np.log(self.each.clip(NEGLIGIBLE)) - self.common))


class Move(NamedTuple):
    """A feature, its importance over what was expected, and over how many of the last lines."""

    feature: int
    ratio: float
    lines: int


def unproven(
    observed: Observed, levels: Levels, reference: int, line: int, reach: float
) -> Move | None:
    """A feature that moved far, within limits of its own that are wider still.

    It is no alarm, but no ground for calm either. Far is a lasting doubling, halving or move by a
    typical feature's `reach`; or for a leading feature, `_FAR_AT_ONCE` in a single period.
    """
    if line - reference + 1 >= LASTING:
        lasting = _outside(observed, levels, reference, slice(line - LASTING + 1, line + 1))
        if move := _farthest(levels, lasting, min(reach, 2), LASTING):
            return move
    at_once = _outside(observed, levels, reference, slice(line, line + 1))
    if np.isnan(at_once).all():
        return None
    leading = _is_leading(observed, levels, line)
    return _farthest(levels, np.where(leading, at_once, np.nan), _FAR_AT_ONCE, 1)


@np.errstate(all="ignore")
def beyond_doubt(
    observed: Observed, levels: Levels, reference: int, line: int, factor: float
) -> Move | None:
    """A leading feature that lies `factor` beyond its least or greatest period of the reference.

    That needs no limits, which one odd period of the reference can make wider than any change.
    """
    least, most = (each[: line + 1, levels.watched] for each in (observed.low, observed.high))
    low, high = (
        np.fmin.reduce(least[:reference]) / factor,
        np.fmax.reduce(most[:reference]) * factor,
    )
    outside, now = (most <= low) | (least >= high), observed.importance[line, levels.watched]
    found = (low > 0) & outside[line]
    if not found.any() or not (found := found & _is_leading(observed, levels, line)).any():
        return None
    best = int(np.argmax(np.where(found, np.abs(now - levels.expected[line]), -1)))
    since = run_start(outside[:, best])
    ratio = Ratios.of(observed, levels, slice(since, line + 1)).each[best]
    return Move(int(levels.watched[best]), float(ratio), line + 1 - since)


def _is_leading(observed: Observed, levels: Levels, line: int) -> Bools:
    """Whether each watched feature has a large share on a line, or was expected to."""
    both = np.nan_to_num([observed.importance[line, levels.watched], levels.expected[line]])
    return np.asarray((both >= _LEADING_SHARE * both.sum(axis=1, keepdims=True)).any(axis=0))


@np.errstate(all="ignore")
def _outside(observed: Observed, levels: Levels, reference: int, lines: slice) -> Floats:
    """The ratios of the features that stay outside all that the reference holds; else NaN."""
    usual, lately = levels.series[:reference, 1:], levels.series[lines, 1:]
    above = (lately > np.fmax.reduce(usual)).all(axis=0)
    outside = above | (lately < np.fmin.reduce(usual)).all(axis=0)
    if not outside.any():
        return np.full(len(outside), np.nan)
    return np.where(outside, Ratios.of(observed, levels, lines).each, np.nan)


def _farthest(levels: Levels, ratios: Floats, least: float, lines: int) -> Move | None:
    far = np.nan_to_num(np.abs(np.log(ratios.clip(NEGLIGIBLE))))
    if far[best := int(far.argmax())] <= np.log(least):
        return None
    return Move(int(levels.watched[best]), float(ratios[best]), lines)


def run_start(holds: Bools) -> int:
    """The first line of the unbroken run that ends with the last."""
    return int(np.flatnonzero(~holds).max(initial=-1)) + 1


def newly_active(observed: Observed, idle: Ints, reference: int, line: int) -> dict[int, int]:
    """The `idle` features that matter on a line, the largest first, and since which line.

    Each rests on more than a few rare values: of that line, or of the last few together.
    """
    importance, spread, size = (
        values[: line + 1] for values in (observed.importance, observed.spread, observed.size)
    )
    large = idle[observed.low[line, idle] >= _ACTIVE_SHARE * np.nansum(importance[line])]
    if not len(large):
        return {}
    own, later = np.nan_to_num(importance[:, large]), slice(reference, None)
    backward = np.arange(line, reference - 1, -1)[: max(WINDOWS)]
    rows, mean = size[backward, None], own[backward]
    sums = np.cumsum(rows * mean, axis=0)
    squares = np.cumsum(rows * (np.nan_to_num(spread[backward][:, large]) + mean**2), axis=0)
    usual = np.nanmean(importance[:reference, large], axis=0)
    grown = sums >= _ACTIVE_RATIO * usual * np.cumsum(rows, axis=0)
    supported = sums**2 >= LEAST_SUPPORT * squares
    active = supported[0] | (supported & grown).any(axis=0)
    matters = own[later] >= _ACTIVE_SHARE * np.nansum(importance[later], axis=1, keepdims=True)
    order = np.argsort(-own[line], kind="stable")
    return {int(large[j]): reference + run_start(matters[:, j]) for j in order if active[j]}


def steps_in_reference(levels: Levels, chart: Chart, min_ratio: float) -> list[int]:
    """The lines at which the reference itself steps, by `min_ratio` or more."""
    lines = np.arange(chart.reference)
    starts = lines[:: -(-len(lines) // BLOCKS)]
    sums = np.add.reduceat(np.nan_to_num(chart.normal[lines]), starts)
    means = sums / np.diff(starts, append=len(lines))[:, None]
    breaks = starts[choose_breaks(means, _REFERENCE_ALPHA)]
    parts = np.split(np.nan_to_num(levels.series[lines]), breaks)
    steps = np.abs(np.diff([part.mean(axis=0) for part in parts], axis=0)).max(axis=1)
    return [int(line) for line in breaks[steps >= np.log(min_ratio)]]
