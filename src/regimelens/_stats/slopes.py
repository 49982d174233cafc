"""How far the outcomes follow each feature's SHAP values, with the others held fixed.

A slope of 1 says that the model weighs the feature rightly, 0 that it is useless, and less that it
points the wrong way. It is one step of a regression of the outcome on all the SHAP values, from
the model's own weights. Taken one feature at a time, slopes would blame correlated features too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from .levels import matters
from .means import Estimates, Means, column
from .moments import Bools, Floats, Moments
from .profile import Blocks
from .variance import Variance

# A slope must have fallen by this much, and to this much below 1.
LEAST_FALL = 0.25
# A feature whose spread fell below this part of what it was tells the model next to nothing.
_COLLAPSED = 0.2
# Less variance than this part of the mean square is the rounding of the sums.
_CONSTANT = 1e-10
# Where the prediction follows a feature less than this part as much as usual, it has no slope.
_LEAST_RESPONSE = 0.25


@np.errstate(all="ignore")
def covariances(sums: Moments, name: str) -> Floats:
    """On each line, those of the SHAP values with the "residual", or with the "predicted"."""
    weight, residual = column(sums, "outcome_weight"), column(sums, "outcome_residual")
    other = residual if name == "residual" else column(sums, "outcome_sum") - residual
    products = sums.of(f"outcome_signed_{name}")
    centred = products - sums.of("outcome_signed") * (other / weight)[:, None]
    return np.asarray(centred / weight[:, None])


class SlopeFit(NamedTuple):
    """The regression on some rows.

    Attributes:
        slope: Each feature's; NaN if it has none.
        spread: The standard deviation of its SHAP values.
        solver: The matrix that turns covariances with the residual into slopes less 1.
    """

    slope: Floats
    spread: Floats
    solver: Floats

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, whole: Moments, products: Floats) -> Self | None:
        """From one line of sums. None if the products are not known, or the outcomes too few."""
        weight, count = column(whole, "outcome_weight")[0], len(products)
        if not (column(whole, "outcome_rows")[0] > count + 1 and weight > 0):
            return None
        if not np.isfinite(products).all():
            return None
        mean = whole.of("outcome_signed")[0] / weight
        covariance = products / weight - np.outer(mean, mean)
        varies = np.diag(covariance) > _CONSTANT * np.diag(products) / weight
        spread = np.sqrt(np.where(varies, np.diag(covariance), 0))
        inverse_spread = np.where(varies, 1 / spread, 0)
        scaling = np.outer(inverse_spread, inverse_spread)
        precision = np.linalg.pinv(covariance * scaling, _CONSTANT, hermitian=True) * scaling
        response = precision @ covariances(whole, "predicted")[0]
        has_slope = response >= _LEAST_RESPONSE * column(whole, "outcome_gain")[0] / weight
        solver = np.where(has_slope[:, None], precision / response[:, None], 0)
        slope = 1 + solver @ covariances(whole, "residual")[0]
        return cls(np.where(has_slope, slope, np.nan), spread, solver)


@dataclass(frozen=True)
class Slopes:
    """One regime's fit, and the blocks of its outcomes."""

    fit: SlopeFit
    margins: Sequence[Blocks]

    @cached_property
    def means(self) -> Means:
        """The slopes as means of blocks. A feature that has none is given 1."""
        whole = self.margins[0].moments.pooled()
        mean = whole.of("outcome_signed") / whole.weight[0]
        mean_residual = whole.of("outcome_residual") / whole.weight[0]

        def sums(own: Moments) -> Floats:
            weight = own.weight[:, None]
            centred = own.of("outcome_signed_residual") - mean * own.of("outcome_residual")
            centred = centred - mean_residual * (own.of("outcome_signed") - weight * mean)
            return np.asarray(weight + centred @ self.fit.solver.T)

        return Means.of(self.margins, sums)

    def with_intervals(self, alpha: float) -> list[Floats]:
        """The slopes, and the two ends of their intervals."""
        ends = self.means.estimates.interval(alpha)
        return [self.fit.slope, *(np.where(np.isnan(self.fit.slope), np.nan, x) for x in ends)]


def others_weights(precision: Floats) -> Floats:
    """The matrix whose row j takes the weighted mean of all features but j. It is 0 without any."""
    weights = precision * (1 - np.eye(len(precision)))
    totals = weights.sum(axis=1, keepdims=True)
    return np.asarray(weights / np.where(totals > 0, totals, 1))


def fell_far(before: Floats, after: Floats, others: Floats) -> Bools:
    """Whether each slope fell enough to matter, in itself and beside the `others_weights`.

    A rise is never named: features that correlate with a broken one inherit its signal.
    """
    step = after - before
    beyond = step - others @ np.nan_to_num(step)
    is_alone = beyond < -LEAST_FALL * np.abs(others @ np.nan_to_num(after))
    return np.asarray((step < -LEAST_FALL) & (after < 1 - LEAST_FALL) & is_alone)


def collapsed(before: SlopeFit, after: SlopeFit) -> Bools:
    """The features that mattered, and whose values now hardly vary."""
    return np.asarray(matters(before.spread) & (after.spread < _COLLAPSED * before.spread))


class Weakened(NamedTuple):
    """The features whose slope fell: which they are, every change, and the tests' p-values."""

    found: Bools
    change: Estimates
    p_values: Floats


@np.errstate(all="ignore")
def weakened(a: Slopes, b: Slopes, chance: float, usual: Variance | None = None) -> Weakened:
    """Test each slope's fall, and its fall beyond the others'. `chance` is for all features.

    Between periods, the fall must also exceed the `usual` step.
    """
    change = b.means.less(a.means).no_surer_than(usual)
    known = np.isfinite(a.fit.slope + b.fit.slope)
    variance = change.variance.value
    others = others_weights(np.where(known & (variance > 0), 1 / variance, 0))
    large = fell_far(a.fit.slope, b.fit.slope, others)
    if not large.any():
        return Weakened(large, change, np.ones(len(large)))
    beyond = a.means.less(b.means, lambda slopes: slopes - slopes @ others.T)
    fall = change._replace(value=-change.value)
    p_values = np.maximum(fall.p_of_rise(), beyond.p_of_rise()) * known.sum()
    return Weakened(large & (p_values <= chance), change, p_values)
