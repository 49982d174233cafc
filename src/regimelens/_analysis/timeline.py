"""The periods that a monitor goes through, those without rows too, and which are the reference."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, tzinfo
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np

from .._base import MAX_HORIZON, MAX_REGIMES, RegimelensError, check_limit, listing, option
from .._stats import Cycles
from .._sums import (
    DAY,
    Period,
    as_day,
    as_longer_periods,
    as_number,
    dated_calendar,
    first_times,
    last_times,
    stored_zone,
    usual_spacing,
)
from .analysis import Analysis


@dataclass(frozen=True)
class Timeline:
    """Periods in order, from the first of the reference.

    Attributes:
        labels: Each period's label.
        regimes: Its position in the summary, or None if it has no rows.
        reference: How many of the periods are the reference.
        calendar: The periods of the calendar, if that is what they are.
    """

    labels: Sequence[Any]
    regimes: Sequence[int | None]
    reference: int
    calendar: Sequence[Period] | None = None

    @classmethod
    def of(cls, analysis: Analysis, reference: Any) -> Self:
        """Lay out a summary's regimes. The reference is a count, two labels, or one period."""
        if isinstance(reference, str) and Period.named(reference):
            reference = reference, reference
        count = isinstance(reference, Integral) and not isinstance(reference, bool)
        if not (reference > 0 if count else _is_pair(reference)):
            raise RegimelensError(
                "reference is a number of periods from the first, a pair (first label, last "
                f"label), or one period such as '2024-03', not {reference!r:.80}."
            )
        labels = analysis.record.labels
        calendar = dated_calendar(labels)
        if count:
            _check_count(reference, labels, calendar)
        if calendar:
            zone = stored_zone(analysis.record.keys[0].zone or "UTC")
            return cls._of_calendar(as_longer_periods(calendar), labels, reference, zone)
        order = _in_time(analysis)
        first, last = (
            (0, reference - 1) if count else (order.index(analysis.position(x)) for x in reference)
        )
        _check_forward(first, last, reference)
        return cls([labels[regime] for regime in order[first:]], order[first:], last - first + 1)

    @classmethod
    def _of_calendar(
        cls, calendar: Sequence[Period], given: Sequence[Any], reference: Any, zone: tzinfo
    ) -> Self:
        every, regime = calendar[0].every, {x.number: place for place, x in enumerate(calendar)}
        numbers = sorted(regime)
        if _is_pair(reference):
            first = Period.containing(_named(reference[0]).start, every).number
            last = Period.containing(_named(reference[1]).end, every).number
        else:
            first, last = numbers[0], numbers[min(reference, len(numbers)) - 1]
        _check_forward(first, last, reference)
        if not (within := [number for number in numbers if first <= number <= last]):
            span = (Period(every, numbers[end]).label for end in (0, -1))
            raise RegimelensError(
                "No period lies in the reference: they run from {} to {}. ".format(*span)
                + f"Give {option('reference')} within those."
            )
        remedy = "Check the times for a stray date."
        check_limit(numbers[-1] - within[0], MAX_REGIMES, "periods, with the empty ones", remedy)
        periods = [Period(every, number) for number in range(within[0], numbers[-1] + 1)]
        # An hour that the clocks skipped is no gap.
        periods = [x for x in periods if x.number in regime or not x.is_skipped(zone)]
        regimes = [regime.get(period.number) for period in periods]
        labels = [
            _label_like(given[0], calendar[0], period) if at is None else given[at]
            for period, at in zip(periods, regimes, strict=True)
        ]
        begun, to_come = sum(x.number <= last for x in periods), max(last - numbers[-1], 0)
        return cls(labels, regimes, begun + to_come, periods)

    @cached_property
    def places(self) -> dict[int, int]:
        """The place of each regime that is on the timeline."""
        return {regime: place for place, regime in enumerate(self.regimes) if regime is not None}

    @property
    def periods_a_year(self) -> int:
        """How many periods make a year. Those of unknown length are taken for days."""
        days = self.calendar[0].days if self.calendar else usual_spacing(self.labels) or 1
        return min(max(round(365.25 / days), 1), MAX_HORIZON)

    def cycles(self, places: Sequence[int], reference: int) -> Cycles:
        """The cycles to allow for at some places, of which the first `reference` are fitted."""
        if self.calendar is None:
            return Cycles(np.ones((len(places), 1)))
        days = np.array([as_number(self.calendar[place].start, UTC) / DAY for place in places])
        return Cycles.of(days, self.calendar[0].days, reference)


def _is_pair(reference: Any) -> bool:
    return isinstance(reference, tuple | list) and len(reference) == 2


def _check_count(count: int, labels: Sequence[Any], calendar: Sequence[Period] | None) -> None:
    """A year is a whole number too, and as a count it would leave no period to judge."""
    is_year = calendar and min(calendar).first.year <= count <= max(calendar).last.year
    if is_year or (count > len(labels) and count in labels):
        raise RegimelensError(
            f"A reference of {count} would be that many periods, but it also names a period. For "
            f"that period, pass ({count}, {count}). For so many, pass their first and last label."
        )


def _label_like(example: Any, own: Period, period: Period) -> Any:
    """The label that an empty period would have had, from the label of another, `own`."""
    if not (named := Period.named(as_day(example))) or named.every != "1d":
        return period.label
    at_end = named.first == own.last
    day = period.last if at_end else period.first + (named.first - own.first)
    if isinstance(example, datetime):
        return datetime.combine(day, example.timetz())
    return day if isinstance(example, date) else day.isoformat()


def _named(label: Any) -> Period:
    """The period that an end of the reference names. A time on the clock stands for its hour."""
    if period := Period.named(as_day(label)) or Period.named(str(label)):
        return period
    with suppress(ValueError):
        moment = datetime.fromisoformat(str(label))
        if ":" in str(label) and moment.tzinfo is None:
            return Period.containing(moment, "1h")
    raise RegimelensError(
        f"Cannot read {str(label)!r} as an end of the reference. Write it like 2024-03-31, "
        "2024-W13, 2024-03, 2024-Q1, 2024, or 2024-03-31 17:00 without a time zone."
    )


def _check_forward(first: int, last: int, reference: Any) -> None:
    if last < first:
        raise RegimelensError(f"The reference ends before it starts: {listing(reference)}.")


def _in_time(analysis: Analysis) -> list[int]:
    """The regimes by first time, or else as they stand."""
    record = analysis.record
    if (firsts := first_times(record)) is None:
        return list(range(len(record.labels)))
    order = np.argsort(firsts, kind="stable")
    if len(clash := np.flatnonzero(last_times(record, firsts)[order[:-1]] >= firsts[order[1:]])):
        both = (analysis.names[regime] for regime in order[clash[0] : clash[0] + 2])
        raise RegimelensError(
            f"A monitor needs periods that follow each other, but {listing(both)} overlap in time. "
            f"Make periods the only regime, and give the segments as {option('by')}."
        )
    return [int(regime) for regime in order]
