"""The one `Review` that the printout, the figures, the report and the commands all read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from .._base import RegimelensError
from .._stats import Link
from .analysis import Analysis, Pair
from .comparisons import Comparison
from .findings import Finding, LossHeld, MeanPrediction, NothingFound, UncertainMove, UncertainStep
from .monitoring import Monitor
from .options import Thresholds
from .others import against_others, can_pool_others
from .predictions import bridge_between, bridge_table, mean_prediction
from .segment_findings import compare_with_segments
from .why import Why

# Up to this many regimes, every pair is still few enough to read.
FEW_REGIMES = 5
# A history grows without end. Of periods × features, a review of its monitor keeps so many.
_MOST_MONITORED = 20_000


class Found(NamedTuple):
    """A finding, and the comparison that it came from."""

    comparison: Comparison
    finding: Finding


@dataclass(frozen=True, kw_only=True)
class Review:
    """Which regimes are compared, by which thresholds, and what was found.

    Attributes:
        analysis: The regimes, with a baseline of several labels pooled into one.
        pairs: Those to compare. There are none in a review that only monitors.
        baseline: The position of the regime that each other one is compared with.
        consecutive: Whether each regime is compared with the next.
        drift: Whether consecutive pairs are joined by the first regime against the last.
        periods: Whether the regimes follow each other in time.
        thresholds: What counts as a change.
        unit: That of the SHAP values, if it was stated.
        why: A diagnosis of the same rows, if one was given.
        monitor: The periods set against a reference, if one was given.
        with_pools: If each regime is compared with the others pooled: the regimes, then the pools.
    """

    analysis: Analysis
    pairs: Sequence[Pair] = ()
    baseline: int | None = None
    consecutive: bool = False
    drift: bool = False
    periods: bool = False
    thresholds: Thresholds = field(default_factory=Thresholds)
    unit: str = ""
    why: Why | None = None
    monitor: Monitor | None = None
    with_pools: Analysis | None = None

    @classmethod
    def of(
        cls,
        whole: Analysis,
        baseline: object = None,
        consecutive: bool | None = None,
        thresholds: Thresholds | None = None,
        *,
        drift: bool = True,
        pools: bool = True,
    ) -> Self:
        """Choose the pairs.

        Args:
            whole: The regimes before any are pooled.
            baseline: A label, or a list of labels to pool.
            consecutive: True for neighbours and False for all pairs. None is all pairs of a few
                regimes. Of more it is neighbours, or if they have no order, each and the others.
            thresholds: What counts as a change.
            drift: Whether the findings on neighbours also set the last against the first.
            pools: Whether regimes may be compared with the others pooled.
        """
        analysis, label = whole.pooling(baseline)
        if consecutive is None:
            rivals = max(map(len, analysis.record.on_same_rows), default=len(analysis.names))
            consecutive = label is None and rivals > FEW_REGIMES
            if consecutive and pools and can_pool_others(analysis):
                thresholds = thresholds or Thresholds()
                with_pools, pairs = against_others(analysis, thresholds)
                fields: dict[str, Any] = {"thresholds": thresholds, "unit": analysis.unit}
                return cls(analysis=analysis, pairs=pairs, with_pools=with_pools, **fields)
        return cls(
            analysis=analysis,
            pairs=analysis.pairs(label, consecutive),
            baseline=None if label is None else analysis.position(label),
            consecutive=consecutive,
            drift=drift and consecutive,
            periods=whole.has_periods,
            thresholds=thresholds or Thresholds(),
            unit=analysis.unit,
        )

    @classmethod
    def of_monitor(
        cls,
        monitor: Monitor,
        confidence: float,
        unit: str = "",
        *,
        with_blocks: Callable[[Sequence[int]], Analysis] | None = None,
    ) -> Self:
        """The newest of the periods that a monitor went through, and no pairs.

        Args:
            monitor: The periods set against a reference.
            confidence: The level of the intervals.
            unit: That of the SHAP values.
            with_blocks: If the monitor has only totals, which give no intervals, this gives the
                analysis of some of its regimes with their blocks.
        """
        regimes = [regime for regime in monitor.timeline.regimes if regime is not None]
        most = max(_MOST_MONITORED // len(monitor.analysis.features), 1)
        return cls(
            analysis=(with_blocks or monitor.analysis.only)(regimes[-most:]),
            periods=True,
            thresholds=Thresholds(confidence=confidence),
            unit=unit or monitor.analysis.unit,
            monitor=monitor,
        )

    def require_pairs(self) -> None:
        """Refuse a summary of one regime."""
        if not self.pairs:
            only = self.analysis.names[0]
            raise RegimelensError(f"There is nothing to compare: {only!r} is the only regime.")

    @property
    def confidence(self) -> float:
        """The level of the intervals and tests."""
        return self.thresholds.confidence

    @property
    def compared(self) -> Analysis:
        """The analysis that pairs point into. Its first regimes are those of `analysis`."""
        return self.with_pools or self.analysis

    @property
    def link(self) -> Link:
        """That which gives the loss."""
        return self.analysis.accuracy.link

    @property
    def whole(self) -> Analysis:
        """All the regimes, of which a review of a monitor keeps only the newest.

        Those of a history's monitor are totals, which give no intervals.
        """
        return self.monitor.analysis if self.monitor else self.analysis

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """What happened in each pair, and after those in the drift of each series."""
        return compare_with_segments(self.compared, self.pairs, self.thresholds, drift=self.drift)

    def with_outcome(self, outcome: str) -> list[Comparison]:
        """The comparisons that are "found", "nothing" or "untested"."""
        return [each for each in self.comparisons if each.outcome == outcome]

    @cached_property
    def largest_first(self) -> list[Found]:
        """The changes from the largest down, with every pair's first before any pair's second."""
        found = [Found(x, one) for x in self.comparisons for one in x.findings if one.is_change]
        return sorted(
            found,
            key=lambda x: (
                x.finding.minor,
                x.finding is not x.comparison.findings[0],
                x.finding.rank,
            ),
        )

    @cached_property
    def newest_first(self) -> list[Found]:
        """The same, but the largest change of the last regime comes before all others."""
        newest = len(self.analysis.names) - 1
        ending = [each for each in self.comparisons if each.pair[1] == newest]
        # Beside the step into the newest period, other pairs that end there tell of drift.
        latest = {each.pair for each in ending if each.adjacent} or {each.pair for each in ending}
        found = list(self.largest_first)
        is_news = (x.comparison.pair in latest and not x.finding.minor for x in found)
        if at := next((at for at, news in enumerate(is_news) if news), 0):
            found.insert(0, found.pop(at))
        return found

    @property
    def found(self) -> list[Found]:
        """The changes in the order in which they are told."""
        return self.newest_first if self.periods else self.largest_first

    @property
    def accuracy_notes(self) -> list[Found]:
        """One of each sort of remark on the outcomes: that in which the loss ended highest.

        That it held is told only if there is nothing else to say of it.
        """
        notes = [Found(x, x.on_accuracy) for x in self.comparisons if x.on_accuracy]
        if len(notes) < len(self.comparisons):
            notes = [each for each in notes if not isinstance(each.finding, LossHeld)]
        notes.sort(key=lambda each: np.nan_to_num(each.finding.change))
        speakers = {type(each.finding): each for each in notes}
        if len(speakers) > 1:
            speakers.pop(LossHeld, None)
        return sorted(speakers.values(), key=lambda each: -np.nan_to_num(each.finding.change))

    @cached_property
    def unsure_move(self) -> tuple[Comparison, MeanPrediction, float] | None:
        """The largest move of the mean prediction that matters, and could not be told from chance.

        One that ordinary periods of a series show too is in doubt only if it is very large.
        """
        moves = []
        for each in self.comparisons:
            is_ordinary = each.in_series and not any(
                isinstance(x, UncertainMove) for x in each.findings
            )
            if is_ordinary or any("prediction" in x.kinds for x in each.findings):
                continue
            if (bridge := bridge_between(self.compared, each.pair)) and bridge.is_large:
                moves.append((each, mean_prediction(bridge), float(bridge.total.value[0])))
        return max(moves, key=lambda move: abs(move[2]), default=None)

    @property
    def changed_pairs(self) -> list[Pair]:
        """The pairs in which something was found, from the one that moved most."""
        changed = sorted(self.with_outcome("found"), key=lambda each: each.findings[0].rank)
        # A pool is no regime to show.
        return [(x.pair[1], x.pair[1]) if self.with_pools else x.pair for x in changed]

    def named_features(self, found: Sequence[Found]) -> list[int]:
        """The positions of the features that some findings are about, in the order of those."""
        places = {name: place for place, name in enumerate(self.analysis.features)}
        names = (name for each in found for name in each.finding.features)
        return list(dict.fromkeys(places[name] for name in names if name in places))

    def was_tested(self, feature: int) -> bool:
        """Whether any comparison, or the monitor, made a test of a feature."""
        if (monitor := self.monitor) and monitor.fit:
            name = self.analysis.features[feature]
            return monitor.analysis.features.index(name) in monitor.fit.levels.watched
        present = self.compared.present[:, feature]
        tested = (each.pair for each in self.comparisons if each.outcome != "untested")
        return any(present[a] and present[b] for a, b in tested)

    @cached_property
    def importance(self) -> pl.DataFrame:
        """The table of that name, with regimes as positions."""
        return self.analysis.importance(self.confidence)

    @cached_property
    def stability(self) -> pl.DataFrame:
        """The table of that name, with regimes as positions."""
        return self.compared.stability(self.pairs, self.thresholds)

    def table(self, name: str) -> pl.DataFrame:
        """That of "inputs", "performance", "slopes" or "bridge", with regimes as positions."""
        analysis, confidence = self.analysis, self.confidence
        tables: dict[str, Callable[[], pl.DataFrame]] = {
            "inputs": analysis.inputs_table,
            "performance": lambda: analysis.accuracy.performance_table(confidence),
            "slopes": lambda: analysis.accuracy.slopes_table(confidence),
            "bridge": lambda: bridge_table(self.compared, self.pairs, confidence),
        }
        return tables[name]()

    @cached_property
    def changes(self) -> pl.DataFrame:
        """The table of that name, with regimes as positions."""
        return self.compared.changes(self.pairs, self.confidence)


def least_sensitive(comparisons: Sequence[Comparison]) -> Comparison:
    """Of pairs without a change, the one that could have hidden most. It speaks for the others."""

    def hidden(comparison: Comparison) -> float:
        first = comparison.findings[0]
        if isinstance(first, UncertainStep):
            return abs(first.step.after - first.step.before)
        return first.hidden if isinstance(first, NothingFound) else 0.0

    return max(comparisons, key=hidden)
