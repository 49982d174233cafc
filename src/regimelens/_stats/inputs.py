"""What the sums say of the inputs in each period or regime."""

from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np

from .moments import Bools, Floats, Ints, Moments
from .tails import run_lengths

# An input that has several of these is told of by the first.
FaultKind = Literal["missing", "unseen", "text", "stuck", "alive", "range"]
FAULTS: tuple[FaultKind, ...] = get_args(FaultKind)

# Fewer of the rows than this, missing or unseen, are no fault.
LEAST_FRACTION = 0.03
ALL_BUT_A_FEW = 0.99
# An input is stuck once it has been constant for so many times as long as it ever was.
LONGEST_TIMES = 3
# So many rows must be expected to differ from an end of the range before it matters that none does.
EXPECTED_OTHERS = 12


class Inputs(NamedTuple):
    """Lines × features. NaN is what is not known, or does not apply.

    Attributes:
        missing: The fraction of the rows in which the input is missing.
        unseen: The fraction that has a label which the model does not know.
        mean: Of the numbers that are not missing, like the next three.
        std: Their standard deviation.
        least: The least.
        greatest: The greatest.
        rows: The number of rows, missing or not.
    """

    missing: Floats
    unseen: Floats
    mean: Floats
    std: Floats
    least: Floats
    greatest: Floats
    rows: Floats

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, sums: Moments, present: Bools) -> Self:
        """From some sums, and whether each of their lines has each feature at all."""

        def summed(name: str) -> Floats:
            own = sums.of(f"input_{name}")
            return np.where(present, own if own.size else np.nan, np.nan)

        weight, missing = summed("present"), summed("missing")
        whole, weight = weight + missing, np.where(weight > 0, weight, np.nan)
        least, greatest = (np.where(weight > 0, summed(x), np.nan) for x in ("least", "greatest"))
        # Rounding must not leave a constant with a spread, nor a mean beside its only value.
        std = np.where(least == greatest, 0, np.sqrt(summed("centred_squares") / weight))
        mean = np.clip(summed("sum") / weight, least, greatest)
        rows = np.where(whole > 0, sums.rows[:, None], np.nan)
        return cls(missing / whole, summed("unseen") / whole, mean, std, least, greatest, rows)

    def take(self, index: Any) -> Self:
        """Some lines or features."""
        return type(self)(*(each[index] for each in self))

    @property
    def present(self) -> Floats:
        """About how many rows are not missing."""
        return self.rows * (1 - self.missing)

    @property
    def holds_labels(self) -> Bools:
        """Whether there are values, and they are no numbers."""
        return (self.missing < 1) & np.isnan(self.mean)

    @property
    def constant_for(self) -> Ints:
        """For how many lines, up to each, an input has had one and the same value."""
        as_before = np.diff(self.least, axis=0, prepend=np.nan) == 0
        return run_lengths(self.least == self.greatest, as_before)

    @property
    def only_grows(self) -> Bools:
        """Whether an input rises over the lines and never falls, as the year does."""
        falls = (np.diff(self.least, axis=0) < 0) | (np.diff(self.greatest, axis=0) < 0)
        rises = np.fmax.reduce(self.least) > np.fmin.reduce(self.least)
        return np.asarray(rises & ~falls.any(axis=0))

    @np.errstate(all="ignore")
    def pooled(self) -> Self:
        """All the lines as one, each counted by its rows. What is not known is passed over."""

        def average(values: Floats, rows: Floats) -> Floats:
            weight = np.sum(rows, axis=0, where=~np.isnan(values * rows))
            return np.asarray(np.nansum(values * rows, axis=0) / weight)

        least, greatest = np.fmin.reduce(self.least), np.fmax.reduce(self.greatest)
        mean = np.clip(average(self.mean, self.present), least, greatest)
        std = np.sqrt(average(self.std**2 + (self.mean - mean) ** 2, self.present))
        missing, unseen = (average(each, self.rows) for each in (self.missing, self.unseen))
        return type(self)(missing, unseen, mean, std, least, greatest, np.nansum(self.rows, axis=0))

    @np.errstate(all="ignore")
    def others_than(self, value: Floats, rows: Floats) -> Floats:
        """The least number of so many rows that have another value, by Cauchy and Schwarz."""
        distance = (self.mean - value) ** 2
        return np.asarray(rows * distance / (distance + self.std**2))

    def may_rest_at(self, value: Floats, rows: Floats) -> Bools:
        """Whether so many rows could all have this value by chance, as with a rare flag's 0."""
        is_an_end = (value == self.least) | (value == self.greatest)
        return np.asarray(is_an_end & (self.others_than(value, rows) < EXPECTED_OTHERS))
