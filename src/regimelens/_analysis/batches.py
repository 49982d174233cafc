"""A history's periods, and enough of each addition's sums to know its rows again."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import isclose
from statistics import median
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from .._base import RegimelensError, listing, option
from .._stats import BLOCKS, FEWEST_BLOCKS
from .._sums import (
    EQUAL_SUMS,
    Record,
    calendar_of,
    dated_calendar,
    first_times,
    last_times,
    merging,
    totals_of,
)
from .arrivals import Arrived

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
        outcomes: How many of the rows have one, as far as is known.
        updated: The number of the last `add` that gave them more outcomes.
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
    outcomes: int | None = None
    updated: int | None = None

    @property
    def last_run(self) -> int:
        """The last `add` that changed what is stored of these rows."""
        return self.updated or self.run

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

    def totals_with(self, blocks: Record) -> Record:
        """The totals of all periods, once those of `blocks` have these sums."""
        untouched = self.only(self.batches.keys() - {*map(str, blocks.labels)})
        totals = totals_of(blocks)
        return merging.added_up([untouched.record, totals]) if untouched else totals

    def rows(self, name: str) -> int:
        """How many rows a period has."""
        return sum(batch.rows for batch in self.batches[name])

    @cached_property
    def wholes(self) -> dict[str, Batch]:
        """Each period as one batch."""
        return _as_batches(self.record)

    @cached_property
    def arrived(self) -> dict[str, Arrived]:
        """Each period's outcomes and inputs."""
        return dict(zip(self.places, Arrived.of_each(self.record.moments.pooled()), strict=True))

    @property
    def next_run(self) -> int:
        """The number of the next `add`."""
        return 1 + max(batch.last_run for own in self.batches.values() for batch in own)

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


def as_periods(record: Record) -> Contents:
    """Give the regimes their times and as few blocks as serve."""
    if record.has_versions:
        raise RegimelensError(
            "A history follows one model, and this summary compares versions. Summarise each "
            f"version alone, with {option('model')} and no name, into a history of its own."
        )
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
    outcomes = (each.outcomes if each.outcomes > 0 else None for each in Arrived.of_each(whole))
    return {
        str(label): Batch(*line)._replace(mixed_sums=own, outcomes=known)
        for label, line, own, known in zip(
            record.labels, lines, mixed.tolist(), outcomes, strict=True
        )
    }
