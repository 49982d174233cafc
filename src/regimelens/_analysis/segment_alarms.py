"""One period's alarms of the whole and of the levels, with one alarm for each cause.

A level's alarm names it if the other levels of its column moved less than half as far. Otherwise
the cause is everywhere, and is told once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .alarms import KINDS_IN_ORDER, OF_THEIR_OWN
from .departures import Departures, is_under_half
from .judgements import Alarm, Judgement, Stopped, UnprovenInSegment
from .segments import Segment
from .watched_levels import Census, WatchedLevel

# A cause in several levels is everywhere if they leave less than this part of the rows.
_FEW_OTHERS = 0.2


class Raised(NamedTuple):
    """An alarm, and the position of the level that raised it."""

    level: int
    alarm: Alarm


@dataclass(frozen=True)
class Period:
    """One place after the reference.

    Attributes:
        place: Its position on the timeline.
        whole: The departures of all rows.
        levels: All the levels.
        census: Their rows.
    """

    place: int
    whole: Departures
    levels: Sequence[WatchedLevel]
    census: Census

    def judged(self, of_whole: Judgement) -> Judgement:
        """The judgement of all rows, with what the levels add to it."""
        place, levels = self.place, self.levels
        untested = [x.segment for x in levels if x.part < 1 and x.is_untested(place)]
        raised = [Raised(at, x) for at, level in enumerate(levels) for x in level.alarms(place)]
        if not raised:
            return self._without_alarms(of_whole._replace(untested_segments=untested))
        raised += self._beneath_general(raised, bool(of_whole.alarms))
        confined = [x for x in raised if self._is_confined(x, raised, bool(of_whole.alarms))]
        named = self._without_echoes(confined)
        explained = [x for x in of_whole.alarms if self._explains(named, x)]
        alarms = [x for x in of_whole.alarms if x not in explained]
        general = [x for x in raised if x not in confined and _is_news(x.alarm, alarms)]
        alarms += self._widespread([x for x in general if not self._is_echo(x, named)])
        told = [*alarms, *map(self._naming, named)]
        told.sort(key=lambda x: (KINDS_IN_ORDER.index(x.kind), x.segment is not None))
        for alarm in (*explained, *(self._naming(x) for x in raised if x not in named)):
            _put_beneath(told, alarm)
        return of_whole._replace(
            status="alarm", reason=told[0].reason, alarms=told, untested_segments=untested
        )

    def _without_alarms(self, judgement: Judgement) -> Judgement:
        """A level that moved far is always told. Once that lasts, the period is not called ok."""
        if judgement.status != "ok":
            return judgement
        far = [(x, move) for x in self.levels if (move := x.unproven(self.place))]
        judgement = judgement._replace(unproven=[(x.segment, move) for x, move in far])
        if any(level.unproven(self.place - 1) for level, _ in far):
            return judgement._replace(status="untested", reason=UnprovenInSegment())
        return judgement

    def _beneath_general(self, raised: Sequence[Raised], whole_alarms: bool) -> list[Raised]:
        """A move of the whole model in every level must not hide that of a feature in one."""
        found: dict[tuple[int, str], Raised] = {}
        for one in raised:
            if one.alarm.feature is None and not self._is_confined(one, raised, whole_alarms):
                for each in one.alarm.followers:
                    if each.feature is not None:
                        found.setdefault((one.level, each.feature), Raised(one.level, each))
        return list(found.values())

    def _naming(self, raised: Raised) -> Alarm:
        return _in_segment(raised.alarm, self.levels[raised.level].segment)

    def _departure(self, level: int, alarm: Alarm) -> float:
        own = self.levels[level]
        if alarm.kind == "rows" and self.place in own.stopped:
            return -1.0
        return own.departures.at(alarm, self.place) if own.departures else np.nan

    def _of_others(self, column: str, besides: set[int], alarm: Alarm) -> tuple[float, float]:
        """The mean departure of a column's other levels, and their part of the rows."""
        others = [
            at for at, x in enumerate(self.levels) if x.column == column and at not in besides
        ]
        found = np.array([self._departure(at, alarm) for at in others])
        parts = np.array([self.levels[at].part for at in others]) * ~np.isnan(found)
        return float(np.nan_to_num(found) @ parts / (parts.sum() or 1)), float(parts.sum())

    def _is_confined(self, one: Raised, raised: Sequence[Raised], whole_alarms: bool) -> bool:
        if isinstance(one.alarm.reason, Stopped):
            return True
        column, cause = self.levels[one.level].column, one.alarm.cause
        alike = {x.level for x in raised if x.alarm.cause == cause}
        alike = {at for at in alike if self.levels[at].column == column}
        others, part = self._of_others(column, alike, one.alarm)
        if (len(alike) > 1 and part < _FEW_OTHERS) or (whole_alarms and not part):
            return False
        return is_under_half(others, self._departure(one.level, one.alarm))

    def _score(self, level: int, alarm: Alarm) -> float:
        """How much of the departures in all rows a level accounts for."""
        return float(np.nan_to_num(self.levels[level].part * self._departure(level, alarm) ** 2))

    def _is_echo(self, one: Raised, causes: Sequence[Raised]) -> bool:
        """Whether the rows that its level shares with those of other columns explain an alarm."""
        column, own = self.levels[one.level].column, self._departure(one.level, one.alarm)
        others = {x.level for x in causes if self.levels[x.level].column != column}
        if not others:
            return False
        parts = (self.census.overlap(one.level, x) * self._departure(x, one.alarm) for x in others)
        inputs = [x.alarm.cause for x in causes if x.level in others and x.alarm.kind == "input"]
        return one.alarm.cause in inputs or not is_under_half(np.nansum([*parts]), own)

    def _without_echoes(self, confined: Sequence[Raised]) -> list[Raised]:
        """A column that only goes with the cause has alarms too, which explain less."""
        kept = list(confined)
        for one in reversed(confined):
            own = self._score(one.level, one.alarm)
            stronger = [x for x in kept if self._score(x.level, one.alarm) >= own]
            if self._is_echo(one, stronger):
                kept.remove(one)
        return sorted(kept, key=lambda x: -self._score(x.level, x.alarm))

    def _explains(self, named: Sequence[Raised], alarm: Alarm) -> bool:
        """Whether an alarm of all rows comes from the named levels, and not from the others."""
        if alarm.kind in OF_THEIR_OWN:
            told = [x for x in named if x.alarm.cause == alarm.cause]
        else:
            told = list(named)
        whole = self.whole.at(alarm, self.place)
        for one in told:
            # Where a level's rows went missing, the whole has another mix of them.
            own = whole if one.alarm.kind == "rows" else self._departure(one.level, alarm)
            column = self.levels[one.level].column
            others, _ = self._of_others(column, {x.level for x in told}, alarm)
            is_own = alarm.kind == "input" or not is_under_half(own, whole)
            if is_own and is_under_half(others, own if alarm.kind == "input" else whole):
                return True
        return False

    def _widespread(self, general: Sequence[Raised]) -> list[Alarm]:
        """What the levels show before all rows together do, by the level that shows it best."""
        if not general:
            return []
        first = min(general, key=lambda x: (KINDS_IN_ORDER.index(x.alarm.kind), -self._score(*x)))
        return [first.alarm._replace(clearest_in=self.levels[first.level].segment)]


def _is_news(alarm: Alarm, of_whole: Sequence[Alarm]) -> bool:
    """Whether no alarm of all rows could stand for a level's."""
    if alarm.kind in OF_THEIR_OWN:
        return all(each.cause != alarm.cause for each in of_whole)
    return not of_whole


def _in_segment(alarm: Alarm, segment: Segment) -> Alarm:
    followers = [_in_segment(each, segment) for each in alarm.followers]
    return alarm._replace(segment=segment, followers=followers)


def _put_beneath(told: list[Alarm], alarm: Alarm) -> None:
    """Beneath the alarm that is about the same, or else the first."""
    alike = (at for at, x in enumerate(told) if x.cause[:2] == alarm.cause[:2])
    at = next(alike, 0)
    told[at] = told[at]._replace(followers=[*told[at].followers, alarm, *alarm.followers])
