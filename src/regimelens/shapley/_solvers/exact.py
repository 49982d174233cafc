"""Interventional values of any model: from its trees or members, or else by enumeration."""

from ..._base import RegimelensError, counted, option
from .._games.cost import MAX_PLAYERS, MAX_PREDICTIONS, describe_work
from .enumeration.solver import enumeration_solver
from .game import Game, Method, Solver
from .linear import linear_solver
from .sums import parts_of, sum_solver
from .trees.cost import LARGE_TREE
from .trees.solver import readable_trees, tree_solver

MAX_WALKS = 10**11
_BACKGROUND_ROWS = 100


def _solver(game: Game) -> Solver:
    return sum_solver(game, _member_solver) if _has_shortcut(game) else enumeration_solver(game)


def _has_shortcut(game: Game) -> bool:
    """A linear model alone is enumerated, since its closed form is a method of its own."""
    if game.model.coefficients is not None:
        return False
    return all(
        part.model.coefficients is not None or readable_trees(part) is not None
        for part in parts_of(game)
    )


def predictions_per_row(game: Game) -> int:
    """The most that the model is asked for a row: nothing, if its trees or members are read."""
    if _has_shortcut(game):
        return 0
    background = _BACKGROUND_ROWS if game.background is None else game.background.shape[0]
    return int(background * 2**game.players)


def _member_solver(game: Game) -> Solver:
    ensemble = readable_trees(game)
    return linear_solver(game) if ensemble is None else tree_solver(game, ensemble)


def _limit(game: Game, rows: int, background: int) -> None:
    ensembles = [each for part in parts_of(game) if (each := part.model.ensemble()) is not None]
    if _has_shortcut(game):
        sizes = (len(tree.left) for ensemble in ensembles for tree in ensemble.trees)
        _limit_walks(rows, background, sum(size > 2 * LARGE_TREE for size in sizes))
        return
    remedy = (
        "Pass fewer rows or a smaller background=, or merge columns with groups=. "
        f"{option('method', 'sampled')} estimates the values instead: closely in a summary, but "
        "with noise in each single row."
    )
    if ensembles:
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


METHOD = Method(solver=_solver, limit=_limit, background_rows=_BACKGROUND_ROWS)
