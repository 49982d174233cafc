"""What a monitor says, in words that a risk manager knows."""

from collections.abc import Sequence
from itertools import starmap
from typing import assert_never

from .._analysis import (
    HOPELESS,
    Alarm,
    AllGone,
    AllZero,
    Breakage,
    Collapsed,
    Departed,
    Dominant,
    Doubt,
    Episode,
    FewRows,
    InputShift,
    InReference,
    Judgement,
    LimitsTooWide,
    Lost,
    Monitor,
    NewlyActive,
    News,
    NoRows,
    OddPeriods,
    PredictionMoved,
    Reason,
    ShortReference,
    SpreadMoved,
    StepsInReference,
    Stopped,
    Turned,
    UnprovenInSegment,
    UnprovenLoss,
    UnprovenMove,
    Weakening,
    WithinLimits,
    Worse,
)
from .._base import counted, distinct_values, figure, some, times
from .accuracy import pending_text, signal_text, unproven_text, worse_text
from .faults import breakage_text
from .findings import how_much, is_fall, left_out
from .parts import (
    FeatureName,
    Number,
    Phrase,
    RegimeLabel,
    Sentence,
    feature_list,
    joined,
    list_of,
    say,
)
from .predictions import moved
from .sampling import not_tested
from .segments import condition

_MOST_ALARMS = 3
_OF_WHOLE = {
    "rows": "the number of rows",
    "loss": "the loss",
    "size": "the importance of most features",
    "prediction": "the average prediction",
    "spread": "the spread of most features",
}


def judgement_text(judgement: Judgement, unit: str = "") -> Sentence:
    """All that is said of one period."""
    alarms = judgement.alarms
    phrases: list[Phrase] = [alarm_text(alarm, unit) for alarm in alarms[:_MOST_ALARMS]]
    if rest := alarms[_MOST_ALARMS:]:
        phrases.append(say("There are alarms too for {}.", list_of(map(_topic, rest), 6)))
    if not alarms:
        phrases.append(_reason(judgement.reason, "", unit))
    for segment, move in judgement.unproven[:_MOST_ALARMS]:
        phrases.append(say("Where {}: {}", condition(segment), _reason(move, "", unit)))
    return joined([*phrases, *remarks_on(judgement)])


def _topic(alarm: Alarm) -> Phrase:
    what = FeatureName(alarm.feature) if alarm.feature else _OF_WHOLE[alarm.kind]
    return say("{} where {}", what, condition(alarm.segment)) if alarm.segment else what


def remarks_on(judgement: Judgement) -> list[Phrase]:
    """What a period's verdict does not cover, and what is new in it."""
    phrases: list[Phrase] = []
    if judgement.absent:
        phrases.append(say("Not tested (absent): {}.", _names(judgement.absent)))
    if judgement.unwatched:
        names = _names(judgement.unwatched)
        phrases.append(say("Not tested (too little of it in the reference): {}.", names))
    if judgement.blurred:
        phrases.append(not_tested(judgement.blurred))
    if judgement.unchecked_inputs:
        names = _names(judgement.unchecked_inputs)
        phrases.append(say("Inputs not checked (not summed here or in the reference): {}.", names))
    if quiet := [x for x in judgement.untested_segments if x not in dict(judgement.unproven)]:
        names = list_of(map(condition, quiet), 4)
        phrases.append(
            say("Not tested on its own (too small, too new or too unsteady): {}.", names)
        )
    if judgement.pending:
        phrases.append(pending_text(judgement.pending))
    phrases += _news(judgement.news)
    if judgement.other_model:
        phrases.append(
            say(
                "The model changed in {}, and the reference has not moved past that.",
                RegimeLabel(judgement.other_model.label),
            )
        )
    if judgement.doubted:
        phrases.append("The reference is short or not steady, so this says less than it might.")
    return phrases


def episode_text(episode: Episode, unit: str = "") -> Sentence:
    """Its latest spell, and when the first began."""
    text = alarm_text(episode.alarm, unit)
    if episode.since == episode.alarm.since:
        return text
    periods = episode.places[-1] - episode.since.place + 1
    return say(
        "{} It first showed in {}, and was an alarm in {} of the {} from then.",
        *(text, RegimeLabel(episode.since.label), f"{len(episode.places):,}"),
        counted(periods, "period"),
    )


def alarm_text(alarm: Alarm, unit: str = "") -> Sentence:
    """One cause: where and what it is, how its input moved, and what followed from it."""
    own = [each for each in alarm.followers if each.segment == alarm.segment]
    text = _cause(alarm._replace(followers=own), unit)
    if alarm.clearest_in:
        return say(
            "In several segments, most clearly where {}: {}", condition(alarm.clearest_in), text
        )
    if alarm.segment is None:
        return text
    text = say("Where {}: {}", condition(alarm.segment), text)
    for each in alarm.followers:
        if each.segment is None and isinstance(found := each.reason, PredictionMoved):
            in_all = moved(found.mean, found.change, unit)
            return say("{} Over all rows, the average prediction {}.", text, in_all)
    return text


def _cause(alarm: Alarm, unit: str) -> Sentence:
    whole = next((x.reason for x in alarm.followers if isinstance(x.reason, PredictionMoved)), None)
    phrases = [_reason(alarm.reason, alarm.since.label, unit)]
    if isinstance(alarm.reason, Breakage) and whole and list(whole.steps) == [alarm.feature]:
        phrases, whole = [breakage_text(alarm.reason, unit, alarm.since.label, whole.mean)], None
    if alarm.shift:
        phrases.append(_shift(alarm.shift))
    others: dict[str, Alarm] = {}
    for follower in alarm.followers:
        if follower.feature is not None and follower.feature != alarm.feature:
            others.setdefault(follower.feature, follower)
    if others:
        phrases.append(say("{} moved with it.", list_of(starmap(_follower, others.items()), 4)))
    if whole:
        in_all = moved(whole.mean, whole.change, unit)
        phrases.append(say("In all, the average prediction {}.", in_all))
    return joined(phrases)


def _follower(name: str, alarm: Alarm) -> Phrase:
    if alarm.kind != "feature" or alarm.ratio is None:
        return FeatureName(name)
    return say("{} ({})", FeatureName(name), how_much(alarm.ratio))


def _shift(shift: InputShift) -> Phrase:
    before, after = distinct_values(shift.before, shift.after)
    text = f"Its input averaged {after}, against {before} in the reference"
    if shift.is_outside:
        return f"{text}, whose range it has left. Seasons or growth can do that too."
    return f"{text}."


def reference_doubts(monitor: Monitor) -> list[str]:
    """What is wrong with the reference."""
    return [_doubt(doubt) for doubt in monitor.doubts]


def _names(features: Sequence[str]) -> Sentence:
    return feature_list(features, 4)


def _reason(reason: Reason, began: str, unit: str) -> Phrase:
    since = RegimeLabel(began)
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
        case UnprovenLoss(losses):
            return unproven_text(losses, unit)
        case UnprovenInSegment():
            return "All rows together are within the limits."
        case Departed():
            return _departed(reason, since)
        case Breakage():
            return breakage_text(reason, unit, began)
        case Turned(feature, expected, seen):
            return say(
                "{} has pushed predictions {} since {}: its mean SHAP value is {}, where {} was "
                "expected.",
                *(FeatureName(feature), "higher" if seen > expected else "lower", since),
                *(Number(figure(seen, sign="+"), unit), figure(expected, sign="+")),
            )
        case PredictionMoved():
            return _prediction(reason, since, unit)
        case Worse(losses, only_bias):
            return worse_text(losses, unit, only_bias=only_bias, since=began)
        case Weakening(feature, expected, seen):
            return signal_text(feature, expected, seen, began)
        case SpreadMoved():
            return _spread(reason, since)
        case Collapsed(rows, expected):
            return say(
                "The rows have collapsed since {}: {} a period, where {} were expected.",
                *(since, f"{rows:,}", f"{expected:,}"),
            )
        case Stopped(usual):
            return say(
                "No rows have arrived since {}, against {} in a typical period of the reference.",
                *(since, f"{usual:,}"),
            )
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
        case NewlyActive(feature):
            name = FeatureName(feature)
            return say("{} hardly mattered in the reference, and now matters.", name)
        case Dominant(features, share):
            return say(
                "{} of the importance is in {}, of which the reference has too little for a test.",
                f"{share:.0%}",
                _names(features),
            )
    assert_never(reason)


def _against_expected(ratio: float) -> str:
    return f"{how_much(ratio)} {'than' if is_fall(ratio) else 'as'} expected"


def _prediction(found: PredictionMoved, since: RegimeLabel, unit: str) -> Sentence:
    whole = moved(found.mean, found.change, unit)
    first = say("Since {} the average prediction {} against the reference", since, whole)
    # The steps are of the score, so beside a probability they need their unit.
    own = "" if found.mean.quantity == "score" else unit
    steps = [
        say("{} {}", FeatureName(name), Number(figure(step, sign="+"), own))
        for name, step in found.steps.items()
    ]
    return say("{}, most through {}.", first, list_of(steps)) if steps else say("{}.", first)


def _spread(found: SpreadMoved, since: RegimeLabel) -> Sentence:
    whose = "most features" if found.feature is None else FeatureName(found.feature)
    if not found.seen:
        much = "no longer differs from row to row"
    elif found.expected > 0:
        much = f"differs from row to row {_against_expected(found.seen / found.expected)}"
    else:
        much = "differs from row to row, which it did not in the reference"
    return say("Since {} the effect of {} {}.", since, whose, much)


def _departed(found: Departed, since: RegimeLabel) -> Sentence:
    """What moved, how far and since when."""
    much = _against_expected(found.ratio)
    if found.feature is None:
        moved = "grew" if (found.typical or 0) > 1 else "shrank"
        if found.typical is None or (found.typical > 1) == (found.ratio > 1):
            return say("Most features {} together: since {} they matter {}.", moved, since, much)
        return say(
            "Most features {} together: since {} a typical one matters {}, though all together {}.",
            *(moved, since, _against_expected(found.typical), much),
        )
    name = FeatureName(found.feature)
    if not found.ratio:
        return say("{} has not mattered at all since {}.", name, since)
    if found.typical is None:
        return say("{} matters {} since {}.", name, much, since)
    return say(
        "{} matters {} since {}, against {} times for the median feature.",
        *(name, much, since, times(found.typical)),
    )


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
