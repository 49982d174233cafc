"""The columns of the result tables, and how a table is put together from arrays."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from .._engines import LABEL_COLUMNS

IMPORTANCE = (
    *("regime", "feature", "importance", "importance_low", "importance_high"),
    *("share", "share_low", "share_high", "rank", "rank_best", "rank_worst"),
    *("signed_mean", "std", "n_effective", "reliable"),
)
TOP_K = ("coverage", "importance_min", "importance_max")
STABILITY = (
    *("regime_a", "regime_b", "spearman_rho", "rho_low", "rho_high", "rho_noise", "band", "ndcg"),
    *("share_shift", "share_shift_low", "share_shift_high"),
    *("magnitude_ratio", "magnitude_low", "magnitude_high"),
    *("p_value", "verdict", "involves_small_regime"),
)
CHANGES = (
    *("regime_a", "regime_b", "feature", "importance_a", "importance_b"),
    *("ratio", "ratio_low", "ratio_high", "share_a", "share_b"),
    *("share_change", "share_change_low", "share_change_high"),
    *("rank_a", "rank_b", "p_value", "changed"),
)
FINDINGS = (
    *("regime_a", "regime_b", "kind", "feature", "before", "after"),
    *("change", "change_low", "change_high", "p_value", "text", "tested", "since", "minor"),
    *("segment", "until"),
)
INPUTS = ("regime", "feature", "missing", "unseen", "mean", "std", "min", "max")
PERFORMANCE = (
    *("regime", "n_outcomes", "loss", "loss_low", "loss_high", "mean_absolute_error"),
    *("mean_prediction", "mean_outcome", "bias", "bias_low", "bias_high"),
)
SLOPES = ("regime", "feature", "slope", "slope_low", "slope_high")
BRIDGE = ("regime_a", "regime_b", "step", "feature", "change", "change_low", "change_high")
LOCATE = (
    *("regime_a", "regime_b", "segment", "fraction", "change", "change_low", "change_high"),
    *("contribution", "text", "kind"),
)
SPLIT = (
    *("regime_a", "regime_b", "feature", "change", "mix", "mix_low", "mix_high"),
    *("effect", "effect_low", "effect_high", "cause"),
)
SOURCES = (
    *("regime_a", "regime_b", "feature", "source"),
    *("contribution", "contribution_low", "contribution_high"),
)
DEPENDENCE = (
    *("regime", "feature", "bin", "low", "high", "level"),
    *("n_observations", "signed_mean", "importance"),
)
_TYPES: Mapping[str, Any] = {
    **dict.fromkeys((*LABEL_COLUMNS, "rank_best", "rank_worst"), pl.Int64),
    **dict.fromkeys(("n_observations", "n_outcomes", "rows_needed", "bin"), pl.Int64),
    **dict.fromkeys(("feature", "band", "verdict", "kind", "text"), pl.String),
    **dict.fromkeys(("cause", "source", "level", "step", "segment"), pl.String),
    **dict.fromkeys(
        ("reliable", "changed", "tested", "minor", "involves_small_regime"), pl.Boolean
    ),
}


def stack(columns: Sequence[str], parts: Sequence[Sequence[Any]], height: int = 1) -> pl.DataFrame:
    """Stack parts of `height` lines each. Whatever is not finite becomes null.

    A part has a cell for each column: one value for all its lines, or one for each.
    """
    built = []
    for place, name in enumerate(columns):
        cells, dtype = [part[place] for part in parts], _TYPES.get(name, pl.Float64)
        if dtype == pl.String:
            if cells and isinstance(cells[0], list):
                cells = list(chain.from_iterable(cells))
            built.append(pl.Series(name, cells, dtype))
            continue
        given = np.array(cells, dtype=float).reshape(len(cells), -1 if cells else 1)
        values = np.broadcast_to(given, (len(cells), height)).ravel()
        column = pl.Series(name, np.where(np.isfinite(values), values, np.nan), nan_to_null=True)
        built.append(column.cast(dtype, strict=False))
    return pl.DataFrame(built)


def sizes_table(rows: ArrayLike, threshold: int) -> pl.DataFrame:
    """Sample sizes, with regimes as positions."""
    rows = np.asarray(rows)
    return pl.DataFrame(
        {"regime": np.arange(len(rows)), "n_observations": rows, "small_sample": rows < threshold}
    )
