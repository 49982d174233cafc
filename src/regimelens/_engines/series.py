"""One column in memory, as a NumPy array, a pandas Series or a Polars Series."""

import sys
from collections.abc import Iterable, Mapping, Sized
from datetime import UTC, date, datetime, tzinfo
from decimal import Decimal
from numbers import Integral, Real
from typing import Any
from zoneinfo import ZoneInfo

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from .._base import RegimelensError
from .._plan import Kind
from .._stats import Floats
from . import vectors
from .libraries import ArrowLibrary, Library, PandasLibrary, PolarsLibrary
from .polars import kind_of

NativeColumn = Any

_NUMPY_KINDS: dict[str, Kind] = {
    "f": "float",
    "i": "integer",
    "u": "integer",
    "b": "boolean",
    "U": "text",
    "T": "text",
    "M": "datetime",
}


def is_pandas(values: Any) -> bool:
    """Whether this is a pandas Series."""
    return nw.dependencies.is_pandas_series(values)


def as_column(values: Any, role: str) -> tuple[NativeColumn, Library]:
    """Take one value per row in any container, and say which library it came from."""
    values = nw.to_native(values, pass_through=True)
    library = type(values).__module__.partition(".")[0]
    if isinstance(values, pl.Series):
        return values, PolarsLibrary(values.dtype)
    if library == "pyarrow":
        return pl.Series(values), ArrowLibrary(values.type)
    if library == "pandas" and values.ndim == 1:
        if isinstance(values, sys.modules["pandas"].MultiIndex):
            values = values.to_flat_index()
        return sys.modules["pandas"].Series(values), PandasLibrary(values.dtype)
    if isinstance(values, str | bytes | Mapping | set) or not isinstance(values, Iterable):
        raise RegimelensError(f"{role} must be one value per row, not {values!r:.60}.")
    if np.ma.isMaskedArray(values) and values.ndim == 1:
        values = values.tolist()
    if not hasattr(values, "shape"):
        values = np.fromiter(values, dtype=object)
    if len(values.shape) != 1:
        raise RegimelensError(f"{role} must be one value per row, but has shape {values.shape}.")
    return np.asarray(values), PandasLibrary()


def is_missing(value: Any) -> bool:
    """Null, NaN, NaT and ±inf are one category."""
    if isinstance(value, float | np.floating):
        return not np.isfinite(value)
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _present(column: NativeColumn) -> Iterable[Any]:
    return (x for x in column if isinstance(x, Sized) or not is_missing(x))


def column_kind(column: NativeColumn) -> Kind:
    """What a column holds."""
    if isinstance(column, pl.Series):
        return kind_of(column.dtype)
    dtype = column.dtype
    if hasattr(dtype, "pyarrow_dtype"):
        return kind_of(to_series(column.iloc[:0]).dtype)
    if dtype.name == "category":
        return "category"
    if dtype.name in ("str", "string"):
        return "text"
    if getattr(dtype, "tz", None) is not None:
        return "instant"
    if dtype != np.dtype(object):
        return _NUMPY_KINDS.get(dtype.kind, "other")
    return _object_kind(np.asarray(column))


def _object_kind(values: Any) -> Kind:
    first = next(iter(_present(values)), None)
    if first is None:
        # Nothing but gaps: a feature that is missing, as it would be with NaN.
        return "float"
    if isinstance(first, str):
        return "text"
    if isinstance(first, list | tuple | np.ndarray) or _is_ml_vector(first):
        return "list"
    if isinstance(first, datetime):
        return "datetime" if first.tzinfo is None else "instant"
    if isinstance(first, date | np.datetime64):
        return "date" if isinstance(first, date) else "datetime"
    if isinstance(first, bool | np.bool_):
        return "boolean"
    if not isinstance(first, Real | Decimal):
        return "other"
    types = {type(value) for value in _present(values)}
    if all(issubclass(each, Integral) for each in types):
        return "integer"
    return "float" if all(issubclass(each, Real | Decimal) for each in types) else "text"


def _is_ml_vector(cell: Any) -> bool:
    """Whether this is a vector of Spark ML: as Parquet stores it, or as `toPandas` gives it."""
    return vectors.has_stored_fields(cell) if isinstance(cell, dict) else hasattr(cell, "toArray")


def column_zone(column: NativeColumn) -> tzinfo:
    """The time zone of a column of instants."""
    if isinstance(column, pl.Series):
        return ZoneInfo(getattr(column.dtype, "time_zone", None) or "UTC")
    return getattr(next(iter(_present(column)), None), "tzinfo", None) or UTC


def to_floats(column: NativeColumn) -> Floats:
    """A numeric column with NaN for null. A plain NumPy column is not copied, nor yet cast."""
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        return np.asarray(column)
    if is_pandas(column):
        return np.asarray(column.to_numpy(dtype=float, na_value=np.nan))
    return np.array([np.nan if is_missing(value) else value for value in column], dtype=float)


def to_series(column: NativeColumn) -> pl.Series:
    """A column's values in Polars, with no need of PyArrow."""
    if isinstance(column, pl.Series):
        return column
    if hasattr(column.dtype, "pyarrow_dtype"):
        return pl.Series(column.array.__arrow_array__())
    if getattr(column.dtype, "tz", None) is not None:
        return to_series(column.dt.tz_convert(None)).dt.replace_time_zone("UTC")
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "fiubM":
        values = np.asarray(column)
        if values.dtype.kind == "M" and np.datetime_data(values.dtype)[0] not in ("ns", "us"):
            values = values.astype("datetime64[us]")
        return pl.Series(values)
    kind = column_kind(column)
    if kind == "list":
        cells = [_plain(cell) for cell in column]
        return pl.Series(values=cells, dtype=_stored_type(cells), strict=False)
    codes, distinct = to_codes(column)
    if kind == "text":
        distinct = [str(value) for value in distinct]
    if kind == "instant":
        distinct = [value.astimezone(UTC) for value in distinct]
    return pl.Series(values=distinct, strict=False).gather(codes)


def _stored_type(cells: list[Any]) -> Any:
    """The type of cells that are stored vectors, or lists of them; else None."""
    first = next(filter(None, cells), None)
    if isinstance(first, list):
        return (inner := _stored_type(first)) and pl.List(inner)
    return vectors.STORED if _is_ml_vector(first) else None


def _plain(cell: Any) -> Any:
    """Nested lists for Polars, with every number a float, lest the first cell decide the type."""
    if isinstance(cell, list | tuple | np.ndarray):
        return [_plain(item) for item in cell]
    if hasattr(cell, "toArray"):
        indices = getattr(cell, "indices", None)
        sparse = indices is not None
        cell = {
            "type": int(not sparse),
            "size": len(cell),
            "indices": indices,
            "values": cell.values,
        }
    if isinstance(cell, dict):
        return {name: _plain(item) for name, item in cell.items()}
    if is_missing(cell):
        return None
    return float(cell) if isinstance(cell, Real | Decimal) else cell


def to_codes(column: NativeColumn) -> tuple[pl.Series, list[Any]]:
    """Number the distinct values of a NumPy or pandas column, with null for missing ones."""
    try:
        codes, distinct = _factorize(column)
    except TypeError as error:
        raise RegimelensError(f"Labels must be single values, but found: {error}.") from error
    series = pl.Series(codes.astype(np.int32, copy=False))
    present = [value for value in distinct if not is_missing(value)]
    if len(present) < len(distinct) or (len(codes) and codes.min() < 0):
        kept = [code for code, value in enumerate(distinct) if not is_missing(value)]
        series = series.replace_strict(kept, range(len(kept)), default=None, return_dtype=pl.Int32)
    return series, present


def _factorize(column: NativeColumn) -> tuple[Any, list[Any]]:
    if is_pandas(column):
        codes, distinct = column.factorize()
        return codes, distinct.tolist()
    values = column.tolist()
    numbered = {value: code for code, value in enumerate(dict.fromkeys(values))}
    return np.fromiter(map(numbered.__getitem__, values), np.int32, len(values)), list(numbered)
