"""A lasting change shows in every pair that spans it. One tells it, and the others refer to it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from .._stats import Change, Kind, Sides
from .analysis import Pair
from .findings import (
    BrokenInput,
    DirectionChange,
    FeatureChange,
    Finding,
    HarderCases,
    LossHeld,
    NothingFound,
    ShareShift,
    ToldElsewhere,
    UncertainLoss,
    UncertainMove,
    UncertainSize,
    UncertainStep,
)
from .lasting import LastingFinding, lasting_findings
from .options import Thresholds
from .series import InSeries, TimeSeries

# A pair spans a change if it holds this part of it.
_SPANNED = 0.5


class Draft(NamedTuple):
    """A pair, and its findings so far."""

    pair: Pair
    change: Change
    place: InSeries | None
    findings: list[Finding]


def tell_lasting(
    run: TimeSeries, drafts: Sequence[Draft], thresholds: Thresholds, runs: float
) -> None:
    """Put the lasting changes of one of several `runs` among the findings of its pairs."""
    own = [(x.place.sides, x.findings) for x in drafts if x.place and x.place.series is run]
    broken = [x for _, findings in own for x in findings if isinstance(x, BrokenInput)]
    for each in lasting_findings(run, thresholds, runs, broken) if own else ():
        _tell_once(each, own, thresholds.min_ratio)


def _tell_once(
    lasting: LastingFinding, pairs: Sequence[tuple[Sides, list[Finding]]], min_ratio: float
) -> None:
    """Put a lasting change in the place of the lines that it explains.

    A step goes to the nearest pair that spans it, and a drift to the farthest. A pair that runs
    backwards in time, from a later baseline, is the last resort.
    """
    parts = [float(sides.difference(lasting.fit.shape)) for sides, _ in pairs]
    if not (spanning := [at for at, part in enumerate(parts) if abs(part) >= _SPANNED]):
        return
    way = 1 if lasting.fit.start else -1
    home = min(spanning, key=lambda at: (parts[at] < 0, way * pairs[at][0].lag))
    told = lasting.finding
    broken = [
        x for x in pairs[home][1] if isinstance(x, BrokenInput) and x.features == told.features
    ]
    if broken := broken if lasting.fit.start else []:
        since = broken[0].since or told.since
        told = replace(broken[0], since=since, covers=broken[0].covers | told.kinds)
    elif isinstance(told, BrokenInput):
        # It broke at another time than that at which its sums stepped.
        return
    for at, (sides, findings) in enumerate(pairs):
        fitted = lasting.fit.size * parts[at]
        # What moved more than twice as far as the fit, or the other way, is news of its own.
        explains = abs(sides.difference(lasting.values) - fitted) <= abs(fitted)
        open_lines = (x for x in findings if x in broken or (explains and x.since is None))
        same = [x for x in open_lines if _follows(x, told, lasting.finding, min_ratio)]
        covers = frozenset(kind for each in same if each.is_change for kind in each.kinds)
        if abs(parts[at]) < _SPANNED and not covers:
            continue
        others = [x for x in findings if not (x in same or isinstance(x, NothingFound))]
        if at == home:
            findings[:] = [replace(told, covers=told.covers | covers), *others]
        else:
            findings[:] = _referring(others, told, covers | told.kinds)


def _follows(finding: Finding, told: Finding, lasting: Finding, min_ratio: float) -> bool:
    """Whether a pair's own line is about the same thing as a lasting change."""
    if isinstance(finding, BrokenInput):
        return isinstance(told, BrokenInput) and finding.feature == told.feature
    if isinstance(lasting, BrokenInput):
        return False
    if isinstance(finding, LossHeld | UncertainLoss | HarderCases):
        return lasting.kind == "loss"
    if isinstance(finding, DirectionChange | UncertainStep):
        return lasting.kind == "size" or finding.features[0] in lasting.features
    if isinstance(finding, ShareShift):
        return isinstance(lasting, FeatureChange) and lasting.feature in finding.features
    if isinstance(finding, FeatureChange) and lasting.kind == "size":
        low, high = sorted((1, lasting.change))
        return finding.factor == 1 and low / min_ratio <= finding.change <= high * min_ratio
    if isinstance(finding, UncertainMove | UncertainSize):
        return lasting.kind == ("size" if isinstance(finding, UncertainSize) else "prediction")
    is_other_feature = lasting.kind == "feature" and finding.feature != lasting.feature
    return finding.kind == lasting.kind and not is_other_feature


def _referring(findings: list[Finding], told: Finding, covers: frozenset[Kind]) -> list[Finding]:
    """One line refers to all the lasting changes that a pair spans."""
    line = next((x for x in findings if isinstance(x, ToldElsewhere)), ToldElsewhere(changes=()))
    changes = [*(x for x in line.changes if x.topic != told.topic), told]
    others = [each for each in findings if each is not line]
    return [replace(line, changes=changes, covers=line.covers | covers), *others]
