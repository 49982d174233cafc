"""Each period after a reference, judged: `ok`, `alarm`, `untested` or `no data`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import polars as pl

from .._base.errors import RegimelensError, counted, option
from .._base.limits import MAX_HORIZON, check_limit
from .._stats.alarms import (
    DOMINANT_SHARE,
    Departure,
    departure,
    newly_active,
    run_start,
    steps_in_reference,
    unproven,
)
from .._stats.chart import Chart, wildest
from .._stats.levels import FEWEST_PERIODS, Cycles, Levels, Observed
from .._stats.moments import Bools, Floats, Ints
from .._sums.about import About
from .._words import monitor_words as words
from .._words.sentences import HOPELESS, left_out
from .analysis import Analysis, check_min_ratio, fraction
from .timeline import Timeline

Status = Literal["reference", "ok", "alarm", "untested", "no data"]

# With fewer periods than this, the limits are several times as wide as they could be.
_SHORT = 50
# So many wild periods are left out of a reference. More would be its nature.
_MOST_WILD = 5
_COLUMNS = {
    **{"regime": pl.Int64, "status": pl.String, "kind": pl.String, "feature": pl.String},
    **{"ratio": pl.Float64, "since": pl.Int64, "text": pl.String},
}


class Judgement(NamedTuple):
    """What is said of one period. `since` is a place on the timeline.

    `news` is whether its features or model differ from those of the period before.
    """

    status: Status
    text: str
    kind: str | None = None
    feature: str | None = None
    ratio: float | None = None
    since: int | None = None
    news: bool = False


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
        cls, analysis: Analysis, reference: Any, horizon: int, min_ratio: float, confidence: float
    ) -> Self:
        """Check the options."""
        if isinstance(horizon, bool) or not isinstance(horizon, Integral) or horizon < 1:
            raise RegimelensError(f"horizon is a number of periods, 1 or more, not {horizon!r}.")
        check_limit(int(horizon), MAX_HORIZON, "periods of horizon", "Choose a shorter one.")
        check_min_ratio(min_ratio)
        if analysis.record.cut:
            raise RegimelensError(
                "This extract holds only each row's top values, and a test needs them all. "
                "Export every feature."
            )
        timeline = Timeline.of(analysis, reference)
        return cls(analysis, timeline, horizon, min_ratio, fraction(confidence, "confidence"))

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
    def doubts(self) -> list[str]:
        """What is wrong with the reference."""
        if (fit := self.fit) is None:
            return []
        names, found = [self.analysis.names[regime] for regime in fit.regimes], []
        if fit.reference < _SHORT:
            found.append(words.short_reference(fit.reference))
        if large := steps_in_reference(fit.levels, fit.chart, self.min_ratio):
            found.append(words.changing_reference([names[at] for at in large]))
        within = self.timeline.regimes[: self.timeline.reference]
        odd = [self.analysis.names[x] for x in within if x is not None and x not in self._lines]
        if odd := odd + [names[at] for at in np.flatnonzero(fit.chart.outliers)]:
            found.append(words.odd_reference(odd))
        return found

    @cached_property
    def judgements(self) -> list[Judgement]:
        """One for each place on the timeline."""
        origins, doubts, result = self.analysis.record.origins, self.doubts, []
        previous, zero_since = None, None
        for place, regime in enumerate(self.timeline.regimes):
            if regime is None:
                result.append(Judgement("no data", "There are no rows, so nothing was tested."))
                continue
            if not self._is_zero(regime):
                zero_since = None
            elif zero_since is None or zero_since < self.timeline.reference:
                zero_since = place
            if place < self.timeline.reference:
                judgement = Judgement("reference", "Part of the reference.")
            elif zero_since is not None:
                judgement = Judgement("alarm", words.ALL_ZERO, "size", None, 0.0, zero_since)
            else:
                judgement = self._judge(regime)
            news = words.news(self._features(regime, previous), self._features(previous, regime))
            news += left_out(self.analysis.record, [regime])
            if previous is not None and _is_new(origins[previous], origins[regime]):
                news.append(words.new_model(origins[previous].model, origins[regime].model))
            doubted = [words.DOUBTED] * (judgement.status == "ok" and bool(doubts))
            text = " ".join([judgement.text, *news, *doubted])
            result.append(judgement._replace(text=text, news=bool(news)))
            previous = regime
        return result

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
        untested = words.untested([x for x in missing if x not in partly], self._named(unwatched))
        if found := departure(fit.observed, fit.levels, fit.chart, line, self.min_ratio):
            alarm = self._alarm(found, fit)
            return alarm._replace(text=" ".join([alarm.text, *untested]))
        if len(missing) == len(watched):
            return Judgement("alarm", words.ALL_GONE, "feature", missing[0])
        if uncharted := self._lost(fit, line) or self._active(fit, line) or self._new(fit, line):
            return uncharted
        if (rows := int(self._rows[regime])) < self._fewest_rows:
            usual = int(np.median(self._rows[fit.regimes[: fit.reference]]))
            return Judgement("no data", words.few_rows(rows, usual))
        if dominant := self._dominant(line, self._unwatched):
            return Judgement("untested", " ".join([words.dominant(*dominant), *untested]))
        reach = self._reach[line - fit.reference]
        at_once = fit.chart.windows[0].reach[line - fit.reference, 0]
        if not (reach.max() <= HOPELESS and at_once <= np.log(HOPELESS)):
            return Judgement("untested", " ".join([words.HOPELESS_PERIOD, *untested]))
        if far := unproven(fit.observed, fit.levels, fit.reference, line, reach[1]):
            text = words.unproven(self.analysis.record.features[far[0]], far[1])
            return Judgement("untested", " ".join([text, *untested]))
        return Judgement("ok", " ".join([words.quiet(*reach), *untested]))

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

    def _uncharted(self, fit: Fit, text: str, feature: str, since: int) -> Judgement:
        """An alarm without a ratio, since a line."""
        place = self.timeline.places[fit.regimes[since]]
        return Judgement("alarm", text, "feature", feature, None, place)

    def _lost(self, fit: Fit, line: int) -> Judgement | None:
        """Watched features that are missing."""
        watched, importance = fit.levels.watched, fit.observed.importance
        lost = np.isnan(importance[line, watched])
        if not lost.any():
            return None
        usual = np.nanmean(importance[: fit.reference, watched[lost]], axis=0)
        features = watched[lost][np.argsort(-usual, kind="stable")]
        names, partly = self._named(features), self.analysis.record.partly(fit.regimes[line])
        text = words.lost(names, partly=any(name in partly for name in names))
        since = run_start(np.isnan(importance[: line + 1, features[0]]))
        return self._uncharted(fit, text, names[0], since)

    def _active(self, fit: Fit, line: int) -> Judgement | None:
        """Features that hardly mattered in the reference, and do now."""
        if not (active := newly_active(fit.observed, fit.levels.idle, fit.reference, line)):
            return None
        names = self._named(active)
        return self._uncharted(fit, words.active(names), names[0], next(iter(active.values())))

    def _new(self, fit: Fit, line: int) -> Judgement | None:
        """Features that the reference lacks, for as long as they hold most of the importance."""
        new = self._unwatched.copy()
        new[fit.levels.idle] = False
        if not (dominant := self._dominant(line, new)):
            return None
        since = run_start(self._shares[: line + 1, new].sum(axis=1) > DOMINANT_SHARE)
        return self._uncharted(fit, words.dominant(*dominant), dominant[0][0], since)

    def _dominant(self, line: int, among: Bools) -> tuple[list[str], float] | None:
        """Some features, the largest first, and their share, if that is most of the importance."""
        shares = self._shares[line] * among
        if shares.sum() <= DOMINANT_SHARE:
            return None
        order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
        return self._named(order), float(shares.sum())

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
        text = words.alarm(found, names, str(self.timeline.labels[since]))
        feature = names[0] if found.kind == "feature" else None
        return Judgement("alarm", text, found.kind, feature, found.ratio, since)

    def table(self) -> pl.DataFrame:
        """The table of `Summary.monitor`, with periods as places on the timeline."""
        lines: Sequence[Any] = [
            {"regime": place, **each._asdict()} for place, each in enumerate(self.judgements)
        ]
        return pl.DataFrame(lines, schema=_COLUMNS)

    def named(self) -> pl.DataFrame:
        """The same with their labels as text."""
        names, table = pl.Series(values=[*map(str, self.timeline.labels)]), self.table()
        return table.with_columns(names.gather(table[x]).alias(x) for x in ("regime", "since"))


def _is_new(before: About, after: About) -> bool:
    if before.fingerprint and after.fingerprint:
        return before.fingerprint != after.fingerprint
    return before.model != after.model
