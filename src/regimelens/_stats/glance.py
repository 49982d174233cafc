"""What the first rows tell of columns that were taken for SHAP values."""

from typing import NamedTuple, Self

import numpy as np

from .moments import Floats

FIRST_ROWS = 256


class Glance(NamedTuple):
    """Statistics of each column, over the first rows in which no value is missing.

    Attributes:
        distinct: The number of different values.
        nonzero: The number of values that are not 0.
        fractions: The number of values that are not whole.
        least: The least value.
        greatest: The greatest.
        agreement: The rank correlation with the sum of the other columns; NaN if there is none.
    """

    distinct: Floats
    nonzero: Floats
    fractions: Floats
    least: Floats
    greatest: Floats
    agreement: Floats

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, rows: Floats) -> Self:
        """From rows × columns. sql/lookups/glance.sql computes the same in a database."""
        rows = rows[np.isfinite(rows.sum(axis=1))]
        own, others = _ranks(rows), _ranks(rows.sum(axis=1, keepdims=True) - rows)
        distinct = np.count_nonzero(np.diff(np.sort(rows, axis=0), axis=0), axis=0) + 1
        own, others = (ranks - ranks.sum(axis=0) / len(rows) for ranks in (own, others))
        spread = np.sqrt(np.sum(own**2, axis=0) * np.sum(others**2, axis=0))
        return cls(
            distinct=distinct,
            nonzero=np.count_nonzero(rows, axis=0),
            fractions=np.count_nonzero(rows != np.floor(rows), axis=0),
            least=rows.min(axis=0, initial=np.inf),
            greatest=rows.max(axis=0, initial=-np.inf),
            agreement=np.sum(own * others, axis=0) / spread,
        )


def _ranks(rows: Floats) -> Floats:
    """For each cell, how many of its column are less."""
    columns = np.ascontiguousarray(rows.T)
    order = np.argsort(columns, axis=1)
    rises = np.diff(np.take_along_axis(columns, order, axis=1), axis=1, prepend=-np.inf) > 0
    # Equal cells all take the place of the first of them.
    places = np.maximum.accumulate(rises * np.arange(len(rows), dtype=float), axis=1)
    ranks = np.empty_like(places)
    np.put_along_axis(ranks, order, places, axis=1)
    return ranks.T
