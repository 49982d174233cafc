"""Running SQL on the caller's connection."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import polars as pl

from ..._base import RegimelensError, option
from ..._engines import dialect as read_dialect
from .quoting import Quoting

_BATCH = 100_000
_MOST_SHOWN = 20_000
_LENT = "regimelens_lent_lines"
# By the top module of a driver, or SQLAlchemy's name for the database.
_DIALECTS = {
    **dict.fromkeys(("postgresql", "psycopg", "psycopg2", "pg8000"), "postgres"),
    **dict.fromkeys(("bigquery", "google.cloud.bigquery"), "bigquery"),
    **dict.fromkeys(("duckdb", "_duckdb"), "duckdb"),
    "snowflake": "snowflake",
    "pyspark": "spark",
}


@contextmanager
def with_clear_errors(query: str) -> Iterator[None]:
    """Report a failure with its SQL. Drivers share no error class, so all are caught."""
    try:
        yield
    except Exception as error:
        shown = query if len(query) <= _MOST_SHOWN else f"{query[:_MOST_SHOWN]} ..."
        raise RegimelensError(f"The database said: {error}\n\nThe query was:\n{shown}") from error


@dataclass(frozen=True)
class ArrowStream:
    """A frame as nothing but an Arrow stream, which DuckDB reads without PyArrow."""

    frame: pl.DataFrame

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.frame.__arrow_c_stream__(requested_schema)


@dataclass(frozen=True)
class Database:
    """A DB-API connection, or a Spark session."""

    connection: Any
    quoting: Quoting

    @property
    def reads_arrow(self) -> bool:
        """Whether this is DuckDB's own connection."""
        return hasattr(self.connection, "from_arrow")

    @property
    def _has_cursor(self) -> bool:
        # A DuckDB cursor is another connection, which sees no temporary table.
        return hasattr(self.connection, "cursor") and not self.reads_arrow

    def fetch(self, query: str) -> pl.DataFrame:
        """The result of a query, with instants in UTC."""
        with with_clear_errors(query):
            if self._has_cursor:
                result = self._through_cursor(query)
            elif self.reads_arrow:
                result = pl.DataFrame(self.connection.sql(query))
            else:
                result = pl.DataFrame(self.connection.sql(query).toArrow())
        return result.with_columns(pl.selectors.datetime(time_zone="*").dt.convert_time_zone("UTC"))

    def _through_cursor(self, query: str) -> pl.DataFrame:
        with closing(self.connection.cursor()) as cursor:
            # Given no parameters at all, a driver leaves % alone.
            cursor.execute(query)
            names, batches = [column[0] for column in cursor.description], []
            while rows := cursor.fetchmany(_BATCH):
                lines = (row.values() if isinstance(row, Mapping) else row for row in rows)
                columns = map(_series, zip(*lines, strict=True))
                batches.append(pl.DataFrame(dict(zip(names, columns, strict=True))))
        return pl.concat(batches, how="vertical_relaxed") if batches else pl.DataFrame(schema=names)

    def execute(self, statement: str) -> Sequence[Sequence[Any]]:
        """Run a statement, and give the driver's description of its columns."""
        with with_clear_errors(statement):
            if not self._has_cursor:
                return list(self.connection.execute(statement).description or ())
            with closing(self.connection.cursor()) as cursor:
                cursor.execute(statement)
                return list(cursor.description or ())

    @contextmanager
    def lending(self, frame: pl.DataFrame) -> Iterator[str]:
        """The name under which a connection that `reads_arrow` sees a frame for a while."""
        self.connection.register(_LENT, ArrowStream(frame))
        yield _LENT
        # After an error, the rollback takes the name away.
        self.connection.unregister(_LENT)

    @contextmanager
    def tuned(self) -> Iterator[None]:
        """Apply the dialect's settings for a while. The caller's transaction stays as it was.

        Within this, a query that fails does not abort that transaction either.
        """
        settings = read_dialect(self.quoting.dialect).entries["settings"]
        if not settings:
            yield
            return
        # A local setting outlasts its statement only within a transaction.
        self.execute("SELECT set_config('regimelens.in_transaction', 'yes', true)")
        within = self.fetch("SELECT current_setting('regimelens.in_transaction')").item() == "yes"
        self.execute("SAVEPOINT regimelens" if within else "BEGIN")
        try:
            self.execute(settings)
            yield
        finally:
            # If the connection is lost, the first error says so.
            with suppress(RegimelensError):
                self.execute("ROLLBACK TO SAVEPOINT regimelens" if within else "ROLLBACK")
                if within:
                    self.execute("RELEASE SAVEPOINT regimelens")


def _series(cells: Sequence[Any]) -> pl.Series:
    """What Polars has no type for, such as a UUID, becomes text."""
    column = pl.Series(values=cells)
    if column.dtype == pl.Object:
        return pl.Series(values=[None if cell is None else str(cell) for cell in cells])
    return column


@contextmanager
def connected(given: Any, dialect: str | None = None) -> Iterator[Database]:
    """A driver's connection, a Spark session, or an engine or connection of SQLAlchemy."""
    if hasattr(given, "raw_connection"):
        with _connect(given) as connection, connected(connection, dialect) as database:
            yield database
        return
    if hasattr(given, "exec_driver_sql"):
        # Otherwise SQLAlchemy would not know that there is something to roll back.
        if not given.in_transaction():
            given.begin()
        maker, given = f"{given.dialect.name}.", given.connection.driver_connection
    elif hasattr(given, "cursor") or hasattr(given, "sql"):
        maker = f"{type(given).__module__}."
    else:
        raise RegimelensError(
            "Expected a DB-API connection, a Spark session, or an engine or connection of "
            f"SQLAlchemy, not a {type(given).__name__}."
        )
    known = (name for module, name in _DIALECTS.items() if maker.startswith(f"{module}."))
    if (dialect := dialect or next(known, None)) is None:
        raise RegimelensError(
            f"There is no SQL for {maker.partition('.')[0]!r}. If it speaks that of DuckDB, "
            f"PostgreSQL, Spark, BigQuery or Snowflake, "
            f"pass {option('dialect', flag='a URL of that kind')}."
        )
    yield Database(given, Quoting(dialect))


def _connect(engine: Any) -> Any:
    try:
        return engine.connect()
    except Exception as error:
        cause = str(getattr(error, "orig", error)).strip()
        raise RegimelensError(f"Cannot connect to the database: {cause}") from error
