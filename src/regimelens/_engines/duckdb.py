"""DuckDB relations."""

import copy
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any

import duckdb
import polars as pl
from duckdb.sqltypes import DuckDBPyType

from .._base import (
    RegimelensError,
    RereadError,
    Result,
    TooManyGroupsError,
    interruptible,
    stoppable,
)
from .._plan import TEMPORAL, Kind, Vector
from .._stats import FIRST_ROWS, Floats
from .dialects import dialect
from .duckdb_map import mapped
from .duckdb_stream import interrupt, streamed
from .libraries import LABEL_COLUMNS, Library, typed_labels
from .protocol import BatchFunction, Frame, Term, as_frame
from .sqltext import SqlEngine, type_in_sql
from .table import GROUPED, TIMED, Table
from .vectors import STORED, has_stored_fields

_PEEK = 4096
# The operators of a plan that only passes on stored rows. Any other may be a stream or real work.
_PLAIN_OPERATORS = {
    *("SEQ_SCAN", "READ_PARQUET", "PARQUET_SCAN", "READ_CSV", "READ_CSV_AUTO", "RANGE"),
    *("PROJECTION", "FILTER", "UNION", "STREAMING_WINDOW"),
}
_KINDS: dict[str, Kind] = {
    "float": "float",
    "double": "float",
    "decimal": "float",
    "null": "float",
    "boolean": "boolean",
    "varchar": "text",
    "enum": "category",
    "uuid": "category",
    "date": "date",
    "timestamp with time zone": "instant",
    "timestamptz_ns": "instant",
    "list": "list",
    "array": "list",
}


class DuckDBEngine(SqlEngine):
    """Queries run on the connection of the caller's relation, up to any step that `compute` adds.

    Args:
        stays: Whether they must run there after that step too, which is slower.
    """

    dialect = dialect("duckdb")
    loose = 64
    widest = inf
    in_process = True

    def __init__(self, *, stays: bool = False) -> None:
        self._run_function = mapped if stays else streamed

    def select(self, frame: Frame, replaced: Mapping[str, Term], items: Sequence[str]) -> Frame:
        relation = frame.to_native()
        kept = [name for name in relation.columns if name not in replaced]
        return as_frame(relation.project(", ".join([*kept, *items])))

    def unnest(self, frame: Frame, lists: Mapping[str, Term], *, outer: bool = False) -> Frame:
        elements = (
            "unnest(CASE WHEN len({0}) > 0 THEN {0} ELSE [NULL] END)" if outer else "unnest({0})"
        )
        return self.derive(frame, {alias: elements.format(x) for alias, x in lists.items()})

    def compute(
        self,
        frame: Frame,
        function: BatchFunction,
        inputs: Sequence[str],
        kept: Sequence[str],
        outputs: Sequence[str],
    ) -> Frame:
        return as_frame(
            self._run_function(frame.to_native(), stoppable(function), inputs, kept, outputs)
        )

    def guard(self, outline: Frame, labels: Sequence[str], limit: int) -> Term | None:
        column = outline.to_native().project(f"hash({', '.join(labels)})")
        suspect = _is_stored(column) and len(column.limit(_PEEK).distinct()) > min(
            _PEEK // 2, limit
        )
        if suspect and _run(column.distinct().limit(limit + 1), len) > limit:
            raise TooManyGroupsError.of_regimes()
        return None

    def grouped(
        self, frame: Frame, by: Sequence[str], items: Sequence[str], limit: int
    ) -> pl.DataFrame:
        groups = frame.to_native().aggregate(", ".join([*by, *items]), ", ".join(by))
        return _fetch(groups.limit(limit))

    def collect(self, frame: Frame) -> pl.DataFrame:
        return _fetch(frame.to_native())


def _operators(relation: duckdb.DuckDBPyRelation) -> set[str]:
    operators = json.loads(relation.explain(format="json"))
    for operator in operators:
        operators.extend(operator["children"])
    return {operator["name"] for operator in operators}


def _is_stored(relation: duckdb.DuckDBPyRelation) -> bool:
    return _operators(relation) <= _PLAIN_OPERATORS


def _holds_interval(dtype: DuckDBPyType) -> bool:
    """Polars cannot import an interval at any depth, and some versions panic on one."""
    if dtype.id in {"list", "array", "struct", "map", "union"}:
        inner = (child for _, child in dtype.children if isinstance(child, DuckDBPyType))
        return any(map(_holds_interval, inner))
    return dtype.id == "interval"


def _is_stored_vector(dtype: DuckDBPyType) -> bool:
    return dtype.id == "struct" and has_stored_fields(name for name, _ in dtype.children)


def _flat(column: str, dtype: Any, width: int) -> tuple[str, str]:
    """One list of numbers from a list, a stored vector or a list of either, and its length."""
    if _is_stored_vector(dtype):
        kind, size, indices, values = (f"{column}['{field.name}']" for field in STORED.fields)
        place = f"list_position({indices}, i)"
        cell = f"CASE WHEN {place} > 0 THEN {values}[{place}] ELSE 0 END"
        filled = f"list_transform(range(least({size}, {width})), lambda i: {cell})"
        either = f"CASE WHEN {kind} = 0 THEN {{}} ELSE {{}} END".format
        return either(filled, values), either(size, f"len({values})")
    if _is_stored_vector(inner := dtype.children[0][1]):
        each = (f"list_transform({column}, lambda v: {x})" for x in _flat("v", inner, width))
        return f"flatten({next(each)})", f"CAST(list_sum({next(each)}) AS BIGINT)"
    if inner.id in ("list", "array"):
        column = f"flatten(CAST({column} AS DOUBLE[][]))"
    return column, f"len({column})"


def _run(relation: duckdb.DuckDBPyRelation, read: Callable[[Any], Result]) -> Result:
    """Read a relation. Left to itself, DuckDB finishes its scan before it heeds Ctrl-C."""
    return interruptible(lambda: read(relation), lambda: interrupt(relation))


def _fetch(relation: duckdb.DuckDBPyRelation) -> pl.DataFrame:
    if any(map(_holds_interval, relation.types)):
        raise RegimelensError("An INTERVAL cannot be a label. Cast it to text.")
    try:
        result = _run(relation, pl.DataFrame)
    except duckdb.InvalidInputException as error:
        raise RereadError(
            f"DuckDB could not read the rows. If they are a stream, which can be scanned only "
            f"once, store them in a table first. It said: {error}"
        ) from error
    # DuckDB keeps no zone, and would lend its connection's to the labels.
    return result.with_columns(pl.selectors.datetime(time_zone="*").dt.convert_time_zone("UTC"))


def _renamed(columns: Sequence[str], names: Sequence[str]) -> str:
    """A select list under users' names. DuckDB cannot name a column with the empty string."""
    escaped = ((name or '""').replace('"', '""') for name in names)
    return ", ".join(f'{x} AS "{name}"' for x, name in zip(columns, escaped, strict=True))


@dataclass(frozen=True)
class DuckDBLibrary(Library):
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
            sql_type = self.label_type or type_in_sql(typed_labels(labels).dtype)
            texts = [_text(label) for label in labels]
            cells = [None if position is None else texts[position] for position in column]
            carrier = "VARCHAR"
        else:
            sql_type = carrier = type_in_sql(column.dtype)
            cells = column.to_list()
        literal = json.dumps(cells).replace("'", "''")
        return f"""CAST(unnest(from_json('{literal}', '["{carrier}"]')) AS {sql_type})"""


def _text(label: Any) -> str:
    return "".join(f"\\x{byte:02X}" for byte in label) if isinstance(label, bytes) else str(label)


class DuckDBTable(Table):
    """A relation."""

    engine: DuckDBEngine = DuckDBEngine()

    def __init__(self, relation: duckdb.DuckDBPyRelation) -> None:
        self.native, self.names, self.types = relation, list(relation.columns), relation.types

    @cached_property
    def rereadable(self) -> bool:  # type: ignore[override]
        return _is_stored(self.native.project("#1"))

    @cached_property
    def may_be_stream(self) -> bool:  # type: ignore[override]
        return any("ARROW" in name for name in _operators(self.native.project("#1")))

    def kind(self, position: int) -> Kind:
        dtype = self.types[position]
        name = "list" if _is_stored_vector(dtype) else dtype.id
        if name.endswith(("int", "integer")) or (name == "decimal" and not dtype.children[1][1]):
            return "integer"
        return _KINDS.get(name, "datetime" if name.startswith("timestamp") else "other")

    def load(
        self,
        columns: Mapping[str, int],
        numbers: Sequence[int] | Vector = (),
        *,
        numbered: bool = False,
    ) -> Frame:
        picked = [f"{self._column(at, alias)} AS {alias}" for alias, at in columns.items()]
        if numbered:
            # Only straight on a table does DuckDB number the rows on all cores.
            picked.append("row_number() OVER () - 1 AS position")
        relation = self.native
        if isinstance(numbers, Vector):
            relation = relation.project(", ".join([*picked, f"#{numbers.position + 1} AS held"]))
            picked = relation.columns[:-1]
            vector, length = _flat("held", self.types[numbers.position], numbers.width)
            relation = relation.project(f"*, {vector} AS vector, {length} AS length")
            picked.append("length")
            values = [f"vector[{j + 1}]" for j in range(numbers.width)]
        else:
            values = [f"#{position + 1}" for position in numbers]
        picked += self.engine.as_numbers(values)
        return as_frame(relation.project(", ".join(picked)))

    def extended(
        self, inputs: Sequence[int], function: BatchFunction, names: Sequence[str], text: str = ""
    ) -> Any:
        # The caller may join the result to other relations of the connection, or store it there.
        staying = copy.copy(self)
        staying.engine = DuckDBEngine(stays=True)
        return Table.extended(staying, inputs, function, names, text)

    def _first_numbers(self, positions: Sequence[int]) -> Floats:
        cells = ", ".join(f"CAST(#{position + 1} AS DOUBLE)" for position in positions)
        lists = _fetch(self.native.project(f"[{cells}]").limit(FIRST_ROWS)).to_series()
        return lists.list.to_array(len(positions)).to_numpy().reshape(-1, len(positions))

    def _column(self, position: int, alias: str) -> str:
        # Hardly a function takes this type, and a cast would round a day's end into the next.
        if str(self.types[position]) == "TIMESTAMPTZ_NS" and alias.startswith(TIMED):
            return f"make_timestamptz(epoch_ns(#{position + 1}) // 1000)"
        kind = self.kind(position)
        case = "time" if kind in TEMPORAL and alias.startswith("key") else kind
        column = f"#{position + 1}"
        # JSON is text too, but takes no collation.
        if str(self.types[position]) == "JSON" and alias.startswith(GROUPED):
            column = f"CAST({column} AS VARCHAR)"
        exact = self.engine.dialect.spell("exact_label", column, case=case)
        return exact if alias.startswith(GROUPED) else column

    def library(self, label: int | None = None) -> Library:
        return DuckDBLibrary(None if label is None else str(self.types[label]), origin=self.native)

    def renamed(self, frame: Frame, names: Sequence[Any]) -> Any:
        return frame.to_native().project(_renamed(frame.columns, names))
