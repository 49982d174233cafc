"""Each period's importances as departures from what the reference leads one to expect.

Arrays have a line per period, and the first `reference` lines are the reference. NaN is a feature
that a period lacks. Nothing is fitted to a later line.
"""

from typing import NamedTuple

import numpy as np

from .brackets import WIDE, Bracket, Leeway
from .cycles import Cycles
from .findings import negligible
from .moments import Bools, Floats, Ints, Moments
from .profile import LEAST_SUPPORT

FEWEST_PERIODS = 12
# A feature is sparse if a typical period's mean has a larger relative variance than this.
SPARSE = 0.25


class Observed(NamedTuple):
    """What each period's SHAP values x were.

    Attributes:
        importance: The mean |x|.
        spread: The variance of |x| between the rows.
        size: What the rows are worth.
        mean: The mean x.
        std: The standard deviation of x.
        low: The lower end of the importance's bracket.
        high: Its upper end.
    """

    importance: Floats
    spread: Floats
    size: Floats
    mean: Floats
    std: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, whole: Moments, present: Bools) -> "Observed":
        """From sums with one line per period."""
        weight, importance = whole.weight[:, None], whole.importance
        mean, variance = whole.signed / weight, whole.centred / weight
        spread = (variance + mean**2 - importance**2).clip(0)
        std, (low, _, high) = np.sqrt(whole.scatter / weight), Bracket.of(whole)
        importance, spread, mean, std, low, high = (
            np.where(present, x, np.nan) for x in (importance, spread, mean, std, low, high)
        )
        return cls(importance, spread, whole.weight**2 / whole.weight_squared, mean, std, low, high)

    def blurred(self, reference: int, line: int) -> Bools:
        """The features that a line, or the reference, has sampled too coarsely to test."""
        low, high = (np.nansum(each[:reference], axis=0) for each in (self.low, self.high))
        return np.asarray((high > WIDE * low) | (self.high[line] > WIDE * self.low[line]))

    @property
    def support(self) -> Floats:
        """About how many non-zero values each importance rests on."""
        square = self.spread + self.importance**2
        return np.asarray(self.size[:, None] * self.importance**2 / np.where(square > 0, square, 1))


class Levels(NamedTuple):
    """The series to chart: first the size, then each watched feature beyond the size.

    Attributes:
        watched: The positions of the features of which the reference says enough.
        idle: Those of the others that it had, but too seldom other than zero to chart.
        expected: The watched features' expected importances.
        series: The departures, on a log scale.
        noise: The variance that the period's own sample of rows adds to each.
        counted: The watched features whose mean is the size.
        leeway: How far the brackets of sampled values may put each departure off. After the
            reference, `series` is as near to 0 as that allows.
    """

    watched: Ints
    idle: Ints
    expected: Floats
    series: Floats
    noise: Floats
    counted: Bools
    leeway: Floats

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, observed: Observed, cycles: Cycles, reference: int) -> "Levels":
        """Measure every period against the reference."""
        least = min(FEWEST_PERIODS + cycles.columns.shape[1] - 1, reference)
        watched = _watched(observed, reference, least)
        importance, spread = observed.importance[:, watched], observed.spread[:, watched]
        size = observed.size[:, None]
        mean = np.nanmean(importance[:reference], axis=0)
        rows = np.where(np.isnan(importance), np.nan, size)[:reference]
        per_row = np.nansum(rows * spread[:reference], axis=0) / np.nansum(rows - 1, axis=0).clip(1)
        noise = per_row / mean**2 / size

        logs = _soft_log(importance / mean, noise)
        departures = logs - fitted(logs, cycles, reference)
        dense = np.median(noise[:reference], axis=0) <= SPARSE
        counted = ~np.isnan(departures) & (dense | ~dense.any())
        count = counted.sum(axis=1, keepdims=True)
        common = np.sum(departures, axis=1, where=counted, keepdims=True) / count
        common_noise = np.sum(noise, axis=1, where=counted, keepdims=True) / count**2
        cycle = np.exp(logs - departures)
        expected = cycle * np.nanmean((importance / cycle)[:reference], axis=0)
        series = np.hstack([common, departures - np.nan_to_num(common)])
        had = np.count_nonzero(~np.isnan(observed.importance[:reference]), axis=0) >= least
        idle = np.setdiff1d(np.flatnonzero(had), watched)
        ends = (_soft_log(x[:, watched] / mean, noise) for x in (observed.low, observed.high))
        below, above = (np.nan_to_num(np.abs(end - logs)) for end in ends)
        leeway = _leeway(below, above, counted, reference)
        series[reference:] = leeway.surely(series)[reference:]
        noise = np.hstack([np.nan_to_num(common_noise), noise])
        return cls(watched, idle, expected, series, noise, counted, np.maximum(*leeway))

    @np.errstate(all="ignore")
    def alone(self, reach: Floats, lines: slice) -> Floats:
        """How far each feature must move on its own for some series to move by its `reach`.

        One of p counted features gives 1/p of its move to the size, and keeps the rest.
        """
        counted, reach = self.counted[lines], reach + self.leeway[lines]
        given = counted / counted.sum(axis=1, keepdims=True).clip(1)
        least = np.fmin(reach[:, 1:] / (1 - given), reach[:, :1] / given)
        return np.where(np.isnan(self.series[lines, 1:]), np.nan, least)


def _leeway(below: Floats, above: Floats, counted: Bools, reference: int) -> Leeway:
    """That of each series, from the arms of each watched feature's bracket on the same scale."""
    down, up = below + above[:reference].mean(axis=0), above + below[:reference].mean(axis=0)
    part = counted / counted.sum(axis=1, keepdims=True).clip(1)
    size_down, size_up = (np.sum(part * arm, axis=1, keepdims=True) for arm in (down, up))
    return Leeway(
        np.hstack([size_down, (1 - part) * down + size_up - part * up]),
        np.hstack([size_up, (1 - part) * up + size_down - part * down]),
    )


def _watched(observed: Observed, reference: int, least: int) -> Ints:
    importance = observed.importance[:reference]
    periods = np.count_nonzero(importance > 0, axis=0)
    supported = np.nansum(observed.support[:reference], axis=0) >= LEAST_SUPPORT
    totals = np.nansum(importance, axis=0)
    matters = totals >= negligible(len(totals)) * totals.sum()
    return np.flatnonzero((periods >= least) & supported & matters)


def _soft_log(ratio: Floats, noise: Floats) -> Floats:
    """A logarithm that bends less where the rows are few, and whose mean does not vary with them.

    The plain one has a long lower tail for a mean of few values, and none at all for zero.
    """
    offset = np.clip(2 * np.sqrt(noise), 0.01, 1)
    bent = (1 + offset) * np.log((ratio + offset) / (1 + offset))
    return np.asarray(bent + np.log1p(noise / (1 + offset)) / 2)


def fitted(values: Floats, cycles: Cycles, reference: int) -> Floats:
    """What the reference leads one to expect: least squares, once for each pattern of absence."""
    columns = cycles.columns
    if cycles.trend is not None:
        columns = np.column_stack([columns, cycles.trend])
    expected = np.empty_like(values)
    patterns, which = np.unique(~np.isnan(values[:reference].T), axis=0, return_inverse=True)
    for number, known in enumerate(patterns):
        own = values[:reference][known][:, which == number]
        factors = np.linalg.lstsq(columns[:reference][known], own)[0]
        expected[:, which == number] = columns @ factors
    return expected


def matters(importance: Floats) -> Bools:
    """Which features hold 1% of a line's importance, or among very many half the average."""
    least = min(0.01, 0.5 / importance.shape[-1]) * np.nansum(importance, axis=-1, keepdims=True)
    return np.asarray((importance >= least) & (importance > 0))
