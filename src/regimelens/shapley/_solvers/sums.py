"""The values of a weighted sum of models are the same sum of their values."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..._stats import Floats
from .._models.model import Output, Sum, Term
from .._rows.tables import Rows, read_rows
from .checks import check_sums, rounding_bound, spread_rows
from .game import Advance, Game, Solver


def parts_of(game: Game) -> list[Game]:
    """The games, without rows, of the models that an output is a sum of; or else just this one."""
    if game.model.sums is None:
        return [game]
    _, chosen = _choose(game)
    bare = replace(game, background=None, example=None)
    return [part for term in chosen.terms for part in parts_of(_game_of(term, bare))]


def sum_solver(game: Game, solver_of: Callable[[Game], Solver]) -> Solver:
    """Solve a game by `solver_of`, a member at a time if its model is a sum."""
    model = game.model
    if model.sums is None:
        return solver_of(game)
    output, chosen = _choose(game)

    def features(rows: Rows) -> Rows:
        return read_rows(game.features(rows, lambda made: made), "The model's features")

    background, first = game.background, game.first_row
    shared = replace(
        game,
        background=None if background is None else features(background),
        example=None if first is None else features(first),
    )
    games = [_game_of(term, shared) for term in chosen.terms]
    solvers = [sum_solver(each, solver_of) for each in games]
    weights = np.array([term.weight for term in chosen.terms])
    weights *= [solver.output.sign for solver in solvers]
    bases = np.append(weights * [solver.base for solver in solvers], chosen.constant)
    base = float(bases.sum())
    rounding = float(np.abs(weights) @ [solver.rounding for solver in solvers])
    rounding += rounding_bound(model.precision, len(solvers), np.abs(bases).sum())

    def solve(rows: Rows, advance: Advance) -> Floats:
        inputs, values = features(rows), np.zeros((rows.shape[0], game.players))
        for member, solver, weight in zip(games, solvers, weights, strict=True):
            solved = [
                solver.solve(part, lambda count: advance(count / len(solvers)))
                for part in member.slices(inputs, solver.most_rows)
            ]
            # A member has no column for the last players if an earlier step left them out.
            values[:, : member.players] += weight * np.concatenate(solved)
        if not solvers:
            advance(len(values))
        # Each member has been held to its own predictions. This holds their sum to the wrapper's.
        checked = spread_rows(len(values))
        check_sums(
            model, output, rows[checked], values=values[checked], base=base, rounding=rounding
        )
        return values

    return Solver(output=output, base=base, solve=solve, rounding=rounding)


def _choose(game: Game) -> tuple[Output, Sum]:
    sums = game.model.sums
    assert sums is not None
    output = game.model.choose(game.output, len(sums))
    return output, sums[output.column]


def _game_of(term: Term, game: Game) -> Game:
    """A member's game. Its columns are the wrapper's features, and it has the same players."""
    return replace(game, model=term.model, output=term.output, owners=game.feature_owners)
