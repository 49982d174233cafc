"""The bins of a model's inputs, by which a diagnosis sums the rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .locating import Column


@dataclass(frozen=True)
class Ranges:
    """The bins of a number: those between the `edges`, then one for missing values."""

    edges: Sequence[float]
    centre: float

    def __len__(self) -> int:
        return len(self.edges) + 2


@dataclass(frozen=True)
class Levels:
    """The bins of a category: one per common level, one for all others, one for missing values.

    `codes` are the levels as the engine holds them.
    """

    names: Sequence[str]
    codes: Sequence[Any]

    def __len__(self) -> int:
        return len(self.names) + 2


Bins = Ranges | Levels


class Combination(NamedTuple):
    """The input of a group. Each combination of its members' values is a level."""

    name: str
    members: Sequence[Column]


Binned = Column | Combination


class Binning(NamedTuple):
    """The input of each feature and its bins, for a table of about so many `rows`."""

    inputs: Sequence[Binned]
    bins: Sequence[Bins]
    rows: int

    @property
    def counts(self) -> tuple[int, ...]:
        """How many bins each feature has."""
        return tuple(map(len, self.bins))
