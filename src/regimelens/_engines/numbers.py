"""The SHAP values of a scan, and their reduction to sums by group in a query engine."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl
from scipy import sparse

from .._errors import RegimelensError
from .._stats.blocks import MAX_CELLS
from .._stats.moments import Floats, Ints, mean_of
from .base import Aggregates, Engine, Frame, Reduction, Term

T = TypeVar("T")
Tally = tuple[Reduction, str]


def total(terms: Sequence[T]) -> T:
    """Add in a balanced tree: a long chain overflows the stack of a SQL engine."""
    if len(terms) == 1:
        return terms[0]
    left: Any = total(terms[: len(terms) // 2])
    result: T = left + total(terms[len(terms) // 2 :])
    return result


@dataclass(frozen=True)
class Recipe:
    """How a row's features are made from its input numbers.

    Attributes:
        inputs: The name of each input that counts, for messages.
        parts: Per feature and class, the inputs to add up. Classes are added after `abs`.
        zero: Whether missing inputs are read as 0.
    """

    inputs: Mapping[int, str]
    parts: Sequence[Sequence[Sequence[int]]]
    zero: bool = False

    @classmethod
    def plain(cls, count: int) -> Self:
        """Each input is a feature."""
        return cls(dict.fromkeys(range(count), ""), [[[index]] for index in range(count)])

    def by_name(self, counts: Iterable[int]) -> Counter[str]:
        """Add up a count per input over the classes."""
        named: Counter[str] = Counter()
        for name, count in zip(self.inputs.values(), counts, strict=True):
            named[name] += int(count)
        return named

    def feature(self, index: int, read: Callable[[int], T], magnitude: Callable[[T], T]) -> T:
        """Make one feature, out of expressions or out of arrays."""
        classes = [total([read(member) for member in members]) for members in self.parts[index]]
        return classes[0] if len(classes) == 1 else total([magnitude(each) for each in classes])


@dataclass(frozen=True)
class Request:
    """What a scan needs.

    Attributes:
        by: The columns to group by.
        tallies: Aggregates of the columns that are not SHAP values. They include `n_rows`, and
            `total_weight` if weighted.
        weighted: Whether there is a column `weight`.
        spread: Whether the signed sum and the centred second moment are needed.
    """

    by: Sequence[str]
    tallies: dict[str, Tally]
    weighted: bool
    spread: bool

    def terms(self, engine: Engine) -> Aggregates:
        """The tallies as aggregates."""
        return {alias: (how, engine.column(name)) for alias, (how, name) in self.tallies.items()}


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


class Numbers(ABC):
    """SHAP values that belong to the rows of a frame."""

    @abstractmethod
    def mark_complete(self, frame: Frame) -> Frame:
        """Add `complete`: whether all of a row's values are finite."""

    @abstractmethod
    def count_missing(self, frame: Frame) -> dict[str, int]:
        """Count each input's values that are not finite."""

    @abstractmethod
    def reduce(self, frame: Frame, request: Request) -> Sums:
        """Scan."""


def most_groups(features: int) -> int:
    """How many groups a scan may return."""
    return MAX_CELLS // max(features, 1)


def check_groups(groups: int, features: int) -> None:
    """Refuse a scan whose result would be too large."""
    if groups > most_groups(features):
        raise RegimelensError(
            f"This takes more than {MAX_CELLS:,} sums (regimes × blocks × features), which is the "
            "limit. Check the regime column, or use fewer regimes or features."
        )


def number_groups(lines: pl.DataFrame, by: Sequence[str]) -> Ints:
    """Number the distinct combinations of some columns from 0, and give each line its number."""
    return lines.select(pl.struct(by).rank("dense").cast(pl.Int64) - 1).to_series().to_numpy()


@np.errstate(all="ignore")
def from_squares(sums: Sums, by: Sequence[str]) -> Sums | None:
    """Centre Σwx² by subtraction; None if that would cost some regime more than three digits."""
    signed, squares = sums.matrices["signed"], sums.matrices["centred"]
    regime = number_groups(sums.groups, [name for name in by if name != "block"])
    add: Any = sparse.coo_array((np.ones(len(regime)), (regime, np.arange(len(regime))))).tocsr()
    whole, whole_squares = add @ signed, add @ squares
    spread = whole_squares - whole * mean_of(whole, add @ sums.weight)
    several_rows = add @ sums.groups["n_rows"].to_numpy() > 1
    if np.any((spread < 1e-3 * whole_squares)[several_rows]):
        return None
    centred = np.maximum(squares - signed * mean_of(signed, sums.weight), 0)
    return replace(sums, matrices=sums.matrices | {"centred": centred})


@dataclass(frozen=True)
class QueryNumbers(Numbers):
    """Values that are columns of the frame itself."""

    engine: Engine
    recipe: Recipe
    read: Callable[[int], Term]

    def mark_complete(self, frame: Frame) -> Frame:
        everything = total([self.read(index).abs() for index in self.recipe.inputs])
        return self.engine.derive(frame, {"complete": everything.is_finite()})

    def count_missing(self, frame: Frame) -> dict[str, int]:
        flags = [self.engine.not_finite(self.read(index)) for index in self.recipe.inputs]
        request = Request(["key0"], {"n_rows": ("count", "")}, weighted=False, spread=False)
        return self.recipe.by_name(self._sums(frame, request, flags).matrices["absolute"].sum(0))

    def reduce(self, frame: Frame, request: Request) -> Sums:
        def read(index: int) -> Term:
            return self.engine.or_zero(self.read(index)) if self.recipe.zero else self.read(index)

        features = range(len(self.recipe.parts))
        values = [self.recipe.feature(index, read, lambda x: x.abs()) for index in features]
        sums = self._sums(frame, request, values)
        if request.spread and request.weighted and len(sums.groups):
            # No engine has a stable weighted variance, so a rare second scan makes up for it.
            centred = from_squares(sums, request.by)
            return centred or self._sums(frame, request, values, centre=True)
        return sums

    def _sums(
        self, frame: Frame, request: Request, values: list[Term], *, centre: bool = False
    ) -> Sums:
        engine = self.engine
        stacked = engine.stacked(frame, values)
        if stacked is not None:
            by_slot = replace(request, by=[*request.by, "slot"])
            long = self._sums(stacked, by_slot, [engine.column("amount")], centre=centre)
            return _unstack(long, request.by, len(values))

        weight = engine.column("weight")

        def weighed(term: Term) -> Term:
            return term * weight if request.weighted else term

        def as_columns(stem: str, terms: list[Term]) -> tuple[Frame, list[Term]]:
            named = {f"{stem}{j}": term for j, term in enumerate(terms)}
            return engine.derive(frame, named), [engine.column(name) for name in named]

        if self.recipe.zero:
            # DuckDB takes minutes to plan a few thousand CASE expressions inside aggregates.
            frame, values = as_columns("filled", values)
        terms = {"absolute": [weighed(x.abs()) for x in values]}
        if request.spread:
            terms["signed"] = [weighed(x) for x in values]
            if centre:
                # A group without weight has no mean, and needs none.
                whole = weight.sum().over(*request.by)
                means = (engine.or_zero(weighed(x).sum().over(*request.by) / whole) for x in values)
                offsets = [x - mean for x, mean in zip(values, means, strict=True)]
                frame, values = as_columns("offset", offsets)
            terms["centred"] = [weighed(x * x) for x in values] if request.weighted else values
        by_variance = request.spread and not request.weighted
        aggregates = dict(request.terms(engine))
        for name, each in terms.items():
            how: Reduction = "var" if by_variance and name == "centred" else "sum"
            aggregates |= {f"{name}{j}": (how, term) for j, term in enumerate(each)}
        result = engine.aggregate(frame, request.by, aggregates, most_groups(len(values)) + 1)
        check_groups(len(result), len(values))
        matrices = {
            name: result.select([f"{name}{j}" for j in range(len(values))])
            .cast(pl.Float64)
            .to_numpy(order="c", writable=True)
            for name in terms
        }
        if by_variance:
            matrices["centred"] *= result["n_rows"].to_numpy()[:, None]
        return Sums(result.select(*request.by, *request.tallies), matrices)


def _unstack(long: Sums, by: Sequence[str], features: int) -> Sums:
    lines = long.groups.with_row_index("line").sort(*by, "slot")
    order = lines["line"].to_numpy()
    matrices = {name: sums[order].reshape(-1, features) for name, sums in long.matrices.items()}
    return Sums(lines.gather_every(features).drop("line", "slot"), matrices)
