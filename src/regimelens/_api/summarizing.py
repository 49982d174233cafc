"""`summarize`: from rows to a `Summary`."""

from collections.abc import Mapping
from typing import Any, cast

from .._plan import Arguments, Groups, Missing, Output, Sample
from .._scan import for_outputs, run
from .by_class import ByClass
from .summary import Summary


def summarize(
    data: Any,
    *,
    regime: Any = None,
    features: Any = None,
    time: Any = None,
    cluster: Any = None,
    missing: Missing = "raise",
    groups: Groups = None,
    weight: Any = None,
    output: Output = None,
    backend: str | None = None,
    about: Mapping[str, Any] | None = None,
    model: Any = None,
    background: Any = None,
    method: str = "auto",
    sample: Sample = None,
    inputs: bool = True,
    outcome: Any = None,
    base: Any = None,
    by: Any = None,
) -> Summary:
    """Reduce SHAP values, or a model and its rows, to a `Summary`, in the engine that holds them.

    The values are read once. `time` and `cluster` take a look at their own columns first.
    `regime`, `time`, `cluster`, `weight` and `outcome` are column names, Polars expressions, or one
    value per row. The arguments not listed here are those of `per_regime_importance`.

    Args:
        data: A pandas, Polars, PyArrow, DuckDB or Spark frame, an array, or an Explanation.
        regime: The labels, `periods(...)`, or a list of several keys. shap's `Cohorts` need none.
        features: An array's names, a frame's feature columns, or a layout.
        time: Dates, timestamps or numbers, if rows close in time may depend on each other. False
            says that rows are independent although there is a date column.
        cluster: An id, if rows that share it (a customer, an episode) may depend on each other.
            Several columns together may make the id. For a panel, give `time` too.
        missing: "raise", "drop" or "zero".
        groups: Features to add up within each row.
        weight: Row weights.
        output: The class to read, "sum", or "all" for a dict with a `Summary` of each class.
        backend: The library of the results.
        about: How the values were made, for `Summary.about`, such as `{"scale": "log-odds"}`. An
            Explanation or a model says so itself. A scale may also be a unit, such as "minutes".
        model: A model to explain, as for `with_shap`. `data` then holds its inputs, `features`
            names them if the model cannot, and `groups` and `output` are those of `explain`.
            A mapping such as `{"champion": a, "challenger": b}` compares versions on the same
            rows: their names are the regimes, or the last key of those. A version may be a list of
            fits, whose importances are averaged and whose variance joins every test.
        background: With a model, the rows that stand in for absent features.
        method: With a model, how its values are computed, as for `explain`. Here "auto" also
            takes "sampled" where enumeration would cost more, and all results allow for its noise.
        sample: With a model, explain at most this many seeded rows of each regime. "auto" takes
            as many as keep the sampling's error in every share under half a point. Sizes still
            count all rows, and the intervals include the sampling. The default is "all", and
            for sampled values "auto".
        inputs: Whether to sum the inputs too, where they are at hand. The summary then holds each
            one's least and greatest value.
        outcome: The true values: numbers, booleans or the model's labels, and null where they are
            not yet known. The scale gives the loss.
        base: The base value, as a column or a number. The default is the one that comes with the
            SHAP values: in a column such as `shap_base_value`, as a bias, or in an Explanation.
        by: One or several columns whose levels are segments, such as a region. Every table still
            describes all rows. `Summary.segment` gives the summary of some, and findings and
            alarms say where a change lies. A null is a level of its own.

    Examples:
        >>> import numpy as np, polars as pl, regimelens as rl
        >>> rate, size = np.random.default_rng(0).normal(size=(2, 600))
        >>> frame = pl.DataFrame({"day": range(600), "rate": 3 * rate, "size": size})
        >>> halves = rl.periods("day", {"early": (0, 299), "late": (300, 599)})
        >>> rl.summarize(frame, regime=halves).importance().select("regime", "rank_worst").rows()
        [('early', 1), ('early', 2), ('late', 1), ('late', 2)]
    """
    arguments = Arguments(
        features=features,
        regime=regime,
        time=time,
        cluster=cluster,
        weight=weight,
        missing=missing,
        groups=groups,
        output=output,
        about=about,
        model=model,
        background=background,
        method=method,
        sample=sample,
        inputs=inputs,
        outcome=outcome,
        base=base,
        by=by,
    )

    def summary(arguments: Arguments) -> Summary:
        record, _, library = run(data, arguments, "blocks", backend)
        return Summary(record.settled(), library)

    # The annotation is that of the usual call, which editors then complete.
    result = for_outputs(arguments, summary)
    return cast(Summary, ByClass(result) if isinstance(result, dict) else result)
