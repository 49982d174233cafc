"""The general reducer: a Narwhals group-by, which runs on any engine.

Narwhals takes a quarter of a millisecond to build an expression, so one expression stands for all
the features wherever it can.
"""

from collections.abc import Mapping, Sequence

import narwhals.stable.v2 as nw
import polars as pl
from narwhals.exceptions import NarwhalsError
from polars.exceptions import PolarsError

from .protocol import Engine, Frame, Reduction, Tally, reduced_names

# Reductions of expressions run faster than those of bare columns, but take quadratic time to plan.
MOST_FUSED = 600


def group_by(
    engine: Engine,
    frame: Frame,
    by: Sequence[str],
    tallies: Mapping[str, Tally],
    reductions: Mapping[str, Reduction],
    limit: int,
) -> pl.DataFrame:
    """Carry out `Engine.aggregate`."""
    frame, columns = _with_values(engine, frame, reductions)
    operands = {
        name: _operands(reduction, columns[name], name) for name, reduction in reductions.items()
    }
    if sum(map(len, columns.values())) > MOST_FUSED:
        kept = dict.fromkeys([*by, *(tally.column for tally in tallies.values() if tally.column)])
        frame = frame.select(*kept, *(each for own in operands.values() for each in own))
        operands = {x: [nw.col(reduced_names(x, len(columns[x])))] for x in reductions}
    reduced = [
        operand.var(ddof=0) if how == "var" else getattr(operand, how)()
        for name, (how, _, _) in reductions.items()
        for operand in operands[name]
    ]
    tallied = {
        alias: nw.len() if how == "count" else getattr(nw.col(column), how)()
        for alias, (how, column) in tallies.items()
    }
    return engine.collect(frame.group_by(*by).agg(*reduced, **tallied).head(limit))


def _with_values(
    engine: Engine, frame: Frame, reductions: Mapping[str, Reduction]
) -> tuple[Frame, dict[str, list[str]]]:
    """Make a column of each value, once for all the reductions that share their list."""
    made: dict[int, list[str]] = {}
    for _, values, _ in reductions.values():
        if id(values) not in made:
            made[id(values)] = names = reduced_names(f"operand{len(made)}", len(values))
            frame = engine.derive(frame, dict(zip(names, values, strict=True)))
    return frame, {name: made[id(reduction.values)] for name, reduction in reductions.items()}


def _operands(reduction: Reduction, columns: list[str], name: str) -> list[nw.Expr]:
    """What is reduced, under the names of the results."""
    names = dict(zip(columns, reduced_names(name, len(columns)), strict=True))
    if _takes_several(reduction):
        return [reduction.of(nw.col(columns), nw.col).name.map(names.__getitem__)]
    return [reduction.of(nw.col(column), nw.col).alias(names[column]) for column in columns]


def _takes_several(reduction: Reduction) -> bool:
    """Several columns at once can only be the leftmost operand, which names the results."""
    trial = nw.from_native(pl.DataFrame({"a": [1.0], "b": [1.0], "role": [1.0]}))
    try:
        made = trial.select(reduction.of(nw.col("a", "b"), lambda _: nw.col("role")))
    except (NarwhalsError, PolarsError):
        return False
    return made.columns == ["a", "b"]
