"""Search a lazy table for a label that a model knows."""

from collections.abc import Hashable, Sequence
from typing import Any

import narwhals.stable.v2 as nw

from .._engines import Table
from .._plan import NUMERIC


def find_label(
    table: Table, inputs: Sequence[int], index: int, labels: list[Hashable]
) -> nw.Series[Any]:
    """One cell of an input: with one of these labels if any has, or else any that is not null."""
    cell = nw.col("cell")
    if table.kind(inputs[index]) in NUMERIC:
        known = cell.cast(nw.Float64).is_in(
            [float(x) for x in labels if isinstance(x, int | float)]
        )
    else:
        known = cell.cast(nw.String).is_in([str(label) for label in labels])
    cells = table.load({"cell": inputs[index]}).drop_nulls().with_columns(known=known)
    found = table.engine.collect(cells.top_k(1, by="known"))
    return nw.from_native(found["cell"], series_only=True)
