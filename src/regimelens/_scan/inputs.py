"""A model's inputs beside the plan's roles: a sample of each regime, and the bins it suggests."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from .._base import check_limit, option
from .._engines import Frame, Table
from .._plan import NUMERIC, Bins, Column, Levels, Plan, Ranges, refuse_ids
from .._stats import HASH_PRIME, Floats, centre_of, common_levels, edges_of
from .blocks import per_regime, survey
from .grouping import key_names
from .results import rows_by_label
from .roles import load_rows
from .sampling import with_draw

MAX_REGIMES_DIAGNOSED = 1000
# A regime of up to twice this many rows is read whole, and of a larger one at least this many.
SAMPLE_ROWS = 4000
_SAMPLE_CELLS = 10_000_000


class Survey(NamedTuple):
    """The number of rows under each key, and each regime's sample by its label."""

    sizes: Sequence[int]
    samples: Mapping[Any, pl.DataFrame]


def alias(index: int, column: Column) -> str:
    """An input's name in the package's frames. Levels are only grouped by, so may come as codes."""
    return f"number{index}" if column.kind in NUMERIC else f"keyed{index}"


def load_inputs(
    plan: Plan,
    table: Table,
    inputs: Sequence[Column],
    numbers: Sequence[int] = (),
    beside: Mapping[str, int] | None = None,
) -> Frame:
    """The rows with their inputs, as floats, text, booleans or codes."""
    aliases = {alias(index, column): column.position for index, column in enumerate(inputs)}
    frame = load_rows(plan, table, numbers, {**aliases, **(beside or {})})
    types = frame.collect_schema()
    floats = [name for name in aliases if name.startswith("number")]
    texts = [
        name
        for name in aliases
        if name not in floats and not types[name].is_integer() and types[name] != nw.Boolean
    ]
    casts = [nw.col(x).cast(nw.Float64 if x in floats else nw.String) for x in (*floats, *texts)]
    return frame.with_columns(casts) if casts else frame


def check_regimes(count: int) -> None:
    """Refuse more regimes than can each have a sample."""
    remedy = f"Check the column given as {option('regime')}, or keep only the regimes in question."
    check_limit(count, MAX_REGIMES_DIAGNOSED, "regimes", remedy)


def sample_rows(
    plan: Plan, table: Table, inputs: Sequence[Column], beside: Mapping[str, int]
) -> Survey:
    """Count the rows, and sample each regime. A hash of their positions picks and shuffles them."""
    engine = table.engine
    keys = key_names(plan)
    frame = load_inputs(plan, table, inputs, beside=beside)
    frame = engine.derive(frame, {"fingerprint": engine.term("fingerprint", *keys)})
    sizes = survey(engine, frame, n_rows=nw.len())
    check_regimes(len(sizes))
    wanted = min(SAMPLE_ROWS, _SAMPLE_CELLS / max(len(sizes) * (len(inputs) + len(beside)), 1))
    strides = {key: 2.0 ** np.floor(np.log2(max(n / wanted, 1))) for key, n in sizes.iter_rows()}
    rows = engine.collect(
        with_draw(frame).filter(nw.col("draw") < HASH_PRIME / per_regime(strides))
    )
    # Rows that the scan will drop or refuse, or that have no weight, say nothing of the inputs.
    if plan.margins:
        rows = rows.drop_nulls("time" if plan.slices else "unit")
    rows = rows.filter(pl.col("weight") > 0) if plan.weight else rows.with_columns(weight=1.0)
    rows = rows.with_columns(pl.col("weight") / pl.col("weight").max())
    samples = {} if rows.is_empty() else rows_by_label(plan, table, rows.sort("draw", "position"))
    return Survey(sizes["n_rows"].to_list(), samples)


def finite(values: pl.Series) -> Floats:
    """The numbers that are not missing."""
    numbers = values.to_numpy()
    return np.asarray(numbers[np.isfinite(numbers)])


def choose_bins(
    table: Table, column: Column, regimes: Sequence[pl.Series], cuts: int | Sequence[float]
) -> Bins:
    """An input's bins, from each regime's sample of it. `cuts` is their number, or their edges."""
    if column.kind in NUMERIC:
        numbers = [finite(own) for own in regimes]
        return Ranges(
            edges_of(numbers, cuts) if isinstance(cuts, int) else cuts, centre_of(numbers)
        )
    present = [own.drop_nulls() for own in regimes]
    if not (rows := sum(map(len, present))):
        return Levels([], [])
    distinct = pl.concat(present).unique()
    refuse_ids(table, column, len(distinct), rows)
    # Levels are put in the order of their names, so that no engine's codes decide a tie.
    named = sorted(zip(map(str, table.labels(column.position, distinct)), distinct, strict=True))
    place = {code: index for index, (_, code) in enumerate(named)}
    counts = np.zeros((len(present), len(named)))
    for regime, own in enumerate(present):
        for code, count in own.value_counts().iter_rows():
            counts[regime, place[code]] = count
    kept = [named[index] for index in common_levels(counts)]
    return Levels([name for name, _ in kept], [code for _, code in kept])
