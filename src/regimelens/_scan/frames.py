"""The executor for frames of every engine."""

from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import narwhals.stable.v2 as nw
import polars as pl

from .._base import RereadError
from .._engines import Table
from .._plan import TEMPORAL, Course, ModelValues, Plan, date_columns, refuse_unused_dates
from .._sums import Record
from .binned import binned_source
from .blocks import survey
from .census import cells_in_frame
from .columns import StoredValues
from .executor import Executor
from .grouping import key_names
from .results import to_record
from .roles import load_rows
from .sums import Source

if TYPE_CHECKING:
    from .model import TableExplainer


@dataclass(frozen=True)
class FrameExecutor(Executor):
    """Carries plans out on a frame. A plan's model is read anew, unless it is given as `model`."""

    schema: Table
    model: "TableExplainer | None" = None

    def course_of_time(self, plan: Plan) -> Course:
        engine, time = self.schema.engine, nw.col("time")
        rows = load_rows(plan, self.schema).with_columns(gap=time.is_null().cast(nw.Int64))
        rows = engine.derive(rows, {"fingerprint": engine.term("fingerprint", *key_names(plan))})
        found = survey(engine, rows, early=time.min(), late=time.max(), gaps=nw.col("gap").max())
        return Course(bool((found["early"] < found["late"]).any()), bool(found["gaps"].sum()))

    def cells(self, plan: Plan) -> pl.DataFrame:
        return cells_in_frame(plan, self.schema)

    def record(self, plan: Plan) -> Record:
        if isinstance(plan.values, ModelValues) and plan.values.versions:
            from .versions import record_of_versions

            return record_of_versions(plan, plan.values, self.schema)
        source = self._source(plan)
        return source.checked(to_record(plan, self.schema, source.sums()))

    def _source(self, plan: Plan) -> Source:
        if isinstance(plan.values, ModelValues):
            # Only a call with a model pays for loading what reads one.
            from .explained import ExplainedRows

            return ExplainedRows.of(plan, self.schema, self.model)
        if plan.binning:
            return binned_source(plan, self.schema)
        return StoredValues.of(plan, self.schema)

    def check_unseen_dates(self, plan: Plan) -> None:
        keys = {column.position for column in (*(key.column for key in plan.keys), *plan.by)}
        with suppress(RereadError):
            dates = date_columns(self.schema, keys, by_cells=True)
            refuse_unused_dates([column for column in dates if column.kind not in TEMPORAL])
