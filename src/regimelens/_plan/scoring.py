"""What a plan knows of the predictions: the base value, the link, and the outcomes."""

import re
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from math import isfinite, prod
from numbers import Real
from typing import Any, NamedTuple

from .._base import RegimelensError, listing, option
from .._stats import Link, is_curved
from .._sums import (
    BASE,
    OF_OUTCOMES,
    RAW_SCORE,
    THROUGH_A_LINK,
    TOTAL_SQUARES,
    About,
    Quantity,
    link_of,
    link_of_outcomes,
    scale_option,
    score_stages,
    unit_of,
)
from .affixes import BASE_VALUE, shared_mark, without_affixes
from .layouts import Contributions, Vectors
from .locating import BIAS_NAMES, Column, is_companion, locate, require_numeric
from .schema import NUMERIC, Schema, Vector
from .wide import WideValues

_LIKE_A_LINK = re.compile(r"(?i)\b(log|logits?|odds|margin|raw)\b|logodds")


class Place(NamedTuple):
    """Where in each row's vector something stands."""

    place: int


Base = Column | Place | float


class Labels(NamedTuple):
    """The outcome is 1 for the class that is `explained`. None is "two classes, one not known"."""

    explained: Hashable
    classes: Sequence[Hashable] | None


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """How to get from a row's SHAP values to its prediction, and to its loss.

    Attributes:
        link: That of the scale.
        base: The base value, if it is known.
        outcome: The true values, if they are given.
        labels: How those become numbers, if they are classes.
        rivals: Whether a model gives the other classes' scores too.
    """

    link: Link = "identity"
    base: Base | None = None
    outcome: Column | None = None
    labels: Labels | None = None
    rivals: bool = False

    @property
    def quantities(self) -> list[Quantity]:
        """What is summed."""
        if self.base is None:
            return [TOTAL_SQUARES]
        predictions = THROUGH_A_LINK if is_curved(self.link) else ()
        return [TOTAL_SQUARES, BASE, *predictions, *(OF_OUTCOMES if self.outcome else ())]

    def stages(self, read: Callable[[str], Any]) -> Iterator[dict[str, Any]]:
        """The columns to derive from `total` and the roles, one stage after the other."""
        if self.base is not None:
            yield from score_stages(
                self.link, read, outcomes=bool(self.outcome), rivals=self.rivals
            )

    @property
    def columns(self) -> dict[str, Column]:
        """What is read of the table, by the name of its role."""
        roles = {"base": self.base, "outcome": self.outcome}
        return {role: column for role, column in roles.items() if isinstance(column, Column)}


def scoring_of(
    about: About,
    base: Base | None,
    outcome: Column | None,
    classes: Sequence[Hashable] | None = None,
    *,
    rivals: bool = False,
) -> Scoring:
    """Check that any outcomes can be judged. `classes` are those of the model, if it says."""
    scale = about.scale
    if outcome is None:
        return Scoring(link=link_of(scale), base=base)
    if base is None:
        raise RegimelensError(
            f"Outcomes are set against predictions, and those take the base value. Pass "
            f"{option('base')}, a column or a number, with the SHAP values of all the features."
        )
    link = link_of_outcomes(scale)
    if (scale == RAW_SCORE and not rivals) or (link == "identity" and _is_like_a_link(scale)):
        raise RegimelensError(
            f"Nothing says how a sum on the scale {scale!r} becomes a prediction. If it is one, "
            f"pass {scale_option('prediction')}; or name 'log-odds' or 'log'. For one of several "
            f"classes, pass {option('model')}, or explain its probability."
        )
    labels = _labels(about, outcome, classes) if classes or link != "exponential" else None
    if labels is None and outcome.kind not in (*NUMERIC, "boolean", "unknown"):
        raise RegimelensError(
            f"The outcome {outcome.name!r} holds neither numbers nor truth values, and no class "
            "is known that the SHAP values explain. Make it true for the rows of that class."
        )
    return Scoring(link=link, base=base, outcome=outcome, labels=labels, rivals=rivals)


def _is_like_a_link(scale: str | None) -> bool:
    return bool(_LIKE_A_LINK.search(unit_of(scale)))


def _labels(about: About, outcome: Column, classes: Sequence[Hashable] | None) -> Labels | None:
    """None if the outcome is taken as the number that it is."""
    explained = about.output
    if explained is None or link_of_outcomes(about.scale) == "identity":
        return None
    is_binary = {*classes} == {0, 1} if classes else about.scale == "log-odds"
    if outcome.kind == "boolean" and not (is_binary and explained == 0):
        return None
    # Of the classes 0 and 1 the second is the outcome as it stands, which may then be a fraction.
    if is_binary and explained == 1 and outcome.kind in (*NUMERIC, "unknown"):
        return None
    return Labels(explained, classes)


def outcome_column(schema: Schema, given: Any) -> Column | None:
    """The outcomes that a call names."""
    if given is None:
        return None
    column = locate(schema, given, "outcome")
    if column.kind not in (*NUMERIC, "boolean", "text", "category", "unknown"):
        raise RegimelensError(
            f"Outcomes are numbers, truth values or the model's labels, but {column.name!r} holds "
            "something else."
        )
    return column


def given_base(schema: Schema, given: Any) -> Column | float | None:
    """The base value that a call names."""
    if isinstance(given, Real):
        if isinstance(given, bool) or not isfinite(given):
            raise RegimelensError(f"{option('base')} is a column or a number, not {given!r}.")
        return float(given)
    if given is None:
        return None
    column = locate(schema, given, "base")
    require_numeric(schema, [column.position], "Base values")
    return column


def found_base(
    schema: Schema, values: WideValues, layout: Any, output: Any, taken: Collection[int]
) -> Base | None:
    """The base value that came with the SHAP values, if they are surely all that add to it."""
    if isinstance(layout, Vectors) and isinstance(values.numbers, Vector):
        ends = {"first": min(values.names) - 1, "last": max(values.names) + 1}
        return Place(ends[layout.bias]) if layout.bias else None
    assert not isinstance(values.numbers, Vector)
    if isinstance(layout, Contributions) and layout.library != "shap":
        return Column(max(values.numbers) + 1, "bias", "float")
    if schema.shape is not None:
        position = schema.explained_base(output)
        return None if position is None else Column(position, "base_values", "float")
    names = {at: str(schema.names[at]) for at in _free(schema, values, taken)}
    mark = shared_mark(schema, values.numbers)
    marked = [at for at, name in names.items() if mark and _is_base(without_affixes(name, mark))]
    inputs = {str(name).lower() for name in values.features}
    plain = [at for at, name in names.items() if _is_base(name) and name.lower() not in inputs]
    if len(found := marked or plain) != 1 or left_out(schema, values, taken):
        return None
    return Column(found[0], names[found[0]], schema.kind(found[0]))


def _is_base(name: str) -> bool:
    return name.lower() in BIAS_NAMES


def _free(schema: Schema, values: WideValues, taken: Collection[int]) -> list[int]:
    used = {*taken, *(() if isinstance(values.numbers, Vector) else values.numbers)}
    return [at for at in schema.own if at not in used and schema.kind(at) in NUMERIC]


def left_out(schema: Schema, values: WideValues, taken: Collection[int]) -> list[str]:
    """The columns that look like the SHAP values, and are none of them."""
    if isinstance(values.numbers, Vector) or schema.shape is not None:
        return []
    mark = shared_mark(schema, values.numbers)
    floats = (at for at in _free(schema, values, taken) if schema.kind(at) == "float")
    names = [name for at in floats if not is_companion(name := str(schema.names[at]))]
    if mark is None:
        return names
    return [name for name in names if without_affixes(name, mark) not in ("", BASE_VALUE)]


def refuse_left_out(schema: Schema, values: WideValues, taken: Collection[int]) -> None:
    """Outcomes would be set against predictions that lack some features."""
    names = left_out(schema, values, taken)
    if names and not isinstance(values.numbers, Vector) and shared_mark(schema, values.numbers):
        raise RegimelensError(
            f"Without {listing(names, 4)} the SHAP values do not add up to the prediction, so it "
            f"cannot be set against the outcomes. Take them in, if only as one of "
            f"{option('groups', flag='--group')}."
        )


def positions_of_classes(schema: Schema, values: WideValues, layout: Any) -> Sequence[int]:
    """The classes that an array or a vector has, which are known by their positions."""
    has_bias = getattr(layout, "bias", None) or getattr(layout, "library", "shap") != "shap"
    width = values.numbers.width if isinstance(values.numbers, Vector) else 0
    if schema.shape is not None:
        width = prod(schema.shape[1:])
    return range(width // (len(values.names) + bool(has_bias)))
