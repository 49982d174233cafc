"""The pieces of SQL that fill in the steps after the first."""

from collections.abc import Iterator, Mapping, Sequence

from ..._engines import Dialect, Sql
from ..._plan import LongValues, Plan
from ..._stats import OF_NO_ROWS
from ..._sums import (
    ABSOLUTE,
    INPUT_PRESENT,
    OF_A_ROW,
    SIGNED,
    WITH_SPREAD,
    Quantity,
    Row,
    bounds_of_total,
    keys_as_json,
    level_columns,
    names_as_json,
    stored_about,
    version_of,
    with_companions,
)
from .input_fields import stored_input
from .quoting import Quoting
from .rows import BIAS_LIST, role_alias
from .score_fields import stored_products


def quantities(plan: Plan, *, blocked: bool) -> list[Quantity]:
    """What is summed. The stored table always has the sums of the spread."""
    plan.check_shapes("block", "feature", where="a table in a database")
    return list(dict.fromkeys([*WITH_SPREAD, *plan.quantities])) if blocked else [ABSOLUTE]


def _term(quantity: Quantity, plan: Plan | None = None) -> str:
    """What a row adds: with its weight, if there is a plan and that has weights."""
    row = Row(lambda role: Sql(role_alias(role)), Sql("x#"), input=Sql("v#"))
    term = quantity.term(row, Sql("w") if plan and plan.weight else None)
    return "1" if term is None else str(term)


def _reduced(quantity: Quantity, plan: Plan) -> str:
    reduced = f"{quantity.reduction}({_term(quantity, plan)})"
    if not (quantity.roles or quantity.of_input):
        return reduced
    # No row may have what it reads, and a null in the stored table is a sum that is not known.
    return f"coalesce({reduced}, CAST('{OF_NO_ROWS[quantity.merge]}' AS DOUBLE))"


def tallies(plan: Plan, spelling: Dialect, *, blocked: bool) -> dict[str, str]:
    """What a plan has no use for is not aggregated, since in a long table that is much work."""
    several, weighted = len(plan.keys) > 1, plan.weight is not None
    rows, ranges = "CAST(count(*) AS DOUBLE)", any(k.periods and k.periods.spans for k in plan.keys)
    aggregates = {
        "total_weight": "sum(w)" if weighted else rows,
        "weight_squared": "sum(w * w)" if weighted else rows,
        "first_time": "min(t)" if plan.time else "CAST(NULL AS DOUBLE)",
        "n_stray": "count(CASE WHEN stray THEN 1 END)" if ranges else "0",
        "least_split": "min(split)" if several else "0",
        "most_split": "max(split)" if several else "0",
    }
    for quantity in quantities(plan, blocked=blocked):
        if quantity.shape == "block":
            aggregates[quantity.column] = f"CAST({_reduced(quantity, plan)} AS DOUBLE)"
    return {alias: spelling.translate(tally) for alias, tally in aggregates.items()}


def sums(
    plan: Plan, spelling: Dialect, *, blocked: bool, centred: bool, quick: bool
) -> dict[str, str]:
    """What is summed of each feature. `quick` ones share their work, and count nothing missing."""
    aggregates = {}
    for quantity in quantities(plan, blocked=blocked):
        if quantity.merge == "centred":
            aggregates[quantity.column] = _squares(quantity, plan, centred=centred)
        elif quick and quantity is SIGNED:
            aggregates[quantity.column] = "avg(x#) * count(*)"
        elif quantity.shape == "feature" and not (quantity.of_input and quantity.of is None):
            aggregates[quantity.column] = _reduced(quantity, plan)
    if blocked:
        aggregates["n_present"] = f"CAST(count({'*' if quick else 'x#'}) AS DOUBLE)"
    return {alias: spelling.translate(text) for alias, text in aggregates.items()}


def _squares(quantity: Quantity, plan: Plan, *, centred: bool) -> str:
    if not centred:
        if quantity.among:
            return f"coalesce(var_pop({_term(quantity)}) * count({_term(quantity)}), 0)"
        return f"var_pop({_term(quantity)}) * count(*)"
    offset = f"{quantity.name}#"
    square = f"w * {offset} * {offset}" if plan.weight else f"{offset} * {offset}"
    # PostgreSQL raises if a square underflows.
    return f"sum(CASE WHEN abs({offset}) > 1e-140 THEN {square} ELSE 0 END)"


def offsets(plan: Plan) -> str:
    """Each row's distances from its group's means, for the sums of squares."""
    window = "OVER (PARTITION BY {partition})"

    def offset(quantity: Quantity) -> str:
        term = _term(quantity)
        weight = f"w * {_term(INPUT_PRESENT)}" if quantity.among else "w"
        mean = f"sum(w * {term}) {window} / nullif(sum({weight}) {window}, 0)"
        return f"{term} - {mean} AS {quantity.name}#"

    return ",\n".join(offset(x) for x in quantities(plan, blocked=True) if x.merge == "centred")


def weight_fields(plan: Plan, *, blocked: bool) -> dict[str, object]:
    """The bounds on a regime's total weight, and a row's weight as it can be squared.

    PostgreSQL raises if a product leaves float64. A weight that is moved here is either too small
    to count, or leaves its regime's total out of bounds.
    """
    least, greatest = bounds_of_total(squared=blocked)
    low, high = (f"{bound:g}" for bound in OF_A_ROW)
    bounded = (
        f"CASE WHEN w > {high} THEN {high} WHEN w > 0 AND w < {low} THEN {low} ELSE w END AS w"
    )
    return {
        "has_weights": plan.weight is not None,
        "bounded_weight": "w" if plan.weight is None else bounded,
        "weight_bounds": f"{least:g} AND {greatest:g}",
    }


def long_fields(
    long: LongValues | None, plan: Plan, quoting: Quoting, spelling: Dialect
) -> dict[str, str]:
    """What the steps for a long table take."""
    groups: Mapping[str, Sequence[str]] = long.groups if long else {}
    named = {quoting.literal(name): [*map(quoting.literal, own)] for name, own in groups.items()}
    members = "".join(
        f"\n    WHEN item IN ({', '.join(x)}) THEN {name}" for name, x in named.items()
    )
    sizes = " ".join(f"WHEN {name} THEN {len(own)}" for name, own in named.items())
    missing_kinds = "null, NaN or infinite"
    if long and long.row:
        missing_kinds += ", or lines that differ within a row, are absent or are repeated"
    return {
        "item_feature": f"CASE{members}\n    ELSE item\nEND" if groups else "item",
        "group_size": f"CASE feature {sizes} ELSE 1 END",
        "absent": spelling.spell("float", 0.0 if plan.missing == "zero" else float("nan")),
        "bias_names": BIAS_LIST,
        "by_code_point": spelling.entries["by_code_point"],
        "layout_problem": "layout_problem" if long else "NULL",
        "missing_kinds": missing_kinds,
    }


def stored_fields(
    plan: Plan, features: int, quoting: Quoting, spelling: Dialect
) -> dict[str, object]:
    """The columns of the stored table that the plan alone decides."""

    def per_margin(texts: list[str]) -> str:
        first, *second = map(quoting.literal, texts)
        return f"CASE margin WHEN 1 THEN {first} ELSE {second[0]} END" if second else first

    null = spelling.translate("CAST(NULL AS VARCHAR)")
    facts = stored_about(plan.about).items()
    about = (f"{null if x is None else quoting.literal(x)} AS {name}" for name, x in facts)
    return {
        "format_version": version_of(has_segments=bool(plan.by)),
        "basis": per_margin([margin.basis for margin in plan.margins] or ["rows"]),
        "block_column": per_margin([margin.name for margin in plan.margins] or [""]),
        "weighted": str(plan.weight is not None).upper(),
        "by_time": str(plan.slices is not None).upper(),
        "about": ",\n".join(about),
        "regime_keys": quoting.literal(keys_as_json([each.key for each in plan.keys])),
        "key_lengths": "'[' || most_split || ']'" if len(plan.keys) > 1 else null,
        "further_sums": [
            *_segment_columns(plan, quoting),
            *_further_sums(plan, spelling),
            *stored_products(plan, features, spelling),
        ],
    }


def _segment_columns(plan: Plan, quoting: Quoting) -> list[str]:
    if not plan.by:
        return []
    names = quoting.literal(names_as_json([column.name for column in plan.by]))
    return [f"{names} AS segment_columns", *level_columns(plan.by)]


def _further_sums(plan: Plan, spelling: Dialect) -> Iterator[str]:
    for each in with_companions(plan.quantities):
        if each not in plan.quantities:
            yield spelling.translate(f"CAST(NULL AS DOUBLE) AS {each.column}")
        elif each not in WITH_SPREAD:
            yield stored_input(each, plan, spelling) if each.of_input else each.column


def unpivot(
    spelling: Dialect,
    names: Sequence[str],
    relation: str,
    kept: Sequence[str],
    stems: Sequence[str],
    kind: str = "DOUBLE",
) -> str:
    """One line per feature, from the columns {stem}_1, {stem}_2 and so on."""
    numbers = range(1, len(names) + 1)
    cell, column = (
        spelling.translate(spelling.entries[f"unpivot_{x}"]) for x in ("cell", "column")
    )
    cells = (
        cell.format(number=n, name=name, values=", ".join(f"{stem}_{n}" for stem in stems))
        for n, name in zip(numbers, names, strict=True)
    )
    columns = (
        column.format(
            stem=stem,
            kind=spelling.translate(kind),
            values=_listed([f"{stem}_{n}" for n in numbers]),
            cases=_listed([f"WHEN {n} THEN {stem}_{n}" for n in numbers], ""),
        )
        for stem in stems
    )
    return spelling.spell(
        "unpivot",
        relation=relation,
        kept=", ".join(kept),
        count=len(names),
        names=_listed(names),
        stems=", ".join(stems),
        cells=",\n    ".join(cells),
        columns=",\n    ".join(columns),
    )


def _listed(items: Sequence[str], separator: str = ",") -> str:
    """Join, a few to a line."""
    lines = (f"{separator} ".join(items[start : start + 6]) for start in range(0, len(items), 6))
    return f"{separator}\n        ".join(lines)
