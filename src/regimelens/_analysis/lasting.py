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
    Bridge,
    Courses,
    Errors,
    Floats,
    Ints,
    Lasting,
    Leeway,
    apart_from,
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
    ) -> list[tuple[int, Lasting]]:
        """Each change, with its column.

        Args:
            kind: That of the findings, which has a part of the error rate.
            values: Periods × series.
            known: The periods to search, if not all.
            among: How many series are searched in all, if more than these.
            large: The height of a spell that is never passed as a slow wander.
        """
        weight = self.runs * max(values.shape[1], among) / _PARTS[kind]
        courses = Courses(self.series.spacing.places, self._cycles, self._alpha, weight, large)
        return courses.changes(values, np.ones(len(values), bool) if known is None else known)

    def _since(self, fit: Lasting) -> Since:
        series, is_drift = self.series, not fit.start
        start = fit.sides.before[0] if is_drift else fit.start
        end = fit.sides.after[-1]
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
        """The inputs whose sums stepped, for good or for a spell."""
        for name, finding in {each.features[0]: each for each in broken}.items():
            column = self.series.analysis.features.index(name)
            values = np.column_stack([x.values[:, column] for x in self.series.of_inputs.values()])
            fits = sorted(self._search("input", values), key=lambda each: -each[1].p_value)
            # Several sums may show one break. The surest comes last, and is kept.
            by_end = {
                (fit.has_ended, fit.sides.after[-1]): (at, fit) for at, fit in fits if fit.start
            }
            for at, fit in by_end.values():
                yield LastingFinding(replace(finding, since=self._since(fit)), fit, values[:, at])

    def importance(self) -> Iterator[LastingFinding]:
        """What most features did together, and then what single ones did beyond that."""
        if not self._live.any():
            return
        sizes = list(self._sizes())
        together = [each.fit for each in sizes if _is_of_most(each.finding)]
        features = list(self._features(together))
        for size in sizes:
            # The total is no news beside a feature that took it along.
            if _is_of_most(size.finding):
                yield size
            elif not any(_takes_along(each.fit, size.fit) for each in features):
                yield self._of_its_cause(size)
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
            for _, fit in self._search("feature", logs[:, [j]], present[:, j], among=len(enough)):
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

    def _sizes(self) -> Iterator[LastingFinding]:
        """The changes of the total."""
        total = self.series.importance[:, self._live].sum(axis=1)
        logs = soft_log(total[:, None])
        for _, fit in self._search("size", logs):
            fields = self._ratio_fields(total, fit)
            if self._is_large(self._surely(fields, fit, np.flatnonzero(self._live))):
                factor = self._factor(fit) if fields["after"] else 0.0
                found = SizeChange(**fields, factor=factor, uneven=False)
                yield LastingFinding(found, fit, logs[:, 0])

    def _features(self, together: Sequence[Lasting]) -> Iterator[LastingFinding]:
        """If most features moved `together`, one must also have moved against those."""
        relative, spells = bool(together), [each for each in together if each.has_ended]
        live = np.flatnonzero(self._live)
        logs = self.series.of_features.values[:, live]
        searched = logs - np.median(logs, axis=1, keepdims=True) if relative else logs
        for column, own in self._search("feature", searched):
            fit, importance = apart_from(own, spells), self.series.importance[:, live[column]]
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
        for _, fit in self._search("prediction", values[:, None], large=spread):
            if abs(fit.sides.difference(values - fit.cycle)) >= LEAST_SHIFT * spread:
                yield LastingFinding(self._move(fit, values, bridges), fit, values)

    def _move(self, fit: Lasting, values: Floats, bridges: Sequence[Bridge]) -> Finding:
        series, analysis = self.series, self.series.analysis
        predicted, through_link = analysis.predicted, all(x.is_through_link for x in bridges)
        before, after = _means(values - fit.cycle, fit)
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
        return replace(found, p_value=fit.p_value, moved=moved, since=self._since(fit))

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
        least = (1 + self.thresholds.tolerance) ** loss_power(accuracy.link)
        for _, fit in self._search("loss", logs, known):
            fields = self._ratio_fields(loss, fit)
            if fields["change"] >= least and fit.sides.difference(excess - loss / 2) > 0:
                yield LastingFinding(self._got_worse(fit, fields), fit, logs[:, 0])

    def _got_worse(self, fit: Lasting, fields: dict[str, Any]) -> GotWorse:
        series, accuracy = self.series, self.series.analysis.accuracy
        pooled = (accuracy.pooled(series.regimes[side].tolist()) for side in fit.sides)
        before, after = (Errors.of(each, accuracy.link).at(0) for each in pooled)
        before, after = before._replace(loss=fields["before"]), after._replace(loss=fields["after"])
        fields["moved"] = fields["change"]
        return GotWorse(**fields, losses=losses_of(before, after, accuracy.link), only_bias=False)


def _is_of_most(size: Finding) -> bool:
    """Whether most features moved together in a change of the total."""
    return isinstance(size, SizeChange) and not np.isnan(size.factor)


def _takes_along(feature: Lasting, total: Lasting) -> bool:
    """Whether a feature's change may be the total's. A spell can only be one of the same time."""
    is_same_way = feature.size * total.size > 0
    if not feature.has_ended:
        return bool(is_same_way)
    overlaps = np.isin(total.sides.after, feature.sides.after).any()
    return bool(is_same_way and total.has_ended and overlaps)
