"""A change in importance, divided between an input's own values and what they count for.

This is Kitagawa's decomposition over the input's bins, with a slope inside each bin.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple, Self

import numpy as np

from .bins import BinSums
from .moments import Bools, Floats, Ints, mean_of
from .pairing import Pairing
from .profile import Blocks, Profile
from .variance import Variance

Cause = Literal["inputs", "effect", "both", "reversed", "unclear"]

# With less of a regime's rows in bins that both regimes fill, nothing is identified.
LEAST_SHARED = 0.2
# A part is named as a cause only if it is this much of both parts together.
LEAST_PART = 0.1
_FEW_ROWS, _ROWS_FOR_A_SLOPE = 5, 10
_REVERSED_BELOW = -0.5
# Differences below this fraction of the terms that made them are rounding.
_ROUNDING = 1e-10
_LAST_DIGITS = 1e-14
_STEP = 1e-30


class Estimate(NamedTuple):
    """One number per feature, its variance, and how far bins and sampling may put it off."""

    value: Floats
    variance: Variance
    allowance: Floats
    bracket: Floats | float = 0.0

    @np.errstate(all="ignore")
    def reach(self, alpha: float) -> Floats:
        """Half the width of the interval; NaN where there is none."""
        return self.variance.half_width(alpha) + self.allowance + self.bracket

    def significant(self, alpha: float) -> Bools:
        """Whether the interval leaves out zero."""
        return np.abs(self.value) > self.reach(alpha)


class Layout(NamedTuple):
    """Each feature's first bin among all bins, and whether a bin pools rare levels."""

    starts: Ints
    pooled: Bools

    def total(self, by_bin: Floats) -> Floats:
        """Add up each feature's bins, along the last axis."""
        return np.add.reduceat(by_bin, self.starts, axis=-1)

    def spread(self, by_feature: Floats) -> Floats:
        """Give each bin its feature's number."""
        return np.repeat(by_feature, np.diff(self.starts, append=len(self.pooled)))


@dataclass(frozen=True)
class BinnedRegime:
    """One regime's block sums by bin. Sampling may put `means.absolute` off by `bracket`."""

    blocks: Sequence[Blocks]
    means: BinSums
    weight: float
    size: float
    bracket: Floats

    @classmethod
    def of(cls, blocks: Sequence[Blocks]) -> Self:
        """Divide the sums by the regime's weight, so that a bin's `weight` is its fraction."""
        whole = blocks[0].moments.pooled()
        size = float(whole.weight[0] ** 2 / whole.weight_squared[0])
        means = BinSums(*(mean_of(sums, whole.weight)[0] for sums in BinSums.of(whole)))
        bracket = mean_of(whole.of("bin_bracket"), whole.weight)[0]
        bracket = bracket if bracket.size else np.zeros_like(means.weight)
        return cls(blocks, means, float(whole.weight[0]), size, bracket)


@dataclass(frozen=True)
class Split:
    """The step from one regime to another, per feature.

    Attributes:
        before: The importance in the first regime.
        after: That in the second.
        change: Their difference.
        mix: The part due to the feature's own values.
        effect: The part due to what the same values count for.
        agreement: The covariance of the two regimes' curves of signed means.
        correlation: Their correlation.
        turn: The step in the curves' level.
        flipped: Whether that level is most of the importance in both regimes, with opposite signs.
        identified: Whether the regimes share enough of the input's range. Pooled rare levels do
            not count, since they may be different ones.
        shared: The fraction of rows in bins that can be compared, in the regime that has fewer.
            The part of `change` that lies in the other bins is counted in `mix`.
        distance: The fraction of rows that would have to change bins to make the inputs alike.
    """

    before: Floats
    after: Floats
    change: Estimate
    mix: Estimate
    effect: Estimate
    agreement: Estimate
    correlation: Floats
    turn: Estimate
    flipped: Bools
    identified: Bools
    shared: Floats
    distance: Floats

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, first: BinnedRegime, second: BinnedRegime, layout: Layout) -> Self:
        """Estimate, with errors to first order from the blocks."""
        a, b, total = first.means, second.means, layout.total
        comparable = _comparable(first, second)
        sloped = _scatter(a) + _scatter(b) > _ROUNDING * (a.squares + b.squares)
        own = _has_slope(first) & _has_slope(second)
        effect_of = partial(_effect, comparable=comparable, own=own, pooled=sloped)
        curves = _Curves.of(a, b, comparable, layout)
        before, after, by_bin = total(a.absolute), total(b.absolute), effect_of(a, b)
        shared = np.minimum(total(a.weight * comparable), total(b.weight * comparable))
        distinct = comparable & ~layout.pooled
        identified = np.minimum(*(total(x.weight * distinct) for x in (a, b))) >= LEAST_SHARED
        effect = total(by_bin)
        effect = np.where(identified & (np.abs(effect) > _LAST_DIGITS * before), effect, 0)

        statistics: list[_ByBin] = [
            lambda a, b: b.absolute - a.absolute,
            lambda a, b: b.absolute - a.absolute - effect_of(a, b),
            effect_of,
            curves.agreement,
            curves.turn,
        ]
        of_change, *of_parts, of_agreement, of_turn = _variances(first, second, statistics, layout)
        bend = np.where(identified, total(_bend(a, b, own & comparable) ** 2), np.nan)
        of_mix, of_effect = (each._replace(value=each.value + bend) for each in of_parts)
        rounding = _ROUNDING * np.abs(before + after)
        # Among pooled levels, a change of level cannot be told from a change of effect.
        allowance = rounding + total(np.abs(by_bin) * layout.pooled)
        agreement = total(curves.agreement(a, b))
        early, late = (level[layout.starts] for level in curves.levels)
        in_change, in_mix, in_effect = map(total, _brackets(first, second, comparable))
        return cls(
            before=np.maximum(before, 0),
            after=np.maximum(after, 0),
            change=Estimate(after - before, of_change, rounding, in_change),
            mix=Estimate(after - before - effect, of_mix, allowance, in_mix),
            effect=Estimate(effect, of_effect, allowance, in_effect),
            agreement=Estimate(agreement, of_agreement, rounding * (before + after)),
            correlation=agreement
            / np.sqrt(total(curves.variation(a, 0)) * total(curves.variation(b, 1))),
            turn=Estimate(late - early, of_turn, rounding),
            flipped=(early * late < 0) & (np.abs(early) > before / 2) & (np.abs(late) > after / 2),
            identified=identified,
            shared=shared,
            distance=total(np.abs(b.weight - a.weight)) / 2,
        )

    def reversed(self, alpha: float) -> Bools:
        """Whether the values that raised predictions now lower them."""
        swing = np.sqrt(np.abs(self.agreement.value))
        large = swing >= LEAST_PART * np.maximum(self.before, self.after)
        opposed = (self.correlation < _REVERSED_BELOW) & large & self.agreement.significant(alpha)
        return np.asarray(self.identified & (opposed | self.flipped & self.turn.significant(alpha)))

    def causes(self, alpha: float, *, signed: bool) -> list[Cause]:
        """Name the parts that are beyond chance and not negligible, unless the rest is larger."""
        mix, effect = np.abs(self.mix.value), np.abs(self.effect.value)
        by_mix = self.mix.significant(alpha) & (mix >= LEAST_PART * (mix + effect))
        by_effect = self.effect.significant(alpha) & (effect >= LEAST_PART * (mix + effect))
        cases = {
            "reversed": self.reversed(alpha) & signed,
            "both": by_mix & by_effect,
            "inputs": by_mix & (mix >= effect),
            "effect": by_effect & (effect >= mix),
        }
        causes: list[Cause] = np.select(list(cases.values()), list(cases), "unclear").tolist()
        return causes


_ByBin = Callable[[BinSums, BinSums], Floats]


def _mean(sums: Floats, regime: BinSums) -> Floats:
    return sums / np.where(regime.weight.real > 0, regime.weight, 1)


def _scatter(regime: BinSums) -> Floats:
    return regime.squares - regime.x * _mean(regime.x, regime)


def _covariation(regime: BinSums) -> Floats:
    return regime.products - regime.x * _mean(regime.absolute, regime)


def _gap(a: BinSums, b: BinSums) -> Floats:
    return _mean(b.x, b) - _mean(a.x, a)


def _slope(covariation: Floats, scatter: Floats, known: Bools) -> Floats:
    return np.asarray(known * covariation / np.where(known, scatter, 1))


def _effect(a: BinSums, b: BinSums, *, comparable: Bools, own: Bools, pooled: Bools) -> Floats:
    """Each bin's step in mean |φ|, less what the step in its mean x explains.

    Each regime's rows are moved along the other's slope, which is exact for straight lines. Bins
    with too few rows for slopes of their `own` take one that is `pooled` over both regimes.
    """
    common = _slope(_covariation(a) + _covariation(b), _scatter(a) + _scatter(b), pooled & ~own)
    in_a, in_b = (common + _slope(_covariation(x), _scatter(x), own) for x in (a, b))
    step, gap = _mean(b.absolute, b) - _mean(a.absolute, a), _gap(a, b)
    by_bin = a.weight * (step - in_b * gap) + b.weight * (step - in_a * gap)
    return np.asarray(comparable * by_bin / 2)


def _bend(a: BinSums, b: BinSums, own: Bools) -> Floats:
    """How far a bin's effect would move on either regime's slope alone. It counts as an error.

    Where a curve bends in an outer bin, a few far rows decide it, and the blocks miss part of that.
    """
    in_a, in_b = (_slope(_covariation(x), _scatter(x), own) for x in (a, b))
    return (a.weight + b.weight) / 2 * (in_b - in_a) / 2 * _gap(a, b)


def _brackets(first: BinnedRegime, second: BinnedRegime, comparable: Bools) -> list[Floats]:
    """How far the brackets of sampled values may put each bin's change, mix and effect off."""
    a, b, both = first.means, second.means, first.bracket + second.bracket
    of_means = _mean(first.bracket, a) + _mean(second.bracket, b)
    mix = np.where(comparable, np.abs(b.weight - a.weight) / 2 * of_means, both)
    return [both, mix, comparable * (a.weight + b.weight) / 2 * of_means]


def _has_slope(regime: BinnedRegime) -> Bools:
    means = regime.means
    enough = means.weight * regime.size > _ROWS_FOR_A_SLOPE - 0.5
    return np.asarray(enough & (_scatter(means) > _ROUNDING * means.squares))


def _comparable(first: BinnedRegime, second: BinnedRegime) -> Bools:
    """The bins in which both regimes have rows, and have them in the same part of the bin."""
    a, b = first.means, second.means
    fewer, more = np.sort([a.weight * first.size, b.weight * second.size], axis=0)
    # Counts are whole but for rounding, which must not decide.
    few = fewer < _FEW_ROWS - 0.5
    narrow, wide = np.sqrt(np.sort([_mean(_scatter(x), x) for x in (a, b)], axis=0).clip(0))
    reach = np.where(few, 2.5 * wide, np.maximum(2.5 * narrow, wide / 2))
    rounding = np.sqrt(_ROUNDING * np.maximum(_mean(a.squares, a), _mean(b.squares, b)))
    # A row or two cannot stand for many, since their own noise would go unseen.
    filled = (fewer > 0) & ~(few & (more > _FEW_ROWS * fewer + 0.5))
    return np.asarray(filled & (np.abs(_gap(a, b)) <= reach + rounding))


class _Curves(NamedTuple):
    """The weight of each bin in comparing two curves of signed means, and each curve's level."""

    weight: Floats
    levels: Sequence[Floats]

    @classmethod
    def of(cls, a: BinSums, b: BinSums, comparable: Bools, layout: Layout) -> Self:
        weight = np.minimum(a.weight, b.weight) * comparable
        weight = np.nan_to_num(weight / layout.spread(layout.total(weight)))
        levels = [layout.spread(layout.total(weight * _mean(x.signed, x))) for x in (a, b)]
        return cls(weight, levels)

    def _centred(self, regime: BinSums, side: int) -> Floats:
        return _mean(regime.signed, regime) - self.levels[side]

    def variation(self, regime: BinSums, side: int) -> Floats:
        return self.weight * self._centred(regime, side) ** 2

    def agreement(self, a: BinSums, b: BinSums) -> Floats:
        return self.weight * self._centred(a, 0) * self._centred(b, 1)

    def turn(self, a: BinSums, b: BinSums) -> Floats:
        return self.weight * (_mean(b.signed, b) - _mean(a.signed, a))


def _gradient(statistic: Callable[[BinSums], Floats], at: BinSums) -> Floats:
    """Each bin's derivative by each of its sums. An imaginary step gives it without cancelling."""
    nudged = (at._replace(**{name: x + _STEP * 1j}) for name, x in at._asdict().items())
    return np.array([np.imag(statistic(each)) / _STEP for each in nudged])


def _variances(
    first: BinnedRegime, second: BinnedRegime, statistics: Sequence[_ByBin], layout: Layout
) -> list[Variance]:
    """Turn each block into its first-order part in the statistics, and compare as for any mean."""
    a, b = first.means, second.means
    # A pairing takes the first regime's errors from the second's.
    in_a = [-_gradient(lambda x, f=f: f(x, b), a) for f in statistics]  # type: ignore[misc]
    in_b = [_gradient(partial(f, a), b) for f in statistics]
    one, other = _linearised(first, in_a, layout), _linearised(second, in_b, layout)
    if one.both_errors is None or other.both_errors is None:
        unknown = np.full(len(layout.starts), np.nan)
        return [Variance(unknown, unknown)] * len(statistics)
    variance = Pairing.of(one, other, signed=True).variance(lambda _, absolute, signed: signed)
    return [variance.take(own) for own in np.split(np.arange(len(variance.df)), len(statistics))]


def _linearised(regime: BinnedRegime, gradients: Sequence[Floats], layout: Layout) -> Profile:
    """A regime whose signed means are those parts, beside the importances that set their scale."""
    margins = []
    for blocks in regime.blocks:
        sums = BinSums.of(blocks.moments)
        by_bin = np.stack(sums, axis=1)
        signed = np.hstack([layout.total(np.einsum("ksb,sb->kb", by_bin, g)) for g in gradients])
        absolute = np.tile(layout.total(sums.absolute), len(gradients))
        moments = blocks.moments.with_values(absolute, signed, 0 * signed)
        margins.append(blocks._replace(moments=moments))
    return Profile.of(margins)
