"""A segment that stops arriving while the others go on."""

import numpy as np

from .moments import Floats, Ints
from .tails import run_lengths

# An absence must last this many times as long as any in the reference.
_LONGEST_TIMES = 2


def stopped_for(rows: Floats, others: Floats, reference: int, alpha: float) -> Ints:
    """For each period with rows, for how many the segment has been absent beyond chance; else 0.

    `rows` are the segment's, and `others` those beside it. `alpha` is the chance of a false alarm
    in one period. A segment that was gone before the reference ended is not missed.
    """
    run = run_lengths((rows == 0)[:, None])[:, 0]
    first, *_, last = np.flatnonzero(rows[:reference])
    span = slice(first, last + 1)
    if missed := np.mean(rows[span] == 0):
        surprise = np.full(len(rows), -np.log(missed))
    else:
        # Had it kept its least proportion to the others, so many rows would have come.
        surprise = others * np.min(rows[span] / np.maximum(others[span], 1))
    total = np.r_[0, np.cumsum(surprise)]
    during = total[1:] - total[np.arange(1, len(total)) - run]
    is_gone = (during > -np.log(alpha)) & (run > _LONGEST_TIMES * run[span].max())
    if is_gone[reference - 1]:
        is_gone &= np.arange(len(run)) - run >= reference
    return np.asarray(run * is_gone)
