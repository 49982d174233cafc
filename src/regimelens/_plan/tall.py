"""Layouts that name each value's feature in the data: long tables and top-k extracts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._base import RegimelensError, listing, option
from .groups import Groups, group_members, read_groups
from .layouts import Long, TopK
from .locating import Column, check_features, find, locate, require_numeric
from .schema import Schema


@dataclass(frozen=True)
class LongValues:
    """One line per row and feature.

    Attributes:
        item: The column of feature names.
        amount: The column of values.
        row: The column that identifies a row within its regime, if any does.
        groups: The items that are added up within a row, by the name of their sum.
        confirmed: The features that the caller vouches for.
    """

    item: Column
    amount: Column
    row: Column | None
    groups: Mapping[str, Sequence[str]]
    confirmed: Sequence[Any]


@dataclass(frozen=True)
class TopValues:
    """Each row's largest values, in a column of lists of structs or in numbered columns.

    Attributes:
        layout: The structs' fields, and all the features if they are known.
        columns: The position of `entry`, or of each `item{slot}` and `amount{slot}`.
    """

    layout: TopK
    columns: Mapping[str, int]


def long_values(schema: Schema, layout: Long, groups: Groups, missing: str) -> LongValues:
    """Find the columns of a long table."""
    item, amount = (locate(schema, name, "values") for name in (layout.feature, layout.value))
    require_numeric(schema, [amount.position], "SHAP values")
    if layout.row is None and (groups or missing == "drop"):
        what = option("groups", flag="--group") if groups else option("missing", "drop")
        raise RegimelensError(
            f"{what} works on whole rows, so the long layout needs {option('row')}."
        )
    members = {str(group): [*map(str, own)] for group, own in read_groups(groups).items()}
    group_members([name for own in members.values() for name in own], members)
    row = None if layout.row is None else locate(schema, layout.row, "row")
    return LongValues(item, amount, row, members, layout.confirmed)


def top_values(schema: Schema, layout: TopK, groups: Groups) -> TopValues:
    """Find the columns of a top-k extract."""
    if groups:
        raise RegimelensError("A top-k extract cannot be grouped: the values to add were cut.")
    if layout.names is not None:
        check_features(layout.names)
    if layout.column is not None:
        (position,) = find(schema, [layout.column])
        if schema.kind(position) != "list":
            raise RegimelensError(f"Column {layout.column!r} does not hold lists of structs.")
        return TopValues(layout, {"entry": position})
    items, amounts = _numbered(schema, layout.feature), _numbered(schema, layout.value)
    if not items or items.keys() != amounts.keys():
        raise RegimelensError(
            f"Expected pairs of columns like {layout.feature!r} and {layout.value!r}, with numbers "
            f"for {{}}. The columns are: {listing(schema.names, most=50)}."
        )
    # A slot that no row uses may come with any type.
    used = [position for position in amounts.values() if schema.kind(position) != "other"]
    require_numeric(schema, used, "SHAP values")
    columns = {f"item{slot}": position for slot, position in items.items()}
    return TopValues(layout, columns | {f"amount{slot}": amounts[slot] for slot in items})


def _numbered(schema: Schema, template: str) -> dict[int, int]:
    pattern = re.compile(re.escape(template).replace(r"\{\}", r"(\d+)", 1), re.IGNORECASE)
    matches = ((pattern.fullmatch(str(name)), at) for at, name in enumerate(schema.names))
    return {int(match[1]): at for match, at in matches if match and match.groups()}
