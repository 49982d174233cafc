"""Explain a model by the cheapest method that is exact for it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from regimelens._errors import RegimelensError, listing
from regimelens.shapley._cost import limit_predictions
from regimelens.shapley._estimators import read_model
from regimelens.shapley._inputs import Inputs, form_players, native, read_inputs
from regimelens.shapley._interventional import interventional
from regimelens.shapley._model import Model
from regimelens.shapley._numbers import Floats, finite
from regimelens.shapley._pool import make_pool

# SHAP values, the base value, and the label of the output that they explain.
_Answer = tuple[Floats, Floats, Hashable]


@dataclass(frozen=True, eq=False, kw_only=True)
class Explanation:
    """SHAP values for one output of a model, and how they were computed.

    Attributes:
        values: (n, p). Each row sums to the model's output less the base value.
        base_values: (n,). The model's expected output.
        feature_names: One name per column of `values`: a column of X, or a group.
        data: The columns of X that the model takes, in its order and not grouped.
        method: "linear", "tree_path_dependent" or "exact".
        scale: The unit of the values: "prediction", "probability", "log-odds", "log" (of the
            prediction) or "raw score" (before a softmax, a threshold or another link).
        output: The class or output that is explained; None if the model has only one.
        index: X's pandas index, or None.

    Examples:
        >>> import regimelens as rl
        >>> explanation = rl.explain(lambda X: X[:, 0] * X[:, 1], [[2, 3]], background=[[0, 0]])
        >>> explanation.values, explanation.base_values
        (array([[3., 3.]]), array([0.]))
        >>> explanation
        Explanation(feature_names=['x0', 'x1'], method='exact', scale='prediction', output=None)
    """

    __module__ = "regimelens"

    values: Floats = field(repr=False)
    base_values: Floats = field(repr=False)
    feature_names: list[str]
    data: Any = field(repr=False)
    method: str
    scale: str = "prediction"
    output: Hashable = None
    index: Any = field(default=None, repr=False)


def explain(
    model: Any,
    X: Any,
    *,
    background: Any = None,
    groups: Mapping[str, Sequence[str | int]] | None = None,
    output: Hashable = None,
    method: Literal["auto", "linear", "tree_path_dependent", "exact"] = "auto",
) -> Explanation:
    """Compute a model's SHAP values without sampling.

    Args:
        model: A fitted scikit-learn estimator or pipeline, an XGBoost, LightGBM or CatBoost model,
            or a function that predicts each row from that row alone.
        X: The rows to explain: a 2-D array, or a pandas, Polars or PyArrow frame. A frame is
            matched to the model by name, and columns that the model does not take are left out.
        background: The rows that stand in for absent features; all are used. By default a tree
            model uses the training counts in its nodes, and any other model uses X.
        groups: Maps a name to columns, by name or position, that act as one player. Every other
            column is a player of its own.
        output: The class to explain, or the position of one of several outputs. A binary
            classifier defaults to its second class.
        method: "linear" is the closed form. "tree_path_dependent" is TreeSHAP, which takes neither
            a background nor groups. "exact" gives interventional values of any model, from up to
            rows × background rows × 2**players predictions. "auto" takes the first that applies.

    Returns:
        The values, with their method and scale. Linear and boosted models are explained before
        their link function, whatever the method; pass `model.predict_proba` or `model.predict`
        to explain that output instead.

    Raises:
        RegimelensError: The inputs do not fit the model or the method, a prediction is not finite,
            or the work exceeds 30 players or 10**11 predictions.

    Examples:
        >>> import regimelens as rl
        >>> from sklearn.linear_model import LinearRegression
        >>> X = [[0, 0], [2, 0], [0, 2], [2, 2]]
        >>> model = LinearRegression().fit(X, [0, 6, -2, 4])
        >>> explanation = rl.explain(model, [[3, 2]], background=X)
        >>> explanation.method, explanation.values.round(9)
        ('linear', array([[ 6., -1.]]))
    """
    known = read_model(model)
    inputs = read_inputs(X, background, known.names)
    players, owners = form_players(inputs.names, groups)
    chosen = _choose_method(method, known, background is not None, len(players) < len(owners))
    if chosen == "linear":
        values, base, label = _linear(known, inputs, owners, output)
    elif chosen == "exact":
        values, base, label = _exact(known, inputs, owners, output)
    else:
        values, base, label = _tree(known, inputs, output)
    return Explanation(
        values=values,
        base_values=np.full(len(values), base),
        feature_names=players,
        data=native(inputs.rows),
        method=chosen,
        scale=known.scale,
        output=label,
        index=X.index if nw.dependencies.is_pandas_dataframe(X) else None,
    )


def _choose_method(asked: str, model: Model, has_background: bool, has_groups: bool) -> str:
    obstacles = {"linear": "", "tree_path_dependent": "", "exact": ""}
    if model.coefficients is None:
        obstacles["linear"] = "this is not one of scikit-learn's linear models"
    if model.tree_shap is None:
        obstacles["tree_path_dependent"] = "this is not a tree model that TreeSHAP supports"
    elif has_background:
        obstacles["tree_path_dependent"] = "it would ignore the background"
    elif has_groups:
        obstacles["tree_path_dependent"] = "a group's value is not the sum of its columns' values"

    if asked == "auto":
        return next(method for method, obstacle in obstacles.items() if not obstacle)
    if asked not in obstacles:
        raise RegimelensError(f"method is {asked!r}. Use one of {listing(['auto', *obstacles])}.")
    if obstacles[asked]:
        raise RegimelensError(f"method={asked!r} does not apply: {obstacles[asked]}. Use 'exact'.")
    return asked


def _linear(model: Model, inputs: Inputs, owners: NDArray[np.intp], output: Hashable) -> _Answer:
    assert model.coefficients is not None
    label, column, sign = model.choose(output, len(model.coefficients))
    rows = finite(native(inputs.rows), "For a linear model, the cells of X")
    background = finite(native(inputs.background), "For a linear model, the background's cells")
    values = sign * model.coefficients[column] * (rows - background.mean(axis=0))
    # The model supplies the level, since not every class keeps all of it in `intercept_`.
    base = sign * model.predict(native(inputs.rows[:1]))[0, column] - values[0].sum()
    if owners.max() + 1 < len(owners):  # With no interactions, a group is worth its columns' sum.
        values = values @ (owners[:, None] == np.arange(owners.max() + 1))
    return values, base, label


def _exact(model: Model, inputs: Inputs, owners: NDArray[np.intp], output: Hashable) -> _Answer:
    rows = len(inputs.rows)
    remedy = "Pass fewer rows or a smaller background=, or merge columns with groups=."
    if model.tree_shap is not None:
        remedy += " Without either option, a tree model gets fast path-dependent values."
    limit_predictions(rows, len(inputs.background), int(owners.max()) + 1, remedy)
    pool = make_pool(inputs, owners)
    expected = model.predict(pool.build(pool.cells[rows:].copy()))
    label, column, sign = model.choose(output, expected.shape[1])
    values = interventional(lambda mixed: model.predict(mixed)[:, column], pool, rows, owners)
    return sign * values, sign * expected[:, column].mean(), label


def _tree(model: Model, inputs: Inputs, output: Hashable) -> _Answer:
    assert model.tree_shap is not None
    rows = native(inputs.rows)
    predictions = model.predict(rows)
    label, column, sign = model.choose(output, predictions.shape[1])
    terms = finite(model.tree_shap(rows)[:, :, column], "TreeSHAP's values")
    # Another library did the work, so it is held to the model's own predictions. The allowance
    # is for XGBoost, which adds up its trees in float32.
    gap = np.abs(terms.sum(axis=1) - predictions[:, column]).max()
    if gap > 1e-4 * np.abs(terms).sum(axis=1).max():
        raise RegimelensError(
            f"TreeSHAP's values miss the model's predictions by up to {gap:.3g}, so it does not "
            "support this model. Pass background= for exact interventional values instead."
        )
    return sign * terms[:, :-1], sign * terms[:, -1], label
