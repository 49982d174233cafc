"""Whether the shares of importance differ between regimes, and by how much."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Self

import numpy as np
from scipy import special

from .brackets import Leeway
from .intervals import Interval, around
from .moments import Floats
from .pairing import Pairing, of_log, of_log_total, of_shares
from .profile import Profile
from .variance import Variance, holm

DRAWS = 1000
# The part of alpha that goes to the test of all features together.
SIZE_PART = 0.2
# A change in share of more standard errors than this is taken to have the right sign.
_CLEAR = 3
# Each bound leaves out less than half of alpha, since the signs are estimated too.
_TAIL = 1 / 3


@dataclass(frozen=True)
class Change:
    """The step from regime `a` to regime `b`.

    Attributes:
        a: The regime before.
        b: The regime after.
        alpha: One minus the confidence.
        paired: Whether the regimes share times or clusters.
        variance: Of each feature's change in share.
        log_variance: Of the log of each feature's ratio; 0 where neither regime varies.
        total_variance: Of the log of the ratio of the totals.
        p_values: Per feature, adjusted for every test made alongside.
        tests: How many tests that is.
        pairs: How many pairs of regimes are tested together. Where they have only a part of
            `alpha`, this and `tests` are divided by that part.
    """

    a: Profile
    b: Profile
    alpha: float
    paired: bool
    variance: Variance
    log_variance: Variance
    total_variance: Variance
    p_values: Floats
    tests: float = 1
    pairs: float = 1

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, a: Profile, b: Profile, alpha: float) -> Self:
        """Test one pair on its own."""
        pairing = Pairing.of(a, b)
        shares = pairing.variance(of_shares, a.share_variance, b.share_variance)
        own = [x.variance.over(np.where(x.importance > 0, x.importance, np.inf)) for x in (a, b)]
        logs = pairing.variance(of_log, *own)
        total = pairing.variance(of_log_total, *(x.total_variance.over(x.total) for x in (a, b)))
        frozen = [x for x in (a, b) if x.errors is None and x.both_errors and x.total]
        if len(frozen) == 1 and (a.errors or b.errors):
            # Values that never vary are judged by the other regime's noise.
            logs, total = pairing.variance(of_log), pairing.variance(of_log_total)
        # What a top-k extract cut off is bias, for which no variance can answer.
        cut = a.cut_bound.any() or b.cut_bound.any()
        varies = (a.share_variance.value + b.share_variance.value > 0) & ~cut
        shares = shares._replace(value=np.where(varies, shares.value, np.nan))
        if cut:
            logs, total = (each._replace(value=each.value * np.nan) for each in (logs, total))
        p_values = shares.p_value(Leeway.of_shares(a.bracket, b.bracket).surely(b.share - a.share))
        return cls(a, b, alpha, pairing.paired, shares, logs, total, p_values)

    @property
    def share_change(self) -> Floats:
        """Each feature's share in `b` less its share in `a`."""
        return self.b.share - self.a.share

    @cached_property
    def share_leeway(self) -> Leeway:
        """What the brackets leave open of each change in share."""
        return Leeway.of_shares(self.a.bracket, self.b.bracket)

    @cached_property
    def log_leeway(self) -> Leeway:
        """The same of the log of each feature's ratio."""
        return Leeway.of_logs(self.a.bracket, self.b.bracket)

    @property
    def _total_leeway(self) -> Leeway:
        return Leeway.of_logs(self.a.bracket.total(), self.b.bracket.total())

    def share_change_interval(self) -> Interval:
        """Each feature's own interval."""
        reach, (down, up) = self.variance.half_width(self.alpha), self.share_leeway
        step = self.share_change
        return np.maximum(step - down - reach, -1), np.minimum(step + up + reach, 1)

    @property
    def p_value(self) -> float:
        """The smallest of the features' p-values."""
        return float(np.fmin.reduce(self.p_values))

    @property
    def shift(self) -> float:
        """The fraction of all importance that moved between features."""
        return float(np.abs(self.share_change).sum() / 2)

    def joint_half_widths(self) -> Floats:
        """Half-widths that hold for all the features at once."""
        if np.isnan(self.p_value):
            return self.p_values
        reach = np.nan_to_num(self.variance.half_width(self.alpha / len(self.p_values)))
        return reach + np.maximum(*self.share_leeway)

    @cached_property
    def shift_interval(self) -> tuple[float, float]:
        """Bounds on `shift`, from draws of the shares' joint error.

        Noise raises the shift by its full size wherever it may have decided a change's sign.
        """
        if np.isnan(self.p_value):
            return np.nan, np.nan
        spread = np.sqrt(np.nan_to_num(self.variance.value))
        errors = Pairing.of(self.a, self.b).errors(of_shares).draws(DRAWS, seed=0)
        errors *= spread / np.maximum(np.sqrt(np.mean(errors**2, axis=0)), np.finfo(float).tiny)
        df, which = np.unique(
            np.nan_to_num(self.variance.df).clip(1).astype(int), return_inverse=True
        )
        errors *= np.column_stack([_t_over_normal(int(each)) for each in df])[:, which]
        along = errors * np.sign(self.share_change)
        clear = np.abs(self.share_change) > _CLEAR * spread
        raised = np.where(clear, along, np.abs(errors)).sum(axis=1)
        down, up = np.quantile([raised, along.sum(axis=1)], 1 - self.alpha * _TAIL, axis=1) / 2
        # One feature that surely moved says more than the draws do, if the others are very noisy.
        reach = self.variance.half_width(self.alpha / 10 / len(spread))
        step, leeway = self.share_change, self.share_leeway
        least, most = np.abs(leeway.surely(step)), leeway.at_most(step)
        surely = np.nansum(np.maximum(least - reach, 0)) / 2
        return max(least.sum() / 2 - down, surely), min(most.sum() / 2 + up, 1.0)

    def shares_changed(self, tolerance: float) -> bool:
        """Whether the shares moved beyond chance, and by at least `tolerance`."""
        return self.p_value <= self.alpha and self.shift >= tolerance

    def verdict(self, tolerance: float, min_ratio: float) -> str:
        """`changed` if the shares or the total did, and `unchanged` only if both surely held."""
        verdicts = {self.verdict_on_shares(tolerance), self._verdict_on_total(min_ratio)}
        return next(x for x in ("changed", "inconclusive", "unchanged") if x in verdicts)

    @np.errstate(all="ignore")
    def _verdict_on_total(self, min_ratio: float) -> str:
        if (self.a.total > 0) != (self.b.total > 0):
            return "changed"
        seen, least = np.log(np.divide([self.b.total], self.a.total)), np.log(min_ratio)
        step, most = abs(self._total_leeway.surely(seen)[0]), self._total_leeway.at_most(seen)[0]
        chance = self.alpha * SIZE_PART / self.pairs
        if step >= least and step > self.total_variance.half_width(chance)[0]:
            return "changed"
        held = most + self.total_variance.half_width(self.alpha)[0] < least
        return "unchanged" if held else "inconclusive"

    def verdict_on_shares(self, tolerance: float, high: float | None = None) -> str:
        """`changed`, `unchanged` or `inconclusive`. `high` is the shift's bound, if at hand."""
        if self.shares_changed(tolerance):
            return "changed"
        small = (
            self.shift < tolerance
            and (self.shift_interval[1] if high is None else high) < tolerance
        )
        return "unchanged" if small else "inconclusive"

    @np.errstate(all="ignore")
    def ratio(self) -> tuple[Floats, Floats, Floats]:
        """Each feature's importance in `b` over that in `a`, and its interval."""
        a, b = self.a, self.b
        ratio = np.where(a.importance > 0, b.importance / a.importance, np.nan)
        low, high = around(np.where(ratio > 0, ratio, np.nan), self.log_variance, self.alpha)
        down, up = np.exp(self.log_leeway)
        return (
            ratio,
            np.minimum(low, b.importance / (a.importance + a.allowance)) / down,
            np.maximum(high, (b.importance + b.allowance) / a.importance) * up,
        )

    @np.errstate(all="ignore")
    def magnitude(self) -> tuple[float, float, float]:
        """The total importance in `b` over that in `a`, and its interval."""
        ratio = self.b.total / self.a.total if self.a.total > 0 else np.nan
        low, high = around(ratio, self.total_variance, self.alpha)
        down, up = np.exp(self._total_leeway)
        return ratio, float(low[0] / down[0]), float(high[0] * up[0])


@cache
def _t_over_normal(df: int) -> Floats:
    """Factors that turn normal draws into draws of t. Every df has its large ones together."""
    return np.asarray(np.sqrt(df / special.chdtri(df, (np.arange(DRAWS) + 0.5) / DRAWS)))


def compare(
    pairs: Sequence[tuple[Profile, Profile]], alpha: float, part: float = 1
) -> list[Change]:
    """Test every feature of every pair, as one family that has a `part` of `alpha`."""
    changes = [Change.of(a, b, alpha) for a, b in pairs]
    if not changes:
        return []
    adjusted = holm(np.concatenate([change.p_values for change in changes]))
    per_pair = np.split(adjusted, np.cumsum([len(change.p_values) for change in changes])[:-1])
    tests = max(int(np.count_nonzero(~np.isnan(adjusted))), 1)
    return [
        replace(
            change,
            p_values=np.minimum(p_values / part, 1),
            tests=tests / part,
            pairs=len(changes) / part,
        )
        for change, p_values in zip(changes, per_pair, strict=True)
    ]
