"""Hold SHAP values to the model's own output: the guard against a model that was misread."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base import RegimelensError
from ..._stats import Floats
from .._models.model import Model, Output
from .._numbers import DOUBLE
from .._rows.tables import Rows, native

_SAMPLE = 64
# A column of whole numbers could hold categories if it has at most this many different ones.
_MOST_LEVELS = 256
# The part of the values' own size by which they may miss, beyond rounding.
_TOLERANCE = 1e-6


def spread_rows(count: int) -> NDArray[np.intp]:
    """Positions spread evenly over this many rows."""
    return np.linspace(0, count - 1, min(count, _SAMPLE)).round().astype(np.intp)


def rows_of_each_level(
    matrix: NDArray[Any], used: NDArray[np.intp], categorical: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Add a row for each thing that a model may treat apart, however rare it is.

    Those are each column's NaN and infinity, and each level of the columns that the trees use. A
    reader could have taken categories for numbers, so a few whole numbers count as levels too.
    """
    spread = spread_rows(len(matrix))
    chosen = [spread]
    if not np.isfinite(matrix).all():
        chosen += [test(matrix).argmax(axis=0) for test in (np.isnan, np.isinf)]
    seen = matrix[np.ix_(spread, used)]
    fractional = (np.floor(seen) < seen).any(axis=0)
    for position in np.union1d(used[~fractional], categorical):
        column = np.ascontiguousarray(matrix[:, position])
        levels = np.unique(column)
        if len(levels) <= _MOST_LEVELS or position in categorical:
            unseen = np.flatnonzero(~np.isin(column, column[spread]))
            chosen.append(unseen[np.unique(column[unseen], return_index=True)[1]])
    return np.unique(np.concatenate(chosen))


def rounding_bound(precision: float, terms: int, magnitude: float) -> float:
    """An ample bound on the rounding of a sum whose partial sums stay within `magnitude`."""
    return 4 * math.sqrt(terms + 1) * precision * magnitude


def check_sums(
    model: Model, output: Output, rows: Rows, *, values: Floats, base: float, rounding: float
) -> None:
    """Refuse values that do not add up to the model's predictions for these rows.

    The allowance grows with the values and with `rounding`, the most that the model's arithmetic
    can lose. The base value has no other part in it, or a large one would hide any error.
    """
    predictions = model.predict(native(rows))[:, output.column]
    gap = np.abs(values.sum(axis=1) + (base - predictions)).max()
    undone_link = DOUBLE if model.scale == "log" else 0
    if not gap <= _TOLERANCE * np.abs(values).sum(axis=1).max() + rounding + undone_link:
        remedy = "background="
        if model.fast_outputs is not None:
            # With a background alone, the same reading of the model would be used again.
            remedy = "a function that returns the output to explain, with background="
        raise RegimelensError(
            f"The SHAP values miss the predictions of {model.description} by up to {gap:.3g}, so "
            f"they do not describe this model. Pass {remedy} for exact "
            "interventional values instead."
        )


def check_row_by_row(model: Model, earlier: Floats, predictions: Floats) -> None:
    """Refuse a model that predicts some rows otherwise among others than it did `earlier`.

    `predictions` is a batch that begins with those rows. The allowance is wide, since the rounding
    of a network depends on its batch.
    """
    gap = np.abs(predictions[: len(earlier)] - earlier).max()
    if gap > 1e-2 * np.ptp(predictions) + 1e-4 * np.abs(predictions).max():
        raise RegimelensError(
            f"Asked twice about the same rows, {model.description} gave predictions that differ by "
            f"{gap:.3g}. Shapley values need a model that predicts each row from that row alone, "
            "without chance. Turn off dropout or sampling, and fix beforehand whatever it computes "
            "over a batch, such as a mean or a rank."
        )
