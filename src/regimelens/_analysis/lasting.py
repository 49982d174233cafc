"""The lasting steps, drifts and spells of a time series, as findings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._stats import (
    LEAST_SHIFT,
    SHORTEST_SERIES,
    Bools,
    Bracket,
    Errors,
    Floats,
    Ints,
    Lasting,
    Leeway,
    Sides,
    find_spells,
    lasting_changes,
    moved_together,
    negligible,
    soft_log,
)
from .findings import (
    BrokenInput,
    FeatureChange,
    Finding,
    GotWorse,
    MeanPrediction,
    Since,
    SizeChange,
)
from .losses import loss_power, losses_of
from .options import Thresholds
from .predictions import bridge_between, prediction_change, quantity_of
from .series import TimeSeries

# Each search's part of the error rate. They come to less than the half that pairs leave, since a
# short series tells its persistence badly. That for inputs only dates what was already found.
_PARTS = {"input": 1.0, "feature": 0.2, "size": 0.03, "prediction": 0.05, "loss": 0.05}
# The search for spells gets this much of each part again.
_SPELLS_PART = 0.5
_MOSTLY = 0.5
_DOUBLED = float(np.log(2))


class LastingFinding(NamedTuple):
    """A finding about a whole series.

    Attributes:
        finding: Its `before` and `after` are means over the periods of the `fit`'s sides.
        fit: The step or the line.
        values: The series to which that was fitted.
    """

    finding: Finding
    fit: Lasting
    values: Floats


def lasting_findings(
    series: TimeSeries, thresholds: Thresholds, runs: float, broken: Sequence[BrokenInput]
) -> list[LastingFinding]:
    """Those of one of several `runs` of periods, which share the error rate.

    `broken` are the inputs that look broken in some of its pairs, and may have stayed so.
    """
    search = _Search(series, thresholds, runs)
    with np.errstate(all="ignore"):
        return [*search.inputs(broken), *search.loss(), *search.prediction(), *search.importance()]


def _means(values: Floats, fit: Lasting) -> tuple[Any, Any]:
    """Of the periods on each side."""
    before, after = (values[side].mean(axis=0) for side in fit.sides)
    return before, after


def _adjusted(fits: dict[int, Lasting], factor: float) -> list[tuple[int, Lasting]]:
    return [(at, fit._replace(p_value=fit.p_value * factor)) for at, fit in fits.items()]


@dataclass(frozen=True)
class _Search:
    series: TimeSeries
    thresholds: Thresholds
    runs: float

    @property
    def _alpha(self) -> float:
        return 1 - self.thresholds.confidence

    @property
    def _least(self) -> float:
        return float(np.log(self.thresholds.min_ratio))

    @cached_property
    def _cycles(self) -> Floats:
        return self.series.cycles

    def _search(
        self,
        kind: str,
        values: Floats,
        known: Bools | None = None,
        *,
        among: int = 0,
        large: float = _DOUBLED,
    ) -> dict[int, Lasting]:
        """Each column's best fit.

        Args:
            kind: That of the findings, which has a part of the error rate.
            values: Periods × series.
            known: The periods to search, if not all.
            among: How many series are searched in all, if more than these.
            large: The height of a spell that is never passed as a slow wander.
        """
        lines = slice(None) if known is None else known
        weight = self.runs * max(values.shape[1], among) / _PARTS[kind]
        places, cycles = self.series.spacing.places[lines], self._cycles[lines]
        lasting = lasting_changes(values[lines], places, cycles, self._alpha / weight)
        ended = find_spells(values[lines], cycles, _SPELLS_PART * self._alpha / weight, large)
        fits = [*_adjusted(lasting, weight), *_adjusted(ended, weight / _SPELLS_PART)]
        # Of a column's two fits the surer comes last, and is kept.
        return dict(sorted(fits, key=lambda each: -each[1].p_value))

    def _since(self, fit: Lasting) -> Since:
        series, is_drift = self.series, not fit.start
        start, end = fit.sides.before[0] if is_drift else fit.start, fit.sides.after[-1]
        first, last = series.compared_as[[start, end]].tolist()
        labels = series.name(start), series.name(end)
        return Since(first, *labels, is_drift, last if fit.has_ended else None)

    def _ratio_fields(self, values: Floats, fit: Lasting) -> dict[str, Any]:
        """The fields of a finding on positive values, whose logarithms were fitted."""
        before, after = _means(values / np.exp(fit.cycle), fit)
        ratio, wide = after / before, np.exp(fit.reach(self._alpha))
        return {
            **{"before": before, "after": after, "moved": abs(after - before)},
            **{"change": ratio, "low": ratio / wide, "high": ratio * wide},
            **{"confidence": 1 - self._alpha, "p_value": fit.p_value, "since": self._since(fit)},
        }

    def _is_large(self, ratio: float) -> bool:
        return bool(abs(np.log(ratio)) >= self._least)

    def _surely(self, fields: dict[str, Any], fit: Lasting, features: Ints) -> float:
        """The ratio nearest to 1 that sampled values allow, whose brackets widen its interval."""
        ends = self.series.brackets[:, :, features].sum(axis=2, keepdims=True)
        leeway = Leeway.of_logs(*(Bracket(*side) for side in _means(ends, fit)))
        fields["low"] /= np.exp(leeway.down[0])
        fields["high"] *= np.exp(leeway.up[0])
        return float(np.exp(leeway.surely(np.log([fields["change"]]))[0]))

    @cached_property
    def _live(self) -> Bools:
        """The features that are in every period, and matter in some."""
        importance = self.series.importance
        most = np.fmax.reduce(importance / self.series.total[:, None], axis=0)
        return np.asarray((most >= negligible(len(most))) & np.isfinite(importance).all(axis=0))

    def inputs(self, broken: Sequence[BrokenInput]) -> Iterator[LastingFinding]:
        """The inputs whose sums stepped once, and have not come back."""
        for name, finding in {each.features[0]: each for each in broken}.items():
            column = self.series.analysis.features.index(name)
            values = np.column_stack([x.values[:, column] for x in self.series.of_inputs.values()])
            fits = self._search("input", values).items()
            steps = ((at, fit) for at, fit in fits if fit.start and not fit.has_ended)
            if step := min(steps, key=lambda each: each[1].p_value, default=None):
                at, fit = step
                yield LastingFinding(replace(finding, since=self._since(fit)), fit, values[:, at])

    def importance(self) -> Iterator[LastingFinding]:
        """What most features did together, and then what single ones did beyond that."""
        if not self._live.any():
            return
        size = self._size()
        together = size is not None and not np.isnan(size[0].factor)
        features = list(self._features(relative=together))
        if size:
            finding, fit, values = size
            # The total is no news beside a feature that took it along.
            if together:
                yield LastingFinding(finding, fit, values)
            elif not any(_takes_along(each.fit, fit) for each in features):
                yield self._of_its_cause(LastingFinding(finding, fit, values))
        yield from features
        yield from self._partly_present()

    def _of_its_cause(self, total: LastingFinding) -> LastingFinding:
        """A change of the total is told of the one feature that makes most of it, if one does."""
        fit, importance = total.fit, self.series.importance
        parts = np.nan_to_num(fit.sides.difference(importance)) * self._live
        if not (parts / parts.sum()).max() > _MOSTLY:
            return total
        j = int((parts / parts.sum()).argmax())
        fields = self._ratio_fields(importance[:, j], fit) | {"low": np.nan, "high": np.nan}
        logs = self.series.of_features.values[:, j]
        fit = fit._replace(size=float(fit.sides.difference(logs)))
        return LastingFinding(self._of_feature(j, fields), fit, logs)

    def _of_feature(self, j: int, fields: dict[str, Any], factor: float = 1) -> FeatureChange:
        name = self.series.analysis.features[j]
        return FeatureChange(**fields, feature=name, factor=factor, uneven=False, turn=None)

    def _partly_present(self) -> Iterator[LastingFinding]:
        """A feature that is new, or was away, is searched over the periods that have it."""
        importance, logs = self.series.importance, self.series.of_features.values
        present = np.isfinite(importance)
        enough = ~present.all(axis=0) & (present.sum(axis=0) >= SHORTEST_SERIES) & present[-1]
        for j in np.flatnonzero(enough).tolist():
            if fit := self._search("feature", logs[:, [j]], present[:, j], among=len(enough)).get(
                0
            ):
                fit = _among_all(fit, present[:, j])
                fields = self._ratio_fields(importance[:, j], fit)
                if self._is_large(self._surely(fields, fit, np.array([j]))):
                    yield LastingFinding(self._of_feature(j, fields), fit, logs[:, j])

    def _factor(self, fit: Lasting) -> float:
        """What most features were multiplied by; NaN unless most moved."""
        before, after = _means(self.series.importance[:, self._live], fit)
        steps, usable = np.log(after / before), before * after > 0
        shares = before / before.sum(), after / after.sum()
        if not moved_together(steps, usable, np.ones_like(usable), *shares, self._least):
            return np.nan
        return float(np.exp(np.median(steps[usable])))

    def _size(self) -> tuple[SizeChange, Lasting, Floats] | None:
        total = self.series.importance[:, self._live].sum(axis=1)
        logs = soft_log(total[:, None])
        if not (fit := self._search("size", logs).get(0)):
            return None
        fields = self._ratio_fields(total, fit)
        if not self._is_large(self._surely(fields, fit, np.flatnonzero(self._live))):
            return None
        factor = self._factor(fit) if fields["after"] else 0.0
        return SizeChange(**fields, factor=factor, uneven=False), fit, logs[:, 0]

    def _features(self, *, relative: bool) -> Iterator[LastingFinding]:
        """If most features moved together, one must also have moved against those."""
        live = np.flatnonzero(self._live)
        logs = self.series.of_features.values[:, live]
        searched = logs - np.median(logs, axis=1, keepdims=True) if relative else logs
        for column, fit in self._search("feature", searched).items():
            importance = self.series.importance[:, live[column]]
            fields = self._ratio_fields(importance, fit)
            factor = np.nan_to_num(self._factor(fit), nan=1) if relative else 1.0
            ratio = self._surely(fields, fit, live[[column]])
            if self._is_large(ratio) and self._is_large(ratio / factor):
                fields["moved"] = abs(fields["after"] - factor * fields["before"])
                found = self._of_feature(int(live[column]), fields, factor)
                yield LastingFinding(found, fit, searched[:, column])

    def prediction(self) -> Iterator[LastingFinding]:
        """A move of the mean prediction, with the features' steps between the same periods."""
        series, analysis = self.series, self.series.analysis
        first, *later = series.regimes.tolist()
        bridges = [bridge for at in later if (bridge := bridge_between(analysis, (first, at)))]
        if len(bridges) < len(later):
            return
        through_link = all(each.is_through_link for each in bridges)
        scores, means = series.of_predictions.values.T
        values = means if through_link else scores
        predicted = analysis.predicted
        spreads = (predicted.std if through_link else predicted.score_std)[series.regimes]
        spread = float(np.sqrt(np.mean(spreads**2)))
        if not (fit := self._search("prediction", values[:, None], large=spread).get(0)):
            return
        before, after = _means(values - fit.cycle, fit)
        if abs(after - before) < LEAST_SHIFT * spread:
            return
        sizes = None
        score_steps = self._without_cycles(series.signed_mean, fit)
        if all(each.by_feature for each in bridges):
            gains = _means(predicted.gain[series.regimes], fit) if through_link else (1, 1)
            sizes = score_steps * np.mean(gains)
        has_bases = all(each.has_bases for each in bridges)
        ends = (before, after) if has_bases else (np.nan, np.nan)
        mean = MeanPrediction(ends[0], ends[1], quantity_of(bridges[0].link, through_link))
        total, reach = after - before, fit.reach(self._alpha)
        found = prediction_change(mean, total, sizes, analysis.features, through_link=through_link)
        found = replace(found, low=total - reach, high=total + reach, confidence=1 - self._alpha)
        moved = abs(score_steps.sum())
        found = replace(found, p_value=fit.p_value, moved=moved, since=self._since(fit))
        yield LastingFinding(found, fit, values)

    def _without_cycles(self, values: Floats, fit: Lasting) -> Floats:
        """Each column's change between the sides, less what its own cycles account for."""
        values = np.nan_to_num(values)
        weights = np.linalg.lstsq(np.column_stack([fit.shape, self._cycles]), values)[0]
        return fit.sides.difference(values - self._cycles @ weights[1:])

    def loss(self) -> Iterator[LastingFinding]:
        """A rise of the loss that is not mostly one of harder cases."""
        series, accuracy = self.series, self.series.analysis.accuracy
        if not series.analysis.record.has_outcomes or series.has_outcomes.sum() < SHORTEST_SERIES:
            return
        known, (loss, excess, _) = series.has_outcomes, series.of_losses.values.T
        logs = soft_log(loss[:, None])
        if not (fit := self._search("loss", logs, known).get(0)):
            return
        fit = _among_all(fit, known)
        fields = self._ratio_fields(loss, fit)
        least = (1 + self.thresholds.tolerance) ** loss_power(accuracy.link)
        if fields["change"] < least or fit.sides.difference(excess - loss / 2) <= 0:
            return
        pooled = (accuracy.pooled(series.regimes[side].tolist()) for side in fit.sides)
        before, after = (Errors.of(each, accuracy.link).at(0) for each in pooled)
        before, after = before._replace(loss=fields["before"]), after._replace(loss=fields["after"])
        fields["moved"] = fields["change"]
        found = GotWorse(**fields, losses=losses_of(before, after, accuracy.link), only_bias=False)
        yield LastingFinding(found, fit, logs[:, 0])


def _takes_along(feature: Lasting, total: Lasting) -> bool:
    """Whether a feature's change may be the total's. A spell cannot be one that has lasted."""
    return feature.size * total.size > 0 and (total.has_ended or not feature.has_ended)


def _among_all(fit: Lasting, known: Bools) -> Lasting:
    """A fit to the `known` periods, in the places of all."""
    lines, every = np.flatnonzero(known), np.arange(len(known))
    shape, cycle = (np.interp(every, lines, each) for each in (fit.shape, fit.cycle))
    sides, start = Sides(*(lines[side] for side in fit.sides)), fit.start and int(lines[fit.start])
    return fit._replace(start=start, shape=shape, sides=sides, cycle=cycle)
