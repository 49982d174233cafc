"""Dates and times that a file holds as text."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from itertools import takewhile
from typing import NamedTuple

import polars as pl

from .._base import RegimelensError
from .rows import FileRows

_PARTS = (
    r"^(?<day>.+?)(?:(?:T|,? +)(?<clock>\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?)"
    r" ?(?<zone>Z|UTC|[+-]\d\d(?::?\d\d)?)?)?$"
)
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f%p", "%I:%M%p")
# A closed list, because lenient parsers take "May" and "1.2.3" for dates, which would change the
# choice of the time column, and reorder the fields of one cell, such as 32/01/24, without a word.
_DAYS = [
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y-%m"),
    *(
        spelling.replace("%Y", year)
        for year in ("%Y", "%y")
        for spelling in (
            *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y"),
            *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d%b%Y", "%b %d, %Y", "%B %d, %Y", "%b %d %Y"),
        )
    ),
]
_ISO = _DAYS[0]
_SAMPLE_ROWS = 50

# The date that each spelt day stands for.
_Calendar = dict[str, date]


class Times(NamedTuple):
    """A file's times. If it gives UTC offsets, they are instants in UTC."""

    cells: pl.Expr
    zoned: bool


def _read_day(text: str, spelling: str) -> date | None:
    try:
        return datetime.strptime(text, spelling).date()
    except ValueError:
        return None


def _parts(position: int) -> pl.Expr:
    return pl.nth(position).cast(pl.String).str.strip_chars().str.extract_groups(_PARTS)


def holds_dates(rows: pl.LazyFrame, position: int, spelling: str | None) -> bool:
    """Whether a text column's first cells are mostly dates."""
    days = rows.head(_SAMPLE_ROWS).select(_parts(position).struct.field("day")).drop_nulls()
    cells, spellings = days.collect()["day"], [*_DAYS, *filter(None, [spelling])]
    dated = sum(any(_read_day(cell, each) for each in spellings) for cell in cells)
    return 2 * dated > len(cells)


def as_times(files: Sequence[FileRows], position: int, spelling: str | None) -> list[Times]:
    """Parse a column of each file, by the one spelling that fits all the file's dates."""
    parts = _parts(position)
    day, clock, zone = (parts.struct.field(part) for part in ("day", "clock", "zone"))
    squeezed = clock.str.replace(" ", "", literal=True)
    time = pl.coalesce(squeezed.str.to_time(each, strict=False) for each in _CLOCKS)
    digits = zone.str.replace_all(r"\D", "").str.pad_end(4, "0").cast(pl.Int64)
    sign = pl.when(zone.str.starts_with("-")).then(-1).otherwise(1)
    offset = pl.duration(minutes=sign * (digits // 100 * 60 + digits % 100))
    facts = {"day": day, "zoned": zone.is_not_null(), "odd": pl.when(time.is_null()).then(clock)}
    distinct = (x.rows.select(**facts).drop_nulls("day").unique(maintain_order=True) for x in files)
    seen = pl.collect_all(distinct, engine="streaming")
    places = [f"column {x.rows.collect_schema().names()[position]!r} of {x.name!r}" for x in files]
    days = [own["day"].unique(maintain_order=True).to_list() for own in seen]

    found = []
    for place, own, calendar in zip(places, seen, _calendars(days, spelling, places), strict=True):
        if len(odd := own["odd"].drop_nulls()):
            raise RegimelensError(f"In {place}, {odd[0]!r} is no time of day.")
        if own["zoned"].n_unique() > 1:
            raise RegimelensError(f"In {place}, only some times have a UTC offset. Add it to all.")
        dated = day.replace_strict(calendar, default=None, return_dtype=pl.Date)
        moment = dated.dt.combine(time.fill_null(datetime.min.time()))
        if zoned := own["zoned"].any():
            moment = (moment - offset).dt.replace_time_zone("UTC")
        if calendar:
            found.append(Times(moment, zoned))
        else:
            found.append(Times(pl.lit(None, pl.Datetime), any(x["zoned"].any() for x in seen)))
    return found


def _calendars(
    days: Sequence[list[str]], given: str | None, places: Sequence[str]
) -> list[_Calendar]:
    """The dates of each file's distinct days. A file that leaves no doubt settles the others."""
    readings = [_readings(own, given, place) for own, place in zip(days, places, strict=True)]
    proven = {spelling for fitting in readings if len(fitting) == 1 for spelling in fitting}
    chosen: dict[str, _Calendar] = {}
    where, calendars = {}, []
    for fitting, place in zip(readings, places, strict=True):
        spelling = _only({x: fitting[x] for x in fitting if x in proven} or fitting, place)
        calendars.append(fitting[spelling])
        chosen.setdefault(spelling, {}).update(fitting[spelling])
        where[spelling] = place
    if not given:
        for spelling, calendar in chosen.items():
            _refuse_doubtful_year(calendar, spelling, where[spelling])
    return calendars


def _readings(days: list[str], given: str | None, place: str) -> dict[str, _Calendar]:
    """What each spelling that fits makes of the days. There are few, so all can be tried."""
    readings: dict[str, _Calendar] = {}
    furthest = 0
    for spelling in [given, _ISO] if given else _DAYS:
        read = _read_days(days, spelling)
        furthest = max(furthest, len(read))
        if len(read) == len(days) and not (given and readings):
            readings[spelling] = read
    if not readings:
        raise RegimelensError(
            f"Cannot read {days[furthest]!r} in {place} as a date"
            f"{' spelt like those before it' if furthest else ''}. Repair it, give --date-format, "
            "or pass --no-time."
        )
    return readings


def _read_days(days: Iterable[str], spelling: str) -> _Calendar:
    """The days up to the first that is spelt otherwise."""
    read = takewhile(lambda pair: pair[1], ((text, _read_day(text, spelling)) for text in days))
    return {text: day for text, day in read if day}


def _only(readings: dict[str, _Calendar], place: str) -> str:
    """The first spelling that fits, provided that all the others give the same dates."""
    first, *others = readings
    for second in others:
        if doubt := _doubt({x: readings[x] for x in (first, second)}, place):
            raise RegimelensError(doubt)
    return first


def _doubt(readings: dict[str, _Calendar], place: str) -> str | None:
    (first, one), (second, other) = readings.items()
    if text := next((text for text in one if one[text] != other[text]), None):
        return (
            f"The dates in {place} are ambiguous: {text!r} may be {one[text]} or {other[text]}. "
            f"Pass --date-format {first} or --date-format {second}."
        )
    return None


def _refuse_doubtful_year(calendar: _Calendar, spelling: str, place: str) -> None:
    """24-01-15 may begin with its year.

    With slashes and points the year comes last by custom. That reading stands if it gives the
    ends of months, or the shorter span: read the wrong way round, days lie years apart.
    """
    if not calendar or not spelling.endswith("%y") or "%m" not in spelling:
        return
    mark = spelling[2]
    rival = mark.join(("%y", "%m", "%d"))
    other = _read_days(calendar, rival)
    if len(other) < len(calendar):
        return
    doubt = _doubt({spelling: calendar, rival: other}, place)
    if doubt is None:
        return
    span, rival_span = ((max(x.values()) - min(x.values())).days for x in (calendar, other))
    month_ends = all((day + timedelta(days=1)).day == 1 for day in calendar.values())
    if mark == "-" or (span > 0 and rival_span <= span and not month_ends):
        raise RegimelensError(doubt)
