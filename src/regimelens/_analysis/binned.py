"""A diagnosis's tables, in Polars and with regimes as positions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from .._base import RegimelensError, option
from .._plan import Bins, Levels
from .._stats import BinnedRegime, Estimate, Floats, Layout, Split
from .._sums import Regime, label_of
from . import tables
from .analysis import Analysis, Pair
from .faults import Fault, faults_between
from .sample import Sample
from .sources import Mixer, Sources

_MISSING, _RARE = "(missing)", "(other levels)"


class Curve(NamedTuple):
    """One input in one regime, by bin. Means are NaN where there are no rows."""

    rows: Floats
    fraction: Floats
    mean_input: Floats
    signed_mean: Floats
    importance: Floats


@dataclass(frozen=True)
class BinnedAnalysis:
    """The sums by bin, and what follows from them for any two regimes.

    Attributes:
        analysis: Finds and pools regimes. Its record has the sums by bin.
        features: The inputs' names.
        bins: Those of each input.
        samples: Some rows of each regime, in the order of the labels.
        mixer: Explains rows that mix two regimes' inputs; None without a model.
        confidence: The level of the intervals.
    """

    analysis: Analysis
    features: Sequence[str]
    bins: Sequence[Bins]
    samples: Sequence[Sample]
    mixer: Mixer | None
    confidence: float
    _splits: dict[Pair, Split] = field(default_factory=dict, init=False, repr=False)
    _faults: dict[Pair, Mapping[int, Fault]] = field(default_factory=dict, init=False, repr=False)
    _sources: dict[Pair, Sources] = field(default_factory=dict, init=False, repr=False)

    @property
    def alpha(self) -> float:
        """One minus the confidence."""
        return 1 - self.confidence

    @cached_property
    def layout(self) -> Layout:
        """Where each feature's bins lie."""
        ends = np.cumsum([len(own) for own in self.bins])
        pooled = np.zeros(ends[-1], dtype=bool)
        pooled[ends - 2] = [isinstance(own, Levels) for own in self.bins]
        return Layout(np.r_[0, ends[:-1]], pooled)

    @cached_property
    def regimes(self) -> list[BinnedRegime]:
        """Each regime's sums."""
        return [BinnedRegime.of(blocks) for blocks in self.analysis.blocks]

    def at(self, confidence: float) -> Self:
        """The same with intervals of another level."""
        return self if confidence == self.confidence else replace(self, confidence=confidence)

    def pooling(self, baseline: Any) -> tuple[Self, Any]:
        """For a list of labels, an analysis in which they are one regime, and its label."""
        analysis, label = self.analysis.pooling(baseline)
        if analysis is self.analysis:
            return self, label
        kept = set(analysis.names)
        return self._regrouped(
            analysis, [x if x in kept else label for x in self.analysis.names]
        ), label

    def relabelled(self, regimes: Sequence[Regime]) -> Self:
        """Give each regime new keys. Regimes that then share them are pooled."""
        labels = [str(label_of(regime)) for regime in regimes]
        return self._regrouped(Analysis(self.analysis.record.relabelled(regimes)), labels)

    def _regrouped(self, analysis: Analysis, labels: Sequence[str]) -> Self:
        members: dict[str, list[Sample]] = {name: [] for name in analysis.names}
        for label, sample in zip(labels, self.samples, strict=True):
            members[label].append(sample)
        return replace(self, analysis=analysis, samples=[*map(Sample.pooled, members.values())])

    def split(self, pair: Pair) -> Split:
        """Divide each feature's change."""
        if pair not in self._splits:
            self._splits[pair] = Split.of(self.regimes[pair[0]], self.regimes[pair[1]], self.layout)
        return self._splits[pair]

    def faults(self, pair: Pair) -> Mapping[int, Fault]:
        """The broken inputs, by the checks of a summary's findings."""
        if pair not in self._faults:
            importances = self.split(pair).before, self.split(pair).after
            alpha = self.alpha / max(len(self.regimes) - 1, 1)
            self._faults[pair] = faults_between(self.analysis, pair, importances, alpha)
        return self._faults[pair]

    def sources(self, pair: Pair) -> Sources:
        """Divide each feature's change among the inputs."""
        if self.mixer is None:
            raise RegimelensError(
                "Sources come from explaining rows that mix two regimes' inputs, which takes the "
                f"model. Pass {option('model')}, and the {option('background')} of the SHAP "
                "values if they had one."
            )
        if pair not in self._sources:
            first, second = (self.samples[at] for at in pair)
            self._sources[pair] = self.mixer.sources(first, second, self.split(pair))
        return self._sources[pair]

    @np.errstate(all="ignore")
    def curve(self, regime: int, feature: int) -> Curve:
        """A feature's bins in a regime."""
        bins, start = self.bins[feature], self.layout.starts[feature]
        means, own = self.regimes[regime].means, slice(start, start + len(bins))
        fraction = means.weight[own]
        centre = np.nan if isinstance(bins, Levels) else bins.centre
        return Curve(
            rows=np.rint(means.rows[own] * self.regimes[regime].weight),
            fraction=fraction,
            mean_input=means.x[own] / fraction + centre,
            signed_mean=means.signed[own] / fraction if self.signed else fraction * np.nan,
            importance=np.maximum(means.absolute[own], 0) / fraction,
        )

    @property
    def signed(self) -> bool:
        """False if the classes' magnitudes were added, which leaves no sign."""
        return self.analysis.record.signed

    def causes(self, pair: Pair) -> Sequence[str]:
        """Each feature's cause."""
        return self.split(pair).causes(self.alpha, signed=self.signed)

    def split_table(self, pairs: Sequence[Pair]) -> pl.DataFrame:
        """The table of `Diagnosis.split`."""
        parts = [
            (
                *(*pair, list(self.features), self.split(pair).change.value),
                *self._with_interval(self.split(pair).mix),
                *self._with_interval(self.split(pair).effect),
                list(self.causes(pair)),
            )
            for pair in pairs
        ]
        return tables.stack(tables.SPLIT, parts, len(self.features))

    def sources_table(self, pairs: Sequence[Pair]) -> pl.DataFrame:
        """The table of `Diagnosis.sources`. Pairs may differ in their number of sources."""
        stacked = []
        for pair in pairs:
            names, contributions = self.sources(pair)
            features = [feature for feature in self.features for _ in names]
            sources = [*names] * len(self.features)
            part = (*pair, features, sources, *self._with_interval(contributions))
            stacked.append(tables.stack(tables.SOURCES, [part], len(features)))
        return pl.concat(stacked)

    def dependence_table(self) -> pl.DataFrame:
        """The table of `Diagnosis.dependence`. A bin that no regime has rows in is left out."""
        lines = [
            (feature, *line)
            for feature, bins in zip(self.features, self.bins, strict=True)
            for line in _described(bins)
        ]
        described = [list(column) for column in zip(*lines, strict=True)]
        parts = []
        for regime in range(len(self.regimes)):
            curves = [self.curve(regime, feature) for feature in range(len(self.features))]
            whole = Curve(*map(np.concatenate, zip(*curves, strict=True)))
            parts.append((regime, *described, whole.rows, whole.signed_mean, whole.importance))
        used = pl.col("n_observations").sum().over("feature", "bin") > 0
        return tables.stack(tables.DEPENDENCE, parts, len(lines)).filter(used)

    def _with_interval(self, estimate: Estimate) -> tuple[Floats, Floats, Floats]:
        value, reach = estimate.value.T.ravel(), estimate.reach(self.alpha).T.ravel()
        return value, value - reach, value + reach


def levels_of(bins: Bins) -> list[str | None]:
    """Each bin's name; None for a range of numbers."""
    if isinstance(bins, Levels):
        return [*bins.names, _RARE, _MISSING]
    return [*[None] * (len(bins) - 1), _MISSING]


def _described(bins: Bins) -> Iterable[tuple[int, float, float, str | None]]:
    """Each bin's number, its two ends and its name."""
    low = high = [np.nan] * len(bins)
    if not isinstance(bins, Levels):
        low, high = [np.nan, *bins.edges, np.nan], [*bins.edges, np.nan, np.nan]
    return zip(range(len(bins)), low, high, levels_of(bins), strict=True)
