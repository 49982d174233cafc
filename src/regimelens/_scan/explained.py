"""The source for a table of inputs: the model's SHAP values are made on the way, and not kept."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import narwhals.stable.v2 as nw
import polars as pl

from .._base import RegimelensError, check_size, progress
from .._engines import BatchFunction, Frame, Table
from .._plan import ModelValues, Plan
from .._stats import ROW_BUCKETS, Floats
from .._sums import WITH_SPREAD, About, Record, of_sampled_values
from ..shapley._internal import TUNING_ROWS
from .binned import Binner
from .blocks import survey
from .grouping import by_margin, grouping_of, with_blocks, with_flags
from .input_sums import beside, by_feature, input_columns, with_inputs
from .inputs import alias, load_inputs
from .kept_values import keeping
from .model import Advance, TableExplainer, ignore
from .query import field_columns, field_terms, sum_inputs, sum_terms
from .results import to_record
from .roles import load_rows
from .sampling import PILOT_ROWS, rows_for_shares, sampled, scaled_up
from .sums import Grouping, Source, Sums

# Many regimes share so many rows between them for choosing the number of draws.
_MOST_TUNING_ROWS = 10 * TUNING_ROWS

#: A number of rows for each regime, by its `fingerprint`.
Counts = Mapping[int, int]


@dataclass(frozen=True)
class ExplainedRows(Source):
    """Each row, or each of a sample, is explained once.

    Attributes:
        prepared: The model, before the draws of any sampled values are chosen.
        frame: The rows with their blocks, the model's inputs and any that are binned.
        outline: The same without the inputs.
        summable: The same with the inputs as they are summed.
    """

    plan: Plan
    values: ModelValues
    prepared: TableExplainer
    frame: Frame
    outline: Frame
    summable: Frame

    @classmethod
    def of(
        cls, plan: Plan, table: Table, model: TableExplainer | None = None, features: int = 0
    ) -> Self:
        """Prepare the model, unless that is done, and settle the blocks.

        Models whose blocks must be alike say how many `features` they have between them.
        """
        values = plan.values
        assert isinstance(values, ModelValues)
        model = model or TableExplainer.of(values, table, for_sums=True)
        if plan.sums_inputs and not plan.binning:
            plan = replace(plan, inputs=model.inputs())
        if plan.scoring:
            plan = plan.scored(model.scoring(_about(plan, model), plan.scoring.outcome))
        if model.explainer.is_sampled:
            plan = replace(plan, quantities=of_sampled_values(plan.quantities))
        if plan.binning:
            rows = load_inputs(plan, table, plan.binning.inputs, beside=model.columns)
            rows = Binner(table.engine, plan.binning).with_level_numbers(rows)
        else:
            rows = load_rows(plan, table, more=model.columns)
        others = [load_rows(plan, table, more=more) for more in ({}, input_columns(plan.inputs))]
        frames = [with_flags(plan, each) for each in (rows, *others)]
        breadth = plan.breadth(features or len(_features(plan, model)))
        frame, outline, inputs = with_blocks(plan, table.engine, frames, frames[1], breadth)
        return cls(plan, values, model, frame, outline, with_inputs(plan, table, inputs))

    def sums(self, most: Counts | None = None) -> Sums:
        """Explain so many rows of each regime; by default, those that the plan asks for."""
        plan, whole, features = self.plan, self.whole, _features(self.plan, self.prepared)
        grouping = self._grouping._replace(of_inputs=())
        most = most or self.rows_to_explain()
        found = self._explained(most, grouping, pilot=False)
        if any(most[key] < size for key, size in self._sizes.items()):
            found = scaled_up(found, whole, grouping)
        found = by_feature(beside(found, whole, grouping), plan.inputs, len(features))
        return replace(found, features=features)

    def checked(self, record: Record) -> Record:
        origins = [_about(self.plan, self.prepared)] * len(record.labels)
        return replace(record, origins=origins, signed=self.prepared.explainer.is_signed)

    @cached_property
    def whole(self) -> Sums:
        """All rows, counted and checked. The model is the costly part, so this comes first."""
        plan, table = self.plan, self.prepared.table
        rows = by_margin(plan, table.engine, self.summable)
        whole = sum_inputs(table.engine, rows, self._grouping, plan.inputs)
        check_size(sums=len(whole.groups) * plan.breadth(len(_features(plan, self.prepared))))
        to_record(plan, table, Sums(whole.groups))
        return whole

    def rows_to_explain(self) -> Counts:
        """The most rows of each regime. For "auto", this explains a pilot."""
        sizes, sample = self._sizes, self.values.sample
        if sample is None:
            sample = "auto" if self.prepared.explainer.is_sampled else "all"
        if not isinstance(sample, str):
            return dict.fromkeys(sizes, int(sample))
        # A pilot and then a sample would be more rows than a small regime has.
        trial = {key: PILOT_ROWS if size > 2 * PILOT_ROWS else 0 for key, size in sizes.items()}
        if sample == "all" or not any(trial.values()):
            return sizes
        summed = WITH_SPREAD
        quantities = of_sampled_values(summed) if self.prepared.explainer.is_sampled else summed
        by_bucket = Grouping(["fingerprint", "block"], self._grouping.tallies, quantities)
        return rows_for_shares(self._explained(trial, by_bucket, pilot=True), sizes)

    @cached_property
    def _grouping(self) -> Grouping:
        return grouping_of(self.plan, self.prepared.table.engine)

    @cached_property
    def _sizes(self) -> Counts:
        return dict(survey(self.prepared.table.engine, self.outline, n_rows=nw.len()).rows())

    def _drawn(self, most: Counts) -> Frame:
        return sampled(self.prepared.table.engine, self.frame, self.outline, self._sizes, most)

    @cached_property
    def _model(self) -> TableExplainer:
        model, sizes = self.prepared, self._sizes
        if not model.explainer.is_sampled or model.explainer.is_tuned:
            return model
        each = min(TUNING_ROWS, -(-_MOST_TUNING_ROWS // len(sizes)))
        rows = self._drawn(dict.fromkeys(sizes, each)).select(*model.columns, "position")
        return model.tuned(model.table.engine.collect(rows).sort("position"))

    def _explained(self, most: Counts, grouping: Grouping, *, pilot: bool) -> Sums:
        model, rows, failures = self._model, self._drawn(most), []
        engine = model.table.engine
        count = sum(min(most[key], size) for key, size in self._sizes.items())
        model.explainer.limit(count)
        if pilot:
            rows = rows.with_columns(block=nw.col("draw") % ROW_BUCKETS)
        rivals = bool(grouping.scoring and grouping.scoring.rivals)
        players = len(model.explainer.players)
        made = [name for field in model.fields for name in field_columns(field, players)]
        binned = self.plan.binning.inputs if self.plan.binning else ()
        needed = {*grouping.columns, "slice", "bucket", *map(alias, range(len(binned)), binned)}
        kept = [name for name in rows.columns if name in needed]
        with progress("Shapley values", count) as bar:
            explain = self._summands(bar.update if engine.in_process else ignore)
            if rivals:
                explain, made = model.with_rivals(explain), [*made, "rivals"]

            def explain_and_keep_refusal(batch: pl.DataFrame) -> Floats:
                try:
                    return explain(batch)
                except RegimelensError as error:
                    failures.append(error)
                    raise

            function = explain_and_keep_refusal if engine.in_process else explain
            rows = engine.compute(rows, function, [*model.columns, "position"], kept, made)
            try:
                if pilot:
                    return sum_terms(engine, rows, grouping, field_terms(engine, "mean", players))
                return self._reduced(by_margin(self.plan, engine, rows), grouping)
            except Exception:
                # An engine wraps the model's own refusal in an error of its kind.
                if failures:
                    raise failures[0] from None
                raise

    def _summands(self, advance: Advance) -> BatchFunction:
        model, once = self._model, self.values.once
        if once is None or not model.table.engine.in_process:
            return model.summands(advance)
        once.explainer, once.drawn = model.explainer, model.drawn
        last = model.table.engine.collect(self.outline.select(nw.col("position").max())).item()
        shape = int(last) + 1, len(model.fields) * len(model.explainer.players)
        return keeping(model.summands(advance), model.digests, once.folder, shape)

    def _reduced(self, rows: Frame, grouping: Grouping) -> Sums:
        engine, players = self.prepared.table.engine, self.prepared.explainer.players
        fields = {x: field_terms(engine, x, len(players)) for x in self.prepared.fields}
        if self.plan.binning is None:
            return sum_terms(engine, rows, grouping, fields["mean"])
        chosen = [players.index(name) for name in _features(self.plan, self.prepared)]
        fields = {name: [terms[j] for j in chosen] for name, terms in fields.items()}
        return Binner(engine, self.plan.binning).sums(rows, grouping, fields)


def _features(plan: Plan, model: TableExplainer) -> list[str]:
    """The players that are summed."""
    return [each.name for each in plan.binning.inputs] if plan.binning else model.explainer.players


def _about(plan: Plan, model: TableExplainer) -> About:
    stated = plan.about._replace(output=None)
    if model.explainer.is_sampled:
        # A stored summary tells by this word that it must have brackets.
        stated = stated._replace(method=None)
    return model.about._replace(**stated.known())
