"""What a page tells of: findings, quiet comparisons, alarms and gaps, all in one form."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from .._analysis import (
    Comparison,
    Diagnosed,
    Episode,
    Finding,
    Monitor,
    OnAccuracy,
    Review,
    ToldElsewhere,
)
from .diagnosis import change_and_reasons, reasons
from .findings import detail, title
from .monitor import episode_text, judgement_text
from .parts import Sentence

Look = Literal["found", "nothing", "untested", "plain"]

# From the one that matters most.
OUTCOMES: dict[Look, str] = {
    "found": "Changed",
    "untested": "Could not be tested",
    "nothing": "Nothing found",
}
_LABELS = {
    "input": "Broken input",
    "loss": "Model got worse",
    "signal": "Feature works less well",
    "prediction": "Predictions moved",
    "shares": "Shares changed",
    "mix": "Mix of segments changed",
}
_STATUSES: dict[str, tuple[Look, str]] = {
    "alarm": ("found", "Alarm"),
    "ok": ("nothing", "No alarm"),
    "untested": ("untested", OUTCOMES["untested"]),
    "no data": ("untested", OUTCOMES["untested"]),
    "reference": ("plain", "Reference"),
}


class Event(NamedTuple):
    """One thing that is said.

    Attributes:
        look: Which sign and border it gets.
        label: That in words.
        where: The pair of regimes, or the periods.
        text: What happened.
        why: The reasons, if known.
    """

    look: Look
    label: str
    where: str
    text: Sentence
    why: Sentence = Sentence()


def finding_event(review: Review, comparison: Comparison, finding: Finding) -> Event:
    """A finding, or why a comparison has none."""
    look: Look = "found" if finding.is_change else "nothing" if finding.tested else "untested"
    if isinstance(finding, ToldElsewhere):
        look = "found"
    label = _LABELS.get(finding.kind, OUTCOMES[look])
    if isinstance(finding, OnAccuracy):
        look, label = "plain" if finding.tested else look, "Accuracy"
    causes = review.why.beside(comparison, finding) if review.why else None
    # The finding on a broken input has said all that there is to say of its cause.
    text, has_why = detail(finding, review.unit), finding.kind != "input"
    why = reasons(causes) if causes and has_why else Sentence()
    return Event(look, label, title(comparison), text.capitalized(), why)


def fault_event(fault: Diagnosed) -> Event:
    """An effect that reversed, or an input that looks broken."""
    return Event("found", "To check", title(fault.comparison), change_and_reasons(fault.causes))


def periods_event(monitor: Monitor, places: Sequence[int], unit: str = "") -> Event:
    """Neighbouring periods of which the same is said, in the words of the last."""
    last = monitor.judgements[places[-1]]
    text = judgement_text(last, unit or monitor.analysis.unit)
    return Event(*_STATUSES[last.status], _span(monitor, places[0], places[-1]), text)


def episode_event(monitor: Monitor, episode: Episode, unit: str = "") -> Event:
    """One cause for alarm, over the periods in which it was one."""
    label = "Open alarm" if episode.is_open else "Alarm"
    where = _span(monitor, episode.places[0], episode.places[-1])
    return Event("found", label, where, episode_text(episode, unit or monitor.analysis.unit))


def _span(monitor: Monitor, first: int, last: int) -> str:
    return " to ".join(dict.fromkeys(str(monitor.timeline.labels[at]) for at in (first, last)))
