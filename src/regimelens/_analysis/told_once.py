"""A lasting change shows in every pair that spans it. One tells it, and the others refer to it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from .._stats import Change, Kind, Sides
from .analysis import Analysis, Pair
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
    UncertainStep,
)
from .lasting import LastingFinding, lasting_findings
from .options import Thresholds
from .series import InSeries, TimeSeries, placed

# A pair spans a change if it holds this part of it.
_SPANNED = 0.5


class Draft(NamedTuple):
    """A pair, and its findings so far."""

    pair: Pair
    change: Change
    place: InSeries | None
    findings: list[Finding]


def tell_lasting(
    analysis: Analysis,
    run: TimeSeries,
    drafts: Sequence[Draft],
    thresholds: Thresholds,
    runs: float,
) -> list[Draft]:
    """Put the lasting changes of one of several `runs` among the findings of its pairs.

    Returns:
        The further pair that a drift needs if only neighbours were compared.
    """
    own = [(x.place.sides, x.findings) for x in drafts if x.place and x.place.series is run]
    if not own:
        return []
    further, last = [], len(run.regimes) - 1
    broken = [x for _, findings in own for x in findings if isinstance(x, BrokenInput)]
    found = lasting_findings(run, thresholds, runs, broken)
    only_neighbours = len(own) == last and all(sides.lag == 1 for sides, _ in own)
    if only_neighbours and (drifts := [each.finding for each in found if not each.fit.start]):
        pair = int(run.compared_as[0]), int(run.compared_as[last])
        (change,) = analysis.on_shared_features([pair], thresholds.confidence)
        further.append(Draft(pair, change, placed([run], [pair])[0], drifts))
    for each in found:
        if each.fit.start or not further:
            _tell_once(each, own)
    return further


def _tell_once(lasting: LastingFinding, pairs: Sequence[tuple[Sides, list[Finding]]]) -> None:
    """Put a lasting change in the place of the lines that it explains.

    A step goes to the nearest pair that spans it, and a drift to the farthest.
    """
    parts = [float(sides.difference(lasting.fit.shape)) for sides, _ in pairs]
    if not (spanning := [at for at, part in enumerate(parts) if abs(part) >= _SPANNED]):
        return
    way = 1 if lasting.fit.start else -1
    home = min(spanning, key=lambda at: way * pairs[at][0].lag)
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
        explains = at == home or abs(sides.difference(lasting.values) - fitted) <= abs(fitted)
        open_lines = (x for x in findings if explains and (x.since is None or x in broken))
        same = [x for x in open_lines if _follows(x, told, lasting.finding)]
        covers = frozenset(kind for each in same if each.is_change for kind in each.kinds)
        if abs(parts[at]) < _SPANNED and not covers:
            continue
        others = [x for x in findings if not (x in same or isinstance(x, NothingFound))]
        if at == home:
            findings[:] = [replace(told, covers=told.covers | covers), *others]
        else:
            findings[:] = _referring(others, told, covers | told.kinds)


def _follows(finding: Finding, told: Finding, lasting: Finding) -> bool:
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
        ends = sorted((1, lasting.change**2))
        return ends[0] <= finding.change <= ends[1]
    is_other_feature = lasting.kind == "feature" and finding.feature != lasting.feature
    return finding.kind == lasting.kind and not is_other_feature


def _referring(findings: list[Finding], told: Finding, covers: frozenset[Kind]) -> list[Finding]:
    """One line refers to all the lasting changes that a pair spans."""
    line = next((x for x in findings if isinstance(x, ToldElsewhere)), ToldElsewhere(changes=()))
    topic = told.kind, told.feature
    changes = [*(x for x in line.changes if (x.kind, x.feature) != topic), told]
    others = [each for each in findings if each is not line]
    return [replace(line, changes=changes, covers=line.covers | covers), *others]
