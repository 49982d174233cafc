"""The segments in which findings are looked for.

Between two regimes, they are those that the search of `locate` names for some mean. In a time
series only a segment's own periods tell what is ordinary, so there they are the levels.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress, islice
from typing import NamedTuple

import numpy as np

from .._stats import (
    FEWEST_ROWS,
    MOST_SEGMENTS,
    Floats,
    Inputs,
    Moments,
    Search,
    column,
    parting,
    soft_log,
)
from .analysis import Analysis, Pair
from .findings import Finding
from .locating import Locator, Searched, Subject
from .segments import Segment, segmentation_of

# Each family's part of the error rate of the search.
_PARTS = {"prediction": 0.2, "loss": 0.15, "importance": 0.35, "direction": 0.15, "input": 0.15}
# In each family, so many of the means that seem to stand out most are searched.
_MOST_SEARCHED = 8
#: In a time series, so many levels are examined: those that part most from all rows.
MOST_EXAMINED = 10


class Suspect(NamedTuple):
    """A segment, and the pairs in which to look.

    Attributes:
        segment: Which it is.
        pairs: Those pairs.
        part: The part of the segments' error rate that its findings may use.
        named_for: If searches named it, their subjects, each with its p-value among all searches.
    """

    segment: Segment
    pairs: Sequence[Pair]
    part: float
    named_for: Mapping[Subject, float] | None = None

    def p_value(self, finding: Finding) -> float | None:
        """That of the search which bears a finding out. None if none does, and NaN if none need."""
        if self.named_for is None:
            return np.nan
        own = [p for subject, p in self.named_for.items() if _is_about(subject, finding)]
        return float(np.fmin.reduce(own)) if own else None


def _is_about(subject: Subject, finding: Finding) -> bool:
    if finding.kind in ("loss", "size"):
        return subject.kind == ("loss" if finding.kind == "loss" else "importance")
    if subject.kind == "input":
        return finding.kind == "input" and subject.feature == finding.feature
    return subject.kind in finding.kinds - {"direction"} or subject.feature in finding.features


def suspects_between(locator: Locator, alpha: float, pairs: int) -> list[Suspect]:
    """Those of one pair of so many. `alpha` is for the searches of all of them together."""
    found: dict[Segment, dict[Subject, float]] = {}
    for segment, feature in _stuck_levels(locator):
        found.setdefault(segment, {})[Subject("input", feature)] = np.nan
    for subject, searched, count in _searches(locator):
        share = _PARTS[subject.kind] / count / pairs
        for each in islice(searched.standouts(alpha * share), MOST_SEGMENTS):
            found.setdefault(locator.segment(each), {})[subject] = each.p_value / share
    return [Suspect(segment, [locator.pair], 1 / pairs, own) for segment, own in found.items()]


def _searches(locator: Locator) -> Iterator[tuple[Subject, Searched, int]]:
    """Each mean that is worth a search, and the size of its family."""
    analysis, search, features = locator.analysis, locator.search, locator.analysis.features
    for kind in ("prediction", "loss") if analysis.record.has_outcomes else ("prediction",):
        if searched := locator.searched(Subject(kind)):
            yield Subject(kind), searched, 1
    for j in search.promising(locator.summand(lambda x: x.absolute.T), _MOST_SEARCHED):
        if searched := locator.searched(subject := Subject("importance", features[j])):
            yield subject, searched, len(features)
    families: dict[str, tuple[Search, Callable[[Moments], Floats]]] = {}
    if analysis.record.signed:
        families["direction"] = search, lambda lines: lines.signed.T
    if analysis.has_inputs and np.isfinite(np.add(*analysis.inputs.missing[[*locator.pair]])).any():
        families["input"] = locator.search_among(_of_inputs), _sums_of_inputs
    for kind, (search, sums) in families.items():
        summands = locator.summand(sums)
        for at in search.promising(summands, _MOST_SEARCHED):
            own = Searched(search, [[lines[at] for lines in side] for side in summands])
            yield Subject(kind, features[at % len(features)]), own, len(summands[0][0])


def _of_inputs(lines: Moments) -> Moments:
    """The inputs are of all rows, also where only a sample was explained."""
    weight = np.fmax.reduce(lines.of("input_present") + lines.of("input_missing"), axis=1)
    weight = np.nan_to_num(weight)
    return replace(lines, weight=weight, weight_squared=weight**2 / np.maximum(lines.rows, 1))


def _sums_of_inputs(lines: Moments) -> Floats:
    sums = [lines.of(f"input_{name}") for name in ("missing", "unseen", "sum")]
    return np.nan_to_num(np.hstack(sums).T)


def _by_level(analysis: Analysis, lines: Moments) -> Iterator[tuple[Segment, Moments]]:
    """Each level's sums in each regime that has it."""
    by = segmentation_of(analysis.record)
    for place, codes in enumerate(by.codes.T):
        totals = replace(lines, cell=codes[lines.cell]).pooled(by_cell=True)
        for level in np.unique(codes[lines.cell]).tolist():
            yield Segment.of(by, [(place, level)]), totals.take(totals.cell == level)


def _stuck_levels(locator: Locator) -> Iterator[tuple[Segment, str]]:
    """An input that is stuck at its mean moves no mean, so its level is found by its range."""
    analysis = locator.analysis
    if not analysis.has_inputs:
        return
    lines = Moments.stacked([analysis.cell_lines[regime][0] for regime in locator.pair])
    whole = analysis.inputs.take(list(locator.pair))
    varies = (whole.least < whole.greatest).all(axis=0)
    for segment, both in _by_level(analysis, lines):
        if len(both.rows) == 2 and both.rows.min() >= FEWEST_ROWS:
            before, after = both.of("input_least") == both.of("input_greatest")
            for feature in compress(analysis.features, varies & (before != after)):
                yield segment, feature


def suspects_in_series(analysis: Analysis, pairs: Sequence[Pair], part: float) -> list[Suspect]:
    """The levels to examine in the pairs of a time series, which have this `part` of the error."""
    periods = analysis.pooled_from[0] if analysis.pooled_from else analysis
    whole, scores = periods.record.moments.pooled(), {}
    of_whole = _series(whole, periods)
    for segment, own in _by_level(periods, periods.record.margins[0].lines):
        if FEWEST_ROWS <= own.rows.sum() < whole.rows.sum():
            series = np.full(of_whole.shape, np.nan)
            series[own.regime] = _series(own, periods)
            scores[segment] = parting(series, of_whole)
    leading = sorted(scores, key=lambda segment: -scores[segment])[:MOST_EXAMINED]
    return [Suspect(segment, pairs, part / len(scores)) for segment in leading]


@np.errstate(all="ignore")
def _series(sums: Moments, analysis: Analysis) -> Floats:
    """Periods × all that a finding could be about."""
    signed = sums.signed / sums.weight[:, None]
    loss = column(sums, "outcome_loss") / column(sums, "outcome_weight")
    series = [soft_log(sums.importance), signed, signed.sum(axis=1), loss]
    if analysis.has_inputs:
        inputs = Inputs.of(sums, analysis.present[sums.regime])
        series += [inputs.missing, inputs.unseen, inputs.mean, inputs.std]
    return np.column_stack(series)
