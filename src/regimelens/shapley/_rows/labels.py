"""The labels that a column holds."""

from collections.abc import Hashable
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .matrix import factorize
from .tables import Rows, is_categorical

Cells = nw.Series[Any] | NDArray[Any]
# A look at this many rows usually settles a question about a column's labels.
FIRST_ROWS = 1000


def column_at(rows: Rows, position: int) -> Cells:
    """One column of a frame or of a dense array."""
    if isinstance(rows, nw.DataFrame):
        return rows.get_column(rows.columns[position])
    return rows[:, position]


def offered_labels(column: Cells) -> list[Hashable]:
    """The labels that a column holds, and those that its type lists."""
    if isinstance(column, np.ndarray):
        return [cell for cell in set(column.tolist()) if isinstance(cell, str) or _is_number(cell)]
    if column.null_count() == len(column):
        return []
    if column.dtype == nw.String or is_categorical(column.dtype):
        return factorize(column)[1]
    return [cell for cell in column.alias("cell").drop_nulls().unique().to_list() if cell == cell]


def _is_number(cell: Any) -> bool:
    return isinstance(cell, Real) and cell == cell
