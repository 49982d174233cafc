"""Two regimes that each go through the year, compared without the cycle that they share.

Within one regime, the seasons look like slow noise, and would hide all but huge changes.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .blocks import even_blocks
from .cycles import YEAR, yearly_waves
from .moments import Floats
from .profile import Blocks
from .variance import BlockErrors, Variance, cosines

_FEWEST_MONTHS = 9
_MICROSECONDS_A_DAY = 86_400e6
# The fit takes some of the slowest noise with it. The variance grows by this over its df.
_FITTED = 4


@dataclass(frozen=True)
class Seasons:
    """The yearly waves over two regimes' blocks, those of the first before those of the second.

    Attributes:
        parts: Each regime's blocks, as parts of its weight.
        waves: About each regime's own mean, and weighted as block errors are.
        gap: The second regime's mean of each wave, less the first's.
    """

    parts: tuple[Floats, Floats]
    waves: Floats
    gap: Floats

    @classmethod
    def of(cls, a: Blocks, b: Blocks) -> Self | None:
        """None unless both have rows in most months: winter and summer differ by their seasons."""
        if not (_covers_the_year(a) and _covers_the_year(b)):
            return None
        parts, waves, means = [], [], []
        for regime in (a, b):
            slices = regime.moments.take(regime.moments.weight > 0)
            days = slices.block / _MICROSECONDS_A_DAY
            sums = np.column_stack(yearly_waves(days)) * slices.weight[:, None]
            blocks = even_blocks(slices.with_values(sums, sums, np.zeros_like(sums)))
            part, own = blocks.weight / blocks.weight.sum(), blocks.signed / blocks.weight[:, None]
            parts.append(part)
            means.append(part @ own)
            waves.append(np.sqrt(part)[:, None] * (own - means[-1]))
        return cls((parts[0], parts[1]), np.vstack(waves), means[1] - means[0])

    def variance(self, a: BlockErrors, b: BlockErrors) -> Variance:
        """Of a statistic in `b` less that in `a`, given its errors in each.

        The estimates stay as they are. If the regimes hold the seasons unequally, what that
        accounts for is added as noise, so that it cannot pass for a change.
        """
        both = np.vstack([a.blocks, b.blocks])
        cycle = np.linalg.lstsq(self.waves, np.nan_to_num(both))[0]
        signs = np.r_[-np.ones(len(a.blocks)), np.ones(len(b.blocks))]
        # As one series through both regimes, each block has half the weight and twice the value.
        series = np.sqrt(2) * signs[:, None] * (both - self.waves @ cycle)
        part = np.concatenate(self.parts) / 2
        basis = cosines(part, own=np.where(signs > 0, 2 * part, 0))
        value, df = BlockErrors(series, basis.T @ series, np.nan).variance()
        return Variance(value * (1 + _FITTED / df) + (self.gap @ cycle) ** 2, df)


def _covers_the_year(regime: Blocks) -> bool:
    if not regime.dated:
        return False
    days = regime.moments.block[regime.moments.weight > 0] / _MICROSECONDS_A_DAY
    # Months are not equally long. The shift gives the first of each a twelfth of its own.
    twelfths = np.floor((days + 5) % YEAR / (YEAR / 12))
    return len(np.unique(twelfths)) >= _FEWEST_MONTHS
