"""The error of a difference between two regimes, which may share times or clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from .blocks import even_groups, on_grid
from .moments import Floats
from .profile import FEWEST_BLOCKS, Blocks, Contrast, Profile, block_sums
from .seasons import Seasons
from .variance import BlockErrors, MarginErrors, Variance

# Periods that follow each other meet in a slice or two, which is not worth a pairing.
LEAST_SHARED = 0.05
# A short regime within a long one must keep this many blocks on the long one's grid.
_ENOUGH_BLOCKS = 16
_FEWEST_FITS = 2
# Identical regimes differ by rounding, which this part of their own variance keeps insignificant.
_LEAST_VARIANCE = 1e-12


def of_log(regime: Profile, absolute: Floats, signed: Floats) -> Floats:
    """The errors of the log importances; 0 for a feature without importance."""
    return absolute / np.where(regime.importance > 0, regime.importance, np.inf)


def of_signed(regime: Profile, absolute: Floats, signed: Floats) -> Floats:
    """The errors of the signed means."""
    return signed


def of_shares(regime: Profile, absolute: Floats, signed: Floats) -> Floats:
    """The errors of the shares."""
    return np.asarray((absolute - regime.share * absolute.sum(1, keepdims=True)) / regime.total)


def of_log_total(regime: Profile, absolute: Floats, signed: Floats) -> Floats:
    """The error of the log of the total importance."""
    return np.asarray(absolute.sum(axis=1, keepdims=True) / regime.total)


@dataclass(frozen=True)
class Pairing:
    """Two regimes, and for each margin their errors over the blocks they share, if they do."""

    a: Profile
    b: Profile
    shared: Sequence[Sequence[BlockErrors]]

    @classmethod
    def of(cls, a: Profile, b: Profile, *, signed: bool = False) -> Self:
        """Match the blocks, for the signed means too if asked. This is too large to keep."""
        if a.errors is None or b.errors is None:
            return cls(a, b, [])
        return cls(
            a,
            b,
            [
                _on_shared_blocks(*both, signed=signed)
                for both in zip(a.blocks, b.blocks, strict=True)
            ],
        )

    @property
    def paired(self) -> bool:
        """Whether the regimes share blocks."""
        return any(self.shared)

    @property
    def _has_lone_fit(self) -> bool:
        """Whether just one of the two regimes, which have errors, is a mean of several fits."""
        return bool(self.shared) and (self.a.fits == 1) != (self.b.fits == 1)

    def errors(self, contrast: Contrast) -> MarginErrors:
        """The independent parts of the error of a statistic in `b` less that in `a`."""
        a, b, parts = self.a, self.b, []
        assert a.both_errors is not None
        assert b.both_errors is not None
        for margin, shared in enumerate(self.shared):
            if shared:
                parts.append(b.apply(contrast, shared[1]).less(a.apply(contrast, shared[0])))
            elif a.blocks[margin].of_fits and self._has_lone_fit:
                # The lone fit is taken to vary as those of the other regime do.
                several = a if a.fits > 1 else b
                assert several.both_errors is not None
                of_mean = several.apply(contrast, several.both_errors.margins[margin])
                parts.append(of_mean.contrast(partial(np.multiply, np.sqrt(1 + several.fits))))
            else:
                parts.append(a.apply(contrast, a.both_errors.margins[margin]))
                parts.append(b.apply(contrast, b.both_errors.margins[margin]))
        return MarginErrors(parts)

    @cached_property
    def _seasons(self) -> Seasons | None:
        """Regimes over the same dates are paired by those, which takes the seasons out too."""
        if not self.shared or self.shared[0]:
            return None
        return Seasons.of(self.a.blocks[0], self.b.blocks[0])

    def _without_seasons(self, seasons: Seasons, contrast: Contrast, growth: Floats) -> Variance:
        in_a, in_b, *other_margins = self.errors(contrast).margins
        variance = seasons.variance(in_a, in_b)
        if other_margins:
            variance = variance.plus(MarginErrors(other_margins).variance())
        return variance._replace(value=variance.value * growth)

    @np.errstate(all="ignore")
    def variance(self, contrast: Contrast, *own: Variance) -> Variance:
        """The variance of that difference, given each regime's `own` if those are at hand.

        It grows by what it would if each regime's rows were as noisy as the other's: a small
        regime that has not met its rare values looks calm, and would raise false alarms.
        """
        a, b = self.a, self.b
        in_a, in_b = own or (a.variance_of(contrast), b.variance_of(contrast))
        apart = in_a.plus(in_b)
        swapped = in_a.value * a.size / b.size + in_b.value * b.size / a.size
        if self._seasons:
            return self._without_seasons(self._seasons, contrast, np.fmax(swapped / apart.value, 1))
        if not (self.paired or self._has_lone_fit):
            return apart._replace(value=np.maximum(apart.value, swapped))
        together = self.errors(contrast).variance()
        guard = np.maximum(swapped - apart.value, _LEAST_VARIANCE * apart.value)
        return together._replace(value=together.value + guard)


def _on_shared_blocks(a: Blocks, b: Blocks, *, signed: bool) -> Sequence[BlockErrors]:
    """Both regimes' errors on the coarser of their grids; nothing if they share too little."""
    if not (a.ids or a.same_rows or a.of_fits):
        return ()
    widths = [width for width in (a.moments.width[0], b.moments.width[0]) if width] or [0]
    width = max(widths) if a.in_time else min(widths)
    ids = [on_grid(each.moments, width, in_time=a.in_time) for each in (a, b)]
    if a.in_time and (ids[0][-1] <= ids[1][0] or ids[1][-1] <= ids[0][0]):
        return ()
    union, place = np.unique(np.concatenate(ids), return_inverse=True)
    places = np.split(place, [len(ids[0])])
    parts = [
        np.bincount(own, each.moments.weight, len(union)) / each.moments.weight.sum()
        for own, each in zip(places, (a, b), strict=True)
    ]
    if np.minimum(*parts).sum() < LEAST_SHARED:
        return ()
    # Blocks without weight in either regime add nothing, and join the block before them.
    groups = np.maximum(np.cumsum(parts[0] + parts[1] > 0) - 1, 0)
    if a.in_time:
        even = even_groups(np.bincount(groups, parts[0] + parts[1]).astype(float))
        groups = np.unique(even, return_inverse=True)[1][groups]
    regimes = []
    for own, each in zip(places, (a, b), strict=True):
        regimes.append(block_sums(each.moments, groups[own], groups[-1] + 1, signed=signed))
        half = int(np.count_nonzero(each.moments.weight)) // 2
        enough = max(min(_ENOUGH_BLOCKS, half), _FEWEST_FITS if a.of_fits else FEWEST_BLOCKS)
        if np.count_nonzero(regimes[-1].weight) < enough:
            return ()
    return BlockErrors.of(regimes, in_time=a.in_time)
