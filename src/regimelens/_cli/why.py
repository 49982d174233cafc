"""From files of inputs, with SHAP values or with `--model`, to a diagnosis."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from .._api.diagnosing import DEFAULT_BINS, diagnose
from .._api.diagnosis import Diagnosis, binned_of
from .._api.summary import Summary, analysis_of
from .._base.errors import RegimelensError, listing, warn
from .._base.limits import MAX_REGIMES
from .._engines.libraries import PolarsLibrary
from .._files.rows import FileRows
from .._plan.affixes import with_found_affix
from .._plan.columns import find
from .._plan.inputs import pair_columns
from .._plan.layouts import Columns
from .console import note
from .flags import ColumnFlags
from .labels import meant
from .model import model_inputs
from .roles import table_of, with_roles
from .source import Source


def diagnosis(
    source: Source, baseline: Sequence[str], confidence: float, bins: int = DEFAULT_BINS
) -> Diagnosis:
    """Diagnose the rows of the files."""
    flags = source.columns
    if not flags.wide or flags.group or flags.sample:
        raise RegimelensError(
            "A diagnosis takes all rows, with a column for each input. Leave out --sample, --group "
            "and the flags for other layouts."
        )
    with source.rows() as (read, reading):
        rows, columns = with_roles(read, flags, reading)
        if columns.model:
            inputs = model_inputs(source.model, rows, columns, reading)
            frame, values = inputs.frame, {k: x for k, x in inputs.options.items() if k != "groups"}
        else:
            frame, values = rows.rows, {"features": _paired(rows, columns)}
        baseline = meant(baseline, _labels(frame, columns))
        dependence = columns.dependence()
        whole = diagnose(
            frame,
            regime=columns.keys(),
            baseline=list(baseline),
            time=dependence["time"],
            cluster=dependence["cluster"],
            missing=columns.missing,
            weight=columns.weight,
            bins=bins,
            confidence=confidence,
            backend="polars",
            **values,
        )
    binned = binned_of(whole, pooled=False)
    if (labels := source.reconciled(binned.analysis.names)) == binned.analysis.names:
        return whole
    return Diagnosis(binned.relabelled(labels), list(baseline), PolarsLibrary())


def for_report(source: Source, summary: Summary, confidence: float) -> Diagnosis | None:
    """The why of a report on a model. Without it, the report is still worth having."""
    names = analysis_of(summary).names
    if not source.columns.model or len(names) < 2:
        return None
    try:
        return diagnosis(source, names[:1], confidence)
    except RegimelensError as error:
        warn(f"The report does not say why importance changed. {error}")
        return None


def named_table(found: Diagnosis, name: str) -> pl.DataFrame:
    """One of the tables, with the labels as text."""
    table: pl.DataFrame = getattr(found, name)()
    return table.with_columns(pl.col("^regime(_a|_b)?$").map_elements(str, pl.String))


def _labels(frame: Any, columns: ColumnFlags) -> list[str]:
    """The regimes' names, where they are simply the values of one column."""
    if columns.by_period or len(columns.regime) != 1:
        return []
    table = table_of(frame)
    (position,) = find(table, columns.regime)
    keys = table.load({"key": position}).unique().drop_nulls().head(MAX_REGIMES)
    return [*map(str, table.labels(position, table.engine.collect(keys)["key"]))]


def _paired(rows: FileRows, columns: ColumnFlags) -> dict[Any, Any]:
    """Each input's SHAP column. Both must be undamaged."""
    table = table_of(rows.rows)
    affixes = with_found_affix(table, Columns(columns.prefix, columns.suffix), ())
    prefix = affixes.prefix or "shap_" * (not affixes.suffix)
    pairs = pair_columns(table, columns.features or None, prefix, affixes.suffix, columns.exclude)
    rows.check_inputs([*pairs.inputs, *pairs.values, columns.weight])
    note(f"Inputs ({len(pairs.inputs)}): {listing(pairs.inputs, most=30)}")
    return dict(zip(pairs.inputs, pairs.values, strict=True))
