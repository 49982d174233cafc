"""Sums by group of SHAP values that lie in memory, without copying them.

A sparse matrix with one entry per row, at the row's group, turns each sum into a matrix product.
Rows go through in pieces that fit the cache, on all cores.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from .._stats.moments import Bools, Floats, Ints, mean_of
from .base import Frame, as_frame
from .numbers import Numbers, Recipe, Request, Sums, check_groups, from_squares, most_groups
from .polars import PolarsEngine

_CELLS_AT_ONCE = 400_000
_ROWS_OF_A_COLUMN = 65_536
_SHORTEST_RUN = 16
_MOST_THREADS = 8


@dataclass(frozen=True)
class ArrayNumbers(Numbers):
    """`columns[j]` holds input j of every row of the frame, in the frame's order."""

    columns: Any
    recipe: Recipe

    def mark_complete(self, frame: Frame) -> Frame:
        complete = np.ones(len(self.columns[0]), dtype=bool)
        for index in self.recipe.inputs:
            complete &= self._finite(index)
        # The frame is materialised, since a streamed plan cannot take a column by position.
        rows = PolarsEngine().collect(frame).with_columns(complete=pl.Series(complete))
        return as_frame(rows.lazy())

    def count_missing(self, frame: Frame) -> dict[str, int]:
        return self.recipe.by_name(int(np.sum(~self._finite(j))) for j in self.recipe.inputs)

    def _finite(self, index: int) -> Bools:
        return np.isfinite(np.asarray(self.columns[index], dtype=np.float64))

    def reduce(self, frame: Frame, request: Request) -> Sums:
        engine = PolarsEngine()
        needed = {*request.by, *(name for _, name in request.tallies.values() if name)}
        rows = engine.collect(frame.select(*sorted(needed)))
        limit = most_groups(len(self.recipe.parts)) + 1
        groups = engine.aggregate(as_frame(rows.lazy()), request.by, request.terms(engine), limit)
        check_groups(len(groups), len(self.recipe.parts))
        groups = groups.sort(request.by)
        group = _group_of_each_row(rows, groups, request.by)
        weight = rows["weight"].to_numpy() if request.weighted else None

        def scan(centres: Floats | None) -> Sums:
            sums = self._scan(group, len(groups), weight, request.spread, centres)
            return Sums(groups, dict(zip(("absolute", "signed", "centred"), sums, strict=False)))

        sums = scan(None)
        if not request.spread or groups.is_empty():
            return sums
        centred = from_squares(sums, request.by)
        return centred or scan(mean_of(sums.matrices["signed"], sums.weight))

    def _scan(
        self, group: Ints, groups: int, weight: Floats | None, spread: bool, centres: Floats | None
    ) -> Floats:
        features = len(self.recipe.parts)
        step = max(_CELLS_AT_ONCE // features, 64) if self._row_major else _ROWS_OF_A_COLUMN

        @np.errstate(all="ignore")
        def work(starts: range) -> Floats:
            sums = np.zeros((3 if spread else 1, groups, features))
            for start in starts:
                piece = slice(start, start + step)
                own = group[piece]
                # With many groups, most are absent from a piece and need not be touched.
                lines: Any = slice(None)
                places, height = own, groups
                if groups > step // 2:
                    lines, places = np.unique(own, return_inverse=True)
                    height = len(lines)
                add = _adder(places, height, None if weight is None else weight[piece])
                for where, x in self._panels(piece):
                    scratch = np.abs(x)
                    sums[0, lines, where] += add(scratch)
                    if spread:
                        sums[1, lines, where] += add(x)
                        offset = x if centres is None else x - centres[own, where]
                        sums[2, lines, where] += add(np.square(offset, out=scratch))
            return sums

        return _on_all_cores(work, range(0, len(group), step), copies=groups * features)

    @cached_property
    def _row_major(self) -> bool:
        """Whether whole rows can be taken as they lie."""
        return (
            isinstance(self.columns, np.ndarray)
            and abs(self.columns.strides[0]) < abs(self.columns.strides[1])
            and self.recipe.parts == Recipe.plain(len(self.columns)).parts
        )

    def _panels(self, piece: slice) -> Iterator[tuple[Any, Floats]]:
        """The features of some rows: all at once, or one by one."""
        if self._row_major:
            yield slice(None), self._floats(self.columns[:, piece].T)
            return
        for index in range(len(self.recipe.parts)):
            yield (
                index,
                self.recipe.feature(index, lambda j: self._floats(self.columns[j][piece]), np.abs),
            )

    def _floats(self, values: Any) -> Floats:
        floats = np.asarray(values, dtype=np.float64)
        return np.where(np.isfinite(floats), floats, 0) if self.recipe.zero else floats


def _adder(group: Ints, groups: int, weight: Floats | None) -> Callable[[Floats], Any]:
    """A function that gives the weighted sum of its argument's rows by group."""
    rows = len(group)
    entries = np.ones(rows) if weight is None else weight
    pointers = np.arange(rows + 1, dtype=np.int32)
    scatter: Any = sparse.csc_array((entries, group, pointers), shape=(groups, rows))
    opens = group[1:] != group[:-1]
    if np.count_nonzero(opens) > rows // _SHORTEST_RUN:
        return lambda x: scatter @ x
    # Adding to one place again and again stalls the processor, so runs of a group are summed first.
    starts = np.r_[0, np.flatnonzero(opens) + 1]

    def add(x: Floats) -> Any:
        if x.ndim > 1:
            return scatter @ x
        runs = np.add.reduceat(x if weight is None else x * weight, starts)
        return np.bincount(group[starts], runs, groups)

    return add


def _group_of_each_row(rows: pl.DataFrame, groups: pl.DataFrame, by: Sequence[str]) -> Ints:
    keys = groups[by[0]]
    if len(by) == 1 and keys.dtype.is_integer() and keys.to_list() == list(range(len(keys))):
        return rows[by[0]].cast(pl.Int32).to_numpy()
    numbered = groups.lazy().select(by).with_row_index("group")
    joined = rows.lazy().join(numbered, on=by, how="left", nulls_equal=True, maintain_order="left")
    return joined.select(pl.col("group").cast(pl.Int32)).collect()["group"].to_numpy()


def _on_all_cores(work: Callable[[range], Floats], starts: range, copies: int) -> Floats:
    """Split the work the same way every time, so that a repeated call adds in the same order."""
    affordable = max(10_000_000 // max(copies, 1), 1)
    threads = min(os.cpu_count() or 1, _MOST_THREADS, affordable, len(starts))
    if threads <= 1:
        return work(starts)
    with ThreadPoolExecutor(threads) as pool, np.errstate(all="ignore"):
        return np.asarray(sum(pool.map(work, [starts[i::threads] for i in range(threads)])))
