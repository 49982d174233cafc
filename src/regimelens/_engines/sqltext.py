"""What DuckDB and Spark share: they take the many per-feature expressions as SQL text.

Built as objects, these cost a quarter of a DuckDB scan at 50 features and a minute at 5,000, and
on Spark a round trip to the JVM for each node. Only the package's own names enter this text.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from .base import Aggregates, Engine, Frame, Kind, Term

_BUNDLE = 64


@dataclass(frozen=True)
class Sql:
    """SQL text with the few methods of a Narwhals expression that the scan uses."""

    text: str

    def __str__(self) -> str:
        return self.text

    def _in(self, template: str) -> Self:
        return type(self)(template.format(self))

    def __add__(self, other: Self) -> Self:
        return self._in(f"({{}} + {other})")

    def __sub__(self, other: Self) -> Self:
        return self._in(f"({{}} - {other})")

    def __mul__(self, other: Self) -> Self:
        return self._in(f"({{}} * {other})")

    def __truediv__(self, other: Self) -> Self:
        return self._in(f"({{}} / nullif({other}, 0))")

    def abs(self) -> Self:
        """Mirror Narwhals."""
        return self._in("abs({})")

    def is_finite(self) -> Self:
        """Mirror Narwhals. NaN sorts above infinity on both engines."""
        return self._in("(abs({}) < CAST('Infinity' AS DOUBLE))")

    def sum(self) -> Self:
        """Mirror Narwhals."""
        return self._in("sum({})")

    def over(self, *columns: str) -> Self:
        """Mirror Narwhals."""
        return self._in(f"{{}} OVER (PARTITION BY {', '.join(columns)})")


def as_double(value: float) -> str:
    """A literal that is read as the very same float, not as a decimal."""
    return f"CAST('{float(value)!r}' AS DOUBLE)"


def aggregates(terms: Aggregates) -> list[str]:
    """Spell aggregates as the items of a select list."""
    special = {"count": "count(*)", "var": "var_pop({})"}
    return [
        f"{special.get(how, how + '({})').format(term)} AS {alias}"
        for alias, (how, term) in terms.items()
    ]


class SqlEngine(Engine):
    """An engine that spells what Narwhals lacks in its own SQL."""

    ordered = False
    spelling: ClassVar[Mapping[str, str]]
    #: How many numbers stay columns of their own. Structs hold the rest, which keeps a wide frame
    #: narrow for Narwhals' bookkeeping but slows the scan a little.
    loose: ClassVar[int]

    @abstractmethod
    def select(self, frame: Frame, items: Sequence[str]) -> Frame:
        """Run a select list."""

    def derive(self, frame: Frame, terms: Mapping[str, Term]) -> Frame:
        kept = [name for name in frame.to_native().columns if name not in terms]
        return self.select(frame, [*kept, *(f"{x} AS {alias}" for alias, x in terms.items())])

    def as_numbers(self, values: Sequence[str]) -> list[str]:
        """The items of a select list that puts values where `number` finds them."""
        items = [f"{value} AS x{j}" for j, value in enumerate(values[: self.loose])]
        for start in range(self.loose, len(values), _BUNDLE):
            bundle = enumerate(values[start : start + _BUNDLE], start)
            fields = ", ".join(self.spelling["field"].format(f"x{j}", x) for j, x in bundle)
            items.append(f"{self.spelling['struct'].format(fields)} AS bundle{start // _BUNDLE}")
        return items

    def _spell(self, frame: Frame, alias: str, what: str, *arguments: str) -> Frame:
        return self.derive(frame, {alias: self.spelling[what].format(*arguments)})

    def microseconds(self, frame: Frame, column: str, kind: Kind) -> Frame:
        return self._spell(frame, column, f"{kind}_microseconds", column)

    def wall_clock(self, frame: Frame, column: str, zone: str) -> Frame:
        return self._spell(frame, column, "wall_clock", column, zone)

    def date(self, frame: Frame, column: str) -> Frame:
        return self._spell(frame, column, "date", column)

    def fingerprint(self, frame: Frame, columns: Sequence[str], alias: str) -> Frame:
        return self._spell(frame, alias, "fingerprint", ", ".join(columns))

    def digest(self, frame: Frame, column: str) -> Frame:
        return self._spell(frame, column, "digest", column)

    def gather(self, frame: Frame, columns: Sequence[str], alias: str) -> Frame:
        return self._spell(frame, alias, "gather", ", ".join(columns))

    def explode(self, frame: Frame, column: str) -> Frame:
        return self._spell(frame, column, "explode", column)

    def column(self, name: str) -> Term:
        return Sql(name)

    def number(self, index: int) -> Term:
        name = f"x{index}" if index < self.loose else f"bundle{index // _BUNDLE}.x{index}"
        # NaN for null, so that a sum cannot skip it.
        return Sql(f"coalesce(CAST({name} AS DOUBLE), CAST('NaN' AS DOUBLE))")

    def or_zero(self, term: Term) -> Term:
        return Sql(f"CASE WHEN {term.is_finite()} THEN {term} ELSE 0 END")

    def not_finite(self, term: Term) -> Term:
        return Sql(f"CAST(NOT {term.is_finite()} AS INT)")
