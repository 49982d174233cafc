"""Whether regimes are periods, as months are and countries are not, and their order if so."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numpy as np

from .._base import RegimelensError, listing, option
from .._stats import Floats
from .calendar import Period, calendar_of
from .clock import DAY, as_number
from .keys import Regime
from .record import Record

# How people and their tools write periods, beside the labels that `periods` gives. None of these
# leaves it open which number is the day.
_FORMATS = (
    *("%Y", "%Y-%m", "%Y/%m", "%Y_%m", "%Y%m", "%YM%m", "%m/%Y", "%m-%Y", "%Y %b", "%Y-%b"),
    *("%b %Y", "%B %Y", "%b-%Y", "%b-%y", "%Y%m%d", "%Y/%m/%d", "%d %b %Y", "%Y-%m-%d %H:%M:%S"),
    *("%b %y", "%B-%Y", "%Y %B", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%Y-%m-%d %H:%M", "%Y-%m-%d"),
    *("%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%d %H:%M:%S%z", "%Y.%m", "%m.%Y"),
)
_PART_OF_YEAR = re.compile(
    r"(?:FY)?(\d{4})[ -]?([QHW])(\d\d?)|(?P<letter>[QH])(?P<part>\d)[ -](?P<year>\d{4})"
)
_PARTS_A_YEAR = {"H": 2, "Q": 4, "W": 52}
# The numbers that are taken for years.
YEARS = range(1900, 2200)
# Equal periods may begin this part of their length early or late.
_UNEVEN = 0.25


_DAY_FIRST, _MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"
_NUMBERED = re.compile(r"(\D*)(\d{1,15})(\D*)")


def forwards(record: Record) -> Record:
    """The record with its periods from the oldest on, whatever the order of their rows."""
    order = _stated_order(record)
    if order is None or order == sorted(order):
        return record
    return record.sorted(np.argsort(order).astype(float))


def has_order(record: Record) -> bool:
    """Whether the regimes' order follows from their labels or times, and not from their rows."""
    return record.starts is not None or _only_versions(record) or _stated_order(record) is not None


def _only_versions(record: Record) -> bool:
    """Versions keep the order in which they were given, whatever their names suggest."""
    return record.has_versions and len(record.keys) == 1


def states_order(record: Record) -> bool:
    """Whether the labels themselves give an order, as times and numbers do."""
    return _stated_order(record) is not None


def are_periods(record: Record) -> bool:
    """Whether the regimes follow each other in time."""
    if len(record.labels) < 2 or record.on_same_rows:
        return False
    if _times_of(record.labels, timed=True) is not None:
        return True
    if not record.margins[0].in_time:
        return False
    slices = [regime.block for regime in record.moments.by_regime()]
    return all(np.median(before) < after.min() for before, after in pairwise(slices))


def period_key(record: Record) -> int | None:
    """Which key is the period: one that was cut from a time, or else whose values name times."""
    for place, key in enumerate(record.keys):
        if key.kind == "period":
            return place
    return _named_times(record)[0]


def series(record: Record) -> list[list[int]]:
    """The runs of regimes that follow each other: with a period and other keys, one a segment."""
    period = period_key(record) if len(record.keys) > 1 else None
    if period is None and record.on_same_rows:
        return record.on_same_rows
    # Keys such as a year and its month together name periods that follow each other.
    if period is None or (record.keys[period].kind != "period" and are_periods(record)):
        return [list(range(len(record.regimes)))]
    runs: dict[Regime, list[int]] = {}
    for position, regime in enumerate(record.regimes):
        runs.setdefault(regime[:period] + regime[period + 1 :], []).append(position)
    return list(runs.values())


class Spacing(NamedTuple):
    """When equal periods begin.

    Attributes:
        places: In periods from the first. There may be gaps.
        days: In days since 1970, if they are periods of the calendar.
        length: The days in one of those.
    """

    places: Floats
    days: Floats | None = None
    length: float = 0.0


def equal_periods(record: Record, run: Sequence[int]) -> Spacing | None:
    """The spacing of one of the `series`, if its labels or its rows' times are evenly spaced."""
    key = period_key(record) if len(run) < len(record.regimes) or len(record.keys) == 1 else None
    labels = [record.labels[at] if key is None else record.regimes[at][key] for at in run]
    times = _times_of(labels, timed=True)
    if times is not None:
        starts = np.array([_in_days(time) for time in times])
    elif record.starts is not None and (key is not None or are_periods(record)):
        starts = record.starts[list(run)]
    elif record.starts is None and _count_up(labels):
        starts = np.array(labels, dtype=float)
    else:
        return None
    if not np.all((steps := np.diff(starts)) > 0):
        return None
    length = float(np.median(steps))
    counts = np.round(steps / length)
    if counts.min() < 1 or np.any(np.abs(steps / length - counts) > _UNEVEN * counts):
        return None
    places = np.r_[0.0, np.cumsum(counts)]
    return Spacing(places) if times is None else Spacing(places, starts, length)


def _count_up(labels: Sequence[Any]) -> bool:
    """Whether they are whole numbers that follow each other, as those of months do."""
    is_whole = all(isinstance(label, Integral) for label in labels)
    return is_whole and all(after - before == 1 for before, after in pairwise(labels))


def usual_spacing(labels: Sequence[Any]) -> float | None:
    """The median of the days from one label to the next, if they name several times."""
    times = _times_of(labels, timed=True) or ()
    steps = np.diff(np.unique([_in_days(time) for time in times]))
    return float(np.median(steps)) if len(steps) else None


class _PartOfYear(NamedTuple):
    """A numbered half, quarter or week."""

    year: int
    part: int
    parts_a_year: int

    @classmethod
    def of(cls, found: re.Match[str]) -> Self:
        year, letter, part = filter(None, found.group(1, "year", 2, "letter", 3, "part"))
        return cls(int(year), int(part), _PARTS_A_YEAR[letter])


def _in_days(time: Period | datetime | _PartOfYear) -> float:
    """A time as about the number of days since 1970."""
    if isinstance(time, _PartOfYear):
        return 365.25 * (time.year - 1970 + time.part / time.parts_a_year)
    return as_number(time.start if isinstance(time, Period) else time, UTC) / DAY


def _stated_order(record: Record) -> list[int] | None:
    """The order that the labels give: by the times they name, or if there is no time, by number."""
    if _only_versions(record):
        return None
    _, values = _named_times(record)
    if values is None and record.starts is None and len(record.keys) == 1:
        values = _numbers_of(record.labels)
    return None if values is None else _order(values)


def _named_times(record: Record) -> tuple[int, Sequence[Any]] | tuple[None, None]:
    """The key whose values all name times, and something to sort each regime by.

    Of several such keys, as a vintage and a month, it is the one with the most values.
    """
    every = enumerate(zip(*record.regimes, strict=True))
    columns = [column for column in every if record.keys[column[0]].kind != "version"]
    for place, values in sorted(columns, key=lambda column: -len(set(column[1]))):
        distinct = list(dict.fromkeys(values))
        if (times := _times_of(distinct, timed=record.starts is not None)) is not None:
            time_of = dict(zip(distinct, times, strict=True))
            return place, [time_of[value] for value in values]
    return None, None


def _order(values: Sequence[Any]) -> list[int]:
    return sorted(range(len(values)), key=values.__getitem__)


def _numbers_of(labels: Sequence[Any]) -> Sequence[Any] | None:
    """The numbers that labels are, or in which alone they differ: as in "week 9" and "week 10"."""
    if all(isinstance(label, Real) and not isinstance(label, bool) for label in labels):
        return labels
    parts = [found for label in labels if (found := _NUMBERED.fullmatch(str(label)))]
    if len(parts) == len(labels) and len({(found[1], found[3]) for found in parts}) == 1:
        return [int(found[2]) for found in parts]
    return None


def _times_of(labels: Sequence[Any], *, timed: bool) -> Sequence[Any] | None:
    """Something to sort by, if every label names a time in the same way."""
    if calendar := calendar_of(labels):
        # Four digits may as well be the code of a branch.
        is_year = calendar[0].every == "1y"
        return None if is_year and any(x.number not in YEARS for x in calendar) else calendar
    if all(isinstance(label, datetime) for label in labels):
        return labels
    texts = [str(label) for label in labels]
    if all(parts := [_PART_OF_YEAR.fullmatch(text) for text in texts]):
        return [_PartOfYear.of(x) for x in parts if x]
    readings = (_read(texts, form) for form in _FORMATS)
    return next(filter(None, readings), None) or _days_of(texts, timed=timed)


def _read(texts: Sequence[str], form: str) -> list[datetime] | None:
    with suppress(ValueError):
        times = [datetime.strptime(text, form) for text in texts]
        return times if all(time.year in YEARS for time in times) else None
    return None


def _days_of(texts: Sequence[str], *, timed: bool) -> list[datetime] | None:
    """Dates that end with the year. Which number is the day matters only if the order differs."""
    slashed = [re.sub("[-.]", "/", text) for text in texts]
    by_day, by_month = _read(slashed, _DAY_FIRST), _read(slashed, _MONTH_FIRST)
    if not (by_day and by_month):
        return by_day or by_month
    if _order(by_day) == _order(by_month):
        # The first of each month, read the wrong way, is twelve days in a row and then a leap.
        return min(by_day, by_month, key=_longest_step)
    if timed:
        return None
    raise RegimelensError(
        f"The labels {listing(texts, 3)} come in another order if the day is first than if the "
        f"month is. Make them dates, or name the {option('time')}."
    )


def _longest_step(times: Sequence[datetime]) -> timedelta:
    return max((after - before for before, after in pairwise(sorted(times))), default=timedelta())
