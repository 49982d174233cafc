"""How an input's own values moved, in words."""

from collections.abc import Sequence
from typing import assert_never

from .._analysis import (
    LevelMoved,
    MeanMoved,
    MedianMoved,
    MissingMoved,
    MostlyOneValue,
    Move,
    OtherDegrees,
    RangeMoved,
    Rescaled,
)
from .._base import distinct_values, input_value, whole_percent
from .parts import LevelName, Phrase, Sentence, joined, say


def moves_text(moves: Sequence[Move]) -> Sentence:
    """One sentence on all that moved, or an empty one."""
    if not moves:
        return Sentence()
    return say("{}.", joined(map(_clause, moves), "; ").capitalized())


def _clause(move: Move) -> Phrase:
    match move:
        case MissingMoved(before, after):
            return _missing(before, after)
        case LevelMoved(level, before, after):
            name = "the rare levels" if level is None else say("the level {}", LevelName(level))
            return say("{} went from {} to {} of rows", name, *map(whole_percent, (before, after)))
        case MedianMoved(before, after):
            return say("the median went from {} to {}", *distinct_values(before, after))
        case MeanMoved(before, after):
            return say("the mean went from {} to {}", *distinct_values(before, after))
        case RangeMoved():
            ends = map(input_value, (*move.before, *move.after))
            return say("the middle 80% of its values went from {} … {} to {} … {}", *ends)
        case MostlyOneValue(value):
            if value is None:
                return "it now has one value in nearly all rows, as if stuck"
            return f"it is now {input_value(value, 6)} in most rows, as if stuck"
        case Rescaled(factor):
            fold = input_value(float(f"{max(factor, 1 / factor):.2g}"))
            size = f"{fold} times" if factor > 1 else f"1/{fold} of"
            return f"all its values are about {size} what they were, as if in other units"
        case OtherDegrees(to_fahrenheit):
            scales = "Fahrenheit for Celsius" if to_fahrenheit else "Celsius for Fahrenheit"
            return f"its values look as if in other units, degrees {scales}"
    assert_never(move)


def _missing(before: float, after: float) -> str:
    if not after:
        return f"it is no longer missing, as it was in {whole_percent(before)} of rows"
    was = f"against {whole_percent(before)} before" if before else "and never was before"
    return f"it is now missing in {whole_percent(after)} of rows, {was}"
