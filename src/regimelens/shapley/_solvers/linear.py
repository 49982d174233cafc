"""The closed form, for a model whose output is linear in its features."""

import narwhals.stable.v2 as nw
import numpy as np

from ..._stats import Floats
from .._numbers import SINGLE, finite
from .._rows.matrix import to_matrix
from .._rows.tables import Rows, native
from .checks import check_sums, rounding_bound, spread_rows
from .game import Advance, Game, Method, Solver
from .sums import parts_of, sum_solver


def linear_solver(game: Game) -> Solver:
    """A feature is worth its coefficient times its distance from the background's mean."""
    model, background = game.model, game.background
    assert model.coefficients is not None
    assert background is not None
    output = model.choose(game.output, len(model.coefficients))
    coefficients = model.coefficients[output.column]

    def numbers(rows: Rows, what: str) -> Floats:
        return finite(game.features(rows, to_matrix), f"For a linear model, the cells of {what}")

    sums = sum(numbers(part, "the background").sum(axis=0) for part in game.slices(background))
    means = sums / background.shape[0]
    # The model supplies the level, since not every class keeps all of it in `intercept_`.
    first = background[:1]
    anchor = numbers(first, "the background")[0]
    base = model.predict(native(first))[0, output.column] - coefficients @ (anchor - means)
    level = abs(base) + np.abs(coefficients) @ (np.abs(means) + np.abs(anchor))

    precision = SINGLE if _has_singles(first) else model.precision

    def solve(rows: Rows, advance: Advance) -> Floats:
        terms = coefficients * (numbers(rows, "X") - means)
        values, checked = game.by_player(terms), spread_rows(len(terms))
        magnitude = level + np.abs(terms[checked]).sum(1).max()
        rounding = rounding_bound(
            SINGLE if _has_singles(rows) else precision, len(means), magnitude
        )
        check_sums(
            model, output, rows[checked], values=values[checked], base=base, rounding=rounding
        )
        advance(len(values))
        return values

    rounding = rounding_bound(precision, len(means), level)
    return Solver(output=output, base=float(base), solve=solve, rounding=rounding)


def _has_singles(rows: Rows) -> bool:
    """Whether a model may compute in float32. A frame's small integers can become that too."""
    if not isinstance(rows, nw.DataFrame):
        return rows.dtype in (np.float16, np.float32)
    narrow = (nw.Float32, nw.Int8, nw.Int16, nw.UInt8, nw.UInt16)
    return any(dtype in narrow for dtype in rows.schema.dtypes())


def _obstacle(game: Game) -> str | None:
    if any(part.model.coefficients is None for part in parts_of(game)):
        return "this is not one of scikit-learn's linear models"
    return None


# Only the background's means are needed, so a large one costs little.
METHOD = Method(
    solver=lambda game: sum_solver(game, linear_solver), obstacle=_obstacle, background_rows=100_000
)
