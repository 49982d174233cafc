"""PySpark frames. Rows stay on the executors, and no Python runs there."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl
from pyspark.sql import functions, types

from .._errors import require
from .base import DAY, LABEL_COLUMNS, Aggregates, Frame, Home, Kind, Table, Term, Vector, as_frame
from .homes import ArrowHome
from .sqltext import SqlEngine, aggregates, as_double

# Past this many features, compiling one aggregate for each costs more than exploding the rows.
_MOST_WIDE = 32

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("byte", "short", "integer", "long"), "integer"),
    **dict.fromkeys(("float", "double", "decimal"), "float"),
    **dict.fromkeys(("string", "varchar", "char"), "text"),
    **dict.fromkeys(("array", "vectorudt"), "list"),
    "boolean": "boolean",
    "date": "date",
    "timestamp_ntz": "datetime",
    "timestamp": "instant",
}


class SparkEngine(SqlEngine):
    """Queries run in the session of the caller's frame."""

    loose = 0
    spelling: ClassVar[Mapping[str, str]] = {
        "struct": "struct({})",
        "field": "{1} AS {0}",
        "date_microseconds": f"unix_date({{}}) * {DAY}",
        # By its fields: a cast would pass through the session's zone and its missing hours.
        "datetime_microseconds": (
            f"unix_date(CAST({{0}} AS DATE)) * {DAY}"
            " + (hour({0}) * 60 + minute({0})) * 60000000L"
            " + CAST(extract(SECOND FROM {0}) * 1000000 AS BIGINT)"
        ),
        "instant_microseconds": "unix_micros({})",
        "wall_clock": "unix_micros(from_utc_timestamp(timestamp_micros({0}), '{1}'))",
        "date": "date_from_unix_date(CAST({} AS INT))",
        "fingerprint": "xxhash64(to_json(struct({})))",
        "digest": "CAST(conv(substr(md5(CAST({} AS STRING)), 1, 7), 16, 10) AS BIGINT)",
        "gather": "array({})",
        "explode": "explode_outer({})",
    }

    def select(self, frame: Frame, items: Sequence[str]) -> Frame:
        return as_frame(frame.to_native().selectExpr(*items))

    def aggregate(
        self, frame: Frame, by: Sequence[str], terms: Aggregates, limit: int
    ) -> pl.DataFrame:
        groups = frame.to_native().groupBy(*by).agg(*map(functions.expr, aggregates(terms)))
        return _fetch(groups.limit(limit))

    def stacked(self, frame: Frame, terms: Sequence[Term]) -> Frame | None:
        if len(terms) <= _MOST_WIDE:
            return None
        cells = f"posexplode(array({', '.join(map(str, terms))})) AS (slot, amount)"
        kept = [name for name in frame.to_native().columns if not name.startswith("bundle")]
        return self.select(frame, [*kept, cells])

    def cheap_to_rescan(self, frame: Frame) -> bool:
        return False

    def collect(self, frame: Frame) -> pl.DataFrame:
        return _fetch(frame.to_native())


def _fetch(native: Any) -> pl.DataFrame:
    require("pyarrow", extra="spark", purpose="Reading results from Spark")
    return pl.DataFrame(native.toArrow())


@dataclass(frozen=True)
class SparkHome(Home):
    """A frame in `session`."""

    session: Any = None

    def frame(
        self, table: pl.DataFrame, labels: Sequence[Any] = (), names: Sequence[str] | None = None
    ) -> Any:
        from pyspark.sql.pandas.types import from_arrow_schema

        arrow = ArrowHome().frame(table, labels)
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

    def __init__(self, native: Any) -> None:
        self.names, self.types = list(native.columns), [field.dataType for field in native.schema]
        self.native = native.toDF(*(f"c{position}" for position in range(len(self.names))))

    def kind(self, position: int) -> Kind:
        dtype = self.types[position]
        if isinstance(dtype, types.DecimalType) and dtype.scale == 0:
            return "integer"
        return _KINDS.get(dtype.typeName(), "other")

    def load(
        self,
        columns: Mapping[str, int],
        numbers: Sequence[int] | Vector = (),
        *,
        numbered: bool = False,
    ) -> Frame:
        picked = [f"c{position} AS {alias}" for alias, position in columns.items()]
        picked += ["monotonically_increasing_id() AS position"] * numbered
        native = self.native
        if isinstance(numbers, Vector):
            vector = _flat(functions.col(f"c{numbers.position}"), self.types[numbers.position])
            native = native.withColumn("vector", vector)
            picked.append("array_size(vector) AS length")
            values = [f"get(vector, {j})" for j in range(numbers.width)]
        else:
            values = [f"c{position}" for position in numbers]
        picked += self.engine.as_numbers(values)
        return as_frame(native.selectExpr(*picked))

    def home(self, label: int | None = None) -> Home:
        return SparkHome(None if label is None else self.types[label], self.native.sparkSession)

    def with_products(self, terms: Mapping[int, tuple[float, float]]) -> Any:
        columns = list(self.native.columns)
        for at, (centre, factor) in terms.items():
            columns[at] = f"(CAST(c{at} AS DOUBLE) - {as_double(centre)}) * {as_double(factor)}"
        return self.native.selectExpr(*columns).toDF(*self.names)


def _flat(column: Any, dtype: Any) -> Any:
    """One array of numbers from an array, an ML vector, or an array of either."""
    if not isinstance(dtype, types.ArrayType):
        from pyspark.ml.functions import vector_to_array

        # The conversion throws on a null, which is to count as a missing value.
        return functions.when(column.isNotNull(), vector_to_array(column))
    if _KINDS.get(dtype.elementType.typeName()) == "list":
        return functions.flatten(functions.transform(column, lambda x: _flat(x, dtype.elementType)))
    return column
