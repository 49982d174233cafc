"""The variance of a regime's means, from the variation between its blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from .moments import Bools, Floats, Ints, mean_of

MOST_WAVES = 64
# Variation below this fraction of a mean is what rounding alone produces.
ROUNDING = 1e-11


class Variance(NamedTuple):
    """Estimated variances and their degrees of freedom; NaN where there is no estimate."""

    value: Floats
    df: Floats

    def half_width(self, alpha: float) -> Floats:
        """Half the width of a two-sided t interval."""
        return np.asarray(-special.stdtrit(self.df, alpha / 2) * np.sqrt(self.value))

    def p_value(self, difference: Floats) -> Floats:
        """The two-sided t-test of `difference` against zero."""
        return np.asarray(2 * special.stdtr(self.df, -np.abs(difference) / np.sqrt(self.value)))

    def over(self, scale: Floats | float) -> Self:
        """The variance of the estimate divided by `scale`."""
        return self._replace(value=self.value / scale / scale)

    def plus(self, other: Self) -> Self:
        """The variance of a sum of independent errors, with Satterthwaite's df."""
        value = self.value + other.value
        own = np.divide(self.value, value, out=np.full(value.shape, 0.5), where=value > 0)
        return type(self)(value, 1 / (own**2 / self.df + (1 - own) ** 2 / other.df))

    def at_least(self, other: Self) -> Self:
        """The larger of each two estimates, or the one that is known."""
        is_other = (other.value > self.value) | np.isnan(self.value)
        return type(self)(*(np.where(is_other, *both) for both in zip(other, self, strict=True)))

    def take(self, columns: Ints | Bools) -> Self:
        """Keep some of the estimates."""
        return type(self)(self.value[columns], self.df[columns])


class BlockSums(NamedTuple):
    """One regime's blocks: each one's Σw, Σw|x| and, where it is needed, Σwx."""

    weight: Floats
    absolute: Floats
    signed: Floats


@dataclass(frozen=True)
class BlockErrors:
    """Each block's part in the error of each mean (blocks × means).

    A contrast of means is that contrast of the columns, which keeps their correlation.

    Attributes:
        blocks: The error matrix.
        waves: For time slices, its projection on cosines from the slowest up; else None.
        df: The degrees of freedom of independent blocks.
    """

    blocks: Floats
    waves: Floats | None
    df: float

    @classmethod
    def of(cls, regimes: Sequence[BlockSums], *, in_time: bool) -> list[Self]:
        """Measure one regime, or two over the same blocks. Each has weight in three or more."""
        parts = [regime.weight / regime.weight.sum() for regime in regimes]
        if in_time:
            common = np.mean(parts, axis=0)
            basis = cosines(common, parts[0])
        errors = []
        for regime, part in zip(regimes, parts, strict=True):
            deviation = mean_of(np.hstack([regime.absolute, regime.signed]), regime.weight)
            mean = part @ deviation
            deviation -= mean
            scale = np.resize(mean[: regime.absolute.shape[1]], len(mean))
            deviation[:, np.sqrt(part @ deviation**2) <= ROUNDING * scale] = 0
            if in_time:
                series = (part / np.sqrt(common))[:, None] * deviation
                errors.append(cls(series, basis.T @ series, np.nan))
            else:
                jackknife = np.sqrt(1 - 1 / np.count_nonzero(part)) * part / (1 - part)
                errors.append(
                    cls(jackknife[:, None] * deviation, None, max(1 / (part @ part) - 1, 1))
                )
        return errors

    def less(self, other: Self) -> Self:
        """The errors of a difference between two regimes over the same blocks."""
        waves = None if self.waves is None or other.waves is None else self.waves - other.waves
        return type(self)(self.blocks - other.blocks, waves, min(self.df, other.df))

    def contrast(self, linear: Callable[[Floats], Floats]) -> Self:
        """Apply a linear function of the features."""
        waves = None if self.waves is None else linear(self.waves)
        return replace(self, blocks=linear(self.blocks), waves=waves)

    def variance(self) -> Variance:
        """The variance of each column's mean."""
        return self._settle(np.sum(self.blocks**2, axis=0), lambda waves: waves**2)

    def gap_variance(self, features: slice | Ints) -> Variance:
        """The variance of the gap between each of some features and every feature."""
        own = np.sum(self.blocks**2, axis=0)
        shared = self.blocks[:, features].T @ self.blocks
        total = np.maximum(own[features, None] + own - 2 * shared, 0)
        return self._settle(total, lambda waves: (waves[:, features, None] - waves[:, None]) ** 2)

    def _settle(self, total: Floats, squares: Callable[[Floats], Floats]) -> Variance:
        if self.waves is None:
            return Variance(total, np.full(total.shape, self.df))
        # The slower the series, the fewer waves it takes to hold an eighth of its variation.
        running = squares(self.waves)
        for wave in range(1, len(running)):
            running[wave] += running[wave - 1]
        df = np.clip(np.count_nonzero(running < total / 8, axis=0) + 1, 2, len(running))
        return Variance(np.take_along_axis(running, df[None] - 1, axis=0)[0] / df, df.astype(float))

    def draws(self, count: int, rng: np.random.Generator) -> Floats:
        """Gaussian error vectors with each column's variance and the columns' correlation."""
        variance = self.variance()
        source = self.blocks if self.waves is None else self.waves[: int(variance.df.max())]
        length = np.linalg.norm(source, axis=0)
        scaled = source * np.sqrt(variance.value) / np.where(length > 0, length, 1)
        return rng.standard_normal((count, len(source))) @ scaled


def cosines(part: Floats, own: Floats) -> Floats:
    """Orthonormal cosines over blocks with these parts of the weight, free of what sums to zero.

    Where two regimes lie differently in time, each one's errors sum to zero on its `own` parts.
    """
    root = np.sqrt(part)[:, None]
    angle = np.pi * (np.cumsum(part) - part / 2)
    columns = np.cos(np.outer(angle, np.arange(min(MOST_WAVES, len(part) - 1) + 1)))
    if apart := bool(np.abs(own - part).sum() > 0.2 and len(part) > 3):
        columns = np.c_[own / part, columns][:, : len(part)]
    return np.linalg.qr(root * columns).Q[:, 1 + apart :]


@dataclass(frozen=True)
class MarginErrors:
    """The errors of the same means by each margin. Their variances add.

    That counts the noise of single rows once for each margin, which errs on the safe side.
    """

    margins: Sequence[BlockErrors]

    def contrast(self, linear: Callable[[Floats], Floats]) -> Self:
        """Apply a linear function of the means."""
        return type(self)([margin.contrast(linear) for margin in self.margins])

    def variance(self) -> Variance:
        """The variance of each column's mean."""
        return reduce(Variance.plus, (margin.variance() for margin in self.margins))

    def gap_variance(self, features: slice | Ints) -> Variance:
        """The variance of the gap between each of some features and every feature."""
        return reduce(Variance.plus, (margin.gap_variance(features) for margin in self.margins))

    def draws(self, count: int, seed: int) -> Floats:
        """Gaussian error vectors with each column's variance and the columns' correlation."""
        rng = np.random.default_rng(seed)
        return reduce(np.add, (margin.draws(count, rng) for margin in self.margins))


def holm(p_values: Floats) -> Floats:
    """Holm's adjustment along the last axis. NaN is a test that was not made."""
    order = np.argsort(p_values, axis=-1)
    made = np.count_nonzero(~np.isnan(p_values), axis=-1, keepdims=True)
    rising = np.take_along_axis(p_values, order, axis=-1) * (made - np.arange(order.shape[-1]))
    adjusted = np.empty_like(p_values)
    np.put_along_axis(adjusted, order, np.maximum.accumulate(rising, axis=-1), axis=-1)
    return np.minimum(adjusted, 1)
