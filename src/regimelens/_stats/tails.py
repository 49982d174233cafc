"""Limits that lie well beyond all that a reference holds, whatever its distribution.

Series such as an input's greatest value are too skewed for a control chart. Their upper tail is
taken to fall off exponentially, at the rate that the reference's highest tenth shows.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .levels import FEWEST_PERIODS
from .moments import Bools, Floats, Ints

# A value that stays out for so many periods in a row need not be as far out.
IN_A_ROW = 3
_LASTING_PART = 0.7
_FEWEST_IN_TAIL = 5


class Margins(NamedTuple):
    """The least distance beyond the reference that counts: at once, and if it lasts."""

    at_once: float
    lasting: float


class Tail(NamedTuple):
    """The upper tails of some series.

    Attributes:
        highest: Their highest values, from the top down.
        depth: How many of those make each one's tail. It is 0 if too few periods are known.
        held: The highest value that each one held for `IN_A_ROW` periods.
    """

    highest: Floats
    depth: Ints
    held: Floats

    @classmethod
    def of(cls, reference: Floats) -> Self:
        """From periods × series, with NaN for what is not known."""
        known = np.count_nonzero(~np.isnan(reference), axis=0)
        depth = np.where(known >= FEWEST_PERIODS, np.maximum(known // 10, _FEWEST_IN_TAIL), 0)
        values = np.where(np.isnan(reference), -np.inf, reference)
        held = sliding_window_view(values, IN_A_ROW, axis=0).min(axis=-1).max(axis=0)
        return cls(-np.sort(-values, axis=0)[: depth.max() + 1], depth, held)

    def including(self, values: Floats) -> Self:
        """The same with one more period, in which NaN is passed over."""
        both = np.vstack([self.highest, np.where(np.isnan(values), -np.inf, values)])
        return self._replace(highest=-np.sort(-both, axis=0)[:-1])

    @np.errstate(all="ignore")
    def limits(self, rarity: float, margins: Margins) -> tuple[Floats, Floats]:
        """For one period and for several. The first is e^rarity times as rare as the highest."""
        in_tail = np.arange(len(self.highest))[:, None] < self.depth
        start = np.take_along_axis(self.highest, self.depth[None], axis=0)[0]
        reach = rarity * np.sum(self.highest - start, axis=0, where=in_tail) / self.depth
        at_once = self.highest[0] + reach + margins.at_once
        lasting = np.maximum(self.held, start + _LASTING_PART * reach) + margins.lasting
        return at_once, lasting


def rarity_of(horizon: int, reference: int, series: int, alpha: float) -> float:
    """The `rarity` at which any of so many series passes its limit with the chance alpha."""
    return max(float(np.log(horizon * series / (reference * alpha))), 1.0)


def run_lengths(holds: Bools, continues: Bools | bool = True) -> Ints:
    """For each line, for how many in a row something has held, and the run `continues`."""
    lines = np.arange(len(holds)).reshape(-1, *[1] * (holds.ndim - 1))
    before = np.where(holds, np.where(continues, -1, lines - 1), lines)
    return np.asarray(lines - np.maximum.accumulate(before, axis=0))


def periods_out(at_once: Bools, lasting: Bools) -> Ints:
    """For how many periods each series has been out, from those in which it passes each limit.

    It is 0 until the series passes the first limit, or the second `IN_A_ROW` times, and again once
    it is back within both.
    """
    run = run_lengths(at_once | lasting)
    has_passed = run_lengths(~at_once) < run
    return np.where(has_passed | (run >= IN_A_ROW), run, 0)
