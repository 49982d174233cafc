"""A model's SHAP values as more columns of the frame that holds its inputs."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from .._base import RegimelensError, progress
from .._engines import BatchFunction, open_table
from .._plan import ABOUT, BASE_VALUE, Groups, check_new_names, model_values, refuse_versions
from .._scan import TableExplainer
from .._stats import Floats


def with_shap(
    frame: Any,
    model: Any,
    *,
    background: Any = None,
    method: str = "auto",
    prefix: str = "shap_",
    groups: Groups = None,
    output: Hashable = None,
    features: Sequence[str] | None = None,
) -> Any:
    """Add a column of SHAP values for each of a model's inputs, and then the base value.

    A lazy frame or a relation stays lazy, and is explained batch by batch whenever it is run.
    `summarize` takes the result as it is, and finds the SHAP columns in it. A last column,
    `about`, says how the values were made, so that stacked frames which cannot be compared are
    refused.

    On DuckDB the model gets 2,048 rows at a time, which needs the `pandas` extra. On Spark it runs
    on the executors, which need regimelens, the model's library and `NUMBA_NUM_THREADS=1`. Batches
    of a lazy frame are Polars frames, or in the library of the `background` if that is a frame. Of
    a lazy background, up to 100,000 seeded rows are used.

    Args:
        frame: A pandas, Polars, PyArrow, DuckDB or Spark frame with the model's inputs.
        model: As for `explain`, like `groups` and `output`.
        background: The rows that stand in for absent features. Where one is needed, the default
            is a seeded sample of the frame, fixed at this call: 100,000 rows for a linear model
            and 100 for any other.
        method: How the values are computed, as for `explain`. Sampled ones cannot be summarised.
        prefix: What goes before the name of each feature, and before `base_value` and `about`.
        groups: Maps a name to columns that act as one player.
        output: The class or output to explain.
        features: The inputs in order, for a model that does not know their names. The default is
            every column.

    Returns:
        A frame of the same kind.

    Examples:
        >>> import polars as pl, regimelens as rl
        >>> from sklearn.linear_model import LinearRegression
        >>> rows = pl.DataFrame({"rate": [0.0, 2.0], "market": ["calm", "crisis"]})
        >>> model = LinearRegression().fit(rows.select("rate"), [1.0, 7.0])
        >>> values = rl.with_shap(rows.lazy(), model).select("shap_rate", "shap_base_value")
        >>> values.select(pl.all().round(9)).collect().rows()
        [(-3.0, 4.0), (3.0, 4.0)]
    """
    if (table := open_table(frame)) is None:
        raise RegimelensError(
            f"with_shap adds columns to a frame, not to a {type(frame).__name__}. For an array, "
            "use explain."
        )
    refuse_versions(model, "Explaining single rows")
    if not isinstance(prefix, str):
        raise RegimelensError(f"prefix is text, such as 'shap_', not {prefix!r:.40}.")
    options = {"background": background, "method": method, "groups": groups, "output": output}
    prepared = TableExplainer.of(model_values(table, model, features, (), **options), table)
    prepared = prepared.tuned()
    explainer = prepared.explainer
    names = [f"{prefix}{name}" for name in (*explainer.players, BASE_VALUE, ABOUT)]
    check_new_names(table, names)
    prepared.limit_rows()
    about, base = prepared.about.as_text(), explainer.base_value
    if prepared.held is None:
        return table.extended(
            prepared.positions, partial(_with_base, prepared.function(), base), names, about
        )
    with progress("Shapley values", prepared.held.shape[0]) as bar:
        return table.extended(
            (), partial(_with_base, prepared.function(bar.update), base), names, about
        )


def _with_base(explain: BatchFunction, base: float, batch: pl.DataFrame) -> Floats:
    return np.column_stack([explain(batch), np.full(len(batch), base)])
