"""Summaries of a database's table, and summaries that are kept in one. They are in Polars."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base import RegimelensError, listing, option
from .._engines import PolarsLibrary
from .._plan import Arguments, Need
from .._scan import StoredSchema, Writing, execute, parts_of, stored_lines, stored_record
from .._sums import EQUAL_SUMS, Record, agreed, check_models, not_new, repeated
from .summary import Summary


def summarize_table(schema: StoredSchema, arguments: Mapping[str, Any], need: Need) -> Summary:
    """Reduce a table that has been looked up. `arguments` are those of `sql.summarize`."""
    record, _ = execute(schema, Arguments(**arguments), need)
    return Summary(record, PolarsLibrary())


def stored_summary(schema: StoredSchema) -> Summary:
    """Open the summary that a table holds."""
    return Summary(stored_record(schema), PolarsLibrary())


def append_summary(target: Writing, *, disjoint: bool) -> None:
    """Add a summary's lines, if its rows are new and the table can still be opened with them.

    Args:
        target: The table and the new lines, in a transaction that an error undoes.
        disjoint: Whether the user says that the rows are not among the stored ones.
    """
    if target.has_lines():
        stored = parts_of(stored_lines(target.database, target.stored))
        _refuse_counting_twice(stored, parts_of(target.lines), disjoint=disjoint)
    target.insert()
    stored_record(StoredSchema(target.database, target.stored))


def _refuse_counting_twice(stored: list[Record], new: list[Record], *, disjoint: bool) -> None:
    """The stored parts are not held against each other: they were accepted when they came."""
    pairs = [[old, part] for old in stored for part in new]
    if twice := dict.fromkeys(label for pair in pairs for label in repeated(pair)):
        raise RegimelensError(
            f"The rows of {listing(twice, 4)} would count twice: it has the same sums for some "
            "of them. Give only new rows, or first delete the old part, by its part_start."
        )
    shared = dict.fromkeys(label for pair in pairs for label in not_new(pair))
    if shared and not disjoint:
        raise RegimelensError(
            f"Rows of {listing(shared, 4)} could count twice: it has rows of those regimes, "
            "and not for different times. If these are other rows, "
            f"pass {option('disjoint', True, flag='--disjoint')}."
        )
    for pair in pairs:
        check_models(agreed(pair))


def holds_other_sums(target: Writing) -> bool:
    """Whether replacing a stored summary would lose anything. A plain rerun does not."""
    if not target.has_lines():
        return False
    lines = stored_lines(target.database, target.stored)
    try:
        stored, new = parts_of(lines), parts_of(target.lines)
    except RegimelensError:
        # A table that cannot be opened may still be repaired, so it is worth keeping.
        return True
    return len(stored) != len(new) or not all(map(_have_equal_sums, stored, new))


def _have_equal_sums(stored: Record, new: Record) -> bool:
    a, b = agreed([stored, new])
    if list(a.labels) != list(b.labels) or list(a.features) != list(b.features):
        return False
    if a.by != b.by:
        return False
    first, second = (each.margins[0].lines.pooled(by_cell=True) for each in (a, b))
    same_rows = np.array_equal(first.rows, second.rows)
    return same_rows and np.allclose(first.absolute, second.absolute, rtol=EQUAL_SUMS, atol=0)
