"""The engines that hold rows. Every branch on the kind of frame stands in this package."""

from typing import Any

import narwhals.stable.v2 as nw
import polars as pl

from .._errors import RegimelensError, listing
from .base import Home, Table
from .homes import ArrowHome, PandasHome, PolarsHome
from .memory import MemoryTable
from .polars import LazyTable

_BACKENDS: dict[str, type[Home]] = {
    "pandas": PandasHome,
    "polars": PolarsHome,
    "pyarrow": ArrowHome,
}


def open_table(data: Any) -> Table | None:
    """Wrap a frame of any supported engine; None for anything that is not a frame."""
    data = nw.to_native(data, pass_through=True)
    if isinstance(data, pl.LazyFrame):
        return LazyTable(data)
    if isinstance(data, pl.DataFrame):
        return MemoryTable.of_polars(data)
    libraries = {cls.__module__.partition(".")[0].lstrip("_") for cls in type(data).__mro__}
    if "pandas" in libraries and getattr(data, "ndim", 0) == 2:
        return MemoryTable.of_pandas(data)
    if "pyarrow" in libraries and hasattr(data, "column_names"):
        return MemoryTable.of_arrow(data)
    if "duckdb" in libraries and hasattr(data, "project"):
        from .duckdb import DuckDBTable

        return DuckDBTable(data)
    if "pyspark" in libraries and hasattr(data, "selectExpr"):
        from .spark import SparkTable

        return SparkTable(data)
    return None


def named_home(backend: str) -> Home:
    """The library that `backend=` names."""
    if backend not in _BACKENDS:
        raise RegimelensError(f"backend must be one of {listing(_BACKENDS)}, not {backend!r}.")
    return _BACKENDS[backend]()
