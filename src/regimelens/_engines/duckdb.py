"""DuckDB relations."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import duckdb
import polars as pl
from duckdb.sqltypes import DuckDBPyType

from .._errors import RegimelensError
from .._stats.moments import Floats
from .base import (
    LABEL_COLUMNS,
    Aggregates,
    Frame,
    Home,
    Kind,
    StreamConsumedError,
    Table,
    Vector,
    as_frame,
)
from .homes import typed_labels
from .sqltext import SqlEngine, aggregates, as_double

_REAL_WORK = re.compile(r"(?i)join|group by|order by|aggregate|window|arrow.scan")
_KINDS: dict[str, Kind] = {
    "float": "float",
    "double": "float",
    "decimal": "float",
    "boolean": "boolean",
    "varchar": "text",
    "enum": "category",
    "uuid": "category",
    "date": "date",
    "timestamp with time zone": "instant",
    "list": "list",
    "array": "list",
}


class DuckDBEngine(SqlEngine):
    """Queries run on the connection of the caller's relation."""

    loose = 64
    spelling: ClassVar[Mapping[str, str]] = {
        "struct": "struct_pack({})",
        "field": "{} := {}",
        "date_microseconds": "CASE WHEN isfinite({0}) THEN epoch_us({0}) END",
        "datetime_microseconds": "CASE WHEN isfinite({0}) THEN epoch_us({0}) END",
        "instant_microseconds": "CASE WHEN isfinite({0}) THEN epoch_us({0}) END",
        "wall_clock": "epoch_us(timezone('{1}', make_timestamptz({0})))",
        "date": "DATE '1970-01-01' + CAST({} AS INTEGER)",
        "fingerprint": "CAST(hash({}) >> 1 AS BIGINT)",
        "digest": "CAST('0x' || md5(CAST({} AS VARCHAR))[:7] AS BIGINT)",
        "gather": "[{}]",
        "explode": "unnest(CASE WHEN len({0}) > 0 THEN {0} ELSE [NULL] END)",
    }

    def select(self, frame: Frame, items: Sequence[str]) -> Frame:
        return as_frame(frame.to_native().project(", ".join(items)))

    def aggregate(
        self, frame: Frame, by: Sequence[str], terms: Aggregates, limit: int
    ) -> pl.DataFrame:
        groups = frame.to_native().aggregate(", ".join([*by, *aggregates(terms)]), ", ".join(by))
        return _fetch(groups.limit(limit))

    def cheap_to_rescan(self, frame: Frame) -> bool:
        return not _REAL_WORK.search(frame.to_native().explain())

    def collect(self, frame: Frame) -> pl.DataFrame:
        return _fetch(frame.to_native())


def _holds_interval(dtype: DuckDBPyType) -> bool:
    """Polars cannot import an interval at any depth, and some versions panic on one."""
    if dtype.id in {"list", "array", "struct", "map", "union"}:
        inner = (child for _, child in dtype.children if isinstance(child, DuckDBPyType))
        return any(map(_holds_interval, inner))
    return dtype.id == "interval"


def _fetch(relation: duckdb.DuckDBPyRelation) -> pl.DataFrame:
    if any(map(_holds_interval, relation.types)):
        raise RegimelensError("An INTERVAL cannot be a label. Cast it to text.")
    try:
        result = pl.DataFrame(relation)
    except Exception as error:
        if "already been consumed" not in str(error):
            raise
        raise StreamConsumedError(
            "This relation reads an Arrow stream, which can be scanned only once, and this call "
            "needs to look again. Store the rows in a table first."
        ) from error
    # DuckDB keeps no zone, and would lend its connection's to the labels.
    return result.with_columns(pl.selectors.datetime(time_zone="*").dt.convert_time_zone("UTC"))


def _renamed(columns: Sequence[str], names: Sequence[str]) -> str:
    """A select list under users' names. DuckDB cannot name a column with the empty string."""
    escaped = ((name or '""').replace('"', '""') for name in names)
    return ", ".join(f'{x} AS "{name}"' for x, name in zip(columns, escaped, strict=True))


@dataclass(frozen=True)
class DuckDBHome(Home):
    """A relation on the connection of `origin`, which it neither reads nor changes."""

    origin: Any = None

    def frame(
        self, table: pl.DataFrame, labels: Sequence[Any] = (), names: Sequence[str] | None = None
    ) -> Any:
        literals = [self._literal(column, labels) for column in table]
        return self._select(_renamed(literals, names or table.columns))

    def matrix(self, rows: Sequence[str], values: Floats, names: Sequence[str]) -> Any:
        # One literal for all the numbers: with one a column, 1,000 regimes cost more than the scan.
        numbers = pl.DataFrame({"v": values}).write_json()
        lists = f"""unnest(from_json('{numbers}', '[{{"v": ["DOUBLE"]}}]')).v AS v"""
        held = self._select(f"{self._literal(pl.Series('', rows, pl.String), ())} AS name, {lists}")
        columns = ["#1", *(f"v[{position}]" for position in range(1, len(names)))]
        return held.project(_renamed(columns, names))

    def _select(self, items: str) -> Any:
        return self.origin.limit(0).aggregate("count(*)").project(items)

    def _literal(self, column: pl.Series, labels: Sequence[Any]) -> str:
        """A whole column as one JSON string, which parses far faster than a list of literals."""
        if column.name in LABEL_COLUMNS:
            sql_type = self.label_type or _sql_type(typed_labels(labels).dtype)
            texts = [_text(label) for label in labels]
            cells, carrier = [texts[position] for position in column], "VARCHAR"
        else:
            sql_type = carrier = _sql_type(column.dtype)
            cells = column.to_list()
        literal = json.dumps(cells).replace("'", "''")
        return f"""CAST(unnest(from_json('{literal}', '["{carrier}"]')) AS {sql_type})"""


def _text(label: Any) -> str:
    return "".join(f"\\x{byte:02X}" for byte in label) if isinstance(label, bytes) else str(label)


def _sql_type(dtype: Any) -> str:
    if dtype == pl.Datetime:
        return "TIMESTAMPTZ" if dtype.time_zone else "TIMESTAMP"
    if dtype.is_numeric():
        return "BIGINT" if dtype.is_integer() else "DOUBLE"
    return {pl.Boolean: "BOOLEAN", pl.Date: "DATE"}.get(dtype.base_type(), "VARCHAR")


class DuckDBTable(Table):
    """A relation."""

    engine: DuckDBEngine = DuckDBEngine()

    def __init__(self, relation: duckdb.DuckDBPyRelation) -> None:
        self.native, self.names, self.types = relation, list(relation.columns), relation.types

    def kind(self, position: int) -> Kind:
        name = self.types[position].id
        if name.endswith(("int", "integer")) or re.search(
            r"^DECIMAL.*,0\)$", str(self.types[position])
        ):
            return "integer"
        return _KINDS.get(name, "datetime" if name.startswith("timestamp") else "other")

    def load(
        self,
        columns: Mapping[str, int],
        numbers: Sequence[int] | Vector = (),
        *,
        numbered: bool = False,
    ) -> Frame:
        picked = [f"#{position + 1} AS {alias}" for alias, position in columns.items()]
        # Only straight on a table does DuckDB number the rows on all cores.
        picked += ["row_number() OVER () - 1 AS position"] * numbered
        relation = self.native
        if isinstance(numbers, Vector):
            vector = f"#{numbers.position + 1}"
            if str(self.types[numbers.position]).count("[") > 1:
                vector = f"flatten(CAST({vector} AS DOUBLE[][]))"
            relation = relation.project(", ".join([*picked, f"{vector} AS vector"]))
            picked = [*relation.columns[:-1], "len(vector) AS length"]
            values = [f"vector[{j + 1}]" for j in range(numbers.width)]
        else:
            values = [f"#{position + 1}" for position in numbers]
        picked += self.engine.as_numbers(values)
        return as_frame(relation.project(", ".join(picked)))

    def home(self, label: int | None = None) -> Home:
        return DuckDBHome(None if label is None else str(self.types[label]), self.native)

    def with_products(self, terms: Mapping[int, tuple[float, float]]) -> Any:
        columns = [f"#{position + 1}" for position in range(len(self.names))]
        for at, (centre, factor) in terms.items():
            columns[at] = (
                f"(CAST({columns[at]} AS DOUBLE) - {as_double(centre)}) * {as_double(factor)}"
            )
        return self.native.project(_renamed(columns, self.names))
