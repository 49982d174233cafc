"""The pieces of SQL that derive a row's prediction and loss, and sum the features' products."""

from ..._base import RegimelensError
from ..._engines import Dialect, Sql
from ..._plan import Plan, Scoring
from ..._sums import PRODUCTS
from ..products import can_multiply
from .rows import added, role_alias

# PostgreSQL raises if a square leaves float64. Beyond these, the features' spreads stand in.
_SQUARABLE = "1e-70 AND 1e70"


def has_products(plan: Plan, features: int) -> bool:
    """Whether the features' products are summed."""
    return bool(plan.scoring and plan.scoring.outcome) and can_multiply(features, in_numpy=False)


def score_roles(plan: Plan) -> list[str]:
    """The derived columns that quantities read."""
    read = (role for each in plan.quantities if each.of_score for role in each.roles)
    return [role_alias(role) for role in dict.fromkeys(read)]


def score_fields(plan: Plan, features: int, spelling: Dialect) -> dict[str, object]:
    """What steps/scores.sql and products.sql take."""
    if plan.scoring is None:
        return {"has_products": False}
    stages = _stages(plan.scoring, features, spelling)
    is_costly = [not {"added", "predicted"}.isdisjoint(stage) for stage in stages]
    fenced = spelling.entries["unestimated"]
    multiplies = has_products(plan, features)
    return {
        "score_stages": [
            ",\n".join(f"{term} AS {role_alias(role)}" for role, term in stage.items())
            for stage in stages
        ],
        "score_steps": [
            f"{'once' if fenced and costly else 'scored'}_{number}"
            for number, costly in enumerate(is_costly, 1)
        ],
        "has_products": multiplies,
        "products": _products(plan, features, spelling) if multiplies else "",
    }


def _stages(scoring: Scoring, features: int, spelling: Dialect) -> list[dict[str, object]]:
    if scoring.outcome and scoring.labels:
        raise RegimelensError(
            f"In SQL, the outcome is 1 or true for the class {scoring.labels.explained!r}, and 0 "
            f"or false for the others. Make such a column of {scoring.outcome.name!r} in a query, "
            "as a truth value."
        )
    first: dict[str, object] = {"added": added([f"x_{j + 1}" for j in range(features)])}
    if isinstance(scoring.base, float):
        first["base"] = spelling.spell("float", scoring.base)
    total = f"CASE WHEN abs(role_added) BETWEEN {_SQUARABLE} THEN role_added ELSE 0 END"
    return [first, {"total": total}, *scoring.stages(lambda role: Sql(role_alias(role)))]


def _products(plan: Plan, features: int, spelling: Dialect) -> str:
    weight, text = "w * " if plan.weight else "", spelling.translate("VARCHAR")

    def listed(j: int) -> str:
        sums = (f"CAST(sum({weight}x_{j} * x_{k}) AS {text})" for k in range(1, j + 1))
        return "'[' || " + "\n    || ',' || ".join(sums) + f" || ']' AS products_{j}"

    return ",\n".join(map(listed, range(1, features + 1)))


def stored_products(plan: Plan, features: int, spelling: Dialect) -> list[str]:
    """That column of the stored table, if it has one. Without an outcome, a regime's are 0."""
    if not (plan.scoring and plan.scoring.outcome):
        return []
    if not has_products(plan, features):
        return [spelling.translate(f"CAST(NULL AS VARCHAR) AS {PRODUCTS}")]
    regime = spelling.spell("partition", "regime")
    line = f"row_number() OVER (PARTITION BY {regime}, feature_order ORDER BY margin, block_id)"
    zeros = "'[' || repeat('0,', CAST(feature_order AS INTEGER) - 1) || '0]'"
    return [f"CASE WHEN {line} = 1 THEN coalesce(products, {zeros}) END AS {PRODUCTS}"]
