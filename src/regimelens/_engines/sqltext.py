"""What DuckDB and Spark share: their terms are SQL text.

Built as objects, the many per-feature terms cost a quarter of a DuckDB scan at 50 features and a
minute at 5,000, and on Spark a round trip to the JVM for each node. Only the package's own names
enter this text.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from .dialects import Dialect
from .protocol import Engine, Frame, Function, Reduction, Tally, Term, reduced_names

_BUNDLE = 64


@dataclass(frozen=True)
class Sql:
    """SQL text with the methods of a term."""

    text: str

    def __str__(self) -> str:
        return self.text

    def __add__(self, other: Term) -> Term:
        return Sql(f"({self} + {other})")

    def __sub__(self, other: Term) -> Term:
        return Sql(f"({self} - {other})")

    def __mul__(self, other: Term) -> Term:
        return Sql(f"({self} * {other})")

    def __truediv__(self, other: Term) -> Term:
        return Sql(f"({self} / nullif({other}, 0))")

    def __radd__(self, other: float) -> Term:
        return Sql(f"({other} + {self})")

    def __rsub__(self, other: float) -> Term:
        return Sql(f"({other} - {self})")

    def __rmul__(self, other: float) -> Term:
        return Sql(f"({other} * {self})")

    def __rtruediv__(self, other: float) -> Term:
        return Sql(f"({other} / nullif({self}, 0))")

    def __pow__(self, exponent: float) -> Term:
        return self * self if exponent == 2 else Sql(f"power({self}, {exponent})")

    def abs(self) -> Term:
        return Sql(f"abs({self})")

    def exp(self) -> Term:
        return Sql(f"exp({self})")

    def log(self) -> Term:
        return Sql(f"ln({self})")

    def clip(self, low: float | None = None, high: float | None = None) -> Term:
        # Unlike greatest and least, this keeps a null on every database.
        ends = (("<", low), (">", high))
        cases = (f"WHEN {self} {sign} {end} THEN {end}" for sign, end in ends if end is not None)
        return Sql(f"(CASE {' '.join(cases)} ELSE {self} END)")

    def fill_null(self, number: float) -> Term:
        return Sql(f"coalesce({self}, {number})")

    def is_finite(self) -> Term:
        # NaN sorts above infinity on both engines.
        return Sql(f"(abs({self}) < CAST('inf' AS DOUBLE))")

    def sum(self) -> Term:
        return Sql(f"sum({self})")

    def over(self, *columns: str) -> Term:
        return Sql(f"{self} OVER (PARTITION BY {', '.join(columns)})")


def _select_list(tallies: Mapping[str, Tally], reductions: Mapping[str, Reduction]) -> list[str]:
    items = [f"{how}({column or '*'}) AS {alias}" for alias, (how, column) in tallies.items()]
    for name, (how, values, of) in reductions.items():
        function = "var_pop" if how == "var" else how
        for alias, value in zip(reduced_names(name, len(values)), values, strict=True):
            items.append(f"{function}({of(value, Sql)}) AS {alias}")
    return items


class SqlEngine(Engine):
    """An engine that spells its terms as the SQL templates do."""

    ordered = False
    lends_rows = False
    dialect: Dialect
    #: How many numbers stay columns of their own. Structs hold the rest, which keeps a wide frame
    #: narrow for Narwhals' bookkeeping but slows the scan a little.
    loose: int

    @abstractmethod
    def select(self, frame: Frame, replaced: Mapping[str, Term], items: Sequence[str]) -> Frame:
        """Select the columns that are not `replaced`, and then `items`."""

    @abstractmethod
    def grouped(
        self, frame: Frame, by: Sequence[str], items: Sequence[str], limit: int
    ) -> pl.DataFrame:
        """Collect at most `limit` groups, with the aggregates that `items` spell."""

    def aggregate(
        self,
        frame: Frame,
        by: Sequence[str],
        tallies: Mapping[str, Tally],
        reductions: Mapping[str, Reduction],
        limit: int,
    ) -> pl.DataFrame:
        return self.grouped(frame, by, _select_list(tallies, reductions), limit)

    def term(self, function: Function, *arguments: Any) -> Term:
        if function == "column":
            return Sql(*arguments)
        if function == "constant":
            return Sql(self.dialect.spell("float", *arguments))
        if function == "number":
            (j,) = arguments
            name = f"x{j}" if j < self.loose else f"bundle{j // _BUNDLE}.x{j}"
            return Sql(self.dialect.spell("nan_for_null", name))
        if function == "linear":
            x, centre, factor = arguments
            centred, scale = (self.dialect.spell("float", float(x)) for x in (centre, factor))
            return Sql(f"((CAST({x} AS DOUBLE) - {centred}) * {scale})")
        if function == "bin":
            x, edges = arguments
            found = self._bin(x, edges, 0)
            return Sql(f"(CASE WHEN {x.is_finite()} THEN {found} ELSE {len(edges) + 1} END)")
        if function in ("fingerprint", "list"):
            arguments = (", ".join(map(str, arguments)),)
        return Sql(self.dialect.spell(function, *arguments, case=str(arguments[-1])))

    def _bin(self, x: Term, edges: Sequence[float], first: int) -> str:
        if not edges:
            return str(first)
        half = len(edges) // 2
        below = self._bin(x, edges[:half], first)
        above = self._bin(x, edges[half + 1 :], first + half + 1)
        edge = self.dialect.spell("float", float(edges[half]))
        return f"CASE WHEN {x} < {edge} THEN {below} ELSE {above} END"

    def derive(self, frame: Frame, terms: Mapping[str, Term]) -> Frame:
        return self.select(frame, terms, [f"{term} AS {alias}" for alias, term in terms.items()])

    def as_numbers(self, values: Sequence[str]) -> list[str]:
        """The items of a select list that puts values where the term "number" finds them."""
        items = [f"{value} AS x{j}" for j, value in enumerate(values[: self.loose])]
        for start in range(self.loose, len(values), _BUNDLE):
            bundle = enumerate(values[start : start + _BUNDLE], start)
            fields = ", ".join(self.dialect.spell("field", f"x{j}", x) for j, x in bundle)
            items.append(f"{self.dialect.spell('struct', fields)} AS bundle{start // _BUNDLE}")
        return items


def type_in_sql(dtype: Any) -> str:
    """The SQL type that holds a column of Polars."""
    if dtype == pl.Datetime:
        return "TIMESTAMPTZ" if dtype.time_zone else "TIMESTAMP"
    if dtype.is_numeric():
        return "BIGINT" if dtype.is_integer() else "DOUBLE"
    return {pl.Boolean: "BOOLEAN", pl.Date: "DATE"}.get(dtype.base_type(), "VARCHAR")
