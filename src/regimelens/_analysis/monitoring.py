"""Each period after a reference, judged: `ok`, `alarm`, `untested` or `no data`."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, groupby
from numbers import Integral
from typing import Any, Self

import numpy as np
import polars as pl

from .._base import MAX_HORIZON, RegimelensError, check_limit
from .._engines import LABEL_COLUMNS
from .._stats import Floats, Inputs, Observed, steps_in_reference, unproven
from .._sums import About
from .accuracy_alarms import ACCURACY_PART, AccuracyWatch
from .alarms import Alarms
from .analysis import Analysis
from .comparisons import partly_present
from .departures import Departures
from .episodes import Episode, episodes_of
from .findings import HOPELESS
from .fit import SHORT_REFERENCE, Fit
from .judgements import (
    Alarm,
    AllZero,
    Doubt,
    FewRows,
    InReference,
    Judgement,
    LimitsTooWide,
    News,
    NoRows,
    OddPeriods,
    Pending,
    ShortReference,
    Since,
    StepsInReference,
    UnprovenMove,
    WithinLimits,
)
from .options import check_min_ratio, fraction
from .segment_alarms import Period
from .segments import by_period
from .timeline import Timeline
from .watched_levels import SEGMENTS_PART, Census, WatchedLevel, watched_levels


@dataclass(frozen=True)
class Monitor:
    """A summary's periods set against a reference. `Summary.monitor` gives the options' meaning.

    Attributes:
        of_level: If the rows are those of one level of `by`, its part of the error rate.
        all_inputs: And then the usual inputs of all rows.
    """

    analysis: Analysis
    timeline: Timeline
    horizon: int
    min_ratio: float
    confidence: float
    of_level: float | None = None
    all_inputs: Inputs | None = None

    @classmethod
    def of(
        cls, analysis: Analysis, reference: Any, horizon: Any, min_ratio: float, confidence: float
    ) -> Self:
        """Check the options."""
        if (record := by_period(analysis.record)) is not analysis.record:
            analysis = Analysis(record)
        timeline = Timeline.of(analysis, reference)
        if horizon is None:
            horizon = timeline.periods_a_year
        if isinstance(horizon, bool) or not isinstance(horizon, Integral) or horizon < 1:
            raise RegimelensError(f"horizon is a number of periods, 1 or more, not {horizon!r}.")
        check_limit(int(horizon), MAX_HORIZON, "periods of horizon", "Choose a shorter one.")
        check_min_ratio(min_ratio)
        if analysis.record.cut:
            raise RegimelensError(
                "This extract holds only each row's top values, and a test needs them all. "
                "Export every feature."
            )
        return cls(analysis, timeline, int(horizon), min_ratio, fraction(confidence, "confidence"))

    @cached_property
    def _census(self) -> Census | None:
        return None if self.of_level else Census.of(self.analysis, self.timeline)

    @property
    def _alpha(self) -> float:
        """The chance of a false alarm in these rows as a whole."""
        is_shared = self._census and self._census.regular
        return (1 - self.confidence) * (self.of_level or (1 - SEGMENTS_PART if is_shared else 1))

    @cached_property
    def levels(self) -> list[WatchedLevel]:
        """Each level of `by`, once a period follows the reference."""
        return watched_levels(self, self._census) if self._census and self.fit else []

    @cached_property
    def _observed(self) -> Observed:
        return Observed.of(self.analysis.record.moments.pooled(), self.analysis.record.present)

    @cached_property
    def _totals(self) -> Floats:
        return np.asarray(np.nansum(self._observed.importance, axis=1))

    def _is_zero(self, regime: int) -> bool:
        return not self._totals[regime]

    @property
    def places_of_zeros(self) -> list[int]:
        """Those of the periods in which every SHAP value is zero."""
        return [place for regime, place in self.timeline.places.items() if self._is_zero(regime)]

    @cached_property
    def _accuracy(self) -> AccuracyWatch | None:
        if not self.analysis.record.has_outcomes:
            return None
        accuracy, alpha = self.analysis.accuracy, self._alpha
        return AccuracyWatch.of(accuracy, self.timeline, self.horizon, alpha, self.min_ratio)

    def _pending(self, regime: int) -> Pending | None:
        if self._accuracy:
            return self._accuracy.pending(self.timeline.places[regime])
        if not self.analysis.record.has_outcomes:
            return None
        return Pending(float(np.nan_to_num(self.analysis.accuracy.errors.arrived[regime])), np.nan)

    @cached_property
    def fit(self) -> Fit | None:
        """The chart; None while no period follows the reference."""
        timeline = self.timeline
        if timeline.reference >= len(timeline.labels):
            return None
        return Fit.of(
            self.analysis,
            self._observed,
            timeline,
            horizon=self.horizon,
            alpha=self._alpha * (1 - ACCURACY_PART if self._accuracy else 1),
            min_ratio=self.min_ratio,
            all_inputs=self.all_inputs,
        )

    @cached_property
    def doubts(self) -> list[Doubt]:
        """What is wrong with the reference."""
        if (fit := self.fit) is None:
            return []
        names = [self.analysis.names[regime] for regime in fit.regimes]
        found: list[Doubt] = []
        if fit.reference < SHORT_REFERENCE:
            found.append(ShortReference(fit.reference))
        if large := steps_in_reference(fit.levels, fit.chart, self.min_ratio):
            found.append(StepsInReference([names[at] for at in large]))
        within = self.timeline.regimes[: self.timeline.reference]
        odd = [self.analysis.names[x] for x in within if x is not None and x not in self._lines]
        if odd := odd + [names[at] for at in np.flatnonzero(fit.chart.outliers)]:
            found.append(OddPeriods(odd))
        return found

    @cached_property
    def judgements(self) -> list[Judgement]:
        """One for each place on the timeline."""
        if not (self._census and self.levels):
            return self.own_judgements
        departures, judgements = Departures(self), list(self.own_judgements)
        for place in self.timeline.places.values():
            if place >= self.timeline.reference:
                period = Period(place, departures, self.levels, self._census)
                judgements[place] = period.judged(judgements[place])
        return judgements

    @cached_property
    def own_judgements(self) -> list[Judgement]:
        """The same for these rows as a whole, without their levels."""
        result, previous, zero_since, model_since = [], None, None, None
        for place, regime in enumerate(self.timeline.regimes):
            if regime is None:
                result.append(Judgement("no data", NoRows()))
                continue
            if not self._is_zero(regime):
                zero_since = None
            elif zero_since is None or zero_since < self.timeline.reference:
                zero_since = place
            if place < self.timeline.reference:
                judgement = Judgement("reference", InReference())
            elif zero_since is not None:
                alarm = Alarm("size", AllZero(), self._since(zero_since), ratio=0.0)
                judgement = Judgement("alarm", alarm.reason, [alarm])
            else:
                judgement = self._judge(regime)
            doubted = judgement.status == "ok" and bool(self.doubts)
            news = self._news(previous, regime)
            if news.models:
                model_since = self._since(place)
            other = None if news.models or not self._has_other_model(regime) else model_since
            result.append(judgement._replace(news=news, other_model=other, doubted=doubted))
            previous = regime
        return result

    def _since(self, place: int) -> Since:
        return Since(place, str(self.timeline.labels[place]))

    @cached_property
    def _origins_of_reference(self) -> set[About]:
        within = self.timeline.regimes[: self.timeline.reference]
        return {self.analysis.record.origins[regime] for regime in within if regime is not None}

    def _has_other_model(self, regime: int) -> bool:
        own = self.analysis.record.origins[regime]
        return any(_is_new(origin, own) for origin in self._origins_of_reference)

    def _news(self, previous: int | None, regime: int) -> News:
        origins, models = self.analysis.record.origins, None
        if previous is not None and _is_new(origins[previous], origins[regime]):
            models = origins[previous].model, origins[regime].model
        came, went = self._features(regime, previous), self._features(previous, regime)
        return News(came, went, partly_present(self.analysis.record, [regime]), models)

    def _features(self, regime: int | None, other: int | None) -> list[str]:
        """The features that one regime has and the other wholly lacks."""
        record = self.analysis.record
        if regime is None or other is None or record.absent is None:
            return []
        names = self._named(np.flatnonzero(record.absent[other] & ~record.absent[regime]))
        return [name for name in names if name not in record.partly(other)]

    def _named(self, features: Any) -> list[str]:
        return [self.analysis.record.features[j] for j in features]

    @cached_property
    def _lines(self) -> dict[int, int]:
        return {regime: line for line, regime in enumerate(self.fit.regimes if self.fit else ())}

    @cached_property
    def _alarms(self) -> Alarms:
        assert self.fit is not None
        return Alarms(self.fit, self.analysis.record, self.timeline, self.min_ratio, self._accuracy)

    def _judge(self, regime: int) -> Judgement:
        fit, line = self._alarms.fit, self._lines[regime]
        rows = int(fit.volume.rows[line])
        untested, thin = self._untested(fit, line), rows < self._fewest_rows
        if alarms := self._alarms.on(line, thin=thin):
            return Judgement("alarm", alarms[0].reason, alarms, **untested)
        if thin:
            usual = int(np.median(fit.volume.rows[: fit.reference]))
            return Judgement("no data", FewRows(rows, usual))
        if dominant := self._alarms.dominant(line, self._alarms.unwatched):
            return Judgement("untested", dominant, **untested)
        reach = fit.reach[line - fit.reference]
        if not reach.max() <= HOPELESS:
            return Judgement("untested", LimitsTooWide(), **untested)
        if far := unproven(fit.observed, fit.levels, fit.reference, line, reach[1]):
            move = UnprovenMove(self.analysis.features[far.feature], far.ratio, far.lines)
            return Judgement("untested", move, **untested)
        if self._accuracy and (worse := self._accuracy.unproven(self.timeline.places[regime])):
            return Judgement("untested", worse, **untested)
        return Judgement("ok", WithinLimits(*reach), **untested)

    def _untested(self, fit: Fit, line: int) -> dict[str, Any]:
        """The fields of a judgement that say what it does not cover."""
        watched, importance = fit.levels.watched, fit.observed.importance[line]
        partly = self.analysis.record.partly(fit.regimes[line])
        absent = self._named(watched[np.isnan(importance[watched])])
        summed = ~np.isnan(fit.inputs.missing[line]) | ~np.isnan(fit.watch.usual.missing)
        unchecked = summed & ~fit.watch.tested[line] & (importance > 0)
        return {
            "absent": [name for name in absent if name not in partly],
            "unwatched": self._named(np.flatnonzero((importance > 0) & self._alarms.unwatched)),
            "blurred": self._named(watched[fit.observed.blurred(fit.reference, line)[watched]]),
            "unchecked_inputs": self._named(np.flatnonzero(unchecked)),
            "pending": self._pending(fit.regimes[line]),
        }

    @cached_property
    def _fewest_rows(self) -> float:
        """Fewer rows than this are far fewer than on a usual period, and even on a quiet one."""
        assert self.fit is not None
        quiet, usual = np.quantile(self.fit.volume.rows[: self.fit.reference], [0.05, 0.5])
        return float(min(quiet / 2, usual / 5))

    def until(self, place: int) -> Self:
        """The monitor as it stood when that place was the newest."""
        whole, end = self.timeline, place + 1
        if end == len(whole.labels):
            return self
        calendar = whole.calendar and whole.calendar[:end]
        timeline = Timeline(whole.labels[:end], whole.regimes[:end], whole.reference, calendar)
        return replace(self, timeline=timeline)

    @cached_property
    def episodes(self) -> list[Episode]:
        """Each cause for alarm, for as long as it lasted: the open ones first."""
        return episodes_of(self.judgements)

    def stretches(self) -> list[list[int]]:
        """Gaps and news, from the newest back, as runs of places that say the same."""

        def topic(place: int) -> tuple[Any, ...]:
            each = self.judgements[place]
            return each.status, place if each.news else None

        runs = [list(run) for _, run in groupby(range(len(self.judgements)), topic)]
        firsts = (self.judgements[run[0]] for run in runs)
        told = [bool(x.news) or x.status in ("untested", "no data") for x in firsts]
        return list(compress(runs, told))[::-1]

    def named(self, table: pl.DataFrame) -> pl.DataFrame:
        """Replace the places in a table of its periods by the labels as text."""
        names = pl.Series(values=[*map(str, self.timeline.labels)])
        places = (name for name in LABEL_COLUMNS if name in table)
        return table.with_columns(names.gather(table[name]).alias(name) for name in places)


def _is_new(before: About, after: About) -> bool:
    if before.fingerprint and after.fingerprint:
        return before.fingerprint != after.fingerprint
    return before.model != after.model
