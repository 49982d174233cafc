"""`--into`: a result's place in a database."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from .._api import append_summary, holds_other_sums
from .._base import RegimelensError, counted
from .._scan import Source, Writing, writing
from .._sums import dispensable, is_stored
from .console import note
from .urls import duckdb_file, opened


@dataclass(frozen=True)
class Into:
    """A table whose lines are replaced, or for a summary perhaps added to.

    Attributes:
        append: Whether a summary joins those that are stored.
        replace: Whether it may take the place of others.
        disjoint: Whether the user says that its rows are not among the stored ones.
        input_table: The table of the same database that the command reads, if it does.
        input_query: Or the query.
    """

    url: str
    table: str
    append: bool
    replace: bool
    disjoint: bool
    input_table: str | None
    input_query: str | None

    @classmethod
    def of(cls, flags: dict[str, Any]) -> Self | None:
        """None if the result goes elsewhere. The flags that the source also reads are left."""
        url, table = flags.get("db"), flags.get("into")
        append, replace = flags.pop("append", False), flags.pop("replace", False)
        if append and replace:
            raise RegimelensError("Give --append or --replace, not both.")
        if table is None:
            if append or replace:
                raise RegimelensError(f"{'--append' if append else '--replace'} needs --into.")
            return None
        if url is None:
            raise RegimelensError("--into needs --db.")
        if flags.get("form") or flags.get("target"):
            raise RegimelensError("--into takes the place of -o and --format. Leave those out.")
        files, own = {Path(file).resolve() for file in flags["files"]}, duckdb_file(url)
        reads_database = not files or (own is not None and own.resolve() in files)
        input_table = flags["table"] if reads_database else None
        return cls(url, table, append, replace, flags["disjoint"], input_table, flags["query"])

    def write(self, lines: pl.DataFrame) -> None:
        """Write the lines, or raise and leave the table as it was."""
        is_summary = is_stored(lines.columns)
        # A table of an earlier format may lack the columns that have nothing to say.
        optional = dispensable(lines) if is_summary else []
        with (
            opened(self.url, writing=True) as database,
            writing(database, self.table, lines, optional=optional) as target,
        ):
            if self.append:
                self._add(target)
            else:
                would_lose = is_summary and not self.replace and holds_other_sums(target)
                target.clear(self._input(target))
                if would_lose:
                    raise RegimelensError(
                        f"{self.table!r} holds another summary, so it is left as it is. Pass "
                        "--append to add this one to it, or --replace to delete what it holds."
                    )
                target.insert()
        note(f"Wrote {counted(len(lines), 'line')} to {self.table!r}.")

    def _input(self, target: Writing) -> Source | None:
        if not (self.input_table or self.input_query):
            return None
        return Source.of(target.database.quoting, self.input_table, self.input_query, None)

    def _add(self, target: Writing) -> None:
        try:
            append_summary(target, disjoint=self.disjoint)
        except RegimelensError as error:
            raise RegimelensError(f"Nothing was added to {self.table!r}. {error}") from error
