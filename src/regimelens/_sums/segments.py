"""What a segment is: some levels of the columns that were given as `by`.

A cell has one level of every such column. A level is text, or None for the rows that have no value.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any, Self

import numpy as np
import polars as pl

from .._base import MAX_LEVELS, RegimelensError, number_groups, option
from .._stats import Ints

Level = str | None


def as_level(value: Any) -> Level:
    """A value as the text that every engine and database gives it."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        if not np.isfinite(value):
            return None
        # pandas stores integers as floats once one is missing.
        if abs(float(value)) < 2**53 and value == int(value):
            return str(int(value))
        with np.errstate(over="ignore"):
            single = np.float32(value)
        # 0.1 in single precision arrives as 0.10000000149.
        return str(single) if float(single) == float(value) else str(float(value))
    return value.isoformat() if isinstance(value, date) else str(value)


def check_levels(column: str, levels: int) -> None:
    """Refuse a column with too many levels."""
    if levels > MAX_LEVELS:
        raise RegimelensError(
            f"{column!r} has over {MAX_LEVELS:,} levels, which is the limit of {option('by')}. It "
            f"looks like an id or a measurement. If rows that share an id depend on each other, "
            f"give it as {option('cluster')}. Else put its values into a few groups first."
        )


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The columns of `by`, and the cells that lines of sums point into.

    Attributes:
        columns: Their names.
        levels: Those of each column, in one order whatever the engine, with None last.
        codes: Cells × columns: the place of each level among those of its column.
    """

    columns: tuple[str, ...]
    levels: list[list[Level]]
    codes: Ints

    @classmethod
    def of(cls, found: Mapping[str, tuple[Sequence[Level], Ints]]) -> tuple[Self, Ints]:
        """The cells of some lines, and each line's cell.

        Each column comes with some levels, which may repeat, and each line's place among those.
        """
        levels, codes = [], []
        for column, (given, places) in found.items():
            levels.append(sorted(set(given), key=_sorting_key))
            check_levels(column, len(levels[-1]))
            code = {level: at for at, level in enumerate(levels[-1])}
            codes.append(np.array([code[level] for level in given])[places])
        shape = [len(own) for own in levels]
        cells, cell = np.unique(np.ravel_multi_index(codes, shape), return_inverse=True)
        return cls(tuple(found), levels, np.column_stack(np.unravel_index(cells, shape))), cell

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Segmentation)
            and (self.columns, self.levels) == (other.columns, other.levels)
            and np.array_equal(self.codes, other.codes)
        )

    def __hash__(self) -> int:
        return hash(self.columns)

    @property
    def cells(self) -> int:
        """Their number."""
        return len(self.codes)


def each_once(column: pl.Series) -> tuple[pl.Series, Ints]:
    """A column's values, each once, and every line's place among them."""
    places = number_groups(column.to_frame(), [column.name])
    return column[np.unique(places, return_index=True)[1]], places


def _sorting_key(level: Level) -> tuple[bool, float, str]:
    """Whole numbers go by their value."""
    text = level or ""
    is_number = text.isascii() and text.isdecimal()
    return level is None, float(text) if is_number else np.inf, text
