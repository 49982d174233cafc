"""Which features a diagnosis tells of, and why each one's importance changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._stats import LEAST_PART, Estimate, Split
from .analysis import Pair
from .binned import BinnedAnalysis
from .faults import Fault
from .findings import Obstacle, Step
from .movement import Move, movement
from .sources import OTHERS

# A part is worth telling from this fraction of the feature's importance, if it is beyond chance
# among all that were tested; and from the larger one if it is so taken by itself.
_SMALL, _LARGE = 0.05, 0.15
_LARGE_RATIO = 1.25
# Parts that are so many times the whole change read as a mistake unless the rest is told too.
_OVERSHOOT = 1.1
_MOSTLY_SHARED = 0.9


class Amount(NamedTuple):
    """An estimate, and half the width of its interval: NaN if it has none."""

    value: float
    reach: float


class Traced(NamedTuple):
    """The inputs whose movement clearly contributes to a change, by the model.

    Attributes:
        leaders: Each one's contribution, the largest first. None stands for all the other inputs.
            It is empty if the change lies in rows too rare for the model's sample.
        offset: Whether the remaining inputs partly cancel these.
    """

    leaders: Sequence[tuple[str | None, Amount]]
    offset: bool = False


@dataclass(frozen=True, kw_only=True)
class Causes:
    """One feature's change between two regimes, and what is known of its causes.

    Attributes:
        step: The feature and its two importances.
        significant: Whether the change is beyond chance.
        tested: False if there are too few independent rows.
        identified: False if the regimes share too little of the input's range.
        cause: As in `Diagnosis.split`.
        change: The difference in importance.
        push: The difference in its mean SHAP value; NaN if the values have no sign.
        mix: The part of it that is due to the input's own values.
        effect: The part that is due to what they count for.
        fault: How the input is broken, if it is.
        moves: How its values moved otherwise.
        unshared: The fraction of rows with values that the other regime lacks, if that is much.
        traced: Its sources, if the model tells more than the cause does.
    """

    step: Step
    significant: bool
    tested: bool
    identified: bool
    cause: str
    change: float
    push: float
    mix: Amount
    effect: Amount
    fault: Fault | None
    moves: Sequence[Move]
    unshared: float | None
    traced: Traced | None


class WidestChange(NamedTuple):
    """Where nothing stands out, the feature that could have moved most."""

    step: Step
    change: Amount


def causes_of(binned: BinnedAnalysis, pair: Pair, feature: int, *, trace: bool = True) -> Causes:
    """Gather the facts on one feature. To `trace` it runs the model, if there is one."""
    split, unshared = binned.split(pair), None
    fault, moves = movement(binned, pair, feature)
    means = [binned.layout.total(binned.regimes[at].means.signed)[feature] for at in pair]
    if split.identified[feature] and split.shared[feature] < _MOSTLY_SHARED:
        unshared = 1 - split.shared[feature]
    return Causes(
        step=_step(binned, pair, feature),
        significant=bool(split.change.significant(binned.alpha)[feature]),
        tested=was_tested(split),
        identified=bool(split.identified[feature]),
        cause=binned.causes(pair)[feature],
        change=split.change.value[feature],
        push=means[1] - means[0] if binned.signed else np.nan,
        mix=_amount(split.mix, feature, binned.alpha),
        effect=_amount(split.effect, feature, binned.alpha),
        fault=fault,
        moves=moves,
        unshared=unshared,
        traced=_traced(binned, pair, feature) if trace and binned.mixer else None,
    )


def alarming(binned: BinnedAnalysis, pair: Pair, pairs: int) -> list[int]:
    """The features that reversed or whose inputs look broken, which importance need not show."""
    turned = (
        binned.split(pair).reversed(binned.alpha / (pairs * len(binned.features))) & binned.signed
    )
    return [j for j in range(len(turned)) if turned[j] or movement(binned, pair, j).alarming]


def notable(binned: BinnedAnalysis, pair: Pair, pairs: int) -> list[int]:
    """The features to tell of in one of so many pairs: alarming ones, then the largest changes."""
    split = binned.split(pair)
    parts, scale = (split.change, split.mix, split.effect), np.maximum(split.before, split.after)
    among_all = binned.alpha / (pairs * len(binned.features))
    tests = [
        x.significant(alpha) & (np.abs(x.value) >= least * scale)
        for x in parts
        for alpha, least in ((among_all, _SMALL), (binned.alpha, _LARGE))
    ]
    moved, urgent = np.any(tests, axis=0), alarming(binned, pair, pairs)
    order = np.argsort(-np.max([np.abs(x.value) for x in parts], axis=0), kind="stable")
    found = [int(j) for j in order if moved[j] or j in urgent or _is_apart(binned, pair, j)]
    return sorted(found, key=lambda j: j not in urgent)


def uncertain_steps(binned: BinnedAnalysis, pair: Pair, found: Sequence[int]) -> list[Step]:
    """Large steps that the rows cannot tell from chance, which must not pass for none."""
    split = binned.split(pair)
    low, high = np.sort([split.before, split.after], axis=0)
    large = (high > _LARGE_RATIO * low) & (high - low >= _SMALL * high.max())
    order = np.argsort(low - high, kind="stable").tolist()
    return [_step(binned, pair, j) for j in order if large[j] and j not in found]


def why_nothing(binned: BinnedAnalysis, pair: Pair) -> Obstacle | WidestChange:
    """What to say of a pair in which no feature is notable."""
    split = binned.split(pair)
    if not was_tested(split):
        return Obstacle.TOO_FEW_ROWS
    if not (split.before + split.after).any():
        return Obstacle.ALL_ZERO
    j = int(np.argmax(np.abs(split.change.value) + split.change.reach(binned.alpha)))
    return WidestChange(_step(binned, pair, j), _amount(split.change, j, binned.alpha))


def moved(binned: BinnedAnalysis, pair: Pair, features: Sequence[int]) -> float:
    """How far some features moved the predictions, by which pairs are ranked."""
    split = binned.split(pair)
    # A reversal moves predictions by both importances, although it changes neither.
    turned = split.reversed(binned.alpha) * (split.before + split.after)
    return float((np.abs(split.mix.value) + np.abs(split.effect.value) + turned)[features].sum())


def was_tested(split: Split) -> bool:
    """Whether any feature's change has an interval."""
    return not np.isnan(split.change.variance.value).all()


def _is_apart(binned: BinnedAnalysis, pair: Pair, feature: int) -> bool:
    """Whether the regimes share no range of an input, and not just for want of rows."""
    split = binned.split(pair)
    return not split.identified[feature] and any(movement(binned, pair, feature))


def _step(binned: BinnedAnalysis, pair: Pair, feature: int) -> Step:
    split = binned.split(pair)
    return Step(binned.features[feature], split.before[feature], split.after[feature])


def _amount(estimate: Estimate, at: int | tuple[int, int], alpha: float) -> Amount:
    return Amount(estimate.value[at], estimate.reach(alpha)[at])


def _traced(binned: BinnedAnalysis, pair: Pair, feature: int) -> Traced | None:
    names, found = binned.sources(pair)
    each = found.value[:, feature]
    if np.isnan(sizes := np.abs(each)).any():
        return Traced([])
    clear = found.significant(binned.alpha)[:, feature] & (sizes >= LEAST_PART * sizes.sum())
    leaders = [int(at) for at in np.argsort(-sizes, kind="stable") if clear[at]][:3]
    only_own = [names[at] for at in leaders] == [binned.features[feature]]
    if not leaders or (only_own and binned.causes(pair)[feature] == "inputs"):
        return None
    contributions = [
        (None if names[at] == OTHERS else names[at], _amount(found, (at, feature), binned.alpha))
        for at in leaders
    ]
    return Traced(contributions, abs(each[leaders].sum()) > _OVERSHOOT * abs(each.sum()))
