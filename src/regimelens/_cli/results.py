"""Where a command's result goes, and in which format. Every result table is written here."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from .._api import Check
from .._base import RegimelensError, csv_text, written_whole
from .console import write_result
from .into import Into

_FORMATS = {
    **{".csv": "csv", ".tsv": "tsv", ".json": "json"},
    **dict.fromkeys((".jsonl", ".ndjson"), "json lines"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".feather", ".ipc"), "arrow"),
}
_BINARY = ("parquet", "arrow")
# A program that went by one of these endings could not open what we would write.
_FOREIGN = (".xlsx", ".xls", ".ods", ".pdf", ".gz", ".bz2", ".xz", ".zst", ".zip", ".duckdb", ".db")


@dataclass(frozen=True)
class Destination:
    """A format, and a file, a database's table or else standard output."""

    form: str = "table"
    target: str | None = None
    into: Into | None = None

    @classmethod
    def of(cls, flags: dict[str, Any]) -> Self:
        """Take `--format` and `-o` out of a command's flags. The ending implies a format."""
        into, form, target = Into.of(flags), flags.pop("form"), flags.pop("target")
        implied = _FORMATS.get(ending := _ending(target))
        if ending in _FOREIGN:
            raise RegimelensError(
                f"Cannot write a {ending} file. End the path with one of {', '.join(_FORMATS)}."
            )
        if form and implied in _BINARY:
            raise RegimelensError(f"--format {form} does not go with a path that ends in {ending}.")
        return cls(form or implied or "table", target, into)

    @classmethod
    def parquet(cls, flags: dict[str, Any], what: str) -> Self:
        """The same, for `what` a command can only write as Parquet."""
        into, target = Into.of(flags), flags.pop("target")
        if not (into or target):
            raise RegimelensError("Say where to write, with -o, or with --db and --into.")
        check_ending(target, "parquet", f"{what} as Parquet. End the path with .parquet.")
        return cls("parquet", target, into)

    def write(
        self, table: Any, text: Callable[[Any], str] = str, document: dict[str, Any] | None = None
    ) -> None:
        """Write a result.

        Args:
            table: A DataFrame. For Parquet it may be lazy, or a DuckDB relation.
            text: What people get of the table.
            document: What JSON holds, if that is more than the table's lines.
        """
        if self.into:
            self.into.write(table)
        elif self.form in _BINARY:
            assert self.target is not None
            with written_whole(self.target) as draft:
                if isinstance(table, pl.DataFrame | pl.LazyFrame):
                    rows = table.lazy()
                    (rows.sink_parquet if self.form == "parquet" else rows.sink_ipc)(draft)
                else:
                    table.write_parquet(str(draft))
        elif self.form == "json":
            emit(json.dumps(document or table.to_dicts(), indent=2), self.target)
        elif self.form == "json lines":
            emit("\n".join(map(json.dumps, table.to_dicts())), self.target)
        elif self.form == "table":
            emit(text(table), self.target)
        else:
            emit(csv_text(table, "\t" if self.form == "tsv" else ","), self.target)

    def write_check(self, check: Check) -> int:
        """Write the outcome of a check, and return its exit code."""
        self.write(check.to_frame(), lambda _: repr(check), check.to_dict())
        return check.exit_code


def emit(text: str, target: str | None = None) -> None:
    """Write text. It is UTF-8 whatever the locale, so that no name is lost on the way to a pipe."""
    data = (text.removesuffix("\n") + "\n").encode(errors="surrogateescape")
    if target is None:
        write_result(data)
    else:
        with written_whole(target) as draft:
            draft.write_bytes(data)


def check_page(target: str | None) -> None:
    """Refuse a path for a report that promises something else."""
    check_ending(target, "html", "A report is written as HTML. End the path with .html.")


def check_ending(target: str | None, form: str, message: str) -> None:
    """Refuse a path whose ending promises another format than the one that will be written."""
    if _ending(target) in _FOREIGN or _FORMATS.get(_ending(target), form) != form:
        raise RegimelensError(message)


def _ending(target: str | None) -> str:
    return Path(target or "").suffix.lower()
