"""Give each row its block, after a look at the time or cluster column alone."""

from collections.abc import Callable, Sequence
from typing import Literal

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from .._limits import MAX_REGIMES, check_limit
from .._stats.blocks import BLOCKS, affordable_blocks, finest_width, row_buckets
from .base import Engine, Frame

Blocking = Literal["rows", "time", "cluster"]

# A quadratic hash whose products stay within 64 bits, so that every engine computes the same.
HASH_PRIME = 67_108_859
HASH_MULTIPLIERS = (40_499, 1_234_577, 7_654_321)
_PEEK = 4096


def check_regimes(count: int) -> None:
    """Refuse a regime column that is more like an id."""
    remedy = "Check that the regime column is not an id, a measurement or a timestamp."
    check_limit(count, MAX_REGIMES, "regimes", remedy, exact=False)


def count_regimes(engine: Engine, frame: Frame, keys: Sequence[str], *, peek: bool) -> int:
    """Count the regimes where that is cheap, else assume one.

    With `peek`, the count of the first rows will do, unless their labels look like ids.
    """
    labels = frame.select(*keys)
    if not engine.cheap_to_rescan(labels):
        return 1
    if peek and (count := engine.collect(labels.head(_PEEK)).n_unique()) < _PEEK // 2:
        return count
    count = len(engine.collect(labels.group_by(keys).agg(n=nw.len()).head(MAX_REGIMES + 1)))
    check_regimes(count)
    return count


def add_blocks(
    engine: Engine,
    frame: Frame,
    outline: Frame,
    keys: Sequence[str],
    usable: Sequence[str],
    blocking: Blocking,
    features: int,
) -> Frame:
    """Add `block` to `frame`, null where the time or cluster is.

    `outline` has the same rows, and is looked at first. `usable` flags the rows that will count.
    """
    if blocking == "rows":
        regimes = count_regimes(engine, outline, keys, peek=False)
        buckets = row_buckets(regimes, features)
        return _hashed(frame).with_columns(block=nw.col("unit") % buckets)

    # The fingerprint lets a value per regime go back in, whatever the types of the labels.
    frame, outline = (engine.fingerprint(each, keys, "fingerprint") for each in (frame, outline))
    if usable:
        outline = outline.filter(*map(nw.col, usable))

    def survey(rows: Frame, by: list[str], **totals: nw.Expr) -> pl.DataFrame:
        groups = rows.group_by("fingerprint", *by).agg(**totals)
        found = engine.collect(groups if by else groups.head(MAX_REGIMES + 1))
        check_regimes(found["fingerprint"].n_unique())
        return found

    if blocking == "time":
        return frame.with_columns(block=_time_slice(outline, survey, features))
    sizes = survey(_hashed(outline), [], clusters=nw.col("unit").n_unique())
    buckets = affordable_blocks(len(sizes), features)
    folds = _per_regime({key: float(n > buckets) for key, n in sizes.iter_rows()}) > 0
    unit = nw.col("unit")
    block = nw.when(folds).then(unit % buckets).otherwise(unit + BLOCKS)
    return _hashed(frame).with_columns(block=block)


def _hashed(frame: Frame) -> Frame:
    unit = nw.col("unit")
    frame = frame.with_columns(unit=((unit % HASH_PRIME).cast(nw.Int64) + HASH_PRIME) % HASH_PRIME)
    for multiplier in HASH_MULTIPLIERS:
        frame = frame.with_columns(unit=(unit * (unit + multiplier) + 12_345) % HASH_PRIME)
    return frame


def _time_slice(frame: Frame, survey: Callable[..., pl.DataFrame], features: int) -> nw.Expr:
    """Narrow each regime's slices until enough are filled, or none holds two different times."""
    time = nw.col("time")
    spans = survey(frame, [], early=time.min(), late=time.max())
    blocks = affordable_blocks(len(spans), features)
    widths = dict.fromkeys(spans["fingerprint"], np.nan)
    while True:
        narrowed = False
        for (key,), own in spans.drop_nulls().partition_by("fingerprint", as_dict=True).items():
            early, late = own["early"].to_numpy(), own["late"].to_numpy()
            if len(own) < blocks and np.any(late > early):
                widths[key], narrowed = finest_width(early, late, 2 * blocks), True
        width = _per_regime({key: w for key, w in widths.items() if not np.isnan(w)})
        block = (time / width).floor()
        if not narrowed:
            return block
        spans = survey(
            frame.with_columns(block=block), ["block"], early=time.min(), late=time.max()
        )


def _per_regime(values: dict[int, float]) -> nw.Expr:
    """Look a value up by fingerprint. There are few distinct values, and often just one."""
    regimes: dict[float, list[int]] = {}
    for key, value in values.items():
        regimes.setdefault(value, []).append(key)
    usual, *others = sorted(regimes, key=lambda value: -len(regimes[value])) or [1.0]
    lookup = nw.lit(usual, nw.Float64)
    for value in others:
        among = nw.col("fingerprint").is_in(regimes[value])
        lookup = nw.when(among).then(nw.lit(value, nw.Float64)).otherwise(lookup)
    return lookup
