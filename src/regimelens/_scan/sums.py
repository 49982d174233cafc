"""What a scan groups by, what it gets back, and what it asks of the SHAP values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import polars as pl

from .._base.limits import MAX_SUMS, check_size
from .._engines.protocol import Aggregate, Engine, Frame
from .._stats.moments import Floats, Ints, mean_of

T = TypeVar("T")


class Grouping(NamedTuple):
    """The shape of one aggregation.

    Attributes:
        by: The columns to group by.
        tallies: Aggregates of columns, given by name, that are not SHAP values. They include
            `n_rows`, and `total_weight` if there is a column `weight`.
        spread: Whether the signed sum and the centred second moment are needed.
    """

    by: Sequence[str]
    tallies: Mapping[str, Aggregate]
    spread: bool = False

    @property
    def weighted(self) -> bool:
        """Whether rows have weights."""
        return "total_weight" in self.tallies


@dataclass(frozen=True)
class Sums:
    """One line per group: its keys and tallies, and matrices named as in `Moments`.

    `features` is set when only the scan could find their names.
    """

    groups: pl.DataFrame
    matrices: dict[str, Floats] = field(default_factory=dict)
    features: list[str] | None = None

    @property
    def weight(self) -> Floats:
        """Σw of each group."""
        name = "total_weight" if "total_weight" in self.groups else "n_rows"
        return self.groups[name].cast(pl.Float64).to_numpy()


class Values(Protocol):
    """SHAP values that belong to the rows of a frame."""

    def mark_complete(self, frame: Frame) -> Frame:
        """Add `complete`: whether all of a row's values are finite."""

    def count_missing(self, frame: Frame) -> Sequence[tuple[str, int]]:
        """Count each column's or feature's values that are not finite."""

    def reduce(self, frame: Frame, grouping: Grouping) -> Sums:
        """Scan."""


def aggregate(
    engine: Engine,
    frame: Frame,
    grouping: Grouping,
    features: int,
    terms: Mapping[str, Aggregate] | None = None,
) -> pl.DataFrame:
    """Run the tallies and further terms, unless the sums of all features would be too many."""
    tallies = {
        alias: Aggregate(how, name and engine.term("column", name))
        for alias, (how, name) in grouping.tallies.items()
    }
    limit = MAX_SUMS // max(features, 1) + 1
    groups = engine.aggregate(frame, grouping.by, {**tallies, **(terms or {})}, limit)
    check_size(sums=len(groups) * max(features, 1))
    return groups


def added_up(lines: pl.DataFrame, grouping: Grouping) -> pl.DataFrame:
    """The groups' tallies, from those of parts of them."""
    tallies = {
        name: getattr(pl.col(name), "sum" if how == "count" else how)()
        for name, (how, _) in grouping.tallies.items()
    }
    return lines.group_by(grouping.by).agg(**tallies).sort(grouping.by)


def total(terms: Sequence[T]) -> T:
    """Add in a balanced tree: a long chain overflows the stack of a SQL engine."""
    if len(terms) == 1:
        return terms[0]
    left: Any = total(terms[: len(terms) // 2])
    result: T = left + total(terms[len(terms) // 2 :])
    return result


def compose(
    parts: Sequence[Sequence[int]], read: Callable[[int], T], magnitude: Callable[[T], T]
) -> T:
    """Make one feature of `WideValues`, out of terms or out of arrays."""
    classes = [total([read(member) for member in members]) for members in parts]
    return classes[0] if len(classes) == 1 else total([magnitude(each) for each in classes])


def number_groups(lines: pl.DataFrame, by: Sequence[str]) -> Ints:
    """Number the distinct combinations of some columns from 0, and give each line its number."""
    return lines.select(pl.struct(by).rank("dense").cast(pl.Int64) - 1).to_series().to_numpy()


@np.errstate(all="ignore")
def from_squares(sums: Sums, by: Sequence[str]) -> Sums | None:
    """Centre Σwx² by subtraction; None if that would cost some regime more than three digits."""
    if sums.groups.is_empty():
        return sums
    signed, squares = sums.matrices["signed"], sums.matrices["centred"]
    regime = number_groups(sums.groups, [name for name in by if name != "block"])
    order = np.argsort(regime)
    starts = np.unique(regime[order], return_index=True)[1]
    rows, weight, whole, whole_squares = (
        np.add.reduceat(each[order], starts)
        for each in (sums.groups["n_rows"].to_numpy(), sums.weight, signed, squares)
    )
    spread = whole_squares - whole * mean_of(whole, weight)
    if np.any((spread < 1e-3 * whole_squares)[rows > 1]):
        return None
    centred = np.maximum(squares - signed * mean_of(signed, sums.weight), 0)
    return replace(sums, matrices=sums.matrices | {"centred": centred})
