"""Quantities as columns of the stored table, which has a line for each block and feature.

A sum per block repeats on the block's lines. Sums by bin are a JSON list on the line of their
feature. Null is a sum that is not known.
"""

import json

import numpy as np
import polars as pl

from .._stats import Floats, Moments, Summed
from .quantities import CUT_BOUND, OF_DRAWS, UNREPORTED, Quantity, storable, with_companions


def written_quantities(moments: Moments) -> dict[str, pl.Series]:
    """The column of each quantity that these blocks have."""
    summed = [each for each in storable() if each.summed in moments.sums]
    wanted = with_companions([UNREPORTED, CUT_BOUND, *summed])
    moments = moments.including([each.summed for each in wanted])
    columns = {}
    for quantity in wanted:
        sums = moments.reported if quantity is UNREPORTED else moments.of(quantity.name)
        columns[quantity.column] = _column(quantity, sums, moments)
    return columns


def _column(quantity: Quantity, sums: Floats, moments: Moments) -> pl.Series:
    if quantity.shape == "block":
        sums = np.repeat(sums, moments.features, axis=1)
    if quantity.shape in ("block", "feature"):
        return pl.Series(values=sums.ravel(), nan_to_null=True)
    ends = np.cumsum(np.bincount(moments.owners(quantity)))[:-1]
    lists = [json.dumps(own.tolist()) for line in sums for own in np.split(line, ends)]
    return pl.Series(values=lists, dtype=pl.String)


def read_quantities(
    lines: pl.DataFrame, features: int
) -> tuple[dict[Summed, Floats], tuple[int, ...]]:
    """The sums of lines that are sorted by block and feature, and each feature's number of bins."""
    sums: dict[Summed, Floats] = {}
    bins: tuple[int, ...] = ()
    for quantity in storable():
        if quantity.column not in lines or lines[quantity.column].is_null().all():
            continue
        column = lines[quantity.column]
        if quantity.shape in ("block", "feature"):
            if quantity in OF_DRAWS:
                column = column.fill_null(0)
            matrix = column.cast(pl.Float64).to_numpy(writable=True).reshape(-1, features)
            sums[quantity.summed] = matrix[:, :1] if quantity.shape == "block" else matrix
            continue
        lists = [json.loads(text) for text in column]
        sums[quantity.summed] = np.hstack(lists, dtype=float).reshape(len(lines) // features, -1)
        if quantity.shape == "bin":
            bins = tuple(map(len, lists[:features]))
    # The table counts the rows that report a feature, and a record those that do not.
    rows = lines["n_rows"].to_numpy().reshape(-1, features)
    sums[UNREPORTED.summed] = rows - sums[UNREPORTED.summed]
    if not sums[UNREPORTED.summed].any():
        del sums[UNREPORTED.summed], sums[CUT_BOUND.summed]
    return sums, bins
