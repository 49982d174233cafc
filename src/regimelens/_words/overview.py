"""A whole summary in a few lines, with what it takes for granted."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from .._analysis.analysis import Analysis, Comparison, Line, Pair
from .._base.errors import counted, listing, some
from .._sums.record import Record
from .sentences import left_out

# Up to this many regimes, every pair is still few enough to read.
FEW_REGIMES = 5


def with_drift(pairs: Sequence[Pair]) -> list[Pair]:
    """Consecutive pairs, and the last regime against the first: small steps can add up."""
    return [*pairs, (pairs[0][0], pairs[-1][1])] if len(pairs) > 1 else list(pairs)


def headline(comparisons: Sequence[Comparison]) -> str:
    """The answer in a sentence or two."""
    if not comparisons:
        return "There is only one regime, so there is nothing to compare."
    tally, total = Counter[str](each.outcome for each in comparisons), len(comparisons)

    def where(outcome: str) -> str:
        part = "all" if tally[outcome] == total else f"{tally[outcome]:,} of"
        return f" in {part} {total:,} comparisons" if total > 1 else ""

    if tally["untested"] == total:
        return "Whether anything changed could not be tested."
    rest = f" {tally['untested']:,} could not be tested." if tally["untested"] else ""
    if tally["found"]:
        return f"What drives the model changed{where('found')}.{rest}"
    return f"No change was found{where('nothing').replace('in all', 'in any of')}.{rest}"


def assumption(record: Record) -> str:
    """What the intervals take for granted about the rows."""
    if record.margins[0].basis == "rows":
        return "Rows are taken as independent; for a time series or clusters, say so."
    kinds = (
        f"{'close in time' if margin.in_time else 'of one cluster'} ({margin.column})"
        for margin in record.margins
    )
    return f"Rows {' or '.join(kinds)} may depend on each other."


def caveats(analysis: Analysis) -> list[str]:
    """What the reader must know before trusting the numbers."""
    record, notes = analysis.record, []
    shaky = [
        name
        for name, profile in zip(analysis.names, analysis.profiles, strict=True)
        if not profile.reliable[profile.leader]
    ]
    if record.cut:
        notes.append("Values were cut off: importances are lower bounds and ranks are uncertain.")
    elif shaky:
        notes.append(
            f"Too little independent variation for reliable intervals in: {some(shaky, 6)}."
        )
    if record.absent is not None:
        lacking = (record.features[j] for j in np.flatnonzero(record.absent.any(axis=0)).tolist())
        notes.append(
            f"Not every row has {listing(lacking, 6)}. Where a feature is absent it is not known, "
            "and two regimes are compared on the features that both have."
        )
    notes += left_out(record)
    if record.about.several_models:
        notes.append(f"The values come from different models: {listing(record.about.models, 4)}.")
    if record.sampled:
        notes.append("The model was explained on a sample of the rows; intervals allow for that.")
    if record.dropped:
        notes.append(f"Dropped {counted(record.dropped, 'row')}.")
    return notes


def ranked(comparisons: Sequence[Comparison]) -> list[tuple[Comparison, Line]]:
    """The findings from the largest down, with every pair's first before any pair's second."""
    found = [(each, line) for each in comparisons for line in each.lines if line.kind != "none"]
    return sorted(found, key=lambda both: (both[1] is not both[0].lines[0], -both[1].moved))


def newest_first(comparisons: Sequence[Comparison], newest: int) -> list[tuple[Comparison, Line]]:
    """The same for periods, where the largest finding of the newest comes before all others."""
    found, pairs = ranked(comparisons), {each.pair for each in comparisons}
    # Beside the step into the newest period, other pairs that end there tell of drift.
    latest = {(newest - 1, newest)} & pairs or {pair for pair in pairs if pair[1] == newest}
    if at := next((at for at, (each, _) in enumerate(found) if each.pair in latest), 0):
        found.insert(0, found.pop(at))
    return found


def weakest(comparisons: Sequence[Comparison]) -> Comparison:
    """Of pairs without a finding, the one that could have hidden most. It speaks for the others."""
    return max(comparisons, key=lambda each: np.nan_to_num(each.lines[0].hidden))


def story(comparisons: Sequence[Comparison], most: int = 6) -> list[str]:
    """The headline, and the largest findings in the order of their pairs."""
    found = ranked(comparisons)
    shown = {id(line) for _, line in found[:most]}
    lines = [
        f"  {each.title}: {x.text}" for each in comparisons for x in each.lines if id(x) in shown
    ]
    if len(found) > most:
        lines.append(f"  and {counted(len(found) - most, 'more finding')}")
    for outcome in ("untested", *["nothing"] * (not found)):
        if quiet := [each for each in comparisons if each.outcome == outcome]:
            speaker = weakest(quiet)
            lines.append(f"  {speaker.title}: {speaker.lines[0].text}")
    return [headline(comparisons), *lines]


def overview(analysis: Analysis, most: int = 6) -> list[str]:
    """What drives the model, and what changed."""
    record = analysis.record
    lines = [
        f"Summary of {counted(int(record.moments.rows.sum()), 'row')}: "
        f"{counted(len(record.features), 'feature')} in {counted(len(record.labels), 'regime')}"
    ]
    for name, p in zip(analysis.names[:most], analysis.profiles, strict=False):
        leaders = np.argsort(p.ranks, kind="stable")[:3]
        shares = [f"{record.features[j]} {p.share[j]:.0%}" for j in leaders if p.share[j] > 0]
        lines.append(f"  {name} ({counted(p.rows, 'row')}): {', '.join(shares) or 'all zero'}")
    if len(record.labels) > most:
        lines.append(f"  and {len(record.labels) - most:,} more")
    many = len(record.labels) > FEW_REGIMES
    if pairs := analysis.pairs(consecutive=many):
        comparisons = analysis.comparisons(with_drift(pairs) if many else pairs)
        verdicts = Counter(each.change.verdict_on_shares(each.tolerance) for each in comparisons)
        tally = (f"{verdicts[v]:,} {v}" for v in ("changed", "unchanged", "inconclusive"))
        lines += story(comparisons, most)
        lines += ["Each regime was compared with the next, and the first with the last."] * many
        lines.append(f"Verdicts on shares alone: {', '.join(tally)}.")
    return [*lines, assumption(record), *caveats(analysis)]
