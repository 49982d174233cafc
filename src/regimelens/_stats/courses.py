"""All that some series did over time: their spells, and a step or a drift that has lasted.

One change is noise to the search for another. So once a spell is found, the other periods are
searched again, lest what has ended hide what has not.
"""

from dataclasses import dataclass

import numpy as np

from .lasting import SHORTEST, Lasting, lasting_changes
from .moments import Bools, Floats
from .spells import find_spells
from .usual import SHORTEST_SERIES, Sides

# The search for spells gets this much of the error rate again.
_SPELLS_PART = 0.5


@dataclass(frozen=True)
class Courses:
    """The search, in periods that some series share.

    Attributes:
        places: Each period's time.
        cycles: Regressors, a constant first.
        alpha: The error rate of a whole table.
        weight: How many times less each of these series has. P-values are multiplied by it.
        large: The height of a spell that is never passed as a slow wander.
    """

    places: Floats
    cycles: Floats
    alpha: float
    weight: float
    large: float

    def changes(self, series: Floats, known: Bools) -> list[tuple[int, Lasting]]:
        """Each change with its column, from the `known` ones of periods × series."""
        return [
            (column, each)
            for column, first in self._best_fits(series, known).items()
            for each in self._with_the_others(first, series[:, [column]], known)
        ]

    def _best_fits(self, series: Floats, known: Bools) -> dict[int, Lasting]:
        own, cycles, chance = series[known], self.cycles[known], self.alpha / self.weight
        lasting = lasting_changes(own, self.places[known], cycles, chance)
        spells = find_spells(own, cycles, _SPELLS_PART * chance, self.large)
        fits = [
            (column, _among_all(fit._replace(p_value=fit.p_value * self.weight / part), known))
            for found, part in ((lasting, 1), (spells, _SPELLS_PART))
            for column, fit in found.items()
        ]
        # Of a column's two fits the surer comes last, and is kept.
        return dict(sorted(fits, key=lambda each: -each[1].p_value))

    def _with_the_others(self, first: Lasting, series: Floats, known: Bools) -> list[Lasting]:
        fits, fit = [first], first
        fewest = max(SHORTEST_SERIES, 2 * self.cycles.shape[1])
        while fit.spell is not None and (known := known & ~fit.spell).sum() >= fewest:
            if (following := self._best_fits(series, known).get(0)) is None:
                break
            fit = following
            # A spell around another is only its flanks.
            if not (fit.has_ended and any(_holds(fit, each) for each in fits)):
                fits.append(fit)
        return [apart_from(each, [x for x in fits if x is not each]) for each in fits]


def apart_from(fit: Lasting, others: list[Lasting]) -> Lasting:
    """The fit, without the periods of other changes in the means that it is told by."""
    # A change that began before this one, and has lasted, is part of its ordinary level.
    apart = (each for each in others if each.has_ended or each.start > fit.start)
    changed = [line for each in apart for line in each.sides.after]
    before, after = (np.setdiff1d(side, changed) for side in fit.sides)
    if len(before) < SHORTEST:
        before = fit.sides.before
    if len(after) < SHORTEST or fit.has_ended:
        after = fit.sides.after
    return fit._replace(sides=Sides(before, after))


def _holds(outer: Lasting, inner: Lasting) -> bool:
    return bool(outer.start < inner.start < outer.sides.after[-1])


def _among_all(fit: Lasting, known: Bools) -> Lasting:
    """A fit to the `known` periods, in the places of all."""
    lines, every = np.flatnonzero(known), np.arange(len(known))
    shape, cycle = (np.interp(every, lines, each) for each in (fit.shape, fit.cycle))
    sides, start = Sides(*(lines[side] for side in fit.sides)), fit.start and int(lines[fit.start])
    fit = fit._replace(start=start, shape=shape, sides=sides, cycle=cycle)
    if fit.spell is None:
        return fit
    return fit._replace(shape=np.where(known, shape, 0), spell=np.isin(every, lines[fit.spell]))
