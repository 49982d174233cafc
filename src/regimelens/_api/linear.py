"""SHAP values of a linear model, computed where the rows are."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._base import RegimelensError, listing
from .._engines import Linear, Table, Tally, is_pandas, open_table
from .._plan import (
    NUMERIC,
    Columns,
    affixed,
    check_features,
    check_new_names,
    find,
    require_numeric,
)
from .._scan import Grouping, sum_terms
from .._stats import Floats
from .._sums import SIGNED
from ..shapley._internal import finite, floats


def linear_shap(coef: Any, X: Any, *, background: Any = None, prefix: str = "") -> Any:
    """The exact SHAP values of a linear model: coef · (x − the background's mean of x).

    Args:
        coef: `{column: coefficient}` or a pandas Series. A plain sequence serves for an array, or
            for a frame with just as many numeric columns.
        X: An array, or a pandas, Polars, PyArrow, DuckDB or Spark frame.
        background: Rows of any of those kinds, or the means themselves as `{column: mean}`.
            The default is X. Its means are computed at the call.
        prefix: Keep a frame's inputs, and add their SHAP values under names that begin like this.
            `layouts.columns(prefix=...)` and `diagnose` then find them.

    Returns:
        X's kind of frame or array, with each feature replaced by its SHAP values. Other columns
        pass through, but floats only with `prefix`: they would be taken for SHAP values too. A lazy
        frame stays lazy, and a missing input gives a missing value.

    Examples:
        >>> import polars as pl, regimelens as rl
        >>> rows = pl.DataFrame({"market": ["calm", "crisis"], "rate": [1.0, 5.0]})
        >>> rl.linear_shap({"rate": 10.0}, rows).rows()
        [('calm', -20.0), ('crisis', 20.0)]
    """
    named = isinstance(coef, Mapping) or is_pandas(coef)
    factors = finite([value for _, value in coef.items()] if named else coef, "coef")
    if factors.ndim != 1:
        raise RegimelensError(
            f"coef must be one number per feature, but has shape {factors.shape}."
        )
    table = open_table(X)
    if table is None:
        if prefix:
            raise RegimelensError("An array's columns have no names. Leave out prefix=.")
        values = floats(X, "X")
        if isinstance(coef, Mapping) or values.ndim != 2 or values.shape[1] != len(factors):
            raise RegimelensError(
                f"For an array, give a sequence with one coefficient per column; found "
                f"{len(factors)} coefficients for shape {values.shape}."
            )
        means = _means(values if background is None else background, None, len(factors))
        with np.errstate(invalid="ignore"):
            return (values - means) * factors
    names = list(coef.keys()) if named else _numeric_names(table, len(factors))
    check_features(names)
    positions = find(table, names)
    require_numeric(table, positions)
    means = _means(X if background is None else background, names, len(names))
    if prefix:
        table, positions = _with_copies(table, positions, [f"{prefix}{name}" for name in names])
    else:
        _refuse_others(table, positions)
    return table.with_linear(dict(zip(positions, map(Linear, means, factors), strict=True)))


def _with_copies(table: Table, inputs: list[int], names: list[str]) -> tuple[Table, list[int]]:
    check_new_names(table, names)
    wider = open_table(table.copied(inputs, names))
    assert wider is not None
    return wider, wider.own[-len(names) :]


def _refuse_others(table: Table, inputs: Sequence[int]) -> None:
    """Once the inputs are replaced, nothing tells SHAP values from other floats."""
    others = affixed(table, Columns(), set(inputs))
    unmarked = [name for position, name in others.items() if table.kind(position) == "float"]
    if unmarked:
        raise RegimelensError(
            f"{listing(unmarked)} would pass through unchanged, and be ranked beside the SHAP "
            "values. To keep them apart, pass prefix='shap_'."
        )


def _numeric_names(table: Table, count: int) -> list[Any]:
    names = [table.names[position] for position in table.own if table.kind(position) in NUMERIC]
    if len(names) != count:
        raise RegimelensError(
            f"There are {count} coefficients, but {len(names)} numeric columns ({listing(names)}). "
            "Give coef as {column: coefficient}."
        )
    return names


def _means(background: Any, names: Sequence[Any] | None, count: int) -> Floats:
    if names is not None and (isinstance(background, Mapping) or is_pandas(background)):
        if lacking := [name for name in names if name not in background]:
            raise RegimelensError(f"The background has no mean for {listing(lacking)}.")
        return finite([background[name] for name in names], "The background")
    if (table := open_table(background)) is not None:
        return _column_means(table, find(table, names or _numeric_names(table, count)))
    rows = np.atleast_2d(finite(background, "The background"))
    if rows.ndim != 2 or rows.shape[1] != count or not len(rows):
        raise RegimelensError(f"The background must be rows of {count} values, not {rows.shape}.")
    return np.asarray(rows.mean(axis=0))


def _column_means(table: Table, positions: Sequence[int]) -> Floats:
    require_numeric(table, positions)
    frame = table.load({}, positions).with_columns(key0=nw.lit(0))
    numbers = [table.engine.term("number", place) for place in range(len(positions))]
    grouping = Grouping(["key0"], {"n_rows": Tally("count")}, [SIGNED])
    sums = sum_terms(table.engine, frame, grouping, numbers)
    if not sums.weight.any():
        raise RegimelensError("The background has no rows.")
    means: Floats = sums.matrices[SIGNED.name][0] / sums.weight[0]
    gaps = [table.names[positions[index]] for index in np.flatnonzero(~np.isfinite(means)).tolist()]
    if gaps:
        raise RegimelensError(
            f"The background has missing values in {listing(gaps)}, so it has no mean. Pass a "
            "background without them."
        )
    return means
