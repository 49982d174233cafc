"""The pieces of SQL that sum the inputs beside the SHAP values. Feature n's input is `v_n`."""

from collections.abc import Callable

from ..._base import MAX_INPUT
from ..._engines import Dialect
from ..._plan import Input, Plan
from ..._sums import INPUT_PRESENT, OF_NUMBERS, Quantity

_NULL = "CAST(NULL AS DOUBLE)"


def input_expressions(
    plan: Plan, features: int, source: Callable[[int], str], spelling: Dialect
) -> str:
    """Each feature's input as `Row.input` describes it. `source` names a column by its position."""

    def expression(each: Input) -> str:
        if each.is_label:
            template = "CASE WHEN {0} IS NOT NULL THEN CAST(0 AS DOUBLE) END"
        elif each.column.kind == "boolean":
            template = "CAST(CASE WHEN {0} THEN 1 WHEN NOT {0} THEN 0 END AS DOUBLE)"
        else:
            number = "CAST({0} AS DOUBLE)"
            template = f"CASE WHEN abs({number}) < {MAX_INPUT:g} THEN {number} END"
        cell = spelling.translate(template).format(source(each.column.position))
        if plan.weight:
            # A row without weight must not be the least or the greatest.
            return f"CASE WHEN {source(plan.weight.position)} > 0 THEN {cell} END"
        return cell

    found = {each.feature: expression(each) for each in plan.inputs}
    null = spelling.translate(_NULL)
    return ",\n".join(f"{found.get(j, null)} AS v_{j + 1}" for j in range(features) if found)


def stored_input(quantity: Quantity, plan: Plan, spelling: Dialect) -> str:
    """A column of the stored table, which is null where the sum does not apply."""
    if quantity.of is None:
        return f"{spelling.translate(_NULL)} AS {quantity.column}"

    def among(inputs: list[Input]) -> str:
        numbers = ", ".join(str(each.feature + 1) for each in inputs)
        return f"feature_order IN ({numbers})" if inputs else "FALSE"

    applies = among(list(plan.inputs))
    if quantity in OF_NUMBERS and (labels := [each for each in plan.inputs if each.is_label]):
        applies += f" AND NOT ({among(labels)} AND {INPUT_PRESENT.column} > 0)"
    return f"CASE WHEN {applies} THEN {quantity.column} END AS {quantity.column}"
