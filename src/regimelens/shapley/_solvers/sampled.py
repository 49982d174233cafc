"""Interventional values of any model, estimated from random orders of the players.

A walk turns a background row into the explained row a player at a time, and the explained row into
the background row in the same order. Most of its noise comes from which background row it met, so a
draw adds that row's own values against the background: its anchor. The anchors average to zero,
which keeps a draw unbiased, and they make it add up to the prediction less the base value.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base import RegimelensError, checkpoint, counted, progress
from ..._stats import Floats, Sampled
from .._games.cost import MAX_PREDICTIONS, describe_work
from .._rows.seeds import Seeds, streams
from .._rows.tables import Rows
from .checks import check_row_by_row
from .enumeration.pool import Pool, make_pool
from .game import Advance, Game, Method, Sampler

MAX_SAMPLED_PLAYERS = 1000
# The walks that make the anchors, of which each background row takes one at least.
_ANCHOR_WALKS = 5000
# A batch has enough rows to spread the model's cost per call, and at most 32 MB of numbers.
_BATCH_ROWS, _BATCH_CELLS = 2**16, 2**22
# So many rows of the background go with every batch, to see that they get the same predictions.
_WITNESSES = 8

Positions = NDArray[np.intp]


@dataclass(frozen=True)
class _Walker:
    """Walks between the rows of a pool, whose last rows are the background.

    Attributes:
        predict: From a matrix of the pool's cells to the explained output.
        outputs: That output for each row of the pool.
    """

    pool: Pool
    predict: Callable[[NDArray[Any]], Floats]
    outputs: Floats

    def walks(self, rows: Positions, others: Positions, seeds: Seeds, advance: Advance) -> Floats:
        """The values of each row against one other, in a random order: walks × players."""
        players = int(self.pool.owners.max()) + 1
        step = max(min(_BATCH_ROWS, _BATCH_CELLS // len(self.pool.owners)) // (2 * players), 1)
        values = np.empty((len(rows), players))
        for start in range(0, len(rows), step):
            own = slice(start, start + step)
            turns = np.argsort(streams(seeds[own], players), axis=1)
            values[own] = self._in_order(rows[own], others[own], turns)
            advance(len(turns))
        return values

    def _in_order(self, rows: Positions, others: Positions, turns: Positions) -> Floats:
        """`turns` says at which step of each walk each player is swapped."""
        gap = (self.outputs[rows] - self.outputs[others])[:, None]
        if turns.shape[1] == 1:
            return gap
        towards, away = self.predict(self._mixed(rows, others, turns)).reshape(2, len(rows), -1)
        steps = np.diff(np.hstack([-gap, towards - away, gap]), axis=1) / 2
        return np.take_along_axis(steps, turns, axis=1)

    def _mixed(self, rows: Positions, others: Positions, turns: Positions) -> NDArray[Any]:
        """The rows on the way, by direction, walk and step."""
        cells, steps = self.pool.cells, np.arange(1, turns.shape[1])
        mixed = np.empty((cells.shape[1], 2, len(rows), len(steps)), dtype=cells.dtype)
        columns = zip(mixed, self.pool.owners, cells[rows].T, cells[others].T, strict=True)
        for column, player, own, other in columns:
            swapped = turns[:, player, None] < steps
            column[0] = np.where(swapped, own[:, None], other[:, None])
            column[1] = np.where(swapped, other[:, None], own[:, None])
        return mixed.reshape(len(mixed), -1).T


def _sampler(game: Game) -> Sampler:
    model, background, first = game.model, game.background, game.first_row
    assert background is not None
    assert first is not None
    count = background.shape[0]
    _limit(game, 0, count)
    pool = make_pool(first, background, game.owners)
    predicted = model.predict(pool.build(pool.cells[1:].copy()))
    output = model.choose(game.output, predicted.shape[1])
    expected = predicted[:, output.column]

    def walker_of(rows: Rows) -> _Walker:
        pool = make_pool(rows, background, game.owners)
        witnesses = pool.cells[-count:][:_WITNESSES]

        def predict(cells: NDArray[Any]) -> Floats:
            batch = np.concatenate([witnesses.T, cells.T], axis=1).T
            predictions = model.predict(pool.build(batch))[:, output.column]
            check_row_by_row(model, expected[:_WITNESSES], predictions)
            return predictions[len(witnesses) :]

        return _Walker(pool, predict, np.append(predict(pool.cells[:-count]), expected))

    # These take many predictions, so they wait until the caller's arguments have been checked.
    anchors = cache(lambda: _anchors(walker_of(first), count))

    def estimate(rows: Rows, seeds: Seeds, draws: int, advance: Advance) -> Sampled:
        for_row, for_order = (streams(each, draws).ravel() for each in streams(seeds, 2).T)
        others = (for_row % np.uint64(count)).astype(np.intp)
        own = np.repeat(np.arange(len(seeds)), draws)
        walks = walker_of(rows).walks(
            own, len(seeds) + others, for_order, lambda done: advance(done / draws)
        )
        return Sampled.of((walks + anchors()[others]).reshape(len(seeds), draws, -1))

    return Sampler(output=output, base=float(expected.mean()), estimate=estimate)


def _anchors(walker: _Walker, count: int) -> Floats:
    """Each background row's mean walk against a few of them, less the mean of those means."""
    members = np.arange(len(walker.outputs) - count, len(walker.outputs))
    partners = members[np.linspace(0, count - 1, _partners(count)).round().astype(np.intp)]
    rows, others = np.repeat(members, len(partners)), np.tile(partners, count)
    with progress("Reading the background", len(rows)) as bar:

        def advance(done: float) -> None:
            checkpoint()
            bar.update(done)

        walks = walker.walks(rows, others, np.arange(len(rows), dtype=np.uint64), advance)
    means = walks.reshape(count, len(partners), -1).mean(axis=1)
    return np.asarray(means - means.mean(axis=0))


def _partners(background: int) -> int:
    return min(max(_ANCHOR_WALKS // max(background, 1), 1), background)


def predictions_per_draw(players: int) -> int:
    """The rows on the way of one walk."""
    return 2 * (players - 1)


def _limit(game: Game, rows: int, background: int) -> None:
    walks = rows * game.draws + background * _partners(background)
    predictions = walks * predictions_per_draw(game.players)
    if game.players > MAX_SAMPLED_PLAYERS or predictions > MAX_PREDICTIONS:
        raise RegimelensError(
            f"Sampled values of {counted(game.players, 'player')} take "
            f"{describe_work(predictions, 'prediction')}. The limits are {MAX_SAMPLED_PLAYERS:,} "
            f"players and {MAX_PREDICTIONS:,} predictions. Pass fewer rows, or merge columns with "
            "groups=."
        )


METHOD = Method(solver=_sampler, limit=_limit, background_rows=100)
