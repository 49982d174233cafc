"""What a plan groups its rows by, and the columns that this takes."""

from collections.abc import Sequence

import narwhals.stable.v2 as nw

from .._engines import Engine, Frame, Tally
from .._plan import ModelValues, Plan, Vector, WideValues
from .._stats import row_buckets
from .._sums import Quantity, Row
from .blocks import cluster_buckets, survey, time_slices
from .outcomes import STRAY
from .roles import ORIGIN
from .sums import LEVEL, Grouping


def key_names(plan: Plan) -> list[str]:
    """The columns of the regime."""
    return [f"key{index}" for index in range(len(plan.keys))]


def level_names(plan: Plan) -> list[str]:
    """The columns of the segments."""
    return [f"{LEVEL}{index}" for index in range(len(plan.by))]


def flag_names(plan: Plan) -> list[str]:
    """The columns that are false for a row that cannot count.

    Such rows are grouped apart, not filtered out, so that the same scan counts them too.
    """
    may_lack = plan.missing == "drop" and not isinstance(plan.values, ModelValues | None)
    flags = {"complete": may_lack, "weighed": plan.weight is not None}
    return [name for name, needed in flags.items() if needed]


def grouping_of(plan: Plan, engine: Engine) -> Grouping:
    """The groups and tallies of the scan."""
    tallies = {"n_rows": Tally("count")}
    if plan.time or engine.ordered:
        tallies["earliest"] = Tally("min", "time" if plan.time else "position")
    if isinstance(plan.values, WideValues) and isinstance(plan.values.numbers, Vector):
        tallies |= {"shortest": Tally("min", "length"), "longest": Tally("max", "length")}
    if plan.origin:
        tallies |= {
            "one_origin": Tally("min", ORIGIN),
            "other_origin": Tally("max", ORIGIN),
        }
    if plan.weight:
        tallies |= {
            "total_weight": Tally("sum", "weight"),
            "weight_squared": Tally("sum", "squared"),
            "lightest": Tally("min", "weight"),
        }
    for quantity in per_block(plan):
        tallies[quantity.column] = Tally(quantity.reduction, f"term_{quantity.name}")
    by = [*key_names(plan), *flag_names(plan), *["block", "margin"][: len(plan.margins)]]
    by += level_names(plan)
    if plan.scoring and plan.scoring.labels:
        tallies |= {"one_stray": Tally("min", STRAY), "other_stray": Tally("max", STRAY)}
    of_values = [x for x in plan.quantities if x not in per_block(plan) and not x.of_input]
    of_inputs = [each for each in plan.quantities if plan.inputs and each.of_input and each.of]
    return Grouping(by, tallies, of_values, of_inputs, plan.scoring)


def per_block(plan: Plan) -> list[Quantity]:
    """The quantities that read no SHAP value, and so are tallied like the rows."""
    return [each for each in plan.quantities if each.shape == "block" and not each.of_score]


def with_flags(plan: Plan, frame: Frame) -> Frame:
    """Add the columns that the weights' flag and the tallies read."""
    weight, columns = None, {}
    if plan.weight:
        weight = nw.col("weight")
        columns = {"weighed": ~weight.is_null(), "squared": weight * weight}
    for quantity in per_block(plan):
        term = quantity.term(Row(nw.col), weight)
        columns[f"term_{quantity.name}"] = nw.lit(1.0) if term is None else term
    return frame.with_columns(**columns) if columns else frame


def with_blocks(
    plan: Plan, engine: Engine, frames: Sequence[Frame], outline: Frame, features: int
) -> list[Frame]:
    """Add `block` to frames of the outline's rows, or for two margins `slice` and `bucket`.

    They are null where the time or cluster is. Only the outline is read here. `fingerprint` is
    added too, which lets a value per regime go back in whatever the types of the labels.
    """
    fingerprint = {"fingerprint": engine.term("fingerprint", *key_names(plan))}
    outline = engine.derive(outline, fingerprint)
    if flags := flag_names(plan):
        outline = outline.filter(*map(nw.col, flags))
    blocks, features = [], plan.block_cost(features)
    for margin in plan.margins:
        if margin.basis == "rows":
            regimes = len(survey(engine, outline, n_rows=nw.len()))
            blocks.append(nw.col("unit") % row_buckets(regimes, features))
        else:
            rule = time_slices if margin is plan.slices else cluster_buckets
            blocks.append(rule(engine, outline, features))
    columns = {"block": blocks[0]}
    if len(blocks) > 1:
        columns = {"slice": blocks[0].cast(nw.Float64), "bucket": blocks[1]}
    return [engine.derive(frame, fingerprint).with_columns(**columns) for frame in frames]


def by_margin(plan: Plan, engine: Engine, frame: Frame) -> Frame:
    """For two margins, give each row twice: with `margin`, and with that margin's `block`."""
    if len(plan.margins) < 2:
        return frame
    lists = {"margin": engine.term("list", 0, 1), "block": engine.term("list", "slice", "bucket")}
    return engine.unnest(frame, lists)
