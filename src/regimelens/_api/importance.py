"""Importance, rankings and sample sizes per regime."""

from typing import Any

import numpy as np
import polars as pl

from .._analysis import sizes_table
from .._base import MAX_FEATURES, RegimelensError, counted, listing
from .._engines import as_cohorts, open_result, open_table
from .._plan import Arguments, Groups, Missing, Output, check_features, require_numeric
from .._scan import for_outputs, run
from .._stats import average_ranks


def per_regime_importance(
    shap_values: Any,
    feature_names: Any = None,
    labels: Any = None,
    *,
    regime: Any = None,
    missing: Missing = "raise",
    groups: Groups = None,
    weight: Any = None,
    output: Output = None,
    backend: str | None = None,
    features: Any = None,
) -> Any:
    """Each feature's mean |SHAP| within each regime, computed where the rows are.

    Args:
        shap_values: A pandas, Polars, PyArrow, DuckDB or Spark frame, an array, an Explanation,
            or shap's `Cohorts`, which are their own regimes.
        feature_names: An array's names, a frame's feature columns, a Polars selector, or a layout
            from `regimelens.layouts`. The default is every numeric column that has no other role.
        labels: One regime label per row. Give this or `regime`.
        regime: A column, a Polars expression, `periods(...)`, or a list of those.
        missing: For null, NaN and ±inf: "raise", "drop" those rows, or read values as "zero".
        groups: `{name: [features]}`, added within each row before the absolute value is taken.
        weight: A column, or one non-negative weight per row.
        output: For values of several classes: one's position, "sum" to add their importances, or
            "all" for a dict with the result of each.
        backend: "pandas", "polars" or "pyarrow", for a result in another library.
        features: `feature_names`, under the name that the other functions use.

    Returns:
        A frame of the input's kind with one column per regime. In pandas it is indexed by
        feature; elsewhere the first column is `feature`. Arrays give pandas, or the library of
        the labels.

    Raises:
        RegimelensError: For input that would give a wrong number, or a regime of one row.

    Examples:
        >>> import numpy as np, regimelens as rl
        >>> values = np.array([[3.0, 1.0], [-3.0, 1.0], [0.0, 2.0], [1.0, -4.0]])
        >>> rl.per_regime_importance(values, ["a", "b"], ["calm", "calm", "crisis", "crisis"])
           calm  crisis
        a   3.0     0.5
        b   1.0     3.0
    """
    if feature_names is not None and features is not None:
        raise RegimelensError("feature_names and features are one argument. Give only one.")
    arguments = Arguments(
        features=feature_names if features is None else features,
        labels=labels,
        regime=regime,
        missing=missing,
        groups=groups,
        weight=weight,
        output=output,
    )
    return for_outputs(arguments, lambda each: _importance(shap_values, each, backend))


def _importance(shap_values: Any, arguments: Arguments, backend: str | None) -> Any:
    record, _, library = run(shap_values, arguments, "means", backend)
    if lone := [record.labels[i] for i in np.flatnonzero(record.moments.rows < 2).tolist()]:
        raise RegimelensError(
            f"Found {counted(len(lone), 'regime')} with 1 observation: {listing(lone)}; at least 2 "
            "are required. Merge or drop those rows, or use summarize, which flags them."
        )
    return library.by_regime("feature", record.features, record.labels, record.moments.importance.T)


def per_regime_rankings(importance: Any) -> Any:
    """Rank the features within each regime, from 1 for the most important.

    Importances within 1e-10 (relative) of their neighbour are tied, and share their average rank.

    Args:
        importance: A result of `per_regime_importance`.

    Returns:
        A frame of the same kind and shape.

    Examples:
        >>> import pandas as pd, regimelens as rl
        >>> rl.per_regime_rankings(pd.DataFrame({"calm": [1.0, 3.0, 1.0]}, index=["a", "b", "c"]))
           calm
        a   2.5
        b   1.0
        c   2.5
    """
    table = open_result(importance, MAX_FEATURES + 1)
    if table is None:
        raise RegimelensError("Pass the frame that per_regime_importance returned.")
    positions = table.own
    if not positions or (table.indexed_by_feature and not len(importance)):
        raise RegimelensError("The importance table is empty.")
    named = not table.indexed_by_feature or table.kind(0) == "text"
    if named and (len(positions) < 2 or table.kind(0) not in ("text", "category")):
        raise RegimelensError(
            "Expected a first column of feature names, then one column per regime, as "
            f"per_regime_importance gives; found {listing(table.names)}."
        )
    regimes = positions[named:]
    require_numeric(table, regimes, "Importances")
    columns = {f"c{position}": position for position in positions}
    held = table.engine.collect(table.load(columns).head(MAX_FEATURES + 1))
    check_features(held["c0"].to_list() if named else range(len(held)))
    values = held[:, int(named) :].cast(pl.Float64).to_numpy()
    if gaps := [table.names[regimes[i]] for i in np.flatnonzero(~np.isfinite(values).all(axis=0))]:
        raise RegimelensError(f"Cannot rank {listing(gaps)}: some importances are missing.")
    ranks = average_ranks(values.T).T
    return table.like(held["c0"].to_list() if named else None, ranks)


def regime_sample_sizes(
    labels: Any,
    *,
    regime: Any = None,
    small_sample_threshold: int = 10,
    features: Any = None,
    missing: Missing = "raise",
    backend: str | None = None,
) -> Any:
    """The number of rows in each regime.

    Args:
        labels: One label per row, or a frame together with `regime`.
        regime: A column, `periods(...)`, or a list of those.
        small_sample_threshold: A regime with fewer rows than this is flagged.
        features: Feature columns or a layout, to count rows as `per_regime_importance` would:
            a long table's rows rather than its lines, and only complete rows if they are dropped.
        missing: "raise" or "drop", for rows without a label.
        backend: "pandas", "polars" or "pyarrow", for a result in another library.

    Returns:
        A frame of the input's kind: `regime`, `n_observations` and `small_sample`.

    Examples:
        >>> import regimelens as rl
        >>> rl.regime_sample_sizes(["calm"] * 12 + ["crisis"] * 3)
           regime  n_observations  small_sample
        0    calm              12         False
        1  crisis               3          True
    """
    if regime is None:
        if (cohorts := as_cohorts(labels)) is not None:
            labels = cohorts.labels
        if open_table(labels) is not None:
            raise RegimelensError("Say which column of the frame holds the labels, with regime=.")
        data, arguments = None, Arguments(labels=labels, missing=missing)
    else:
        data, arguments = labels, Arguments(features=features, regime=regime, missing=missing)
    record, _, library = run(data, arguments, "rows", backend)
    return library.frame(sizes_table(record.moments.rows, small_sample_threshold), record.labels)
