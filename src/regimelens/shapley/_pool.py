"""Stack X on the background, so that rows can be mixed from both with their types intact."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from regimelens._errors import RegimelensError, listing
from regimelens.shapley._inputs import Inputs, frame_of


@dataclass(frozen=True)
class Pool:
    """The rows of X followed by those of the background.

    Attributes:
        cells: The matrix that rows are mixed from. An array is mixed directly. A frame is mixed
            as row numbers, one per player, which `build` then looks up column by column.
        owners: The player that each column of `cells` belongs to.
        codes: Per row and input column, integers that are equal only where the inputs are.
        build: Turns a matrix of cells into the model's input.
    """

    cells: NDArray[Any]
    owners: NDArray[np.intp]
    codes: NDArray[np.int64]
    build: Callable[[NDArray[Any]], Any]


def make_pool(inputs: Inputs, owners: NDArray[np.intp]) -> Pool:
    """Pool the inputs, given the player that owns each column."""
    rows, background = inputs.rows, inputs.background
    if isinstance(rows, np.ndarray):
        parts = [rows, np.asarray(background)]
        kinds = {part.dtype.kind for part in parts}
        alike = len(kinds) == 1 or kinds <= set("biuf")
        cells = np.concatenate(parts, dtype=None if alike else object)
        return Pool(cells, owners, np.column_stack([*map(_codes, cells.T)]), lambda mixed: mixed)

    backend = rows.implementation
    if isinstance(background, np.ndarray):
        columns = {name: background[:, j].tolist() for j, name in enumerate(rows.columns)}
        background = nw.from_dict(columns, backend=backend)
    if background.implementation != backend:
        raise RegimelensError(
            f"X is a {backend} frame and the background a {background.implementation} frame. "
            "Convert one, so that both have the types that the model takes."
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

    players = np.arange(owners.max() + 1)
    numbers = np.arange(len(rows) + len(background))
    cells = np.broadcast_to(numbers[:, None], (len(numbers), len(players)))
    return Pool(cells, players, np.column_stack([*map(_series_codes, stacked.values())]), build)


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
    if top.dtype != bottom.dtype and top.dtype.is_numeric() and bottom.dtype.is_numeric():
        # A background of means beside integer columns must not be rounded.
        common = nw.Int64 if top.dtype.is_integer() and bottom.dtype.is_integer() else nw.Float64
        top, bottom = top.cast(common), bottom.cast(common)
    elif top.implementation.is_pandas() and top.dtype in (nw.Categorical, nw.Enum):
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
