"""The columns of files that are not SHAP values: finding the time, and reading what is text."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from .._base.errors import RegimelensError
from .._engines.opening import open_table
from .._engines.table import Table
from .._files import dates
from .._files.options import ReadOptions
from .._files.rows import FileRows
from .._files.stacking import with_times
from .._plan.columns import find
from .._plan.schema import TEMPORAL, Schema
from .._sums.record import Record
from .._sums.spellings import family
from .console import note
from .flags import ColumnFlags
from .labels import with_integer_ids

_JSON_TYPES = {
    "vector": pl.List(pl.Float64),
    "top_k": pl.List(pl.Struct({"feature": pl.String, "attribution": pl.Float64})),
}


class ReadyRows(NamedTuple):
    """Rows whose roles have their types, and the flags as they apply to them."""

    rows: FileRows
    columns: ColumnFlags

    @property
    def zone(self) -> str | None:
        """The time zone in which periods are cut; None if there are none, or times have no zone."""
        table, time = table_of(self.rows.rows), self.columns.time
        if not self.columns.by_period or table.kind(at := table.names.index(time)) != "instant":
            return None
        return self.columns.time_zone or str(table.zone(at))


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
    like: Sequence[Record] = (),
) -> ReadyRows:
    """Match the flags to the rows. They will join summaries `like` these.

    For `counting` rows, only periods need a time, and nothing needs the clusters.
    """
    frame, table, date_format = rows.rows, table_of(rows.rows), reading.date_format

    columns, timed, spelt = flags.matched(table.names), _needs_time(flags, counting=counting), []
    if timed and columns.time is None:
        free = free_positions(columns, table)
        spelt = [at for at in free if _spells_dates(frame, table, at, date_format)]
        dated = sorted({*spelt, *(at for at in free if table.kind(at) in TEMPORAL)})
        columns = with_clock(columns, table, dated)
    find(table, columns.roles)
    rows.refuse_clashes(x for x in columns.roles if timed or x != flags.time or x in columns.labels)
    if not isinstance(frame, pl.LazyFrame):
        return ReadyRows(rows, columns)

    if timed and columns.time is not None:
        (position,) = find(table, [columns.time])
        if table.kind(position) == "text" or (table.kind(position) == "integer" and date_format):
            rows = with_times(rows, position, reading)
    elif not columns.by_period:
        for position in spelt:
            rows = with_times(rows, position, reading)
    if len(columns.regime) == 1 and any(family(x.labels[0]) in TEMPORAL for x in like):
        (position,) = find(table, columns.regime)
        if _spells_dates(rows.rows, table_of(rows.rows), position, date_format):
            rows = with_times(rows, position, reading)
    frame, bases = rows.rows, {record.margins[-1].basis for record in like}
    for flag, dtype in _JSON_TYPES.items():
        for position in find(table, filter(None, [getattr(columns, flag)])):
            if table.kind(position) == "text":
                frame = frame.with_columns(pl.nth(position).str.json_decode(dtype))
    for position in find(table, () if counting else set(columns.cluster) - set(columns.regime)):
        if "text_clusters" in bases and len(columns.cluster) == 1:
            frame = frame.with_columns(pl.nth(position).cast(pl.String))
        elif table_of(frame).kind(position) == "text":
            frame = with_integer_ids(frame, position)
    return ReadyRows(replace(rows, rows=frame, stacked=()), columns)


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
    spoken_for = {
        *columns.exclude,
        *columns.features,
        *(() if columns.by_period else columns.roles),
    }
    return [position for position, name in enumerate(schema.names) if name not in spoken_for]


def note_time(columns: ColumnFlags, record: Record) -> None:
    """Say which time the library found, if none was named."""
    if columns.time is None and record.margins[0].in_time:
        note(
            f"Time: {record.margins[0].column!r}, the only date column that varies. Pass --no-time "
            "if rows are independent."
        )


def _spells_dates(frame: Any, table: Table, position: int, date_format: str | None) -> bool:
    text = table.kind(position) == "text" and isinstance(frame, pl.LazyFrame)
    return text and dates.holds_dates(frame, position, date_format)
