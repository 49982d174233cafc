"""How far the subject of a finding moved in any cells, to tell which cells it comes from."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._stats import Bools, Inputs, Moments, column
from .analysis import Analysis, Pair
from .departures import input_departure
from .findings import BrokenInput, Finding, GotWorse


class Move(NamedTuple):
    """A change, as a fraction or a difference, and the weight of its rows; NaN without rows."""

    size: float
    weight: float

    @property
    def score(self) -> float:
        """How much of the changes in all rows it accounts for."""
        return float(np.nan_to_num(self.weight * self.size**2))


@dataclass(frozen=True)
class Moves:
    """Those within one analysis."""

    analysis: Analysis

    @cached_property
    def _totals(self) -> Moments:
        return self.analysis.record.margins[0].lines.pooled(by_cell=True)

    def _sides(self, finding: Finding, pair: Pair) -> list[list[int]]:
        """The regimes before and after. A lasting change is of the whole series."""
        if (since := finding.since) is None:
            return [[pair[0]], [pair[1]]]
        run = next(run for run in self.analysis.series if pair[1] in run)
        start = len(run) // 2 if since.is_drift else max(run.index(since.position), 1)
        end = len(run) if since.last is None else run.index(since.last) + 1
        return [[*run[:start], *run[end:]], run[start:end]]

    def sums(self, finding: Finding, pair: Pair, cells: Bools) -> list[Moments] | None:
        """A line for each side; None if one has no rows in these cells."""
        totals = self._totals
        sides = [cells[totals.cell] & np.isin(totals.regime, x) for x in self._sides(finding, pair)]
        if not all(totals.weight[side].any() for side in sides):
            return None
        return [totals.take(side).as_one_line() for side in sides]

    @np.errstate(all="ignore")
    def of(self, finding: Finding, pair: Pair, cells: Bools) -> Move:
        """In some cells."""
        if (sums := self.sums(finding, pair, cells)) is None:
            return Move(np.nan, 0)
        return Move(float(self._size(finding, *sums)), float(sums[1].weight[0]))

    def _size(self, finding: Finding, a: Moments, b: Moments) -> float:
        features = self.analysis.features
        which = [features.index(name) for name in finding.features[:1]]
        if isinstance(finding, BrokenInput):
            has_all = np.ones((1, len(features)), dtype=bool)
            before, after = (Inputs.of(x, has_all).take((0, which[0])) for x in (a, b))
            return float(input_departure(finding.breakage.fault, after, before))
        if isinstance(finding, GotWorse):
            name = "outcome_residual" if finding.only_bias else "outcome_loss"
            first, second = (column(x, name)[0] / column(x, "outcome_weight")[0] for x in (a, b))
            return float(second - first if finding.only_bias else second / first - 1)
        if finding.kind == "prediction":
            first, second = (
                (x.signed.sum() + np.nan_to_num(column(x, "base")[0])) / x.weight[0] for x in (a, b)
            )
            return float(second - first)
        if finding.kind == "direction":
            return float(b.signed[0, which[0]] / b.weight[0] - a.signed[0, which[0]] / a.weight[0])
        first, second = (x.importance[0, which or slice(None)].sum() for x in (a, b))
        if finding.kind == "shares":
            return float(second / b.importance.sum() - first / a.importance.sum())
        # Unlike a ratio, this has a value where the importance was 0.
        return float(2 * (second - first) / (second + first)) if first + second else 0.0
