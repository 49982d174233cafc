"""The first screen's words: what happened, and what it rests on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._analysis import Monitor, Review, least_sensitive
from .._base import counted, percent
from .accuracy import NOT_EXAMINED
from .caveats import caveats_of
from .events import OUTCOMES, Event, Look, episode_event, fault_event, finding_event, periods_event
from .findings import title
from .monitor import reference_doubts, remarks_on
from .overview import headline
from .parts import FeatureName, Phrase, Sentence, joined, list_of, say
from .questions import repeats_last, topic_of

_MOST_EVENTS, _MOST_FAULTS = 4, 2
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
_NO_ROWS = "There were no rows, so nothing was tested."


@dataclass(frozen=True)
class Lead:
    """A headline, the events that bear it out, a remark on the rest, and what to beware of."""

    look: Look
    headline: str
    events: Sequence[Event] = ()
    remark: Phrase = ""
    caveats: Sequence[Phrase] = ()


def empty_lead() -> Lead:
    """That of a history without rows."""
    return Lead("untested", _NO_ROWS)


def comparisons_lead(review: Review) -> Lead:
    """The largest findings, and a speaker for the pairs that have none."""
    answer, notes = headline(review), caveats_of(review.analysis)
    if review.analysis.record.margins[0].basis == "rows":
        notes.append(_INDEPENDENT)
    if not review.comparisons:
        return Lead("plain", answer, remark=_leaders(review), caveats=notes)
    look = next(outcome for outcome in OUTCOMES if review.with_outcome(outcome))
    if look == "nothing" and not all(each.tested for each in review.comparisons):
        look = "untested"
    # With a diagnosis each finding has its reasons beneath it, so fewer fit on the first screen.
    most = _MOST_EVENTS - 1 if review.why else _MOST_EVENTS
    told = repeats_last(review.found, topic_of)[:most]
    events = [finding_event(review, *each) for each in told]
    if faults := review.why.faults(review.comparisons) if review.why else []:
        said = {(each.comparison.pair, each.finding.feature) for each in told}
        faults = [x for x in faults if (x.comparison.pair, x.feature) not in said]
        faults = repeats_last(faults, lambda fault: fault.feature)
        room = _MOST_FAULTS if events else most
        events += map(fault_event, faults[:room])
        untold = [
            say("{} ({})", FeatureName(x.feature), title(x.comparison)) for x in faults[room:]
        ]
        if untold:
            notes.insert(0, say("{}: {}.", _FAULT, list_of(untold, 6)))
        if look != "found":
            look, answer = "found", _ONLY_FAULTS
    remarks = []
    if (rest := len(review.found) - most) > 0:
        remarks.append(f"“What happened” lists {counted(rest, 'more finding')}.")
    if review.with_outcome("nothing"):
        remarks.append(_NO_PROOF)
    if not (review.found or review.analysis.record.has_outcomes):
        remarks.append(NOT_EXAMINED)
    events += [finding_event(review, *each) for each in review.accuracy_notes]
    return Lead(look, answer, [*events, *_quiet(review)], joined(remarks), notes)


def _quiet(review: Review) -> list[Event]:
    """One event for the pairs that could not be tested, and one for those with nothing found."""
    events, newest = [], len(review.analysis.names) - 1
    for outcome in ("untested", "nothing"):
        if not (own := review.with_outcome(outcome)):
            continue
        speaker = least_sensitive(own)
        event = finding_event(review, speaker, speaker.findings[0])
        if len(own) > 1:
            where = counted(len(own), "comparison")
            if review.periods and any(
                x.pair[1] == newest and (x.adjacent or review.baseline is not None) for x in own
            ):
                where += ", the newest among them"
            which = "The least sensitive is" if outcome == "nothing" else "One of them is"
            text = say("{} {}. {}", which, title(speaker), event.text)
            event = event._replace(where=where, text=text)
        events.append(event)
    return events


def _leaders(review: Review) -> Sentence:
    features, share = review.analysis.features, review.analysis.profiles[0].share
    first = [j for j in np.argsort(-share, kind="stable")[:3] if share[j] > 0]
    if not first:
        return say("Every SHAP value is zero, so no feature moves the model.")
    leaders = (say("{} {}", FeatureName(features[j]), percent(share[j])) for j in first)
    return say("The largest shares of importance: {}.", list_of(leaders))


def monitor_lead(monitor: Monitor, unit: str = "", *, no_rows: bool = False) -> Lead:
    """The newest period, and the alarms that have not ended.

    With `no_rows` the headline says so, lest an earlier period pass for tonight's.
    """
    labels, newest = monitor.timeline.labels, monitor.judgements[-1]
    status, lasting = newest.status, [each for each in monitor.episodes if each.is_open]
    events = [episode_event(monitor, each, unit) for each in lasting[:_MOST_EVENTS]]
    if status != "alarm":
        events.insert(0, periods_event(monitor, [len(labels) - 1], unit))
    answer = _NO_ROWS if no_rows else _HEADLINES[status].format(labels[-1])
    if lasting and (no_rows or status != "alarm"):
        answer += f" The alarm of {labels[lasting[0].places[-1]]} is still open."
    remarks: list[Phrase] = [*remarks_on(newest)] if status == "alarm" else []
    if (rest := len(lasting) - _MOST_EVENTS) > 0:
        remarks.append(f"The table below lists {counted(rest, 'more open alarm')}.")
    if later := len(labels[monitor.timeline.reference :]):
        tally = counted(len(monitor.episodes), "alarm")
        remarks.append(f"{tally} in the {counted(later, 'period')} after the reference.")
    if status == "ok":
        remarks.append(_NO_PROOF)
        if not monitor.analysis.record.has_outcomes:
            remarks.append(NOT_EXAMINED)
    look = "found" if lasting else "untested" if no_rows else events[0].look
    return Lead(look, answer, events, joined(remarks), reference_doubts(monitor))
