"""The game whose players are the inputs: each takes its values from one regime or the other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from .._base import RegimelensError, listing, option, progress
from .._plan import Plan
from .._scan import TableExplainer
from .._stats import Bools, Dependence, Estimate, Floats, Split, contributions
from ..shapley import from_table
from ..shapley._internal import frame_of, is_sparse, native, read_rows
from .sample import Sample

OTHERS = "(other inputs)"
PAIRS, MOST_PLAYERS = 500, 6
_CELLS_AT_ONCE = 500_000
# Stored SHAP values may have been rounded. Those of another model are further off than this.
_TOLERANCE = 0.01


class Sources(NamedTuple):
    """The players, and their contributions to each feature's change: players × features."""

    names: Sequence[str]
    contributions: Estimate


@dataclass(frozen=True)
class Mixer:
    """A model, ready to explain rows whose inputs come from two regimes.

    Attributes:
        model: The one that made the SHAP values, or its equal.
        features: The inputs that are diagnosed.
        plan: Says how rows depend on each other.
    """

    model: TableExplainer
    features: Sequence[str]
    plan: Plan

    def check(self, rows: pl.DataFrame, stored: Floats, regime: str) -> None:
        """Raise unless the model gives these rows the SHAP values that they came with."""
        error = np.nansum(np.abs(self._values(self._inputs(rows)) - stored), axis=0)
        if (off := error > _TOLERANCE * np.nansum(np.abs(stored)) / len(error)).any():
            raise RegimelensError(
                f"The model does not give the SHAP values that regime {regime!r} holds for "
                f"{listing(np.array(self.features)[off])}. Pass the {option('model')} and the "
                f"{option('background')} that made them, or leave out the model, which only the "
                "sources need."
            )

    def sources(self, first: Sample, second: Sample, split: Split) -> Sources:
        """Exact Shapley values of the inputs that moved most, and of all the others as one."""
        count = min(PAIRS, max(len(first.rows), len(second.rows)))
        a, b = first.draw(count), second.draw(count)
        columns = self.model.explainer.columns
        # Rounding must not break a tie between distances.
        order = np.argsort(-split.distance.round(9), kind="stable")
        movers = [self.features[j] for j in order if self.features[j] in columns]
        if len(columns) > MOST_PLAYERS + 1 or len(movers) < len(columns):
            movers = [*movers[:MOST_PLAYERS], OTHERS]
        player = np.array([movers.index(x if x in movers else OTHERS) for x in columns])
        from_second = (np.arange(2 ** len(movers))[:, None] >> player & 1).astype(bool)

        both = read_rows(self._inputs(pl.concat([a, b])), "The inputs")
        self.model.explainer.limit(len(from_second) * count)
        step = max(_CELLS_AT_ONCE // (count * len(columns)), 1)
        table = np.empty((len(from_second), count, len(self.features)))
        with progress("Sources", len(table) * count) as bar:
            for start in range(0, len(table), step):
                values = self._values(_mixed(both, from_second[start : start + step]), bar.update)
                table[start : start + step] = np.abs(values).reshape(-1, *table.shape[1:])
        by_pair = from_table(table).swapaxes(0, 1)
        margins = [
            Dependence(rows[name].cast(pl.Float64).to_numpy(), in_time=name == "time")
            for margin in self.plan.margins
            if margin.basis != "rows"
            for name in ["time" if margin is self.plan.slices else "unit"]
            for rows in (a, b)
        ]
        return Sources(movers, contributions(by_pair, split.change, margins))

    def _inputs(self, rows: pl.DataFrame) -> Any:
        """The model's inputs in some rows of a sample."""
        model = self.model
        if model.held is not None:
            return native(read_rows(model.held, "X")[rows["position"].to_numpy().astype(np.intp)])
        names = (str(model.table.names[position]) for position in model.positions)
        return pl.DataFrame(list(map(pl.Series.alias, rows.select(*model.columns), names)))

    def _values(self, rows: Any, advance: Callable[[float], None] = lambda rows: None) -> Floats:
        players = self.model.explainer.players
        if unknown := [name for name in self.features if name not in players]:
            raise RegimelensError(
                f"The model has no input {listing(unknown)}. Its inputs are {listing(players)}. "
                f"Name those to diagnose with {option('features')}."
            )
        values = self.model.explainer.values(rows, advance=advance)
        return values[:, [players.index(name) for name in self.features]]


def _mixed(both: Any, from_second: Bools) -> Any:
    """For each coalition in turn, every pair's row. `both` has the first rows above the second."""
    count = both.shape[0] // 2
    taken = (from_second[:, None, :] * count + np.arange(count)[:, None]).reshape(-1, both.shape[1])
    if not isinstance(both, nw.DataFrame):
        return np.take_along_axis(both.toarray() if is_sparse(both) else both, taken, axis=0)
    columns = {
        name: nw.maybe_reset_index(both.get_column(name)[taken[:, j]])
        for j, name in enumerate(both.columns)
    }
    return native(frame_of(columns))
