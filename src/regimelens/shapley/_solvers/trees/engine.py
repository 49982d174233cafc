"""Run the kernels over chunks of rows, on all cores."""

import functools
import math
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...._base import config
from ...._stats import Floats
from .cost import LARGE_TREE
from .lanes import WIDTH, aligned_zeros
from .layout import Forest, add_leaves
from .masks import MAX_SLOTS, add_by_masks
from .pairs import add_by_pairs
from .quadrature import add_path_dependent
from .tables import MAX_LEVELS, Kernel, add_from_tables, tabulate

# Quadrature wants its rows in the processor's cache; masks want many rows to share a table.
_QUADRATURE_ROWS = 31 * WIDTH
_MASK_ROWS = 2**15
_TABLE_ROWS = 2**11
# Rows times splits that take a second or so, which keeps a bar moving and Ctrl-C prompt.
_CHUNK_WORK = 2**29
# Masks visit every split, and pairs only those that some background row leads to.
_SPLITS_PER_BACKGROUND_ROW = 32


@dataclass(frozen=True, kw_only=True)
class Engine:
    """Everything that is computed once for all rows.

    Attributes:
        features: The columns of the encoded input that the trees use.
        players: The number of columns of the result.
        kernels: Each adds the values of some of the trees, for transposed cells.
        chunk: The most rows that a kernel gets at once.
        lanes: The multiple that their number is padded to.
    """

    features: NDArray[np.intp]
    players: int
    kernels: list[Kernel]
    chunk: int
    lanes: int = 1

    def values(self, matrix: NDArray[Any], advance: Callable[[float], None]) -> Floats:
        """Explain encoded rows. Neither their number nor that of the threads changes a digit."""
        values = np.empty((len(matrix), self.players))
        threads = config.NUMBA_NUM_THREADS
        chunks = threads * math.ceil(len(matrix) / (threads * self.chunk))
        step = self.lanes * math.ceil(len(matrix) / (chunks * self.lanes))

        abandoned = threading.Event()

        def solve(start: int) -> int:
            rows = matrix[start : start + step]
            padded = self.lanes * math.ceil(len(rows) / self.lanes)
            cells = aligned_zeros(len(self.features), padded)
            cells[:, : len(rows)] = rows.T[self.features]
            sums = aligned_zeros(self.players, padded)
            for add in self.kernels:
                if abandoned.is_set():
                    return 0
                add(cells, sums)
            values[start : start + step] = sums.T[: len(rows)]
            return len(rows)

        # A pool for each call leaves nothing behind that a fork or another caller could trip on.
        with ThreadPoolExecutor(threads) as pool:
            try:
                for count in pool.map(solve, range(0, len(matrix), step)):
                    advance(count)
            finally:  # After Ctrl-C, leaving the pool waits only for the kernels that are running.
                abandoned.set()
        return values


def prepare(forest: Forest, players: int, background: Floats | None) -> Engine:
    """Prepare values against a background as `transposed` returns it, or else path-dependent."""
    engine = functools.partial(Engine, features=forest.features, players=players)
    if forest.is_symmetric and forest.levels <= MAX_LEVELS:
        tables = tabulate(forest, background, _kernels)
        look_up = functools.partial(add_from_tables, forest, tables)
        return engine(kernels=[look_up], chunk=_TABLE_ROWS)
    kernels = _kernels(forest, background)
    if background is None:
        return engine(kernels=kernels, chunk=_chunk(forest, _QUADRATURE_ROWS), lanes=WIDTH)
    return engine(kernels=kernels, chunk=_chunk(forest, _MASK_ROWS))


def _kernels(forest: Forest, background: Floats | None) -> list[Kernel]:
    if background is None:
        return [functools.partial(add_path_dependent, forest)] if len(forest.bounds) else []
    rows = background.shape[1]
    gains = _gains(int(forest.slots.max(initial=0))) / rows
    sizes = np.diff(forest.bounds)[:, 0]
    masked = (sizes <= _SPLITS_PER_BACKGROUND_ROW * rows) & (forest.slots <= MAX_SLOTS)
    kernels: list[Kernel] = []
    for add, chosen in [(add_by_masks, masked), (add_by_pairs, ~masked)]:
        # Small trees share one call. A large one takes long enough to be interrupted after.
        small, large = (np.flatnonzero(chosen & ((sizes > LARGE_TREE) == big)) for big in (0, 1))
        for trees in filter(len, [small, *large[:, None]]):
            part = replace(forest, bounds=forest.bounds[trees], slots=forest.slots[trees])
            kernels.append(functools.partial(add, part, background, gains))
    return kernels


def transposed(forest: Forest, matrix: NDArray[Any]) -> Floats:
    """The columns of encoded rows that the trees use: (features, rows)."""
    return np.ascontiguousarray(matrix.T[forest.features], dtype=np.float64)


def deviations(forest: Forest, cells: Floats) -> Floats:
    """The output for transposed rows, less `forest.expected`."""
    sums = np.zeros(cells.shape[1])
    add_leaves(forest.splits, forest.bounds, forest.codes, cells, sums)
    return sums


def _chunk(forest: Forest, most: int) -> int:
    return min(most, max(4 * WIDTH, _CHUNK_WORK // max(1, len(forest.splits))))


def _gains(most: int) -> Floats:
    """Shapley values in the game won by having `a` given players and none of `b` others.

    Each of the first gets `[a, b]`, and each of the others loses `[b, a]`.
    """
    gains = np.zeros((most + 1, most + 1))
    for a in range(1, most + 1):
        gains[a] = [1 / (a * math.comb(a + b, a)) for b in range(most + 1)]
    return gains
