"""How right a model was, on the rows whose outcome has arrived, and whether it got worse."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from .bridge import Link
from .intervals import around
from .means import Estimates, Means, column
from .moments import Bools, Floats, Moments
from .profile import Blocks
from .variance import Variance

# A bias matters from this part of `Errors.scale`.
LEAST_BIAS = 0.2
# Two fractions of arrived outcomes are alike within this ratio, or so many standard errors.
_ALIKE, _BY_CHANCE = 0.95, 3
_LOSS, _EXCESS, _BIAS = range(3)


def of_outcomes(sums: Moments) -> Moments:
    """The same lines, with the rows and the weight of the outcomes that have arrived."""
    rows, weight = (np.nan_to_num(column(sums, f"outcome_{x}")) for x in ("rows", "weight"))
    part = weight / np.where(sums.weight > 0, sums.weight, 1)
    squares = sums.weight_squared * part
    return replace(sums, rows=rows.round().astype(int), weight=weight, weight_squared=squares)


class Errors(NamedTuple):
    """Means over the outcomes of each line of some sums. NaN is "not known".

    Attributes:
        rows: How many outcomes there are.
        arrived: Those as a fraction of the rows.
        loss: The mean loss.
        excess: The part of it that the model does not expect of itself.
        absolute: The mean absolute error.
        outcome: The mean outcome.
        bias: The mean prediction less that.
        scale: What a bias is measured against: the root mean square error, or the change of the
            mean prediction that one unit of its log-odds or logarithm makes.
        saving: By how much the best new intercept and slope of the score would lower the loss.
    """

    rows: Floats
    arrived: Floats
    loss: Floats
    excess: Floats
    absolute: Floats
    outcome: Floats
    bias: Floats
    scale: Floats
    saving: Floats

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, sums: Moments, link: Link) -> Self:
        """From the sums of a scan with outcomes."""

        def mean(name: str) -> Floats:
            return column(sums, f"outcome_{name}") / column(sums, "outcome_weight")

        rows, loss, residual = column(sums, "outcome_rows"), mean("loss"), mean("residual")
        prediction = mean("sum") - residual
        scale = np.sqrt(loss) if link == "identity" else prediction
        if link in ("logistic", "probability"):
            scale = prediction * (1 - prediction)
        # One step of Newton's method, in the intercept and in the score less its mean.
        gain, level = mean("gain"), mean("gain_level") / mean("gain")
        spread = mean("gain_level_squares") - gain * level**2
        tilt = mean("residual_level") - residual * level
        saving = residual**2 / gain + np.where(spread > 0, tilt**2 / spread, 0)
        return cls(
            rows=rows,
            arrived=rows / sums.rows,
            loss=loss,
            excess=mean("excess"),
            absolute=mean("abs_residual"),
            outcome=mean("sum"),
            bias=-residual,
            scale=scale,
            saving=saving / 2 if link == "logistic" else saving,
        )

    def at(self, line: int) -> Self:
        """The single numbers of one line."""
        return type(self)(*(each[line] for each in self))


@np.errstate(all="ignore")
def arrived_alike(a: Errors, b: Errors) -> Bools:
    """Whether as large a part of the outcomes is known. Late ones are seldom like early ones."""
    less, more = np.minimum(a.arrived, b.arrived), np.maximum(a.arrived, b.arrived)
    error = np.sqrt(more * (1 - more) * (a.arrived / a.rows + b.arrived / b.rows))
    return np.asarray(((less >= _ALIKE * more) | (more - less <= _BY_CHANCE * error)) & (less > 0))


@dataclass(frozen=True)
class Performance:
    """One regime's errors, as single numbers, and its blocks."""

    errors: Errors
    blocks: Sequence[Blocks]

    @cached_property
    def margins(self) -> list[Blocks]:
        """The blocks of its outcomes."""
        return [each._replace(moments=of_outcomes(each.moments)) for each in self.blocks]

    @cached_property
    def means(self) -> Means:
        """The loss, its excess and the bias."""

        def sums(own: Moments) -> Floats:
            names = ("outcome_loss", "outcome_excess", "outcome_residual")
            return np.column_stack([column(own, name) for name in names]) * [1, 1, -1]

        return Means.of(self.margins, sums)

    @np.errstate(all="ignore")
    def intervals(self, alpha: float) -> tuple[float, float, float, float]:
        """The ends of that of the loss, and of that of the bias."""
        if not self.errors.rows > 0:
            return np.nan, np.nan, np.nan, np.nan
        found = self.means.estimates
        low, high = around(found.value, found.variance.over(found.value), alpha)
        least, most = found.interval(alpha)
        return low[_LOSS], high[_LOSS], least[_BIAS], most[_BIAS]


@dataclass(frozen=True)
class LossChange:
    """From regime `a` to regime `b`. Its tests share the error rate `chance`.

    Attributes:
        a: The regime before.
        b: The regime after.
        chance: That of any false finding.
        least: The least ratio of the losses that matters.
        usual: That of an ordinary step between periods in the loss, its excess and the bias.
        same_cases: Whether the regimes are two models on the same rows.
    """

    a: Performance
    b: Performance
    chance: float
    least: float
    usual: Variance | None = None
    same_cases: bool = False

    @cached_property
    def _steps(self) -> Estimates:
        return self.b.means.less(self.a.means).no_surer_than(self.usual)

    @property
    def is_testable(self) -> bool:
        """Whether both regimes have outcomes in enough blocks."""
        return bool(np.isfinite(self._steps.variance.value).all())

    @cached_property
    def _p_values(self) -> Floats:
        """Of a rise of the loss, a rise of its excess and a change of the bias, for all three."""
        rises = self._steps.p_of_rise()
        tests = [rises[_LOSS], rises[_EXCESS], self._steps.p_value()[_BIAS]]
        return np.array([len(tests) * each for each in tests])

    @property
    def loss_rose(self) -> bool:
        """Whether it did beyond chance, and by enough to matter."""
        is_large = self.b.errors.loss >= self.least * self.a.errors.loss
        return bool(is_large and self._p_values[_LOSS] <= self.chance)

    @property
    def loss_fell(self) -> bool:
        """The same the other way."""
        return replace(self, a=self.b, b=self.a).loss_rose

    @property
    def is_worse(self) -> bool:
        """Whether the loss rose, and not mostly because the cases were harder."""
        rise, excess = self._steps.value[_LOSS], self._steps.value[_EXCESS]
        if self.loss_rose and (self.same_cases or excess > rise / 2):
            return True
        is_large = excess >= (self.least - 1) * self.a.errors.loss
        return bool(rise > 0 and is_large and self._p_values[_EXCESS] <= self.chance)

    @property
    def bias_grew(self) -> bool:
        """Whether the mean prediction moved away from the mean outcome."""
        a, b = self.a.errors, self.b.errors
        is_large = abs(b.bias) - abs(a.bias) >= LEAST_BIAS * a.scale
        return bool(is_large and self._p_values[_BIAS] <= self.chance)

    @property
    def p_value(self) -> float:
        """The least of the three tests'."""
        return float(np.fmin.reduce(self._p_values))

    @np.errstate(all="ignore")
    def ratio(self, alpha: float) -> tuple[float, float, float]:
        """The loss in `b` over that in `a`, and its interval."""

        def relative(regime: Performance) -> Means:
            loss = regime.errors.loss
            return Means.of(regime.margins, lambda sums: sums.of("outcome_loss") / loss)

        ratio = float(self.b.errors.loss / self.a.errors.loss)
        usual = self.usual and self.usual.take(np.array([_LOSS])).over(float(self.a.errors.loss))
        steps = relative(self.b).less(relative(self.a)).no_surer_than(usual)
        low, high = around(ratio, steps.variance, alpha)
        return ratio, float(low[0]), float(high[0])
