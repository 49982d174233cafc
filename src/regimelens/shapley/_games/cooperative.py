"""Evaluate a cooperative game on every coalition, a block at a time."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..._base import RegimelensError, counted, listing, progress
from ..._stats import Floats
from .._numbers import floats
from .cost import MAX_PLAYERS, limit_players
from .table import BLOCK_BITS, from_blocks

Player = TypeVar("Player", bound=Hashable)
ValueFunction = Callable[[Any], Any]


def exact_cooperative_shapley(
    players: Iterable[Player], characteristic_fn: ValueFunction, *, vectorized: bool = False
) -> dict[Player, float]:
    """Compute each player's marginal contribution, averaged over all orders of arrival.

    Every coalition is evaluated once, and the table of their values is never held in memory.

    Args:
        players: Up to 30 distinct, hashable players.
        characteristic_fn: Maps a coalition, given as a frozenset of players, to its value.
            The empty coalition need not be worth 0.
        vectorized: If true, the function takes a boolean matrix with a column per player and a
            row per coalition, at most 8,192 at a time, and returns a value per row.

    Returns:
        Each player's Shapley value. They sum to v(everyone) - v(nobody).

    Raises:
        RegimelensError: Players repeat or are too many, or a value is not a finite number.

    Examples:
        Three aircraft share a runway, which must be as long as the largest of them needs.

        >>> import regimelens as rl
        >>> needs = {"small": 100, "medium": 200, "large": 300}
        >>> shares = rl.exact_cooperative_shapley(
        ...     needs, lambda users: max((needs[user] for user in users), default=0)
        ... )
        >>> {user: round(share, 2) for user, share in shares.items()}
        {'small': 33.33, 'medium': 83.33, 'large': 183.33}
    """
    roster = read_players(players)
    blocks = evaluate(roster, characteristic_fn, vectorized)
    values = from_blocks(blocks, len(roster), min(len(roster), BLOCK_BITS))
    return dict(zip(roster, values[:, 0].tolist(), strict=True))


def read_players(players: Iterable[Player], most: int = MAX_PLAYERS) -> list[Player]:
    """List the players, once it is clear that they are distinct and few enough."""
    try:
        counts = Counter(iter(players))
    except TypeError as error:
        raise RegimelensError(
            f"players must be a collection of hashable values, such as names: {error}."
        ) from error
    if repeated := [player for player, count in counts.items() if count > 1]:
        raise RegimelensError(f"Players repeat: {listing(repeated)}. Give each its own name.")
    limit_players(len(counts), most)
    return list(counts)


def evaluate(
    players: Sequence[Hashable], game: ValueFunction, vectorized: bool
) -> Iterator[Floats]:
    """Yield the game's table in order, as columns of at most 2**BLOCK_BITS checked values."""
    if not callable(game):
        raise RegimelensError(
            f"The game is a {type(game).__name__}. Pass a function from a coalition to its "
            "value, or give a table of values to shapley.from_table."
        )
    size = 2 ** min(len(players), BLOCK_BITS)
    answers = map(game, _matrices(len(players))) if vectorized else _one_by_one(players, game)
    with progress("Shapley values", 2 ** len(players)) as bar:
        for number, answer in enumerate(answers):
            values = floats(answer, "Coalition values")
            if values.shape not in {(size,), (size, 1)}:
                raise RegimelensError(
                    f"The game gave values of shape {values.shape} for "
                    f"{counted(size, 'coalition')}. Return one number per coalition."
                )
            if not np.isfinite(values).all():
                position = int(np.isfinite(values).argmin())
                mask = number * size + position
                members = (player for j, player in enumerate(players) if mask >> j & 1)
                raise RegimelensError(
                    f"The coalition {{{listing(members, MAX_PLAYERS)}}} has the value "
                    f"{np.asarray(answer).flat[position]}. Return a finite number for every "
                    "coalition, including the empty one."
                )
            yield values.reshape(size, 1)
            bar.update(size)


def _matrices(players: int) -> Iterator[NDArray[np.bool_]]:
    bits = min(players, BLOCK_BITS)
    matrix = np.zeros((2**bits, players), dtype=bool)
    for player in range(bits):
        matrix.reshape(-1, 2, 2**player, players)[:, 1, :, player] = True
    for number in range(2 ** (players - bits)):
        for above in range((number & -number).bit_length()):  # Only these bits have changed.
            matrix[:, bits + above] = bool(number >> above & 1)
        yield matrix.copy()  # The game may keep it or write to it.


def _one_by_one(players: Sequence[Hashable], game: ValueFunction) -> Iterator[list[Any]]:
    first = _subsets(players[:BLOCK_BITS])
    for rest in _subsets(players[BLOCK_BITS:]):
        yield [game(coalition | rest) for coalition in first]


def _subsets(players: Sequence[Hashable]) -> list[frozenset[Hashable]]:
    subsets: list[frozenset[Hashable]] = [frozenset()]
    for player in players:
        subsets += [subset | {player} for subset in subsets]
    return subsets
