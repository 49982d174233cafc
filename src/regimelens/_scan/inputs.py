"""A model's inputs beside the plan's roles: a sample of each regime, and the bins it suggests."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from .._base import check_limit, option
from .._engines import Frame, Table, is_missing
from .._plan import NUMERIC, Binned, Bins, Column, Combination, Levels, Plan, Ranges, refuse_ids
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


def alias(index: int, column: Binned) -> str:
    """An input's name in the package's frames. Levels are only grouped by, so may come as codes."""
    is_number = isinstance(column, Column) and column.kind in NUMERIC
    return f"number{index}" if is_number else f"keyed{index}"


def _members(index: int, column: Binned) -> dict[str, Column]:
    """The columns that are loaded for an input, by their names in the package's frames."""
    if isinstance(column, Column):
        return {alias(index, column): column}
    return {f"{alias(index, each)}_{k}": each for k, each in enumerate(column.members)}


def load_inputs(
    plan: Plan,
    table: Table,
    inputs: Sequence[Binned],
    numbers: Sequence[int] = (),
    beside: Mapping[str, int] | None = None,
) -> Frame:
    """The rows with their inputs, as floats, text, booleans or codes. A group's is a hash."""
    members = [_members(*each) for each in enumerate(inputs)]
    aliases = {name: column.position for own in members for name, column in own.items()}
    frame = load_rows(plan, table, numbers, {**aliases, **(beside or {})})
    types = frame.collect_schema()
    floats = [name for name in aliases if name.startswith("number")]
    texts = [
        name
        for name in aliases
        if name not in floats and not types[name].is_integer() and types[name] != nw.Boolean
    ]
    casts = [nw.col(x).cast(nw.Float64 if x in floats else nw.String) for x in (*floats, *texts)]
    frame = frame.with_columns(casts) if casts else frame
    hashes = {
        alias(index, column): table.engine.term("fingerprint", *members[index])
        for index, column in enumerate(inputs)
        if isinstance(column, Combination)
    }
    return table.engine.derive(frame, hashes) if hashes else frame


def check_regimes(count: int) -> None:
    """Refuse more regimes than can each have a sample."""
    remedy = f"Check the column given as {option('regime')}, or keep only the regimes in question."
    check_limit(count, MAX_REGIMES_DIAGNOSED, "regimes", remedy)


def sample_rows(
    plan: Plan, table: Table, inputs: Sequence[Binned], beside: Mapping[str, int]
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
    table: Table,
    index: int,
    column: Binned,
    samples: Sequence[pl.DataFrame],
    cuts: int | Sequence[float],
) -> Bins:
    """An input's bins, from each regime's sample. `cuts` is their number, or their edges."""
    regimes = [rows[alias(index, column)] for rows in samples]
    if isinstance(column, Combination):
        return _common_levels(_combinations(table, index, column, pl.concat(samples)), regimes)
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
    names = map(str, table.labels(column.position, distinct))
    return _common_levels(zip(names, distinct, strict=True), present)


def _combinations(
    table: Table, index: int, group: Combination, rows: pl.DataFrame
) -> Iterable[tuple[str, int]]:
    """The name and the hash of each combination that repeats. Flags are named if they are on."""
    key, members = alias(index, group), _members(index, group)
    rows = rows.filter(pl.col(key).is_duplicated()).unique(key)
    cells = {
        column.name: rows[x].to_list()
        if column.kind in NUMERIC
        else table.labels(column.position, rows[x])
        for x, column in members.items()
    }
    are_flags = all(cell in (0, 1) for own in cells.values() for cell in own)
    for line, code in enumerate(rows[key]):
        if are_flags:
            yield " and ".join(name for name in cells if cells[name][line]) or "(none)", code
        else:
            yield ", ".join(f"{name}={_spelt(own[line])}" for name, own in cells.items()), code


def _spelt(cell: Any) -> str:
    if is_missing(cell):
        return "missing"
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _common_levels(levels: Iterable[tuple[str, Any]], present: Sequence[pl.Series]) -> Levels:
    """Those of some names and codes that get a bin of their own."""
    # Levels are put in the order of their names, so that no engine's codes decide a tie.
    if not (named := sorted(levels)):
        return Levels([], [])
    place = {code: index for index, (_, code) in enumerate(named)}
    counts = np.zeros((len(present), len(named)))
    for regime, own in enumerate(present):
        for code, count in own.value_counts().iter_rows():
            if code in place:
                counts[regime, place[code]] = count
    kept = [named[index] for index in common_levels(counts)]
    return Levels([name for name, _ in kept], [code for _, code in kept])
