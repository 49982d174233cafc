"""Where an input is cut, and the sums that are kept of each bin."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from .moments import Floats, Moments

# Inputs with up to this many values, or levels, get a bin for each.
MOST_VALUES, MOST_LEVELS = 32, 40
# A bin should expect this many rows of a regime.
_ROWS_IN_A_BIN, _ROWS_IN_A_TAIL = 15, 75
_GRID = (np.arange(2000) + 0.5) / 2000


class BinSums(NamedTuple):
    """Weighted sums by bin, along the last axis, of an input x and its SHAP value φ.

    Attributes:
        rows: The number of rows.
        weight: Σw.
        x: Σwx, with x less a constant of the input's, and 0 for levels and for missing values.
        squares: Σwx².
        signed: Σwφ.
        absolute: Σw|φ|.
        products: Σwx|φ|.
    """

    rows: Floats
    weight: Floats
    x: Floats
    squares: Floats
    signed: Floats
    absolute: Floats
    products: Floats

    @classmethod
    def of(cls, moments: Moments) -> Self:
        """The sums of each line."""
        return cls(*(moments.of(f"bin_{name}") for name in cls._fields))


def edges_of(regimes: Sequence[Floats], bins: int) -> list[float]:
    """Cut at the quantiles of all regimes, each counting alike. A bin includes its lower edge.

    The outer bins are halved a few times more, since a curve bends most where rows are sparse.
    A value that fills a bin by itself is kept apart from its neighbours.
    """
    if not (regimes := [own for own in regimes if len(own)]):
        return []
    distinct = np.unique(np.concatenate(regimes))
    typical = float(np.median([len(own) for own in regimes]))
    if len(distinct) <= min(max(bins, MOST_VALUES), typical / 2):
        return list(map(float, distinct[1:]))
    pooled = np.sort(np.concatenate([np.sort(x)[(_GRID * len(x)).astype(int)] for x in regimes]))
    bins = int(np.clip(typical // _ROWS_IN_A_BIN, 2, bins))
    tails = 1 / bins / 2.0 ** np.arange(1, 4)
    tails = tails[tails * typical >= _ROWS_IN_A_TAIL]
    fractions = np.r_[tails, np.arange(1, bins) / bins, 1 - tails]
    edges = pooled[(fractions * len(pooled)).astype(int)]
    copies = np.searchsorted(pooled, edges, "right") - np.searchsorted(pooled, edges)
    following = np.searchsorted(distinct, edges[copies * bins >= len(pooled)], "right")
    edges = np.unique(np.r_[edges, distinct[following[following < len(distinct)]]])
    return list(map(float, edges[edges > distinct[0]]))


def centre_of(regimes: Sequence[Floats]) -> float:
    """What to take off an input before squaring it: the median of its narrowest regime."""
    spreads = [(np.ptp(own), np.median(own)) for own in regimes if len(own)]
    return float(min(spreads, key=lambda both: (not both[0], *both), default=(0, 0))[1])


def common_levels(counts: Floats) -> list[int]:
    """The levels that get a bin of their own, commonest first, from counts of regimes × levels."""
    peak = (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).max(axis=0)
    order = np.argsort(-peak, kind="stable")
    if len(order) > 2:
        order = order[counts.sum(axis=0)[order] >= _ROWS_IN_A_BIN]
    return list(map(int, order[:MOST_LEVELS]))
