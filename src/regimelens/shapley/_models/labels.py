"""Refuse a column of which the model knows no label.

Many models take an unknown label for a missing one, so a column in another spelling would lose its
whole effect in silence. A few new labels are ordinary, and may fill a batch. The check is therefore
made once, on a whole table.
"""

from collections.abc import Callable, Hashable
from typing import Any

import narwhals.stable.v2 as nw

from ..._base import ON_COMMAND_LINE, RegimelensError, some
from .._rows.labels import FIRST_ROWS, Cells, column_at, offered_labels
from .._rows.matrix import Categories, codes_of
from .._rows.tables import Rows, is_sparse
from .estimators import last_step
from .readers import is_booster, learnt_categories, reader_of

# Searches a column of the whole table, given its position and the model's labels. It gives
# a cell that has one of those labels if there is any, and otherwise any cell that is not null.
Search = Callable[[int, list[Hashable]], nw.Series[Any]]


def require_known_labels(model: Any, rows: Rows, what: str, search: Search | None = None) -> None:
    """Check a table of the model's inputs, or the first rows of one that `search` can look into."""
    if is_sparse(rows):
        return
    owner = getattr(model, "__self__", model)
    # Only where regimelens numbers a booster's categories itself does "2" stand for 2.
    by_spelling = owner is model and is_booster(last_step(owner))
    for position, coding in learnt_categories(owner, rows).items():
        column = column_at(rows, position)
        name = getattr(column, "name", position)
        if _holds_known_label(column[:FIRST_ROWS], coding, by_spelling):
            continue
        offered = offered_labels(column)
        if search is not None:
            column = search(position, coding.labels or [])
            offered += offered_labels(column)
        if offered and not _holds_known_label(column, coding, by_spelling):
            raise _refusal(f"Column {name!r} of {what}", offered, coding)


def known_labels(model: Any, rows: Rows) -> dict[int, list[Hashable] | None]:
    """By position, the inputs that the model takes as labels, and any that it is known to know.

    Where these rows hold codes for the labels, so does the list.
    """
    if is_sparse(rows):
        return {}
    owner = getattr(model, "__self__", model)
    found: dict[int, list[Hashable] | None] = {
        position: list(codes) for position, codes in reader_of(owner).codes(owner).items()
    }
    for position, coding in learnt_categories(owner, rows).items():
        column, found[position] = column_at(rows, position), coding.labels
        holds_numbers = isinstance(column, nw.Series) and column.dtype.is_numeric()
        if coding.labels and coding.numbers_are_codes and holds_numbers:
            found[position] = list(range(len(coding.labels)))
    return found


def _holds_known_label(column: Cells, coding: Categories, by_spelling: bool) -> bool:
    if coding.confirm is not None:  # A damaged list is confirmed with each batch.
        return True
    if not (offered := offered_labels(column)):
        return False
    if coding.numbers_are_codes and isinstance(column, nw.Series):
        codes_of(column, coding)  # It refuses what could be read in two ways.
        if column.dtype.is_numeric():
            return True
    labels = coding.labels or []
    if by_spelling and not {*map(str, labels)}.isdisjoint(map(str, offered)):
        return True
    return not {*labels}.isdisjoint(offered)


def _refusal(column: str, offered: list[Hashable], coding: Categories) -> RegimelensError:
    labels = coding.labels or []
    remedy = "Give them the spelling and the type that they had in training"
    if ON_COMMAND_LINE.get() and not any(isinstance(label, str) for label in labels):
        remedy += ", and leave the column out of --categorical"
    return RegimelensError(
        f"{column} holds {some(sorted({*map(repr, offered)}), 5)}, and the model knows none of "
        f"them. It was fitted on {some(map(repr, labels), 5)}. {remedy}. If they really are all "
        "new, explain them together with rows whose labels it knows."
    )
