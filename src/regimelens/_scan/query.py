"""Sums of SHAP values by a group-by in the engine that holds them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import polars as pl

from .._engines import Engine, Frame, Reduction, Table, Tally, Term, reduced_names
from .._plan import Input, Place, Scoring, WideValues
from .._stats import OF_NO_ROWS, Floats, breadth_of
from .._sums import INPUT_PRESENT, SIGNED, Quantity, Row
from .input_sums import input_terms
from .products import Multiplier, as_reductions, can_multiply, from_reductions
from .sums import Grouping, Sums, Values, aggregate, compose, from_squares, total

Read = Callable[[str], Term]
# How the spread is summed: quickest as plain squares, which may cancel; else as the engine's
# variance, which takes no weights; else as squares about each group's mean, which takes a window.
Spread = Literal["squares", "variance", "offsets"]


@dataclass(frozen=True)
class QueryValues(Values):
    """Values that are the numbers of the frame itself. With `zero`, missing ones are read as 0."""

    table: Table
    wide: WideValues
    zero: bool
    summed_inputs: Sequence[Input] = field(default=(), kw_only=True)

    def mark_complete(self, frame: Frame) -> Frame:
        engine = self.table.engine
        everything = total([engine.term("number", place).abs() for place in self.wide.names])
        return engine.derive(frame, {"complete": everything.is_finite()})

    def count_missing(self, frame: Frame) -> Sequence[tuple[str, int]]:
        engine = self.table.engine
        gaps = [engine.term("is_gap", engine.term("number", place)) for place in self.wide.names]
        grouping = Grouping(["key0"], {"n_rows": Tally("count")}, [SIGNED])
        counts = sum_terms(engine, frame, grouping, gaps).matrices[SIGNED.name].sum(axis=0)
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
        if grouping.scoring and isinstance(base := grouping.scoring.base, Place):
            frame = engine.derive(frame, {"base": engine.term("number", base.place)})
        rereadable = bool(grouping.centred) and self.table.rereadable
        inputs = input_terms(engine, self.summed_inputs)
        return sum_terms(engine, frame, grouping, values, inputs, rereadable=rereadable)


def sum_terms(
    engine: Engine,
    frame: Frame,
    grouping: Grouping,
    values: Sequence[Term],
    inputs: Sequence[Term] = (),
    *,
    rereadable: bool = False,
) -> Sums:
    """Sum each term by group. Only a nearly constant one takes a second scan, for its spread."""
    if grouping.scoring:
        frame = _with_scores(engine, frame, grouping.scoring, values)
    stable: dict[Quantity, Spread] = dict.fromkeys(
        grouping.centred, "offsets" if grouping.weighted else "variance"
    )
    # An input is often nearly constant, so its squares are worth trying only to avoid a window.
    squared = [x for x in stable if grouping.weighted or (rereadable and not x.of_input)]
    if squared:
        spreads = dict(stable)
        spreads.update((quantity, "squares") for quantity in squared)
        sums = _sum(engine, frame, grouping, values, inputs, spreads)
        if quick := from_squares(sums, grouping, squared):
            return quick
    return _sum(engine, frame, grouping, values, inputs, stable)


def field_columns(name: str, features: int) -> list[str]:
    """The columns that hold one field of a model's values, which are named as in `Sampled`."""
    return [f"shap_{name}{j}" for j in range(features)]


def field_terms(engine: Engine, name: str, features: int) -> list[Term]:
    """Read those columns."""
    return [engine.term("column", column) for column in field_columns(name, features)]


def _with_scores(engine: Engine, frame: Frame, scoring: Scoring, values: Sequence[Term]) -> Frame:
    first = {"total": total(values)}
    if isinstance(scoring.base, float):
        first["base"] = engine.term("constant", scoring.base)
    frame = engine.derive(frame, first)
    for stage in scoring.stages(partial(engine.term, "column")):
        frame = engine.derive(frame, stage)
    return frame


def sum_inputs(engine: Engine, frame: Frame, grouping: Grouping, inputs: Sequence[Input]) -> Sums:
    """The tallies and the sums of any inputs, without those of the SHAP values."""
    terms = input_terms(engine, inputs)
    return sum_terms(engine, frame, grouping._replace(quantities=(), scoring=None), terms, terms)


def _sum(
    engine: Engine,
    frame: Frame,
    grouping: Grouping,
    values: Sequence[Term],
    inputs: Sequence[Term],
    spreads: Mapping[Quantity, Spread],
) -> Sums:
    count, quantities = len(values), [*grouping.quantities, *grouping.of_inputs]
    # The noise of sampled values would bias their products.
    multiplies = grouping.has_outcomes and not grouping.of_draws
    multiplies = multiplies and can_multiply(count, in_numpy=engine.lends_rows)
    if count > engine.widest and not multiplies:
        return _sum_stacked(engine, frame, grouping, values, inputs, spreads)
    by_field = {"mean": values} | {x: field_terms(engine, x, count) for x in grouping.of_draws}

    reductions: dict[str, Reduction] = {}
    parts: dict[str, list[str]] = {}
    once = [engine.term("column", "total")]
    for quantity in quantities:
        own = once if quantity.shape == "block" else by_field[quantity.of_draws]
        own = inputs if quantity.of_input else own
        spread = spreads.get(quantity)
        if spread == "offsets":
            frame, own = _offsets(engine, frame, grouping, quantity, own)
        made = _reductions(quantity, own, spread, weighted=grouping.weighted)
        reductions |= made
        parts[quantity.name] = [x for name in made for x in reduced_names(name, len(own))]
    breadth = breadth_of(quantities, count)
    if multiplies:
        result = _with_products(engine, frame, grouping, values, breadth, reductions)
    else:
        result = aggregate(engine, frame, grouping, breadth, reductions)
    matrices = {each.name: as_matrix(result.select(parts[each.name]), each) for each in quantities}
    rows = result["n_rows"].to_numpy()[:, None]
    for quantity, spread in spreads.items():
        if spread == "variance":
            matrices[quantity.name] *= matrices[quantity.among] if quantity.among else rows
    products = ["products"] if "products" in result else []
    return Sums(result.select(*grouping.by, *grouping.tallies, *products), matrices)


def _with_products(
    engine: Engine,
    frame: Frame,
    grouping: Grouping,
    values: Sequence[Term],
    breadth: int,
    reductions: dict[str, Reduction],
) -> pl.DataFrame:
    """Aggregate, and in the same scan make the column `products`."""
    if engine.lends_rows:
        multiplier = Multiplier(len(values))
        frame = multiplier.riding_along(engine, frame, grouping, values)
        fed = grouping._replace(tallies={**grouping.tallies, "fed": Tally("sum", "fed")})
        return multiplier.beside(aggregate(engine, frame, fed, breadth, reductions), grouping)
    frame, products = as_reductions(engine, frame, grouping, values)
    result = aggregate(engine, frame, grouping, breadth, reductions | products)
    return result.with_columns(from_reductions(result, products))


def as_matrix(columns: pl.DataFrame, quantity: Quantity) -> Floats:
    """A quantity's reduced columns. SQL gives null where no row has what it reads."""
    columns = columns.cast(pl.Float64)
    if quantity.roles or quantity.of_input:
        columns = columns.fill_null(OF_NO_ROWS[quantity.merge])
    return columns.to_numpy(order="c", writable=True)


def _reductions(
    quantity: Quantity, values: Sequence[Term], spread: Spread | None, *, weighted: bool
) -> dict[str, Reduction]:
    """The reduction over the features, by its name."""

    def weight(read: Read) -> Term:
        return read("weight") if weighted else None

    def of_feature(value: Term, read: Read) -> Term:
        return quantity.term(Row(read, value, input=value), weight(read))

    def unweighted(value: Term, read: Read) -> Term:
        return quantity.term(Row(read, value, input=value))

    def square(value: Term, read: Read) -> Term:
        squared = (value if spread == "offsets" else unweighted(value, read)) ** 2
        return squared * read("weight") if weighted else squared

    name, how = quantity.name, quantity.reduction
    if quantity.merge != "centred":
        return {name: Reduction(how, values, of_feature)}
    if spread == "variance":
        return {name: Reduction("var", values, unweighted)}
    return {name: Reduction("sum", values, square)}


def _offsets(
    engine: Engine, frame: Frame, grouping: Grouping, quantity: Quantity, values: Sequence[Term]
) -> tuple[Frame, list[Term]]:
    """Each row's distance from its group's mean. A group without weight needs no mean."""
    read = partial(engine.term, "column")
    weight, offsets = read("weight"), []
    for value in values:
        row = Row(read, value, input=value)
        term = quantity.term(row)
        whole = (INPUT_PRESENT.term(row, weight) if quantity.among else weight).sum()
        mean = (term * weight).sum().over(*grouping.by) / whole.over(*grouping.by)
        offsets.append(term - engine.term("finite_or_zero", mean))
    return _as_columns(engine, frame, f"{quantity.name}_offset", offsets)


def _sum_stacked(
    engine: Engine,
    frame: Frame,
    grouping: Grouping,
    values: Sequence[Term],
    inputs: Sequence[Term],
    spreads: Mapping[Quantity, Spread],
) -> Sums:
    """Put the features below each other, and group by their number too."""
    count = len(values)
    lists = {"slot": engine.term("list", *range(count)), "amount": engine.term("list", *values)}
    if inputs:
        # The lists must be equally long, so the last input is repeated, and cut off again below.
        lists["stacked"] = engine.term("list", *inputs, *[inputs[-1]] * (count - len(inputs)))
    for name in grouping.of_draws:
        (only,) = field_columns(name, 1)
        lists[only] = engine.term("list", *field_terms(engine, name, count))
    by_slot = grouping._replace(by=[*grouping.by, "slot"])
    amount, stacked = ([engine.term("column", name)] for name in ("amount", "stacked"))
    long = _sum(engine, engine.unnest(frame, lists), by_slot, amount, stacked, spreads)
    lines = long.groups.with_row_index("line").sort(by_slot.by)
    order = lines["line"].to_numpy()
    matrices = {name: sums[order].reshape(-1, count) for name, sums in long.matrices.items()}
    matrices |= {each.name: matrices[each.name][:, : len(inputs)] for each in grouping.of_inputs}
    matrices |= {x.name: matrices[x.name][:, :1] for x in grouping.quantities if x.shape == "block"}
    return Sums(lines.gather_every(count).drop("line", "slot"), matrices)


def _as_columns(
    engine: Engine, frame: Frame, stem: str, terms: Sequence[Term]
) -> tuple[Frame, list[Term]]:
    named = {f"{stem}{j}": term for j, term in enumerate(terms)}
    return engine.derive(frame, named), [engine.term("column", name) for name in named]
