"""The rows of an Explanation, sorted into regimes for a figure that draws single rows."""

from typing import Any, NamedTuple, Self

from .._base import require_polars
from .._engines import MemoryTable
from .._plan import Arguments, make_plan
from .._scan import FrameExecutor, sample_rows, scan
from .._stats import Floats, Ints
from .analysis import Analysis


class RowsByRegime(NamedTuple):
    """Each regime's size, its importances, and the positions of a fixed sample of its rows."""

    analysis: Analysis
    sizes: Ints
    importance: Floats
    sample: list[Ints]

    @classmethod
    def of(cls, explanation: Any, regime: Any) -> Self:
        """Read the labels as `summarize` does."""
        require_polars()
        table = MemoryTable.of_array(explanation)
        plan = make_plan(Arguments(regime=regime), table, "means")
        record = scan(plan, FrameExecutor(table))
        samples, sums = sample_rows(plan, table, (), {}).samples, record.moments.pooled()
        positions = [samples[label]["position"].to_numpy() for label in record.labels]
        return cls(Analysis(record), sums.rows, sums.importance, positions)
