"""Putting a result into a database table, whole or not at all."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal

import polars as pl

from ..._base import RegimelensError, listing
from ..._engines import dialect, type_in_sql
from ..._sums import plainly
from .connection import Database
from .quoting import Quoting
from .source import Source
from .templates import finished

_BYTES_AT_ONCE = 500_000
_LABELS = ("regime", "regime_a", "regime_b", "feature")
# Some servers are set to hand back only 15 digits of a double.
_READ_BACK = 1e-14


@dataclass(frozen=True)
class Writing:
    """A table within a transaction, and the lines that are to go into it."""

    database: Database
    name: str
    lines: pl.DataFrame

    @property
    def stored(self) -> Source:
        """The table, as something to read."""
        return Source.of(self.database.quoting, self.name, None, None)

    def has_lines(self) -> bool:
        """Whether the table holds anything."""
        return _has_rows(self.database, self.stored)

    def clear(self, source: Source | None) -> None:
        """Delete the table's lines, unless they are the `source` that the result was made of.

        A table has many names, and a view or a query may hide it. So the input is known by the
        fact that its rows go when the table's do.
        """
        if not self.has_lines():
            return
        if source and not _has_rows(self.database, source):
            source = None
        self.database.execute(finished(f"DELETE FROM {self.stored.relation()}"))
        if source and not _has_rows(self.database, source):
            raise RegimelensError(f"{self.name!r} is the input. Write --into another table.")

    def insert(self) -> None:
        """Add the lines, and raise unless the table gives them back as they were."""
        self._send(_as_text(self.lines))
        for column in _LABELS:
            if column in self.lines:
                _check_labels(self.database, self.name, self.lines[column])
        numbers = self.lines.drop(_LABELS, strict=False).select(pl.selectors.numeric())
        if not numbers.is_empty():
            _check_numbers(self.database, self.name, numbers.cast(pl.Float64))

    def _send(self, texts: pl.DataFrame) -> None:
        """DuckDB takes a minute to parse 100,000 lines of VALUES, so it reads the frame itself."""
        start = f"INSERT INTO {self.stored.relation()} ({', '.join(texts.columns)})"
        if self.database.reads_arrow:
            with self.database.lending(texts) as name:
                self.database.execute(finished(f"{start} SELECT * FROM {name}"))
            return
        for values in _batches(self.database.quoting, texts):
            self.database.execute(finished(f"{start} VALUES {values}"))


@contextmanager
def writing(
    database: Database, name: str, lines: pl.DataFrame, *, optional: Collection[str] = ()
) -> Iterator[Writing]:
    """Create a table if need be. What the block does to it is committed once that ends well.

    An existing table stays, and with it its grants and the views that read it. It may lack the
    `optional` columns. The connection must commit each statement unless it is told otherwise.
    """
    quoting = database.quoting
    spelling, table = dialect(quoting.dialect), quoting.table(name)
    if not spelling.entries["transactions"]:
        raise RegimelensError(
            f"In {quoting.dialect} a table cannot be replaced in one transaction. Write a Parquet "
            "file, and load that."
        )
    check_lasting(database)
    _check_name(quoting, name)
    opening = ["BEGIN"]
    if (existing := _columns(database, table)) is None:
        create = f"CREATE TABLE {table} ({', '.join(_declared(quoting, lines))})"
        opening = [create, "BEGIN"] if spelling.entries["create_commits"] else ["BEGIN", create]
    else:
        lines = _fitted(quoting, name, lines, existing, optional)
    if spelling.entries["lock"]:
        opening.append(spelling.spell("lock", table))
    try:
        for statement in opening:
            database.execute(finished(statement))
        yield Writing(database, name, lines)
    except BaseException:
        # If the connection is lost, the database rolls back by itself.
        with suppress(RegimelensError):
            database.execute("ROLLBACK")
        raise
    database.execute("COMMIT")


def check_lasting(database: Database) -> None:
    """DuckDB opens a CSV or Parquet file as a view in memory, where what is written is lost."""
    query = "SELECT path FROM duckdb_databases() WHERE database_name = current_database()"
    if database.quoting.dialect == "duckdb" and not database.fetch(query).item():
        raise RegimelensError(
            "That is no DuckDB database on disk, so nothing would be kept. Name one, such as "
            "risk.duckdb."
        )


def _check_name(quoting: Quoting, name: str) -> None:
    if quoting.is_file(name):
        raise RegimelensError(f"{name!r} names a file, not a table. Write a file with -o.")
    if (kept := quoting.kept(own := name.rpartition(".")[2])) != own:
        raise RegimelensError(
            f"{quoting.dialect} would cut the table's name to {kept!r}. Choose a shorter one."
        )


def _fitted(
    quoting: Quoting, name: str, lines: pl.DataFrame, existing: list[str], optional: Collection[str]
) -> pl.DataFrame:
    """The columns of the lines that an existing table has. Only optional ones may be left out."""
    held = [column.lower() for column in existing]
    if sorted(held) != sorted(column for column in lines.columns if column in held):
        raise RegimelensError(
            f"The table {name!r} has other columns ({listing(existing)}) than this result, so it "
            "is left as it is. Name another table, or drop that one."
        )
    lacking = lines.drop(held)
    if any(column not in optional for column in lacking.columns):
        statements = " ".join(
            f"ALTER TABLE {quoting.table(name)} ADD COLUMN {column};"
            for column in _declared(quoting, lacking)
        )
        raise RegimelensError(
            f"The table {name!r} lacks some columns of this result, so it is left as it is. Name "
            f"another table, or add them and run this again: {finished(statements).rstrip()}"
        )
    return lines.select(held)


def _declared(quoting: Quoting, lines: pl.DataFrame) -> list[str]:
    """Unquoted, our own names take the letter case that is usual in the database."""
    translate = dialect(quoting.dialect).translate
    return [f"{name} {translate(_type(dtype))}" for name, dtype in lines.schema.items()]


def _has_rows(database: Database, source: Source) -> bool:
    query = f"SELECT 1 AS found FROM {source.relation()} AS src LIMIT 1"
    return not database.fetch(finished(query)).is_empty()


def _check_numbers(database: Database, name: str, numbers: pl.DataFrame) -> None:
    """A DECIMAL, REAL or INTEGER column takes any number, but rounds it: 0.00008 to 0."""
    double = dialect(database.quoting.dialect).translate("DOUBLE")
    casts = ", ".join(f"CAST({column} AS {double}) AS {column}" for column in numbers.columns)
    found = database.fetch(finished(f"SELECT {casts} FROM {database.quoting.table(name)}"))
    pairs = zip(numbers, found.cast(pl.Float64), strict=True)
    if rounded := [given.name for given, held in pairs if not _are_among(given, held)]:
        raise RegimelensError(
            f"The types of the columns {listing(rounded)} of {name!r} would round the numbers, so "
            f"nothing was written. Change them to {double}, or name another table."
        )


def _are_among(given: pl.Series, held: pl.Series) -> bool:
    given, held = (column.filter(column.is_finite()).unique().sort() for column in (given, held))
    slack = _READ_BACK * given.abs()
    first, last = held.search_sorted(given - slack), held.search_sorted(given + slack, "right")
    return bool((first < last).all())


def _check_labels(database: Database, name: str, labels: pl.Series) -> None:
    """A column of another type may take a label, but round it: 1.5 to 2, or a time to its day."""

    def value(text: str) -> object:
        with suppress(ArithmeticError):
            return Decimal(text) if labels.dtype.is_numeric() else plainly(text)
        return text

    def texts(column: pl.Series) -> pl.Series:
        return column.drop_nulls().unique(maintain_order=True).cast(pl.String)

    query = f"SELECT DISTINCT {labels.name} FROM {database.quoting.table(name)}"
    held = {*map(value, texts(database.fetch(finished(query)).to_series()))}
    if lost := [text for text in texts(labels) if value(text) not in held]:
        raise RegimelensError(
            f"The type of the column {labels.name} of {name!r} would alter the labels "
            f"{listing(lost, 3)}, so nothing was written. Name another table, or drop that one."
        )


def _columns(database: Database, table: str) -> list[str] | None:
    """None if the table cannot be read. Unless it is absent, creating it then says why."""
    with suppress(RegimelensError):
        return [x[0] for x in database.execute(finished(f"SELECT * FROM {table} LIMIT 0"))]
    return None


def _type(dtype: pl.DataType) -> str:
    return f"DECIMAL(38, {dtype.scale})" if isinstance(dtype, pl.Decimal) else type_in_sql(dtype)


def _as_text(lines: pl.DataFrame) -> pl.DataFrame:
    """Every cell goes as text, which each database reads as its column's type without loss."""
    # PostgreSQL takes "1" for a column of integers, but not "1.0".
    numbers = pl.selectors.float() - pl.selectors.by_name(_LABELS, require_all=False)
    return lines.with_columns(numbers.cast(pl.String).str.strip_suffix(".0")).cast(pl.String)


def _batches(quoting: Quoting, texts: pl.DataFrame) -> Iterator[str]:
    """The lines as lists of VALUES, each short enough for one statement."""
    batch, size = [], 0
    for cells in texts.iter_rows():
        batch.append(f"({', '.join('NULL' if x is None else quoting.literal(x) for x in cells)})")
        if (size := size + len(batch[-1].encode())) > _BYTES_AT_ONCE:
            yield ", ".join(batch)
            batch, size = [], 0
    if batch:
        yield ", ".join(batch)
