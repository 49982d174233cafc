"""`summarize` and `install`, which work on a live connection."""

from typing import Any

from .._engines import named_home
from .._engines.base import TEMPORAL
from .._errors import RegimelensError, counted, listing, warn
from .._inputs.columns import NUMBER_PATTERN, find
from .._inputs.prepare import Missing
from .._inputs.wide import Groups
from .._summary.summary import Summary, analysis_of
from ._connection import Database, explained
from ._query import Query, Types, empty_table
from ._quoting import Quoting, TableName
from ._render import plan
from ._templates import FOLDER, fill


def install(connection: Any) -> None:
    """Load the table macros into a DuckDB connection, for as long as it is open.

    They are `per_regime_importance`, `per_regime_rankings`, `regime_sample_sizes` and
    `regime_stability`.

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
    script = (FOLDER / "duckdb" / "macros.sql").read_text(encoding="utf-8")
    with explained(script):
        connection.execute(script)


def summarize(
    connection: Any,
    table: TableName,
    *,
    dialect: str,
    regime: Any,
    features: Any = None,
    time: str | bool | None = None,
    cluster: str | None = None,
    missing: Missing = "raise",
    groups: Groups = None,
    weight: str | None = None,
    backend: str = "polars",
) -> Summary:
    """Reduce a table to a `Summary` inside its database. Only the right to SELECT is needed.

    The arguments not listed here are those of `render`. Column types are looked up.

    Args:
        connection: A DB-API connection, or a Spark session. It is left open, and not committed.
        table: A name such as "schema.table", or a list of its parts.
        dialect: "duckdb", "postgres", "spark", "bigquery" or "snowflake".
        regime: A column, `periods(...)`, or a list of those.
        features: Columns or a layout. The default is every numeric column with no other role.
        time: Dates, timestamps or numbers. False says that rows are independent despite them.
        cluster: An id, if rows that share it may depend on each other.
        missing: "raise", "drop" or "zero".
        groups: Features to add up within each row.
        weight: The column of row weights.
        backend: "polars", "pandas" or "pyarrow": the library of the results.

    Examples:
        >>> import duckdb, regimelens as rl
        >>> con = duckdb.connect()
        >>> _ = con.sql("CREATE VIEW shap AS SELECT i, i < 200 r, sin(i) x FROM range(500) t(i)")
        >>> summary = rl.sql.summarize(con, "shap", dialect="duckdb", regime="r", time="i")
        >>> summary.sample_sizes().select("regime", "n_observations").rows()
        [(True, 200), (False, 300)]
    """
    named_home(backend)
    database = Database(connection, quoting := Quoting(dialect))
    types = database.types(quoting.table(table))
    roles = {"regime": regime, "time": time, "cluster": cluster, "weight": weight}
    query = plan(
        "summary", quoting, table, types, features=features, missing=missing, groups=groups, **roles
    )
    named = [column for own in query.features.values() for column in own]
    if query.long:
        named = [name for name in vars(query.long).values() if name is not None]
    find(empty_table(types), [*query.role_columns, *named])
    _refuse_damaged(database, query, types)

    lines = database.fetch(fill(quoting, "summary", q=query))
    if lines.is_empty() and query.drops:
        raise RegimelensError("No rows are left after dropping. Check the periods and the values.")
    summary = Summary.from_frame(lines, backend=backend)
    _second_thoughts(summary, query, types, told_independent=time is False)
    return summary


def _refuse_damaged(database: Database, query: Query, types: Types) -> None:
    """Raise for a text column that was passed over although it mostly holds numbers."""
    if names := [name for name in query.left_out if types[name] == "text"]:
        values = {"table": query.table, "names": names, "pattern": NUMBER_PATTERN}
        numeric = database.fetch(fill(database.quoting, "parts/text_numbers", **values)).row(0)
        if damaged := [name for name, found in zip(names, numeric, strict=True) if found]:
            raise RegimelensError(
                f"{listing(damaged)} is text, but mostly holds numbers. Repair it and cast it to "
                "float, or name the features so as to leave it out."
            )


def _second_thoughts(
    summary: Summary, query: Query, types: Types, *, told_independent: bool
) -> None:
    record = analysis_of(summary).record
    if record.dropped:
        warn(f"Dropped {counted(record.dropped, 'row')}: incomplete, or outside every period.")
    used = dict(zip(record.features, record.moments.absolute.sum(axis=0), strict=True))
    if ids := [name for name in query.suspects if used.get(name)]:
        warn(f"Taken as features, but they may be ids: {listing(ids)}. Name the features.")
    dates = [name for name, k in types.items() if k in TEMPORAL and name not in query.role_columns]
    if dates and query.blocking == "rows" and not told_independent:
        warn(
            f"Rows are taken as independent despite the dates in {listing(dates)}. For a time "
            "series that makes intervals far too narrow: pass time=. Else pass time=False."
        )
