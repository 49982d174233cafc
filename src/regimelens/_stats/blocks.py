"""Which blocks a summary keeps.

An engine may deliver finer blocks than these. Settling them here, by rules that look only at the
blocks, is what makes every engine, and every way of merging partitions, give the same intervals.
"""

from dataclasses import replace

import numpy as np

from .._base import MAX_SUMS, check_slice, check_time
from .moments import Floats, Moments

BLOCKS = 256
ROW_BUCKETS = 64
FEWEST_BLOCKS = 8
# A quadratic hash whose products stay within 64 bits, so that every engine computes the same.
HASH_PRIME = 67_108_859
HASH_MULTIPLIERS = (40_499, 1_234_577, 7_654_321)
HASH_INCREMENT = 12_345
# Several ids become one as the digits of a number in this base, modulo the prime.
ID_BASE = 25_632_097


def affordable_blocks(regimes: int, features: int) -> int:
    """The blocks to aim for in each regime: a power of two, of which a regime may hold twice."""
    blocks = BLOCKS
    while blocks > FEWEST_BLOCKS and 2 * blocks * regimes * features > MAX_SUMS:
        blocks //= 2
    return blocks


def row_buckets(regimes: int, features: int) -> int:
    """How many buckets each regime's independent rows are dealt into."""
    return min(ROW_BUCKETS, 2 * affordable_blocks(regimes, features))


def slice_width(early: Floats, late: Floats, blocks: int) -> float:
    """The widest power of two that cuts sorted spans of time into `blocks` slices; 0 if none does.

    Counting the slices that are touched, not the range, keeps a stray time from collapsing the
    rest. A span counts as filled throughout, so for spans that are not, the answer is too wide.
    """
    check_time(max(early[0], late[-1], key=abs))
    if len(early) < blocks and not np.any(late > early):
        return 0.0
    width = 2.0 ** np.ceil(np.log2(late[-1] - early[0]))
    while True:
        check_slice(width)
        first, last = np.floor(early / width), np.floor(late / width)
        if np.sum(last - first) + np.count_nonzero(first[1:] != last[:-1]) + 1 >= blocks:
            return float(width)
        width /= 2


def on_grid(blocks: Moments, width: Floats | float, *, in_time: bool) -> Floats:
    """Each block's id on a grid that is no finer than its own. A width of 0 leaves it as it is."""
    step = np.where(np.asarray(width) > 0, width, 1)
    coarse = np.floor(blocks.block / step) if in_time else blocks.block % step
    return np.where(np.asarray(width) > 0, coarse, blocks.block)


def settle(moments: Moments, *, in_time: bool, most: int = BLOCKS) -> Moments:
    """Pool each regime's blocks to its final grid.

    Time slices go to the coarsest grid on which enough are filled. Clusters are folded into
    buckets once they are too many, or some already are: a block below 256 is a bucket, and a
    cluster of its own is 256 plus its hash. No grid is finer than one that a part already has.
    """
    count = int(moments.regime.max()) + 1
    blocks = min(affordable_blocks(count, moments.breadth), most)
    order = np.lexsort((moments.block, moments.regime))
    widths = np.zeros(count)
    for regime, lines in enumerate(np.split(order, np.cumsum(np.bincount(moments.regime))[:-1])):
        ids, given = np.unique(moments.block[lines]), moments.width[lines]
        if in_time:
            widths[regime] = max(slice_width(ids, ids, blocks), given.max())
        elif len(ids) > blocks or ids[0] < BLOCKS:
            widths[regime] = given.min(where=given > 0, initial=blocks)
    width = widths[moments.regime]
    ids = on_grid(moments, width, in_time=in_time)
    moments = replace(moments, block=moments.block if in_time else ids, width=width)
    return moments.pooled(ids, by_cell=True)


def even_groups(rows: Floats) -> Floats:
    """Number neighbouring slices of time so that each number has about as many of the rows."""
    return np.asarray(np.floor(BLOCKS * (2 * np.cumsum(rows) - rows) / (2 * rows.sum())))


def even_blocks(regime: Moments) -> Moments:
    """Merge one regime's neighbouring time slices into blocks of about equal row count."""
    return regime.pooled(even_groups(regime.rows.astype(float)))
