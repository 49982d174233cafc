"""Finding columns by name, and telling which of them are features."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, NoReturn

from .._base import MAX_FEATURES, RegimelensError, check_limit, listing, option
from .schema import ISO_TIME, NUMBER_PATTERN, NUMERIC, TEMPORAL, Kind, Schema, is_expression

_TWO_WORDS = ("base value", "base values", "expected value", "expected values", "bias term")
# The names of a base value, in lower case. They are listed, not matched, so that SQL can use IN.
BIAS_NAMES = (
    *(name.replace(" ", joint) for name in _TWO_WORDS for joint in ("_", " ", ".", "")),
    *("bias", "<bias>", "intercept", "(intercept)", "baseline_prediction_value"),
    *("shap_base_value", "shap_base_values", "shap_expected_value"),
)
_TOTAL_NAMES = (
    *("prediction", "predictions", "predicted", "pred", "y_pred", "prediction_value"),
    *("predicted_value", "model_output", "predicted_probability"),
    *("shap_sum", "shap_remaining_total"),
)
# What tools put beside SHAP values: the base value, and what the values add up to.
COMPANION_NAMES = (*BIAS_NAMES, *_TOTAL_NAMES)
# The name of a column of integers that number rows or entities.
ID_NAME = re.compile(r"(?i)id|index|row|row_number|.*_id")
# What pandas leaves behind when a frame is saved with its index.
SAVED_INDEX = re.compile(r"Unnamed: \d+|__index_level_\d+__")


class Column(NamedTuple):
    """A column that has a role."""

    position: int
    name: str
    kind: Kind


def is_companion(name: Any) -> bool:
    """Whether this is a known name of the base value or of the prediction."""
    return str(name).lower() in COMPANION_NAMES


def find(schema: Schema, names: Iterable[Hashable]) -> list[int]:
    """The position of each named column."""
    places: dict[Hashable, list[int]] = {}
    for position, name in enumerate(schema.names):
        places.setdefault(name, []).append(position)
    names = list(names)
    if unknown := [name for name in names if name not in places]:
        if schema.shape is not None or not schema.own:
            _refuse_name(unknown[0], explained=schema.explained is not None)
        there = listing((schema.names[position] for position in schema.own), most=50)
        raise RegimelensError(f"There is no column {listing(unknown)}. The columns are: {there}.")
    # A column of the frame goes before values given beside it under the same name.
    own = {name: [p for p in places[name] if p not in schema.extras] for name in names}
    refuse_duplicates([name for name, held in own.items() for _ in held], "column names")
    return [places[name][0] for name in names]


def _refuse_name(name: Any, *, explained: bool) -> NoReturn:
    held = "An Explanation holds SHAP values" if explained else "An array holds numbers"
    raise RegimelensError(
        f"{held}, and no column {name!r}. Pass its labels or values themselves, one per row, like "
        f"frame[{name!r}]. Or pass the frame of inputs, with {option('model')}."
    )


def pick(schema: Schema, given: Sequence[Any], taken: Collection[int]) -> list[int]:
    """The positions of features, given by name or expression.

    A pattern passes over what is never a feature unasked: a role, a base value, a saved index.
    """
    named = iter(find(schema, [each for each in given if not is_expression(each)]))
    roles = {schema.names[position] for position in taken if position not in schema.extras}
    picked = []
    for each in given:
        positions, pattern = (
            schema.evaluate(each) if is_expression(each) else ([next(named)], False)
        )
        for position in positions:
            name = schema.names[position]
            passed_over = name in roles or is_companion(name) or SAVED_INDEX.fullmatch(str(name))
            if not (pattern and passed_over):
                picked.append(position)
    return picked


def pick_own(schema: Schema, given: Sequence[Any], taken: Collection[int]) -> list[int]:
    """Like `pick`, for a model's inputs, which it reads from the frame itself."""
    if not schema.extras.isdisjoint(positions := pick(schema, given, taken)):
        raise RegimelensError(
            "A model's inputs must be columns of the frame, not its index or computed from it. "
            "Add them to it first."
        )
    return positions


def locate(schema: Schema, given: Any, role: str) -> Column:
    """A column given by name, by expression or as one value per row, checked for its role."""
    first, *others = locate_all(schema, given, role)
    if others:
        names = listing(column.name for column in (first, *others))
        raise RegimelensError(f"The {role} is one column, but this selects {names}. Pick one.")
    return first


def locate_all(schema: Schema, given: Any, role: str) -> list[Column]:
    """Like `locate`, for a role in which a selector may give several columns."""
    if is_expression(given):
        positions = schema.evaluate(given).positions
    elif isinstance(given, str | int) or (isinstance(given, tuple) and given in schema.names):
        positions = find(schema, [given])
    else:
        positions = [schema.attach(given, role)]
    if not positions:
        raise RegimelensError(f"The selector of the {role} matches no column. Check it.")
    return [_in_role(schema, position, role) for position in positions]


def _in_role(schema: Schema, position: int, role: str) -> Column:
    column = Column(position, str(schema.names[position]), schema.kind(position))
    if role in ("time", "cluster") and column.kind == "unknown":
        raise RegimelensError(
            f"The SQL for the {role} depends on the type of {column.name!r}. Pass "
            f"{option('types', flag='--type')} with its kind, or check the name."
        )
    is_iso_text = role == "time" and column.kind == "text" and schema.matching([position], ISO_TIME)
    if role == "time" and column.kind not in (*TEMPORAL, *NUMERIC) and not is_iso_text:
        raise RegimelensError(
            f"Time must be dates, timestamps or numbers, but {column.name!r} is not. "
            "Convert it first."
        )
    return column


def locate_several(schema: Schema, given: Any) -> Sequence[Any]:
    """The columns that an argument lists; else the argument itself, which may list labels."""
    if not isinstance(given, list | tuple) or not given:
        return [given]

    def is_no_label(part: Any) -> bool:
        return not isinstance(part, Hashable) or hasattr(part, "spans") or is_expression(part)

    if is_no_label(given[0]):
        return given
    if len(given) > len(schema.names):
        return [given]
    names = {name for name in schema.names if isinstance(name, str)}
    return given if any(is_no_label(part) or part in names for part in given) else [given]


def refuse_duplicates(names: Iterable[Any], what: str) -> None:
    """Raise if two names read the same."""
    if repeated := [name for name, count in Counter(map(str, names)).items() if count > 1]:
        raise RegimelensError(f"Duplicate {what}: {listing(repeated)}. Rename or remove them.")


def check_new_names(schema: Schema, names: Sequence[str]) -> None:
    """Raise unless columns of these names can be added to a table."""
    # Some engines take names that differ only in letter case for one.
    taken, uses = {str(name).lower() for name in schema.names}, Counter(names)
    if clashes := [name for name in uses if name.lower() in taken or uses[name] > 1]:
        raise RegimelensError(
            f"There would be two columns named {listing(clashes)}. Drop the one that is there, or "
            "pass another prefix."
        )


def check_features(names: Sequence[Any]) -> None:
    """Raise unless these can name the features of a result."""
    if not len(names):
        raise RegimelensError("There are no features. Name at least one numeric column.")
    check_limit(
        len(names), MAX_FEATURES, "features", "Check that rows and columns are not swapped."
    )
    refuse_duplicates(names, "feature names")


def require_numeric(schema: Schema, positions: Iterable[int], role: str = "Features") -> None:
    """Raise unless the columns hold numbers."""
    if odd := [p for p in positions if schema.kind(p) not in (*NUMERIC, "unknown")]:
        refuse_damaged(schema, odd)
        raise RegimelensError(
            f"{role} must be numeric, but {listing(schema.names[position] for position in odd)} "
            f"{'is' if len(odd) == 1 else 'are'} not. Cast to float, or leave out."
        )


def refuse_damaged(schema: Schema, positions: Collection[int]) -> None:
    """Raise for a text column whose first cells are mostly numbers: it was meant as a feature."""
    texts = [position for position in positions if schema.kind(position) == "text"]
    for position in schema.matching(texts, NUMBER_PATTERN) if texts else ():
        cell = schema.first_non_number(position)
        raise RegimelensError(
            f"Column {str(schema.names[position])!r} is text, but mostly holds numbers"
            f"{'' if cell is None else f'; the first bad cell is {cell!r}'}. Repair it and cast it "
            "to float, or name the features so as to leave it out."
        )
