"""A digest of a background's rows, whatever their order and the library that holds them.

Each cell becomes a float64, and each row a sum of its cells' bits times a constant for each column.
The sorted sums are hashed. Summaries store the result, so it must not change between releases.
"""

import hashlib
import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from ..._stats import Floats
from .matrix import factorize, to_matrix
from .tables import Rows, columns_of, is_categorical, is_sparse

DIGITS = 16
# This many cells and their working copies stay in the processor's cache.
_BLOCK_CELLS = 2**15
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def background_id(rows: Rows) -> str:
    """Identify the rows of a background, whose columns are in the model's order."""
    count, width = rows.shape
    factors = np.frombuffer(hashlib.shake_128(b"columns").digest(8 * width), "<u8") | np.uint64(1)
    sums = np.zeros(count, "<u8")
    if is_sparse(rows):  # A zero adds nothing to its row's sum.
        stored = rows.tocoo(copy=True)  # type: ignore[union-attr]
        stored.sum_duplicates()
        np.add.at(sums, stored.row, _bits(stored.data) * factors[stored.col])
    elif isinstance(rows, np.ndarray) and rows.dtype.kind in "biuf":
        step = max(1, _BLOCK_CELLS // width)
        for start in range(0, count, step):
            sums[start : start + step] = _bits(rows[start : start + step]) @ factors
    else:
        columns = columns_of(rows) if isinstance(rows, nw.DataFrame) else rows.T
        for column, factor in zip(columns, factors, strict=True):
            sums += _bits(_column_numbers(column)) * factor
    sums.sort()
    return hashlib.sha256(f"{width}:".encode() + sums.tobytes()).hexdigest()[:DIGITS]


def _bits(cells: NDArray[Any]) -> NDArray[np.uint64]:
    """One pattern for each number, with the high half folded into the low one.

    A product carries a difference only upwards, and round numbers differ only in their top bits.
    """
    numbers = np.add(cells, 0.0, dtype=np.float64)  # A copy, in which -0.0 has become 0.0.
    numbers[np.isnan(numbers)] = np.nan
    bits: NDArray[np.uint64] = numbers.view(np.uint64)
    bits ^= bits >> np.uint64(32)
    return bits


def _column_numbers(column: nw.Series[Any] | NDArray[Any]) -> Floats:
    if isinstance(column, np.ndarray):
        cells = column.astype("M8[us]") if column.dtype.kind == "M" else column
        return np.array([_number(cell) for cell in cells.tolist()])
    if column.dtype.is_numeric() or column.dtype == nw.Boolean:
        return to_matrix(column.to_frame().to_native())[:, 0]
    if column.dtype == nw.String or is_categorical(column.dtype):
        positions, labels = factorize(column)
        return np.array([*map(_number, labels), np.nan]).take(positions)
    return np.array([_number(cell) for cell in column.to_list()])


def _number(cell: Any) -> float:
    """A number that stands for a cell of any type."""
    if cell is None or type(cell).__name__ in {"NAType", "NaTType"}:
        return np.nan
    # Only pandas has categories that are integers, so elsewhere they arrive spelled out.
    spelled = isinstance(cell, str) and _INTEGER.fullmatch(cell)
    if spelled or isinstance(cell, int | float | Decimal | np.bool_ | np.integer | np.floating):
        return float(cell)
    if isinstance(cell, date):
        moment = cell if isinstance(cell, datetime) else datetime(cell.year, cell.month, cell.day)
        cell = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH
    if isinstance(cell, timedelta):
        return float(cell // timedelta(microseconds=1))
    text = str(cell.tolist() if isinstance(cell, np.ndarray) else cell)
    return float(int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest()[:6]))
