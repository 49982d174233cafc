"""A caller's frame: a schema that can also give its rows to a scan."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from datetime import timezone
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import polars as pl

from .._base import RegimelensError, RereadError
from .._plan import NUMBER_PATTERN, Schema, Vector
from .._stats import FIRST_ROWS, Floats, Glance
from .libraries import Library
from .protocol import BatchFunction, Engine, Frame

SAMPLE_ROWS = 1000
# A date or time that is loaded under a name that begins like this is counted in microseconds.
TIMED = ("clock", "id", "time")
# Those of columns that are grouped by. A collation must not make two of their labels one.
GROUPED = ("key", "id", "item", "line_id")


class Linear(NamedTuple):
    """The function (x − centre) · factor."""

    centre: float
    factor: float


class Table(Schema, ABC):
    """A frame in some engine."""

    engine: Engine
    #: Whether the rows may be read a second time to save time in the usual case.
    rereadable = True
    #: Whether results keep the features' names in a row index, rather than a first column.
    indexed_by_feature = False

    @abstractmethod
    def load(
        self,
        columns: Mapping[str, int],
        numbers: Sequence[int] | Vector = (),
        *,
        numbered: bool = False,
    ) -> Frame:
        """Select `columns` under new names, and `numbers` for the term "number" to read.

        A `Vector` also gives the column `length`. A column whose new name begins with `key` is
        only grouped by, so it may come as codes, which `labels` reads. `numbered` adds
        `position`, which tells rows apart: from 0 in row order, where there is one.
        """

    @abstractmethod
    def library(self, label: int | None = None) -> Library:
        """Where results go, with regimes typed like the column `label`."""

    @abstractmethod
    def renamed(self, frame: Frame, names: Sequence[Any]) -> Any:
        """A loaded frame in the caller's library, under any names."""

    def with_linear(self, terms: Mapping[int, Linear]) -> Any:
        """The caller's frame, with a linear function applied to each given column."""
        own = {f"c{position}": position for position in self.own}
        products = {f"c{at}": self.engine.term("linear", f"c{at}", *terms[at]) for at in terms}
        frame = self.engine.derive(self.load(own), products).select(*own)
        return self.renamed(frame, [self.names[position] for position in self.own])

    def extended(
        self, inputs: Sequence[int], function: BatchFunction, names: Sequence[str], text: str = ""
    ) -> Any:
        """The caller's frame, and then the columns that `function` makes of batches of `inputs`.

        In memory, it is given the rows' `position` instead. Any `text` fills a last column.
        """
        own = {f"c{position}": position for position in self.own}
        outputs = [f"new{index}" for index in range(len(names) - bool(text))]
        taken = [f"c{position}" for position in inputs]
        frame = self.engine.compute(self.load(own), function, taken, list(own), outputs)
        if text:
            frame = frame.with_columns(text=nw.lit(text))
        return self.renamed(frame, [*(self.names[position] for position in self.own), *names])

    def copied(self, positions: Sequence[int], names: Sequence[str]) -> Any:
        """The caller's frame, and then copies of some numeric columns under new names."""
        both = {f"c{index}": position for index, position in enumerate([*self.own, *positions])}
        return self.renamed(self.load(both), [*self.names, *names])

    def labels(self, position: int, keys: pl.Series) -> list[Any]:
        """A grouped key column as Python values that are equal only if the engine's were."""
        if not isinstance(keys.dtype, pl.Datetime):
            return keys.to_list()
        if (keys.dt.nanosecond() % 1000 != 0).any():
            raise RegimelensError("Labels with nanoseconds cannot be told apart. Round them first.")
        # Within one named zone, Python takes the hour that repeats in autumn for a single hour.
        return [at.astimezone(timezone(at.utcoffset())) if at and at.tzinfo else at for at in keys]

    def keys_of(self, position: int, labels: Collection[Hashable]) -> list[Any]:
        """What stands for some labels in a key column of text or categories: `labels` inverted."""
        return [str(label) for label in labels]

    def vector_length(self, position: int) -> int:
        lengths = self.load({}, Vector(position, 0)).select("length").drop_nulls().head(1)
        return int(self.engine.collect(lengths)["length"].sum())

    def glance(self, numbers: Sequence[int] | Vector) -> Glance | None:
        try:
            if isinstance(numbers, Vector):
                return Glance.of(self._first_loaded(numbers, numbers.width))
            return Glance.of(self._first_numbers(numbers))
        except RereadError:
            return None

    def _first_numbers(self, positions: Sequence[int]) -> Floats:
        """The first rows of some columns. An engine may know a quicker way for thousands."""
        return self._first_loaded(positions, len(positions))

    def _first_loaded(self, numbers: Sequence[int] | Vector, count: int) -> Floats:
        cells = self.engine.term("list", *(self.engine.term("number", j) for j in range(count)))
        head = self.engine.derive(self.load({}, numbers).head(FIRST_ROWS), {"cells": cells})
        lists = self.engine.collect(head.select("cells"))["cells"]
        return lists.list.to_array(count).to_numpy().reshape(-1, count)

    def matching(self, positions: Sequence[int], pattern: str) -> list[int]:
        columns = zip(positions, self._first_texts(positions), strict=True)
        return [
            at for at, cells in columns if 2 * cells.str.contains(pattern).sum() > cells.count()
        ]

    def first_text(self, position: int) -> str | None:
        if self.may_be_stream:
            return None
        (cells,) = self._first_texts([position])
        return next(iter(cells.drop_nulls()), None)

    def _first_texts(self, positions: Sequence[int]) -> Iterable[pl.Series]:
        texts = {f"text{position}": position for position in positions}
        return self.engine.collect(self.load(texts).head(SAMPLE_ROWS)).cast(pl.String)

    def first_non_number(self, position: int) -> str | None:
        plain = NUMBER_PATTERN.replace(",", "").replace("−", "")
        bad = self.load({"cell": position}).filter(~nw.col("cell").str.contains(plain))
        return next(iter(self.engine.collect(bad.head(1))["cell"]), None)

    def like(self, features: Sequence[Any] | None, values: Floats) -> Any:
        """This table of features by regimes, with other values."""
        return self.library().by_regime(self.names[0], features or (), self.names[1:], values)
