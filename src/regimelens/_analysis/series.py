"""Runs of equal periods that are long enough to show what an ordinary step is."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._stats import (
    SHORTEST_SERIES,
    Bools,
    Cycles,
    FaultKind,
    Floats,
    Ints,
    Sides,
    Steps,
    Variance,
    soft_log,
)
from .._sums import Spacing, equal_periods
from .analysis import Analysis, Pair

# A period with less than this part of the usual rows says little of what is ordinary.
_THIN = 0.1


@dataclass(frozen=True)
class TimeSeries:
    """One run of periods, and the series that findings are about.

    Attributes:
        analysis: The one in which each period is a regime.
        regimes: The periods' positions there.
        spacing: When they begin.
        compared_as: Their positions in the analysis that is reviewed, where some may be pooled.
    """

    analysis: Analysis
    regimes: Ints
    spacing: Spacing
    compared_as: Ints

    def name(self, place: int) -> str:
        """A period's label as text."""
        return self.analysis.names[int(self.regimes[place])]

    @property
    def cycles(self) -> Floats:
        """The regressors of the cycles that so many periods can show, a constant first."""
        if self.spacing.days is None:
            return np.ones((len(self.regimes), 1))
        return Cycles.of(self.spacing.days, self.spacing.length, len(self.regimes)).columns

    @cached_property
    def importance(self) -> Floats:
        """Periods × features, with NaN where a feature is absent."""
        return np.array([self.analysis.profiles[at].importance for at in self.regimes])

    @cached_property
    def signed_mean(self) -> Floats:
        """Likewise."""
        return np.array([self.analysis.profiles[at].signed_mean for at in self.regimes])

    @cached_property
    def brackets(self) -> Floats:
        """Periods × the three fields of a `Bracket` × features."""
        return np.array([self.analysis.profiles[at].bracket for at in self.regimes])

    @cached_property
    def total(self) -> Floats:
        """The importance of all features together."""
        return np.asarray(np.nansum(self.importance, axis=1))

    @cached_property
    def rows(self) -> Ints:
        """Those of each period."""
        return np.array([self.analysis.profiles[at].rows for at in self.regimes])

    @cached_property
    def _is_ordinary(self) -> Bools:
        return np.asarray((self.rows >= _THIN * np.median(self.rows)) & (self.total > 0))

    def _steps(self, values: Floats) -> Steps:
        return Steps(values, np.where(self._is_ordinary[:, None], values, np.nan))

    @cached_property
    def of_features(self) -> Steps:
        """The log importances."""
        return self._steps(soft_log(self.importance))

    @cached_property
    def of_total(self) -> Steps:
        """The log of their sum."""
        return self._steps(soft_log(self.total[:, None]))

    @cached_property
    @np.errstate(all="ignore")
    def of_shares(self) -> Steps:
        """The log shares."""
        return self._steps(soft_log(self.importance / self.total[:, None]))

    @cached_property
    def of_directions(self) -> Steps:
        """The signed means."""
        return self._steps(self.signed_mean)

    @cached_property
    def of_predictions(self) -> Steps:
        """The mean score, and the mean prediction. An unknown base value is taken as constant."""
        predicted = self.analysis.predicted
        base = predicted.base[self.regimes]
        scores = predicted.total[self.regimes] + (0 if np.isnan(base).any() else base)
        return self._steps(np.column_stack([scores, predicted.mean[self.regimes]]))

    @cached_property
    def of_inputs(self) -> dict[FaultKind, Steps]:
        """For each way in which ordinary inputs may look broken, the series that would show it."""
        inputs = self.analysis.inputs.take(self.regimes)
        is_constant = self._steps((~(inputs.least < inputs.greatest)).astype(float))
        reach = np.maximum(np.abs(inputs.least), np.abs(inputs.greatest))
        return {
            "missing": self._steps(inputs.missing),
            "unseen": self._steps(inputs.unseen),
            "stuck": is_constant,
            "alive": is_constant,
            "range": self._steps(soft_log(reach)),
        }

    @cached_property
    def has_outcomes(self) -> Bools:
        """Whether as many of each period's outcomes have arrived as is typical."""
        return self.analysis.accuracy.arrived_as_in(self.regimes.tolist())[self.regimes]

    @cached_property
    def of_losses(self) -> Steps:
        """The loss, its excess and the bias."""
        errors = self.analysis.accuracy.errors
        values = np.column_stack([errors.loss, errors.excess, errors.bias])[self.regimes]
        return self._steps(np.where(self.has_outcomes[:, None], values, np.nan))

    @cached_property
    def of_slopes(self) -> Steps:
        """The features' slopes."""
        values = np.full(self.importance.shape, np.nan)
        for place in np.flatnonzero(self.has_outcomes).tolist():
            if slopes := self.analysis.accuracy.slopes(int(self.regimes[place])):
                values[place] = slopes.fit.slope
        return self._steps(values)


class InSeries(NamedTuple):
    """Where a pair of regimes lies in a time series."""

    series: TimeSeries
    sides: Sides

    def usual(self, steps: Steps) -> Variance:
        """The variance of an ordinary change over so many periods, in some of its series.

        A thin period is taken to be as much noisier as its rows are fewer.
        """
        variance, rows = steps.between(self.sides).variance, self.series.rows
        fewest = min(rows[side].sum() for side in self.sides) / np.median(rows)
        return variance if fewest >= _THIN else variance.over(np.sqrt(2 * fewest))


def time_series_of(analysis: Analysis) -> list[TimeSeries]:
    """Each run of enough equal periods. What a top-k extract cut off cannot be tested."""
    whole, positions = analysis.pooled_from or (analysis, range(len(analysis.names)))
    found = []
    for run in whole.series:
        if len(run) < SHORTEST_SERIES or whole.is_cut:
            continue
        if spacing := equal_periods(whole.record, run):
            found.append(TimeSeries(whole, np.array(run), spacing, np.array(positions)[run]))
    return found


def placed(runs: Sequence[TimeSeries], pairs: Sequence[Pair]) -> list[InSeries | None]:
    """For each pair, the series that holds both its regimes, if one does."""
    run_of = {regime: run for run in runs for regime in run.compared_as.tolist()}
    places: list[InSeries | None] = []
    for pair in pairs:
        if (run := run_of.get(pair[1])) is None or pair[0] not in run.compared_as:
            places.append(None)
            continue
        before, after = (np.flatnonzero(run.compared_as == regime) for regime in pair)
        places.append(InSeries(run, Sides(before, after)))
    return places
