"""Whether records share rows. Rows have no identity, so times and sums must tell."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from .._stats import TIE, Floats, Moments, on_grid
from .record import Record
from .spellings import agreed

# Fewer rows than this, or fewer different sums than that, may agree by chance.
_TELLING_ROWS, _TELLING_SUMS = 10, 3
EQUAL_SUMS = 100 * TIE


class _Piece(NamedTuple):
    """One record's rows of a regime."""

    blocks: Moments
    in_time: bool
    start: float | None


def repeated(records: Sequence[Record]) -> list[Any]:
    """The regimes for which two records have equal sums: in all, or over the times they share."""
    return _labels(
        label for label, a, b in _overlapping(records) if _equal(a, b) or _equal_in_time(a, b)
    )


def not_new(records: Sequence[Record]) -> list[Any]:
    """The regimes that two records have, and not for different times."""
    return _labels(label for label, _, _ in _overlapping(records))


def _labels(labels: Iterator[Any]) -> list[Any]:
    return list(dict.fromkeys(labels))


def _overlapping(records: Sequence[Record]) -> Iterator[tuple[Any, _Piece, _Piece]]:
    records = agreed(records)
    uses = Counter(label for record in records for label in record.labels)
    pieces: dict[Any, list[_Piece]] = {}
    for record in records:
        shared = [place for place, label in enumerate(record.labels) if uses[label] > 1]
        in_order = np.argsort(record.features).tolist()
        for place in shared:
            lines = record.moments.take(record.moments.regime == place).with_features(in_order)
            start = None if record.starts is None else record.starts[place]
            piece = _Piece(lines, record.margins[0].in_time, start)
            pieces.setdefault(record.labels[place], []).append(piece)
    for label, own in pieces.items():
        for a, b in combinations(own, 2):
            if not _apart(a, b):
                yield label, a, b


def _apart(a: _Piece, b: _Piece) -> bool:
    if not (a.in_time and b.in_time):
        return False
    return bool(a.blocks.block[-1] < b.blocks.block[0] or b.blocks.block[-1] < a.blocks.block[0])


def _equal(a: _Piece, b: _Piece) -> bool:
    if a.blocks.rows.sum() != b.blocks.rows.sum() or a.start != b.start:
        return False
    first, second = a.blocks.pooled(), b.blocks.pooled()
    telling = len(a.blocks.rows) >= _TELLING_SUMS or first.rows[0] >= _TELLING_ROWS
    if not (telling and first.centred.any()) or first.absolute.shape != second.absolute.shape:
        return False
    sums = [np.hstack([whole.absolute, whole.centred]) for whole in (first, second)]
    return bool(np.allclose(sums[0], sums[1], EQUAL_SUMS, 0))


def _equal_in_time(a: _Piece, b: _Piece) -> bool:
    """Whether, on the coarser of their grids, most slices that both have are equal."""
    if not (a.in_time and b.in_time):
        return False
    width = max(a.blocks.width.max(), b.blocks.width.max())
    (ids_a, rows_a, sums_a), (ids_b, _, sums_b) = (_slices(x.blocks, width) for x in (a, b))
    _, in_a, in_b = np.intersect1d(ids_a, ids_b, return_indices=True)
    equal = in_a[np.isclose(sums_a[in_a], sums_b[in_b], EQUAL_SUMS, 0) & (sums_a[in_a] > 0)]
    # Sums that take only a few values, as those of a small tree do, agree by chance.
    distinct = len(np.unique(sums_a[equal]))
    telling = distinct >= _TELLING_SUMS or np.any(rows_a[equal] >= _TELLING_ROWS)
    # The slices at either end of the shared time may be cut differently.
    return bool(telling and 2 * distinct > len(in_a) - 2)


def _slices(blocks: Moments, width: float) -> tuple[Floats, Floats, Floats]:
    """The ids, rows and total magnitudes of the slices of a grid."""
    ids, place = np.unique(on_grid(blocks, width, in_time=True), return_inverse=True)
    sums = (
        np.bincount(place, each).astype(float) for each in (blocks.rows, blocks.absolute.sum(1))
    )
    return ids, next(sums), next(sums)
