"""The columns of the result tables, and how a table is put together from arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from .._engines.libraries import LABEL_COLUMNS

IMPORTANCE = (
    "regime feature importance importance_low importance_high share share_low share_high rank "
    "rank_best rank_worst signed_mean std n_effective reliable"
)
TOP_K = " coverage importance_min importance_max"
STABILITY = (
    "regime_a regime_b spearman_rho rho_low rho_high rho_noise band ndcg share_shift "
    "share_shift_low share_shift_high magnitude_ratio magnitude_low magnitude_high p_value verdict "
    "involves_small_regime"
)
CHANGES = (
    "regime_a regime_b feature importance_a importance_b ratio ratio_low ratio_high share_a "
    "share_b share_change share_change_low share_change_high rank_a rank_b p_value changed"
)
FINDINGS = (
    "regime_a regime_b kind feature before after change change_low change_high p_value text tested"
)
_TYPES: Mapping[str, Any] = {
    **dict.fromkeys((*LABEL_COLUMNS, "rank_best", "rank_worst"), pl.Int64),
    **dict.fromkeys(("n_observations", "rows_needed"), pl.Int64),
    **dict.fromkeys(("feature", "band", "verdict", "kind", "text"), pl.String),
    **dict.fromkeys(("reliable", "changed", "tested", "involves_small_regime"), pl.Boolean),
}


def stack(columns: str, parts: Sequence[Sequence[Any]], height: int = 1) -> pl.DataFrame:
    """Stack parts of `height` lines each. Whatever is not finite becomes null."""
    built = []
    for place, name in enumerate(columns.split()):
        cells, dtype = [part[place] for part in parts], _TYPES.get(name, pl.Float64)
        if dtype == pl.String:
            per_line = cells and isinstance(cells[0], list)
            built.append(pl.Series(name, cells[0] * len(cells) if per_line else cells, dtype))
            continue
        given = np.array(cells, dtype=float).reshape(len(cells), -1 if cells else 1)
        values = np.broadcast_to(given, (len(cells), height)).ravel()
        column = pl.Series(name, np.where(np.isfinite(values), values, np.nan), nan_to_null=True)
        built.append(column.cast(dtype, strict=False))
    return pl.DataFrame(built)
