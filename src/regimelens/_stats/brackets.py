"""How far an importance may be off for a reason that more rows would not mend."""

from typing import NamedTuple

import numpy as np

from .moments import Bools, Floats, Ints, Moments, mean_of

# A bracket whose ends differ by more than this factor is wide.
WIDE = 2
# A lower end counts if it is so many of the draws' standard errors above 0.
_CLEAR = 4


class Bracket(NamedTuple):
    """Importances, and the ends between which the true ones lie if the values are sampled or cut.

    For exact values all three are equal. The features are along the last axis.
    """

    low: Floats
    estimate: Floats
    high: Floats

    @classmethod
    def of(cls, sums: Moments) -> "Bracket":
        """That of each line."""
        low = high = sums.absolute
        if sums.of("below").size:
            low = np.maximum(low - sums.of("below"), np.abs(sums.signed))
            high = np.maximum(high + sums.of("above"), low)
            # A lower end that is mostly noise bounds nothing, and a ratio to it would be wild.
            noise = sums.of("noise") * mean_of(sums.weight_squared[:, None], sums.weight)
            low = np.where((WIDE * low >= high) & (low >= _CLEAR * np.sqrt(noise)), low, 0)
        if sums.cut_bound.size:
            high = high + sums.cut_bound
        return cls(mean_of(low, sums.weight), sums.importance, mean_of(high, sums.weight))

    @property
    def below(self) -> Floats:
        """How far the truth may lie below the estimate."""
        return self.estimate - self.low

    @property
    def above(self) -> Floats:
        """How far it may lie above."""
        return self.high - self.estimate

    @property
    def is_wide(self) -> Bools:
        """Where the ends are so far apart that only a gross change could be told."""
        return self.high > WIDE * self.low

    def take(self, index: int | Ints | Bools) -> "Bracket":
        """Index along the first axis."""
        return Bracket(*(each[index] for each in self))

    def total(self) -> "Bracket":
        """That of the sum over the features, as one more feature."""
        return Bracket(*(np.nansum(each, axis=-1, keepdims=True) for each in self))

    @np.errstate(all="ignore")
    def shares(self) -> "Bracket":
        """That of the shares: a feature's own end goes with the opposite end of all the others."""
        total, above, below = self.total().estimate, self.above, self.below
        low = self.low / (total + np.nansum(above, axis=-1, keepdims=True) - above - below)
        high = self.high / (total - np.nansum(below, axis=-1, keepdims=True) + below + above)
        return Bracket(low, self.estimate / total, high)

    @np.errstate(all="ignore")
    def log_arms(self) -> tuple[Floats, Floats]:
        """`below` and `above` on the log scale."""
        return (
            np.where(self.below > 0, np.log(self.estimate / self.low), 0),
            np.where(self.above > 0, np.log(self.high / self.estimate), 0),
        )


class Leeway(NamedTuple):
    """How far the true step between two regimes may lie down or up from the estimated one."""

    down: Floats
    up: Floats

    @classmethod
    def of_shares(cls, a: Bracket, b: Bracket) -> "Leeway":
        """For the differences of the shares."""
        a, b = a.shares(), b.shares()
        return cls(*np.nan_to_num([b.below + a.above, b.above + a.below]).clip(0))

    @classmethod
    def of_logs(cls, a: Bracket, b: Bracket) -> "Leeway":
        """For the logs of the importances' ratios."""
        (a_below, a_above), (b_below, b_above) = a.log_arms(), b.log_arms()
        return cls(b_below + a_above, b_above + a_below)

    @np.errstate(invalid="ignore")
    def surely(self, step: Floats) -> Floats:
        """The possible step that is nearest to 0."""
        return np.where(step > 0, np.maximum(step - self.down, 0), np.minimum(step + self.up, 0))

    def at_most(self, step: Floats) -> Floats:
        """The magnitude of the possible step that is farthest from 0."""
        return np.maximum(self.down - step, step + self.up)
