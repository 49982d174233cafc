"""A broken input, and what it did to the predictions."""

from math import isnan, nan
from typing import assert_never

from .._analysis import (
    Breakage,
    ComeAlive,
    Fault,
    MeanPrediction,
    NewlyMissing,
    OutOfRange,
    Range,
    Stuck,
    TurnedToText,
    UnseenLabels,
)
from .._base import distinct_values, figure, input_value, whole_percent
from .parts import FeatureName, Number, Phrase, RegimeLabel, Sentence, joined, say
from .predictions import moved

# Smaller changes, as parts of the feature's importance, are too small to tell of.
_LEAST_PUSH, _LEAST_FACTOR = 0.1, 1.25


def breakage_text(
    found: Breakage, unit: str = "", since: str | None = None, mean: MeanPrediction | None = None
) -> Sentence:
    """Between two regimes, or for a monitor `since` some period.

    `mean` is the mean prediction, if it moved through this input alone.
    """
    fault = fault_text(found.feature, found.fault, since)
    if mean and not isnan(change := mean.after - mean.before):
        return say("{} The average prediction {}.", fault, moved(mean, change, unit))
    is_noise = _LEAST_PUSH * max(found.importance) <= abs(found.push) < found.doubt
    effect = effect_text(nan if is_noise else found.push, found.importance, unit)
    return joined([fault, effect])


def fault_text(feature: str, fault: Fault, since: str | None = None) -> Sentence:
    """What is wrong with an input."""
    name = FeatureName(feature)
    verb, before = ("is now", "before") if since is None else ("has been", "in the reference")
    when: Phrase = "" if since is None else say(" since {}", RegimeLabel(since))
    match fault:
        case NewlyMissing():
            now, usual = _rows(fault.after), _rows(fault.before)
            return say(
                "{} {} missing in {}{}, against {} {}.", name, verb, now, when, usual, before
            )
        case UnseenLabels():
            return say(
                "{} {} labels that the model does not know in {}{}, against {} {}.",
                *(name, "now has" if since is None else "has had", _rows(fault.after), when),
                *(_rows(fault.before), before),
            )
        case TurnedToText():
            return say("{} {} text{}, where it was numbers {}.", name, verb, when, before)
        case Stuck():
            how = "stuck at" if fault.after.least == fault.after.greatest else "nearly constant, at"
            return say(
                "{} {} {} {}{}. It ran from {} {}.",
                *(name, verb, how, _range(fault.after), when, _range(fault.before), before),
            )
        case ComeAlive():
            was = "missing" if isnan(fault.before) else f"always {input_value(fault.before, 6)}"
            return say("{} has come alive{}: {} it was {}.", name, when, before, was)
        case OutOfRange():
            return say(
                "{} {} far out of range{}: it runs from {}, against {} {}.",
                *(name, verb, when, _range(fault.after), _range(fault.before), before),
            )
    assert_never(fault)


def _rows(fraction: float) -> str:
    if fraction in (0, 1):
        return "all rows" if fraction else "none"
    return f"{whole_percent(fraction)} of rows"


def _range(values: Range) -> str:
    if values.least == values.greatest:
        return input_value(values.least, 6)
    return " to ".join(distinct_values(*values))


def effect_text(push: float, importance: tuple[float, float], unit: str = "") -> Phrase:
    """What a broken input did to its feature's mean SHAP value and importance."""
    before, after = importance
    phrases: list[Phrase] = []
    if abs(push) >= _LEAST_PUSH * max(before, after) > 0:
        way, size = "rose" if push > 0 else "fell", Number(figure(abs(push)), unit)
        phrases.append(say("Through it, the average prediction {} by {}.", way, size))
    if max(before, after) > _LEAST_FACTOR * min(before, after):
        ends = figure(before), Number(figure(after), unit)
        phrases.append(say("Its importance went from {} to {}.", *ends))
    if phrases or isnan(push):
        return joined(phrases)
    return "The average prediction hardly moved through it, though single ones may have."
