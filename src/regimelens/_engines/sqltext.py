"""What DuckDB and Spark share: they take the many per-feature expressions as SQL text.

Built as objects, these cost a quarter of a DuckDB scan at 50 features and a minute at 5,000, and
on Spark a round trip to the JVM for each node. Only the package's own names enter this text.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from .base import Engine, Frame, Kind, Term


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

    def min(self) -> Self:
        """Mirror Narwhals."""
        return self._in("min({})")

    def max(self) -> Self:
        """Mirror Narwhals."""
        return self._in("max({})")

    def var(self, *, ddof: int) -> Self:
        """Mirror Narwhals."""
        return self._in("var_samp({})" if ddof else "var_pop({})")

    def over(self, *columns: str) -> Self:
        """Mirror Narwhals."""
        return self._in(f"{{}} OVER (PARTITION BY {', '.join(columns)})")


def as_number(text: str) -> str:
    """Cast to float64, with NaN for null so that a sum cannot skip it."""
    return f"coalesce(CAST({text} AS DOUBLE), CAST('NaN' AS DOUBLE))"


def as_double(value: float) -> str:
    """A literal that is read as the very same float, not as a decimal."""
    return f"CAST('{float(value)!r}' AS DOUBLE)"


def named(terms: Mapping[str, Term]) -> list[str]:
    """The items of a select list."""
    return [f"{term} AS {alias}" for alias, term in terms.items()]


_BUNDLE = 64


def bundled(numbers: Sequence[str], struct: str, field: str) -> list[str]:
    """Select the numbers in structs, which keep a wide frame narrow for Narwhals' bookkeeping."""
    fields = [field.format(name=f"x{j}", value=as_number(x)) for j, x in enumerate(numbers)]
    return [
        f"{struct}({', '.join(fields[start : start + _BUNDLE])}) AS bundle{start // _BUNDLE}"
        for start in range(0, len(fields), _BUNDLE)
    ]


class SqlEngine(Engine):
    """An engine that spells what Narwhals lacks in its own SQL."""

    ordered = False
    spelling: ClassVar[Mapping[str, str]]

    @abstractmethod
    def select(self, frame: Frame, items: Sequence[str]) -> Frame:
        """Run a select list."""

    def derive(self, frame: Frame, terms: Mapping[str, Term]) -> Frame:
        kept = [name for name in frame.to_native().columns if name not in terms]
        return self.select(frame, [*kept, *named(terms)])

    def _spell(self, frame: Frame, alias: str, what: str, *arguments: str) -> Frame:
        return self.derive(frame, {alias: self.spelling[what].format(*arguments)})

    def row_number(self, frame: Frame, alias: str) -> Frame:
        return self._spell(frame, alias, "row_number")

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
        return Sql(f"bundle{index // _BUNDLE}.x{index}")

    def count(self) -> Term:
        return Sql("count(*)")

    def or_zero(self, term: Term) -> Term:
        return Sql(f"CASE WHEN {term.is_finite()} THEN {term} ELSE 0 END")

    def not_finite(self, term: Term) -> Term:
        return Sql(f"CASE WHEN {term.is_finite()} THEN 0 ELSE 1 END")
