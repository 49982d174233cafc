"""Regimes that are periods of time."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._base import RegimelensError
from .._sums import as_number, named_zone, read_length

Bound = date | datetime | float | None


@dataclass(frozen=True)
class Span:
    """A labelled range as it was given. Both ends are inclusive, and None is open."""

    label: Hashable
    start: Bound
    end: Bound

    def __str__(self) -> str:
        ends = _describe(self.start, self.end)
        return ends if self.label == ends else f"{str(self.label)!r} ({ends})"

    def edges(self, zone: tzinfo) -> tuple[float, float]:
        """The first time within and the first time after, in microseconds or as plain numbers."""
        start = -np.inf if self.start is None else as_number(self.start, zone)
        if self.end is None:
            return start, np.inf
        if isinstance(self.end, datetime):
            return start, as_number(self.end, zone) + 1
        if isinstance(self.end, date):
            last_day = self.end == date.max
            return start, np.inf if last_day else as_number(self.end + timedelta(days=1), zone)
        return start, float(np.nextafter(self.end, np.inf))


class Edges(NamedTuple):
    """A span's first time and the first time after it, in microseconds or as plain numbers."""

    start: float
    stop: float
    span: Span


@dataclass(frozen=True, eq=False)
class Periods:
    """The result of `periods` or `detect_breaks`, to be passed as `regime`."""

    column: Any
    spans: tuple[Span, ...]
    every: str | None
    zone: tzinfo | None
    outside: str
    #: Whether the periods were chosen by looking at the SHAP values.
    detected: bool = False

    def __repr__(self) -> str:
        listed = f"every {self.every}" if self.every else ", ".join(map(str, self.spans))
        return f"Periods: {listed}"

    @property
    def ranges(self) -> dict[Hashable, list[tuple[Bound, Bound]]]:
        """The ranges in the form that `periods` takes, to inspect or adjust."""
        ranges: dict[Hashable, list[tuple[Bound, Bound]]] = {}
        for span in self.spans:
            ranges.setdefault(span.label, []).append((span.start, span.end))
        return ranges

    @property
    def bounds(self) -> list[Bound]:
        """Every end that is not open."""
        return [end for span in self.spans for end in (span.start, span.end) if end is not None]

    def check_dates_suffice(self, name: str) -> None:
        """Refuse to cut hours from a column that has no times of day."""
        if self.every and read_length(self.every).unit == "h":
            raise RegimelensError(
                f"Periods of {self.every} need times of day, but {name!r} holds only dates. Use a "
                "column of timestamps, or periods of a day or more."
            )

    def edges(self, zone: tzinfo) -> list[Edges]:
        """The spans in order of time, checked for overlap, with plain dates read in `zone`."""
        edges = [Edges(*span.edges(zone), span) for span in self.spans]
        edges.sort(key=lambda each: (each.start, each.stop))
        if backward := [str(span) for start, stop, span in edges if stop <= start]:
            raise RegimelensError(f"These periods end before they start: {', '.join(backward)}.")
        for (_, stop, first), (start, _, second) in pairwise(edges):
            if start < stop:
                raise RegimelensError(
                    f"The periods {first} and {second} overlap. Both ends are inclusive."
                )
        return edges


def periods(
    column: Any,
    ranges: Mapping[Any, Any] | Sequence[Any] | None = None,
    *,
    every: str | None = None,
    time_zone: str | None = None,
    outside: str = "raise",
) -> Periods:
    """Define regimes by time. Pass the result as `regime`; it implies `time=column`.

    Ranges may not overlap. Equal lengths are the same periods: "24h" is "1d", and "3mo" is "1q".
    "1m" is refused, since it may mean minutes or months, and so are hours of a column of dates.

    Hours are those of the clock on the wall in `time_zone`. When the clocks go back, one period
    holds both passes of the repeated hour. When they go forward, a period is shorter, or does not
    exist and is no gap to the monitor. Timestamps without a zone are taken as they stand, so there
    the skipped hour is a period without rows. In "UTC" all periods are equally long.

    Args:
        column: The name of a date, timestamp or numeric column (or of a pandas index; an unnamed
            `DatetimeIndex` is called "index"), or one time per row.
        ranges: `{label: (start, end)}`, `{label: [(start, end), ...]}` or `[(start, end), ...]`.
            Both ends are inclusive, an end that is a date includes that whole day, and None is
            open. Text is read as ISO 8601.
        every: Instead of ranges, calendar periods: "1h", "1d", "1w" (ISO weeks), "1mo", "1q" or
            "1y", labelled like "2024-03-31 17:00 (1h)", "2024-03-31", "2024-W13", "2024-03",
            "2024-Q1" and "2024". A multiple, such as "6h", "3d", "2w", "6mo" or "2y", is labelled
            by its start and its length, like "2024-07 (6mo)". Hours must divide a day, and months
            a year. Days count from 1970-01-01, weeks from the Monday before, and years from 0.
        time_zone: The zone in which dates are read, if the column holds instants. The default is
            the column's zone, or UTC in databases and Spark; never that of the connection.
        outside: For rows in no range: "raise", "drop", or any other text as their label.

    Examples:
        >>> import polars as pl, regimelens as rl
        >>> from datetime import date
        >>> days = pl.DataFrame({"day": [date(2024, 1, 31), date(2024, 2, 1), date(2024, 2, 9)]})
        >>> rl.regime_sample_sizes(days, regime=rl.periods("day", every="1mo")).rows()
        [('2024-01', 1, True), ('2024-02', 2, True)]
    """
    if (ranges is None) == (every is None):
        raise RegimelensError("Give periods either ranges or every=, and not both.")
    every = None if every is None else str(read_length(every))
    zone = None if time_zone is None else named_zone(time_zone)
    result = Periods(column, () if ranges is None else _spans(ranges), every, zone, outside)
    if len({isinstance(bound, date) for bound in result.bounds}) > 1:
        raise RegimelensError("The ends of periods must be all dates and times, or all numbers.")
    if zone is not None or not any(getattr(bound, "tzinfo", None) for bound in result.bounds):
        result.edges(zone or UTC)
    return result


def _spans(ranges: Mapping[Any, Any] | Sequence[Any]) -> tuple[Span, ...]:
    if isinstance(ranges, Mapping):
        spans = [Span(label, *ends) for label, given in ranges.items() for ends in _pairs(given)]
    else:
        spans = [Span(_describe(*ends), *ends) for ends in _pairs(ranges)]
    if not spans:
        raise RegimelensError("Give periods at least one range.")
    return tuple(spans)


def _pairs(given: Any) -> list[tuple[Bound, Bound]]:
    is_list = isinstance(given, list | tuple)
    pairs = given if is_list and all(isinstance(item, list | tuple) for item in given) else [given]
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        raise RegimelensError(f"A period is a pair (start, end), not {given!r}.")
    return [(_bound(start), _bound(end)) for start, end in pairs]


def _bound(given: Any) -> Bound:
    if isinstance(given, np.datetime64):
        given = str(given)
    if isinstance(given, str):
        try:
            return (date if len(given) <= 10 else datetime).fromisoformat(given)
        except ValueError as error:
            raise RegimelensError(
                f"Cannot read {given!r} as a date. Write it like 2024-03-31 or 2024-03-31 17:30."
            ) from error
    if given is None or (isinstance(given, date | Real) and given == given):
        return given if given is None or isinstance(given, date) else float(given)
    raise RegimelensError(f"The end of a period must be a date, a time or a number, not {given!r}.")


def _describe(start: Bound, end: Bound) -> str:
    first, last = (f"{x:.15g}" if isinstance(x, float) else x for x in (start, end))
    return (
        f"until {last}"
        if first is None
        else f"from {first}"
        if last is None
        else f"{first} to {last}"
    )
