"""A model made ready once, to explain any number of batches of rows."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from regimelens._base.errors import RegimelensError, listing
from regimelens._base.forks import fork_safe
from regimelens._base.interrupts import checkpoint
from regimelens._stats.moments import Floats
from regimelens.shapley import _solvers
from regimelens.shapley._background_id import background_id
from regimelens.shapley._conform import conform, same_kind, same_types
from regimelens.shapley._cost import LARGE_TREE, limit_predictions, limit_walks
from regimelens.shapley._estimators import read_model
from regimelens.shapley._fingerprint import fingerprint
from regimelens.shapley._inputs import (
    Rows,
    are_placeholders,
    form_players,
    match,
    match_background,
    match_names,
    native,
    read_rows,
)
from regimelens.shapley._labels import Search, require_known_labels
from regimelens.shapley._model import Model, unnamed
from regimelens.shapley._solvers import Advance, Game, Solver


@dataclass(frozen=True, kw_only=True)
class _Request:
    """The arguments of `prepare`, made small. A pickled explainer is prepared again from them.

    Attributes:
        example: The first of the sample's rows, if it had any, which stands for their types.
        columns: The names of the caller's columns, or None for an array.
    """

    model: Any
    example: Any
    columns: list[str] | None
    background: Any
    groups: Mapping[str, Sequence[str | int]] | None
    output: Hashable
    method: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Explainer:
    """Explains batches of rows, from any thread. A row gets the same values in any batch.

    Attributes:
        columns: The model's inputs, in its order and as the caller spells them.
        players: One name for each column of the values.
        method: "linear", "tree_path_dependent" or "exact".
        scale: The unit of the values.
        description: The model's library and class.
    """

    columns: list[str]
    players: list[str]
    method: str
    scale: str
    description: str
    _request: _Request = field(repr=False)
    _game: Game = field(repr=False)
    _expected: list[str] = field(repr=False)
    _example: Rows | None = field(repr=False)
    _background_rows: int = field(default=0, repr=False)
    _solver: Solver | None = field(default=None, repr=False)

    @property
    def needs_background(self) -> bool:
        """Whether `with_background` must come before `output`, `base_value` and `values`."""
        return self._solver is None

    @property
    def output(self) -> Hashable:
        """The class or output that is explained; None if the model has only one."""
        return self._ready().output.label

    @property
    def base_value(self) -> float:
        """The expected output, from which every row's values lead to its prediction."""
        return self._ready().output.sign * self._ready().base

    @cached_property
    def fingerprint(self) -> str | None:
        """A digest of the fitted model alone; None for a function or another black box."""
        return fingerprint(self._request.model, self._game.model)

    @cached_property
    def background_id(self) -> str | None:
        """A digest of the background's rows, in any order; None while there is no background."""
        background = self._request.background
        return None if background is None else background_id(read_rows(background, "Background"))

    def with_background(self, background: Any) -> "Explainer":
        """The same explainer, by the same method, against these rows."""
        request = replace(self._request, background=background, method=self.method)
        return _build(request, self._game.model)

    def select(self, batch: Any) -> Any:
        """The columns of a batch that the model takes, in its order."""
        return native(match(read_rows(batch, "X", least=0), self._expected, "X"))

    @fork_safe
    def check_labels(self, rows: Any, search: Search | None = None) -> None:
        """Refuse a table with a column of which the model knows no label. No batch could tell.

        With `search`, these are only the table's first rows.
        """
        inputs = read_rows(self.select(rows), "X", least=0)
        require_known_labels(self._request.model, inputs, "the rows", search)

    def limit(self, rows: int, *, background: int | None = None) -> None:
        """Refuse this many rows, against this many or the present background, if too costly."""
        model, background = self._game.model, background or self._background_rows
        if self.method != "exact":
            return
        if (ensemble := model.ensemble()) is not None:
            large = sum(len(tree.left) > 2 * LARGE_TREE for tree in ensemble.trees)
            limit_walks(rows, background, large)
            return
        remedy = "Pass fewer rows or a smaller background=, or merge columns with groups=."
        if model.tree_shap is not None:
            remedy += " Without either option, a tree model gets fast path-dependent values."
        limit_predictions(rows, background, len(self.players), remedy)

    @fork_safe
    def values(self, batch: Any, *, advance: Advance = lambda rows: None) -> Floats:
        """Explain a frame, a record batch, an array or a sparse matrix: (rows, players).

        `advance` is told of rows as they are done.
        """
        solver = self._ready()
        rows = read_rows(self.select(batch), "X", least=0)
        values, done = np.empty((rows.shape[0], len(self.players))), 0
        self.limit(len(values))
        if self._example is not None and len(values):
            rows = conform(rows, self._example)

        def step(count: float) -> None:
            checkpoint()
            advance(count)

        for part in self._game.slices(rows, solver.most_rows):
            solved = solver.solve(part, step)
            np.multiply(solved, solver.output.sign, out=values[done : done + len(solved)])
            done += len(solved)
        return values

    def _ready(self) -> Solver:
        if self._solver is None:
            raise RegimelensError(
                f"The {self.method!r} method compares rows with a background. Pass background=."
            )
        return self._solver

    def __reduce__(self) -> tuple[Any, ...]:
        return _build, (self._request,)


def prepare(
    model: Any,
    sample: Any = None,
    *,
    columns: Sequence[str] | None = None,
    background: Any = None,
    groups: Mapping[str, Sequence[str | int]] | None = None,
    output: Hashable = None,
    method: str = "auto",
) -> Explainer:
    """Read a model and do all the work that does not depend on the rows to explain.

    Args:
        model: As for `explain`, like `background`, `groups`, `output` and `method`.
        sample: Some rows, or none, with the columns and types of the batches to come.
        columns: In place of a sample, the names of the batches' columns.
        background: If one is needed and none is given, the result says so.
        groups: Maps a name to the columns that act as one player.
        output: The class or output to explain.
        method: The method, or "auto".
    """
    known = read_model(model)
    example = None
    if sample is not None:
        rows = read_rows(sample, "X", least=0)
        columns = rows.columns if isinstance(rows, nw.DataFrame) else None
        matched = match(rows, known.names, "X")
        # Gathering copies the row, where a slice would keep the whole sample alive.
        example = native(matched[np.arange(min(1, rows.shape[0]))])
    elif columns is None:
        raise RegimelensError("An explainer needs sample= or columns=. Pass one of them.")
    request = _Request(
        model=model,
        example=example,
        columns=None if columns is None else list(columns),
        background=background,
        groups=groups,
        output=output,
        method=method,
    )
    return _build(request, known)


def input_names(model: Any, columns: Sequence[str]) -> list[str] | None:
    """The columns that a model takes, in its order; None if it goes by position."""
    names = read_model(model).names
    if names is None or (are_placeholders(names) and set(names).isdisjoint(columns)):
        return None
    return match_names(columns, names, "The table")


@fork_safe
def _build(request: _Request, model: Model | None = None) -> Explainer:
    model = model or read_model(request.model)
    example = None if request.example is None else read_rows(request.example, "X", least=0)
    reordered = False
    if request.columns is not None:
        taken = match_names(request.columns, model.names, "X")
        names = expected = [str(column) for column in taken]
        reordered = taken != request.columns
    elif model.names and not are_placeholders(model.names):
        names = expected = model.names
    else:
        expected = unnamed(request.example.shape[1])
        names = [f"x{position}" for position in range(len(expected))]
    players, owners = form_players(names, request.groups)
    game = Game(model=model, output=request.output, owners=owners)

    background = None
    if request.background is not None:
        known = model.names if request.columns is None else names
        background = match_background(request.background, known, len(names), reordered=reordered)
        require_known_labels(request.model, background, "the background")
        if example is None:
            example = background[:1]
        else:
            background = same_types(same_kind(background, example), example)
        request = replace(request, background=native(background))
    grouped = len(players) < len(owners)
    explainer = Explainer(
        columns=names,
        players=players,
        method=_choose_method(request.method, model, background is not None, grouped),
        scale=model.scale,
        description=model.description,
        _request=request,
        _game=game,
        _expected=expected,
        _example=example,
        _background_rows=0 if background is None else background.shape[0],
    )
    return replace(explainer, _solver=_solver(explainer.method, game, background, example))


def _choose_method(asked: str, model: Model, has_background: bool, has_groups: bool) -> str:
    obstacles = {"linear": "", "tree_path_dependent": "", "exact": ""}
    if model.coefficients is None:
        obstacles["linear"] = "this is not one of scikit-learn's linear models"
    if model.tree_shap is None and model.ensemble() is None:
        obstacles["tree_path_dependent"] = "this is not a tree model that TreeSHAP supports"
    elif has_background:
        obstacles["tree_path_dependent"] = "it would ignore the background"
    elif has_groups:
        obstacles["tree_path_dependent"] = "a group's value is not the sum of its columns' values"

    if asked == "auto":
        if model.pathless() and not (has_background or has_groups):
            raise RegimelensError(
                f"This tree model has no path-dependent values: {model.pathless()}. Pass "
                "background= for exact interventional values instead."
            )
        return next(method for method, obstacle in obstacles.items() if not obstacle)
    if asked not in obstacles:
        raise RegimelensError(f"method is {asked!r}. Use one of {listing(['auto', *obstacles])}.")
    if obstacles[asked]:
        raise RegimelensError(f"method={asked!r} does not apply: {obstacles[asked]}. Use 'exact'.")
    return asked


def _solver(
    method: str, game: Game, background: Rows | None, example: Rows | None
) -> Solver | None:
    if background is None and method != "tree_path_dependent":
        return None
    if (ensemble := game.model.ensemble()) is not None:
        return _solvers.trees(game, ensemble, background)
    if background is None:
        return _solvers.library(game, example)
    if method == "linear":
        return _solvers.linear(game, background)
    return _solvers.enumeration(game, background, example)
