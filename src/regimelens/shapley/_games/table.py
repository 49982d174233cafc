"""Reduce the values of all coalitions to Shapley values, in time linear in their number."""

import functools
import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from ..._base import RegimelensError
from ..._stats import Floats
from .._numbers import finite

# A block of 2**13 values and its working copies stay in the processor's cache.
BLOCK_BITS = 13


def from_table(values: ArrayLike) -> Floats:
    """Compute Shapley values from the value of every coalition.

    Args:
        values: `values[mask]` is the value of the coalition that holds player j when bit j of
            `mask` is set, so p players need 2**p entries. Further axes are a batch of games.

    Returns:
        An array of shape `(p, *values.shape[1:])`. In each game the players' values sum to
        `values[-1] - values[0]`.

    Raises:
        RegimelensError: The length is not a power of two, or a value is not finite.

    Examples:
        >>> import regimelens as rl
        >>> rl.shapley.from_table([0, 10, 20, 50])  # nobody, player 0, player 1, both
        array([20., 30.])
    """
    table = finite(values, "Coalition values")
    if table.ndim == 0 or len(table).bit_count() != 1:
        raise RegimelensError(
            f"The table has shape {table.shape}, but its first axis needs 2**p entries for p "
            "players: one per coalition, starting with the empty one."
        )
    players, games = len(table).bit_length() - 1, table[0].size
    # Many games make a block wide, so it gets fewer coalitions.
    bits = min(players, max(BLOCK_BITS + 1 - games.bit_length(), (players + 1) // 2))
    blocks = table.reshape(2 ** (players - bits), 2**bits, games)
    return from_blocks(blocks, players, bits).reshape(players, *table.shape[1:])


def from_blocks(blocks: Iterable[Floats], players: int, bits: int) -> Floats:
    """Reduce a table that arrives in order, as blocks of shape (2**bits, games).

    With w(s) = s!(p-s-1)!/p!, player j gets the sum of w(|S|-1)·v(S) over the coalitions that
    hold j, less the sum of w(|S|)·v(S) over the others. Neither weighting depends on j, so each
    is applied once. Keeping the two apart makes them cancel term by term for a player who never
    matters: that player gets exactly 0, not a rounding error that would later decide a rank.
    """
    for number, block in enumerate(blocks):
        if number == 0:
            empty = block[0].copy()
            by_position = np.zeros((2, *block.shape))
            by_block = np.empty((2, 2 ** (players - bits), block.shape[1]))
        with np.errstate(over="ignore", invalid="ignore"):
            # Taking off v(∅) changes no answer, and keeps a large offset from costing digits.
            weighted = _weights(players, bits, number.bit_count()) * (block - empty)
            by_position += weighted
            if bits < players:
                by_block[:, number] = weighted.sum(axis=1)
    with np.errstate(over="ignore", invalid="ignore"):
        values = np.concatenate([_fold(by_position), _fold(by_block)])
    if not np.isfinite(values).all():
        raise RegimelensError("Sums of the coalition values overflow float64. Scale them down.")
    return values


@functools.lru_cache(maxsize=64)
def _weights(players: int, bits: int, members_above: int) -> Floats:
    """Each coalition's weight for a player inside it and for one outside: (2, 2**bits, 1)."""
    by_size = [1 / (players * math.comb(players - 1, size)) for size in range(players)]
    sizes = np.bitwise_count(np.arange(2**bits)) + members_above
    return np.array([[0.0, *by_size], [*by_size, 0.0]]).take(sizes, axis=1)[:, :, None]


def _fold(weighted: Floats) -> Floats:
    """Read off the last player from the two halves, add the halves together, and repeat."""
    values = np.empty((weighted.shape[1].bit_length() - 1, weighted.shape[2]))
    for player in reversed(range(len(values))):
        absent, present = weighted[:, : 2**player], weighted[:, 2**player :]
        values[player] = (present[0] - absent[1]).sum(axis=0)
        weighted = absent + present
    return values
