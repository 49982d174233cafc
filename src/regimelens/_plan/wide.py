"""Layouts that give each row all its values: columns, vectors and arrays."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._base import RegimelensError, listing
from .affixes import ABOUT, affixed, refuse_mixture, with_found_affix
from .arrays import Classes, class_blocks, in_array, pick_classes
from .groups import Groups, group_members
from .layouts import Columns, Contributions, Vectors, as_names
from .locating import (
    Column,
    check_features,
    find,
    pick,
    refuse_damaged,
    refuse_duplicates,
    require_numeric,
)
from .schema import NUMERIC, Schema, Vector, is_expression


@dataclass(frozen=True)
class WideValues:
    """How a row's features are made from its numbers.

    Attributes:
        numbers: The columns, or the vector, to read.
        names: For messages, the name of each place among the numbers that counts.
        features: Per feature and class, the places to add up. Classes are added after `abs`.
        unasked: The places of the numbers that were taken without the caller's naming them.
        trusted: The features that may be constant, since the caller or the table vouches for them.
        left_out: Columns that were passed over for not being numeric.
    """

    numbers: Sequence[int] | Vector
    names: Mapping[int, str]
    features: Mapping[Any, Sequence[Sequence[int]]]
    unasked: Sequence[int] = ()
    trusted: Collection[Any] = ()
    left_out: Sequence[int] = ()

    @property
    def is_signed(self) -> bool:
        """False if the magnitudes of several classes are added."""
        return all(len(classes) == 1 for classes in self.features.values())


class _Found(NamedTuple):
    """The features before grouping. `classes` are those that count."""

    numbers: Sequence[int] | Vector
    names: Sequence[Any]
    classes: Classes
    unasked: Sequence[int] = ()
    trusted: Collection[Any] = ()
    left_out: Sequence[int] = ()


def wide_values(
    schema: Schema,
    layout: Any,
    taken: Collection[int],
    output: Any,
    groups: Groups,
    *,
    renaming: bool,
) -> WideValues:
    """Find the features. With `renaming`, new names for all of a frame's columns are taken too."""
    if schema.shape is not None:
        found = _in_array(schema, layout, output)
    elif isinstance(layout, Vectors):
        found = _in_vector(schema, layout, output)
    else:
        found = _in_columns(schema, layout, taken, renaming=renaming)
        pick_classes(found.classes, output)
    numbers, classes, count = found.numbers, found.classes, len(found.names)
    if schema.shape is not None:
        # Of an array, only the classes that count are read.
        numbers = [place for places in classes for place in places]
        classes = [range(start, start + count) for start in range(0, len(numbers), count)]
    names = {places[j]: str(found.names[j]) for places in classes for j in range(count)}
    grouped, vouched = group_members(found.names, groups), set(found.trusted)
    features = {
        name: [[places[member] for member in members] for places in classes]
        for name, members in grouped.items()
    }
    trusted = [name for name, own in grouped.items() if vouched >= {found.names[j] for j in own}]
    refuse_duplicates(features, "feature names")
    return WideValues(numbers, names, features, found.unasked, trusted, found.left_out)


def _in_array(schema: Schema, layout: Any, output: Any) -> _Found:
    names, classes = in_array(schema, layout, output)
    if schema.explained is not None or isinstance(layout, Contributions):
        return _Found((), names, classes, trusted=names)
    # A list of names may well end with one for the bias.
    return _Found((), names, classes, unasked=range(len(names)) if layout is None else ())


def _in_columns(schema: Schema, layout: Any, taken: Collection[int], *, renaming: bool) -> _Found:
    if isinstance(layout, Contributions):
        raise RegimelensError(f"The {layout.library} layout is for arrays. Use layouts.vector.")
    if layout is None or isinstance(layout, Columns):
        found = _unnamed(schema, with_found_affix(schema, layout or Columns(), taken), taken)
    else:
        found = _named(schema, as_names(layout), taken, renaming=renaming)
    assert not isinstance(found.numbers, Vector)
    check_features(found.names)
    require_numeric(schema, found.numbers)
    return found


def _named(
    schema: Schema, given: Sequence[Any], taken: Collection[int], *, renaming: bool
) -> _Found:
    """The features that the caller lists."""
    plain = not any(map(is_expression, given))
    # As with an array, names that are none of the frame's own name its columns in order.
    if plain and renaming and len(given) == len(schema.own) and set(given).isdisjoint(schema.names):
        return _Found(schema.own, given, [range(len(given))])
    positions = pick(schema, given, taken)
    if both := [schema.names[position] for position in positions if position in taken]:
        raise RegimelensError(f"{listing(both)} cannot be a feature and have another role too.")
    places = range(len(positions))
    if plain:
        return _Found(positions, given, [places], trusted=given)
    names = [schema.names[position] for position in positions]
    refuse_mixture(names)
    return _Found(positions, names, [places], unasked=places)


def _unnamed(schema: Schema, layout: Columns, taken: Collection[int]) -> _Found:
    """The features that an affix marks, or without one every numeric column that is free."""
    named, left_out = affixed(schema, layout, taken), []
    is_marked = bool(layout.prefix or layout.suffix)
    if not is_marked:
        left_out = [position for position in named if schema.kind(position) not in NUMERIC]
        free = (p for p in named if schema.kind(p) in NUMERIC and p not in schema.operands)
        named = {position: named[position] for position in free}
    if not named:
        refuse_damaged(schema, left_out)
        there = listing(schema.names[position] for position in schema.own)
        raise RegimelensError(f"Found no numeric feature columns among {there}.")
    # A marked column beside its input is what it claims to be, as are all that `with_shap` made.
    inputs = set(schema.names) if is_marked and layout.strips else set()
    is_ours = layout.prefix + ABOUT in inputs
    trusted = {
        name
        for position, name in named.items()
        if is_ours
        or name in inputs
        or not {name, schema.names[position]}.isdisjoint(layout.confirmed)
    }
    names = list(named.values())
    unasked = [place for place, name in enumerate(names) if name not in trusted]
    return _Found(list(named), names, [range(len(names))], unasked, trusted, left_out)


def _in_vector(schema: Schema, layout: Vectors, output: Any) -> _Found:
    (position,) = find(schema, [layout.column])
    check_features(layout.names)
    if schema.kind(position) != "list":
        raise RegimelensError(f"Column {layout.column!r} does not hold lists or vectors.")
    # One class needs no look at the data, which leaves a stream unread.
    width = len(layout.names) + (layout.bias is not None)
    if output is not None:
        width = schema.vector_length(position)
    classes = class_blocks(width, len(layout.names), layout.bias)
    if classes is None:
        raise RegimelensError(
            f"The vectors hold {width} values, which is no multiple of {len(layout.names)} names"
            f"{' and a bias' if layout.bias else ''}."
        )
    chosen = pick_classes(classes, output)
    return _Found(Vector(position, width), layout.names, chosen, trusted=layout.confirmed)


def origin_column(schema: Schema, values: WideValues) -> Column | None:
    """The column that `with_shap` put beside these values, to say how they were made."""
    if isinstance(values.numbers, Vector) or schema.shape is not None:
        return None
    columns = [str(schema.names[position]).lower() for position in values.numbers]
    for position, name in enumerate(map(str, schema.names)):
        prefix = name.lower().removesuffix(ABOUT)
        marks_all = prefix and prefix != name.lower() and all(x.startswith(prefix) for x in columns)
        if marks_all and schema.kind(position) in ("text", "category"):
            return Column(position, name, schema.kind(position))
    return None
