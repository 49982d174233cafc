"""The period by which a nightly job passes or fails."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral

from .._base import RegimelensError, listing
from .batches import Batch, Contents
from .gate import ExitCode
from .judgements import OF_ACCURACY, Status
from .monitoring import Monitor

_CODES: dict[Status, ExitCode] = {
    "reference": ExitCode.PASSED,
    "ok": ExitCode.PASSED,
    "alarm": ExitCode.FAILED,
    "untested": ExitCode.NOT_JUDGED,
    "no data": ExitCode.NOT_JUDGED,
}
_FROM_BEST_TO_WORST = (ExitCode.PASSED, ExitCode.NOT_JUDGED, ExitCode.FAILED)


@dataclass(frozen=True, kw_only=True)
class Tonight:
    """What one run of a nightly job found.

    Attributes:
        monitor: The history's periods, judged; None if there are none yet.
        reference: The reference as it was given.
        added: The labels of the periods that the run's rows held.
        no_rows: Whether the run's input was empty.
        deciding: The labels of the periods by which the run passes or fails.
        judged_again: Those that it gave more outcomes. Only an alarm on their accuracy is news.
        strict: Whether anything but `ok` fails.
        allow_untested: Whether what could not be judged passes.
    """

    monitor: Monitor | None
    reference: object
    added: Sequence[str]
    no_rows: bool
    deciding: Sequence[str]
    judged_again: Sequence[str]
    strict: bool
    allow_untested: bool

    @property
    def _monitor(self) -> Monitor:
        assert self.monitor is not None
        return self.monitor

    @cached_property
    def place(self) -> int:
        """The worst of the deciding periods, and of several such the last."""
        monitor, deciding = self._monitor, set(self.deciding)
        places, names = monitor.timeline.places, monitor.analysis.names

        def gravity(place: int) -> tuple[int, int]:
            return _FROM_BEST_TO_WORST.index(_CODES[monitor.judgements[place].status]), place

        def decides(name: str, place: int) -> bool:
            is_worse = any(each.kind in OF_ACCURACY for each in monitor.judgements[place].alarms)
            return name in deciding or (is_worse and name in self.judged_again)

        candidates = [place for regime, place in places.items() if decides(names[regime], place)]
        return max(candidates or [max(places.values())], key=gravity)

    @property
    def status(self) -> Status:
        """That of the deciding period. An earlier period never passes for an empty input."""
        return "no data" if self.no_rows else self._monitor.judgements[self.place].status

    @property
    def exit_code(self) -> ExitCode:
        """What that status means for the job."""
        if self.strict and self.status != "ok":
            return ExitCode.FAILED
        code = _CODES[self.status]
        return ExitCode.PASSED if self.allow_untested and code == ExitCode.NOT_JUDGED else code

    @property
    def periods_to_gather(self) -> int:
        """How many periods the reference still lacks, if the deciding one is part of it."""
        timeline = self._monitor.timeline
        if isinstance(self.reference, Integral):
            return int(self.reference) - len(timeline.places)
        return timeline.reference - self.place - 1

    @property
    def later_periods(self) -> list[str]:
        """The labels of the stored periods that come after the deciding one."""
        timeline = self._monitor.timeline
        return [str(timeline.labels[at]) for at in timeline.places.values() if at > self.place]

    @property
    def alarms_in_added(self) -> list[int]:
        """The places of the alarms among the periods that the run's rows held."""
        monitor, added = self._monitor, set(self.added)
        periods = enumerate(zip(monitor.timeline.labels, monitor.judgements, strict=True))
        return [at for at, (label, x) in periods if x.status == "alarm" and str(label) in added]

    def recent(self, count: int) -> list[int]:
        """The places of the last few periods up to the deciding one."""
        return list(range(self.place + 1))[-count:]


def deciding(stored: Contents, new: Contents | None) -> list[str]:
    """The periods by which a run passes or fails, which are the same when it is retried.

    They are those that the last change by these rows brought. If that only filled in the past, or
    there are no rows, they are the history's newest.
    """
    given, held = {} if new is None else new.batches, _held(stored, new)
    if absent := [x for x in given if x not in held and not stored.was_replaced(x, given[x][0])]:
        raise RegimelensError(
            f"The history does not hold these rows of {listing(absent, 4)}, so they cannot be "
            "judged. Add them first."
        )
    last = max((batch.last_run for batch in held.values()), default=0)
    if recent := [name for name, batch in held.items() if batch.run == last and not batch.is_past]:
        return recent
    newest = stored.newest(held)
    later = list(stored.places)[stored.places[newest] :]
    return later if newest == stored.newest() else [newest]


def judged_again(stored: Contents, new: Contents | None) -> list[str]:
    """The periods to which the last change by these rows gave more outcomes."""
    held = _held(stored, new)
    last = max((batch.last_run for batch in held.values()), default=0)
    return [name for name, batch in held.items() if batch.updated == last]


def _held(stored: Contents, new: Contents | None) -> dict[str, Batch]:
    given = {} if new is None else new.batches
    return {name: batch for name, (own,) in given.items() if (batch := stored.holding(name, own))}
