"""The libraries in which results are given back."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import polars as pl

from .._base import require, warn
from .._stats import Floats

LABEL_COLUMNS = ("regime", "regime_a", "regime_b", "since", "until")


@dataclass(frozen=True)
class Library(ABC):
    """The library in which results are given back.

    Attributes:
        label_type: The native type of the regime column, or None to infer it from the labels.
        lazy: Whether a Polars result is a LazyFrame.
    """

    label_type: Any = None
    lazy: bool = False

    @abstractmethod
    def frame(
        self, table: pl.DataFrame, labels: Sequence[Any] = (), names: Sequence[str] | None = None
    ) -> Any:
        """Convert a table, whose regime columns hold positions among `labels`, and rename it."""

    def plain(self, table: pl.DataFrame) -> Any:
        """Convert a table whose regime columns already hold the labels as text."""
        return self.frame(table.select(pl.all().name.prefix("_")), names=table.columns)

    def by_regime(
        self, corner: str, rows: Sequence[Any], labels: Sequence[Any], values: Floats
    ) -> Any:
        """Convert a matrix with named rows and one column per regime."""
        return self.matrix([*map(str, rows)], values, _distinct([corner, *map(str, labels)]))

    def matrix(self, rows: Sequence[str], values: Floats, names: Sequence[str]) -> Any:
        """Convert a column of names and the numbers beside it, with null for NaN."""
        table = pl.DataFrame(values, orient="row", nan_to_null=True)
        return self.frame(table.insert_column(0, pl.Series("name", rows, pl.String)), names=names)


def _distinct(names: Sequence[str]) -> list[str]:
    taken, result = set(names), {}
    for name in names:
        fresh = name
        while fresh in result or (fresh != name and fresh in taken):
            fresh += "_"
        if fresh != name:
            warn(f"A column is already named {name!r}, so that regime's column is {fresh!r}.")
        result[fresh] = name
    return list(result)


@dataclass(frozen=True)
class PolarsLibrary(Library):
    """A DataFrame, or a LazyFrame if `lazy`."""

    def frame(
        self, table: pl.DataFrame, labels: Sequence[Any] = (), names: Sequence[str] | None = None
    ) -> Any:
        typed = typed_labels(labels, self.label_type)
        table = table.with_columns(
            typed.gather(table[name]).alias(name) for name in LABEL_COLUMNS if name in table
        )
        table.columns = names or table.columns
        return table.lazy() if self.lazy else table


def typed_labels(labels: Sequence[Any], dtype: Any = None) -> pl.Series:
    """Labels as a column. Those that no column can hold, such as mixed types, become text."""
    try:
        typed = pl.Series(values=labels, dtype=dtype)
    except (TypeError, ValueError, pl.exceptions.PolarsError):
        typed = pl.Series(dtype=pl.Object)
    if typed.dtype in (pl.Object, pl.Null) or typed.dtype.is_nested():
        return pl.Series(values=[str(label) for label in labels], dtype=pl.String)
    return typed


@dataclass(frozen=True)
class ArrowLibrary(Library):
    """A Table."""

    def frame(
        self, table: pl.DataFrame, labels: Sequence[Any] = (), names: Sequence[str] | None = None
    ) -> Any:
        pa = require("pyarrow", extra="pandas", purpose="A PyArrow result")
        result = PolarsLibrary().frame(table, labels).to_arrow(compat_level=pl.CompatLevel.oldest())
        for position, field in enumerate(result.schema):
            wanted = self.label_type if field.name in LABEL_COLUMNS else None
            if wanted is None and field.type == pa.large_string():
                wanted = pa.string()
            if wanted is not None:
                column = pa.array(result[position].to_pylist(), wanted)
                result = result.set_column(position, field.name, column)
        return result.rename_columns(names or result.column_names)


@dataclass(frozen=True)
class PandasLibrary(Library):
    """A DataFrame. It is built column by column, because PyArrow may not be installed."""

    def frame(
        self, table: pl.DataFrame, labels: Sequence[Any] = (), names: Sequence[str] | None = None
    ) -> Any:
        pd = _pandas()
        typed = pd.Series(list(labels), dtype=self.label_type)

        def convert(column: pl.Series) -> Any:
            if column.name in LABEL_COLUMNS:
                return typed.reindex(column.fill_null(-1).to_numpy()).reset_index(drop=True)
            if column.null_count() and column.dtype in (pl.Boolean, pl.Int64):
                return pd.array(
                    column.to_list(), "boolean" if column.dtype == pl.Boolean else "Int64"
                )
            return column.to_numpy()

        result = pd.DataFrame({column.name: convert(column) for column in table})
        return result.set_axis(names or table.columns, axis=1)

    def by_regime(
        self, corner: str, rows: Sequence[Any], labels: Sequence[Any], values: Floats
    ) -> Any:
        return _pandas().DataFrame(values, index=list(rows), columns=list(labels))


def _pandas() -> ModuleType:
    purpose = "A pandas result (the default for arrays; backend='polars' gives another)"
    return require("pandas", extra="pandas", purpose=purpose)
