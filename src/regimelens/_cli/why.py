"""From files of inputs, with SHAP values or with `--model`, to a diagnosis."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from .._analysis import match_label
from .._api import DEFAULT_BINS, Diagnosis, Summary, diagnose, outline_of, reconcile_diagnosis
from .._base import MAX_REGIMES, RegimelensError, warn
from .._files import FileRows
from .._plan import Columns, find, pair_columns, with_found_affix
from .console import note_names
from .database import ROWS_STAY
from .files import FileSource
from .flags import ColumnFlags, accepted_by
from .model import model_inputs
from .roles import table_of, with_roles
from .source import RowSource


def diagnosis(
    source: RowSource, baseline: Sequence[str], confidence: float, bins: int = DEFAULT_BINS
) -> Diagnosis:
    """Diagnose the rows of the files."""
    flags = source.columns
    if not flags.wide:
        raise RegimelensError(
            "A diagnosis takes a column for each input. Leave out the flags for other layouts."
        )
    if not isinstance(source, FileSource):
        raise RegimelensError(ROWS_STAY)
    with source.rows() as (read, reading):
        rows, columns = with_roles(read, flags, reading)
        if columns.model:
            frame, values = model_inputs(source.model, rows, columns, reading)
        else:
            frame, values = rows.rows, _paired(rows, columns)
        regimes = {label: (label,) for label in _labels(frame, columns)}
        baseline = [match_label(typed, regimes) for typed in baseline]
        found = diagnose(
            frame,
            baseline=baseline,
            bins=bins,
            confidence=confidence,
            backend="polars",
            **accepted_by(diagnose, columns.without_outcomes().arguments(values)),
        )
    return reconcile_diagnosis(found, baseline) if source.reconciles_labels else found


@contextmanager
def explained_once(source: RowSource) -> Iterator[RowSource]:
    """The same source. Within this, its summary and its diagnosis share one run of the model."""
    if not (isinstance(source, FileSource) and source.columns.model):
        yield source
        return
    with TemporaryDirectory(prefix="regimelens-", ignore_cleanup_errors=True) as folder:
        yield replace(source, values_folder=Path(folder))


def for_report(source: RowSource, summary: Summary, confidence: float) -> Diagnosis | None:
    """The why of a report on a model. Without it, the report is still worth having."""
    names = outline_of(summary).labels
    if not source.columns.model or source.columns.has_versions or len(names) < 2:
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


def _paired(rows: FileRows, columns: ColumnFlags) -> dict[str, Any]:
    """The keywords that give each input's SHAP column. Both must be undamaged."""
    table = table_of(rows.rows)
    affixes = with_found_affix(table, Columns(columns.prefix, columns.suffix), ())
    prefix = affixes.prefix if affixes.prefix or affixes.suffix else "shap_"
    features, groups = columns.features or None, columns.groups(table.names)
    pairs = pair_columns(table, features, prefix, affixes.suffix, columns.exclude, groups)
    rows.check_inputs([*pairs.input_columns, *pairs.value_columns.values(), *columns.numbers])
    note_names("Inputs", pairs.inputs)
    return {"features": pairs.value_columns, "groups": pairs.members or None}
