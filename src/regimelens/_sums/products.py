"""The products of every two features, over each regime's rows that have an outcome.

They are too many to keep for each block. In a table, the line of feature j holds its products with
the features up to j, as a JSON list.
"""

import numpy as np
import polars as pl

from .._stats import Floats

PRODUCTS = "outcome_products"


def from_triangles(triangles: Floats, features: int) -> Floats:
    """Symmetric matrices, from a line for each of its lower triangle, row by row."""
    rows, columns = np.tril_indices(features)
    matrices = np.empty((len(triangles), features, features))
    matrices[:, rows, columns] = matrices[:, columns, rows] = triangles
    return matrices


def written_products(products: Floats | None, regimes: int, features: int) -> pl.Series:
    """A cell for each regime and feature, in that order. It is null where they are not known."""
    if products is None:
        return pl.repeat(None, regimes * features, dtype=pl.String, eager=True).alias(PRODUCTS)
    is_known = pl.Series(np.asarray(np.isfinite(products).all(axis=(1, 2))))
    lists = [
        pl.Series(values=products[:, j, : j + 1]).arr.to_list().cast(pl.List(pl.String))
        for j in range(features)
    ]
    texts = pl.concat([("[" + each.list.join(",") + "]").set(~is_known, None) for each in lists])
    by_regime = np.arange(regimes * features).reshape(features, regimes).T.ravel()
    return texts.gather(by_regime).alias(PRODUCTS)


def read_products(cells: pl.DataFrame, regimes: int, features: int) -> Floats | None:
    """From the columns `regime`, `place` and `PRODUCTS`, of which most cells may be null."""
    cells = cells.filter(pl.col(PRODUCTS).cast(pl.String) != "").sort("regime", "place")
    if cells.is_empty():
        return None
    lists = cells[PRODUCTS].str.strip_chars("[]").str.split(",")
    known = cells["regime"].unique(maintain_order=True).to_numpy()
    if not np.array_equal(lists.list.len(), np.tile(np.arange(features) + 1, len(known))):
        raise ValueError(f"{PRODUCTS} is cut or out of order")
    numbers = lists.explode(empty_as_null=False).cast(pl.Float64).to_numpy()
    products = np.full((regimes, features, features), np.nan)
    products[known] = from_triangles(numbers.reshape(len(known), -1), features)
    return products
