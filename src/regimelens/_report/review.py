"""What a report is about: the regimes, their comparisons and what was asked."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from .._analysis.analysis import Analysis, Comparison, Line, Pair
from .._analysis.monitoring import Monitor
from .._words.overview import newest_first, ranked, with_drift
from .why import Why


@dataclass(frozen=True, kw_only=True)
class Review:
    """The options not listed here are those of `report`.

    Attributes:
        analysis: The regimes on the page. If they are periods, they run from the oldest.
        periods: Whether they are.
        pairs: Those to compare. There are none on a page that only monitors.
        why: The diagnosis, if one was given.
        monitor: The periods set against a reference, if one was given.
    """

    analysis: Analysis
    periods: bool
    confidence: float
    unit: str = ""
    pairs: Sequence[Pair] = ()
    baseline: Any = None
    consecutive: bool = False
    tolerance: float = 0.05
    min_ratio: float = 1.25
    why: Why | None = None
    monitor: Monitor | None = None

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """What happened in each pair."""
        pairs = with_drift(self.pairs) if self.consecutive else self.pairs
        options = self.tolerance, self.min_ratio, self.confidence, self.unit
        return self.analysis.comparisons(pairs, *options)

    @cached_property
    def findings(self) -> list[tuple[Comparison, Line]]:
        """In the order in which they are told."""
        newest = len(self.analysis.names) - 1
        return newest_first(self.comparisons, newest) if self.periods else ranked(self.comparisons)

    @cached_property
    def importance(self) -> pl.DataFrame:
        """The table of that name, with regimes as positions."""
        return self.analysis.importance(self.confidence)

    @cached_property
    def stability(self) -> pl.DataFrame:
        """The table of that name, with regimes as positions."""
        return self.analysis.stability(
            self.pairs, self.tolerance, self.confidence, min_ratio=self.min_ratio
        )

    @cached_property
    def changes(self) -> pl.DataFrame:
        """The table of that name, with regimes as positions."""
        return self.analysis.changes(self.pairs, self.confidence)

    @property
    def measure(self) -> str:
        """The heading of an axis or a column of importances."""
        return self.in_unit("Importance")

    def in_unit(self, heading: str) -> str:
        """A heading with the unit, if there is one."""
        return f"{heading} ({self.unit})" if self.unit else heading
