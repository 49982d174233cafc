"""Which columns of the files are SHAP values, saying what was used and what was left out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .._base.errors import listing
from .._engines.table import Table
from .._files.options import match_name
from .._plan.affixes import affixed, spellings, with_found_affix
from .._plan.columns import ID_NAME, find, is_companion
from .._plan.layouts import Columns
from .._plan.schema import NUMERIC, Schema
from .._sums.record import Record
from .console import note
from .flags import ColumnFlags
from .roles import ReadyRows, table_of


def layout_of(ready: ReadyRows, *, counting: bool) -> Any:
    """The library's `features`; None if no value counts, or a model makes them."""
    (rows, columns), table = ready, table_of(ready.rows.rows)
    if columns.model or (counting and columns.wide and columns.missing != "drop"):
        return None
    layout = chosen_layout(columns, table, rows.partitions)
    wanted = _value_columns(table, columns, layout)
    rows.check_values([*wanted, columns.weight, columns.long[1] if columns.long else None])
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


def note_columns(ready: ReadyRows, layout: Any, time: str = "") -> None:
    """Say which columns were the features, and which played no part."""
    columns, table = ready.columns, table_of(ready.rows.rows)
    if layout is None or not columns.wide:
        return
    used = [x for x in _numeric(table, _value_columns(table, columns, layout)) if x != time]
    note(f"Features ({len(used)}): {listing(used, most=30)}")
    spoken_for = {*used, *columns.roles, time}
    if left := [name for name in table.names if name not in spoken_for]:
        note(f"Left out: {listing(left, most=30)}")


def knowing(columns: ColumnFlags, like: Sequence[Record]) -> ColumnFlags:
    """The features of stored summaries are features tonight too, even if one is stuck."""
    stored = {name for record in like for name in record.features}
    known = [name for name in stored if not (is_companion(name) or ID_NAME.fullmatch(name))]
    return replace(columns, confirm=[*columns.confirm, *(x for k in known for x in spellings(k))])


def spelt_like(record: Record, like: Sequence[Record]) -> Record:
    """A feature is the same one in a file that writes its name in capitals, or with a mark."""
    known = {name for each in like for name in each.features}
    lacking = sorted(known - {*record.features})

    def as_stored(name: str) -> str:
        readings = (match_name(each, lacking) for each in spellings(name))
        return next((reading for reading in readings if reading in lacking), name)

    names = [name if name in known else as_stored(name) for name in record.features]
    return replace(record, features=names) if len({*names}) == len(names) else record
