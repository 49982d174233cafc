"""What the searches for steps share: AR(1) errors made independent, and spikes taken out."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .moments import Floats

_SPIKE = 3.5
# Persistence is rounded to this, so that series can be fitted together.
_GRID, _MOST_PERSISTENT = 0.025, 0.975
# What a short series takes from the autocorrelation for each unit of it, and the part of the
# degrees of freedom that is left once it has been estimated. Simulations chose both.
_SHORT, _DF_PART = 4, 0.75


def without_spikes(series: Floats) -> Floats:
    """Put the local median in the place of a lone extreme value. A step passes unchanged."""
    mirrored = np.pad(series, ((2, 2), (0, 0)), mode="reflect")
    local = np.median(sliding_window_view(mirrored, 5, axis=0), axis=-1)
    spread = np.median(np.abs(np.diff(series, axis=0)), axis=0) if len(series) > 1 else 0
    return np.where(np.abs(series - local) > _SPIKE * spread, local, series)


@np.errstate(all="ignore")
def persistence_about(series: Floats, shapes: Floats, known: Floats, waves: float) -> Floats:
    """Each series' autocorrelation about its own shape, and no less than the typical one.

    A fit takes the slowest waves out of the noise, which makes it look less persistent than it is.
    The search for the shapes counts as so many `waves`, beside the orthonormal columns `known`.
    """
    shapes, left = (x - known @ (known.T @ x) for x in (shapes, series))
    left -= shapes * np.sum(shapes * left, axis=0) / np.sum(shapes**2, axis=0)
    seen = np.nan_to_num(np.sum(left[1:] * left[:-1], axis=0) / np.sum(left**2, axis=0))
    taken = max(np.sum(known[1:] * known[:-1]), 0) + waves
    own = seen + (taken * (1 + seen) + _SHORT * seen.clip(0)) / (len(known) - known.shape[1])
    rounded = _GRID * np.round(np.maximum(own, np.median(own)) / _GRID)
    return np.asarray(rounded.clip(0, _MOST_PERSISTENT))


def residual_df(known: Floats) -> int:
    """The degrees of freedom that the columns `known` and one shape leave."""
    return int(len(known) - known.shape[1] - 1)


def df_of_test(known: Floats) -> float:
    """Those of a shape's t statistic, once the persistence has been estimated too."""
    return _DF_PART * residual_df(known)


def whitened(columns: Floats, phi: float) -> Floats:
    """The transform that makes AR(1) errors independent."""
    return np.vstack([np.sqrt(1 - phi**2) * columns[:1], columns[1:] - phi * columns[:-1]])


def step_products(known: Floats, left: Floats, phi: float) -> tuple[Floats, Floats]:
    """For a whitened step at each line: its products with `left`, and its own squared length.

    `left` is what the orthonormal columns `known` leave of some whitened series. The length is of
    what they leave of the step, and infinite if that is nothing.
    """
    own = 1 + (1 - phi) ** 2 * np.arange(len(left))[::-1]
    new = own - np.sum(_along_steps(known, phi) ** 2, axis=1)
    new[0] = 0
    return _along_steps(left, phi), np.where(new > 1e-9, new, np.inf)


def _along_steps(columns: Floats, phi: float) -> Floats:
    """A whitened step is 1 at its line, and 1 − phi after."""
    return np.asarray(phi * columns + (1 - phi) * np.cumsum(columns[::-1], axis=0)[::-1])
