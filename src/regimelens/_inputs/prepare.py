"""The door: from a call's arguments to the sums of one scan."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np

from .._engines import named_home, open_table
from .._engines.base import TEMPORAL, Frame, Home, Kind, Table, Vector
from .._engines.blocking import Blocking
from .._engines.kernel import ArrayNumbers
from .._engines.memory import MemoryTable
from .._engines.numbers import Numbers, QueryNumbers, Recipe
from .._engines.scan import Key, Rows, Scan, scan
from .._errors import RegimelensError, listing, some, warn
from . import roles, tall, wide
from .columns import check_features, own_positions, refuse_damaged, require_numeric
from .layouts import Layout, Long, TopK, as_names
from .periods import Periods
from .wide import Groups, Wide

Missing = Literal["raise", "drop", "zero"]
Output = int | Literal["sum"] | None
Need = Literal["rows", "means", "blocks"]
# What blocks were made of. Summaries merge only if this is the same.
Basis = Literal["rows", "timestamps", "numbers", "integer_clusters", "text_clusters"]


@dataclass(frozen=True)
class Call:
    """The arguments that the public functions share."""

    data: Any
    features: Any = None
    labels: Any = None
    regime: Any = None
    missing: Missing = "raise"
    groups: Groups = None
    weight: Any = None
    output: Output = None
    backend: str | None = None
    time: Any = None
    cluster: Any = None


@dataclass(frozen=True)
class Scanned:
    """A scan, with what a result needs to know about its source."""

    scan: Scan
    home: Home
    basis: Basis
    block_column: str
    signed: bool
    time_kind: Kind | None


def run(call: Call, need: Need) -> Scanned:
    """Check the arguments, scan the rows, and check what only the scan could tell."""
    if call.missing not in ("raise", "drop", "zero"):
        raise RegimelensError(f"missing must be 'raise', 'drop' or 'zero', not {call.missing!r}.")
    chosen_home = None if call.backend is None else named_home(call.backend)
    table, values = _open(call, need)
    keys = _keys(table, call)
    columns = {
        f"{'key' if key.periods is None else 'clock'}{index}": key.position
        for index, key in enumerate(keys)
    }
    blocking = _add_roles(table, call, keys, columns, need)

    layout = call.features
    if isinstance(layout, Long | TopK) and values is None:
        if call.output is not None:
            raise RegimelensError("output= does not apply to this layout. Filter to one class.")
        columns |= tall.needed_columns(table, layout)
        if blocking == "rows" and isinstance(layout, Long):
            columns["unit"] = _row_id(columns)
    elif values is None and (need != "rows" or layout is not None):
        values = _wide(table, call, set(columns.values()))

    arrays = None if values is None else table.arrays(values.numbers, in_time=blocking == "time")
    load = partial(_load, table, columns, keys, blocking, numbered=isinstance(layout, TopK))
    outline, decoders = load(())
    frame = load(values.numbers)[0] if values and arrays is None else outline

    numbers: Numbers | None = None
    features: list[Any] = []
    if values is not None:
        features, numbers = _numbers(table, values, arrays, call)
    elif isinstance(layout, Long | TopK):
        stems = ("key", "time", "weight", *["unit"] * (blocking == "cluster"))
        shared = [name for name in frame.columns if name.startswith(stems)]
        frame, numbers = tall.to_cells(table, frame, layout, shared, call.missing, call.groups)

    role = {"time": "time", "cluster": "unit"}.get(blocking or "")
    block_column = str(table.names[columns[role]]) if role else ""
    result = scan(
        Rows(
            engine=table.engine,
            frame=frame,
            outline=outline,
            keys=decoders,
            numbers=numbers,
            features=features,
            drop=call.missing == "drop",
            blocking=blocking,
            block_name=f"{blocking} in {block_column!r}" if role else "row id",
            length=values.numbers.width if values and isinstance(values.numbers, Vector) else None,
        )
    )
    if need != "rows":
        check_features(result.features)
        _second_thoughts(table, values, result)
    plain_key = keys[0].position if len(keys) == 1 and keys[0].periods is None else None
    return Scanned(
        scan=result,
        home=chosen_home or table.home(plain_key),
        basis=_basis(table, blocking, columns),
        block_column=block_column,
        signed=values is None or len(values.classes) == 1,
        time_kind=table.kind(columns["time"]) if "time" in columns else None,
    )


def _open(call: Call, need: Need) -> tuple[Table, Wide | None]:
    table = open_table(call.data)
    if table is not None:
        return table, None
    if need == "rows" and call.data is None:
        return MemoryTable(None, [], [], None), None
    return wide.from_array(call.data, call.features, call.output)


def _keys(table: Table, call: Call) -> list[roles.KeyColumn]:
    if (call.labels is None) == (call.regime is None):
        raise RegimelensError("Give either labels (one per row) or regime= (a column), not both.")
    if call.regime is not None:
        return roles.locate_keys(table, call.regime, "regime")
    if isinstance(call.labels, str | Periods):
        return roles.locate_keys(table, call.labels, "labels")
    return [roles.KeyColumn(table.attach(call.labels, "labels"))]


def _add_roles(
    table: Table, call: Call, keys: list[roles.KeyColumn], columns: dict[str, int], need: Need
) -> Blocking | None:
    """Add the time, cluster and weight to `columns`, and decide what blocks are made of."""
    if call.weight is not None:
        columns["weight"] = roles.locate(table, call.weight, "weight")
        require_numeric(table, [columns["weight"]], "Weights")
    timed = call.time is not None and call.time is not False
    if timed and call.cluster is not None:
        raise RegimelensError("Give time= or cluster=, not both: blocks are made of one of them.")
    if timed:
        columns["time"] = roles.locate(table, call.time, "time")
    elif implied := [key.position for key in keys if key.periods is not None]:
        columns["time"] = implied[0]
    if need != "blocks":
        return None
    if any(key.periods and key.periods.detected for key in keys):
        warn(
            "These periods were chosen for differing, so p-values that compare them are optimistic."
        )
    if call.cluster is not None:
        columns["unit"] = roles.locate(table, call.cluster, "cluster")
        return "cluster"
    if call.time is False:
        return "rows"
    if "time" in columns:
        return "time"
    free = [p for p in range(len(table.names)) if p not in columns.values()]
    if dates := [table.names[position] for position in free if table.kind(position) in TEMPORAL]:
        warn(
            f"Rows are taken as independent, although there are dates in {listing(dates)}. If they "
            "are a time series, the intervals are far too narrow: pass time=. Else pass time=False."
        )
    return "rows"


def _row_id(columns: dict[str, int]) -> int:
    if "line_id" not in columns:
        raise RegimelensError(
            "Intervals need to know which lines of a long table belong together. Give the layout "
            "row=, or pass time= or cluster=."
        )
    return columns["line_id"]


def _wide(table: Table, call: Call, taken: set[int]) -> Wide:
    if call.labels is not None and not isinstance(call.features, Layout | None):
        # As with an array, names that are none of the frame's own rename its columns in order.
        names, own = as_names(call.features), own_positions(table)
        if len(names) == len(own) and set(names).isdisjoint(table.names):
            for position, name in zip(own, names, strict=True):
                table.names[position] = name
    return wide.from_table(table, call.features, taken, call.output)


def _load(
    table: Table,
    columns: dict[str, int],
    keys: list[roles.KeyColumn],
    blocking: Blocking | None,
    numbers: Sequence[int] | Vector,
    *,
    numbered: bool,
) -> tuple[Frame, list[Key]]:
    """The frame, with keys, `time`, `unit`, `weight` and `position` as the scan expects them."""
    by_row_number = blocking == "rows" and "unit" not in columns
    frame = table.load(columns, numbers, numbered=table.engine.ordered or by_row_number or numbered)
    if by_row_number:
        frame = frame.with_columns(unit=nw.col("position"))
    elif "unit" in columns:
        frame = roles.as_unit(table, frame, columns["unit"])
    if "time" in columns:
        frame = roles.as_time(table, frame, "time", columns["time"])
    if "line_id" in columns and table.kind(columns["line_id"]) == "float":
        frame = roles.finite_or_null(frame, "line_id")
    if "weight" in columns:
        frame = roles.finite_or_null(frame, "weight")
    decoders = []
    for index, key in enumerate(keys):
        frame, decoder = roles.as_key(table, frame, index, key)
        decoders.append(decoder)
    return frame, decoders


def _numbers(table: Table, values: Wide, arrays: Any, call: Call) -> tuple[list[Any], Numbers]:
    members = wide.group_members(values.names, call.groups)
    parts = [[[places[m] for m in own] for places in values.classes] for own in members.values()]
    inputs = {
        place: str(name)
        for c in values.classes
        for place, name in zip(c, values.names, strict=True)
    }
    recipe = Recipe(inputs, parts, zero=call.missing == "zero")
    if arrays is not None:
        return list(members), ArrayNumbers(arrays, recipe)
    return list(members), QueryNumbers(table.engine, recipe, table.engine.number)


def _basis(table: Table, blocking: Blocking | None, columns: dict[str, int]) -> Basis:
    if blocking == "time":
        return "timestamps" if table.kind(columns["time"]) in TEMPORAL else "numbers"
    if blocking == "cluster":
        counts = table.kind(columns["unit"]) in ("integer", "float", *TEMPORAL)
        return "integer_clusters" if counts else "text_clusters"
    return "rows"


def _second_thoughts(table: Table, values: Wide | None, result: Scan) -> None:
    """Question the choice of features. This comes last, since a stream can be read only once."""
    whole = result.moments.pooled()
    if values is not None:
        refuse_damaged(table, values.left_out)
        nonzero = {
            name for name, x in zip(result.features, whole.absolute.T, strict=True) if x.any()
        }
        if ids := [name for name in values.suspects if name in nonzero]:
            warn(
                f"Taken as features, but integers beside floats are often ids: {listing(ids)}. "
                "Name the features to leave them out, or to confirm them."
            )
    if whole.slack.any():
        weight = whole.weight.sum()
        low, slack = whole.absolute.sum(axis=0) / weight, whole.slack.sum(axis=0) / weight
        coverage = whole.reported.sum(axis=0) / whole.rows.sum()
        bounds = (
            f"{result.features[j]!r} {coverage[j]:.0%}, {low[j]:.4g} to {low[j] + slack[j]:.4g}"
            for j in np.argsort(-low)
        )
        warn(
            "This top-k extract has values cut off, so importances are lower bounds and ranks are "
            f"uncertain. Coverage and bounds over all rows: {some(bounds, 30)}. "
            "summarize(...).importance() gives them per regime."
        )
