"""A monitor's alarms as episodes: one for each cause, from its start to its end."""

from collections.abc import Sequence
from typing import NamedTuple

from .._stats import IN_A_ROW
from .alarms import KINDS_IN_ORDER, OF_THEIR_OWN, TOGETHER
from .faults import Breakage
from .judgements import Alarm, Judgement, PredictionMoved, Since, Turned

# From so many changes that begin together, they are one event rather than a coincidence.
_CROWD = 3
# One of them that goes on for so many periods after the largest has a cause of its own.
_OUTLASTING = 28


class Episode(NamedTuple):
    """One cause for as long as it lasted.

    Attributes:
        alarm: The latest of its alarms, among those of the kind that says most.
        since: When it first began. The alarm's figures may be of a later spell.
        places: The periods in which it was an alarm.
        is_open: Whether no period has been tested since without it.
    """

    alarm: Alarm
    since: Since
    places: Sequence[int]
    is_open: bool

    @property
    def until(self) -> int | None:
        """Its last period; None while it lasts."""
        return None if self.is_open else self.places[-1]


def episodes_of(judgements: Sequence[Judgement]) -> list[Episode]:
    """The open episodes in the order in which they are told, then the others from the newest."""
    episodes: list[Episode] = []
    for place, judgement in enumerate(judgements):
        if judgement.status not in ("ok", "alarm"):
            continue
        # What seemed a cause of its own for a few periods may prove to follow from another.
        explained = {x.cause: alarm for alarm in judgement.alarms for x in alarm.followers}
        present = {alarm.cause for alarm in judgement.alarms}
        episodes = [
            each._replace(is_open=each.is_open and _is_unchecked(each.alarm, judgement))
            for each in episodes
            if each.alarm.cause in present or not _follows(each, explained.get(each.alarm.cause))
        ]
        for alarm in judgement.alarms:
            _extend(episodes, alarm, place)
    episodes = _with_crowds_joined(episodes)
    tested = [each.alarms for each in judgements if each.status in ("ok", "alarm")]
    order = {alarm.cause: at for at, alarm in enumerate(tested[-1])} if tested else {}
    lasting = [each for each in episodes if each.is_open]
    lasting.sort(key=lambda each: order.get(each.alarm.cause, len(order)))
    ended = sorted((x for x in episodes if not x.is_open), key=lambda x: -x.places[-1])
    return [*lasting, *ended]


def _is_unchecked(alarm: Alarm, judgement: Judgement) -> bool:
    if alarm.segment in judgement.untested_segments:
        return True
    return alarm.kind == "input" and alarm.feature in judgement.unchecked_inputs


def _with_crowds_joined(episodes: Sequence[Episode]) -> list[Episode]:
    """Tell many changes that came and went together beneath the largest."""
    kept = [each for each in episodes if each.alarm.kind in OF_THEIR_OWN]
    left = [each for each in episodes if each.alarm.kind not in OF_THEIR_OWN]
    left.sort(key=lambda each: (each.alarm.kind != "size", -each.alarm.moved))
    while left:
        first, *left = left
        crowd = [each for each in left if _goes_with(each, first)]
        if len(crowd) + 1 >= _CROWD:
            left = [each for each in left if not _goes_with(each, first)]
            followers = [*first.alarm.followers, *(each.alarm for each in crowd)]
            places = sorted({place for each in (first, *crowd) for place in each.places})
            first = first._replace(alarm=first.alarm._replace(followers=followers), places=places)
        kept.append(first)
    return kept


def _goes_with(episode: Episode, largest: Episode) -> bool:
    is_apart = abs(episode.since.place - largest.since.place) > TOGETHER
    if is_apart or episode.alarm.segment != largest.alarm.segment:
        return False
    if episode.is_open:
        return largest.is_open
    return episode.places[-1] <= largest.places[-1] + _OUTLASTING


def _follows(episode: Episode, cause: Alarm | None) -> bool:
    return cause is not None and episode.places[0] >= cause.since.place - IN_A_ROW


def _extend(episodes: list[Episode], alarm: Alarm, place: int) -> None:
    """A cause that is back within a few periods, or seems never to have gone, is the same one."""
    own = [at for at, each in enumerate(episodes) if each.alarm.cause == alarm.cause]
    earlier = episodes[own[-1]] if own else None
    if not (earlier and _goes_on(earlier, alarm)):
        if earlier:
            episodes[own[-1]] = earlier._replace(is_open=False)
        episodes.append(Episode(alarm, alarm.since, [place], is_open=True))
        return
    told = min(alarm, earlier.alarm, key=lambda each: KINDS_IN_ORDER.index(each.kind))
    since = min(told.since, earlier.since) if earlier.places[0] < told.since.place else told.since
    episodes[own[-1]] = Episode(told, since, [*earlier.places, place], is_open=True)


def _goes_on(episode: Episode, alarm: Alarm) -> bool:
    if not episode.is_open and alarm.since.place - episode.places[-1] > IN_A_ROW:
        return False
    return alarm.kind != episode.alarm.kind or _way(alarm) == _way(episode.alarm)


def _way(alarm: Alarm) -> object:
    """Which fault it is, or whether something rose."""
    match alarm.reason:
        case Breakage(fault=fault):
            return type(fault)
        case Turned(expected=expected, seen=seen):
            return seen > expected
        case PredictionMoved(change=change):
            return change > 0
    return alarm.kind == "loss" or alarm.ratio is None or alarm.ratio > 1
