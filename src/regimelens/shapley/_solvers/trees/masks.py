"""Interventional values of trees with short paths, from bit masks.

At a leaf, all that matters of a row is the set of the path's players on which it fails a condition:
its mask. A row mixed from an explained and a background row reaches the leaf when each player that
one of them fails comes from the other. So the leaf adds nothing if their masks overlap, and
otherwise an amount that depends only on the masks. Rows with equal masks share the work.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...._base import count_bits, helper, kernel
from ...._stats import Floats
from .layout import LEAF, Forest, Splits, goes_left

# A row's key at a split is twice its mask on arrival, plus the side that it goes to. Keys index an
# array, whose size limits the players on a path.
MAX_SLOTS = 20
Keys = NDArray[np.uint32]


class _Side(NamedTuple):
    """Working memory for the explained rows, or for the background.

    Attributes:
        keys: (depth, rows). Each row's key at each split of the current path.
        entries: Each row's place in `distinct`.
        distinct: The different keys at the current split.
    """

    keys: Keys
    entries: Keys
    distinct: Keys


def add_by_masks(
    forest: Forest, background: Floats, gains: Floats, cells: Floats, values: Floats
) -> None:
    """Add to `values` (players, rows) those of `cells` (features, rows)."""
    levels, slots = forest.levels, int(forest.slots.max())
    own, other = (
        _Side(np.zeros((levels, rows), np.uint32), *np.zeros((2, rows), np.uint32))
        for rows in (cells.shape[1], background.shape[1])
    )
    places = np.zeros(2 << slots, np.uint32)
    table = np.zeros((slots, min(len(places), cells.shape[1])))
    trees = (forest.splits, forest.bounds, forest.codes)
    _add(*trees, gains, cells, background, values, own, other, places, table)


@kernel
def _add(
    splits: Splits,
    bounds: NDArray[np.int64],
    codes: NDArray[np.uint8],
    gains: Floats,
    cells: Floats,
    background: Floats,
    values: Floats,
    own: _Side,
    other: _Side,
    places: Keys,
    table: Floats,
) -> None:
    """Walk each tree once. At a leaf's parent, tabulate the distinct keys and look the rows up."""
    slot_at = np.empty(len(own.keys), np.int64)
    players = np.empty(MAX_SLOTS, np.int64)
    for tree in range(len(bounds)):
        for position in range(bounds[tree, 0], bounds[tree, 1]):
            split = splits[position]
            depth = split["depth"]
            slot_at[depth], players[split["slot"]] = split["slot"], split["player"]
            parent_slot = slot_at[depth - 1] if depth else 0
            _advance(split, parent_slot, cells[split["feature"]], codes, own.keys)
            _advance(split, parent_slot, background[split["feature"]], codes, other.keys)
            if split["child"][0] != LEAF and split["child"][1] != LEAF:
                continue

            keys, others = _list_keys(own, depth, places), _list_keys(other, depth, places)
            counts = np.zeros(len(others))
            for entry in other.entries:
                counts[entry] += 1
            for slot in range(split["slots"]):
                for entry in range(len(keys)):
                    table[slot, entry] = 0
            for side in range(2):
                if split["child"][side] == LEAF:
                    _tabulate(split, side, keys, others, counts, gains, table)
            _look_up(table, own.entries, players[: split["slots"]], values)


@helper
def _mask(key: Any, slot: int, side: int) -> Any:
    """A row's mask in the child on `side`, from its key at a split on `slot`."""
    return (key >> 1) | (((key & 1) ^ side) << slot)


@helper
def _advance(
    split: Any, parent_slot: int, cells: Floats, codes: NDArray[np.uint8], keys: Keys
) -> None:
    """Compute the rows' keys at a split from those at its parent."""
    own, threshold = keys[split["depth"]], split["threshold"]
    if split["categorical"]:
        for row in range(len(own)):
            own[row] = not goes_left(split, cells[row], codes)
    elif split["missing_left"]:
        for row in range(len(own)):
            own[row] = cells[row] > threshold
    else:
        for row in range(len(own)):
            own[row] = not cells[row] <= threshold
    if split["depth"]:
        parent, side = keys[split["depth"] - 1], int(split["side"])
        for row in range(len(own)):
            own[row] |= _mask(parent[row], parent_slot, side) << 1


@helper
def _list_keys(rows: _Side, depth: int, places: Keys) -> Keys:
    """Return the distinct keys, and give each row its entry. `places` is zero before and after."""
    keys, entries, distinct, found = rows.keys[depth], rows.entries, rows.distinct, 0
    for row in range(len(keys)):
        key = keys[row]
        if places[key] == 0:
            distinct[found] = key
            found += 1
            places[key] = found
        entries[row] = places[key] - 1
    for entry in range(found):
        places[distinct[entry]] = 0
    return distinct[:found]


@helper
def _tabulate(
    split: Any, side: int, keys: Keys, others: Keys, counts: Floats, gains: Floats, table: Floats
) -> None:
    """Add to `table` what a leaf gives each slot, for each key.

    The background's masks are taken by size, so that the innermost loops look nothing up.
    """
    value, slots, count = split["value"][side], split["slots"], len(keys)
    masks = np.empty(count, np.int64)
    terms = np.zeros((4, count))
    gain, loss, reached, lost = terms[0], terms[1], terms[2], terms[3]
    for entry in range(count):
        masks[entry] = _mask(keys[entry], split["slot"], side)
    for size in range(slots + 1):
        ready = False
        for kind in range(len(others)):
            other, rows = _mask(others[kind], split["slot"], side), counts[kind]
            if count_bits(other) != size:
                continue
            if not ready:
                for entry in range(count):
                    gain[entry] = value * gains[size, count_bits(masks[entry])]
                    loss[entry] = value * gains[count_bits(masks[entry]), size]
                ready = True
            for entry in range(count):
                reaching = 0.0 if masks[entry] & other else rows
                reached[entry] = reaching * gain[entry]
                lost[entry] += reaching * loss[entry]
            while other:
                slot = count_bits((other & -other) - 1)
                other &= other - 1
                for entry in range(count):
                    table[slot, entry] += reached[entry]
    for slot in range(slots):
        for entry in range(count):
            table[slot, entry] -= lost[entry] * ((masks[entry] >> slot) & 1)


@helper
def _look_up(table: Floats, entries: Keys, players: NDArray[np.int64], values: Floats) -> None:
    for slot in range(len(players)):
        line, sums = table[slot], values[players[slot]]
        for row in range(len(entries)):
            sums[row] += line[entries[row]]
