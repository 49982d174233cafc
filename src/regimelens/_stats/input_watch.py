"""Inputs that break, among periods that are set against a reference.

Each check has a limit beyond the reference's own extremes, so an input that is often missing, or
often constant, is allowed to be. An ordinary shift passes all of them, and is left to the charts.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import special

from .inputs import (
    ALL_BUT_A_FEW,
    EXPECTED_OTHERS,
    FAULTS,
    LEAST_FRACTION,
    LONGEST_TIMES,
    FaultKind,
    Inputs,
)
from .levels import FEWEST_PERIODS
from .moments import Bools, Floats, Ints
from .tails import IN_A_ROW, Margins, Tail, periods_out, rarity_of, run_lengths

# In fractions of the rows.
_OF_FRACTIONS = Margins(0.08, LEAST_FRACTION)
# In standard deviations near the mean, and in logarithms far from it.
_OF_RANGES = Margins(0.25, 0.1)
# In the logarithm of the standard deviation, to which `_NO_SPREAD` is added.
_OF_SPREADS, _NO_SPREAD = Margins(0.7, 0.4), 0.02
# Feeds have brief outages, whose size varies more than a short reference shows.
_OUTAGE_TIMES = 4
# How unlikely, as minus a logarithm, the rows of one period must make a fraction.
_SURPRISE = 9.0
_FEWEST_ROWS = 5
# In a segment, so many of the rows must be missing for an alarm that has not lasted yet.
_OF_A_SEGMENT = 0.5
# An input that only grows may leave its range by so many times the width of that.
_WIDTHS_OF_GROWTH = 3
# With a mean this few standard deviations above 0 and no value below, an input cannot be negative.
_PILED_AT_ZERO = 1.25


@dataclass(frozen=True)
class InputWatch:
    """Lines × features, as in `Levels`.

    Attributes:
        usual: The reference's inputs, pooled.
        periods: For each kind of fault, for how many lines it has lasted; else 0.
        tested: Whether both the line and enough of the reference have the input's sums.
    """

    usual: Inputs
    periods: dict[FaultKind, Ints]
    tested: Bools

    @classmethod
    @np.errstate(all="ignore")
    def of(
        cls, inputs: Inputs, matters: Bools, reference: int, horizon: int, year: int, alpha: float
    ) -> Self:
        """Check the inputs of the features that matter on each line. A `year` counts lines."""
        known = ~np.isnan(inputs.missing)
        tested = known & (known[:reference].sum(axis=0) >= FEWEST_PERIODS)
        count = len(FAULTS) * max(int((tested & matters).any(axis=0).sum()), 1)
        usual = inputs.take(slice(reference)).pooled()
        checks = _Checks(inputs, usual, reference, rarity_of(horizon, reference, count, alpha))
        found: dict[FaultKind, Ints] = {
            "missing": checks.fraction(inputs.missing, usual.missing),
            "unseen": checks.fraction(inputs.unseen, usual.unseen),
            "text": run_lengths(inputs.holds_labels & ~np.isnan(usual.mean)),
            "stuck": checks.stuck(),
            "range": checks.out_of_range(),
        }
        judged = tested & (np.arange(len(known)) >= reference)[:, None]
        periods = {kind: lasted * (judged & matters) for kind, lasted in found.items()}
        periods["alive"] = checks.come_alive(judged & matters, month=max(year // 12, 1))
        return cls(usual, periods, tested)

    def of_a_segment(self, inputs: Inputs, whole: Inputs) -> Self:
        """Only the faults that say something of a part of the rows, whose usual ones are `whole`.

        An hour's outage fills much of a small segment's day, and a value that is new to a segment
        may be common in the others.
        """
        periods = dict(self.periods)
        kinds: list[FaultKind] = ["missing", "unseen"]
        for kind in kinds:
            is_grave = (getattr(inputs, kind) >= _OF_A_SEGMENT) | (periods[kind] >= IN_A_ROW)
            periods[kind] = periods[kind] * is_grave
        is_outside = (inputs.least < whole.least) | (inputs.greatest > whole.greatest)
        return replace(self, periods=periods | {"range": periods["range"] * is_outside})

    def faults(self, line: int) -> dict[int, tuple[FaultKind, int]]:
        """The features that are broken on a line, each with its first fault and since when."""
        found: dict[int, tuple[FaultKind, int]] = {}
        for kind in FAULTS:
            lasted = self.periods[kind][line]
            for feature in np.flatnonzero(lasted).tolist():
                found.setdefault(feature, (kind, line + 1 - int(lasted[feature])))
        return found

    @property
    def broken(self) -> Bools:
        """Whether each input has any fault."""
        return np.asarray(np.any(list(self.periods.values()), axis=0))


@dataclass(frozen=True)
class _Checks:
    """Each check gives, for lines × features, how many lines the fault has lasted."""

    inputs: Inputs
    usual: Inputs
    reference: int
    rarity: float

    def _limits(self, series: Floats, margins: Margins) -> tuple[Floats, Floats]:
        return Tail.of(series[: self.reference]).limits(self.rarity, margins)

    def _outlasts(self, run: Ints) -> Bools:
        return np.asarray(run > LONGEST_TIMES * run[: self.reference].max(axis=0))

    def fraction(self, fraction: Floats, usual: Floats) -> Ints:
        """Far more rows than ever, or all rows for far longer than ever."""
        at_once, lasting = self._limits(fraction, _OF_FRACTIONS)
        # An outage of a single period says nothing of how much may be missing for good.
        steady = np.median(sliding_window_view(fraction[: self.reference], IN_A_ROW, axis=0), -1)
        margins = _OF_FRACTIONS._replace(at_once=_OF_FRACTIONS.lasting)
        lasting = np.fmin(lasting, self._limits(steady, margins)[0])
        highest = np.fmax.reduce(fraction[: self.reference])
        at_once = np.maximum(at_once, _OUTAGE_TIMES * highest + _OF_FRACTIONS.at_once)
        rate = np.maximum(usual, 1 / self.usual.rows)
        divergence = special.rel_entr(fraction, rate) + special.rel_entr(1 - fraction, 1 - rate)
        surprise = self.inputs.rows * divergence
        out = periods_out(
            (fraction > at_once) & (surprise >= _SURPRISE),
            (fraction > lasting) & (surprise >= _SURPRISE / IN_A_ROW),
        )
        run = run_lengths(fraction >= ALL_BUT_A_FEW)
        return np.where(self._outlasts(run) & (run * surprise >= _SURPRISE), run.clip(out), out)

    @property
    def _only_grows(self) -> Bools:
        return self.inputs.take(slice(self.reference)).only_grows

    def stuck(self) -> Ints:
        """Far less spread within a period than ever, or one value for far longer than ever."""
        inputs, usual = self.inputs, self.usual
        calm = -np.log(inputs.std / usual.std + _NO_SPREAD)
        calm[~(inputs.present >= _FEWEST_ROWS) | ~np.isfinite(calm)] = np.nan
        at_once, lasting = self._limits(calm, _OF_SPREADS)
        run = inputs.constant_for
        outlasts = self._outlasts(run) & (run > 1) & (usual.std > 0) & ~self._only_grows
        rests = (run > 0) & usual.may_rest_at(inputs.least, run * inputs.present)
        return np.maximum(periods_out(calm > at_once, calm > lasting), run * outlasts) * ~rests

    def out_of_range(self) -> Ints:
        """Far beyond the reference, and beyond the sound periods since.

        Seasons and growth leave a range step by step, and so take its limits along.
        """
        inputs, usual = self.inputs, self.usual
        scale = np.where(usual.std > 0, usual.std, np.nan)
        ends = np.hstack([(usual.mean - inputs.least), (inputs.greatest - usual.mean)])
        ends /= np.tile(scale, 2)
        growth = np.where(self._only_grows, (usual.greatest - usual.least) / scale, 0)
        growth = np.tile(_WIDTHS_OF_GROWTH * growth, 2)
        series, discounted = np.arcsinh(ends), np.arcsinh(ends - growth)
        tail = Tail.of(series[: self.reference])
        limits = tail.limits(self.rarity, _OF_RANGES)
        at_once, lasting = np.zeros((2, *series.shape), dtype=bool)
        for line in range(self.reference, len(series)):
            # A period is taken for sound once it is too old to be part of a run that is starting.
            if (old := line - IN_A_ROW) >= self.reference:
                sound = ~(at_once[old] | lasting[old:line].all(axis=0))
                sound &= ~(lasting[old] & (at_once[old - 1] | lasting[old - 1]))
                if np.any(sound & (series[old] > tail.highest[-1])):
                    tail = tail.including(np.where(sound, series[old], np.nan))
                    limits = tail.limits(self.rarity, _OF_RANGES)
            at_once[line], lasting[line] = (discounted[line] > limit for limit in limits)
        is_amount = (usual.least >= 0) & (usual.mean < _PILED_AT_ZERO * usual.std)
        negative = run_lengths(is_amount & (inputs.least < 0))
        return np.asarray(np.max([negative, *np.hsplit(periods_out(at_once, lasting), 2)], axis=0))

    def come_alive(self, matters: Bools, month: int) -> Ints:
        """Values where the reference had one or none. It lasts until a month is without them."""
        inputs, usual = self.inputs, self.usual
        # A year that turns is no news.
        jumps = abs(inputs.mean - usual.mean) > abs(usual.mean) / 2
        differs = (usual.std == 0) & ((inputs.std > 0) | jumps)
        others = np.where(differs, inputs.others_than(usual.mean, inputs.present), 0)
        varies = differs & (np.cumsum(others, axis=0) >= EXPECTED_OTHERS)
        arrives = (usual.missing >= ALL_BUT_A_FEW) & (inputs.missing < 1 - _OF_FRACTIONS.at_once)
        is_alive = (varies | arrives) & matters
        has_begun = np.logical_or.accumulate(is_alive, axis=0)
        return run_lengths(has_begun & (run_lengths(~is_alive) < month))
