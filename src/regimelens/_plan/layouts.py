"""The ways in which SHAP values are laid out in a table or an array."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from .._base import RegimelensError
from .schema import is_expression

Bias = Literal["first", "last"] | None


@dataclass(frozen=True)
class Columns:
    """The result of `columns`. Unless it `strips` them, features keep their affixes."""

    prefix: str = ""
    suffix: str = ""
    exclude: tuple[Any, ...] = ()
    confirmed: tuple[Any, ...] = ()
    strips: bool = True


@dataclass(frozen=True)
class Long:
    """The result of `long`."""

    feature: str
    value: str
    row: str | None
    confirmed: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Vectors:
    """The result of `vector`."""

    column: str
    names: tuple[Any, ...]
    bias: Bias
    confirmed: tuple[Any, ...] = ()


@dataclass(frozen=True)
class TopK:
    """The result of `top_k`."""

    column: str | None
    feature: str
    value: str
    names: tuple[str, ...] | None


@dataclass(frozen=True)
class Contributions:
    """The result of `xgboost`, `lightgbm`, `catboost` and `shap`."""

    library: str
    names: tuple[Any, ...]


Layout = Columns | Long | Vectors | TopK | Contributions


def as_names(names: Any) -> tuple[Any, ...]:
    """Names from any ordered container. One string is one name, and so is one expression."""
    if isinstance(names, str) or is_expression(names):
        return (names,)
    if isinstance(names, set | frozenset) or not isinstance(names, Iterable):
        raise RegimelensError(f"Give names as a list, in order, not as {names!r:.60}.")
    return tuple(names.tolist() if hasattr(names, "tolist") else names)


def columns(
    *,
    prefix: str = "",
    suffix: str = "",
    exclude: Sequence[str] = (),
    confirmed: Sequence[str] = (),
) -> Columns:
    """One column per feature, picked by an affix that is then stripped from its name.

    Args:
        prefix: Such as "shap_". It matches in any letter case, as does `suffix`.
        suffix: Such as Snowflake's "_explanation".
        exclude: Columns to leave out, named with or without the affix.
        confirmed: Features to take although they look like a base value, an id or a total.

    Examples:
        >>> import polars as pl, regimelens as rl
        >>> frame = pl.DataFrame({"r": ["a", "a"], "age": [31, 64], "shap_age": [1.0, -3.0]})
        >>> rl.per_regime_importance(frame, rl.layouts.columns(prefix="shap_"), regime="r").rows()
        [('age', 2.0)]
    """
    return Columns(prefix, suffix, as_names(exclude), as_names(confirmed))


def long(
    *,
    feature: str = "feature",
    value: str = "value",
    row: str | None = None,
    confirmed: Sequence[str] = (),
) -> Long:
    """One line per row and feature.

    Args:
        feature: The column of feature names. A known name of the base value or the prediction
            is no feature.
        value: The column of SHAP values.
        row: The column that identifies a row within its regime. It is needed to read absent
            values as zero, to drop rows, for `groups`, and for intervals without time or cluster.
        confirmed: Features to take although their values look like a base value or a total.

    Examples:
        >>> import polars as pl, regimelens as rl
        >>> frame = pl.DataFrame({"r": "a", "feature": ["x", "x"], "value": [1.0, -3.0]})
        >>> rl.per_regime_importance(frame, rl.layouts.long(), regime="r").rows()
        [('x', 2.0)]
    """
    return Long(feature, value, row, as_names(confirmed))


def vector(
    column: str, names: Sequence[str], bias: Bias = None, *, confirmed: Sequence[str] = ()
) -> Vectors:
    """One list, array or Spark ML vector per row.

    Several classes may follow one another, flat or as a list of vectors; `output=` then picks one.

    Args:
        column: The column of vectors.
        names: The features, in the vector's order.
        bias: Where each class has one extra value that is not a feature: "first", "last" or None.
        confirmed: Features to take although they are constant, like a bias.

    Examples:
        >>> import polars as pl, regimelens as rl
        >>> frame = pl.DataFrame({"r": ["a", "a"], "shap": [[1.0, -2.0, 10.0]] * 2})
        >>> layout = rl.layouts.vector("shap", ["x", "y"], bias="last")
        >>> rl.per_regime_importance(frame, layout, regime="r").rows()
        [('x', 1.0), ('y', 2.0)]
    """
    if bias not in (None, "first", "last"):
        raise RegimelensError(f"bias must be None, 'first' or 'last', not {bias!r}.")
    return Vectors(column, as_names(names), bias, as_names(confirmed))


def top_k(
    column: str | None = None,
    *,
    feature: str | None = None,
    value: str | None = None,
    names: Sequence[str] | None = None,
) -> TopK:
    """Only each row's largest values, with their feature names.

    What was cut is read as zero, so importances are lower bounds. A warning gives the upper bounds
    and each feature's coverage, and `summarize` widens its intervals by them.

    Args:
        column: A column of lists of structs, like BigQuery's `top_feature_attributions`. Without
            it, the values are in numbered columns, like DataRobot's.
        feature: The struct's field of names (default "feature"), or the numbered columns' name
            with `{}` for the number (default "Explanation_{}_feature_name").
        value: Likewise for the values ("attribution", or "Explanation_{}_strength").
        names: All the model's features, so that those which no row reports are listed too.

    Examples:
        >>> import polars as pl, regimelens as rl
        >>> row = [{"feature": "x", "attribution": -2.0}, {"feature": "y", "attribution": 1.0}]
        >>> frame = pl.DataFrame({"r": ["a", "a"], "top": [row, row]})
        >>> rl.per_regime_importance(frame, rl.layouts.top_k("top"), regime="r").rows()
        [('x', 2.0), ('y', 1.0)]
    """
    usual = ("feature", "attribution")
    if column is None:
        usual = ("Explanation_{}_feature_name", "Explanation_{}_strength")
    known = None if names is None else tuple(map(str, as_names(names)))
    return TopK(column, feature or usual[0], value or usual[1], known)


def xgboost(names: Sequence[str]) -> Contributions:
    """The array from `predict(..., pred_contribs=True)`: (n, p + 1) or (n, K, p + 1), bias last.

    Examples:
        >>> import numpy as np, regimelens as rl
        >>> raw = np.array([[1.0, -2.0, 9.0], [3.0, 0.0, 9.0]])
        >>> rl.per_regime_importance(raw, rl.layouts.xgboost(["x", "y"]), ["a", "a"])["a"].tolist()
        [2.0, 1.0]
    """
    return Contributions("XGBoost", as_names(names))


def lightgbm(names: Sequence[str]) -> Contributions:
    """The array from `predict(..., pred_contrib=True)`: (n, K·(p + 1)), bias last in each class.

    Examples:
        >>> import numpy as np, regimelens as rl
        >>> raw, layout = np.array([[1.0, 2, 9, 3, 4, 8]] * 2), rl.layouts.lightgbm(["x", "y"])
        >>> rl.per_regime_importance(raw, layout, ["a", "a"], output=1)["a"].tolist()
        [3.0, 4.0]
    """
    return Contributions("LightGBM", as_names(names))


def catboost(names: Sequence[str]) -> Contributions:
    """The array from `get_feature_importance(type="ShapValues")`, which is laid out like XGBoost's.

    Examples:
        >>> import numpy as np, regimelens as rl
        >>> raw, layout = np.array([[[1.0, 9.0], [-3.0, 8.0]]] * 2), rl.layouts.catboost(["x"])
        >>> rl.per_regime_importance(raw, layout, ["a", "a"], output="sum")["a"].tolist()
        [4.0]
    """
    return Contributions("CatBoost", as_names(names))


def shap(names: Sequence[str]) -> Contributions:
    """The array from shap's explainers: (n, p) or (n, p, K), with no bias.

    Examples:
        >>> import numpy as np, regimelens as rl
        >>> raw, layout = np.array([[[-1.0, 1], [-3, 3]]] * 2), rl.layouts.shap(["x", "y"])
        >>> rl.per_regime_importance(raw, layout, ["a", "a"], output=1)["a"].tolist()
        [1.0, 3.0]
    """
    return Contributions("shap", as_names(names))
