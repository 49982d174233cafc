"""The inputs that a summary sums beside the SHAP values."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

from .affixes import spellings
from .locating import Column
from .schema import NUMERIC, Schema, Vector
from .wide import WideValues

_SUMMABLE = (*NUMERIC, "boolean", "text", "category")


class Input(NamedTuple):
    """A feature's input.

    Attributes:
        feature: The position of the feature.
        column: Where the input is.
        is_label: Whether its values are categories, even if they are written as numbers.
        known: The labels that the model knows, if it says.
    """

    feature: int
    column: Column
    is_label: bool
    known: Collection[Hashable] | None = None


def input_at(schema: Schema, feature: int, position: int) -> Input | None:
    """A column as a feature's input, unless it holds neither numbers nor labels."""
    if (kind := schema.kind(position)) not in _SUMMABLE:
        return None
    column = Column(position, str(schema.names[position]), kind)
    return Input(feature, column, is_label=kind in ("text", "category"))


def inputs_beside(schema: Schema, values: WideValues) -> list[Input]:
    """The input of each feature that has one: in an Explanation, or in a column of its name."""
    if schema.shape is None:
        numbers = values.numbers
        shap_columns = [numbers.position] if isinstance(numbers, Vector) else numbers
        positions = named_alike(schema, shap_columns, values.features)
    else:
        held = schema.explained_inputs()
        positions = [held.get(str(name)) for name in values.features]
    found = (input_at(schema, j, at) for j, at in enumerate(positions) if at is not None)
    return [each for each in found if each]


def named_alike(
    schema: Schema, shap_columns: Iterable[int], features: Iterable[Any]
) -> list[int | None]:
    """The other column, if there is one, that has each feature's name.

    That name may keep its mark, or be in another letter case, if this leaves no doubt.
    """
    taken = set(shap_columns)
    by_name: dict[str, list[int]] = {}
    for position in schema.own:
        if position not in taken:
            by_name.setdefault(str(schema.names[position]).lower(), []).append(position)

    def only(name: str) -> int | None:
        alike: Sequence[int] = by_name.get(name.lower(), ())
        exact = [position for position in alike if str(schema.names[position]) == name] or alike
        return exact[0] if len(exact) == 1 else None

    def of_feature(name: Any) -> int | None:
        own = only(str(name))
        return only(spellings(str(name))[0]) if own is None else own

    return [of_feature(name) for name in features] if by_name else []
