"""The source of SHAP values that stand in the table: wide, long, or beside their binned inputs."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import narwhals.stable.v2 as nw
import numpy as np

from .._base import (
    MAX_REGIMES,
    MAX_SUMS,
    RegimelensError,
    RereadError,
    TooManyGroupsError,
    listing,
    option,
    some,
)
from .._engines import Frame, MemoryTable, Table
from .._plan import Plan, Vector, WideValues
from .._stats import ROW_BUCKETS
from .._sums import OF_A_DIAGNOSIS, WITH_SPREAD, Record
from .cells import to_cells
from .grouping import by_margin, grouping_of, key_names, with_blocks, with_flags
from .input_sums import by_feature, input_columns, with_inputs
from .kernel import ArrayValues
from .query import QueryValues
from .roles import load_rows
from .sums import Source, Sums, Values, aggregate


@dataclass(frozen=True)
class StoredValues(Source):
    """A frame and its values.

    Attributes:
        frame: The rows, with their values.
        outline: The same rows without them, which is quicker to plan for and to read.
        values: None if the rows are only counted.
    """

    plan: Plan
    table: Table
    frame: Frame
    outline: Frame
    values: Values | None

    @classmethod
    def of(cls, plan: Plan, table: Table) -> Self:
        """Choose the reducer for a wide or a long table."""
        outline, wide, zero = load_rows(plan, table), plan.values, plan.missing == "zero"
        if wide is None:
            return cls(plan, table, outline, outline, None)
        if not isinstance(wide, WideValues):
            frame, cells = to_cells(plan, table, outline)
            return cls(plan, table, frame, outline, cells)

        def load(numbers: Sequence[int] | Vector = ()) -> Frame:
            rows = load_rows(plan, table, numbers, input_columns(plan.inputs) or None)
            return with_inputs(plan, table, rows)

        fused = all(
            x in WITH_SPREAD or x.of_score for x in grouping_of(plan, table.engine).quantities
        )
        if fused and isinstance(table, MemoryTable) and not isinstance(wide.numbers, Vector):
            arrays = ArrayValues(table.arrays(wide.numbers), wide, zero, summed_inputs=plan.inputs)
            return cls(plan, table, load() if plan.inputs else outline, outline, arrays)
        values = QueryValues(table, wide, zero, summed_inputs=plan.inputs)
        return cls(plan, table, load(wide.numbers), outline, values)

    def sums(self) -> Sums:
        sums, wide = self._scanned(), self.plan.values
        if not isinstance(wide, WideValues):
            return sums
        return by_feature(sums, self.plan.inputs, len(wide.features))

    def _scanned(self) -> Sums:
        plan, values, engine = self.plan, self.values, self.table.engine
        grouping = grouping_of(plan, engine)
        breadth = 0
        if isinstance(plan.values, WideValues):
            breadth = plan.breadth(len(plan.values.features))
        frame, outline = with_flags(plan, self.frame), with_flags(plan, self.outline)
        if values is None:
            return Sums(aggregate(engine, self._guarded(frame), grouping, 0))
        if "complete" in grouping.by:
            frame = outline = values.mark_complete(frame)
        if not plan.margins:
            return values.reduce(self._guarded(frame), grouping)
        if plan.margins[0].basis == "rows" and plan.block_cost(breadth) == breadth:
            # Most tables have few enough regimes for all the buckets, and are not read to count.
            with suppress(TooManyGroupsError):
                most = min(MAX_SUMS // (ROW_BUCKETS * max(breadth, 1)), MAX_REGIMES)
                dealt = frame.with_columns(block=nw.col("unit") % ROW_BUCKETS)
                return values.reduce(self._guarded(dealt, most), grouping)
        (frame,) = with_blocks(plan, engine, [frame], outline, breadth)
        return values.reduce(by_margin(plan, engine, frame), grouping)

    def _guarded(self, rows: Frame, most: int = MAX_REGIMES) -> Frame:
        """Stop early at too many regimes. The kernel counts its groups before it reads a value."""
        if isinstance(self.values, ArrayValues):
            return rows
        engine = self.table.engine
        watch = engine.guard(self.outline, key_names(self.plan), most)
        return rows if watch is None else engine.derive(rows, {"watch": watch}).filter("watch")

    def checked(self, record: Record) -> Record:
        """A missing value spoils its sums. Only then is it worth a second scan to count them."""
        moments, spoilt = record.moments, set[int]()
        for quantity in (*WITH_SPREAD, *OF_A_DIAGNOSIS):
            if (sums := moments.of(quantity.name)).size:
                spoilt.update(moments.owners(quantity)[~np.isfinite(sums).all(axis=0)].tolist())
        if not spoilt or self.values is None:
            return record
        found = listing(record.features[feature] for feature in sorted(spoilt))
        with suppress(RereadError):
            counts: Counter[str] = Counter()
            for name, count in self.values.count_missing(self.frame):
                counts[name] += count
            if not counts.total():
                what = "inputs or values" if self.plan.binning else "values"
                raise RegimelensError(
                    f"The {what} of {found} are too large to add up. Rescale them."
                )
            found = some(f"{str(name)!r} ({n:,})" for name, n in counts.items() if n)
        raise RegimelensError(
            f"Missing values (null, NaN or infinite) in {found}. Pass {option('missing', 'drop')} "
            f"to leave those rows out, or {option('missing', 'zero')} to read the values as 0."
        )
