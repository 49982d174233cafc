"""Whether the model got worse between two regimes, and which feature stopped working."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._stats import (
    ALPHA_PARTS,
    LEAST_BIAS,
    Change,
    Errors,
    Link,
    LossChange,
    Slopes,
    Variance,
    arrived_alike,
    collapsed,
    weakened,
)
from .analysis import Analysis, Pair
from .findings import (
    MOST_HIDDEN,
    Finding,
    GotWorse,
    HarderCases,
    Losses,
    LossFell,
    LossHeld,
    OutcomesPending,
    SignalLost,
    TooFewOutcomes,
    UncertainLoss,
)
from .options import Thresholds
from .series import InSeries


def accuracy_findings(
    analysis: Analysis, pair: Pair, change: Change, thresholds: Thresholds, place: InSeries | None
) -> list[Finding]:
    """The findings of the kinds `loss` and `signal`, or else what the outcomes do say."""
    if not analysis.record.has_outcomes:
        return []
    accuracy, link = analysis.accuracy, analysis.accuracy.link
    a, b = (accuracy.performances[regime] for regime in pair)
    if not arrived_alike(a.errors, b.errors):
        before, after = np.nan_to_num([a.errors.arrived, b.errors.arrived]).tolist()
        return [OutcomesPending(arrived=(before, after))]
    power, usual = loss_power(link), place and place.usual(place.series.of_losses)
    chance = change.alpha / change.pairs * ALPHA_PARTS["loss"]
    least = (1 + thresholds.tolerance) ** power
    step = LossChange(a, b, chance, least, usual, same_cases=analysis.record.share_rows(*pair))
    if not step.is_testable:
        return [TooFewOutcomes()]
    found = _of_loss(step, losses_of(a.errors, b.errors, link), change, thresholds.min_ratio**power)
    first, second = map(accuracy.slopes, pair)
    if not (first and second):
        return [found]
    # Once a test of the loss has failed, naming a feature adds no chance of a false finding.
    part = 1 if step.p_value <= chance else ALPHA_PARTS["signal"]
    usual = place and place.usual(place.series.of_slopes)
    signals = list(
        _signals(analysis, (first, second), change, part, usual, is_worse=found.is_change)
    )
    return (
        signals if signals and isinstance(found, LossHeld | TooFewOutcomes) else [found, *signals]
    )


def loss_power(link: Link) -> int:
    """A squared error is told by its root, so a threshold on that is raised to this power."""
    return 2 if link == "identity" else 1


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
        recoverable=float(np.minimum(after.saving / rise, 1)) if rise > 0 else np.nan,
        arrived=float(np.minimum(before.arrived, after.arrived)),
    )


def _of_loss(step: LossChange, losses: Losses, change: Change, striking: float) -> Finding:
    """A ratio of `striking` is never passed over in silence, however unsure it is."""
    ratio, low, high = step.ratio(change.alpha)
    fields: dict[str, Any] = {"before": losses.before, "after": losses.after, "losses": losses}
    fields |= {"change": ratio, "low": low, "high": high, "confidence": 1 - change.alpha}
    if step.is_worse or step.bias_grew:
        p_value = step.p_value * change.alpha / step.chance
        only_bias = not (step.is_worse or ratio >= step.least)
        return GotWorse(**fields, p_value=p_value, moved=ratio, only_bias=only_bias)
    if step.loss_rose:
        return HarderCases(**fields)
    if step.loss_fell:
        return LossFell(**fields)
    # Among the many steps of a series some are large by chance, and must not read as a decline.
    is_odd = (
        step.usual is None
        or step.p_value <= change.alpha / change.pairs
        or ratio >= 2 ** loss_power(losses.link)
    )
    if ratio >= striking and is_odd:
        return UncertainLoss(**fields)
    if high > MOST_HIDDEN ** loss_power(losses.link):
        return TooFewOutcomes()
    return LossHeld(**fields, is_large=ratio >= step.least and is_odd)


def _signals(
    analysis: Analysis,
    slopes: tuple[Slopes, Slopes],
    change: Change,
    part: float,
    usual: Variance | None,
    *,
    is_worse: bool,
) -> Iterator[Finding]:
    """An input that merely narrowed does no harm, so a collapse counts only beside a loss."""
    a, b = slopes
    found, steps, p_values = weakened(a, b, change.alpha * part / change.pairs, usual)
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
