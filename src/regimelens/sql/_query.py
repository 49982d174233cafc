"""A call's arguments, checked and made regular for the templates."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, date
from math import isinf
from typing import Any

import polars as pl

from .._engines.base import NUMERIC, TEMPORAL
from .._engines.memory import MemoryTable
from .._errors import RegimelensError, listing
from .._inputs import wide
from .._inputs.columns import check_features, find, refuse_duplicates
from .._inputs.layouts import Columns, Layout, Long, as_names
from .._inputs.periods import Periods, Span

Types = Mapping[str, str]

_DTYPES: dict[str, Any] = {
    "float": pl.Float64,
    "integer": pl.Int64,
    "text": pl.String,
    "boolean": pl.Boolean,
    "date": pl.Date,
    "datetime": pl.Datetime("us"),
    "instant": pl.Datetime("us", "UTC"),
    "other": pl.Binary,
}


@dataclass(frozen=True)
class Column:
    """A column, and its kind if that is known."""

    name: str
    kind: str | None

    @property
    def temporal(self) -> bool:
        """Whether it holds dates or timestamps."""
        return self.kind in TEMPORAL


@dataclass(frozen=True)
class Range:
    """The times from `start` up to but without `stop`. None is open."""

    label: str | int
    start: float | None
    stop: float | None
    ends: str


@dataclass(frozen=True)
class Key:
    """One part of the regime: a column as it is, or cut into periods."""

    column: Column
    periods: Periods | None = None
    zone: str = "UTC"
    spans: tuple[Range, ...] = ()
    outside: str = ""


@dataclass(frozen=True)
class Query:
    """What the templates know as `q`.

    Attributes:
        table: The table, quoted.
        keys: The parts of the regime.
        missing: "raise", "drop" or "zero".
        blocking: "time", "cluster" or "rows" for a summary.
        time: What orders the regimes, and makes the slices of time.
        unit: The id that the rows of one block share.
        weight: The column of weights.
        features: In a wide table, the columns that add up to each feature.
        long: The layout of a long table.
        groups: In a long table, the members of each group.
        tall: Whether the values are aggregated in one column, rather than side by side.
        suspects: Features that were picked unasked although they are integers beside floats.
        left_out: Columns that were passed over for not being numeric.
    """

    table: str
    keys: list[Key]
    missing: str
    blocking: str | None
    time: Column | None
    unit: Column | None
    weight: str | None
    features: dict[str, list[str]] = field(default_factory=dict)
    long: Long | None = None
    groups: dict[str, list[str]] = field(default_factory=dict)
    tall: bool = False
    suspects: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()

    @property
    def plain(self) -> bool:
        """Whether the regime is one column as it is."""
        return len(self.keys) == 1 and self.keys[0].periods is None

    @property
    def refuses_outside(self) -> bool:
        """Whether a row outside every range is an error."""
        return any(key.outside == "raise" for key in self.keys)

    @property
    def drops(self) -> bool:
        """Whether rows may be left out."""
        return self.missing == "drop" or any(key.outside == "drop" for key in self.keys)

    @property
    def roles(self) -> list[str]:
        """The SQL names of the columns that every row needs beside its label."""
        given = {"t": self.time, "unit": self.unit, "w": self.weight}
        return [name for name, column in given.items() if column]

    @property
    def carried(self) -> list[str]:
        """The SQL names of all that a row carries beside its values."""
        flags = {"split": len(self.keys) > 1, "stray": self.refuses_outside, "dropped": self.drops}
        return ["regime", *self.roles, "faulty", *(name for name, on in flags.items() if on)]

    @property
    def role_columns(self) -> list[str]:
        """The table's columns that have a role other than holding values."""
        columns = [*(key.column for key in self.keys), self.time, self.unit]
        weights = [self.weight] if self.weight else []
        return [column.name for column in columns if column] + weights

    @property
    def block_column(self) -> str:
        """The name of the time or cluster column, or ""."""
        column = {"time": self.time, "cluster": self.unit}.get(self.blocking or "")
        return column.name if column else ""

    @property
    def basis(self) -> str:
        """What the blocks are made of."""
        if self.blocking == "time" and self.time:
            return "timestamps" if self.time.temporal else "numbers"
        if self.blocking == "cluster" and self.unit:
            counts = self.unit.kind in (*NUMERIC, *TEMPORAL)
            return "integer_clusters" if counts else "text_clusters"
        return "rows"


def empty_table(types: Types) -> MemoryTable:
    """A table with these columns and no rows, to which the Python rules for names apply."""
    if odd := [kind for kind in types.values() if kind not in _DTYPES]:
        raise RegimelensError(f"A type is one of {listing(_DTYPES)}, not {listing(odd)}.")
    return MemoryTable.of_polars(pl.DataFrame(schema={c: _DTYPES[k] for c, k in types.items()}))


def column(name: Any, types: Types, role: str, *, typed: bool = False) -> Column:
    """A column in some role, for which the SQL may need its kind."""
    if not isinstance(name, str):
        raise RegimelensError(f"In SQL, the {role} is a column's name, not {name!r:.60}.")
    if typed and name not in types:
        raise RegimelensError(
            f"The SQL for the {role} depends on the type of {name!r}. Pass types= with one of "
            f"{listing(_DTYPES)} for it, or check the name."
        )
    if role == "time" and types[name] not in (*TEMPORAL, *NUMERIC):
        raise RegimelensError(
            f"Time must be dates, timestamps or numbers, but {name!r} is not. Convert it first."
        )
    return Column(name, types.get(name))


def keys(regime: Any, types: Types) -> list[Key]:
    """Read `regime`: one key, or a list of keys."""
    parts = regime if isinstance(regime, list | tuple) and regime else [regime]
    found = [
        _period_key(part, types, alone=len(parts) == 1)
        if isinstance(part, Periods)
        else Key(column(part, types, "regime"))
        for part in parts
    ]
    plain = [key.column for key in found if key.periods is None and len(found) > 1]
    if odd := [c.name for c in plain if c.kind in ("float", "datetime", "instant")]:
        raise RegimelensError(
            f"Each database writes {listing(odd)} as different text, so it cannot be one of "
            "several keys. Use periods, or cast it to text in a view."
        )
    return found


def _period_key(periods: Periods, types: Types, *, alone: bool) -> Key:
    clock = column(periods.column, types, "time", typed=True)
    dated = all(isinstance(bound, date) for bound in periods.bounds)
    if clock.temporal != dated and (periods.bounds or periods.every):
        held, needed = ("dates", "numbers") if clock.temporal else ("numbers", "dates")
        raise RegimelensError(f"These periods need {needed}, but {clock.name!r} holds {held}.")
    if clock.kind != "instant" and any(getattr(end, "tzinfo", None) for end in periods.bounds):
        raise RegimelensError(
            f"The periods have a time zone, but {clock.name!r} has none. Drop it."
        )
    zone = (periods.zone or UTC) if clock.kind == "instant" else UTC
    if periods.every:
        return Key(clock, periods, str(zone))

    labels = dict.fromkeys(span.label for span in periods.spans)
    refuse_duplicates(labels, "period labels")
    counted = alone and periods.outside in ("raise", "drop") and {*map(type, labels)} == {int}

    def edge(value: float) -> float | None:
        return None if isinf(value) else int(value) if clock.temporal else float(value)

    def label(span: Span) -> str | int:
        return span.label if counted and isinstance(span.label, int) else str(span.label)

    spans = tuple(
        Range(label(span), edge(start), edge(stop), f"{span.start or '...'} to {span.end or '...'}")
        for start, stop, span in periods.edges(zone)
    )
    return Key(clock, periods, spans=spans, outside=periods.outside)


def values(layout: Any, groups: wide.Groups, missing: str, taken: list[str], types: Types) -> Any:
    """The fields of a `Query` that say where the SHAP values are."""
    if isinstance(layout, Long):
        if layout.row is None and (groups or missing == "drop"):
            what = "groups=" if groups else "missing='drop'"
            raise RegimelensError(f"{what} works on whole rows, so the long layout needs row=.")
        members = {str(group): [*map(str, as_names(own))] for group, own in (groups or {}).items()}
        wide.group_members([name for own in members.values() for name in own], members)
        return {"long": layout, "groups": members}
    if isinstance(layout, Layout) and not isinstance(layout, Columns):
        raise RegimelensError("In SQL, features= takes names, layouts.columns or layouts.long.")
    if layout is not None and not isinstance(layout, Columns):
        check_features(layout := as_names(layout))
        types = {column(name, types, "feature").name: "float" for name in layout} | dict(types)
    elif not set(types) - set(taken):
        raise RegimelensError(
            "A rendered query cannot look up the table's columns. Name the features, or list the "
            "columns in types=."
        )
    table = empty_table(types)
    found = wide.from_table(table, layout, find(table, set(taken) & set(types)), None)
    assert isinstance(found.numbers, list)
    sources = [table.names[position] for position in found.numbers]
    grouped = wide.group_members(found.names, groups)
    check_features(list(grouped))
    return {
        "features": {str(name): [sources[at] for at in own] for name, own in grouped.items()},
        "suspects": tuple(found.suspects),
        "left_out": tuple(table.names[position] for position in found.left_out),
    }
