"""Layouts that name each value's feature in the data: long tables and top-k extracts."""

import re
from collections.abc import Sequence
from dataclasses import replace

import narwhals.stable.v2 as nw

from .._engines.base import Frame, Table
from .._engines.cells import CellNumbers
from .._errors import RegimelensError, listing
from .columns import BIAS_NAMES, check_features, find, require_numeric
from .layouts import Long, TopK
from .wide import Groups, group_members


def needed_columns(table: Table, layout: Long | TopK) -> dict[str, int]:
    """The columns to load, under the names that `to_cells` expects."""
    if isinstance(layout, Long):
        item, amount = find(table, [layout.feature, layout.value])
        require_numeric(table, [amount], "SHAP values")
        row = {} if layout.row is None else {"line_id": find(table, [layout.row])[0]}
        return {"item": item, "amount": amount, **row}
    if layout.column is not None:
        (position,) = find(table, [layout.column])
        if table.kind(position) != "list":
            raise RegimelensError(f"Column {layout.column!r} does not hold lists of structs.")
        return {"entry": position}
    items, amounts = _numbered(table, layout.feature), _numbered(table, layout.value)
    if not items or items.keys() != amounts.keys():
        raise RegimelensError(
            f"Expected pairs of columns like {layout.feature!r} and {layout.value!r}, with numbers "
            f"for {{}}. The columns are: {listing(table.names, most=50)}."
        )
    # A slot that no row uses may come with any type.
    require_numeric(table, [p for p in amounts.values() if table.kind(p) != "other"], "SHAP values")
    return {f"item{slot}": position for slot, position in items.items()} | {
        f"amount{slot}": position for slot, position in amounts.items()
    }


def _numbered(table: Table, template: str) -> dict[int, int]:
    pattern = re.compile(re.escape(template).replace(r"\{\}", r"(\d+)", 1), re.IGNORECASE)
    matches = ((pattern.fullmatch(str(name)), at) for at, name in enumerate(table.names))
    return {int(match[1]): at for match, at in matches if match and match.groups()}


def to_cells(
    table: Table,
    frame: Frame,
    layout: Long | TopK,
    roles: Sequence[str],
    missing: str,
    groups: Groups,
) -> tuple[Frame, CellNumbers]:
    """Give the frame one line per value. `roles` are the columns that a row's lines share."""
    engine, zero = table.engine, missing == "zero"
    if isinstance(layout, TopK):
        if groups:
            raise RegimelensError("A top-k extract cannot be grouped: the values to add were cut.")
        if layout.names is not None:
            check_features(layout.names)
        cells = _exploded(table, frame, layout)
        return cells, CellNumbers(engine, ["position"], zero, top_k=True, names=layout.names)

    frame = frame.with_columns(nw.col("item").cast(nw.String), nw.col("amount").cast(nw.Float64))
    # A bias line shows that its row exists, which in a sparse table no other line may do.
    bias = nw.col("item").str.to_lowercase().is_in(BIAS_NAMES).fill_null(False)
    identity = [*roles] if layout.row is None else ["line_id", *roles]
    rowless = nw.any_horizontal(nw.col(identity).is_null(), ignore_nulls=True)
    frame = frame.filter(~(bias & rowless)).with_columns(
        is_feature=~bias, amount=nw.when(bias).then(0.0).otherwise("amount")
    )
    if layout.row is None:
        if groups or missing == "drop":
            what = "groups=" if groups else "missing='drop'"
            raise RegimelensError(f"{what} works on whole rows, so the long layout needs row=.")
        return frame, CellNumbers(engine, [], zero, bias=BIAS_NAMES)
    traits = [role for role in roles if not role.startswith("key")]
    numbers = CellNumbers(engine, identity, zero, bias=BIAS_NAMES, traits=traits)
    if not groups:
        return frame, numbers
    first = nw.col("position" if engine.ordered else "item").min().alias("appears")
    found = engine.collect(frame.filter(~bias).group_by("item").agg(first))
    items = found.drop_nulls().sort("appears")["item"].to_list()
    members = group_members(items, groups)
    group_of = {items[place]: str(name) for name, places in members.items() for place in places}
    return frame, replace(numbers, names=[*map(str, members)], group_of=group_of)


def _exploded(table: Table, frame: Frame, layout: TopK) -> Frame:
    fields = (layout.feature, layout.value)
    if layout.column is None:
        fields = ("item", "amount")
        slots = [name.removeprefix("item") for name in frame.columns if name.startswith("item")]
        pairs = {
            f"pair{slot}": nw.struct(
                nw.col(f"item{slot}").cast(nw.String).alias("item"),
                nw.col(f"amount{slot}").cast(nw.Float64).alias("amount"),
            )
            for slot in slots
        }
        frame = table.engine.gather(frame.with_columns(**pairs), list(pairs), "entry")
    entries = table.engine.explode(frame, "entry")
    held = [field.name for field in getattr(entries.collect_schema()["entry"], "fields", ())]
    if not set(fields) <= set(held):
        raise RegimelensError(
            f"Expected the struct fields {listing(fields)}, found {listing(held) or 'none'}."
        )
    item, amount = (nw.col("entry").struct.field(name) for name in fields)
    return entries.with_columns(item=item.cast(nw.String), amount=amount.cast(nw.Float64))
