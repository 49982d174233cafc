"""What a scan leaves of the rows, and a summary keeps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from .._base import MAX_SUMS, check_size
from .._stats import BLOCKS, FEWEST_BLOCKS, Bools, Floats, Ints, Moments, row_buckets, settle
from . import weights
from .about import About, pooled
from .keys import Key, Regime, label_of
from .segments import Segmentation

# What blocks are made of. Summaries merge only if this is the same.
Basis = Literal["rows", "timestamps", "numbers", "integer_clusters", "text_clusters", "fits"]


@dataclass(frozen=True)
class Margin:
    """All the rows, summed by regime and one kind of block.

    Attributes:
        basis: What the blocks are made of.
        column: The column that made them.
        lines: The sums, with each block split by cell if there are segments.
    """

    basis: Basis
    column: str
    lines: Moments

    @cached_property
    def moments(self) -> Moments:
        """The sums of whole blocks."""
        return self.lines if self.lines.cell is None else self.lines.pooled(self.lines.block)

    @property
    def in_time(self) -> bool:
        """Whether the blocks are slices of time."""
        return self.basis in ("timestamps", "numbers")


class Partial(NamedTuple):
    """A feature that only some rows of a pooled regime have.

    Attributes:
        weight: That of the rows that have it.
        absolute: Their Σw|x|.
        periods: How many of the pooled periods have it, and how many there are. None if it comes
            or goes within one of them.
    """

    weight: float
    absolute: float
    periods: tuple[int, int] | None

    @property
    def importance(self) -> float:
        """Over the rows that have it."""
        return self.absolute / self.weight if self.weight else 0.0


@dataclass(frozen=True, kw_only=True)
class Record:
    """Block sums, and all that is needed to read them.

    Attributes:
        keys: What the values in a regime stand for.
        regimes: The regimes, in order. `moments.regime` points into them.
        features: The features, in order.
        margins: The sums. Of two margins, the first is by time and the second by cluster. One
            by the fits of model versions comes after all others.
        weighted: Whether rows had weights.
        signed: False if the classes' magnitudes were added, which leaves no sign.
        dropped: The number of rows that were left out.
        dropped_why: Those rows by their reasons, in words. This is not stored.
        by_appearance: Whether regimes keep the order given, rather than that of time or label.
        starts: Each regime's first time, if known. It orders periods whose blocks are not of time.
        origins: How each regime's values were made.
        absent: Regimes × features, True where some of the regime's rows lack the feature. Those
            sums are 0, and must be shown as not known. None if no feature is absent.
        partial: By label as text and by feature, the absent ones that some of the regime's rows do
            have. This is not stored.
        products: Regimes × features × features, as `products.py` describes them, with NaN for a
            regime in which they were not summed. None if they were in none.
        weight_factor: What extreme weights were multiplied by. This is not stored.
        by: The columns and cells by which the blocks are split, if they are.
        is_segment: Whether these are some cells of a larger record. This is not stored.
    """

    keys: Sequence[Key]
    regimes: Sequence[Regime]
    features: Sequence[Any]
    margins: Sequence[Margin]
    weighted: bool
    signed: bool
    dropped: int
    by_appearance: bool
    starts: Floats | None
    origins: Sequence[About]
    absent: Bools | None = None
    partial: Mapping[str, Mapping[str, Partial]] = field(default_factory=dict)
    products: Floats | None = None
    weight_factor: float = 1.0
    dropped_why: str = ""
    by: Segmentation | None = None
    is_segment: bool = False

    @cached_property
    def labels(self) -> list[Any]:
        """What results call each regime."""
        return [label_of(regime) for regime in self.regimes]

    @property
    def present(self) -> Bools:
        """Regimes × features, True where the feature's importance is known."""
        shape = len(self.labels), len(self.features)
        return np.ones(shape, dtype=bool) if self.absent is None else ~self.absent

    @property
    def about(self) -> About:
        """How the values of all regimes were made."""
        return pooled(self.origins)

    @property
    def moments(self) -> Moments:
        """The sums of the first margin. Every margin gives the same estimates."""
        return self.margins[0].moments

    @property
    def row_margins(self) -> list[Margin]:
        """The margins whose blocks are sets of rows."""
        return [margin for margin in self.margins if margin.basis != "fits"]

    @property
    def has_fits(self) -> bool:
        """Whether any model version is the mean of several fits."""
        return self.margins[-1].basis == "fits"

    @property
    def has_versions(self) -> bool:
        """Whether the last key names models that explained the same rows."""
        return self.keys[-1].kind == "version"

    @cached_property
    def on_same_rows(self) -> list[list[int]]:
        """The regimes that differ only in their version, where there are several."""
        groups: dict[Regime, list[int]] = {}
        for place, regime in enumerate(self.regimes if self.has_versions else ()):
            groups.setdefault(regime[:-1], []).append(place)
        return [own for own in groups.values() if len(own) > 1]

    def share_rows(self, first: int, second: int) -> bool:
        """Whether two regimes are versions that explained the same rows."""
        return self.has_versions and self.regimes[first][:-1] == self.regimes[second][:-1]

    @property
    def cut(self) -> bool:
        """Whether values were cut off by a top-k extract."""
        return bool(np.any(self.moments.reported < self.moments.rows[:, None]))

    @property
    def sampled(self) -> bool:
        """Whether the sums are scaled up from a sample. With weights, that cannot be told."""
        return not self.weighted and bool(np.any(self.moments.weight_squared > self.moments.weight))

    @property
    def bracketed(self) -> bool:
        """Whether any SHAP values are sampled, so that their importance has a bracket."""
        return bool(self.moments.of("below").size or self.moments.of("bin_bracket").size)

    @property
    def has_outcomes(self) -> bool:
        """Whether outcomes were given, even if none has arrived."""
        return bool(np.isfinite(self.moments.of("outcome_rows")).any())

    def check_storable(self) -> None:
        """Refuse sums that, once stored, would be merged with others on another scale."""
        weights.check_storable(self.weight_factor)

    def partly(self, regime: int) -> Mapping[str, Partial]:
        """The features that only some of a regime's rows have."""
        return self.partial.get(str(self.labels[regime]), {})

    def settled(self, most: int = BLOCKS) -> Self:
        """Put the regimes in order and the blocks on their final grid, of about `most` a regime."""
        margins, starts = [], self.starts
        buckets = min(row_buckets(len(self.labels), self.margins[0].lines.breadth), most)
        for margin in self.margins:
            moments = margin.lines
            if margin.basis == "rows":
                block = moments.block % buckets
                moments = replace(moments, block=block).pooled(block, by_cell=True)
            elif margin.basis == "fits":
                moments = moments.pooled(moments.block, by_cell=True)
            else:
                moments = settle(moments, in_time=margin.in_time, most=most)
            if margin.in_time:
                starts = moments.block[np.unique(moments.regime, return_index=True)[1]]
            sums = len(moments.rows) * moments.breadth
            if self.by and sums > MAX_SUMS and most > FEWEST_BLOCKS:
                return self.settled(most // 2)
            check_size(len(self.labels), sums)
            margins.append(replace(margin, lines=moments))
        record = replace(self, features=[*map(str, self.features)], margins=margins, starts=starts)
        if starts is not None or not self.by_appearance:
            record = record.sorted(np.zeros(len(self.labels)) if starts is None else starts)
        return record._by_version() if record.has_versions else record

    def _by_version(self) -> Self:
        """Put the versions that explained the same rows side by side, as they were given."""
        rows = list(dict.fromkeys(regime[:-1] for regime in self.regimes))
        versions = list(dict.fromkeys([*self.keys[-1].order, *(x[-1] for x in self.regimes)]))
        first = {own: place * len(versions) for place, own in enumerate(rows)}
        return self.sorted(np.array([first[x[:-1]] + versions.index(x[-1]) for x in self.regimes]))

    def sorted(self, places: Floats) -> Self:
        """Order the regimes by one number each, then by label."""
        order = in_order(range(len(self.labels)), places, self.labels)
        if order == sorted(order):
            return self
        return self.renumbered(np.argsort(order), [self.regimes[index] for index in order])

    def renumbered(self, places: Ints, regimes: Sequence[Regime]) -> Self:
        """Move each regime to a place among new ones, or with −1 drop it. Blocks are sorted."""
        labels = [label_of(regime) for regime in regimes]
        absent = None
        if self.absent is not None and self.absent[places >= 0].any():
            absent = np.zeros((len(labels), len(self.features)), dtype=bool)
            np.logical_or.at(absent, places[places >= 0], self.absent[places >= 0])
        members: dict[int, list[About]] = {}
        for place, origin in zip(places.tolist(), self.origins, strict=True):
            members.setdefault(place, []).append(origin)
        groups = (members[place] for place in range(len(labels)))
        origins = [own[0] if len(own) == 1 else pooled(own) for own in groups]
        margins = []
        for margin in self.margins:
            moments = replace(margin.lines, regime=places[margin.lines.regime])
            order = np.lexsort((moments.block, moments.regime))
            moments = moments.take(order[moments.regime[order] >= 0])
            if absent is not None:
                moments = moments.zeroed(absent[moments.regime])
            margins.append(replace(margin, lines=moments))
        starts = None if self.starts is None else earliest(self.starts, places, len(labels))
        return replace(
            self,
            regimes=regimes,
            margins=margins,
            starts=starts,
            absent=absent,
            partial=self._partial_at(places, labels),
            origins=origins,
            products=self._products_at(places, len(labels), absent),
        )

    def _products_at(self, places: Ints, regimes: int, absent: Bools | None) -> Floats | None:
        if self.products is None:
            return None
        products = np.zeros((regimes, *self.products.shape[1:]))
        for regime in np.flatnonzero(places >= 0).tolist():
            products[places[regime]] += self.products[regime]
        if absent is not None:
            products *= ~(absent[:, :, None] | absent[:, None, :])
        return products

    def _partial_at(self, places: Ints, labels: Sequence[Any]) -> dict[str, Mapping[str, Partial]]:
        """What is partly present once the regimes are at these places."""
        if self.absent is None and not self.partial:
            return {}
        found = {}
        for place, label in enumerate(labels):
            group = np.flatnonzero(places == place).tolist()
            if own := self.partly(group[0]) if len(group) == 1 else self._partial_in(group):
                found[str(label)] = own
        return found

    def _partial_in(self, group: list[int]) -> dict[str, Partial]:
        """The features that some rows of these regimes have, and others lack."""
        present, sums = self.present[group], self.moments
        distinct = {str(self.labels[regime]): regime for regime in group}
        pieces: dict[str, list[Partial]] = {}
        for regime in distinct.values():
            for name, piece in self.partly(regime).items():
                pieces.setdefault(name, []).append(piece._replace(periods=None))
        for j in np.flatnonzero(present.any(axis=0) & ~present.all(axis=0)).tolist():
            lines = np.isin(sums.regime, np.compress(present[:, j], group))
            periods = (
                (int(present[:, j].sum()), len(group)) if len(distinct) == len(group) else None
            )
            piece = Partial(sums.weight[lines].sum(), sums.absolute[lines, j].sum(), periods)
            pieces.setdefault(self.features[j], []).append(piece)
        return {
            name: Partial(sum(x.weight for x in own), sum(x.absolute for x in own), own[0].periods)
            for name, own in pieces.items()
        }

    def only(self, regimes: Sequence[int]) -> Self:
        """Keep some regimes, with the features and models that they have."""
        places = np.full(len(self.labels), -1)
        places[list(regimes)] = np.arange(len(regimes))
        kept = self.renumbered(places, [self.regimes[index] for index in regimes])
        if kept.absent is None:
            return kept
        return kept.with_features(np.flatnonzero(~kept.absent.all(axis=0)).tolist())

    def of_cells(self, chosen: Bools) -> Self | None:
        """The record of some cells' rows, in the regimes where those have weight; None if nowhere.

        The products of features are kept only for whole regimes, so it has none.
        """
        margins = []
        for margin in self.margins:
            assert margin.lines.cell is not None
            margins.append(replace(margin, lines=margin.lines.take(chosen[margin.lines.cell])))
        lines = margins[0].lines
        kept = np.flatnonzero(np.bincount(lines.regime, lines.weight)).tolist()
        if not kept:
            return None
        record = replace(
            self, margins=margins, products=None, partial={}, dropped=0, is_segment=True
        )
        return record if len(kept) == len(self.labels) else record.only(kept)

    def with_features(self, order: Sequence[int]) -> Self:
        """Pick or reorder the features."""
        absent = ~self.present[:, order]
        return replace(
            self,
            features=[self.features[index] for index in order],
            margins=[replace(m, lines=m.lines.with_features(order)) for m in self.margins],
            absent=absent if absent.any() else None,
            products=None if self.products is None else self.products[:, order][:, :, order],
        )

    def renamed(self, regimes: Sequence[Regime]) -> Self:
        """The same regimes, in the same order, with other values of their keys."""
        pairs = zip(self.labels, regimes, strict=True)
        names = {str(old): str(label_of(new)) for old, new in pairs}
        partial = {names.get(name, name): own for name, own in self.partial.items()}
        return replace(self, keys=self._keys_for(regimes), regimes=regimes, partial=partial)

    def relabelled(self, regimes: Sequence[Regime]) -> Self:
        """Say what each regime becomes. Those that become the same one are pooled."""
        place = {regime: index for index, regime in enumerate(dict.fromkeys(regimes))}
        together = self.renumbered(np.array([place[regime] for regime in regimes]), list(place))
        return replace(together, keys=self._keys_for(regimes)).settled()

    def _keys_for(self, regimes: Sequence[Regime]) -> Sequence[Key]:
        """Nothing is known of the keys of regimes that have another number of them."""
        count = len(regimes[0])
        return self.keys if count == len(self.keys) else [Key()] * count


def earliest(times: Floats, owner: Ints, owners: int) -> Floats:
    """The least time of each owner. An owner of −1 is none."""
    least = np.full(owners, np.inf)
    np.fmin.at(least, owner[owner >= 0], times[owner >= 0])
    return least


def in_order(indices: Sequence[int], places: Floats, labels: Sequence[Any]) -> list[int]:
    """Sort by first time or appearance, then by label: as text, if labels cannot be compared."""
    try:
        return sorted(indices, key=lambda index: (places[index], labels[index]))
    except TypeError:
        return sorted(indices, key=lambda index: (places[index], str(labels[index])))
