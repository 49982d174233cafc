"""Any mean of a regime, with the errors that its blocks give it.

Whatever is a sum over rows divided by their weight, to first order, can be put in the place of a
feature's SHAP values. It then gets the same intervals and the same pairing as they do.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from .moments import Floats, Moments
from .pairing import Pairing, of_signed
from .profile import Blocks, Profile
from .variance import Variance


class Estimates(NamedTuple):
    """Some values, and their variances. Those are NaN if the blocks are too few."""

    value: Floats
    variance: Variance

    def interval(self, alpha: float) -> tuple[Floats, Floats]:
        """The two-sided t interval of each."""
        reach = self.variance.half_width(alpha)
        return self.value - reach, self.value + reach

    @np.errstate(all="ignore")
    def p_of_rise(self) -> Floats:
        """The one-sided test of each against zero."""
        return np.asarray(
            special.stdtr(self.variance.df, -self.value / np.sqrt(self.variance.value))
        )

    def no_surer_than(self, usual: Variance | None) -> Self:
        """With variances that are at least those of the usual step between periods, if known."""
        return self if usual is None else self._replace(variance=self.variance.at_least(usual))

    def p_value(self) -> Floats:
        """The two-sided test."""
        rise = self.p_of_rise()
        return 2 * np.minimum(rise, self._replace(value=-self.value).p_of_rise())


@dataclass(frozen=True)
class Means:
    """Several means over the same rows of one regime."""

    profile: Profile

    @classmethod
    def of(cls, margins: Sequence[Blocks], sums: Callable[[Moments], Floats]) -> Self:
        """`sums` gives a column for each mean, and a line for each of some blocks."""
        derived = []
        for margin in margins:
            own = sums(margin.moments)
            moments = margin.moments.with_values(np.abs(own), own, np.zeros_like(own))
            derived.append(margin._replace(moments=moments))
        return cls(Profile.of(derived))

    @property
    def estimates(self) -> Estimates:
        """The means themselves."""
        value = self.profile.signed_mean
        if self.profile.both_errors is None:
            return _without_errors(value)
        return Estimates(value, self.profile.variance_of(of_signed))

    def less(self, before: Self, linear: Callable[[Floats], Floats] | None = None) -> Estimates:
        """The change from another regime: in each mean, or in a `linear` function of them."""
        a, b = before.profile, self.profile

        def of_linear(regime: Profile, absolute: Floats, signed: Floats) -> Floats:
            assert linear is not None
            return linear(signed)

        step = b.signed_mean - a.signed_mean
        value = linear(step[None])[0] if linear else step
        if a.both_errors is None or b.both_errors is None:
            return _without_errors(value)
        pairing = Pairing.of(a, b, signed=True)
        return Estimates(value, pairing.variance(of_linear if linear else of_signed))


def _without_errors(value: Floats) -> Estimates:
    unknown = np.full(len(value), np.nan)
    return Estimates(value, Variance(unknown, unknown))


def column(sums: Moments, name: str) -> Floats:
    """A sum per block, with NaN if the scan did not make it."""
    own = sums.of(name)
    return own[:, 0] if own.size else np.full(len(sums.rows), np.nan)
