"""Which input stands beside which SHAP values."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from .._base import RegimelensError, check_limit, listing, option
from .affixes import affixed
from .binning import Binned, Combination
from .groups import Groups, group_members, read_groups
from .layouts import Columns, as_names
from .locating import Column, find, pick_own, refuse_damaged
from .plan import Plan
from .schema import NUMERIC, Schema, is_expression
from .wide import WideValues

MAX_INPUTS = 500
_LEVELLED = ("text", "category", "boolean")


class Pairs(NamedTuple):
    """What is diagnosed.

    Attributes:
        inputs: The name of each input or group.
        values: The name of its SHAP values.
        members: The inputs of each group.
        added: The SHAP columns of each group whose values are the sum of those.
    """

    inputs: Sequence[Any]
    values: Sequence[Any]
    members: Mapping[str, Sequence[Any]]
    added: Mapping[str, Sequence[Any]]

    @property
    def input_columns(self) -> list[Any]:
        """The inputs, with each group's members in its place."""
        return [each for name in self.inputs for each in self.members.get(name, [name])]

    @property
    def value_columns(self) -> dict[Any, Any]:
        """Each SHAP column that is read, by the name of its input or group."""
        columns: dict[Any, Any] = {}
        for name, own in zip(self.inputs, self.values, strict=True):
            is_sum = name in self.added
            columns.update(
                zip(self.members[name], self.added[name], strict=True) if is_sum else [(name, own)]
            )
        return columns

    @property
    def whole_groups(self) -> Groups:
        """The groups that have SHAP values of their own, as players of a game do."""
        return {x: own for x, own in self.members.items() if x not in self.added} or None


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
    schema: Schema,
    features: Any,
    prefix: str,
    suffix: str,
    exclude: Sequence[str] = (),
    groups: Groups = None,
) -> Pairs:
    """Match a frame's inputs with its SHAP columns: as mapped, or else by their names."""
    if isinstance(features, Mapping):
        if not groups:
            return Pairs(list(features), list(features.values()), {}, {})
        return pair_names({str(x): own for x, own in features.items()}, schema.names, None, groups)
    held = shap_columns(schema, prefix, suffix)
    held = {name: own for name, own in held.items() if {name, own}.isdisjoint(exclude)}
    if not held:
        raise RegimelensError(
            f"Found no SHAP column named like {f'{prefix}x{suffix}'!r} for an input 'x'. The "
            f"columns are: {listing(schema.names, most=50)}. Say how they are named with "
            f"{option('prefix')} or {option('suffix')}, or pass {option('model')}."
        )
    return pair_names(held, schema.names, features, groups)


def pair_names(
    held: Mapping[str, Any], columns: Sequence[Any], features: Any, groups: Groups = None
) -> Pairs:
    """Match SHAP values, held under the names of their inputs or groups, with those inputs."""
    there = {str(name): name for name in columns}
    listed = {str(name): [*map(str, own)] for name, own in read_groups(groups).items()}
    # A group that has no values of its own gets the sum of its members'.
    added = {x: own for x, own in listed.items() if x not in held or {*own} <= held.keys()}
    grouped = group_members(list(held), added)
    group_of = {member: name for name, own in listed.items() for member in own}
    wanted = list(grouped) if features is None else [str(name) for name in as_names(features)]
    wanted = list(dict.fromkeys(group_of.get(name, name) for name in wanted))
    if lacking := [name for name in wanted if name not in grouped]:
        raise RegimelensError(
            f"There is no SHAP column for the input {listing(lacking)}. There are SHAP values for "
            f"{listing(held)}. Add the column, or leave the input out of {option('features')}."
        )
    if lacking := [x for name in wanted for x in listed.get(name, [name]) if x not in there]:
        raise RegimelensError(
            f"There are SHAP values for {listing(lacking)}, but no input of that name. Add the "
            f"model's inputs, name those that are there with {option('features')}, or list a "
            f"group's inputs in {option('groups', flag='--group')}."
        )
    return Pairs(
        inputs=[name if name in listed else there[name] for name in wanted],
        values=[name if name in added else held[name] for name in wanted],
        members={x: [there[each] for each in listed[x]] for x in wanted if x in listed},
        added={x: [held[each] for each in added[x]] for x in wanted if x in added},
    )


def with_inputs(plan: Plan, schema: Schema, pairs: Pairs) -> tuple[Plan, list[Binned]]:
    """Find the inputs, and keep any stored values to theirs, in their order."""
    if isinstance(plan.values, WideValues):
        features = {name: plan.values.features[name] for name in pairs.values}
        plan = replace(plan, values=replace(plan.values, features=features))
    return plan, find_inputs(schema, pairs)


def find_inputs(schema: Schema, pairs: Pairs) -> list[Binned]:
    """The inputs' columns, checked for their number and types."""
    check_limit(len(pairs.inputs), MAX_INPUTS, "inputs", f"Pick some with {option('features')}.")
    names = pairs.input_columns
    found = [Column(p, str(schema.names[p]), schema.kind(p)) for p in find(schema, names)]
    if odd := [column.name for column in found if column.kind not in (*NUMERIC, *_LEVELLED)]:
        raise RegimelensError(
            f"Inputs must be numbers, text, categories or booleans, unlike {listing(odd)}. "
            f"Convert that, or name the others with {option('features')}."
        )
    columns = dict(zip(names, found, strict=True))
    groups = {
        x: Combination(x, [columns[each] for each in own]) for x, own in pairs.members.items()
    }
    return [groups.get(name) or columns[name] for name in pairs.inputs]


def refuse_ids(schema: Schema, column: Column, levels: int, rows: int) -> None:
    """Raise for an input of which nearly every row has a level of its own."""
    if levels > max(0.9 * rows, 30):
        refuse_damaged(schema, [column.position])
        raise RegimelensError(
            f"The input {column.name!r} has {levels:,} levels in {rows:,} rows, like an id, so "
            f"regimes cannot be compared level by level. Name the other inputs with "
            f"{option('features')}, or put its levels into groups."
        )
