"""The columns that are not SHAP values: regime keys, time, cluster, row id and weight."""

from collections.abc import Hashable
from dataclasses import dataclass
from datetime import UTC, date, timedelta
from typing import Any
from zoneinfo import ZoneInfo

import narwhals.stable.v2 as nw
import polars as pl

from .._engines.base import DAY, NUMERIC, TEMPORAL, Frame, Table
from .._engines.scan import Excluded, Key
from .._errors import RegimelensError
from .columns import find
from .periods import Periods, calendar_label, regular_zone

_OUTSIDE = -1


def locate(table: Table, given: Any, role: str) -> int:
    """The position of a column that is given by name, or as one value per row."""
    if isinstance(given, str | int) or (isinstance(given, tuple) and given in table.names):
        return find(table, [given])[0]
    return table.attach(given, role)


@dataclass(frozen=True)
class KeyColumn:
    """One part of the regime: a column as it is, or cut into periods."""

    position: int
    periods: Periods | None = None


def locate_keys(table: Table, regime: Any, role: str) -> list[KeyColumn]:
    """Read `regime`: one key, or a list of keys."""
    parts = regime if _is_several(table, regime) else [regime]
    return [
        KeyColumn(locate(table, part.column, "time"), part)
        if isinstance(part, Periods)
        else KeyColumn(locate(table, part, role))
        for part in parts
    ]


def _is_several(table: Table, regime: Any) -> bool:
    """Tell a list of keys from a list of labels."""
    if not isinstance(regime, list | tuple) or not regime:
        return False
    if isinstance(regime[0], Periods) or not isinstance(regime[0], Hashable):
        return True
    if len(regime) > len(table.names):
        return False
    names = {name for name in table.names if isinstance(name, str)}
    return any(not isinstance(p, Hashable) or isinstance(p, Periods) or p in names for p in regime)


def describe(table: Table, position: int) -> str:
    """A column's name for a message."""
    return repr(str(table.names[position]))


def finite_or_null(frame: Frame, column: str) -> Frame:
    """Cast to float64, with null for anything that is not finite."""
    number = nw.col(column).cast(nw.Float64)
    return frame.with_columns(nw.when(number.is_finite()).then(number).alias(column))


def _microseconds(table: Table, frame: Frame, column: str, position: int) -> Frame:
    kind = table.kind(position)
    if kind not in (*TEMPORAL, *NUMERIC):
        raise RegimelensError(
            f"Time must be dates, timestamps or numbers, but {describe(table, position)} is not. "
            "Convert it first."
        )
    return table.engine.microseconds(frame, column, kind) if kind in TEMPORAL else frame


def as_time(table: Table, frame: Frame, column: str, position: int) -> Frame:
    """Turn a column into floats that order the rows in time."""
    return finite_or_null(_microseconds(table, frame, column, position), column)


def as_unit(table: Table, frame: Frame, position: int) -> Frame:
    """Turn the ids in `unit` into integers, the same on every engine and in every partition."""
    kind, unit = table.kind(position), nw.col("unit")
    if kind in TEMPORAL:
        return table.engine.microseconds(frame, "unit", kind)
    if kind == "float":
        # pandas stores integers as floats once one is missing.
        frame = finite_or_null(frame, "unit")
        whole = nw.when((unit.abs() < 2.0**53) & (unit.floor() == unit)).then(unit).cast(nw.Int64)
        text = frame.with_columns(whole=whole, unit=nw.when(whole.is_null()).then(unit))
        return table.engine.digest(text, "unit").with_columns(unit=nw.coalesce("whole", "unit"))
    return frame if kind == "integer" else table.engine.digest(frame, "unit")


def as_key(table: Table, frame: Frame, index: int, key: KeyColumn) -> tuple[Frame, Key]:
    """Finish the column `key{index}`. Periods are cut from the column `clock{index}`."""
    name = describe(table, key.position)
    if key.periods is None:
        return frame, Key(f"label in {name}", table.decoder(key.position))
    periods, clock, kind = key.periods, f"clock{index}", table.kind(key.position)
    frame = _microseconds(table, frame, clock, key.position)
    if kind in NUMERIC:
        frame = finite_or_null(frame, clock)
    if (kind in TEMPORAL) != all(isinstance(bound, date) for bound in periods.bounds) and (
        periods.bounds or periods.every
    ):
        held, needed = ("dates", "numbers") if kind in TEMPORAL else ("numbers", "dates")
        raise RegimelensError(f"These periods need {needed}, but {name} holds {held}.")
    if kind != "instant" and any(getattr(bound, "tzinfo", None) for bound in periods.bounds):
        raise RegimelensError(f"The periods have a time zone, but {name} has none. Drop it.")
    zone = regular_zone(periods.zone or table.zone(key.position)) if kind == "instant" else UTC

    if periods.every is not None:
        if isinstance(zone, ZoneInfo):
            frame = table.engine.wall_clock(frame, clock, zone.key)
        elif offset := zone.utcoffset(None) // timedelta(microseconds=1):
            frame = frame.with_columns(nw.col(clock) + offset)
        frame, number = _calendar_key(table, frame, clock, periods.every)
        label = calendar_label(periods.every)
    else:
        edges = periods.edges(zone)
        codes = {name: code for code, name in enumerate(dict.fromkeys(e[2].label for e in edges))}
        coded = [(start, stop, codes[span.label]) for start, stop, span in edges]
        labelled = periods.outside not in ("raise", "drop")
        rest = codes.get(periods.outside, _OUTSIDE) if labelled else _OUTSIDE
        number = _search(nw.col(clock), coded, rest)
        number = nw.when(~nw.col(clock).is_null()).then(number)
        outside: Any = periods.outside
        if not labelled:
            remedy = "Widen the periods, or give them outside='drop' or outside='some label'."
            outside = Excluded(
                "a time outside every period", remedy if outside == "raise" else None
            )
        label = {**dict(enumerate(codes)), _OUTSIDE: outside}.__getitem__

    def decode(numbers: pl.Series) -> list[Any]:
        return [None if number is None else label(number) for number in numbers]

    keyed = frame.with_columns(number.cast(nw.Int64).alias(f"key{index}"))
    return keyed, Key(f"time in {name}", decode)


def _calendar_key(table: Table, frame: Frame, clock: str, every: str) -> tuple[Frame, nw.Expr]:
    """Number the days, weeks, months, quarters or years."""
    value = nw.col(clock)
    # Whole days first: a float cannot hold every microsecond of a distant date.
    midnight = value - (value % DAY + DAY) % DAY
    frame = frame.with_columns((midnight / DAY + 0.5).floor().alias(clock))
    if every in ("1d", "1w"):
        return frame, value if every == "1d" else ((value + 3.5) / 7).floor()
    year, month = value.dt.year().cast(nw.Int64), value.dt.month().cast(nw.Int64)
    numbers = {
        "1mo": year * 12 + month - 1,
        "1q": year * 4 + ((month - 0.5) / 3).floor(),
        "1y": year,
    }
    return table.engine.date(frame, clock), numbers[every]


def _search(time: nw.Expr, spans: list[tuple[float, float, int]], outside: int) -> nw.Expr:
    """Find the span that holds each time by halving, which keeps the expression shallow."""
    if len(spans) > 1:
        half = len(spans) // 2
        early, late = _search(time, spans[:half], outside), _search(time, spans[half:], outside)
        return nw.when(time < spans[half][0]).then(early).otherwise(late)
    start, stop, code = spans[0]
    return nw.when((time >= start) & (time < stop)).then(code).otherwise(outside)
