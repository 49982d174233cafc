"""Read a table that is in memory, and reach its columns."""

import sys
from collections.abc import Mapping
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from ..._base import RegimelensError, require_polars

# A SciPy matrix in compressed rows counts as an array.
Rows = NDArray[Any] | nw.DataFrame[Any]


def is_sparse(rows: Any) -> bool:
    """Whether this is a SciPy sparse matrix, without loading SciPy to find out."""
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(rows)


def is_categorical(dtype: Any) -> bool:
    """Whether a column of this type holds codes and a list of labels."""
    return dtype in (nw.Categorical, nw.Enum)


def native(rows: Rows) -> Any:
    """The array, or the frame in the caller's own library."""
    return rows.to_native() if isinstance(rows, nw.DataFrame) else rows


def columns_of(frame: nw.DataFrame[Any]) -> list[nw.Series[Any]]:
    """A frame's columns, in order."""
    return [frame.get_column(name) for name in frame.columns]


def frame_of(columns: Mapping[str, nw.Series[Any]]) -> nw.DataFrame[Any]:
    """Set columns of one library side by side, by position."""
    # Given its own Series, Narwhals lets the library infer the types again, losing categories.
    natives = {name: column.to_native() for name, column in columns.items()}
    return nw.from_dict(natives, backend=next(iter(columns.values())).implementation)


def read_rows(data: Any, what: str, *, least: int = 1) -> Rows:
    """Take a table in memory, with at least `least` rows."""
    if "pyarrow" in sys.modules and isinstance(data, sys.modules["pyarrow"].RecordBatch):
        data = sys.modules["pyarrow"].Table.from_batches([data])
    try:
        rows = nw.from_native(data, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise RegimelensError(f"{what} repeats a column name. Rename it. {error}") from error
    if isinstance(rows, nw.LazyFrame):
        raise RegimelensError(
            f"{what} is lazy, and a model needs rows in memory. Collect it, or use with_shap, "
            "which stays lazy."
        )
    if nw.dependencies.is_polars_dataframe(data):
        require_polars()
    if is_sparse(data):
        rows = data.tocsr()
    elif not isinstance(rows, nw.DataFrame):
        if np.ma.is_masked(data):
            raise RegimelensError(f"{what} has masked entries. Fill them, for example with NaN.")
        try:
            rows = np.asarray(data)
        except ValueError as error:
            raise RegimelensError(f"{what} has rows of unequal length. Pass a table.") from error
        if rows.dtype.kind in "US" and not isinstance(data, np.ndarray):
            rows = np.asarray(data, dtype=object)  # Numbers beside text must stay numbers.
    if len(rows.shape) != 2 or rows.shape[0] < least or rows.shape[1] == 0:
        raise RegimelensError(
            f"{what} is a {type(data).__name__} that reads as shape {rows.shape}. Pass a 2-D "
            "array, a sparse matrix or a frame, with at least one row and one column."
        )
    return rows  # type: ignore[no-any-return]
