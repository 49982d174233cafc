"""What the sums say of the inputs in each period or regime."""

from typing import NamedTuple, Self

import numpy as np

from .moments import Bools, Floats, Moments


class Inputs(NamedTuple):
    """Lines × features. NaN is what is not known, or does not apply.

    Attributes:
        missing: The fraction of the rows in which the input is missing.
        unseen: The fraction that has a label which the model does not know.
        mean: Of the numbers that are not missing, like the next three.
        std: Their standard deviation.
        least: The least.
        greatest: The greatest.
        count: About how many rows are not missing.
    """

    missing: Floats
    unseen: Floats
    mean: Floats
    std: Floats
    least: Floats
    greatest: Floats
    count: Floats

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
        count = sums.rows[:, None] * (1 - missing / whole)
        return cls(missing / whole, summed("unseen") / whole, mean, std, least, greatest, count)

    def take(self, index: object) -> Self:
        """Some lines or features."""
        return type(self)(*(each[index] for each in self))  # type: ignore[call-overload]
