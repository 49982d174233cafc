"""A diagnosis, set beside the findings of a summary."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from .._base import RegimelensError, check_limit, listing
from .._scan import MAX_REGIMES_DIAGNOSED
from .analysis import Analysis, Pair
from .binned import BinnedAnalysis
from .causes import Causes, alarming, causes_of, notable
from .comparisons import Comparison
from .findings import Finding

# Tracing a pair's changes to their sources runs the model, so only the first pairs told get that.
_MOST_TRACED = 12


class Diagnosed(NamedTuple):
    """A feature's change in one of a summary's comparisons, with its causes."""

    comparison: Comparison
    causes: Causes

    @property
    def feature(self) -> str:
        """Its name."""
        return self.causes.step.feature


@dataclass(frozen=True)
class Why:
    """A diagnosis, and the place in it of each of a summary's regimes."""

    binned: BinnedAnalysis
    places: Sequence[int]
    _traced: set[Pair] = field(default_factory=set, repr=False)

    @classmethod
    def of(
        cls, whole: BinnedAnalysis, analysis: Analysis, baseline: Any, confidence: float
    ) -> Self:
        """Pool and level the diagnosis as the report does, and check that its rows agree."""
        binned, pooled = whole.at(confidence).pooling(baseline)
        names, features = binned.analysis.names, list(analysis.record.features)
        # A pooled regime is named for its members, which the two may have in different orders.
        if len(own := [name for name in analysis.names if name not in names]) == 1:
            names = [own[0] if x == pooled and x not in whole.analysis.names else x for x in names]
        lacking = [name for name in analysis.names if name not in names]
        if lacking or (lacking := [name for name in binned.features if name not in features]):
            raise RegimelensError(
                f"Only one of the summary and the diagnosis has {listing(lacking)}. Make both from "
                "the same rows, with the same regimes and names."
            )
        places = [names.index(name) for name in analysis.names]
        shared = [features.index(name) for name in binned.features]
        records = analysis.record, binned.analysis.record
        are_exact = not any(record.sampled or record.bracketed for record in records)
        for name, place, profile in zip(analysis.names, places, analysis.profiles, strict=True):
            theirs = binned.layout.total(binned.regimes[place].means.absolute)
            if are_exact and not np.allclose(theirs, profile.importance[shared], 1e-4, 0):
                raise RegimelensError(
                    f"The summary and the diagnosis differ on the importances in {name!r}. Make "
                    "both from the same rows, weights and SHAP values."
                )
        return cls(binned, places)

    def _pair(self, comparison: Comparison) -> Pair:
        return self.places[comparison.pair[0]], self.places[comparison.pair[1]]

    def _causes(self, comparison: Comparison, feature: int) -> Causes:
        pair = self._pair(comparison)
        if len(self._traced) < _MOST_TRACED:
            self._traced.add(pair)
        return causes_of(self.binned, pair, feature, trace=pair in self._traced)

    def _diagnosed(self, comparison: Comparison, feature: int) -> Diagnosed:
        return Diagnosed(comparison, self._causes(comparison, feature))

    def beside(self, comparison: Comparison, finding: Finding) -> Causes | None:
        """The causes of a finding, if it is about a diagnosed feature's SHAP values."""
        # A diagnosis is of all rows, and its reasons would pass for those of a segment.
        if (
            finding.kind == "signal"
            or finding.segment
            or finding.feature not in self.binned.features
        ):
            return None
        return self._causes(comparison, self.binned.features.index(finding.feature))

    def faults(self, comparisons: Sequence[Comparison]) -> list[Diagnosed]:
        """Effects that reversed and inputs that look broken, which importance need not show."""
        check_limit(len(comparisons), MAX_REGIMES_DIAGNOSED, "pairs to diagnose", "Use a baseline.")
        return [
            self._diagnosed(each, j)
            for each in comparisons
            for j in alarming(self.binned, self._pair(each), len(comparisons))
        ]

    def further(self, comparisons: Sequence[Comparison]) -> list[Diagnosed]:
        """The changes that no finding names: a reversal, or those behind one of size."""
        found = []
        for each in comparisons:
            # Where the summary's stricter tests found nothing, only what they cannot see is added.
            search = notable if each.outcome == "found" else alarming
            named = {finding.feature for finding in each.findings}
            features = search(self.binned, self._pair(each), len(comparisons))
            found += [
                self._diagnosed(each, j) for j in features if self.binned.features[j] not in named
            ]
        return found

    def largest_steps(self, comparisons: Sequence[Comparison]) -> list[Diagnosed]:
        """For each feature, the pair in which its two parts are largest."""
        splits = [self.binned.split(self._pair(each)) for each in comparisons]
        sizes = [np.nan_to_num(abs(x.mix.value) + abs(x.effect.value)) for x in splits]
        return [
            self._diagnosed(comparisons[at], j) for j, at in enumerate(np.argmax(sizes, axis=0))
        ]

    def largest_change(self, comparisons: Sequence[Comparison]) -> tuple[Pair, list[int]] | None:
        """The pair of the diagnosis that changed most, and its notable features."""
        faulty = [x for x in comparisons if alarming(self.binned, self._pair(x), len(comparisons))]
        if not (changed := [each for each in comparisons if each.outcome == "found"] or faulty):
            return None
        pair = self._pair(min(changed, key=lambda each: each.findings[0].rank))
        return pair, notable(self.binned, pair, len(comparisons))

    def tables(self, comparisons: Sequence[Comparison]) -> dict[str, pl.DataFrame]:
        """The tables to export, with their labels."""
        tables = {"dependence": self.binned.dependence_table()}
        if comparisons:
            tables["split"] = self.binned.split_table([*map(self._pair, comparisons)])
        return {name: self.binned.analysis.named(table) for name, table in tables.items()}
