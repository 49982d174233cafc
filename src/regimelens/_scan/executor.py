"""The one driver: plan, sum, and check what only the sums could tell, whatever holds the rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import polars as pl

from .._plan import Arguments, Course, Need, Plan, Schema, check_scanned_features, make_plan
from .._stats import affordable_blocks
from .._sums import WITH_SPREAD, Record, with_checked_outcomes, with_usable_weights
from .census import census_of
from .results import warn_of_dropped


@dataclass(frozen=True)
class Executor(ABC):
    """Carries plans out on one table: a frame, or a table in a database."""

    schema: Schema

    @abstractmethod
    def course_of_time(self, plan: Plan) -> Course:
        """Look at a plan's time alone."""

    @abstractmethod
    def cells(self, plan: Plan) -> pl.DataFrame:
        """Look at a plan's regimes and segments alone, for `census_of`."""

    @abstractmethod
    def record(self, plan: Plan) -> Record:
        """Reduce the rows to sums by regime and block."""

    def check_unseen_dates(self, plan: Plan) -> None:
        """Refuse a time among the columns that could not be looked at before the scan."""
        return


def plan_for(arguments: Arguments, executor: Executor, need: Need) -> Plan:
    """Make the plan, with the table's time if one is needed and none is named."""
    return make_plan(arguments, executor.schema, need, executor.course_of_time)


def scan(plan: Plan, executor: Executor) -> Record:
    """Carry a plan out, a second time if its weights prove extreme."""
    if plan.by:
        cells = executor.cells(Plan(keys=plan.keys, by=plan.by))
        plan = replace(plan, census=census_of(plan, cells))
    record = with_usable_weights(
        lambda factor: executor.record(replace(plan, weight_factor=factor))
    )
    breadth = record.margins[0].lines.breadth
    if plan.census and (cost := plan.block_cost(breadth)) > breadth:
        # The blocks are fewer than usual, which only the plan can tell the record.
        return record.settled(affordable_blocks(plan.census.regimes, cost))
    return record


def reviewed_scan(arguments: Arguments, executor: Executor, need: Need) -> tuple[Record, Plan]:
    """Plan and scan, and refuse what the sums show to be no SHAP values."""
    plan = plan_for(arguments, executor, need)
    record = scan(plan, executor)
    if need != "rows":
        with_spread = replace(plan, quantities=WITH_SPREAD, inputs=(), scoring=None, by=())
        check_scanned_features(plan, executor.schema, record, lambda: scan(with_spread, executor))
    if plan.unseen_dates:
        executor.check_unseen_dates(plan)
    warn_of_dropped(record)
    return with_checked_outcomes(record), plan
