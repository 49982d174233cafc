"""The outcome of a check, for people."""

from .._analysis import ExitCode, GateResult, Judged, Tonight
from .._base import counted, listing, option
from .accuracy import NOT_EXAMINED
from .findings import describe, verdict_on_shares
from .monitor import judgement_text

# The outcome of a nightly check shows so many periods, with the deciding one.
RECENT = 5


def gate_text(result: GateResult) -> list[str]:
    """Each regime with its findings, and the outcome."""
    lines = [line for regime in result.regimes for line in _regime(regime, result)]
    untested = sum(not regime.tested for regime in result.regimes)
    spared = sum(
        finding.is_change
        for regime in result.regimes
        for finding in regime.comparison.findings
        if not regime.failures
    )
    outcome = {
        ExitCode.PASSED: "No failure" if untested or spared else "Passed",
        ExitCode.FAILED: "Failed",
        ExitCode.NOT_JUDGED: "Not judged",
    }[result.exit_code]
    last = f"{outcome} against {result.baseline}."
    if untested:
        last += f" {counted(untested, 'regime')} could not be tested."
    if spared:
        last += f" Without {option('on')}, {counted(spared, 'more finding')} would fail."
    if result.exit_code == ExitCode.PASSED and not result.has_outcomes:
        lines.append(NOT_EXAMINED)
    return [*lines, last]


def _regime(regime: Judged, result: GateResult) -> list[str]:
    comparison, failures = regime.comparison, regime.failures
    mark = "FAIL" if failures else "pass" if regime.tested else "not tested"
    shares = verdict_on_shares(comparison.change, result.tolerance)
    lines = [f"{mark}  {comparison.labels[1]}: {shares}"]
    for finding in comparison.findings:
        unheeded = finding.is_change and finding.kinds.isdisjoint(failures)
        hint = f" [{option('on', finding.kind)}]" if unheeded else ""
        lines.append(f"      {describe(finding, result.unit)}{hint}")
    for measure in ("magnitude_ratio", "ndcg"):
        if measure in failures:
            value = regime.measures[measure]
            shown = "undefined" if value is None else f"{value:.3g}"
            lines.append(f"      {measure} is {shown}, outside its bound.")
    return lines


def deciding_text(tonight: Tonight) -> str:
    """The deciding period's sentence, with what the reference lacks and the periods passed over."""
    if tonight.no_rows or tonight.monitor is None:
        return "The input has no rows, so nothing was added or tested."
    monitor = tonight.monitor
    text = str(judgement_text(monitor.judgements[tonight.place], monitor.analysis.unit))
    if tonight.status == "reference":
        if (left := tonight.periods_to_gather) > 0:
            text += f" Nothing was tested: it takes {counted(left, 'more period')}."
        else:
            text += " Nothing was tested: it is now complete."
    if tonight.later_periods:
        text += f" The history has later periods: {listing(tonight.later_periods, 3)}."
    return text


def tonight_text(tonight: Tonight) -> list[str]:
    """The deciding period in full, and how those before it went."""
    lines = [tonight.status, f"  {deciding_text(tonight)}"]
    if (monitor := tonight.monitor) is None:
        return lines
    labels, judgements = monitor.timeline.labels, monitor.judgements
    before = tonight.recent(RECENT)
    if not tonight.no_rows:
        lines[0] = f"{labels[before.pop()]}: {tonight.status}"
    if tonight.status == "ok" and not monitor.analysis.record.has_outcomes:
        lines.append(f"  {NOT_EXAMINED}")
    if before:
        statuses = (f"{labels[place]} {judgements[place].status}" for place in before)
        lines.append(f"Before: {', '.join(statuses)}")
    if missed := [place for place in tonight.alarms_in_added if place != tonight.place]:
        lines.append(f"The rows just added hold {counted(len(missed), 'other alarm')}. The first:")
        first = judgement_text(judgements[missed[0]], monitor.analysis.unit)
        lines.append(f"  {labels[missed[0]]}: {first}")
    return lines
