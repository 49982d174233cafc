"""The commands that print a table or a verdict. `main` declares their options."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import polars as pl

from .._analysis import Analysis, Review, Thresholds, failing_kinds
from .._api import Summary, analysis_of, match_labels, named_sizes, review_of
from .._base import RegimelensError
from .._words import assumption, caveats_of, findings_table, locate_table
from . import display
from .console import note
from .database import source_of
from .inputs import protect
from .results import Destination, emit
from .source import RowSource


def _ends(flags: dict[str, Any]) -> tuple[RowSource, Destination]:
    out = Destination.of(flags)
    return source_of(flags, out.target), out


def _summary(flags: dict[str, Any]) -> tuple[Summary, Destination]:
    """Summarise the input, and note what the numbers take for granted."""
    source, out = _ends(flags)
    analysis = analysis_of(summary := source.summary())
    for remark in (assumption(analysis), *caveats_of(analysis)):
        note(str(remark))
    return summary, out


def _review(flags: dict[str, Any], *, needs_pairs: bool = True) -> tuple[Review, Destination]:
    """The pairs that the flags ask for."""
    baseline, consecutive = flags.pop("baseline"), flags.pop("consecutive")
    thresholds = Thresholds(**_taken_by(Thresholds, flags))
    summary, out = _summary(flags)
    labels = baseline and match_labels(baseline, summary)
    review = review_of(summary, labels, consecutive, thresholds, drift=False)
    if needs_pairs:
        review.require_pairs()
    return review, out


def importance(confidence: float, **flags: Any) -> None:
    """Rank the features in each regime."""
    summary, out = _summary(flags)
    write_importance(analysis_of(summary), out, confidence)


def write_importance(analysis: Analysis, out: Destination, confidence: float = 0.95) -> None:
    """The result of `importance`."""
    table, counts = map(analysis.named, (analysis.importance(confidence), analysis.sample_sizes()))
    first = ["regime", "feature", "importance", "rank"]
    out.write(table.select(*first, pl.exclude(first)), lambda t: display.importance(t, counts))


def sizes(threshold: int, **flags: Any) -> None:
    """Count the rows of each regime."""
    source, out = _ends(flags)
    out.write(named_sizes(source.counts(), threshold), display.sizes)


def findings(show: str | None, of: str | None, **flags: Any) -> None:
    """Say what happened, or show a table behind that."""
    if of is not None and show != "segments":
        raise RegimelensError("--of needs --show segments.")
    review, out = _review(flags, needs_pairs=show in (None, "bridge", "segments"))
    if show is None:
        table = findings_table(review.comparisons, review.unit)
    elif show == "segments":
        table = locate_table(review, of or "prediction")
    else:
        table = review.table(show)
    out.write(review.analysis.named(table), display.BEHIND_FINDINGS.get(show, display.findings))


def changes(**flags: Any) -> None:
    """Say which features changed."""
    review, out = _review(flags)
    out.write(review.analysis.named(review.changes), display.changes)


def stability(**flags: Any) -> None:
    """Give a verdict on each pair."""
    review, out = _review(flags)
    out.write(review.analysis.named(review.stability), display.stability)


def why(baseline: list[str], show: str | None, bins: int, confidence: float, **flags: Any) -> None:
    """Say why importance changed."""
    from .why import diagnosis, named_table

    if flags["by"]:
        raise RegimelensError(
            "why does not split by segments. Leave --by out and give it one segment's rows, or "
            "use `findings --show segments` to see where a change lies."
        )
    source, out = _ends(flags)
    found = diagnosis(source, baseline, confidence, bins)
    out.write(
        named_table(found, show or "split"), display.diagnosis if show else lambda _: repr(found)
    )


def plan(precision: float | None, top: int | None, confidence: float, **flags: Any) -> None:
    """Say how many rows each regime needs."""
    summary, out = _summary(flags)
    analysis = analysis_of(summary)
    out.write(analysis.named(analysis.rows_needed(precision, top, confidence)), display.plan)


def check(baseline: list[str], **flags: Any) -> int:
    """Set each regime against the gate, and return the exit code."""
    rules = _taken_by(Summary.check, flags)
    # A misspelt kind is refused before the rows are read.
    failing_kinds(rules["on"])
    summary, out = _summary(flags)
    return out.write_check(summary.check(match_labels(baseline, summary), **rules))


def _taken_by(function: Callable[..., Any], flags: dict[str, Any]) -> dict[str, Any]:
    """Take out of the flags those that are a function's arguments."""
    return {name: flags.pop(name) for name in signature(function).parameters if name in flags}


def sql(target: str | None, **flags: Any) -> None:
    """Print a query."""
    from .query import rendered

    protect([], [target])
    emit(rendered(**flags), target)
