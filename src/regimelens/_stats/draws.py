"""What a few unbiased, noisy draws of a value say about its magnitude.

Noise raises the magnitude of their mean. Giving each draw the sign of the others lowers it instead,
since that sign is sometimes wrong. In expectation the true magnitude lies between the two.
"""

from typing import NamedTuple, Self

import numpy as np

from .moments import Floats


class Sampled(NamedTuple):
    """Sampled SHAP values. Each field is rows × features, and means little until it is averaged.

    Attributes:
        mean: The unbiased estimate of the value.
        size: The estimate of its magnitude, in which the leading biases of the two ends cancel.
            It can be negative, and clipping it would bring the bias back.
        below: How far the lower end of the bracket lies below `size`.
        above: How far its upper end lies above.
        noise: The variance of `mean`.
    """

    mean: Floats
    size: Floats
    below: Floats
    above: Floats
    noise: Floats

    @classmethod
    def of(cls, draws: Floats) -> Self:
        """From independent draws: rows × draws × features."""
        count, total = draws.shape[1], draws.sum(axis=1)
        sign_of_others = np.sign(total[:, None] - draws)
        width = ((np.sign(total)[:, None] - sign_of_others) * draws).mean(axis=1)
        above = width * (count - 1) / (2 * count - 1)
        mean, noise = total / count, draws.var(axis=1, ddof=1) / count
        return cls(mean, np.abs(mean) - above, width - above, above, noise)

    @property
    def widest(self) -> float:
        """The widest of the features' brackets, as a part of the total importance."""
        width, total = (self.below + self.above).sum(axis=0).max(), self.size.sum()
        return float(width / total) if total > 0 else np.inf if width else 0.0
