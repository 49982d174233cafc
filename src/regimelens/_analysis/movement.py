"""How an input's own values differ between two regimes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._plan import Levels
from .._stats import Bools, Floats
from .analysis import Pair
from .binned import BinnedAnalysis, levels_of
from .faults import Fault, NewlyMissing, Stuck

_DECILES = np.arange(1, 10) / 10
_MEDIAN = 4
# Fractions of rows must differ by this much, and by this many standard errors, to be told.
_LEAST_STEP, _CLEAR = 0.03, 4
_LEAST_FACTOR = 1.5
_ALL_BUT_A_FEW = 0.99
# With fewer rows than this, deciles can look stuck or rescaled by chance.
_FEWEST_ROWS = 30


@dataclass(frozen=True)
class MissingMoved:
    """The fraction of rows in which the input is missing."""

    before: float
    after: float


@dataclass(frozen=True)
class LevelMoved:
    """The fraction of rows that have a level. None stands for all the rare levels."""

    level: str | None
    before: float
    after: float


@dataclass(frozen=True)
class MedianMoved:
    """The input's median."""

    before: float
    after: float


@dataclass(frozen=True)
class MeanMoved:
    """Its mean, where no decile moved."""

    before: float
    after: float


@dataclass(frozen=True)
class RangeMoved:
    """Its first and last decile, which moved far more than the median."""

    before: tuple[float, float]
    after: tuple[float, float]


@dataclass(frozen=True)
class MostlyOneValue:
    """One value has taken the place of measurements. It is None if an earlier fact names it."""

    value: float | None


@dataclass(frozen=True)
class Rescaled:
    """Every decile was multiplied by about this factor, as by a change of units."""

    factor: float


@dataclass(frozen=True)
class OtherDegrees:
    """The deciles fit a conversion between Celsius and Fahrenheit."""

    to_fahrenheit: bool


# What points to a fault in the bins and deciles, which a summary does not have.
Sign = MostlyOneValue | Rescaled | OtherDegrees
Move = MissingMoved | LevelMoved | MedianMoved | MeanMoved | RangeMoved | Sign


class Movement(NamedTuple):
    """What moved in an input, beyond any `fault` that its sums show."""

    fault: Fault | None
    moves: list[Move]

    @property
    def alarming(self) -> bool:
        """Whether it looks broken."""
        return self.fault is not None or any(isinstance(move, Sign) for move in self.moves)


def movement(binned: BinnedAnalysis, pair: Pair, feature: int) -> Movement:
    """Find what moved: the missing values, then the levels or the quantiles, then a sign."""
    fault = binned.faults(pair).get(feature)
    before, after = (binned.curve(regime, feature).fraction for regime in pair)
    sizes = [binned.regimes[regime].size for regime in pair]
    middle = (before + after) / 2
    noise = np.sqrt(np.abs(middle * (1 - middle)) * (1 / sizes[0] + 1 / sizes[1]))
    clear = np.abs(after - before) >= np.maximum(_CLEAR * noise, _LEAST_STEP)
    moves: list[Move] = []
    if clear[-1] and not isinstance(fault, NewlyMissing):
        moves.append(MissingMoved(before[-1], after[-1]))
    if isinstance(fault, Stuck):
        return Movement(fault, moves)
    sign: Sign | None = None
    if isinstance(binned.bins[feature], Levels):
        moves += _levels(levels_of(binned.bins[feature]), before, after, clear)
    elif _shifted(before[:-1], after[:-1], sizes):
        first, second = (binned.samples[regime].quantiles(feature, _DECILES) for regime in pair)
        if min(sizes) >= _FEWEST_ROWS:
            sign = _stuck(first, second) or _other_units(first, second)
        found = [move for move in (_quantiles(first, second), sign) if move]
        if not (moves or found or fault):
            found = [MeanMoved(*(_mean(binned, regime, feature) for regime in pair))]
        moves += found
    top = int(np.argmax(after[:-1]))
    crowded = clear[top] and after[top] >= _ALL_BUT_A_FEW and before[top] < 0.9
    if not sign and crowded and _is_one_value(binned, pair[1], feature, top):
        moves.append(MostlyOneValue(None))
    return Movement(fault, moves)


def _levels(names: list[str | None], before: Floats, after: Floats, clear: Bools) -> list[Move]:
    """The two levels that moved most. The last two bins are the rare levels and the missing."""
    steps = np.abs(after - before)[:-1].round(9)
    largest = [at for at in np.argsort(-steps, kind="stable") if clear[at]][:2]
    rare = len(steps) - 1
    return [LevelMoved(None if at == rare else names[at], before[at], after[at]) for at in largest]


def _is_one_value(binned: BinnedAnalysis, regime: int, feature: int, top_bin: int) -> bool:
    """Whether the bin that holds nearly all rows has them at one value."""
    if isinstance(bins := binned.bins[feature], Levels):
        return top_bin < len(bins.names)
    return not np.ptp(binned.samples[regime].quantiles(feature, _DECILES))


def _shifted(before: Floats, after: Floats, sizes: list[float]) -> bool:
    """Whether the values that are present lie otherwise, by the largest gap between their ranks."""
    if not before.any() or not after.any():
        return False
    gap = np.abs(np.cumsum(after) / after.sum() - np.cumsum(before) / before.sum()).max()
    noise = np.sqrt(1 / (sizes[0] * before.sum()) + 1 / (sizes[1] * after.sum())) / 2
    return bool(gap >= max(_CLEAR * noise, _LEAST_STEP))


def _mean(binned: BinnedAnalysis, regime: int, feature: int) -> float:
    curve = binned.curve(regime, feature)
    return float(np.nansum((curve.mean_input * curve.fraction)[:-1]) / curve.fraction[:-1].sum())


def _quantiles(before: Floats, after: Floats) -> Move | None:
    """The median, unless the ends of the range moved far more."""
    steps = np.abs(after - before)
    if not steps.max() > 0:
        return None
    if steps[_MEDIAN] >= steps.max() / 3:
        return MedianMoved(before[_MEDIAN], after[_MEDIAN])
    return RangeMoved((before[0], before[-1]), (after[0], after[-1]))


def _stuck(before: Floats, after: Floats) -> MostlyOneValue | None:
    if len(set(after)) == 1 and len(set(before)) > len(before) / 2:
        return MostlyOneValue(after[0])
    return None


@np.errstate(all="ignore")
def _other_units(before: Floats, after: Floats) -> Sign | None:
    """Find a conversion that takes every decile near its place."""

    def fits(converted: Floats, leeway: float = 0.15) -> bool:
        room = min(np.ptp(after), np.ptp(converted))
        return bool(room > 0 and np.abs(after - converted).max() <= leeway * room)

    factor = np.abs(after).sum() / np.abs(before).sum()
    fold = max(factor, 1 / factor)
    # Seasons and growth give small factors too, so one of those must fit closely.
    if fold >= _LEAST_FACTOR and fits(before * factor, 0.15 if fold >= 3 else 0.04):
        # A spread round zero also grows when times are turbulent, but seldom tenfold.
        return None if before[0] < 0 < before[-1] and fold < 9 else Rescaled(factor)
    for converted, to_fahrenheit in ((before * 1.8 + 32, True), ((before - 32) / 1.8, False)):
        if fits(converted) and not fits(before):
            return OtherDegrees(to_fahrenheit)
    return None
