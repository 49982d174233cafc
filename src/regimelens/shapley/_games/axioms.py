"""Measure how far an allocation, or a set of SHAP values, is from the Shapley axioms."""

import itertools
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import ArrayLike

from ..._base import RegimelensError, listing
from ..._stats import Floats
from .._numbers import finite
from .cooperative import ValueFunction, evaluate, read_players
from .table import from_table

Allocation = Mapping[Any, float] | Callable[[list[Any], ValueFunction], Mapping[Any, float]]

# Comparing players needs the whole table at once: 256 MB at this size.
_MAX_PLAYERS = 25
_EPSILON = float(np.finfo(np.float64).eps)


@dataclass(frozen=True, kw_only=True)
class AxiomReport:
    """The largest absolute residual of each axiom, or None where it was not checked.

    The report is true when it passed, so `assert check_axioms(...)` does what it says.

    Attributes:
        efficiency: The gap between what is handed out and what there is to share.
        symmetry: The gap between two players who add the same to every coalition.
        dummy: The gap between a dummy's share and the constant that it adds to every coalition.
        additivity: The gap between a share in the sum of two games and the sum of its shares.
        tolerance: The largest residual that passes.
        symmetric_pairs: The pairs that symmetry was checked on. With none, its residual is 0.
        dummies: The players that the dummy axiom was checked on. With none, its residual is 0.
        worst_rows: For SHAP values, up to ten (row position, sum less prediction), worst first.

    Examples:
        >>> import regimelens as rl
        >>> report = rl.shapley.check_axioms(["a", "b"], len, allocation={"a": 2, "b": 0})
        >>> report.passed, report.efficiency, report.symmetry, report.symmetric_pairs
        (False, 0.0, 2.0, (('a', 'b'),))
    """

    efficiency: float
    symmetry: float | None = None
    dummy: float | None = None
    additivity: float | None = None
    tolerance: float
    symmetric_pairs: tuple[tuple[Hashable, Hashable], ...] = ()
    dummies: tuple[Hashable, ...] = ()
    worst_rows: tuple[tuple[int, float], ...] = ()

    @property
    def passed(self) -> bool:
        """Whether every residual that was computed is within the tolerance."""
        residuals = (self.efficiency, self.symmetry, self.dummy, self.additivity)
        return all(residual <= self.tolerance for residual in residuals if residual is not None)

    def __bool__(self) -> bool:
        return self.passed


def check_axioms(
    players_or_values: Any,
    characteristic_fn: ValueFunction | None = None,
    /,
    *,
    allocation: Allocation | None = None,
    second_game: ValueFunction | None = None,
    vectorized: bool = False,
    predictions: ArrayLike | None = None,
    base_values: ArrayLike | None = None,
    tolerance: float | None = None,
) -> AxiomReport:
    """Audit an allocation in a game, or SHAP values against the predictions that they explain.

    Args:
        players_or_values: Up to 25 players; or SHAP values, as an (n, p) array, a frame or an
            `Explanation`, ours or shap's.
        characteristic_fn: The game, as `exact_cooperative_shapley` takes it.
        allocation: What to audit in place of the Shapley values: a mapping from player to share,
            or a rule `(players, function of a frozenset) -> mapping`.
        second_game: Another game on the same players, to check additivity. A mapping says nothing
            about other games, so Shapley values stand in for it in this one and in the sum.
        vectorized: Whether the games take boolean matrices.
        predictions: The model's output for each row, on the scale of the SHAP values.
        base_values: One base value, or one per row. An `Explanation` brings its own.
        tolerance: The largest absolute residual that passes. The default allows for rounding:
            1e-9 of a game's range, or 1e-5 of the largest row's total absolute SHAP value, plus
            64 units in the last place of the largest coalition value or prediction.

    Returns:
        The residuals. A failed axiom is reported, not raised.

    Raises:
        RegimelensError: The inputs are not finite, do not match, or mix the two forms.

    Examples:
        >>> import regimelens as rl
        >>> rl.shapley.check_axioms(["a", "b", "c"], lambda members: len(members) ** 2).passed
        True
        >>> report = rl.shapley.check_axioms([[1, 2], [3, 4]], predictions=[13, 18], base_values=10)
        >>> report.passed, report.worst_rows
        (False, ((1, -1.0), (0, 0.0)))
    """
    if tolerance is not None and not tolerance >= 0:
        raise RegimelensError(f"tolerance is {tolerance}. Pass a number that is 0 or more.")
    if characteristic_fn is not None and predictions is None and base_values is None:
        players = read_players(players_or_values, _MAX_PLAYERS)
        games = [game for game in (characteristic_fn, second_game) if game is not None]
        tables = [np.concatenate([*evaluate(players, game, vectorized)])[:, 0] for game in games]
        return _check_game(players, tables, allocation, tolerance)
    for_games = (characteristic_fn, allocation, second_game)
    if predictions is not None and not vectorized and all(option is None for option in for_games):
        return _check_rows(players_or_values, predictions, base_values, tolerance)
    raise RegimelensError(
        "The arguments fit neither form of check_axioms. For a game, pass (players, function), "
        "with allocation=, second_game= or vectorized=. For SHAP values, pass "
        "(values, predictions=...), with base_values=."
    )


def _check_game(
    players: list[Hashable],
    tables: list[Floats],
    allocation: Allocation | None,
    tolerance: float | None,
) -> AxiomReport:
    table, positions = tables[0], range(len(players))
    shares = _allocate(players, table, allocation)
    noise = 64 * _EPSILON * np.abs(table).max()
    if tolerance is None:
        tolerance = sum(1e-9 * np.ptp(each) + 64 * _EPSILON * np.abs(each).max() for each in tables)

    pairs = [pair for pair in itertools.combinations(positions, 2) if _alike(table, *pair, noise)]
    dummies = [player for player in positions if _is_dummy(table, player, noise)]
    additivity = None
    if len(tables) == 2:
        rule = allocation if callable(allocation) else None
        apart = shares + _allocate(players, tables[1], rule)
        together = _allocate(players, table + tables[1], rule)
        additivity = float(np.abs(together - apart).max(initial=0))
    return AxiomReport(
        efficiency=float(abs(shares.sum() - (table[-1] - table[0]))),
        symmetry=float(max((abs(shares[i] - shares[j]) for i, j in pairs), default=0)),
        dummy=float(max((abs(shares[j] - (table[2**j] - table[0])) for j in dummies), default=0)),
        additivity=additivity,
        tolerance=float(tolerance),
        symmetric_pairs=tuple((players[i], players[j]) for i, j in pairs),
        dummies=tuple(players[j] for j in dummies),
    )


def _allocate(players: list[Hashable], table: Floats, allocation: Allocation | None) -> Floats:
    if allocation is None:
        return from_table(table)
    if callable(allocation):
        bit = {player: 2**j for j, player in enumerate(players)}
        allocation = allocation(
            list(players), lambda members: float(table[sum(bit[each] for each in set(members))])
        )
    if not hasattr(allocation, "keys") or set(allocation.keys()) != set(players):
        found = listing(allocation.keys()) if hasattr(allocation, "keys") else "no names"
        raise RegimelensError(
            f"The allocation has {found}. Pass a mapping with a share for each of "
            f"{listing(players, _MAX_PLAYERS)}."
        )
    return finite([allocation[player] for player in players], "The allocation's shares")


def _alike(table: Floats, first: int, second: int, noise: float) -> bool:
    if abs(table[2**first] - table[2**second]) > noise:  # Settles most pairs without a pass.
        return False
    split = table.reshape(-1, 2, 2 ** (second - first - 1), 2, 2**first)
    return bool(np.abs(split[:, 0, :, 1] - split[:, 1, :, 0]).max() <= noise)


def _is_dummy(table: Floats, player: int, noise: float) -> bool:
    split = table.reshape(-1, 2, 2**player)
    return bool(np.ptp(split[:, 1] - split[:, 0]) <= noise)


def _check_rows(
    shap_values: Any, predictions: Any, base_values: Any, tolerance: float | None
) -> AxiomReport:
    indexes = [_pandas_index(each) for each in (shap_values, predictions, base_values)]
    if not nw.dependencies.is_into_dataframe(shap_values) and hasattr(shap_values, "base_values"):
        indexes[0] = getattr(shap_values, "index", None)
        base_values = shap_values.base_values if base_values is None else base_values
        shap_values = shap_values.values
    known = [index for index in indexes if index is not None]
    if not all(index.equals(known[0]) for index in known):
        raise RegimelensError(
            "The SHAP values, predictions and base values have different pandas indexes. "
            "Align them, or pass arrays to match them by position."
        )
    if base_values is None:
        raise RegimelensError(
            "SHAP values sum to the prediction less a base value, and none was given. "
            "Pass base_values=, which is 0 if the values include a bias column."
        )
    values = finite(shap_values, "SHAP values")
    base, target = finite(base_values, "Base values"), finite(predictions, "Predictions")
    rows = values.shape[:1]
    if values.ndim != 2 or not values.size or target.shape != rows:
        raise RegimelensError(
            f"The SHAP values have shape {values.shape} and the predictions {target.shape}. "
            "Pass (n, p) and (n,) with at least one row, and check one class at a time."
        )
    if base.shape not in {(), (1,), rows}:
        raise RegimelensError(f"Base values have shape {base.shape}. Pass one, or one per row.")

    residuals = values.sum(axis=1) + (base - target)
    if tolerance is None:
        single = np.asarray(predictions).dtype == np.float32
        last_place = np.abs(target).max() * (np.finfo(np.float32).eps if single else _EPSILON)
        tolerance = 1e-5 * np.abs(values).sum(axis=1).max() + 64 * last_place
    worst = np.argsort(-np.abs(residuals), kind="stable")[:10]
    return AxiomReport(
        efficiency=float(abs(residuals[worst[0]])),
        tolerance=float(tolerance),
        worst_rows=tuple(zip(worst.tolist(), residuals[worst].tolist(), strict=True)),
    )


def _pandas_index(values: Any) -> Any:
    if nw.dependencies.is_pandas_dataframe(values) or nw.dependencies.is_pandas_series(values):
        return values.index
    return None
