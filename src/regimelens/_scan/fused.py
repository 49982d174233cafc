"""Compiled loops that add |x|, x and x² to their groups in one pass. Loading them takes 0.3 s."""

from typing import Any

import numpy as np

from .._base import kernel, reordering_kernel
from .._stats import Floats

_SHORTEST_RUN = 16


class FusedAdder:
    """Adds a piece of rows to `sums`, whose second axis holds one sum or all three."""

    def __init__(self, lines: Any, weight: Floats | None, groups: int) -> None:
        self.lines, self.weight, self.edges = lines, weight, None
        opens = lines[1:] != lines[:-1]
        if weight is None and np.count_nonzero(opens) <= len(lines) // _SHORTEST_RUN:
            self.edges = np.r_[0, np.flatnonzero(opens) + 1, len(lines)]

    def __call__(self, x: Floats, sums: Floats) -> None:
        # Polars lends its memory read-only, which would otherwise be compiled for separately.
        x = x.view()
        x.flags.writeable = False
        if x.ndim == 2:
            _add_rows(x, self.lines, self.weight, sums)
        elif self.edges is None:
            _add_column(x, self.lines, self.weight, sums)
        else:
            _add_runs(x, self.lines, self.edges, sums)


@kernel
def _add_rows(x: Any, lines: Any, weight: Any, sums: Any) -> None:
    for i in range(len(x)):
        w = 1.0 if weight is None else weight[i]
        row, own = x[i], sums[lines[i]]
        for j in range(len(row)):
            own[0, j] += w * abs(row[j])
        if len(own) > 1:
            for j in range(len(row)):
                own[1, j] += w * row[j]
            for j in range(len(row)):
                own[2, j] += w * row[j] * row[j]


@kernel
def _add_column(x: Any, lines: Any, weight: Any, sums: Any) -> None:
    spread = sums.shape[1] > 1
    for i in range(len(x)):
        line, value = lines[i], x[i]
        weighed = value if weight is None else weight[i] * value
        sums[line, 0] += abs(weighed)
        if spread:
            sums[line, 1] += weighed
            sums[line, 2] += weighed * value


# Adding to one place again and again stalls the processor, so a run of one group is summed first.
@reordering_kernel
def _add_runs(x: Any, lines: Any, edges: Any, sums: Any) -> None:
    for run in range(len(edges) - 1):
        values, line = x[edges[run] : edges[run + 1]], lines[edges[run]]
        absolute = signed = squares = 0.0
        for i in range(len(values)):
            absolute += abs(values[i])
            signed += values[i]
            squares += values[i] * values[i]
        sums[line, 0] += absolute
        if sums.shape[1] > 1:
            sums[line, 1] += signed
            sums[line, 2] += squares
