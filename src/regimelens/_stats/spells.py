"""A spell: a stretch of periods that stands apart from those before and after it.

One that comes and goes slowly shows in no pair of neighbours, nor in the first period against the
last. Each series is fitted with its cycles and a trapezoid, by generalised least squares with AR(1)
errors. The test allows for every stretch and slope that could have been chosen.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from .lasting import SHORTEST, Lasting, varying
from .moments import Floats, Ints
from .persistence import df_of_test, persistence_about, residual_df, whitened, without_spikes
from .usual import Sides
from .variance import ROUNDING

# A spell comes at once, or over these parts of its own length.
_RAMPS = (0, 0.5, 1)
# What the search takes from the autocorrelation, in slow waves. Simulations chose it.
_WAVES = 3
# What a trapezoid leaves of a large spell looks like persistent noise, and would hide it however
# large it grew. So a large one need only stand out from noise of this persistence. Its interval
# still has its own.
_MOST_PERSISTENT_IF_LARGE = 0.4


class _Stretches(NamedTuple):
    """For each series, its first line inside a stretch, and the first after it."""

    start: Ints
    end: Ints

    def trapezoids(self, periods: int, ramp: float) -> Floats:
        """Periods × series: 0 far outside, a half at the two edges, and 1 in the middle."""
        lines = np.arange(periods)[:, None] + 0.5
        depth = np.minimum(lines - self.start, self.end - lines)
        return np.asarray((0.5 + depth / np.maximum(ramp * (self.end - self.start), 1)).clip(0, 1))


@np.errstate(all="ignore")
def find_spells(series: Floats, cycles: Floats, chance: float, large: float) -> dict[int, Lasting]:
    """By column, the series that had a spell.

    Args:
        series: Periods × series. One with a NaN is passed over.
        cycles: Regressors, a constant first.
        chance: The error rate of each series.
        large: The height from which a slow wander is news, whatever its cause.
    """
    columns, periods = varying(series), len(series)
    if not len(columns):
        return {}
    smooth, known = without_spikes(series[:, columns]), linalg.orth(cycles)
    level = smooth - known @ (known.T @ smooth)
    stretches, shapes = _best_shapes(level, known)
    persistence = persistence_about(smooth, shapes, known, _WAVES)
    is_large = np.abs(_heights(level, shapes, known)) >= large
    allowed = np.where(is_large, persistence.clip(max=_MOST_PERSISTENT_IF_LARGE), persistence)
    t, tested = (_each_t_value(smooth, shapes, known, each) for each in (persistence, allowed))
    df, searched = df_of_test(known), len(_RAMPS) * (periods - 2 * SHORTEST) ** 2 / 2
    p_values = 2 * searched * special.stdtr(df, -np.abs(tested))
    start, end = stretches
    is_inside = (start >= SHORTEST) & (end - start >= SHORTEST) & (end < periods)
    found, lines = {}, np.arange(periods)
    for at in np.flatnonzero(is_inside & (p_values <= chance)).tolist():
        inside = (lines >= start[at]) & (lines < end[at])
        sides = Sides(lines[~inside], lines[inside])
        both = whitened(np.column_stack([shapes[:, at], known, smooth[:, at]]), persistence[at])
        height, *weights = np.linalg.lstsq(both[:, :-1], both[:, -1])[0]
        size, cycle = float(height * sides.difference(shapes[:, at])), known @ weights
        # A period within it whose own value is ordinary has no part in it.
        own = series[:, columns[at]] - cycle
        is_apart = ((own - own[~inside].mean()) / size >= 0.5) | (lines == start[at])
        found[int(columns[at])] = Lasting(
            start=int(start[at]),
            shape=(inside & is_apart).astype(float),
            sides=sides,
            size=size,
            error=abs(size / t[at]),
            df=df,
            p_value=p_values[at],
            cycle=cycle - cycle.mean(),
            spell=shapes[:, at] > 0,
        )
    return found


def _best_shapes(level: Floats, known: Floats) -> tuple[_Stretches, Floats]:
    """Of each series' highest and lowest stretch, with each of the ramps, what fits best."""
    tried = [(x, ramp) for x in (_highest(level), _highest(-level)) for ramp in _RAMPS]
    shapes = np.array([each.trapezoids(len(level), ramp) for each, ramp in tried])
    best = np.argmax([np.abs(_t_values(level, each, known, 0)) for each in shapes], axis=0)
    series = np.arange(level.shape[1])
    start, end = np.array([each for each, _ in tried])[best, :, series].T
    return _Stretches(start, end), shapes[best, :, series].T


def _heights(level: Floats, shapes: Floats, known: Floats) -> Floats:
    """From the lowest to the highest point of each series' fitted shape."""
    new = shapes - known @ (known.T @ shapes)
    return np.asarray(np.ptp(shapes, axis=0) * np.sum(new * level, axis=0) / np.sum(new**2, axis=0))


def _highest(level: Floats) -> _Stretches:
    """The stretch that lies most above the mean, and then above the middle of the two levels."""
    inside = _of_largest_sum(level).trapezoids(len(level), 0)
    high, low = (np.sum(level * x, axis=0) / x.sum(axis=0).clip(1) for x in (inside, 1 - inside))
    return _of_largest_sum(level - (high + low) / 2)


def _of_largest_sum(values: Floats) -> _Stretches:
    sums = np.vstack([np.zeros(values.shape[1]), np.cumsum(values, axis=0)])
    end = np.argmax(sums - np.minimum.accumulate(sums), axis=0)
    start = np.argmin(np.where(np.arange(len(sums))[:, None] <= end, sums, np.inf), axis=0)
    return _Stretches(start, end)


def _each_t_value(series: Floats, shapes: Floats, known: Floats, persistence: Floats) -> Floats:
    """With each series' own persistence."""
    t = np.zeros(len(persistence))
    for phi in np.unique(persistence).tolist():
        group = persistence == phi
        t[group] = _t_values(series[:, group], shapes[:, group], known, phi)
    return t


def _t_values(series: Floats, shapes: Floats, known: Floats, phi: float) -> Floats:
    """Of each series' own shape."""
    basis, white = np.linalg.qr(whitened(known, phi)).Q, whitened(series, phi)
    left, shapes = (x - basis @ (basis.T @ x) for x in (white, whitened(shapes, phi)))
    along = np.sum(shapes * left, axis=0) / np.linalg.norm(shapes, axis=0)
    noise = np.maximum(np.sum(left**2, axis=0) - along**2, ROUNDING * np.sum(white**2, axis=0))
    return np.asarray(np.nan_to_num(along / np.sqrt(noise / residual_df(known))))
