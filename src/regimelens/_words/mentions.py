"""What a page says of a feature once it is chosen."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from .._analysis import Comparison, Monitor, Review
from .._base import counted, percent, some
from .diagnosis import change_and_reasons
from .events import OUTCOMES, Event, episode_event, fault_event, finding_event, periods_event
from .findings import title
from .parts import say

_MOST_COMMON = 4


class Mention(NamedTuple):
    """An event in a feature's look-up.

    Attributes:
        feature: The feature that it is about, or None for all.
        event: What is said.
        counts_as: What it adds to the feature's tally, if anything.
        regimes: Those to mark in the feature's figure.
    """

    feature: str | None
    event: Event
    counts_as: Literal["alarm", "finding", "fault"] | None = None
    regimes: Sequence[int] = ()


def mentions_by_feature(review: Review) -> dict[str | None, list[Mention]]:
    """All that is said, by feature. Any feature may be looked up in it, and None for all."""
    about: dict[str | None, list[Mention]] = defaultdict(list)
    for mention in (*_alarms(review, review.monitor), *_findings(review)):
        about[mention.feature].append(mention)
    for mention in _reasons(review, {name for name in about if name is not None}):
        about[mention.feature].append(mention)
    return about


def gist(share: float | None, own: Sequence[Mention], regime: str | None = None) -> str:
    """A feature in a few words: its share of all rows or of one regime, and its tallies."""
    if regime is None:
        phrases = [f"{percent(share)} of importance"]
    elif share is None:
        phrases = [f"absent from {regime}"]
    else:
        phrases = [f"{percent(share)} of importance in {regime}"]
    count = Counter(each.counts_as for each in own)
    if count["alarm"]:
        phrases.append("named in an alarm")
    if count["finding"]:
        phrases.append(counted(count["finding"], "finding"))
    if count["fault"]:
        phrases.append("to check")
    return ", ".join(phrases)


def feature_remark(review: Review, feature: int, *, named: bool, moved_together: bool) -> str:
    """What the lack of a finding does and does not mean."""
    analysis, sentences = review.analysis, []
    if (review.comparisons or review.monitor) and not named:
        unnamed = f"No {'finding' if review.comparisons else 'alarm'} names this feature"
        if not review.was_tested(feature):
            sentences.append("Whether this feature changed could not be tested.")
        elif moved_together:
            sentences.append(f"{unnamed} alone, but features changed together, as told below.")
        else:
            sentences.append(f"{unnamed}. That does not show that it stayed the same.")
    if lacking := [analysis.names[at] for at in np.flatnonzero(~analysis.present[:, feature])]:
        sentences.append(f"It is absent from {some(lacking, 4)}, so it was not tested there.")
    return " ".join(sentences)


def about_all(review: Review, common: Sequence[Mention]) -> tuple[list[Event], str]:
    """The events that every feature's look-up ends with, and the remark that introduces them."""
    events = [*(each.event for each in common[:_MOST_COMMON]), *_untested(review)]
    remark = "These are about all features, this one too." if events else ""
    if len(common) > _MOST_COMMON:
        remark += f" The tables have {len(common) - _MOST_COMMON:,} more."
    return events, remark


def _untested(review: Review) -> list[Event]:
    """One event for all that could not be tested, lest it push a change out of sight."""
    wheres = [title(each) for each in _newest_first(review) if each.outcome == "untested"]
    if monitor := review.monitor:
        events = (periods_event(monitor, places) for places in monitor.stretches())
        wheres = [*(event.where for event in events if event.look == "untested"), *wheres]
    if not wheres:
        return []
    text = say("Whether this feature changed there is not known.")
    return [Event("untested", OUTCOMES["untested"], some(wheres, _MOST_COMMON), text)]


def _newest_first(review: Review) -> list[Comparison]:
    """Those that are not of periods stay in their order."""
    if not review.periods:
        return review.comparisons
    return sorted(review.comparisons, key=lambda each: -each.pair[1])


def _findings(review: Review) -> Iterator[Mention]:
    for each in _newest_first(review):
        # On a line of periods, a mark must not pass drift off as a step in the last.
        is_drift = review.periods and review.baseline is None and not each.adjacent
        for finding in each.findings if each.outcome != "nothing" else ():
            event = finding_event(review, each, finding)
            if not finding.is_change:
                yield from (Mention(name, event) for name in finding.features)
            elif finding.kind in ("shares", "prediction", "mix"):
                yield from (Mention(name, event, "finding") for name in finding.features)
            elif finding.kind != "loss":
                yield Mention(finding.feature, event, "finding", () if is_drift else each.pair[1:])


def _alarms(review: Review, monitor: Monitor | None) -> Iterator[Mention]:
    if monitor is None:
        return
    features = set(review.analysis.features)
    positions = {name: position for position, name in enumerate(review.analysis.names)}
    for episode in monitor.episodes:
        event, alarm = episode_event(monitor, episode, review.unit), episode.alarm
        labels = (str(monitor.timeline.labels[at]) for at in episode.places)
        regimes = [positions[label] for label in labels if label in positions]
        for name in dict.fromkeys([*event.text.features, *(x.feature for x in alarm.followers)]):
            if name in features:
                yield Mention(name, event, "alarm", regimes if name == alarm.feature else ())
        if alarm.feature is None and alarm.kind != "loss":
            yield Mention(None, event, "alarm", regimes)
    for places in monitor.stretches():
        event = periods_event(monitor, places, review.unit)
        if monitor.judgements[places[-1]].status != "alarm":
            yield from (Mention(name, event) for name in event.text.features if name in features)


def _reasons(review: Review, found: set[str]) -> Iterator[Mention]:
    """What a diagnosis adds, and for a feature of which nothing else is said its largest step."""
    if not review.why or not review.comparisons:
        return
    further = review.why.further(review.comparisons)
    faults = {(x.comparison.pair, x.feature) for x in review.why.faults(review.comparisons)}
    for each in further:
        if (each.comparison.pair, each.feature) in faults:
            yield Mention(each.feature, fault_event(each), "fault")
        else:
            text = change_and_reasons(each.causes)
            yield Mention(each.feature, Event("plain", "Why", title(each.comparison), text))
    told = found | {each.feature for each in further}
    label = "Its largest step, too small or too uncertain for a finding"
    for each in review.why.largest_steps(review.comparisons):
        if each.feature not in told:
            text = change_and_reasons(each.causes)
            yield Mention(each.feature, Event("plain", label, title(each.comparison), text))
