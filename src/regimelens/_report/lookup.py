"""What the page says of a feature once it is chosen. Its numbers are the importance table's."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._analysis.analysis import Comparison
from .._analysis.monitoring import Monitor
from .._base.errors import counted, some
from .._base.text import printable
from ..plot._labels import clipped, percent
from .events import OUTCOMES, TO_CHECK, Event, of_fault, of_line, stretches
from .review import Review
from .text import Names, plain

_MOST_COMMON, _NAME_ROOM = 4, 150
_ABOUT_ALL = "These are about all features, this one too."
_UNTESTED = "Whether this feature changed there is not known."


class Mention(NamedTuple):
    """An event, the feature that it is about (None for all), and the regimes to mark for it."""

    feature: str | None
    event: Event
    regimes: Sequence[int] = ()


def lookup(review: Review, names: Names) -> dict[str, Any]:
    """Each feature in the order of the table, the order to offer them in, and what they share."""
    features, overall = review.analysis.record.features, review.analysis.global_importance()
    about: dict[str | None, list[Mention]] = defaultdict(list)
    for mention in (*_alarms(review, review.monitor), *_findings(review)):
        about[mention.feature].append(mention)
    for mention in _reasons(review, {name for name in features if about[name]}):
        about[mention.feature].append(mention)
    counts = [Counter(map(_kind, about[name])) for name in features]
    common, together = about[None], {regime for each in about[None] for regime in each.regimes}
    entries = [
        {
            "key": name,
            **names.of(name)._asdict(),
            "gist": ", ".join([share, *_tallies(count)]),
            "remark": _remark(review, j, count, shared=bool(common)),
            "events": [_shown(each.event, names) for each in about[name]],
            "marks": sorted(together.union(*(each.regimes for each in about[name]))),
        }
        for j, (name, share, count) in enumerate(
            zip(features, _shares(review, overall["share"].to_list()), counts, strict=True)
        )
    ]
    ranks = overall["rank"].fill_null(np.inf)
    shown = [*(each.event for each in common[:_MOST_COMMON]), *_untested(review)]
    rest = f" The tables have {len(common) - _MOST_COMMON:,} more." * (len(common) > _MOST_COMMON)
    return {
        "features": entries,
        "periods": review.periods,
        "order": sorted(range(len(features)), key=lambda j: (not _tallies(counts[j]), ranks[j])),
        "common": [_shown(event, names) for event in shown],
        "commonRemark": (_ABOUT_ALL + rest) * bool(shown),
    }


def _kind(mention: Mention) -> str | None:
    """What a mention counts as, if anything."""
    if mention.event.look != "found":
        return None
    return {"Alarm": "alarm", TO_CHECK: "fault"}.get(mention.event.label, "finding")


def _tallies(count: Counter[str | None]) -> list[str]:
    return [
        *["named in an alarm"] * bool(count["alarm"]),
        *[counted(count["finding"], "finding")] * bool(count["finding"]),
        *["to check"] * bool(count["fault"]),
    ]


def _shares(review: Review, overall: Sequence[float | None]) -> list[str]:
    """Those of the last regime, if overall ones would add up features that never met."""
    analysis = review.analysis
    if (present := analysis.record.present).all():
        return [f"{percent(share)} of importance" for share in overall]
    last = plain(clipped(analysis.names[-1], _NAME_ROOM))
    return [
        f"{percent(share)} of importance in {last}" if there else f"absent from {last}"
        for share, there in zip(analysis.profiles[-1].share, present[-1], strict=True)
    ]


def _untested(review: Review) -> list[Event]:
    """One event for all that could not be tested, lest it push a change out of sight."""
    wheres = [x.title for x in _newest_first(review) if x.outcome == "untested"]
    if review.monitor:
        gaps = (x.event for x in stretches(review.monitor) if x.event.look == "untested")
        wheres = [*(event.where for event in gaps), *wheres]
    event = Event("untested", OUTCOMES["untested"], some(wheres, _MOST_COMMON), _UNTESTED)
    return [event] * bool(wheres)


def _noun(review: Review) -> str:
    return "finding" if review.comparisons else "alarm"


def _shown(event: Event, names: Names) -> dict[str, Any]:
    sentences = {part: names.within(getattr(event, part)) for part in ("text", "why")}
    return event._asdict() | {"where": plain(event.where)} | sentences


def _remark(review: Review, feature: int, count: Counter[str | None], *, shared: bool) -> str:
    """What the lack of a finding does and does not mean."""
    analysis, sentences = review.analysis, []
    if (review.comparisons or review.monitor) and not _tallies(count):
        unnamed = f"No {_noun(review)} names this feature"
        if not _tested(review, feature):
            sentences.append("Whether this feature changed could not be tested.")
        elif shared:
            sentences.append(f"{unnamed} alone, but features changed together, as told below.")
        else:
            sentences.append(f"{unnamed}. That does not show that it stayed the same.")
    if analysis.record.absent is not None:
        lacking = [analysis.names[at] for at in np.flatnonzero(analysis.record.absent[:, feature])]
        if lacking:
            sentences.append(f"It is absent from {some(lacking, 4)}, so it was not tested there.")
    return printable(" ".join(sentences))


def _tested(review: Review, feature: int) -> bool:
    """Whether any comparison, or the monitor, made a test of it."""
    name, monitor = review.analysis.record.features[feature], review.monitor
    if monitor and monitor.fit:
        return monitor.analysis.record.features.index(name) in monitor.fit.levels.watched
    absent = review.analysis.record.absent
    pairs = (list(each.pair) for each in review.comparisons if each.outcome != "untested")
    return any(absent is None or not absent[pair, feature].any() for pair in pairs)


def _quoted(text: str, features: Sequence[str]) -> list[str]:
    return [name for name in features if f"`{name}`" in text]


def _newest_first(review: Review) -> list[Comparison]:
    """Those that are not of periods stay in their order."""
    return sorted(review.comparisons, key=lambda each: -each.pair[1] * review.periods)


def _findings(review: Review) -> Iterator[Mention]:
    features = review.analysis.record.features
    for each in _newest_first(review):
        a, b = each.pair
        for line in each.lines if each.outcome != "nothing" else ():
            event = of_line(review, each, line)
            if line.kind == "none":
                yield from (Mention(name, event) for name in _quoted(line.text, features))
            elif line.kind == "shares":
                yield from (Mention(name, event) for name in each.named_by(line, features))
            else:
                # On a line of periods, a mark must not pass drift off as a step in the last.
                drift = review.periods and review.baseline is None and b != a + 1
                yield Mention(line.feature, event, [b] * (not drift))


def _alarms(review: Review, monitor: Monitor | None) -> Iterator[Mention]:
    if monitor is None:
        return
    features, judgements = review.analysis.record.features, monitor.judgements
    positions = {name: position for position, name in enumerate(review.analysis.names)}
    for places, event in stretches(monitor):
        last, labels = judgements[places[-1]], (str(monitor.timeline.labels[at]) for at in places)
        regimes = [positions[x] for x in labels if x in positions and last.status == "alarm"]
        # An alarm's words may name other features in its first periods than in its last.
        first = {x: at for at in places for x in _quoted(judgements[at].text, features)}
        for name, at in first.items():
            own = event if at == places[-1] else event._replace(text=judgements[at].text)
            yield Mention(name, own, regimes * (name == last.feature))
        if last.kind == "size":
            yield Mention(None, event, regimes)


def _reasons(review: Review, found: set[str]) -> Iterator[Mention]:
    """What a diagnosis adds, and for a feature of which nothing else is said its largest step."""
    if not review.why or not review.comparisons:
        return
    further = review.why.further(review.comparisons)
    faults = {(x.comparison.pair, x.feature) for x in review.why.faults(review.comparisons)}
    for each in further:
        why = Event("plain", "Why", each.comparison.title, each.text)
        faulty = (each.comparison.pair, each.feature) in faults
        yield Mention(each.feature, of_fault(each) if faulty else why)
    told = found | {each.feature for each in further}
    for each in review.why.largest_steps(review.comparisons):
        if each.feature not in told:
            label = "Its largest step, too small or too uncertain for a finding"
            yield Mention(each.feature, Event("plain", label, each.comparison.title, each.text))
