"""The columns of `by`, and what a look at them alone says of the size of a scan."""

from collections.abc import Collection
from typing import Any, NamedTuple

from .._base import MAX_CELLS, MAX_SEGMENT_COLUMNS, MAX_SUMS, RegimelensError, check_limit, option
from .._stats import FEWEST_BLOCKS
from .locating import Column, locate_all, locate_several, refuse_duplicates
from .schema import Schema


def segment_columns(schema: Schema, given: Any, regimes: Collection[int]) -> list[Column]:
    """Find the columns. `regimes` are the positions of those that are labels as they stand."""
    if given is None or (isinstance(given, list | tuple) and not given):
        return []
    parts = locate_several(schema, given)
    if any(hasattr(part, "spans") for part in parts):
        raise RegimelensError(
            f"Periods are regimes, not segments. Give them as {option('regime')}."
        )
    columns = [column for part in parts for column in locate_all(schema, part, "segment")]
    check_limit(len(columns), MAX_SEGMENT_COLUMNS, f"columns in {option('by')}", "Give fewer.")
    refuse_duplicates((column.name.lower() for column in columns), f"columns in {option('by')}")
    for column in columns:
        if column.position in regimes:
            raise RegimelensError(
                f"{column.name!r} is both in the regime and in {option('by')}. To set each of its "
                "levels against its own past, leave it out of the regime."
            )
        if column.kind in ("datetime", "instant"):
            raise RegimelensError(
                f"{column.name!r} holds times, which are no levels. Cut it into periods for the "
                f"regime, or make it dates or text for {option('by')}."
            )
    return columns


class Census(NamedTuple):
    """How many rows and regimes a table has, and how many cells in all its regimes together."""

    rows: int
    regimes: int
    cells: int

    def block_cost(self, breadth: int) -> int:
        """What one block of a regime counts for, once it is split by cell.

        Few rows cannot fill many cells of many blocks, so they keep all their blocks.
        """
        if 2 * self.rows * breadth <= MAX_SUMS:
            return breadth
        if min(self.rows, FEWEST_BLOCKS * self.cells) * breadth > MAX_SUMS:
            raise RegimelensError(
                f"With {option('by')}, this takes more than {MAX_SUMS:,} sums (regimes × cells × "
                f"blocks × features), which is the limit. {_FEWER_CELLS}"
            )
        return breadth * -(-self.cells // self.regimes)


_FEWER_CELLS = "Give fewer columns, put rare levels together, or use longer periods."


def check_cells(cells: int) -> None:
    """Refuse too many combinations of a regime and the columns' levels."""
    if cells > MAX_CELLS:
        raise RegimelensError(
            f"The regimes and the levels of {option('by')} come in more than {MAX_CELLS:,} "
            f"combinations, which is the limit. {_FEWER_CELLS}"
        )
