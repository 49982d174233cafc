"""The scan of a diagnosis: the plan's groups, each summed by the bins of every input."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from .._base.errors import option
from .._base.interrupts import interruptible, stoppable
from .._base.limits import MAX_SUMS, check_limit, check_size
from .._engines.polars import PolarsEngine
from .._engines.protocol import Aggregate, Frame, Term
from .._engines.table import Table
from .._plan.columns import Column
from .._plan.plan import Plan
from .._plan.schema import Vector
from .._plan.wide import WideValues
from .._stats.bins import SUMS_PER_BIN, BinSums
from .._stats.blocks import FEWEST_BLOCKS
from .._sums.record import Record
from .frames import check_finite, reduce_rows
from .inputs import Bins, Levels, alias, load_inputs
from .query import QueryValues
from .results import to_record
from .roles import load_rows
from .sums import Grouping, Sums, added_up, aggregate, number_groups

COMPILED_FROM = 2_000_000


def scan_bins(
    plan: Plan,
    table: Table,
    outline: Table,
    inputs: Sequence[Column],
    bins: Sequence[Bins],
    sizes: Sequence[int],
) -> Record:
    """A record whose `absolute` holds the `BinSums` side by side, each under its feature's name.

    The blocks are settled on `outline`, which has the same roles and may be quicker to read.
    """
    wide = plan.values
    assert isinstance(wide, WideValues)
    assert not isinstance(wide.numbers, Vector)
    names = [name for name, own in zip(wide.features, bins, strict=True) for _ in range(len(own))]
    width = SUMS_PER_BIN * len(names)
    remedy = f"Use fewer regimes, fewer {option('bins')} or fewer {option('features')}."
    check_limit(2 * FEWEST_BLOCKS * len(sizes) * width, MAX_SUMS, "sums by block and bin", remedy)
    frame = load_inputs(plan, table, inputs, wide.numbers)
    named = {alias(j, column): bins[j] for j, column in enumerate(inputs)}
    if coded := {x: _level_numbers(x, own) for x, own in named.items() if isinstance(own, Levels)}:
        frame = frame.with_columns(**coded)
    large = sum(sizes) * len(inputs) >= COMPILED_FROM
    values = BinnedValues(table, wide, plan.missing == "zero", inputs, bins, large)
    sums = reduce_rows(plan, table, frame, load_rows(plan, outline), values, width)
    record = replace(to_record(plan, table, sums), features=names * SUMS_PER_BIN)
    check_finite(record, values, frame, "inputs or values")
    return record.settled()


@dataclass(frozen=True)
class BinnedValues(QueryValues):
    """SHAP values beside their inputs. The engine stacks the features, and groups once."""

    inputs: Sequence[Column]
    bins: Sequence[Bins]
    large: bool

    def reduce(self, frame: Frame, grouping: Grouping) -> Sums:
        engine = self.table.engine
        if self.large and isinstance(engine, PolarsEngine):
            from .binned_kernel import sum_batches

            inputs = [engine.term("column", alias(*each)) for each in enumerate(self.inputs)]
            work = partial(sum_batches, engine, frame, grouping, inputs, self.terms(), self.bins)
            return interruptible(stoppable(work))
        x, value, weight = (engine.term("column", name) for name in ("own", "amount", "weight"))
        summed = {
            "x": x,
            "squares": x * x,
            "signed": value,
            "absolute": value.abs(),
            "products": x * value.abs(),
        }
        terms = {
            f"sum_{name}": Aggregate("sum", term * weight if grouping.weighted else term)
            for name, term in summed.items()
        }
        by_bin = grouping._replace(by=[*grouping.by, "bin"])
        lines = aggregate(engine, self._stacked(frame), by_bin, SUMS_PER_BIN, terms)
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
        check_size(sums=len(groups) * bins * SUMS_PER_BIN)
        weight = "total_weight" if grouping.weighted else "n_rows"
        columns = {"rows": "n_rows", "weight": weight}
        sums = np.zeros((len(groups), SUMS_PER_BIN, bins))
        line, place = lines["line"].to_numpy(), lines["bin"].to_numpy()
        for depth, name in enumerate(BinSums._fields):
            sums[line, depth, place] = lines[columns.get(name, f"sum_{name}")].cast(pl.Float64)
        return Sums(groups, {"absolute": sums.reshape(len(groups), -1)})


def _level_numbers(name: str, bins: Levels) -> nw.Expr:
    level, others = nw.col(name), len(bins.codes)
    number = nw.lit(others, nw.Int32)
    if others:
        places = list(range(others))
        number = level.replace_strict(bins.codes, places, default=others, return_dtype=nw.Int32)
    return nw.when(level.is_null()).then(others + 1).otherwise(number).cast(nw.Int32)
