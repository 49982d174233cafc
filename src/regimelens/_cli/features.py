"""Which columns of the files are SHAP values, saying what was used and what was left out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from .._api import Outline, Summary, outline_of, rename_features
from .._base import listing, warn
from .._engines import Table
from .._files import match_name
from .._plan import (
    ID_NAME,
    NUMERIC,
    Columns,
    Schema,
    affixed,
    find,
    is_companion,
    named_alike,
    spellings,
    with_found_affix,
    without_affixes,
)
from .console import note, note_names
from .flags import ColumnFlags
from .roles import ReadyRows, retyped, table_of


def layout_of(ready: ReadyRows, *, counting: bool) -> Any:
    """The library's `features`; None if no value counts, or a model makes them."""
    (rows, columns), table = ready, table_of(ready.rows.rows)
    if columns.model or (counting and not columns.values_affect_counts):
        return None
    layout = chosen_layout(columns, table, rows.partitions)
    wanted = _value_columns(table, columns, layout)
    rows.check_values([*wanted, *columns.numbers])
    return None if counting and columns.wide and not _numeric(table, wanted) else layout


def chosen_layout(columns: ColumnFlags, schema: Schema, partitions: Sequence[str] = ()) -> Any:
    """The layout that the flags give; without one, the columns that have no other part to play."""
    layout = columns.layout()
    if not isinstance(layout, Columns) or layout.prefix or layout.suffix:
        return layout
    rest = replace(layout, exclude=(*columns.exclude, *partitions, *columns.roles))
    return with_found_affix(schema, rest, ())


def _value_columns(table: Table, columns: ColumnFlags, layout: Any) -> list[str]:
    if isinstance(layout, Columns):
        return [table.names[at] for at in affixed(table, layout, find(table, columns.roles))]
    if columns.top_k_columns:
        return [name for name in table.names if name.lower().endswith("_strength")]
    return layout if columns.wide else []


def _numeric(table: Table, names: Sequence[str]) -> list[str]:
    return [table.names[at] for at in find(table, names) if table.kind(at) in NUMERIC]


def note_columns(ready: ReadyRows, layout: Any, time: str | None = None) -> None:
    """Say which columns were the features, and which played no part."""
    columns, table = ready.columns, table_of(ready.rows.rows)
    if layout is None or not columns.wide:
        return
    used = [x for x in _numeric(table, _value_columns(table, columns, layout)) if x != time]
    note_names("Features", used)
    if inputs := _inputs_beside(table, columns, layout):
        note_names("Inputs", inputs)
    in_use = {*used, *inputs, *columns.roles, time}
    if left := [name for name in table.names if name not in in_use]:
        note(f"Left out: {listing(left, most=30)}")


def _inputs_beside(table: Table, columns: ColumnFlags, layout: Any) -> list[str]:
    if layout is None or columns.no_inputs or not columns.wide:
        return []
    used = _numeric(table, _value_columns(table, columns, layout))
    named = named_alike(table, find(table, used), _stems(used, layout))
    return [table.names[position] for position in named if position is not None]


def with_typed_inputs(ready: ReadyRows, layout: Any) -> Any:
    """The rows, with the inputs beside the SHAP values as a typed file would hold them."""
    rows, columns = ready
    inputs = _inputs_beside(table_of(rows.rows), columns, layout)
    for name in inputs:
        if name in rows.damage:
            warn(f"The input {name!r} is taken as text. {rows.damage[name]}")
    if not isinstance(rows.rows, pl.LazyFrame):
        return rows.rows
    return retyped(rows.rows, [name for name in inputs if name not in columns.roles])[0]


def _stems(names: Sequence[str], layout: Any) -> list[str]:
    """The names of the features that these columns hold."""
    return [without_affixes(x, layout) for x in names] if isinstance(layout, Columns) else [*names]


def confirm_stored(columns: ColumnFlags, stored: Sequence[Outline]) -> ColumnFlags:
    """The features of stored summaries are features of new rows too, even if one is constant."""
    names = {name for each in stored for name in each.features}
    known = [name for name in names if not (is_companion(name) or ID_NAME.fullmatch(name))]
    confirmed = [spelling for name in known for spelling in spellings(name)]
    return replace(columns, confirm=[*columns.confirm, *confirmed])


def named_as_stored(summary: Summary, stored: Sequence[Outline]) -> Summary:
    """A feature is the stored one also if a file writes its name in capitals, or with an affix."""
    features = list(outline_of(summary).features)
    known = {name for each in stored for name in each.features}
    lacking = sorted(known.difference(features))

    def as_stored(name: str) -> str:
        readings = (match_name(each, lacking) for each in spellings(name))
        return next((reading for reading in readings if reading in lacking), name)

    names = [name if name in known else as_stored(name) for name in features]
    if names == features or len(set(names)) < len(names):
        return summary
    return rename_features(summary, names)
