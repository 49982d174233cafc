"""Join a game to the tree kernels, and hold their values to the model's own predictions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...._stats import Floats
from ..._models.ensemble import Ensemble
from ..._rows.tables import Rows
from ..checks import check_sums, rounding_bound, rows_of_each_level
from ..game import Advance, Game, Solver


def tree_solver(game: Game, ensemble: Ensemble) -> Solver:
    """Our own engine: interventional with a background, and otherwise path-dependent."""
    from . import engine, layout

    model, background = game.model, game.background
    output = model.choose(game.output, len(ensemble.offsets))
    joint = background is not None
    forest = layout.lay_out(ensemble, output.column, game.feature_owners, joint=joint)
    rounding = rounding_bound(model.precision, len(ensemble.trees), forest.magnitude)
    encode = ensemble.encode

    def check(rows: Rows, matrix: NDArray[Any], values: Floats, base: float) -> None:
        chosen = rows_of_each_level(matrix, forest.features, forest.categorical)
        check_sums(model, output, rows[chosen], values=values[chosen], base=base, rounding=rounding)

    if background is None:
        base, kernels = forest.expected, engine.path_dependent(forest, game.players)
    else:
        cells, total = [], 0.0
        for part in game.slices(background):
            matrix = game.features(part, encode)
            cells.append(engine.transposed(forest, matrix))
            deviations = engine.deviations(forest, cells[-1])
            check(part, matrix, deviations[:, None], forest.expected)
            total += deviations.sum()
        base = forest.expected + total / background.shape[0]
        kernels = engine.interventional(forest, game.players, np.concatenate(cells, axis=1))

    def solve(rows: Rows, advance: Advance) -> Floats:
        matrix = game.features(rows, encode)
        values = kernels.values(matrix, advance)
        check(rows, matrix, values, base)
        return values

    return Solver(output=output, base=float(base), solve=solve)
