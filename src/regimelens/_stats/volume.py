"""A collapse in the number of rows."""

from typing import NamedTuple, Self

import numpy as np

from .cycles import Cycles
from .levels import fitted
from .moments import Floats, Ints
from .tails import Margins, Tail, periods_out, rarity_of

# A fifth of the reference's thinnest period at once, or half for several periods in a row.
_MARGINS = Margins(np.log(5), np.log(2))


class Volume(NamedTuple):
    """For each line: its rows, those that were expected, and for how long they have collapsed."""

    rows: Ints
    expected: Floats
    collapsed: Ints

    @classmethod
    def of(
        cls, rows: Ints, cycles: Cycles, reference: int, horizon: int, alpha: float, *, whole: bool
    ) -> Self:
        """Unless the newest period is sure to be `whole`, one thin period is no collapse."""
        logs = np.log(rows)[:, None]
        expected = fitted(logs, cycles._replace(trend=None), reference)
        shortfall = expected - logs
        rarity = rarity_of(horizon, reference, 1, alpha)
        at_once, lasting = Tail.of(shortfall[:reference]).limits(rarity, _MARGINS)
        collapsed = periods_out((shortfall > at_once) & whole, shortfall > lasting)
        return cls(rows, np.exp(expected[:, 0]), collapsed[:, 0])
