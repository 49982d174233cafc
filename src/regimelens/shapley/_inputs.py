"""Read rows and the background, match their columns to the model's, and form the players."""

import sys
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from regimelens._base.errors import RegimelensError, counted, listing
from regimelens._base.forks import require_polars

# A SciPy matrix in compressed rows counts as an array.
Rows = NDArray[Any] | nw.DataFrame[Any]


def is_sparse(rows: Any) -> bool:
    """Whether this is a SciPy sparse matrix, without loading SciPy to find out."""
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(rows)


def is_categorical(dtype: Any) -> bool:
    """Whether a column of this type holds codes and a list of labels."""
    return dtype in (nw.Categorical, nw.Enum)


def native(rows: Rows) -> Any:
    """The array, or the frame in the caller's own library."""
    return rows.to_native() if isinstance(rows, nw.DataFrame) else rows


def columns_of(frame: nw.DataFrame[Any]) -> list[nw.Series[Any]]:
    """A frame's columns, in order."""
    return [frame.get_column(name) for name in frame.columns]


def frame_of(columns: Mapping[str, nw.Series[Any]]) -> nw.DataFrame[Any]:
    """Set columns of one library side by side, by position."""
    # Given its own Series, Narwhals lets the library infer the types again, losing categories.
    natives = {name: column.to_native() for name, column in columns.items()}
    return nw.from_dict(natives, backend=next(iter(columns.values())).implementation)


def read_rows(data: Any, what: str, *, least: int = 1) -> Rows:
    """Take a table in memory, with at least `least` rows."""
    if "pyarrow" in sys.modules and isinstance(data, sys.modules["pyarrow"].RecordBatch):
        data = sys.modules["pyarrow"].Table.from_batches([data])
    try:
        rows = nw.from_native(data, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise RegimelensError(f"{what} repeats a column name. Rename it. {error}") from error
    if isinstance(rows, nw.LazyFrame):
        raise RegimelensError(
            f"{what} is lazy, and a model needs rows in memory. Collect it, or use with_shap, "
            "which stays lazy."
        )
    if nw.dependencies.is_polars_dataframe(data):
        require_polars()
    if is_sparse(data):
        rows = data.tocsr()
    elif not isinstance(rows, nw.DataFrame):
        if np.ma.is_masked(data):
            raise RegimelensError(f"{what} has masked entries. Fill them, for example with NaN.")
        try:
            rows = np.asarray(data)
        except ValueError as error:
            raise RegimelensError(f"{what} has rows of unequal length. Pass a table.") from error
        if rows.dtype.kind in "US" and not isinstance(data, np.ndarray):
            rows = np.asarray(data, dtype=object)  # Numbers beside text must stay numbers.
    if len(rows.shape) != 2 or rows.shape[0] < least or rows.shape[1] == 0:
        raise RegimelensError(
            f"{what} is a {type(data).__name__} that reads as shape {rows.shape}. Pass a 2-D "
            "array, a sparse matrix or a frame, with at least one row and one column."
        )
    return rows  # type: ignore[no-any-return]


def are_placeholders(names: list[str]) -> bool:
    """CatBoost and LightGBM invent names when they are fitted on an array."""
    return all(name in {str(j), f"Column_{j}"} for j, name in enumerate(names))


def match(rows: Rows, expected: list[str] | None, what: str) -> Rows:
    """Keep the columns that the model takes, in its order."""
    if not isinstance(rows, nw.DataFrame):
        _require_width(rows.shape[1], expected, what)
        return rows
    return _select(rows, match_names(rows.columns, expected, what))


def match_names(columns: Sequence[str], expected: list[str] | None, what: str) -> list[str]:
    """Find the columns that the model takes, by position if it has no names of its own."""
    if expected is None or (
        are_placeholders(expected) and set(expected).isdisjoint(map(str, columns))
    ):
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


def form_players(
    names: list[str], groups: Mapping[str, Sequence[str | int]] | None
) -> tuple[list[str], NDArray[np.intp]]:
    """Name the players in order of their first column, and give each column's player."""
    if groups is not None and not isinstance(groups, Mapping):
        raise RegimelensError(
            f"groups is a {type(groups).__name__}. Pass a mapping from a name to its columns."
        )
    group_of: dict[int, str] = {}
    for group, members in (groups or {}).items():
        if isinstance(members, str | int) or len(members) == 0:
            raise RegimelensError(f"Group {group!r} is {members!r}. Give it a list of columns.")
        for member in members:
            position = _position(member, names)
            if position in group_of:
                raise RegimelensError(
                    f"Column {names[position]!r} is in group {group_of[position]!r} and again in "
                    f"{group!r}. List each column once."
                )
            group_of[position] = str(group)
    alone = [name for position, name in enumerate(names) if position not in group_of]
    counts = Counter([*alone, *map(str, groups or {})])
    if clashes := [name for name, count in counts.items() if count > 1]:
        raise RegimelensError(f"Two players are both named {listing(clashes)}. Rename one.")
    numbers: dict[str, int] = {}
    owners = [
        numbers.setdefault(group_of.get(j, name), len(numbers)) for j, name in enumerate(names)
    ]
    return list(numbers), np.array(owners, dtype=np.intp)


def _position(member: str | int, names: list[str]) -> int:
    if str(member) in names:
        return names.index(str(member))
    if isinstance(member, int | np.integer) and 0 <= member < len(names):
        return int(member)
    raise RegimelensError(
        f"groups lists {member!r}, which is not a column of the model. Use a position from 0 to "
        f"{len(names) - 1} or one of {listing(names)}."
    )
