"""Four ways to a model's values: a closed form, our tree engine, its library's, or enumeration."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from regimelens._stats.moments import Floats
from regimelens.shapley._check import check_row_by_row, check_sums, sample, sample_of_levels
from regimelens.shapley._inputs import Rows, native
from regimelens.shapley._interventional import interventional
from regimelens.shapley._matrix import to_matrix
from regimelens.shapley._model import Model, Output
from regimelens.shapley._numbers import SINGLE, finite
from regimelens.shapley._pool import make_pool
from regimelens.shapley._trees.ensemble import Ensemble

# Told how many more rows are done.
Advance = Callable[[float], None]

# Encoded rows can be far wider than the input, so they exist only this many cells at a time.
_SLICE_CELLS = 2**23
# A library reports no progress, so it gets this many rows at a time.
_LIBRARY_ROWS = 2**14


@dataclass(frozen=True, kw_only=True)
class Game:
    """What is explained, and who the players are.

    Attributes:
        output: The output as the caller named it.
        owners: The player of each input column.
    """

    model: Model
    output: Any
    owners: NDArray[np.intp]

    @property
    def players(self) -> int:
        """How many there are."""
        return int(self.owners.max()) + 1

    @property
    def feature_owners(self) -> NDArray[np.intp]:
        """The player of each feature of the model's last step."""
        return self.owners if self.model.sources is None else self.owners[self.model.sources]

    def slices(self, rows: Rows, most: int = _SLICE_CELLS) -> Iterator[Rows]:
        """Cut rows into parts whose features fit in memory."""
        count, step = rows.shape[0], max(1, min(most, _SLICE_CELLS // len(self.feature_owners)))
        for start in range(0, count, step):
            yield rows if count <= step else rows[start : start + step]

    def features(self, rows: Rows, encode: Callable[[Any], Any]) -> Any:
        """Take rows through the steps before the last, and then through `encode`."""
        with self.model.reading():
            return encode(self.model.transform(native(rows)))

    def by_player(self, terms: Floats) -> Floats:
        """Sum a term for each feature into one for each player."""
        owners = self.feature_owners
        if np.array_equal(owners, np.arange(self.players)):
            return terms
        sums = np.zeros((self.players, len(terms)))
        for owner, column in zip(owners, terms.T, strict=True):
            sums[owner] += column
        return sums.T


@dataclass(frozen=True, kw_only=True)
class Solver:
    """The values of one column of the model's predictions, before the output's sign."""

    output: Output
    base: float
    solve: Callable[[Rows, Advance], Floats]
    most_rows: int = _SLICE_CELLS


def linear(game: Game, background: Rows) -> Solver:
    """A feature is worth its coefficient times its distance from the background's mean."""
    model = game.model
    assert model.coefficients is not None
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

    def solve(rows: Rows, advance: Advance) -> Floats:
        terms = coefficients * (numbers(rows, "X") - means)
        values, checked = game.by_player(terms), sample(len(terms))
        precision = SINGLE if _has_singles(rows) or _has_singles(first) else model.precision
        rounding = _rounding(precision, len(means), level + np.abs(terms[checked]).sum(1).max())
        check_sums(
            model, output, rows[checked], values=values[checked], base=base, rounding=rounding
        )
        advance(len(values))
        return values

    return Solver(output=output, base=float(base), solve=solve)


def _has_singles(rows: Rows) -> bool:
    """Whether a model may compute in float32. A frame's small integers can become that too."""
    if not isinstance(rows, nw.DataFrame):
        return rows.dtype in (np.float16, np.float32)
    narrow = (nw.Float32, nw.Int8, nw.Int16, nw.UInt8, nw.UInt16)
    return any(dtype in narrow for dtype in rows.schema.dtypes())


def _rounding(precision: float, terms: int, magnitude: float) -> float:
    """An ample bound on the rounding of a sum whose partial sums stay within `magnitude`."""
    return 4 * math.sqrt(terms + 1) * precision * magnitude


def trees(game: Game, ensemble: Ensemble, background: Rows | None) -> Solver:
    """Our own engine: interventional with a background, and otherwise path-dependent."""
    from regimelens.shapley._trees import engine, layout

    model = game.model
    output = model.choose(game.output, len(ensemble.offsets))
    joint = background is not None
    forest = layout.lay_out(ensemble, output.column, game.feature_owners, joint=joint)
    rounding = _rounding(model.precision, len(ensemble.trees), forest.magnitude)
    encode = ensemble.encode

    def check(rows: Rows, matrix: NDArray[Any], values: Floats, base: float) -> None:
        chosen = sample_of_levels(matrix, forest.features, forest.categorical)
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


def library(game: Game, example: Rows | None) -> Solver:
    """The path-dependent values of the model's own library, checked on every row."""
    model, tree_shap = game.model, game.model.tree_shap
    assert tree_shap is not None
    if example is not None and example.shape[0]:
        first = game.features(example[:1], tree_shap)
    else:  # Any row shows the base value, and CatBoost reads "0" as any type.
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


def enumeration(game: Game, background: Rows, example: Rows | None) -> Solver:
    """Ask the model about every coalition. The values are made of its predictions."""
    model, owners = game.model, game.owners
    first = (example if example is not None and example.shape[0] else background)[:1]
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
