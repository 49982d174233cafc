"""Storing a Polars frame in each engine, without the package's own quoting."""

from dataclasses import dataclass
from datetime import date, timedelta
from itertools import count
from typing import Any

import polars as pl

import regimelens as rl
from regimelens._scan.database.connection import Database
from regimelens._scan.database.lookup import column_kinds
from regimelens._scan.database.quoting import Quoting
from regimelens._scan.database.source import Source
from tests.support import Engine, arrow

_numbers = count()


@dataclass
class Warehouse:
    connection: Any

    @property
    def dialect(self):
        return type(self).__name__.lower()

    def store(self, data):
        name = f"T{next(_numbers)}"
        self.create(name, pl.DataFrame(data))
        return name

    def run(self, template, table, **options):
        database = Database(self.connection, Quoting(self.dialect))
        if template != "linear_shap":
            options = {"regime": "r", "types": self.types(table)} | options
        result = database.fetch(
            rl.sql.render(template, dialect=self.dialect, table=table, **options)
        )
        return result if template == "linear_shap" else result.rename(str.lower)

    def types(self, table):
        quoting = Quoting(self.dialect)
        return column_kinds(
            Database(self.connection, quoting), Source.of(quoting, table, None, None)
        )

    def summarize(self, table, regime="r", **options):
        return rl.sql.summarize(
            self.connection, table, dialect=self.dialect, regime=regime, **options
        )


def described(frame, baseline, regime="r"):
    """Python's changes against a baseline, beside the figures of each pair."""
    summary = rl.summarize(frame, regime=regime, time=False)
    pairs = summary.stability(baseline).select("regime_b", "share_shift", "magnitude_ratio")
    return summary.changes(baseline).join(pairs, on="regime_b", maintain_order="left")


def _columns(frame, types):
    names = ['"' + name.replace('"', '""') + '"' for name in frame.columns]
    kinds = [
        "TIMESTAMPTZ" if getattr(dtype, "time_zone", None) else types[dtype.base_type()]
        for dtype in frame.dtypes
    ]
    return ", ".join(f"{name} {kind}" for name, kind in zip(names, kinds, strict=True))


_TYPES = {
    pl.Float64: "DOUBLE PRECISION",
    pl.Float32: "REAL",
    pl.Int64: "BIGINT",
    pl.String: "TEXT",
    pl.Boolean: "BOOLEAN",
    pl.Date: "DATE",
    pl.Datetime: "TIMESTAMP",
}


class DuckDB(Warehouse):
    def create(self, name, frame):
        Engine("duckdb", self.connection).frame(frame).create(name)


class Spark(Warehouse):
    def create(self, name, frame):
        Engine("spark", self.connection).frame(frame).createOrReplaceTempView(name)


class Postgres(Warehouse):
    def create(self, name, frame):
        self.connection.execute(f'CREATE TABLE "{name}" ({_columns(frame, _TYPES)})')
        with self.connection.cursor().copy(f'COPY "{name}" FROM STDIN') as copy:
            for row in frame.iter_rows():
                copy.write_row(row)


class Snowflake(Warehouse):
    def create(self, name, frame):
        # fakesnow has no quick way in but the DuckDB connection beneath it.
        beneath = self.connection._duck_conn
        beneath.execute(f'CREATE TABLE "{name}" ({_columns(frame, _TYPES)})')
        beneath.from_arrow(arrow(frame)).insert_into(name)


class BigQuery(Warehouse):
    def create(self, name, frame):
        self.connection.tables[name] = frame


class ZetaSQL:
    """Google's reference implementation of GoogleSQL, behind the few DB-API calls that we make."""

    def __init__(self):
        self.tables = {}

    def cursor(self):
        return self

    def close(self):
        self.rows = []

    def execute(self, query):
        from zetasql import api, types
        from zetasql.core.local_service import ZetaSqlLocalService

        language = types.LanguageOptions.maximum_features()
        language.product_mode = types.ProductMode.PRODUCT_EXTERNAL
        functions = types.ZetaSQLBuiltinFunctionOptions(language_options=language)
        catalog, content = api.CatalogBuilder("db").with_builtin_functions(functions), {}
        for name, frame in self.tables.items():
            table, columns = api.TableBuilder(name), [_zeta_column(column) for column in frame]
            for column, (kind, _) in zip(frame.columns, columns, strict=True):
                table.add_column(column, types.TypeKind[f"TYPE_{kind}"])
            catalog.add_table(table.build())
            rows = zip(*(cells for _, cells in columns), strict=True)
            data = types.TableData(row=[types.TableData.Row(cell=list(row)) for row in rows])
            content[name] = types.TableContent(table_data=data)
        answer = ZetaSqlLocalService.get_instance().evaluate_query(
            sql=query,
            options=types.AnalyzerOptions(language_options=language),
            simple_catalog=catalog.build(),
            table_content=content,
        )
        self.description = [_as_bigquery_describes(column) for column in answer.prepared.columns]
        found = answer.content.table_data
        self.rows = [[_plain(cell) for cell in row.cell] for row in (found.row if found else [])]

    def fetchmany(self, size):
        batch, self.rows = self.rows[:size], self.rows[size:]
        return batch


def _as_bigquery_describes(column):
    """Its driver gives an array the type of its elements, and only says that it is never null."""
    from zetasql import types

    array = column.type.array_type
    kind = types.TypeKind((array.element_type if array else column.type).type_kind)
    return column.name, kind.name.removeprefix("TYPE_"), None, None, None, None, not array


def _zeta_column(column):
    from zetasql import api, types

    if column.dtype == pl.Datetime:
        kind, make = "TIMESTAMP", api.Value.timestamp
        column = column.dt.replace_time_zone("UTC") if not column.dtype.time_zone else column
    elif column.dtype == pl.Date:
        kind, make = "DATE", lambda day: api.Value.date(day.year, day.month, day.day)
    else:
        kinds = {pl.String: "STRING", pl.Int64: "INT64", pl.Boolean: "BOOL"}
        kind = kinds.get(column.dtype.base_type(), "DOUBLE")
        make = getattr(api.Value, kind.lower())
    return kind, [types.Value() if cell is None else make(cell).to_proto() for cell in column]


def _plain(cell):
    if cell.date_value is not None:
        return date(1970, 1, 1) + timedelta(days=cell.date_value)
    held = (cell.int64_value, cell.double_value, cell.string_value, cell.bool_value)
    return next((value for value in held if value is not None), None)
