"""A sum of trees, in one form for every library."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from ..._stats import Floats
from .._numbers import single


class UnreadableError(Exception):
    """The model holds something that its reader does not know. The message says what."""


@dataclass(frozen=True, kw_only=True)
class Tree:
    """A binary tree, as arrays over its nodes. The root is node 0.

    Attributes:
        left: Each node's left child; negative at a leaf.
        right: Its right child.
        feature: The column that it splits on.
        threshold: A number goes left if it is at most this.
        missing_left: Whether NaN goes left.
        cover: The weight of the training rows that reached the node.
        values: (nodes, k). What a leaf adds to k consecutive outputs.
        output: The first of those outputs.
        categories: For each categorical split, the codes that go left. All others go right.
        seeds: For each split that deals categories out at random instead, the seed of its hash.
    """

    left: NDArray[Any]
    right: NDArray[Any]
    feature: NDArray[Any]
    threshold: NDArray[Any]
    missing_left: NDArray[Any]
    cover: NDArray[Any]
    values: NDArray[Any]
    output: int = 0
    categories: Mapping[int, NDArray[Any]] = field(default_factory=dict)
    seeds: Mapping[int, int] = field(default_factory=dict)

    def numbers(self) -> list[Any]:
        """A booster's conditions at the splits, and its values and covers at the leaves."""
        split = self.left >= 0
        conditions = (self.left, self.right, self.feature, self.threshold, self.missing_left)
        leaves = [self.values[~split], self.cover[~split]]
        return [self.output, self.categories, *(field[split] for field in conditions), *leaves]


@dataclass(frozen=True, kw_only=True)
class Derived:
    """A feature that the library computes from some columns of the input.

    Attributes:
        columns: All those that it depends on.
        credited: Those of them that share its path-dependent value equally. Features with the same
            ones are present or absent together.
    """

    columns: frozenset[int]
    credited: frozenset[int]


@dataclass(frozen=True, kw_only=True)
class Ensemble:
    """A model whose output k is `offsets[k] + weight * (the sum of its trees for k)`.

    Attributes:
        encode: Maps the model's input to the numbers that the trees compare, rounded as the
            library rounds them. Column j of the result comes from column j of the input.
        derived: The further columns that `encode` puts after those.
        is_symmetric: Whether each tree is full, with one numeric condition for each level.
    """

    trees: list[Tree]
    offsets: Floats
    encode: Callable[[Any], NDArray[Any]]
    weight: float = 1.0
    derived: Sequence[Derived] = ()
    is_symmetric: bool = False

    def numbers(self) -> list[Any]:
        """All that decides the output, without what a library leaves in fields it does not use."""
        return [single(self.offsets), self.weight, [tree.numbers() for tree in self.trees]]
