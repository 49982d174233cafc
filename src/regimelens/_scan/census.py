"""A look at the regimes and segments alone, so that too many are refused before any sum is made."""

import narwhals.stable.v2 as nw
import polars as pl

from .._base import MAX_CELLS, NoRowsError, check_size
from .._engines import Table
from .._plan import Census, Plan, check_cells
from .._sums import check_levels
from .grouping import key_names, level_names
from .roles import load_rows


def cells_in_frame(plan: Plan, table: Table) -> pl.DataFrame:
    """What `census_of` takes."""
    groups = load_rows(plan, table).group_by(*key_names(plan), *level_names(plan))
    return table.engine.collect(groups.agg(n_rows=nw.len()).head(MAX_CELLS + 1))


def census_of(plan: Plan, cells: pl.DataFrame) -> Census:
    """From a line for each regime and cell: the regime's columns, the levels, and `n_rows`."""
    if cells.is_empty():
        raise NoRowsError("The input has no rows.")
    *keys, rows = cells.get_columns()
    for column, levels in zip(plan.by, keys[-len(plan.by) :], strict=True):
        check_levels(column.name, levels.n_unique())
    regimes = pl.DataFrame(keys[: -len(plan.by)]).n_unique()
    check_size(regimes=regimes)
    check_cells(len(cells))
    return Census(int(rows.cast(pl.Int64).sum()), regimes, len(cells))
