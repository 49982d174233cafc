"""What a segment is: some levels of the columns that were given as `by`.

A cell has one level of every such column. A level is text, or None for the rows that have no value.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._base import MAX_LEVELS, RegimelensError, option
from .._stats import Ints

Level = str | None
Cell = tuple[Level, ...]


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


@dataclass(frozen=True)
class Segmentation:
    """The columns of `by`, and the cells that lines of sums point into."""

    columns: tuple[str, ...]
    cells: tuple[Cell, ...]

    @classmethod
    def of(cls, columns: Iterable[str], cells: Sequence[Cell]) -> tuple[Self, Ints]:
        """The distinct cells in one order whatever the engine, and the place of each given one."""
        distinct = sorted(set(cells), key=lambda cell: [*map(_sorting_key, cell)])
        place = {cell: at for at, cell in enumerate(distinct)}
        made = cls(tuple(columns), tuple(distinct))
        for column, levels in zip(made.columns, made.levels, strict=True):
            check_levels(column, len(levels))
        return made, np.array([place[cell] for cell in cells], dtype=np.int64)

    @cached_property
    def levels(self) -> list[list[Level]]:
        """Those of each column, with None last."""
        return [sorted(set(own), key=_sorting_key) for own in zip(*self.cells, strict=True)]

    @cached_property
    def codes(self) -> Ints:
        """Cells × columns: the place of each level among those of its column."""
        places = [{level: at for at, level in enumerate(own)} for own in self.levels]
        return np.array([[*map(dict.__getitem__, places, cell)] for cell in self.cells])


def _sorting_key(level: Level) -> tuple[bool, float, str]:
    """Whole numbers go by their value."""
    text = level or ""
    is_number = text.isascii() and text.isdecimal()
    return level is None, float(text) if is_number else np.inf, text
