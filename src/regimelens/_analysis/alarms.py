"""The causes for alarm in one period. What follows from a cause is told beneath it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np

from .._stats import (
    DOMINANT_SHARE,
    IN_A_ROW,
    Bools,
    Floats,
    Ratios,
    beyond_doubt,
    departures,
    fitted,
    is_curved,
    newly_active,
    run_start,
)
from .._sums import Record, link_of
from .accuracy_alarms import AccuracyWatch
from .faults import Breakage, fault_of
from .findings import HOPELESS, MeanPrediction
from .fit import Fit
from .judgements import (
    OF_ACCURACY,
    Alarm,
    AlarmKind,
    AllGone,
    Collapsed,
    Departed,
    Dominant,
    InputShift,
    Lost,
    NewlyActive,
    PredictionMoved,
    Since,
    SpreadMoved,
    Turned,
)
from .predictions import quantity_of
from .timeline import Timeline

KINDS_IN_ORDER: tuple[AlarmKind, ...] = get_args(AlarmKind)
#: These are never told beneath another cause.
OF_THEIR_OWN = ("input", "rows", *OF_ACCURACY)
# Changes that seem to begin within so many periods of a cause are taken to follow from it.
TOGETHER = 7
# An input's mean is worth telling once it has moved by this part of its standard deviation.
_LEAST_SHIFT = 0.25
_MOST_STEPS = 3


@dataclass(frozen=True)
class Alarms:
    """Finds the alarms on the lines of a fit."""

    fit: Fit
    record: Record
    timeline: Timeline
    min_ratio: float
    accuracy: AccuracyWatch | None

    def on(self, line: int, *, thin: bool) -> list[Alarm]:
        """One for each cause. The rows of a `thin` period allow only the checks that count them."""
        found = [
            *self._inputs(line),
            *self._rows(line),
            *self._importances(line),
            *self._lost(line),
            *self._active(line),
            *self._new(line),
        ]
        if not thin:
            found += [*self._gross(line), *self._directions(line), *self._spreads(line)]
        if self.accuracy:
            found += self.accuracy.alarms(self._since(line).place)
        return _by_cause(sorted(found, key=lambda x: (KINDS_IN_ORDER.index(x.kind), -x.moved)))

    def _since(self, line: int) -> Since:
        place = self.timeline.places[self.fit.regimes[max(line, 0)]]
        return Since(place, str(self.timeline.labels[place]))

    def _named(self, features: Iterable[int]) -> list[str]:
        return [self.record.features[j] for j in features]

    def _inputs(self, line: int) -> Iterator[Alarm]:
        fit = self.fit
        for feature, (kind, since) in fit.watch.faults(line).items():
            lines, name = slice(since, line + 1), self.record.features[feature]
            # An input may have been stuck at one value first, and is at another now.
            now = fit.inputs.take((slice(line, line + 1) if kind == "stuck" else lines, [feature]))
            fault = fault_of(kind, fit.watch.usual.take(feature), now.pooled().take(0))
            expected, seen = _means(fit.expected_mean, fit.observed.mean, lines, feature)
            push = seen - expected if self.record.signed else np.nan
            usual, actual = _means(fit.expected_importance, fit.observed.importance, lines, feature)
            ordinary = (fit.observed.mean - fit.expected_mean)[: fit.reference, feature]
            doubt = 2 * np.nanstd(ordinary) / np.sqrt(min(line + 1 - since, IN_A_ROW))
            reason = Breakage(name, fault, push, (usual, actual), float(doubt))
            ratio, moved = _ratio(usual, actual), np.fmax(abs(push), abs(actual - usual))
            yield Alarm("input", reason, self._since(since), name, ratio, moved=moved)

    def _rows(self, line: int) -> Iterator[Alarm]:
        volume = self.fit.volume
        if lasted := int(volume.collapsed[line]):
            lines = slice(line + 1 - lasted, line + 1)
            rows, expected = volume.rows[lines].mean(), volume.expected[lines].mean()
            reason = Collapsed(round(rows), round(expected))
            yield Alarm("rows", reason, self._since(lines.start), ratio=float(rows / expected))

    def _importances(self, line: int) -> Iterator[Alarm]:
        fit = self.fit
        for each in departures(fit.observed, fit.levels, fit.chart, line, self.min_ratio):
            if each.feature is None:
                yield self._of_size(each.ratio, each.typical, each.since)
            else:
                yield self._departed(each.feature, each.ratio, each.typical, each.since, line)

    def _gross(self, line: int) -> Iterator[Alarm]:
        fit = self.fit
        if move := beyond_doubt(fit.observed, fit.levels, fit.reference, line, HOPELESS):
            alarm = self._departed(move.feature, move.ratio, None, line + 1 - move.lines, line)
            if all(each.kind != "size" for each in self._importances(line)):
                yield alarm

    def _of_size(self, ratio: float, typical: float, since: int) -> Alarm:
        return Alarm("size", Departed(None, ratio, typical), self._since(since), ratio=ratio)

    def _departed(
        self, feature: int, ratio: float, typical: float | None, since: int, line: int
    ) -> Alarm:
        name, shift = self.record.features[feature], self._shift(feature, since, line)
        fit, lines = self.fit, slice(since, line + 1)
        usual, actual = _means(fit.expected_importance, fit.observed.importance, lines, feature)
        reason, moved = Departed(name, ratio, typical), abs(actual - usual * (typical or 1))
        return Alarm("feature", reason, self._since(since), name, ratio, shift, moved)

    def _directions(self, line: int) -> Iterator[Alarm]:
        fit = self.fit
        if "direction" not in fit.others:
            return
        family, chart = fit.others["direction"]
        past = chart.alarms(line)
        since_all = past.pop(0, None)
        for series, since in past.items():
            feature = int(family.watched[series - 1])
            means = _means(fit.expected_mean, fit.observed.mean, slice(since, line + 1), feature)
            name, shift = self.record.features[feature], self._shift(feature, since, line)
            reason, moved = Turned(name, *means), abs(means[1] - means[0])
            yield Alarm("direction", reason, self._since(since), name, None, shift, moved)
        if since_all is not None:
            lines, watched = slice(since_all, line + 1), fit.levels.watched
            steps = np.nanmean((fit.observed.mean[lines] - fit.expected_mean[lines])[:, watched], 0)
            largest = np.argsort(-steps * np.sign(steps.sum()), kind="stable")[:_MOST_STEPS]
            parts = dict(zip(self._named(watched[largest]), steps[largest].tolist(), strict=True))
            parts = {name: step for name, step in parts.items() if step / steps.sum() >= 0.1}
            found = PredictionMoved(steps.sum(), parts, self._mean_prediction(lines, steps.sum()))
            yield Alarm("prediction", found, self._since(since_all))

    def _mean_prediction(self, lines: slice, change: float) -> MeanPrediction:
        """What was expected and what was seen, if those are known and bear the `change` out."""
        link, fit = link_of(self.record.about.scale), self.fit
        seen = fit.mean_prediction[:, None]
        if np.isfinite(seen[: lines.stop]).all():
            before, after = _means(fitted(seen, fit.cycles, fit.reference), seen, lines, 0)
            if (after - before) * change > 0:
                return MeanPrediction(before, after, quantity_of(link, is_curved(link)))
        return MeanPrediction(np.nan, np.nan, quantity_of(link, is_through_link=False))

    def _spreads(self, line: int) -> Iterator[Alarm]:
        family, chart = self.fit.others["spread"]
        for series, since in chart.alarms(line).items():
            if series:
                yield self._spread(int(family.watched[series - 1]), since, line)
            else:
                ratio = float(np.exp(np.nanmean(family.series[since : line + 1, 0])))
                yield Alarm("spread", SpreadMoved(None, 1, ratio), self._since(since), ratio=ratio)

    def _spread(self, feature: int, since: int, line: int) -> Alarm:
        """Values that were all multiplied may show here first, and are told by their importance."""
        fit, lines, name = self.fit, slice(since, line + 1), self.record.features[feature]
        usual, actual = _means(fit.expected_std, fit.observed.std, lines, feature)
        ratio, importance = _ratio(usual, actual), Ratios.of(fit.observed, fit.levels, lines)
        own = float(importance.each[np.searchsorted(fit.levels.watched, feature)])
        if ratio and _is_like(own, ratio) and _is_like(importance.typical, ratio):
            return self._of_size(importance.total, importance.typical, since)
        if ratio and _is_like(own, ratio):
            return self._departed(feature, own, importance.typical, since, line)
        reason, moved = SpreadMoved(name, usual, actual), abs(actual - usual)
        return Alarm("spread", reason, self._since(since), name, ratio, moved=moved)

    def _shift(self, feature: int, since: int, line: int) -> InputShift | None:
        usual = self.fit.watch.usual.take(feature)
        if np.isnan(usual.mean):
            return None
        now = self.fit.inputs.take((slice(since, line + 1), [feature])).pooled().mean[0]
        if not abs(now - usual.mean) > _LEAST_SHIFT * usual.std:
            return None
        return InputShift(float(usual.mean), float(now), not usual.least <= now <= usual.greatest)

    def _lost(self, line: int) -> Iterator[Alarm]:
        """Watched features that are missing."""
        watched, importance = self.fit.levels.watched, self.fit.observed.importance
        lost = np.isnan(importance[line, watched])
        if not lost.any():
            return
        usual = np.nanmean(importance[: self.fit.reference, watched[lost]], axis=0)
        features = watched[lost][np.argsort(-usual, kind="stable")]
        names, partly = self._named(features), self.record.partly(self.fit.regimes[line])
        reason = AllGone() if lost.all() else Lost(names, any(name in partly for name in names))
        since = run_start(np.isnan(importance[: line + 1, features[0]]))
        yield Alarm("feature", reason, self._since(since), names[0], moved=float(usual.sum()))

    def _active(self, line: int) -> Iterator[Alarm]:
        """Features that hardly mattered in the reference, and do now."""
        fit = self.fit
        active = newly_active(fit.observed, fit.levels.idle, fit.reference, line)
        for feature, since in active.items():
            name, moved = self.record.features[feature], fit.observed.importance[line, feature]
            yield Alarm("feature", NewlyActive(name), self._since(since), name, moved=moved)

    def _new(self, line: int) -> Iterator[Alarm]:
        """Features that the reference lacks, for as long as they hold most of the importance."""
        new = self.unwatched.copy()
        new[self.fit.levels.idle] = False
        if dominant := self.dominant(line, new):
            since = run_start(self._shares[: line + 1, new].sum(axis=1) > DOMINANT_SHARE)
            moved = float(np.nansum(self.fit.observed.importance[line, new]))
            yield Alarm("feature", dominant, self._since(since), dominant.features[0], moved=moved)

    @cached_property
    def unwatched(self) -> Bools:
        """The features whose importance is not charted."""
        return ~np.isin(np.arange(len(self.record.features)), self.fit.levels.watched)

    @cached_property
    def _shares(self) -> Floats:
        """Lines × features. A feature that is partly present counts as it does where it is."""
        record, importance = self.record, np.nan_to_num(self.fit.observed.importance)
        for line, regime in enumerate(self.fit.regimes):
            for name, part in record.partly(regime).items():
                if name in record.features:
                    importance[line, record.features.index(name)] = part.importance
        return np.asarray(importance / importance.sum(axis=1, keepdims=True))

    def dominant(self, line: int, among: Bools) -> Dominant | None:
        """Some features, the largest first, and their share, if that is most of the importance."""
        shares = self._shares[line] * among
        if shares.sum() <= DOMINANT_SHARE:
            return None
        order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        return Dominant(self._named(order), float(shares.sum()))


def _means(expected: Floats, seen: Floats, lines: slice, feature: int) -> tuple[float, float]:
    """What was expected of a feature, and what was seen, on those of some lines that have it."""
    both = np.array([expected[lines, feature], seen[lines, feature]])
    known = both[:, ~np.isnan(both[1])]
    return float(known[0].mean()), float(known[1].mean())


def _ratio(expected: float, seen: float) -> float | None:
    return seen / expected if expected > 0 else None


def _is_like(ratio: float, other: float) -> bool:
    """Whether two changes go the same way, and about as far."""
    return ratio > 0 and bool(abs(np.log(ratio / other)) <= abs(np.log(other)) / 3)


def _by_cause(alarms: Sequence[Alarm]) -> list[Alarm]:
    """Put each alarm beneath the first that explains it."""
    causes: list[Alarm] = []
    for alarm in alarms:
        own = [at for at, cause in enumerate(causes) if _is_about_the_same(cause, alarm)]
        others = (at for at, cause in enumerate(causes) if _explains(cause, alarm))
        if (at := next(iter(own or others), None)) is None:
            causes.append(alarm)
        else:
            causes[at] = causes[at]._replace(followers=[*causes[at].followers, alarm])
    return causes


def _is_about_the_same(first: Alarm, second: Alarm) -> bool:
    if first.feature is None:
        return first.cause == second.cause
    # That a feature stopped working is other news than that its importance moved.
    is_apart = first.kind != "input" and "signal" in (first.kind, second.kind)
    return first.feature == second.feature and not is_apart


def _is_too_early_or_large(alarm: Alarm, cause: Alarm) -> bool:
    """A broken input moves other features through their interactions, and less than its own."""
    if alarm.since.place < cause.since.place - IN_A_ROW:
        return True
    if not isinstance(cause.reason, Breakage):
        return False
    return alarm.moved > max(cause.moved, max(cause.reason.importance) / 2)


def _explains(cause: Alarm, alarm: Alarm) -> bool:
    if alarm.kind in OF_THEIR_OWN or cause.kind in OF_ACCURACY:
        return False
    moved = alarm.reason
    if isinstance(moved, PredictionMoved) and cause.feature in moved.steps:
        return True
    if abs(alarm.since.place - cause.since.place) > TOGETHER:
        return False
    if cause.kind in ("input", "rows"):
        return not _is_too_early_or_large(alarm, cause)
    # The series of the whole model move with any feature, and a feature's with the size.
    is_of_whole = cause.feature is None and cause.kind in ("size", "spread")
    return alarm.kind not in ("size", "feature") and (alarm.feature is None or is_of_whole)
