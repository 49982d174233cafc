"""What a history holds once rows are added to it, so that none is lost or counted twice."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from .._base import MAX_REGIMES, RegimelensError, counted, listing, option
from .._sums import (
    Period,
    Record,
    calendar_of,
    check_comparable,
    merging,
    offset_at,
    repeated,
    totals_of,
)
from .batches import Batch, Contents
from .segments import rows_by_cell


class Revision(NamedTuple):
    """What a history is to hold.

    Attributes:
        contents: All its periods, with their totals; None if none are left.
        blocks: The whole record of the periods that are new or have other sums, if any do.
    """

    contents: Contents | None
    blocks: Record | None = None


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

    Equal sums change nothing, unless they come with more outcomes. Other sums for a stored period
    are added to it if they are `late`, take its place if they are not, and are refused if nobody
    says which. `blocks_of` reads the blocks of stored periods, which only late rows need.
    """
    if stored is None:
        batches = _numbered(new, run=1, recent=())
        return Revision(Contents(totals_of(new.record), batches), new.record)
    merging.check_fit(stored.record, new.record)
    check_comparable([*stored.record.origins, *new.record.origins])
    _check_apart(stored, new, late)
    _check_zone(stored, new, late)
    updated = new.only({name for name in new.batches if _knows_more(stored, new, name, late)})
    revision = _with_other_rows(stored, new, late, blocks_of)
    if updated is None:
        return revision
    contents, blocks = revision or Revision(stored)
    assert contents is not None
    totals = contents.totals_with(updated.record)
    marked = {
        name: [batch._replace(updated=stored.next_run) for batch in stored.batches[name]]
        for name in updated.batches
    }
    return Revision(
        Contents(totals, contents.batches | marked, contents.superseded),
        merging.added_up([blocks, updated.record]) if blocks else updated.record,
    )


def _knows_more(stored: Contents, new: Contents, name: str, late: bool | None) -> bool:
    """Whether these are a stored period's rows, whose outcomes or inputs are to be taken."""
    (batch,) = new.batches[name]
    if (held := stored.holding(name, batch)) is None:
        return False
    before, now = stored.arrived[name], new.arrived[name]
    if batch.equals(stored.wholes[name]):
        if late is False:
            return _has_same_origin(stored, new, name) and not now.equals(before)
        return now.adds_to(before, name)
    if late is not False and now.outcomes > (held.outcomes or 0):
        raise RegimelensError(
            f"These rows bring more outcomes, but are only some of those stored for {name!r}. "
            "Nothing was changed. Give all the period's rows at once."
        )
    return False


def _has_same_origin(stored: Contents, new: Contents, name: str) -> bool:
    """Whether a period's values were made alike in both, and its rows are in the same segments."""
    before, now = (
        (x.record.origins[x.places[name]], rows_by_cell(x.record, x.places[name]))
        for x in (stored, new)
    )
    return before == now


def _with_other_rows(
    stored: Contents,
    new: Contents,
    late: bool | None,
    blocks_of: Callable[[Collection[str]], Record],
) -> Revision | None:
    """The same for the rows that are not stored."""

    def is_stored(name: str, batch: Batch) -> bool:
        if late is False and name in stored.batches:
            return batch.equals(stored.wholes[name]) and _has_same_origin(stored, new, name)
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
    totals = stored.totals_with(blocks)
    earlier = {name: own for name, own in stored.batches.items() if late or name not in again}
    recent = _recent(stored, fresh, Contents(totals, _joined(earlier, fresh.batches)))
    batches = _joined(earlier, _numbered(fresh, stored.next_run, recent))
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
                else f"Use the stored labels, and give segments as {option('by')}"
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
