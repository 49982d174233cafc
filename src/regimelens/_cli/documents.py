"""The commands that write a file: rows with their SHAP values, a summary, or a report."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from .._analysis import Why
from .._api import binned_of, match_labels, review_of
from .._base import RegimelensError, interruptible
from .._words import printout
from .console import note
from .database import source_of
from .files import FileSource
from .flags import accepted_by
from .inputs import protect
from .model import model_inputs
from .results import Destination, check_page, emit
from .roles import table_of

DEMO = Path(__file__).parents[1] / "_data" / "demo.parquet"
DEMO_INPUTS = DEMO.with_name("demo_inputs.parquet")


def explain(prefix: str, **flags: Any) -> None:
    """Write the rows with their SHAP values."""
    from .._api import with_shap

    if not flags["model"]:
        raise RegimelensError("Say which model to explain, with --model.")
    out = Destination.parquet(flags, "SHAP values are written")
    source = FileSource.of(flags, out.target)
    with source.rows() as (rows, reading):
        columns = source.columns.matched(table_of(rows.rows).names)
        frame, values = model_inputs(source.model, rows, columns, reading)
        arguments = accepted_by(with_shap, {**values, **columns.passed_on})
        explained = with_shap(frame, prefix=prefix, **arguments)
        interruptible(lambda: out.write(explained))
    emit(str(out.target))


def summarize(**flags: Any) -> None:
    """Store a summary."""
    out = Destination.parquet(flags, "A summary is stored")
    summary = source_of(flags, out.target).summary()
    out.write(summary.to_frame())
    emit(repr(summary))


def report(
    baseline: list[str] | None,
    consecutive: bool,
    tolerance: float,
    min_ratio: float,
    confidence: float,
    title: str | None,
    tables: str | None,
    unit: str | None,
    target: str,
    **flags: Any,
) -> None:
    """Write a report."""
    from .._report import DIAGNOSIS_TABLE_NAMES, FURTHER_TABLE_NAMES, TABLE_NAMES
    from .._report import report as write_report
    from .why import explained_once, for_report

    check_page(target)
    names = (*TABLE_NAMES, *FURTHER_TABLE_NAMES, *(DIAGNOSIS_TABLE_NAMES if flags["model"] else ()))
    source = source_of(flags, target, *(Path(tables, f"{name}.csv") for name in names if tables))
    options: dict[str, Any] = {"title": title} if title else {}
    with explained_once(source) as shared:
        summary = shared.summary()
        diagnosis = for_report(shared, summary, confidence)
    path = write_report(
        summary,
        target,
        baseline=baseline and match_labels(baseline, summary),
        consecutive=consecutive or None,
        tolerance=tolerance,
        min_ratio=min_ratio,
        confidence=confidence,
        tables=tables,
        details=source.details(),
        diagnosis=diagnosis,
        unit=unit,
        **options,
    )
    emit(str(path))


def demo(target: str) -> None:
    """Run the main job on the extract inside the package."""
    from .._api import diagnose, summarize
    from .._report import report as write_report

    note("A model of departure delays from New York, as spring turns to summer in 2013.")
    note("Data: nycflights13 (CC0).")
    check_page(target)
    protect([DEMO, DEMO_INPUTS], [target])
    values = pl.read_parquet(DEMO).select(pl.exclude("departure", "season").name.prefix("shap_"))
    flights = pl.read_parquet(DEMO_INPUTS).hstack(values)
    flights = flights.filter(pl.col("season").is_in(["spring", "summer"]))
    summary = summarize(
        flights,
        regime="season",
        time="departure",
        outcome="delay",
        base=float(pl.read_parquet_metadata(DEMO)["base_value"]),
        about={"scale": "minutes"},
    )
    diagnosis = diagnose(flights, regime="season", baseline="spring", time="departure")
    review = review_of(summary)
    why = Why.of(binned_of(diagnosis, pooled=False), review.analysis, None, review.confidence)
    emit("\n".join(printout(replace(review, why=why))))
    details = {"Data": "Departures from New York in 2013: nycflights13 (CC0)"}
    title = "A model of flight delays, from spring to summer"
    path = write_report(summary, target, title=title, details=details, diagnosis=diagnosis)
    emit(f"\nReport: {path.resolve()}")
