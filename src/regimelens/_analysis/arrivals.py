"""What rows that a history already holds may bring when they come again: outcomes, and inputs."""

from typing import NamedTuple, Self

import numpy as np

from .._base import RegimelensError, option
from .._stats import Moments, column
from .._sums import EQUAL_SUMS


class Arrived(NamedTuple):
    """What is known of a period's rows beyond their SHAP values.

    Attributes:
        outcomes: How many rows have one; −1 if no outcomes were asked for.
        loss: Their summed loss.
        has_inputs: Whether any input was summed.
    """

    outcomes: int
    loss: float
    has_inputs: bool

    @classmethod
    def of_each(cls, whole: Moments) -> list[Self]:
        """From a line of sums for each period."""
        outcomes = np.nan_to_num(column(whole, "outcome_rows"), nan=-1).round().astype(int)
        losses = np.nan_to_num(column(whole, "outcome_loss"))
        has_inputs = np.isfinite(whole.of("input_present")).any(axis=1)
        return [*map(cls, outcomes.tolist(), losses.tolist(), np.asarray(has_inputs).tolist())]

    def equals(self, other: Self) -> bool:
        """Whether the two say the same."""
        is_alike = (self.outcomes, self.has_inputs) == (other.outcomes, other.has_inputs)
        return is_alike and not self._contradicts(other)

    def _contradicts(self, other: Self) -> bool:
        # A loss is a difference of larger numbers, so it keeps fewer digits than other sums do.
        is_close = np.isclose(self.loss, other.loss, np.sqrt(EQUAL_SUMS), EQUAL_SUMS)
        return self.outcomes == other.outcomes and not is_close

    def adds_to(self, stored: Self, name: str) -> bool:
        """Whether this knows more. If it also knows less, or otherwise, that is refused."""
        more = self.outcomes > stored.outcomes or self.has_inputs > stored.has_inputs
        less = self.outcomes < stored.outcomes or self.has_inputs < stored.has_inputs
        if self._contradicts(stored) or (more and less):
            raise RegimelensError(
                f"These rows of {name!r} are stored with outcomes or inputs that these lack or "
                "contradict. Nothing was changed. To put them in the place of the stored ones, "
                f"pass {option('late', False, flag='--replace')}."
            )
        return more
