"""A monitor's alarms of the kinds `loss` and `signal`.

They are charted over the periods whose outcomes have arrived as fully as in the reference. Any
other period keeps the alarms of the last such one before it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .._stats import (
    FEWEST_PERIODS,
    LEAST_FALL,
    Chart,
    Cycles,
    Endings,
    Errors,
    Family,
    SlopeFit,
    fell_far,
    fitted,
    loss_family,
    others_weights,
    slope_family,
)
from .accuracy import Accuracy
from .judgements import Alarm, Pending, Since, UnprovenLoss, Weakening, Worse
from .losses import losses_of
from .timeline import Timeline

#: The part of a monitor's chance of a false alarm that goes to accuracy, if it is watched.
ACCURACY_PART = 0.25
_LOSS_PART = 0.15
# A period whose loss is this many times the reference's greatest is never called ok.
_FAR = 2
_BIAS, _LOSS = range(2)


@dataclass(frozen=True, kw_only=True)
class AccuracyWatch:
    """The periods with outcomes, set against those of the reference.

    Attributes:
        accuracy: That of all regimes.
        timeline: All the periods.
        regimes: Each line's regime.
        reference: How many of the lines are fitted.
        horizon: As for the monitor.
        alpha: The whole monitor's chance of a false alarm.
        min_ratio: The least rise of the loss that is worth an alarm.
    """

    accuracy: Accuracy
    timeline: Timeline
    regimes: list[int]
    reference: int
    horizon: int
    alpha: float
    min_ratio: float

    @classmethod
    def of(
        cls, accuracy: Accuracy, timeline: Timeline, horizon: int, alpha: float, min_ratio: float
    ) -> Self | None:
        """None if too few periods of the reference have their outcomes."""
        places = timeline.places
        is_complete = accuracy.arrived_as_in([x for x in places if places[x] < timeline.reference])
        regimes = [regime for regime in places if is_complete[regime]]
        reference = sum(places[regime] < timeline.reference for regime in regimes)
        if reference < FEWEST_PERIODS:
            return None
        return cls(
            accuracy=accuracy,
            timeline=timeline,
            regimes=regimes,
            reference=reference,
            horizon=horizon,
            alpha=alpha,
            min_ratio=min_ratio,
        )

    @cached_property
    def _places(self) -> list[int]:
        return [self.timeline.places[regime] for regime in self.regimes]

    @cached_property
    def _cycles(self) -> Cycles:
        # A loss that grew all through the reference is still no reason to expect more.
        return self.timeline.cycles(self._places, self.reference)._replace(trend=None)

    def _since(self, line: int) -> Since:
        return Since(self._places[line], str(self.timeline.labels[self._places[line]]))

    def _pooled(self, regimes: Sequence[int]) -> Errors:
        return Errors.of(self.accuracy.pooled(regimes), self.accuracy.link).at(0)

    @cached_property
    def _usual(self) -> Errors:
        return self._pooled(self.regimes[: self.reference])

    @cached_property
    def _errors(self) -> Errors:
        return Errors(*(each[self.regimes] for each in self.accuracy.errors))

    @cached_property
    def _expected(self) -> Errors:
        """On each line, the loss and the bias that the reference leads one to expect."""
        errors, usual = self._errors, self._usual
        both = fitted(np.column_stack([errors.loss, errors.bias]), self._cycles, self.reference)
        whole = Errors(*(np.full(len(both), each) for each in usual))
        return whole._replace(loss=both[:, 0].clip(usual.loss / 10), bias=both[:, 1])

    def _chart(self, family: Family, part: float, min_ratio: float) -> Chart:
        later = family.series[self.reference :].shape
        return Chart.of(
            family,
            self._cycles,
            self.reference,
            horizon=self.horizon,
            alpha=self.alpha * part,
            min_ratio=min_ratio,
            endings=Endings(np.zeros(later[0], dtype=int), np.zeros(later, dtype=bool)),
        )

    @cached_property
    def _losses(self) -> tuple[Family, Chart]:
        family = loss_family(self._errors, self._usual, self._cycles, self.reference)
        return family, self._chart(family, _LOSS_PART, self.min_ratio)

    @cached_property
    def _slopes(self) -> tuple[SlopeFit, Family, Chart] | None:
        if (usual := self.accuracy.fit(self.regimes[: self.reference])) is None:
            return None
        sums = self.accuracy.whole.take(np.array(self.regimes))
        family = slope_family(sums, usual, self._errors.rows, self._cycles, self.reference)
        if family is None:
            return None
        return usual, family, self._chart(family, ACCURACY_PART - _LOSS_PART, np.exp(LEAST_FALL))

    def _line(self, place: int) -> int:
        return int(np.searchsorted(self._places, place, side="right")) - 1

    def pending(self, place: int) -> Pending | None:
        """If a period after the reference cannot be judged yet, what is known instead."""
        if self._places[line := self._line(place)] == place:
            return None
        arrived = self.accuracy.errors.arrived[self.timeline.regimes[place]]
        judged = self._since(line).label if line >= self.reference else None
        return Pending(float(np.nan_to_num(arrived)), float(self._usual.arrived), judged)

    def alarms(self, place: int) -> list[Alarm]:
        """Those of a period after the reference."""
        if (line := self._line(place)) < self.reference:
            return []
        return [*self._loss(line), *self._signals(line)]

    def unproven(self, place: int) -> UnprovenLoss | None:
        """A loss that is no alarm, but no ground for calm either."""
        line, series = self._line(place), self._losses[0].series[:, _LOSS]
        if line < self.reference or series[line] < series[: self.reference].max() + np.log(_FAR):
            return None
        before, after = self._expected.at(line), self._errors.at(line)
        return UnprovenLoss(losses_of(before, after, self.accuracy.link))

    def _loss(self, line: int) -> Iterator[Alarm]:
        family, chart = self._losses
        past = chart.alarms(line)
        for series in (each for each in (_LOSS, _BIAS) if each in past):
            lines = slice(past[series], line + 1)
            seen, weights = self._pooled(self.regimes[lines]), self._errors.rows[lines]
            expected = Errors(*(weights @ x[lines] / weights.sum() for x in self._expected))
            is_worse = abs(seen.bias) > abs(expected.bias)
            if series == _LOSS:
                is_worse = family.series[lines, _LOSS].mean() > 0 and seen.loss > expected.loss
            if is_worse:
                reason = Worse(losses_of(expected, seen, self.accuracy.link), series == _BIAS)
                ratio = float(seen.loss / expected.loss) if expected.loss else None
                yield Alarm("loss", reason, self._since(lines.start), ratio=ratio)
                return

    def _signals(self, line: int) -> Iterator[Alarm]:
        """The chart only points at features. A regression on the periods since must bear it out."""
        if self._slopes is None:
            return
        usual, family, chart = self._slopes
        for series, since in chart.alarms(line).items():
            if not series or family.series[since : line + 1, series].mean() > 0:
                continue
            if (now := self.accuracy.fit(self.regimes[since : line + 1])) is None:
                continue
            j, known = int(family.watched[series - 1]), np.isfinite(usual.slope + now.slope)
            if fell_far(usual.slope, now.slope, others_weights(known * usual.spread**2))[j]:
                name, before, after = self.accuracy.record.features[j], usual.slope[j], now.slope[j]
                reason, moved = Weakening(name, before, after), (before - after) * now.spread[j]
                yield Alarm("signal", reason, self._since(since), name, moved=moved)
