"""The source of a diagnosis: the plan's groups, each summed by the bins of every input."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from .._base import check_size, interruptible, number_groups, stoppable
from .._engines import Engine, Frame, PolarsEngine, Reduction, Table, Term, reduced_names
from .._plan import Binning, Bins, Levels, Plan, Vector, WideValues
from .._stats import OF_NO_ROWS
from .._sums import OF_A_DIAGNOSIS, Quantity, Row
from .columns import StoredValues
from .input_sums import beside, input_columns, with_inputs
from .inputs import alias, load_inputs
from .query import QueryValues, as_matrix, sum_inputs
from .roles import load_rows
from .sums import Grouping, Source, Sums, added_up, aggregate

COMPILED_FROM = 2_000_000


def binned_source(plan: Plan, table: Table) -> Source:
    """Load the inputs beside their stored values."""
    wide, binning = plan.values, plan.binning
    assert binning is not None
    assert isinstance(wide, WideValues)
    assert not isinstance(wide.numbers, Vector)
    of_values = [each for each in plan.quantities if not each.of_input]
    replace(plan, quantities=of_values).check_shapes("block", "bin", where="binned inputs")
    binner = Binner(table.engine, binning)
    frame = load_inputs(plan, table, binning.inputs, wide.numbers, input_columns(plan.inputs))
    frame = binner.with_level_numbers(with_inputs(plan, table, frame))
    zero = plan.missing == "zero"
    values = BinnedValues(table, wide, zero, binner, summed_inputs=plan.inputs)
    return StoredValues(plan, table, frame, load_rows(plan, table), values)


@dataclass(frozen=True)
class BinnedValues(QueryValues):
    """SHAP values that stand beside their inputs."""

    binner: "Binner"

    def reduce(self, frame: Frame, grouping: Grouping) -> Sums:
        sums = self.binner.sums(frame, grouping._replace(of_inputs=()), {"mean": self.terms()})
        if sums.groups.is_empty():
            return sums
        whole = sum_inputs(self.table.engine, frame, grouping, self.summed_inputs)
        return beside(sums, whole, grouping)


@dataclass(frozen=True)
class Binner:
    """Sums values by the bins of their inputs. The engine stacks the features, and groups once."""

    engine: Engine
    binning: Binning

    @property
    def bins(self) -> Sequence[Bins]:
        """Those of each feature."""
        return self.binning.bins

    @property
    def _aliases(self) -> list[str]:
        return [alias(*each) for each in enumerate(self.binning.inputs)]

    def with_level_numbers(self, frame: Frame) -> Frame:
        """Replace each level of the loaded inputs by the number of its bin."""
        named = zip(self._aliases, self.bins, strict=True)
        coded = {x: _level_numbers(x, own) for x, own in named if isinstance(own, Levels)}
        return frame.with_columns(**coded) if coded else frame

    def sums(self, frame: Frame, grouping: Grouping, fields: Mapping[str, Sequence[Term]]) -> Sums:
        """`fields` has each feature's value under "mean", and any other fields of `Sampled`."""
        engine, large = self.engine, self.binning.rows * len(self.bins) >= COMPILED_FROM
        fused = tuple(grouping.quantities) == OF_A_DIAGNOSIS
        if fused and large and isinstance(engine, PolarsEngine):
            from .binned_kernel import sum_batches

            inputs = [engine.term("column", name) for name in self._aliases]
            work = partial(sum_batches, engine, frame, grouping, inputs, fields["mean"], self.bins)
            return interruptible(stoppable(work))

        def term(quantity: Quantity, value: Term, read: Callable[[str], Term]) -> Term:
            weight = read("weight") if grouping.weighted else None
            return quantity.term(Row(read, value, input=read("own")), weight)

        amounts = {x: [engine.term("column", f"amount_{x}")] for x in ("mean", *grouping.of_draws)}
        reductions = {
            each.name: Reduction(each.reduction, amounts[each.of_draws], partial(term, each))
            for each in grouping.quantities
            if each.of is not None
        }
        by_bin = grouping._replace(by=[*grouping.by, "bin"])
        stacked = self._stacked(frame, {f"amount_{x}": fields[x] for x in amounts})
        lines = aggregate(engine, stacked, by_bin, len(grouping.quantities), reductions)
        return Sums(lines) if lines.is_empty() else self._side_by_side(lines, grouping)

    def _stacked(self, frame: Frame, amounts: Mapping[str, Sequence[Term]]) -> Frame:
        """A line per row and feature: its `bin` among all, its `own` input and its amounts."""
        engine, first = self.engine, 0
        lists: dict[str, list[Term]] = {"bin": [], "own": []}
        for name, bins in zip(self._aliases, self.bins, strict=True):
            own = engine.term("column", name)
            if isinstance(bins, Levels):
                lists["bin"].append(own + first)
                lists["own"].append(engine.term("column", "nothing"))
            else:
                lists["bin"].append(engine.term("bin", own, bins.edges) + first)
                lists["own"].append(engine.term("finite_or_zero", own - bins.centre))
            first += len(bins)
        frame = frame.with_columns(nothing=nw.lit(0.0, nw.Float64))
        stacks = {name: engine.term("list", *each) for name, each in {**lists, **amounts}.items()}
        return engine.unnest(frame, stacks)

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
