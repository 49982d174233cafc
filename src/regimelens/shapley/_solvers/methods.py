"""The table of methods. It loads none of them, so the command line can list them at no cost."""

from importlib import import_module
from typing import TYPE_CHECKING

from ..._base import RegimelensError, listing, option

if TYPE_CHECKING:
    from .game import Game, Method

# Each is a module of this package that defines `METHOD`. "auto" takes the first that applies.
# "exact" always does, so a method after it is used only where it is asked for.
_MODULES = ("linear", "tree_path_dependent", "exact", "sampled")

#: All that `method=` takes.
METHOD_NAMES = ("auto", *_MODULES)


def method_named(name: str) -> "Method":
    """Load a method of the table."""
    method: Method = import_module(f".{name}", __package__).METHOD
    return method


def choose_method(asked: str, game: "Game", *, may_sample: bool = False) -> str:
    """The method that was asked for if it applies, or for "auto" the first that does.

    With `may_sample`, "auto" samples where enumeration would cost more than sampling ever does.
    """
    if asked not in METHOD_NAMES:
        raise RegimelensError(f"method is {asked!r}. Use one of {listing(METHOD_NAMES)}.")
    if asked != "auto":
        if obstacle := method_named(asked).obstacle(game):
            given = option("method", asked)
            raise RegimelensError(f"{given} does not apply: {obstacle}. Use 'exact'.")
        return asked
    # The caller expects the speed of a tree model, and would get that of enumeration.
    if game.model.pathless() and game.background is None and not game.has_groups:
        raise RegimelensError(
            f"This tree model has no path-dependent values: {game.model.pathless()}. Pass "
            "background= for exact interventional values instead."
        )
    first = next(name for name in _MODULES if method_named(name).obstacle(game) is None)
    return "sampled" if may_sample and first == "exact" and _sampling_is_cheaper(game) else first


def _sampling_is_cheaper(game: "Game") -> bool:
    from .exact import predictions_per_row
    from .game import MOST_DRAWS
    from .sampled import predictions_per_draw

    return 0 < MOST_DRAWS * predictions_per_draw(game.players) < predictions_per_row(game)
