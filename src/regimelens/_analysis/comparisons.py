"""Two regimes, and the findings between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress, pairwise
from typing import Any, Literal

import numpy as np

from .._stats import Change, Detection, Profile, compare, find
from .._sums import Partial, Record
from .analysis import Analysis, Pair
from .faults import Breakage, faults_between
from .findings import (
    MINOR,
    MOST_HIDDEN,
    BrokenInput,
    CameOrWent,
    DirectionChange,
    FeatureChange,
    Finding,
    NothingFound,
    Obstacle,
    OnAccuracy,
    PartlyPresent,
    PredictionChange,
    ShareShift,
    SizeChange,
    Step,
    ToldElsewhere,
    UncertainStep,
    Untested,
)
from .losses import accuracy_findings
from .options import Thresholds
from .ordinary import beyond_usual, judged_by_series
from .predictions import with_prediction
from .series import InSeries, placed, time_series_of
from .told_once import Draft, tell_lasting

Outcome = Literal["found", "nothing", "untested"]


@dataclass(frozen=True)
class Comparison:
    """One pair of regimes and all that was found between them.

    Attributes:
        pair: Their positions.
        labels: Their labels as text.
        adjacent: Whether the second directly follows the first, within its segment.
        change: The statistics, on the features that both have.
        findings: One at least, from the largest down.
        in_series: Whether they were set against the usual step between periods.
        in_segments: Whether findings were looked for in segments too.
    """

    pair: Pair
    labels: tuple[str, str]
    adjacent: bool
    change: Change
    findings: Sequence[Finding]
    in_series: bool = False
    in_segments: bool = False

    @property
    def outcome(self) -> Outcome:
        """Whether anything was found, or could have been."""
        if self.findings[0].is_change or isinstance(self.findings[0], ToldElsewhere):
            return "found"
        return "nothing" if self.findings[0].tested else "untested"

    @property
    def tested(self) -> bool:
        """Whether the features that both regimes have, and any outcomes, could be tested."""
        return all(finding.tested for finding in self.findings)

    @property
    def with_lasting(self) -> list[Finding]:
        """Its findings, and the lasting changes that it spans and another pair tells."""
        spanned = (
            x for each in self.findings if isinstance(each, ToldElsewhere) for x in each.changes
        )
        return [*self.findings, *spanned]

    @property
    def on_accuracy(self) -> OnAccuracy | None:
        """What the outcomes say beside the findings, if anything."""
        return next((x for x in self.findings if isinstance(x, OnAccuracy)), None)


def compare_pairs(
    analysis: Analysis,
    pairs: Sequence[Pair],
    thresholds: Thresholds,
    *,
    drift: bool = False,
    part: float = 1,
) -> list[Comparison]:
    """What happened in each pair, with one error rate for them all, or a `part` of it.

    Small steps add up, so where the pairs are all the neighbours of a time series, its first period
    is also set against its last. That pair is kept if it shows a change. With `drift` it is always
    kept, and shorter runs of regimes have one too.
    """
    runs, asked = time_series_of(analysis), len(pairs)
    ends = [(run[0], run[-1]) for run in analysis.series if len(run) > 2]
    if not drift:
        given, periods = set(pairs), (run.compared_as.tolist() for run in runs)
        ends = [(x[0], x[-1]) for x in periods if given >= set(pairwise(x))]
        ends = [pair for pair in ends if pair not in given]
    pairs = [*pairs, *ends]
    places = placed(runs, pairs)
    sides = [
        judged_by_series(analysis.sides(pair), place) if place else analysis.sides(pair)
        for pair, place in zip(pairs, places, strict=True)
    ]
    changes = compare(sides, 1 - thresholds.confidence, part)
    signed = analysis.record.signed
    detected = find(changes, thresholds.tolerance, thresholds.min_ratio, signed=signed)
    drafts = [
        Draft(pair, change, place, _findings(analysis, pair, change, found, thresholds, place))
        for pair, change, found, place in zip(pairs, changes, detected, places, strict=True)
    ]
    for run in runs:
        tell_lasting(run, drafts, thresholds, len(runs) / part)
    further = [x for x in drafts[asked:] if drift or any(y.is_change for y in x.findings)]
    return [_comparison(analysis, each) for each in (*drafts[:asked], *further)]


def _findings(
    analysis: Analysis,
    pair: Pair,
    change: Change,
    detections: Sequence[Detection],
    thresholds: Thresholds,
    place: InSeries | None,
) -> list[Finding]:
    record = analysis.record
    findings = [_finding(each, change, record.features) for each in detections]
    if place:
        findings = beyond_usual(findings, place, change, thresholds)
    if analysis.lacking(pair).any() or record.partial:
        findings = _with_absences(findings, record, analysis.profiles, pair)
    findings = with_prediction(findings, analysis, pair, change, place)
    findings += accuracy_findings(analysis, pair, change, thresholds, place)
    return _with_broken_inputs(findings, analysis, pair, change, place)


def _comparison(analysis: Analysis, draft: Draft) -> Comparison:
    (a, b), total = draft.pair, min(draft.change.a.total, draft.change.b.total)
    findings = [replace(x, minor=True) if _is_minor(x, total) else x for x in draft.findings]
    labels = analysis.names[a], analysis.names[b]
    adjacent, in_series = analysis.follows(a, b), draft.place is not None
    findings = _with_doubt_of_seed(in_order(findings), analysis.record, draft.pair, draft.change)
    return Comparison((a, b), labels, adjacent, draft.change, findings, in_series)


def _is_minor(finding: Finding, total: float) -> bool:
    is_of_one = finding.kind in ("feature", "direction")
    moved = np.fmax(abs(finding.after - finding.before), finding.moved)
    return is_of_one and bool(moved < MINOR * total)


def in_order(findings: list[Finding]) -> list[Finding]:
    """Beside any finding, "nothing found" no longer holds."""
    if any(each.is_change or isinstance(each, ToldElsewhere) for each in findings):
        findings = [each for each in findings if not isinstance(each, NothingFound)]
    return sorted(findings, key=lambda x: (x.rank, not isinstance(x, ToldElsewhere)))


def _with_doubt_of_seed(
    findings: list[Finding], record: Record, pair: Pair, change: Change
) -> list[Finding]:
    """Mark the first change in what drives two versions, if nothing tells how their fits vary."""
    a, b = (record.regimes[at][-1] for at in pair)
    if not record.has_versions or a == b or max(change.a.fits, change.b.fits) > 1:
        return findings
    by_seed = SizeChange | FeatureChange | DirectionChange | ShareShift
    first = next((each for each in findings if isinstance(each, by_seed)), None)
    return [replace(each, of_single_fits=True) if each is first else each for each in findings]


def _with_broken_inputs(
    findings: list[Finding], analysis: Analysis, pair: Pair, change: Change, place: InSeries | None
) -> list[Finding]:
    """Put each broken input in the place of its feature's other findings."""
    a, b, broken = change.a, change.b, list[Finding]()
    alpha = change.alpha / change.pairs
    faults = faults_between(analysis, pair, [a.importance, b.importance], alpha, place)
    for j, fault in faults.items():
        name, before, after = analysis.features[j], a.importance[j], b.importance[j]
        push = b.signed_mean[j] - a.signed_mean[j] if analysis.record.signed else np.nan
        own = [x for x in findings if x.features == [name] and not isinstance(x, ShareShift)]
        findings = [x for x in findings if x not in own]
        finding = BrokenInput(
            feature=name,
            before=before,
            after=after,
            change=after / before if before else np.nan,
            moved=np.fmax(abs(push), abs(after - before)),
            breakage=Breakage(name, fault, push, (before, after)),
            covers=frozenset(kind for each in own for kind in each.kinds),
            mean=next((x.mean for x in own if isinstance(x, PredictionChange)), None),
        )
        broken.append(finding)
    return [*broken, *findings]


def _finding(found: Detection, change: Change, features: Sequence[str]) -> Finding:
    """A test's result, with names in the place of positions."""
    if found.kind == "none":
        return _no_change(found, change, features)
    fields: dict[str, Any] = {
        name: getattr(found, name)
        for name in ("before", "after", "change", "low", "high", "p_value", "moved")
    }
    fields["confidence"] = 1 - change.alpha
    fields["feature"] = None if found.feature is None else features[found.feature]
    if found.kind == "size":
        return SizeChange(**fields, factor=found.factor, uneven=bool(found.uneven))
    if found.kind == "feature":
        before, after = (float(x.signed_mean[found.feature]) for x in (change.a, change.b))
        turn = (before, after) if found.turned else None
        return FeatureChange(**fields, factor=found.factor, uneven=bool(found.uneven), turn=turn)
    if found.kind == "direction":
        return DirectionChange(**fields)
    return ShareShift(**fields, steps=[_step(change, j, features) for j in _largest_steps(change)])


def _no_change(found: Detection, change: Change, features: Sequence[str]) -> Finding:
    if found.feature is not None:
        return UncertainStep(step=_step(change, found.feature, features))
    if np.isnan(found.hidden):
        is_coarse = found.blurred is not None
        return Untested(obstacle=Obstacle.SAMPLED_TOO_COARSELY if is_coarse else _obstacle(change))
    if found.hidden > MOST_HIDDEN:
        return Untested(obstacle=Obstacle.TOO_LITTLE_INFORMATION)
    blurred = [] if found.blurred is None else list(compress(features, found.blurred))
    return NothingFound(hidden=found.hidden, hidden_in_all=found.hidden_in_all, blurred=blurred)


def _obstacle(change: Change) -> Obstacle:
    if change.a.cut_bound.any() or change.b.cut_bound.any():
        return Obstacle.VALUES_CUT_OFF
    if not change.a.total and not change.b.total:
        return Obstacle.ALL_ZERO
    if change.a.both_errors is None or change.b.both_errors is None:
        return Obstacle.TOO_FEW_ROWS
    return Obstacle.NO_VARIATION


def _step(change: Change, feature: int, features: Sequence[str]) -> Step:
    return Step(features[feature], change.a.importance[feature], change.b.importance[feature])


def _largest_steps(change: Change) -> list[int]:
    """The features that moved most in themselves. A share can move because only the others did."""
    steps = np.abs(change.b.importance - change.a.importance)
    return [int(j) for j in np.argsort(-steps, kind="stable")[:3] if steps[j] >= steps.max() / 4]


def _with_absences(
    findings: list[Finding], record: Record, profiles: Sequence[Profile], pair: Pair
) -> list[Finding]:
    """Add the features that came, went or are partly present.

    "Nothing found" then no longer holds, but that the others could not be tested is still said.
    """
    before, after = (profiles[regime].importance for regime in pair)
    partial = dict.fromkeys(name for regime in pair for name in record.partly(regime))
    absences = [_partly_present(name, record, profiles, pair) for name in partial]
    for j in np.flatnonzero(np.isnan(before) != np.isnan(after)).tolist():
        if (name := record.features[j]) not in partial:
            moved = np.fmax(before[j], after[j])
            fields = {"feature": name, "before": before[j], "after": after[j], "moved": moved}
            absences.append(CameOrWent(**fields, of_versions=record.has_versions))
    if not absences:
        return findings
    share_a_feature = not np.isnan(before + after).all()
    others = [x for x in findings if share_a_feature and not isinstance(x, NothingFound)]
    return sorted([*absences, *others], key=lambda finding: -finding.moved)


def _partly_present(name: str, record: Record, profiles: Sequence[Profile], pair: Pair) -> Finding:
    parts, others, importances = {}, {}, []
    for regime in pair:
        label, importance = str(record.labels[regime]), np.nan
        if name in record.features:
            importance = profiles[regime].importance[record.features.index(name)]
        importances.append(importance)
        if part := record.partly(regime).get(name):
            parts[label] = part
        else:
            others[label] = importance
    moved = float(np.nanmax([*importances, *(part.importance for part in parts.values())]))
    before, after = importances
    return PartlyPresent(
        feature=name, before=before, after=after, moved=moved, parts=parts, others=others
    )


def partly_present(record: Record, regimes: Sequence[int] | None = None) -> list[PartlyPresent]:
    """The partly present features of some regimes, or of all: the most important first."""
    parts: dict[str, dict[str, Partial]] = {}
    for regime in range(len(record.labels)) if regimes is None else regimes:
        for name, part in record.partly(regime).items():
            parts.setdefault(name, {})[str(record.labels[regime])] = part
    found = [
        PartlyPresent(
            feature=name, moved=max(x.importance for x in own.values()), parts=own, others={}
        )
        for name, own in parts.items()
    ]
    return sorted(found, key=lambda finding: -finding.moved)
