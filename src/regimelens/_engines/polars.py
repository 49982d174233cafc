"""Polars, which also does the bookkeeping for arrays, pandas and PyArrow."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from datetime import tzinfo
from functools import reduce
from math import inf, nan
from typing import Any
from uuid import uuid4
from zoneinfo import ZoneInfo

import polars as pl

from .._base import RegimelensError, TooManyGroupsError, interruptible, stoppable
from .._plan import Kind, Selection, Vector
from .._stats import FIRST_ROWS, Floats
from . import vectors
from .grouping import MOST_FUSED, group_by
from .libraries import Library, PolarsLibrary
from .protocol import BatchFunction, Engine, Frame, Function, Term, as_frame
from .table import Table

# The guard keeps about this many labels when there are as many as the limit.
_WATCHED = 1000

_FUNCTIONS: dict[Function, Callable[..., pl.Expr]] = {
    "column": pl.col,
    "constant": lambda number: pl.lit(number, pl.Float64),
    "number": lambda index: pl.col(f"x{index}"),
    "finite_or_zero": lambda x: pl.when(x.is_finite()).then(x).otherwise(0.0),
    "is_gap": lambda x: (~x.is_finite()).cast(pl.Int64),
    "microseconds": lambda name: pl.col(name).dt.epoch("us"),
    "time_of_text": lambda name: pl.coalesce(
        pl.col(name).str.slice(0, 19).str.replace("T", " ").str.to_datetime(form, strict=False)
        for form in ("%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%d")
    ),
    "day": lambda name, zone: _in_zone(name, zone).dt.date(),
    "hour": lambda name, zone: _in_zone(name, zone).dt.hour(),
    "fingerprint": lambda first, *others: reduce(
        lambda hashed, name: hashed.hash(1).xor(pl.col(name).hash()), others, pl.col(first).hash()
    ).reinterpret(signed=True),
    "digest": lambda name: (
        pl.col(name).cast(pl.String).map_batches(_digest, pl.Int64, is_elementwise=True)
    ),
    "linear": lambda name, centre, factor: (pl.col(name).cast(pl.Float64) - centre) * factor,
    "list": lambda *elements: pl.concat_list(elements),
    "bin": lambda x, edges: (
        pl.when(x.is_finite())
        .then(pl.sum_horizontal(pl.lit(0, pl.UInt8), *((x >= e).cast(pl.UInt8) for e in edges)))
        .otherwise(len(edges) + 1)
        .cast(pl.Int32)
    ),
}


class PolarsEngine(Engine):
    """Runs on the streaming engine, so that files need not fit in memory."""

    ordered = True
    widest = inf
    in_process = True
    lends_rows = True

    def term(self, function: Function, *arguments: Any) -> Term:
        return _FUNCTIONS[function](*arguments)

    def derive(self, frame: Frame, terms: Mapping[str, Term]) -> Frame:
        return as_frame(frame.to_native().with_columns(**terms))

    def unnest(self, frame: Frame, lists: Mapping[str, Term], *, outer: bool = False) -> Frame:
        rows = frame.to_native().with_columns(**lists)
        return as_frame(rows.explode(*lists, empty_as_null=outer, keep_nulls=outer))

    def compute(
        self,
        frame: Frame,
        function: BatchFunction,
        inputs: Sequence[str],
        kept: Sequence[str],
        outputs: Sequence[str],
    ) -> Frame:
        fields, function = pl.Schema(dict.fromkeys(outputs, pl.Float64)), stoppable(function)

        def compute(rows: pl.Series) -> pl.Series:
            return pl.DataFrame(function(rows.struct.unnest()), fields, orient="row").to_struct()

        computed = pl.struct(inputs).map_batches(compute, pl.Struct(fields), is_elementwise=True)
        rows = frame.to_native().with_columns(computed=computed)
        if len(outputs) > MOST_FUSED:
            return as_frame(rows.select(*kept, "computed").unnest("computed"))
        # Fields that are taken one by one are slow to plan, but not computed unless they are read.
        return as_frame(rows.select(*kept, pl.col("computed").struct.field(*outputs)))

    def guard(self, outline: Frame, labels: Sequence[str], limit: int) -> Term | None:
        # Nothing tells whether a plan is cheap to run twice, so the count rides along with the
        # scan. It keeps one label in `rate`: those of the lowest hashes.
        rate, seen = max(limit // _WATCHED, 1), set[int]()
        highest = 2**64 // rate - 2**63 - 1

        def count(hashes: pl.Series) -> pl.Series:
            seen.update(hashes.filter(hashes <= highest).unique())
            if len(seen) * rate > 1.5 * limit:
                raise TooManyGroupsError.of_regimes()
            return hashes.is_not_null()

        hashes = self.term("fingerprint", *labels)
        return hashes.map_batches(count, pl.Boolean, is_elementwise=True)

    aggregate = group_by

    def collect(self, frame: Frame) -> pl.DataFrame:
        rows: pl.LazyFrame = frame.to_native()
        return interruptible(lambda: rows.collect(engine="streaming"))


def _in_zone(microseconds: str, zone: str) -> pl.Expr:
    return pl.col(microseconds).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)


def _digest(texts: pl.Series) -> pl.Series:
    distinct = texts.drop_nulls().unique()
    sums = (hashlib.md5(text.encode(), usedforsecurity=False) for text in distinct)
    numbers = [int(md5.hexdigest()[:7], 16) for md5 in sums]
    return texts.replace_strict(distinct, numbers, default=None, return_dtype=pl.Int64)


def kind_of(dtype: Any) -> Kind:
    """Classify a Polars type."""
    if dtype.is_numeric():
        return "integer" if dtype.is_integer() or getattr(dtype, "scale", 1) == 0 else "float"
    if vectors.is_stored(dtype):
        return "list"
    if dtype == pl.Datetime:
        return "instant" if dtype.time_zone else "datetime"
    kinds: dict[Any, Kind] = {
        pl.Null: "float",
        pl.Boolean: "boolean",
        pl.String: "text",
        pl.Categorical: "category",
        pl.Enum: "category",
        pl.Date: "date",
        pl.List: "list",
        pl.Array: "list",
    }
    return kinds.get(dtype.base_type(), "other")


class LazyTable(Table):
    """A LazyFrame."""

    engine = PolarsEngine()

    def __init__(self, native: pl.LazyFrame) -> None:
        schema = native.collect_schema()
        self.native, self.names, self.dtypes = native, schema.names(), schema.dtypes()
        self._given, self._computed = native, list[pl.Expr]()

    def kind(self, position: int) -> Kind:
        return kind_of(self.dtypes[position])

    def zone(self, position: int) -> tzinfo:
        return ZoneInfo(getattr(self.dtypes[position], "time_zone", None) or "UTC")

    def evaluate(self, expression: Any) -> Selection:
        if not isinstance(expression, pl.Expr):
            return super().evaluate(expression)
        try:
            found = self._given.select(expression).collect_schema()
        except pl.exceptions.PolarsError as error:
            reason = str(error).partition("\n")[0]
            raise RegimelensError(f"This expression does not fit the frame: {reason}") from error
        places = {self.names[position]: position for position in self.own}
        meta, first = expression.meta, len(self.names)
        if meta.is_column_selection():
            return Selection([places[name] for name in found], meta.has_multiple_outputs())
        self.names, self.dtypes = [*self.names, *found], [*self.dtypes, *found.dtypes()]
        added = range(first, len(self.names))
        self.extras |= {*added}
        self.operands |= {places[name] for name in meta.root_names()}
        # Results are often named like the columns that they come from, which must stay.
        self._computed.append(expression.name.prefix(f"{uuid4().hex} "))
        self.native = self._given.with_columns(self._computed)
        return Selection(added, meta.has_multiple_outputs())

    def load(
        self,
        columns: Mapping[str, int],
        numbers: Sequence[int] | Vector = (),
        *,
        numbered: bool = False,
    ) -> Frame:
        picked = {alias: pl.nth(position) for alias, position in columns.items()}
        if isinstance(numbers, Vector):
            frame = self.native.select(**picked, vector=pl.nth(numbers.position))
            frame = vectors.flattened(frame, self.dtypes[numbers.position], numbers.width)
            picked = {alias: pl.col(alias) for alias in (*columns, "length")}
            values = [pl.col("vector").list.get(j, null_on_oob=True) for j in range(numbers.width)]
        else:
            frame, values = self.native, [pl.nth(position) for position in numbers]
        picked |= {f"x{j}": x.cast(pl.Float64).fill_null(nan) for j, x in enumerate(values)}
        # A selection of no columns would have no rows to number.
        frame = frame.select(**picked or {"any": pl.nth(0)})
        if numbered:
            frame = frame.with_row_index("position").cast({"position": pl.UInt64})
        return as_frame(frame if picked else frame.drop("any"))

    def _first_numbers(self, positions: Sequence[int]) -> Floats:
        head = self.native.select(pl.nth(list(positions)).cast(pl.Float64)).head(FIRST_ROWS)
        return self.engine.collect(as_frame(head)).to_numpy()

    def library(self, label: int | None = None) -> Library:
        return PolarsLibrary(None if label is None else self.dtypes[label], lazy=True)

    def renamed(self, frame: Frame, names: Sequence[Any]) -> Any:
        return frame.to_native().rename(dict(zip(frame.columns, names, strict=True)))
