"""Stack X on the background, so that rows can be mixed from both with their types intact."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from ...._base import RegimelensError, listing
from ..._rows.conform import nulls_like, same_kind
from ..._rows.tables import Rows, frame_of, is_categorical, is_sparse


@dataclass(frozen=True)
class Pool:
    """The rows of X followed by those of the background.

    Attributes:
        cells: The matrix that rows are mixed from. An array is mixed directly. A frame or a
            sparse matrix is mixed as row numbers, one per player, which `build` then looks up.
        owners: The player that each column of `cells` belongs to.
        codes: Per row and input column, integers that are equal only where the inputs are.
        build: Turns a matrix of cells into the model's input.
    """

    cells: NDArray[Any]
    owners: NDArray[np.intp]
    codes: NDArray[np.int64]
    build: Callable[[NDArray[Any]], Any]


def make_pool(rows: Rows, background: Rows, owners: NDArray[np.intp]) -> Pool:
    """Pool two frames or two arrays, given the player that owns each column."""
    if is_sparse(rows) or is_sparse(background):
        return _sparse_pool([rows, background], owners)
    rows = same_kind(rows, background)
    if not isinstance(rows, nw.DataFrame) or not isinstance(background, nw.DataFrame):
        parts = [np.asarray(rows), np.asarray(background)]
        kinds = {part.dtype.kind for part in parts}
        alike = len(kinds) == 1 or kinds <= set("biuf")
        cells = np.concatenate(parts, dtype=None if alike else object)
        return Pool(cells, owners, np.column_stack([*map(_codes, cells.T)]), lambda mixed: mixed)

    if background.implementation != rows.implementation:
        raise RegimelensError(
            f"X is a {rows.implementation} frame and the background a {background.implementation} "
            "frame. Convert one, so that both have the types that the model takes."
        )
    stacked = {
        name: _stack(rows.get_column(name), background.get_column(other))
        for name, other in zip(rows.columns, background.columns, strict=True)
    }

    def build(mixed: NDArray[Any]) -> Any:
        taken = {
            name: _take(column, mixed[:, owner])
            for (name, column), owner in zip(stacked.items(), owners, strict=True)
        }
        return frame_of(taken).to_native()

    return _by_row_number(np.column_stack([*map(_series_codes, stacked.values())]), owners, build)


def _by_row_number(
    codes: NDArray[np.int64], owners: NDArray[np.intp], build: Callable[[NDArray[Any]], Any]
) -> Pool:
    players = np.arange(owners.max() + 1)
    cells = np.broadcast_to(np.arange(len(codes))[:, None], (len(codes), len(players)))
    return Pool(cells, players, codes, build)


def _sparse_pool(parts: list[Any], owners: NDArray[np.intp]) -> Pool:
    """Mixed rows store just the cells that their sources do: to XGBoost, the rest are missing."""
    from scipy import sparse

    numbers = np.concatenate([part.toarray() if is_sparse(part) else part for part in parts])
    present = [np.full(part.shape, not is_sparse(part)) for part in parts]
    for part, marks in zip(parts, present, strict=True):
        if is_sparse(part):
            marks[np.repeat(np.arange(len(marks)), np.diff(part.indptr)), part.indices] = True
    stored, columns = np.concatenate(present), np.arange(len(owners))

    def build(mixed: NDArray[Any]) -> Any:
        origins = mixed[:, owners]
        kept = stored[origins, columns]
        row, column = np.array(kept.nonzero(), dtype=np.int32)
        return sparse.csr_matrix((numbers[origins, columns][kept], (row, column)), shape=kept.shape)

    codes = np.where(stored, np.column_stack([*map(_codes, numbers.T)]), -1)
    return _by_row_number(codes, owners, build)


def _take(column: nw.Series[Any], rows: NDArray[np.intp]) -> nw.Series[Any]:
    if not column.implementation.is_pandas():
        return column[rows]
    # Gathering and aligning a pandas index would cost more than the values do.
    series = column.to_native()
    taken = type(series)(series.array.take(rows), dtype=series.dtype, copy=False)
    return nw.from_native(taken, series_only=True)  # type: ignore[no-any-return]


def _stack(top: nw.Series[Any], bottom: nw.Series[Any]) -> nw.Series[Any]:
    # Polars reads some names as patterns.
    name, top, bottom = top.name, top.alias("cell"), bottom.alias("cell")
    bottom = nulls_like(bottom, top)
    top = nulls_like(top, bottom)
    if top.dtype != bottom.dtype and top.dtype.is_numeric() and bottom.dtype.is_numeric():
        # A background of means beside integer columns must not be rounded.
        common = nw.Int64 if top.dtype.is_integer() and bottom.dtype.is_integer() else nw.Float64
        top, bottom = top.cast(common), bottom.cast(common)
    elif top.implementation.is_pandas() and is_categorical(top.dtype):
        # pandas would stack different sets of categories as plain objects.
        dtype, cells = top.to_native().dtype, bottom.to_native().astype(object)
        if unknown := sorted(set(cells.dropna()) - set(dtype.categories), key=str):
            raise RegimelensError(
                f"Column {name!r} of the background holds {listing(unknown)}, which are not "
                "categories in X. Give both the categories that the model was fitted on."
            )
        bottom = nw.from_native(cells.astype(dtype), series_only=True)
    elif top.dtype != bottom.dtype:
        raise RegimelensError(
            f"Column {name!r} is {top.dtype} in X and {bottom.dtype} in the background. "
            "Cast both to the type that the model takes."
        )
    return nw.maybe_reset_index(nw.concat([top.to_frame(), bottom.to_frame()])).get_column("cell")


def _series_codes(column: nw.Series[Any]) -> NDArray[np.int64]:
    # NumPy would conflate null with NaN, so each null counts as different from everything.
    codes = -1 - np.arange(len(column), dtype=np.int64)
    if column.dtype in (nw.Int128, nw.UInt128):  # Which NumPy lacks.
        column = column.cast(nw.String)
    present = ~column.is_null()
    codes[present.to_numpy()] = _codes(column.filter(present).to_numpy())
    return codes


def _codes(column: NDArray[Any]) -> NDArray[np.int64]:
    """Number the distinct values. Missing an equality costs time; inventing one would be wrong."""
    if column.dtype.kind in "biufmM" and column.itemsize <= 8:
        return np.unique(column.view(f"u{column.itemsize}"), return_inverse=True)[1]
    first: dict[tuple[type, Any], int] = {}
    codes = [
        first.setdefault((type(cell), cell), row) if isinstance(cell, str | int) else row
        for row, cell in enumerate(column)
    ]
    return np.array(codes, dtype=np.int64)
