"""The scan of a frame: one group-by, and the checks that ride along with it."""

from collections import Counter
from contextlib import suppress

import narwhals.stable.v2 as nw
import numpy as np

from .._base.errors import RegimelensError, RereadError, listing, option, some
from .._base.limits import MAX_REGIMES, MAX_SUMS, TooManyGroupsError
from .._engines.memory import MemoryTable
from .._engines.protocol import Frame
from .._engines.table import Table
from .._plan.model import ModelValues
from .._plan.plan import Plan
from .._plan.schema import Vector
from .._plan.times import Course
from .._plan.wide import WideValues
from .._stats.blocks import ROW_BUCKETS
from .._sums.record import Record
from .blocks import survey
from .cells import to_cells
from .grouping import by_margin, grouping_of, key_names, with_blocks, with_flags
from .kernel import ArrayValues
from .query import QueryValues
from .results import to_record
from .roles import load_rows
from .sums import Sums, Values, aggregate
from .weights import with_usable_weights


def scan(plan: Plan, table: Table) -> Record:
    """Reduce the rows to sums by regime and block."""
    return with_usable_weights(plan, lambda usable: _scan(usable, table))


def _scan(plan: Plan, table: Table) -> Record:
    if isinstance(plan.values, ModelValues):
        # Only a call with a model pays for loading what reads one.
        from .explained import scan_model

        return scan_model(plan, plan.values, table)
    # The outline lacks the SHAP values, which makes it quicker to plan for.
    frame = outline = load_rows(plan, table)
    values: Values | None = None
    wide, zero = plan.values, plan.missing == "zero"
    if not isinstance(wide, WideValues):
        if wide is not None:
            frame, values = to_cells(plan, table, outline)
    elif isinstance(table, MemoryTable) and not isinstance(wide.numbers, Vector):
        values = ArrayValues(table.arrays(wide.numbers), wide, zero)
    else:
        frame, values = load_rows(plan, table, wide.numbers), QueryValues(table, wide, zero)
    record = to_record(plan, table, reduce_rows(plan, table, frame, outline, values))
    if values is not None:
        check_finite(record, values, frame)
    return record


def course_of_time(table: Table, plan: Plan) -> Course:
    """Look at a plan's time alone."""
    engine, time = table.engine, nw.col("time")
    rows = load_rows(plan, table).with_columns(gap=time.is_null().cast(nw.Int64))
    rows = engine.derive(rows, {"fingerprint": engine.term("fingerprint", *key_names(plan))})
    found = survey(engine, rows, early=time.min(), late=time.max(), gaps=nw.col("gap").max())
    return Course(bool((found["early"] < found["late"]).any()), bool(found["gaps"].sum()))


def reduce_rows(
    plan: Plan, table: Table, frame: Frame, outline: Frame, values: Values | None, width: int = 0
) -> Sums:
    """Group the rows as planned. `width` is a group's number of sums, if not one per feature."""
    engine, grouping = table.engine, grouping_of(plan, table.engine)
    features = width or (len(plan.values.features) if isinstance(plan.values, WideValues) else 0)

    def guarded(rows: Frame, most: int = MAX_REGIMES, labels: Frame = outline) -> Frame:
        # The kernel counts its groups before it reads a value.
        watch = (
            None if isinstance(values, ArrayValues) else engine.guard(labels, key_names(plan), most)
        )
        return rows if watch is None else engine.derive(rows, {"watch": watch}).filter("watch")

    frame, outline = with_flags(plan, frame), with_flags(plan, outline)
    if values is None:
        return Sums(aggregate(engine, guarded(frame), grouping, 0))
    if "complete" in grouping.by:
        frame = outline = values.mark_complete(frame)
    if not plan.margins:
        return values.reduce(guarded(frame), grouping)
    if plan.margins[0].basis == "rows":
        # Most tables have few enough regimes for all the buckets, and are not read to count them.
        with suppress(TooManyGroupsError):
            most = min(MAX_SUMS // (ROW_BUCKETS * max(features, 1)), MAX_REGIMES)
            dealt = frame.with_columns(block=nw.col("unit") % ROW_BUCKETS)
            return values.reduce(guarded(dealt, most), grouping)
    (frame,) = with_blocks(plan, engine, [frame], outline, features)
    return values.reduce(by_margin(plan, engine, frame), grouping)


def check_finite(record: Record, values: Values, frame: Frame, what: str = "values") -> None:
    """A missing value spoils its sums. Only then is it worth a second scan to count them."""
    finite = np.isfinite(record.moments.absolute).all(axis=0)
    if record.moments.centred.size:
        finite &= np.isfinite(record.moments.centred).all(axis=0)
    if finite.all():
        return
    found = listing(dict.fromkeys(record.features[j] for j in np.flatnonzero(~finite).tolist()))
    with suppress(RereadError):
        counts: Counter[str] = Counter()
        for name, count in values.count_missing(frame):
            counts[name] += count
        if not counts.total():
            raise RegimelensError(f"The {what} of {found} are too large to add up. Rescale them.")
        found = some(f"{str(name)!r} ({n:,})" for name, n in counts.items() if n)
    raise RegimelensError(
        f"Missing values (null, NaN or infinite) in {found}. Pass {option('missing', 'drop')} to "
        f"leave those rows out, or {option('missing', 'zero')} to read the values as 0."
    )
