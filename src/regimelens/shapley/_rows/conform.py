"""Give rows the form of earlier rows, keeping their meaning."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ..._base import RegimelensError, listing
from .tables import Rows, columns_of, frame_of, is_categorical, is_sparse


def conform(rows: Rows, like: Rows) -> Rows:
    """Give a frame the library and the types of `like`, and name an array's columns after it."""
    if not isinstance(like, nw.DataFrame) or is_sparse(rows):
        return rows
    return same_types(_same_library(same_kind(rows, like), like), like)


def same_kind(rows: Rows, like: Rows) -> Rows:
    """Make a frame of an array, or an array of a frame, whichever `like` is."""
    if isinstance(like, nw.DataFrame) and not isinstance(rows, nw.DataFrame):
        if is_sparse(rows):
            raise RegimelensError(
                "One of X and the background is a sparse matrix and the other a frame. Pass both "
                "as the kind of table that the model was fitted on."
            )
        cells = [column.tolist() if rows.dtype == object else column for column in rows.T]
        return nw.from_dict(
            dict(zip(like.columns, cells, strict=True)), backend=like.implementation
        )
    if isinstance(rows, nw.DataFrame) and not isinstance(like, nw.DataFrame):
        labelled = [name for name, dtype in rows.schema.items() if is_categorical(dtype)]
        if labelled and like.dtype.kind in "biuf":
            raise RegimelensError(
                f"One of X and the background is an array of numbers, and the other has categories "
                f"in {listing(labelled)}. Pass both as frames."
            )
        return rows.to_numpy()
    return rows


def _same_library(rows: Rows, like: Rows) -> Rows:
    """Bring a frame into the library of `like`."""
    if not isinstance(rows, nw.DataFrame) or not isinstance(like, nw.DataFrame):
        return rows
    if rows.implementation == like.implementation:
        return rows
    if like.implementation.is_pandas():
        return nw.from_native(rows.to_pandas(), eager_only=True)
    converted = rows.to_polars() if like.implementation.is_polars() else rows.to_arrow()
    return nw.from_native(converted, eager_only=True)


def same_types(rows: Rows, like: Rows) -> Rows:
    """Undo what a library infers from the cells at hand: the type of nulls, and category codes."""
    if not isinstance(rows, nw.DataFrame) or not isinstance(like, nw.DataFrame):
        return rows
    # Only pandas has categories whose codes do not show in the type.
    if not rows.implementation.is_pandas() and rows.schema == like.schema:
        return rows
    given = columns_of(rows)
    mended = [
        _same_categories(nulls_like(column, earlier), earlier)
        for column, earlier in zip(given, columns_of(like), strict=True)
    ]
    if all(new is old for new, old in zip(mended, given, strict=True)):
        return rows
    return frame_of(dict(zip(rows.columns, mended, strict=True)))


def nulls_like(column: nw.Series[Any], like: nw.Series[Any]) -> nw.Series[Any]:
    """Give a column that holds only nulls the type of another column of its library."""
    library, cells = column.implementation, like.to_native()
    alike = column.dtype == like.dtype
    if alike or library != like.implementation or column.null_count() < len(column):
        return column
    if library.is_pandas():
        nulls = cells.iloc[:0].reset_index(drop=True).reindex(np.arange(len(column)))
        nulls = nulls.set_axis(column.to_native().index)
    elif library.is_polars():
        nulls = cells.clear(len(column))
    else:
        arrow = library.to_native_namespace()
        nulls = arrow.chunked_array([arrow.nulls(len(column), cells.type)])
    return nw.from_native(nulls, series_only=True).alias(column.name)  # type: ignore[no-any-return]


def _same_categories(column: nw.Series[Any], like: nw.Series[Any]) -> nw.Series[Any]:
    if not all(part.implementation.is_pandas() for part in (column, like)):
        return column
    if not is_categorical(column.dtype) or not is_categorical(like.dtype):
        return column
    own, earlier = column.to_native().cat.categories, like.to_native().cat.categories
    if own.equals(earlier):
        return column
    categories = earlier.append(own.difference(earlier, sort=False))
    recoded = column.to_native().cat.set_categories(categories)
    return nw.from_native(recoded, series_only=True)  # type: ignore[no-any-return]
