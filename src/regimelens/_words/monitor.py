"""What a monitor says, in words that a risk manager knows."""

from collections.abc import Sequence
from typing import assert_never

from .._analysis import (
    HOPELESS,
    AllGone,
    AllZero,
    Departed,
    Dominant,
    Doubt,
    FewRows,
    InReference,
    Judgement,
    LimitsTooWide,
    Lost,
    Monitor,
    NewlyActive,
    News,
    NoRows,
    OddPeriods,
    Reason,
    ShortReference,
    StepsInReference,
    UnprovenMove,
    WithinLimits,
)
from .._base import counted, some, times
from .findings import how_much, is_fall, left_out
from .parts import FeatureName, Phrase, RegimeLabel, Sentence, feature_list, joined, say


def judgement_text(judgement: Judgement) -> Sentence:
    """All that is said of one period."""
    phrases = [_reason(judgement.reason)]
    if judgement.absent:
        phrases.append(say("Not tested (absent): {}.", _names(judgement.absent)))
    if judgement.unwatched:
        names = _names(judgement.unwatched)
        phrases.append(say("Not tested (too little of it in the reference): {}.", names))
    phrases += _news(judgement.news)
    if judgement.doubted:
        phrases.append("The reference is short or not steady, so this says less than it might.")
    return joined(phrases)


def reference_doubts(monitor: Monitor) -> list[str]:
    """What is wrong with the reference."""
    return [_doubt(doubt) for doubt in monitor.doubts]


def _names(features: Sequence[str]) -> Sentence:
    return feature_list(features, 4)


def _reason(reason: Reason) -> Phrase:
    match reason:
        case InReference():
            return "Part of the reference."
        case NoRows():
            return "There are no rows, so nothing was tested."
        case FewRows(rows, usual):
            verb = "is" if rows == 1 else "are"
            return (
                f"Could not be tested: there {verb} only {counted(rows, 'row')}, where "
                f"{usual:,} are usual."
            )
        case WithinLimits(hidden_in_all, hidden):
            return (
                f"Within the limits. To be noticed, a lasting change would have to be "
                f"{times(hidden)} times in a typical feature, or {times(hidden_in_all)} times in "
                "all together."
            )
        case LimitsTooWide():
            return (
                f"Could not be tested: against this reference, a change of {HOPELESS} times could "
                "hide."
            )
        case UnprovenMove(feature, ratio, periods):
            when = "this period" if periods == 1 else f"the last {periods} periods"
            return say(
                "Could not be tested: in {} the importance of {} was {} times "
                "what was expected, but the reference tells too little of how it varies to rule "
                "out chance. Look at it, and lengthen the reference.",
                *(when, FeatureName(feature), times(ratio)),
            )
        case Departed():
            return _departed(reason)
        case AllZero():
            return "Every SHAP value is zero, so no feature moves the model."
        case AllGone():
            return (
                "None of the reference's features is in the rows. Check whether they were renamed."
            )
        case Lost(features, partly):
            verb = "is" if len(features) == 1 else "are"
            where = "no longer in all the rows" if partly else "no longer in the rows"
            return say(
                "{} drove the model in the reference, and {} {}.", _names(features), verb, where
            )
        case NewlyActive(features):
            verb = "matters" if len(features) == 1 else "matter"
            return say("{} hardly mattered in the reference, and now {}.", _names(features), verb)
        case Dominant(features, share):
            return say(
                "{} of the importance is in {}, of which the reference has too little for a test.",
                f"{share:.0%}",
                _names(features),
            )
    assert_never(reason)


def _departed(found: Departed) -> Sentence:
    """What moved, how far and since when."""
    much = f"{how_much(found.ratio)} {'than' if is_fall(found.ratio) else 'as'} expected"
    since = RegimeLabel(found.since)
    if found.together:
        moved = "grew" if (found.typical or 0) > 1 else "shrank"
        first = say("Most features {} together: since {} they matter {}.", moved, since, much)
        if not found.features:
            return first
        return say("{} Beyond that, {} moved.", first, _names(found.features))
    name, others = FeatureName(found.features[0]), found.features[1:]
    if found.ratio and found.typical is None:
        first = say("{} matters {} since {}.", name, much, since)
    elif found.ratio and found.typical is not None:
        first = say(
            "{} matters {} since {}, against {} times for the median feature.",
            *(name, much, since, times(found.typical)),
        )
    else:
        first = say("{} has not mattered at all since {}.", name, since)
    return say("{} {} moved too.", first, _names(others)) if others else first


def _news(news: News) -> list[Phrase]:
    phrases: list[Phrase] = []
    if news.came:
        phrases.append(say("New in this period: {}.", _names(news.came)))
    if news.went:
        phrases.append(say("Gone in this period: {}.", _names(news.went)))
    phrases += left_out(news.partly_present)
    if news.models:
        phrases.append(_new_model(*news.models))
    return phrases


def _new_model(before: str | None, after: str | None) -> str:
    if before == after:
        return f"The model changed to another fit of {after}."
    return f"The model changed from {before or 'one not named'} to {after or 'one not named'}."


def _doubt(doubt: Doubt) -> str:
    match doubt:
        case ShortReference(periods):
            return (
                f"The reference is short, at {counted(periods, 'period')}, so the limits are wide "
                "and a change may go unseen. Lengthen it when you can."
            )
        case StepsInReference(labels):
            return (
                f"The reference holds a change itself, at {some(labels, 4)}, which widens the "
                "limits and misplaces their centre. Choose a reference without one."
            )
        case OddPeriods(labels):
            return (
                f"The reference holds periods that would have raised an alarm: {some(labels, 4)}. "
                "Repair them, or choose a reference without them."
            )
    assert_never(doubt)
