"""A diagnosis's tables, in Polars and with regimes as positions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from .._base.errors import RegimelensError, option
from .._plan.binning import Bins, Levels
from .._stats.moments import Floats
from .._stats.profile import Blocks
from .._stats.split import Estimate, Layout, Regime, Split
from .._sums.keys import cut_at_separators
from .analysis import Analysis, Pair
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
    def regimes(self) -> list[Regime]:
        """Each regime's sums."""
        margins = [
            [Blocks(own, x.in_time, x.basis != "rows") for own in x.moments.by_regime()]
            for x in self.analysis.record.margins
        ]
        return [Regime.of(blocks) for blocks in zip(*margins, strict=True)]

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

    def relabelled(self, labels: Sequence[str]) -> Self:
        """Give each regime a new label. Regimes that then share one are pooled."""
        return self._regrouped(
            Analysis(self.analysis.record.relabelled(cut_at_separators(labels))), labels
        )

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
            importance=means.absolute[own] / fraction,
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
        return _stacked(
            {
                **{"regime_a": a, "regime_b": b, "feature": list(self.features)},
                "change": self.split((a, b)).change.value,
                **self._with_interval("mix", self.split((a, b)).mix),
                **self._with_interval("effect", self.split((a, b)).effect),
                "cause": self.causes((a, b)),
            }
            for a, b in pairs
        )

    def sources_table(self, pairs: Sequence[Pair]) -> pl.DataFrame:
        """The table of `Diagnosis.sources`."""
        return _stacked(
            {
                **{"regime_a": a, "regime_b": b},
                "feature": [name for name in self.features for _ in found.names],
                "source": [*found.names] * len(self.features),
                **self._with_interval("contribution", found.contributions),
            }
            for a, b in pairs
            for found in [self.sources((a, b))]
        )

    def dependence_table(self) -> pl.DataFrame:
        """The table of `Diagnosis.dependence`. A bin that no regime has rows in is left out."""
        bounds = [_bounds(bins) for bins in self.bins]
        described = {name: [x for own in bounds for x in own[name]] for name in bounds[0]}
        names = [
            x for x, own in zip(self.features, self.bins, strict=True) for _ in range(len(own))
        ]
        parts = []
        for regime in range(len(self.regimes)):
            curves = [self.curve(regime, feature) for feature in range(len(self.features))]
            whole = Curve(*map(np.concatenate, zip(*curves, strict=True)))
            means = {"signed_mean": whole.signed_mean, "importance": whole.importance}
            counts = {"n_observations": whole.rows.astype(np.int64)}
            parts.append({"regime": regime, "feature": names, **described, **counts, **means})
        used = pl.col("n_observations").sum().over("feature", "bin") > 0
        return _stacked(parts).filter(used).cast({"level": pl.String})

    def _with_interval(self, name: str, estimate: Estimate) -> dict[str, Floats]:
        value, reach = estimate.value.T.ravel(), estimate.reach(self.alpha).T.ravel()
        return {name: value, f"{name}_low": value - reach, f"{name}_high": value + reach}


def levels_of(bins: Bins) -> list[str | None]:
    """Each bin's name; None for a range of numbers."""
    if isinstance(bins, Levels):
        return [*bins.names, _RARE, _MISSING]
    return [*[None] * (len(bins) - 1), _MISSING]


def _bounds(bins: Bins) -> dict[str, Sequence[Any]]:
    low = high = [np.nan] * len(bins)
    if not isinstance(bins, Levels):
        low, high = [np.nan, *bins.edges, np.nan], [*bins.edges, np.nan, np.nan]
    return {"bin": range(len(bins)), "low": low, "high": high, "level": levels_of(bins)}


def _stacked(parts: Iterable[Mapping[str, Any]]) -> pl.DataFrame:
    """Tables below each other, from a mapping of columns each, with null for NaN."""
    return pl.concat([pl.DataFrame(part) for part in parts]).fill_nan(None)
