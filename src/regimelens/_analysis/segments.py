"""The records of some of a summary's rows, picked by the columns that were given as `by`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from .._base import RegimelensError, listing, option, warn
from .._stats import Bools
from .._sums import Level, Record, Segmentation, as_level, cells_with, forwards, period_key, series


class Segment(NamedTuple):
    """The rows that have some levels, each given with the name of its column."""

    levels: tuple[tuple[str, Level], ...]

    @classmethod
    def of(cls, by: Segmentation, numbers: Iterable[tuple[int, int]]) -> Self:
        """From the numbers of the columns and of their levels."""
        return cls(tuple((by.columns[column], by.levels[column][at]) for column, at in numbers))

    def cells(self, by: Segmentation) -> Bools:
        """Its cells."""
        return cells_with(by, dict(self.levels))


def segmentation_of(record: Record) -> Segmentation:
    """Refuse a record that has no segments."""
    if record.by is None:
        raise RegimelensError(
            f"This summary has no segments. Summarise the rows with {option('by')}."
        )
    return record.by


def segment_of(record: Record, levels: Mapping[str, Any]) -> Record:
    """The record of `Summary.segment`."""
    by = segmentation_of(record)
    if not levels:
        raise RegimelensError(f"Give a level of one of {listing(by.columns)}, as a keyword.")
    chosen, lines = cells_with(by, levels), record.margins[0].lines
    own = record.of_cells(chosen)
    with_rows = (record.labels[at] for at in np.unique(lines.regime[chosen[lines.cell]]))
    kept = set(own.labels if own else ())
    weightless = [label for label in with_rows if label not in kept]
    if own is None:
        raise RegimelensError(
            "No rows have all of these levels, or none that has weight and was in the sample."
        )
    if weightless:
        warn(
            f"Left out {listing(weightless, 4)}, where this segment's rows have no weight or were "
            "not in the sample."
        )
    return own


def _period_among_keys(record: Record) -> int | None:
    """Which key is the period, if the others tell several series apart."""
    if len(record.keys) == 1 or record.has_versions or len(series(record)) == 1:
        return None
    return period_key(record)


def period_names(record: Record) -> dict[str, str]:
    """For each label as text, the one that it has in `by_period`."""
    period, names = _period_among_keys(record), map(str, record.labels)
    own = record.labels if period is None else [regime[period] for regime in record.regimes]
    return dict(zip(names, map(str, own), strict=True))


def by_period(record: Record) -> Record:
    """Of regimes such as region × day, the record whose regimes are days, by region."""
    if (period := _period_among_keys(record)) is None:
        return record
    margins, by = [], record.by
    for margin in record.margins:
        lines, found = margin.lines, {}
        for at, key in enumerate(record.keys):
            if at != period:
                values = [as_level(regime[at]) for regime in record.regimes]
                found[key.name or f"key {at + 1}"] = values, lines.regime
        for at, name in enumerate(record.by.columns if record.by else ()):
            assert record.by is not None
            found[name] = record.by.levels[at], record.by.codes[lines.cell, at]
        by, cell = Segmentation.of(found)
        margins.append(replace(margin, lines=replace(lines, cell=cell)))
    periods = [(regime[period],) for regime in record.regimes]
    pooled = replace(record, margins=margins, by=by).relabelled(periods)
    return forwards(replace(pooled, keys=[record.keys[period]]))


def rows_by_cell(record: Record, regime: int) -> dict[frozenset[tuple[str, Level]], int]:
    """How many rows one regime has in each cell, whatever the order of the columns."""
    by, lines = record.by, record.margins[0].lines
    if by is None or lines.cell is None:
        return {}
    own = lines.regime == regime
    rows = np.bincount(lines.cell[own], lines.rows[own])
    cells = {at: Segment.of(by, enumerate(by.codes[at])) for at in np.flatnonzero(rows).tolist()}
    return {frozenset(cell.levels): int(rows[at]) for at, cell in cells.items()}
