"""How an input's own values differ between two regimes, in words."""

from typing import NamedTuple

import numpy as np

from .._analysis.analysis import Pair
from .._analysis.binned import BinnedAnalysis, levels_of
from .._base.text import figure
from .._plan.binning import Levels
from .._stats.moments import Floats

_DECILES = np.arange(1, 10) / 10
# Fractions of rows must differ by this much, and by this many standard errors, to be told.
_LEAST_STEP, _CLEAR = 0.03, 4
_LEAST_FACTOR = 1.5
_ALL_BUT_A_FEW = 0.99


class Movement(NamedTuple):
    """Clauses on an input. An `alarming` one looks like a fault in the model's data."""

    clauses: list[str]
    alarming: bool


def movement(binned: BinnedAnalysis, pair: Pair, feature: int) -> Movement:
    """Say what moved: the missing values, then the units, the levels or the quantiles."""
    before, after = (binned.curve(regime, feature).fraction for regime in pair)
    sizes = [binned.regimes[regime].size for regime in pair]
    middle = (before + after) / 2
    noise = np.sqrt(np.abs(middle * (1 - middle)) * (1 / sizes[0] + 1 / sizes[1]))
    clear = np.abs(after - before) >= np.maximum(_CLEAR * noise, _LEAST_STEP)
    clauses, fault = [_missing(before[-1], after[-1])] if clear[-1] else [], None
    if isinstance(binned.bins[feature], Levels):
        names = levels_of(binned.bins[feature])
        steps = np.abs(after - before)[:-1].round(9)
        for at in [at for at in np.argsort(-steps, kind="stable") if clear[at]][:2]:
            level = "the rare levels" if at == len(steps) - 1 else f"the level `{names[at]}`"
            clauses.append(f"{level} went from {part(before[at])} to {part(after[at])} of rows")
    elif _shifted(before[:-1], after[:-1], sizes):
        first, second = (binned.samples[regime].quantiles(feature, _DECILES) for regime in pair)
        fault = (_stuck(first, second) or _units(first, second)) if min(sizes) >= 30 else None
        clauses += filter(None, [_quantiles(first, second), fault])
        if not clauses:
            means = [_mean(binned, regime, feature) for regime in pair]
            clauses.append("the mean went from {} to {}".format(*_apart(*means)))
    top = int(np.argmax(after[:-1]))
    if not fault and clear[top] and after[top] >= _ALL_BUT_A_FEW and before[top] < 0.9:
        if isinstance(binned.bins[feature], Levels):
            single = top < len(after) - 2
        else:
            single = not np.ptp(binned.samples[pair[1]].quantiles(feature, _DECILES))
        if single:
            clauses.append(fault := "it now has one value in nearly all rows, as if stuck")
    return Movement(clauses, bool(clear[-1] and after[-1] > 2 * before[-1]) or fault is not None)


def part(fraction: float) -> str:
    """A fraction of rows, which reads as none or as all only if it is."""
    fraction = round(fraction, 12)
    return "<1%" if 0 < fraction < 0.005 else ">99%" if 0.995 <= fraction < 1 else f"{fraction:.0%}"


def _missing(before: float, after: float) -> str:
    if not after:
        return f"it is no longer missing, as it was in {part(before)} of rows"
    was = f"against {part(before)} before" if before else "and never was before"
    return f"it is now missing in {part(after)} of rows, {was}"


def _shifted(before: Floats, after: Floats, sizes: list[float]) -> bool:
    """Whether the values that are present lie otherwise, by the largest gap between their ranks."""
    if not before.any() or not after.any():
        return False
    gap = np.abs(np.cumsum(after) / after.sum() - np.cumsum(before) / before.sum()).max()
    noise = np.sqrt(1 / (sizes[0] * before.sum()) + 1 / (sizes[1] * after.sum())) / 2
    return bool(gap >= max(_CLEAR * noise, _LEAST_STEP))


def _mean(binned: BinnedAnalysis, regime: int, feature: int) -> float:
    curve = binned.curve(regime, feature)
    return float(np.nansum((curve.mean_input * curve.fraction)[:-1]) / curve.fraction[:-1].sum())


def _quantiles(before: Floats, after: Floats) -> str | None:
    """The median, unless the ends of the range moved far more."""
    steps = np.abs(after - before)
    if not steps.max() > 0:
        return None
    if steps[4] >= steps.max() / 3:
        return "the median went from {} to {}".format(*_apart(before[4], after[4]))
    ends = [short(x) for x in (before[0], before[-1], after[0], after[-1])]
    return "the middle 80% of its values went from {} … {} to {} … {}".format(*ends)


def _stuck(before: Floats, after: Floats) -> str | None:
    """A default that has taken the place of measurements."""
    if len(set(after)) == 1 and len(set(before)) > len(before) / 2:
        return f"it is now {short(after[0], 6)} in most rows, as if stuck"
    return None


@np.errstate(all="ignore")
def _units(before: Floats, after: Floats) -> str | None:
    """Name a conversion that takes every decile near its place."""

    def fits(converted: Floats, leeway: float = 0.15) -> bool:
        room = min(np.ptp(after), np.ptp(converted))
        return bool(room > 0 and np.abs(after - converted).max() <= leeway * room)

    factor = np.abs(after).sum() / np.abs(before).sum()
    fold = max(factor, 1 / factor)
    # Seasons and growth give small factors too, so one of those must fit closely.
    if fold >= _LEAST_FACTOR and fits(before * factor, 0.15 if fold >= 3 else 0.04):
        times = short(float(f"{fold:.2g}"))
        size = f"{times} times" if factor > 1 else f"1/{times} of"
        # A spread round zero also grows when times are turbulent, but seldom tenfold.
        if before[0] < 0 < before[-1] and fold < 9:
            return None
        return f"all its values are about {size} what they were, as if in other units"
    scales = ["Celsius", "Fahrenheit"]
    for converted, names in ((before * 1.8 + 32, scales), ((before - 32) / 1.8, scales[::-1])):
        if fits(converted) and not fits(before):
            return "its values look as if in other units, degrees {1} for {0}".format(*names)
    return None


def short(value: float, digits: int = 3) -> str:
    """An input's value, without the zeros that would claim a precision."""
    text = figure(value, digits)
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


def _apart(before: float, after: float) -> list[str]:
    """Two values, with as many digits as it takes to tell them apart."""
    digits = next((n for n in range(3, 17) if short(before, n) != short(after, n)), 3)
    return [short(before, digits), short(after, digits)]
