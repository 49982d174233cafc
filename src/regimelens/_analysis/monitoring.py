"""Each period after a reference, judged: `ok`, `alarm`, `untested` or `no data`."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, groupby, takewhile
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from .._base import MAX_HORIZON, RegimelensError, check_limit, counted, option
from .._stats import (
    DOMINANT_SHARE,
    FEWEST_PERIODS,
    Bools,
    Chart,
    Cycles,
    Departure,
    Floats,
    Ints,
    Levels,
    Move,
    Observed,
    beyond_doubt,
    departure,
    newly_active,
    run_start,
    steps_in_reference,
    unproven,
    wildest,
)
from .._sums import About
from .analysis import Analysis
from .comparisons import partly_present
from .findings import HOPELESS
from .judgements import (
    AllGone,
    AllZero,
    Departed,
    Dominant,
    Doubt,
    FewRows,
    InReference,
    Judgement,
    LimitsTooWide,
    Lost,
    NewlyActive,
    News,
    NoRows,
    OddPeriods,
    Reason,
    ShortReference,
    StepsInReference,
    UnprovenMove,
    WithinLimits,
)
from .options import check_min_ratio, fraction
from .timeline import Timeline

# With fewer periods than this, the limits are several times as wide as they could be.
_SHORT = 50
# Up to so many wild periods are left out of a reference. If it has more, they are how it varies.
_MOST_WILD = 5


class Fit(NamedTuple):
    """The chart, whose lines are these `regimes`. The first `reference` of them were fitted."""

    regimes: list[int]
    reference: int
    observed: Observed
    cycles: Cycles
    levels: Levels
    chart: Chart


@dataclass(frozen=True)
class Monitor:
    """A summary's periods set against a reference. `Summary.monitor` gives the options' meaning."""

    analysis: Analysis
    timeline: Timeline
    horizon: int
    min_ratio: float
    confidence: float

    @classmethod
    def of(
        cls, analysis: Analysis, reference: Any, horizon: Any, min_ratio: float, confidence: float
    ) -> Self:
        """Check the options."""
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
    def _observed(self) -> Observed:
        return Observed.of(self.analysis.record.moments.pooled(), self.analysis.record.present)

    @cached_property
    def _totals(self) -> Floats:
        return np.asarray(np.nansum(self._observed.importance, axis=1))

    def _is_zero(self, regime: int) -> bool:
        return not self._totals[regime]

    @cached_property
    def fit(self) -> Fit | None:
        """The chart; None while no period follows the reference."""
        timeline = self.timeline
        if timeline.reference >= len(timeline.labels):
            return None
        places = [
            place
            for place, regime in enumerate(timeline.regimes)
            if regime is not None and not self._is_zero(regime)
        ]
        reference = sum(place < timeline.reference for place in places)
        if reference < FEWEST_PERIODS:
            raise RegimelensError(
                f"The reference is too short: it has {counted(reference, 'period')} with values, "
                f"and it takes {FEWEST_PERIODS} to tell how periods vary, better {_SHORT} or more. "
                f"Widen {option('reference')}, or use shorter periods."
            )
        fewest = max(FEWEST_PERIODS, reference - _MOST_WILD)
        while True:
            regimes = [x for place in places if (x := timeline.regimes[place]) is not None]
            observed = Observed(*(values[regimes] for values in self._observed))
            cycles = timeline.cycles(places, reference)
            levels = Levels.of(observed, cycles, reference)
            if not len(levels.watched):
                raise RegimelensError(
                    "The reference is too short: no feature has values in enough of its periods. "
                    f"Widen {option('reference')}, or use longer periods."
                )
            if reference == fewest or (wild := wildest(levels, reference, self.min_ratio)) is None:
                break
            del places[wild]
            reference -= 1
        alpha = 1 - self.confidence
        chart = Chart.of(
            levels, cycles, reference, horizon=self.horizon, alpha=alpha, min_ratio=self.min_ratio
        )
        return Fit(regimes, reference, observed, cycles, levels, chart)

    @cached_property
    def doubts(self) -> list[Doubt]:
        """What is wrong with the reference."""
        if (fit := self.fit) is None:
            return []
        names = [self.analysis.names[regime] for regime in fit.regimes]
        found: list[Doubt] = []
        if fit.reference < _SHORT:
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
        result, previous, zero_since = [], None, None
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
                judgement = Judgement("alarm", AllZero(), "size", None, 0.0, zero_since)
            else:
                judgement = self._judge(regime)
            doubted = judgement.status == "ok" and bool(self.doubts)
            result.append(judgement._replace(news=self._news(previous, regime), doubted=doubted))
            previous = regime
        return result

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
    def _unwatched(self) -> Bools:
        assert self.fit is not None
        return ~np.isin(np.arange(len(self.analysis.record.features)), self.fit.levels.watched)

    @cached_property
    def _shares(self) -> Floats:
        """Lines × features. A feature that is partly present counts as it does where it is."""
        assert self.fit is not None
        record, importance = self.analysis.record, np.nan_to_num(self.fit.observed.importance)
        for line, regime in enumerate(self.fit.regimes):
            for name, part in record.partly(regime).items():
                if name in record.features:
                    importance[line, record.features.index(name)] = part.importance
        return np.asarray(importance / importance.sum(axis=1, keepdims=True))

    def _judge(self, regime: int) -> Judgement:
        fit, line = self.fit, self._lines[regime]
        assert fit is not None
        watched, importance = fit.levels.watched, fit.observed.importance[line]
        missing = self._named(watched[np.isnan(importance[watched])])
        unwatched = np.flatnonzero((importance > 0) & self._unwatched)
        partly = self.analysis.record.partly(regime)
        untested: dict[str, Any] = {
            "absent": [name for name in missing if name not in partly],
            "unwatched": self._named(unwatched),
        }
        if found := departure(fit.observed, fit.levels, fit.chart, line, self.min_ratio):
            return self._alarm(found, fit)._replace(**untested)
        if len(missing) == len(watched):
            return Judgement("alarm", AllGone(), "feature", missing[0])
        if uncharted := self._lost(fit, line) or self._active(fit, line) or self._new(fit, line):
            return uncharted
        if (rows := int(self._rows[regime])) < self._fewest_rows:
            usual = int(np.median(self._rows[fit.regimes[: fit.reference]]))
            return Judgement("no data", FewRows(rows, usual))
        if gross := beyond_doubt(fit.observed, fit.levels, fit.reference, line, HOPELESS):
            return self._gross(gross, fit, line)._replace(**untested)
        if dominant := self._dominant(line, self._unwatched):
            return Judgement("untested", dominant, **untested)
        reach = self._reach[line - fit.reference]
        at_once = fit.chart.windows[0].reach[line - fit.reference, 0]
        if not (reach.max() <= HOPELESS and at_once <= np.log(HOPELESS)):
            return Judgement("untested", LimitsTooWide(), **untested)
        if far := unproven(fit.observed, fit.levels, fit.reference, line, reach[1]):
            move = UnprovenMove(self.analysis.features[far.feature], far.ratio, far.lines)
            return Judgement("untested", move, **untested)
        return Judgement("ok", WithinLimits(*reach), **untested)

    @cached_property
    def _rows(self) -> Ints:
        moments = self.analysis.record.moments
        return np.bincount(moments.regime, moments.rows).astype(int)

    @cached_property
    def _fewest_rows(self) -> float:
        """Fewer rows than this are far fewer than on a usual period, and even on a quiet one."""
        assert self.fit is not None
        quiet, usual = np.quantile(self._rows[self.fit.regimes[: self.fit.reference]], [0.05, 0.5])
        return float(min(quiet / 2, usual / 5))

    def _uncharted(self, fit: Fit, reason: Reason, feature: str, since: int) -> Judgement:
        """An alarm without a ratio, since a line."""
        place = self.timeline.places[fit.regimes[since]]
        return Judgement("alarm", reason, "feature", feature, None, place)

    def _lost(self, fit: Fit, line: int) -> Judgement | None:
        """Watched features that are missing."""
        watched, importance = fit.levels.watched, fit.observed.importance
        lost = np.isnan(importance[line, watched])
        if not lost.any():
            return None
        usual = np.nanmean(importance[: fit.reference, watched[lost]], axis=0)
        features = watched[lost][np.argsort(-usual, kind="stable")]
        names, partly = self._named(features), self.analysis.record.partly(fit.regimes[line])
        reason = Lost(names, partly=any(name in partly for name in names))
        since = run_start(np.isnan(importance[: line + 1, features[0]]))
        return self._uncharted(fit, reason, names[0], since)

    def _active(self, fit: Fit, line: int) -> Judgement | None:
        """Features that hardly mattered in the reference, and do now."""
        if not (active := newly_active(fit.observed, fit.levels.idle, fit.reference, line)):
            return None
        names = self._named(active)
        return self._uncharted(fit, NewlyActive(names), names[0], next(iter(active.values())))

    def _new(self, fit: Fit, line: int) -> Judgement | None:
        """Features that the reference lacks, for as long as they hold most of the importance."""
        new = self._unwatched.copy()
        new[fit.levels.idle] = False
        if not (dominant := self._dominant(line, new)):
            return None
        since = run_start(self._shares[: line + 1, new].sum(axis=1) > DOMINANT_SHARE)
        return self._uncharted(fit, dominant, dominant.features[0], since)

    def _dominant(self, line: int, among: Bools) -> Dominant | None:
        """Some features, the largest first, and their share, if that is most of the importance."""
        shares = self._shares[line] * among
        if shares.sum() <= DOMINANT_SHARE:
            return None
        order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        return Dominant(self._named(order), float(shares.sum()))

    @cached_property
    def _reach(self) -> Floats:
        """The lasting ratios that would show: of all features together, and of a typical one."""
        assert self.fit is not None
        least = np.fmin.reduce([window.reach for window in self.fit.chart.windows])
        alone = self.fit.levels.alone(least, slice(self.fit.reference, None))
        alone[np.isnan(alone).all(axis=1)] = np.inf
        both = np.column_stack([least[:, 0], np.nanmedian(alone, axis=1)])
        return np.asarray(np.exp(both.clip(max=50)))

    def _alarm(self, found: Departure, fit: Fit) -> Judgement:
        since, names = self.timeline.places[fit.regimes[found.since]], self._named(found.features)
        together, label = found.kind == "size", str(self.timeline.labels[since])
        reason = Departed(together, names, found.ratio, found.typical, label)
        feature = None if together else names[0]
        return Judgement("alarm", reason, found.kind, feature, found.ratio, since)

    def _gross(self, move: Move, fit: Fit, line: int) -> Judgement:
        since = self.timeline.places[fit.regimes[line + 1 - move.lines]]
        name, label = self.analysis.features[move.feature], str(self.timeline.labels[since])
        reason = Departed(False, [name], move.ratio, None, label)
        return Judgement("alarm", reason, "feature", name, move.ratio, since)

    def until(self, place: int) -> Self:
        """The monitor as it stood when that place was the newest."""
        whole, end = self.timeline, place + 1
        if end == len(whole.labels):
            return self
        calendar = whole.calendar and whole.calendar[:end]
        timeline = Timeline(whole.labels[:end], whole.regimes[:end], whole.reference, calendar)
        return replace(self, timeline=timeline)

    def stretches(self) -> list[list[int]]:
        """Alarms, gaps and news, from the newest back, as runs of places that say the same."""

        def topic(place: int) -> tuple[Any, ...]:
            each = self.judgements[place]
            return each.status, each.kind, each.feature, place if each.news else None

        runs = [list(run) for _, run in groupby(range(len(self.judgements)), topic)]
        firsts = (self.judgements[run[0]] for run in runs)
        told = [bool(x.news) or x.status not in ("ok", "reference") for x in firsts]
        return list(compress(runs, told))[::-1]

    def open_alarms(self) -> set[int]:
        """The places of the alarms that no quiet period has followed."""
        statuses = [each.status for each in self.judgements]
        unclosed = takewhile(
            lambda place: statuses[place] not in ("ok", "reference"), range(len(statuses))[::-1]
        )
        return {place for place in unclosed if statuses[place] == "alarm"}

    def named(self, table: pl.DataFrame) -> pl.DataFrame:
        """Replace the places in a table of its periods by the labels as text."""
        names = pl.Series(values=[*map(str, self.timeline.labels)])
        return table.with_columns(names.gather(table[x]).alias(x) for x in ("regime", "since"))


def _is_new(before: About, after: About) -> bool:
    if before.fingerprint and after.fingerprint:
        return before.fingerprint != after.fingerprint
    return before.model != after.model
