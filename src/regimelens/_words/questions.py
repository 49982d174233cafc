"""The owner's questions, each with its answer. The printout and the report both give these."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from .._analysis import Analysis, Found, LossHeld, Review, Segment, UncertainMove, least_sensitive
from .._base import option
from .accuracy import NOT_EXAMINED
from .events import Look
from .findings import title
from .parts import Phrase, Sentence, joined, list_of, say
from .predictions import moved
from .segments import condition

_Item = TypeVar("_Item")


class Question(NamedTuple):
    """One of the owner's questions.

    Attributes:
        name: That of the report's section on it.
        text: As the owner would ask it.
        kinds: Those of the findings and alarms that answer it.
    """

    name: str
    text: str
    kinds: tuple[str, ...]


INPUTS = Question("inputs", "Is an input broken?", ("input", "rows"))
ACCURACY = Question("accuracy", "Is the model still right?", ("loss", "signal"))
PREDICTIONS = Question("predictions", "Did its predictions move?", ("prediction",))
DRIVERS = Question(
    "drivers", "Is it driven differently?", ("size", "feature", "direction", "shares", "spread")
)
WHERE = Question("segments", "In which rows?", ("mix",))
QUESTIONS = (INPUTS, ACCURACY, PREDICTIONS, DRIVERS, WHERE)
# The replies where there is a finding or an alarm.
YES = {INPUTS: "It looks so.", ACCURACY: "Less than it was.", PREDICTIONS: "Yes.", DRIVERS: "Yes."}
_FOR_A_TIME = {INPUTS: "One looked so for a time.", ACCURACY: "It was less so for a time."}
_MOST_TOLD = 3


class Answer(NamedTuple):
    """One question.

    Attributes:
        question: Which one.
        look: "plain" if it was not examined.
        reply: In a few words.
        found: The findings that bear it out, the most telling first.
        notes: The lines without a change that speak for the other pairs.
    """

    question: Question
    look: Look
    reply: Phrase
    found: Sequence[Found] = ()
    notes: Sequence[Found] = ()

    @property
    def told(self) -> list[Found]:
        """The first few findings."""
        return list(self.found[:_MOST_TOLD])


def answers(review: Review) -> list[Answer]:
    """In the order in which they are asked, of a review that has comparisons."""
    return [_answer(review, question) for question in QUESTIONS]


def repeats_last(items: Sequence[_Item], topic: Callable[[_Item], Hashable]) -> list[_Item]:
    """One change shows in every pair that spans it, and must not crowd the others out."""
    seen, turns = Counter[Hashable](), []
    for item in items:
        turns.append(seen[topic(item)])
        seen[topic(item)] += 1
    return [items[at] for at in np.argsort(turns, kind="stable")]


def topic_of(found: Found) -> Hashable:
    """What two findings share if they tell of the same change."""
    finding = found.finding
    rose = bool(np.nan_to_num(finding.after) > np.nan_to_num(finding.before))
    return finding.kind, finding.feature, rose, finding.segment


def _of_kinds(review: Review, *kinds: str) -> list[Found]:
    """The review's first finding leads, then what has lasted. Spells and minor ones come last."""
    own = [each for each in review.found if each.finding.kind in kinds]
    own = repeats_last(own, topic_of)
    first = review.found[:1]

    def place(each: Found) -> tuple[bool, ...]:
        finding, is_first = each.finding, any(each is x for x in first)
        return finding.minor, finding.is_spell, not is_first, not finding.since

    return sorted(own, key=place)


def _through(review: Review, cause: str, *kinds: str) -> bool:
    """Whether a finding of the kind `cause` tells of one of these kinds in its place."""
    causes = (finding for _, finding in review.found if finding.kind == cause)
    return any(not each.covers.isdisjoint(kinds) for each in causes)


def in_segments(segments: Iterable[Segment | None]) -> Sentence | None:
    """The reply to `WHERE`, from the segments of some findings or alarms. None is all rows."""
    names = [say("where {}", condition(each)) for each in dict.fromkeys(segments) if each]
    return say("{}.", list_of(names, 4)).capitalized() if names else None


def _where(review: Review) -> Answer:
    question, mix = WHERE, _of_kinds(review, "mix")
    replies: list[Phrase] = ["The mix of segments changed."] if mix else []
    if named := in_segments(each.finding.segment for each in review.found):
        replies.insert(0, named)
    if replies:
        return Answer(question, "found", joined(replies), mix)
    if not any(each.in_segments for each in review.comparisons):
        return Answer(question, "untested", "Could not tell: the segments are too small to test.")
    return Answer(question, "nothing", "No segment that is large enough to test stands out.")


def not_examined(question: Question, analysis: Analysis) -> str:
    """Why the sums cannot answer a question, and how to add what it takes; "" if they can."""
    if question == INPUTS and not analysis.has_inputs:
        return f"Not examined: that takes {option('model')}, or each input beside its SHAP values."
    if question == ACCURACY and not analysis.record.has_outcomes:
        return NOT_EXAMINED
    if question == PREDICTIONS and "bridge" not in analysis.further_tables:
        return "Not examined: these values do not add up to them."
    if question == WHERE and not analysis.has_segments:
        return f"Not examined: that takes the columns of segments ({option('by')})."
    return ""


def _answer(review: Review, question: Question) -> Answer:
    if reason := not_examined(question, review.analysis):
        return Answer(question, "plain", reason)
    if question == WHERE:
        return _where(review)
    found = _of_kinds(review, *question.kinds)
    if question == DRIVERS:
        return _drivers(review, found)
    if question == ACCURACY:
        return _accuracy(review, found)
    if found:
        return Answer(question, "found", _yes(question, found), found)
    if question == PREDICTIONS:
        return _unmoved_predictions(review)
    return Answer(question, "nothing", "None looks broken.")


def _yes(question: Question, found: Sequence[Found]) -> str:
    if all(each.finding.is_spell for each in found):
        return _FOR_A_TIME.get(question, "For a time.")
    return YES[question]


def _accuracy(review: Review, found: Sequence[Found]) -> Answer:
    question, notes = ACCURACY, review.accuracy_notes
    if found:
        unjudged = [each for each in notes if not each.finding.tested]
        return Answer(question, "found", _yes(question, found), found, unjudged[:1])
    if _through(review, "mix", "loss"):
        return Answer(question, "found", "Less than it was, through the mix of segments.")
    if not all(each.finding.tested for each in notes):
        return Answer(question, "untested", "Could not tell.", notes=notes)
    if any(isinstance(x.finding, LossHeld) and x.finding.is_large for x in notes):
        return Answer(question, "untested", "It may be worse.", notes=notes)
    return Answer(question, "nothing", "It was not found to be worse.", notes=notes)


def _unmoved_predictions(review: Review) -> Answer:
    question = PREDICTIONS
    if _through(review, "input", "prediction"):
        return Answer(question, "found", "Yes, through the broken input.")
    if _through(review, "mix", "prediction"):
        return Answer(question, "found", "Yes, through the mix of segments.")
    if review.unsure_move:
        comparison, mean, change = review.unsure_move
        move = moved(mean, change, review.unit)
        text = "Could not tell: their average {} ({}), which may be chance."
        return Answer(question, "untested", say(text, move, title(comparison)))
    if any(each.in_series for each in review.comparisons):
        return Answer(question, "nothing", "No more than they usually do between periods.")
    return Answer(question, "nothing", "Not by enough to matter.")


def _drivers(review: Review, found: Sequence[Found]) -> Answer:
    question, untested = DRIVERS, _speaker(review, "untested")
    if found:
        reply = "Only minor features changed." if found[0].finding.minor else _yes(question, found)
        return Answer(question, "found", reply, found, untested)
    if _through(review, "input", *question.kinds):
        return Answer(question, "found", "Only through the broken input.", notes=untested)
    if _through(review, "mix", *question.kinds):
        return Answer(question, "found", "Only through the mix of segments.", notes=untested)
    unjudged = [
        Found(each, line)
        for each in review.comparisons
        for line in each.findings
        if not (line.tested or line is each.on_accuracy or isinstance(line, UncertainMove))
    ]
    if unjudged:
        everywhere = len(unjudged) == len(review.comparisons)
        reply = "Could not tell." if everywhere else "Not where that could be tested."
        if any(each.in_series for each in review.comparisons):
            where = "" if everywhere else f"{len(unjudged):,} of the "
            reply = f"No lasting change was found. Could not tell for {where}single steps."
        notes = [*(untested or unjudged[:1]), *_speaker(review, "nothing")]
        return Answer(question, "untested", reply, notes=notes)
    return Answer(question, "nothing", "No change of note.", notes=_speaker(review, "nothing"))


def _speaker(review: Review, outcome: str) -> list[Found]:
    """The line that speaks for all the pairs with that outcome, if there are any."""
    if not (own := review.with_outcome(outcome)):
        return []
    speaker = least_sensitive(own)
    return [Found(speaker, speaker.findings[0])]
