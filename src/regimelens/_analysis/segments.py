"""The records of some of a summary's rows, picked by the columns that were given as `by`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base import RegimelensError, listing, option, warn
from .._sums import Level, Record, Segmentation, cells_with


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


def rows_by_cell(record: Record, regime: int) -> dict[frozenset[tuple[str, Level]], int]:
    """How many rows one regime has in each cell, whatever the order of the columns."""
    by, lines = record.by, record.margins[0].lines
    if by is None or lines.cell is None:
        return {}
    own = lines.regime == regime
    rows, names = np.bincount(lines.cell[own], lines.rows[own]), [x.lower() for x in by.columns]
    return {
        frozenset(zip(names, by.cells[at], strict=True)): int(rows[at])
        for at in np.flatnonzero(rows).tolist()
    }
