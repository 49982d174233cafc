"""Some cells of two regimes, and how a mean changed among their rows.

Cells differ in their usual level, so a mean moves when the mix of cells does. Each cell's usual
level is therefore taken off first, and changes are those of what is left.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import linalg, sparse

from .means import Estimates, Means
from .moments import Bools, Floats, Ints, Moments
from .profile import Blocks

# A cell of so many rows keeps half of what its columns' levels leave of its own mean.
_SHRINKAGE = 10
# Columns' effects are not unique, since each column's levels cover all rows. This picks one set.
_RIDGE = 1e-10
# Rows that vary by less than this part of their values vary by rounding.
_ROUNDING = 1e-7

# Something summed: for each of the two regimes and each margin, a number on every line. Where it
# says so, several may be stacked along a first axis.
Summand = Sequence[Sequence[Floats]]


@dataclass(frozen=True)
class SplitBlocks:
    """One regime's blocks in one margin, split by cell.

    Attributes:
        whole: Says what kind of blocks they are.
        lines: Their sums by block and cell, of which only the rows and weights are read.
        cells: The number of cells.
    """

    whole: Blocks
    lines: Moments
    cells: int

    @property
    def cell(self) -> Ints:
        """Each line's cell."""
        assert self.lines.cell is not None
        return self.lines.cell

    @cached_property
    def block(self) -> Ints:
        """The position of each line's block."""
        return np.unique(self.lines.block, return_inverse=True)[1]

    @cached_property
    def blocks(self) -> Moments:
        """The rows and weights of the blocks."""
        return replace(self.lines, sums={}).pooled(self.lines.block)

    def by_cell(self, values: Any) -> Floats:
        """Add up a number of each line, or several stacked ones."""
        return np.asarray(self._adders[0] @ values.T, dtype=float).T

    @cached_property
    def _adders(self) -> tuple[Any, Any]:
        """Cells × lines and blocks × lines."""
        lines = np.arange(len(self.cell))
        first, second = (
            sparse.csr_array((np.ones(len(lines)), (groups, lines)), (count, len(lines)))
            for groups, count in ((self.cell, self.cells), (self.block, len(self.blocks.rows)))
        )
        return first, second

    def by_block(self, groups: Any, values: Floats) -> Floats:
        """Groups × blocks: the same for each row of a matrix that marks some cells."""
        shape = self.cells, len(self.blocks.rows)
        added: Any = groups @ sparse.csr_array((values, (self.cell, self.block)), shape)
        return np.asarray(added if isinstance(added, np.ndarray) else added.toarray())

    def errors(self, groups: Any, values: Floats) -> tuple[Floats, Floats]:
        """The mean of each group of cells, and each block's part in the error of that."""
        weights, sums = (self.by_block(groups, each) for each in (self.lines.weight, values))
        total = weights.sum(axis=1, keepdims=True)
        means = sums.sum(axis=1, keepdims=True) / total
        return means, (sums - weights * means) / total

    def as_blocks(self, means: Floats, errors: Floats) -> Blocks:
        """Blocks whose signed means have these values and errors."""
        weight = self.blocks.weight
        sums = np.asarray((means * weight + errors * weight.sum()).T)
        return self.whole._replace(moments=self.blocks.with_values(sums, sums, sums))

    @np.errstate(all="ignore")
    def noise(self, chosen: Bools, residuals: Floats) -> Floats:
        """The variance of one row of some cells, without what a block's cells have in common."""
        own, add = chosen[self.cell] & (self.lines.weight > 0), self._adders[1]
        weight, residuals = self.lines.weight * own, residuals * own
        part = np.nan_to_num(weight / (add @ weight)[self.block])
        deviations = residuals - part * (add @ residuals.T)[self.block].T
        squares = (self.lines.weight_squared * own) @ (1 - part)
        scale = 1 / squares if squares > 0 and not self.whole.of_fits else 0
        return np.asarray(np.sum(deviations**2, axis=-1) * scale)


class Residuals(NamedTuple):
    """What is left of a summand once the cells' usual levels are taken off.

    Attributes:
        usual: Each cell's usual level.
        lines: What is left on every line.
        cells: Regimes × cells: the same by cell, with 0 for those that were not chosen.
        noise: The variance of one row in each regime.
        means: The mean of all chosen rows in each regime, as if both had the same mix.
    """

    usual: Floats
    lines: Summand
    cells: Floats
    noise: Floats
    means: Floats


@dataclass(frozen=True)
class ChosenCells:
    """Some cells of two regimes.

    Attributes:
        sides: The margins of each regime.
        codes: Cells × columns: the number of each level within its column.
        chosen: The cells that count. Both regimes have weight in them.
    """

    sides: Sequence[Sequence[SplitBlocks]]
    codes: Ints
    chosen: Bools

    def among(self, chosen: Bools) -> Self:
        """Fewer cells."""
        return replace(self, chosen=self.chosen & chosen)

    def totals(self, summand: Summand) -> Floats:
        """Regimes × cells."""
        sums = [side[0].by_cell(own[0]) for side, own in zip(self.sides, summand, strict=True)]
        return np.asarray(np.array(sums) * self.chosen)

    def _tally(self, name: str) -> Floats:
        return self.totals([[getattr(side[0].lines, name)] for side in self.sides])

    @cached_property
    def rows(self) -> Floats:
        """Regimes × cells."""
        return self._tally("rows")

    @cached_property
    def weight(self) -> Floats:
        """Likewise."""
        return self._tally("weight")

    @cached_property
    def weight_squared(self) -> Floats:
        """Likewise."""
        return self._tally("weight_squared")

    @cached_property
    def levels(self) -> Any:
        """Levels × cells, for the levels of one column after another."""
        return sparse.vstack([marking(column, self.chosen) for column in self.codes.T]).tocsr()

    @property
    def are_alike(self) -> bool:
        """Whether, in every column, most of each regime's rows have a level that the other has."""
        for codes in self.codes.T:
            weights = np.array([np.bincount(codes, own) for own in self.weight])
            if np.any(weights @ weights.all(axis=0) < weights.sum(axis=1) / 2):
                return False
        return True

    @cached_property
    def _factors(self) -> Any:
        normal = (self.levels.multiply(self.weight.sum(axis=0)) @ self.levels.T).toarray()
        diagonal = normal.diagonal()
        return linalg.cho_factor(normal + np.diag(np.where(diagonal > 0, _RIDGE * diagonal, 1)))

    @np.errstate(all="ignore")
    def _usual(self, sums: Floats) -> Floats:
        """The sum of an effect for each of a cell's levels, and some of what those leave.

        A free level for every cell would use up the rare rows in which two columns disagree, and
        only those tell a cause from a column that goes with it.
        """
        (in_a, in_b), weight = self.weight, self.weight.sum(axis=0)
        shared = np.nan_to_num(in_a * in_b / weight)
        steps = np.where(shared > 0, sums[1] / in_b - sums[0] / in_a, 0)
        common = steps @ shared / (shared.sum() or 1)
        left = sums.sum(axis=0) - np.multiply.outer(common, (in_b - in_a) / 2)
        usual = np.zeros(left.shape)
        # The second round takes back what the ridge held off.
        for _ in range(2):
            effects = linalg.cho_solve(self._factors, self.levels @ (left - weight * usual).T)
            usual += (self.levels.T @ effects).T
        rows = self.rows.sum(axis=0)
        own = np.where(weight > 0, left / weight - usual, 0)
        return np.asarray(usual + own * rows / (rows + _SHRINKAGE))

    def residuals(self, summand: Summand) -> Residuals:
        """Take the usual levels off one summand, or several stacked ones."""
        sums = self.totals(summand)
        usual = self._usual(sums)
        lines, noise = [], []
        for side, own in zip(self.sides, summand, strict=True):
            margins = zip(side, own, strict=True)
            lines.append([values - x.lines.weight * usual[..., x.cell] for x, values in margins])
            pairs = zip(side, lines[-1], strict=True)
            noise.append(np.max([x.noise(self.chosen, y) for x, y in pairs], axis=0))
        weight, regimes = self.weight.sum(axis=0), list(zip(sums, self.weight, strict=True))
        cells = np.array([own - each * usual for own, each in regimes])
        least = (_ROUNDING * np.abs(sums).sum(axis=(0, -1)) / weight.sum()) ** 2
        means = usual @ weight / weight.sum() + (cells.sum(axis=-1).T / self.weight.sum(axis=1)).T
        return Residuals(usual, lines, cells, np.maximum(noise, least), means)

    def least_variance(self, groups: Any, noise: Floats) -> Floats:
        """That of each group's change, if its rows were as noisy as all are together.

        A small group that has not met its rare values looks calm, and would raise false alarms.
        """
        return np.asarray(groups @ self.weight_squared.T / (groups @ self.weight.T) ** 2 @ noise)

    @np.errstate(all="ignore")
    def changes(self, summand: Summand, groups: Bools, *, less: Bools | None = None) -> Estimates:
        """The change in the mean of each group of cells, `less` that of another group for each."""
        regimes = []
        for side, own in zip(self.sides, summand, strict=True):
            margins = []
            for margin, values in zip(side, own, strict=True):
                means, errors = margin.errors(groups.astype(float), values)
                if less is not None:
                    other_means, other_errors = margin.errors(less.astype(float), values)
                    means, errors = means - other_means, errors - other_errors
                margins.append(margin.as_blocks(means, errors))
            regimes.append(Means.of(margins, lambda sums: sums.signed))
        return regimes[1].less(regimes[0])

    @np.errstate(all="ignore")
    def effective_blocks(self, groups: Any) -> Floats:
        """For each group, the equal blocks that its rows are worth where they are worth fewest."""
        margins = (x for side in self.sides for x in side if not x.whole.of_fits)
        weights = (x.by_block(groups, x.lines.weight) for x in margins)
        worth = [each.sum(axis=1) ** 2 / (each**2).sum(axis=1) for each in weights]
        return np.asarray(np.nan_to_num(np.min(worth, axis=0)))


def marking(groups: Ints, chosen: Bools) -> Any:
    """A sparse matrix with a row for each group that has chosen cells, which marks those."""
    cells = np.flatnonzero(chosen)
    distinct, rows = np.unique(groups[cells], return_inverse=True)
    return sparse.csr_array((np.ones(len(cells)), (rows, cells)), (len(distinct), len(chosen)))
