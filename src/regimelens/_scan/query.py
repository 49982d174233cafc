"""Sums of SHAP values by a group-by in the engine that holds them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl

from .._engines.protocol import Aggregate, Engine, Frame, Term
from .._engines.table import Table
from .._plan.wide import WideValues
from .sums import Grouping, Sums, Values, aggregate, compose, from_squares, total

# How the spread is summed: quickest as plain squares, which may cancel; else as the engine's
# variance, which takes no weights; else as squares about each group's mean, which takes a window.
Spread = Literal["squares", "variance", "offsets"]


@dataclass(frozen=True)
class QueryValues(Values):
    """Values that are the numbers of the frame itself. With `zero`, missing ones are read as 0."""

    table: Table
    wide: WideValues
    zero: bool

    def mark_complete(self, frame: Frame) -> Frame:
        engine = self.table.engine
        everything = total([engine.term("number", place).abs() for place in self.wide.names])
        return engine.derive(frame, {"complete": everything.is_finite()})

    def count_missing(self, frame: Frame) -> Sequence[tuple[str, int]]:
        engine = self.table.engine
        gaps = [engine.term("is_gap", engine.term("number", place)) for place in self.wide.names]
        grouping = Grouping(["key0"], {"n_rows": Aggregate("count")})
        counts = sum_terms(engine, frame, grouping, gaps).matrices["absolute"].sum(axis=0)
        return list(zip(self.wide.names.values(), map(int, counts), strict=True))

    def terms(self) -> list[Term]:
        """Each feature's value in a row."""
        engine = self.table.engine

        def read(place: int) -> Term:
            number = engine.term("number", place)
            return engine.term("finite_or_zero", number) if self.zero else number

        return [compose(parts, read, lambda x: x.abs()) for parts in self.wide.features.values()]

    def reduce(self, frame: Frame, grouping: Grouping) -> Sums:
        engine, values = self.table.engine, self.terms()
        if self.zero and len(values) <= engine.widest:
            # DuckDB takes minutes to plan a few thousand CASE expressions inside aggregates.
            frame, values = _as_columns(engine, frame, "filled", values)
        rereadable = grouping.spread and self.table.rereadable
        return sum_terms(engine, frame, grouping, values, rereadable=rereadable)


def sum_terms(
    engine: Engine,
    frame: Frame,
    grouping: Grouping,
    values: list[Term],
    *,
    rereadable: bool = False,
) -> Sums:
    """Sum each term by group. Only a nearly constant one takes a second scan, for its spread."""
    stable: Spread = "offsets" if grouping.weighted else "variance"
    if not grouping.spread or not (grouping.weighted or rereadable):
        return _sum(engine, frame, grouping, values, stable)
    quick = from_squares(_sum(engine, frame, grouping, values, "squares"), grouping.by)
    return quick or _sum(engine, frame, grouping, values, stable)


def _sum(
    engine: Engine, frame: Frame, grouping: Grouping, values: list[Term], spread: Spread
) -> Sums:
    count = len(values)
    if count > engine.widest:
        lists = {"slot": engine.term("list", *range(count)), "amount": engine.term("list", *values)}
        by_slot = grouping._replace(by=[*grouping.by, "slot"])
        amount = [engine.term("column", "amount")]
        long = _sum(engine, engine.unnest(frame, lists), by_slot, amount, spread)
        lines = long.groups.with_row_index("line").sort(by_slot.by)
        order = lines["line"].to_numpy()
        matrices = {name: sums[order].reshape(-1, count) for name, sums in long.matrices.items()}
        return Sums(lines.gather_every(count).drop("line", "slot"), matrices)

    weight = engine.term("column", "weight")

    def sums(terms: Sequence[Term]) -> list[Aggregate]:
        return [Aggregate("sum", term * weight if grouping.weighted else term) for term in terms]

    terms = {"absolute": sums([x.abs() for x in values])}
    if grouping.spread:
        terms["signed"] = sums(values)
        if spread == "offsets":
            # A group without weight has no mean, and needs none.
            whole = weight.sum().over(*grouping.by)
            means = ((x * weight).sum().over(*grouping.by) / whole for x in values)
            offsets = [
                x - engine.term("finite_or_zero", mean)
                for x, mean in zip(values, means, strict=True)
            ]
            frame, values = _as_columns(engine, frame, "offset", offsets)
        variances = [Aggregate("var", x) for x in values]
        terms["centred"] = variances if spread == "variance" else sums([x * x for x in values])
    named = {f"{name}{j}": term for name, each in terms.items() for j, term in enumerate(each)}
    result = aggregate(engine, frame, grouping, count, named)
    matrices = {
        name: result.select([f"{name}{j}" for j in range(count)])
        .cast(pl.Float64)
        .to_numpy(order="c", writable=True)
        for name in terms
    }
    if grouping.spread and spread == "variance":
        matrices["centred"] *= result["n_rows"].to_numpy()[:, None]
    return Sums(result.select(*grouping.by, *grouping.tallies), matrices)


def _as_columns(
    engine: Engine, frame: Frame, stem: str, terms: Sequence[Term]
) -> tuple[Frame, list[Term]]:
    named = {f"{stem}{j}": term for j, term in enumerate(terms)}
    return engine.derive(frame, named), [engine.term("column", name) for name in named]
