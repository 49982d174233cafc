"""Each regime's loss, bias and slopes, and the tables of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from .._base import MAX_MULTIPLIED, MAX_MULTIPLIED_IN_SQL, RegimelensError, option
from .._stats import (
    Blocks,
    Bools,
    Errors,
    Link,
    Moments,
    Performance,
    SlopeFit,
    Slopes,
    arrived_alike,
)
from .._sums import Record, link_of_outcomes
from . import tables
from .options import fraction


@dataclass(frozen=True)
class Accuracy:
    """What the outcomes of a record say. `blocks` are those of each regime."""

    record: Record
    blocks: Sequence[Sequence[Blocks]]
    _slopes: dict[int, Slopes | None] = field(default_factory=dict, repr=False)

    @cached_property
    def link(self) -> Link:
        """That which gives the loss."""
        return link_of_outcomes(self.record.about.scale)

    @cached_property
    def whole(self) -> Moments:
        """A line of sums for each regime."""
        return self.record.moments.pooled()

    @cached_property
    def errors(self) -> Errors:
        """Those of each regime."""
        return Errors.of(self.whole, self.link)

    @cached_property
    def performances(self) -> list[Performance]:
        """The same, with the blocks that give them intervals."""
        return [Performance(self.errors.at(at), own) for at, own in enumerate(self.blocks)]

    @property
    def lacks_products(self) -> bool:
        """Whether some regime has outcomes, and not the sums that slopes need."""
        has_outcomes, products = self.errors.rows > 0, self.record.products
        known = False if products is None else np.isfinite(products[:, 0, 0])
        return bool(np.any(has_outcomes & ~np.asarray(known)))

    def arrived_as_in(self, regimes: Sequence[int]) -> Bools:
        """Whether each regime has as many of its outcomes as is typical of some."""
        errors = self.errors
        if not (known := [regime for regime in regimes if errors.rows[regime] > 0]):
            return np.zeros(len(errors.rows), dtype=bool)
        middle = known[np.argsort(errors.arrived[known])[len(known) // 2]]
        return arrived_alike(errors.at(middle), errors) & np.isfinite(errors.loss)

    def pooled(self, regimes: Sequence[int]) -> Moments:
        """One line of sums for some regimes together."""
        return self.whole.take(np.array(regimes)).as_one_line()

    def fit(self, regimes: Sequence[int]) -> SlopeFit | None:
        """The slopes of some regimes together, if they can be told."""
        if (products := self.record.products) is None:
            return None
        return SlopeFit.of(self.pooled(regimes), products[list(regimes)].sum(axis=0))

    def slopes(self, regime: int) -> Slopes | None:
        """Those of one regime, with their errors."""
        if regime not in self._slopes:
            fit = self.fit([regime])
            self._slopes[regime] = fit and Slopes(fit, self.performances[regime].margins)
        return self._slopes[regime]

    def performance_table(self, confidence: float) -> pl.DataFrame:
        """The table of `Summary.performance`."""
        alpha, lines = self._alpha(confidence), []
        for regime, own in enumerate(self.performances):
            errors, (low, high, least, most) = own.errors, own.intervals(alpha)
            lines.append(
                (
                    *(regime, errors.rows, errors.loss, low, high, errors.absolute),
                    *(errors.outcome + errors.bias, errors.outcome, errors.bias, least, most),
                )
            )
        return tables.stack(tables.PERFORMANCE, lines)

    def slopes_table(self, confidence: float) -> pl.DataFrame:
        """The table of `Summary.slopes`."""
        alpha, features = self._alpha(confidence), list(self.record.features)
        if self.record.products is None and self.lacks_products:
            if self.record.is_segment:
                raise RegimelensError(
                    "Slopes need the products of the SHAP values, which are not kept by segment. "
                    "Summarise this segment's rows alone."
                )
            raise RegimelensError(
                "Slopes need the products of exact SHAP values, which this summary lacks. They are "
                f"summed for at most {MAX_MULTIPLIED:,} features in memory and "
                f"{MAX_MULTIPLIED_IN_SQL} in SQL. Make the features fewer with "
                f"{option('groups', flag='--group')}."
            )
        unknown, parts = [np.full(len(features), np.nan)] * 3, []
        for regime in range(len(self.blocks)):
            own = self.slopes(regime)
            parts.append((regime, features, *(own.with_intervals(alpha) if own else unknown)))
        return tables.stack(tables.SLOPES, parts, len(features))

    def check_outcomes(self) -> None:
        """Refuse a record without outcomes."""
        if not self.record.has_outcomes:
            raise RegimelensError(
                f"This summary has no outcomes. Summarise the rows with {option('outcome')}."
            )

    def _alpha(self, confidence: float) -> float:
        self.check_outcomes()
        return 1 - fraction(confidence, "confidence")
