"""The cycles and the trend that a reference is long enough to show."""

from typing import NamedTuple

import numpy as np

from .moments import Floats

YEAR = 365.25
HARMONICS = 4
# A reference must go through the day or the week so many times to show its cycle.
_FEWEST_TURNS = 4


class Cycles(NamedTuple):
    """How the expected level follows the day, the week and the year.

    Attributes:
        columns: Its regressors, a constant first.
        frequencies: Those of its waves, in radians a period.
        names: The cycles that they make up.
        trend: The years since the reference's middle, if it covers three or more.
    """

    columns: Floats
    frequencies: tuple[float, ...] = ()
    names: tuple[str, ...] = ()
    trend: Floats | None = None

    @classmethod
    def of(cls, days: Floats, length: float, reference: int) -> "Cycles":
        """For periods of `length` days that begin at `days`: the cycles seen often enough."""
        span, dates = days[reference - 1] - days[0] + length, np.floor(days)
        columns, frequencies, names = [np.ones(len(days))], [], []
        hours = np.round(24 * (days - dates))
        # The periods in a day, of which there are fewer if the nights have no rows.
        a_day = len(np.unique(hours[:reference]))
        if a_day > 1 and reference >= _FEWEST_TURNS * a_day:
            columns += _each_level(hours, reference)
            frequencies += [2 * np.pi * turns / a_day for turns in range(1, a_day // 2 + 1)]
            names.append("daily")
        # The weekday on which a period of a few days begins says which weekdays it holds.
        if length < 7 and len(np.unique(dates[:reference])) >= _FEWEST_TURNS * 7:
            columns += _each_level(dates % 7, reference)
            frequencies += [2 * np.pi * turns / (7 * a_day) for turns in (1, 2, 3)]
            names.append("weekly")
        harmonics = min(HARMONICS, reference // 8, int(YEAR / length / 2.5))
        if harmonics and span >= 2 * 364 and reference >= 0.6 * span / length:
            columns += yearly_waves(days, harmonics)
            frequencies += [2 * np.pi * turns * length / YEAR for turns in range(1, harmonics + 1)]
            names.append("yearly")
        trend = None
        if span >= 3 * 364 and reference >= 0.6 * span / length:
            trend = (days - days[:reference].mean()) / YEAR
        return cls(np.column_stack(columns), tuple(frequencies), tuple(names), trend)


def yearly_waves(days: Floats, harmonics: int = HARMONICS) -> list[Floats]:
    """A sine and a cosine for one turn a year, for two, and so on."""
    angles = [2 * np.pi * turns * days / YEAR for turns in range(1, harmonics + 1)]
    return [wave(angle) for angle in angles for wave in (np.sin, np.cos)]


def _each_level(values: Floats, reference: int) -> list[Floats]:
    """A regressor for each hour or weekday. One that the reference lacks is like the average."""
    seen = values[:reference]
    return [(values == value) - np.mean(seen == value) for value in np.unique(seen)]
