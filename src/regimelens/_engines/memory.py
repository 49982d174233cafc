"""Tables whose rows are in this process: arrays, pandas, eager Polars and PyArrow.

The SHAP values stay where they are, for a kernel to sum in place. Only the few columns that have
a role go to Polars, to which Arrow memory is lent without a copy.
"""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from datetime import tzinfo
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from .._base import RegimelensError
from .._plan import Kind, Selection, Vector
from .._stats import FIRST_ROWS, Floats
from .._sums import About
from . import series
from .libraries import ArrowLibrary, Library, PandasLibrary, PolarsLibrary
from .polars import LazyTable, PolarsEngine
from .protocol import BatchFunction, Frame
from .table import SAMPLE_ROWS, Linear, Table


class MemoryTable(Table):
    """Columns of equal length, from any mix of libraries."""

    engine = PolarsEngine()

    def __init__(
        self, native: Any, names: Sequence[Any], columns: Sequence[Any], library: Library | None
    ):
        self.native, self._library = native, library
        self.names, self._columns = list(names), list(columns)
        self._libraries: dict[int, Library] = {}
        self._codes: dict[int, tuple[pl.Series, list[Any]]] = {}
        self._kinds: dict[int, Kind] = {}
        self._index: Any = None
        self._explained_data: Any = None
        self._base_values: Any = None

    @classmethod
    def of_pandas(cls, frame: Any) -> Self:
        """Wrap a pandas DataFrame. The levels of its index can be named like columns."""
        table = cls(frame, frame.columns, [column for _, column in frame.items()], PandasLibrary())
        table._index, table.indexed_by_feature = frame.index, True
        for level, name in enumerate(frame.index.names):
            values = frame.index.get_level_values(level)
            if name is None and values.dtype.kind == "M":
                name = "index"
            if name is not None and name not in table.names:
                table.attach(values, name)
        return table

    @classmethod
    def of_array(cls, data: Any) -> Self:
        """Wrap an array, or an Explanation of ours or of shap's."""
        explained = hasattr(data, "base_values")
        values = _as_floats(data.values if explained else data)
        rows = np.atleast_1d(values)
        flat = rows.reshape(len(rows), int(np.prod(rows.shape[1:])))
        table = cls(flat, range(flat.shape[1]), list(flat.T), None)
        table.shape, table.symmetric = values.shape, _is_symmetric(values)
        if explained:
            table._index = getattr(data, "index", None)
            table.explained = () if data.feature_names is None else data.feature_names
            table._explained_data = getattr(data, "data", None)
            table._base_values = data.base_values
            table.about = About.of_explanation(data).known()
        return table

    @classmethod
    def of_inputs(cls, rows: Any) -> Self:
        """Wrap an array or a sparse matrix that only a model will read."""
        return cls(rows if hasattr(rows, "shape") else np.asarray(rows, dtype=object), [], [], None)

    def attach(self, values: Any, role: str) -> int:
        column, library = series.as_column(values, role)
        rows = (
            len(self._columns[0])
            if self._columns
            else next(iter(np.shape(self.native)), len(column))
        )
        if len(column) != rows:
            raise RegimelensError(
                f"{role} has {len(column):,} entries, but there are {rows:,} rows. "
                f"Give one per row.{_other_axis(self.shape, len(column))}"
            )
        if series.is_pandas(values):
            self._align(values.index, role)
        position = len(self._columns)
        self.names.append(role)
        self._columns.append(column)
        self._libraries[position] = library
        self.extras |= {position}
        return position

    def explained_inputs(self) -> Mapping[str, int]:
        data = nw.from_native(self._explained_data, pass_through=True)
        if isinstance(data, nw.DataFrame) and len(data) == len(self.native):
            columns = [column.to_native() for column in data.iter_columns()]
            return dict(zip(map(str, data.columns), self._beside(columns), strict=True))
        if self.shape is None or not isinstance(data, np.ndarray) or data.shape != self.shape[:2]:
            return {}
        names = self.explained or [f"x{j}" for j in range(data.shape[1])]
        return dict(zip(map(str, names), self._beside(list(data.T)), strict=False))

    def explained_base(self, output: Any) -> int | None:
        if self._base_values is None or self.shape is None:
            return None
        base, rows = np.asarray(self._base_values, dtype=float), self.shape[0]
        if len(self.shape) == 3 and base.shape[-1:] == self.shape[2:]:
            base = base[..., output or 0]
        if base.size not in (1, rows):
            return None
        return self._beside([np.broadcast_to(base.ravel(), rows)])[0]

    def array_inputs(self) -> Sequence[int]:
        """Take the columns of a model's dense array as further columns, and give their places."""
        is_dense = isinstance(self.native, np.ndarray) and self.native.ndim == 2
        return self._beside(list(np.asarray(self.native).T)) if is_dense else []

    def _beside(self, columns: Sequence[Any]) -> range:
        positions = range(len(self._columns), len(self._columns) + len(columns))
        self.names += ["input"] * len(columns)
        self._columns += columns
        self.extras |= {*positions}
        return positions

    def evaluate(self, expression: Any) -> Selection:
        if not isinstance(self.native, pl.DataFrame):
            return super().evaluate(expression)
        lazy = LazyTable(self.native.lazy())
        found = lazy.evaluate(expression)
        if not lazy.extras:
            return found
        self.operands |= lazy.operands
        computed = lazy.native.select(pl.nth(list(found.positions))).collect()
        named = zip(computed, lazy.names[self.native.width :], strict=True)
        return found._replace(positions=[self.attach(*each) for each in named])

    def _first_numbers(self, positions: Sequence[int]) -> Floats:
        return np.transpose([np.asarray(x[:FIRST_ROWS], float) for x in self.arrays(positions)])

    def _first_texts(self, positions: Sequence[int]) -> Iterable[pl.Series]:
        columns = (getattr(x, "iloc", x)[:SAMPLE_ROWS] for x in map(self._column, positions))
        return [series.to_series(column).cast(pl.String) for column in columns]

    def _align(self, index: Any, role: str) -> None:
        if self._index is None:
            self._index = index
        elif not self._index.equals(index):
            raise RegimelensError(
                f"The pandas index of {role} differs from that of the other input, so their rows "
                "may not match. Reindex it, or pass .to_numpy() to match by position."
            )

    def _column(self, position: int) -> series.NativeColumn:
        if position not in self._libraries:
            taken = series.as_column(self._columns[position], repr(self.names[position]))
            self._columns[position], self._libraries[position] = taken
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

    def labels(self, position: int, keys: pl.Series) -> list[Any]:
        if (coded := self._coded(position)) is None:
            return super().labels(position, keys)
        return [None if code is None else coded[1][code] for code in keys]

    def keys_of(self, position: int, labels: Collection[Hashable]) -> list[Any]:
        if (coded := self._coded(position)) is None:
            return super().keys_of(position, labels)
        wanted = {*labels, *map(str, labels)}
        return [code for code, x in enumerate(coded[1]) if x in wanted or str(x) in wanted]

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
        if not held:  # Only the rows' numbers are wanted.
            held.append(pl.repeat(None, self.native.shape[0], eager=True))
        frame = pl.DataFrame([column.alias(f"c{i}") for i, column in enumerate(held)])
        places = {alias: place for place, alias in enumerate(columns)}
        return LazyTable(frame.lazy()).load(places, moved, numbered=numbered)

    def _series(self, position: int) -> pl.Series:
        return series.to_series(self._column(position))

    def arrays(self, numbers: Sequence[int]) -> Any:
        """Some columns as a sequence of arrays or Series. Floats are not copied."""
        if isinstance(self._column(numbers[0]), pl.Series):
            held = map(self._series, numbers)
            return [x if x.dtype.is_float() else x.cast(pl.Float64) for x in held]
        first, stop = numbers[0], numbers[0] + len(numbers)
        if isinstance(self.native, np.ndarray) and list(numbers) == list(range(first, stop)):
            return self.native[:, first:stop].T
        return [series.to_floats(self._column(position)) for position in numbers]

    def inputs(self, positions: Sequence[int]) -> Any:
        """Some of the frame's own columns in its own library, or the whole of an array."""
        if isinstance(self._library, PolarsLibrary):
            return pl.DataFrame([self.native.to_series(position) for position in positions])
        if isinstance(self._library, ArrowLibrary):
            return self.native.select(list(positions))
        return self.native if self._library is None else self.native.iloc[:, list(positions)]

    def renamed(self, frame: Frame, names: Sequence[Any]) -> Any:
        rows = self.engine.collect(frame)
        return (self._library or PandasLibrary()).frame(rows, names=names)

    def extended(
        self, inputs: Sequence[int], function: BatchFunction, names: Sequence[str], text: str = ""
    ) -> Any:
        values = function(pl.DataFrame({"position": np.arange(len(self.native))}))
        frame = nw.from_native(pl.LazyFrame(values, orient="row"))
        added = self.renamed(frame.with_columns(text=nw.lit(text)) if text else frame, names)
        if isinstance(self._library, PolarsLibrary):
            return self.native.hstack(added)
        if isinstance(self._library, ArrowLibrary):
            columns = [*self.native.columns, *added.columns]
            return type(added).from_arrays(columns, names=[*self.native.column_names, *names])
        pandas = nw.get_native_namespace(added)
        return pandas.concat([self.native, added.set_axis(self.native.index)], axis=1)

    def copied(self, positions: Sequence[int], names: Sequence[str]) -> Any:
        return self.extended((), lambda _: np.array(self.arrays(positions), float).T, names)

    def library(self, label: int | None = None) -> Library:
        if label is None:
            given = sorted(self.extras.intersection(self._libraries))
            beside = (type(self._libraries[position])() for position in given)
            return self._library or next(beside, PandasLibrary())
        self._column(label)
        own = self._libraries[label]
        return own if self._library is None or type(own) is type(self._library) else self._library

    def with_linear(self, terms: Mapping[int, Linear]) -> Any:
        if isinstance(self.native, pl.DataFrame):
            return LazyTable(self.native.lazy()).with_linear(terms).collect()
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


def _is_symmetric(values: Any) -> bool:
    """Whether the first rows are matrices that equal their transposes, and not by being uniform."""
    if values.ndim != 3 or values.shape[1] != values.shape[2]:
        return False
    head = values[:8].astype(float)
    rounding = 1e-4 * np.abs(head).max(initial=0, where=np.isfinite(head))
    mirrored = np.allclose(head, head.transpose(0, 2, 1), 0, rounding, equal_nan=True)
    return mirrored and bool(np.any(head != head[:, :1, :1]))


def _other_axis(shape: tuple[int, ...] | None, rows: int) -> str:
    """What to do if an array has that many rows on its second axis."""
    if shape is None or shape[1:2] != (rows,):
        return ""
    if len(shape) == 2:
        return " If the values have one line per feature, transpose them."
    return (
        " If the values are one matrix per class, pass np.stack(values, axis=-1), with "
        "layouts.shap(names) and output=."
    )


def _as_floats(data: Any) -> Any:
    if np.ma.isMaskedArray(data):
        data = np.ma.filled(data.astype(float), np.nan)
    if hasattr(data, "toarray"):
        raise RegimelensError("SHAP values must be dense. Call .toarray() on the sparse matrix.")
    try:
        values = np.asarray(data)
        if values.dtype.kind not in "fiuO":
            raise TypeError(f"their type is {values.dtype}")
        return values.astype(float) if values.dtype == object else values
    except (TypeError, ValueError) as error:
        raise RegimelensError(
            f"SHAP values must be a frame or a numeric array, but {error}."
        ) from error
