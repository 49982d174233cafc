"""All that a scan asks of an engine beyond Narwhals."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import narwhals.stable.v2 as nw
import polars as pl

from .._stats.moments import Floats

Frame = nw.LazyFrame[Any]
# An engine's own expression. It has + - * /, `abs`, `is_finite`, `sum` and `over`.
Term = Any
# From a batch of rows to a matrix with a line for each.
BatchFunction = Callable[[pl.DataFrame], Floats]
Function = Literal[
    "column",  # (name): one of the package's own columns.
    "number",  # (index): one of the numbers of `Table.load`, as float64 with NaN for null.
    "finite_or_zero",  # (x)
    "is_gap",  # (x): 1 for what is not finite, else 0.
    "microseconds",  # (date or time): since 1970, whatever the session's zone.
    "time_of_text",  # (ISO 8601): without its zone, to the second; null if it cannot be read.
    "day",  # (microseconds, zone): the date that a calendar in that zone shows.
    "fingerprint",  # (*columns): an integer hash that holds only within one call.
    "digest",  # (text): the first 28 bits of its MD5, which are the same everywhere, for good.
    "list",  # (*elements)
    "bin",  # (x, rising edges): how many edges are at most x; one more than all if x is not finite.
]


class Aggregate(NamedTuple):
    """A reduction of a term. "var" is the population variance, and "count" takes no term."""

    how: Literal["count", "sum", "min", "max", "var"]
    of: Term = None


as_frame: Callable[[Any], Frame] = nw.from_native


class Engine(Protocol):
    """Runs queries."""

    #: Whether rows have an order, so that regimes can come in order of first appearance.
    ordered: bool
    #: Up to this many features are aggregated side by side. More are faster in one column.
    widest: float
    #: Whether `compute` runs its function in this process, rather than a pickled copy elsewhere.
    in_process: bool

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
        self, frame: Frame, by: Sequence[str], terms: Mapping[str, Aggregate], limit: int
    ) -> pl.DataFrame:
        """Group, aggregate and collect at most `limit` groups."""

    def collect(self, frame: Frame) -> pl.DataFrame:
        """Run a query whose result is small."""
