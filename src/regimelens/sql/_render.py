"""`render`: from arguments to one SELECT."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import isfinite
from numbers import Integral
from typing import Any

from .._base import RegimelensError, listing, option, warn
from .._engines import dialect as read_dialect
from .._plan import (
    Arguments,
    Columns,
    Groups,
    Missing,
    Need,
    as_names,
    check_feature_types,
    check_features,
    make_plan,
    refuse_duplicates,
)
from .._scan import (
    Chain,
    DeclaredSchema,
    Quoting,
    Source,
    TableName,
    Types,
    dbt_query,
    fill,
    finished,
    inert_in_dbt,
    named_columns,
    repeater,
    within_limit,
)

_SHARED = ("regime", "features", "missing", "groups", "weight")
OPTIONS = {
    "importance": _SHARED,
    "rankings": _SHARED,
    "sample_sizes": ("regime", "features", "missing", "small_sample_threshold"),
    "stability": _SHARED,
    "changes": (*_SHARED, "baseline"),
    "summary": (*_SHARED, "time", "cluster", "about", "inputs", "outcome", "base", "by"),
    "linear_shap": ("coef", "background", "keep"),
}


def render(
    template: str,
    *,
    dialect: str,
    table: TableName | None = None,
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
    about: Mapping[str, Any] | None = None,
    baseline: Any = None,
    where: str | None = None,
    query: str | None = None,
    ref: str | Sequence[str] | None = None,
    source: str | Sequence[str] | None = None,
    inputs: bool = True,
    outcome: str | None = None,
    base: str | float | None = None,
    by: str | Sequence[str] | None = None,
) -> str:
    """Write one SELECT, fit for a view or a dbt model. No database is needed.

    A template has the columns of the macro of its name (see `install`), and "summary" those of a
    stored summary. Labels of ranges are text, unless all are integers. If a name holds `{{`, `{%`
    or `{#`, the query is fenced in a Jinja raw block, so that dbt leaves the name alone.

    In `types`, an "instant" is `TIMESTAMPTZ` on DuckDB and PostgreSQL, `TIMESTAMP` on Spark and
    BigQuery, and `TIMESTAMP_TZ` or `TIMESTAMP_LTZ` on Snowflake. Their other timestamps, and
    BigQuery's `DATETIME`, are a "datetime". A boolean or date among several keys needs its kind
    too. If `types` lists every column, the features can be left to be chosen by name and type.

    Args:
        template: "importance", "rankings", "sample_sizes", "stability", "changes", "summary" or
            "linear_shap".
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
        about: For "summary", how the values were made, as for `regimelens.summarize`.
        baseline: For "changes", the label of the regime to compare the others with.
        where: A condition in SQL that rows must meet. It is passed on as it is, Jinja included.
        query: A SELECT to read instead of `table`, passed on likewise.
        ref: A dbt model to read instead of `table`.
        source: A dbt source to read instead of `table`, as "source.table".
        inputs: For "summary", whether to sum the inputs that `types` lists beside the SHAP columns.
        outcome: For "summary", the column of true values. If it holds booleans, say so in `types`.
        base: For "summary", the base value: a column or a number.
        by: For "summary", the columns whose levels are segments.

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
    shared: dict[str, Any] = {
        "regime": regime,
        "features": features,
        "groups": groups,
        "weight": weight,
        "by": by,
    }
    shared |= {"time": time, "cluster": cluster, "about": about, "outcome": outcome, "base": base}
    given = shared | {
        "inputs": None if inputs is True else inputs,
        "missing": None if missing == "raise" else missing,
        "small_sample_threshold": None if small_sample_threshold == 10 else small_sample_threshold,
        **{"coef": coef, "background": background, "keep": keep, "baseline": baseline},
    }
    if odd := [k for k, value in given.items() if value is not None and k not in OPTIONS[template]]:
        raise RegimelensError(
            f"The {template} template does not take {listing(odd)}. "
            f"It takes {listing(OPTIONS[template])}."
        )
    rows = _rows(quoting, table, query, where, ref=ref, source=source)
    if template == "linear_shap":
        return _for_a_view(partial(_linear_shap, coef, background, keep), rows)
    if not isinstance(small_sample_threshold, Integral):
        raise RegimelensError(
            f"small_sample_threshold must be a whole number, not {small_sample_threshold!r}."
        )
    arguments = Arguments(missing=missing, inputs=inputs, **shared)
    named = named_columns(arguments)
    needs: dict[str, Need] = {"summary": "blocks", "sample_sizes": "rows"}
    need = needs.get(template, "means")
    picked = isinstance(features, Columns) or (features is None and need != "rows")
    if picked and not set(types or ()) - set(named):
        raise RegimelensError(
            "A rendered query cannot look up the table's columns. Name the features, or list the "
            f"columns in {option('types', flag='--type')}."
        )
    schema = DeclaredSchema(types or {}, named)
    plan = make_plan(arguments, schema, need)
    if need != "rows":
        check_feature_types(plan, schema)
    options: dict[str, Any] = {"threshold": int(small_sample_threshold)}
    if template == "changes":
        options["baseline"] = quoting.literal(_as_text(baseline))
    return _for_a_view(
        lambda rows: Chain(plan, schema, rows, need == "blocks").whole(template, **options), rows
    )


def _rows(
    quoting: Quoting, table: TableName | None, query: str | None, where: str | None, **dbt: Any
) -> Source:
    given = {"table": table, "query": query, **dbt}
    if sum(value is not None for value in given.values()) != 1:
        raise RegimelensError(f"Give exactly one of {', '.join(map(option, given))}.")
    if isinstance(table, str) and re.match(r"\s*\{\{\s*(ref|source)\(", table):
        raise RegimelensError(
            f"{table!r} would be quoted as the name of a table. For dbt, pass "
            f"{option('ref')} or {option('source')}."
        )
    queries = (dbt_query(function, names) for function, names in dbt.items() if names is not None)
    return Source.of(quoting, table, next(queries, query), where)


def _for_a_view(write: Callable[[Source], str], rows: Source) -> str:
    name = rows.quoting.dialect
    query = within_limit(inert_in_dbt(write, rows), name)
    longest = read_dialect(name).entries["longest_view"]
    if longest and len(query) > longest:
        warn(
            f"This SQL has {len(query):,} characters; the limit of a {name} view is {longest:,}. "
            "Store its result as a table, or use fewer features or a long table."
        )
    return query


def _as_text(baseline: Any) -> str:
    """A label as a database casts it to text."""
    if baseline is None or isinstance(baseline, list | tuple):
        raise RegimelensError(
            f"The changes template needs one label as its {option('baseline')}. To pool several, "
            "make them one regime, or take the changes of a summary."
        )
    return str(baseline).lower() if isinstance(baseline, bool) else str(baseline)


def _linear_shap(coef: Any, background: Any, keep: Any, rows: Source) -> str:
    quoting = rows.quoting
    factors = _numbers(coef, "coef")
    check_features(list(factors))
    kept = as_names(() if keep is None else keep)
    refuse_duplicates([*kept, *factors], "columns in keep and coef")
    quoting.refuse_twins([*kept, *factors])
    means = _numbers(background, "background") if hasattr(background, "items") else None
    if means is not None and (lacking := [name for name in factors if name not in means]):
        raise RegimelensError(f"The background has no mean for {listing(lacking)}.")
    source = rows.relation() if means or background is None else quoting.table(background)
    spell = read_dialect(quoting.dialect).spell
    terms = [
        {
            "alias": quoting.identifier(name),
            "column": f"src.{quoting.identifier(name)}",
            "name": quoting.literal(name),
            "factor": spell("float", factor),
            "given": spell("float", means[name]) if means else "",
        }
        for name, factor in factors.items()
    ]
    fields = {"table": rows.relation(), "background": source, "each": repeater(terms)}
    passed = "".join(f"src.{quoting.identifier(name)},\n    " for name in kept)
    return finished(fill("linear_shap", quoting.dialect, means=means, keep=passed, **fields))


def _numbers(given: Any, what: str) -> dict[str, float]:
    try:
        numbers = {name: float(value) for name, value in given.items()}
    except (AttributeError, TypeError, ValueError) as error:
        raise RegimelensError(f"Give {what} as {{column: number}}, not {given!r:.60}.") from error
    if odd := [name for name, value in numbers.items() if not isfinite(value)]:
        raise RegimelensError(f"{what} is missing or infinite for {listing(odd)}. Repair it.")
    return numbers
