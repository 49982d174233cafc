"""PySpark frames. Rows stay on the executors, and no Python runs there but a model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
from pyspark.sql import functions, types

from .._base import require
from .._plan import Kind, Vector
from .dialects import dialect
from .libraries import LABEL_COLUMNS, ArrowLibrary, Library
from .protocol import BatchFunction, Frame, Term, as_frame
from .sqltext import SqlEngine
from .table import GROUPED, Table
from .vectors import STORED, has_stored_fields

_EXACT = "UTF8_BINARY"
_INTERVALS = (types.YearMonthIntervalType, types.CalendarIntervalType)
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("byte", "short", "integer", "long"), "integer"),
    **dict.fromkeys(("float", "double", "decimal", "void"), "float"),
    **dict.fromkeys(("string", "varchar", "char"), "text"),
    **dict.fromkeys(("array", "vectorudt"), "list"),
    "boolean": "boolean",
    "date": "date",
    "timestamp_ntz": "datetime",
    "timestamp": "instant",
}


class SparkEngine(SqlEngine):
    """Queries run in the session of the caller's frame."""

    dialect = dialect("spark")
    loose = 0
    # Past this, compiling one aggregate for each feature costs more than exploding the rows.
    widest = 32
    in_process = False

    def select(self, frame: Frame, replaced: Mapping[str, Term], items: Sequence[str]) -> Frame:
        native = frame.to_native()
        kept = [name for name in native.columns if name not in replaced]
        return as_frame(native.selectExpr(*kept, *items))

    def unnest(self, frame: Frame, lists: Mapping[str, Term], *, outer: bool = False) -> Frame:
        zipped = f"arrays_zip({', '.join(map(str, lists.values()))})"
        inline = "inline_outer" if outer else "inline"
        return self.select(frame, lists, [f"{inline}({zipped}) AS ({', '.join(lists)})"])

    def compute(
        self,
        frame: Frame,
        function: BatchFunction,
        inputs: Sequence[str],
        kept: Sequence[str],
        outputs: Sequence[str],
    ) -> Frame:
        pa = require("pyarrow", extra="spark", purpose="Running a model on Spark")
        native = frame.to_native().select(*dict.fromkeys([*kept, *inputs]))
        # Arrow, which takes the rows to Python and back, lacks these types. Their text is exact.
        spans = {x.name: x.dataType for x in native.schema if isinstance(x.dataType, _INTERVALS)}
        native = native.withColumns({name: native[name].cast("string") for name in spans})
        floats = [types.StructField(name, types.DoubleType()) for name in outputs]

        def extend(batches: Iterator[Any]) -> Iterator[Any]:
            for batch in batches:
                values = function(pl.DataFrame(batch.select(inputs)))
                columns = [*batch.select(kept).columns, *map(pa.array, values.T)]
                yield pa.record_batch(columns, names=[*kept, *outputs])

        schema = types.StructType([*(native.schema[name] for name in kept), *floats])
        result = native.mapInArrow(extend, schema)
        restored = {name: result[name].cast(spans[name]) for name in kept if name in spans}
        return as_frame(result.withColumns(restored))

    def guard(self, outline: Frame, labels: Sequence[str], limit: int) -> Term | None:
        return None

    def grouped(
        self, frame: Frame, by: Sequence[str], items: Sequence[str], limit: int
    ) -> pl.DataFrame:
        groups = frame.to_native().groupBy(*by).agg(*map(functions.expr, items))
        return _fetch(groups.limit(limit))

    def collect(self, frame: Frame) -> pl.DataFrame:
        return _fetch(frame.to_native())


def _fetch(native: Any) -> pl.DataFrame:
    require("pyarrow", extra="spark", purpose="Reading results from Spark")
    return pl.DataFrame(native.toArrow())


@dataclass(frozen=True)
class SparkLibrary(Library):
    """A frame in `session`."""

    session: Any = None

    def frame(
        self, table: pl.DataFrame, labels: Sequence[Any] = (), names: Sequence[str] | None = None
    ) -> Any:
        from pyspark.sql.pandas.types import from_arrow_schema

        arrow = ArrowLibrary().frame(table, labels)
        schema = from_arrow_schema(arrow.schema, prefer_timestamp_ntz=True)
        result = self.session.createDataFrame(arrow, schema)
        if self.label_type is not None:
            typed = [name for name in LABEL_COLUMNS if name in table]
            result = result.withColumns(
                {name: result[name].cast(self.label_type) for name in typed}
            )
        return result.toDF(*(names or table.columns))


class SparkTable(Table):
    """A PySpark DataFrame."""

    engine: SparkEngine = SparkEngine()
    rereadable = False

    def __init__(self, native: Any) -> None:
        self.names, self.types = list(native.columns), [field.dataType for field in native.schema]
        self.native = native.toDF(*(f"c{position}" for position in range(len(self.names))))

    def kind(self, position: int) -> Kind:
        dtype = self.types[position]
        if isinstance(dtype, types.DecimalType) and dtype.scale == 0:
            return "integer"
        return "list" if _is_stored_vector(dtype) else _KINDS.get(dtype.typeName(), "other")

    def load(
        self,
        columns: Mapping[str, int],
        numbers: Sequence[int] | Vector = (),
        *,
        numbered: bool = False,
    ) -> Frame:
        picked = [f"{self._column(at, alias)} AS {alias}" for alias, at in columns.items()]
        if numbered:
            picked.append("monotonically_increasing_id() AS position")
        native = self.native
        if isinstance(numbers, Vector):
            column, dtype = functions.col(f"c{numbers.position}"), self.types[numbers.position]
            flat = {"vector": _flat(column, dtype, numbers.width), "length": _length(column, dtype)}
            native = native.withColumns(flat)
            picked.append("length")
            values = [f"get(vector, {j})" for j in range(numbers.width)]
        else:
            values = [f"c{position}" for position in numbers]
        picked += self.engine.as_numbers(values)
        return as_frame(native.selectExpr(*picked))

    def _column(self, position: int, alias: str) -> str:
        collated = getattr(self.types[position], "collation", _EXACT) != _EXACT
        exact = collated and alias.startswith(GROUPED)
        return f"collate(c{position}, '{_EXACT}')" if exact else f"c{position}"

    def library(self, label: int | None = None) -> Library:
        label_type = None if label is None else self.types[label]
        return SparkLibrary(label_type, session=self.native.sparkSession)

    def renamed(self, frame: Frame, names: Sequence[Any]) -> Any:
        return frame.to_native().toDF(*names)


def _is_stored_vector(dtype: Any) -> bool:
    return isinstance(dtype, types.StructType) and has_stored_fields(dtype.names)


def _flat(column: Any, dtype: Any, width: int) -> Any:
    """One array of numbers from an array, an ML vector, stored or not, or an array of those."""
    if _is_stored_vector(dtype):
        kind, size, indices, values = (column[field.name] for field in STORED.fields)

        def cell(index: Any) -> Any:
            place = functions.array_position(indices, index).cast("int")
            return functions.when(place > 0, functions.get(values, place - 1)).otherwise(0.0)

        every = functions.sequence(
            functions.lit(0), functions.least(size, functions.lit(width)) - 1
        )
        return functions.when(kind == 0, functions.transform(every, cell)).otherwise(values)
    if not isinstance(dtype, types.ArrayType):
        from pyspark.ml.functions import vector_to_array

        # The conversion throws on a null, which is to count as a missing value.
        return functions.when(column.isNotNull(), vector_to_array(column))
    inner = dtype.elementType
    if _KINDS.get(inner.typeName()) == "list" or _is_stored_vector(inner):
        return functions.flatten(functions.transform(column, lambda x: _flat(x, inner, width)))
    return column


def _length(column: Any, dtype: Any) -> Any:
    """How many numbers `_flat` would give if it cut none off."""
    if _is_stored_vector(dtype):
        dense = functions.array_size(column["values"])
        return functions.when(column["type"] == 0, column["size"]).otherwise(dense)
    if _is_stored_vector(inner := getattr(dtype, "elementType", None)):
        return functions.aggregate(column, functions.lit(0), lambda n, x: n + _length(x, inner))
    return functions.array_size(_flat(column, dtype, 0))
