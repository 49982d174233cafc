"""A command's input as a table in a database, which is reduced where it lies."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import polars as pl

from .._api.importance import sizes_table
from .._api.summary import Summary
from .._base.bars import progress
from .._base.errors import NoRowsError, RegimelensError, listing
from .._engines.libraries import PolarsLibrary
from .._plan.plan import Arguments, Need
from .._plan.schema import TEMPORAL
from .._scan.database import source as sql
from .._scan.database.execute import execute, stored_record
from .._scan.database.lookup import StoredSchema
from .._sums.record import Record
from .._sums.storage import is_stored
from .console import note
from .features import chosen_layout, knowing, spelt_like
from .flags import ColumnFlags
from .inputs import protect
from .roles import free_positions, note_time, with_clock
from .source import Scanned, Source, refuse_needing_rows
from .urls import duckdb_file, opened, shown

_FOR_FILES = ("encoding", "decimal", "keep_case", "date_format")


def source_of(flags: dict[str, Any], *targets: str | Path | None, needed: bool = True) -> Source:
    """The files of a command, or else its table. It will write to `targets`."""
    url, query, where, into = (flags.pop(name, None) for name in ("db", "query", "where", "into"))
    # An unset variable of the shell must not read as a flag left out: a monitor would add nothing.
    named = {"db": url, "table": flags["table"], "query": query, "where": where, "into": into}
    if empty := [name for name, text in named.items() if text == ""]:
        raise RegimelensError(f"--{empty[0]} is empty. Give it a value, or leave it out.")
    if url and (file := duckdb_file(url)):
        protect([file], targets)
        if into:
            protect([], [file])
    if flags["files"] or not (url and (flags["table"] or query)):
        if needed and not flags["files"]:
            raise RegimelensError("Give FILES, or --db with --table or --query.")
        if query or where:
            raise RegimelensError("--query and --where are for the rows of a --db, without files.")
        if url and not into:
            raise RegimelensError("--db is for --into, or with no files for --table or --query.")
        return Source.of(flags, *targets)
    if odd := [name for name in _FOR_FILES if flags[name]]:
        raise RegimelensError(f"--{odd[0].replace('_', '-')} is for files, not for --db.")
    if into and into == flags["table"]:
        raise RegimelensError(f"{into!r} is the input. Write --into another table.")
    files = Source.of(flags, *targets)
    return DatabaseSource({}, files.columns, files.reading, url, query, where)


@dataclass(frozen=True)
class DatabaseSource(Source):
    """SHAP values or a stored summary, in the table `reading["table"]` or the result of a query."""

    url: str
    query: str | None
    where: str | None

    @property
    def given(self) -> bool:
        """There is always something to read."""
        return True

    def details(self) -> dict[str, str]:
        """Where the rows came from, too."""
        facts = {"Database": shown(self.url), "Table": self.reading["table"]}
        facts |= {"Query": self.query, "Rows where": self.where}
        return {heading: fact for heading, fact in facts.items() if fact} | super().details()

    def summary(self) -> Summary:
        """Summarise the rows, or open the summary that the table holds."""
        return self._scanned("blocks").summary

    def unless_empty(self, like: Sequence[Record]) -> Scanned | None:
        """The same; None if there is no row."""
        try:
            return self._scanned("blocks", like)
        except NoRowsError:
            return None

    def sizes(self, threshold: int) -> pl.DataFrame:
        """Count rows."""
        sizes = self._scanned("rows").summary.sample_sizes()
        labels = pl.Series("regime", [*map(str, sizes["regime"])])
        return sizes_table(sizes["n_observations"].to_numpy(), threshold).with_columns(labels)

    def rows(self) -> NoReturn:
        """Refuse to take the rows out."""
        raise RegimelensError(
            "This needs the rows themselves, and none leaves a --db. Give a Parquet export of "
            "them, or a DuckDB file, in place of --db."
        )

    @contextmanager
    def _schema(self) -> Iterator[StoredSchema]:
        with opened(self.url) as database, database.tuned(), progress("Querying", delay=0):
            rows = sql.Source.of(database.quoting, self.reading["table"], self.query, self.where)
            yield StoredSchema(database, rows)

    def _scanned(self, need: Need, like: Sequence[Record] = ()) -> Scanned:
        if self.columns.model:
            self.rows()
        with self._schema() as schema:
            if is_stored(schema.names):
                refuse_needing_rows(self.columns)
                return Scanned(self.regrouped(Summary(stored_record(schema), PolarsLibrary())))
            columns = knowing(self.columns.matched(schema.names), like)
            dated = [at for at in free_positions(columns, schema) if schema.kind(at) in TEMPORAL]
            columns = with_clock(columns, schema, dated)
            record, plan = execute(schema, _arguments(columns, schema, need), need)
        if need != "rows":
            note_time(columns, record)
            note(f"Features ({len(record.features)}): {listing(record.features, most=30)}")
        zones = (str(key.zone) for key in plan.keys if key.periods and key.column.kind == "instant")
        return Scanned(Summary(spelt_like(record, like), PolarsLibrary()), next(zones, None))


def _arguments(columns: ColumnFlags, schema: StoredSchema, need: Need) -> Arguments:
    layout = chosen_layout(columns, schema)
    arguments = Arguments(regime=columns.keys(), features=layout, missing=columns.missing)
    if need == "rows":
        unread = columns.wide and columns.missing != "drop"
        return replace(arguments, features=None) if unread else arguments
    dependence = columns.dependence()
    return replace(
        arguments,
        time=dependence["time"],
        cluster=dependence["cluster"],
        weight=columns.weight,
        groups=columns.groups(() if columns.prefix or columns.suffix else schema.names),
    )
