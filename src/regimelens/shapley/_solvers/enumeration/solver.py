"""Join a game to the enumeration of its coalitions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...._stats import Floats
from ..._rows.tables import Rows
from ..checks import check_row_by_row
from ..game import Advance, Game, Solver
from .coalitions import interventional
from .pool import make_pool


def enumeration_solver(game: Game) -> Solver:
    """Ask the model about every coalition. The values are made of its predictions."""
    model, owners, background, first = game.model, game.owners, game.background, game.first_row
    assert background is not None
    assert first is not None
    pool = make_pool(first, background, owners)
    expected = model.predict(pool.build(pool.cells[1:].copy()))
    output = model.choose(game.output, expected.shape[1])

    def predict(mixed: Any) -> Floats:
        return model.predict(mixed)[:, output.column]

    def check(positions: NDArray[np.intp], predictions: Floats) -> None:
        check_row_by_row(model, expected[positions, output.column], predictions)

    def solve(rows: Rows, advance: Advance) -> Floats:
        pool = make_pool(rows, background, owners)
        return interventional(predict, pool, rows.shape[0], owners, advance, check)

    return Solver(output=output, base=float(expected[:, output.column].mean()), solve=solve)
