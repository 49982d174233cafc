"""TreeSHAP, in which an absent feature follows the training rows that reached each split."""

import numpy as np

from ..._stats import Floats
from .._numbers import finite
from .._rows.tables import Rows
from .checks import check_sums
from .game import Advance, Game, Method, Solver
from .sums import parts_of, sum_solver
from .trees.solver import tree_solver

# A library reports no progress, so it gets this many rows at a time.
_LIBRARY_ROWS = 2**14


def _solver(game: Game) -> Solver:
    if (ensemble := game.model.ensemble()) is not None:
        return tree_solver(game, ensemble)
    return _library_solver(game)


def _library_solver(game: Game) -> Solver:
    """The path-dependent values of the model's own library, checked on every row."""
    model, tree_shap = game.model, game.model.tree_shap
    assert tree_shap is not None
    if (row := game.first_row) is not None:
        first = game.features(row, tree_shap)
    else:  # Any row shows the base value, and "0" passes for a number and for a label.
        with model.reading():
            first = tree_shap(np.full((1, len(game.feature_owners)), "0", dtype=object))
    output = model.choose(game.output, first.shape[2])
    base = float(first[0, -1, output.column])

    def solve(rows: Rows, advance: Advance) -> Floats:
        terms = finite(game.features(rows, tree_shap)[:, :-1, output.column], "TreeSHAP's values")
        rounding = 256 * model.precision * (abs(base) + np.abs(terms).sum(axis=1).max())
        check_sums(model, output, rows, values=terms, base=base, rounding=rounding)
        advance(len(terms))
        return game.by_player(terms)

    return Solver(output=output, base=base, solve=solve, most_rows=_LIBRARY_ROWS)


def _obstacle(game: Game) -> str | None:
    models = [part.model for part in parts_of(game)]
    if any(model.tree_shap is None and model.ensemble() is None for model in models):
        return "this is not a tree model that TreeSHAP supports"
    if game.background is not None:
        return "it would ignore the background"
    if game.has_groups:
        return "a group's value is not the sum of its columns' values"
    return None


METHOD = Method(
    solver=lambda game: sum_solver(game, _solver), obstacle=_obstacle, background_rows=None
)
