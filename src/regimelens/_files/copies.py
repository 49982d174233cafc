"""Rows that stand in two files: a copy in any format or order, or exports that overlap.

Rows may also be equal by nature, as a small tree's SHAP values are. So each file's first rows are
looked for in the others, and only patterns that chance does not make are refused.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from hashlib import sha256
from typing import NamedTuple

import polars as pl

from .._base import RegimelensError
from . import dates
from .agreement import StackedColumn
from .options import ReadOptions
from .rows import FileRows

_FIRST_ROWS = 10
# With no more different rows or numbers than this, two files may agree by chance.
_FEW = 5


class _Ends(NamedTuple):
    """The hashes of a file's first rows and of its last one, and whether they are varied."""

    first: tuple[int, ...]
    last: int | None
    varied: bool


def refuse_copies(files: Sequence[FileRows], options: ReadOptions) -> None:
    """Raise if two files, whose columns have the same names and types, share rows."""
    schema = files[0].rows.collect_schema()
    dated = [
        position
        for position, dtype in enumerate(schema.dtypes())
        if dtype == pl.String and dates.holds_dates(files[0].rows, position, options.date_format)
    ]
    # A copy may spell its dates in another way. Reading them is slow, so that comes last.
    frames = [file.rows for file in files]
    pair = _sharing_rows([frame.drop(pl.nth(dated)) for frame in frames] if dated else frames)
    if pair and dated:
        for position in dated:
            name = schema.names()[position]
            column = StackedColumn(name, position, files, [pl.String] * len(files), options)
            with suppress(RegimelensError):
                times = zip(frames, column.as_times(), strict=True)
                frames = [frame.with_columns(cells.alias(name)) for frame, cells in times]
        pair = _sharing_rows(frames)
    if pair:
        one, other = (files[at].name for at in sorted(pair))
        raise RegimelensError(
            f"{one!r} and {other!r} hold some of the same rows, which would count twice. Leave the "
            "copy out. If they are different rows, add a column that tells them apart."
        )


def _sharing_rows(frames: Sequence[pl.LazyFrame]) -> tuple[int, int] | None:
    """The places of two frames that share rows."""
    if not frames[0].collect_schema():
        return None
    # One of the two may have been saved in single precision.
    frames = [frame.cast({pl.Float64: pl.Float32}) for frame in frames]
    heads = pl.collect_all(frame.head(_FIRST_ROWS) for frame in frames)
    tails = pl.collect_all(frame.tail(1) for frame in frames)
    ends = [_ends(head, tail) for head, tail in zip(heads, tails, strict=True)]
    if pair := _identical(frames, ends):
        return pair
    counts = _counts(frames, pl.concat(heads))
    repeats_by_nature = cache(lambda: any(map(_repeats_a_row, frames)))
    for at, own in enumerate(ends):
        if not own.varied:
            continue
        for other in counts[own.first[0]]:
            if other == at:
                continue
            shared = len(_shared(ends, counts, at, other))
            if shared > _FEW or (shared and not repeats_by_nature()):
                return at, other
    return None


def _ends(head: pl.DataFrame, tail: pl.DataFrame) -> _Ends:
    if head.is_empty():
        return _Ends((), None, varied=False)
    return _Ends(tuple(head.select(_hash())["row"]), tail.select(_hash()).item(), _is_varied(head))


def _identical(frames: Sequence[pl.LazyFrame], ends: Sequence[_Ends]) -> tuple[int, int] | None:
    """Two frames that are equal row for row, however few different rows they have."""
    alike = Counter(ends)
    seen: dict[bytes, int] = {}
    for at, frame in enumerate(frames):
        if alike[ends[at]] > 1:
            rows = frame.select(_hash()).collect(engine="streaming")["row"]
            if len(rows) > _FIRST_ROWS and rows.n_unique() > 1:
                other = seen.setdefault(sha256(rows.to_numpy().tobytes()).digest(), at)
                if other != at:
                    return at, other
    return None


def _shared(
    ends: Sequence[_Ends], counts: dict[int, dict[int, int]], at: int, other: int
) -> set[int]:
    """The first rows of one file, if another file seems to hold those very rows."""
    rows, theirs = ends[at].first, ends[other]
    if rows == theirs.first:
        return {*rows}
    # Exports may overlap by only a few rows: one begins with what the other ends in.
    if theirs.last in rows:
        rows = rows[: rows.index(theirs.last) + 1]
    return {*rows} if all(counts[row].get(at) == counts[row].get(other) for row in rows) else set()


def _repeats_a_row(frame: pl.LazyFrame) -> bool:
    return bool(frame.select(_hash().n_unique() < pl.len()).collect(engine="streaming").item())


def _hash() -> pl.Expr:
    return pl.struct(pl.all()).hash().alias("row")


def _is_varied(rows: pl.DataFrame) -> bool:
    """Whether there are too many different rows or numbers for another file to match by chance."""
    numbers = {cell for column in rows.select(pl.selectors.float()) for cell in column.drop_nans()}
    return max(len(numbers), rows.select(_hash()).n_unique()) > _FEW


def _counts(frames: Sequence[pl.LazyFrame], wanted: pl.DataFrame) -> dict[int, dict[int, int]]:
    """How often each wanted row, by its hash, stands in each frame that has it."""
    # One varied column rules out most rows, so that the others need hardly be read.
    variety = {at: x.n_unique() for at, x in enumerate(wanted) if x.dtype == pl.Float32}
    if variety:
        position = max(variety, key=variety.__getitem__)
        among = pl.nth(position).is_in(wanted[:, position].implode(), nulls_equal=True)
        frames = [frame.filter(among) for frame in frames]
    hashes = pl.concat(frame.select(_hash(), file=at) for at, frame in enumerate(frames))
    found = hashes.join(wanted.lazy().select(_hash()), on="row", how="semi").group_by("row", "file")
    counts: dict[int, dict[int, int]] = defaultdict(dict)
    for row, at, count in found.len().sort("file").collect(engine="streaming").iter_rows():
        counts[row][at] = count
    return counts
