"""A model made ready for one table, so that any engine can have its rows explained in batches."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from .._base import MAX_FEATURES, RegimelensError, check_limit
from .._engines import BatchFunction, Frame, MemoryTable, Table, open_table
from .._plan import Column, Input, ModelValues, Scoring, input_at, scoring_of
from .._stats import Floats, Sampled
from .._sums import DRAWN, GIVEN, About
from ..shapley._internal import TUNING_ROWS, Explainer, input_names, native, prepare, read_rows
from .labels import find_label
from .sampling import with_draw

# A lazy background is fetched, so a larger one is cut to a sample of this many rows.
_MOST_BACKGROUND_ROWS = 100_000
_TRIAL_ROWS = 16

Advance = Callable[[float], None]
Reader = Callable[[pl.DataFrame], Any]


def ignore(rows: float) -> None:
    """Stands in for a progress bar where rows are explained in another process."""


@dataclass(frozen=True)
class TableExplainer:
    """An explainer and the table of its inputs.

    Attributes:
        positions: The model's inputs among the table's columns.
        held: Those inputs in the caller's own library, if they are in memory. The model then gets
            them from there, with the types that it was fitted on.
        drawn: Whether the background was drawn from the table.
        trial: The first rows of inputs that are not in memory.
    """

    explainer: Explainer
    table: Table
    positions: Sequence[int]
    held: Any
    drawn: bool
    trial: Any = None

    @classmethod
    def of(
        cls, values: ModelValues, table: Table, *, for_sums: bool = False, background_rows: int = 0
    ) -> Self:
        """Read the model, and fix one background before any batch runs.

        Values that are only `for_sums` may be the classes' added magnitudes, or sampled unasked.
        With `background_rows`, so many are drawn even for a model that could do without.
        """
        positions = _input_positions(values, table)
        options = {"groups": values.groups, "output": values.output, "method": values.method}
        options |= {"may_sum": for_sums, "may_sample": for_sums}
        background, background_table = values.background, open_table(values.background)
        if background_table is not None and not isinstance(background_table, MemoryTable):
            background = _fetch_background(background_table, _names(table, positions))
        held = table.inputs(positions) if isinstance(table, MemoryTable) else None
        count = len(positions) or max(getattr(held, "shape", ())[1:], default=0)
        check_limit(count, MAX_FEATURES, "inputs", "Check that rows and columns are not swapped.")
        if background_rows:
            background = _drawn(table, positions, held, background_rows)
        trial = None
        if held is None:
            trial = _fetch(table, positions, _load(table, positions).head(_TRIAL_ROWS))
        if values.once and values.once.explainer:
            return cls(values.once.explainer, table, positions, held, values.once.drawn, trial)
        if held is not None:
            explainer = prepare(values.model, held, background=background, **options)
            explainer.check_labels(held)
        else:
            assert trial is not None
            # Without a sample, the batches are brought into the library of the background.
            sample = trial if background_table is None else None
            explainer = prepare(
                values.model, sample, columns=trial.columns, background=background, **options
            )
            explainer.check_labels(trial, partial(find_label, table, positions))
        if drawn := explainer.needs_background:
            rows = _drawn(table, positions, held, explainer.background_rows)
            if not rows.shape[0]:
                raise RegimelensError("The input has no rows.")
            explainer = explainer.with_background(rows)
        if held is None and not explainer.is_costly:
            # An engine would wrap a refusal of these columns in its own error, and raise it later.
            explainer.values(trial)
        return cls(explainer, table, positions, held, drawn or bool(background_rows), trial)

    def tuned(self, rows: pl.DataFrame | None = None) -> Self:
        """Choose the draws of sampled values: on a batch of `columns`, or on rows drawn here."""
        if not self.explainer.is_sampled:
            return self
        if rows is None:
            inputs = _drawn(self.table, self.positions, self.held, TUNING_ROWS)
        else:
            inputs = self.reader()(rows)
        return replace(self, explainer=self.explainer.tuned(inputs))

    def limit_rows(self) -> None:
        """Refuse a lazy frame whose rows are too costly to explain, which no batch could tell."""
        if self.held is None and self.explainer.is_costly:
            rows = self.table.load({"any": self.positions[0]}).select(nw.len())
            self.explainer.limit(self.table.engine.collect(rows).item())

    @property
    def about(self) -> About:
        """How the values are made."""
        explainer = self.explainer
        facts = {
            "method": explainer.method,
            "scale": explainer.scale,
            "output": explainer.output,
            "fingerprint": explainer.fingerprint,
            "background_id": explainer.background_id,
            # The base value tells a retrained model, or one with another background, from this one.
            "model": f"{explainer.description}, base value {explainer.base_value:.6g}",
        }
        if self.drawn:
            facts["background"] = f"{DRAWN}, with base value {explainer.base_value:.9g}"
        elif explainer.background_id is not None:
            facts["background"] = GIVEN
        return About.of(facts)

    def inputs(self) -> list[Input]:
        """The input of each feature that is named like one, as all are that are no group."""
        explainer, table, positions = self.explainer, self.table, self.positions
        if not positions and isinstance(table, MemoryTable):
            positions = table.array_inputs()
        columns = dict(zip(explainer.columns, positions, strict=False))
        named = ((j, columns[name]) for j, name in enumerate(explainer.players) if name in columns)
        found = [own for feature, position in named if (own := input_at(table, feature, position))]
        return self.with_labels(found, explainer.players)

    def with_labels(self, inputs: Sequence[Input], features: Sequence[str]) -> list[Input]:
        """Say which inputs of these features the model takes as labels, and which it knows."""
        by_position = self.explainer.known_labels(self.trial if self.held is None else self.held)
        known = {self.explainer.columns[position]: own for position, own in by_position.items()}
        return [
            each._replace(is_label=True, known=known[features[each.feature]])
            if features[each.feature] in known
            else each
            for each in inputs
        ]

    @property
    def columns(self) -> dict[str, int]:
        """What a scan must load for `function`, beside `position`."""
        return _aliases(self.positions) if self.held is None else {}

    def scoring(self, about: About, outcome: Column | None) -> Scoring | None:
        """How the values make a prediction, on the scale that `about` gives them, if they do."""
        explainer = self.explainer
        if not explainer.is_signed:
            if outcome:
                raise RegimelensError(
                    "The sum of the classes' magnitudes is no prediction, so it cannot be set "
                    "against the outcomes. Pick a class."
                )
            return None
        rivals = bool(outcome) and explainer.has_rivals and about.scale == explainer.scale
        base = float(explainer.base_value)
        return scoring_of(about, base, outcome, explainer.classes, rivals=rivals)

    def reader(self) -> Reader:
        """From a batch that begins with `columns`, or has positions in memory, to the inputs."""
        if self.held is None:
            return partial(_renamed, _names(self.table, self.positions))
        rows = read_rows(self.held, "X", least=0)
        return lambda batch: native(rows[_positions(batch)])

    def function(self, advance: Advance = ignore) -> BatchFunction:
        """From such a batch to its SHAP values."""
        return partial(_values, self.explainer, self.reader(), advance)

    @property
    def fields(self) -> Sequence[str]:
        """What `summands` gives of each feature, in order."""
        return Sampled._fields if self.explainer.is_sampled else Sampled._fields[:1]

    def summands(self, advance: Advance = ignore) -> BatchFunction:
        """From such a batch, with `position`, to all features' values of each of the `fields`."""
        if self.explainer.is_sampled:
            return partial(_estimates, self.explainer, self.reader(), advance)
        return self.function(advance)

    def digests(self, batch: pl.DataFrame) -> Floats:
        """A positive number for each row of such a batch, which only equal inputs share."""
        seeds = self.explainer.seeds(self.reader()(batch))
        return (seeds >> np.uint64(12)).astype(np.float64) + 1

    def with_rivals(self, function: BatchFunction) -> BatchFunction:
        """The same function with a last column for `Explainer.rivals`."""
        return partial(_with_rivals, self.explainer, self.reader(), function)


def _input_positions(values: ModelValues, table: Table) -> Sequence[int]:
    """The columns that the model names, or else those that it takes in order."""
    candidates = dict(zip(_names(table, values.candidates), values.candidates, strict=True))
    named = input_names(values.model, list(candidates)) if candidates else None
    return values.inputs if named is None else [candidates[name] for name in named]


def _fetch_background(table: Table, inputs: Collection[str]) -> Any:
    """Bring a lazy background into memory: the model's inputs, or all if it names none of them."""
    wanted = set(inputs)
    positions = [position for position in table.own if str(table.names[position]) in wanted]
    return _drawn(table, positions or table.own, None, _MOST_BACKGROUND_ROWS)


def _names(table: Table, positions: Sequence[int]) -> list[str]:
    return [str(table.names[position]) for position in positions]


def _values(explainer: Explainer, read: Reader, advance: Advance, batch: pl.DataFrame) -> Floats:
    return explainer.values(read(batch), advance=advance)


def _estimates(explainer: Explainer, read: Reader, advance: Advance, batch: pl.DataFrame) -> Floats:
    # Equal rows must not share their draws, or their noise would never average out.
    rows = read(batch)
    seeds = explainer.seeds(rows) + _positions(batch).astype(np.uint64)
    return np.hstack(explainer.estimates(rows, seeds, advance=advance))


def _with_rivals(
    explainer: Explainer, read: Reader, function: BatchFunction, batch: pl.DataFrame
) -> Floats:
    return np.column_stack([function(batch), explainer.rivals(read(batch))])


def _renamed(names: list[str], batch: pl.DataFrame) -> pl.DataFrame:
    named = pl.DataFrame(batch.get_columns()[: len(names)])
    named.columns = names
    return named


def _positions(rows: pl.DataFrame) -> Any:
    return rows["position"].to_numpy().astype(np.intp)


def _aliases(positions: Sequence[int]) -> dict[str, int]:
    return {f"input{j}": position for j, position in enumerate(positions)}


def _load(table: Table, positions: Sequence[int]) -> Frame:
    return table.load(_aliases(positions), numbered=True)


def _fetch(table: Table, positions: Sequence[int], rows: Frame) -> pl.DataFrame:
    found = table.engine.collect(rows.select(*_aliases(positions)))
    found.columns = _names(table, positions)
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
