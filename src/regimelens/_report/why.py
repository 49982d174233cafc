"""A diagnosis, set beside the findings of a summary."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import plotly.graph_objects as go
import polars as pl

from .._analysis.analysis import Analysis, Comparison, Line, Pair
from .._analysis.binned import BinnedAnalysis
from .._api.diagnosis import Diagnosis, binned_of
from .._base.errors import RegimelensError, listing
from .._base.limits import check_limit
from .._scan.inputs import MAX_REGIMES_DIAGNOSED
from .._words.story import alarming, notable, reasons, told
from ..plot._dependence import curves
from ..plot._split import parts

ASSUMPTION = (
    "A change is put down to a feature's own values as far as the regimes' rows differ in them, "
    "and the rest to what the same values count for. That rest may be another model, or an "
    "interaction with inputs that moved. Neither part is a cause in the world."
)
_MOST_CURVES = 2
# Tracing a pair's changes to their sources runs the model, so only the first pairs told get that.
_MOST_TRACED = 12


class Told(NamedTuple):
    """A feature's change in one pair, with the reasons for it."""

    comparison: Comparison
    feature: str
    text: str


@dataclass(frozen=True)
class Why:
    """A binned, and the place in it of each of a summary's regimes."""

    binned: BinnedAnalysis
    places: Sequence[int]
    _traced: set[Pair] = field(default_factory=set, repr=False)

    @classmethod
    def of(cls, diagnosis: Diagnosis, analysis: Analysis, baseline: Any, confidence: float) -> Self:
        """Pool and level the diagnosis as the report does, and check that its rows agree."""
        binned, pooled = binned_of(diagnosis, pooled=False).at(confidence).pooling(baseline)
        names, features = binned.analysis.names, list(analysis.record.features)
        # A pooled regime is named for its members, which the two may have in different orders.
        if len(own := [name for name in analysis.names if name not in names]) == 1:
            whole = binned_of(diagnosis, pooled=False).analysis.names
            names = [own[0] if x == pooled and x not in whole else x for x in names]
        lacking = [name for name in analysis.names if name not in names]
        if lacking or (lacking := [name for name in binned.features if name not in features]):
            raise RegimelensError(
                f"Only one of the summary and the diagnosis has {listing(lacking)}. Make both from "
                "the same rows, with the same regimes and names."
            )
        places = [names.index(name) for name in analysis.names]
        shared = [features.index(name) for name in binned.features]
        for name, place, profile in zip(analysis.names, places, analysis.profiles, strict=True):
            theirs = binned.layout.total(binned.regimes[place].means.absolute)
            if not analysis.record.sampled and not np.allclose(
                theirs, profile.importance[shared], 1e-4, 0
            ):
                raise RegimelensError(
                    f"The summary and the diagnosis differ on the importances in {name!r}. Make "
                    "both from the same rows, weights and SHAP values."
                )
        return cls(binned, places)

    def _pair(self, comparison: Comparison) -> Pair:
        return self.places[comparison.pair[0]], self.places[comparison.pair[1]]

    @cached_property
    def _untraced(self) -> BinnedAnalysis:
        return self.binned if self.binned.mixer is None else replace(self.binned, mixer=None)

    def _study_for(self, pair: Pair) -> BinnedAnalysis:
        if len(self._traced) < _MOST_TRACED:
            self._traced.add(pair)
        return self.binned if pair in self._traced else self._untraced

    def _told(self, comparison: Comparison, feature: int) -> Told:
        pair = self._pair(comparison)
        text = told(self._study_for(pair), pair, feature)
        return Told(comparison, self.binned.features[feature], text)

    def beside(self, comparison: Comparison, line: Line) -> str:
        """The reasons for a finding about one feature; "" for any other."""
        if line.feature not in self.binned.features:
            return ""
        pair = self._pair(comparison)
        return reasons(self._study_for(pair), pair, self.binned.features.index(line.feature))

    def faults(self, comparisons: Sequence[Comparison]) -> list[Told]:
        """Effects that reversed and inputs that look broken, which importance need not show."""
        check_limit(len(comparisons), MAX_REGIMES_DIAGNOSED, "pairs to diagnose", "Use a baseline.")
        return [
            self._told(each, j)
            for each in comparisons
            for j in alarming(self.binned, self._pair(each), len(comparisons))
        ]

    def further(self, comparisons: Sequence[Comparison]) -> list[Told]:
        """The changes that no finding names: a reversal, or those behind one of size."""
        found = []
        for each in comparisons:
            # Where the summary's stricter tests found nothing, only what they cannot see is added.
            search = notable if each.outcome == "found" else alarming
            named = {line.feature for line in each.lines}
            features = search(self.binned, self._pair(each), len(comparisons))
            found += [self._told(each, j) for j in features if self.binned.features[j] not in named]
        return found

    def largest_steps(self, comparisons: Sequence[Comparison]) -> list[Told]:
        """For each feature, the pair in which its two parts are largest."""
        splits = [self.binned.split(self._pair(each)) for each in comparisons]
        sizes = [np.nan_to_num(abs(x.mix.value) + abs(x.effect.value)) for x in splits]
        return [self._told(comparisons[at], j) for j, at in enumerate(np.argmax(sizes, axis=0))]

    def figures(self, comparisons: Sequence[Comparison]) -> list[go.Figure]:
        """The split of the pair that changed most, and the curves behind its largest changes."""
        faulty = [x for x in comparisons if alarming(self.binned, self._pair(x), len(comparisons))]
        if not (changed := [each for each in comparisons if each.outcome == "found"] or faulty):
            return []
        pair = self._pair(max(changed, key=lambda each: each.lines[0].moved))
        features = notable(self.binned, pair, len(comparisons))[:_MOST_CURVES]
        return [parts(self.binned, [pair]), *(curves(self.binned, j, pair) for j in features)]

    def tables(self, comparisons: Sequence[Comparison]) -> dict[str, pl.DataFrame]:
        """The tables to export, with their labels."""
        tables = {"dependence": self.binned.dependence_table()}
        if comparisons:
            tables["split"] = self.binned.split_table([*map(self._pair, comparisons)])
        return {name: self.binned.analysis.named(table) for name, table in tables.items()}
