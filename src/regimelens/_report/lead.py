"""The first screen's words: what happened, and what it rests on."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import TypeVar

import numpy as np

from .._analysis.analysis import Line
from .._analysis.monitoring import Monitor
from .._base.errors import counted, some
from .._words import overview
from ..plot._labels import percent
from .events import OUTCOMES, STATUSES, Event, Look, of_fault, of_line, stretches
from .review import Review

_MOST_EVENTS, _MOST_FAULTS = 4, 2
_Item = TypeVar("_Item")
_HEADLINES = {
    "alarm": "Alarm in {}.",
    "ok": "No alarm in {}.",
    "untested": "{} could not be tested.",
    "no data": "{} could not be tested.",
    "reference": "The reference is still being gathered, so nothing was tested.",
}
_NO_PROOF = "Finding nothing does not show that nothing changed."
_INDEPENDENT = "Rows are taken as independent. For a time series, that overstates the certainty."
_FAULT = "Also to check, for an effect that reversed or an input that looks broken"
# Importance shows neither, so the headline that knows only of importance would be too calm.
_ONLY_FAULTS = "An effect reversed, or an input looks broken."
NO_ROWS = "There were no rows, so nothing was tested."


@dataclass(frozen=True)
class Lead:
    """A headline, the events that bear it out, a remark on the rest, and what to beware of."""

    look: Look
    headline: str
    events: Sequence[Event] = ()
    remark: str = ""
    caveats: Sequence[str] = ()


def of_comparisons(review: Review) -> Lead:
    """The largest findings, and a speaker for the pairs that have none."""
    comparisons, headline = review.comparisons, overview.headline(review.comparisons)
    independent = review.analysis.record.margins[0].basis == "rows"
    caveats = overview.caveats(review.analysis) + [_INDEPENDENT] * independent
    if not comparisons:
        return Lead("plain", headline, remark=_leaders(review), caveats=caveats)
    outcomes = {each.outcome for each in comparisons}
    look = next(outcome for outcome in OUTCOMES if outcome in outcomes)
    # Reasons take room.
    most = _MOST_EVENTS - bool(review.why)
    told = _repeats_last(review.findings, lambda both: _topic(both[1]))[:most]
    events = [of_line(review, *each) for each in told]
    if faults := review.why.faults(comparisons) if review.why else []:
        said = {(each.pair, line.feature) for each, line in told}
        faults = [x for x in faults if (x.comparison.pair, x.feature) not in said]
        faults = _repeats_last(faults, lambda fault: fault.feature)
        room = _MOST_FAULTS if events else most
        events += map(of_fault, faults[:room])
        if untold := [f"`{x.feature}` ({x.comparison.title})" for x in faults[room:]]:
            caveats.insert(0, f"{_FAULT}: {some(untold, 6)}.")
        if look != "found":
            look, headline = "found", _ONLY_FAULTS
    rest = len(review.findings) - most
    remarks = [
        f"“What happened” lists {counted(rest, 'more finding')}." * (rest > 0),
        _NO_PROOF * ("nothing" in outcomes),
    ]
    return Lead(
        look, headline, [*events, *_quiet(review)], " ".join(filter(None, remarks)), caveats
    )


def _topic(line: Line) -> Hashable:
    before, after = line.numbers[:2]
    return line.kind, line.feature, bool(np.nan_to_num(after) > np.nan_to_num(before))


def _repeats_last(items: Sequence[_Item], topic: Callable[[_Item], Hashable]) -> list[_Item]:
    """One change shows in every pair that spans it, and must not crowd the others out."""
    seen, turns = Counter[Hashable](), []
    for item in items:
        turns.append(seen[topic(item)])
        seen[topic(item)] += 1
    return [items[at] for at in np.argsort(turns, kind="stable")]


def _quiet(review: Review) -> list[Event]:
    """One event for the pairs that could not be tested, and one for those with nothing found."""
    events, newest = [], len(review.analysis.names) - 1
    for outcome in ("untested", "nothing"):
        if not (own := [each for each in review.comparisons if each.outcome == outcome]):
            continue
        speaker = overview.weakest(own)
        event = of_line(review, speaker, speaker.lines[0])
        if len(own) > 1:
            latest = review.periods and any(
                b == newest and (a == b - 1 or review.baseline is not None)
                for a, b in (each.pair for each in own)
            )
            where = f"{counted(len(own), 'comparison')}{', the newest among them' * latest}"
            which = "The least sensitive is" if outcome == "nothing" else "One of them is"
            event = event._replace(where=where, text=f"{which} {speaker.title}. {event.text}")
        events.append(event)
    return events


def _leaders(review: Review) -> str:
    features, share = review.analysis.record.features, review.analysis.profiles[0].share
    first = [j for j in np.argsort(-share, kind="stable")[:3] if share[j] > 0]
    if not first:
        return "Every SHAP value is zero, so no feature moves the model."
    leaders = some(f"`{features[j]}` {percent(share[j])}" for j in first)
    return f"The largest shares of importance: {leaders}."


def of_monitor(monitor: Monitor, *, no_rows: bool = False) -> Lead:
    """The newest period, and the alarms that no quiet period has closed.

    With `no_rows` the headline says so, lest an earlier period pass for tonight's.
    """
    labels, judgements = monitor.timeline.labels, monitor.judgements
    newest, later = judgements[-1], judgements[monitor.timeline.reference :]
    look, label = STATUSES[newest.status]
    unclosed = takewhile(
        lambda place: judgements[place].status not in ("ok", "reference"),
        reversed(range(len(labels))),
    )
    alarms = {place for place in unclosed if judgements[place].status == "alarm"}
    open_ones = [
        x.event._replace(label="Open alarm") for x in stretches(monitor) if x.places[-1] in alarms
    ]
    events = [Event(look, label, str(labels[-1]), newest.text)] * (newest.status != "alarm")
    headline = NO_ROWS if no_rows else _HEADLINES[newest.status].format(labels[-1])
    if alarms and (no_rows or newest.status != "alarm"):
        headline += f" The alarm of {labels[max(alarms)]} is still open."
    tally = sum(each.status == "alarm" for each in later)
    remarks = [
        f"Every period tested since {labels[min(alarms)]} has had an alarm."
        if len(alarms) > 1
        else "",
        f"{counted(tally, 'alarm')} in the {counted(len(later), 'period')} after the reference.",
        _NO_PROOF * (newest.status == "ok"),
    ]
    return Lead(
        "found" if alarms else "untested" if no_rows else look,
        headline,
        [*events, *open_ones[:_MOST_EVENTS]],
        " ".join(filter(None, remarks)) * bool(later),
        monitor.doubts,
    )
