"""A step that lasts, or a drift, in series with a line for each period.

Each series is fitted with its cycles and either a step at the best period or a straight line, by
generalised least squares with AR(1) errors. The test allows for the search over the periods.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from .moments import Bools, Floats, Ints
from .persistence import (
    df_of_test,
    persistence_about,
    residual_df,
    step_products,
    whitened,
    without_spikes,
)
from .usual import Sides
from .variance import ROUNDING

# A step has lasted once it has held for so many periods, and it needs as many before it.
SHORTEST = 3
# A drift is told by the means of this part of the periods at each end.
_END = 1 / 8
# What the search for a step takes from the autocorrelation, in slow waves. Simulations chose it.
_WAVES = 2


class Lasting(NamedTuple):
    """What one series did.

    Attributes:
        start: The first period after the step; 0 for a drift.
        shape: Its course, scaled to rise by 1 between the `sides`.
        sides: The periods before and after the step, or the first and last few of a drift.
        size: The fitted change between those.
        error: Its standard error.
        df: The degrees of freedom of that.
        p_value: Adjusted for the search within this series.
        cycle: The part of each period's value that is put down to the cycles.
        spell: If it is one, the periods that it touches as it comes and goes. Its `sides` are the
            periods outside and inside its edges.
    """

    start: int
    shape: Floats
    sides: Sides
    size: float
    error: float
    df: float
    p_value: float
    cycle: Floats
    spell: Bools | None = None

    @property
    def has_ended(self) -> bool:
        """Whether it is a spell."""
        return self.spell is not None

    def reach(self, alpha: float) -> float:
        """Half the width of the interval of the change."""
        return float(-special.stdtrit(self.df, alpha / 2) * self.error)


class _Fits(NamedTuple):
    """Each series' better model: where its step is, or 0 for the line, and its t statistic."""

    start: Ints
    t: Floats


def lasting_changes(
    series: Floats, places: Floats, cycles: Floats, chance: float
) -> dict[int, Lasting]:
    """By column, the series that stepped or drifted. Each has `chance` of a false one.

    Args:
        series: Periods × series. One with a NaN is passed over.
        places: Each period's time.
        cycles: Regressors, a constant first.
        chance: The error rate of each series.
    """
    columns = varying(series)
    if not len(columns):
        return {}
    smooth, known = without_spikes(series[:, columns]), linalg.orth(cycles)
    persistence, found = _persistence(smooth, places, known), {}
    for phi in np.unique(persistence).tolist():
        group = np.flatnonzero(persistence == phi)
        fits = _best_fits(smooth[:, group], places, known, phi)
        df = df_of_test(known)
        # Half of the error rate goes to the line, and half to all the steps.
        searched = np.where(fits.start > 0, len(places) - 2 * SHORTEST + 1, 1)
        p_values = 4 * searched * special.stdtr(df, -np.abs(fits.t))
        for at in np.flatnonzero(p_values <= chance).tolist():
            own, start = smooth[:, group[at]], int(fits.start[at])
            if start and not SHORTEST <= start <= len(own) - SHORTEST:
                continue
            sides, shape = _course(places, start)
            both = whitened(np.column_stack([shape, known, own]), phi)
            size, *weights = np.linalg.lstsq(both[:, :-1], both[:, -1])[0]
            # Under high persistence the fitted constant lies between the series' two ends, so the
            # level is measured from the periods before the change.
            cycle = known @ weights
            cycle += np.mean((own - cycle)[sides.before])
            last, periods = series[-1, columns[group[at]]], len(sides.after) if start else len(own)
            # The last value may have been taken for a spike, when it is the change's end.
            has_ended = last != own[-1] and (last - cycle[-1]) / size < shape[-1] / 2
            if not has_ended and _still_holds(own - cycle, shape, size, periods):
                error, cycle = abs(size / fits.t[at]), cycle - cycle.mean()
                change = Lasting(start, shape, sides, size, error, df, p_values[at], cycle)
                found[int(columns[group[at]])] = change
    return found


def varying(series: Floats) -> Ints:
    """The columns that have no NaN, and vary by more than rounding."""
    return np.flatnonzero(np.ptp(series, axis=0) > ROUNDING * np.abs(series).max(axis=0))


@np.errstate(all="ignore")
def _best_fits(series: Floats, places: Floats, known: Floats, phi: float) -> _Fits:
    basis = np.linalg.qr(whitened(known, phi)).Q
    white = whitened(np.column_stack([places - places.mean(), series]), phi)
    left = white - basis @ (basis.T @ white)
    line, left = left[:, 0], left[:, 1:]
    products, lengths = step_products(basis, left, phi)
    products[0], lengths[0] = line @ left, line @ line
    along = products / np.sqrt(lengths)[:, None]
    start = np.abs(along).argmax(axis=0)
    best, squares = along[start, np.arange(len(start))], np.sum(left**2, axis=0)
    # A series that the model fits exactly is left with rounding, which nothing may explain.
    noise = np.maximum(squares - best**2, ROUNDING * np.sum(white[:, 1:] ** 2, axis=0))
    return _Fits(start, np.nan_to_num(best / np.sqrt(noise / residual_df(known))))


def _persistence(series: Floats, places: Floats, known: Floats) -> Floats:
    """Each series' autocorrelation about its better model."""
    starts = _best_fits(series, places, known, 0).start
    shapes = np.where(starts > 0, np.arange(len(places))[:, None] >= starts, places[:, None])
    return persistence_about(series, shapes, known, _WAVES)


def _course(places: Floats, start: int) -> tuple[Sides, Floats]:
    lines = np.arange(len(places))
    if start:
        return Sides(lines[:start], lines[start:]), (lines >= start).astype(float)
    end = max(round(_END * len(lines)), 1)
    sides = Sides(lines[:end], lines[-end:])
    return sides, (places - places[:end].mean()) / sides.difference(places)


def _still_holds(level: Floats, shape: Floats, size: float, periods: int) -> bool:
    """Whether the last quarter of those periods is nearer the fit than where the series began."""
    last = max(periods // 4, SHORTEST)
    return bool(level[-last:].mean() / size >= shape[-last:].mean() / 2)
