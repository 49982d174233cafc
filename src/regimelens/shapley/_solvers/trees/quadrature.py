"""Path-dependent values, by Gauss–Legendre quadrature.

Let each feature be present with probability t. A feature's Shapley value is the integral, over t
from 0 to 1, of the expected output's derivative in that feature's own probability. In a tree with
d distinct features on a path this is a polynomial of degree below d, so ⌈d/2⌉ points are exact.

At a split, a row's weight goes left with probability `fraction + pull * slope(t)`. Its `pull` is
1 - fraction if it goes left, -fraction if it goes right, and 0 if it failed an earlier split on
the same feature. The derivative of that probability is `pull * prior / g(t)**2`, where
`g(t) = t + (1 - t) * prior` and `slope(t) = t / g(t)`. It is worth the probability of reaching the
split, known on the way down, times the gap between the children's means, known on the way up.
"""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...._base import helper, kernel
from ...._stats import Floats
from .lanes import (
    WIDTH,
    above,
    aligned_zeros,
    at_most,
    at_most_or_nan,
    filled,
    load,
    store,
)
from .layout import LEAF, Forest, Splits, goes_left


def add_path_dependent(forest: Forest, cells: Floats, values: Floats) -> None:
    """Add to `values` (players, rows) those of `cells` (features, a multiple of `WIDTH`)."""
    counts = (forest.slots + 1) // 2
    most, levels = int(counts.max()), forest.levels
    terms = np.empty((np.diff(forest.bounds).max(), most, 2))
    stack, pulls = aligned_zeros(2 * levels, most * WIDTH), aligned_zeros(levels, WIDTH)
    path, rules = np.empty(levels, np.int64), _rules(most)
    trees = (forest.splits, forest.bounds, forest.codes)
    _add(*trees, counts, rules, cells, values, terms, stack, pulls, path)


@functools.cache
def _rules(most: int) -> Floats:
    """`[count, point]` is that point of the rule with `count` points on [0, 1], and its weight."""
    rules = np.zeros((most + 1, most, 2))
    for count in range(1, most + 1):
        points, weights = np.polynomial.legendre.leggauss(count)
        rules[count, :count] = np.column_stack([points + 1, weights]) / 2
    return rules


@kernel
def _add(
    splits: Splits,
    bounds: NDArray[np.int64],
    codes: NDArray[np.uint8],
    counts: NDArray[np.int64],
    rules: Floats,
    cells: Floats,
    values: Floats,
    terms: Floats,
    stack: Floats,
    pulls: Floats,
    path: NDArray[np.int64],
) -> None:
    """Walk each tree once for every `WIDTH` rows.

    Line `2 * depth + side` of `stack` belongs to a split on the current path, or to its sibling.
    For each point it holds the probability of reaching that split, and later the mean below it.
    """
    for number in range(len(bounds)):
        tree, count = splits[bounds[number, 0] : bounds[number, 1]], counts[number]
        for position in range(len(tree)):
            prior = tree[position]["prior"]
            for point in range(count):
                t, weight = rules[count, point, 0], rules[count, point, 1]
                inverse = 1 / (t + (1 - t) * prior)
                terms[position, point, 0] = t * inverse
                terms[position, point, 1] = weight * prior * inverse * inverse

        for row in range(0, cells.shape[1], WIDTH):
            for point in range(count):
                store(stack, 0, point * WIDTH, filled(1.0))
            for position in range(len(tree)):
                split = tree[position]
                depth = split["depth"]
                pull = _pull(split, cells, row, codes, pulls)
                if split["child"][0] != LEAF or split["child"][1] != LEAF:
                    path[depth] = position
                    store(pulls, depth, 0, pull)
                    _descend(split, pull, terms, position, count, stack)
                    continue
                # Two leaves end a branch. Finish every split down to where the next one starts.
                resume = tree[position + 1]["depth"] if position + 1 < len(tree) else 0
                finished = position
                while True:
                    split = tree[finished]
                    worth = _ascend(split, pull, terms, finished, count, stack)
                    player = split["player"]
                    store(values, player, row, load(values, player, row) + pull * worth)
                    depth -= 1
                    if depth < resume:
                        break
                    finished, pull = path[depth], load(pulls, depth, 0)


@helper
def _pull(split: Any, cells: Floats, row: int, codes: NDArray[np.uint8], pulls: Floats) -> Any:
    feature, depth = split["feature"], split["depth"]
    if split["categorical"]:
        for lane in range(WIDTH):
            pulls[depth, lane] = goes_left(split, cells[feature, row + lane], codes)
        left = load(pulls, depth, 0)
    elif split["missing_left"]:
        left = at_most_or_nan(load(cells, feature, row), split["threshold"])
    else:
        left = at_most(load(cells, feature, row), split["threshold"])
    pull = left - split["fraction"]
    if split["earlier"] < 0:
        return pull
    # A row has met the feature's conditions so far if the last of them pulled it this way.
    toward = 1.0 - 2.0 * split["earlier_side"]
    return pull * above(load(pulls, split["earlier"], 0) * toward, 0.0)


@helper
def _descend(
    split: Any, pull: Any, terms: Floats, position: int, count: int, stack: Floats
) -> None:
    """Divide the probability of reaching a split between its children."""
    own, below = 2 * split["depth"] + split["side"], 2 * split["depth"] + 2
    fraction = split["fraction"]
    left_splits, right_splits = split["child"][0] != LEAF, split["child"][1] != LEAF
    for point in range(count):
        at = point * WIDTH
        reach = load(stack, own, at)
        left = reach * (fraction + pull * terms[position, point, 0])
        if left_splits:
            store(stack, below, at, left)
        if right_splits:
            store(stack, below + 1, at, reach - left)


@helper
def _ascend(split: Any, pull: Any, terms: Floats, position: int, count: int, stack: Floats) -> Any:
    """Replace a split's reach by the mean below it, and return the worth of a unit of pull."""
    own, below = 2 * split["depth"] + split["side"], 2 * split["depth"] + 2
    fraction, left_value, right_value = split["fraction"], split["value"][0], split["value"][1]
    left_splits, right_splits = split["child"][0] != LEAF, split["child"][1] != LEAF
    worth = filled(0.0)
    if not left_splits and not right_splits:
        step = left_value - right_value
        for point in range(count):
            at, slope, weight = point * WIDTH, terms[position, point, 0], terms[position, point, 1]
            worth = worth + load(stack, own, at) * (weight * step)
            store(stack, own, at, (right_value + fraction * step) + pull * (slope * step))
        return worth
    for point in range(count):
        at, slope, weight = point * WIDTH, terms[position, point, 0], terms[position, point, 1]
        left = load(stack, below, at) if left_splits else filled(left_value)
        right = load(stack, below + 1, at) if right_splits else filled(right_value)
        gap = left - right
        worth = worth + load(stack, own, at) * gap * weight
        store(stack, own, at, right + (fraction + pull * slope) * gap)
    return worth
