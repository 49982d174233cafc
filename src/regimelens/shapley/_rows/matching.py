"""Match the columns of X and of the background to those that the model takes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw

from ..._base import RegimelensError, counted, listing
from .tables import Rows, frame_of, read_rows


def array_names(width: int) -> list[str]:
    """The names that a result gives to the columns of an array."""
    return [f"x{position}" for position in range(width)]


def placeholders(columns: int) -> list[str]:
    """Placeholders for a model that knows only how many columns it takes, as LightGBM has them."""
    return [f"Column_{position}" for position in range(columns)]


def are_placeholders(names: list[str]) -> bool:
    """CatBoost and LightGBM invent names when they are fitted on an array."""
    return all(name in {str(j), f"Column_{j}"} for j, name in enumerate(names))


def goes_by_position(expected: list[str], columns: Sequence[str]) -> bool:
    """Whether the model's names are placeholders that a table does not use."""
    return are_placeholders(expected) and set(expected).isdisjoint(map(str, columns))


def match(rows: Rows, expected: list[str] | None, what: str) -> Rows:
    """Keep the columns that the model takes, in its order."""
    if not isinstance(rows, nw.DataFrame):
        _require_width(rows.shape[1], expected, what)
        return rows
    return _select(rows, match_names(rows.columns, expected, what))


def match_names(columns: Sequence[str], expected: list[str] | None, what: str) -> list[str]:
    """Find the columns that the model takes, by position if it has no names of its own."""
    if expected is None or goes_by_position(expected, columns):
        _require_width(len(columns), expected, what)
        return list(columns)
    return _find(columns, expected, what)


def match_background(data: Any, names: list[str] | None, width: int, *, reordered: bool) -> Rows:
    """Read the background and give it X's columns.

    Args:
        data: What the caller passed.
        names: X's columns or, if it is an array, the model's.
        width: Their number.
        reordered: Whether matching X to the model moved any of its columns, or left any out.
    """
    background = read_rows(data, "The background")
    if isinstance(background, nw.DataFrame):
        background = match(background, names, "The background")
    elif reordered:
        raise RegimelensError(
            "The background has no column names, and X's columns differ from the model's, so "
            "its order is ambiguous. Pass the background as a frame."
        )
    if background.shape[1] != width:
        raise RegimelensError(
            f"The background has {counted(background.shape[1], 'column')} and X has "
            f"{width:,}. Give both the same columns."
        )
    return background


def _require_width(width: int, expected: list[str] | None, what: str) -> None:
    if expected is not None and width != len(expected):
        raise RegimelensError(
            f"{what} has {counted(width, 'column')} and the model takes "
            f"{len(expected):,}. Pass the columns that it was fitted on."
        )


def _find(columns: Sequence[str], names: list[str], what: str) -> list[str]:
    wanted = set(names)
    found: dict[str, list[str]] = defaultdict(list)
    for column in columns:
        # LightGBM stores "loan age" as "loan_age".
        found[str(column) if str(column) in wanted else str(column).replace(" ", "_")] += [column]
    if missing := [name for name in names if not found[name]]:
        raise RegimelensError(
            f"{what} lacks {listing(missing)}, which the model takes. It has "
            f"{listing(columns)}. Add or rename the columns."
        )
    if rivals := [column for name in names if len(found[name]) > 1 for column in found[name]]:
        raise RegimelensError(
            f"{what} has columns that the model may know by the same name: {listing(rivals)}. "
            "Keep only those that it was fitted on."
        )
    return [found[name][0] for name in names]


def _select(frame: nw.DataFrame[Any], columns: list[str]) -> nw.DataFrame[Any]:
    if columns == frame.columns:
        return frame
    # `select` would read a name such as "^a.*$" as a pattern on Polars.
    return frame_of({column: frame.get_column(column) for column in columns})
