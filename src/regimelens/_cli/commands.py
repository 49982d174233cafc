"""The commands that print a table or a verdict. `main` declares their options."""

from typing import Any

import polars as pl

from .._analysis.analysis import Analysis, Pair
from .._api.summary import analysis_of
from .._base.errors import RegimelensError, listing
from .._sums.chronology import has_order
from .._words import overview
from . import display
from .console import note
from .database import source_of
from .gate import Gate, as_table, describe
from .inputs import protect
from .labels import meant
from .results import Destination, emit
from .source import Source


def _ends(flags: dict[str, Any]) -> tuple[Source, Destination]:
    out = Destination.of(flags)
    return source_of(flags, out.target), out


def _analysis(flags: dict[str, Any]) -> tuple[Analysis, Destination]:
    source, out = _ends(flags)
    analysis = analysis_of(source.summary())
    for remark in (overview.assumption(analysis.record), *overview.caveats(analysis)):
        note(remark)
    return analysis, out


def _compared(
    whole: Analysis, baseline: list[str] | None, consecutive: bool = False
) -> tuple[Analysis, list[Pair]]:
    analysis, label = whole.pooling(baseline and meant(baseline, whole.names))
    if not (pairs := analysis.pairs(label, consecutive)):
        raise RegimelensError(
            f"There is nothing to compare: {analysis.names[0]!r} is the only regime."
        )
    return analysis, pairs


def importance(confidence: float, **flags: Any) -> None:
    """Rank the features in each regime."""
    write_importance(*_analysis(flags), confidence)


def write_importance(analysis: Analysis, out: Destination, confidence: float = 0.95) -> None:
    """The result of `importance`."""
    table, counts = map(analysis.named, (analysis.importance(confidence), analysis.sample_sizes()))
    first = ["regime", "feature", "importance", "rank"]
    out.write(table.select(*first, pl.exclude(first)), lambda t: display.importance(t, counts))


def sizes(threshold: int, **flags: Any) -> None:
    """Count the rows of each regime."""
    source, out = _ends(flags)
    out.write(source.sizes(threshold), display.sizes)


def findings(
    baseline: list[str] | None,
    consecutive: bool,
    tolerance: float,
    min_ratio: float,
    confidence: float,
    **flags: Any,
) -> None:
    """Say what happened."""
    whole, out = _analysis(flags)
    analysis, pairs = _compared(whole, baseline, consecutive)
    table = analysis.findings(analysis.comparisons(pairs, tolerance, min_ratio, confidence))
    out.write(analysis.named(table), display.findings)


def changes(baseline: list[str] | None, consecutive: bool, confidence: float, **flags: Any) -> None:
    """Say which features changed."""
    whole, out = _analysis(flags)
    analysis, pairs = _compared(whole, baseline, consecutive)
    out.write(analysis.named(analysis.changes(pairs, confidence)), display.changes)


def stability(
    baseline: list[str] | None,
    consecutive: bool,
    tolerance: float,
    min_ratio: float,
    confidence: float,
    **flags: Any,
) -> None:
    """Give a verdict on each pair."""
    whole, out = _analysis(flags)
    analysis, pairs = _compared(whole, baseline, consecutive)
    out.write(
        analysis.named(analysis.stability(pairs, tolerance, confidence, min_ratio=min_ratio)),
        display.stability,
    )


def why(baseline: list[str], show: str | None, bins: int, confidence: float, **flags: Any) -> None:
    """Say why importance changed."""
    from .why import diagnosis, named_table

    source, out = _ends(flags)
    found = diagnosis(source, baseline, confidence, bins)
    out.write(
        named_table(found, show or "split"), display.diagnosis if show else lambda _: repr(found)
    )


def plan(precision: float | None, top: int | None, confidence: float, **flags: Any) -> None:
    """Say how many rows each regime needs."""
    analysis, out = _analysis(flags)
    out.write(analysis.named(analysis.rows_needed(precision, top, confidence)), display.plan)


def check(baseline: list[str], latest: bool, **flags: Any) -> int:
    """Set each regime against the gate, and return the exit code."""
    gate = Gate(**{name: flags.pop(name) for name in Gate.__annotations__})
    whole, out = _analysis(flags)
    analysis, pairs = _compared(whole, baseline)
    last = _latest(whole) if latest else None
    if latest and not (pairs := [(a, b) for a, b in pairs if analysis.names[b] == last]):
        raise RegimelensError(
            f"The last regime, {last!r}, is the baseline, so --latest has nothing to judge."
        )
    outcome = gate.judge(analysis, pairs)
    out.write(as_table(outcome), lambda _: describe(outcome), outcome)
    return int(outcome["exit_code"])


def _latest(analysis: Analysis) -> str:
    if not has_order(analysis.record):
        raise RegimelensError(
            f"Nothing says which of {listing(analysis.names, 4)} is the latest. Name the --time, "
            "label the regimes by date, or leave --latest out to judge them all."
        )
    return analysis.names[-1]


def sql(target: str | None, **flags: Any) -> None:
    """Print a query."""
    from .query import rendered

    protect([], [target])
    emit(rendered(**flags), target)
