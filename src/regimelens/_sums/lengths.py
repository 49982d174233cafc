"""The lengths that periods of the calendar may have, as `every` spells them."""

import re
from functools import cache
from typing import NamedTuple

from .._base import RegimelensError, option

_SPELLING = re.compile(r"([1-9][0-9]{0,3})(h|d|w|mo|q|y)")
_MINUTES_OR_MONTHS = re.compile(r"[0-9]+[mM]")
_HOURS = {"h": 1, "d": 24, "w": 7 * 24}
_MONTHS = {"mo": 1, "q": 3, "y": 12}
# 1970 began on a Thursday, and weeks count from the Monday before.
_DAYS_SINCE_MONDAY = 3


class Length(NamedTuple):
    """So many hours, days, weeks, months, quarters or years. As text, it is a value of `every`."""

    multiple: int
    unit: str

    def __str__(self) -> str:
        return f"{self.multiple}{self.unit}"

    @property
    def hours(self) -> int:
        """Its hours on the clock, or 0 if it is made of months."""
        return self.multiple * _HOURS.get(self.unit, 0)

    @property
    def months(self) -> int:
        """Its months, or 0 if it is made of hours, days or weeks."""
        return self.multiple * _MONTHS.get(self.unit, 0)

    @property
    def days(self) -> float:
        """How long it is on average."""
        return self.months * 365.25 / 12 if self.months else self.hours / 24

    @property
    def days_before_1970(self) -> int:
        """Where period 0 of hours, days or weeks begins. Months count from the year 0."""
        return _DAYS_SINCE_MONDAY if self.unit == "w" else 0

    @property
    def suffix(self) -> str:
        """What follows a period's start in its label, where the start does not show the length."""
        return f" ({self})" if self.multiple > 1 or self.unit == "h" else ""


def read_length(every: object) -> Length:
    """The length in its largest unit, so that 24h and 1d give the same periods."""
    name = option("every").rstrip("=")
    if isinstance(every, str) and _MINUTES_OR_MONTHS.fullmatch(every):
        raise RegimelensError(
            f"{name} cannot be {every!r}, which may mean minutes or months. For months, write "
            f"'{every[:-1]}mo'. The shortest periods are '1h'."
        )
    if not isinstance(every, str) or not (parts := _SPELLING.fullmatch(every)):
        raise RegimelensError(
            f"{name} must be a whole number from 1 to 9999 and one of the units h, d, w, mo, q "
            f"and y, such as '6h', '1d', '2w' or '1mo', not {every!r:.40}."
        )
    given = Length(int(parts[1]), parts[2])
    if given.hours % 24 and 24 % given.hours:
        raise RegimelensError(
            f"Periods of {given} would begin at other times each day. Give {name} hours that "
            "divide a day (1h, 2h, 3h, 4h, 6h, 8h or 12h), or whole days."
        )
    if given.months % 12 and 12 % given.months:
        raise RegimelensError(
            f"Periods of {given} would begin in other months each year. Give {name} months that "
            "divide a year (1mo, 2mo, 1q, 4mo or 6mo), or whole years."
        )
    if given.hours:
        unit = next(unit for unit in ("w", "d", "h") if given.hours % _HOURS[unit] == 0)
        return Length(given.hours // _HOURS[unit], unit)
    if given.months % 12 == 0:
        return Length(given.months // 12, "y")
    return Length(1, "q") if given.months == 3 else Length(given.months, "mo")


@cache
def length_of(every: str) -> Length:
    """Like `read_length`, for text that is read again for each period."""
    return read_length(every)
