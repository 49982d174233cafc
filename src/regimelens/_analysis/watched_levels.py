"""The levels of `by` that a monitor watches, and how far each lies from what was expected of it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import sparse

from .._base import RegimelensError
from .._stats import FEWEST_PERIODS, Floats, stopped_for
from .analysis import Analysis
from .departures import Departures
from .judgements import Alarm, Since, Stopped, UnprovenLoss, UnprovenMove
from .segments import Segment
from .timeline import Timeline

if TYPE_CHECKING:
    from .monitoring import Monitor

#: The part of the chance of a false alarm that the levels share, if any is watched.
SEGMENTS_PART = 0.5
#: So many of the largest levels are charted, of those with this many rows in a typical period.
MOST_CHARTED, FEWEST_ROWS_TO_CHART = 200, 5
# A level's part in the chance of a false alarm goes to its charts, but for this part.
_OF_STOPPING = 0.02


@dataclass(frozen=True)
class WatchedLevel:
    """One level of one column.

    Attributes:
        segment: Which it is.
        rows: Its rows at each place of the timeline.
        part: Its part of the reference's rows.
        monitor: That of its own rows, if the reference has enough of them.
        stopped: By place, the alarm that its rows have stopped arriving.
    """

    segment: Segment
    rows: Floats
    part: float
    monitor: "Monitor | None"
    stopped: dict[int, Alarm] = field(default_factory=dict)

    @property
    def column(self) -> str:
        """The name of its column."""
        return self.segment.levels[0][0]

    @cached_property
    def departures(self) -> Departures | None:
        """How far it lies from what was expected."""
        return Departures(self.monitor) if self.monitor else None

    def alarms(self, place: int) -> Sequence[Alarm]:
        """Its own alarms, which do not name it yet."""
        if place in self.stopped:
            return [self.stopped[place]]
        return self.monitor.own_judgements[place].alarms if self.monitor else ()

    def unproven(self, place: int) -> UnprovenMove | UnprovenLoss | None:
        """A large move that its limits are too wide to tell from chance."""
        reason = self.monitor.own_judgements[place].reason if self.monitor else None
        return reason if isinstance(reason, UnprovenMove | UnprovenLoss) else None

    def is_untested(self, place: int) -> bool:
        """Whether it has rows there, or is expected to, and could not be judged."""
        if self.monitor is None or place in self.stopped:
            return bool(self.rows[place])
        return self.monitor.own_judgements[place].status not in ("ok", "alarm")


@dataclass(frozen=True)
class Census:
    """The rows of every level. Only the reference decides which are watched.

    Attributes:
        segments: The levels of one column after another.
        marks: Levels × cells.
        rows: Levels × places.
        timeline: That of all rows.
        by_cell: Each cell's rows in the reference.
    """

    segments: Sequence[Segment]
    marks: sparse.csr_array
    rows: Floats
    timeline: Timeline
    by_cell: Floats

    @classmethod
    def of(cls, analysis: Analysis, timeline: Timeline) -> Self | None:
        """None if there are no segments."""
        by, lines = analysis.record.by, analysis.record.margins[0].lines
        if by is None or lines.cell is None:
            return None
        place = np.array([timeline.places.get(at, -1) for at in range(len(analysis.names))])
        own = (places := place[lines.regime]) >= 0
        shape = by.cells, len(timeline.labels)
        cells = sparse.csr_array((lines.rows[own] * 1.0, (lines.cell[own], places[own])), shape)
        numbers = [(column, at) for column, own in enumerate(by.levels) for at in range(len(own))]
        starts = np.cumsum([0, *map(len, by.levels[:-1])])
        where = (by.codes + starts).ravel(), np.arange(by.cells).repeat(len(by.columns))
        marks = sparse.csr_array((np.ones(by.codes.size), where), (len(numbers), by.cells))
        segments = [Segment.of(by, [each]) for each in numbers]
        by_cell: Floats = cells[:, : timeline.reference].sum(axis=1)
        return cls(segments, marks, (marks @ cells).toarray(), timeline, by_cell)

    @cached_property
    def parts(self) -> Floats:
        """Each level's part of the reference's rows."""
        return np.asarray(self.marks @ self.by_cell / self.by_cell.sum())

    @cached_property
    def regular(self) -> list[int]:
        """The levels that are in enough of the reference's periods, from the largest down."""
        periods = np.count_nonzero(self.rows[:, : self.timeline.reference], axis=1)
        order = np.argsort(-self.parts, kind="stable")
        return [at for at in order.tolist() if periods[at] >= FEWEST_PERIODS]

    @cached_property
    def charted(self) -> list[int]:
        """Those that get a monitor. One that holds all the rows has that of the whole."""
        usual = self.rows[:, : self.timeline.reference]
        large = (
            x for x in self.regular if np.median(usual[x][usual[x] > 0]) >= FEWEST_ROWS_TO_CHART
        )
        return [at for at in large if self.parts[at] < 1][:MOST_CHARTED]

    def overlap(self, level: int, other: int) -> float:
        """The part of one level's rows in the reference that has another level too."""
        own = self.marks[[level]].multiply(self.by_cell)
        return float(own.multiply(self.marks[[other]]).sum() / own.sum())


def watched_levels(whole: "Monitor", census: Census) -> list[WatchedLevel]:
    """One for each level. The regular ones share `SEGMENTS_PART` of the error rate equally."""
    share = SEGMENTS_PART / max(len(census.regular), 1)
    chance = (1 - whole.confidence) * share * _OF_STOPPING / whole.horizon
    first_column = [x.levels[0][0] == census.segments[0].levels[0][0] for x in census.segments]
    totals, found = census.rows[first_column].sum(axis=0), []
    for at, segment in enumerate(census.segments):
        rows, monitor, stopped = census.rows[at], None, {}
        if at in census.charted:
            cells = census.marks[[at]].toarray()[0] > 0
            monitor = _monitor_of(whole, cells, share * (1 - _OF_STOPPING))
        if at in census.regular:
            stopped = _stopped(rows, totals, whole.timeline, chance)
        found.append(WatchedLevel(segment, rows, census.parts[at], monitor, stopped))
    return found


def _monitor_of(whole: "Monitor", cells: np.ndarray, part: float) -> "Monitor | None":
    if (record := whole.analysis.record.of_cells(cells)) is None:
        return None
    position: Callable[[object], int | None] = {x: at for at, x in enumerate(record.labels)}.get
    labels = whole.analysis.labels
    regimes = [None if at is None else position(labels[at]) for at in whole.timeline.regimes]
    timeline = replace(whole.timeline, regimes=regimes)
    assert whole.fit is not None
    usual = whole.fit.watch.usual.take([*map(whole.analysis.features.index, record.features)])
    monitor = replace(
        whole, analysis=Analysis(record), timeline=timeline, of_level=part, all_inputs=usual
    )
    # Too few of its periods may have weight, or values other than zero.
    with suppress(RegimelensError):
        return monitor if monitor.fit else None
    return None


def _stopped(rows: Floats, totals: Floats, timeline: Timeline, chance: float) -> dict[int, Alarm]:
    places = np.flatnonzero(totals)
    reference = np.count_nonzero(places < timeline.reference)
    lasted = stopped_for(rows[places], (totals - rows)[places], int(reference), chance)
    usual = rows[: timeline.reference]
    reason, alarms = Stopped(round(np.median(usual[usual > 0]))), {}
    for line in np.flatnonzero(lasted).tolist():
        start = int(places[line + 1 - lasted[line]])
        since = Since(start, str(timeline.labels[start]))
        alarms[int(places[line])] = Alarm("rows", reason, since, ratio=0.0)
    return alarms
