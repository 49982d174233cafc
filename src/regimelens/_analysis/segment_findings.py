"""Findings that are confined to a segment, among those of all rows.

A segment's findings are found as any others are, on its rows alone. One is told if the other rows
moved less than half as far. What it explains of all rows is then not told again.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._stats import MOST_SEGMENTS, Bools
from .analysis import Analysis, Pair
from .comparisons import Comparison, compare_pairs, in_order
from .departures import is_under_half
from .findings import CameOrWent, Finding, PartlyPresent, ToldElsewhere
from .locating import Locator
from .mix import with_mix
from .moves import Moves
from .options import Thresholds
from .segments import Segment, segmentation_of
from .suspects import Suspect, suspects_between, suspects_in_series

#: The part of a table's error rate that goes to its segments.
_SEGMENTS_PART = 0.3
_DRIVERS = {"size", "feature", "direction", "shares"}


def compare_with_segments(
    analysis: Analysis, pairs: Sequence[Pair], thresholds: Thresholds, *, drift: bool = False
) -> list[Comparison]:
    """`compare_pairs`, and if there are segments, what happened in those and to their mix."""
    if analysis.record.by is None or analysis.is_cut:
        return compare_pairs(analysis, pairs, thresholds, drift=drift)
    whole = compare_pairs(analysis, pairs, thresholds, drift=drift, part=1 - _SEGMENTS_PART)
    return _Segments(analysis, whole, thresholds, len(pairs)).comparisons()


class _Told(NamedTuple):
    """A segment's finding, and the segment's other lines by pair."""

    pair: Pair
    finding: Finding
    cells: Bools
    lines: dict[Pair, Sequence[Finding]]


@dataclass(frozen=True)
class _Segments:
    """`whole` are the comparisons of all rows, of which the first `asked` are those asked for."""

    analysis: Analysis
    whole: Sequence[Comparison]
    thresholds: Thresholds
    asked: int

    @cached_property
    def _moves(self) -> Moves:
        return Moves(self.analysis)

    def comparisons(self) -> list[Comparison]:
        alpha, count = (1 - self.thresholds.confidence) * _SEGMENTS_PART, len(self.whole)
        in_series = [each.pair for each in self.whole[: self.asked] if each.in_series]
        suspects, searched = [], dict[Pair, bool]()
        if in_series:
            suspects = suspects_in_series(self.analysis, in_series, len(in_series) / count)
        examined = bool(suspects)
        for each in self.whole:
            if not each.in_series:
                locator = Locator(self.analysis, each.pair)
                searched[each.pair] = locator.has_candidates
                suspects += (
                    suspects_between(locator, alpha, count) if locator.has_candidates else []
                )
        told = self._without_echoes([x for each in suspects for x in self._confined(each)])
        known = {each.pair for each in self.whole}
        further = [self._further(pair) for pair in {x.pair for x in told} - known]
        return [
            replace(self._joined(each, told), in_segments=searched.get(each.pair, examined))
            for each in (*self.whole, *further)
        ]

    def _further(self, pair: Pair) -> Comparison:
        """A drift in a segment needs the first and the last period, as one of all rows does."""
        (change,) = self.analysis.on_shared_features([pair], self.thresholds.confidence)
        labels = self.analysis.names[pair[0]], self.analysis.names[pair[1]]
        return Comparison(pair, labels, False, change, [], in_series=True)

    def _confined(self, suspect: Suspect) -> Iterator[_Told]:
        cells = suspect.segment.cells(segmentation_of(self.analysis.record))
        lines = self._lines(suspect, cells)
        for pair, findings in lines.items():
            for finding in findings:
                if not finding.is_change or isinstance(finding, CameOrWent | PartlyPresent):
                    continue
                if (of_search := suspect.p_value(finding)) is None:
                    continue
                own, others = (self._moves.of(finding, pair, x) for x in (cells, ~cells))
                if own.weight and others.weight and is_under_half(others.size, own.size):
                    p_value = np.fmax(finding.p_value, of_search / _SEGMENTS_PART)
                    fraction = own.weight / (own.weight + others.weight)
                    named = replace(
                        finding, segment=suspect.segment, fraction=fraction, p_value=p_value
                    )
                    yield _Told(pair, named, cells, lines)

    def _lines(self, suspect: Suspect, cells: Bools) -> dict[Pair, Sequence[Finding]]:
        """The findings of a segment's own rows, with the positions of the whole analysis."""
        if (own := self.analysis.of_cells(cells)) is None:
            return {}
        outer = [self.analysis.position(label) for label in own.labels]
        inner = {position: at for at, position in enumerate(outer)}
        pairs = [(inner[a], inner[b]) for a, b in suspect.pairs if a in inner and b in inner]
        if not pairs:
            return {}

        def placed(finding: Finding) -> Finding:
            if (since := finding.since) is None:
                return finding
            last = None if since.last is None else outer[since.last]
            return replace(finding, since=since._replace(position=outer[since.position], last=last))

        found = compare_pairs(own, pairs, self.thresholds, part=suspect.part * _SEGMENTS_PART)
        return {(outer[x.pair[0]], outer[x.pair[1]]): [*map(placed, x.findings)] for x in found}

    def _without_echoes(self, told: Sequence[_Told]) -> list[_Told]:
        """Leave out what a segment has only through the rows of those that explain it better."""
        kept = list(told)
        for one in reversed(told):
            own = self._moves.of(one.finding, one.pair, one.cells)
            left = one.cells.copy()
            for other in kept:
                coincide = other.pair == one.pair or (one.finding.since and other.finding.since)
                is_other = other.finding.segment != one.finding.segment
                if not (coincide and is_other and (left & other.cells).any()):
                    continue
                if self._moves.of(one.finding, one.pair, other.cells).score >= own.score:
                    left &= ~other.cells
            if is_under_half(self._moves.of(one.finding, one.pair, left).size, own.size):
                kept = [each for each in kept if each is not one]
        return kept

    def _joined(self, comparison: Comparison, told: Sequence[_Told]) -> Comparison:
        pair = comparison.pair
        own = sorted((x for x in told if x.pair == pair), key=lambda x: _rank(x.finding))
        segments = list(dict.fromkeys(x.finding.segment for x in own))[:MOST_SEGMENTS]
        own = [each for each in own if each.finding.segment in segments]
        named, kept = [each.finding for each in own], []
        for finding in comparison.findings:
            if (at := self._explaining(own, finding, pair)) is None:
                kept.append(finding)
            else:
                named[at] = replace(named[at], covers=named[at].covers | finding.kinds)
        if not own:
            kept = with_mix(kept, Locator(self.analysis, pair), 1 - self.thresholds.confidence)
        findings = [*named, *kept, *_spanned(pair, told)]
        return replace(comparison, findings=in_order(findings))

    def _explaining(self, told: Sequence[_Told], finding: Finding, pair: Pair) -> int | None:
        """Which of the segments' findings tells one of all rows, if the other rows lack that."""
        if not finding.is_change or isinstance(finding, CameOrWent | PartlyPresent):
            return None
        alike = [at for at, each in enumerate(told) if _may_tell(each.finding, finding)]
        if not alike:
            return None
        others = ~np.any([told[at].cells for at in alike], axis=0)
        whole, rest = (self._moves.of(finding, pair, x) for x in (others | True, others))
        return alike[0] if rest.weight and is_under_half(rest.size, whole.size) else None


def _rank(finding: Finding) -> tuple[int, float]:
    question, moved = finding.rank
    return question, moved * finding.fraction


def _may_tell(own: Finding, of_whole: Finding) -> bool:
    """Whether a segment's finding answers the question that one of all rows does."""
    if of_whole.kind in _DRIVERS:
        return own.kind in (*_DRIVERS, "input")
    if of_whole.kind == "input":
        return own.kind == "input" and own.feature == of_whole.feature
    return own.kind == of_whole.kind or (own.kind, of_whole.kind) == ("input", "prediction")


def _spanned(pair: Pair, told: Sequence[_Told]) -> Iterator[Finding]:
    """For each segment, the line that refers to its lasting changes which another pair tells."""
    by_segment: dict[Segment | None, list[_Told]] = {}
    for each in told:
        by_segment.setdefault(each.finding.segment, []).append(each)
    for segment, own in by_segment.items():
        topics = {x.finding.topic: x.finding for x in own if x.finding.since}
        for line in own[0].lines.get(pair, ()):
            if not isinstance(line, ToldElsewhere):
                continue
            if changes := [topics[x.topic] for x in line.changes if x.topic in topics]:
                yield replace(line, changes=changes, segment=segment, fraction=changes[0].fraction)
