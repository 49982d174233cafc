"""Whether the model got worse between two regimes, and which feature stopped working."""

from collections.abc import Iterator

import numpy as np

from .._stats import (
    ALPHA_PARTS,
    LEAST_BIAS,
    Change,
    Errors,
    Link,
    LossChange,
    Slopes,
    arrived_alike,
    collapsed,
    weakened,
)
from .analysis import Analysis, Pair
from .findings import (
    Finding,
    GotWorse,
    HarderCases,
    Losses,
    LossFell,
    OutcomesPending,
    SignalLost,
    TooFewOutcomes,
)


def accuracy_findings(
    analysis: Analysis, pair: Pair, change: Change, tolerance: float
) -> list[Finding]:
    """The findings of the kinds `loss` and `signal`, and what else the outcomes say."""
    if not analysis.record.has_outcomes:
        return []
    accuracy, link = analysis.accuracy, analysis.accuracy.link
    a, b = (accuracy.performances[regime] for regime in pair)
    if not arrived_alike(a.errors, b.errors):
        before, after = np.nan_to_num([a.errors.arrived, b.errors.arrived]).tolist()
        return [OutcomesPending(arrived=(before, after))]
    chance = change.alpha / change.pairs
    # A squared error is told by its root, to which the tolerance applies.
    least = (1 + tolerance) ** (2 if link == "identity" else 1)
    step = LossChange(a, b, chance * ALPHA_PARTS["loss"], least)
    if not step.is_testable:
        return [TooFewOutcomes()]
    found = list(_of_loss(step, losses_of(a.errors, b.errors, link), change))
    first, second = map(accuracy.slopes, pair)
    if first and second:
        # Once the loss has failed its test, naming a feature adds no chance of a false finding.
        is_worse = any(each.is_change for each in found)
        part = 1 if is_worse else ALPHA_PARTS["signal"]
        found += _signals(analysis, first, second, change, part, is_worse=is_worse)
    return found


def losses_of(before: Errors, after: Errors, link: Link) -> Losses:
    """The facts on two sets of outcomes, each given as single numbers."""
    rise = after.loss - before.loss
    return Losses(
        link=link,
        before=float(before.loss),
        after=float(after.loss),
        prediction=float(after.outcome + after.bias),
        outcome=float(after.outcome),
        is_biased=bool(abs(after.bias) >= LEAST_BIAS * before.scale),
        recoverable=float(min(after.saving / rise, 1)) if rise > 0 else np.nan,
        arrived=float(np.minimum(before.arrived, after.arrived)),
    )


def _of_loss(step: LossChange, losses: Losses, change: Change) -> Iterator[Finding]:
    if step.is_worse or step.bias_grew:
        ratio, low, high = step.ratio(change.alpha)
        yield GotWorse(
            before=losses.before,
            after=losses.after,
            change=ratio,
            low=low,
            high=high,
            confidence=1 - change.alpha,
            p_value=step.p_value * change.alpha / step.chance,
            moved=ratio,
            losses=losses,
            only_bias=not step.is_worse,
        )
    elif step.loss_rose:
        yield HarderCases(losses=losses)
    elif step.loss_fell:
        yield LossFell(losses=losses)


def _signals(
    analysis: Analysis, a: Slopes, b: Slopes, change: Change, part: float, *, is_worse: bool
) -> Iterator[Finding]:
    """An input that merely narrowed does no harm, so a collapse counts only beside a loss."""
    found, steps, p_values = weakened(a, b, change.alpha * part / change.pairs)
    is_flat = collapsed(a.fit, b.fit) & is_worse
    lows, highs = steps.interval(change.alpha)
    for j in np.flatnonzero(found | is_flat).tolist():
        name, before, after = analysis.features[j], a.fit.slope[j], b.fit.slope[j]
        if is_flat[j]:
            yield SignalLost(feature=name, before=before, moved=a.fit.spread[j])
            continue
        yield SignalLost(
            feature=name,
            before=before,
            after=after,
            change=after - before,
            low=lows[j],
            high=highs[j],
            confidence=1 - change.alpha,
            p_value=p_values[j] * change.pairs / part,
            moved=(before - after) * b.fit.spread[j],
        )
