"""Two more families of series to chart: which way the features push, and how widely they vary.

An input that breaks often leaves its importance as it was, and moves one of these.
"""

from typing import NamedTuple, Self

import numpy as np

from .cycles import Cycles
from .levels import Levels, Observed, fitted, matters
from .moments import Floats, Ints

# A minor feature is measured as if it held this share, so that its noise is not magnified.
_LEAST_SCALE = 0.05
# A spread far below this part of the feature's importance counts as none.
_LEAST_SPREAD = 0.1


class Family(NamedTuple):
    """Series as in `Levels`: first that of the whole model, then one for each of some features.

    Attributes:
        watched: The positions of those features.
        series: The departures from what was expected.
        noise: The variance that the period's own sample of rows adds to each.
    """

    watched: Ints
    series: Floats
    noise: Floats

    @classmethod
    def of_directions(
        cls, observed: Observed, levels: Levels, cycles: Cycles, reference: int
    ) -> Self:
        """The mean prediction, and each feature's mean SHAP value."""
        watched, scale, total = _scales(observed, levels, reference)
        variance = np.nanmean(observed.std[:reference, levels.watched] ** 2, axis=0)
        # The sum is NaN, and so is not judged, where a period lacks a feature.
        prediction = observed.mean[:, levels.watched].sum(axis=1) / total
        series = np.column_stack([prediction, np.arcsinh(observed.mean[:, watched] / scale)])
        own = variance[np.isin(levels.watched, watched)] / scale**2
        noise = np.r_[variance.sum() / total**2, own] / observed.size[:, None]
        return cls(watched, series - fitted(series, cycles, reference), noise)

    @classmethod
    def of_spreads(cls, observed: Observed, levels: Levels, cycles: Cycles, reference: int) -> Self:
        """The logarithm of each feature's standard deviation, after the mean of those."""
        watched, scale, _ = _scales(observed, levels, reference)
        logs = np.log(observed.std[:, watched] / scale + _LEAST_SPREAD)
        series = np.column_stack([logs.mean(axis=1), logs])
        noise = np.broadcast_to(0.5 / observed.size[:, None], series.shape)
        return cls(watched, series - fitted(series, cycles, reference), noise)


@np.errstate(all="ignore")
def growth_to_reach(reach: Floats, observed: Observed, levels: Levels, reference: int) -> Floats:
    """The log factors on each feature's values that would move its spread's series by `reach`."""
    watched, scale, _ = _scales(observed, levels, reference)
    usual = np.nanmean(observed.std[:reference, watched], axis=0) / scale
    return np.asarray(np.log1p(np.expm1(reach) * (usual + _LEAST_SPREAD) / usual))


def _scales(observed: Observed, levels: Levels, reference: int) -> tuple[Ints, Floats, float]:
    """The features that matter, the unit in which each is measured, and the total importance."""
    usual = np.nanmean(observed.importance[:reference, levels.watched], axis=0)
    kept, total = matters(usual), float(usual.sum())
    return levels.watched[kept], np.maximum(usual[kept], _LEAST_SCALE * total), total
