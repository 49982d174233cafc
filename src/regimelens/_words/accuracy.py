"""Whether the model is still right, and which feature stopped working."""

from math import isnan

import numpy as np

from .._analysis import (
    HarderCases,
    Losses,
    LossFell,
    LossHeld,
    OnAccuracy,
    OutcomesPending,
    Pending,
    Quantity,
    UncertainLoss,
)
from .._base import whole_percent
from .._stats import LEAST_FALL, Floats, Link
from .parts import FeatureName, Phrase, RegimeLabel, Sentence, joined, say
from .predictions import two_amounts

LOSS_NAMES: dict[Link, str] = {
    "identity": "typical error (RMSE)",
    "probability": "Brier score",
    "logistic": "log loss",
    "exponential": "Poisson deviance",
}
OUTCOME_QUANTITIES: dict[Link, Quantity] = {
    "identity": "score",
    "probability": "probability",
    "logistic": "probability",
    "exponential": "amount",
}


def as_told(losses: Floats, link: Link) -> Floats:
    """The losses that `LOSS_NAMES` names: a squared error by its root, in the outcome's unit."""
    return np.sqrt(losses) if link == "identity" else losses


#: The line that keeps a calm result from passing for a sound model.
NOT_EXAMINED = "Accuracy was not examined: that takes the outcomes (outcome=, or --outcome)."


def worse_text(losses: Losses, unit: str, *, only_bias: bool, since: str | None = None) -> Sentence:
    """Between two regimes, or for a monitor `since` some period."""
    when: Phrase = "" if since is None else say(" since {}", RegimeLabel(since))
    if only_bias:
        first = say(
            "The model {} {}", "now runs" if since is None else "has run", _bias(losses, unit, when)
        )
        return joined([first, "A recalibration would remove that bias.", _partly(losses)])
    verb = "got" if since is None else "has been"
    phrases: list[Phrase] = [say("The model {} worse{}: {}.", verb, when, _loss(losses, unit))]
    if losses.is_biased:
        phrases.append(say("It runs {}", _bias(losses, unit)))
    return joined([*phrases, _recoverable(losses.recoverable), _partly(losses)])


def _bias(losses: Losses, unit: str, when: Phrase = "") -> Sentence:
    way = "high" if losses.prediction > losses.outcome else "low"
    both = two_amounts(losses.prediction, losses.outcome, OUTCOME_QUANTITIES[losses.link], unit)
    return say("too {}{}: it predicts {} on average, where outcomes average {}.", way, when, *both)


def _loss(losses: Losses, unit: str, whose: str = "its", *, is_move: bool = True) -> Sentence:
    ends = as_told(np.array([losses.before, losses.after]), losses.link)
    before, after = two_amounts(
        ends[0], ends[1], "score", unit if losses.link == "identity" else ""
    )
    way = "rose" if losses.after > losses.before else "fell"
    way = way if is_move else "went"
    return say("{} {} {} from {} to {}", whose, LOSS_NAMES[losses.link], way, before, after)


def _recoverable(part: float) -> str:
    if isnan(part):
        return ""
    much = (
        "little" if part < 0.1 else "nearly all" if part >= 0.95 else f"about {round(part, 1):.0%}"
    )
    return f"A recalibration would recover {much} of the rise."


def _partly(losses: Losses) -> str:
    if losses.arrived > 0.995:
        return ""
    return f"Outcomes are known for {whole_percent(losses.arrived)} of the rows."


def signal_text(feature: str, before: float, after: float, since: str | None = None) -> Sentence:
    """A feature's two slopes. Without a later one, its values no longer vary."""
    name = FeatureName(feature)
    when: Phrase = "" if since is None else say(" since {}", RegimeLabel(since))
    if isnan(after):
        return say("{} has stopped working{}: it hardly tells one row from another.", name, when)
    if after < -LEAST_FALL:
        what, how = "has reversed", "outcomes now go against it"
    elif after <= LEAST_FALL:
        what, how = "has stopped working", "outcomes no longer follow it"
    else:
        what, how = "has weakened", "outcomes follow it less than the model expects"
    slopes = f"slope {before:z.2f} → {after:z.2f}, where 1 is right"
    return say("{} {}{}: {} ({}).", name, what, when, how, slopes)


def unproven_text(losses: Losses, unit: str) -> Sentence:
    """A period's loss that is far out, and not yet past a monitor's limits."""
    return say(
        "Could not be tested: {}, far beyond any period of the reference, but chance cannot be "
        "ruled out yet. Look at it.",
        _loss(losses, unit, "the"),
    )


def pending_text(pending: Pending) -> Phrase:
    """Why a monitor has not judged a period's accuracy."""
    if isnan(pending.usual):
        return "Accuracy was not judged: too few periods of the reference have their outcomes."
    first = "Accuracy awaits its outcomes."
    if pending.arrived:
        first = (
            f"Accuracy was not judged: outcomes have arrived for {whole_percent(pending.arrived)} "
            f"of the rows, against {whole_percent(pending.usual)} in the reference."
        )
    if pending.judged is None:
        return first
    return say("{} It was last judged in {}.", first, RegimeLabel(pending.judged))


def note_text(note: OnAccuracy, unit: str) -> Sentence:
    """What the outcomes say where it is no finding."""
    match note:
        case HarderCases(losses=losses):
            return say(
                "The cases were harder: {}, mostly as the model itself expected of them.",
                _loss(losses, unit, "the"),
            )
        case LossFell(losses=losses):
            return say("The model did better: {}.", _loss(losses, unit))
        case LossHeld(losses=losses):
            held = say(
                "No loss of accuracy was found: {}.", _loss(losses, unit, "the", is_move=False)
            )
            if note.is_large:
                held = say("The model did worse, which may be chance: {}.", _loss(losses, unit))
            most = as_told(np.array(note.high), losses.link) - 1
            if not most > 0:
                return held
            return say(
                "{} A rise of more than {} is ruled out.", held, f"{np.ceil(100 * most):.0f}%"
            )
        case UncertainLoss(losses=losses):
            bias = say("It runs {}", _bias(losses, unit)) if losses.is_biased else ""
            doubt = "But the errors vary too much within the regimes to tell that from chance."
            return joined([say("The model did worse: {}.", _loss(losses, unit)), bias, doubt])
        case OutcomesPending(arrived=(before, after)):
            if not (before or after):
                return say("Accuracy could not be compared: no outcome has arrived.")
            return say(
                "Accuracy could not be compared: outcomes have arrived for {} of the rows, against "
                "{} before.{}",
                *(whole_percent(after), whole_percent(before)),
                " Late ones may differ from early ones." if before and after else "",
            )
    return say(
        "Accuracy could not be compared: the outcomes hold too little independent information."
    )
