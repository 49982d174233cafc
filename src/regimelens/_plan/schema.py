"""What can be known of a table without scanning it: its columns and its first cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from .._base import RegimelensError
from .._stats import Glance

# "datetime" is a wall-clock time, and "instant" a point in time whatever the zone. A query that
# is rendered without a database may name columns of "unknown" kind.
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
    "unknown",
]
NUMERIC = ("float", "integer")
TEMPORAL = ("date", "datetime", "instant")
NUMBER_PATTERN = r"^\s*[-+−]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?\s*$"
ISO_TIME = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}(:[0-9]{2}.*)?)?$"
_EXPRESSIONS = {
    ("polars", "Expr"),
    ("narwhals", "Expr"),
    ("duckdb", "Expression"),
    ("pyspark", "Column"),
}


def is_expression(given: Any) -> bool:
    """Whether this is some engine's expression or selector, where a name might have stood."""
    return any(
        (cls.__module__.partition(".")[0].lstrip("_"), cls.__name__) in _EXPRESSIONS
        for cls in type(given).__mro__
    )


class Selection(NamedTuple):
    """The columns that an expression gives. A `pattern`, unlike a name, may give any number."""

    positions: Sequence[int]
    pattern: bool


@dataclass(frozen=True)
class Vector:
    """The first `width` numbers of the list in a column."""

    position: int
    width: int


class Schema:
    """A table's columns. They are reached by position only, because any name is allowed."""

    names: list[Any]
    #: Positions that are not the table's own columns: its index, and values given beside it.
    extras: frozenset[int] = frozenset()
    #: The columns from which an expression made one of the extras.
    operands: frozenset[int] = frozenset()
    #: If the table is an array, its shape before each row was flattened.
    shape: tuple[int, ...] | None = None
    #: Whether the first rows of that array are symmetric matrices.
    symmetric = False
    #: If the table is an explanation, the names of its features and how it was made.
    explained: Sequence[Any] | None = None
    about: Mapping[str, Any] = MappingProxyType({})
    #: Whether a look at the first rows might use them up.
    may_be_stream = False

    @property
    def own(self) -> list[int]:
        """The positions of the table's own columns."""
        return [position for position in range(len(self.names)) if position not in self.extras]

    def kind(self, position: int) -> Kind:
        """What a column holds."""
        return "unknown"

    def zone(self, position: int) -> tzinfo:
        """The time zone that a column of instants keeps."""
        return UTC

    def attach(self, values: Any, role: str) -> int:
        """Take one value per row as a further column."""
        raise RegimelensError(
            f"The rows of a lazy frame or a database cannot be lined up with separate values for "
            f"{role}. Put them in a column and pass its name."
        )

    def explained_inputs(self) -> Mapping[str, int]:
        """Take the data of an explanation as further columns, and give their positions by name."""
        return {}

    def explained_base(self, output: Any) -> int | None:
        """Take the base values of an explanation as a further column, and give its position."""
        return None

    def first_text(self, position: int) -> str | None:
        """The first cell of a text column that is not null, if it can be looked at."""
        return None

    def evaluate(self, expression: Any) -> Selection:
        """Find the columns that an expression selects, or add those that it computes."""
        raise RegimelensError(
            "Only a Polars expression on a Polars frame can stand for columns. Add the result to "
            "the frame, and pass its name."
        )

    def glance(self, numbers: Sequence[int] | Vector) -> Glance | None:
        """What the first rows of some numbers look like; None if they cannot be read."""
        return None

    def vector_length(self, position: int) -> int:
        """The length of the first list in a column, with nested lists flattened."""
        return 0

    def matching(self, positions: Sequence[int], pattern: str) -> list[int]:
        """Those text columns of whose first cells most match a regular expression."""
        return []

    def first_non_number(self, position: int) -> str | None:
        """A text column's first cell that is no plain number, if it may be shown."""
        return None
