"""The ways in which an input can be broken. The monitor, findings and a diagnosis share them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, assert_never

from .._stats import ALPHA_PARTS, FaultKind, Floats, Inputs, RegimeInputs, broken_inputs, matters
from .analysis import Analysis, Pair
from .series import InSeries

_MOST_ROWS = 0.9


class Range(NamedTuple):
    """The least and the greatest value; NaN if there are no numbers."""

    least: float
    greatest: float


@dataclass(frozen=True)
class NewlyMissing:
    """The fraction of rows in which the input is missing."""

    before: float
    after: float


@dataclass(frozen=True)
class UnseenLabels:
    """The fraction of rows whose label the model does not know."""

    before: float
    after: float


@dataclass(frozen=True)
class TurnedToText:
    """It held numbers, and now holds something else."""


@dataclass(frozen=True)
class Stuck:
    """It varied, and now has one value, or hardly more."""

    before: Range
    after: Range


@dataclass(frozen=True)
class ComeAlive:
    """It had this one value, or with NaN none, and now has others."""

    before: float


@dataclass(frozen=True)
class OutOfRange:
    """It lies far beyond the values that it had."""

    before: Range
    after: Range


Fault = NewlyMissing | UnseenLabels | TurnedToText | Stuck | ComeAlive | OutOfRange


@dataclass(frozen=True)
class Breakage:
    """A broken input, and what it did to the predictions.

    Attributes:
        feature: Whose input it is.
        fault: What is wrong with it.
        push: The change in its mean SHAP value, which is its part in that of the mean prediction.
            It is NaN if the values have no sign.
        importance: Its importance before, or as expected, and after.
        doubt: How large a push ordinary periods show too.
    """

    feature: str
    fault: Fault
    push: float
    importance: tuple[float, float]
    doubt: float = 0.0


def faults_between(
    analysis: Analysis,
    pair: Pair,
    importances: Sequence[Floats],
    alpha: float,
    place: InSeries | None = None,
) -> dict[int, Fault]:
    """By feature, the broken inputs of a pair's second regime, of features that matter in either.

    `alpha` is the pair's whole error rate, of which this takes its part. What happens between
    ordinary periods of the pair's series too, such as a day without rain, is no fault.
    """
    if not analysis.has_inputs:
        return {}
    a, b = (RegimeInputs(analysis.inputs.take(at), analysis.blocks[at]) for at in pair)
    among = matters(importances[0]) | matters(importances[1])
    kinds = broken_inputs(a, b, among, alpha * ALPHA_PARTS["input"])
    if place:
        chance = alpha * ALPHA_PARTS["input"] / max(among.sum(), 1)
        kinds = {j: kind for j, kind in kinds.items() if not _is_usual(kind, j, place, chance)}
    return {j: fault_of(kind, a.whole.take(j), b.whole.take(j)) for j, kind in kinds.items()}


def _is_usual(kind: FaultKind, feature: int, place: InSeries, chance: float) -> bool:
    """An input that is lost altogether is a fault, however often that happens."""
    if (steps := place.series.of_inputs.get(kind)) is None:
        return False
    change = steps.between(place.sides)
    is_lost = kind in ("missing", "unseen") and change.value[feature] > _MOST_ROWS
    return not is_lost and bool(change.p_value()[feature] > chance)


def fault_of(kind: FaultKind, before: Inputs, after: Inputs) -> Fault:
    """The facts on one input, of which `before` and `after` hold single numbers."""
    ranges = (Range(float(each.least), float(each.greatest)) for each in (before, after))
    match kind:
        case "missing":
            return NewlyMissing(float(before.missing), float(after.missing))
        case "unseen":
            return UnseenLabels(float(before.unseen), float(after.unseen))
        case "text":
            return TurnedToText()
        case "stuck":
            return Stuck(*ranges)
        case "alive":
            return ComeAlive(float(before.mean) if before.missing < 0.5 else float("nan"))
        case "range":
            return OutOfRange(*ranges)
    assert_never(kind)
