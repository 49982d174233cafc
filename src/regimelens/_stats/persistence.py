"""What the searches for steps share: AR(1) errors made independent, and spikes taken out."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .moments import Floats

_SPIKE = 3.5


def without_spikes(series: Floats) -> Floats:
    """Put the local median in the place of a lone extreme value. A step passes unchanged."""
    mirrored = np.pad(series, ((2, 2), (0, 0)), mode="reflect")
    local = np.median(sliding_window_view(mirrored, 5, axis=0), axis=-1)
    spread = np.median(np.abs(np.diff(series, axis=0)), axis=0) if len(series) > 1 else 0
    return np.where(np.abs(series - local) > _SPIKE * spread, local, series)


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
