"""A control chart whose chance of any false alarm holds for a whole horizon.

A period's rows share that period's shock, so it is judged by how the reference's periods vary:
their spread, the weight of their tails, and how long a shock lasts.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from .cycles import Cycles
from .families import Family
from .levels import SPARSE, Levels
from .moments import Bools, Floats, Ints
from .windows import Endings, Window, lasting_scores

# Each window's part of alpha. The short ones get most, since they decide how soon a step shows.
WINDOWS = {1: 0.25, 4: 0.4, 7: 0.2, 14: 0.1, 28: 0.05}
_SIZE_PART = 0.15
_MOST_PERSISTENT = 0.97
# The degrees of freedom of the t distributions that a tail is chosen from.
_TAILS = np.array([4, 4.5, 5, 6, 7, 8, 10, 13, 17, 25, 40, 80, 300])
# One wild period counts for no more than this in a longer window.
_CLIP = 5.0
# However heavy the tails or short the reference, so many standard deviations are an alarm.
_SURELY_SIZE, _SURELY_FEATURE = 14.0, 20.0
# Series that are constant in the reference are taken to vary by this much.
_LEAST_SPREAD = 1e-3


@dataclass(frozen=True)
class Chart:
    """Periods × series, as in `Levels`.

    Attributes:
        normal: The departures of every period, as standard normal values.
        windows: From the shortest up.
        scores: After the reference, the largest score of a window whose shift is large enough.
        spans: The most periods that each score rests on.
        outliers: The periods of the reference that would have raised an alarm on their own.
    """

    normal: Floats
    windows: list[Window]
    scores: Floats
    spans: Ints
    outliers: Bools

    @classmethod
    @np.errstate(all="ignore")
    def of(
        cls,
        levels: Levels | Family,
        cycles: Cycles,
        reference: int,
        *,
        horizon: int,
        alpha: float,
        min_ratio: float,
        endings: Endings,
    ) -> Self:
        """Fit the reference, and score each later period from it and those before."""
        series, least = levels.series, np.log(min_ratio)
        scale = _scale(levels, reference)
        marginal = _Marginal.of(series[:reference] / scale[:reference])
        normal = marginal.to_normal(series / scale)
        memory = _Memory.of(normal[:reference].clip(-_CLIP, _CLIP), cycles)
        features = series.shape[1] - 1
        alphas = alpha * np.r_[_SIZE_PART, np.full(features, (1 - _SIZE_PART) / features)]
        # A sparse feature's rare values may all have missed the reference.
        sparse = np.median(levels.noise[:reference], axis=0) > SPARSE
        floor = np.sqrt(levels.noise) * sparse

        # The farther a trend is carried beyond the reference, the less sure it is.
        leverage = np.zeros((len(series) - reference, 1))
        if cycles.trend is not None:
            leverage = cycles.trend[reference:, None] ** 2 / np.var(cycles.trend[:reference])

        windows, later = [], series[reference:]
        for length, part in WINDOWS.items():
            # Windows that overlap stray together, so they are fewer chances than there are periods.
            chance = alphas * part / (2 * max(horizon / length**0.75, 1))
            limit = -special.stdtrit(memory.df(length), chance)
            shift, count = _trailing(later, length)
            lengths = np.full((1, features + 1), length)
            if length == 1:
                # An error of the scale matters little where the tail is heavy.
                heavy = marginal.quantile(chance) * np.sqrt(memory.inflation)
                wide = np.maximum(limit * memory.error(lengths, 0.0), heavy)
                alone = np.maximum(
                    np.minimum(wide, _surely(series)) * scale, -special.ndtri(chance) * floor
                )
                reach = alone[reference:] * np.sqrt(1 + leverage * memory.of_level)
                score = later / reach
            else:
                full = limit * memory.error(lengths, leverage)
                reach = marginal.from_normal(full) * scale[reference:]
                mean = _trailing(normal[reference:].clip(-_CLIP, _CLIP), length)[0]
                score = mean / (limit * memory.error(count, leverage))
            windows.append(Window(length, score, shift, np.maximum(reach, least)))
        outliers = np.abs(series[:reference]) > np.maximum(alone[:reference], least)
        scores, spans = lasting_scores(windows, scale[reference:], endings, least)
        return cls(normal, windows, scores, spans, outliers.any(axis=1))

    @property
    def reference(self) -> int:
        """How many periods were fitted."""
        return len(self.normal) - len(self.scores)

    @property
    def reach(self) -> Floats:
        """After the reference, the least departure of each series that would show if it lasted."""
        return np.asarray(np.fmin.reduce([window.reach for window in self.windows]))

    def _backward(self, period: int, series: int) -> Floats:
        return np.nan_to_num(self.normal[self.reference : period + 1, series])[::-1]

    def lately(self, period: int, series: int) -> int:
        """The first of the last few periods in which a series stands out most."""
        span = self.spans[period - self.reference, series]
        sums = self._backward(period, series)[:span].cumsum()
        return period - int(np.argmax(sums**2 / np.arange(1, len(sums) + 1)))

    def alarms(self, period: int) -> dict[int, int]:
        """The series that are past their limit, the farthest first, and since which period."""
        scores = self.scores[period - self.reference]
        past = sorted(np.flatnonzero(scores > 1).tolist(), key=lambda series: -scores[series])
        return {each: self.onset(period, each, self.lately(period, each)) for each in past}

    def onset(self, period: int, series: int, lately: int) -> int:
        """The period since which a series has been, on balance, over half as far out as lately."""
        backward = self._backward(period, series)
        now = backward[: period - lately + 1].mean()
        return period - int(np.argmax(np.cumsum(backward * now - now**2 / 2)))


def wildest(levels: Levels, reference: int, min_ratio: float) -> int | None:
    """A period of the reference so far out that, left in, it would hide every later change."""
    series = levels.series[:reference]
    distance = np.abs(series - np.nanmedian(series, axis=0))
    typical = np.nanmedian(distance, axis=0) / special.ndtri(0.75)
    spread = np.sqrt(typical**2 + levels.noise[:reference] + _LEAST_SPREAD**2)
    far = np.nan_to_num(distance / np.maximum(_surely(series) * spread, np.log(min_ratio)))
    return int(far.max(axis=1).argmax()) if far.max() > 1 else None


def _surely(series: Floats) -> Floats:
    return np.array([_SURELY_SIZE, *[_SURELY_FEATURE] * (series.shape[1] - 1)])


def _trailing(series: Floats, length: int) -> tuple[Floats, Ints]:
    """The mean of each line and those before it, and how many values that is."""

    def total(values: Floats) -> Floats:
        running = np.cumsum(values, axis=0)
        running[length:] -= running[:-length].copy()
        return running

    count = total(np.isfinite(series).astype(float))
    return total(np.nan_to_num(series)) / count, count.astype(int)


def _scale(levels: Levels | Family, reference: int) -> Floats:
    """Each departure's standard deviation, which is larger in a period of unusually few rows."""
    extra = (levels.noise - np.median(levels.noise[:reference], axis=0)).clip(0)
    squares = levels.series[:reference] ** 2
    usual = np.nanmean(squares, axis=0) + _LEAST_SPREAD**2
    for _ in range(8):
        usual *= np.nanmean(squares / (usual + extra[:reference]), axis=0)
        usual = np.maximum(usual, _LEAST_SPREAD**2)
    return np.asarray(np.sqrt(usual + extra))


def _lag_one(values: Floats) -> Floats:
    pairs = np.nan_to_num(np.nanmean(values[1:] * values[:-1], axis=0))
    return np.asarray(np.nan_to_num(pairs / np.nanmean(values**2, axis=0)).clip(-1, 1))


class _Marginal(NamedTuple):
    """Each series as a t distribution of unit variance, with `tail` degrees of freedom."""

    tail: Floats

    @classmethod
    def of(cls, standard: Floats) -> "_Marginal":
        """The heaviest tail that the shocks allow. The features, which are many, pool theirs."""
        shocks = standard[1:] - _lag_one(standard) * standard[:-1]
        squares = shocks**2 / np.nanmean(shocks**2, axis=0)
        df = _TAILS[:, None, None]
        constant = -special.betaln(df / 2, 0.5) - np.log(df - 2) / 2
        fit = np.nansum(constant - (df + 1) / 2 * np.log1p(squares / (df - 2)), axis=1)

        def plausible(likelihood: Floats) -> Bools:
            return np.asarray(likelihood >= likelihood.max(axis=0) - 1.5)

        pooled = _TAILS[plausible(fit[:, 1:].sum(axis=1)).argmax()]
        lightest = _TAILS[::-1][plausible(fit)[::-1].argmax(axis=0)]
        own = np.where(lightest < pooled, _TAILS[fit.argmax(axis=0)], pooled)
        own[0] = _TAILS[plausible(fit[:, 0]).argmax()]
        return cls(np.minimum(own, pooled))

    @property
    def _unit(self) -> Floats:
        return np.sqrt(1 - 2 / self.tail)

    def quantile(self, chance: Floats) -> Floats:
        """The value that is exceeded with this chance."""
        return np.asarray(-special.stdtrit(self.tail, chance) * self._unit)

    def to_normal(self, standard: Floats) -> Floats:
        """The normal values that are as rare."""
        chance = special.stdtr(self.tail, -np.abs(standard) / self._unit).clip(1e-300)
        return np.asarray(-np.sign(standard) * special.ndtri(chance))

    def from_normal(self, normal: Floats) -> Floats:
        """The inverse, for positive values. What is clipped can never be reached."""
        return np.where(normal < _CLIP, self.quantile(special.ndtr(-normal)), np.inf)


class _Memory(NamedTuple):
    """How much the mean of a window varies, given how long the reference's shocks last.

    Attributes:
        phi: The AR(1) coefficient of a series whose windows are as hard to know.
        periods: How many periods it rests on.
        inflation: What fitting the level does to the variance of a single period.
        variance: Of the mean of 1, 2, ... periods less the reference's level.
        of_level: The variance of that level alone.
    """

    phi: Floats
    periods: Floats
    inflation: Floats
    variance: Floats
    of_level: Floats

    @classmethod
    def of(cls, normal: Floats, cycles: Cycles) -> "_Memory":
        """Fit AR(1), and widen it wherever the reference's own windows vary more than that."""
        periods = np.count_nonzero(~np.isnan(normal), axis=0).astype(float)
        r, lengths = _lag_one(normal), np.arange(1, max(WINDOWS) + 1)[:, None]
        # Fitting a wave takes the series' power at its frequency out of the reference, where it is
        # missed, and puts it into the expected level, where it is an error.
        turns = np.array(cycles.frequencies)[:, None]
        bias = 1 + 3 * r + 2 * np.sum(_power(r.clip(0), turns) * (np.cos(turns) - r), axis=0)
        phi = np.clip(r + bias / periods, 0, _MOST_PERSISTENT)
        passed = (np.sin(lengths * turns.T / 2) / (lengths * np.sin(turns.T / 2))) ** 2
        fitted = _of_mean(phi, periods) + 2 * passed @ _power(phi, turns) / periods
        observed = np.maximum(np.nanmean(normal**2, axis=0), 0.5)
        spread = observed / (1 - fitted[0]).clip(0.2)
        model, level = spread * _of_mean(phi, lengths), spread * fitted

        # Noise on top of a slow series hides its persistence from the first lag.
        excess, typical = np.ones_like(model), 1.0
        for length in range(2, min(len(normal) // 4, len(lengths)) + 1):
            seen = np.nanmean(_trailing(normal, length)[0][length - 1 :] ** 2, axis=0)
            ratio = np.nan_to_num((seen + level[length - 1]) / model[length - 1])
            typical = max(ratio[1:].mean(), 1)
            excess[length - 1 :] = np.maximum(ratio, typical)
        variance = (model + level) * excess
        long_run = (1 + phi) / (1 - phi) * typical**2
        phi = np.minimum((long_run - 1) / (long_run + 1), _MOST_PERSISTENT)
        df = (periods - 1 - 2 * len(turns)).clip(3)
        return cls(phi, df, variance[0] / observed, variance, spread * _of_mean(phi, periods))

    def error(self, counts: Ints, leverage: Floats | float) -> Floats:
        """The standard error of windows that hold these numbers of periods."""
        variance = np.take_along_axis(self.variance, counts.clip(1) - 1, axis=0)
        return np.sqrt(variance + leverage * self.of_level)

    def df(self, length: int) -> Floats:
        """How well that is known, by the delta method on the shocks' variance and on phi."""

        def log_variance(phi: Floats) -> Floats:
            return np.log((_of_mean(phi, length) + _of_mean(phi, self.periods)) / (1 - phi**2))

        slope = (log_variance(self.phi + 1e-4) - log_variance(self.phi)) / 1e-4
        return np.maximum(2 * self.periods / (2 + slope**2 * (1 - self.phi**2)), 3)


def _power(phi: Floats, frequency: Floats) -> Floats:
    """The spectrum of an AR(1) series, over that of white noise of the same variance."""
    return np.asarray((1 - phi**2) / (1 - 2 * phi * np.cos(frequency) + phi**2))


def _of_mean(phi: Floats, length: Floats | Ints | int) -> Floats:
    """The variance of the mean of `length` values of an AR(1) series of unit variance."""
    ends = 2 * phi * (1 - phi**length) / (length * (1 - phi) ** 2)
    return np.asarray(((1 + phi) / (1 - phi) - ends) / length)
