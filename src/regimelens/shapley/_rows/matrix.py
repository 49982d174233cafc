"""Turn a model's input into the numbers that it computes with. NaN stands for what is missing."""

import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from ..._base import ON_COMMAND_LINE, RegimelensError, listing
from ..._stats import Floats
from .._numbers import floats
from .tables import columns_of, is_sparse


@dataclass(frozen=True)
class Categories:
    """How a model numbers the categories of one column.

    Attributes:
        labels: Those of training, in the order of their codes; None if the model kept no list.
        closed: Whether the model refuses any other label, rather than taking it as missing.
        confirm: For a damaged list, recovers it from the labels that a column offers, if it can.
        numbers_are_codes: Whether the model takes a numeric column for codes, as boosters do.
    """

    labels: list[Hashable] | None
    closed: bool = False
    confirm: Callable[[list[Hashable]], list[Hashable] | None] | None = None
    numbers_are_codes: bool = True


def to_matrix(
    rows: Any, categories: Mapping[int, Categories] | None = None, *, absent: float = 0.0
) -> NDArray[Any]:
    """Read an array, a sparse matrix or a frame. The result may share memory with an array.

    Args:
        rows: The input, in its own library.
        categories: By position, the columns of a frame that hold labels. An array holds codes.
        absent: What the model reads where a sparse matrix stores nothing.
    """
    if is_sparse(rows):
        stored = rows.tocoo(copy=True)
        stored.sum_duplicates()
        matrix = np.full(rows.shape, absent)
        matrix[stored.row, stored.col] = stored.data
        return matrix
    frame = nw.from_native(rows, pass_through=True)
    if not isinstance(frame, nw.DataFrame):
        array = np.asarray(rows)
        return array if array.dtype == np.float32 else floats(array, "This model's inputs")
    if frame.implementation.is_polars() and not categories:
        # In a small batch, going column by column takes longer than explaining the rows.
        cells = frame.to_native()
        if all(dtype.is_numeric() for dtype in cells.dtypes):
            return np.asarray(cells.cast(float).to_numpy(order="fortran", writable=True))
    matrix = np.empty(frame.shape, order="F")
    for position, column in enumerate(columns_of(frame)):
        if column.null_count() < len(column):
            coding = (categories or {}).get(position)
            matrix[:, position] = _numbers(column) if coding is None else codes_of(column, coding)
        else:
            matrix[:, position] = np.nan  # Whatever type a column of nulls was given.
    return matrix


def to_matrix_if_frame(rows: Any) -> Any:
    """A frame's numbers without its names, or any other rows as they are."""
    is_frame = isinstance(nw.from_native(rows, pass_through=True), nw.DataFrame)
    return to_matrix(rows) if is_frame else rows


def _numbers(column: nw.Series[Any]) -> Floats:
    dtype, in_pandas = column.dtype, column.implementation.is_pandas()
    if dtype.is_numeric() or dtype == nw.Boolean:
        if in_pandas:
            return np.asarray(column.to_native().to_numpy(np.float64, na_value=np.nan))
        if column.implementation.is_pyarrow():  # Its checked cast refuses integers past 2**53.
            return np.asarray(column.to_native().cast("float64", safe=False))
        return column.cast(nw.Float64).to_numpy()
    try:
        # pandas also keeps numbers as objects, as categories and in sparse arrays.
        cells = column.to_native().astype(object) if in_pandas else None
        return floats(column.to_numpy() if cells is None else cells.where(cells.notna()), "Cells")
    except RegimelensError as error:
        raise RegimelensError(
            f"Column {column.name!r} is {dtype}, where the model takes numbers. Convert it as "
            "you did for fitting."
        ) from error


def codes_of(column: nw.Series[Any], coding: Categories) -> Floats:
    """Number a column's labels as the model does."""
    labels = coding.labels
    if column.dtype.is_numeric():
        if labels and any(_could_be_another_code(*each) for each in enumerate(labels)):
            remedy = (
                f"pass --categorical {column.name}."
                if ON_COMMAND_LINE.get()
                else "cast the column to a categorical type or to text. If they are codes, pass "
                "the rows as an array."
            )
            raise RegimelensError(
                f"Column {column.name!r} holds numbers, which could be the model's categories "
                f"({listing(labels)}) or their codes. If they are categories, {remedy}"
            )
        return _numbers(column)
    positions, found = factorize(column)
    if coding.confirm and (labels := coding.confirm(found)) is None:
        raise RegimelensError(
            f"Column {column.name!r} has categories beyond ASCII, which the model did not record "
            "intact. Make it a pandas Categorical or a Polars Enum that lists all the categories "
            "of training, in their order."
        )
    if labels is None:
        # The column's own codes would shift as soon as it lacked one of the labels of training.
        raise RegimelensError(
            f"Column {column.name!r} is {column.dtype.base_type().__name__}, and the model has no "
            "record of its categories: it was fitted on codes or by XGBoost before 3.1, or it "
            "was sliced. Pass the codes as numbers: each label's position among all the categories "
            "of training, from 0, and NaN for a missing one."
        )
    # Only pandas has categories that are not text, so elsewhere they arrive spelled out.
    known = {
        spelling: code for code, label in enumerate(labels) for spelling in (str(label), label)
    }
    numbered = (known.get(label, known.get(str(label), np.nan)) for label in found)
    codes: Floats = np.array([*numbered, np.nan])[positions]
    if coding.closed and len(unseen := np.unique(positions[np.isnan(codes) & (positions >= 0)])):
        raise RegimelensError(
            f"Column {column.name!r} holds {listing(found[k] for k in unseen)}, which the model "
            f"was not fitted on and cannot predict. Use {listing(labels)}, or a missing value."
        )
    return codes


def _could_be_another_code(code: int, label: Hashable) -> bool:
    """Whether a number could stand for this label, and is not its code as well."""
    if not isinstance(label, str):
        return label != code
    return re.fullmatch(r"[-+]?\d+(\.\d*)?", label) is not None and float(label) != code


def factorize(column: nw.Series[Any]) -> tuple[NDArray[Any], list[Hashable]]:
    """Each cell's position in a list of labels, or -1 for a null; and that list."""
    if column.implementation.is_pandas():
        cells = column.to_native().astype("category").cat
        return cells.codes.to_numpy(), cells.categories.tolist()
    if column.dtype == nw.Boolean:
        return column.alias("cell").cast(nw.Int8).fill_null(-1).to_numpy(), [False, True]
    text = column.alias("cell").cast(nw.String)
    found = [*getattr(column.dtype, "categories", text.drop_nulls().unique().to_list())]
    positions = text.replace_strict(found, range(len(found)), default=-1, return_dtype=nw.Int64)
    return positions.fill_null(-1).to_numpy(), found
