"""Carrying a plan out over a connection.

The database looks at the labels and times, and then gives one line for each regime and block. The
last steps of `summary`, which lay those few lines out as the stored table, run here in DuckDB.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import duckdb
import polars as pl

from ..._base import NoRowsError, RegimelensError, check_size, counted, option, require_polars
from ..._engines import MemoryTable, PolarsLibrary
from ..._plan import Arguments, Course, Need, Plan
from ..._stats import affordable_blocks, row_buckets
from ..._sums import MOST_LINES, WITH_SPREAD, About, Record, check_weights, plainly, pooled
from ..blocks import slice_widths
from ..executor import Executor, reviewed_scan
from ..results import origins_of
from ..stored import from_table, parts_in
from .connection import ArrowStream, Database, connected
from .lookup import StoredSchema, addressed
from .quoting import Quoting, TableName
from .schema import named_columns
from .source import Source
from .steps import Chain
from .templates import finished


def execute_on(
    connection: Any,
    arguments: Arguments,
    need: Need,
    *,
    dialect: str | None = None,
    table: TableName | None = None,
    query: str | None = None,
    where: str | None = None,
) -> tuple[Record, Plan]:
    """Look a table or query up over the caller's connection, and reduce it."""
    require_polars()
    with connected(connection, dialect) as database, database.tuned():
        source = Source.of(database.quoting, table, query, where)
        return execute(StoredSchema(database, source), arguments, need)


def execute(schema: StoredSchema, arguments: Arguments, need: Need) -> tuple[Record, Plan]:
    """Plan, and reduce the rows to sums. The database should be `tuned`."""
    named_columns(arguments)
    if arguments.model is not None:
        raise RegimelensError(
            f"A model cannot run inside this database. Leave {option('model')} out and give SHAP "
            "values, or pass the rows as a frame of Polars, DuckDB or Spark."
        )
    source = addressed(schema.database, schema.source)
    return reviewed_scan(arguments, DatabaseExecutor(schema, source), need)


@dataclass(frozen=True)
class DatabaseExecutor(Executor):
    """Carries plans out on a table. `source` reads it with its rows' addresses, if it has any."""

    schema: StoredSchema
    source: Source

    def course_of_time(self, plan: Plan) -> Course:
        chain = Chain(plan, self.schema, self.schema.source, blocked=False, widths={})
        found = self.schema.database.fetch(chain.survey()).rename(str.lower)
        check_size(regimes=len(found))
        return Course(bool((found["early"] < found["late"]).any()), bool(found["gaps"].sum()))

    def cells(self, plan: Plan) -> pl.DataFrame:
        chain = Chain(plan, self.schema, self.schema.source, blocked=False, widths={})
        return self.schema.database.fetch(chain.cells())

    def record(self, plan: Plan) -> Record:
        database = self.schema.database
        chain = _surveyed(database, Chain(plan, self.schema, self.source, blocked=True))
        totals = _totals(database, chain)
        if totals.is_empty():
            raise NoRowsError("The input has no rows.")
        tables = {"group_totals": totals}
        if query := chain.products():
            tables["feature_products"] = _fitted(database.fetch(query), totals)
        if (lines := _laid_out(chain, tables)).is_empty():
            raise RegimelensError(
                "No rows are left after dropping. Check the periods and the values."
            )
        record = from_table(_in_memory(lines))
        if plan.origin:
            record = replace(record, origins=_origins(database, chain, record))
        why = f"{counted(record.dropped, 'row')}: incomplete, or outside every period"
        return replace(record, weight_factor=plan.weight_factor, dropped_why=why)


def _origins(database: Database, chain: Chain, record: Record) -> list[About]:
    """The survey spells labels as the database does, which the record may not."""
    found = database.fetch(replace(chain, widths={}).survey()).rename(str.lower)
    texts = [*enumerate(found["one_origin"]), *enumerate(found["other_origin"])]
    labels = [plainly(label) for label in found["fingerprint"]]
    origins = dict(zip(labels, origins_of(chain.plan, labels, texts), strict=True))
    whole = pooled(origins.values())
    return [origins.get(plainly(str(label)), whole) for label in record.labels]


def stored_record(schema: StoredSchema) -> Record:
    """Open the summary that a table holds."""
    return from_table(_in_memory(stored_lines(schema.database, schema.source)))


def stored_lines(database: Database, source: Source) -> pl.DataFrame:
    """Fetch a stored summary, or enough of it to tell that it is too large."""
    query = f"SELECT * FROM {source.relation()} AS src LIMIT {MOST_LINES + 1}"
    if (lines := database.fetch(finished(query))).is_empty():
        raise NoRowsError("The input has no rows.")
    return lines


def parts_of(lines: pl.DataFrame) -> list[Record]:
    """The summaries among stored lines, unmerged."""
    return parts_in(_in_memory(lines))


def _in_memory(lines: pl.DataFrame) -> MemoryTable:
    return MemoryTable(lines, lines.columns, lines.get_columns(), PolarsLibrary())


def _surveyed(database: Database, chain: Chain) -> Chain:
    """Count the regimes before any sum is made, and settle the blocks."""

    def spans(widths: Mapping[Any, float]) -> pl.DataFrame:
        found = database.fetch(replace(chain, widths=widths).survey()).rename(str.lower)
        return found.cast({"early": pl.Float64, "late": pl.Float64})

    whole = spans({})
    check_size(regimes=len(whole))
    if chain.plan.weight and len(whole) and not whole["total_weight"].has_nulls():
        check_weights(
            whole["total_weight"].to_numpy(), whole["fingerprint"].to_list(), squared=True
        )
    cost = chain.plan.block_cost(chain.width)
    widths = slice_widths(whole, spans, cost) if chain.plan.slices and len(whole) else {}
    if cost > chain.width:
        chain = replace(chain, cluster_buckets=affordable_blocks(len(whole), cost))
    return replace(chain, widths=widths, row_buckets=row_buckets(len(whole), cost))


def _totals(database: Database, chain: Chain) -> pl.DataFrame:
    """A missing value spoils a quick sum. Only then is it worth a second scan to count them."""
    if chain.has_quick_sums:
        totals = database.fetch(replace(chain, quick=True).totals())
        if totals.is_empty():
            return totals
        sums = "|".join(quantity.column for quantity in WITH_SPREAD)
        sound = pl.all_horizontal(pl.col(f"^({sums}).*$").is_finite()) & (pl.col("n_faulty") == 0)
        if totals.select((sound | pl.col("dropped")).all()).item():
            return totals
    return database.fetch(chain.totals())


def _fitted(products: pl.DataFrame, totals: pl.DataFrame) -> pl.DataFrame:
    """A result without lines has no types."""
    types = {"feature_order": pl.Int64(), "products": pl.String()}
    types["product_regime"] = totals.rename(str.lower)["regime"].dtype
    return products.rename(str.lower).cast(pl.Schema(types))


def _laid_out(chain: Chain, tables: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    with duckdb.connect() as local:
        for name, table in tables.items():
            local.from_arrow(ArrowStream(table.cast({pl.Null: pl.Float64}))).create(name)
        try:
            return Database(local, Quoting("duckdb")).fetch(chain.stored())
        except RegimelensError as error:
            # The steps raise their own refusals from within SQL, marked like this.
            _, ours, problem = str(error.__cause__).partition("regimelens: ")
            if not ours:
                raise
            raise RegimelensError(problem[0].upper() + problem[1:]) from None
