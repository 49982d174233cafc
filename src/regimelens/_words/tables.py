"""The tables that have a sentence on each line."""

from collections.abc import Sequence

import polars as pl

from .._analysis import FINDINGS, Comparison, Monitor, stack
from .findings import describe
from .monitor import judgement_text

MONITOR = pl.Schema(
    {
        **{"regime": pl.Int64(), "status": pl.String(), "kind": pl.String()},
        **{"feature": pl.String(), "ratio": pl.Float64(), "since": pl.Int64(), "text": pl.String()},
    }
)


def findings_table(comparisons: Sequence[Comparison], unit: str = "") -> pl.DataFrame:
    """The table of `Summary.findings`, with regimes as positions."""
    lines = [
        (
            *(*comparison.pair, x.kind, x.feature, x.before, x.after, x.change, x.low, x.high),
            *(x.p_value, str(describe(x, unit)), x.tested),
        )
        for comparison in comparisons
        for x in comparison.findings
    ]
    return stack(FINDINGS, lines)


def monitor_table(monitor: Monitor) -> pl.DataFrame:
    """The table of `Summary.monitor`, with periods as places on the timeline."""
    lines = [
        (place, x.status, x.kind, x.feature, x.ratio, x.since, str(judgement_text(x)))
        for place, x in enumerate(monitor.judgements)
    ]
    return pl.DataFrame(lines, MONITOR, orient="row")
