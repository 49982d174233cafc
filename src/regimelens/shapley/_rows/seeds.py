"""Random numbers that belong to a row, so that its draws do not depend on its batch or engine."""

import zlib
from collections.abc import Iterable, Iterator
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from .matrix import factorize, to_matrix
from .tables import Rows, columns_of, is_categorical, is_sparse

Seeds = NDArray[np.uint64]

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def scrambled(seeds: Seeds) -> Seeds:
    """The mixing step of SplitMix64 (Steele, Lea and Flood, 2014)."""
    mixed = seeds + _GOLDEN
    mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(mixed ^ mixed >> np.uint64(31))


def streams(seeds: Seeds, count: int) -> Seeds:
    """So many random numbers from each seed, along a new last axis."""
    return scrambled(scrambled(seeds)[..., None] + np.arange(count, dtype=np.uint64) * _GOLDEN)


def seeds_of(rows: Rows) -> Seeds:
    """A hash of each row's numbers and labels, whatever their types and library."""
    seeds = np.zeros(rows.shape[0], dtype=np.uint64)
    for column in _columns(rows):
        seeds = scrambled(seeds ^ column)
    return seeds


def _columns(rows: Rows) -> Iterator[Seeds]:
    if not isinstance(rows, nw.DataFrame):
        cells: Any = rows
        for own in (cells.toarray() if is_sparse(cells) else cells).T:
            yield _of_numbers(own) if own.dtype.kind in "biuf" else _of_labels(own)
        return
    for column in columns_of(rows):
        if column.dtype.is_numeric() or column.dtype == nw.Boolean:
            yield _of_numbers(to_matrix(column.alias("cell").to_frame().to_native())[:, 0])
        elif column.dtype == nw.String or is_categorical(column.dtype):
            positions, labels = factorize(column)
            yield np.append(_of_labels(labels), np.uint64(0))[positions]


def _of_numbers(numbers: NDArray[Any]) -> Seeds:
    return np.nan_to_num(numbers.astype(np.float64), nan=np.pi).view(np.uint64)


def _of_labels(labels: Iterable[Any]) -> Seeds:
    digests = [zlib.crc32(str(label).encode(errors="replace")) for label in labels]
    return np.array(digests, dtype=np.uint64)
