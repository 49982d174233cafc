"""The small table of sums that stands between the engines and the statistics."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

Shape = Literal["block", "feature", "bin"]
Merge = Literal["add", "centred", "least", "greatest"]

# What each merge rule gives for no rows at all.
OF_NO_ROWS: Mapping[Merge, float] = {
    "add": 0.0,
    "centred": 0.0,
    "least": np.inf,
    "greatest": -np.inf,
}
_POOLING = {"add": np.add, "centred": np.add, "least": np.minimum, "greatest": np.maximum}
_OF_A_LINE = ("regime", "block", "width", "rows", "weight", "weight_squared")


@dataclass(frozen=True)
class Summed:
    """One kind of sum, as far as its arrays are concerned.

    Attributes:
        name: What `Moments.of` finds it by.
        shape: What its columns stand for: the block as a whole (one column), the features, or
            the bins of one feature after another.
        merge: How the sums of two sets of rows give that of both. "centred" is a sum of squares
            about a mean.
        mean: For "centred", the name of the plain sum that gives that mean.
        among: For "centred", the name of the sum that gives the weight of its rows, if those are
            not all rows.
        default: What stands in for rows that were summed without it. NaN is "not known".
    """

    name: str
    shape: Shape = "feature"
    merge: Merge = "add"
    mean: str = ""
    among: str = ""
    default: float = field(default=np.nan, compare=False)


@dataclass(frozen=True)
class Moments:
    """Sums over the rows of each block of each regime: one line per block.

    With w a row's weight (1 by default):

    Attributes:
        regime: The position of the line's regime among the labels.
        block: What identifies the block: its first time, its cluster or its bucket.
        width: The grid that the block lies on: the length of a slice of time, or the number of
            buckets. It is 0 for a single time or cluster, which fits every grid.
        rows: The number of rows.
        weight: Σw.
        weight_squared: Σw².
        sums: A matrix for each kind of sum that the scan made.
        bins: The number of bins of each feature, if any sums are by bin.
        cell: If the blocks are split by segment, the position of each line's cell.
    """

    regime: Ints
    block: Floats
    width: Floats
    rows: Ints
    weight: Floats
    weight_squared: Floats
    sums: Mapping[Summed, Floats]
    bins: tuple[int, ...] = ()
    cell: Ints | None = None

    def of(self, name: str) -> Floats:
        """The sums of that name. They have no columns if the scan had no need of them."""
        for kind, sums in self.sums.items():
            if kind.name == name:
                return sums
        return np.empty((len(self.rows), 0))

    @property
    def absolute(self) -> Floats:
        """Σw|x|, with x a feature's SHAP value."""
        return self.of("absolute")

    @property
    def signed(self) -> Floats:
        """Σwx."""
        return self.of("signed")

    @property
    def centred(self) -> Floats:
        """Σw(x − mean)², about the block's own mean."""
        return self.of("centred")

    @property
    def reported(self) -> Floats:
        """In a top-k extract, the number of rows that report the feature."""
        unreported = self.of("unreported")
        return np.asarray(self.rows[:, None] - unreported) if unreported.size else unreported

    @property
    def cut_bound(self) -> Floats:
        """In a top-k extract, the most that the other rows can add to `absolute`."""
        return self.of("cut_bound")

    @property
    def importance(self) -> Floats:
        """Mean |x| of each line."""
        return mean_of(self.floored, self.weight)

    @property
    def floored(self) -> Floats:
        """`absolute`, raised to |Σwx| where sampling has put it below what it can truly be."""
        if not self.of("below").size:
            return self.absolute
        return np.maximum(self.absolute, np.abs(self.signed))

    @property
    def scatter(self) -> Floats:
        """`centred`, without what the noise of sampled values adds to it."""
        noise = self.of("noise")
        return np.maximum(self.centred - noise, 0) if noise.size else self.centred

    @property
    def features(self) -> int:
        """The number of features."""
        return len(self.bins) or self.absolute.shape[1]

    @property
    def breadth(self) -> int:
        """What one line counts for towards the limit on sums."""
        return breadth_of(self.sums, self.features, self.bins)

    def owners(self, kind: Summed) -> Ints:
        """The feature to which each column of some sums belongs."""
        if kind.shape == "bin":
            return np.repeat(np.arange(self.features), self.bins)
        return np.arange(self.features if kind.shape == "feature" else 0)

    def take(self, lines: Ints | Bools | slice) -> Self:
        """Keep some lines."""
        sums = {kind: own[lines] for kind, own in self.sums.items()}
        regime, block, width, rows, weight, squared = (getattr(self, x)[lines] for x in _OF_A_LINE)
        cell = None if self.cell is None else self.cell[lines]
        return type(self)(regime, block, width, rows, weight, squared, sums, self.bins, cell)

    def with_features(self, order: Sequence[int]) -> Self:
        """Pick or reorder the features."""

        def picked(kind: Summed, sums: Floats) -> Floats:
            if kind.shape == "block":
                return sums
            if kind.shape == "feature":
                return sums[:, order]
            owners = self.owners(kind)
            return np.hstack([sums[:, owners == feature] for feature in order])

        bins = tuple(self.bins[feature] for feature in order) if self.bins else ()
        return replace(self._with(picked), bins=bins)

    def zeroed(self, cells: Bools) -> Self:
        """Set some features' sums to 0, in all lines or by a matrix of lines × features."""

        def blanked(kind: Summed, sums: Floats) -> Floats:
            if kind.shape == "block":
                return sums
            return np.where(cells[..., self.owners(kind)], 0.0, sums)

        return self._with(blanked)

    def _with(self, change: Callable[[Summed, Floats], Floats]) -> Self:
        return replace(self, sums={kind: change(kind, own) for kind, own in self.sums.items()})

    def including(self, kinds: Collection[Summed]) -> Self:
        """Add the kinds of sum that these lines lack, with their defaults."""
        lacking = {
            kind: np.full((len(self.rows), len(self.owners(kind)) or 1), kind.default)
            for kind in kinds
            if kind not in self.sums
        }
        return replace(self, sums={**self.sums, **lacking}) if lacking else self

    def with_values(self, absolute: Floats, signed: Floats, centred: Floats) -> Self:
        """The same blocks, as if their rows had other values."""
        sums = {
            Summed("absolute"): absolute,
            Summed("signed"): signed,
            Summed("centred", merge="centred", mean="signed"): centred,
        }
        return replace(self, sums=sums, bins=())

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """Put the lines of several tables of the same features below each other."""
        kinds = dict.fromkeys(kind for part in parts for kind in part.sums)
        parts = [part.including(kinds) for part in parts]
        sums = {kind: np.concatenate([part.sums[kind] for part in parts]) for kind in kinds}
        lines = {name: np.concatenate([getattr(x, name) for x in parts]) for name in _OF_A_LINE}
        cells = [part.cell for part in parts if part.cell is not None]
        cell = np.concatenate(cells) if cells else None
        return cls(**lines, sums=sums, bins=parts[0].bins, cell=cell)

    def pooled(self, block: Floats | None = None, *, by_cell: bool = False) -> Self:
        """Add up the lines that share a regime and a `block` (default: each whole regime).

        The result is sorted by regime, then by `block`. Each pooled line is identified by the
        least of its parts' blocks, which for time slices is still its first time, and has that
        part's width. `by_cell` keeps any cells apart, each with the id of its whole block.
        """
        block = np.zeros(len(self.regime)) if block is None else block
        cell = self.cell if by_cell else None
        within = [self.block] if cell is None else [self.block, cell]
        order = np.lexsort((*within, block, self.regime))
        lines = replace(self, cell=cell).take(order)
        opens = np.r_[True, (np.diff(lines.regime) != 0) | (np.diff(block[order]) != 0)]
        if lines.cell is not None:
            ids = np.minimum.reduceat(lines.block, np.flatnonzero(opens))[np.cumsum(opens) - 1]
            opens[1:] |= np.diff(lines.cell) != 0
            lines = replace(lines, block=ids)
        if opens.all():
            return lines
        starts = np.flatnonzero(opens)
        whole = replace(
            lines.take(starts),
            rows=np.add.reduceat(lines.rows, starts),
            weight=np.add.reduceat(lines.weight, starts),
            weight_squared=np.add.reduceat(lines.weight_squared, starts),
            sums={x: _POOLING[x.merge].reduceat(own, starts) for x, own in lines.sums.items()},
        )
        for kind, squares in whole.sums.items():
            if kind.merge == "centred":
                # The spread between the parts' means joins the spread within them.
                weight = lines._weight_of(kind)
                means = mean_of(whole.of(kind.mean), whole._weight_of(kind))[np.cumsum(opens) - 1]
                offsets = mean_of(lines.of(kind.mean), weight) - means
                squares += np.add.reduceat(weight * offsets**2, starts)
        return whole

    def as_one_line(self) -> Self:
        """Add up all the lines, whatever their regime."""
        return replace(self, regime=np.zeros_like(self.regime)).pooled()

    def _weight_of(self, kind: Summed) -> Floats:
        return self.of(kind.among) if kind.among else self.weight[:, None]

    def by_regime(self) -> list[Self]:
        """Split lines that are sorted by regime."""
        edges = np.r_[0, np.flatnonzero(np.diff(self.regime)) + 1, len(self.regime)]
        return [self.take(slice(edges[i], edges[i + 1])) for i in range(len(edges) - 1)]


def breadth_of(kinds: Collection[Summed], features: int, bins: Sequence[int] = ()) -> int:
    """What one block counts for towards the limit on sums. A feature's own sums count as one."""
    shapes = [kind.shape for kind in kinds]
    by_feature = features if "feature" in shapes else 0
    return by_feature + shapes.count("bin") * sum(bins)


def mean_of(sums: Floats, weight: Floats) -> Floats:
    """Divide sums by the weight of their line, or each by its own. Without weight, both are 0."""
    divisor = np.where(weight > 0, weight, 1.0)
    return sums / (divisor[:, None] if divisor.ndim == 1 else divisor)
