"""Pooling regimes into larger ones, without the rows."""

from bisect import bisect_right
from collections.abc import Hashable, Mapping
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from numbers import Real
from typing import Any

import numpy as np

from .._base.errors import RegimelensError, counted, listing, option, warn
from .._engines.series import is_missing
from .._plan.columns import refuse_duplicates
from .._plan.schema import DAY
from .._plan.spans import Periods, as_number
from .._sums.calendar import EPOCH, Period, dated_calendar, first_times, last_times
from .._sums.record import Margin, Record
from .._words.sentences import left_out
from .analysis import Analysis

_OUTSIDE = object()
# Far from 1970, a float would round a day's last microsecond into the next day.
_LAST_SECOND = time(23, 59, 59)
# Periods so short that their rows share a shock, and that a larger one holds several of.
_SHORT = {"1d": "day", "1w": "week"}


def regrouped(analysis: Analysis, regimes: Any) -> Record:
    """The record with its regimes pooled by a mapping of labels, or by periods."""
    record = analysis.record
    if isinstance(regimes, Periods):
        labels = _by_period(record, regimes)
    elif isinstance(regimes, Mapping):
        labels = _by_mapping(analysis, regimes)
    else:
        raise RegimelensError(
            f"regroup takes a dict from old label to new, or periods(...); got {regimes!r:.60}."
        )
    kept = [place for place, x in enumerate(labels) if x is not _OUTSIDE]
    if len({labels[place] for place in kept}) < len(kept):
        record = _as_time_series(record, "1d", "1w")
    elif isinstance(regimes, Periods):
        record = _as_time_series(record, "1d")
    if len(kept) < len(labels):
        rows = int(record.moments.rows.sum())
        record = record.only(kept)
        outside = rows - int(record.moments.rows.sum())
        record = replace(record, dropped=record.dropped + outside)
        warn(f"Dropped {counted(outside, 'row')} with a time outside every period.")
    pooled = record.relabelled([labels[place] for place in kept])
    if bare := [x for x, has in zip(pooled.labels, pooled.present, strict=True) if not has.any()]:
        raise RegimelensError(
            f"No feature is in all the rows of {listing(bare)}. Cut the regimes where the features "
            "change."
        )
    if partial := left_out(pooled):
        warn(" ".join(partial))
    return pooled


def _by_mapping(analysis: Analysis, regimes: Mapping[Any, Any]) -> list[Any]:
    """A key may be a label as text. Keys that are no regime do no harm, as all must have one."""
    by_name = {str(old): new for old, new in regimes.items()}
    both = zip(analysis.record.labels, analysis.names, strict=True)
    labels = [regimes.get(label, by_name.get(name)) for label, name in both]
    if lacking := [x for x, new in zip(analysis.names, labels, strict=True) if is_missing(new)]:
        raise RegimelensError(
            f"The regimes {listing(lacking)} have no new label. Give each one, if only its own."
        )
    if odd := [new for new in labels if not isinstance(new, Hashable)]:
        raise RegimelensError(f"A new label is a single value, not {odd[0]!r:.40}.")
    refuse_duplicates(set(labels), "labels, once written as text")
    return labels


def _by_period(record: Record, periods: Periods) -> list[Any]:
    """The period of each regime's first time."""
    zone = periods.zone or UTC
    dated = periods.every is not None or any(isinstance(end, date) for end in periods.bounds)
    if dated and (calendar := dated_calendar(record.labels)):
        # A label is a day in the zone of the scan, which the first time, in UTC, may not be.
        firsts = [as_number(period.first, zone) for period in calendar]
        lasts = [
            as_number(datetime.combine(period.last, _LAST_SECOND), zone) for period in calendar
        ]
    else:
        firsts, lasts = _times(record, dated=dated, open_ended=not (dated or periods.bounds))
    edges = periods.edges(zone)
    starts = [edge.start for edge in edges]

    def label(at: float) -> Any:
        if periods.every:
            moment = datetime.fromtimestamp(0, UTC) + timedelta(microseconds=at)
            return Period.containing(moment.astimezone(zone).date(), periods.every).label
        edge = edges[bisect_right(starts, at) - 1]
        if edge.start <= at < edge.stop:
            return edge.span.label
        return _OUTSIDE if periods.outside in ("raise", "drop") else periods.outside

    labels = [label(first) for first in firsts]
    outside = [old for old, new in zip(record.labels, labels, strict=True) if new is _OUTSIDE]
    if outside and (periods.outside == "raise" or len(outside) == len(labels)):
        raise RegimelensError(
            f"The regimes {listing(outside, 4)} begin outside every period. Widen the periods, or "
            f"give them {option('outside', 'drop')} or "
            f"{option('outside', 'some label', flag='--outside LABEL')}."
        )
    ends = zip(record.labels, labels, map(label, lasts), strict=True)
    _check_split([old for old, first, last in ends if first != last])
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


def _as_time_series(record: Record, *lengths: str) -> Record:
    """Make each period of such a length a block of time, if there are none."""
    calendar = dated_calendar(record.labels)
    if record.margins[0].in_time or not calendar or calendar[0].every not in lengths:
        return record
    if (starts := record.starts) is None:
        starts = np.array([float((period.first - EPOCH).days * DAY) for period in calendar])
    blocks = replace(record.moments.pooled(), block=starts, width=np.zeros(len(starts)))
    periods = Margin("timestamps", _SHORT[calendar[0].every], blocks)
    clusters = [margin for margin in record.margins if margin.basis != "rows"]
    return replace(record, margins=[periods, *clusters], starts=starts)
