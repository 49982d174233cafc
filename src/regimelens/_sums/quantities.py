"""What is summed. Every reducer, merging and the stored table loop over these declarations.

docs/architecture.md shows how to add one.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from .._stats import Summed

# An expression of whichever engine sums the rows. It has + - * / **, `abs()`, `clip(low, high)`
# and `fill_null(number)`; and where columns are derived, `exp()` and `log()`.
Term = Any


class Row(NamedTuple):
    """What a quantity's expression may read of a row.

    Attributes:
        role: Gives the column of a numeric role by its name. Rows in which that is null are passed
            over.
        value: The feature's SHAP value. A sum per block has none.
        input: The feature's own input, or null if it is missing. A label is 1 if the model does not
            know it, and else 0. For a bin, it is the input less a constant, and never null.
    """

    role: Callable[[str], Term]
    value: Term = None
    input: Term = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Quantity(Summed):
    """A sum that a scan makes of each block of rows.

    Attributes:
        column: Its name in the stored table and in SQL. Once released, it never changes.
        of: What each row gives. None if that is 1, or if a source works the sum out itself.
        weighted: Whether that is multiplied by the row's weight. A least or greatest never is.
        roles: The numeric roles that `of` reads. Without one of them, it is not summed.
        of_input: Whether it is a sum of each feature's input, rather than of its SHAP value.
        of_score: Whether its roles are the columns that `scores.py` derives from all of a row's
            values. One that is per feature must be in proportion to the value.
        of_draws: For sampled values, the field of `Sampled` that it reads as the row's value.
    """

    column: str
    of: Callable[[Row], Term] | None
    weighted: bool = True
    roles: tuple[str, ...] = ()
    of_input: bool = False
    of_score: bool = False
    of_draws: str = "mean"

    def __post_init__(self) -> None:
        if self.merge == "centred" and (self.shape != "feature" or self.roles or not self.mean):
            raise ValueError(f"{self.name}: a centred sum is per feature, of values, with a mean.")

    @property
    def summed(self) -> Summed:
        """What a record keeps of it. Without the expression, a summary can be pickled."""
        return Summed(self.name, self.shape, self.merge, self.mean, self.among, self.default)

    @property
    def reduction(self) -> Literal["sum", "min", "max"]:
        """The aggregate that an engine applies to the rows' terms."""
        if self.merge == "least":
            return "min"
        return "max" if self.merge == "greatest" else "sum"

    def term(self, row: Row, weight: Term = None) -> Term:
        """What a row adds, for any merge rule but "centred". None counts the rows."""
        own = None if self.of is None else self.of(row)
        if weight is None or not self.weighted or self.merge in ("least", "greatest"):
            return own
        return weight if own is None else own * weight


ABSOLUTE = Quantity("absolute", column="sum_abs", of=lambda row: row.value.abs())
SIGNED = Quantity("signed", column="sum_signed", of=lambda row: row.value)
CENTRED = Quantity(
    "centred",
    merge="centred",
    mean="signed",
    column="sum_centred_squares",
    of=lambda row: row.value,
)

#: The sums that every interval rests on.
WITH_SPREAD = (ABSOLUTE, SIGNED, CENTRED)

#: What a summary sums, wherever the roles that a quantity reads are given.
OF_A_SUMMARY = [*WITH_SPREAD]

#: What a top-k extract adds: the rows that do not report a feature, and the most that they hide.
UNREPORTED = Quantity("unreported", default=0.0, column="n_reported", of=None)
CUT_BOUND = Quantity("cut_bound", default=0.0, column="sum_slack", of=None)


def _of_draws(name: str, column: str) -> Quantity:
    return Quantity(name, default=0.0, column=column, of=lambda row: row.value, of_draws=name)


#: What sampled values add: how far the bracket reaches from `ABSOLUTE`, and the values' variance.
OF_DRAWS = (
    _of_draws("below", "sum_abs_below"),
    _of_draws("above", "sum_abs_above"),
    _of_draws("noise", "sum_noise"),
)


def _of_input(name: str, of: Callable[[Row], Term] | None, **rule: Any) -> Quantity:
    return Quantity(f"input_{name}", column=f"input_{name}", of=of, of_input=True, **rule)


# Multiplying by 0 keeps a null and nothing else, in a way that every engine spells alike.
INPUT_PRESENT = _of_input("present", lambda row: row.input * 0 + 1)
INPUT_MISSING = _of_input("missing", lambda row: (row.input * 0).fill_null(1))
INPUT_SUM = _of_input("sum", lambda row: row.input)
INPUT_UNSEEN = _of_input("unseen", None)

#: The sums that only an input of numbers has.
OF_NUMBERS = (
    INPUT_SUM,
    _of_input(
        "centred_squares",
        lambda row: row.input,
        merge="centred",
        mean=INPUT_SUM.name,
        among=INPUT_PRESENT.name,
    ),
    _of_input("least", lambda row: row.input, merge="least"),
    _of_input("greatest", lambda row: row.input, merge="greatest"),
)

#: What a summary sums of the inputs that are at hand. The sum of a label becomes `INPUT_UNSEEN`.
OF_INPUTS = (INPUT_PRESENT, INPUT_MISSING, *OF_NUMBERS, INPUT_UNSEEN)


def _of_score(name: str, roles: str, of: Callable[..., Term], **rule: Any) -> Quantity:
    """A sum per block, of a function of some derived columns."""
    read = tuple(roles.split())
    column = name if name.startswith("outcome_") else f"sum_{name}"
    return Quantity(
        name,
        "block",
        column=column,
        of=lambda row: of(*map(row.role, read)),
        roles=read,
        of_score=True,
        **rule,
    )


def _of_outcome(name: str, role: str, **rule: Any) -> Quantity:
    return _of_score(f"outcome_{name}", role, lambda column: column, **rule)


def _times_value(name: str, role: str) -> Quantity:
    return Quantity(
        f"outcome_{name}",
        column=f"outcome_{name}",
        of=lambda row: row.value * row.role(role),
        roles=(role,),
        of_score=True,
    )


TOTAL_SQUARES = _of_score("total_squares", "total", lambda total: total * total)
BASE = _of_score("base", "base", lambda base: base)

#: These are summed only if the prediction is not the score itself.
THROUGH_A_LINK = (
    _of_score("predicted", "predicted", lambda predicted: predicted),
    _of_score("predicted_squares", "predicted", lambda predicted: predicted * predicted),
)
OF_PREDICTIONS = (TOTAL_SQUARES, BASE, *THROUGH_A_LINK)

#: What a summary sums over the rows whose outcome has arrived.
OF_OUTCOMES = (
    _of_outcome("rows", "known", weighted=False),
    _of_outcome("weight", "known"),
    _of_outcome("sum", "outcome"),
    _of_outcome("least", "outcome", merge="least"),
    _of_outcome("greatest", "outcome", merge="greatest"),
    _of_score("outcome_not_binary", "outcome", lambda y: (y - y * y).abs()),
    _of_outcome("residual", "residual"),
    _of_score("outcome_abs_residual", "residual", lambda residual: residual.abs()),
    _of_outcome("loss", "loss"),
    _of_outcome("excess", "excess"),
    _of_outcome("gain", "gain"),
    _of_score("outcome_gain_level", "gain level", lambda gain, z: gain * z),
    _of_score("outcome_gain_level_squares", "gain level", lambda gain, z: gain * z * z),
    _of_score("outcome_residual_level", "residual level", lambda residual, z: residual * z),
    _times_value("signed", "known"),
    _times_value("signed_residual", "residual"),
    _times_value("signed_predicted", "judged"),
)


def _by_bin(name: str, of: Callable[[Row], Term] | None, *, weighted: bool = True) -> Quantity:
    return Quantity(f"bin_{name}", "bin", column=f"bin_{name}", of=of, weighted=weighted)


#: What a diagnosis sums: the fields of `BinSums`.
OF_A_DIAGNOSIS = (
    _by_bin("rows", None, weighted=False),
    _by_bin("weight", None),
    _by_bin("x", lambda row: row.input),
    _by_bin("squares", lambda row: row.input**2),
    _by_bin("signed", lambda row: row.value),
    _by_bin("absolute", lambda row: row.value.abs()),
    _by_bin("products", lambda row: row.input * row.value.abs()),
)


#: What a diagnosis of sampled values adds: the longer arm of each bin's bracket.
BIN_BRACKET = replace(_by_bin("bracket", lambda row: row.value), of_draws="below")

# The magnitude of a noisy value is too large, so these read the estimate that is not.
_OF_MAGNITUDES: dict[str, Callable[[Row], Term]] = {
    "absolute": lambda row: row.value,
    "bin_absolute": lambda row: row.value,
    "bin_products": lambda row: row.input * row.value,
}


def of_sampled_values(quantities: Sequence[Quantity]) -> list[Quantity]:
    """What is summed in the place of these quantities if the values are sampled."""
    own = [
        replace(x, of=_OF_MAGNITUDES[x.name], of_draws="size") if x.name in _OF_MAGNITUDES else x
        for x in quantities
    ]
    return [*own, BIN_BRACKET] if any(x.shape == "bin" for x in own) else [*own, *OF_DRAWS]


def of_a_summary(roles: Collection[str]) -> list[Quantity]:
    """The quantities of a summary whose rows have these numeric roles."""
    return [each for each in OF_A_SUMMARY if all(role in roles for role in each.roles)]


def storable() -> list[Quantity]:
    """The quantities that a stored table may have a column for."""
    return [
        *OF_A_SUMMARY,
        UNREPORTED,
        CUT_BOUND,
        *OF_DRAWS,
        *OF_INPUTS,
        *OF_PREDICTIONS,
        *OF_OUTCOMES,
    ]


def with_companions(summed: Collection[Quantity]) -> list[Quantity]:
    """What a table of some sums has a column for, in the order of `storable`.

    Tables that were made alike then have the same columns, even if some are null throughout.
    """
    wanted = set(summed)
    for family in (OF_INPUTS, OF_PREDICTIONS, OF_OUTCOMES):
        if not wanted.isdisjoint(family):
            wanted.update(family)
    return [each for each in storable() if each in wanted]
