"""The columns that are not SHAP values, made regular: regime keys, time, ids and weight."""

from collections.abc import Hashable, Mapping, Sequence
from datetime import timedelta
from zoneinfo import ZoneInfo

import narwhals.stable.v2 as nw

from .._engines import TIMED, Engine, Frame, Table
from .._plan import (
    ALL_ROWS,
    TEMPORAL,
    Column,
    Edges,
    LongValues,
    Plan,
    RegimeKey,
    TopValues,
    Vector,
)
from .._stats import HASH_PRIME, ID_BASE
from .._sums import DAY, Length, length_of
from .blocks import hashed
from .outcomes import scoring_columns, with_outcomes
from .sums import LEVEL

OUTSIDE = -1
# Its name lets the column that says how the values were made come as codes.
ORIGIN = "key_origin"


def load_rows(
    plan: Plan,
    table: Table,
    numbers: Sequence[int] | Vector = (),
    more: Mapping[str, int] | None = None,
) -> Frame:
    """The table's rows, with `numbers` and with the plan's roles under the package's own names.

    They are `key0`, `key1`, ... and, where they apply, `time` (a float), `unit` (a hash that the
    rows of one cluster share), each numeric role (a float), `base`, `outcome`, `position`, and
    the columns of a long layout. `more` are loaded as they are, and with them always `position`.
    """
    engine, values = table.engine, plan.values
    ids = plan.buckets.columns if plan.buckets else ()
    roles = {
        **{
            f"{'clock' if key.periods else 'key'}{i}": key.column
            for i, key in enumerate(plan.keys)
            if key is not ALL_ROWS
        },
        **{f"{LEVEL}{i}": column for i, column in enumerate(plan.by)},
        **{f"id{i}": column for i, column in enumerate(ids)},
        **{"time": plan.time, ORIGIN: plan.origin},
        **plan.roles,
    }
    if isinstance(values, LongValues):
        roles |= {"item": values.item, "amount": values.amount, "line_id": values.row}
    present = {alias: column for alias, column in roles.items() if column}
    columns = {alias: column.position for alias, column in present.items()}
    columns |= scoring_columns(plan.scoring)
    by_number = plan.buckets is not None and not ids
    if top := isinstance(values, TopValues):
        columns |= values.columns
    numbered = engine.ordered or by_number or top or more is not None or not columns
    frame = table.load({**columns, **(more or {})}, numbers, numbered=numbered)
    if plan.keys[0] is ALL_ROWS:
        frame = frame.with_columns(key0=nw.lit(0, nw.Int64))

    for alias, column in present.items():
        spelt_time = alias == "time" and column.kind == "text"
        if spelt_time:
            frame = engine.derive(frame, {alias: engine.term("time_of_text", alias)})
        if spelt_time or (column.kind in TEMPORAL and alias.startswith(TIMED)):
            frame = engine.derive(frame, {alias: engine.term("microseconds", alias)})
        number = nw.col(alias).cast(nw.Float64)
        if column.kind == "float" and not alias.startswith(("key", "item", "amount")):
            frame = frame.with_columns(nw.when(number.is_finite()).then(number).alias(alias))
        elif alias == "time" or alias in plan.roles:
            frame = frame.with_columns(number)
    frame = with_outcomes(plan.scoring, table, frame)
    if plan.origin and not frame.collect_schema()[ORIGIN].is_integer():
        frame = frame.with_columns(nw.col(ORIGIN).cast(nw.String))
    if plan.weight_factor != 1:
        frame = frame.with_columns(nw.col("weight") * plan.weight_factor)
    for index, key in enumerate(plan.keys):
        if key.periods:
            frame = _with_period(engine, frame, index, key)
    if plan.buckets:
        frame = _with_unit(engine, frame, ids)
    if plan.slices and plan.buckets:
        # A row that lacks either must be absent from both margins.
        both = nw.when(~nw.col("time").is_null() & ~nw.col("unit").is_null())
        frame = frame.with_columns(time=both.then("time"), unit=both.then("unit"))
    return frame


def _with_unit(engine: Engine, frame: Frame, ids: Sequence[Column]) -> Frame:
    """Turn the ids, or the row's number, into one hash that is the same on every engine."""
    unit = nw.col("position") % HASH_PRIME
    for index, column in enumerate(ids):
        alias, own = f"id{index}", nw.col(f"id{index}")
        if column.kind == "float":
            # pandas stores integers as floats once one is missing.
            whole = nw.when((own.abs() < 2.0**53) & (own.floor() == own)).then(own).cast(nw.Int64)
            frame = frame.with_columns(nw.when(whole.is_null()).then(own).alias(alias), whole=whole)
        if column.kind not in ("integer", *TEMPORAL):
            frame = engine.derive(frame, {alias: engine.term("digest", alias)})
        if column.kind == "float":
            frame = frame.with_columns(nw.coalesce("whole", alias).alias(alias))
        digit = ((own % HASH_PRIME).cast(nw.Int64) + HASH_PRIME) % HASH_PRIME
        unit = (unit * ID_BASE + digit) % HASH_PRIME if index else digit
    return hashed(frame.with_columns(unit=unit), "unit")


def period_labels(key: RegimeKey) -> list[Hashable]:
    """The labels of ranges, in the order of their codes."""
    assert key.periods is not None
    return list(dict.fromkeys(edges.span.label for edges in key.periods.edges(key.zone)))


def _with_period(engine: Engine, frame: Frame, index: int, key: RegimeKey) -> Frame:
    """Add the number of each row's period: its code among the ranges, or that of the calendar."""
    periods, clock = key.periods, f"clock{index}"
    assert periods is not None
    time = nw.col(clock)
    number: nw.Expr
    if periods.every is None:
        codes = {label: code for code, label in enumerate(period_labels(key))}
        labelled = periods.outside not in ("raise", "drop")
        rest = codes.get(periods.outside, OUTSIDE) if labelled else OUTSIDE
        if key.column.kind not in TEMPORAL:
            time = time.cast(nw.Float64)
        number = nw.when(~time.is_null()).then(_search(time, periods.edges(key.zone), codes, rest))
    else:
        zone = key.zone.key if isinstance(key.zone, ZoneInfo) else "UTC"
        if offset := (key.zone.utcoffset(None) or timedelta()) // timedelta(microseconds=1):
            frame, zone = frame.with_columns(time + offset), "UTC"
        frame, number = _calendar_number(engine, frame, clock, zone, length_of(periods.every))
    return frame.with_columns(number.cast(nw.Int64).alias(f"key{index}"))


def _calendar_number(
    engine: Engine, frame: Frame, clock: str, zone: str, length: Length
) -> tuple[Frame, nw.Expr]:
    """The number that `Period.containing` gives. Halves keep a division from rounding down."""
    time, hour = nw.col(clock), nw.lit(0)
    if length.unit == "h":
        frame = engine.derive(frame, {"hour": engine.term("hour", clock, zone)})
        hour = nw.col("hour")
    frame = engine.derive(frame, {clock: engine.term("day", clock, zone)})
    if length.months:
        year, month = time.dt.year().cast(nw.Int64), time.dt.month().cast(nw.Int64)
        return frame, ((year * 12 + month - 0.5) / length.months).floor()
    frame = engine.derive(frame, {clock: engine.term("microseconds", clock)})
    days = (time / DAY + 0.5).floor() + length.days_before_1970
    return frame, ((days * 24 + hour + 0.5) / length.hours).floor()


def _search(
    time: nw.Expr, spans: Sequence[Edges], codes: dict[Hashable, int], outside: int
) -> nw.Expr:
    """Find the span that holds each time by halving, which keeps the expression shallow."""
    if len(spans) > 1:
        half = len(spans) // 2
        early, late = (_search(time, own, codes, outside) for own in (spans[:half], spans[half:]))
        return nw.when(time < spans[half].start).then(early).otherwise(late)
    start, stop, span = spans[0]
    return nw.when((time >= start) & (time < stop)).then(codes[span.label]).otherwise(outside)
