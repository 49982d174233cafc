"""The splits of one output's trees in depth-first order, each with what a walk needs to know."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...._base import helper, kernel
from ...._stats import Floats
from ..._models.ensemble import Ensemble, Tree

LEAF = -1
# Rows that pass a split and rows that fail it must stay distinguishable where a branch is empty.
_LEAST_FRACTION = 2.0**-53

# Fields that come in pairs are indexed by side: 0 for the left child, 1 for the right.
SPLIT = np.dtype(
    [
        ("threshold", "f8"),
        ("fraction", "f8"),  # The left child's part of the cover.
        ("prior", "f8"),  # The product of the fractions of earlier splits on this slot.
        ("value", "f8", 2),  # Of a child that is a leaf.
        ("child", "i4", 2),  # Its position in this tree's splits, or LEAF.
        ("feature", "i4"),  # A line of the transposed input.
        ("player", "i4"),  # A line of the transposed result.
        ("depth", "i4"),
        ("slot", "i4"),  # Numbers the distinct features, or players, of the path from 0.
        ("slots", "i4"),  # How many there are, down to and including this split.
        ("earlier", "i4"),  # The depth of the path's last split on the same slot, or -1.
        ("codes_start", "i4"),  # The bytes of `Forest.codes` that mark the categories going left.
        ("codes_stop", "i4"),
        ("side", "u1"),  # Of its parent.
        ("earlier_side", "u1"),  # Of that earlier split.
        ("missing_left", "?"),
        ("categorical", "?"),
        ("hashed", "?"),  # Its categories are dealt out by a hash, whose seed is in `threshold`.
    ],
    align=True,
)
Splits = NDArray[Any]


@dataclass(frozen=True, kw_only=True)
class Forest:
    """The trees of one output, laid out for the kernels.

    Attributes:
        splits: Those of all trees. A tree that is one leaf has none.
        bounds: (trees, 2). Where each tree's splits start and stop.
        slots: Each tree's largest number of distinct features, or players, on a path.
        levels: The most splits on any path.
        codes: Sets of categories, a bit for each code.
        features: The input columns that some split uses.
        categorical: Those of them that some split takes as categories.
        expected: The output's mean by cover. Leaves are stored less their tree's mean, so that a
            large constant in all of them costs no digits.
        magnitude: A bound on every partial sum of the output, which sets the size of its rounding.
        is_symmetric: As for the `Ensemble`.
    """

    splits: Splits
    bounds: NDArray[np.int64]
    slots: NDArray[np.int64]
    levels: int
    codes: NDArray[np.uint8]
    features: NDArray[np.intp]
    categorical: NDArray[np.intp]
    expected: float
    magnitude: float
    is_symmetric: bool


def lay_out(ensemble: Ensemble, output: int, owners: NDArray[np.intp], *, joint: bool) -> Forest:
    """Arrange an output's trees, crediting feature j to player `owners[j]`.

    With `joint`, a player's features enter a coalition together. Without, their values are summed.
    """
    trees = [tree for tree in ensemble.trees if 0 <= output - tree.output < tree.values.shape[1]]
    slot_keys = (owners if joint else np.arange(len(owners))).astype(np.int64)
    splits = np.zeros(sum(len(tree.left) // 2 for tree in trees), SPLIT)
    codes = bytearray()
    bounds, start = [], 0
    expected = float(ensemble.offsets[output])
    magnitude = abs(expected)
    for tree in trees:
        values = tree.values[:, output - tree.output].astype(np.float64) * ensemble.weight
        children = np.column_stack([tree.left, tree.right]).astype(np.int64)
        cover, keys = tree.cover.astype(np.float64), slot_keys[np.maximum(tree.feature, 0)]
        nodes = np.zeros(len(values) // 2, np.int64)
        count, mean = _walk(children, keys, cover, values, splits[start:], nodes)
        _copy_conditions(tree, nodes[:count], splits[start : start + count], codes)
        bounds += [(start, start + count)] if count else []
        start += count
        expected += mean
        magnitude += np.abs(values[tree.left < 0]).max()
    splits = splits[:start]
    used = np.bincount(splits["feature"], minlength=len(owners)) > 0
    categorical = np.unique(splits["feature"][splits["categorical"]]).astype(np.intp)
    splits["player"] = owners[splits["feature"]]
    splits["feature"] = (used.cumsum() - 1)[splits["feature"]]
    return Forest(
        splits=splits,
        bounds=np.array(bounds, np.int64).reshape(-1, 2),
        slots=np.array([splits["slots"][start:stop].max() for start, stop in bounds], np.int64),
        levels=int(splits["depth"].max(initial=0)) + 1,
        codes=np.array(codes, np.uint8),
        features=np.flatnonzero(used),
        categorical=categorical,
        expected=expected,
        magnitude=magnitude,
        is_symmetric=ensemble.is_symmetric,
    )


def _copy_conditions(tree: Tree, nodes: NDArray[Any], splits: Splits, codes: bytearray) -> None:
    for name in ("feature", "threshold", "missing_left"):
        splits[name] = getattr(tree, name)[nodes]
    for position, node in enumerate(nodes.tolist() if tree.categories or tree.seeds else []):
        if node in tree.seeds:
            split = splits[position]
            split["categorical"], split["hashed"], split["threshold"] = True, True, tree.seeds[node]
        elif node in tree.categories:
            split = splits[position]
            split["categorical"], split["codes_start"] = True, len(codes)
            codes += np.packbits(np.bincount(tree.categories[node]), bitorder="little").tobytes()
            split["codes_stop"] = len(codes)


@kernel
def _walk(
    children: NDArray[np.int64],
    keys: NDArray[np.int64],
    cover: Floats,
    values: Floats,
    splits: Splits,
    nodes: NDArray[np.int64],
) -> tuple[int, float]:
    """Fill in the shape of one tree and the node behind each split. Return their count and mean."""
    if children[0, 0] < 0:
        return 0, values[0]
    path = np.empty(len(nodes), np.int64)  # By depth: the split, and how many sides are done.
    done = np.empty(len(nodes), np.int64)
    reach = np.empty(len(nodes), np.float64)
    path[0], done[0], reach[0], nodes[0] = 0, 0, 1.0, 0
    count, depth, mean = 1, 0, 0.0
    while depth >= 0:
        split, node, side = splits[path[depth]], nodes[path[depth]], done[depth]
        if side == 2:
            depth -= 1
            continue
        if side == 0:
            left, right = cover[children[node, 0]], cover[children[node, 1]]
            fraction = left / (left + right) if left + right != 0 else 0.5
            split["fraction"] = min(max(fraction, _LEAST_FRACTION), 1 - _LEAST_FRACTION)
            split["slot"] = splits[path[depth - 1]]["slots"] if depth else 0
            split["slots"], split["prior"] = split["slot"] + 1, 1.0
            split["depth"], split["earlier"] = depth, -1
            for above in range(depth - 1, -1, -1):
                if keys[nodes[path[above]]] == keys[node]:
                    earlier, taken = splits[path[above]], done[above] - 1
                    split["earlier"], split["earlier_side"] = above, taken
                    split["slot"], split["slots"] = earlier["slot"], split["slots"] - 1
                    split["prior"] = earlier["prior"] * _share(earlier, taken)
                    break
        done[depth] += 1
        child, part = children[node, side], reach[depth] * _share(split, side)
        if children[child, 0] < 0:
            split["child"][side], split["value"][side] = LEAF, values[child]
            mean += part * values[child]
        else:
            depth += 1
            split["child"][side], splits[count]["side"] = count, side
            path[depth], done[depth], reach[depth], nodes[count] = count, 0, part, child
            count += 1
    for position in range(count):
        for side in range(2):
            splits[position]["value"][side] -= mean
    return count, mean


@helper
def _share(split: Any, side: int) -> Any:
    return 1 - split["fraction"] if side else split["fraction"]


@helper
def _mixed(word: int) -> int:
    """The 32-bit hash known as lowbias32, by which scikit-learn's extra trees part categories."""
    word = ((word ^ (word >> 16)) * 0x7FEB352D) & 0xFFFFFFFF
    word = ((word ^ (word >> 15)) * 0x846CA68B) & 0xFFFFFFFF
    return word ^ (word >> 16)


@helper
def goes_left(split: Any, cell: float, codes: NDArray[np.uint8]) -> Any:
    """Decide a split for one cell. A category's code is the cell's whole part."""
    if cell != cell:
        return split["missing_left"]
    if not split["categorical"]:
        return cell <= split["threshold"]
    if split["hashed"]:
        return _mixed(int(split["threshold"]) ^ int(cell)) & 1 == 1
    if not -1 < cell < 8.0 * (split["codes_stop"] - split["codes_start"]):
        return False
    return (codes[split["codes_start"] + (int(cell) >> 3)] >> (int(cell) & 7)) & 1 == 1


@kernel
def add_leaves(
    splits: Splits, bounds: NDArray[np.int64], codes: NDArray[np.uint8], cells: Floats, sums: Floats
) -> None:
    """Add to `sums` the leaves that each row of the transposed `cells` ends in."""
    for tree in range(len(bounds)):
        for row in range(len(sums)):
            position = 0
            while position != LEAF:
                split = splits[bounds[tree, 0] + position]
                side = 0 if goes_left(split, cells[split["feature"], row], codes) else 1
                position = split["child"][side]
                if position == LEAF:
                    sums[row] += split["value"][side]
