"""Running a Python function over a DuckDB relation, lazily and on the relation's own connection.

A relation can do that only through pandas, which has no room for a null integer, a wide decimal
or a NaN that is not null. So each column travels as a plain value beside a flag for null. If one
would not come back as it was, none travels, and the results are joined to the rows instead.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import duckdb
import numpy as np
import polars as pl
from duckdb import sqltypes

from .._base import require
from .protocol import BatchFunction

Relation = duckdb.DuckDBPyRelation

_FLOATS = {"float", "double"}
_WHOLE = {
    "boolean",
    *(f"{u}{size}" for u in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint")),
}
# Types whose text says all about a value. That of a VARIANT or a UNION does not say its type.
_TEXTUAL = {
    *("varchar", "enum", "uuid", "blob", "bit", "hugeint", "uhugeint", "bignum", "decimal", "null"),
    *("date", "time", "time_ns", "time with time zone", "interval", "timestamp with time zone"),
    *("timestamp", "timestamp_s", "timestamp_ms", "timestamp_ns", "timestamptz_ns"),
}
_NESTED = {"list", "array", "struct", "map"}
_CHANGING_ROWS = (
    "The rows changed between two readings. To pass on a column such as a VARIANT or a UNION, "
    "regimelens reads a relation twice. Store it in a table first."
)


class Carrier(NamedTuple):
    """How a column travels.

    Attributes:
        sql_type: Its type on the way.
        outward: The select items of its plain value and its flag for null.
        back: The expression that makes the column of those two.
    """

    sql_type: sqltypes.DuckDBPyType
    outward: str
    back: str


def carrier(name: str, dtype: sqltypes.DuckDBPyType) -> Carrier:
    """Numbers travel as they are, and all else as text."""
    if dtype.id in _FLOATS:
        own, there, back = dtype, name, f"coalesce({name}, CAST('NaN' AS {dtype}))"
    elif dtype.id in _WHOLE:
        own, there, back = dtype, f"coalesce({name}, CAST(0 AS {dtype}))", name
    else:
        own, there = sqltypes.VARCHAR, f"coalesce(CAST({name} AS VARCHAR), '')"
        back = f"CAST({name} AS {dtype})"
    outward = f"{there} AS {name}, {name} IS NULL AS null_{name}"
    return Carrier(own, outward, f"CASE WHEN NOT null_{name} THEN {back} END")


def can_travel(dtype: sqltypes.DuckDBPyType) -> bool:
    """Whether a column of this type comes back from its carrier as it was."""
    if dtype.id not in _NESTED:
        return dtype.id in _FLOATS | _WHOLE | _TEXTUAL
    inner = (child for _, child in dtype.children if isinstance(child, sqltypes.DuckDBPyType))
    return all(map(can_travel, inner))


def _series(batch: Any, name: str, dtype: Any) -> pl.Series:
    """A column that has travelled, as DuckDB would have given it to Polars."""
    values, nulls = batch[name].to_numpy(), np.flatnonzero(batch[f"null_{name}"].to_numpy())
    cells = pl.Series(name, values.tolist() if values.dtype == object else values)
    cells = cells.scatter(nulls, None) if len(nulls) else cells
    return cells.str.to_datetime().cast(dtype) if dtype == pl.Datetime else cells.cast(dtype)


def mapped(
    relation: Relation,
    function: BatchFunction,
    inputs: Sequence[str],
    kept: Sequence[str],
    outputs: Sequence[str],
) -> Relation:
    """The columns `kept`, and the `outputs` that `function` makes of `inputs`."""
    types = dict(zip(relation.columns, relation.types, strict=True))
    if not all(can_travel(types[name]) for name in kept):
        return _joined(relation, function, inputs, kept, outputs)
    result = _carried(relation, function, inputs, kept, outputs)
    if not any("VARCHAR" in str(types[name]) for name in kept):
        return result
    # A type's name leaves out its collation, but a union takes that from the original column.
    blanks = (f"CAST(NULL AS DOUBLE) AS {name}" for name in outputs)
    return relation.limit(0).project(", ".join([*kept, *blanks])).union(result)


def _carried(
    relation: Relation,
    function: BatchFunction,
    inputs: Sequence[str],
    kept: Sequence[str],
    outputs: Sequence[str],
) -> Relation:
    pandas = require("pandas", extra="pandas", purpose="Running a model on a DuckDB relation")
    types = dict(zip(relation.columns, relation.types, strict=True))
    carriers = {name: carrier(name, types[name]) for name in dict.fromkeys([*kept, *inputs])}
    dtypes = pl.DataFrame(relation.limit(0).project(", ".join(inputs))).schema
    schema = {name: carriers[name].sql_type for name in kept}
    schema |= {f"null_{name}": sqltypes.BOOLEAN for name in kept}
    passed = list(schema)

    def extend(batch: Any) -> Any:
        values = function(pl.DataFrame([_series(batch, name, dtypes[name]) for name in inputs]))
        computed = pandas.DataFrame(values, columns=outputs, index=batch.index)
        return pandas.concat([batch[passed], computed], axis=1)

    outward = relation.project(", ".join(each.outward for each in carriers.values()))
    schema |= dict.fromkeys(outputs, sqltypes.DOUBLE)
    result = outward.map(extend, schema=schema)
    return result.project(", ".join([*(f"{carriers[x].back} AS {x}" for x in kept), *outputs]))


def _joined(
    relation: Relation,
    function: BatchFunction,
    inputs: Sequence[str],
    kept: Sequence[str],
    outputs: Sequence[str],
) -> Relation:
    """Match rows and results by a digest of the inputs, since two scans may differ in order."""
    digest = f"sha256(CAST(row({', '.join(inputs)}) AS VARCHAR))"
    firsts = (f"first({name}) AS {name}" for name in inputs)
    distinct = relation.aggregate(", ".join([f"{digest} AS explained", *firsts]), digest)
    results = _carried(distinct, function, inputs, ["explained"], outputs)
    rows = relation.project(
        ", ".join([*kept, f"{digest} AS wanted, row_number() OVER () AS place"])
    )
    both = rows.join(results, "wanted = explained", how="left").order("place")
    found = f"CASE WHEN explained IS NULL THEN error('{_CHANGING_ROWS}') ELSE {{0}} END AS {{0}}"
    return both.project(", ".join([*kept, *map(found.format, outputs)]))
