"""The usual step from one period to the next, which a change must exceed to be news.

Ordinary days differ by more than the noise of their rows: by their weather, say. Only the other
periods can tell how much.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .means import Estimates
from .moments import Floats, Ints
from .profile import Profile
from .variance import BlockErrors, MarginErrors, Variance

SHORTEST_SERIES = 12
_FEWEST_STEPS, _MOST_STEPS = 8, 100
# Neighbouring steps share a period, so each is worth this part of a degree of freedom.
DF_A_STEP = 2 / 3
# One outage makes two large steps, and must not pass for usual. They count as no more than this
# multiple of the third largest, which leaves normal steps nearly as they are.
_RARE_STEPS, _CAP = 2, 1.5
_MOST_PERSISTENT = 0.9
# A feature that is sometimes 0 has no logarithm, so this part of its mean is added first.
SOFT = 0.05


@np.errstate(all="ignore")
def soft_log(values: Floats) -> Floats:
    """The logarithm of each column over its mean, kept finite at 0. NaN stays NaN."""
    mean = np.nansum(values, axis=0) / np.isfinite(values).sum(axis=0)
    return np.asarray(np.log(values / np.where(mean > 0, mean, 1) + SOFT))


class Sides(NamedTuple):
    """The periods that two regimes hold, by their place in a series. A pooled one has several."""

    before: Ints
    after: Ints

    @property
    def lag(self) -> float:
        """How many periods lie from the one to the other."""
        return max(float(np.abs(self.after[:, None] - self.before).mean()), 1)

    def difference(self, values: Floats) -> Floats:
        """The mean of the lines after, less that of the lines before."""
        return np.asarray(values[self.after].mean(axis=0) - values[self.before].mean(axis=0))

    def other_steps(self, periods: int) -> Ints:
        """The nearest steps that neither begin nor end in a period that is compared on its own."""
        lone = np.array([side[0] for side in self if len(side) == 1])
        distance = np.abs(np.arange(periods - 1)[:, None] + 0.5 - lone).min(axis=1)
        nearest = np.argsort(distance, kind="stable")
        return np.asarray(nearest[distance[nearest] > 1][:_MOST_STEPS])


@dataclass(frozen=True)
class Steps:
    """Some series, a column each, with a line for each period.

    Attributes:
        values: NaN is "not known".
        ordinary: The same, with NaN too in the periods that cannot show what is usual.
    """

    values: Floats
    ordinary: Floats

    @cached_property
    def _steps(self) -> Floats:
        """About their mean: a drift is no part of the usual noise."""
        steps = np.diff(self.ordinary, axis=0)
        known = np.where(np.isnan(steps).all(axis=0), 0, steps)
        return np.asarray(steps - np.nanmean(_capped(known), axis=0))

    @cached_property
    @np.errstate(all="ignore")
    def _persistence(self) -> Floats:
        """Under AR(1), two steps in a row vary 1 + φ times as much as one."""
        one, two = (_mean_square(x) for x in (self._steps, self._steps[1:] + self._steps[:-1]))
        own = np.nan_to_num(two / one - 1).clip(0, _MOST_PERSISTENT)
        return np.asarray(np.maximum(own, np.median(own)))

    def usual(self, sides: Sides) -> Floats:
        """The other steps, grown to the distance between the sides. One not known is NaN."""
        growth = (1 - self._persistence**sides.lag) / (1 - self._persistence)
        steps = self._steps[sides.other_steps(len(self.values))]
        return np.asarray(_capped(steps) * np.sqrt(growth))

    @np.errstate(all="ignore")
    def between(self, sides: Sides) -> Estimates:
        """Each series' change, with the variance of a usual one. That is NaN from too few steps."""
        steps = self.usual(sides)
        count = np.isfinite(steps).sum(axis=0)
        value = np.where(count >= _FEWEST_STEPS, np.nansum(steps**2, axis=0) / count, np.nan)
        return Estimates(sides.difference(self.values), Variance(value, DF_A_STEP * count))


def with_usual_errors(regime: Profile, logs: Floats, signed: Floats) -> Profile:
    """A period whose errors are the usual steps of the log importances and of the signed means."""
    steps = np.hstack([logs * regime.importance, signed])
    steps = steps[np.isfinite(steps).any(axis=1)]
    if len(steps) < _FEWEST_STEPS:
        return regime
    # A step holds the errors of two periods.
    errors = np.nan_to_num(steps) / np.sqrt(2 * np.isfinite(steps).sum(axis=0).clip(1))
    # Both periods get the same errors, so their degrees of freedom must not count twice.
    return regime.with_errors(MarginErrors([BlockErrors(errors, None, DF_A_STEP * len(steps) / 2)]))


def _capped(steps: Floats) -> Floats:
    sizes = np.sort(np.nan_to_num(np.abs(steps)), axis=0)
    most = _CAP * sizes[-1 - _RARE_STEPS]
    return np.asarray(np.clip(steps, -most, most))


def _mean_square(steps: Floats) -> Floats:
    return np.asarray(np.nansum(_capped(steps) ** 2, axis=0) / np.isfinite(steps).sum(axis=0))
