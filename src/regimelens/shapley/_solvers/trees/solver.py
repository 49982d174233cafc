"""Join a game to the tree kernels, and hold their values to the model's own predictions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...._stats import Floats
from ..._models.ensemble import Ensemble
from ..._rows.tables import Rows
from ..checks import check_sums, rounding_bound, rows_of_each_level
from ..game import Advance, Game, Solver, rows_that_fit


def readable_trees(game: Game) -> Ensemble | None:
    """The model's trees, if they give its interventional values.

    A split on several players does not: it may send a mixture of two rows where neither goes.
    """
    if (ensemble := game.model.ensemble()) is None:
        return None
    owners = game.feature_owners
    if any(len({owners[j] for j in each.columns}) > 1 for each in ensemble.derived):
        return None
    return ensemble


def tree_solver(game: Game, ensemble: Ensemble) -> Solver:
    """Our own engine: interventional with a background, and otherwise path-dependent."""
    from . import engine, layout

    model, background, encode = game.model, game.background, ensemble.encode
    output = model.choose(game.output, len(ensemble.offsets))
    owners, teams = _owners(game, ensemble)
    joint = background is not None or bool(teams)
    forest = layout.lay_out(ensemble, output.column, owners, joint=joint)
    rounding = rounding_bound(model.precision, len(ensemble.trees), forest.magnitude)
    most_rows = rows_that_fit(len(owners))

    def check(rows: Rows, matrix: NDArray[Any], values: Floats, base: float) -> None:
        if not ensemble.derived:  # Derived features hide the labels, so then all rows are checked.
            chosen = rows_of_each_level(matrix, forest.features, forest.categorical)
            rows, values = rows[chosen], values[chosen]
        check_sums(model, output, rows, values=values, base=base, rounding=rounding)

    if background is None:
        base, kernels = forest.expected, engine.prepare(forest, len(teams) or game.players, None)
    else:
        cells, total = [], 0.0
        for part in game.slices(background, most_rows):
            matrix = game.features(part, encode)
            cells.append(engine.transposed(forest, matrix))
            deviations = engine.deviations(forest, cells[-1])
            check(part, matrix, deviations[:, None], forest.expected)
            total += deviations.sum()
        base = forest.expected + total / background.shape[0]
        kernels = engine.prepare(forest, game.players, np.concatenate(cells, axis=1))

    def solve(rows: Rows, advance: Advance) -> Floats:
        matrix = game.features(rows, encode)
        values = kernels.values(matrix, advance)
        if teams:
            values = _shared_out(game, teams, values)
        check(rows, matrix, values, base)
        return values

    return Solver(
        output=output, base=float(base), solve=solve, most_rows=most_rows, rounding=rounding
    )


def _owners(game: Game, ensemble: Ensemble) -> tuple[NDArray[np.intp], list[frozenset[int]]]:
    """Whom the kernels credit for each encoded feature, and the teams if those are not players.

    In path-dependent values with derived features, each set of credited features plays as a team.
    """
    owners = game.feature_owners
    if not ensemble.derived:
        return owners, []
    if game.background is not None:
        return np.append(owners, [owners[min(each.columns)] for each in ensemble.derived]), []
    credited = [frozenset({j}) for j in range(len(owners))]
    credited += [each.credited for each in ensemble.derived]
    numbers = {team: number for number, team in enumerate(dict.fromkeys(credited))}
    return np.array([numbers[team] for team in credited], np.intp), list(numbers)


def _shared_out(game: Game, teams: list[frozenset[int]], values: Floats) -> Floats:
    """Divide each team's value equally among its features, and sum those by player."""
    terms = np.zeros((len(game.feature_owners), len(values)))
    for team, column in zip(teams, values.T, strict=True):
        terms[list(team)] += column / len(team)
    return game.by_player(terms.T)
