"""The cycles and the trend that a reference is long enough to show."""

from typing import NamedTuple

import numpy as np

from .moments import Floats, Ints

_YEAR = 365.25
_HARMONICS = 4


class Cycles(NamedTuple):
    """How the expected level follows the week and the year.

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
    def of(cls, days: Ints, length: float, reference: int) -> "Cycles":
        """For periods of `length` days that begin on `days`: the cycles seen often enough."""
        span, weekdays = days[reference - 1] - days[0] + length, days % 7
        columns, frequencies, names = [np.ones(len(days))], [], []
        if length == 1 and reference >= 28:
            # A weekday that the reference lacks is expected to be like the average.
            for day in np.unique(weekdays[:reference]):
                columns.append((weekdays == day) - np.mean(weekdays[:reference] == day))
            frequencies += [2 * np.pi * turns / 7 for turns in (1, 2, 3)]
            names.append("weekly")
        harmonics = min(_HARMONICS, reference // 8, int(_YEAR / length / 2.5))
        if harmonics and span >= 2 * 364 and reference >= 0.6 * span / length:
            for turns in range(1, harmonics + 1):
                columns += [wave(2 * np.pi * turns * days / _YEAR) for wave in (np.sin, np.cos)]
                frequencies.append(2 * np.pi * turns * length / _YEAR)
            names.append("yearly")
        trend = None
        if span >= 3 * 364 and reference >= 0.6 * span / length:
            trend = (days - days[:reference].mean()) / _YEAR
        return cls(np.column_stack(columns), tuple(frequencies), tuple(names), trend)
