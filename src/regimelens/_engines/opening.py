"""The engines that hold rows. Every branch on the kind of frame stands in this package."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from .._base import RegimelensError, listing, require_polars
from .ibis import fetched, is_ibis
from .libraries import ArrowLibrary, Library, PandasLibrary, PolarsLibrary
from .memory import MemoryTable
from .polars import LazyTable
from .table import Table

_BACKENDS: dict[str, type[Library]] = {
    "pandas": PandasLibrary,
    "polars": PolarsLibrary,
    "pyarrow": ArrowLibrary,
}
# Libraries whose frames NumPy would take by fetching every row.
_ELSEWHERE = {"bigframes", "daft", "dask", "datafusion", "pyspark", "ray", "snowflake", "sqlframe"}


def open_table(data: Any) -> Table | None:
    """Wrap a frame of any supported engine; None for anything that is not a frame."""
    data = nw.to_native(data, pass_through=True)
    if not isinstance(data, np.ndarray):
        require_polars()
    if isinstance(data, pl.LazyFrame):
        return LazyTable(data)
    if isinstance(data, pl.DataFrame):
        return MemoryTable(data, data.columns, data.get_columns(), PolarsLibrary())
    libraries = {cls.__module__.partition(".")[0].lstrip("_") for cls in type(data).__mro__}
    if "pandas" in libraries and getattr(data, "ndim", 0) == 2:
        return MemoryTable.of_pandas(data)
    if "pyarrow" in libraries and hasattr(data, "column_names"):
        return MemoryTable(data, data.column_names, data.columns, ArrowLibrary())
    if "duckdb" in libraries and hasattr(data, "project"):
        from .duckdb import DuckDBTable

        return DuckDBTable(data)
    if "pyspark" in libraries and hasattr(data, "selectExpr"):
        from .spark import SparkTable

        return SparkTable(data)
    if is_ibis(data):
        raise RegimelensError(
            "An Ibis table can be summarised where it lies, but this needs its rows. Pass "
            "table.to_polars() if they fit in memory, or a DuckDB relation or a Spark frame."
        )
    remote = libraries & _ELSEWHERE and hasattr(type(data), "columns")
    if remote or ("pyarrow" in libraries and hasattr(data, "scanner")):
        raise RegimelensError(
            f"A {type(data).__name__} of {type(data).__module__.partition('.')[0]} cannot be "
            "reduced where it lies. Write it to Parquet and pass polars.scan_parquet(path), or "
            "convert it to a frame of pandas, Polars, DuckDB or Spark."
        )
    return None


def open_result(data: Any, most: int) -> Table | None:
    """Wrap a table of which at most so many lines will be read."""
    return fetched(data, most) if is_ibis(data) else open_table(data)


def named_library(backend: str) -> Library:
    """The library that `backend=` names."""
    if backend not in _BACKENDS:
        raise RegimelensError(f"backend must be one of {listing(_BACKENDS)}, not {backend!r}.")
    return _BACKENDS[backend]()
