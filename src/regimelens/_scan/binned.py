"""The source of a diagnosis: the plan's groups, each summed by the bins of every input."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from .._base import check_size, interruptible, number_groups, stoppable
from .._engines import Frame, PolarsEngine, Reduction, Table, Term, reduced_names
from .._plan import Bins, Column, Levels, Plan, Vector, WideValues
from .._stats import OF_NO_ROWS
from .._sums import OF_A_DIAGNOSIS, Quantity, Row
from .columns import StoredValues
from .input_sums import beside, input_columns, with_inputs
from .inputs import alias, load_inputs
from .query import QueryValues, as_matrix, sum_inputs
from .roles import load_rows
from .sums import Grouping, Source, Sums, added_up, aggregate

COMPILED_FROM = 2_000_000


def binned_source(plan: Plan, table: Table, outline: Table) -> Source:
    """Load the inputs beside their values. The blocks are settled on `outline`."""
    wide, binning = plan.values, plan.binning
    assert binning is not None
    assert isinstance(wide, WideValues)
    assert not isinstance(wide.numbers, Vector)
    of_values = [each for each in plan.quantities if not each.of_input]
    replace(plan, quantities=of_values).check_shapes("block", "bin", where="binned inputs")
    inputs, bins, rows = binning
    frame = load_inputs(plan, table, inputs, wide.numbers, input_columns(plan.inputs))
    frame = with_inputs(plan, table, frame)
    named = {alias(j, column): bins[j] for j, column in enumerate(inputs)}
    if coded := {x: _level_numbers(x, own) for x, own in named.items() if isinstance(own, Levels)}:
        frame = frame.with_columns(**coded)
    large = rows * len(inputs) >= COMPILED_FROM
    zero = plan.missing == "zero"
    values = BinnedValues(table, wide, zero, inputs, bins, large, summed_inputs=plan.inputs)
    return StoredValues(plan, table, frame, load_rows(plan, outline), values)


@dataclass(frozen=True)
class BinnedValues(QueryValues):
    """SHAP values beside their inputs. The engine stacks the features, and groups once."""

    inputs: Sequence[Column]
    bins: Sequence[Bins]
    large: bool

    def reduce(self, frame: Frame, grouping: Grouping) -> Sums:
        sums = self._by_bin(frame, grouping._replace(of_inputs=()))
        if sums.groups.is_empty():
            return sums
        whole = sum_inputs(self.table.engine, frame, grouping, self.summed_inputs)
        return beside(sums, whole, grouping)

    def _by_bin(self, frame: Frame, grouping: Grouping) -> Sums:
        engine = self.table.engine
        fused = tuple(grouping.quantities) == OF_A_DIAGNOSIS
        if fused and self.large and isinstance(engine, PolarsEngine):
            from .binned_kernel import sum_batches

            inputs = [engine.term("column", alias(*each)) for each in enumerate(self.inputs)]
            work = partial(sum_batches, engine, frame, grouping, inputs, self.terms(), self.bins)
            return interruptible(stoppable(work))

        def term(quantity: Quantity, value: Term, read: Callable[[str], Term]) -> Term:
            weight = read("weight") if grouping.weighted else None
            return quantity.term(Row(read, value, input=read("own")), weight)

        amount = [engine.term("column", "amount")]
        reductions = {
            quantity.name: Reduction(quantity.reduction, amount, partial(term, quantity))
            for quantity in grouping.quantities
            if quantity.of is not None
        }
        by_bin = grouping._replace(by=[*grouping.by, "bin"])
        breadth = len(grouping.quantities)
        lines = aggregate(engine, self._stacked(frame), by_bin, breadth, reductions)
        return Sums(lines) if lines.is_empty() else self._side_by_side(lines, grouping)

    def _stacked(self, frame: Frame) -> Frame:
        """A line per row and feature: its `bin` among all, its `own` input and its `amount`."""
        engine, first = self.table.engine, 0
        lists: dict[str, list[Term]] = {"bin": [], "own": [], "amount": self.terms()}
        for index, (column, bins) in enumerate(zip(self.inputs, self.bins, strict=True)):
            own = engine.term("column", alias(index, column))
            if isinstance(bins, Levels):
                lists["bin"].append(own + first)
                lists["own"].append(engine.term("column", "nothing"))
            else:
                lists["bin"].append(engine.term("bin", own, bins.edges) + first)
                lists["own"].append(engine.term("finite_or_zero", own - bins.centre))
            first += len(bins)
        frame = frame.with_columns(nothing=nw.lit(0.0, nw.Float64))
        return engine.unnest(frame, {k: engine.term("list", *each) for k, each in lists.items()})

    def _side_by_side(self, lines: pl.DataFrame, grouping: Grouping) -> Sums:
        lines = lines.with_columns(line=number_groups(lines, grouping.by))
        # Each row is in just one of the first feature's bins.
        first = lines.filter(pl.col("bin") < len(self.bins[0]))
        groups = added_up(first, grouping._replace(by=["line", *grouping.by]))
        bins = sum(map(len, self.bins))
        check_size(sums=len(groups) * bins * len(grouping.quantities))
        line, place = lines["line"].to_numpy(), lines["bin"].to_numpy()
        matrices = {}
        for quantity in grouping.quantities:
            (column,) = reduced_names(quantity.name, 1)
            if quantity.of is None:  # The tallies have the rows and their weight already.
                column = "total_weight" if quantity.weighted and grouping.weighted else "n_rows"
            matrix = np.full((len(groups), bins), OF_NO_ROWS[quantity.merge])
            matrix[line, place] = as_matrix(lines.select(column), quantity).ravel()
            matrices[quantity.name] = matrix
        return Sums(groups, matrices)


def _level_numbers(name: str, bins: Levels) -> nw.Expr:
    level, others = nw.col(name), len(bins.codes)
    number = nw.lit(others, nw.Int32)
    if others:
        places = list(range(others))
        number = level.replace_strict(bins.codes, places, default=others, return_dtype=nw.Int32)
    return nw.when(level.is_null()).then(others + 1).otherwise(number).cast(nw.Int32)
