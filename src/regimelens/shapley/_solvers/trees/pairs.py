"""Interventional values of trees of any depth, by following a row and the background together.

Where an explained and a background row part ways, the player is taken from one and then from the
other, and keeps that source further down. Only leaves that some mixture reaches are visited.
Background rows travel 64 at a time, as the bits of a word, for as long as they go the same way.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...._base import count_bits, helper, kernel
from ...._stats import Floats
from .layout import LEAF, Forest, Splits, goes_left

# Where a player's cells come from.
_UNDECIDED, _ROW, _BACKGROUND = 0, 1, 2

_BRANCH = np.dtype(
    [
        ("members", "i8"),  # The background rows that take it.
        ("parent", "i8"),  # The split that it leaves,
        ("side", "i8"),  # and on which side.
        ("decided", "i8"),  # How many players had a source at that split.
        ("source", "i8"),  # The one that the branch gives to the split's player, if any.
    ]
)


def add_by_pairs(
    forest: Forest, background: Floats, gains: Floats, cells: Floats, values: Floats
) -> None:
    """Add to `values` (players, rows) those of `cells` (features, rows)."""
    lefts = np.zeros(np.diff(forest.bounds).max(), np.int64)
    branches = np.zeros(2 * forest.levels + 2, _BRANCH)
    sources, trail = np.zeros((2, len(values)), np.int64)
    trees = (forest.splits, forest.bounds, forest.codes)
    _add(*trees, gains, cells, background, values, lefts, branches, sources, trail)


@kernel
def _add(
    splits: Splits,
    bounds: NDArray[np.int64],
    codes: NDArray[np.uint8],
    gains: Floats,
    cells: Floats,
    background: Floats,
    values: Floats,
    lefts: NDArray[np.int64],
    branches: NDArray[Any],
    sources: NDArray[np.int64],
    trail: NDArray[np.int64],
) -> None:
    """Walk each tree for each row and each word of background rows.

    `gain` and `loss` are running totals over the leaves so far, of what one player taken from the
    row gains and one taken from the background loses. A player gets their growth while it has its
    source. `trail` lists the players that have one, oldest first.
    """
    for number in range(len(bounds)):
        tree = splits[bounds[number, 0] : bounds[number, 1]]
        for first in range(0, background.shape[1], 64):
            count = min(64, background.shape[1] - first)
            _decide(tree, codes, background, first, count, lefts)
            for row in range(cells.shape[1]):
                position, members = 0, -1 << (64 - count)
                waiting = decided = from_row = 0
                gain = loss = 0.0
                while True:
                    split = tree[position]
                    side = 0 if goes_left(split, cells[split["feature"], row], codes) else 1
                    parting = members & (lefts[position] ^ (side - 1))
                    source, staying = sources[split["player"]], members & ~parting
                    if source == _ROW:
                        staying = members
                    else:
                        fresh = source == _UNDECIDED
                        taken = _BACKGROUND if fresh else _UNDECIDED
                        waiting += _put(
                            branches[waiting], parting, position, 1 - side, decided, taken
                        )
                        if fresh:
                            waiting += _put(
                                branches[waiting], parting, position, side, decided, _ROW
                            )
                    waiting += _put(branches[waiting], staying, position, side, decided, _UNDECIDED)

                    position = LEAF
                    while position == LEAF:
                        waiting -= 1
                        branch = branches[max(waiting, 0)]
                        while decided > (branch["decided"] if waiting >= 0 else 0):
                            decided -= 1
                            player = trail[decided]
                            values[player, row] += gain if sources[player] == _ROW else -loss
                            from_row -= sources[player] == _ROW
                            sources[player] = _UNDECIDED
                        if waiting < 0:
                            break
                        split, members = tree[branch["parent"]], branch["members"]
                        if branch["source"] != _UNDECIDED:
                            player = split["player"]
                            trail[decided], sources[player] = player, branch["source"]
                            decided += 1
                            from_row += sources[player] == _ROW
                            values[player, row] -= gain if sources[player] == _ROW else -loss
                        position = split["child"][branch["side"]]
                        if position == LEAF:
                            worth = split["value"][branch["side"]] * count_bits(members)
                            gain += worth * gains[from_row, decided - from_row]
                            loss += worth * gains[decided - from_row, from_row]
                    if waiting < 0:
                        break


@helper
def _decide(
    tree: Splits,
    codes: NDArray[np.uint8],
    background: Floats,
    first: int,
    count: int,
    lefts: NDArray[np.int64],
) -> None:
    """For each split, mark which of `count` background rows go left, from the top bit down."""
    for position in range(len(tree)):
        split, word = tree[position], 0
        for member in range(count):
            left = goes_left(split, background[split["feature"], first + member], codes)
            word |= (1 if left else 0) << (63 - member)
        lefts[position] = word


@helper
def _put(branch: Any, members: int, parent: int, side: int, decided: int, source: int) -> int:
    """Write a branch down, and return 1 if any background row takes it."""
    branch["members"], branch["parent"], branch["side"] = members, parent, side
    branch["decided"], branch["source"] = decided, source
    return int(members != 0)
