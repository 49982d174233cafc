"""Interventional values of any model: from its trees if it has any, and else by enumeration."""

from ..._base import RegimelensError, counted
from .._games.cost import MAX_PLAYERS, describe_work
from .enumeration.solver import enumeration_solver
from .game import Game, Method, Solver
from .trees.cost import LARGE_TREE
from .trees.solver import readable_trees, tree_solver

MAX_PREDICTIONS = 10**11
MAX_WALKS = 10**11


def _solver(game: Game) -> Solver:
    if (ensemble := readable_trees(game)) is not None:
        return tree_solver(game, ensemble)
    return enumeration_solver(game)


def _limit(game: Game, rows: int, background: int) -> None:
    if (ensemble := readable_trees(game)) is not None:
        large_trees = sum(len(tree.left) > 2 * LARGE_TREE for tree in ensemble.trees)
        _limit_walks(rows, background, large_trees)
        return
    remedy = "Pass fewer rows or a smaller background=, or merge columns with groups=."
    if game.model.ensemble() is not None:
        remedy += (
            " The model's trees are no shortcut, since they split on combinations of columns. "
            "CatBoost makes none with max_ctr_complexity=1."
        )
    if game.model.tree_shap is not None:
        remedy += " Without either option, a tree model gets fast path-dependent values."
    _limit_predictions(rows, background, game.players, remedy)


def _limit_predictions(rows: int, background: int, players: int, remedy: str) -> None:
    """Refuse an explanation that is too large to enumerate."""
    predictions = rows * background * 2**players
    if players > MAX_PLAYERS or predictions > MAX_PREDICTIONS:
        work = describe_work(predictions, "prediction")
        raise RegimelensError(
            f"Exact values for {counted(rows, 'row')}, {counted(background, 'background row')} "
            f"and {counted(players, 'player')} take up to {work}. "
            f"The limits are {MAX_PLAYERS} players and {MAX_PREDICTIONS:,} predictions. {remedy}"
        )


def _limit_walks(rows: int, background: int, large_trees: int) -> None:
    """Refuse interventional values of large trees for too many pairs of rows."""
    if (walks := rows * background * large_trees) > MAX_WALKS:
        work = describe_work(walks, "walk")
        raise RegimelensError(
            f"Exact values for {counted(rows, 'row')}, {counted(background, 'background row')} and "
            f"{counted(large_trees, 'large tree')} take {work}. The limit is "
            f"{MAX_WALKS:,} walks. Pass fewer rows or a smaller background=, such as 100 rows."
        )


METHOD = Method(solver=_solver, limit=_limit, background_rows=100)
