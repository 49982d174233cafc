"""Some rows of a regime, kept for the quantiles of its inputs and for the model to explain."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from .._stats import Floats


@dataclass(frozen=True)
class Sample:
    """Rows from `sample_rows`, whose `weight` adds up to that of their whole regime."""

    rows: pl.DataFrame

    @classmethod
    def of(cls, rows: pl.DataFrame, weight: float) -> Self:
        """Scale the weights, so that regimes that were sampled at different rates can be pooled."""
        return cls(rows.with_columns(pl.col("weight") / pl.col("weight").sum() * weight))

    @classmethod
    def pooled(cls, samples: Sequence[Self]) -> Self:
        """Several regimes as one."""
        return cls(pl.concat(each.rows for each in samples).sort("draw", "position"))

    def quantiles(self, feature: int, fractions: Floats) -> Floats:
        """Those of a numeric input's values that are not missing; NaN if there are none."""
        rows = self.rows.filter(pl.col(f"number{feature}").is_finite())
        if rows.is_empty():
            return np.full(len(fractions), np.nan)
        values, weights = rows[f"number{feature}"].to_numpy(), rows["weight"].to_numpy()
        return np.asarray(np.quantile(values, fractions, weights=weights, method="inverted_cdf"))

    def draw(self, count: int) -> pl.DataFrame:
        """Rows at even steps of the weight. They were shuffled, so this is a random sample."""
        reached = np.cumsum(self.rows["weight"].to_numpy())
        # An irrational offset keeps a step from falling between two rows, where rounding decides.
        steps = (np.arange(count) + 0.5**0.5) / count * reached[-1]
        return self.rows.select(pl.all().gather(np.searchsorted(reached, steps)))
