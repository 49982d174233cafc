"""What a monitor says, in words that a risk manager knows."""

from collections.abc import Sequence

from .._base.errors import counted, some
from .._stats.alarms import LASTING, Departure
from .sentences import HOPELESS, how_much, times

ALL_ZERO = "Every SHAP value is zero, so no feature moves the model."
ALL_GONE = "None of the reference's features is in the rows. Check whether they were renamed."
DOUBTED = "The reference is short or not steady, so this says less than it might."
HOPELESS_PERIOD = (
    f"Could not be tested: against this reference, a change of {HOPELESS} times could hide."
)


def _names(features: Sequence[str]) -> str:
    return some((f"`{name}`" for name in features), 4)


def quiet(in_all: float, in_one: float) -> str:
    """No alarm, and what could still be there."""
    one, every = times(in_one), times(in_all)
    return (
        f"Within the limits. To be noticed, a lasting change would have to be {one} times in a "
        f"typical feature, or {every} times in all together."
    )


def few_rows(rows: int, usual: int) -> str:
    """A period that is too thin to speak for itself."""
    return f"Could not be tested: there are only {counted(rows, 'row')}, where {usual:,} are usual."


def _against_expected(ratio: float) -> str:
    much = how_much(ratio)
    return f"{much} {'than' if much.endswith('less') else 'as'} expected"


def alarm(found: Departure, features: Sequence[str], since: str) -> str:
    """What moved, how far and since when."""
    much = _against_expected(found.ratio)
    if found.kind == "size":
        moved = "grew" if found.typical > 1 else "shrank"
        text = f"Most features {moved} together: since {since} they matter {much}."
        return text + f" Beyond that, {_names(features)} moved." * bool(features)
    if found.ratio:
        others = f", against {times(found.typical)} times for the median feature"
        text = f"`{features[0]}` matters {much} since {since}{others}."
    else:
        text = f"`{features[0]}` has not mattered at all since {since}."
    return text + f" {_names(features[1:])} moved too." * (len(features) > 1)


def unproven(feature: str, ratio: float) -> str:
    """A large and lasting move of a feature whose limits are too wide to judge it."""
    return (
        f"Could not be tested: in the last {LASTING} periods the importance of `{feature}` was "
        f"{times(ratio)} times what was expected, but the reference tells too little of how it "
        "varies to rule out chance. Look at it, and lengthen the reference."
    )


def lost(features: Sequence[str], *, partly: bool) -> str:
    """Features of the reference that the rows stopped having, or that only some have."""
    verb = "is" if len(features) == 1 else "are"
    where = "no longer in all the rows" if partly else "no longer in the rows"
    return f"{_names(features)} drove the model in the reference, and {verb} {where}."


def dominant(features: Sequence[str], share: float) -> str:
    """Untested features that hold most of the importance."""
    return (
        f"{share:.0%} of the importance is in {_names(features)}, of which the reference has too "
        "little for a test."
    )


def active(features: Sequence[str]) -> str:
    """Features that had no importance."""
    return f"{_names(features)} hardly mattered in the reference, and now " + (
        "matters." if len(features) == 1 else "matter."
    )


def untested(missing: Sequence[str], unwatched: Sequence[str]) -> list[str]:
    """The features of which a status says nothing."""
    reasons = {"absent": missing, "too little of it in the reference": unwatched}
    return [f"Not tested ({why}): {_names(names)}." for why, names in reasons.items() if names]


def news(came: Sequence[str], went: Sequence[str]) -> list[str]:
    """How the features differ from those of the period before."""
    kinds = {"New in this period": came, "Gone in this period": went}
    return [f"{what}: {_names(names)}." for what, names in kinds.items() if names]


def new_model(before: str | None, after: str | None) -> str:
    """Another model than in the period before."""
    if before == after:
        return f"The model changed to another fit of {after}."
    return f"The model changed from {before or 'one not named'} to {after or 'one not named'}."


def short_reference(periods: int) -> str:
    """Why few periods are a weakness."""
    return (
        f"The reference is short, at {counted(periods, 'period')}, so the limits are wide and a "
        "change may go unseen. Lengthen it when you can."
    )


def changing_reference(starts: Sequence[str]) -> str:
    """Steps within the reference."""
    return (
        f"The reference holds a change itself, at {some(starts, 4)}, which widens the limits and "
        "misplaces their centre. Choose a reference without one."
    )


def odd_reference(periods: Sequence[str]) -> str:
    """Single periods that stand out."""
    return (
        f"The reference holds periods that would have raised an alarm: {some(periods, 4)}. Repair "
        "them, or choose a reference without them."
    )
