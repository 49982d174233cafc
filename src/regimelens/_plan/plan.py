"""The plan of a scan. Every check and warning that needs no rows is raised in making it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, tzinfo
from typing import Any, Literal, NamedTuple

from .._base import RegimelensError, listing, option, warn
from .._stats import Shape, breadth_of
from .._sums import (
    ABSOLUTE,
    OF_INPUTS,
    WITH_SPREAD,
    About,
    Basis,
    Key,
    Quantity,
    of_a_summary,
    refuse_sampled_rows,
    regular_zone,
    zone_name,
)
from .beside import Input, inputs_beside
from .binning import Binning
from .groups import Groups
from .layouts import Columns, Long, TopK
from .locating import Column, locate, locate_all, locate_several, require_numeric
from .model import ModelValues, Sample, model_values, refuse_model_options
from .schema import NUMERIC, TEMPORAL, Schema
from .scoring import (
    Base,
    Scoring,
    found_base,
    given_base,
    outcome_column,
    positions_of_classes,
    refuse_left_out,
    scoring_of,
)
from .segmenting import Census, segment_columns
from .spans import Periods
from .tall import LongValues, TopValues, long_values, top_values
from .times import Course, date_columns, only_time
from .wide import WideValues, origin_column, wide_values

Missing = Literal["raise", "drop", "zero"]
Output = int | Literal["sum", "all"] | None
# What a caller wants to know of each regime. Only intervals need blocks.
Need = Literal["rows", "means", "blocks"]
Values = WideValues | LongValues | TopValues | ModelValues

#: The fields of `Arguments` that name a column of numbers, which quantities may read by that name.
NUMERIC_ROLES = ("weight",)


@dataclass(frozen=True, kw_only=True)
class Arguments:
    """The arguments that the public functions share. `summarize` gives their meaning."""

    features: Any = None
    labels: Any = None
    regime: Any = None
    time: Any = None
    cluster: Any = None
    weight: Any = None
    missing: Missing = "raise"
    groups: Groups = None
    output: Output = None
    about: Mapping[str, Any] | None = None
    model: Any = None
    background: Any = None
    method: str = "auto"
    sample: Sample = None
    inputs: bool = True
    outcome: Any = None
    base: Any = None
    by: Any = None


class RegimeKey(NamedTuple):
    """One part of the regime: a column as it is, or cut into periods by the calendar of `zone`."""

    column: Column
    periods: Periods | None = None
    zone: tzinfo = UTC

    @property
    def key(self) -> Key:
        """What a record keeps of it."""
        if self.periods is None:
            return Key(self.column.name)
        zone = zone_name(self.zone) if self.column.kind == "instant" else None
        return Key(self.column.name, "period", zone)


#: The key of rows that are told apart only by the version of the model. It is in no column.
ALL_ROWS = RegimeKey(Column(-1, "", "integer"))


class Blocking(NamedTuple):
    """One way to form blocks: from a time, from cluster ids, or from a row's id or number."""

    basis: Basis
    columns: Sequence[Column] = ()

    @property
    def name(self) -> str:
        """The time or cluster columns, as a summary records them."""
        return "" if self.basis == "rows" else ", ".join(column.name for column in self.columns)


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What an executor is to sum, and by what.

    Attributes:
        keys: The parts of the regime.
        by: The columns whose levels split each block.
        census: How many cells those make, once that has been looked at.
        time: What puts regimes in order, and makes the slices of time.
        roles: The columns of those `NUMERIC_ROLES` that are given.
        slices: Blocks of time, if there are to be any.
        buckets: Blocks of clusters or of rows, if there are to be any.
        values: Where the SHAP values are; None to count rows only.
        quantities: What is summed of each block.
        inputs: Those that stand beside the SHAP values. A model's are found once it is read.
        scoring: How the values make a prediction, if they do. A model's is completed likewise.
        binning: The inputs and their bins, if any quantity is summed by bin.
        missing: What becomes of a row with something missing.
        about: How the values were made.
        origin: The column in which `with_shap` says that for each row.
        unseen_dates: Whether text or numbers may hold the time, but could not be looked at first.
        weight_factor: What the weights are multiplied by, once a scan has found them extreme.
    """

    keys: Sequence[RegimeKey]
    by: Sequence[Column] = ()
    census: Census | None = None
    time: Column | None = None
    roles: Mapping[str, Column] = field(default_factory=dict)
    slices: Blocking | None = None
    buckets: Blocking | None = None
    values: Values | None = None
    quantities: Sequence[Quantity] = ()
    inputs: Sequence[Input] = ()
    scoring: Scoring | None = None
    binning: Binning | None = None
    missing: Missing = "raise"
    about: About = field(default_factory=About)
    origin: Column | None = None
    unseen_dates: bool = False
    weight_factor: float = 1.0

    @property
    def weight(self) -> Column | None:
        """The row weights."""
        return self.roles.get("weight")

    @property
    def sums_inputs(self) -> bool:
        """Whether any quantity is a sum of the inputs."""
        return any(each.of_input for each in self.quantities)

    def scored(self, scoring: Scoring | None) -> "Plan":
        """The plan with the sums of the predictions and outcomes, or with None without them."""
        others = [each for each in self.quantities if not each.of_score]
        return replace(
            self, scoring=scoring, quantities=[*others, *(scoring.quantities if scoring else ())]
        )

    def breadth(self, features: int) -> int:
        """What one block counts for towards the limit on sums."""
        return breadth_of(self.quantities, features, self.binning.counts if self.binning else ())

    def block_cost(self, breadth: int) -> int:
        """The same for all the cells of one block. The higher it is, the fewer blocks there are."""
        return self.census.block_cost(breadth) if self.census else breadth

    def check_shapes(self, *possible: Shape, where: str) -> None:
        """Refuse the quantities that a way of summing cannot make."""
        if odd := [each.name for each in self.quantities if each.shape not in possible]:
            raise RegimelensError(
                f"The sums {listing(odd)} cannot be made of {where}. Pass a frame that has a "
                "column for each feature."
            )

    @property
    def margins(self) -> list[Blocking]:
        """Each way in which the rows are summed by block."""
        return [blocking for blocking in (self.slices, self.buckets) if blocking]

    @property
    def label_position(self) -> int | None:
        """The column whose values are the labels as they stand, if there is one."""
        first, *others = self.keys
        has_versions = isinstance(self.values, ModelValues) and self.values.versions
        return None if others or first.periods or has_versions else first.column.position

    @property
    def drops(self) -> bool:
        """Whether rows may be left out."""
        outside = (key.periods.outside for key in self.keys if key.periods)
        return self.missing == "drop" or "drop" in outside


def make_plan(
    arguments: Arguments,
    schema: Schema,
    need: Need,
    survey: Callable[[Plan], Course] | None = None,
) -> Plan:
    """Check the arguments against a table's columns.

    `survey` looks at the time of a plan that has nothing to sum. Without it, none is sought.
    """
    given = arguments
    if given.missing not in ("raise", "drop", "zero"):
        raise RegimelensError(f"missing must be 'raise', 'drop' or 'zero', not {given.missing!r}.")
    if not isinstance(given.inputs, bool):
        raise RegimelensError(
            f"inputs is True or False, not {given.inputs!r:.60}. They are found by their names."
        )
    keys = _keys(given, schema)
    roles = _numeric_roles(given, schema)
    time = next((key.column for key in keys if key.periods), None)
    timed = given.time is not None and given.time is not False
    if timed:
        time = locate(schema, given.time, "time")
    ids = [] if given.cluster is None else locate_several(schema, given.cluster)
    clusters = [column for each in ids for column in locate_all(schema, each, "cluster")]
    outcome, base = outcome_column(schema, given.outcome), given_base(schema, given.base)
    with_roles = [*(key.column for key in keys), *roles.values(), time, *clusters, outcome, base]
    taken = {column.position for column in with_roles if isinstance(column, Column)}
    by = segment_columns(schema, given.by, {key.column.position for key in keys if not key.periods})
    # A model's input may be a segment too, if it is named as both.
    shared = set() if given.model is None else _excluded(given, schema) - taken
    segments = {column.position for column in by}
    taken |= segments - shared
    seeks_time = need == "blocks" and given.time is None and not (time or clusters)
    if seeks_time and survey:
        dates = date_columns(
            schema, taken | segments | _excluded(given, schema), by_cells=not schema.may_be_stream
        )
        time = only_time(dates, lambda column: survey(Plan(keys=keys, time=column)))
        taken |= {column.position for column in dates}
    values = _values(given, schema, taken) if need != "rows" or given.features is not None else None

    slices = buckets = None
    if need == "blocks":
        if any(key.periods and key.periods.detected for key in keys):
            warn(
                "These periods were chosen for differing, so p-values that compare them are "
                "optimistic."
            )
        # Periods imply a time series, unless the caller says how else rows depend on each other.
        if time and (timed or (given.time is None and not clusters)):
            slices = Blocking("numbers" if time.kind in NUMERIC else "timestamps", [time])
        if clusters:
            counts = all(column.kind in (*NUMERIC, *TEMPORAL) for column in clusters)
            buckets = Blocking("integer_clusters" if counts else "text_clusters", clusters)
        elif not slices:
            buckets = _independent_rows(values)
    inputs, quantities = [], _quantities(values, need, roles)
    if need == "blocks" and given.inputs:
        inputs = inputs_beside(schema, values) if isinstance(values, WideValues) else []
        if inputs or isinstance(values, ModelValues):
            quantities += OF_INPUTS
    about = {**schema.about, **({} if given.output is None else {"output": given.output})}
    if values is not None and not isinstance(values, ModelValues):
        refuse_sampled_rows([About.of(about), About.of({}, given.about)])
    plan = Plan(
        keys=keys,
        by=by,
        time=time,
        roles=roles,
        slices=slices,
        buckets=buckets,
        values=values,
        missing=given.missing,
        about=About.of(about, given.about),
        origin=origin_column(schema, values) if isinstance(values, WideValues) else None,
        quantities=quantities,
        inputs=inputs,
        unseen_dates=seeks_time and not time and schema.may_be_stream,
    )
    return _with_scoring(plan, given, schema, taken, base, outcome) if need == "blocks" else plan


def _with_scoring(
    plan: Plan,
    given: Arguments,
    schema: Schema,
    taken: set[int],
    base: Base | None,
    outcome: Column | None,
) -> Plan:
    values, about = plan.values, plan.about
    if isinstance(values, ModelValues):
        if base is not None:
            raise RegimelensError(f"A model has its own base value. Leave {option('base')} out.")
        return replace(plan, scoring=Scoring(outcome=outcome))
    if not (isinstance(values, WideValues) and values.is_signed):
        if base is not None or outcome is not None:
            raise RegimelensError(
                f"{option('base')} and {option('outcome')} need all the SHAP values of a row side "
                "by side, and those of one class. Pivot a long table, or pick a class."
            )
        return plan
    if outcome:
        refuse_left_out(schema, values, taken)
    if base is None:
        base = found_base(schema, values, given.features, given.output, taken)
    if base is not None and plan.origin:
        said = About.from_text(schema.first_text(plan.origin.position))
        about = About(scale=said.scale, output=said.output)._replace(**about.known())
    classes = None if given.output is None else positions_of_classes(schema, values, given.features)
    return replace(plan, about=about).scored(scoring_of(about, base, outcome, classes))


def _numeric_roles(given: Arguments, schema: Schema) -> dict[str, Column]:
    roles = {}
    for name in NUMERIC_ROLES:
        if (column := getattr(given, name)) is not None:
            roles[name] = locate(schema, column, name)
            require_numeric(schema, [roles[name].position], f"{name.capitalize()}s")
    return roles


def _quantities(values: Values | None, need: Need, roles: Collection[str]) -> list[Quantity]:
    if values is None:
        return []
    if need == "blocks":
        return of_a_summary(roles)
    # A long table has no first rows to look at, so only its spread can show a base value.
    return list(WITH_SPREAD) if isinstance(values, LongValues) else [ABSOLUTE]


def _excluded(given: Arguments, schema: Schema) -> set[int]:
    """The columns that the caller names as features, or as nothing at all."""
    layout = given.features
    names = layout.exclude if isinstance(layout, Columns) else layout
    if not isinstance(names, list | tuple):
        return set()
    named = {name for name in names if isinstance(name, str)}
    return {position for position, name in enumerate(schema.names) if name in named}


def _keys(given: Arguments, schema: Schema) -> list[RegimeKey]:
    if given.labels is None and given.regime is None:
        if isinstance(given.model, Mapping):
            return [ALL_ROWS]
        raise RegimelensError("Give either labels (one per row) or regime= (a column).")
    if given.labels is not None and given.regime is not None:
        raise RegimelensError("Give either labels (one per row) or regime= (a column), not both.")
    if given.regime is not None:
        parts, role = locate_several(schema, given.regime), "regime"
    else:
        # A tuple of labels is never a column's name.
        labels = list(given.labels) if isinstance(given.labels, tuple) else given.labels
        parts, role = [labels], "labels"
    keys = []
    for part in parts:
        if isinstance(part, Periods):
            keys.append(_period_key(part, schema))
        else:
            keys += map(RegimeKey, locate_all(schema, part, role))
    return keys


def _period_key(periods: Periods, schema: Schema) -> RegimeKey:
    clock = locate(schema, periods.column, "time")
    if clock.kind == "text":
        raise RegimelensError(f"Periods need dates, but {clock.name!r} is text. Convert it first.")
    temporal, dated = clock.kind in TEMPORAL, all(isinstance(end, date) for end in periods.bounds)
    if temporal != dated and (periods.bounds or periods.every):
        held, needed = ("dates", "numbers") if temporal else ("numbers", "dates")
        raise RegimelensError(f"These periods need {needed}, but {clock.name!r} holds {held}.")
    if clock.kind == "date":
        periods.check_dates_suffice(clock.name)
    if clock.kind == "instant":
        return RegimeKey(clock, periods, regular_zone(periods.zone or schema.zone(clock.position)))
    if any(getattr(end, "tzinfo", None) for end in periods.bounds):
        raise RegimelensError(
            f"The periods have a time zone, but {clock.name!r} has none. Drop it."
        )
    return RegimeKey(clock, periods)


def _values(given: Arguments, schema: Schema, taken: set[int]) -> Values:
    layout = given.features
    options = {"background": given.background, "method": given.method, "sample": given.sample}
    if given.model is not None:
        options |= {"groups": given.groups, "output": given.output}
        return model_values(schema, given.model, layout, taken, **options)
    refuse_model_options(**options)
    if schema.shape is not None or not isinstance(layout, Long | TopK):
        renaming = given.labels is not None
        return wide_values(schema, layout, taken, given.output, given.groups, renaming=renaming)
    if given.output is not None:
        raise RegimelensError(
            f"{option('output', flag='--class')} does not apply to this layout. "
            "Filter to one class."
        )
    if isinstance(layout, Long):
        return long_values(schema, layout, given.groups, given.missing)
    return top_values(schema, layout, given.groups)


def _independent_rows(values: Any) -> Blocking:
    if not isinstance(values, LongValues):
        return Blocking("rows")
    if values.row is None:
        raise RegimelensError(
            "Intervals need to know which lines of a long table belong together. Give the layout "
            f"{option('row')}, or pass {option('time')} or {option('cluster')}."
        )
    return Blocking("rows", [values.row])
