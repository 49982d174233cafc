"""What happened between two regimes: statements that are significant and large enough to matter.

One cause gives one finding. What most features did together is found first, then what single
features did beyond that, and last whether the shares moved in some other way.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from .blocks import even_blocks
from .brackets import Bracket, Leeway
from .change import SIZE_PART, Change
from .moments import Bools, Floats, Ints
from .pairing import Pairing, of_log, of_signed
from .planning import noticeable
from .profile import Contrast, Profile
from .variance import ROUNDING, Variance

Kind = Literal[
    "input", "loss", "signal", "prediction", "size", "feature", "direction", "shares", "mix", "none"
]

# Each kind's part of alpha. A test of the whole model is not to be drowned by those of features.
ALPHA_PARTS = {
    **{"input": 0.05, "loss": 0.1, "signal": 0.05, "prediction": 0.15},
    **{"size": SIZE_PART, "feature": 0.4, "direction": 0.05},
}
# A feature below this part of the total in both regimes is not worth a finding.
NEGLIGIBLE = 1e-4
LEAST_TURN = 0.5
# Features that are each too noisy to tell have moved together if this part went the same way.
_NEARLY_ALL = 0.85
# A step within a regime shows as this part of it lying beyond all the blocks of the other.
_BEYOND_RANGE = 0.1
# An estimate that moved by this factor is never passed over in silence.
_STRIKING = 2
# The variance of a median exceeds that of a mean by this part.
_MEDIAN_EXCESS = np.pi / 2 - 1


class Detection(NamedTuple):
    """What a test found, with features as positions. NaN is "does not apply", or "cannot be told".

    Attributes:
        kind: What sort of thing.
        feature: The position of its feature. For "none", one that moved far but not surely.
        before: The total importance, the feature's importance, or its signed mean.
        after: The same in the second regime.
        change: Their ratio; for a direction their difference; for shares the shift.
        low: The lower end of the interval of `change`.
        high: Its upper end.
        p_value: Adjusted for the whole table.
        moved: How much importance it moves.
        factor: What most features were multiplied by.
        turned: Whether the feature's direction moved too.
        uneven: Whether it was judged by one regime's noise, since it moved within the other.
        hidden: For "none", the smallest ratio that would have shown in a typical feature.
        hidden_in_all: The same for all features together.
        blurred: For "none", the features whose values are sampled too coarsely to be tested.
    """

    kind: Kind
    feature: int | None = None
    before: float = np.nan
    after: float = np.nan
    change: float = np.nan
    low: float = np.nan
    high: float = np.nan
    p_value: float = np.nan
    moved: float = 0.0
    factor: float = 1.0
    turned: bool = False
    uneven: bool = False
    hidden: float = np.nan
    hidden_in_all: float = np.nan
    blurred: Bools | None = None


def negligible(features: int) -> float:
    """The share below which a feature is passed over. All such hold a tenth at the very most."""
    return min(NEGLIGIBLE, 0.1 / features)


def find(
    changes: Sequence[Change], tolerance: float, min_ratio: float, *, signed: bool
) -> list[list[Detection]]:
    """The findings of each pair, from the largest down, with one error rate for them all."""
    searches = (_Search(change, len(changes), np.log(min_ratio), signed) for change in changes)
    with np.errstate(all="ignore"):
        return [search.findings(tolerance) for search in searches]


def moved_together(
    steps: Floats, usable: Bools, live: Bools, before: Floats, after: Floats, least: float
) -> int:
    """1 if most live features rose by a log ratio of `least`, −1 if most fell, and else 0.

    A long tail of features that hardly matter is not "most" of the model, so those that moved
    must also hold most of the shares `before` and `after`.
    """
    for sign in (1, -1):
        moved = usable & (sign * steps >= least)
        if moved.sum() > live.sum() / 2 and min(before[moved].sum(), after[moved].sum()) > 1 / 2:
            return sign
    return 0


def _of_typical(regime: Profile, absolute: Floats, signed: Floats) -> Floats:
    """The error of the features' mean log importance. Sparse ones would drown the others."""
    dense = regime.allowance == 0
    counts = dense if dense.any() else regime.importance > 0
    return np.asarray(of_log(regime, absolute, signed)[:, counts].mean(axis=1, keepdims=True))


def _of_relative(regime: Profile, absolute: Floats, signed: Floats) -> Floats:
    return of_log(regime, absolute, signed) - _of_typical(regime, absolute, signed)


def _of_direction(regime: Profile, absolute: Floats, signed: Floats) -> Floats:
    return of_log(regime, signed - np.nan_to_num(direction(regime)) * absolute, signed)


def direction(regime: Profile) -> Floats:
    """Each signed mean as a fraction of its importance: from −1 to 1."""
    return regime.signed_mean / regime.importance


def _least_turn(a: Profile, b: Profile) -> Floats:
    """The change in direction that holds across the brackets."""
    ends = (x.signed_mean / np.array([x.bracket.low, x.bracket.high]) for x in (a, b))
    before, after = (each.clip(-1, 1) for each in ends)
    rise, fall = after.min(axis=0) - before.max(axis=0), after.max(axis=0) - before.min(axis=0)
    return np.asarray(np.maximum(rise, 0) + np.minimum(fall, 0))


def _p_values(variance: Variance, difference: Floats) -> Floats:
    """A t-test in which a difference between two constants is certain."""
    return variance._replace(value=np.maximum(variance.value, ROUNDING**2)).p_value(difference)


@dataclass(frozen=True)
class _Search:
    """The search in one of `pairs` pairs, for log ratios of at least `least`."""

    change: Change
    pairs: int
    least: float
    signed: bool

    def findings(self, tolerance: float) -> list[Detection]:
        a, b = self.change.a, self.change.b
        if (a.total > 0) != (b.total > 0):
            ratio = 0.0 if a.total > 0 else np.nan
            moved = a.total + b.total
            return [Detection("size", None, a.total, b.total, ratio, moved=moved, factor=ratio)]
        if np.isnan(self.change.log_variance.value).all():
            return [Detection("none")]
        found = list(self._size())
        factor = found[0].factor if found else 1.0
        turned = {finding.feature: finding for finding in self._directions()}
        for finding in self._features(factor):
            found.append(finding._replace(turned=turned.pop(finding.feature, None) is not None))
        if self.change.shares_changed(tolerance):
            found += self._shares([x.feature for x in found if x.feature is not None], tolerance)
        found += turned.values()
        return sorted(found, key=lambda finding: -finding.moved) or [self._nothing(tolerance)]

    @cached_property
    def _live(self) -> Bools:
        shares = np.maximum(self.change.a.share, self.change.b.share)
        return shares >= negligible(len(shares))

    @cached_property
    def _pairing(self) -> Pairing:
        return Pairing.of(self.change.a, self.change.b)

    def _weight(self, kind: str) -> float:
        """Bonferroni's factor on a p-value of this kind."""
        return self.pairs * (1 if kind == "size" else int(self._live.sum())) / ALPHA_PARTS[kind]

    @cached_property
    def _log_ratio(self) -> Floats:
        """Each feature's, as near to 0 as the brackets of sampled values allow."""
        return self.change.log_leeway.surely(self._seen_log_ratio)

    @cached_property
    def _seen_log_ratio(self) -> Floats:
        """Each feature's, moved towards 0 by the rare values that a sparse side may have missed.

        An importance whose relative variance is 1/k rests on about k independent values. The
        other regime is allowed three more of those.
        """
        a, b = self.change.a, self.change.b

        def at_most(own: Profile, other: Profile) -> Floats:
            one = np.nan_to_num(other.variance.value / other.importance) * other.size / own.size
            return own.importance + 3 * one * (own.allowance > 0)

        rise, fall = np.log(b.importance / at_most(a, b)), np.log(at_most(b, a) / a.importance)
        return np.where(self._live, np.fmax(rise, 0) + np.fmin(fall, 0), 0)

    @cached_property
    def _calm_side(self) -> Ints:
        """Per feature, the regime (0 or 1) whose range of blocks the other leaves; else −1.

        A step within a regime counts as that regime's noise, and the larger it is the better it
        hides. If nothing had changed, the calm regime's noise would hold for both.
        """
        regimes, steps = (self.change.a, self.change.b), self._log_ratio
        side, large = np.full(len(steps), -1), np.flatnonzero(np.abs(steps) >= self.least)
        # The noise of a single regime leaves out how the other's fits vary.
        if not len(large) or not regimes[0].blocks[0].in_time or regimes[0].blocks[-1].of_fits:
            return side
        blocks = [even_blocks(x.blocks[0].moments.with_features(large.tolist())) for x in regimes]
        rising = [x.importance[x.weight > 0] * np.sign(steps[large]) for x in blocks]
        parts = [x.weight[x.weight > 0] / x.weight.sum() for x in blocks]
        beyond = (
            parts[1] @ (rising[1] > rising[0].max(0)),
            parts[0] @ (rising[0] < rising[1].min(0)),
        )
        noise = [x.variance_of(of_log).value[large] * x.size for x in regimes]
        for calm in (0, 1):
            dense = regimes[calm].allowance[large] == 0
            quieter = _STRIKING**2 * noise[calm] < noise[1 - calm]
            side[large[dense & quieter & (beyond[calm] >= _BEYOND_RANGE)]] = calm
        return side

    def _by_calm_side(self, variance: Variance, contrast: Contrast, side: Ints) -> Variance:
        """The variance of a difference, with the noise of the calm regime where there is one."""
        regimes = self.change.a, self.change.b
        for calm in np.unique(side[side >= 0]).tolist():
            own, both = (
                regimes[calm].variance_of(contrast),
                1 + regimes[calm].size / regimes[1 - calm].size,
            )
            variance = Variance(
                np.where(side == calm, own.value * both, variance.value),
                np.where(side == calm, own.df, variance.df),
            )
        return variance

    @cached_property
    def _log_variance(self) -> Variance:
        return self._by_calm_side(self.change.log_variance, of_log, self._calm_side)

    def _size(self) -> Iterator[Detection]:
        change, a, b = self.change, self.change.a, self.change.b
        steps = self._log_ratio
        usable = self._live & (a.importance > 0) & (b.importance > 0)
        half = self._live.sum() / 2
        if not (sign := moved_together(steps, usable, self._live, a.share, b.share, self.least)):
            return
        along = usable & (sign * steps > 0)
        clear = _p_values(self._log_variance.take(along), steps[along]) <= change.alpha
        if clear.sum() <= half and along.sum() < _NEARLY_ALL * 2 * half:
            return
        middle = np.median(np.log(b.importance / a.importance)[usable], keepdims=True)
        side = np.array([next((x for x in (0, 1) if np.sum(self._calm_side == x) > half), -1)])
        typical = self._by_calm_side(self._pairing.variance(_of_typical), _of_typical, side)
        variance = typical._replace(value=typical.value + self._median_excess)
        sure = self._typical_leeway.surely(middle)
        p_value = _p_values(variance, sure)[0] * self._weight("size")
        if p_value <= change.alpha:
            totals, factor = (a.total, b.total, *change.magnitude()), float(np.exp(middle[0]))
            step = abs(b.total - a.total)
            yield Detection("size", None, *totals, p_value, step, factor, uneven=side[0] >= 0)

    @cached_property
    def _typical_leeway(self) -> Leeway:
        """What the brackets leave open of the median log ratio."""
        a, b, (down, up) = self.change.a, self.change.b, self.change.log_leeway
        usable = self._live & (a.importance > 0) & (b.importance > 0)
        logs = np.log(b.importance / a.importance)
        low, middle, high = np.median(np.array([logs - down, logs, logs + up])[:, usable], axis=1)
        return Leeway(middle - low, high - middle)

    @cached_property
    def _relative_variance(self) -> Variance:
        variance = self._pairing.variance(_of_relative)
        return self._by_calm_side(variance, _of_relative, self._calm_side)

    @property
    def _median_excess(self) -> float:
        own = self._relative_variance.value[self._live]
        return float(_MEDIAN_EXCESS * np.median(own) / len(own))

    def _features(self, factor: float) -> Iterator[Detection]:
        change, a, b = self.change, self.change.a, self.change.b
        steps = self._log_ratio
        beyond = steps - np.log(factor)
        large = np.flatnonzero((np.abs(steps) >= self.least) & (np.abs(beyond) >= self.least))
        if not len(large):
            return
        variance = change.log_variance.take(large)
        p_values = _p_values(self._log_variance.take(large), steps[large])
        if factor != 1:
            relative = self._relative_variance.take(large)
            relative = relative._replace(value=relative.value + self._median_excess)
            # What a sparse feature may have missed must not count as a lag behind the others.
            own, typical = change.log_leeway, self._typical_leeway
            leeway = Leeway(own.down + typical.up, own.up + typical.down)
            seen = leeway.surely(np.log(b.importance / a.importance / factor))[large]
            surely = np.minimum(np.abs(beyond[large]), np.abs(seen)) * (seen * beyond[large] > 0)
            p_values = np.maximum(p_values, _p_values(relative, surely))
        p_values *= self._weight("feature")
        if not np.any(found := p_values <= change.alpha):
            return
        reach = np.exp(variance.take(found).half_width(change.alpha))
        for j, p_value, wide in zip(large[found].tolist(), p_values[found], reach, strict=True):
            before, after, cautious = (
                a.importance[j],
                b.importance[j],
                np.exp(self._seen_log_ratio[j]),
            )
            ratio = after / before
            down, up = (np.exp(arm[j]) for arm in change.log_leeway)
            ends = min(ratio, cautious) / wide / down, max(ratio, cautious) * wide * up
            moved, uneven = abs(after - factor * before), self._calm_side[j] >= 0
            yield Detection(
                "feature", j, before, after, ratio, *ends, p_value, moved, factor, uneven=uneven
            )

    def _directions(self) -> Iterator[Detection]:
        change, a, b = self.change, self.change.a, self.change.b
        turn, step = _least_turn(a, b), b.signed_mean - a.signed_mean
        dense = self._live & (a.allowance == 0) & (b.allowance == 0) & self.signed
        large = np.flatnonzero(dense & (np.abs(turn) >= LEAST_TURN))
        if not len(large):
            return
        # A slow series may keep one sign for a whole regime, so its level must have moved too.
        pairing = Pairing.of(a, b, signed=True)
        level, scale = pairing.variance(of_signed).take(large), a.importance[large]
        p_values = self._weight("direction") * np.maximum(
            _p_values(pairing.variance(_of_direction).take(large), turn[large]),
            _p_values(level.over(scale), step[large] / scale),
        )
        found = p_values <= change.alpha
        reach = level.take(found).half_width(change.alpha)
        for j, p_value, wide in zip(large[found].tolist(), p_values[found], reach, strict=True):
            means, ends = (a.signed_mean[j], b.signed_mean[j]), (step[j] - wide, step[j] + wide)
            yield Detection("direction", j, *means, step[j], *ends, p_value, abs(step[j]) / 2)

    def _shares(self, named: list[int], tolerance: float) -> Iterator[Detection]:
        """The verdict, unless the other features kept their shares among themselves."""
        change, a, b = self.change, self.change.a, self.change.b
        if named:
            rest = np.ones(len(a.share))
            rest[named] = 0

            def among(regime: Profile) -> Floats:
                return np.asarray(rest * regime.importance / (rest @ regime.importance))

            def of_rest(regime: Profile, absolute: Floats, signed: Floats) -> Floats:
                own = rest * absolute - among(regime) * (absolute @ rest)[:, None]
                return np.asarray(own / (rest @ regime.importance))

            step = among(b) - among(a)
            if not np.abs(step).sum() / 2 * min(rest @ a.share, rest @ b.share) >= tolerance:
                return
            leeway = Leeway.of_shares(*(Bracket(*(rest * x for x in y.bracket)) for y in (a, b)))
            p_values = _p_values(self._pairing.variance(of_rest), leeway.surely(step))
            if not np.fmin.reduce(p_values) * change.tests <= change.alpha:
                return
        low, high = change.shift_interval
        moved = change.shift * min(a.total, b.total)
        yield Detection(
            "shares", change=change.shift, low=low, high=high, p_value=change.p_value, moved=moved
        )

    def _nothing(self, tolerance: float) -> Detection:
        a, b = self.change.a, self.change.b
        striking = np.abs(self._seen_log_ratio) >= np.log(_STRIKING)
        moved = np.abs(b.importance - a.importance) * striking
        if moved.max() >= tolerance * min(a.total, b.total) and self.least <= np.log(_STRIKING):
            return Detection("none", int(moved.argmax()))
        blurred = self._live & (a.blurred | b.blurred)
        if max(a.share[blurred].sum(), b.share[blurred].sum()) > 1 / 2:
            return Detection("none", blurred=blurred)
        tested = self._live & ~blurred
        variance = self.change.log_variance.take(tested)
        middle = np.argsort(variance.value)[len(variance.value) // 2]
        total = self.change.total_variance
        levels = self.change.alpha / np.array([self._weight("feature"), self._weight("size")])
        both = Variance(
            *(np.r_[own[middle], of_all] for own, of_all in zip(variance, total, strict=True))
        )
        least = noticeable(both, levels, self.least)
        leeway = np.median(np.maximum(*self.change.log_leeway)[tested])
        one, every = np.exp(least + leeway)
        named = blurred if blurred.any() else None
        return Detection("none", hidden=one, hidden_in_all=min(one, every), blurred=named)
