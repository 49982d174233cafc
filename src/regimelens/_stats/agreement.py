"""How far two regimes' rankings agree, and how far noise alone would move that."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .change import DRAWS, Change
from .moments import Floats
from .profile import Profile
from .ranks import average_ranks, rank_correlation

# A median settles sooner than a tail, and these draws are ranked anew for every pair.
NOISE_DRAWS = 200
# The rho of many features hardly varies. Beyond so many, the draws get fewer, down to this part.
_MANY_FEATURES, _LEAST_PART = 200, 0.1


@dataclass(frozen=True)
class Jitter:
    """Plausible errors of one regime's shares, and the rankings that they lead to."""

    errors: Floats
    ranks: Floats

    @classmethod
    def of(cls, regime: Profile, seed: int) -> Self | None:
        """Draw for a regime whose errors are known."""
        if regime.errors is None or regime.cut_bound.any():
            return None
        part = np.clip(_MANY_FEATURES / len(regime.share), _LEAST_PART, 1)
        errors = regime.errors.draws(round(part * DRAWS), seed) / regime.total
        shares, below, above = regime.share + errors, regime.bracket.below, regime.bracket.above
        if below.any() or above.any():
            within = np.random.default_rng([seed, 1]).uniform(-below, above, errors.shape)
            shares += within / regime.total
        return cls(errors[: round(part * NOISE_DRAWS)].copy(), average_ranks(shares))


def rho_range(change: Change, a: Jitter | None, b: Jitter | None) -> tuple[float, float, float]:
    """The low and high end of Spearman's rho, and the rho that two identical regimes would show."""
    rho = float(rank_correlation(change.a.ranks, change.b.ranks))
    if a is None or b is None or np.isnan(rho):
        return np.nan, np.nan, np.nan
    tails = [change.alpha / 2, 1 - change.alpha / 2]
    low, high = np.nanquantile(rank_correlation(a.ranks, b.ranks), tails)

    # Noise mostly lowers rho, so the draws alone rarely reach a true rho near 1.
    step = change.share_change
    left = np.sign(step) * np.maximum(np.abs(step) - np.nan_to_num(change.joint_half_widths()), 0)
    middle = (change.a.share + change.b.share) / 2
    closest = _rho(middle - left / 2, middle + left / 2)

    sizes = [change.a.size, change.b.size]
    pooled = np.average([change.a.share, change.b.share], axis=0, weights=sizes)
    noise = np.median(_rho(pooled + a.errors, pooled + b.errors))
    return min(low, rho), float(np.fmax(max(high, rho), closest)), float(noise)


def _rho(a: Floats, b: Floats) -> Floats:
    return rank_correlation(average_ranks(a), average_ranks(b))


def band(rho: float, stable: float, moderate: float) -> str | None:
    """The name of rho's band."""
    if np.isnan(rho):
        return None
    return "stable" if rho > stable else "moderately stable" if rho > moderate else "unstable"
