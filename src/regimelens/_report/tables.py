"""The tables that `tables=` writes in full."""

from math import comb

import polars as pl

from .._analysis import Analysis, Review
from .._base import MAX_PAIRS, warn
from .._words import alarms_table, findings_table, locate_table, monitor_table

# Each is written as NAME.csv.
TABLE_NAMES = (
    "findings",
    "importance",
    "global_importance",
    "sample_sizes",
    "stability",
    "stability_matrix",
    "changes",
    "rows_needed",
)
# These are written too if the summary has the sums for them.
FURTHER_TABLE_NAMES = ("inputs", "performance", "slopes", "bridge", "segments")
# These are written too if there is a diagnosis.
DIAGNOSIS_TABLE_NAMES = ("split", "dependence")


def exported(review: Review) -> dict[str, pl.DataFrame]:
    """The tidy tables with their labels, and the square table of rho."""
    analysis = review.analysis
    tables = {
        "findings": findings_table(review.comparisons, review.unit),
        "importance": review.importance,
        "global_importance": analysis.global_importance(),
        "sample_sizes": analysis.sample_sizes(),
        "stability": review.stability,
        "changes": review.changes,
        "rows_needed": analysis.rows_needed(confidence=review.confidence),
    }
    tables |= {name: review.table(name) for name in analysis.further_tables}
    if analysis.has_segments and "bridge" in tables:
        tables["segments"] = locate_table(review)
    named = {name: review.compared.named(table) for name, table in tables.items()}
    if review.monitor:
        for name, table_of in (("monitor", monitor_table), ("alarms", alarms_table)):
            named[name] = review.monitor.named(table_of(review.monitor, review.unit))
    return named | _square(analysis) | (review.why.tables(review.comparisons) if review.why else {})


def _square(analysis: Analysis) -> dict[str, pl.DataFrame]:
    names, corner = analysis.names, "regime"
    if comb(len(names), 2) > MAX_PAIRS:
        warn(f"stability_matrix.csv is not written: {len(names):,} regimes make too many pairs.")
        return {}
    while corner in names:
        corner += "_"
    square = pl.DataFrame(analysis.stability_matrix(), orient="row").fill_nan(None)
    square.columns = names
    return {"stability_matrix": square.insert_column(0, pl.Series(corner, names))}
