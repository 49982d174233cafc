"""The limit on the players of a game, and how a refusal words the work that it would take."""

import math

from ..._base import RegimelensError, counted

MAX_PLAYERS = 30
MAX_PREDICTIONS = 10**11


def limit_players(players: int, most: int = MAX_PLAYERS) -> None:
    """Refuse a game that is too large to enumerate."""
    if players > most:
        raise RegimelensError(
            f"{players:,} players form {describe_work(2**players, 'coalition')}. The limit is "
            f"{most} players. Merge related players into one."
        )


def describe_work(count: int, noun: str) -> str:
    """Write a count of steps, and how long they would take."""
    # Counts such as 2**5000 overflow a float, so they are written from their logarithm.
    if count >= 10**18:
        return f"about 10^{math.log10(count):.0f} {noun}s: millennia at a million a second"
    seconds = count / 1e6
    units = {"year": 31_557_600, "day": 86_400, "hour": 3_600, "minute": 60}
    unit = next((unit for unit, length in units.items() if seconds >= 2 * length), "minute")
    duration = counted(round(seconds / units[unit]), unit)
    return f"{counted(count, noun)}: about {duration} at a million a second"
