"""All that a scan asks of an engine beyond Narwhals."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import narwhals.stable.v2 as nw
import polars as pl

from .._stats import Floats

Frame = nw.LazyFrame[Any]
# An engine's own expression. It has + - * / **, `abs`, `clip`, `is_finite`, `sum` and `over`.
Term = Any
# From a batch of rows to a matrix with a line for each.
BatchFunction = Callable[[pl.DataFrame], Floats]
Function = Literal[
    "column",  # (name): one of the package's own columns.
    "constant",  # (float)
    "number",  # (index): one of the numbers of `Table.load`, as float64 with NaN for null.
    "finite_or_zero",  # (x)
    "is_gap",  # (x): 1 for what is not finite, else 0.
    "microseconds",  # (date or time): since 1970, whatever the session's zone.
    "time_of_text",  # (ISO 8601): without its zone, to the second; null if it cannot be read.
    "day",  # (microseconds, zone): the date that a calendar in that zone shows.
    "hour",  # (microseconds, zone): the hour, from 0 to 23, that a clock in that zone shows.
    "fingerprint",  # (*columns): an integer hash that holds only within one call.
    "digest",  # (text): the first 28 bits of its MD5, which are the same everywhere, for good.
    "linear",  # (column, centre, factor): (x − centre) · factor, in float64.
    "list",  # (*elements)
    "bin",  # (x, rising edges): how many edges are at most x; one more than all if x is not finite.
]


class Tally(NamedTuple):
    """A reduction of one of the package's own columns. "count" takes none."""

    how: Literal["count", "sum", "min", "max"]
    column: str = ""


class Reduction(NamedTuple):
    """The same reduction for each of some values.

    Attributes:
        how: "var" is the population variance.
        values: A term for each feature.
        of: From a value, and a function that reads a column by its name, to what is reduced.
    """

    how: Literal["sum", "min", "max", "var"]
    values: Sequence[Term]
    of: Callable[[Term, Callable[[str], Term]], Term]


def reduced_names(name: str, count: int) -> list[str]:
    """The columns in which a reduction of so many values comes back."""
    return [f"{name}_{index}" for index in range(count)]


as_frame: Callable[[Any], Frame] = nw.from_native


class Engine(Protocol):
    """Runs queries."""

    #: Whether rows have an order, so that regimes can come in order of first appearance.
    ordered: bool
    #: Up to this many features are aggregated side by side. More are faster in one column.
    widest: float
    #: Whether `compute` runs its function in this process, rather than a pickled copy elsewhere.
    in_process: bool
    #: Whether `compute` gets the rows without a copy, so that NumPy may as well multiply them.
    lends_rows: bool

    def term(self, function: Function, *arguments: Any) -> Term:
        """Build an expression. Text among the arguments names a column."""

    def derive(self, frame: Frame, terms: Mapping[str, Term]) -> Frame:
        """Add or replace columns."""

    def unnest(self, frame: Frame, lists: Mapping[str, Term], *, outer: bool = False) -> Frame:
        """Give the elements of equally long lists a row each.

        Lists that may be empty or null need `outer`, and then get one row of nulls.
        """

    def compute(
        self,
        frame: Frame,
        function: BatchFunction,
        inputs: Sequence[str],
        kept: Sequence[str],
        outputs: Sequence[str],
    ) -> Frame:
        """The columns `kept`, and the floats that `function` makes of batches of `inputs`."""

    def guard(self, outline: Frame, labels: Sequence[str], limit: int) -> Term | None:
        """Raise `TooManyGroupsError` early, where that is cheap, if labels far pass a limit.

        It looks at the outline now, or gives a term that is always true and looks during the scan.
        """

    def aggregate(
        self,
        frame: Frame,
        by: Sequence[str],
        tallies: Mapping[str, Tally],
        reductions: Mapping[str, Reduction],
        limit: int,
    ) -> pl.DataFrame:
        """Group, reduce, and collect at most `limit` groups. `grouping.py` does it anywhere."""

    def collect(self, frame: Frame) -> pl.DataFrame:
        """Run a query whose result is small."""
