"""The columns of the base value and the outcome, as numbers."""

from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any

import narwhals.stable.v2 as nw
import polars as pl

from .._base import RegimelensError, listing
from .._engines import Frame, Table
from .._plan import Column, Labels, Scoring

# An outcome that is none of the known classes. Its name lets it come as codes.
STRAY = "key_outcome"


def scoring_columns(scoring: Scoring | None) -> dict[str, int]:
    """What a scan must load for `with_outcomes`."""
    columns = scoring.columns if scoring else {}
    return {STRAY if _is_text(x) else role: x.position for role, x in columns.items()}


def _is_text(column: Column) -> bool:
    return column.kind in ("text", "category")


def with_outcomes(scoring: Scoring | None, table: Table, frame: Frame) -> Frame:
    """Make `outcome` a float or null, and `base` a float. A missing one spoils its sum."""
    for role, column in (scoring.columns if scoring else {}).items():
        if not _is_text(column):
            number = nw.col(role).cast(nw.Float64)
            finite = nw.when(number.is_finite()).then(number).alias(role)
            frame = frame.with_columns(finite.fill_null(float("nan")) if role == "base" else finite)
    if not (scoring and scoring.outcome and scoring.labels):
        return frame
    column, (explained, classes) = scoring.outcome, scoring.labels
    cell = nw.col(STRAY if _is_text(column) else "outcome")
    if _is_text(column) and not frame.collect_schema()[STRAY].is_integer():
        cell = cell.cast(nw.String)

    def is_among(labels: Sequence[Hashable]) -> nw.Expr:
        numbers: list[Any] = [x for x in labels if isinstance(x, Real)]
        keys = table.keys_of(column.position, labels) if _is_text(column) else map(float, numbers)
        return cell.is_in(known) if (known := list(keys)) else cell.is_null()

    return frame.with_columns(
        nw.when(~is_among(classes or [explained])).then(cell).alias(STRAY),
        outcome=nw.when(~cell.is_null()).then(is_among([explained]).cast(nw.Float64)),
    )


def check_labels(column: Column, labels: Labels, table: Table, groups: pl.DataFrame) -> None:
    """Refuse outcomes that are no class of the model."""
    strays = pl.concat([groups["one_stray"], groups["other_stray"]]).drop_nulls().unique().sort()
    found = table.labels(column.position, strays) if _is_text(column) else strays.to_list()
    if labels.classes and found:
        raise RegimelensError(
            f"The outcome {column.name!r} holds {listing(found, 6)}, but the classes are "
            f"{listing(labels.classes, 8)}. Recode it, with null for what is not known."
        )
    if len(found) > 1:
        raise RegimelensError(
            f"The SHAP values are for the class {labels.explained!r}, and the outcome "
            f"{column.name!r} also holds {listing(found, 6)}. If those are all other classes, "
            "make it true for the rows of that class, and false for the rest."
        )
