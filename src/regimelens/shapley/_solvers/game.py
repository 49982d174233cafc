"""What a method is given, what it declares, and the solver that it returns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._stats import Floats, Sampled
from .._models.model import Model, Output
from .._rows.seeds import Seeds
from .._rows.tables import Rows, native

# Called with the number of rows that have been done since its last call.
Advance = Callable[[float], None]


# Encoded rows can be far wider than the input, so they exist only this many cells at a time.
_SLICE_CELLS = 2**23
# The draws of each row, for a method that samples.
FEWEST_DRAWS, MOST_DRAWS = 4, 512


def rows_that_fit(features: int) -> int:
    """How many rows of this many features are encoded at a time."""
    return max(1, _SLICE_CELLS // features)


@dataclass(frozen=True, kw_only=True)
class Game:
    """What is explained, who the players are, and what stands in for an absent one.

    Attributes:
        output: The output as the caller named it.
        owners: The player of each input column.
        background: The rows that stand in for absent players, if there are any yet.
        example: At most one row, with the columns and types of the rows to come, if known.
        draws: How many a method that samples takes of each row.
    """

    model: Model
    output: Any
    owners: NDArray[np.intp]
    background: Rows | None
    example: Rows | None
    draws: int = FEWEST_DRAWS

    @property
    def players(self) -> int:
        """The number of players."""
        return int(self.owners.max()) + 1

    @property
    def has_groups(self) -> bool:
        """Whether some player is several columns."""
        return self.players < len(self.owners)

    @property
    def first_row(self) -> Rows | None:
        """One row that the model takes: the example, or else one of the background."""
        if self.example is not None and self.example.shape[0]:
            return self.example[:1]
        return None if self.background is None else self.background[:1]

    @property
    def feature_owners(self) -> NDArray[np.intp]:
        """The player of each feature of the model's last step."""
        return self.owners if self.model.sources is None else self.owners[self.model.sources]

    def slices(self, rows: Rows, most: int = _SLICE_CELLS) -> Iterator[Rows]:
        """Cut rows into parts whose features fit in memory."""
        count, step = rows.shape[0], min(most, rows_that_fit(len(self.feature_owners)))
        for start in range(0, count, step):
            yield rows if count <= step else rows[start : start + step]

    def features(self, rows: Rows, encode: Callable[[Any], Any]) -> Any:
        """Take rows through the steps before the last, and then through `encode`."""
        with self.model.reading():
            return encode(self.model.transform(native(rows)))

    def by_player(self, terms: Floats) -> Floats:
        """Sum a term for each feature into one for each player."""
        owners = self.feature_owners
        if np.array_equal(owners, np.arange(self.players)):
            return terms
        sums = np.zeros((self.players, len(terms)))
        for owner, column in zip(owners, terms.T, strict=True):
            sums[owner] += column
        return sums.T


@dataclass(frozen=True, kw_only=True)
class Solver:
    """The values of one column of the model's predictions, before the output's sign.

    Attributes:
        base: The expected prediction, from which each row's values lead to its own.
        solve: Gives some rows' values, (rows, players), and reports its progress.
        most_rows: The most rows that `solve` gets at once.
        rounding: What the model's own arithmetic may lose of a prediction, where that is known.
    """

    output: Output
    base: float
    solve: Callable[[Rows, Advance], Floats]
    most_rows: int = _SLICE_CELLS
    rounding: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Sampler:
    """Stands in for a `Solver` whose values are noisy.

    Attributes:
        estimate: Takes rows, a seed for each and the number of draws, and reports its progress.
    """

    output: Output
    base: float
    estimate: Callable[[Rows, Seeds, int, Advance], Sampled]


@dataclass(frozen=True, kw_only=True)
class Method:
    """One way to compute Shapley values.

    Attributes:
        solver: Does the work that does not depend on the rows to explain.
        background_rows: How many rows to draw from a table when no background is given. None for
            a method that takes no background; any other gets no game without one.
        obstacle: Why the method does not apply to a game, or None if it does.
        limit: For a costly method, refuses a game, a number of rows and a number of background
            rows that together are too much work.
    """

    solver: Callable[[Game], Solver | Sampler]
    background_rows: int | None
    obstacle: Callable[[Game], str | None] = lambda game: None
    limit: Callable[[Game, int, int], None] | None = None
