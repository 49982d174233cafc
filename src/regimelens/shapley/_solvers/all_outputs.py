"""The magnitudes of all outputs' values, added up: a feature's importance over all classes."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from ..._base import RegimelensError
from ..._stats import Floats, Sampled
from .._models.model import Output
from .._rows.seeds import Seeds
from .._rows.tables import Rows, native
from .game import Advance, Game, Sampler, Solver

SUM = "sum"


def games_to_add(game: Game) -> list[Game]:
    """A game for each column of the predictions if their sum is asked for; else just this one."""
    classes = game.model.classes or []
    if game.output != SUM or SUM in classes:
        return [game]
    if (width := game.model.fast_outputs) is None:
        if (row := game.first_row) is None:
            raise RegimelensError("The input has no rows.")
        width = game.model.predict(native(row)).shape[1]
    if width == 1:
        return [replace(game, output=None)]
    labels: list[Hashable] = classes if len(classes) == width else [*range(width)]
    return [replace(game, output=label) for label in labels]


def adding(each: list[Solver | Sampler]) -> Solver | Sampler:
    """Add several solvers' magnitudes, which lead to no prediction. One alone keeps its signs."""
    if len(each) == 1:
        return each[0]
    if samplers := [one for one in each if isinstance(one, Sampler)]:
        return _adding_sizes(samplers)
    solvers = [one for one in each if isinstance(one, Solver)]

    def solve(rows: Rows, advance: Advance) -> Floats:
        def in_part(count: float) -> None:
            advance(count / len(solvers))

        return np.asarray(sum(np.abs(solver.solve(rows, in_part)) for solver in solvers))

    return Solver(
        output=Output(SUM, 0),
        base=sum(abs(solver.base) for solver in solvers),
        solve=solve,
        most_rows=min(solver.most_rows for solver in solvers),
    )


def _adding_sizes(samplers: list[Sampler]) -> Sampler:
    def estimate(rows: Rows, seeds: Seeds, draws: int, advance: Advance) -> Sampled:
        def in_part(count: float) -> None:
            advance(count / len(samplers))

        parts = [sampler.estimate(rows, seeds, draws, in_part) for sampler in samplers]
        whole = Sampled(*np.sum(parts, axis=0))
        return whole._replace(mean=whole.size)

    base = sum(abs(sampler.base) for sampler in samplers)
    return Sampler(output=Output(SUM, 0), base=base, estimate=estimate)
