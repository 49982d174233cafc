"""Which input stands beside which SHAP values."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from .._base import RegimelensError, check_limit, listing, option
from .affixes import affixed
from .layouts import Columns, as_names
from .locating import Column, find, pick_own, refuse_damaged
from .plan import Plan
from .schema import NUMERIC, Schema, is_expression
from .wide import WideValues

MAX_INPUTS = 500
_LEVELLED = ("text", "category", "boolean")


class Pairs(NamedTuple):
    """The names of some inputs, and those of the SHAP values of each."""

    inputs: Sequence[Any]
    values: Sequence[Any]


def shap_columns(schema: Schema, prefix: str, suffix: str) -> dict[str, Any]:
    """The columns that an affix marks as SHAP values, by the name of their input."""
    if not (prefix or suffix):
        return {}
    named = affixed(schema, Columns(prefix, suffix), ())
    if not named and prefix and suffix:
        # The prefix has a default, which whoever gives a suffix should not have to clear.
        named = affixed(schema, Columns("", suffix), ())
    return {name: schema.names[position] for position, name in named.items()}


def selected_names(schema: Schema, features: Any) -> list[Any]:
    """Names as they are, and in place of a selector those of its columns."""
    return [
        name
        for each in as_names(features)
        for name in (
            [schema.names[p] for p in pick_own(schema, [each], ())]
            if is_expression(each)
            else [each]
        )
    ]


def pair_columns(
    schema: Schema, features: Any, prefix: str, suffix: str, exclude: Sequence[str] = ()
) -> Pairs:
    """Match a frame's inputs with its SHAP columns: as mapped, or else by their names."""
    if isinstance(features, Mapping):
        return Pairs(list(features), list(features.values()))
    held = shap_columns(schema, prefix, suffix)
    held = {name: own for name, own in held.items() if {name, own}.isdisjoint(exclude)}
    if not held:
        raise RegimelensError(
            f"Found no SHAP column named like {f'{prefix}x{suffix}'!r} for an input 'x'. The "
            f"columns are: {listing(schema.names, most=50)}. Say how they are named with "
            f"{option('prefix')} or {option('suffix')}, or pass {option('model')}."
        )
    return pair_names(held, schema.names, features)


def pair_names(held: Mapping[str, Any], columns: Sequence[Any], features: Any) -> Pairs:
    """Match SHAP values, held under the names of their inputs, with the columns of those."""
    there = {str(name): name for name in columns}
    wanted = list(held) if features is None else [str(name) for name in as_names(features)]
    if lacking := [name for name in wanted if name not in held]:
        raise RegimelensError(
            f"There is no SHAP column for the input {listing(lacking)}. There are SHAP values for "
            f"{listing(held)}. Add the column, or leave the input out of {option('features')}."
        )
    if lacking := [name for name in wanted if name not in there]:
        raise RegimelensError(
            f"There are SHAP values for {listing(lacking)}, but no input of that name. Add the "
            f"model's inputs, or name those that are there with {option('features')}."
        )
    return Pairs([there[name] for name in wanted], [held[name] for name in wanted])


def with_inputs(plan: Plan, schema: Schema, pairs: Pairs) -> tuple[Plan, list[Column]]:
    """Find the inputs, and keep the plan's features to theirs, in their order."""
    inputs = find_inputs(schema, pairs)
    assert isinstance(plan.values, WideValues)
    features = {name: plan.values.features[name] for name in pairs.values}
    return replace(plan, values=replace(plan.values, features=features)), inputs


def find_inputs(schema: Schema, pairs: Pairs) -> list[Column]:
    """The inputs' columns, checked for their number and types."""
    check_limit(len(pairs.inputs), MAX_INPUTS, "inputs", f"Pick some with {option('features')}.")
    inputs = [Column(p, str(schema.names[p]), schema.kind(p)) for p in find(schema, pairs.inputs)]
    if odd := [column.name for column in inputs if column.kind not in (*NUMERIC, *_LEVELLED)]:
        raise RegimelensError(
            f"Inputs must be numbers, text, categories or booleans, unlike {listing(odd)}. "
            f"Convert that, or name the others with {option('features')}."
        )
    return inputs


def refuse_ids(schema: Schema, column: Column, levels: int, rows: int) -> None:
    """Raise for an input of which nearly every row has a level of its own."""
    if levels > max(0.9 * rows, 30):
        refuse_damaged(schema, [column.position])
        raise RegimelensError(
            f"The input {column.name!r} has {levels:,} levels in {rows:,} rows, like an id, so "
            f"regimes cannot be compared level by level. Name the other inputs with "
            f"{option('features')}, or put its levels into groups."
        )
