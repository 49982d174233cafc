"""The columns of files that are not SHAP values: finding the time, and reading what is text."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from .._api import Outline
from .._base import RegimelensError
from .._engines import Table, open_table
from .._files import FileRows, ReadOptions, dates, with_times
from .._plan import TEMPORAL, Schema, find
from .console import note
from .flags import ColumnFlags

_VECTOR = pl.List(pl.Float64)
_TOP_PAIRS = pl.List(pl.Struct({"feature": pl.String, "attribution": pl.Float64}))


class ReadyRows(NamedTuple):
    """Rows whose roles have their types, and the flags as they apply to them."""

    rows: FileRows
    columns: ColumnFlags


def table_of(frame: Any) -> Table:
    """The columns of a frame that was read from files."""
    table = open_table(frame)
    assert table is not None
    return table


def with_roles(
    rows: FileRows,
    flags: ColumnFlags,
    reading: ReadOptions,
    *,
    counting: bool = False,
    stored: Sequence[Outline] = (),
) -> ReadyRows:
    """Match the flags to the rows, and give the columns that they name their types.

    Args:
        rows: What the files hold.
        flags: The flags as they were typed.
        reading: How the files were read.
        counting: Whether rows are only counted. Then only periods need a time, and nothing needs
            the clusters.
        stored: The summaries that these rows will join, and whose types they take.
    """
    table, date_format = table_of(rows.rows), reading.date_format
    columns, needs_time = flags.matched(table.names), _needs_time(flags, counting=counting)
    text_dates = []
    if needs_time and columns.time is None:
        free = free_positions(columns, table)
        text_dates = [at for at in free if _spells_dates(rows.rows, table, at, date_format)]
        dated = sorted({*text_dates, *(at for at in free if table.kind(at) in TEMPORAL)})
        columns = with_clock(columns, table, dated)
    find(table, columns.roles)
    unused_time = None if needs_time or flags.time in columns.labels else flags.time
    rows.refuse_clashes(name for name in columns.roles if name != unused_time)
    if not isinstance(rows.rows, pl.LazyFrame):
        return ReadyRows(rows, columns)

    if needs_time and columns.time is not None:
        (position,) = find(table, [columns.time])
        if table.kind(position) == "text" or (table.kind(position) == "integer" and date_format):
            rows = with_times(rows, position, reading)
    elif not columns.by_period:
        for position in text_dates:
            rows = with_times(rows, position, reading)
    if len(columns.regime) == 1 and any(each.has_dated_labels for each in stored):
        (position,) = find(table, columns.regime)
        if _spells_dates(rows.rows, table_of(rows.rows), position, date_format):
            rows = with_times(rows, position, reading)
    frame = _with_lists(rows.rows, table, columns)
    if columns.outcome and columns.outcome in rows.damage:
        raise RegimelensError(rows.damage[columns.outcome])
    frame, _ = retyped(frame, [columns.outcome] if columns.outcome else [])
    if not counting:
        frame = _with_cluster_ids(frame, table, columns, stored)
    return ReadyRows(replace(rows, rows=frame, stacked=()), columns)


def _with_lists(frame: pl.LazyFrame, table: Table, columns: ColumnFlags) -> pl.LazyFrame:
    """Read vectors and top-k pairs that a file holds as JSON text."""
    for name, dtype in ((columns.vector, _VECTOR), (columns.top_k, _TOP_PAIRS)):
        if name:
            (position,) = find(table, [name])
            if table.kind(position) == "text":
                frame = frame.with_columns(pl.nth(position).str.json_decode(dtype))
    return frame


def _with_cluster_ids(
    frame: pl.LazyFrame, table: Table, columns: ColumnFlags, stored: Sequence[Outline]
) -> pl.LazyFrame:
    """Give ids the same type in every format, and that of stored summaries, so they hash alike."""
    as_text = len(columns.cluster) == 1 and any(each.has_text_clusters for each in stored)
    for position in find(table, set(columns.cluster) - set(columns.regime)):
        if as_text:
            frame = frame.with_columns(pl.nth(position).cast(pl.String))
        elif table_of(frame).kind(position) == "text":
            frame = _with_integer_ids(frame, position)
    return frame


def _with_integer_ids(frame: pl.LazyFrame, position: int) -> pl.LazyFrame:
    """Read text ids as integers, if all are plainly that."""
    ids = pl.nth(position)
    # pandas writes 7.0 in a file in which one id is missing, and 7 in the others.
    digits = ids.str.strip_suffix(".0")
    numbers = digits.cast(pl.Int64, strict=False)
    are_integers = numbers.cast(pl.String).eq_missing(digits).all() & (digits == ids).any()
    if frame.select(are_integers).collect(engine="streaming").item():
        return frame.with_columns(numbers)
    return frame


def retyped(
    frame: pl.LazyFrame, names: Collection[str], labels: Collection[str] = ()
) -> tuple[pl.LazyFrame, list[str]]:
    """Read some text columns as truth values, or `labels` as numbers, if all their cells are such.

    Returns:
        The frame, and the columns that now hold truth values.
    """
    schema, truths = frame.collect_schema(), []
    for position, name in enumerate(schema):
        if name not in names or schema[name] != pl.String:
            continue
        cell = pl.nth(position)
        readings = [
            cell.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
        ]
        if name in labels:
            readings += [cell.cast(dtype, strict=False) for dtype in (pl.Int64, pl.Float64)]
        fits = ((x.null_count() == cell.null_count()).alias(str(i)) for i, x in enumerate(readings))
        found = frame.select(fits).collect(engine="streaming").row(0)
        if any(found):
            frame = frame.with_columns(readings[found.index(True)].alias(name))
        if found[0]:
            truths.append(name)
    return frame, truths


def _needs_time(columns: ColumnFlags, *, counting: bool) -> bool:
    only_clusters = columns.cluster and not (columns.time or columns.panel)
    return columns.by_period or not (counting or columns.no_time or only_clusters)


def with_clock(columns: ColumnFlags, schema: Schema, dated: Sequence[int]) -> ColumnFlags:
    """The flags, with the only column of dates as the time if periods or a panel need one."""
    find(schema, columns.roles)
    if columns.time is not None or not (columns.by_period or columns.panel):
        return columns
    names = [schema.names[position] for position in dated]
    names = [name for name in names if name in columns.regime] or names
    if len(names) == 1:
        note(f"Time: {names[0]!r}, the only date column.")
        return replace(columns, time=names[0])
    if columns.panel:
        raise RegimelensError("--panel needs a time. Name its column with --time.")
    return columns


def free_positions(columns: ColumnFlags, schema: Schema) -> list[int]:
    """The columns among which a time may be sought."""
    taken = {*columns.exclude, *columns.features}
    # With periods, the time may be one of the regime's columns.
    if not columns.by_period:
        taken.update(columns.roles)
    return [position for position, name in enumerate(schema.names) if name not in taken]


def note_time(columns: ColumnFlags, found: str | None) -> None:
    """Say which time the library found, if none was named."""
    if columns.time is None and found is not None:
        note(
            f"Time: {found!r}, the only date column that varies. Pass --no-time if rows are "
            "independent."
        )


def _spells_dates(frame: Any, table: Table, position: int, date_format: str | None) -> bool:
    text = table.kind(position) == "text" and isinstance(frame, pl.LazyFrame)
    return text and dates.holds_dates(frame, position, date_format)
