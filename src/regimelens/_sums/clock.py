"""Times as the scan counts them: microseconds since 1970, and time zones."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from .._base import RegimelensError, option

DAY = 86_400_000_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_FIXED_OFFSET = re.compile(r"UTC([-+]\d\d:\d\d)")


def named_zone(name: str) -> tzinfo:
    """An IANA time zone."""
    try:
        return UTC if name == "UTC" else ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError, TypeError) as error:
        raise RegimelensError(
            f"Unknown time zone {name!r}. Pass {option('time_zone')} a name such as "
            "'Europe/London'."
        ) from error


def regular_zone(zone: tzinfo) -> timezone | ZoneInfo:
    """A column's zone as a fixed offset or a named zone, whichever library made it."""
    if (offset := zone.utcoffset(None)) is not None:
        return timezone(offset)
    named = zone if isinstance(zone, ZoneInfo) else named_zone(str(zone))
    return named if isinstance(named, ZoneInfo) else UTC


@contextmanager
def within_calendar() -> Iterator[None]:
    """Refuse a time that an engine can hold, and Python cannot."""
    try:
        yield
    except OverflowError as error:
        raise RegimelensError(
            "Some times lie outside the years 1 to 9999. Check their unit, or make stray ones null."
        ) from error


def as_number(bound: date | float, zone: tzinfo) -> float:
    """A time as the scan counts it, with one that has no zone read in `zone`."""
    if not isinstance(bound, date):
        return bound
    moment = bound if isinstance(bound, datetime) else datetime.combine(bound, time())
    return float((moment.replace(tzinfo=moment.tzinfo or zone) - _EPOCH) // _MICROSECOND)


def zone_name(zone: tzinfo) -> str:
    """A zone as it is stored: an IANA name, or a fixed offset such as UTC+01:00."""
    return zone.key if isinstance(zone, ZoneInfo) else str(regular_zone(zone))


def stored_zone(name: str) -> tzinfo:
    """The zone that `zone_name` gave a name."""
    if fixed := _FIXED_OFFSET.fullmatch(name):
        return datetime.strptime(fixed[1], "%z").tzinfo or UTC
    return named_zone(name)


def is_skipped(moment: datetime, zone: tzinfo) -> bool:
    """Whether the clocks of a zone never show a time, because they are put forward over it."""
    before, after = (zone.utcoffset(moment.replace(fold=fold)) for fold in (0, 1))
    return before is not None and after is not None and before < after


def offset_at(name: str, microseconds: float) -> timedelta | None:
    """How far the clocks of a stored zone are ahead of UTC at some time."""
    moment = _EPOCH + timedelta(microseconds=microseconds)
    return moment.astimezone(stored_zone(name)).utcoffset()
