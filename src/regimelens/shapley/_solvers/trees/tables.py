"""Values of symmetric trees, from a table for each tree.

All the splits of a level ask one question, so a row's values depend only on its leaf. Another
kernel explains one row for each leaf, and the real rows are then looked up.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...._base import checkpoint, helper, kernel
from ...._stats import Floats
from .lanes import WIDTH, aligned_zeros
from .layout import Forest, Splits

# Filling a table is as much work as explaining 2**levels rows, however few are asked for.
MAX_LEVELS = 10

# Adds to values (players, rows) those of cells (features, rows).
Kernel = Callable[[Floats, Floats], None]


def tabulate(
    forest: Forest, background: Floats | None, kernels: Callable[[Forest, Any], list[Kernel]]
) -> Floats:
    """Each leaf's values, (trees, slots, leaves). `kernels` is given a tree and its background."""
    leaves = np.arange(max(WIDTH, 2**forest.levels))
    cells = aligned_zeros(forest.levels, len(leaves))
    cells[:] = _answers(leaves, forest.levels)
    tables = aligned_zeros(len(forest.bounds), int(forest.slots.max(initial=0)), len(leaves))
    for number, (start, stop) in enumerate(forest.bounds):
        checkpoint()
        splits = forest.splits[start:stop].copy()
        answers = None
        if background is not None:
            reached = np.empty(background.shape[1], np.uint32)
            _find_leaves(splits, background, reached)
            answers = _answers(reached, forest.levels)
        # This copy of the tree splits on the answers, and credits slots in place of players.
        splits["feature"], splits["threshold"] = splits["depth"], 0.5
        splits["player"] = splits["slot"]
        tree = replace(
            forest,
            splits=splits,
            bounds=np.array([[0, len(splits)]], np.int64),
            slots=forest.slots[number : number + 1],
        )
        for add in kernels(tree, answers):
            add(cells, tables[number])
    return tables


def _answers(leaves: NDArray[Any], levels: int) -> Floats:
    """(levels, leaves): 1 where the way to a leaf goes right."""
    return np.asarray((leaves >> np.arange(levels)[:, None]) & 1, np.float64)


def add_from_tables(forest: Forest, tables: Floats, cells: Floats, values: Floats) -> None:
    """Add to `values` (players, rows) those of `cells` (features, rows)."""
    _add(forest.splits, forest.bounds, tables, cells, values, np.empty(cells.shape[1], np.uint32))


@kernel
def _add(
    splits: Splits,
    bounds: NDArray[np.int64],
    tables: Floats,
    cells: Floats,
    values: Floats,
    leaves: NDArray[np.uint32],
) -> None:
    for number in range(len(bounds)):
        tree = splits[bounds[number, 0] : bounds[number, 1]]
        _find_leaves(tree, cells, leaves)
        for level in range(_levels(tree)):
            split = tree[level]
            if split["earlier"] < 0:
                line, sums = tables[number, split["slot"]], values[split["player"]]
                for row in range(len(leaves)):
                    sums[row] += line[leaves[row]]


@kernel
def _find_leaves(tree: Splits, cells: Floats, leaves: NDArray[np.uint32]) -> None:
    """Number each row's leaf, with a bit for each level. The first splits are one of each level."""
    for row in range(len(leaves)):
        leaves[row] = 0
    for level in range(_levels(tree)):
        split = tree[level]
        line, threshold, bit = cells[split["feature"]], split["threshold"], np.uint32(1 << level)
        if split["missing_left"]:
            for row in range(len(leaves)):
                leaves[row] |= bit if line[row] > threshold else np.uint32(0)
        else:
            for row in range(len(leaves)):
                leaves[row] |= np.uint32(0) if line[row] <= threshold else bit


@helper
def _levels(tree: Splits) -> Any:
    return tree[len(tree) - 1]["depth"] + 1
