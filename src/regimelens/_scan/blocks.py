"""Give each row its block, after a look at the time or cluster column alone."""

from collections.abc import Callable, Mapping
from typing import Any

import narwhals.stable.v2 as nw
import polars as pl

from .._base import MAX_REGIMES, check_size
from .._engines import Engine, Frame
from .._stats import (
    BLOCKS,
    HASH_INCREMENT,
    HASH_MULTIPLIERS,
    HASH_PRIME,
    affordable_blocks,
    slice_width,
)

_TIME, _UNIT, _REGIME = nw.col("time"), nw.col("unit"), "fingerprint"


def hashed(frame: Frame, column: str) -> Frame:
    """Scatter the integers of a column, which lie below the prime."""
    number = nw.col(column)
    for multiplier in HASH_MULTIPLIERS:
        frame = frame.with_columns((number * (number + multiplier) + HASH_INCREMENT) % HASH_PRIME)
    return frame


def survey(engine: Engine, rows: Frame, *by: str, **totals: nw.Expr) -> pl.DataFrame:
    """Aggregate a few narrow columns by regime, which the column `fingerprint` stands for."""
    groups = rows.group_by(_REGIME, *by).agg(**totals)
    found = engine.collect(groups if by else groups.head(MAX_REGIMES + 1))
    check_size(regimes=found[_REGIME].n_unique())
    return found


def cluster_buckets(engine: Engine, rows: Frame, features: int) -> nw.Expr:
    """A cluster is a block of its own, unless its regime has too many."""
    sizes = survey(engine, rows, clusters=_UNIT.n_unique())
    buckets = affordable_blocks(len(sizes), features)
    folds = per_regime({key: float(n > buckets) for key, n in sizes.iter_rows()}) > 0
    return nw.when(folds).then(_UNIT % buckets).otherwise(_UNIT + BLOCKS).cast(nw.Float64)


def time_slices(engine: Engine, rows: Frame, features: int) -> nw.Expr:
    """Each row's slice of time."""
    ends = {"early": _TIME.min(), "late": _TIME.max()}

    def block(widths: Mapping[int, float]) -> nw.Expr:
        return (_TIME / per_regime(widths)).floor()

    def spans(widths: Mapping[int, float]) -> pl.DataFrame:
        return survey(engine, rows.with_columns(block=block(widths)), "block", **ends)

    return block(slice_widths(survey(engine, rows, **ends), spans, features))


def slice_widths(
    spans: pl.DataFrame, sliced: Callable[[Mapping[Any, float]], pl.DataFrame], features: int
) -> dict[Any, float]:
    """Narrow each regime's slices until enough are filled, or none holds two different times.

    `spans` has each regime's `fingerprint`, and its `early` and `late` time. `sliced` gives the
    same for each slice of given widths.
    """
    blocks = affordable_blocks(len(spans), features)
    widths: dict[Any, float] = {}
    while True:
        narrowed = False
        by_regime = spans.drop_nulls().sort("early").partition_by(_REGIME, as_dict=True)
        for (key,), own in by_regime.items():
            early, late = own["early"].to_numpy(), own["late"].to_numpy()
            if len(own) < blocks and (width := slice_width(early, late, blocks)):
                widths[key], narrowed = width, True
        if not narrowed:
            return widths
        spans = sliced(widths)


def by_value(values: Mapping[Any, float]) -> list[tuple[float, list[Any]]]:
    """The regimes that have each value, from the commonest. There are few, and often just one."""
    regimes: dict[float, list[Any]] = {}
    for key, value in values.items():
        regimes.setdefault(value, []).append(key)
    return sorted(regimes.items(), key=lambda item: -len(item[1])) or [(1.0, [])]


def per_regime(values: Mapping[int, float]) -> nw.Expr:
    """Look a value up by fingerprint."""
    (usual, _), *others = by_value(values)
    lookup = nw.lit(usual, nw.Float64)
    for value, regimes in others:
        among = nw.col(_REGIME).is_in(regimes)
        lookup = nw.when(among).then(nw.lit(value, nw.Float64)).otherwise(lookup)
    return lookup
