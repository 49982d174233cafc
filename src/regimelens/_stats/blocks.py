"""Which blocks a summary keeps.

An engine may deliver finer blocks than these. Settling them here, by rules that look only at the
blocks, is what makes every engine, and every way of merging partitions, give the same intervals.
"""

from dataclasses import replace

import numpy as np

from .moments import Floats, Moments

BLOCKS = 256
ROW_BUCKETS = 64
FEWEST_BLOCKS = 8
MAX_CELLS = 30_000_000


def affordable_blocks(regimes: int, features: int) -> int:
    """The blocks to aim for in each regime: a power of two, of which a regime may hold twice."""
    blocks = BLOCKS
    while blocks > FEWEST_BLOCKS and 2 * blocks * regimes * features > MAX_CELLS:
        blocks //= 2
    return blocks


def row_buckets(regimes: int, features: int) -> int:
    """How many buckets each regime's independent rows are dealt into."""
    return min(ROW_BUCKETS, 2 * affordable_blocks(regimes, features))


def _coarsest_width(times: Floats, blocks: int) -> float | None:
    """The widest power of two that spreads sorted times over `blocks` slices, if any does."""
    if np.count_nonzero(np.diff(times)) + 1 < blocks:
        return None
    width = 2.0 ** np.ceil(np.log2(times[-1] - times[0]))
    while np.count_nonzero(np.diff(np.floor(times / width))) + 1 < blocks:
        width /= 2
    return float(width)


def finest_width(first: Floats, last: Floats, slices: int) -> float:
    """The narrowest power of two that cuts the spans [first, last] into at most `slices`."""
    width = 2.0 ** np.ceil(np.log2(np.max(last - first)))
    while np.sum(np.floor(last / (width / 2)) - np.floor(first / (width / 2)) + 1) <= slices:
        width /= 2
    return float(width)


def settle_slices(moments: Moments) -> Moments:
    """Pool time slices to the coarsest grid on which each regime still fills enough of them.

    Counting the filled slices, not the range, keeps a stray timestamp from collapsing the rest.
    """
    moments = moments.pooled(moments.block)
    blocks = affordable_blocks(int(moments.regime[-1]) + 1, moments.absolute.shape[1])
    slices = []
    for regime in moments.by_regime():
        width = _coarsest_width(regime.block, blocks)
        slices.append(regime.block if width is None else np.floor(regime.block / width))
    return moments.pooled(np.concatenate(slices))


def settle_buckets(moments: Moments) -> Moments:
    """Fold each regime's clusters into buckets once they are too many, or some already are.

    A block below 256 is a bucket. A cluster of its own is 256 plus its hash.
    """
    moments = moments.pooled(moments.block)
    blocks = affordable_blocks(int(moments.regime[-1]) + 1, moments.absolute.shape[1])
    folds = (np.bincount(moments.regime) > blocks) | (
        np.bincount(moments.regime, moments.block < BLOCKS) > 0
    )
    block = np.where(folds[moments.regime], moments.block % blocks, moments.block)
    return replace(moments, block=block).pooled(block)


def even_blocks(regime: Moments) -> Moments:
    """Merge one regime's neighbouring time slices into blocks of about equal row count."""
    middle = 2 * np.cumsum(regime.rows) - regime.rows
    return regime.pooled((BLOCKS * middle // (2 * regime.rows.sum())).astype(float))
