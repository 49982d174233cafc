"""`render`: from arguments to one SELECT."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import isfinite
from numbers import Integral
from typing import Any

from .._engines.base import NUMERIC
from .._errors import RegimelensError, listing
from .._inputs.columns import check_features, refuse_duplicates
from .._inputs.layouts import Long, as_names
from .._inputs.prepare import Missing
from .._inputs.wide import Groups
from . import _query
from ._query import Query, Types
from ._quoting import Quoting, TableName, inert_in_dbt
from ._templates import environment, fill

_SHARED = ("regime", "features", "missing", "groups", "weight")
OPTIONS = {
    "importance": _SHARED,
    "rankings": _SHARED,
    "sample_sizes": ("regime", "features", "missing", "small_sample_threshold"),
    "stability": _SHARED,
    "summary": (*_SHARED, "time", "cluster"),
    "linear_shap": ("coef", "background", "keep"),
}


def render(
    template: str,
    *,
    dialect: str,
    table: TableName,
    regime: Any = None,
    features: Any = None,
    time: str | bool | None = None,
    cluster: str | None = None,
    missing: Missing = "raise",
    groups: Groups = None,
    weight: str | None = None,
    types: Types | None = None,
    small_sample_threshold: int = 10,
    coef: Mapping[str, float] | None = None,
    background: Mapping[str, float] | TableName | None = None,
    keep: Sequence[str] | None = None,
) -> str:
    """Write one SELECT, fit for a view or a dbt model. No database is needed.

    Args:
        template: "importance", "rankings", "sample_sizes", "stability", "summary" or "linear_shap".
        dialect: "duckdb", "postgres", "spark", "bigquery" or "snowflake".
        table: A name such as "schema.table", or a list of its parts. DuckDB also takes a file.
        regime: A column, `periods(...)`, or a list of those.
        features: Columns, `layouts.long(...)`, or `layouts.columns(...)` to pick among `types`.
        time: For "summary", the column of dates, timestamps or numbers.
        cluster: For "summary", the column of ids.
        missing: "raise", "drop" or "zero". Dropped rows are counted in a column `n_dropped`.
        groups: `{name: [features]}`, added within each row.
        weight: The column of row weights.
        types: `{column: kind}`, needed for the columns of `time`, `cluster` and periods. The kinds
            are "float", "integer", "text", "boolean", "date", "datetime" (a time without a zone),
            "instant" (with one) and "other".
        small_sample_threshold: For "sample_sizes", the rows below which a regime is flagged.
        coef: For "linear_shap", `{column: coefficient}`.
        background: For "linear_shap", another table, or `{column: mean}`. The default is `table`.
        keep: For "linear_shap", the columns to pass through.

    Examples:
        >>> import duckdb, regimelens as rl
        >>> con = duckdb.connect()
        >>> _ = con.sql("CREATE TABLE shap AS SELECT 'calm' r, unnest([1.0, -3.0]) rate")
        >>> options = dict(dialect="duckdb", table="shap", regime="r", features=["rate"])
        >>> con.sql(rl.sql.render("importance", **options)).fetchall()
        [('calm', 'rate', 2.0)]
    """
    quoting = Quoting(dialect)
    if template not in list(OPTIONS):
        raise RegimelensError(f"template must be one of {listing(OPTIONS)}, not {template!r}.")
    shared = {"regime": regime, "features": features, "groups": groups, "weight": weight}
    shared |= {"time": time, "cluster": cluster}
    given = shared | {
        "missing": None if missing == "raise" else missing,
        "small_sample_threshold": None if small_sample_threshold == 10 else small_sample_threshold,
        **{"coef": coef, "background": background, "keep": keep},
    }
    if odd := [k for k, value in given.items() if value is not None and k not in OPTIONS[template]]:
        raise RegimelensError(
            f"The {template} template does not take {listing(odd)}. "
            f"It takes {listing(OPTIONS[template])}."
        )
    if template == "linear_shap":
        return inert_in_dbt(_linear_shap(quoting, table, coef, background, keep))
    if not isinstance(small_sample_threshold, Integral):
        raise RegimelensError(
            f"small_sample_threshold must be a whole number, not {small_sample_threshold!r}."
        )
    query = plan(template, quoting, table, types or {}, missing=missing, **shared)
    return inert_in_dbt(fill(quoting, template, q=query, threshold=int(small_sample_threshold)))


def plan(
    template: str,
    quoting: Quoting,
    table: TableName,
    types: Types,
    *,
    regime: Any,
    features: Any,
    time: Any,
    cluster: Any,
    missing: str,
    groups: Groups,
    weight: Any,
) -> Query:
    """Check the arguments of a template that works by regime."""
    if missing not in ("raise", "drop", "zero"):
        raise RegimelensError(f"missing must be 'raise', 'drop' or 'zero', not {missing!r}.")
    _query.empty_table(types)
    keys = _query.keys(regime, types)
    clock = next((key.column for key in keys if key.periods), None)
    if time is not None and time is not False:
        if cluster is not None:
            raise RegimelensError("Give time= or cluster=, not both: blocks are made of one.")
        clock = _query.column(time, types, "time", typed=True)
    if weight is not None and _query.column(weight, types, "weight").kind not in (None, *NUMERIC):
        raise RegimelensError(f"Weights must be numeric, but {weight!r} is not. Cast it to float.")

    blocking = unit = None
    if cluster is not None:
        blocking, unit = "cluster", _query.column(cluster, types, "cluster", typed=True)
    elif template == "summary":
        blocking = "time" if clock and time is not False else "rows"
    if blocking == "rows" and isinstance(features, Long):
        if features.row is None:
            raise RegimelensError(
                "Intervals need to know which lines belong together. Give the long layout row=, "
                "or pass time= or cluster=."
            )
        unit = _query.column(features.row, types, "row id")

    query = Query(quoting.table(table), keys, missing, blocking, clock, unit, weight)
    if features is not None or template != "sample_sizes":
        query = replace(
            query, **_query.values(features, groups, missing, query.role_columns, types)
        )
    quoting.refuse_twins(
        [*query.role_columns, *(c for own in query.features.values() for c in own)]
    )
    spellings: Any = environment(quoting).globals["d"]
    return replace(query, tall=bool(query.long) or len(query.features) > spellings.widest)


def _linear_shap(quoting: Quoting, table: TableName, coef: Any, background: Any, keep: Any) -> str:
    factors = _numbers(coef, "coef")
    check_features(list(factors))
    kept = as_names(() if keep is None else keep)
    refuse_duplicates([*kept, *factors], "columns in keep and coef")
    quoting.refuse_twins([*kept, *factors])
    means = _numbers(background, "background") if hasattr(background, "items") else None
    if means is not None and (lacking := [name for name in factors if name not in means]):
        raise RegimelensError(f"The background has no mean for {listing(lacking)}.")
    source = quoting.table(table if means or background is None else background)
    names = {"table": quoting.table(table), "background": source, "keep": kept}
    return fill(quoting, "linear_shap", coef=factors, means=means, **names)


def _numbers(given: Any, what: str) -> dict[str, float]:
    try:
        numbers = {name: float(value) for name, value in given.items()}
    except (AttributeError, TypeError, ValueError) as error:
        raise RegimelensError(f"Give {what} as {{column: number}}, not {given!r:.60}.") from error
    if odd := [name for name, value in numbers.items() if not isfinite(value)]:
        raise RegimelensError(f"{what} is missing or infinite for {listing(odd)}. Repair it.")
    return numbers
