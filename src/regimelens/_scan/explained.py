"""The scan of a table of inputs: the model's SHAP values are made on the way, and never kept."""

from collections.abc import Mapping
from dataclasses import replace

import narwhals.stable.v2 as nw
import polars as pl

from .._base.bars import progress
from .._base.errors import RegimelensError
from .._engines.protocol import Frame
from .._engines.table import Table
from .._plan.model import ModelValues
from .._plan.plan import Plan
from .._stats.blocks import ROW_BUCKETS
from .._stats.moments import Floats
from .._sums.record import Record
from .blocks import survey
from .grouping import by_margin, grouping_of, with_blocks, with_flags
from .model import TableExplainer
from .query import sum_terms
from .results import to_record
from .roles import load_rows
from .sampling import PILOT_ROWS, rows_for_shares, sampled, scaled_up
from .sums import Grouping, Sums, aggregate


def scan_model(plan: Plan, values: ModelValues, table: Table) -> Record:
    """Explain each row, or each of a sample, once, and reduce the values to sums."""
    engine, ready = table.engine, TableExplainer.of(values, table)
    players, grouping = ready.explainer.players, grouping_of(plan, engine)
    frames = [with_flags(plan, load_rows(plan, table, more=x)) for x in (ready.columns, {})]
    frame, outline = with_blocks(plan, engine, frames, frames[1], len(players))

    # The model is the costly part, so the rows are counted and checked before it runs.
    whole = Sums(aggregate(engine, by_margin(plan, engine, outline), grouping, len(players)))
    to_record(plan, table, whole)
    sizes = dict(survey(engine, outline, n_rows=nw.len()).rows())

    def sums(most: Mapping[int, int], grouping: Grouping, *, pilot: bool = False) -> Sums:
        rows = sampled(engine, frame, outline, sizes, most)
        count = sum(min(most[key], size) for key, size in sizes.items())
        ready.explainer.limit(count)
        if pilot:
            rows = rows.with_columns(block=nw.col("draw") % ROW_BUCKETS)
        return _explained_sums(plan, ready, rows, grouping, count, margins=not pilot)

    most = sizes
    if values.sample == "auto" and max(sizes.values()) > PILOT_ROWS:
        by_bucket = grouping._replace(by=["fingerprint", "block"])
        most = rows_for_shares(sums(dict.fromkeys(sizes, PILOT_ROWS), by_bucket, pilot=True), sizes)
    elif values.sample is not None and values.sample != "auto":
        most = dict.fromkeys(sizes, int(values.sample))
    found = sums(most, grouping)
    if any(most[key] < size for key, size in sizes.items()):
        found = scaled_up(found, whole, grouping)
    record = to_record(plan, table, replace(found, features=players))
    about = ready.about._replace(**plan.about._replace(output=None).known())
    return replace(record, origins=[about] * len(record.labels))


def _explained_sums(
    plan: Plan, ready: TableExplainer, rows: Frame, grouping: Grouping, count: int, *, margins: bool
) -> Sums:
    engine, failures = ready.table.engine, []
    outputs = [f"shap{j}" for j in range(len(ready.explainer.players))]
    needed = {*grouping.by, *(name for _, name in grouping.tallies.values()), "slice", "bucket"}
    kept = [name for name in rows.columns if name in needed]
    with progress("Shapley values", count) as bar:
        explain = ready.function(bar.update if engine.in_process else None)

        def remembering(batch: pl.DataFrame) -> Floats:
            try:
                return explain(batch)
            except RegimelensError as error:
                failures.append(error)
                raise

        function = remembering if engine.in_process else explain
        rows = engine.compute(rows, function, list(ready.columns) or ["position"], kept, outputs)
        terms = [engine.term("column", name) for name in outputs]
        try:
            rows = by_margin(plan, engine, rows) if margins else rows
            return sum_terms(engine, rows, grouping, terms, rereadable=False)
        except Exception:
            # An engine wraps the model's own refusal in an error of its kind.
            if failures:
                raise failures[0] from None
            raise
