"""The source for a table of inputs: the model's SHAP values are made on the way, and not kept."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import narwhals.stable.v2 as nw
import polars as pl

from .._base import RegimelensError, check_size, progress
from .._engines import Frame, Table
from .._plan import ModelValues, Plan
from .._stats import ROW_BUCKETS, Floats
from .._sums import WITH_SPREAD, About, Record
from .blocks import survey
from .grouping import by_margin, grouping_of, with_blocks, with_flags
from .input_sums import beside, by_feature, input_columns, with_inputs
from .model import TableExplainer
from .query import sum_inputs, sum_terms
from .results import to_record
from .roles import load_rows
from .sampling import PILOT_ROWS, rows_for_shares, sampled, scaled_up
from .sums import Grouping, Source, Sums


@dataclass(frozen=True)
class ExplainedRows(Source):
    """Each row, or each of a sample, is explained once.

    Attributes:
        frame: The rows with their blocks and the model's inputs.
        outline: The same without the inputs.
        summable: The same with the inputs as they are summed.
    """

    plan: Plan
    values: ModelValues
    model: TableExplainer
    frame: Frame
    outline: Frame
    summable: Frame

    @classmethod
    def of(cls, plan: Plan, values: ModelValues, table: Table) -> Self:
        """Prepare the model, and settle the blocks."""
        model = TableExplainer.of(values, table, may_sum=True)
        if plan.sums_inputs:
            plan = replace(plan, inputs=model.inputs())
        if plan.scoring:
            plan = plan.scored(model.scoring(_about(plan, model), plan.scoring.outcome))
        columns = [model.columns, {}, input_columns(plan.inputs)]
        frames = [with_flags(plan, load_rows(plan, table, more=more)) for more in columns]
        breadth = plan.breadth(len(model.explainer.players))
        frame, outline, inputs = with_blocks(plan, table.engine, frames, frames[1], breadth)
        return cls(plan, values, model, frame, outline, with_inputs(plan, table, inputs))

    def sums(self) -> Sums:
        plan, table, sample = self.plan, self.model.table, self.values.sample
        engine, players = table.engine, self.model.explainer.players
        grouping = grouping_of(plan, engine)

        # The model is the costly part, so the rows are counted and checked before it runs.
        whole = sum_inputs(engine, by_margin(plan, engine, self.summable), grouping, plan.inputs)
        check_size(sums=len(whole.groups) * plan.breadth(len(players)))
        to_record(plan, table, Sums(whole.groups))
        grouping = grouping._replace(of_inputs=())
        sizes = dict(survey(engine, self.outline, n_rows=nw.len()).rows())

        most = sizes
        if sample == "auto" and max(sizes.values()) > PILOT_ROWS:
            by_bucket = Grouping(["fingerprint", "block"], grouping.tallies, WITH_SPREAD)
            pilot = self._sampled(sizes, dict.fromkeys(sizes, PILOT_ROWS), by_bucket, pilot=True)
            most = rows_for_shares(pilot, sizes)
        elif sample is not None and sample != "auto":
            most = dict.fromkeys(sizes, int(sample))
        found = self._sampled(sizes, most, grouping, pilot=False)
        if any(most[key] < size for key, size in sizes.items()):
            found = scaled_up(found, whole, grouping)
        found = by_feature(beside(found, whole, grouping), plan.inputs, len(players))
        return replace(found, features=players)

    def _sampled(
        self, sizes: Mapping[int, int], most: Mapping[int, int], grouping: Grouping, *, pilot: bool
    ) -> Sums:
        rows = sampled(self.model.table.engine, self.frame, self.outline, sizes, most)
        count = sum(min(most[key], size) for key, size in sizes.items())
        self.model.explainer.limit(count)
        if pilot:
            rows = rows.with_columns(block=nw.col("draw") % ROW_BUCKETS)
        return _explained_sums(self.plan, self.model, rows, grouping, count, margins=not pilot)

    def checked(self, record: Record) -> Record:
        origins = [_about(self.plan, self.model)] * len(record.labels)
        return replace(record, origins=origins, signed=self.model.explainer.is_signed)


def _about(plan: Plan, model: TableExplainer) -> About:
    return model.about._replace(**plan.about._replace(output=None).known())


def _explained_sums(
    plan: Plan, model: TableExplainer, rows: Frame, grouping: Grouping, count: int, *, margins: bool
) -> Sums:
    engine, failures = model.table.engine, []
    outputs = [f"shap{j}" for j in range(len(model.explainer.players))]
    rivals = bool(grouping.scoring and grouping.scoring.rivals)
    needed = {*grouping.columns, "slice", "bucket"}
    kept = [name for name in rows.columns if name in needed]
    with progress("Shapley values", count) as bar:
        explain = model.function(bar.update if engine.in_process else None, rivals=rivals)

        def explain_and_keep_refusal(batch: pl.DataFrame) -> Floats:
            try:
                return explain(batch)
            except RegimelensError as error:
                failures.append(error)
                raise

        function = explain_and_keep_refusal if engine.in_process else explain
        made = [*outputs, "rivals"] if rivals else outputs
        rows = engine.compute(rows, function, list(model.columns) or ["position"], kept, made)
        terms = [engine.term("column", name) for name in outputs]
        try:
            rows = by_margin(plan, engine, rows) if margins else rows
            return sum_terms(engine, rows, grouping, terms, rereadable=False)
        except Exception:
            # An engine wraps the model's own refusal in an error of its kind.
            if failures:
                raise failures[0] from None
            raise
