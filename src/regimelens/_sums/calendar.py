"""Regimes as periods of the calendar, read from their labels."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from .._base import RegimelensError
from .._stats import Floats
from .clock import as_number, is_skipped, within_calendar
from .lengths import Length, length_of
from .record import Record

EPOCH = date(1970, 1, 1)
_FIRST_MIDNIGHT = datetime.combine(EPOCH, time())
# Fewer days than this may be a week or a month apart by chance.
_FEWEST_REGULAR_DAYS = 4
_LABEL = re.compile(
    r"(?P<year>\d{4})(?:-(?P<letter>W|Q|)(?P<part>\d\d?)"
    r"(?:-(?P<day>\d\d)(?: (?P<hour>\d\d):00)?)?)?(?: \((?P<every>\w+)\))?"
)


class Period(NamedTuple):
    """A stretch of the calendar and the clock on the wall, in no particular zone.

    Attributes:
        every: Its length, in the spelling that `read_length` gives.
        number: How many such periods lie between it and the one numbered 0: see `Length`.
    """

    every: str
    number: int

    @classmethod
    def containing(cls, moment: date, every: str) -> Self:
        """The period in which a time lies, or the start of a day."""
        length = length_of(every)
        if length.months:
            return cls(every, (12 * moment.year + moment.month - 1) // length.months)
        days = moment.toordinal() - EPOCH.toordinal() + length.days_before_1970
        hour = moment.hour if isinstance(moment, datetime) else 0
        return cls(every, (24 * days + hour) // length.hours)

    @classmethod
    def named(cls, label: Any) -> Self | None:
        """The period that a date stands for, or a label such as `periods` gives."""
        if isinstance(label, date) and not isinstance(label, datetime):
            return cls.containing(label, "1d")
        if not isinstance(label, str) or not (parts := _LABEL.fullmatch(label)):
            return None
        year, part = int(parts["year"]), int(parts["part"] or 1)
        with suppress(ValueError, RegimelensError):
            if parts["letter"] == "W":
                start, every = datetime.fromisocalendar(year, part, 1), "1w"
            elif parts["letter"] == "Q":
                start, every = datetime(year, 3 * part - 2, 1), "1q"
            else:
                start = datetime(year, part, int(parts["day"] or 1), int(parts["hour"] or 0))
                every = "1d" if parts["day"] else "1mo" if parts["part"] else "1y"
            found = cls.containing(start, str(length_of(parts["every"] or every)))
            return found if found.label == label else None
        return None

    @property
    def length(self) -> Length:
        """How long it is."""
        return length_of(self.every)

    @property
    def label(self) -> str:
        """Its name: its start, and its length unless the start shows that."""
        length = self.length
        year, month = divmod(self.number * length.months, 12)
        match length.unit:
            case "h":
                start = self.start.isoformat(" ", "minutes")
            case "d":
                start = self.first.isoformat()
            case "w":
                start = "{:04}-W{:02}".format(*self.first.isocalendar())
            case "mo":
                start = f"{year:04}-{month + 1:02}"
            case "q":
                start = f"{year:04}-Q{month // 3 + 1}"
            case _:
                start = f"{year:04}"
        return start + length.suffix

    @property
    def days(self) -> float:
        """How long such periods are on average."""
        return self.length.days

    @property
    def start(self) -> datetime:
        """Its first moment."""
        length = self.length
        if length.months:
            year, month = divmod(self.number * length.months, 12)
            return datetime(year, month + 1, 1)
        with within_calendar():
            hours = self.number * length.hours - 24 * length.days_before_1970
            return _FIRST_MIDNIGHT + timedelta(hours=hours)

    @property
    def end(self) -> datetime:
        """Its last second, and the later one if the clocks show that twice.

        Far from 1970, a float would round its last microsecond into the next period.
        """
        if self == Period.containing(datetime.max, self.every):
            return datetime.max.replace(microsecond=0)
        following = self._replace(number=self.number + 1)
        return (following.start - timedelta(seconds=1)).replace(fold=1)

    @property
    def first(self) -> date:
        """Its first day."""
        return self.start.date()

    @property
    def last(self) -> date:
        """Its last day."""
        return self.end.date()

    def is_skipped(self, zone: tzinfo) -> bool:
        """Whether the clocks of a zone jump over all of it."""
        return is_skipped(self.start, zone) and is_skipped(self.end, zone)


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
        return np.array([as_number(period.start, UTC) for period in calendar])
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
