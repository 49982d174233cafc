"""Give rows a form that the model libraries take, keeping their meaning."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from ..._base import require, require_polars
from .tables import columns_of, frame_of, is_categorical


def without_arrow(rows: Any) -> Any:
    """Turn a PyArrow table into a Polars frame, which scikit-learn and the boosters know better."""
    if not nw.dependencies.is_pyarrow_table(rows):
        return rows
    require_polars()
    return nw.from_native(rows).to_polars()


def wide_as_floats(rows: Any) -> Any:
    """Cast the decimals and 128-bit integers of databases, for a model that computes in floats."""
    frame = nw.from_native(without_arrow(rows), pass_through=True)
    if not isinstance(frame, nw.DataFrame) or not frame.implementation.is_polars():
        return rows
    wide = (nw.Decimal, nw.Int128, nw.UInt128)
    cast = [each.cast(nw.Float64) if each.dtype in wide else each for each in columns_of(frame)]
    return frame_of({column.name: column for column in cast}).to_native()


def for_sklearn(rows: Any) -> Any:
    """As `wide_as_floats`. Untyped nulls become text, which passes for numbers and for labels."""
    rows = wide_as_floats(rows)
    if not nw.dependencies.is_polars_dataframe(rows):
        return rows
    return rows.cast({nw.get_native_namespace(rows).Null: str})


def labels_via_pandas(rows: Any) -> Any:
    """The boosters fail, or crash the interpreter, on labels from Polars or Arrow."""
    frame = nw.from_native(without_arrow(rows), pass_through=True)
    if not isinstance(frame, nw.DataFrame) or not any(map(is_categorical, frame.schema.dtypes())):
        return without_arrow(rows)
    require("pandas", extra="pandas", purpose="A booster with categorical columns")
    return frame.to_pandas()


def null_text_as_nan(rows: Any) -> Any:
    """Make missing text NaN, as pandas has it. From Polars, scikit-learn would get None."""
    frame = nw.from_native(rows, pass_through=True)
    if not isinstance(frame, nw.DataFrame) or frame.implementation.is_pandas():
        return rows
    if not any(
        column.null_count() and not column.dtype.is_numeric() for column in columns_of(frame)
    ):
        return rows
    require("pandas", extra="pandas", purpose="This pipeline, given missing text,")
    converted = frame.to_pandas()
    return converted.where(converted.notna(), np.nan)
