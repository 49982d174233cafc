"""Tables whose rows are in this process: arrays, pandas, eager Polars and PyArrow.

Arrow memory is lent to Polars without a copy. NumPy memory stays where it is: only the few
columns that have a role go to Polars, and `kernel` sums the SHAP values in place. It also takes
Arrow memory where it beats a group-by: with many features, or with slices of time.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import tzinfo
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from .._errors import RegimelensError
from .._stats.moments import Floats
from . import series
from .base import Frame, Home, Kind, Table, Vector, plain_labels
from .homes import ArrowHome, PandasHome, PolarsHome
from .polars import LazyTable, PolarsEngine

_MOST_GROUPED_BY_POLARS = 500


class MemoryTable(Table):
    """Columns of equal length, from any mix of libraries."""

    engine = PolarsEngine()

    def __init__(
        self, native: Any, names: Sequence[Any], columns: Sequence[Any], home: Home | None
    ):
        self.native, self.names, self._columns, self._home = (
            native,
            list(names),
            list(columns),
            home,
        )
        self._homes: dict[int, Home] = {}
        self._codes: dict[int, tuple[pl.Series, list[Any]]] = {}
        self._kinds: dict[int, Kind] = {}
        self._index: Any = None

    @classmethod
    def of_polars(cls, frame: pl.DataFrame) -> Self:
        """Wrap a Polars DataFrame."""
        return cls(frame, frame.columns, frame.get_columns(), PolarsHome())

    @classmethod
    def of_arrow(cls, table: Any) -> Self:
        """Wrap a PyArrow Table or RecordBatch."""
        return cls(table, table.column_names, table.columns, ArrowHome())

    @classmethod
    def of_pandas(cls, frame: Any) -> Self:
        """Wrap a pandas DataFrame. The levels of its index can be named like columns."""
        table = cls(frame, frame.columns, [column for _, column in frame.items()], PandasHome())
        table._index, table.indexed_by_feature = frame.index, True
        for level, name in enumerate(frame.index.names):
            values = frame.index.get_level_values(level)
            if name is None and values.dtype.kind == "M":
                name = "index"
            if name is not None and name not in table.names:
                table.attach(values, name)
        return table

    @classmethod
    def of_array(cls, values: Any, index: Any = None) -> Self:
        """Wrap a 2-D array, whose rows may belong to a pandas index."""
        table = cls(values, range(values.shape[1]), list(values.T), None)
        table._index = index
        return table

    def attach(self, values: Any, role: str) -> int:
        column, home = series.as_column(values, role)
        if self._columns and len(column) != len(self._columns[0]):
            raise RegimelensError(
                f"{role} has {len(column):,} entries, but there are {len(self._columns[0]):,} "
                "rows. Give one per row."
            )
        if series.is_pandas(values):
            self._align(values.index, role)
        position = len(self._columns)
        self.names.append(role)
        self._columns.append(column)
        self._homes[position] = home
        self.extras |= {position}
        return position

    def _align(self, index: Any, role: str) -> None:
        if self._index is None:
            self._index = index
        elif not self._index.equals(index):
            raise RegimelensError(
                f"The pandas index of {role} differs from that of the other input, so their rows "
                "may not match. Reindex it, or pass .to_numpy() to match by position."
            )

    def _column(self, position: int) -> series.Column:
        if position not in self._homes:
            taken = series.as_column(self._columns[position], repr(self.names[position]))
            self._columns[position], self._homes[position] = taken
        return self._columns[position]

    def kind(self, position: int) -> Kind:
        if position not in self._kinds:
            self._kinds[position] = series.column_kind(self._column(position))
        return self._kinds[position]

    def zone(self, position: int) -> tzinfo:
        return series.column_zone(self._column(position))

    def _coded(self, position: int) -> tuple[pl.Series, list[Any]] | None:
        """Labels that Polars could not hold, or would be slow to take over, become codes."""
        column = self._column(position)
        if isinstance(column, pl.Series) or (
            isinstance(column, np.ndarray) and column.dtype.kind in "fiubM"
        ):
            return None
        if position not in self._codes:
            self._codes[position] = series.to_codes(column)
        return self._codes[position]

    def decoder(self, position: int) -> Callable[[pl.Series], list[Any]]:
        coded = self._coded(position)
        if coded is None:
            return plain_labels
        return lambda codes: [None if code is None else coded[1][code] for code in codes]

    def load(
        self,
        columns: Mapping[str, int],
        numbers: Sequence[int] | Vector = (),
        *,
        numbered: bool = False,
    ) -> Frame:
        held = [
            coded[0] if alias.startswith("key") and (coded := self._coded(at)) else self._series(at)
            for alias, at in columns.items()
        ]
        moved: Sequence[int] | Vector
        if isinstance(numbers, Vector):
            moved = Vector(len(held), numbers.width)
            held.append(self._series(numbers.position))
        else:
            moved = range(len(held), len(held) + len(numbers))
            held.extend(self._series(position) for position in numbers)
        frame = pl.DataFrame([column.alias(f"c{i}") for i, column in enumerate(held)])
        places = {alias: place for place, alias in enumerate(columns)}
        return LazyTable(frame.lazy()).load(places, moved, numbered=numbered)

    def _series(self, position: int) -> pl.Series:
        return series.to_series(self._column(position))

    def arrays(self, numbers: Sequence[int] | Vector, *, in_time: bool) -> Any:
        if isinstance(numbers, Vector):
            return None
        if isinstance(self._column(numbers[0]), pl.Series):
            faster = in_time or len(numbers) > _MOST_GROUPED_BY_POLARS
            if not faster:
                return None
            held = map(self._series, numbers)
            return [x if x.dtype.is_float() else x.cast(pl.Float64) for x in held]
        first, stop = numbers[0], numbers[0] + len(numbers)
        if isinstance(self.native, np.ndarray) and list(numbers) == list(range(first, stop)):
            return self.native[:, first:stop].T
        return [series.to_floats(self._column(position)) for position in numbers]

    def home(self, label: int | None = None) -> Home:
        if label is None:
            beside = (type(self._homes[position])() for position in sorted(self.extras))
            return self._home or next(beside, PandasHome())
        self._column(label)
        own = self._homes[label]
        return own if self._home is None or type(own) is type(self._home) else self._home

    def with_products(self, terms: Mapping[int, tuple[float, float]]) -> Any:
        if isinstance(self.native, pl.DataFrame):
            return LazyTable(self.native.lazy()).with_products(terms).collect()
        if nw.dependencies.is_pandas_dataframe(self.native):
            frame = self.native.copy(deep=False)
            for position, (centre, factor) in terms.items():
                values = series.to_floats(self._column(position)).astype(float)
                frame.isetitem(position, (values - centre) * factor)
            return frame
        table = self.native
        for position, (centre, factor) in terms.items():
            product = (self._series(position).cast(pl.Float64) - centre) * factor
            table = table.set_column(position, self.names[position], product.to_arrow())
        return table

    def like(self, features: Sequence[Any] | None, values: Floats) -> Any:
        if not self.indexed_by_feature:
            return super().like(features, values)
        frame = self.native.copy(deep=False)
        frame.isetitem(list(range(features is not None, frame.shape[1])), values)
        return frame
