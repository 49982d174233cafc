"""The sums of the inputs: each input as one column of numbers, and its sums under its feature."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from .._base import MAX_INPUT, RegimelensError
from .._engines import Engine, Frame, Table, Term
from .._plan import Input, Plan
from .._sums import INPUT_PRESENT, INPUT_SUM, INPUT_UNSEEN, OF_NUMBERS
from .sums import Grouping, Sums


def input_columns(inputs: Sequence[Input]) -> dict[str, int]:
    """What a scan must load for `with_inputs`. Text is only compared, so it may come as codes."""
    return {_alias(each): each.column.position for each in inputs}


def _alias(each: Input) -> str:
    return f"{'key_input' if each.column.kind in ('text', 'category') else 'given'}{each.feature}"


def with_inputs(plan: Plan, table: Table, frame: Frame) -> Frame:
    """Turn the loaded inputs into what `Row.input` describes."""
    numbers = [_alias(each) for each in plan.inputs if _alias(each).startswith("given")]
    if numbers:
        frame = frame.with_columns(nw.col(numbers).cast(nw.Float64))
        frame = frame.with_columns(_if_it_counts(plan, name) for name in numbers)
    if labels := [each for each in plan.inputs if each.is_label]:
        types = frame.collect_schema()
        frame = frame.with_columns(_is_unseen(x, table, types[_alias(x)]) for x in labels)
    return frame


def _if_it_counts(plan: Plan, name: str) -> nw.Expr:
    counts = nw.col(name).abs() < MAX_INPUT
    if plan.weight:
        # A row without weight must not be the least or the greatest.
        counts &= nw.col("weight") > 0
    return nw.when(counts).then(name).alias(name)


def _is_unseen(each: Input, table: Table, dtype: nw.dtypes.DType) -> nw.Expr:
    cell = nw.col(_alias(each))
    unseen = nw.lit(0.0)
    if each.known is not None:
        if dtype.is_float():
            numbers: list[Any] = [x for x in each.known if isinstance(x, Real)]
            known = cell.is_in([float(x) for x in numbers])
        else:
            keys = cell if dtype.is_integer() else cell.cast(nw.String)
            known = keys.is_in(table.keys_of(each.column.position, each.known))
        unseen = (~known).cast(nw.Float64)
    return nw.when(~cell.is_null()).then(unseen).alias(_alias(each))


def input_terms(engine: Engine, inputs: Sequence[Input]) -> list[Term]:
    """The columns that `with_inputs` made."""
    return [engine.term("column", _alias(each)) for each in inputs]


def by_feature(sums: Sums, inputs: Sequence[Input], features: int) -> Sums:
    """Give the inputs' sums a column for every feature, with NaN for what does not apply."""
    if INPUT_SUM.name not in sums.matrices:
        return sums
    own = {name: x for name, x in sums.matrices.items() if name.startswith("input_")}
    knows = [each.known is not None for each in inputs]
    own[INPUT_UNSEEN.name] = np.where(knows, own[INPUT_SUM.name], np.nan)
    # A file's column that is empty has any type, so there it says nothing against numbers.
    has_labels = (own[INPUT_PRESENT.name] > 0) & [each.is_label for each in inputs]
    for quantity in OF_NUMBERS:
        own[quantity.name] = np.where(has_labels, np.nan, own[quantity.name])
    matrices = dict(sums.matrices)
    for name, matrix in own.items():
        matrices[name] = np.full((len(matrix), features), np.nan)
        matrices[name][:, [each.feature for each in inputs]] = matrix
    return replace(sums, matrices=matrices)


def beside(sums: Sums, others: Sums, grouping: Grouping) -> Sums:
    """Add the matrices that another scan made of the same groups."""
    numbered = others.groups.select(*grouping.by, line=pl.int_range(pl.len()))
    keys = sums.groups.select(grouping.by)
    lines = keys.join(numbered, grouping.by, nulls_equal=True, maintain_order="left")["line"]
    if len(lines) < len(keys):
        raise RegimelensError(
            "The rows changed between two scans of them. Store them in a table or a file first."
        )
    further = {name: matrix[lines.to_numpy()] for name, matrix in others.matrices.items()}
    return replace(sums, matrices=sums.matrices | further)
