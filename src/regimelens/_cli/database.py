"""A command's input as a table in a database, which is reduced where it lies."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._api import Outline, Summary, outline_of, rows_by_label, stored_summary, summarize_table
from .._base import NoRowsError, RegimelensError, progress
from .._plan import TEMPORAL
from .._scan import Source, StoredSchema
from .._sums import is_stored
from ..sql import summarize
from .console import note_names
from .features import chosen_layout, confirm_stored, named_as_stored
from .files import READING_FLAGS, FileSource
from .flags import ColumnFlags, accepted_by, flag_name
from .inputs import protect
from .roles import free_positions, note_time, with_clock
from .source import RowSource
from .urls import duckdb_file, opened, without_secrets

ROWS_STAY = (
    "This needs the rows themselves, and none leaves a --db. Give a Parquet export of them, or a "
    "DuckDB file, in place of --db."
)


def source_of(flags: dict[str, Any], *targets: str | Path | None, needed: bool = True) -> RowSource:
    """The files of a command, or else its table. It will write to `targets`."""
    url, query, where, into = (flags.pop(name, None) for name in ("db", "query", "where", "into"))
    table = flags["table"]
    # An unset variable of the shell must not read as a flag left out: a monitor would add nothing.
    named = {"db": url, "table": table, "query": query, "where": where, "into": into}
    if empty := [name for name, text in named.items() if text == ""]:
        raise RegimelensError(f"--{empty[0]} is empty. Give it a value, or leave it out.")
    if url and (file := duckdb_file(url)):
        protect([file], targets)
        if into:
            protect([], [file])
    if flags["files"] or not (url and (table or query)):
        if needed and not flags["files"]:
            raise RegimelensError("Give FILES, or --db with --table or --query.")
        if query or where:
            raise RegimelensError("--query and --where are for the rows of a --db, without files.")
        if url and not into:
            raise RegimelensError("--db is for --into, or with no files for --table or --query.")
        return FileSource.of(flags, *targets)
    if for_files := [name for name in READING_FLAGS if name != "table" and flags[name]]:
        raise RegimelensError(f"{flag_name(for_files[0])} is for files, not for --db.")
    if into and into == table:
        raise RegimelensError(f"{into!r} is the input. Write --into another table.")
    no_files = FileSource.of(flags, *targets)
    return DatabaseSource([], no_files.columns, url, table, query, where)


@dataclass(frozen=True)
class DatabaseSource(RowSource):
    """SHAP values or a stored summary, in a table or in the result of a query."""

    url: str
    table: str | None
    query: str | None
    where: str | None

    @property
    def given(self) -> bool:
        """There is always something to read."""
        return True

    def summary(self) -> Summary:
        """Summarise the rows, or open the summary that the table holds."""
        return self._summary(())

    def addition(self, stored: Sequence[Outline]) -> Summary | None:
        """The same; None if there is no row."""
        try:
            return self._summary(stored)
        except NoRowsError:
            return None

    def counts(self) -> dict[str, int]:
        """Count the rows, or those of the summary that the table holds."""
        with self._schema() as schema:
            if is_stored(schema.names):
                return rows_by_label(self._stored(schema))
            columns = self._matched(schema, ())
            layout = chosen_layout(columns, schema)
            arguments = columns.counting_arguments(layout if columns.values_affect_counts else None)
            return rows_by_label(summarize_table(schema, arguments, "rows"))

    def _origin(self) -> dict[str, str | None]:
        return {
            "Database": without_secrets(self.url),
            "Table": self.table,
            "Query": self.query,
            "Rows where": self.where,
        }

    @contextmanager
    def _schema(self) -> Iterator[StoredSchema]:
        if self.columns.model:
            raise RegimelensError(ROWS_STAY)
        with opened(self.url) as database, database.tuned(), progress("Querying", delay=0):
            rows = Source.of(database.quoting, self.table, self.query, self.where)
            yield StoredSchema(database, rows)

    def _stored(self, schema: StoredSchema) -> Summary:
        self._refuse_needing_rows()
        return self.regrouped(stored_summary(schema))

    def _matched(self, schema: StoredSchema, stored: Sequence[Outline]) -> ColumnFlags:
        columns = confirm_stored(self.columns.matched(schema.names), stored)
        dated = [at for at in free_positions(columns, schema) if schema.kind(at) in TEMPORAL]
        return with_clock(columns, schema, dated)

    def _summary(self, stored: Sequence[Outline]) -> Summary:
        with self._schema() as schema:
            if is_stored(schema.names):
                return self._stored(schema)
            columns = self._matched(schema, stored)
            values = columns.shap_values(chosen_layout(columns, schema), schema.names)
            arguments = accepted_by(summarize, columns.arguments(values))
            summary = summarize_table(schema, arguments, "blocks")
        outline = outline_of(summary)
        note_time(columns, outline.time)
        note_names("Features", outline.features)
        return named_as_stored(summary, stored)
