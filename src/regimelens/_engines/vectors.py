"""Columns of vectors: lists, arrays, and Spark ML's vectors as Parquet stores them.

Such a stored vector is a struct. With `type` 1 it is dense, and has only `values`. With `type` 0 it
has a `size`, and is zero except for the `values` at its `indices`. No more than the expected width
of one is ever written out, since a wrong column may have a size of millions.
"""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

STORED = pl.Struct(
    {"type": pl.Int8, "size": pl.Int32, "indices": pl.List(pl.Int32), "values": pl.List(pl.Float64)}
)
_FLOATS = pl.List(pl.Float64)


def has_stored_fields(names: Iterable[Any]) -> bool:
    """Whether a struct with these fields is a stored vector."""
    return set(names) == {field.name for field in STORED.fields}


def is_stored(dtype: Any) -> bool:
    """Whether a Polars type is that of a stored vector."""
    return isinstance(dtype, pl.Struct) and has_stored_fields(dtype.to_schema())


def flattened(frame: pl.LazyFrame, dtype: Any, width: int) -> pl.LazyFrame:
    """Make the column `vector` one flat list of floats per row, and add its `length`."""
    column, element = pl.col("vector"), pl.element()

    def dense(stored: pl.Expr) -> pl.Expr:
        return stored.map_batches(partial(_dense, width), _FLOATS, is_elementwise=True)

    if is_stored(dtype):
        return frame.with_columns(vector=dense(column), length=_size(column))
    if is_stored(dtype.inner):
        column = column.cast(pl.List(dtype.inner))
        flat = column.list.eval(dense(element)).list.eval(element.explode(empty_as_null=False))
        length = pl.when(column.is_not_null()).then(column.list.eval(_size(element)).list.sum())
        return frame.with_columns(vector=flat, length=length)
    if dtype.inner.is_nested():
        column = column.cast(pl.List(_FLOATS)).list.eval(element.explode(empty_as_null=False))
    return frame.with_columns(column.cast(_FLOATS)).with_columns(length=pl.col("vector").list.len())


def _size(stored: pl.Expr) -> pl.Expr:
    field = stored.struct.field
    sparse = field("type") == 0
    return pl.when(sparse).then(field("size")).otherwise(field("values").cast(_FLOATS).list.len())


def _dense(width: int, stored: pl.Series) -> pl.Series:
    """The first `width` numbers of each stored vector."""
    rows = stored.to_frame("vector").select(
        size=_size(pl.col("vector")).cast(pl.Int64).clip(upper_bound=width),
        sparse=pl.col("vector").struct.field("type") == 0,
        indices=pl.col("vector").struct.field("indices").cast(pl.List(pl.Int64)),
        values=pl.col("vector").struct.field("values").cast(_FLOATS),
    )
    every = pl.int_ranges(pl.col("values").list.len())
    cells = (
        rows.with_columns(indices=pl.when("sparse").then("indices").otherwise(every))
        .with_row_index("row")
        .explode("indices", "values", empty_as_null=False, keep_nulls=False)
        .filter(pl.col("indices").is_between(0, width, closed="left"))
    )
    matrix = np.zeros((len(rows), max(width, 1)))
    matrix[cells["row"].to_numpy(), cells["indices"].to_numpy()] = cells["values"].to_numpy()
    whole = pl.lit(pl.Series(matrix).cast(_FLOATS)).list.head(pl.col("size").fill_null(0))
    return rows.select(pl.when(pl.col("size").is_not_null()).then(whole)).to_series()
