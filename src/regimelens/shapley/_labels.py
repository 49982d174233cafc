"""Refuse a column of which the model knows no label.

Many models take an unknown label for a missing one, so a column in another spelling would lose its
whole effect in silence. A few new labels are ordinary, and may fill a batch. The check is therefore
made once, on a whole table.
"""

from collections.abc import Callable, Hashable
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from regimelens._base.errors import ON_COMMAND_LINE, RegimelensError, some
from regimelens.shapley._boosters import is_booster, read_booster
from regimelens.shapley._estimators import last_step, read_model, unwrapped
from regimelens.shapley._inputs import Rows, is_categorical, is_sparse, native
from regimelens.shapley._matrix import Categories, codes_of, factorize
from regimelens.shapley._model import inherits
from regimelens.shapley._pipelines import encoder_labels

Column = nw.Series[Any] | NDArray[Any]
# Searches a column of the whole table, given its position and the model's labels. It gives
# a cell that has one of those labels if there is any, and otherwise any cell that is not null.
Search = Callable[[int, list[Hashable]], nw.Series[Any]]

_FIRST_ROWS = 1000


def require_known_labels(model: Any, rows: Rows, what: str, search: Search | None = None) -> None:
    """Check a table of the model's inputs, or the first rows of one that `search` can look into."""
    if is_sparse(rows):
        return
    owner = getattr(model, "__self__", model)
    # Only where regimelens numbers a booster's categories itself does "2" stand for 2.
    by_spelling = owner is model and is_booster(last_step(owner))
    for position, coding in _categories(owner, rows).items():
        column = _column(rows, position)
        name = getattr(column, "name", position)
        if _holds_known_label(column[:_FIRST_ROWS], coding, by_spelling):
            continue
        offered = _offered(column)
        if search is not None:
            column = search(position, coding.labels or [])
            offered += _offered(column)
        if offered and not _holds_known_label(column, coding, by_spelling):
            raise _refusal(f"Column {name!r} of {what}", offered, coding)


def _column(rows: Rows, position: int) -> Column:
    if isinstance(rows, nw.DataFrame):
        return rows.get_column(rows.columns[position])
    return rows[:, position]


def _categories(model: Any, rows: Rows) -> dict[int, Categories]:
    """What the model learnt of each input that it takes as labels."""
    model = unwrapped(model)
    if is_booster(model):  # An array holds its codes.
        booster = read_booster(model) if isinstance(rows, nw.DataFrame) else None
        return booster.categories(native(rows)) if booster else {}
    inputs = np.arange(rows.shape[1])
    if getattr(model, "is_categorical_", None) is not None:
        learnt = encoder_labels(getattr(model, "_preprocessor", None), inputs)
        return {
            position: Categories(labels, numbers_are_codes=False)
            for position, labels in learnt.items()
        }
    if not inherits(model, "sklearn", "Pipeline"):
        return {}
    # A number may have been scaled or binned on its way to an encoder, but text has not.
    found = {
        position: Categories(labels, numbers_are_codes=False)
        for position, labels in encoder_labels(model, inputs).items()
        if any(isinstance(x, str) for x in labels + _offered(_column(rows, position)[:_FIRST_ROWS]))
    }
    return _of_last_step(model, rows) | found


def _of_last_step(pipeline: Any, rows: Rows) -> dict[int, Categories]:
    """The categories of a pipeline's last step, in the columns that reach it as labels."""
    last = last_step(pipeline)
    if not is_booster(last) and getattr(last, "is_categorical_", None) is None:
        return {}
    known = read_model(pipeline)
    if not rows.shape[0] or (known.sources is None and len(pipeline.steps) > 1):
        return {}
    with known.reading():
        features = nw.from_native(known.transform(native(rows[:1])), pass_through=True)
    if not isinstance(features, nw.DataFrame):
        return {}
    dtypes, sources = features.schema.dtypes(), known.sources
    return {
        position if sources is None else int(sources[position]): coding
        for position, coding in _categories(last, features).items()
        if not dtypes[position].is_numeric()
    }


def _offered(column: Column) -> list[Hashable]:
    """The labels that a column holds, and those that its type lists."""
    if isinstance(column, np.ndarray):
        return [cell for cell in set(column.tolist()) if isinstance(cell, str) or _is_number(cell)]
    if column.null_count() == len(column):
        return []
    if column.dtype == nw.String or is_categorical(column.dtype):
        return factorize(column)[1]
    return [cell for cell in column.alias("cell").drop_nulls().unique().to_list() if cell == cell]


def _is_number(cell: Any) -> bool:
    return isinstance(cell, Real) and cell == cell


def _holds_known_label(column: Column, coding: Categories, by_spelling: bool) -> bool:
    if coding.confirm is not None:  # A damaged list is confirmed with each batch.
        return True
    if not (offered := _offered(column)):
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
