"""A seeded sample of each regime's rows, drawn in the engine, and its sums scaled to all rows."""

from collections.abc import Mapping

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from .._base import RegimelensError, number_groups, option
from .._engines import Engine, Frame
from .._stats import HASH_PRIME, OF_NO_ROWS, Blocks, Moments, Profile
from .._sums import WITH_SPREAD
from .blocks import hashed
from .sums import Grouping, Sums

PILOT_ROWS = 1000
# `sample="auto"` keeps this many standard errors of every share under half a point.
_STANDARD_ERRORS, _HALF_A_POINT = 3, 0.005


def with_draw(frame: Frame) -> Frame:
    """Add `draw`: a hash of the row's position, spread evenly below the prime."""
    return hashed(frame.with_columns(draw=nw.col("position") % HASH_PRIME), "draw")


def sampled(
    engine: Engine, frame: Frame, outline: Frame, sizes: Mapping[int, int], most: Mapping[int, int]
) -> Frame:
    """Keep each regime's rows of the lowest draws. Regimes go by `fingerprint`."""

    def below(rows: Frame, limits: Mapping[int, float]) -> Frame:
        limit = nw.col("fingerprint").replace_strict(limits, default=0.0, return_dtype=nw.Float64)
        return with_draw(rows).filter(nw.col("draw") < limit)

    limits = dict.fromkeys(sizes, float(HASH_PRIME))
    # A few more than enough draws come back, among which the exact limit is found.
    generous = {
        key: HASH_PRIME * (count + 6 * count**0.5 + 20) / sizes[key]
        for key, count in most.items()
        if count < sizes[key]
    }
    if not generous:
        return with_draw(frame)
    draws = engine.collect(below(outline, generous).select("fingerprint", "draw")).sort("draw")
    limits |= generous
    for (key,), own in draws.partition_by("fingerprint", as_dict=True).items():
        if len(own) > most[key]:
            limits[key] = float(own["draw"][most[key]])
    return below(frame, limits)


def rows_for_shares(pilot: Sums, sizes: Mapping[int, int]) -> dict[int, int]:
    """The rows that each regime needs, from a pilot grouped by `fingerprint` and bucket.

    A regime that the pilot left out is taken whole.
    """
    most, groups = dict(sizes), pilot.groups.with_row_index("line")
    for (key,), own in groups.partition_by("fingerprint", as_dict=True).items():
        rows, lines = own["n_rows"].cast(pl.Int64).to_numpy(), own["line"].to_numpy()
        weight = pilot.weight[lines]
        sums = {each.summed: pilot.matrices[each.name][lines] for each in WITH_SPREAD}
        buckets = Moments(
            regime=np.zeros_like(rows),
            block=np.arange(len(rows), dtype=float),
            width=np.zeros(len(rows)),
            rows=rows,
            weight=weight,
            weight_squared=weight,
            sums=sums,
        )
        variance = np.nan_to_num(Profile.of([Blocks(buckets)]).share_variance.value).max()
        needed = variance * rows.sum() * (_STANDARD_ERRORS / _HALF_A_POINT) ** 2
        most[key] = max(int(np.ceil(needed / (1 + needed / sizes[key]))), PILOT_ROWS)
    return most


def scaled_up(sample: Sums, whole: Sums, grouping: Grouping) -> Sums:
    """All rows' counts and times, with the sample's sums weighted to stand for their regime.

    The blocks then differ by the sampling's noise too, so the intervals include it.
    """
    squared = "weight_squared" if grouping.weighted else "n_rows"
    drawn = sample.groups.select(
        *grouping.by,
        line=pl.int_range(pl.len()),
        drawn=pl.Series(sample.weight),
        squared=pl.col(squared).cast(pl.Float64),
    )
    lines = whole.groups.join(drawn, grouping.by, "left", nulls_equal=True, maintain_order="left")
    keyed = lines.with_columns(pl.col("block").is_null())
    regime = number_groups(keyed, grouping.across_segments)
    # Rows that are to be dropped have no weight.
    weight, found = np.nan_to_num(lines["drawn"].to_numpy()), lines["line"].is_not_null().to_numpy()
    totals = np.bincount(regime, weight)
    wholes = np.bincount(regime, np.nan_to_num(whole.weight))
    counts = keyed["block"].not_().to_numpy()
    if np.any(((totals == 0) & (wholes > 0))[regime[counts]]):
        raise RegimelensError(
            "No row that was drawn from one regime has any weight. "
            f"Take a larger {option('sample')}."
        )
    scale = (wholes / np.where(totals > 0, totals, 1))[regime]
    groups = whole.groups.with_columns(
        total_weight=weight * scale, weight_squared=lines["squared"].fill_null(0) * scale**2
    )
    source = lines["line"].fill_null(0).to_numpy()
    if "products" in sample.groups:
        groups = groups.with_columns(
            sample.groups["products"].gather(lines["line"]) * pl.Series(scale)
        )
    scaled = {}
    for quantity in grouping.quantities:
        sums = sample.matrices[quantity.name][source]
        # The outcomes that were set against a prediction are counted as they are.
        if quantity.reduction == "sum" and quantity.name != "outcome_rows":
            sums = sums * scale[:, None]
        scaled[quantity.name] = np.where(found[:, None], sums, OF_NO_ROWS[quantity.merge])
    return Sums(groups, scaled)
