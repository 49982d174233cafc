"""Asking a database what a table's columns are."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from ..._engines import dialect
from ..._plan import Vector
from ..._stats import FIRST_ROWS, Glance
from .connection import Database
from .fields import unpivot
from .rows import added
from .schema import DeclaredSchema
from .source import Source
from .templates import fill, finished, repeater

# The first pattern that matches a database's name for a type gives its kind.
_KINDS = {
    "integer": r"u?(tiny|small|big|huge)?int(eger|\d+)?|(decimal|numeric|number)\(\d+, ?0\)",
    "float": r"float\d*|double( precision)?|real|(decimal|(big)?numeric|number)(\(.*\))?",
    "text": r"text|string|(var)?char(acter)?( varying)?(\(\d+\))?( collate .*)?",
    "boolean": r"bool(ean)?",
    "date": r"date",
    "instant": r"timestamp(\(\d\))? with time zone|timestamp_l?tz(\(\d\))?|timestamptz_ns",
    "datetime": r"datetime|timestamp(_[a-z]+)?(\(\d\))?( without time zone)?",
}


class StoredSchema(DeclaredSchema):
    """The columns of a source, as its database reports them."""

    def __init__(self, database: Database, source: Source) -> None:
        super().__init__(column_kinds(database, source))
        self.database, self.source = database, source

    def matching(self, positions: Sequence[int], pattern: str) -> list[int]:
        """Those text columns of whose first cells most match a regular expression."""
        spell = dialect(self.database.quoting.dialect).spell
        literal = self.database.quoting.literal(pattern)
        cells = [f"src.{column}" for column in self._quoted(positions)]
        each = repeater([{"column": x, "matches": spell("matches", x, literal)} for x in cells])
        found = self._look_up("matching", each=each, columns=", ".join(self._quoted(positions)))
        return [at for at, matches in zip(positions, found.row(0), strict=True) if matches]

    def first_text(self, position: int) -> str | None:
        """The first cell of a text column that is not null."""
        (column,) = self._quoted([position])
        rows = f"{self.source.relation()} AS src WHERE src.{column} IS NOT NULL"
        found = self.database.fetch(finished(f"SELECT src.{column} FROM {rows} LIMIT 1"))
        return None if found.is_empty() else str(found.item())

    def glance(self, numbers: Sequence[int] | Vector) -> Glance | None:
        """What the first rows of some columns look like. No row leaves the database."""
        assert not isinstance(numbers, Vector)
        spelling = dialect(self.database.quoting.dialect)
        cells = [spelling.spell("nan_for_null", f"src.{x}") for x in self._quoted(numbers)]
        found = self._look_up(
            "glance",
            each=repeater([{"cell": cell} for cell in cells]),
            total=added([f"x_{number + 1}" for number in range(len(cells))]),
            unpivot=partial(unpivot, spelling, ["''"] * len(cells)),
            first_rows=FIRST_ROWS,
        )
        return None if found.is_empty() else Glance(*found.cast(pl.Float64).to_numpy().T)

    def _quoted(self, positions: Sequence[int]) -> list[str]:
        return [self.database.quoting.identifier(self.names[position]) for position in positions]

    def _look_up(self, name: str, **fields: Any) -> pl.DataFrame:
        database = self.database
        query = fill(
            f"lookups/{name}", database.quoting.dialect, table=self.source.relation(), **fields
        )
        return database.fetch(finished(query))


def column_kinds(database: Database, source: Source) -> dict[str, str]:
    """The kind of each column."""
    quoting = database.quoting
    entries = dialect(quoting.dialect).entries
    if source.table and "describe_table" in entries:
        columns = [line[:2] for line in _ask(database, "describe_table", source.table)]
    elif "describe" in entries:
        columns = [line[:2] for line in _ask(database, "describe", source.relation())]
    else:
        columns = _described(database, source.relation())
    quoting.refuse_twins(name for name, _ in columns)
    return {name: _kind(str(declared).lower(), quoting.dialect) for name, declared in columns}


def addressed(database: Database, source: Source) -> Source:
    """The source, with the columns that tell its rows apart, if it is a table that has such."""
    if source.table and "row_address" in dialect(database.quoting.dialect).entries:
        found = _ask(database, "row_address", source.table)
        return replace(source, row_address=[column for (column,) in found])
    return source


def _ask(database: Database, question: str, table: str) -> list[tuple[Any, ...]]:
    quoting = database.quoting
    literal = quoting.literal(finished(table)[:-1])
    query = dialect(quoting.dialect).spell(question, table=table, literal=literal)
    return database.fetch(finished(query)).rows()


def _described(database: Database, relation: str) -> list[tuple[Any, ...]]:
    """Names and types, from the driver's description of an empty result."""
    quoting, types = database.quoting, {}
    codes = dialect(quoting.dialect).entries["type_codes"]
    empty = f"SELECT * FROM {relation} AS src LIMIT 0"
    # A driver need give only each column's name and type.
    untold: tuple[Any, ...] = (None, None, None, None, True)
    columns = [(*x, *untold[len(x) - 2 :]) for x in database.execute(finished(empty))]
    for name, code, _, _, _, scale, _ in columns:
        declared = codes.get(str(code), code)
        types[name] = "integer" if declared == "numeric" and scale == 0 else declared
    # BigQuery's driver shows an array by the type of its elements, and as never null.
    doubtful = [column[0] for column in columns if not column[6]]
    if doubtful and quoting.dialect == "bigquery":
        asked = (
            f"typeof(any_value(src.{quoting.identifier(name)})) AS type_{number}"
            for number, name in enumerate(doubtful)
        )
        found = database.fetch(finished(f"SELECT {', '.join(asked)} FROM ({empty}) AS src"))
        types |= dict(zip(doubtful, found.row(0), strict=True))
    return [(column[0], types[column[0]]) for column in columns]


def _kind(declared: str, dialect_name: str) -> str:
    if declared == "timestamp" and dialect_name in ("spark", "bigquery"):
        return "instant"
    return next((k for k, names in _KINDS.items() if re.fullmatch(names, declared)), "other")
