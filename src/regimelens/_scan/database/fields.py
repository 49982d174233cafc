"""The pieces of SQL that fill in the steps after the first."""

from collections.abc import Mapping, Sequence

from ..._base.limits import MAX_MAGNITUDE
from ..._engines.dialects import Dialect
from ..._plan.plan import Plan
from ..._plan.tall import LongValues
from ..._sums.storage import FORMAT_VERSION, stored_about
from .quoting import Quoting
from .rows import BIAS_LIST


def tallies(plan: Plan, spelling: Dialect) -> dict[str, str]:
    """What a plan has no use for is not aggregated, since in a long table that is much work."""
    several, weighted = len(plan.keys) > 1, plan.weight is not None
    rows, ranges = "CAST(count(*) AS DOUBLE)", any(k.periods and k.periods.spans for k in plan.keys)
    spelt = {
        "total_weight": "sum(w)" if weighted else rows,
        "weight_squared": "sum(w * w)" if weighted else rows,
        "first_time": "min(t)" if plan.time else "CAST(NULL AS DOUBLE)",
        "n_stray": "count(CASE WHEN stray THEN 1 END)" if ranges else "0",
        "least_split": "min(split)" if several else "0",
        "most_split": "max(split)" if several else "0",
    }
    return {alias: spelling.translate(tally) for alias, tally in spelt.items()}


def sums(
    plan: Plan, spelling: Dialect, *, blocked: bool, centred: bool, quick: bool
) -> dict[str, str]:
    """What is summed of each feature. `quick` ones share their work, and count nothing missing."""
    w = "w * " * (plan.weight is not None)
    if not blocked:
        return {"sum_abs": f"sum({w}abs(x#))"}
    # PostgreSQL raises if a square underflows.
    squares = f"sum(CASE WHEN abs(e#) > 1e-140 THEN {w}e# * e# ELSE 0 END)"
    return {
        "sum_abs": f"sum({w}abs(x#))",
        "n_present": spelling.translate(f"CAST(count({'*' if quick else 'x#'}) AS DOUBLE)"),
        "sum_signed": "avg(x#) * count(*)" if quick else f"sum({w}x#)",
        "sum_squares": squares if centred else "var_pop(x#) * count(*)",
    }


def weight_fields(plan: Plan, *, blocked: bool) -> dict[str, object]:
    """The bounds on a regime's total weight, and a row's weight as it can be squared.

    PostgreSQL raises if a product leaves float64. A weight that is moved here is either too small
    to count, or leaves its regime's total out of bounds.
    """
    most = MAX_MAGNITUDE if blocked else MAX_MAGNITUDE**2
    high, low = f"{10 * MAX_MAGNITUDE:g}", f"{1e-20 / MAX_MAGNITUDE:g}"
    bounded = (
        f"CASE WHEN w > {high} THEN {high} WHEN w > 0 AND w < {low} THEN {low} ELSE w END AS w"
    )
    return {
        "has_weights": plan.weight is not None,
        "bounded_weight": "w" if plan.weight is None else bounded,
        "weight_bounds": f"{1 / most:g} AND {most:g}",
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
    by_row = ", or lines that differ within a row, are absent or are repeated"
    return {
        "item_feature": f"CASE{members}\n    ELSE item\nEND" if groups else "item",
        "group_size": f"CASE feature {sizes} ELSE 1 END",
        "absent": spelling.spell("float", 0.0 if plan.missing == "zero" else float("nan")),
        "bias_names": BIAS_LIST,
        "by_code_point": spelling.entries["by_code_point"],
        "layout_problem": "layout_problem" if long else "NULL",
        "missing_kinds": "null, NaN or infinite" + by_row * bool(long and long.row),
    }


def stored_fields(plan: Plan, quoting: Quoting, spelling: Dialect) -> dict[str, object]:
    """The columns of the stored table that the plan alone decides."""

    def per_margin(texts: list[str]) -> str:
        first, *second = map(quoting.literal, texts)
        return f"CASE margin WHEN 1 THEN {first} ELSE {second[0]} END" if second else first

    null = spelling.translate("CAST(NULL AS VARCHAR)")
    facts = stored_about(plan.about).items()
    about = (f"{null if x is None else quoting.literal(x)} AS {name}" for name, x in facts)
    return {
        "format_version": FORMAT_VERSION,
        "basis": per_margin([margin.basis for margin in plan.margins] or ["rows"]),
        "block_column": per_margin([margin.name for margin in plan.margins] or [""]),
        "weighted": str(plan.weight is not None).upper(),
        "by_time": str(plan.slices is not None).upper(),
        "about": ",\n".join(about),
    }


def unpivot(
    spelling: Dialect,
    names: Sequence[str],
    relation: str,
    kept: Sequence[str],
    stems: Sequence[str],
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
