"""Contributions to a change, estimated from pairs of rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .moments import Floats
from .profile import FEWEST_BLOCKS
from .split import Estimate
from .variance import BlockErrors, BlockSums, MarginErrors, Variance

_BLOCKS = 64


class Dependence(NamedTuple):
    """For each pair of rows, the time or the cluster of one of the two."""

    ids: Floats
    in_time: bool


@np.errstate(all="ignore")
def contributions(by_pair: Floats, change: Estimate, margins: Sequence[Dependence]) -> Estimate:
    """Average pairs × sources × features, so that each feature's sources add up to its change.

    The change is known from all rows. What the pairs miss of it is shared out by each source's
    regression on the pairs' own total, which is a control variate: it also narrows the intervals.
    """
    total = by_pair.sum(axis=1, keepdims=True)
    centred, centred_total = by_pair - by_pair.mean(axis=0), total - total.mean(axis=0)
    scatter = np.sum(centred_total**2, axis=0)
    varies = scatter > len(total) * change.allowance**2
    part = np.where(varies, np.sum(centred * centred_total, axis=0) / scatter, 0)
    value = by_pair.mean(axis=0) + part * (change.value - total.mean(axis=0))
    # If the change lies in rare rows that no pair holds, nothing tells whose it is.
    unseen = ~varies & (np.abs(change.value - total.mean(axis=0)) > change.allowance)
    value = np.where(unseen, np.nan, value)
    rest = (centred - part * centred_total).reshape(len(total), -1)
    of_rest = _variance(rest, margins or [Dependence(np.arange(len(rest), dtype=float), False)])
    of_change = Variance(part**2 * change.variance.value, change.variance.df + 0 * part)
    variance = Variance(*(each.reshape(part.shape) for each in of_rest)).plus(of_change)
    return Estimate(value, variance, change.allowance + 0 * part, change.bracket * np.abs(part))


def _variance(values: Floats, margins: Sequence[Dependence]) -> Variance:
    errors = []
    for ids, in_time in margins:
        ranks = np.unique(ids, return_inverse=True)[1]
        count = min(int(ranks.max()) + 1, _BLOCKS)
        if count < FEWEST_BLOCKS:
            return Variance(values[0] * np.nan, values[0] * np.nan)
        blocks = ranks * count // (ranks.max() + 1)
        members = (blocks == np.arange(count)[:, None]).astype(float)
        sums = BlockSums(members.sum(axis=1), members @ np.abs(values), members @ values)
        (both,) = BlockErrors.of([sums], in_time=in_time)
        errors.append(both.contrast(lambda e: e[:, values.shape[1] :]))
    return MarginErrors(errors).variance()
