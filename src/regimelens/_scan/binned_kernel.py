"""Sums by bin for many rows in Polars, by a compiled loop over the batches of its stream.

Polars' own group-by is quick for a few thousand groups. Bins times blocks are far more, and it then
takes three times as long and holds rows back in memory.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from .._base import check_size, checkpoint, kernel
from .._engines import Engine, Frame, Term
from .._plan import Bins, Levels
from .._stats import Floats
from .._sums import OF_A_DIAGNOSIS
from .sums import Grouping, Sums, added_up, aggregate

_SUMS_PER_BIN = len(OF_A_DIAGNOSIS)
_CELLS_AT_ONCE = 2_000_000
# The loop is slower than the scan, so every step of the stream holds as many pieces as it may.
_CELLS_IN_A_PIECE = 200_000


def sum_batches(
    engine: Engine,
    frame: Frame,
    grouping: Grouping,
    inputs: Sequence[Term],
    values: Sequence[Term],
    bins: Sequence[Bins],
) -> Sums:
    """Sum each feature's `values` by group and by the bin of its input: a number, or a level's."""
    rows: pl.LazyFrame = frame.to_native().select(
        *grouping.columns,
        *(x.cast(pl.Float64).fill_null(np.nan).alias(f"own{j}") for j, x in enumerate(inputs)),
        *(value.alias(f"amount{j}") for j, value in enumerate(values)),
        group=engine.term("fingerprint", *grouping.by),
    )
    by_group = grouping._replace(by=[*grouping.by, "group"])
    lines: dict[int, int] = {}
    groups = aggregate(engine, nw.from_native(rows.clear()), by_group, 0)
    sums = [np.zeros((0, len(own), _SUMS_PER_BIN)) for own in bins]
    small_pieces = pl.Config(streaming_chunk_size=max(_CELLS_IN_A_PIECE // len(bins), 2000))
    with small_pieces, ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        for batch in rows.collect_batches(
            chunk_size=_CELLS_AT_ONCE // len(bins), engine="streaming"
        ):
            checkpoint()
            found = aggregate(engine, nw.from_native(batch.lazy()), by_group, 0)
            groups = added_up(pl.concat([groups, found]), by_group)
            for group in found["group"]:
                lines.setdefault(group, len(lines))
            check_size(sums=len(lines) * sum(map(len, bins)) * _SUMS_PER_BIN)
            if more := len(lines) - len(sums[0]):
                sums = [np.pad(own, [(0, more), (0, 0), (0, 0)]) for own in sums]
            line = batch["group"].replace_strict(lines, return_dtype=pl.UInt32).to_numpy()
            weight = batch["weight"].to_numpy() if grouping.weighted else None
            jobs = [
                pool.submit(_add_feature, batch, j, own, line, weight, sums[j])
                for j, own in enumerate(bins)
            ]
            for job in jobs:
                job.result()
    by_bin = np.concatenate(sums, axis=1)[[lines[group] for group in groups["group"]]]
    return Sums(groups, {each.name: by_bin[:, :, at] for at, each in enumerate(OF_A_DIAGNOSIS)})


def _add_feature(
    batch: pl.DataFrame, feature: int, bins: Bins, line: Any, weight: Any, sums: Floats
) -> None:
    x, value = (batch[f"{stem}{feature}"].to_numpy() for stem in ("own", "amount"))
    # Memory that Polars lends is read-only, and both kinds would be compiled for separately.
    for each in (x, value, line, *([] if weight is None else [weight])):
        each.flags.writeable = False
    levelled = isinstance(bins, Levels)
    edges = np.arange(1.0, len(bins)) if isinstance(bins, Levels) else np.array(bins.edges)
    padded = np.full(2 ** len(edges).bit_length(), np.inf)
    padded[: len(edges)] = edges
    _add(x, value, line, weight, padded, getattr(bins, "centre", 0.0), levelled, sums)


@kernel
def _add(
    x: Any, value: Any, line: Any, weight: Any, edges: Any, centre: float, levelled: bool, sums: Any
) -> None:
    """Add up `OF_A_DIAGNOSIS`. `edges` has a power of two entries, and ends in infinity."""
    places = np.zeros(256, dtype=np.uint32)
    for start in range(0, len(x), len(places)):
        piece = x[start : start + len(places)]
        places[:] = 0
        # Searching for many rows at once, a step at a time, leaves no branch to mispredict.
        step = len(edges) // 2
        while step:
            for i in range(len(piece)):
                places[i] += step * (edges[places[i] + np.uint32(step - 1)] <= piece[i])
            step //= 2
        for i in range(len(piece)):
            row, known = start + i, np.isfinite(piece[i])
            own = sums[line[row], places[i] if known else sums.shape[1] - 1]
            w = 1.0 if weight is None else weight[row]
            offset = piece[i] - centre if known and not levelled else 0.0
            size = w * abs(value[row])
            own[0] += 1
            own[1] += w
            own[2] += w * offset
            own[3] += w * offset * offset
            own[4] += w * value[row]
            own[5] += size
            own[6] += size * offset
