"""Finding the time when none is named: it is the only column of dates that varies."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from .._base import RegimelensError, listing, option
from .._stats import Bools, Glance
from .locating import Column
from .schema import ISO_TIME, NUMERIC, TEMPORAL, Schema

_NUMBERED_TIME = re.compile(
    r"(?i)(^|[\W_])(date|datetime|timestamp|day|week|month|period|time|dt|ts|as_?of)$"
)
_OTHER_DATE = r"^([0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{4}|[0-9]{4}/[0-9]{1,2}/[0-9]{1,2})( .*)?$"
# Days as a spreadsheet counts them, Unix times and numbers such as 20240331 all lie above this.
_LEAST_TIME = 10_000


class Course(NamedTuple):
    """Whether a column of times varies within some regime, and whether any row lacks it."""

    varies: bool
    has_gaps: bool


def like_times(glance: Glance) -> Bools:
    """The columns whose first numbers are all large and close together."""
    is_close = (glance.least > _LEAST_TIME) & (glance.greatest < 2 * glance.least)
    return np.asarray(is_close & (glance.nonzero > 0))


def date_columns(schema: Schema, taken: Collection[int], *, by_cells: bool) -> list[Column]:
    """The free columns of dates. `by_cells` finds those that are text or numbers too."""
    free = [position for position in range(len(schema.names)) if position not in taken]
    found = [position for position in free if schema.kind(position) in TEMPORAL]
    if by_cells:
        found += _spelt_dates(schema, [x for x in free if schema.kind(x) == "text"])
        named = (x for x in free if _NUMBERED_TIME.search(str(schema.names[x])))
        for position in (x for x in named if schema.kind(x) in NUMERIC):
            glance = schema.glance([position])
            if glance and like_times(glance)[0]:
                found.append(position)
    return [Column(at, str(schema.names[at]), schema.kind(at)) for at in sorted(found)]


def _spelt_dates(schema: Schema, texts: Sequence[int]) -> list[int]:
    dates = schema.matching(texts, f"{ISO_TIME}|{_OTHER_DATE}") if texts else []
    readable = schema.matching(dates, ISO_TIME) if dates else []
    if others := [schema.names[position] for position in dates if position not in readable]:
        raise RegimelensError(
            f"{listing(others)} holds dates as text, and rows close in time may depend on each "
            f"other. Convert it to dates, or {_or_independent()}."
        )
    return readable


def only_time(dates: Sequence[Column], course_of: Callable[[Column], Course]) -> Column | None:
    """The time among some columns of dates; None if all rows of a regime have the same dates."""
    courses = {column: course_of(column) for column in dates}
    varying = [column for column, course in courses.items() if course.varies]
    if len(varying) > 1:
        raise RegimelensError(
            f"There are several date columns: {listing(column.name for column in varying)}. Rows "
            f"close in time may depend on each other, so name the time with {option('time')}, or "
            f"{_or_independent()}."
        )
    if varying and courses[varying[0]].has_gaps:
        name = varying[0].name
        raise RegimelensError(
            f"Some rows lack a date in {name!r}, so it may not be their time. If it is, pass "
            f"{option('time', name)}. Otherwise name the time, or {_or_independent()}."
        )
    return varying[0] if varying else None


def refuse_unused_dates(dates: Sequence[Column]) -> None:
    """Raise for dates that only showed once rows had been summed as independent."""
    if dates:
        raise RegimelensError(
            f"{listing(column.name for column in dates)} holds dates, and rows close in time may "
            f"depend on each other. Name the time with {option('time')}, or {_or_independent()}."
        )


def _or_independent() -> str:
    return f"pass {option('time', False, flag='--no-time')} if the rows are independent"
