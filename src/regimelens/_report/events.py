"""What the page tells of: findings, quiet comparisons, alarms and gaps, all in one form."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, Literal, NamedTuple

from .._analysis.analysis import Comparison, Line
from .._analysis.monitoring import Monitor
from .review import Review
from .why import Told

Look = Literal["found", "nothing", "untested", "plain"]

# From the one that matters most.
OUTCOMES: dict[Look, str] = {
    "found": "Changed",
    "untested": "Could not be tested",
    "nothing": "Nothing found",
}
TO_CHECK = "To check"
STATUSES: dict[str, tuple[Look, str]] = {
    "alarm": ("found", "Alarm"),
    "ok": ("nothing", "No alarm"),
    "untested": ("untested", "Could not be tested"),
    "no data": ("untested", "Could not be tested"),
    "reference": ("plain", "Reference"),
}


class Event(NamedTuple):
    """One thing that is said, with names between backticks.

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
    text: str
    why: str = ""


class Stretch(NamedTuple):
    """Neighbouring places on a monitor's timeline of which the same is said."""

    places: Sequence[int]
    event: Event


def of_line(review: Review, comparison: Comparison, line: Line) -> Event:
    """A finding, or why a comparison has none."""
    look: Look = "found"
    if line.kind == "none":
        look = "nothing" if comparison.outcome == "nothing" else "untested"
    # The label says as much as these sentences' first words.
    text = line.text.removeprefix(OUTCOMES[look]).lstrip(".: ") if look != "found" else line.text
    why = review.why.beside(comparison, line) if review.why else ""
    label = "Shares changed" if line.kind == "shares" else OUTCOMES[look]
    return Event(look, label, comparison.title, text[0].upper() + text[1:], why)


def of_fault(fault: Told) -> Event:
    """An effect that reversed, or an input that looks broken."""
    return Event("found", TO_CHECK, fault.comparison.title, fault.text)


def stretches(monitor: Monitor) -> list[Stretch]:
    """Alarms, gaps, and changes of features or model, from the newest back.

    Each has the words of its last period.
    """

    def topic(place: int) -> tuple[Any, ...]:
        each = monitor.judgements[place]
        return each.status, each.kind, each.feature, each.news and place

    found, labels = [], monitor.timeline.labels
    for (status, _, _, news), run in groupby(range(len(labels)), topic):
        places = list(run)
        if news or status not in ("ok", "reference"):
            where = " to ".join(dict.fromkeys(str(labels[places[end]]) for end in (0, -1)))
            text = monitor.judgements[places[-1]].text
            found.append(Stretch(places, Event(*STATUSES[status], where, text)))
    return found[::-1]
