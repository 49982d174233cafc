"""From one regime's mean prediction to another's, in a step for each feature.

A row's score is its base value plus its SHAP values, so the mean score's change is the sum of
theirs. Through a curved link, each is multiplied by the link's mean slope between the two regimes.
What that leaves is the effect of the scores' spread.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from .means import Estimates, Means, column
from .moments import Floats, Moments
from .profile import Blocks
from .variance import ROUNDING

Link = Literal["identity", "probability", "logistic", "exponential"]

# A change of the mean prediction matters from this part of the predictions' standard deviation.
LEAST_SHIFT = 0.2
# Base values that are closer than this part of it differ by rounding, as in float32.
_SAME_BASE = 1e-3


def is_curved(link: Link) -> bool:
    """Whether the prediction is something else than the score."""
    return link in ("logistic", "exponential")


class Predicted(NamedTuple):
    """What the predictions were, on each line of some sums. NaN is "not known".

    Attributes:
        base: The mean base value.
        total: The mean sum of the SHAP values.
        score_std: The standard deviation of that sum.
        mean: The mean prediction.
        std: Its standard deviation.
        gain: The mean slope of the link.
    """

    base: Floats
    total: Floats
    score_std: Floats
    mean: Floats
    std: Floats
    gain: Floats

    @classmethod
    def of(cls, sums: Moments, link: Link) -> Self:
        """Older summaries lack the total's squares. Their features are taken as uncorrelated."""
        base, total_squares, mean, squares = (
            column(sums, name) / sums.weight
            for name in ("base", "total_squares", "predicted", "predicted_squares")
        )
        total, apart = (each.sum(axis=1) / sums.weight for each in (sums.signed, sums.centred))
        variance = np.where(np.isnan(total_squares), apart, total_squares - total**2)
        score_std = np.sqrt(variance.clip(0))
        if not is_curved(link):
            return cls(base, total, score_std, base + total, score_std, np.ones_like(total))
        gain = mean - squares if link == "logistic" else mean
        return cls(base, total, score_std, mean, np.sqrt((squares - mean**2).clip(0)), gain)

    def at(self, line: int) -> Self:
        """The single numbers of one line."""
        return type(self)(*(each[line] for each in self))


@dataclass(frozen=True)
class Bridge:
    """The way from regime `a` to regime `b`.

    Attributes:
        a: The predictions before, as single numbers.
        b: Those after.
        margins: The blocks of the two.
        link: That of the scale.
        comparable: Whether one model, one background and the same features made both.
    """

    a: Predicted
    b: Predicted
    margins: tuple[Sequence[Blocks], Sequence[Blocks]]
    link: Link
    comparable: bool

    @property
    def has_bases(self) -> bool:
        """Whether both base values are known. If not, they are taken to be the same."""
        return bool(np.isfinite(self.a.base + self.b.base))

    @property
    def is_through_link(self) -> bool:
        """Whether the steps are in another unit than the SHAP values."""
        return is_curved(self.link) and bool(self.a.gain > 0 and self.b.gain > 0)

    @property
    def ends(self) -> tuple[float, float]:
        """The two mean predictions, or mean scores, in the unit of the steps."""
        if self.is_through_link:
            return float(self.a.mean), float(self.b.mean)
        return float(self.a.base + self.a.total), float(self.b.base + self.b.total)

    @property
    def score_change(self) -> float:
        """That of the mean score."""
        return float(self.b.total - self.a.total) + self._base_change

    @property
    def _base_change(self) -> float:
        return float(self.b.base - self.a.base) if self.has_bases else 0.0

    @property
    def by_feature(self) -> bool:
        """Whether the change can be split. SHAP values compare only from the same base value."""
        scale = max(self.a.score_std, self.b.score_std)
        return self.comparable and bool(abs(self._base_change) <= _SAME_BASE * scale)

    @property
    def base_moved(self) -> bool:
        """Whether the base values differ by more than the rounding of their sums."""
        return bool(abs(self._base_change) > ROUNDING * abs(self.a.base))

    @property
    def factor(self) -> float:
        """What turns a change of the score into one of the prediction: a logarithmic mean."""
        if not self.is_through_link:
            return 1.0
        growth = np.log(self.b.gain / self.a.gain)
        return float(self.a.gain * (np.expm1(growth) / growth if growth else 1))

    @property
    def is_large(self) -> bool:
        """Whether the mean moved far enough to matter, as a score or as a prediction."""
        a, b = self.a, self.b
        scale = np.hypot(a.score_std, b.score_std) / np.sqrt(2)
        least = max(LEAST_SHIFT * scale, ROUNDING * abs(a.total))
        if abs(self.score_change) > least:
            return True
        least = LEAST_SHIFT * np.hypot(a.std, b.std) / np.sqrt(2)
        return self.is_through_link and bool(abs(b.mean - a.mean) > least > 0)

    @cached_property
    def total(self) -> Estimates:
        """The whole change."""
        before, after = (Means.of(x, lambda sums: self._steps(sums)[:, -1:]) for x in self.margins)
        return after.less(before)

    @cached_property
    def steps(self) -> Estimates:
        """Each feature's step, and then those of the spread, of the base value and of the whole."""
        before, after = (Means.of(each, self._steps) for each in self.margins)
        return after.less(before)

    def _steps(self, sums: Moments) -> Floats:
        base = column(sums, "base") if self.has_bases else np.zeros(len(sums.rows))
        score = sums.signed.sum(axis=1) + base
        whole = column(sums, "predicted") if self.is_through_link else score
        k = self.factor
        return np.column_stack([k * sums.signed, whole - k * score, k * base, whole])
