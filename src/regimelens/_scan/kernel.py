"""Sums by group of SHAP values that lie in memory, without copying them.

Rows go through in pieces that fit the cache, on all cores. A large table takes the compiled
loops of `fused`; a small one is done before they could be loaded. This is a fast path for the sums
of `WITH_SPREAD` and of the score.
"""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
from scipy import sparse

from .._engines import Frame, PolarsEngine
from .._plan import Input, WideValues
from .._stats import Floats, mean_of
from .._sums import ABSOLUTE, CENTRED, SIGNED, WITH_SPREAD
from .input_sums import beside
from .products import Multiplier, can_multiply, team_of
from .query import sum_inputs
from .score_kernel import ScoreSums
from .sums import Grouping, Sums, Values, aggregate, compose, from_squares

COMPILED_FROM = 20_000_000
_CELLS_AT_ONCE = 400_000
_ROWS_OF_A_COLUMN = 131_072
_ROWS_TO_MULTIPLY = 16_384
_MOST_THREADS = 8
_ENGINE = PolarsEngine()


@dataclass(frozen=True)
class ArrayValues(Values):
    """`columns[j]` holds number j of every row of the frame, in the frame's order."""

    columns: Any
    wide: WideValues
    zero: bool
    summed_inputs: Sequence[Input] = field(default=(), kw_only=True)

    def mark_complete(self, frame: Frame) -> Frame:
        complete = np.ones(len(self.columns[0]), dtype=bool)
        for place in self.wide.names:
            complete &= np.isfinite(self.columns[place].__array__())
        # The frame is materialised, since a streamed plan cannot take a column by position.
        rows = _ENGINE.collect(frame).with_columns(complete=pl.Series(complete))
        return nw.from_native(rows.lazy())

    def count_missing(self, frame: Frame) -> Sequence[tuple[str, int]]:
        return [
            (name, int(np.sum(~np.isfinite(self.columns[place].__array__()))))
            for place, name in self.wide.names.items()
        ]

    def reduce(self, frame: Frame, grouping: Grouping) -> Sums:
        sums = self._of_values(frame, grouping._replace(of_inputs=()))
        if not self.summed_inputs or sums.groups.is_empty():
            return sums
        return beside(sums, sum_inputs(_ENGINE, frame, grouping, self.summed_inputs), grouping)

    def _of_values(self, frame: Frame, grouping: Grouping) -> Sums:
        rows = _ENGINE.collect(frame.select(*grouping.columns)).lazy()
        groups = aggregate(_ENGINE, nw.from_native(rows), grouping, len(self.wide.features))
        if groups.is_empty():
            return Sums(groups)
        groups = groups.sort(grouping.by)
        fingerprint = _ENGINE.term("fingerprint", *grouping.by)
        known = groups.select(fingerprint).to_series()
        line = fingerprint.replace_strict(known, range(len(known)), return_dtype=pl.UInt32)
        placed = rows.select([line, "weight"] if grouping.weighted else line).collect(
            engine="streaming"
        )
        # A row has a line in each margin.
        count = len(self.columns[0])
        lines, *weight = (np.ascontiguousarray(x.to_numpy().reshape(count, -1).T) for x in placed)
        spread = list(grouping.quantities) != [ABSOLUTE]
        work = _Work(self, lines, weight[0][0] if weight else None, len(groups), spread)

        names = [quantity.name for quantity in WITH_SPREAD]
        scores = self._score_sums(rows, groups, grouping)
        usual, matrices = work.run(scores=scores)
        if scores and scores.multiplier:
            groups = scores.multiplier.beside(groups, grouping)
        sums = Sums(groups, dict(zip(names, usual, strict=False)) | matrices)
        if quick := from_squares(sums, grouping, grouping.centred):
            return quick
        usual, _ = work.run(centres=mean_of(sums.matrices[SIGNED.name], sums.weight))
        return Sums(groups, sums.matrices | {CENTRED.name: usual[2]})

    def _score_sums(
        self, rows: pl.LazyFrame, groups: pl.DataFrame, grouping: Grouping
    ) -> ScoreSums | None:
        if (scoring := grouping.scoring) is None:
            return None
        names, count = [*scoring.columns, *["weight"] * grouping.weighted], len(self.wide.features)
        # A row comes once for each margin.
        roles = rows.select(names).gather_every(2 if "margin" in grouping.by else 1).collect()
        multiplies = grouping.has_outcomes and can_multiply(count, in_numpy=True)
        return ScoreSums(
            scoring,
            [each for each in grouping.quantities if each.of_score],
            roles.to_dict(),
            Multiplier(count) if multiplies else None,
            groups.select(team_of(grouping)).to_series().to_numpy(),
        )


@dataclass(frozen=True)
class _Work:
    """One pass over the values. `lines` has each row's group, for each margin."""

    values: ArrayValues
    lines: Any
    weight: Floats | None
    groups: int
    spread: bool

    def run(
        self, centres: Floats | None = None, scores: ScoreSums | None = None
    ) -> tuple[Floats, dict[str, Floats]]:
        """Σw|x| and, for the spread, Σwx and Σwx²: of x less its group's centre, if given.

        The sums of any `scores` come second.
        """
        columns, features = self.values.columns, list(self.values.wide.features.values())
        rows, count = len(columns[0]), len(features)
        by_row = (
            isinstance(columns, np.ndarray)
            and abs(columns.strides[0]) < abs(columns.strides[1])
            and features == [[[j]] for j in range(len(columns))]
        )
        step = max(_CELLS_AT_ONCE // count, 64) if by_row else _ROWS_OF_A_COLUMN
        needs_values = bool(scores and scores.scoring.outcome)
        if needs_values:
            step = max(_CELLS_AT_ONCE // count, _ROWS_TO_MULTIPLY)
        adder: Any = _ProductAdder
        if rows * count >= COMPILED_FROM:
            from .fused import FusedAdder as adder
        depth = 3 if self.spread else 1

        @np.errstate(all="ignore")
        def part(starts: range) -> tuple[Floats, dict[str, Floats]]:
            # Each adder writes to neighbouring cells.
            sums = np.zeros((self.groups, depth, count) if by_row else (count, self.groups, depth))
            matrices = scores.of_no_rows(self.groups, count) if scores else {}
            for start in starts:
                piece = slice(start, start + step)
                weight = None if self.weight is None else self.weight[piece]
                margins = self.lines[:, piece]
                adders = [adder(lines, weight, self.groups) for lines in margins]
                total, kept = np.zeros(margins.shape[1]), []
                for where, x in self._panels(piece, by_row=by_row):
                    for add, lines in zip(adders, margins, strict=True):
                        add(x if centres is None else x - centres[lines, where], sums[where])
                    if scores:
                        total += np.einsum("ij->i", x) if by_row else x
                        kept += [x] * needs_values
                if scores:
                    values = kept and (kept[0] if by_row else np.array(kept).T.copy())
                    scores.add(matrices, piece, margins, total, values)
            return sums.transpose((1, 0, 2) if by_row else (2, 1, 0)), matrices

        # The work is split the same way every time, so that a repeated call adds in the same order.
        starts = range(0, rows, step)
        affordable = max(10_000_000 // (self.groups * count), 1)
        threads = min(os.cpu_count() or 1, _MOST_THREADS, affordable, len(starts))
        if threads == 1:
            return part(starts)
        with ThreadPoolExecutor(threads) as pool, np.errstate(all="ignore"):
            parts = list(pool.map(part, [starts[i::threads] for i in range(threads)]))
            matrices = scores.merged([own for _, own in parts]) if scores else {}
            return np.asarray(sum(own for own, _ in parts)), matrices

    def _panels(self, piece: slice, *, by_row: bool) -> Iterator[tuple[Any, Floats]]:
        """The features of some rows: all at once if they lie row by row, else one by one."""
        columns, zero = self.values.columns, self.values.zero

        def floats(values: Any) -> Floats:
            floats = np.ascontiguousarray(values.__array__(), dtype=np.float64)
            return np.where(np.isfinite(floats), floats, 0) if zero else floats

        if by_row:
            yield slice(None), floats(columns[:, piece].T)
            return
        for index, parts in enumerate(self.values.wide.features.values()):
            yield index, compose(parts, lambda place: floats(columns[place][piece]), np.abs)


class _ProductAdder:
    """A sparse matrix with one entry per row, at the row's group, turns each sum into a product."""

    def __init__(self, lines: Any, weight: Floats | None, groups: int) -> None:
        entries = np.ones(len(lines)) if weight is None else weight
        pointers = np.arange(len(lines) + 1)
        self.scatter: Any = sparse.csc_array((entries, lines, pointers), (groups, len(lines)))

    def __call__(self, x: Floats, sums: Floats) -> None:
        sums[:, 0] += self.scatter @ np.abs(x)
        if sums.shape[1] > 1:
            sums[:, 1] += self.scatter @ x
            sums[:, 2] += self.scatter @ np.square(x)
