"""Regimes as periods of the calendar, read from their labels."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from .._stats import Floats
from .clock import DAY, as_number, calendar_label
from .record import Record

EPOCH = date(1970, 1, 1)
_MONTHS = {"1mo": 1, "1q": 3, "1y": 12}
# Fewer days than this may be a week or a month apart by chance.
_FEWEST_REGULAR_DAYS = 4
_LABEL = re.compile(r"(\d{4})(?:-(W|Q|)(\d\d?)(?:-(\d\d))?)?")


class Period(NamedTuple):
    """A day, week, month, quarter or year, numbered as `calendar_label` does."""

    every: str
    number: int

    @classmethod
    def containing(cls, day: date, every: str) -> Self:
        """The period in which a day lies."""
        if every in _MONTHS:
            return cls(every, (12 * day.year + day.month - 1) // _MONTHS[every])
        days = (day - EPOCH).days
        return cls(every, days if every == "1d" else (days + 3) // 7)

    @classmethod
    def named(cls, label: Any) -> Self | None:
        """The period that a date stands for, or a label such as `periods` gives."""
        if isinstance(label, date) and not isinstance(label, datetime):
            return cls.containing(label, "1d")
        if not isinstance(label, str) or not (parts := _LABEL.fullmatch(label)):
            return None
        year, letter, within, day = int(parts[1]), parts[2], int(parts[3] or 1), parts[4]
        with suppress(ValueError):
            if letter == "W":
                found = cls.containing(date.fromisocalendar(year, within, 1), "1w")
            elif letter == "Q":
                found = cls.containing(date(year, 3 * within - 2, 1), "1q")
            else:
                every = "1d" if day else "1mo" if parts[3] else "1y"
                found = cls.containing(date(year, within, int(day or 1)), every)
            return found if found.label == label else None
        return None

    @property
    def label(self) -> str:
        """Its name."""
        return calendar_label(self.every)(self.number)

    @property
    def days(self) -> float:
        """How long such periods are on average."""
        if self.every in _MONTHS:
            return _MONTHS[self.every] * 365.25 / 12
        return 1 if self.every == "1d" else 7

    @property
    def first(self) -> date:
        """Its first day."""
        if self.every in _MONTHS:
            year, month = divmod(self.number * _MONTHS[self.every], 12)
            return date(year, month + 1, 1)
        return EPOCH + timedelta(days=self.number if self.every == "1d" else 7 * self.number - 3)

    @property
    def last(self) -> date:
        """Its last day."""
        if self == Period.containing(date.max, self.every):
            return date.max
        return self._replace(number=self.number + 1).first - timedelta(days=1)


def calendar_of(labels: Sequence[Any]) -> list[Period] | None:
    """Each label's period, if all name periods of one length."""
    found = [period for label in labels if (period := Period.named(label))]
    whole = len(set(found)) == len(labels) and len({period.every for period in found}) == 1
    return found if whole else None


def as_day(label: Any) -> Any:
    """A midnight as its date, since that is how pandas holds one; any other label as it is."""
    return label.date() if isinstance(label, datetime) and label.time() == time.min else label


def dated_calendar(labels: Sequence[Any]) -> list[Period] | None:
    """Like `calendar_of`, with midnights read as days."""
    return calendar_of([*map(as_day, labels)])


def as_longer_periods(days: Sequence[Period]) -> Sequence[Period]:
    """Longer periods in place of days, if those are one of each: such as every month's last."""
    if len(days) < _FEWEST_REGULAR_DAYS or days[0].every != "1d":
        return days
    for every in ("1y", "1q", "1mo", "1w"):
        longer = [Period.containing(day.first, every) for day in days]
        for end in ("first", "last"):
            offsets = {day.first - getattr(x, end) for day, x in zip(days, longer, strict=True)}
            if offsets == {timedelta()} or (every == "1w" and len(offsets) == 1):
                return longer
    return days


def first_times(record: Record) -> Floats | None:
    """Each regime's first time: that of its rows, or else what its label says."""
    if record.starts is not None:
        return record.starts
    if calendar := calendar_of(record.labels):
        return np.array([float((period.first - EPOCH).days * DAY) for period in calendar])
    if all(isinstance(label, datetime) for label in record.labels):
        return np.array([as_number(label, UTC) for label in record.labels])
    if all(isinstance(label, Real) for label in record.labels):
        return np.array(record.labels, dtype=float)
    return None


def last_times(record: Record, firsts: Floats) -> Floats:
    """The first time of each regime's last slice, which is the latest that is known."""
    lasts = firsts.copy()
    if record.margins[0].in_time:
        np.maximum.at(lasts, record.moments.regime, record.moments.block)
    return lasts
