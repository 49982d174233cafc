"""`summarize` and `install`, which work on a live connection."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._api import Summary
from .._base import RegimelensError
from .._engines import SQL_FOLDER, named_library
from .._plan import Arguments, Groups, Missing
from .._scan import TableName, execute_on, with_clear_errors


def macros(*, persistent: bool) -> str:
    """The script that defines DuckDB's macros."""
    script = (SQL_FOLDER / "duckdb" / "macros.sql").read_text(encoding="utf-8")
    return script.replace("REPLACE TEMP MACRO", "REPLACE MACRO") if persistent else script


def install(connection: Any, *, persistent: bool = False) -> None:
    """Load the table macros into DuckDB.

    They are `per_regime_importance`, `per_regime_rankings`, `regime_sample_sizes`,
    `regime_stability` and `regime_changes`.

    Each takes a table, a view or the path of a Parquet file, and the regime column. Their results:

    - `per_regime_importance`: `regime`, `feature` and `importance`. `per_regime_rankings` adds
      `rank`.
    - `regime_sample_sizes`: as in Python, with `small_sample_threshold := 10`.
    - `regime_stability`: `regime_a`, `regime_b`, `spearman_rho` and `band`.
    - `regime_changes`: the columns of `Summary.changes` without intervals or tests, and each pair's
      `share_shift` and `magnitude_ratio`. A ratio to zero is null. Its third argument, the
      baseline, is matched as text, so write it as the database casts a label.

    Args:
        connection: A DuckDB connection.
        persistent: Keep them in its database, so that views of them work in later connections.
            Otherwise they last as long as this one, which may be read-only.

    Examples:
        >>> import duckdb, regimelens as rl
        >>> con = duckdb.connect()
        >>> rl.sql.install(con)
        >>> _ = con.sql("CREATE TABLE shap AS SELECT 'calm' r, unnest([1.0, -3.0]) rate")
        >>> con.sql("FROM per_regime_rankings('shap', 'r')").fetchall()
        [('calm', 'rate', 2.0, 1.0)]
    """
    if not hasattr(connection, "from_arrow"):
        raise RegimelensError(
            f"The macros need a DuckDB connection, not a {type(connection).__name__}. "
            "For other databases, use sql.render."
        )
    with with_clear_errors(script := macros(persistent=persistent)):
        connection.execute(script)


def summarize(
    connection: Any,
    table: TableName | None = None,
    *,
    dialect: str | None = None,
    regime: Any,
    features: Any = None,
    time: str | bool | None = None,
    cluster: str | None = None,
    missing: Missing = "raise",
    groups: Groups = None,
    weight: str | None = None,
    backend: str = "polars",
    about: Mapping[str, Any] | None = None,
    where: str | None = None,
    query: str | None = None,
    inputs: bool = True,
    outcome: str | None = None,
    base: str | float | None = None,
    by: str | Sequence[str] | None = None,
) -> Summary:
    """Reduce a table to a `Summary` inside its database. Only the right to SELECT is needed.

    The arguments not listed here are those of `render`. Column types are looked up.

    On PostgreSQL it sets `jit`, `enable_sort` and `cpu_operator_cost` for its own queries, within a
    savepoint or a transaction of its own, so a failure does not abort yours. Labels of other types
    than numbers, booleans, dates and timestamps come back from there as text. On DuckDB and
    PostgreSQL, labels that differ only in case stay apart, whatever the collation.

    Args:
        connection: A DB-API connection, a Spark session, or an engine or connection of SQLAlchemy.
            It is left open, and not committed.
        table: A name such as "schema.table", or a list of its parts.
        dialect: "duckdb", "postgres", "spark", "bigquery" or "snowflake". The default is that of
            the connection.
        regime: A column, `periods(...)`, or a list of those.
        features: Columns or a layout. The default is every numeric column with no other role.
        time: Dates, timestamps or numbers. False says that rows are independent despite them.
        cluster: An id, if rows that share it may depend on each other.
        missing: "raise", "drop" or "zero".
        groups: Features to add up within each row.
        weight: The column of row weights.
        backend: "polars", "pandas" or "pyarrow": the library of the results.
        about: How the values were made, as for `regimelens.summarize`.
        where: A condition in SQL that rows must meet.
        query: A SELECT to read instead of `table`.
        inputs: Whether to sum the inputs too, where they stand beside their SHAP columns.
        outcome: The column of true values: numbers or booleans, and null where not yet known.
        base: The base value, as a column or a number. The default is the column of such a name.
        by: The columns whose levels are segments, as for `regimelens.summarize`.

    Examples:
        >>> import duckdb, regimelens as rl
        >>> con = duckdb.connect()
        >>> _ = con.sql("CREATE VIEW shap AS SELECT i, i < 200 r, sin(i) x FROM range(500) t(i)")
        >>> summary = rl.sql.summarize(con, "shap", regime="r", time="i")
        >>> summary.sample_sizes().select("regime", "n_observations").rows()
        [(True, 200), (False, 300)]
    """
    library = named_library(backend)
    arguments = Arguments(
        features=features,
        regime=regime,
        time=time,
        cluster=cluster,
        weight=weight,
        missing=missing,
        groups=groups,
        about=about,
        inputs=inputs,
        outcome=outcome,
        base=base,
        by=by,
    )
    record, _ = execute_on(
        connection, arguments, "blocks", dialect=dialect, table=table, query=query, where=where
    )
    return Summary(record, library)
