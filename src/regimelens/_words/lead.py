"""The first screen's words: what happened, and what it rests on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._analysis import Diagnosed, Episode, Found, Monitor, Review
from .._base import counted, percent
from .accuracy import pending_text
from .caveats import caveats_of
from .events import OUTCOMES, Event, Look, episode_event, fault_event, finding_event, periods_event
from .findings import title
from .headline import headline
from .monitor import reference_doubts, remarks_on
from .parts import FeatureName, Phrase, Sentence, joined, list_of, say
from .questions import (
    ACCURACY,
    DRIVERS,
    INPUTS,
    QUESTIONS,
    WHERE,
    YES,
    Answer,
    Question,
    answers,
    in_segments,
    not_examined,
    repeats_last,
)

_MOST_EVENTS, _MOST_FAULTS = 3, 2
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
class Reply:
    """A question as the first screen answers it.

    Attributes:
        question: Which one.
        look: Its sign and border.
        text: The answer in a few words.
        events: Those that bear it out.
        more: How many further findings or alarms there are.
        notes: What speaks for the pairs in which nothing was found.
    """

    question: Question
    look: Look
    text: Phrase
    events: Sequence[Event] = ()
    more: int = 0
    notes: Sequence[Event] = ()


@dataclass(frozen=True)
class Lead:
    """A headline, the answers that bear it out, a remark on the rest, and what to beware of."""

    look: Look
    headline: str
    replies: Sequence[Reply] = ()
    remark: Phrase = ""
    caveats: Sequence[Phrase] = ()


def empty_lead() -> Lead:
    """That of a history without rows."""
    return Lead("untested", _NO_ROWS)


def comparisons_lead(review: Review) -> Lead:
    """The answer to each question. The printout of a summary gives the same."""
    answer, notes = headline(review), caveats_of(review.analysis)
    if review.analysis.record.margins[0].basis == "rows":
        notes.append(_INDEPENDENT)
    if not review.comparisons:
        return Lead("plain", answer, remark=_leaders(review), caveats=notes)
    look = next(outcome for outcome in OUTCOMES if review.with_outcome(outcome))
    if look == "nothing" and not all(each.tested for each in review.comparisons):
        look = "untested"
    given = answers(review)
    room = max(_MOST_EVENTS // max(sum(bool(each.found) for each in given), 1), 1)
    replies = [_reply(review, each, room) for each in given]
    said = {(x.comparison.pair, x.finding.feature) for each in given for x in each.told[:room]}
    faults = review.why.faults(review.comparisons) if review.why else []
    if faults := [x for x in faults if (x.comparison.pair, x.feature) not in said]:
        faults = repeats_last(faults, lambda fault: fault.feature)
        replies = [_with_faults(each, faults[:_MOST_FAULTS]) for each in replies]
        untold = [
            say("{} ({})", FeatureName(x.feature), title(x.comparison))
            for x in faults[_MOST_FAULTS:]
        ]
        if untold:
            notes.insert(0, say("{}: {}.", _FAULT, list_of(untold, 6)))
        if look != "found":
            look, answer = "found", _ONLY_FAULTS
    remark = _NO_PROOF if review.with_outcome("nothing") else ""
    return Lead(look, answer, replies, remark, notes)


def _reply(review: Review, answer: Answer, room: int) -> Reply:
    events = [finding_event(review, *each) for each in answer.told[:room]]
    notes = [_speaker(review, each) for each in answer.notes]
    more = len(answer.found) - len(events)
    return Reply(answer.question, answer.look, answer.reply, events, more, notes)


def _with_faults(reply: Reply, faults: Sequence[Diagnosed]) -> Reply:
    """A diagnosis sees reversed effects, and broken inputs that the summary may lack."""
    own = [x for x in faults if reply.question == (INPUTS if x.causes.fault else DRIVERS)]
    if not own:
        return reply
    events = [*reply.events, *map(fault_event, own)]
    text = reply.text if reply.look == "found" else YES[reply.question]
    return replace(reply, look="found", text=text, events=events)


def _speaker(review: Review, note: Found) -> Event:
    """One event for all the pairs that could not be tested, or in which nothing was found."""
    speaker, event = note.comparison, finding_event(review, *note)
    own = review.with_outcome(speaker.outcome)
    if note.finding is speaker.on_accuracy or speaker.outcome == "found" or len(own) == 1:
        return event
    where, newest = counted(len(own), "comparison"), len(review.analysis.names) - 1
    if review.periods and any(
        x.pair[1] == newest and (x.adjacent or review.baseline is not None) for x in own
    ):
        where += ", the newest among them"
    which = "The least sensitive is" if speaker.outcome == "nothing" else "One of them is"
    return event._replace(where=where, text=say("{} {}. {}", which, title(speaker), event.text))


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
    replies = [_alarm_reply(monitor, question, lasting, unit) for question in QUESTIONS]
    is_quiet = not lasting and (no_rows or status != "ok")
    answer = _NO_ROWS if no_rows else _HEADLINES[status].format(labels[-1])
    if lasting and (no_rows or status != "alarm"):
        answer += f" The alarm of {labels[lasting[0].places[-1]]} is still open."
    tonight = periods_event(monitor, [len(labels) - 1], unit)
    remarks: list[Phrase] = [*remarks_on(newest)] if status == "alarm" else [tonight.text]
    if later := len(labels[monitor.timeline.reference :]):
        tally = counted(len(monitor.episodes), "alarm")
        remarks.append(f"{tally} in the {counted(later, 'period')} after the reference.")
    if status == "ok":
        remarks.append(_NO_PROOF)
    look = "found" if lasting else "untested" if no_rows else tonight.look
    return Lead(
        look, answer, [] if is_quiet else replies, joined(remarks), reference_doubts(monitor)
    )


def _alarm_reply(
    monitor: Monitor, question: Question, lasting: Sequence[Episode], unit: str
) -> Reply:
    """By the open alarms. One that follows from another is told with its cause."""
    if own := [each for each in lasting if each.alarm.kind in question.kinds]:
        events = [episode_event(monitor, each, unit) for each in own[:_MOST_EVENTS]]
        return Reply(question, "found", YES[question], events, len(own) - len(events))
    if question == WHERE and (named := in_segments(each.alarm.segment for each in lasting)):
        return Reply(question, "found", named)
    if any(x.kind in question.kinds for each in lasting for x in each.alarm.followers):
        return Reply(question, "found", "Yes, as a result of another alarm.")
    if reason := not_examined(question, monitor.analysis):
        return Reply(question, "plain", reason)
    newest = monitor.judgements[-1]
    if question == ACCURACY and newest.pending:
        return Reply(question, "untested", pending_text(newest.pending))
    if newest.status not in ("ok", "alarm"):
        return Reply(question, "untested", "Could not tell.")
    if question == WHERE:
        return Reply(question, "nothing", "No segment has an alarm of its own.")
    return Reply(question, "nothing", "No alarm of its own." if lasting else "No alarm.")
