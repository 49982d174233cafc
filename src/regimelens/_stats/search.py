"""The few segments that account for the change in a mean.

The candidates are the levels of each column, and the pairs of levels of two columns. Each is tested
against the other rows. The one that explains most is taken out, and the search is made again. So a
column that only goes with the cause has nothing left to explain.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse, special

from .cells import ChosenCells, Residuals, Summand, marking
from .means import Estimates
from .moments import Bools, Floats, Ints
from .variance import Variance

FEWEST_ROWS, FEWEST_EFFECTIVE_BLOCKS = 30, 5
MOST_SEGMENTS = 5
# Of the candidates that could pass, so many of the best are tested in a round.
_MOST_TESTED = 100
# A pair gives way to one of its levels, if that level's other rows moved by so many errors too.
_PARENT_MOVED = 2

# From a summand and its mean in each regime to another one in which a segment must stand out too.
Guard = Callable[[Summand, Floats], Summand | None]


def in_proportion(summand: Summand, means: Floats) -> Summand | None:
    """The second regime on the scale of the first. If all doubles, the largest rises most."""
    if not np.all(means > 0):
        return None
    return [summand[0], [each * means[0] / means[1] for each in summand[1]]]


class Standout(NamedTuple):
    """A segment whose change is beyond that of the other rows.

    Attributes:
        levels: One or two, each the number of a column and that of a level of it.
        cells: Its cells, without those of the segments that were found before it.
        score: How much it explains.
        p_value: Adjusted for the number of candidates.
    """

    levels: Sequence[tuple[int, int]]
    cells: Bools
    score: float
    p_value: float


@dataclass(frozen=True)
class Candidates:
    """The segments of some cells that are large enough to test, and leave enough other rows.

    Attributes:
        cells: The cells that they are taken from.
        members: Candidates × cells.
        columns: The one or two columns of each.
        blocks: The effective blocks of each, or of its other rows if those are fewer.
    """

    cells: ChosenCells
    members: Any
    columns: Sequence[tuple[int, ...]]
    blocks: Floats

    @classmethod
    def of(cls, cells: ChosenCells) -> Self:
        """List them."""
        codes, rows, members, columns = cells.codes, cells.rows, [], []
        every = range(codes.shape[1])
        for own in (*combinations(every, 1), *combinations(every, 2)):
            combined = np.ravel_multi_index(codes[:, own].T, codes[:, own].max(axis=0) + 1)
            marks = marking(np.asarray(combined), cells.chosen)
            inside = marks @ rows.T
            fewest = np.minimum(inside, rows.sum(axis=1) - inside).min(axis=1)
            members.append(marks[np.flatnonzero(fewest >= FEWEST_ROWS)])
            columns += [own] * members[-1].shape[0]
        marks = sparse.vstack(members).tocsr()
        blocks, weight = cells.effective_blocks(marks), marks @ cells.weight.T
        # Only a candidate with most of the weight can leave the other rows few blocks.
        large = np.flatnonzero((weight > cells.weight.sum(axis=1) / 2).any(axis=1))
        others = cells.chosen - marks[large].toarray()
        blocks[large] = np.minimum(blocks[large], cells.effective_blocks(others))
        kept = np.flatnonzero(blocks >= FEWEST_EFFECTIVE_BLOCKS)
        return cls(cells, marks[kept], [columns[at] for at in kept], blocks[kept])

    @cached_property
    def sizes(self) -> Ints:
        """The number of levels in each."""
        return np.array([len(own) for own in self.columns], dtype=np.int64)

    @cached_property
    def _rivals(self) -> Ints:
        """How many candidates have the size of each."""
        return np.bincount(self.sizes)[self.sizes]

    def cells_of(self, candidates: Any) -> Bools:
        """Some candidates × cells."""
        return np.asarray(self.members[candidates].toarray() > 0)

    def levels_of(self, candidate: int) -> list[tuple[int, int]]:
        """What `Standout.levels` holds."""
        codes = self.cells.codes[self.cells_of([candidate])[0]][0]
        return [(column, int(codes[column])) for column in self.columns[candidate]]

    def _steps(self, residuals: Residuals) -> tuple[Floats, Floats, Floats]:
        """Each one's change, that of its other rows, and the least variance of the difference."""

        def split(by_cell: Floats) -> tuple[Floats, Floats]:
            inside = (self.members @ by_cell.T).T
            return inside, by_cell.sum(axis=-1, keepdims=True) - inside

        means, least = [], np.zeros(())
        for regime, (sums, noise) in enumerate(zip(residuals.cells, residuals.noise, strict=True)):
            weights = split(self.cells.weight[regime])
            means.append([x / w for x, w in zip(split(sums), weights, strict=True)])
            squares = np.divide(split(self.cells.weight_squared[regime]), np.square(weights))
            least = least + np.multiply.outer(noise, squares.sum(axis=0))
        own, others = np.subtract(means[1], means[0])
        return own, others, least

    @np.errstate(all="ignore")
    def best_scores(self, summands: Summand) -> Floats:
        """For each of several stacked summands, the score of the candidate that explains most."""
        own, others, least = self._steps(self.cells.residuals(summands))
        scores = np.nan_to_num((own - others) ** 2 / least) - 2 * np.log(self._rivals)
        return np.asarray(scores.max(axis=-1, initial=0))

    def _p_values(self, residuals: Residuals, tested: Ints, way: Floats) -> Floats:
        """Of a difference from the other rows that goes this way, adjusted for the candidates."""
        inside = self.cells_of(tested)
        found = self.cells.changes(residuals.lines, inside, less=self.cells.chosen & ~inside)
        variance = Variance(
            np.maximum(found.variance.value, self._steps(residuals)[2][tested]),
            np.minimum(found.variance.df, 2 * (self.blocks[tested] - 1)),
        )
        rivals = self._rivals[tested] * len(np.unique(self.sizes))
        return np.asarray(2 * Estimates(way * found.value, variance).p_of_rise() * rivals)

    @np.errstate(all="ignore")
    def best(self, summand: Summand, guard: Guard | None, alpha: float) -> Standout | None:
        """The one that explains most, of those that pass. Levels and pairs share `alpha`."""
        if not self.columns:
            return None
        residuals = self.cells.residuals(summand)
        own, others, least = self._steps(residuals)
        squares, way = (own - others) ** 2 / least, np.sign(own - others)
        score = squares - 2 * np.log(self._rivals)
        # No variance is below the least, so most candidates need no closer look.
        may_pass = special.chdtrc(1, squares) * self._rivals <= alpha
        tested = np.flatnonzero(may_pass & (np.abs(own) > np.abs(others)))
        if not len(tested := tested[np.argsort(-score[tested], kind="stable")[:_MOST_TESTED]]):
            return None
        p_values = self._p_values(residuals, tested, way[tested])
        if guard and (second := guard(summand, residuals.means)):
            guarded = self._p_values(self.cells.residuals(second), tested, way[tested])
            p_values = np.maximum(p_values, guarded)
        if not len(passed := np.flatnonzero(p_values <= alpha)):
            return None
        # Chance may let a likeness of the cause pass, and the cause itself just fail.
        first = self.cells_of(tested[passed[:1]])[0] * self.cells.weight.sum(axis=0)
        weights = self.members[tested] @ self.cells.weight.sum(axis=0)
        is_alike = 2 * (self.members[tested] @ first) > np.maximum(weights, first.sum())
        best = self._or_parent(int(tested[np.argmax(is_alike)]), residuals, way)
        (cells,) = self.cells_of([best])
        return Standout(self.levels_of(best), cells, score[best], p_values[passed[0]])

    def _or_parent(self, candidate: int, residuals: Residuals, way: Floats) -> int:
        """A pair may be only the part of a level in which chance made the change largest."""
        if self.sizes[candidate] == 1:
            return candidate
        cells, (inside,) = self.cells, self.cells_of([candidate])
        moved = {candidate: float(_PARENT_MOVED)}
        for parent in np.flatnonzero((self.sizes == 1) & (self.members @ inside == inside.sum())):
            (whole,) = self.cells_of([parent])
            groups = np.array([whole & ~inside, cells.chosen & ~whole], dtype=float)
            rest, others = groups @ residuals.cells.T / (groups @ cells.weight.T) @ [-1, 1]
            error = np.sqrt(cells.least_variance(groups, residuals.noise).sum())
            moved[int(parent)] = np.nan_to_num(way[candidate] * (rest - others) / error)
        return max(moved, key=moved.__getitem__)


@dataclass(frozen=True)
class Search:
    """Searches the same cells for one summand after another."""

    cells: ChosenCells
    _candidates: dict[bytes, Candidates] = field(default_factory=dict, repr=False)

    def candidates(self, remaining: Bools) -> Candidates:
        """Those among some of the cells."""
        if (key := np.packbits(remaining).tobytes()) not in self._candidates:
            self._candidates[key] = Candidates.of(self.cells.among(remaining))
        return self._candidates[key]

    def promising(self, summands: Summand, most: int) -> list[int]:
        """Those of several stacked summands that are best worth a search."""
        scores = self.candidates(self.cells.chosen).best_scores(summands)
        return [at for at in np.argsort(-scores, kind="stable")[:most].tolist() if scores[at] > 0]

    def standouts(self, summand: Summand, guard: Guard | None, alpha: float) -> Iterator[Standout]:
        """One after another, each among the rows that those before it leave."""
        remaining = self.cells.chosen
        while found := self.candidates(remaining).best(summand, guard, alpha):
            yield found
            remaining = remaining & ~found.cells


class Account(NamedTuple):
    """A change in a mean, split among some parts of the cells and their mix.

    Attributes:
        fractions: Each part's fraction of the weight, averaged over the two regimes.
        changes: The change within each part, at a fixed mix of its cells.
        mix: What is left of the whole change: the effect of rows that moved between cells.
    """

    fractions: Floats
    changes: Sequence[Estimates]
    mix: Estimates

    @classmethod
    def of(cls, cells: ChosenCells, summand: Summand, parts: Sequence[Bools]) -> Self:
        """The parts must cover the cells, and each have weight in both regimes."""
        fractions, changes, typical = [], [], np.zeros(len(cells.chosen))
        for part in map(cells.among, parts):
            residuals, weight = part.residuals(summand), part.weight.sum(axis=1)
            fractions.append(np.mean(weight / cells.weight.sum(axis=1)))
            changes.append(part.changes(residuals.lines, part.chosen[None]))
            typical += part.chosen * (residuals.usual + np.mean(residuals.cells.sum(1) / weight))
        as_usual = [[x.lines.weight * typical[x.cell] for x in side] for side in cells.sides]
        return cls(np.array(fractions), changes, cells.changes(as_usual, cells.chosen[None]))
