"""The game whose players are the inputs: each takes its values from one regime or the other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from .._base import RegimelensError, listing, option, progress
from .._plan import Binned, Combination, Plan
from .._scan import TableExplainer
from .._stats import Bools, Dependence, Estimate, Floats, Split, contributions
from ..shapley import from_table
from ..shapley._internal import frame_of, is_sparse, native, read_rows
from .sample import Sample

OTHERS = "(other inputs)"
PAIRS, MOST_PLAYERS = 500, 6
# Each row of sampled values takes hundreds of predictions.
_SAMPLED_PAIRS = 200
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
        inputs: Those that are diagnosed.
        plan: Says how rows depend on each other.
    """

    model: TableExplainer
    inputs: Sequence[Binned]
    plan: Plan

    @property
    def features(self) -> list[str]:
        """The names of those inputs and groups."""
        return [each.name for each in self.inputs]

    @cached_property
    def _columns(self) -> dict[str, list[str]]:
        """The columns of each."""
        return {
            each.name: [x.name for x in each.members]
            if isinstance(each, Combination)
            else [each.name]
            for each in self.inputs
        }

    def check(self, rows: pl.DataFrame, stored: Floats, regime: str) -> None:
        """Raise unless the model gives these rows the SHAP values that they came with."""
        values = self._by_feature(self.model.explainer.values(self._inputs(rows)))
        error = np.nansum(np.abs(values - stored), axis=0)
        if (off := error > _TOLERANCE * np.nansum(np.abs(stored)) / len(error)).any():
            raise RegimelensError(
                f"The model does not give the SHAP values that regime {regime!r} holds for "
                f"{listing(np.array(self.features)[off])}. Pass the {option('model')} and the "
                f"{option('background')} that made them, or leave out the model, which only the "
                "sources need."
            )

    def sources(self, first: Sample, second: Sample, split: Split) -> Sources:
        """Exact Shapley values of the inputs that moved most, and of all the others as one."""
        explainer = self.model.explainer
        count = min(
            _SAMPLED_PAIRS if explainer.is_sampled else PAIRS,
            max(len(first.rows), len(second.rows)),
        )
        a, b = first.draw(count), second.draw(count)
        columns = explainer.columns
        feature_of = {column: name for name, own in self._columns.items() for column in own}
        owners = [feature_of.get(column) for column in columns]
        # Rounding must not break a tie between distances.
        order = np.argsort(-split.distance.round(9), kind="stable")
        movers = [self.inputs[j].name for j in order if self.inputs[j].name in owners]
        if len(movers) > MOST_PLAYERS + 1 or None in owners:
            movers = [*movers[:MOST_PLAYERS], OTHERS]
        player = np.array([movers.index(x if x in movers else OTHERS) for x in owners])
        from_second = (np.arange(2 ** len(movers))[:, None] >> player & 1).astype(bool)

        both = read_rows(self._inputs(pl.concat([a, b])), "The inputs")
        explainer.limit(len(from_second) * count)
        step = max(_CELLS_AT_ONCE // (count * len(columns)), 1)
        table, arms = np.empty((len(from_second), count, len(self.inputs))), []
        with progress("Sources", len(table) * count) as bar:
            for start in range(0, len(table), step):
                rows = _mixed(both, from_second[start : start + step])
                sizes, arm = self._magnitudes(rows, count, bar.update)
                table[start : start + step] = sizes.reshape(-1, *table.shape[1:])
                arms.append(arm.reshape(-1, *table.shape[1:]).mean(axis=1))
        by_pair = from_table(table).swapaxes(0, 1)
        margins = [
            Dependence(rows[name].cast(pl.Float64).to_numpy(), in_time=name == "time")
            for margin in self.plan.margins
            if margin.basis != "rows"
            for name in ["time" if margin is self.plan.slices else "unit"]
            for rows in (a, b)
        ]
        # A contribution is a mean of differences between two coalitions, each with its bracket.
        found, bracket = contributions(by_pair, split.change, margins), 2 * np.vstack(arms).mean(0)
        return Sources(movers, found._replace(bracket=found.bracket + bracket))

    def _inputs(self, rows: pl.DataFrame) -> Any:
        """The model's inputs in some rows of a sample."""
        return self.model.reader()(rows.select(*self.model.columns, "position"))

    def _magnitudes(
        self, rows: Any, pairs: int, advance: Callable[[float], None]
    ) -> tuple[Floats, Floats]:
        """Those of the mixed rows' values, and the longer arm of their brackets."""
        explainer = self.model.explainer
        if not explainer.is_sampled:
            values = self._by_feature(explainer.values(rows, advance=advance))
            return np.abs(values), np.zeros_like(values)
        # A pair has the same draws in every coalition, so most of their noise cancels.
        seeds = np.arange(rows.shape[0], dtype=np.uint64) % np.uint64(pairs)
        found = explainer.estimates(rows, seeds, advance=advance)
        return self._by_feature(found.size), self._by_feature(found.below)

    def _by_feature(self, values: Floats) -> Floats:
        """From a column for each player. A group is one of those, or else its members are."""
        members = self.model.explainer.members
        players = list(members)
        parts = [
            [x] if members.get(x) and {*members[x]} == {*own} else own
            for x, own in self._columns.items()
        ]
        if unknown := [name for own in parts for name in own if name not in members]:
            raise RegimelensError(
                f"The model has no input {listing(unknown)}. Its inputs are {listing(players)}. "
                f"Name those to diagnose with {option('features')}."
            )
        return np.column_stack([values[:, [*map(players.index, own)]].sum(axis=1) for own in parts])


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
