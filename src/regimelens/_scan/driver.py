"""From a call's data, of any kind, to the executor that holds it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from .._base import EachOutputError, RegimelensError, require_polars
from .._engines import (
    Cohorts,
    IbisLibrary,
    Library,
    MemoryTable,
    as_cohorts,
    as_query,
    is_ibis,
    named_library,
    open_table,
)
from .._plan import Arguments, Need, Plan
from .._sums import Record, refuse_sampled_rows
from .executor import reviewed_scan
from .frames import FrameExecutor


class Result(NamedTuple):
    """The sums, the plan that made them, and the library in which to give tables back."""

    record: Record
    plan: Plan
    library: Library


def run(data: Any, arguments: Arguments, need: Need, backend: str | None = None) -> Result:
    """Plan, scan, and check what only the scan could tell."""
    require_polars()
    library = None if backend is None else named_library(backend)
    if is_ibis(data):
        return Result(*_in_database(data, arguments, need), library or IbisLibrary())
    if (cohorts := as_cohorts(data)) is not None:
        refuse_sampled_rows(cohorts.origins.values())
        data, arguments = cohorts.explanation, _by_cohort(arguments, cohorts)
    table = open_table(data)
    if table is None and arguments.model is not None:
        table = MemoryTable.of_inputs(data)
    elif table is None:
        only_labels = need == "rows" and data is None
        table = MemoryTable(None, [], [], None) if only_labels else MemoryTable.of_array(data)
    record, plan = reviewed_scan(arguments, FrameExecutor(table), need)
    if cohorts is not None:
        own = (cohorts.origins[label]._replace(**plan.about.known()) for label in record.labels)
        record = replace(record, origins=list(own))
    return Result(record, plan, library or table.library(plan.label_position))


def _in_database(table: Any, arguments: Arguments, need: Need) -> tuple[Record, Plan]:
    # Only such a call pays for loading DuckDB and Jinja.
    from .database.execute import execute_on

    query = as_query(table)
    return execute_on(query.connection, arguments, need, query=query.text)


def for_outputs(arguments: Arguments, call: Callable[[Arguments], Any]) -> Any:
    """Make a call, or for `output="all"` a dict of one call for each output."""
    try:
        return call(arguments)
    except EachOutputError as each:
        outputs = each.outputs
    return {0 if x is None else x: call(replace(arguments, output=x)) for x in outputs}


def _by_cohort(arguments: Arguments, cohorts: Cohorts) -> Arguments:
    # Values per row would be in the order from before the rows were dealt into cohorts.
    roles = ("regime", "labels", "time", "cluster", "weight", "outcome", "by")
    given = {role: getattr(arguments, role) for role in roles}
    if arguments.model is not None or any(x is not None and x is not False for x in given.values()):
        raise RegimelensError(
            "Cohorts are the regimes, and their rows cannot be lined up with other labels, times, "
            "clusters, weights, outcomes, segments or a model. For those, pass the whole "
            "Explanation, with regime=."
        )
    return replace(arguments, labels=cohorts.labels)
