"""How far some rows lie from what was expected of them, in the series that an alarm is about.

An alarm says only that a limit was passed, and small segments have wide limits. Whether a change
is confined to a segment takes the sizes themselves.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from .._stats import Floats, Inputs
from .faults import Breakage, ComeAlive, Fault, NewlyMissing, Stuck, TurnedToText, UnseenLabels
from .fit import Fit
from .judgements import Alarm, AllGone, Dominant, Lost, Worse

if TYPE_CHECKING:
    from .monitoring import Monitor

# A departure is the mean of an alarm's periods, or of so many of the last.
_MOST_PERIODS = 28
# What is about to be divided by is first raised by this part of the usual total importance.
_SOFT = 0.001


@dataclass(frozen=True)
class Departures:
    """Those of one monitor. Each is a fraction of what was expected, or else a difference."""

    monitor: "Monitor"
    _series: dict[object, Floats] = field(default_factory=dict, repr=False)

    def at(self, alarm: Alarm, place: int) -> float:
        """Over an alarm's periods up to a place; NaN if these rows have none of those."""
        reason = alarm.reason
        detail = type(reason.fault if isinstance(reason, Breakage) else reason)
        key = alarm.kind, alarm.feature, detail, isinstance(reason, Worse) and reason.only_bias
        if key not in self._series:
            self._series[key] = self._on_timeline(alarm)
        first = max(alarm.since.place, place + 1 - _MOST_PERIODS)
        own = self._series[key][first : place + 1]
        return float(own.mean()) if len(own := own[~np.isnan(own)]) else np.nan

    @np.errstate(all="ignore")
    def _on_timeline(self, alarm: Alarm) -> Floats:
        monitor, fit = self.monitor, self.monitor.fit
        assert fit is not None
        series = np.full(len(monitor.timeline.labels), np.nan)
        if (values := self._of_lines(alarm, fit)) is None:
            for place, each in enumerate(monitor.own_judgements):
                if each.status in ("ok", "alarm"):
                    told = (x for own in each.alarms for x in (own, *own.followers))
                    series[place] = any(x.cause == alarm.cause for x in told)
            return series
        series[[monitor.timeline.places[regime] for regime in fit.regimes]] = values
        if alarm.kind in ("size", "feature"):
            # A period of zeros has no line.
            series[monitor.places_of_zeros] = -1
        return series

    def _of_lines(self, alarm: Alarm, fit: Fit) -> Floats | None:
        """None for what either holds or does not."""
        features, seen = self.monitor.analysis.features, fit.observed
        if isinstance(alarm.reason, Lost | AllGone | Dominant) or alarm.kind == "signal":
            return None
        if alarm.feature is not None and alarm.feature not in features:
            return None
        if alarm.kind == "rows":
            return np.asarray(fit.volume.rows / fit.volume.expected - 1)
        if isinstance(alarm.reason, Worse):
            errors = self.monitor.analysis.accuracy.errors
            own = (errors.bias if alarm.reason.only_bias else errors.loss)[fit.regimes]
            usual = np.ma.masked_invalid(own[: fit.reference]).mean()
            return np.ma.filled((own - usual) / (1 if alarm.reason.only_bias else usual), np.nan)
        which = slice(None) if alarm.feature is None else [features.index(alarm.feature)]
        if isinstance(alarm.reason, Breakage):
            j = features.index(alarm.reason.feature)
            now, before = fit.inputs.take((slice(None), j)), fit.watch.usual.take(j)
            return input_departure(alarm.reason.fault, now, before)
        if alarm.kind in ("direction", "prediction"):
            return np.asarray(np.nansum((seen.mean - fit.expected_mean)[:, which], axis=1))
        both = seen.importance, fit.expected_importance
        if alarm.kind == "spread":
            both = seen.std, fit.expected_std
        actual, expected = (np.nansum(each[:, which], axis=1) for each in both)
        floor = _SOFT * np.nansum(fit.expected_importance[0])
        return np.asarray((actual - expected) / (expected + floor))


def input_departure(fault: Fault, now: Inputs, usual: Inputs) -> Floats:
    """How far one input lies from its `usual` values, in the way of a fault."""
    match fault:
        case NewlyMissing():
            return now.missing - usual.missing
        case UnseenLabels():
            return now.unseen - usual.unseen
        case TurnedToText():
            return now.holds_labels.astype(float)
        case Stuck():
            return np.where(usual.std > 0, now.std / usual.std - 1, 0)
        case ComeAlive():
            return np.asarray(np.where(usual.std == 0, now.std > 0, usual.missing - now.missing))
    beyond = np.maximum(np.maximum(usual.least - now.least, now.greatest - usual.greatest), 0)
    # Of levels that all have some of the broken rows, the mean tells which has most.
    return np.where(usual.std > 0, (beyond + abs(now.mean - usual.mean)) / usual.std, np.nan)


def is_under_half(part: float, whole: float) -> bool:
    """Whether one departure goes less than half as far as another, in that one's direction."""
    return not part * np.sign(whole) >= abs(whole) / 2
