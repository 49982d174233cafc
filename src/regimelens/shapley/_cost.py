"""The limits on exact values."""

import math

from regimelens._base.errors import RegimelensError, counted

MAX_PLAYERS = 30
MAX_PREDICTIONS = 10**11
# In a tree with more leaves than this, nearly every pair of rows needs a walk of its own.
LARGE_TREE = 1000
MAX_WALKS = 10**11


def limit_players(players: int, most: int = MAX_PLAYERS) -> None:
    """Refuse a game that is too large to enumerate."""
    if players > most:
        raise RegimelensError(
            f"{players:,} players form {_cost(2**players, 'coalition')}. The limit is {most} "
            "players. Merge related players into one."
        )


def limit_predictions(rows: int, background: int, players: int, remedy: str) -> None:
    """Refuse an explanation that is too large to enumerate."""
    predictions = rows * background * 2**players
    if players > MAX_PLAYERS or predictions > MAX_PREDICTIONS:
        raise RegimelensError(
            f"Exact values for {counted(rows, 'row')}, {counted(background, 'background row')} "
            f"and {counted(players, 'player')} take up to {_cost(predictions, 'prediction')}. "
            f"The limits are {MAX_PLAYERS} players and {MAX_PREDICTIONS:,} predictions. {remedy}"
        )


def limit_walks(rows: int, background: int, large_trees: int) -> None:
    """Refuse interventional values of large trees for too many pairs of rows."""
    if (walks := rows * background * large_trees) > MAX_WALKS:
        raise RegimelensError(
            f"Exact values for {counted(rows, 'row')}, {counted(background, 'background row')} and "
            f"{counted(large_trees, 'large tree')} take {_cost(walks, 'walk')}. The limit is "
            f"{MAX_WALKS:,} walks. Pass fewer rows or a smaller background=, such as 100 rows."
        )


def _cost(count: int, noun: str) -> str:
    # Counts such as 2**5000 overflow a float, so they are written from their logarithm.
    if count >= 10**18:
        return f"about 10^{math.log10(count):.0f} {noun}s: millennia at a million a second"
    seconds = count / 1e6
    units = {"year": 31_557_600, "day": 86_400, "hour": 3_600, "minute": 60}
    unit = next((unit for unit, length in units.items() if seconds >= 2 * length), "minute")
    duration = counted(round(seconds / units[unit]), unit)
    return f"{counted(count, noun)}: about {duration} at a million a second"
