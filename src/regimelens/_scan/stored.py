"""Fetching a stored summary from a table of any engine."""

from typing import Any

import polars as pl

from .._base import RegimelensError
from .._engines import Table, is_missing
from .._sums import MOST_LINES, Record, damaged, joined, read_parts, stored_columns


def label_position(table: Table | None) -> int:
    """Where a stored table has its labels."""
    names = [] if table is None else [str(name).lower() for name in table.names]
    if "format_version" not in names:
        raise RegimelensError(
            "Expected a table from Summary.to_frame, with a format_version column."
        )
    if "regime" not in names:
        raise damaged("it lacks the columns 'regime'")
    return names.index("regime")


def from_table(table: Table) -> Record:
    """Read a stored table back. Several parts are merged."""
    return joined(parts_in(table))


def parts_in(table: Table) -> list[Record]:
    """The summaries in a stored table, whatever the letter case of its columns."""
    label = label_position(table)
    place = {str(name).lower(): position for position, name in enumerate(table.names)}
    names = [name for name in stored_columns() if name in place and name != "regime"]
    # `Table.load` gives some names a meaning, so all but the label are loaded under numbers.
    aliases = {f"c{place[name]}": name for name in names}
    frame = table.load({"key": label, **{alias: place[name] for alias, name in aliases.items()}})
    lines = table.engine.collect(frame.head(MOST_LINES + 1)).rename(aliases)

    def read_labels(cells: pl.Series) -> list[Any]:
        labels = table.labels(label, cells)
        if any(map(is_missing, labels)):
            raise RegimelensError(
                "Some rows have a missing label. Fill them in, or leave them out."
            )
        return labels

    return read_parts(lines, read_labels)
