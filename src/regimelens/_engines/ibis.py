"""Ibis tables. Each is a query on a connection, which the SQL templates can read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from .._base import RegimelensError, require
from .libraries import ArrowLibrary
from .memory import MemoryTable

_BACKENDS = ("duckdb", "postgres")


class Query(NamedTuple):
    """A SELECT, and the driver's connection on which it runs."""

    connection: Any
    text: str


@dataclass(frozen=True)
class IbisLibrary(ArrowLibrary):
    """A table in memory, which can be joined to those of any backend."""

    def frame(
        self, table: pl.DataFrame, labels: Sequence[Any] = (), names: Sequence[str] | None = None
    ) -> Any:
        return _ibis().memtable(super().frame(table, labels, names))


def _ibis() -> Any:
    return require("ibis", extra="ibis", purpose="An Ibis table")


def is_ibis(data: Any) -> bool:
    """Whether this is an Ibis table."""
    return type(data).__module__.startswith("ibis.") and hasattr(data, "group_by")


def as_query(table: Any) -> Query:
    """The table as SQL."""
    try:
        backend = table.get_backend()
    except _ibis().common.exceptions.IbisError as error:
        raise RegimelensError(f"This Ibis table is not in one database: {error}") from error
    if backend.name not in _BACKENDS:
        raise RegimelensError(
            f"Ibis tables run on DuckDB and PostgreSQL, not on {backend.name}. In BigQuery, "
            "Snowflake or Spark, give sql.summarize the connection and query=ibis.to_sql(table)."
        )
    # Running it is what makes Ibis register the in-memory tables and functions that it uses.
    table.limit(0).to_pyarrow()
    return Query(backend.con, backend.compile(table))


def fetched(table: Any, most: int) -> MemoryTable:
    """The first lines of a small table, such as a result of ours."""
    lines = table.limit(most).to_pyarrow()
    return MemoryTable(lines, lines.column_names, lines.columns, IbisLibrary())
