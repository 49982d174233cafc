"""What a history holds once rows are added to it, so that none is lost or counted twice."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import isclose
from statistics import median
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from .._base import MAX_REGIMES, RegimelensError, counted, listing, option
from .._stats import BLOCKS, FEWEST_BLOCKS
from .._sums import (
    EQUAL_SUMS,
    Period,
    Record,
    calendar_of,
    check_comparable,
    dated_calendar,
    first_times,
    last_times,
    merging,
    offset_at,
    repeated,
    totals_of,
)

# The blocks that a period of up to so many days keeps. It is judged among other periods, or pooled
# with them.
_BLOCKS = {1: FEWEST_BLOCKS, 7: 32, 31: 64}
# So many of the newest periods say how many rows are usual.
_USUAL = 28
# Periods that follow more empty ones than this, and than they are themselves, may be misdated.
_GAP = 7


class Batch(NamedTuple):
    """The rows that one `add` gave one period, and enough of their sums to know them again.

    Attributes:
        rows: Their number.
        sum_abs: The sum of all their magnitudes.
        dropped: The rows that were left out on request.
        first: Their first time.
        last: The latest time that is known.
        zone: The time zone in which the period was cut.
        mixed_sums: Each kind of sum, with every feature multiplied by a number of its own.
        run: The number of the `add`, from 1.
        is_past: Whether that `add` filled in the past, rather than brought the newest rows.
    """

    rows: int
    sum_abs: float
    dropped: int
    first: float | None = None
    last: float | None = None
    zone: str | None = None
    mixed_sums: Sequence[float] | None = None
    run: int = 0
    is_past: bool = True

    def known(self) -> dict[str, Any]:
        """The fields that are stored."""
        return {name: fact for name, fact in self._asdict().items() if fact is not None}

    def equals(self, other: "Batch") -> bool:
        """Whether these have the same sums, as far as both are known."""
        if self.rows != other.rows or not isclose(self.sum_abs, other.sum_abs, rel_tol=EQUAL_SUMS):
            return False
        if None not in (self.first, other.first) and self.first != other.first:
            return False
        if self.mixed_sums is None or other.mixed_sums is None:
            return True
        # Signed sums may cancel, so they are measured against the magnitudes.
        return bool(
            np.allclose(self.mixed_sums, other.mixed_sums, EQUAL_SUMS, EQUAL_SUMS * self.sum_abs)
        )


class Extent(NamedTuple):
    """When a period's rows begin, and the latest time that is known of them."""

    first: float
    last: float

    def overlaps(self, other: "Extent") -> bool:
        """Whether some time lies in both."""
        return self.first <= other.last and other.first <= self.last


@dataclass(frozen=True)
class Contents:
    """Periods, and by each one's label as text its batches and those that were replaced.

    The record of new periods has their blocks, and that of stored ones only their totals.
    """

    record: Record
    batches: dict[str, list[Batch]]
    superseded: dict[str, list[Batch]] = field(default_factory=dict)

    def only(self, names: set[str]) -> "Contents | None":
        """Some of the periods; None if that leaves none."""
        kept = [place for place, label in enumerate(self.record.labels) if str(label) in names]
        if len(kept) == len(self.batches):
            return self
        batches = {name: own for name, own in self.batches.items() if name in names}
        return Contents(self.record.only(kept), batches, self.superseded) if kept else None

    def rows(self, name: str) -> int:
        """How many rows a period has."""
        return sum(batch.rows for batch in self.batches[name])

    @cached_property
    def wholes(self) -> dict[str, Batch]:
        """Each period as one batch."""
        return _as_batches(self.record)

    def holding(self, name: str, new: Batch) -> Batch | None:
        """The batch by which a period came to have these sums, in all or as one addition."""
        batches = self.batches.get(name, [])
        if batches and new.equals(self.wholes[name]):
            return batches[-1]
        return next((batch for batch in batches if new.equals(batch)), None)

    def was_replaced(self, name: str, new: Batch) -> bool:
        """Whether a period had these sums before others took their place."""
        return any(map(new.equals, self.superseded.get(name, [])))

    def newest(self, beside: Collection[str] = ()) -> str:
        """The last period that is well filled, so that a stray date does not take its place.

        Nor do periods count that lie far ahead of the last of those `beside`.
        """
        names = list(self.places)
        usual = median(map(self.rows, names[-_USUAL:]))
        filled = [name for name in names if 2 * self.rows(name) >= usual]
        calendar = dict(zip(names, dated_calendar(self.record.labels) or (), strict=False))
        if not (beside and calendar):
            return filled[-1]
        own = max(
            [name for name in filled if name in beside] or beside, key=self.places.__getitem__
        )
        later = [name for name in filled if self.places[name] > self.places[own]]
        is_far = later and calendar[later[0]].number - calendar[own].number - 1 > max(
            _GAP, len(later)
        )
        return own if is_far else filled[-1]

    @cached_property
    def places(self) -> dict[str, int]:
        """Each period's position in the record."""
        return {str(label): place for place, label in enumerate(self.record.labels)}

    @cached_property
    def extents(self) -> dict[str, Extent]:
        """Each period's times. Batches know their end more closely than the stored slices do."""
        firsts = self.record.starts
        assert firsts is not None
        lasts = last_times(self.record, firsts)
        return {
            name: Extent(
                firsts[at],
                max([lasts[at], *(x.last for x in self.batches[name] if x.last is not None)]),
            )
            for name, at in self.places.items()
        }


class Revision(NamedTuple):
    """What a history is to hold.

    Attributes:
        contents: All its periods, with their totals; None if none are left.
        blocks: The whole record of the periods that are new or have other sums, if any do.
    """

    contents: Contents | None
    blocks: Record | None = None


def as_periods(record: Record) -> Contents:
    """Give the regimes their times and as few blocks as serve."""
    if (starts := first_times(record)) is None:
        raise RegimelensError(
            f"A history holds periods, but nothing says when {listing(record.labels, 3)} was. "
            f"Summarise with regime=periods(...) or {option('time')}, or label by date."
        )
    zone = next((key.zone for key in record.keys if key.zone), None)
    most = BLOCKS
    if calendar := calendar_of(record.labels):
        most = next((kept for days, kept in _BLOCKS.items() if calendar[0].days <= days), BLOCKS)
        record = record.renamed([(period.label,) for period in calendar])
    record = replace(record, starts=starts)
    batches = {name: [batch._replace(zone=zone)] for name, batch in _as_batches(record).items()}
    return Contents(record.settled(most), batches)


def _as_batches(record: Record) -> dict[str, Batch]:
    whole, starts = record.moments.pooled(), record.starts
    assert starts is not None
    factors = np.array([1 + crc32(str(name).encode()) / 2**32 for name in record.features])
    sums = (whole.absolute, whole.signed, np.sqrt(whole.centred * whole.weight[:, None]))
    mixed = np.column_stack([each @ factors for each in sums])
    # A scan does not say of which period the rows were that it dropped.
    dropped = np.r_[np.zeros(len(record.labels) - 1, dtype=int), record.dropped]
    facts = whole.rows, whole.absolute.sum(axis=1), dropped, starts, last_times(record, starts)
    lines = zip(*(each.tolist() for each in facts), strict=True)
    return {
        str(label): Batch(*line)._replace(mixed_sums=own)
        for label, line, own in zip(record.labels, lines, mixed.tolist(), strict=True)
    }


def check_span(stored: Contents | None, new: Contents) -> None:
    """A monitor goes through the empty periods too, and could judge no night after such a date."""
    if not (calendar := calendar_of([*{*new.batches, *(stored.batches if stored else ())}])):
        return
    first, last = min(calendar), max(calendar)
    if last.number - first.number > MAX_REGIMES:
        raise RegimelensError(
            f"With these rows the history would run from {first.label!r} to {last.label!r}, which "
            f"is over {MAX_REGIMES:,} periods. Nothing was changed. Correct the stray date, or if "
            f"it is stored, delete its period with {_remove()}."
        )


def _remove() -> str:
    return option("History.remove", flag="--remove").rstrip("=")


def combined(
    stored: Contents | None,
    new: Contents,
    late: bool | None,
    blocks_of: Callable[[Collection[str]], Record],
) -> Revision | None:
    """What the history holds once `new` is added; None if that changes nothing.

    Equal sums change nothing. Other sums for a stored period are added to it if they are `late`,
    take its place if they are not, and are refused if nobody says which. `blocks_of` reads the
    blocks of stored periods, which only late rows need.
    """
    if stored is None:
        batches = _numbered(new, run=1, recent=())
        return Revision(Contents(totals_of(new.record), batches), new.record)
    merging.check_fit(stored.record, new.record)
    check_comparable([*stored.record.origins, *new.record.origins])
    _check_apart(stored, new, late)
    _check_zone(stored, new, late)

    def is_stored(name: str, batch: Batch) -> bool:
        if late is False and name in stored.batches:
            origins = (each.record.origins[each.places[name]] for each in (stored, new))
            return batch.equals(stored.wholes[name]) and len({*origins}) == 1
        return stored.holding(name, batch) is not None

    fresh = new.only({name for name, (batch,) in new.batches.items() if not is_stored(name, batch)})
    if fresh is None:
        return None
    again = [name for name in fresh.batches if name in stored.batches]
    if again and late is None and all(_is_second_pass(stored, fresh, name) for name in again):
        late = True
    if again and late is None:
        raise RegimelensError(
            f"{listing(again, 4)} is stored with other sums: "
            f"{counted(stored.rows(again[0]), 'row')} there, and {fresh.rows(again[0]):,} here. "
            f"Nothing was changed. To add these rows, pass {option('late', True, flag='--late')}. "
            f"To put them in the place of the stored ones, "
            f"pass {option('late', False, flag='--replace')}."
        )
    blocks = fresh.record
    if again and late:
        on_time = Contents(blocks_of(again), stored.batches, stored.superseded)
        for name in again:
            _check_late(on_time, fresh, name)
        blocks = merging.added_up([on_time.record, fresh.record])
    untouched, totals = stored.only(stored.batches.keys() - {*again}), totals_of(blocks)
    if untouched:
        totals = merging.added_up([untouched.record, totals])
    earlier = {name: own for name, own in stored.batches.items() if late or name not in again}
    recent = _recent(stored, fresh, Contents(totals, _joined(earlier, fresh.batches)))
    run = 1 + max(batch.run for own in stored.batches.values() for batch in own)
    batches = _joined(earlier, _numbered(fresh, run, recent))
    replaced = {x: _superseded(stored, x, fresh.batches[x][0]) for x in again if not late}
    return Revision(Contents(totals, batches, stored.superseded | replaced), blocks)


def _is_second_pass(stored: Contents, new: Contents, name: str) -> bool:
    """Whether the clocks went back between a period's stored rows and these, which are thus new."""
    period, zone = Period.named(name), new.batches[name][0].zone
    if not (period and period.days < 1 and zone):
        return False
    last, first = stored.extents[name].last, new.extents[name].first
    return last < first and offset_at(zone, last) != offset_at(zone, first)


def _recent(stored: Contents, new: Contents, whole: Contents) -> set[str]:
    """The new periods that are no older than the newest that was stored."""
    newest = whole.places[whole.newest(new.batches)]
    before = stored.only({name for name in stored.batches if whole.places[name] <= newest})
    edge = -1 if before is None else whole.places[before.newest()]
    return {name for name in new.batches if whole.places[name] >= edge}


def _numbered(new: Contents, run: int, recent: Collection[str]) -> dict[str, list[Batch]]:
    return {
        name: [batch._replace(run=run, is_past=name not in recent)]
        for name, (batch,) in new.batches.items()
    }


def _joined(
    earlier: dict[str, list[Batch]], added: dict[str, list[Batch]]
) -> dict[str, list[Batch]]:
    return earlier | {name: [*earlier.get(name, ()), *own] for name, own in added.items()}


def _superseded(stored: Contents, name: str, replacement: Batch) -> list[Batch]:
    """The batches that a replacement may hold. One that is an earlier batch holds no other."""
    if any(map(replacement.equals, stored.batches[name])):
        return []
    earlier = [*stored.superseded.get(name, ()), *stored.batches[name]]
    return [batch for batch in earlier if batch.rows < replacement.rows]


def _check_late(stored: Contents, new: Contents, name: str) -> None:
    both = [each.record.only([each.places[name]]) for each in (stored, new)]
    merging.check_same_features(*both)
    merging.check_models(both)
    if repeated(both) or any(map(new.batches[name][0].equals, stored.superseded.get(name, ()))):
        raise RegimelensError(
            f"Some of these late rows of {name!r} have the sums of earlier ones, and could "
            "count twice. Nothing was changed. Give only the new rows, or all the period's rows "
            f"with {option('late', False, flag='--replace')}."
        )


def deciding(stored: Contents, new: Contents | None) -> list[str]:
    """The periods by which a run passes or fails, which are the same when it is retried.

    They are those that the last change by these rows brought. If that only filled in the past, or
    there are no rows, they are the history's newest.
    """
    given = {} if new is None else new.batches
    held = {name: batch for name, (own,) in given.items() if (batch := stored.holding(name, own))}
    if absent := [x for x in given if x not in held and not stored.was_replaced(x, given[x][0])]:
        raise RegimelensError(
            f"The history does not hold these rows of {listing(absent, 4)}, so they cannot be "
            "judged. Add them first."
        )
    last = max((batch.run for batch in held.values()), default=0)
    if recent := [name for name, batch in held.items() if batch.run == last and not batch.is_past]:
        return recent
    newest = stored.newest(held)
    later = list(stored.places)[stored.places[newest] :]
    return later if newest == stored.newest() else [newest]


def _check_apart(stored: Contents, new: Contents, late: bool | None) -> None:
    """The same rows under another label would count twice."""
    examples = stored.record.labels[0], new.record.labels[0]
    if len({period and period.every for period in map(Period.named, examples)}) > 1:
        raise RegimelensError(
            f"This history holds periods like {examples[0]!r}, and {examples[1]!r} is of another "
            "kind. Add periods of the same length, and regroup them afterwards."
        )
    staying = {x: old for x, old in stored.extents.items() if late or x not in new.batches}
    names, (firsts, lasts) = list(staying), np.reshape(list(staying.values()), (-1, 2)).T
    for name, extent in new.extents.items():
        overlapping = np.flatnonzero((firsts <= extent.last) & (extent.first <= lasts))
        if both := [names[at] for at in overlapping.tolist() if names[at] != name]:
            remedy = (
                "Cut the periods in the same time zone as the stored ones"
                if Period.named(name)
                else "Use the stored labels, or a history for each segment"
            )
            raise RegimelensError(
                f"The times of {name!r} overlap those of the stored {listing(both, 3)}, so rows "
                f"could count twice. Nothing was changed. {remedy}."
            )


def _check_zone(stored: Contents, new: Contents, late: bool | None) -> None:
    """Without slices of time, only the zones show that periods of other labels share rows."""
    staying = (own for name, own in stored.batches.items() if late or name not in new.batches)
    zones = {batch.zone for own in staying for batch in own if batch.zone}
    for (batch,) in new.batches.values():
        if batch.zone is None or batch.first is None:
            continue
        offsets = {zone: offset_at(zone, batch.first) for zone in {*zones, batch.zone}}
        if others := sorted(x for x in zones if offsets[x] != offsets[batch.zone]):
            raise RegimelensError(
                f"These periods are cut in the time zone {batch.zone}, and the stored ones in "
                f"{others[0]}, so rows could count twice. Nothing was changed. Pass "
                f"{option('time_zone', others[0])}."
            )
