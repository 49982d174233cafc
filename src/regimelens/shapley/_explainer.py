"""A model made ready once, to explain any number of batches of rows."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._base import RegimelensError, checkpoint, fork_safe, progress
from .._stats import Floats, Sampled
from ._models.fingerprint import fingerprint
from ._models.labels import Search, known_labels, require_known_labels
from ._models.model import Model
from ._models.readers import read_model
from ._rows.background_id import background_id
from ._rows.conform import conform, same_kind, same_types
from ._rows.matching import (
    are_placeholders,
    array_names,
    goes_by_position,
    match,
    match_background,
    match_names,
    placeholders,
)
from ._rows.players import form_players
from ._rows.seeds import Seeds, seeds_of
from ._rows.tables import Rows, native, read_rows
from ._solvers.all_outputs import adding, games_to_add
from ._solvers.game import (
    FEWEST_DRAWS,
    MOST_DRAWS,
    Advance,
    Game,
    Method,
    Sampler,
    Solver,
    rows_that_fit,
)
from ._solvers.methods import choose_method, method_named

#: The rows of a regime on which to choose the number of draws.
TUNING_ROWS = 200
# The draws are doubled until every bracket is narrower than this part of the total importance.
_WIDEST_BRACKET = 0.01


@dataclass(frozen=True, kw_only=True)
class _Request:
    """The arguments of `prepare`, made small. A pickled explainer is prepared again from them.

    Attributes:
        example: The first of the sample's rows, if it had any, which stands for their types.
        columns: The names of the caller's columns, or None for an array.
        draws: Those of each row for sampled values, once they are chosen.
    """

    model: Any
    example: Any
    columns: list[str] | None
    background: Any
    groups: Mapping[str, Sequence[str | int]] | None
    output: Hashable
    method: str
    may_sum: bool
    may_sample: bool
    draws: int | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Explainer:
    """Explains batches of rows, from any thread. A row gets the same values in any batch.

    Attributes:
        columns: The model's inputs, in its order and as the caller spells them.
        players: One name for each column of the values.
        method: The name of the method, never "auto".
        scale: The unit of the values.
        description: The model's library and class.
    """

    columns: list[str]
    players: list[str]
    method: str
    scale: str
    description: str
    _request: _Request = field(repr=False)
    _games: list[Game] = field(repr=False)
    _expected: list[str] = field(repr=False)
    _method: Method = field(repr=False)
    _solver: Solver | Sampler | None = field(repr=False)

    @property
    def _game(self) -> Game:
        """The games differ only in their output."""
        return self._games[0]

    @property
    def is_signed(self) -> bool:
        """Whether the values are those of one output, and not a sum of magnitudes."""
        return len(self._games) == 1

    @property
    def is_sampled(self) -> bool:
        """Whether the values are noisy, so that a summary must be made of `estimates`."""
        return isinstance(self._solver, Sampler)

    @property
    def is_tuned(self) -> bool:
        """Whether `tuned` has chosen the number of draws."""
        return self._request.draws is not None

    @property
    def members(self) -> dict[str, list[str]]:
        """The columns of each player."""
        members: dict[str, list[str]] = {name: [] for name in self.players}
        for column, owner in zip(self.columns, self._game.owners, strict=True):
            members[self.players[owner]].append(column)
        return members

    @property
    def needs_background(self) -> bool:
        """Whether `with_background` must come before `output`, `base_value` and `values`."""
        return self._solver is None

    @property
    def background_rows(self) -> int:
        """How many rows to draw from a table for a background; 0 if the method takes none."""
        return self._method.background_rows or 0

    @property
    def is_costly(self) -> bool:
        """Whether `limit` may refuse some number of rows."""
        return self._method.limit is not None

    @property
    def output(self) -> Hashable:
        """The class or output that is explained; None if the model has only one."""
        return self._ready().output.label

    @property
    def base_value(self) -> float:
        """The expected output, from which every row's values lead to its prediction."""
        return self._ready().output.sign * self._ready().base

    @property
    def classes(self) -> list[Hashable] | None:
        """A classifier's labels, if it keeps them."""
        return self._game.model.classes

    @property
    def has_rivals(self) -> bool:
        """Whether the output is one of several scores that a softmax turns into probabilities."""
        return self._game.model.softmax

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

    @fork_safe
    def tuned(self, rows: Any) -> "Explainer":
        """The same explainer, with as many draws as bracket these rows' importances closely."""
        # Seeds of their own keep the choice apart from the draws that are reported.
        seeds, draws = ~np.arange(rows.shape[0], dtype=np.uint64), FEWEST_DRAWS
        while draws < MOST_DRAWS and len(seeds):
            with progress(f"Trying {draws} draws a row", len(seeds)) as bar:
                found = self._with_draws(draws).estimates(rows, seeds, advance=bar.update)
            if found.widest < _WIDEST_BRACKET:
                break
            draws *= 2
        return self._with_draws(draws)

    def _with_draws(self, draws: int) -> "Explainer":
        games = [replace(game, draws=draws) for game in self._games]
        return replace(self, _request=replace(self._request, draws=draws), _games=games)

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

    @fork_safe
    def known_labels(self, rows: Any) -> dict[int, list[Hashable] | None]:
        """The inputs that are labels, by position, and those that the model knows if it says."""
        return known_labels(self._request.model, read_rows(self.select(rows), "X", least=0))

    def limit(self, rows: int, *, background: int | None = None) -> None:
        """Refuse this many rows, against this many or the present background, if too costly."""
        if self._method.limit is None:
            return
        if background is None:
            background = 0 if self._game.background is None else self._game.background.shape[0]
        self._method.limit(self._game, rows * len(self._games), background)

    @fork_safe
    def values(self, batch: Any, *, advance: Advance = lambda rows: None) -> Floats:
        """Explain a frame, a record batch, an array or a sparse matrix: (rows, players).

        `advance` is called with the number of further rows that are done.
        """
        solver = self._ready()
        if isinstance(solver, Sampler):
            return self.estimates(batch, self.seeds(batch), advance=advance).mean
        rows = self._conformed(batch)
        values, done = np.empty((rows.shape[0], len(self.players))), 0
        self.limit(len(values))
        for part in self._game.slices(rows, solver.most_rows):
            solved = solver.solve(part, _interruptible(advance))
            np.multiply(solved, solver.output.sign, out=values[done : done + len(solved)])
            done += len(solved)
        return values

    @fork_safe
    def seeds(self, batch: Any) -> Seeds:
        """A seed for each row, which equal rows share."""
        return seeds_of(self._conformed(batch))

    @fork_safe
    def estimates(
        self, batch: Any, seeds: Seeds, *, advance: Advance = lambda rows: None
    ) -> Sampled:
        """The values of an explainer that `is_sampled`, with their brackets."""
        sampler, rows, draws = self._ready(), self._conformed(batch), self._game.draws
        assert isinstance(sampler, Sampler)
        self.limit(len(seeds))
        fields, done = np.empty((len(Sampled._fields), len(seeds), len(self.players))), 0
        # The arithmetic on the draws holds several arrays of their size at once.
        for part in self._game.slices(rows, rows_that_fit(8 * draws * len(self.players))):
            own = slice(done, done := done + part.shape[0])
            fields[:, own] = sampler.estimate(part, seeds[own], draws, _interruptible(advance))
        found = Sampled(*fields)
        return found._replace(mean=found.mean * sampler.output.sign)

    def _conformed(self, batch: Any) -> Rows:
        rows, example = read_rows(self.select(batch), "X", least=0), self._game.example
        return rows if example is None or not rows.shape[0] else conform(rows, example)

    @fork_safe
    def rivals(self, batch: Any) -> Floats:
        """What must be taken off the explained class's score to make it that class's log-odds."""
        rows = self._conformed(batch)
        if not rows.shape[0]:
            return np.empty(0)
        others = np.delete(self._game.model.predict(native(rows)), self._ready().output.column, 1)
        return np.asarray(np.logaddexp.reduce(others, axis=1))

    def _ready(self) -> Solver | Sampler:
        if self._solver is None:
            raise RegimelensError(
                f"The {self.method!r} method compares rows with a background. Pass background=."
            )
        return self._solver

    def __reduce__(self) -> tuple[Any, ...]:
        return _build, (self._request,)


def _interruptible(advance: Advance) -> Advance:
    def step(count: float) -> None:
        checkpoint()
        advance(count)

    return step


def prepare(
    model: Any,
    sample: Any = None,
    *,
    columns: Sequence[str] | None = None,
    background: Any = None,
    groups: Mapping[str, Sequence[str | int]] | None = None,
    output: Hashable = None,
    method: str = "auto",
    may_sum: bool = False,
    may_sample: bool = False,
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
        may_sum: Whether `output` may be "sum", for a caller that heeds `is_signed`.
        may_sample: Whether "auto" may sample, for a caller that heeds `is_sampled`.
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
        may_sum=may_sum,
        may_sample=may_sample,
    )
    return _build(request, known)


def input_names(model: Any, columns: Sequence[str]) -> list[str] | None:
    """The columns that a model takes, in its order; None if it goes by position."""
    names = read_model(model).names
    if names is None or goes_by_position(names, columns):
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
        expected = placeholders(request.example.shape[1])
        names = array_names(len(expected))
    players, owners = form_players(names, request.groups)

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

    game = Game(
        model=model,
        output=request.output,
        owners=owners,
        background=background,
        example=example,
        draws=request.draws or FEWEST_DRAWS,
    )
    games = games_to_add(game) if request.may_sum else [game]
    method_name = choose_method(request.method, games[0], may_sample=request.may_sample)
    for other in games[1:]:
        choose_method(method_name, other)
    method = method_named(method_name)
    lacks_background = background is None and method.background_rows is not None
    return Explainer(
        columns=names,
        players=players,
        method=method_name,
        scale=model.scale,
        description=model.description,
        _request=request,
        _games=games,
        _expected=expected,
        _method=method,
        _solver=None if lacks_background else adding([*map(method.solver, games)]),
    )
