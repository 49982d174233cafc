"""What a scan groups by, what it gets back, and what it asks of the SHAP values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import polars as pl

from .._base import MAX_SUMS, check_size, number_groups
from .._engines import Engine, Frame, Reduction, Tally
from .._plan import Scoring
from .._stats import Floats, mean_of
from .._sums import Quantity, Record

T = TypeVar("T")
# How the columns of segments begin. The name lets them come as codes.
LEVEL = "key_level"


class Grouping(NamedTuple):
    """The shape of one aggregation.

    Attributes:
        by: The columns to group by.
        tallies: Reductions of columns that are not SHAP values. They include `n_rows`,
            `total_weight` if there is a column `weight`, and the quantities per block that read
            no value.
        quantities: What is summed of the SHAP values.
        of_inputs: What is summed of the inputs.
        scoring: What makes the columns that quantities `of_score` read.
    """

    by: Sequence[str]
    tallies: Mapping[str, Tally]
    quantities: Sequence[Quantity] = ()
    of_inputs: Sequence[Quantity] = ()
    scoring: Scoring | None = None

    @property
    def across_segments(self) -> list[str]:
        """The columns to group by, without those that split a block into cells."""
        return [name for name in self.by if not name.startswith(LEVEL)]

    @property
    def weighted(self) -> bool:
        """Whether rows have weights."""
        return "total_weight" in self.tallies

    @property
    def centred(self) -> list[Quantity]:
        """The sums of squares about a mean."""
        return [each for each in (*self.quantities, *self.of_inputs) if each.merge == "centred"]

    @property
    def columns(self) -> list[str]:
        """The columns that it reads, other than the values."""
        tallied = (tally.column for tally in self.tallies.values() if tally.column)
        roles = (role for each in self.quantities if not each.of_score for role in each.roles)
        return sorted({*self.by, *tallied, *roles, *(self.scoring.columns if self.scoring else ())})

    @property
    def of_draws(self) -> list[str]:
        """The fields of sampled values that are read beside their mean."""
        return sorted({each.of_draws for each in self.quantities} - {"mean"})

    @property
    def has_outcomes(self) -> bool:
        """Whether rows have outcomes."""
        return bool(self.scoring and self.scoring.outcome)


@dataclass(frozen=True)
class Sums:
    """One line per group: its keys and tallies, and a matrix under each quantity's name.

    `features` is set when only the scan could find their names. If `groups` has the column
    `products`, each regime's lower triangle is the sum of the lists on its lines.
    """

    groups: pl.DataFrame
    matrices: dict[str, Floats] = field(default_factory=dict)
    features: list[str] | None = None

    @property
    def weight(self) -> Floats:
        """Σw of each group."""
        name = "total_weight" if "total_weight" in self.groups else "n_rows"
        return self.groups[name].cast(pl.Float64).to_numpy()


class Source(Protocol):
    """Where the SHAP values of a scan come from: columns, long lines, or a model."""

    def sums(self) -> Sums:
        """Read the rows."""

    def checked(self, record: Record) -> Record:
        """Refuse or complete the record that was made of those sums."""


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
    breadth: int,
    reductions: Mapping[str, Reduction] | None = None,
) -> pl.DataFrame:
    """Run the tallies and reductions, unless groups of `breadth` sums each would be too many."""
    breadth = max(breadth, 1)
    limit = MAX_SUMS // breadth + 1
    groups = engine.aggregate(frame, grouping.by, grouping.tallies, reductions or {}, limit)
    check_size(sums=len(groups) * breadth)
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


@np.errstate(all="ignore")
def from_squares(sums: Sums, grouping: Grouping, squared: Sequence[Quantity]) -> Sums | None:
    """Centre Σwx² by subtraction; None if that would cost some regime more than three digits."""
    if sums.groups.is_empty() or not squared:
        return sums
    regime = number_groups(sums.groups, [name for name in grouping.by if name != "block"])
    order = np.argsort(regime)
    starts = np.unique(regime[order], return_index=True)[1]
    matrices = dict(sums.matrices)
    for quantity in squared:
        plain, squares = matrices[quantity.mean], matrices[quantity.name]
        weights = matrices[quantity.among] if quantity.among else sums.weight
        rows, weight, whole, whole_squares = (
            np.add.reduceat(each[order], starts)
            for each in (sums.groups["n_rows"].to_numpy(), weights, plain, squares)
        )
        spread = whole_squares - whole * mean_of(whole, weight)
        if np.any((spread < 1e-3 * whole_squares)[rows > 1]):
            return None
        matrices[quantity.name] = np.maximum(squares - plain * mean_of(plain, weights), 0)
    return replace(sums, matrices=matrices)
