"""All that a monitor learns from its reference, and the scores of the periods after it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from .._base import RegimelensError, counted, option
from .._stats import (
    FEWEST_PERIODS,
    LONG_CAUSE,
    Bools,
    Chart,
    Cycles,
    Endings,
    Family,
    Floats,
    Inputs,
    InputWatch,
    Ints,
    Levels,
    Observed,
    Volume,
    fitted,
    growth_to_reach,
    matters,
    run_lengths,
    wildest,
)
from .analysis import Analysis
from .timeline import Timeline

# With fewer periods than this, the limits are several times as wide as they could be.
SHORT_REFERENCE = 50
# Up to so many wild periods are left out of a reference. If it has more, they are how it varies.
_MOST_WILD = 5
# Each check's part of the chance of a false alarm.
_ALPHA_PARTS = {"importance": 0.4, "direction": 0.3, "spread": 0.18, "input": 0.1, "rows": 0.02}


class Charted(NamedTuple):
    """A family of series, and its chart."""

    family: Family
    chart: Chart


@dataclass(frozen=True, kw_only=True)
class Fit:
    """Arrays with a line for each period that has values.

    Attributes:
        regimes: Each line's regime.
        reference: How many of the lines were fitted.
        observed: The SHAP values.
        cycles: What the expected levels follow.
        levels: The importances, against those expected.
        chart: Their chart.
        others: The charts of "direction", unless the values have no sign, and of "spread".
        inputs: The inputs.
        watch: Which of them are broken.
        volume: The rows.
        mean_prediction: NaN where it is not known.
    """

    regimes: list[int]
    reference: int
    observed: Observed
    cycles: Cycles
    levels: Levels
    chart: Chart
    others: dict[str, Charted]
    inputs: Inputs
    watch: InputWatch
    volume: Volume
    mean_prediction: Floats

    @classmethod
    def of(
        cls,
        analysis: Analysis,
        whole: Observed,
        timeline: Timeline,
        *,
        horizon: int,
        alpha: float,
        min_ratio: float,
        all_inputs: Inputs | None = None,
    ) -> Self:
        """Fit the reference. `whole` has a line for each regime of the analysis.

        If the rows are a segment's, `all_inputs` are the usual inputs of all rows.
        """
        regimes, reference, observed, cycles, levels = _without_wild(whole, timeline, min_ratio)
        alphas = {name: alpha * part for name, part in _ALPHA_PARTS.items()}
        inputs, year = analysis.inputs.take(regimes), timeline.periods_a_year
        mattered = matters(np.nansum(observed.importance[:reference], axis=0))
        counts = mattered | matters(observed.importance)
        watch = InputWatch.of(inputs, counts, reference, horizon, year, alphas["input"])
        if all_inputs is not None:
            watch = watch.of_a_segment(inputs, all_inputs)
        repaired = _ends(watch.broken[reference:])

        def chart(series: Levels | Family, name: str, ended: Ints) -> Chart:
            # The first series is that of the whole model, which any feature moves.
            own = np.column_stack([ended.max(axis=1) >= LONG_CAUSE, ended[:, series.watched] > 0])
            return Chart.of(
                series,
                cycles,
                reference,
                horizon=horizon,
                alpha=alphas[name],
                min_ratio=min_ratio,
                endings=Endings(repaired.max(axis=1), own),
            )

        first, ended = chart(levels, "importance", repaired), repaired.copy()
        recovered = _ends(first.scores > 1)
        recovered = np.maximum(recovered[:, :1], recovered[:, 1:])
        ended[:, levels.watched] = np.maximum(ended[:, levels.watched], recovered)
        families = {"spread": Family.of_spreads(observed, levels, cycles, reference)}
        if analysis.record.signed:
            directions = Family.of_directions(observed, levels, cycles, reference)
            families = {"direction": directions, **families}
        moments = analysis.record.moments
        rows = np.bincount(moments.regime, moments.rows).astype(int)[regimes]
        # A week or a month is often judged before it has ended.
        volume = Volume.of(rows, cycles, reference, horizon, alphas["rows"], whole=year >= 365)
        return cls(
            regimes=regimes,
            reference=reference,
            observed=observed,
            cycles=cycles,
            levels=levels,
            chart=first,
            others={name: Charted(x, chart(x, name, ended)) for name, x in families.items()},
            inputs=inputs,
            watch=watch,
            volume=volume,
            mean_prediction=analysis.predicted.mean[regimes],
        )

    @cached_property
    def expected_mean(self) -> Floats:
        """Each feature's expected mean SHAP value."""
        return fitted(self.observed.mean, self.cycles, self.reference)

    @cached_property
    def expected_std(self) -> Floats:
        """Each feature's expected standard deviation."""
        return fitted(self.observed.std, self.cycles, self.reference)

    @cached_property
    def expected_importance(self) -> Floats:
        """Each feature's. Of one that is not charted, it is the reference's mean."""
        usual = np.nan_to_num(self.observed.importance[: self.reference]).mean(axis=0)
        expected = np.tile(usual, (len(self.regimes), 1))
        expected[:, self.levels.watched] = self.levels.expected
        return expected

    @cached_property
    def reach(self) -> Floats:
        """After the reference, the lasting ratios that would show: of all features, and of one.

        Features that hold half of the importance are tested at least as closely as that one.
        """
        levels, later = self.levels, slice(self.reference, None)
        spreads, chart = self.others["spread"]
        by_spread = growth_to_reach(chart.reach[:, 1:], self.observed, levels, self.reference)
        alone, both = (
            levels.alone(self.chart.reach, later),
            np.isin(levels.watched, spreads.watched),
        )
        alone[:, both] = np.fmin(alone[:, both], by_spread)
        alone[np.isnan(alone) | np.isnan(levels.series[later, 1:])] = np.inf
        # A period that lacks every feature has no importance to weigh them by.
        weights = np.nan_to_num(levels.expected[later]) + np.finfo(float).tiny
        typical = np.quantile(alone, 0.5, axis=1, weights=weights, method="inverted_cdf")
        together = np.fmin(self.chart.reach[:, 0], np.fmin.reduce(by_spread, axis=1))
        return np.asarray(np.exp(np.column_stack([together, typical]).clip(max=50)))

    @property
    def scores(self) -> Floats:
        """After the reference, each line's largest score on any chart."""
        charts = [self.chart, *(each.chart for each in self.others.values())]
        return np.asarray(np.hstack([chart.scores for chart in charts]).max(axis=1, initial=0))


def _ends(holds: Bools) -> Ints:
    """On the lines on which something no longer holds, for how many it did; else 0."""
    return np.asarray(-np.diff(run_lengths(holds), axis=0, prepend=0).clip(max=0))


def _without_wild(
    whole: Observed, timeline: Timeline, min_ratio: float
) -> tuple[list[int], int, Observed, Cycles, Levels]:
    """The periods to chart, without those of zeros and the reference's few wild ones."""
    has_values = np.nansum(whole.importance, axis=1) > 0
    places = [place for regime, place in timeline.places.items() if has_values[regime]]
    reference = sum(place < timeline.reference for place in places)
    if reference < FEWEST_PERIODS:
        raise RegimelensError(
            f"The reference is too short: it has {counted(reference, 'period')} with values, and "
            f"it takes {FEWEST_PERIODS} to tell how periods vary, better {SHORT_REFERENCE} or "
            f"more. Widen {option('reference')}, or use shorter periods."
        )
    fewest = max(FEWEST_PERIODS, reference - _MOST_WILD)
    while True:
        regimes = [x for place in places if (x := timeline.regimes[place]) is not None]
        observed = Observed(*(values[regimes] for values in whole))
        cycles = timeline.cycles(places, reference)
        levels = Levels.of(observed, cycles, reference)
        if not len(levels.watched):
            raise RegimelensError(
                "The reference is too short: no feature has values in enough of its periods. "
                f"Widen {option('reference')}, or use longer periods."
            )
        if reference == fewest or (wild := wildest(levels, reference, min_ratio)) is None:
            return regimes, reference, observed, cycles, levels
        del places[wild]
        reference -= 1
