"""Polars, which also does the bookkeeping for arrays, pandas and PyArrow."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from .base import DAY, Engine, Frame, Home, Kind, Table, Vector, as_frame
from .homes import PolarsHome

_REAL_WORK = re.compile(r"JOIN|AGGREGATE|SORT|UNIQUE|\.over\(|(?i:python|opaque)")


def _with(frame: Frame, column: pl.Expr) -> Frame:
    return as_frame(frame.to_native().with_columns(column))


class PolarsEngine(Engine):
    """Runs on the streaming engine, so that files need not fit in memory."""

    ordered = True

    def microseconds(self, frame: Frame, column: str, kind: Kind) -> Frame:
        if kind == "date":
            return _with(frame, pl.col(column).cast(pl.Int64) * DAY)
        return _with(frame, pl.col(column).dt.epoch("us"))

    def wall_clock(self, frame: Frame, column: str, zone: str) -> Frame:
        local = pl.col(column).cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)
        return _with(frame, local.dt.replace_time_zone(None).dt.epoch("us"))

    def date(self, frame: Frame, column: str) -> Frame:
        return _with(frame, pl.col(column).cast(pl.Int32).cast(pl.Date))

    def fingerprint(self, frame: Frame, columns: Sequence[str], alias: str) -> Frame:
        hashed = pl.col(columns[0]).hash()
        for seed, column in enumerate(columns[1:], 1):
            hashed = hashed.xor(pl.col(column).hash(seed)).hash()
        return _with(frame, hashed.reinterpret(signed=True).alias(alias))

    def digest(self, frame: Frame, column: str) -> Frame:
        text = pl.col(column).cast(pl.String)
        return _with(frame, text.map_batches(_digest, pl.Int64, is_elementwise=True))

    def gather(self, frame: Frame, columns: Sequence[str], alias: str) -> Frame:
        return _with(frame, pl.concat_list(columns).alias(alias))

    def explode(self, frame: Frame, column: str) -> Frame:
        exploded = frame.to_native().explode(column, empty_as_null=True, keep_nulls=True)
        return as_frame(exploded)

    def cheap_to_rescan(self, frame: Frame) -> bool:
        return not _REAL_WORK.search(frame.to_native().explain(optimized=False))

    def collect(self, frame: Frame) -> pl.DataFrame:
        native: pl.LazyFrame = frame.to_native()
        return native.collect(engine="streaming")


def _digest(texts: pl.Series) -> pl.Series:
    distinct = texts.drop_nulls().unique()
    sums = (hashlib.md5(text.encode(), usedforsecurity=False) for text in distinct)
    numbers = [int(md5.hexdigest()[:7], 16) for md5 in sums]
    return texts.replace_strict(distinct, numbers, default=None, return_dtype=pl.Int64)


def kind_of(dtype: Any) -> Kind:
    """Classify a Polars type."""
    if dtype.is_numeric():
        return "integer" if dtype.is_integer() or getattr(dtype, "scale", 1) == 0 else "float"
    if dtype == pl.Datetime:
        return "instant" if dtype.time_zone else "datetime"
    kinds: dict[Any, Kind] = {
        pl.Boolean: "boolean",
        pl.String: "text",
        pl.Categorical: "category",
        pl.Enum: "category",
        pl.Date: "date",
        pl.List: "list",
        pl.Array: "list",
    }
    return kinds.get(dtype.base_type(), "other")


def _as_number(column: pl.Expr) -> pl.Expr:
    return column.cast(pl.Float64).fill_null(float("nan"))


def _as_list(column: pl.Expr, dtype: Any) -> pl.Expr:
    """One flat list of floats per row, from lists or arrays that may be nested."""
    if dtype.inner.is_nested():
        nested = column.cast(pl.List(pl.List(pl.Float64)))
        return nested.list.eval(pl.element().explode(empty_as_null=False))
    return column.cast(pl.List(pl.Float64))


class LazyTable(Table):
    """A LazyFrame."""

    engine = PolarsEngine()

    def __init__(self, native: pl.LazyFrame) -> None:
        schema = native.collect_schema()
        self.native, self.names, self.dtypes = native, schema.names(), schema.dtypes()

    def kind(self, position: int) -> Kind:
        return kind_of(self.dtypes[position])

    def zone(self, position: int) -> tzinfo:
        return ZoneInfo(getattr(self.dtypes[position], "time_zone", None) or "UTC")

    def load(
        self,
        columns: Mapping[str, int],
        numbers: Sequence[int] | Vector = (),
        *,
        numbered: bool = False,
    ) -> Frame:
        picked = {alias: pl.nth(position) for alias, position in columns.items()}
        if isinstance(numbers, Vector):
            picked["vector"] = _as_list(pl.nth(numbers.position), self.dtypes[numbers.position])
            frame, vector = self.native.select(**picked), pl.col("vector").list
            picked = {alias: pl.col(alias) for alias in columns} | {"length": vector.len()}
            values = [vector.get(j, null_on_oob=True) for j in range(numbers.width)]
        else:
            frame, values = self.native, [pl.nth(position) for position in numbers]
        frame = frame.select(**picked, **{f"x{j}": _as_number(x) for j, x in enumerate(values)})
        return as_frame(frame.with_row_index("position") if numbered else frame)

    def home(self, label: int | None = None) -> Home:
        return PolarsHome(None if label is None else self.dtypes[label], lazy=True)

    def with_products(self, terms: Mapping[int, tuple[float, float]]) -> Any:
        plain = {name: f"c{position}" for position, name in enumerate(self.names)}
        products = [
            (pl.col(f"c{position}").cast(pl.Float64) - centre) * factor
            for position, (centre, factor) in terms.items()
        ]
        restored = {alias: name for name, alias in plain.items()}
        return self.native.rename(plain).with_columns(products).rename(restored)
