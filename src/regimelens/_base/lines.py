"""Small helpers for tables that have been collected."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray


def number_groups(lines: pl.DataFrame, by: Sequence[str]) -> NDArray[np.int64]:
    """Number the distinct combinations of some columns from 0, and give each line its number."""
    return lines.select(pl.struct(by).rank("dense").cast(pl.Int64) - 1).to_series().to_numpy()
