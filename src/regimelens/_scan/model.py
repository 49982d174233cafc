"""A model made ready for one table, so that any engine can have its rows explained in batches."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from .._base.errors import RegimelensError
from .._base.limits import MAX_FEATURES, check_limit
from .._engines.memory import MemoryTable
from .._engines.opening import open_table
from .._engines.protocol import BatchFunction, Frame
from .._engines.table import Table
from .._plan.model import ModelValues
from .._stats.moments import Floats
from .._sums.about import DRAWN, GIVEN, About
from ..shapley._internal import Explainer, input_names, native, prepare, read_rows
from .labels import find_label
from .sampling import with_draw

# The rows of a default background. A linear model needs only their means.
BACKGROUND_ROWS = {"linear": 100_000, "exact": 100}
_TRIAL_ROWS = 16


@dataclass(frozen=True)
class TableExplainer:
    """An explainer and the table of its inputs.

    Attributes:
        positions: The model's inputs among the table's columns.
        held: Those inputs in the caller's own library, if they are in memory. The model then gets
            them from there, with the types that it was fitted on.
        drawn: Whether the background was drawn from the table.
    """

    explainer: Explainer
    table: Table
    positions: Sequence[int]
    held: Any
    drawn: bool

    @classmethod
    def of(cls, values: ModelValues, table: Table) -> Self:
        """Read the model, and fix one background before any batch runs."""
        names = {str(table.names[position]): position for position in values.candidates}
        known = input_names(values.model, list(names)) if names else None
        positions = values.inputs if known is None else [names[name] for name in known]
        options = {"groups": values.groups, "output": values.output, "method": values.method}
        background = values.background
        if (other := open_table(background)) is not None and not isinstance(other, MemoryTable):
            wanted = {str(table.names[position]) for position in positions}
            own = [position for position in other.own if str(other.names[position]) in wanted]
            background = _drawn(other, own or other.own, None, BACKGROUND_ROWS["linear"])
        held = table.inputs(positions) if isinstance(table, MemoryTable) else None
        count = len(positions) or max(getattr(held, "shape", ())[1:], default=0)
        check_limit(count, MAX_FEATURES, "inputs", "Check that rows and columns are not swapped.")
        if held is None and other is not None:
            # Batches then come in the library of the background.
            columns = [str(table.names[position]) for position in positions]
            explainer = prepare(values.model, columns=columns, background=background, **options)
        else:
            first = (
                _fetch(table, positions, _load(table, positions).head(1)) if held is None else held
            )
            explainer = prepare(values.model, first, background=background, **options)
        if held is None:
            trial = _fetch(table, positions, _load(table, positions).head(_TRIAL_ROWS))
            explainer.check_labels(trial, partial(find_label, table, positions))
        else:
            explainer.check_labels(held)
        if drawn := explainer.needs_background:
            rows = _drawn(table, positions, held, BACKGROUND_ROWS[explainer.method])
            if not rows.shape[0]:
                raise RegimelensError("The input has no rows.")
            explainer = explainer.with_background(rows)
        if held is None and explainer.method != "exact":
            # An engine would wrap a refusal of these columns in its own error, and raise it later.
            explainer.values(trial)
        return cls(explainer, table, positions, held, drawn)

    def limit_rows(self) -> None:
        """Refuse a lazy frame whose rows are too costly to explain, which no batch could tell."""
        if self.held is None and self.explainer.method == "exact":
            rows = self.table.load({"any": self.positions[0]}).select(nw.len())
            self.explainer.limit(self.table.engine.collect(rows).item())

    @property
    def about(self) -> About:
        """How the values are made."""
        own = self.explainer
        facts = {"method": own.method, "scale": own.scale, "output": own.output}
        facts |= {"fingerprint": own.fingerprint, "background_id": own.background_id}
        if self.drawn:
            facts["background"] = f"{DRAWN}, with base value {own.base_value:.9g}"
        elif own.method != "tree_path_dependent":
            facts["background"] = GIVEN
        # The base value tells a retrained model, or one with another background, from this one.
        return About.of(facts | {"model": f"{own.description}, base value {own.base_value:.6g}"})

    @property
    def columns(self) -> dict[str, int]:
        """What a scan must load for `function`, beside `position`."""
        return _aliases(self.positions) if self.held is None else {}

    def function(self, advance: Callable[[float], None] | None = None) -> BatchFunction:
        """From a batch of `columns`, or of positions in memory, to its SHAP values."""
        if self.held is None:
            names = [str(self.table.names[position]) for position in self.positions]
            return partial(_explain_batch, self.explainer, names, advance)
        rows = read_rows(self.held, "X", least=0)
        return lambda batch: _explain(self.explainer, advance, native(rows[_positions(batch)]))


def _explain(explainer: Explainer, advance: Any, rows: Any) -> Floats:
    return explainer.values(rows, advance=advance) if advance else explainer.values(rows)


def _explain_batch(
    explainer: Explainer, names: list[str], advance: Any, batch: pl.DataFrame
) -> Floats:
    named = batch.clone()
    named.columns = names
    return _explain(explainer, advance, named)


def _positions(rows: pl.DataFrame) -> Any:
    return rows["position"].to_numpy().astype(np.intp)


def _aliases(positions: Sequence[int]) -> dict[str, int]:
    return {f"input{j}": position for j, position in enumerate(positions)}


def _load(table: Table, positions: Sequence[int]) -> Frame:
    return table.load(_aliases(positions), numbered=True)


def _fetch(table: Table, positions: Sequence[int], rows: Frame) -> pl.DataFrame:
    found = table.engine.collect(rows.select(*_aliases(positions)))
    found.columns = [str(table.names[position]) for position in positions]
    return found


def _drawn(table: Table, positions: Sequence[int], held: Any, most: int) -> Any:
    """All the rows if they are few, else a seeded sample: the same ones in memory or not."""
    if held is None:
        rows = _load(table, positions)
    else:
        numbers = pl.LazyFrame({"position": np.arange(held.shape[0], dtype=np.uint64)})
        rows = nw.from_native(numbers)
    chosen = with_draw(rows).sort("draw", "position").head(most).sort("position")
    if held is None:
        return _fetch(table, positions, chosen)
    return native(read_rows(held, "X", least=0)[_positions(table.engine.collect(chosen))])
