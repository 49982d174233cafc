"""A summary's tables, in Polars and with regimes as positions."""

import zlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import combinations, pairwise
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from .._base import (
    MAX_PAIR_CELLS,
    MAX_PAIRS,
    MAX_RANK_TESTS,
    RegimelensError,
    check_limit,
    listing,
    option,
)
from .._engines import LABEL_COLUMNS
from .._stats import (
    Blocks,
    Bools,
    Change,
    Floats,
    Inputs,
    Moments,
    Predicted,
    Profile,
    agreement,
    average_ranks,
    compare,
    intervals,
    ndcg,
    planning,
    rank_correlation,
    rank_matrix,
)
from .._sums import (
    KEY_SEPARATOR,
    Period,
    Record,
    are_periods,
    as_day,
    calendar_of,
    has_order,
    link_of,
    series,
    unit_of,
)
from . import tables
from .accuracy import Accuracy
from .options import Thresholds, check_bands, fraction

Pair = tuple[int, int]


def listed(baseline: Any) -> list[Any] | None:
    """A baseline's labels, if it is a list of them. A tuple is one label of several keys."""
    several = isinstance(baseline, list) or (
        np.ndim(baseline) == 1 and not isinstance(baseline, tuple)
    )
    return list(baseline) if several else None


@dataclass(frozen=True)
class Analysis:
    """The statistics of one record. See `Summary` for the meaning of the options.

    Attributes:
        record: The sums.
        pooled_from: If a baseline was pooled, the analysis before that, and the position that each
            of its regimes has in this one.
    """

    record: Record
    pooled_from: tuple["Analysis", Sequence[int]] | None = None

    @property
    def features(self) -> Sequence[str]:
        """The features' names."""
        return self.record.features

    @property
    def labels(self) -> Sequence[Any]:
        """The regimes' labels."""
        return self.record.labels

    @property
    def rows(self) -> int:
        """The number of rows in all. Those that several versions explained count once."""
        sums = self.record.moments
        again = [regime for _, *others in self.record.on_same_rows for regime in others]
        return int(sums.rows[~np.isin(sums.regime, again)].sum())

    @property
    def present(self) -> Bools:
        """Regimes × features: whether all of a regime's rows have the feature."""
        return self.record.present

    @property
    def is_complete(self) -> bool:
        """Whether every row has every feature."""
        return bool(self.record.present.all()) and not self.record.partial

    @property
    def has_segments(self) -> bool:
        """Whether the rows were summed with `by`."""
        return self.record.by is not None

    @property
    def is_cut(self) -> bool:
        """Whether the extract held only each row's top values."""
        return self.record.cut

    @property
    def has_order(self) -> bool:
        """Whether the order of the regimes follows from their labels or times."""
        return has_order(self.record)

    @cached_property
    def has_periods(self) -> bool:
        """Whether the regimes follow each other in time."""
        return are_periods(self.record)

    @cached_property
    def calendar(self) -> Sequence[Period] | None:
        """The days, weeks, months, quarters or years that the labels name, if all do."""
        return calendar_of(self.record.labels)

    @cached_property
    def series(self) -> list[list[int]]:
        """The runs of regimes that follow each other: one, or one for each segment."""
        return series(self.record)

    @cached_property
    def _next(self) -> dict[int, int]:
        return dict(pair for run in self.series for pair in pairwise(run))

    def follows(self, first: int, second: int) -> bool:
        """Whether the second regime comes directly after the first, in the same series."""
        return self._next.get(first) == second

    def only(self, regimes: Sequence[int]) -> "Analysis":
        """The analysis of some of the regimes."""
        return Analysis(self.record.only(regimes))

    def of_cells(self, cells: Bools) -> "Analysis | None":
        """The analysis of some cells' rows, in the regimes that have any."""
        if (record := self.record.of_cells(cells)) is None or self.pooled_from is None:
            return Analysis(record) if record else None
        whole, positions = self.pooled_from
        before, own = whole.of_cells(cells), Analysis(record)
        assert before is not None
        labels = (self.labels[positions[whole.position(label)]] for label in before.labels)
        return Analysis(record, (before, [*map(own.position, labels)]))

    @cached_property
    def profiles(self) -> list[Profile]:
        """Each regime's estimates, with NaN for the features that it lacks."""
        return [p.without(~has) for p, has in zip(self._zeroed, self.record.present, strict=True)]

    @cached_property
    def blocks(self) -> list[Sequence[Blocks]]:
        """Each regime's blocks in each margin."""
        margins = [
            [
                Blocks(
                    own,
                    margin.in_time,
                    ids=margin.basis not in ("rows", "fits"),
                    same_rows=self.record.has_versions,
                    of_fits=margin.basis == "fits",
                    dated=margin.basis == "timestamps",
                )
                for own in margin.moments.by_regime()
            ]
            for margin in self.record.margins
        ]
        return list(zip(*margins, strict=True))

    @cached_property
    def cell_lines(self) -> list[list[Moments]]:
        """The same blocks, split by cell if there are segments."""
        margins = (margin.lines.by_regime() for margin in self.record.margins)
        return [*map(list, zip(*margins, strict=True))]

    @cached_property
    def _zeroed(self) -> list[Profile]:
        return [Profile.of(blocks) for blocks in self.blocks]

    @cached_property
    def unit(self) -> str:
        """That of the SHAP values, if their scale names one."""
        return unit_of(self.record.about.scale)

    @cached_property
    def predicted(self) -> Predicted:
        """What is known of each regime's predictions."""
        return Predicted.of(self.record.moments.pooled(), link_of(self.record.about.scale))

    @cached_property
    def accuracy(self) -> Accuracy:
        """What the outcomes say of each regime."""
        return Accuracy(self.record, self.blocks)

    @cached_property
    def inputs(self) -> Inputs:
        """What is known of each regime's inputs."""
        return Inputs.of(self.record.moments.pooled(), self.present)

    @cached_property
    def has_inputs(self) -> bool:
        """Whether any input was summed."""
        return bool(self.record.moments.of("input_present").size) and bool(
            np.isfinite(self.inputs.missing).any()
        )

    @property
    def further_tables(self) -> list[str]:
        """Those of `Review.table` for which there are sums."""
        record = self.record
        has_sums = {
            "inputs": self.has_inputs,
            "performance": record.has_outcomes,
            "slopes": record.has_outcomes and record.products is not None,
            "bridge": record.signed and not record.cut,
        }
        return [name for name, has in has_sums.items() if has]

    def inputs_table(self) -> pl.DataFrame:
        """The table of `Summary.inputs`."""
        if not self.has_inputs:
            raise RegimelensError(
                "This summary has no sums of the inputs. Summarise the inputs with "
                f"{option('model')}, or keep each one, such as 'age', beside its 'shap_age'."
            )
        features, regimes = list(self.features), range(len(self.names))
        parts = [(regime, features, *self.inputs.take(regime)[:-1]) for regime in regimes]
        return tables.stack(tables.INPUTS, parts, len(features))

    @cached_property
    def names(self) -> list[str]:
        """The labels as text."""
        return [str(label) for label in self.record.labels]

    def named(self, table: pl.DataFrame) -> pl.DataFrame:
        """Replace a table's positions by the labels as text."""
        return with_names(table, self.names)

    @cached_property
    def _places(self) -> list[dict[Any, int]]:
        """The position of each label: as it is, as text, and as text with midnights as days."""
        labels = self.record.labels
        spellings = labels, self.names, [str(as_day(label)) for label in labels]
        return [{key: place for place, key in [*enumerate(keys)][::-1]} for keys in spellings]

    def position(self, label: Any) -> int:
        """Find a regime by its label, or by that label as text."""
        text = KEY_SEPARATOR.join(map(str, label)) if isinstance(label, tuple) else str(label)
        own = label if isinstance(label, Hashable) else text
        # pandas holds a day as its midnight, so either stands for the other.
        for places, key in zip(self._places, (own, text, str(as_day(label))), strict=True):
            if key in places:
                return places[key]
        raise RegimelensError(
            f"There is no regime {text!r}. The regimes are: {listing(self.names)}."
        )

    def pooling(self, baseline: Any) -> tuple["Analysis", Any]:
        """For a list of labels, an analysis in which they are one regime, and its label as text."""
        if (given := listed(baseline)) is None:
            return self, baseline
        if not (pooled := sorted({self.position(label) for label in given})):
            raise RegimelensError("The baseline is an empty list. Give at least one label.")
        if len(pooled) == 1:
            return self, given[0]
        if len(pooled) == len(self.names):
            raise RegimelensError("The baseline lists every regime, which leaves none to compare.")
        names = [self.names[position] for position in pooled]
        label = " + ".join(names if len(names) <= 4 else [names[0], "…", names[-1]])
        members = set(names)
        while label in self.names:
            label += " (pooled)"
        regimes = [(label if name in members else name,) for name in self.names]
        record = replace(self.record, by_appearance=True).relabelled(regimes)
        position = {str(name): at for at, name in enumerate(record.labels)}
        return Analysis(record, (self, [position[name] for (name,) in regimes])), label

    def pairs(self, baseline: Any = None, consecutive: bool = False) -> list[Pair]:
        """The pairs of regimes to compare."""
        regimes = range(len(self.names))
        if baseline is not None and consecutive:
            raise RegimelensError(
                f"Give a baseline or {option('consecutive', True, flag='--consecutive')}, not both."
            )
        count = len(regimes) - 1
        # Versions are set against each other only where they explained the same rows.
        rivals: Sequence[Sequence[int]] = self.record.on_same_rows or [regimes]
        if baseline is None and not consecutive:
            count = sum(len(own) * (len(own) - 1) // 2 for own in rivals)
        remedy = "Compare with a baseline, or consecutive regimes, or use fewer regimes."
        check_limit(count, MAX_PAIRS, "pairs of regimes", remedy)
        check_limit(count * len(self.record.features), MAX_PAIR_CELLS, "pairs × features", remedy)
        if consecutive:
            return list(self._next.items())
        if baseline is None:
            return [pair for own in rivals for pair in combinations(own, 2)]
        base = self.position(baseline)
        return [(base, other) for other in regimes if other != base]

    def compare(self, pairs: Sequence[Pair], confidence: float) -> list[Change]:
        """Test the pairs as one family. A feature that either regime lacks is NaN in both."""
        return [
            replace(change, a=change.a.without(odd), b=change.b.without(odd))
            for change, odd in zip(
                self.on_shared_features(pairs, confidence), map(self.lacking, pairs), strict=True
            )
        ]

    def lacking(self, pair: Pair) -> Bools:
        """The features that one of two regimes lacks, or both."""
        absent = self.record.absent
        return np.zeros(0, dtype=bool) if absent is None else absent[pair[0]] | absent[pair[1]]

    def sides(self, pair: Pair, *, drop: bool = False) -> tuple[Profile, Profile]:
        """Two regimes with the features that both have. The others are 0 in both, or dropped."""
        a, b = (self._zeroed[x].ignoring(self.lacking(pair), drop=drop) for x in pair)
        return a, b

    def on_shared_features(
        self, pairs: Sequence[Pair], confidence: float, *, drop: bool = False
    ) -> list[Change]:
        """Compare the `sides` of each pair."""
        sides = [self.sides(pair, drop=drop) for pair in pairs]
        return compare(sides, 1 - fraction(confidence, "confidence"))

    def importance(
        self, confidence: float = 0.95, simultaneous: bool = False, *, ranked: int | None = None
    ) -> pl.DataFrame:
        """The table of `Summary.importance`, with rank sets for so many leaders or for all."""
        alpha, record = 1 - fraction(confidence, "confidence"), self.record
        self._check_rank_tests(min(ranked or len(record.features), len(record.features)))
        sign = 1 if record.signed else np.nan
        parts = [
            (
                position,
                list(record.features),
                p.importance,
                *intervals.importance_interval(p, alpha),
                p.share,
                *intervals.share_interval(p, alpha),
                p.ranks,
                *intervals.rank_set(
                    p,
                    alpha,
                    simultaneous=simultaneous,
                    only=np.argsort(p.ranks)[:ranked] if ranked else None,
                ),
                p.signed_mean * sign,
                p.std * sign,
                p.n_effective,
                p.reliable,
                *(p.coverage, p.importance, p.importance + p.cut_bound),
            )
            for position, p in enumerate(self.profiles)
        ]
        columns = (*tables.IMPORTANCE, *tables.TOP_K) if record.cut else tables.IMPORTANCE
        return tables.stack(columns, parts, len(record.features))

    def _check_rank_tests(self, features: int) -> None:
        tests = len(self.names) * features * len(self.record.features)
        remedy = "Group or select features, or use per_regime_importance, which gives no rank sets."
        check_limit(tests, MAX_RANK_TESTS, "rank tests (regimes × features²)", remedy)

    @np.errstate(invalid="ignore")
    def global_importance(self) -> pl.DataFrame:
        """The table of `Summary.global_importance`."""
        record, sums = self.record, self.record.moments
        present = record.present[sums.regime]
        weight = sums.weight.sum() if record.absent is None else sums.weight @ present
        totals = (sums.pooled().floored if record.bracketed else sums.absolute).sum(axis=0)
        mean = totals / weight
        # Means over different rows do not add up to a whole.
        parts = mean if record.absent is None else np.where(np.isnan(mean), np.nan, totals)
        ranks = np.where(np.isnan(mean), np.nan, average_ranks(np.nan_to_num(mean, nan=-1)))
        part = [list(record.features), mean, parts / np.nansum(parts), ranks]
        columns: tuple[str, ...] = ("feature", "importance", "share", "rank")
        if record.cut:
            columns += tables.TOP_K
            part += [
                sums.reported.sum(0, where=present) / (sums.rows @ present),
                mean,
                mean + sums.cut_bound.sum(0) / weight,
            ]
        return tables.stack(columns, [part], len(mean))

    def sample_sizes(self, small_sample_threshold: int = 10) -> pl.DataFrame:
        """The table of `Summary.sample_sizes`."""
        sizes = tables.sizes_table([p.rows for p in self.profiles], small_sample_threshold)
        effective = tables.stack(["n_effective"], [[p.typical_n_effective] for p in self.profiles])
        return sizes.hstack(effective)

    def stability_matrix(self) -> Floats:
        """Spearman's rho of every two regimes."""
        count = len(self.names)
        check_limit(count * (count - 1) // 2, MAX_PAIRS, "pairs of regimes", "Use fewer regimes.")
        importance = self.record.moments.pooled().importance
        return rank_matrix(np.where(self.record.present, importance, np.nan))

    def stability(
        self,
        pairs: Sequence[Pair],
        thresholds: Thresholds,
        bands: tuple[float, float] = (0.6, 0.3),
        small_sample_threshold: int = 10,
    ) -> pl.DataFrame:
        """The table of `Summary.stability`."""
        check_bands(bands)

        # Seeded by label, a regime's draws do not depend on the engine's order of regimes.
        def draw(position: int, profile: Profile) -> agreement.Jitter | None:
            seed = zlib.crc32(self.names[position].encode(errors="replace"))
            return agreement.Jitter.of(profile, seed)

        @lru_cache(maxsize=max(50_000 // len(self.record.features), 2))
        def jitter(position: int) -> agreement.Jitter | None:
            return draw(position, self.profiles[position])

        parts, changes = [], self.on_shared_features(pairs, thresholds.confidence, drop=True)
        for (a, b), change in zip(pairs, changes, strict=True):
            narrowed = self.lacking((a, b)).any()
            draws = (draw(a, change.a), draw(b, change.b)) if narrowed else (jitter(a), jitter(b))
            rho = float(rank_correlation(change.a.ranks, change.b.ranks))
            parts.append(
                (
                    *(a, b, rho),
                    *agreement.rho_range(change, *draws),
                    agreement.band(rho, *bands),
                    ndcg(change.a.importance, change.b.ranks) if change.b.total else np.nan,
                    *(change.shift, *change.shift_interval),
                    *change.magnitude(),
                    *(change.p_value, change.verdict(thresholds.tolerance, thresholds.min_ratio)),
                    min(change.a.rows, change.b.rows) < small_sample_threshold,
                )
            )
        return tables.stack(tables.STABILITY, parts)

    def changes(self, pairs: Sequence[Pair], confidence: float = 0.95) -> pl.DataFrame:
        """The table of `Summary.changes`."""
        features = list(self.record.features)
        parts = [
            (
                *(*pair, features, *(self.profiles[position].importance for position in pair)),
                *c.ratio(),
                *(c.a.share, c.b.share, c.share_change, *c.share_change_interval()),
                *(c.a.ranks, c.b.ranks, c.p_values),
                np.where(np.isnan(c.p_values), np.nan, c.p_values <= c.alpha),
            )
            for pair, c in zip(pairs, self.compare(pairs, confidence), strict=True)
        ]
        return tables.stack(tables.CHANGES, parts, len(features))

    def rows_needed(
        self, precision: float | None = None, top_k: int | None = None, confidence: float = 0.95
    ) -> pl.DataFrame:
        """The table of `Summary.rows_needed`."""
        alpha, count = 1 - fraction(confidence, "confidence"), len(self.record.features)
        needs = []
        if precision is not None or top_k is None:
            within = fraction(0.1 if precision is None else precision, "precision")
            needs.append([planning.rows_for_precision(p, within, alpha) for p in self.profiles])
        if top_k is not None:
            if not isinstance(top_k, Integral) or not 1 <= top_k < count:
                raise RegimelensError(
                    f"{option('top_k', flag='--top')} must be at least 1 and less than the "
                    f"{count} features, not {top_k!r}."
                )
            self._check_rank_tests(top_k)
            needs.append([planning.rows_for_top(p, top_k, alpha) for p in self.profiles])
        # Of a sample, only the rows that were explained have narrowed the intervals.
        explained = [p.size / p.rows if self.record.sampled else 1 for p in self.profiles]
        needed = np.maximum(np.ceil(np.max(needs, axis=0) * explained), 2)
        parts = [(position, p.rows, needed[position]) for position, p in enumerate(self.profiles)]
        return tables.stack(("regime", "n_observations", "rows_needed"), parts)


def with_names(table: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Replace a table's positions of regimes by these names."""
    labels = pl.Series(values=names)
    return table.with_columns(labels.gather(table[c]).alias(c) for c in LABEL_COLUMNS if c in table)
