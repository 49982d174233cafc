"""`--into`: a result's place in a database."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from .._base.errors import RegimelensError, counted, listing
from .._scan.database.execute import parts_of, stored_lines, stored_record
from .._scan.database.lookup import StoredSchema
from .._scan.database.source import Source
from .._scan.database.write import Writing, writing
from .._sums.merging import check_models
from .._sums.overlap import EQUAL_SUMS, not_new, repeated
from .._sums.record import Record
from .._sums.spellings import agreed
from .._sums.storage import dispensable, is_stored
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
        unsaid = dispensable(lines) if is_summary else []
        with (
            opened(self.url, writing=True) as database,
            writing(database, self.table, lines, optional=unsaid) as target,
        ):
            if self.append:
                self._add(target)
            else:
                would_lose = is_summary and not self.replace and _holds_other_sums(target)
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
        """A summary is added only if its rows are new, and the table can still be read with it."""
        try:
            if target.has_lines():
                stored = parts_of(stored_lines(target.database, target.stored))
                self._refuse_counting_twice(stored, parts_of(target.lines))
            target.insert()
            stored_record(StoredSchema(target.database, target.stored))
        except RegimelensError as error:
            raise RegimelensError(f"Nothing was added to {self.table!r}. {error}") from error

    def _refuse_counting_twice(self, stored: list[Record], new: list[Record]) -> None:
        """The stored parts are not held against each other: they were accepted when they came."""
        pairs = [[old, part] for old in stored for part in new]
        if twice := dict.fromkeys(label for pair in pairs for label in repeated(pair)):
            raise RegimelensError(
                f"The rows of {listing(twice, 4)} would count twice: it has the same sums for some "
                "of them. Give only new rows, or first delete the old part, by its part_start."
            )
        shared = dict.fromkeys(label for pair in pairs for label in not_new(pair))
        if shared and not self.disjoint:
            raise RegimelensError(
                f"Rows of {listing(shared, 4)} could count twice: it has rows of those regimes, "
                "and not for different times. If these are other rows, pass --disjoint."
            )
        for pair in pairs:
            check_models(agreed(pair))


def _holds_other_sums(target: Writing) -> bool:
    """Whether replacing a stored summary would lose anything. A plain rerun does not."""
    if not target.has_lines():
        return False
    lines = stored_lines(target.database, target.stored)
    try:
        stored, new = parts_of(lines), parts_of(target.lines)
    except RegimelensError:
        # A table that cannot be opened may still be repaired.
        return True
    return len(stored) != len(new) or not all(map(_have_equal_sums, stored, new))


def _have_equal_sums(stored: Record, new: Record) -> bool:
    a, b = agreed([stored, new])
    if list(a.labels) != list(b.labels) or list(a.features) != list(b.features):
        return False
    first, second = a.moments.pooled(), b.moments.pooled()
    same_rows = np.array_equal(first.rows, second.rows)
    return same_rows and np.allclose(first.absolute, second.absolute, EQUAL_SUMS, 0)
