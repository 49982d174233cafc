"""What the rest of the package may ask of an engine, a table and a result's library."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, timezone, tzinfo
from typing import Any, ClassVar, Literal, Self

import narwhals.stable.v2 as nw
import polars as pl

from .._errors import RegimelensError, warn
from .._stats.moments import Floats

Frame = nw.LazyFrame[Any]
# A Narwhals expression, or SQL text that has the same methods.
Term = Any
# "var" is the population variance. "count" counts the rows, whatever its term.
Reduction = Literal["count", "sum", "min", "max", "var"]
Aggregates = Mapping[str, tuple[Reduction, Term]]
# "datetime" is a wall-clock time; "instant" is a point in time whatever the zone.
Kind = Literal[
    "float",
    "integer",
    "boolean",
    "text",
    "category",
    "date",
    "datetime",
    "instant",
    "list",
    "other",
]
NUMERIC = ("float", "integer")
TEMPORAL = ("date", "datetime", "instant")
DAY = 86_400_000_000

_REDUCTIONS: dict[Reduction, Callable[[Any], nw.Expr]] = {
    "count": lambda _: nw.len(),
    "sum": nw.Expr.sum,
    "min": nw.Expr.min,
    "max": nw.Expr.max,
    "var": lambda term: term.var(ddof=0),
}
# Aggregates of expressions run faster than those of bare columns, but take quadratic time to plan.
_MOST_FUSED = 600


def as_frame(native: Any) -> Frame:
    """Hand a native lazy frame to Narwhals."""
    frame: Frame = nw.from_native(native)
    return frame


class StreamConsumedError(RegimelensError):
    """A second scan was needed of rows that can be read only once."""


class Engine(ABC):
    """Runs queries. Narwhals does most of the work; these methods are what it lacks."""

    #: Whether rows have an order, so that regimes can come in order of first appearance.
    ordered: ClassVar[bool]

    @abstractmethod
    def microseconds(self, frame: Frame, column: str, kind: Kind) -> Frame:
        """Turn a date or time into whole microseconds since 1970, whatever the session's zone."""

    @abstractmethod
    def wall_clock(self, frame: Frame, column: str, zone: str) -> Frame:
        """Shift microseconds in UTC to those that a clock in `zone` shows."""

    @abstractmethod
    def date(self, frame: Frame, column: str) -> Frame:
        """Turn days since 1970 into dates."""

    @abstractmethod
    def fingerprint(self, frame: Frame, columns: Sequence[str], alias: str) -> Frame:
        """Add an integer hash of some columns. It holds only within one call."""

    @abstractmethod
    def digest(self, frame: Frame, column: str) -> Frame:
        """Turn text into the first 28 bits of its MD5, which are the same everywhere, for good."""

    @abstractmethod
    def gather(self, frame: Frame, columns: Sequence[str], alias: str) -> Frame:
        """Add a list of some columns."""

    @abstractmethod
    def explode(self, frame: Frame, column: str) -> Frame:
        """Give each element of a list its own row, and an empty list one row with a null."""

    @abstractmethod
    def cheap_to_rescan(self, frame: Frame) -> bool:
        """Whether the frame reads stored rows, rather than a stream or the result of real work."""

    @abstractmethod
    def collect(self, frame: Frame) -> pl.DataFrame:
        """Run a query whose result is small."""

    def column(self, name: str) -> Term:
        """Refer to one of the package's own columns."""
        return nw.col(name)

    def number(self, index: int) -> Term:
        """One of the `numbers` of `Table.load`, as float64 with NaN for null."""
        return nw.col(f"x{index}")

    def or_zero(self, term: Term) -> Term:
        """Replace what is not finite with 0."""
        return nw.when(term.is_finite()).then(term).otherwise(0.0)

    def not_finite(self, term: Term) -> Term:
        """1 for what is not finite, else 0."""
        return (~term.is_finite()).cast(nw.Int64)

    def derive(self, frame: Frame, terms: Mapping[str, Term]) -> Frame:
        """Add columns."""
        return frame.with_columns(**terms)

    def aggregate(
        self, frame: Frame, by: Sequence[str], terms: Aggregates, limit: int
    ) -> pl.DataFrame:
        """Group, aggregate and collect at most `limit` groups."""
        operands = {alias: term for alias, (how, term) in terms.items() if how != "count"}
        if len(operands) > _MOST_FUSED:
            frame = frame.select(*by, **operands)
            operands = {alias: nw.col(alias) for alias in operands}
        reduced = {
            alias: _REDUCTIONS[how](operands.get(alias)) for alias, (how, _) in terms.items()
        }
        return self.collect(frame.group_by(by).agg(**reduced).head(limit))

    def stacked(self, frame: Frame, terms: Sequence[Term]) -> Frame | None:
        """The terms in long form (`slot`, `amount`), if so many are summed faster that way."""
        return None


@dataclass(frozen=True)
class Home(ABC):
    """The library in which results are given back.

    Attributes:
        label_type: The native type of the regime column, or None to infer it from the labels.
    """

    label_type: Any = None

    @abstractmethod
    def frame(
        self, table: pl.DataFrame, labels: Sequence[Any] = (), names: Sequence[str] | None = None
    ) -> Any:
        """Convert a table, whose regime columns hold positions among `labels`, and rename it."""

    def by_regime(
        self, corner: str, rows: Sequence[Any], labels: Sequence[Any], values: Floats
    ) -> Any:
        """Convert a matrix with named rows and one column per regime."""
        return self.matrix([*map(str, rows)], values, _distinct([corner, *map(str, labels)]))

    def matrix(self, rows: Sequence[str], values: Floats, names: Sequence[str]) -> Any:
        """Convert a column of names and the numbers beside it, with null for NaN."""
        table = pl.DataFrame(values, orient="row", nan_to_null=True)
        return self.frame(table.insert_column(0, pl.Series("name", rows, pl.String)), names=names)

    def eager(self) -> Self:
        """The home of tables that are already computed."""
        return self


LABEL_COLUMNS = ("regime", "regime_a", "regime_b")


def _distinct(names: Sequence[str]) -> list[str]:
    taken, result = set(names), {}
    for name in names:
        fresh = name
        while fresh in result or (fresh != name and fresh in taken):
            fresh += "_"
        if fresh != name:
            warn(f"A column is already named {name!r}, so that regime's column is {fresh!r}.")
        result[fresh] = name
    return list(result)


@dataclass(frozen=True)
class Vector:
    """The first `width` numbers of the list in a column."""

    position: int
    width: int


def plain_labels(column: pl.Series) -> list[Any]:
    """Labels as Python values that are equal only if the engine's were."""
    if not isinstance(column.dtype, pl.Datetime):
        return column.to_list()
    if (column.dt.nanosecond() % 1000 != 0).any():
        raise RegimelensError("Labels with nanoseconds cannot be told apart. Round them first.")
    # Within one named zone, Python takes the hour that repeats in autumn for a single hour.
    return [
        moment.astimezone(timezone(moment.utcoffset())) if moment and moment.tzinfo else moment
        for moment in column
    ]


class Table(ABC):
    """A caller's frame. Columns are reached by position only, because any name is allowed."""

    engine: Engine
    names: list[Any]
    #: Positions that are not the frame's own columns: its index, and values given beside it.
    extras: frozenset[int] = frozenset()
    #: Whether results keep the features' names in a row index, rather than a first column.
    indexed_by_feature = False

    @abstractmethod
    def kind(self, position: int) -> Kind:
        """What a column holds."""

    @abstractmethod
    def load(
        self,
        columns: Mapping[str, int],
        numbers: Sequence[int] | Vector = (),
        *,
        numbered: bool = False,
    ) -> Frame:
        """Select `columns` under new names, and `numbers` for `Engine.number` to read.

        A `Vector` also gives the column `length`. A column whose new name begins with `key` is
        only grouped by, so it may come as codes, which `decoder` reads. `numbered` adds
        `position`, which tells rows apart: from 0 in row order, where there is one.
        """

    @abstractmethod
    def home(self, label: int | None = None) -> Home:
        """Where results go, with regimes typed like the column `label`."""

    @abstractmethod
    def with_products(self, terms: Mapping[int, tuple[float, float]]) -> Any:
        """The caller's frame, with each given column x replaced by (x − centre) · factor."""

    def decoder(self, position: int) -> Callable[[pl.Series], list[Any]]:
        """How to read the labels back from a grouped key column."""
        return plain_labels

    def zone(self, position: int) -> tzinfo:
        """The time zone that a column of instants keeps."""
        return UTC

    def arrays(self, numbers: Sequence[int] | Vector, *, in_time: bool) -> Any:
        """The columns as a sequence of arrays, if `kernel` is the faster way to sum them."""
        return None

    def attach(self, values: Any, role: str) -> int:
        """Take one value per row as a further column."""
        raise RegimelensError(
            f"The rows of a lazy frame cannot be lined up with separate values for {role}. "
            "Put them in a column of the frame and pass its name."
        )

    def length(self, position: int) -> int:
        """The length of the first list in a column, with nested lists flattened."""
        lengths = self.load({}, Vector(position, 0)).select("length").drop_nulls().head(1)
        return int(self.engine.collect(lengths)["length"].sum())

    def like(self, features: Sequence[Any] | None, values: Floats) -> Any:
        """This table of features by regimes, with other values."""
        return self.home().by_regime(self.names[0], features or (), self.names[1:], values)
