"""Explain a model by the cheapest method that is exact for it."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from .._base import progress
from ._explainer import TUNING_ROWS, prepare
from ._explanation import Explanation
from ._rows.tables import native, read_rows


def explain(
    model: Any,
    X: Any,
    *,
    background: Any = None,
    groups: Mapping[str, Sequence[str | int]] | None = None,
    output: Hashable = None,
    method: str = "auto",
) -> Explanation:
    """Compute a model's SHAP values: exactly, unless sampling is asked for.

    The engine cannot read a few tree models, which are enumerated if there is a background. Without
    one:

    - CatBoost with text or embedding features, a cbm file over 64 MiB, or statistics of categories
      that its JSON export loses, gets the library's own values. So does LightGBM that was trained
      on after a change of `zero_as_missing`.
    - XGBoost's `gblinear` and LightGBM's `linear_tree` are enumerated, with X as the background.
    - scikit-learn's boosting with an `init` that is not a constant is refused, as are its trees
      with a kind of split that the reader does not know.

    An isolation forest's "log" is that of its outlier score, `-score_samples`. A `predict` that
    returns labels other than 0 and 1 is refused: pass `lambda X: model.predict(X) == label`.

    Args:
        model: A fitted scikit-learn estimator or pipeline, an XGBoost, LightGBM or CatBoost model,
            or a function that predicts each row from that row alone.
        X: The rows to explain: a 2-D array, a sparse matrix, or a pandas, Polars or PyArrow frame.
            A frame is matched to the model by name, and its other columns are left out.
        background: The rows that stand in for absent features; all are used. By default a tree
            model uses the training counts in its nodes, and any other model uses X.
        groups: Maps a name to columns, by name or position, that act as one player. Every other
            column is a player of its own.
        output: The class to explain, or the position of one of several outputs. A binary
            classifier defaults to its second class.
        method: "linear" is the closed form. "tree_path_dependent" is TreeSHAP, which takes neither
            a background nor groups. "exact" gives interventional values: from the trees of a tree
            model, and otherwise from up to rows × background rows × 2**players predictions.
            "auto" takes the first of those that applies. "sampled" estimates interventional values
            of any model. They add up and are unbiased, but each is noisy, so they cannot be
            summarised afterwards: pass the model to `summarize` instead.

    Returns:
        The values, with their method and scale. Linear and boosted models are explained before
        their link function, whatever the method; pass `model.predict_proba` or `model.predict`
        to explain that output instead.

    Raises:
        RegimelensError: The inputs do not fit the model or the method, a prediction is not finite,
            the values miss the model's own output, or the work is past a limit: for enumeration,
            30 players or 10**11 predictions.

    Examples:
        >>> import regimelens as rl
        >>> from sklearn.linear_model import LinearRegression
        >>> X = [[0, 0], [2, 0], [0, 2], [2, 2]]
        >>> model = LinearRegression().fit(X, [0, 6, -2, 4])
        >>> explanation = rl.explain(model, [[3, 2]], background=X)
        >>> explanation.method, explanation.values.round(9)
        ('linear', array([[ 6., -1.]]))
    """
    table = native(read_rows(X, "X"))
    explainer = prepare(
        model, table, background=background, groups=groups, output=output, method=method
    )
    rows = explainer.select(table)
    explainer.check_labels(rows)
    drawn = explainer.needs_background
    if drawn:
        explainer.limit(rows.shape[0], background=rows.shape[0])
        explainer = explainer.with_background(table)
    if explainer.is_sampled:
        spread = np.unique(np.linspace(0, rows.shape[0] - 1, TUNING_ROWS).astype(np.intp))
        explainer = explainer.tuned(native(read_rows(rows, "X")[spread]))
    with progress("Shapley values", rows.shape[0]) as bar:
        values = explainer.values(rows, advance=bar.update)
    return Explanation(
        values=values,
        base_values=np.full(len(values), explainer.base_value),
        feature_names=explainer.players,
        data=rows,
        method=explainer.method,
        scale=explainer.scale,
        output=explainer.output,
        index=X.index if nw.dependencies.is_pandas_dataframe(X) else None,
        fingerprint=explainer.fingerprint,
        background_id=explainer.background_id,
        background_drawn=drawn,
    )
