"""Exact interventional Shapley values of any function, by enumerating coalitions.

A row's game is the mean of one game per background row, in which the players outside a coalition
take that background row's values. Shapley values are additive, so each pair of rows can be solved
alone, and a player on which the pair agrees is a dummy that need not be enumerated.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...._stats import Floats
from ..._games.table import from_blocks
from .pool import Pool

# A batch has enough rows to spread the model's cost per call, and at most 32 MB of numbers.
_BATCH_ROWS = 2**16
_BATCH_CELLS = 2**22
# Reducing a table has a cost per call too, but larger ones make the allocator fetch fresh pages.
_BATCHES_PER_TABLE = 4


@dataclass(frozen=True)
class _Pairs:
    """Pairs of an explained and a background row that differ on equally many players."""

    rows: NDArray[np.intp]
    background: NDArray[np.intp]
    players: NDArray[np.intp]  # (pairs, number that differ)

    def split(self, most: int) -> Iterator["_Pairs"]:
        for start in range(0, len(self.rows), most):
            part = slice(start, start + most)
            yield _Pairs(self.rows[part], self.background[part], self.players[part])

    def runs(self) -> NDArray[np.intp]:
        """Where the row or the players change. The games in between can be solved as one sum."""
        changes = (self.rows[1:] != self.rows[:-1]) | (self.players[1:] != self.players[:-1]).any(1)
        return np.flatnonzero(np.concatenate([[True], changes]))


def interventional(
    predict: Callable[[Any], Floats],
    pool: Pool,
    rows: int,
    owners: NDArray[np.intp],
    advance: Callable[[float], None],
    check: Callable[[NDArray[np.intp], Floats], None],
) -> Floats:
    """Explain the pool's first `rows` rows against the rest: (rows, players).

    `check` gets each batch of predictions that begins with the empty coalition, and the positions
    of the background rows that this coalition leaves as they are.
    """
    background = len(pool.cells) - rows
    batch_bits = max(1, min(_BATCH_ROWS, _BATCH_CELLS // len(owners))).bit_length() - 1
    values = np.zeros((rows, owners.max() + 1))

    def tables(pairs: _Pairs, runs: NDArray[np.intp], bits: int) -> Iterator[Floats]:
        blocks = 2 ** (pairs.players.shape[1] - bits)
        for block in range(blocks):
            table, filled = np.empty((2**bits, len(pairs.rows))), 0
            for batch in pairs.split(2 ** (batch_bits - bits)):
                predictions = predict(pool.build(_mix(pool, batch, bits, block)))
                if block == 0:
                    check(batch.background - rows, predictions)
                table[:, filled : filled + len(batch.rows)] = predictions.reshape(2**bits, -1)
                filled += len(batch.rows)
                advance(len(batch.rows) / blocks / background)
            yield table if len(runs) == len(pairs.rows) else np.add.reduceat(table, runs, axis=1)

    for alike in _pairs(pool, rows, owners):
        differing = alike.players.shape[1]
        if differing == 0:
            advance(len(alike.rows) / background)
            continue
        bits = min(differing, batch_bits)
        for pairs in alike.split(_BATCHES_PER_TABLE * 2 ** (batch_bits - bits)):
            runs = pairs.runs()
            shares = from_blocks(tables(pairs, runs, bits), differing, bits)
            np.add.at(values, (pairs.rows[runs], pairs.players[runs].T), shares)
    return values / background


def _pairs(pool: Pool, rows: int, owners: NDArray[np.intp]) -> Iterator[_Pairs]:
    """Yield every pair once, a bounded number at a time."""
    background = len(pool.cells) - rows
    order = np.argsort(owners, kind="stable")
    codes = pool.codes[:, order]
    starts = np.flatnonzero(np.diff(owners[order], prepend=-1))
    step = max(1, _BATCH_CELLS // 4 // len(owners))
    for start in range(0, rows * background, step):
        row, other = np.divmod(np.arange(start, min(start + step, rows * background)), background)
        other += rows
        differs = codes[row] != codes[other]
        if len(starts) < len(owners):
            differs = np.logical_or.reduceat(differs, starts, axis=1)
        counts = differs.sum(axis=1)
        for count in np.flatnonzero(np.bincount(counts)):
            chosen = np.flatnonzero(counts == count)
            players = differs[chosen].nonzero()[1].reshape(len(chosen), count)
            yield _Pairs(row[chosen], other[chosen], players)


def _mix(pool: Pool, pairs: _Pairs, bits: int, block: int) -> NDArray[Any]:
    """The mixed rows for one block of 2**bits coalitions, by coalition and then by pair."""
    count, differing = pairs.players.shape
    # The bit of a coalition that decides each cell. Where a pair agrees, it is one never set.
    bit_of = np.full((pool.owners.max() + 1, count), differing)
    bit_of[pairs.players.T, np.arange(count)] = np.arange(differing)[:, None]
    shared = (bit_of == bit_of[:, :1]).all(axis=1)
    present, absent = pool.cells[pairs.rows].T, pool.cells[pairs.background].T
    # A new array each time, because a model may write to its input.
    mixed = np.empty((len(pool.owners), 2**bits, count), dtype=pool.cells.dtype)
    for player, cells, inside, outside in zip(pool.owners, mixed, present, absent, strict=True):
        bit = int(bit_of[player, 0])
        if not shared[player]:
            coalitions = np.arange(block << bits, (block + 1) << bits, dtype=np.int32)
            members = coalitions[:, None] & (1 << bit_of[player]).astype(np.int32)
            cells[:] = np.where(members != 0, inside, outside)
        elif bit >= bits:
            cells[:] = inside if block >> (bit - bits) & 1 else outside
        else:
            # One period of the pattern, then plain copies: five times as fast as `where`.
            periods = cells.reshape(-1, 2, 2**bit, count)
            periods[0, 0], periods[0, 1] = outside, inside
            periods[1:] = periods[0]
    return mixed.reshape(len(mixed), -1).T
