"""Everything that is estimated about one regime."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from .blocks import even_groups
from .brackets import Bracket
from .moments import Bools, Floats, Ints, Moments
from .ranks import average_ranks
from .variance import ROUNDING, BlockErrors, BlockSums, MarginErrors, Variance

FEWEST_BLOCKS = 3
FEWEST_DF = 4
LEAST_SUPPORT = 10
# The part of the total importance that a model's own rounding can give an input that it ignores.
_FLOAT32_ROUNDING = 1e-6


# The error of some statistic of a regime, to first order, from those of its mean |x| and mean x.
Contrast = Callable[["Profile", Floats, Floats], Floats]


class Blocks(NamedTuple):
    """One regime's blocks in one margin.

    Attributes:
        in_time: Whether they are slices of time.
        ids: Whether they are times or clusters, which other regimes may share.
        same_rows: Whether other regimes may be the same rows, explained by another model.
        of_fits: Whether each is a fit of the model, and not a set of rows.
        dated: Whether they are slices of the calendar, in microseconds since 1970.
    """

    moments: Moments
    in_time: bool = False
    ids: bool = False
    same_rows: bool = False
    of_fits: bool = False
    dated: bool = False


@dataclass(frozen=True)
class Profile:
    """One regime's estimates, per feature unless said otherwise. NaN is "cannot be told".

    Attributes:
        rows: The number of rows.
        size: The number of equally weighted rows that the weights are worth.
        importance: Mean |x|.
        share: Importance over its total.
        ranks: Average ranks of the importance.
        signed_mean: Mean x.
        std: The sample standard deviation of x.
        blocks: The sums of each margin.
        both_errors: The block errors of every mean |x| and then of every mean x.
        errors: Those of the importances; None with too few blocks, or with no variation at all.
        variance: Of the importance.
        share_variance: Of the share.
        total_variance: Of the total importance.
        n_effective: The number of independent rows that would give the same variance.
        reliable: Whether the intervals rest on enough blocks and enough non-zero values.
        allowance: What rare, unseen values could add to a sparse feature's importance.
        coverage: The fraction of rows that report the feature.
        cut_bound: The most that values cut from a top-k extract add to the importance.
        bracket: Where the importance lies, if the values were cut or sampled.
    """

    rows: int
    size: float
    importance: Floats
    share: Floats
    ranks: Floats
    signed_mean: Floats
    std: Floats
    blocks: Sequence[Blocks]
    both_errors: MarginErrors | None
    errors: MarginErrors | None
    variance: Variance
    share_variance: Variance
    total_variance: Variance
    n_effective: Floats
    reliable: Bools
    allowance: Floats
    coverage: Floats
    cut_bound: Floats
    bracket: Bracket
    _variances: dict[Contrast, Variance] = field(default_factory=dict, repr=False)

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, blocks: Sequence[Blocks]) -> Self:
        """Estimate from the margins of one regime."""
        whole = blocks[0].moments.pooled()
        rows, weight = int(whole.rows[0]), whole.weight[0]
        size = float(weight**2 / whole.weight_squared[0])
        importance, mean = whole.importance[0], whole.signed[0] / weight
        spread = whole.centred[0] / weight
        share = importance / importance.sum()

        both_errors = _errors(blocks)
        errors = both_errors and both_errors.contrast(lambda e: e[:, : len(importance)])
        if errors and not any(margin.blocks.any() for margin in errors.margins):
            errors = None
        variance, share_variance, total_variance = _variances(errors, importance)

        mean_square = spread + mean**2
        support = np.where(mean_square > 0, size * importance**2 / mean_square, 0)
        typical_value = np.max(mean_square / importance, where=importance > 0, initial=0)
        rare = support < LEAST_SUPPORT * (1 - ROUNDING)

        # |x| varies less than x by an amount that is exactly zero when x keeps one sign.
        folded = importance - np.abs(mean)
        folded = np.where(folded > ROUNDING * importance, folded * (importance + np.abs(mean)), 0)
        varies = variance.value > 0
        worth = np.maximum(spread - folded, 0) * size / (size - 1) / variance.value
        steady = varies.any() and np.median(variance.df[varies]) >= FEWEST_DF

        cut = whole.cut_bound.shape[1] > 0
        cut_bound = whole.cut_bound[0] / weight if cut else np.zeros_like(importance)
        bracket, scatter = Bracket.of(whole).take(0), whole.scatter[0] / weight
        close = (cut_bound == 0) & ~bracket.is_wide
        return cls(
            rows=rows,
            size=size,
            importance=importance,
            share=share,
            ranks=average_ranks(importance),
            signed_mean=mean,
            std=np.sqrt(scatter * size / (size - 1)) if size > 1 else np.nan * spread,
            blocks=blocks,
            both_errors=both_errors,
            errors=errors,
            variance=variance,
            share_variance=share_variance,
            total_variance=total_variance,
            n_effective=np.where(varies, np.minimum(worth, rows), np.nan),
            reliable=varies & steady & (variance.df >= FEWEST_DF) & ~rare & close,
            allowance=np.where(rare, 3 * typical_value / size, 0),
            coverage=whole.reported[0] / rows if cut else np.ones_like(importance),
            cut_bound=cut_bound,
            bracket=bracket,
        )

    def ignoring(self, features: Bools, *, drop: bool) -> Self:
        """Estimate anew with some features set to 0, or dropped unless that leaves none."""
        if not features.any():
            return self
        kept = np.flatnonzero(~features | (features.all() or not drop)).tolist()
        sums = (margin.moments.zeroed(features).with_features(kept) for margin in self.blocks)
        return self.of([x._replace(moments=own) for x, own in zip(self.blocks, sums, strict=True)])

    def with_errors(self, both_errors: MarginErrors) -> Self:
        """The same estimates with errors from elsewhere, in one margin that no regime shares."""
        errors = both_errors.contrast(lambda e: e[:, : len(self.share)])
        names = ("variance", "share_variance", "total_variance")
        with np.errstate(all="ignore"):
            variances: dict[str, Any] = dict(
                zip(names, _variances(errors, self.importance), strict=True)
            )
        blocks = [Blocks(self.blocks[0].moments)]
        return replace(
            self, blocks=blocks, both_errors=both_errors, errors=errors, _variances={}, **variances
        )

    def without(self, absent: Bools) -> Self:
        """Mark as not known some features whose sums are all 0."""
        if not absent.any():
            return self
        ranks = np.full(len(absent), np.nan)
        ranks[~absent] = average_ranks(self.importance[~absent])
        names = ("importance", "share", "signed_mean", "std", "coverage")
        unknown: dict[str, Any] = {x: np.where(absent, np.nan, getattr(self, x)) for x in names}
        return replace(self, ranks=ranks, _variances={}, **unknown)

    @property
    def fits(self) -> int:
        """How many fits of the model the estimates are the mean of."""
        return len(self.blocks[-1].moments.rows) if self.blocks[-1].of_fits else 1

    @property
    def blurred(self) -> Bools:
        """The features whose values are sampled too coarsely to be tested."""
        beyond_rounding = self.bracket.high > _FLOAT32_ROUNDING * self.total
        return np.asarray(self.bracket.is_wide & beyond_rounding & (self.cut_bound == 0))

    @property
    def leader(self) -> int:
        """The most important feature."""
        return int(np.argmax(np.nan_to_num(self.importance, nan=-1)))

    def apply(self, contrast: Contrast, errors: BlockErrors) -> BlockErrors:
        """Turn this regime's errors of both means into those of a statistic."""
        return errors.contrast(
            lambda e: contrast(self, e[:, : len(self.share)], e[:, len(self.share) :])
        )

    @np.errstate(all="ignore")
    def variance_of(self, contrast: Contrast) -> Variance:
        """The variance of a statistic, of a regime that has errors."""
        if contrast not in self._variances:
            assert self.both_errors is not None
            margins = map(partial(self.apply, contrast), self.both_errors.margins)
            self._variances[contrast] = MarginErrors(list(margins)).variance()
        return self._variances[contrast]

    @property
    def total(self) -> float:
        """The sum of the importances."""
        return float(np.nansum(self.importance))

    @property
    def typical_n_effective(self) -> float:
        """The median over the features that have an effective size."""
        known = self.n_effective[~np.isnan(self.n_effective)]
        return float(np.median(known)) if len(known) else np.nan


def block_sums(moments: Moments, groups: Ints, count: int, *, signed: bool = True) -> BlockSums:
    """Add up a regime's blocks in `count` groups."""
    lines = len(groups)
    add: Any = sparse.csc_array((np.ones(lines), groups, np.arange(lines + 1)), (count, lines))
    absolute = add @ moments.absolute
    return BlockSums(
        add @ moments.weight, absolute, add @ moments.signed if signed else absolute[:, :0]
    )


def _errors(blocks: Sequence[Blocks]) -> MarginErrors | None:
    margins = []
    for margin in blocks:
        regime, in_time = margin.moments.take(margin.moments.weight > 0), margin.in_time
        ids = even_groups(regime.rows.astype(float)) if in_time else regime.block
        distinct, groups = np.unique(ids, return_inverse=True)
        if margin.of_fits and len(distinct) == 1:
            # One fit shows nothing of how fits vary.
            margins.append(BlockErrors(np.zeros((1, 2 * regime.features)), None, 1))
            continue
        if len(distinct) < FEWEST_BLOCKS and not margin.of_fits:
            return None
        margins += BlockErrors.of([block_sums(regime, groups, len(distinct))], in_time=in_time)
    return MarginErrors(margins)


def _variances(
    errors: MarginErrors | None, importance: Floats
) -> tuple[Variance, Variance, Variance]:
    """The variances of the importances, of their shares and of their total."""
    if errors is None:
        unknown = np.full(len(importance), np.nan)
        return (
            Variance(unknown, unknown),
            Variance(unknown, unknown),
            Variance(unknown[:1], unknown[:1]),
        )
    total = importance.sum()
    share = importance / total

    def beyond_rounding(variance: Variance, estimate: Floats) -> Variance:
        real = np.sqrt(variance.value) > ROUNDING * estimate
        return variance._replace(value=np.where(real, variance.value, 0))

    of_share = errors.contrast(lambda e: (e - share * e.sum(axis=1, keepdims=True)) / total)
    of_total = errors.contrast(lambda e: e.sum(axis=1, keepdims=True))
    return (
        errors.variance(),
        beyond_rounding(of_share.variance(), share),
        beyond_rounding(of_total.variance(), total),
    )
