"""Pooling regimes into larger ones, without the rows."""

from bisect import bisect_right
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta, tzinfo
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._base import RegimelensError, counted, listing, option, warn
from .._engines import is_missing
from .._plan import Periods, refuse_duplicates
from .._sums import (
    Key,
    Margin,
    Period,
    Record,
    as_number,
    as_regime,
    check_distinct,
    dated_calendar,
    first_times,
    label_of,
    last_times,
    period_key,
    stored_zone,
    zone_name,
)

_OUTSIDE = object()
# Periods of up to so many days are so short that their rows share a shock, and that a larger one
# holds several of them.
_SHORT = 7
_BLOCK_NAMES = {"1h": "hour", "1d": "day", "1w": "week"}


def regrouped(record: Record, regimes: Any) -> Record:
    """The record with its regimes pooled by a mapping of labels, or by periods."""
    # A calendar is read from the period alone, and the other keys stay as they are.
    period = _period_to_regroup(record, regimes)
    periods = [regime[period] for regime in record.regimes] if period is not None else record.labels
    keys = list(record.keys)
    if isinstance(regimes, Periods):
        assert period is not None
        zones = _zones(keys[period], periods, regimes)
        labels = _by_period(record, periods, regimes, zones)
        new = [
            as_regime([*old[:period], label, *old[period + 1 :]])
            for old, label in zip(record.regimes, labels, strict=True)
        ]
        keys[period] = keys[period]._replace(kind="period", zone=zones.stored)
    elif isinstance(regimes, Mapping):
        labels = _by_mapping(record, regimes)
        same_keys = all(isinstance(x, tuple) and len(x) == len(keys) > 1 for x in labels)
        new = [as_regime(label) if same_keys else (label,) for label in labels]
    else:
        raise RegimelensError(
            f"regroup takes a dict from old label to new, or periods(...); got {regimes!r:.60}."
        )
    record = replace(record, keys=keys)
    kept = [place for place, label in enumerate(labels) if label is not _OUTSIDE]
    check_distinct([new[place] for place in kept])
    if len({new[place] for place in kept}) < len(kept):
        record = _as_time_series(record, periods, most_days=_SHORT)
    elif isinstance(regimes, Periods):
        record = _as_time_series(record, periods, most_days=1)
    if len(kept) < len(labels):
        rows = int(record.moments.rows.sum())
        record = record.only(kept)
        outside = rows - int(record.moments.rows.sum())
        record = replace(record, dropped=record.dropped + outside)
        warn(f"Dropped {counted(outside, 'row')} with a time outside every period.")
    pooled = record.relabelled([new[place] for place in kept])
    if bare := [x for x, has in zip(pooled.labels, pooled.present, strict=True) if not has.any()]:
        raise RegimelensError(
            f"No feature is in all the rows of {listing(bare)}. Cut the regimes where the features "
            "change."
        )
    return pooled


def _period_to_regroup(record: Record, regimes: Any) -> int | None:
    if len(record.keys) == 1:
        return 0
    if not isinstance(regimes, Periods):
        return None
    if (period := period_key(record)) is None:
        raise RegimelensError(
            f"No key of regimes such as {record.labels[0]!r} names a period, so periods would "
            "pool their segments. Regroup by a dict of labels."
        )
    return period


def _by_mapping(record: Record, regimes: Mapping[Any, Any]) -> list[Any]:
    """A key may be a label as text. Keys that are no regime do no harm, as all must have one."""
    by_name = {str(old): new for old, new in regimes.items()}
    by_name |= {label_of(as_regime(old)): new for old, new in regimes.items() if _is_compound(old)}
    names = [str(label) for label in record.labels]
    labels = [regimes.get(label, by_name.get(str(label))) for label in record.labels]
    if lacking := [x for x, new in zip(names, labels, strict=True) if is_missing(new)]:
        raise RegimelensError(
            f"The regimes {listing(lacking)} have no new label. Give each one, if only its own."
        )
    if odd := [new for new in labels if not isinstance(new, Hashable)]:
        raise RegimelensError(f"A new label is a single value, not {odd[0]!r:.40}.")
    refuse_duplicates(set(labels), "labels, once written as text")
    return labels


def _is_compound(label: Any) -> bool:
    return isinstance(label, tuple) and len(label) > 1


def _calendar(old: Sequence[Any]) -> list[Period] | None:
    """Each regime's period. Several segments may have the same one."""
    distinct = list(dict.fromkeys(old))
    if (calendar := dated_calendar(distinct)) is None:
        return None
    period_of = dict(zip(distinct, calendar, strict=True))
    return [period_of[label] for label in old]


class _Zones(NamedTuple):
    """The zone in which old labels are read, that of the new periods, and what their key keeps."""

    old: tzinfo
    new: tzinfo
    stored: str | None


def _zones(key: Key, old: Sequence[Any], periods: Periods) -> _Zones:
    """Hours may be pooled by the calendar of another zone. Days stay those of the scan's zone."""
    calendar, zone = _calendar(old), periods.zone or UTC
    if calendar and calendar[0].days < 1 and key.zone:
        scanned = stored_zone(key.zone)
        return _Zones(scanned, periods.zone or scanned, zone_name(periods.zone or scanned))
    if not calendar and periods.every and (periods.zone or key.zone):
        return _Zones(zone, zone, zone_name(zone))
    return _Zones(zone, zone, key.zone)


def _by_period(record: Record, old: Sequence[Any], periods: Periods, zones: _Zones) -> list[Any]:
    """The period of each regime's first time."""
    zone = zones.new
    dated = periods.every is not None or any(isinstance(end, date) for end in periods.bounds)
    if dated and (calendar := _calendar(old)):
        # A label is a day in the zone of the scan, which the first time, in UTC, may not be.
        firsts = [as_number(period.start, zones.old) for period in calendar]
        lasts = [as_number(period.end, zones.old) for period in calendar]
    else:
        firsts, lasts = _times(record, dated=dated, open_ended=not (dated or periods.bounds))
    edges = periods.edges(zone)
    starts = [edge.start for edge in edges]

    def label(at: float) -> Any:
        if periods.every:
            moment = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=at)
            return Period.containing(moment.astimezone(zone), periods.every).label
        edge = edges[bisect_right(starts, at) - 1]
        if edge.start <= at < edge.stop:
            return edge.span.label
        return _OUTSIDE if periods.outside in ("raise", "drop") else periods.outside

    labels = [label(first) for first in firsts]
    outside = [x for x, new in zip(record.labels, labels, strict=True) if new is _OUTSIDE]
    if outside and (periods.outside == "raise" or len(outside) == len(labels)):
        raise RegimelensError(
            f"The regimes {listing(outside, 4)} begin outside every period. Widen the periods, or "
            f"give them {option('outside', 'drop')} or "
            f"{option('outside', 'some label', flag='--outside LABEL')}."
        )
    ends = zip(record.labels, labels, map(label, lasts), strict=True)
    _check_split([regime for regime, first, last in ends if first != last])
    return labels


def _times(record: Record, *, dated: bool, open_ended: bool) -> tuple[list[float], list[float]]:
    firsts, basis = first_times(record), record.margins[0].basis
    if firsts is None:
        raise RegimelensError(
            "This summary has no times, so periods cannot apply. Summarise the rows with "
            f"{option('time')}, or regroup by a dict of labels."
        )
    numeric = basis == "numbers" or (record.starts is None and isinstance(record.labels[0], Real))
    if not open_ended and (numeric if dated else basis == "timestamps"):
        needed, held = ("dates", "numbers") if dated else ("numbers", "dates")
        raise RegimelensError(f"These periods need {needed}, but the summary's times are {held}.")
    return firsts.tolist(), last_times(record, firsts).tolist()


def _check_split(split: list[Any]) -> None:
    if split:
        raise RegimelensError(
            f"The regimes {listing(split, 4)} each reach over several of these periods, and a "
            "summary cannot be cut finer. Regroup shorter periods, such as days, or summarise the "
            "rows again."
        )


def _as_time_series(record: Record, old: Sequence[Any], *, most_days: float) -> Record:
    """Make each period that is so short a block of time, if there are none."""
    calendar = _calendar(old)
    if record.margins[0].in_time or not calendar or calendar[0].days > most_days:
        return record
    if (starts := record.starts) is None:
        starts = np.array([as_number(period.start, UTC) for period in calendar])
    whole = record.margins[0].lines.pooled(by_cell=True)
    blocks = replace(whole, block=starts[whole.regime], width=np.zeros(len(whole.regime)))
    periods = Margin("timestamps", _BLOCK_NAMES.get(calendar[0].every, "period"), blocks)
    clusters = [margin for margin in record.margins if margin.basis != "rows"]
    return replace(record, margins=[periods, *clusters], starts=starts)
