"""Between periods of a time series, a change in importance must exceed the usual step."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from .._stats import (
    SOFT,
    Change,
    Profile,
    Steps,
    Variance,
    negligible,
    noticeable,
    with_usual_errors,
)
from .findings import (
    MOST_HIDDEN,
    DirectionChange,
    FeatureChange,
    Finding,
    NothingFound,
    Obstacle,
    ShareShift,
    SizeChange,
    Step,
    UncertainSize,
    UncertainStep,
    Untested,
)
from .options import Thresholds
from .series import InSeries

# The part of the error rate that goes to these tests. The search for lasting changes has its own.
_PART = 0.5


def judged_by_series(sides: tuple[Profile, Profile], place: InSeries) -> tuple[Profile, Profile]:
    """Periods whose own rows show too little of their errors get those of the usual step."""
    if all(x.reliable[x.leader] for x in sides) or not any(x.total for x in sides):
        return sides
    series = place.series
    logs, signed = (x.usual(place.sides) for x in (series.of_features, series.of_directions))
    a, b = (with_usual_errors(each, logs, signed) for each in sides)
    return a, b


@np.errstate(all="ignore")
def beyond_usual(
    findings: Sequence[Finding], place: InSeries, change: Change, thresholds: Thresholds
) -> list[Finding]:
    """Keep the findings that ordinary periods would not give, or else say what could hide."""
    series, shares = place.series, np.maximum(change.a.share, change.b.share)
    live = shares >= negligible(len(shares))
    if not live.any():
        return list(findings)
    chance = _PART * change.alpha / change.pairs / (2 * int(live.sum()) + 1)
    kept, doubts = list[Finding](), list[Finding]()
    for finding in findings:
        if finding.is_change and not (p_value := _p_value(finding, place)) > chance:
            adjusted = np.fmax(finding.p_value, p_value * change.alpha / chance)
            kept.append(replace(finding, p_value=float(adjusted)))
        elif doubt := _doubt(finding, change, thresholds):
            doubts.append(doubt)
    if kept or doubts:
        return [*kept, *doubts[:1]]
    one, every = (
        _hidden(usual, chance, thresholds.min_ratio)
        for usual in (place.usual(series.of_features).take(live), place.usual(series.of_total))
    )
    first = findings[0]
    blurred = list(compress(series.analysis.features, live & (change.a.blurred | change.b.blurred)))
    if isinstance(first, NothingFound):
        one, every = max(one, first.hidden), max(every, first.hidden_in_all)
    if one > MOST_HIDDEN:
        return [Untested(obstacle=Obstacle.LARGE_USUAL_STEPS)]
    every, differ = min(one, every), first.is_change
    return [NothingFound(hidden=one, hidden_in_all=every, blurred=blurred, differ=differ)]


def _doubt(finding: Finding, change: Change, thresholds: Thresholds) -> Finding | None:
    """What must still be said of a line that is not beyond the usual step."""
    if not finding.tested:
        return finding
    if isinstance(finding, SizeChange) and _is_striking(finding, change, thresholds):
        return UncertainSize(before=finding.before, after=finding.after)
    if isinstance(finding, FeatureChange) and _is_striking(finding, change, thresholds):
        step = Step(finding.features[0], finding.before, finding.after)
        return UncertainStep(step=step, between_periods=True)
    return None


def _p_value(finding: Finding, place: InSeries) -> float:
    """Of the least usual among the series that a finding is about; NaN if that cannot be told."""
    series = place.series
    columns = [series.analysis.features.index(name) for name in finding.features]
    steps: Steps
    match finding:
        case SizeChange():
            steps, columns = series.of_total, [0]
        case FeatureChange():
            steps = series.of_features
        case DirectionChange():
            steps = series.of_directions
        case ShareShift():
            steps = series.of_shares
        case _:
            return np.nan
    return float(steps.between(place.sides).p_value()[columns].min())


def _is_striking(finding: Finding, change: Change, thresholds: Thresholds) -> bool:
    """Whether an importance that matters doubled or halved: that is never passed in silence."""
    less, more = sorted((finding.before, finding.after))
    return more >= 2 * less and more - less >= thresholds.tolerance * change.a.total


def _hidden(usual: Variance, chance: float, min_ratio: float) -> float:
    """The smallest ratio that would have shown in the median of some series."""
    logs = np.nan_to_num(noticeable(usual, chance, np.log(min_ratio)))
    return float((1 + SOFT) * np.exp(np.median(logs)) - SOFT)
